"""Hand an object to the importer of its source."""

import importlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from treeport.errors import TreeportError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.overrides import refuse_overrides
from treeport.importers.sources import source_of
from treeport.importers.wrappers import Blend
from treeport.ir import Scorer
from treeport.ir.frozen import SAVE_AGAIN


def library_of(source: object) -> str | None:
    """The name of the object's `Source`."""
    return None if (record := source_of(source)) is None else record.name


def carries_model(source: object) -> bool:
    """True for treeport's models, estimators and rule sets.

    Tests the class, to bypass __getattr__.
    """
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
        importer = importlib.import_module("treeport.importers.blend")
    elif isinstance(source, Mapping):
        importer = importlib.import_module("treeport.importers.dicts")
    elif record := source_of(source):
        importer = record.importer
    else:
        kind = f"the class {source.__name__}" if isinstance(source, type) else None
        raise UnsupportedError(
            f"Cannot convert {kind or 'a ' + type(source).__name__}. Pass a fitted tree model from "
            "scikit-learn, XGBoost, LightGBM, CatBoost, Spark or treeport, an ONNX model, an "
            "MLflow pyfunc or a nested dict. To read a file or a folder, use treeport.load(path)."
        )
    with _reading_object(source):
        model: Scorer = importer.convert(source, options)
    return model


def _refuse_bundle(source: object) -> None:
    """Give a helpful error for a model inside a dict or a tuple, as pickles often hold."""
    if not isinstance(source, Mapping | list | tuple):
        return
    kind = type(source).__name__
    if _is_list_of_models(source):
        raise UnsupportedError(
            f"This is a {kind} of models. Convert one of them, or average them with treeport.blend."
        )
    for key, item in source.items() if isinstance(source, Mapping) else enumerate(source):
        if _is_model(item):
            raise UnsupportedError(
                f"This {kind} is not a model, but holds one: a {type(item).__name__} at [{key!r}]. "
                "Convert that, or save it alone."
            )
        if _is_list_of_models(item):
            raise UnsupportedError(
                f"This {kind} is not a model, but holds several at [{key!r}]. Convert one of them, "
                "or average them with treeport.blend."
            )
    if isinstance(source, Mapping) and source.keys() >= {"tree_info", "max_feature_idx"}:
        raise UnsupportedError(
            "This is LightGBM's dump_model, which lacks details that predictions need. Convert "
            "the Booster itself, or the file that its save_model writes."
        )


def _is_model(item: object) -> bool:
    return library_of(item) is not None and hasattr(item, "predict")


def _is_list_of_models(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) > 1 and all(map(_is_model, item))


@contextmanager
def _reading_object(source: object) -> Iterator[None]:
    """Reword errors for an in-memory object, for which "save it again" is no help."""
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
