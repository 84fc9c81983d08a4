"""`treeport demo`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import treeport
from treeport.cli.flags import FILE
from treeport.cli.output import print_result
from treeport.extras import require


@click.command(short_help="Train, export and verify a small forest.")
@click.argument("folder", type=FILE, default="treeport-demo")
def command(folder: Path) -> None:
    """Train a forest on real data, then export and verify it as Python, SQL, C, ONNX and rules.

    The exports go into FOLDER, which is treeport-demo by default. It needs no server. If there is
    no C compiler, install treeport[compiler].
    """
    forest, X = _train()
    exports = {
        "model.py": treeport.to_python(forest),
        "model.sql": treeport.to_sql(forest, dialect="sqlite", table="wines", probabilities=True),
        "model.c": treeport.to_c(forest),
        "model.onnx": treeport.to_onnx(forest),
        "rules.txt": treeport.to_rules(forest, exact=True),
    }
    print_result(f"Trained a random forest on {len(X)} wines, with one value in twenty missing.")
    treeport.convert(forest).save(folder / "model.treeport.json")
    all_match = True
    for name, export in exports.items():
        export.save(folder / name)
        report = treeport.verify(export, data=X)
        print_result(f"\n{folder / name}\n{report}")
        all_match &= report.ok
    click.get_current_context().exit(0 if all_match else 1)


def _train() -> tuple[Any, Any]:
    needed = ("sklearn.datasets", "sklearn.ensemble", "pandas", "onnxruntime")
    datasets, ensemble, *_ = (require(module, "The demo", extra="demo") for module in needed)
    wine = datasets.load_wine(as_frame=True)
    X = wine.data.mask(np.random.default_rng(0).random(wine.data.shape) < 0.05)
    forest = ensemble.RandomForestClassifier(10, max_depth=4, random_state=0)
    return forest.fit(X, wine.target_names[wine.target]), X
