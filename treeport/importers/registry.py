"""Which importer reads which object."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from treeport.errors import TreeportError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.overrides import refuse_overrides
from treeport.importers.wrappers import Blend
from treeport.ir import Scorer
from treeport.ir.frozen import SAVE_AGAIN

# By the package that defines the object's class, or a base of it. Each module has
# `convert(source, options) -> Scorer`, and is imported only when its library turns up.
_IMPORTER_OF_PACKAGE = {
    "catboost": "treeport.importers.catboost",
    "lightgbm": "treeport.importers.lightgbm",
    "onnx": "treeport.importers.onnx",
    "sklearn": "treeport.importers.sklearn",
    "xgboost": "treeport.importers.xgboost",
}


def library_of(source: object) -> str | None:
    """The nearest supported package among the object's classes, so that subclasses work."""
    packages = (kind.__module__.partition(".")[0] for kind in type(source).__mro__)
    return next((package for package in packages if package in _IMPORTER_OF_PACKAGE), None)


def carries_model(source: object) -> bool:
    """treeport's own models, estimators and rule sets do. Some objects answer to any attribute."""
    return hasattr(type(source), "_treeport_model")


def import_source(source: Any, options: ImportOptions) -> Scorer:
    """The Scorer of any source. The caller applies `options.finish` once, to the outermost."""
    if isinstance(source, Scorer):
        return options.adopt(source)
    refuse_overrides(source)
    if carries_model(source):
        return options.adopt(source._treeport_model())
    _refuse_bundle(source)
    if isinstance(source, Blend):
        module = "treeport.importers.blend"
    elif isinstance(source, Mapping):
        module = "treeport.importers.dicts"
    elif library := library_of(source):
        module = _IMPORTER_OF_PACKAGE[library]
    else:
        kind = f"the class {source.__name__}" if isinstance(source, type) else None
        raise UnsupportedError(
            f"Cannot convert {kind or 'a ' + type(source).__name__}. Pass a fitted tree model from "
            "scikit-learn, XGBoost, LightGBM, CatBoost or treeport, an ONNX model or a nested "
            "dict. To read a file, use treeport.load(path)."
        )
    with _reading_object(source):
        model: Scorer = importlib.import_module(module).convert(source, options)
    return model


def _refuse_bundle(source: object) -> None:
    """A model is often pickled in a dict or a tuple, with its column names or its encoders."""
    if isinstance(source, Mapping | list | tuple):
        items = source.items() if isinstance(source, Mapping) else enumerate(source)
        for key, item in items:
            if library_of(item) and hasattr(item, "predict"):
                raise UnsupportedError(
                    f"This {type(source).__name__} is not a model, but holds one: a "
                    f"{type(item).__name__} at [{key!r}]. Convert that, or save it alone."
                )


@contextmanager
def _reading_object(source: object) -> Iterator[None]:
    """An object is no damaged file, so saving it again would change nothing."""
    advice = (
        "If it was changed or put together by hand, convert it as it was fitted. "
        "If it comes from a newer release of its library, update treeport."
    )
    try:
        yield
    except TreeportError as error:
        error.args = (str(error).replace(SAVE_AGAIN, advice),)
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnsupportedError(
            f"Cannot read this {type(source).__name__} ({type(error).__name__}: {error}). {advice}"
        ) from error
