"""Export a trained tree model exactly: as SQL, source code, ONNX or readable rules."""

import importlib
from typing import TYPE_CHECKING, Any

from treeport import _moved_modules

if TYPE_CHECKING:
    from treeport.api.c import compile as compile
    from treeport.api.c import to_c as to_c
    from treeport.api.compare import Change as Change
    from treeport.api.compare import compare as compare
    from treeport.api.dicts import to_dict as to_dict
    from treeport.api.estimators import C45Classifier as C45Classifier
    from treeport.api.estimators import CARTClassifier as CARTClassifier
    from treeport.api.estimators import CARTRegressor as CARTRegressor
    from treeport.api.estimators import ID3Classifier as ID3Classifier
    from treeport.api.explain import explain as explain
    from treeport.api.languages import to_csharp as to_csharp
    from treeport.api.languages import to_go as to_go
    from treeport.api.languages import to_java as to_java
    from treeport.api.languages import to_javascript as to_javascript
    from treeport.api.languages import to_rust as to_rust
    from treeport.api.model import Model as Model
    from treeport.api.onnx import register_with_skl2onnx as register_with_skl2onnx
    from treeport.api.onnx import to_onnx as to_onnx
    from treeport.api.outputs import with_outputs as with_outputs
    from treeport.api.python import to_python as to_python
    from treeport.api.rules import extract_rules as extract_rules
    from treeport.api.rules import to_rules as to_rules
    from treeport.api.ruleset import RuleSet as RuleSet
    from treeport.api.sources import blend as blend
    from treeport.api.sources import convert as convert
    from treeport.api.sources import load as load
    from treeport.api.sql import to_sql as to_sql
    from treeport.api.verify import verify as verify
    from treeport.errors import TreeportError as TreeportError
    from treeport.errors import TreeportWarning as TreeportWarning
    from treeport.exporters.export import Export as Export
    from treeport.learn.measures import entropy as entropy
    from treeport.learn.measures import gain_ratio as gain_ratio
    from treeport.learn.measures import gini as gini
    from treeport.learn.measures import information_gain as information_gain
    from treeport.roundtrip.report import Report as Report

__version__ = "0.1.0"

# Each name is imported on first use, so a program pays only for the parts that it calls.
_NAMES_BY_MODULE = {
    "api.c": ("compile", "to_c"),
    "api.compare": ("Change", "compare"),
    "api.dicts": ("to_dict",),
    "api.explain": ("explain",),
    "api.languages": ("to_csharp", "to_go", "to_java", "to_javascript", "to_rust"),
    "api.onnx": ("register_with_skl2onnx", "to_onnx"),
    "api.outputs": ("with_outputs",),
    "api.python": ("to_python",),
    "api.rules": ("extract_rules", "to_rules"),
    "api.sources": ("blend", "convert", "load"),
    "api.sql": ("to_sql",),
    "api.verify": ("verify",),
    "errors": ("TreeportError", "TreeportWarning"),
    "exporters.export": ("Export",),
    "api.model": ("Model",),
    "api.estimators": ("C45Classifier", "CARTClassifier", "CARTRegressor", "ID3Classifier"),
    "learn.measures": ("entropy", "gain_ratio", "gini", "information_gain"),
    "roundtrip.report": ("Report",),
    "api.ruleset": ("RuleSet",),
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = sorted(_MODULE_OF)  # noqa: PLE0605

_moved_modules.register()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'treeport' has no attribute {name!r}")
    return getattr(importlib.import_module(f"treeport.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
