"""`convert`, `load` and `blend`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from treeport.api.model import Model
from treeport.errors import InputError
from treeport.files import PathLike
from treeport.importers.blend import blend_models
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.registry import carries_model, import_source
from treeport.importers.sources import source_of
from treeport.importers.wrappers import Blend
from treeport.ir import Scorer
from treeport.tables.frames import as_table

# A mapping would give its keys alone, and a set has no order.
_NO_LISTS = (str, Mapping, set, frozenset)


def convert(
    source: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    categories: Mapping[Any, Sequence[Any]] | None = None,
    data: Any = None,
    missing: float | None = None,
    prepare: Callable[[Any], Any] | None = None,
    offset: str | None = None,
    check: bool = True,
) -> Model:
    """Turn a fitted estimator, Pipeline, Booster, ONNX model, nested dict or RuleSet into a Model.

    `categories` gives `{feature: [values in code order]}` for models that do not store them.
    `data` gives sample rows, from which names, column types and categories are read.
    `missing` gives the number that XGBoost took as missing, which a Booster does not know.
    `prepare` is the function that makes the model's frame from a raw one, such as `data`.
    `offset` names one more input, for a booster's `base_margin`, `init_score` or `baseline`.
    `check` compares the result with the library's own `predict`, and refuses it if they differ.
    """
    options = import_options(feature_names, class_names, categories, data, missing, offset, prepare)
    opened = _import(source, options, check)
    if options.traces:
        return Model(opened.model, options.as_traced(source), opened.former_classes)
    if not isinstance(source, Model):
        return Model(opened.model, None, opened.former_classes)
    if opened.model is source._core:
        return source
    return Model(opened.model, source._blend, source._former_classes or opened.former_classes)


def load(
    path: PathLike,
    *,
    trust_pickle: bool = False,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    categories: Mapping[Any, Sequence[Any]] | None = None,
    data: Any = None,
    missing: float | None = None,
    prepare: Callable[[Any], Any] | None = None,
    offset: str | None = None,
    check: bool = True,
) -> Model:
    """Read a model file, or a folder from MLflow or Spark. The options are `convert`'s.

    The format is told from the content.
    Loading a pickle or joblib file can run any code, so it needs `trust_pickle=True`.
    """
    options = import_options(feature_names, class_names, categories, data, missing, offset, prepare)
    opened = open_file(path, options, trust_pickle=trust_pickle)
    if check:
        check_against_library(opened.model, opened.source, options)
    original = options.as_traced(opened.source) if options.traces else None
    return Model(opened.model, original, opened.former_classes)


def blend(sources: Sequence[Any], *, weights: Sequence[float] | None = None) -> Model:
    """The weighted mean of several models' probabilities, or of their values.

    Inputs are matched by name. Convert a source first if it needs options, such as `data`.
    """
    if not isinstance(sources, list | tuple) or not sources:
        raise InputError("blend takes a list of one fitted model or more.")
    recipe = Blend(tuple(sources), None if weights is None else _weights(weights, len(sources)))
    return Model(blend_models([import_model(source) for source in sources], recipe), recipe)


def _weights(given: Any, count: int) -> tuple[float, ...]:
    with suppress(TypeError, ValueError):
        weights = np.asarray(given, dtype=np.float64)
        if weights.shape == (count,) and (weights >= 0).all() and 0 < weights.sum() < np.inf:
            return tuple(weights.tolist())
    raise InputError(
        f"weights cannot be {given!r}. Give a number for each of the {count} models, with none "
        "negative and not all zero."
    )


def import_model(source: Any, *, data: Any = None, check: bool = True) -> Scorer:
    """`convert` for treeport's own modules: the result is not wrapped in the public class."""
    return _import(source, import_options(None, None, None, data, None), check).model


def import_with_original(source: Any, data: Any) -> tuple[Scorer, object | None]:
    """`import_model` and `original_of`, for a source whose steps may be traced on `data`."""
    options = import_options(None, None, None, data, None)
    return _import(source, options, True).model, options.as_traced(original_of(source))


def import_prepared(source: Any, options: ImportOptions) -> Scorer:
    """`import_source`, after any `prepare`."""
    if options.prepare is None:
        return import_source(source, options)
    from treeport.importers.pipelines.traced import convert_prepared  # Late: few need it.

    return convert_prepared(source, options)


def _import(source: Any, options: ImportOptions, check: bool) -> Opened:
    opened = _finished(Opened(import_prepared(source, options)), options)
    if check:
        check_against_library(opened.model, source, options)
    return opened


def _finished(opened: Opened, options: ImportOptions) -> Opened:
    former = opened.model.targets[0].classes or ()
    return replace(opened, model=options.finish(opened.model), former_classes=former)


def check_against_library(model: Scorer, source: object, options: ImportOptions) -> None:
    """Run the self-check, if the source is a library's own object."""
    if (record := source_of(source)) and record.is_checked and not carries_model(source):
        from treeport.api.self_check import check_import  # Late: it loads the probes.

        check_import(model, source, options)


def open_file(path: PathLike, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    from treeport.importers.files import read_model_file

    if options.prepare is None:
        opened = read_model_file(path, options, trust_pickle=trust_pickle)
    else:
        from treeport.importers.pipelines.traced import prepare_step, trace  # Late: few need it.

        def read(inner: ImportOptions) -> Scorer:
            nonlocal opened
            opened = read_model_file(path, inner, trust_pickle=trust_pickle)
            return opened.model

        model = trace(prepare_step(options), read, options)
        opened = replace(opened, model=model)
    if (load_original := opened.load_original) is not None:
        opened = replace(opened, load_original=lambda: options.as_traced(load_original()))
    return _finished(opened, options)


def import_options(
    feature_names: Sequence[Any] | None,
    class_names: Sequence[Any] | None,
    categories: Mapping[Any, Sequence[Any]] | None,
    data: Any,
    missing: float | None,
    offset: str | None = None,
    prepare: Callable[[Any], Any] | None = None,
) -> ImportOptions:
    if not (prepare is None or callable(prepare)):
        raise InputError(
            "prepare must be a function from a raw frame to the model's frame. For a fitted "
            "transformer, give its transform method."
        )
    if not isinstance(offset, str | None):
        raise InputError("offset must be the name of an input, and not the values themselves.")
    if categories is not None and not isinstance(categories, Mapping):
        raise InputError("categories must be a mapping: {feature: [values in code order]}.")
    if missing is not None and not isinstance(missing, Real):
        raise InputError(f"missing must be a number, not {missing!r}.")
    lists = {"feature_names": feature_names, "class_names": class_names}
    lists |= {f"categories[{key!r}]": values for key, values in (categories or {}).items()}
    for name, values in lists.items():
        if values is not None and (isinstance(values, _NO_LISTS) or not hasattr(values, "__len__")):
            raise InputError(f"{name} must be a list, in order, not {values!r}.")
    for key, values in (categories or {}).items():
        if values is None or not all(isinstance(value, Hashable) for value in values):
            raise InputError(f"categories[{key!r}] must be a list of values, not {values!r}.")
    return ImportOptions(
        feature_names=None if feature_names is None else [str(name) for name in feature_names],
        class_names=None if class_names is None else list(class_names),
        categories={key: list(values) for key, values in (categories or {}).items()},
        data=None if data is None else as_table(data),
        data_as_given=data,
        may_be_integer_array=data is None
        or (isinstance(data, np.ndarray) and data.dtype.kind in "iu"),
        missing=None if missing is None else float(missing),
        offset=offset,
        prepare=prepare,
    )


def original_of(source: object) -> object | None:
    """What `verify` should compare an export of `source` with, if not the model itself."""
    if isinstance(source, Model):
        return source._blend
    return None if isinstance(source, Scorer | Mapping) else source
