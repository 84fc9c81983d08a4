"""Validate the boosters inside a skops file before loading it.

Loading passes their bytes to the library's own parser, which a damaged model can crash.
"""

import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any
from warnings import catch_warnings

from treeport.errors import InputError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sources import SOURCES
from treeport.ir.frozen import check

BOOSTER_TYPES = (
    "collections.OrderedDict",
    "lightgbm.basic.Booster",
    "lightgbm.engine.CVBooster",
    *(f"lightgbm.sklearn.LGBM{kind}" for kind in ("Classifier", "Regressor", "Ranker", "Model")),
    "xgboost.core.Booster",
    *(
        f"xgboost.sklearn.XGB{kind}"
        for kind in ("Classifier", "Regressor", "Ranker", "RFClassifier", "RFRegressor", "Model")
    ),
    *(f"catboost.core.CatBoost{kind}" for kind in ("", "Classifier", "Regressor", "Ranker")),
)
_KEYS_OF_MODELS = ("handle", "_handle", "__model")


def check_boosters(archive: zipfile.ZipFile) -> None:
    importers = {source.name: source for source in SOURCES}
    for library, node in _model_nodes(json.loads(archive.read("schema.json"))):
        content = archive.read(node["file"]) if "file" in node else json.loads(node["content"])
        if content is None:  # An estimator that is not fitted, as a search keeps one.
            continue
        if isinstance(content, str):
            _check_tree_sizes(content := content.encode())
        # A valid model that is unsupported or needs options is reported by the real import.
        with suppress(InputError, UnsupportedError), catch_warnings(action="ignore"):
            importers[library].importer.read(content, ImportOptions())


def _model_nodes(schema: Any) -> Iterator[tuple[str, Any]]:
    pending = [schema]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            kind = f"{node.get('__module__')}.{node.get('__class__')}"
            if kind in BOOSTER_TYPES[1:] and node["__loader__"] == "ObjectNode":
                state = node["content"]["content"]
                library = kind.partition(".")[0]
                yield from ((library, state[key]) for key in _KEYS_OF_MODELS if key in state)


def _check_tree_sizes(text: bytes) -> None:
    """LightGBM seeks to each tree by `tree_sizes`, and aborts the process if one is wrong."""
    if listed := re.search(rb"(?m)^tree_sizes=(.*)", text):
        starts = [tree.start() for tree in re.finditer(rb"(?m)^Tree=", text)]
        wanted = accumulate(map(int, listed[1].split()), initial=min(starts, default=0))
        check(starts == [*wanted][:-1], "tree_sizes does not fit the trees")
