"""optbinning's Scorecard. Each column's bins are read off the library's own `transform`."""

from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np

from treeport import extras
from treeport.arrays import Array
from treeport.errors import InputError, UnsupportedError
from treeport.importers.additive.terms import Axis, term_tree
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import is_a
from treeport.ir import (
    Feature,
    Forest,
    Link,
    LinkKind,
    Origin,
    Output,
    Role,
    Scorer,
    Target,
    floats,
)
from treeport.ir.output_options import SCORE
from treeport.ir.program_builder import opened


@dataclass(frozen=True)
class _Variable:
    feature: Feature
    axis: Axis
    samples: Array
    """A value from each bin of the axis."""


def convert(card: Any, options: ImportOptions) -> Scorer:
    if not getattr(card, "_is_fitted", False):
        raise InputError(f"This {type(card).__name__} is not fitted. Call its fit method first.")
    process, estimator = card.binning_process_, card.estimator_
    own = [str(name) for name in process.get_support(names=True)]
    names = options.names(len(own), own, "")
    variables = [_variable(process.get_binned_variable(own[k]), k, n) for k, n in enumerate(names)]
    samples = _side_by_side(own, [variable.samples for variable in variables])
    gaps = {"metric_special": card._metric_special, "metric_missing": card._metric_missing}
    inputs = process.transform(samples, metric=None, **gaps).to_numpy(np.float64)
    bins = process.transform(samples, "indices", "empirical", "empirical").to_numpy(np.intp)
    table = card.table(style="detailed")
    weights, points = np.zeros((2, *bins.shape))
    for k, name in enumerate(own):
        rows, used = table[table["Variable"] == name], bins[: len(variables[k].samples), k]
        # An unseen category has the bin -1, to which `score` gives the points of a missing value.
        points[:, k] = rows["Points"].to_numpy()[bins[:, k]]
        shares = rows["Count"].to_numpy()[used] / (used == used[:, None]).sum(axis=0)
        weights[: len(used), k] = np.where(used < 0, 0, shares)

    scores = np.stack([inputs * np.ravel(estimator.coef_), points], axis=2)
    # Bins are joined only if both their scores are equal, so that the rules can show both.
    trees = [
        term_tree([v.axis], scores[: len(v.samples), k], weights[: len(v.samples), k])
        for k, v in enumerate(variables)
    ]

    def summing(column: int, base: Any, target: Target) -> Forest:
        return Forest(
            features=tuple(variable.feature for variable in variables),
            trees=tuple(replace(tree, value=tree.value[:, [column]]) for tree in trees),
            targets=(target,),
            base_scores=tuple(np.ravel(base)),
            origin=Origin("optbinning", import_module("optbinning").__version__, "Scorecard"),
        )

    model = summing(0, estimator.intercept_, _target(estimator))
    if card.scaling_method is None:
        return model
    builder, result = opened(model)
    [score] = builder.run(summing(1, card.intercept_, Target()), builder.inputs, ["points"])
    return builder.build_like(
        model, replace(result, extras=[Output(Role.EXTRA, score, name=SCORE)])
    )


def _target(estimator: Any) -> Target:
    is_logistic = is_a(estimator, "LogisticRegression") or (
        is_a(estimator, "SGDClassifier") and estimator.loss == "log_loss"
    )
    if is_logistic:
        return Target(tuple(estimator.classes_), 1, Link(LinkKind.SIGMOID))
    if is_a(estimator, "_GeneralizedLinearRegressor"):
        is_log = type(estimator._base_loss.link).__name__ == "LogLink"
        return Target(link=Link(LinkKind.EXP if is_log else LinkKind.IDENTITY))
    if is_a(estimator, "RegressorMixin"):
        return Target()
    raise UnsupportedError(
        f"Cannot convert a Scorecard whose estimator is a {type(estimator).__name__}. "
        "Fit it with LogisticRegression, or with a linear regressor."
    )


def _variable(binning: Any, position: int, name: str) -> _Variable:
    if "PWBinning" in type(binning).__name__:
        raise UnsupportedError(
            f'Column "{name}" has a piecewise binning, which is not a table of points. '
            "Fit the Scorecard with plain bins."
        )
    codes = [] if binning.special_codes is None else binning.special_codes
    groups = codes.values() if isinstance(codes, dict) else codes
    special = [code for group in groups for code in np.atleast_1d(group).tolist() if code == code]
    if binning.dtype == "numerical":
        numbers = [code for code in special if not isinstance(code, str)]
        # A value at a split is in the bin above it, and a special code is a bin of one value.
        cuts = np.unique([*floats.previous64([*binning.splits, *numbers]), *numbers])
        feature = Feature(name, compared_strictly=True)
        return _Variable(feature, Axis(position, cuts), np.array([*cuts, np.inf, np.nan]))
    known = [value for group in binning.splits for value in group]
    is_text = any(isinstance(value, str) for value in known)
    known += [code for code in special if isinstance(code, str) == is_text]
    feature = Feature(name, list(dict.fromkeys(known)))
    listed: list[Any] = list(feature.categories or ())
    unseen = "?" + max(listed, key=len) if is_text else max(listed, default=0) + 1.5
    return _Variable(feature, Axis(position, None), np.array([*listed, unseen, np.nan], object))


def _side_by_side(names: list[str], columns: list[Array]) -> Any:
    """A frame in which the shorter columns repeat."""
    pandas, height = extras.require("pandas", "A Scorecard"), max(map(len, columns))
    filled = (pandas.Series(np.resize(column, height), dtype=column.dtype) for column in columns)
    return pandas.DataFrame(dict(zip(names, filled, strict=True)))
