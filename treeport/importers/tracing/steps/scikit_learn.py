"""Formulas for scikit-learn's transformers, for when later code computes with their outputs.

Those that come last before the trees are folded by `pipelines`, which needs no formulas.
"""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.importers.pipelines.steps import dense
from treeport.importers.sklearn.estimators import is_a, sklearn, stored_names
from treeport.importers.tracing.columns import dtypes_of, real_columns
from treeport.importers.tracing.operations.conversions import converted
from treeport.importers.tracing.operations.reductions import norm, squared_distance
from treeport.importers.tracing.steps.columnwise import tabulated
from treeport.importers.tracing.steps.running import Call, formula
from treeport.importers.tracing.symbolic import arithmetic, tables
from treeport.importers.tracing.symbolic.casts import chosen, narrowed
from treeport.importers.tracing.symbolic.comparison import exact_or_rounded, wrong_rows
from treeport.importers.tracing.symbolic.refusals import CannotTraceError
from treeport.importers.tracing.symbolic.trace import current, number
from treeport.importers.tracing.symbolic.values import (
    BOOL,
    FLOAT64,
    Category,
    Value,
    holds_numbers,
    is_na,
    numpy_type,
)
from treeport.ir import Expr, floats
from treeport.ir.expressions import as_expr, call, item, where

_Arithmetic = Sequence[tuple[str, Any]]
"""Ops in order, each with a constant for each column. One whose constants are None is left out."""


def _float_type(step: Call) -> np.dtype[Any]:
    dtype = numpy_type(dtypes_of(step.real)[0])
    return dtype if dtype.kind == "f" else FLOAT64


def _numbers(step: Call) -> list[Value]:
    dtype = _float_type(step)
    return [tables.derived([v], partial(converted, v, dtype, dtype)) for v in step.given.values]


def _each(values: Sequence[Value], make: Callable[[int, Expr], Expr], dtype: Any) -> list[Value]:
    def one(position: int, value: Value) -> Value:
        return number(make(position, tables.as_number(value).number), dtype)

    return [tables.derived([value], partial(one, k, value)) for k, value in enumerate(values)]


def _scaled(step: Call, values: Sequence[Value], *variants: _Arithmetic) -> list[Value]:
    """Apply a scaler.

    Releases differ in the arithmetic, so use the variant that fits the sample.
    """
    dtype = _float_type(step)

    def scaled(variant: _Arithmetic, held_as: Any, position: int, x: Expr) -> Expr:
        for op, constants in variant:
            if constants is not None:
                constant = np.broadcast_to(constants, len(values))[position].astype(held_as)
                x = narrowed(call(op, x, float(constant)), dtype)
        return x

    for variant in variants:
        for held_as in dict.fromkeys((FLOAT64, dtype)):
            found = _each(values, partial(scaled, variant, held_as), dtype)
            pairs = zip(found, real_columns(step.real), strict=True)
            if not any(wrong_rows(*pair, current().on_sample).any() for pair in pairs):
                return found
    return found


def _standardised(scaler: Any) -> _Arithmetic:
    return [("sub", scaler.mean_ if scaler.with_mean else None), ("div", scaler.scale_)]


def _for_sparse(scale: Any) -> _Arithmetic:
    return [("mul", None if scale is None else 1 / scale)]


@formula("sklearn", "StandardScaler")
def _standard_scaler(step: Call) -> list[Value]:
    return _scaled(step, _numbers(step), _standardised(step.step), _for_sparse(step.step.scale_))


@formula("sklearn", "RobustScaler", "MaxAbsScaler")
def _robust_scaler(step: Call) -> list[Value]:
    scaler, ends = step.step, [("max", -1), ("min", 1)] * getattr(step.step, "clip", False)
    variant = [("sub", getattr(scaler, "center_", None)), ("div", scaler.scale_), *ends]
    return _scaled(step, _numbers(step), variant, [*_for_sparse(scaler.scale_), *ends])


@formula("sklearn", "MinMaxScaler")
def _min_max_scaler(step: Call) -> list[Value]:
    scaler = step.step
    ends = list(zip(("max", "min"), scaler.feature_range, strict=True)) * scaler.clip
    return _scaled(step, _numbers(step), [("mul", scaler.scale_), ("add", scaler.min_), *ends])


@formula("sklearn", "Binarizer")
def _binarizer(step: Call) -> list[Value]:
    dtype = _float_type(step)
    threshold = float(dtype.type(step.step.threshold))
    return _each(_numbers(step), lambda _, x: call("number", x > threshold), dtype)


def _of_one_column(step: Any, **attributes: Any) -> Callable[[Floats], Any]:
    """The `transform` of a copy that has these attributes, and takes one column."""
    own = copy.copy(step)
    vars(own).pop("feature_names_in_", None)
    vars(own).update(attributes, n_features_in_=1, _sklearn_output_config={"transform": "default"})

    def transform(column: Floats) -> Any:
        with sklearn().config_context(assume_finite=True):
            return own.transform(column[:, None].copy()).ravel()

    return transform


@formula("sklearn", "PowerTransformer")
def _power_transformer(step: Call) -> list[Value]:
    power, dtype = step.step, _float_type(step)

    def one(position: int, value: Value) -> Value:
        rates = power.lambdas_[position : position + 1]
        real = _of_one_column(power, lambdas_=rates, standardize=False)
        is_box_cox = power.method == "box-cox"
        return arithmetic.power_transformed(value, is_box_cox, float(rates[0]), real, dtype)

    values = [tables.derived([v], partial(one, k, v)) for k, v in enumerate(_numbers(step))]
    return _scaled(step, values, _standardised(power._scaler)) if power.standardize else values


@formula("sklearn", "QuantileTransformer")
def _quantile_transformer(step: Call) -> list[Value]:
    ranks, dtype = step.step, _float_type(step)
    if ranks.output_distribution != "uniform" or step.given.is_sparse:
        raise CannotTraceError('it needs output_distribution="uniform" and a dense input')

    def ranked(position: int, x: Expr) -> Expr:
        knots = ranks.quantiles_[:, position : position + 1]
        real = _of_one_column(ranks, quantiles_=knots)
        return arithmetic.inexact(
            f"quantiles {id(ranks)} {position}",
            lambda column: real(column.astype(dtype)),
            partial(_rank, knots.ravel(), ranks.references_),
            [x],
            (),
            dtype,
        )

    return _each(_numbers(step), ranked, dtype)


def _rank(knots: Floats, ranks: Floats, x: Expr) -> Expr:
    """Interpolate between the knots. A repeated knot gets the midpoint of its ranks."""
    values, first, counts = np.unique(knots, return_index=True, return_counts=True)
    low, high = ranks[first], ranks[first + counts - 1]
    slopes = np.append((low[1:] - high[:-1]) / np.diff(values), 0)
    on_knots = np.concatenate([[0], ((low + high) / 2)[1:-1], [1]])[-len(values) :]
    inside = call("min", call("max", x, values[0]), values[-1])
    piece = call("bucket", inside, tables=[floats.previous64(values)]) - 1
    beyond = inside - item(piece, values)
    return where(
        beyond > 0, item(piece, high) + item(piece, slopes) * beyond, item(piece, on_knots)
    )


@formula("sklearn", "SimpleImputer", "MissingIndicator")
def _imputer(step: Call) -> list[Value]:
    imputer, dtypes, values = step.step, dtypes_of(step.real), step.given.values
    if is_a(imputer, "MissingIndicator"):
        filled, flagged = [], imputer.features_
    else:
        fills = list(enumerate(imputer.statistics_.tolist()))
        filled = [(k, fill) for k, fill in fills if not is_na(fill) or imputer.keep_empty_features]
        flagged = imputer.indicator_.features_ if imputer.add_indicator else []
        if dtypes[0].kind == "f":
            values = _numbers(step)

    def fill(value: Value, constant: Any, dtype: Any) -> Value:
        if isinstance(value, Category) and holds_numbers(dtype):
            value = tables.as_number(value)
        return chosen(_is_marker(value, imputer.missing_values), constant, value, dtype)

    def flag(value: Value) -> Value:
        return number(_is_marker(value, imputer.missing_values), BOOL)

    pairs = zip(filled, dtypes, strict=False)
    return [
        *(tables.derived([values[k]], partial(fill, values[k], c, t)) for (k, c), t in pairs),
        *(tables.derived([values[k]], partial(flag, values[k])) for k in flagged),
    ]


def _is_marker(value: Value, marker: Any) -> Expr:
    """A test for the imputer's marker. An imputer of NaN leaves None alone."""
    if not isinstance(value, Category):
        return arithmetic.equals_any(value, [marker])
    tables.mention(value, [marker])
    is_marker = [
        is_na(entry) and (entry is None) == (marker is None)
        if is_na(marker)
        else not is_na(entry) and entry == marker
        for entry in value.table
    ]
    return tables.in_slots(value.key, np.array(is_marker))


@formula(
    "sklearn", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "LabelEncoder", "LabelBinarizer"
)
def _encoder(step: Call) -> list[Value]:
    known = getattr(step.step, "categories_", None) or [step.step.classes_]
    return tabulated(
        step, {k: partial(tables.as_category, among=own) for k, own in enumerate(known)}
    )


@formula("sklearn", "KBinsDiscretizer")
def _bins(step: Call) -> list[Value]:
    def listed(edges: Floats, value: Value) -> Category:
        return tables.by_intervals(tables.as_number(value), edges[1:-1])

    return tabulated(step, {k: partial(listed, own) for k, own in enumerate(step.step.bin_edges_)})


@formula("sklearn", "SelectorMixin")
def _selector(step: Call) -> list[Value]:
    values = step.given.values
    return [values[k] for k in step.step.get_support(indices=True)]


@formula("sklearn", "PolynomialFeatures")
def _polynomial(step: Call) -> list[Value]:
    values, dtype = _numbers(step), _float_type(step)

    def product(factors: list[Value]) -> Value:
        # Each term is an earlier one, of lower degree, times its own first column.
        xs = [tables.as_number(factor).number for factor in reversed(factors)] or [as_expr(1)]
        return number(reduce(lambda a, b: narrowed(b * a, dtype), xs), dtype)

    terms = [[values[k] for k in np.repeat(range(len(values)), p)] for p in step.step.powers_]
    return [tables.derived(factors, partial(product, factors)) for factors in terms]


@formula(
    "sklearn",
    *("PCA", "IncrementalPCA", "TruncatedSVD", "SparsePCA", "MiniBatchSparsePCA", "FactorAnalysis"),
    *("FastICA", "GaussianRandomProjection", "SparseRandomProjection"),
    *("LinearDiscriminantAnalysis", "NeighborhoodComponentsAnalysis", "PLSRegression"),
)
def _projection(step: Call) -> list[Value]:
    """Recover a linear projection's matrix and offset by running it on a few rows."""
    values = _numbers(step)
    far = 2.0**100  # So large that the offset is lost in rounding.
    rows: Any = np.vstack([np.zeros(len(values)), np.eye(len(values)) * far])
    if step.given.is_frame:
        rows = type(step.given.real)(rows, columns=stored_names(step.step) or step.given.labels)
    offsets, *weights = dense(step.method(rows)).astype(np.float64)
    matrix = (np.array(weights) - offsets) / far
    return arithmetic.linear(values, matrix, offsets, _float_type(step))


@formula("sklearn", "Normalizer")
def _normalizer(step: Call) -> list[Value]:
    values, dtype, kind = _numbers(step), _float_type(step), step.step.norm

    def normalised(value: Value) -> Value:
        size = norm(values, {"l1": 1, "l2": 2, "max": math.inf}[kind], dtype)
        size = arithmetic.approximate(size, dtype) if kind == "l2" else size
        least = math.ulp(0) if step.given.is_sparse else 10 * float(np.finfo(dtype).eps)
        x = tables.as_number(value).number
        return number(narrowed(x / where(size < least, 1, size), dtype), dtype)

    found = [tables.derived(values, partial(normalised, value)) for value in values]
    return list(map(exact_or_rounded, found, real_columns(step.real)))


@formula("sklearn", "KMeans", "MiniBatchKMeans")
def _centres(step: Call) -> list[Value]:
    dtype = _float_type(step)

    def distance(centre: Floats) -> Value:
        square = squared_distance(step.given.values, centre, dtype)
        return number(narrowed(call("sqrt", square), dtype), dtype)

    centres = step.step.cluster_centers_
    return [tables.derived(step.given.values, partial(distance, centre)) for centre in centres]
