"""Time and memory of each step at 100,000 and at 1,000,000 nodes.

python benchmarks/scale.py [STEP ...]

Each step runs in a process of its own. Time is CPU time, with that of any compiler or
interpreter that it starts. Memory is the peak of that process, less what it held before the step.
"""

import multiprocessing
import os
import pickle
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

import treeport
from treeport.api.sources import import_model
from treeport.ir.file import save_model

TREES = (20, 200)  # Each has about 5,000 nodes.

STEPS = {
    "convert": lambda forest, model, folder: treeport.convert(forest),
    "save": lambda forest, model, folder: save_model(model, folder / "copy.treeport.json"),
    "load": lambda forest, model, folder: treeport.load(folder / "model.treeport.json"),
    "python": lambda forest, model, folder: treeport.to_python(model),
    "sql": lambda forest, model, folder: treeport.to_sql(model, dialect="duckdb", table="t"),
    "c": lambda forest, model, folder: treeport.to_c(model),
    "onnx": lambda forest, model, folder: treeport.to_onnx(model),
    "rules": lambda forest, model, folder: treeport.to_rules(model),
    "verify": lambda forest, model, folder: require_ok(treeport.to_c(forest)),
}


def require_ok(export):
    report = treeport.verify(export)
    assert report.ok, report


def megabytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds():
    return time.process_time() + os.times().children_user + os.times().children_system


def measure(step, folder):
    forest, model, tiny = pickle.loads((folder / "models.pickle").read_bytes())
    if step != "load":
        STEPS[step](tiny, import_model(tiny), folder)  # Imports are not the step's cost.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    held, start = megabytes("VmRSS"), cpu_seconds()
    STEPS[step](forest, model, folder)
    return cpu_seconds() - start, max(megabytes("VmHWM") - held, 1)


def prepare(trees, folder):
    X, y = make_friedman1(4000, 20, random_state=0)
    forest = RandomForestRegressor(trees, max_features=0.3, random_state=0).fit(X, y)
    model, tiny = import_model(forest), RandomForestRegressor(2, max_depth=2).fit(X, y)
    save_model(model, folder / "model.treeport.json")
    (folder / "models.pickle").write_bytes(pickle.dumps((forest, model, tiny)))
    return model.node_count


def main(steps):
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        folders = [Path(name, str(trees)) for trees in TREES]
        small, large = map(prepare, TREES, folders)
        print(f"{small:,} and {large:,} nodes: {large / small:.1f} times")
        for step in steps:
            (t0, m0), (t1, m1) = (pool.submit(measure, step, f).result() for f in folders)
            print(
                f"{step:8} {t0:6.2f} s {t1:6.2f} s {t1 / t0:5.1f} times  "
                f"{m0:6.0f} MB {m1:6.0f} MB {m1 / m0:5.1f} times"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or STEPS)
