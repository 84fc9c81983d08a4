"""Helpers shared by scikit-learn's meta-estimators."""

from collections.abc import Sequence
from typing import Any

from treeport.errors import InputError, UnsupportedError
from treeport.importers.members import Ensemble, import_member
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import stored_names
from treeport.ir import Expr, Result, Scorer
from treeport.ir.expressions import call, equal, item


def ensemble_of(owner: Any, members: Sequence[Any], options: ImportOptions) -> Ensemble:
    return joined(owner, [import_member(member, options) for member in members], options)


def joined(owner: Any, models: Sequence[Scorer], options: ImportOptions) -> Ensemble:
    if options.offset is not None:
        raise InputError(
            f"A {type(owner).__name__} never gives its members an offset. Leave offset= out."
        )
    first = options.steps_before[0][1] if options.steps_before else owner
    return Ensemble(models, options.feature_names or stored_names(first))


def decision_values(member: Any, model: Scorer, result: Result) -> list[Expr]:
    """What the member's `decision_function` gives."""
    class_count = model.targets[0].output_count
    if len(result.raw) != (1 if class_count == 2 else class_count):
        raise UnsupportedError(
            f"The decision_function of a {type(member).__name__} gives {len(result.raw)} scores "
            f"for {class_count} classes. For two classes, train it with a binary objective."
        )
    if model.origin.library == "LightGBM" and (divisor := model.forests[-1].divisor) != 1:
        # LightGBM's raw score for a random forest is the sum. Mean times count is only approximate.
        return [call("approximately", z * divisor, tables=[[2.0**-51, 0]]) for z in result.raw]
    return list(result.raw)


def class_scores(member: Any, model: Scorer, result: Result) -> list[Expr]:
    """Decision values if the member has them, or else probabilities. Two classes give one."""
    if hasattr(member, "decision_function"):
        return decision_values(member, model, result)
    probabilities = list(result.probabilities)
    return probabilities[1:] if len(probabilities) == 2 else probabilities


def predicted_numbers(result: Result) -> list[Expr]:
    """What `predict` gives, for a regressor or for a classifier whose labels are numbers."""
    if any(
        isinstance(label, str) for output in result.predictions for label in output.labels or ()
    ):
        raise UnsupportedError(
            "A member predicts text, which its owner then computes with. Train it on numbers."
        )
    return [o.value if o.labels is None else item(o.value, o.labels) for o in result.predictions]


def one_hot(label: Expr, class_count: int) -> list[Expr]:
    """One-hot probabilities, for a classifier that has none of its own."""
    return [call("number", equal(label, k)) for k in range(class_count)]
