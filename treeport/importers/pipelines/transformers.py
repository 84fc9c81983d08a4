"""Describe each of scikit-learn's transformers as a step that can be folded."""

from collections.abc import Callable
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array, Floats
from treeport.importers.pipelines.numeric_step import NumericStep
from treeport.importers.pipelines.signals import Block, Signal
from treeport.importers.pipelines.steps import (
    EncoderStep,
    FoldableStep,
    ImputerStep,
    Label,
    RefusedStepError,
)
from treeport.importers.sklearn.estimators import class_names_of, is_a, require_fitted, stored_names
from treeport.ir import floats

# A fitted attribute that keeps the type of the training data.
_TYPED_ATTRIBUTES = ("_fit_dtype", "data_min_", "center_", "max_abs_", "lambdas_")


def step_of(label: Label, transformer: Any, block: Block) -> FoldableStep:
    """The step for a transformer applied to `block`. Also updates the raw columns' facts."""
    kind = next((name for name in class_names_of(transformer) if name in READERS), None)
    if kind is None:
        raise unfoldable(label)
    require_fitted(transformer)
    types = _training_types(transformer)
    for signal in block.signals if types else ():
        # After an encoder or a cast, the step's type says nothing about the raw column's.
        is_encoded = any(isinstance(step, EncoderStep) for step, _ in signal.path)
        if not is_encoded and signal.dtype == signal.raw.dtype:
            signal.raw.has_known_type = True
            signal.raw.was_float32 |= "float32" in types
    return READERS[kind](label, transformer, block)


def unfoldable(label: Label) -> RefusedStepError:
    return RefusedStepError(label, "it does not fold into the splits")


def _training_types(transformer: Any) -> set[str]:
    kept = [getattr(transformer, name, None) for name in _TYPED_ATTRIBUTES]
    return {str(getattr(value, "dtype", value)) for value in kept if value is not None}


def transform_of(transformer: Any, block: Block) -> Callable[[Array], Any]:
    """Its own `transform`, fed a matrix in the kind of container that the pipeline would use."""

    def transform(matrix: Array) -> Any:
        if block.is_sparse:
            from scipy import sparse  # It comes with scikit-learn.

            return transformer.transform(sparse.csr_matrix(matrix))
        if block.is_frame:
            pandas = extras.require("pandas", "A Pipeline that was fitted on a frame")
            frame = pandas.DataFrame(matrix, columns=stored_names(transformer), dtype=matrix.dtype)
            return transformer.transform(frame)
        return transformer.transform(matrix)

    return transform


def _numeric(
    label: Label, transformer: Any, block: Block, sources: Any = None, **shape: Any
) -> FoldableStep:
    width = len(block.signals)
    return NumericStep(
        label,
        transform_of(transformer, block),
        np.ones(width, block.common_dtype),
        np.arange(width) if sources is None else sources,
        **shape,
    )


def _binarizer(label: Label, transformer: Any, block: Block) -> FoldableStep:
    return _numeric(label, transformer, block, is_comparison=True)


def _power(label: Label, transformer: Any, block: Block) -> FoldableStep:
    is_box_cox = transformer.method == "box-cox"
    return _numeric(label, transformer, block, edges=lambda _: [0.0], needs_positive=is_box_cox)


def _quantiles(label: Label, transformer: Any, block: Block) -> FoldableStep:
    if transformer.output_distribution != "uniform":
        raise RefusedStepError(
            label,
            "its rounding errors put some neighbouring numbers out of order",
            'Use output_distribution="uniform"',
        )
    if block.is_sparse:
        raise RefusedStepError(
            label,
            "in a sparse matrix it ranks a stored zero, but not an absent one",
            "Make its input dense, as sparse_threshold=0 does",
        )
    return _numeric(label, transformer, block)


def _bins(label: Label, transformer: Any, block: Block) -> FoldableStep:
    def edges(column: int) -> Floats:
        # A value on an edge is in the upper bin, and the step may round it to float32 first.
        below = floats.previous64(transformer.bin_edges_[column][1:-1])
        return np.concatenate([below, floats.widen(below)])

    widths = 1 if transformer.encode == "ordinal" else transformer.n_bins_
    sources = np.repeat(np.arange(len(block.signals)), widths)
    return _numeric(label, transformer, block, sources, edges=edges)


def _imputer(label: Label, transformer: Any, block: Block) -> FoldableStep:
    is_pandas_na = type(transformer.missing_values).__name__ == "NAType"
    marker = np.nan if is_pandas_na else transformer.missing_values
    if is_a(transformer, "MissingIndicator"):
        fills, copied, flagged = [], [], transformer.features_
        takes_text = block.common_dtype == np.float64 and not block.is_sparse
    else:
        fills = transformer.statistics_.tolist()
        # A column that was empty in training has no fill, and is dropped.
        keeps_all = transformer.keep_empty_features
        copied = [k for k, fill in enumerate(fills) if fill == fill or keeps_all]
        flagged = transformer.indicator_.features_ if transformer.add_indicator else []
        takes_text = transformer._fit_dtype.kind == "O"
    as_float = block.common_dtype if block.common_dtype.kind == "f" else np.dtype(float)
    dtype = object if takes_text else as_float
    step = ImputerStep(
        label,
        transform_of(transformer, block),
        np.full(len(block.signals), 2 if marker == 1 else 1, dtype),
        np.array([*copied, *flagged], dtype=int),
        marker,
        len(copied),
        passes_none=takes_text and not (is_pandas_na or marker is None),
    )
    for column, signal in enumerate(block.signals):
        if signal.is_raw:
            texts = [v for v in (marker, *fills[column : column + 1]) if isinstance(v, str)]
            signal.raw.imputer_values.update(dict.fromkeys([*texts, *step.markers]))
    return step


def _encoder(label: Label, transformer: Any, block: Block) -> FoldableStep:
    # As plain objects, dates in nanoseconds would pass for integers.
    categories = [
        list(values) if values.dtype.kind in "mM" else values.tolist()
        for values in transformer.categories_
    ]
    for k, (signal, values) in enumerate(zip(block.signals, categories, strict=True)):
        if odd := [value for value in values if not _is_plain(value)]:
            raise RefusedStepError(
                label,
                f'the categories of "{signal.raw.name}" are of type {type(odd[0]).__name__}, '
                "and an export takes only text, numbers and booleans",
                "Convert the column to text and train again",
            )
        if signal.is_raw:
            _record_categories(signal, values, transformer.categories_[k].dtype)
    is_one_hot = is_a(transformer, "OneHotEncoder")
    if is_one_hot:
        widths = transformer._n_features_outs
    elif getattr(transformer, "target_type_", None) == "multiclass":
        widths = len(transformer.classes_)
    else:
        widths = 1
    return EncoderStep(
        label,
        transform_of(transformer, block),
        np.array([values[0] for values in categories], dtype=object),
        np.repeat(np.arange(len(categories)), widths),
        categories,
        when_refused=0.0 if is_one_hot else np.nan,
    )


def _record_categories(signal: Signal, values: list[Any], dtype: np.dtype[Any]) -> None:
    if signal.path:
        # No NaN passes an imputer. This was a None, which pandas turned into NaN in its output.
        values = [value if value == value else None for value in values]
    signal.raw.add_categories(values)
    # An imputer that also takes text turns numbers into objects, so only None is a sign after one.
    signal.raw.was_object |= dtype.kind == "O" and (not signal.path or None in values)


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, str | int) or np.asarray(value).dtype.kind in "biuf"


READERS: dict[str, Callable[[Label, Any, Block], FoldableStep]] = {
    "Binarizer": _binarizer,
    "KBinsDiscretizer": _bins,
    "MaxAbsScaler": _numeric,
    "MinMaxScaler": _numeric,
    "MissingIndicator": _imputer,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "PowerTransformer": _power,
    "QuantileTransformer": _quantiles,
    "RobustScaler": _numeric,
    "SimpleImputer": _imputer,
    "StandardScaler": _numeric,
    "TargetEncoder": _encoder,
}
