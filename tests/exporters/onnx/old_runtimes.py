"""Run in the old runtimes' own environment: `old_runtimes.py RUNTIME JOBS RESULTS`."""

import pickle
import sys
from pathlib import Path


def onnxruntime(path, feeds):
    import onnxruntime

    assert onnxruntime.__version__ == "1.17.3"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def tract(path, feeds):
    """Its Python package cannot pass text, so a model that has some is only loaded."""
    import tract

    model = tract.onnx().load(path).into_model()
    has_text = "object" in {str(matrix.dtype) for matrix in feeds.values()} or any(
        "string" in str(model.output_fact(k)).lower() for k in range(model.output_count())
    )
    runnable = model.into_runnable()
    return (
        None if has_text else [out.to_numpy().copy() for out in runnable.run(list(feeds.values()))]
    )


def attempt(run, *job):
    try:
        return run(*job)
    except Exception as error:
        return str(error)


if __name__ == "__main__":
    jobs = pickle.loads(Path(sys.argv[2]).read_bytes())
    results = [attempt(globals()[sys.argv[1]], *job) for job in jobs]
    Path(sys.argv[3]).write_bytes(pickle.dumps(results))
