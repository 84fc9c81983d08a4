"""Train the Spark models of the tests, and store each folder with Spark's answers on its probes.

python -m tests.importers.spark.record [FOLDER]

Models that are in FOLDER already are not trained again.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from tests.importers.spark import training
from tests.support import loaded
from treeport.importers.spark import live
from treeport.importers.spark.saved import read_stages
from treeport.ir import Rows
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.probes import probe_rows

ARCHIVE = Path(__file__).with_name("saved.zip")


def answers(folder):
    X = training.table()
    model = loaded(folder, data=X)
    oracle = oracle_of(live.load(read_stages(folder)), model)
    rows = Rows.concatenate([probe_rows(model).rows, model.read(X[:40])])
    rows = rows.take(oracle.accepts(rows))
    theirs = oracle.answer(rows)
    print(folder.name, len(rows), flush=True)
    return {
        "rows": dict(zip(model.feature_names, rows.values(model.features), strict=True)),
        "predictions": np.asarray(theirs.predictions()).tolist(),
        "outputs": theirs.outputs.tolist(),
    }


def record(root):
    spark = live.session()
    training.tune(spark)
    frame = training.frame(spark).cache()
    for name, estimator in training.estimators().items():
        if not (root / name).exists():
            estimator.fit(frame).save(str(root / name))
        if not (root / f"{name}.json").exists() and not name.startswith("refused"):
            (root / f"{name}.json").write_text(json.dumps(answers(root / name)))
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.rglob("*")):
            if path.is_file() and not path.name.startswith((".", "_")):
                archive.write(path, path.relative_to(root))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(sys.argv[1] if sys.argv[1:] else scratch))
