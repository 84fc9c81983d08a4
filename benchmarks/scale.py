"""Time and memory of each step at two sizes, of which one is ten times the other.

python benchmarks/scale.py [--booster] [STEP ...]

The model is a random forest of 100,000 and 1,000,000 nodes, or a LightGBM of 100 and 1,000 trees.
Each step runs in a process of its own. Time is CPU time, with that of any compiler or
interpreter that it starts. Memory is the peak of that process, less what it held before the step.
"""

import argparse
import ctypes
import gc
import multiprocessing
import os
import pickle
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor

import treeport
from treeport.api.sources import import_model
from treeport.ir.file import save_model

FOREST_TREES = (20, 200)  # Each has about 5,000 nodes.
BOOSTER_TREES = (100, 1000)

STEPS = {
    "convert": lambda forest, model, folder: treeport.convert(forest),
    "save": lambda forest, model, folder: save_model(model, folder / "copy.treeport.json"),
    "load": lambda forest, model, folder: treeport.load(folder / "model.treeport.json"),
    "python": lambda forest, model, folder: treeport.to_python(model),
    "sql": lambda forest, model, folder: as_sql(model),
    "c": lambda forest, model, folder: treeport.to_c(model),
    "onnx": lambda forest, model, folder: treeport.to_onnx(model),
    "rules": lambda forest, model, folder: treeport.to_rules(model),
    "verify": lambda forest, model, folder: require_ok(treeport.to_c(forest)),
}
BOOSTER_STEPS = {
    **{
        language: lambda _, model, __, name=language: getattr(treeport, f"to_{name}")(model)
        for language in ("java", "javascript", "go", "csharp", "rust")
    },
    "onnx-1": lambda _, model, __: treeport.to_onnx(model, ml_opset=1),
    "blend-sql": lambda _, model, __: as_sql(treeport.blend([model, model])),
    "blend-c": lambda _, model, __: treeport.to_c(treeport.blend([model, model])),
    "shap-c": lambda _, model, __: treeport.to_c(treeport.with_outputs(model, reasons=4)),
    "path-sql": lambda _, model, __: as_sql(treeport.with_outputs(model, reasons=4, method="path")),
}


def as_sql(model):
    return treeport.to_sql(model, dialect="duckdb", table="t")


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
    take = (STEPS | BOOSTER_STEPS)[step]
    if step != "load":
        take(tiny, import_model(tiny), folder)  # Imports are not the step's cost.
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or a small step would hide in memory that is free but held.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    held, start = megabytes("VmRSS"), cpu_seconds()
    take(forest, model, folder)
    return cpu_seconds() - start, max(megabytes("VmHWM") - held, 1)


def prepare(trees, folder):
    X, y = make_friedman1(4000, 20, random_state=0)
    forest = RandomForestRegressor(trees, max_features=0.3, random_state=0)
    if trees in BOOSTER_TREES:
        # At this rate the last trees have the shape of the first.
        forest = LGBMRegressor(n_estimators=trees, learning_rate=1 / trees, verbose=-1, n_jobs=1)
    model, tiny = import_model(forest.fit(X, y)), RandomForestRegressor(2, max_depth=2).fit(X, y)
    save_model(model, folder / "model.treeport.json")
    (folder / "models.pickle").write_bytes(pickle.dumps((forest, model, tiny)))
    return model.node_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*")
    parser.add_argument("--booster", action="store_true")
    options = parser.parse_args()
    sizes, steps = (BOOSTER_TREES, BOOSTER_STEPS) if options.booster else (FOREST_TREES, STEPS)
    rounds = 3 if options.booster else 1  # Its steps are too short to time once.
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        folders = [Path(name, str(trees)) for trees in sizes]
        small, large = map(prepare, sizes, folders)
        print(f"{small:,} and {large:,} nodes: {large / small:.1f} times")
        for step in options.steps or steps:
            (t0, m0), (t1, m1) = (
                min(pool.submit(measure, step, folder).result() for _ in range(rounds))
                for folder in folders
            )
            print(
                f"{step:10} {t0:6.2f} s {t1:6.2f} s {t1 / t0:5.1f} times  "
                f"{m0:6.0f} MB {m1:6.0f} MB {m1 / m0:5.1f} times"
            )


if __name__ == "__main__":
    main()
