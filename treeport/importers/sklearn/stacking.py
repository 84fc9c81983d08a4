"""Stacking: a final estimator reads the members' outputs, and optionally the columns too."""

from dataclasses import replace
from typing import Any

import numpy as np

from treeport.errors import UnsupportedError
from treeport.importers.members import import_member
from treeport.importers.options import DeclaredColumn, ImportOptions, sample_columns
from treeport.importers.registry import import_source
from treeport.importers.sklearn.composites import decision_values, joined, predicted_numbers
from treeport.importers.sklearn.estimators import input_names, is_a, origin_of, stored_names
from treeport.ir import Expr, Feature, Program, ProgramBuilder, Result, Scorer
from treeport.ir.forest import NotAForestError
from treeport.ir.renaming import with_feature_names
from treeport.names import UniqueNames


def stacking(estimator: Any, options: ImportOptions) -> Program:
    if isinstance(getattr(estimator, "_label_encoder", None), list):
        raise UnsupportedError(
            "Cannot convert a StackingClassifier with several labels for each row. Train one for "
            "each label, inside a MultiOutputClassifier."
        )
    members = estimator.estimators_
    columns = [_passed_columns(estimator, options)] if estimator.passthrough else []
    models = [import_member(member, options) for member in members]
    ensemble = joined(estimator, [*models, *columns], options)
    names = [name for name, member in estimator.estimators if not isinstance(member, str)]
    methods = [method for method in estimator.stack_method_ if method is not None]
    inputs: list[tuple[str, Expr]] = []
    for name, method, *member in zip(
        names, methods, members, models, ensemble.results, strict=False
    ):
        values = _stacked_values(method, *member)
        inputs += [(f"{name}_{k}" if values[1:] else name, v) for k, v in enumerate(values)]
    if columns:
        inputs += [(str(output.name), output.value) for output in ensemble.results[-1].predictions]
    declared = [DeclaredColumn(None, _stacked_type(models, columns, options))] * len(inputs)
    final_options = ImportOptions(may_be_integer_array=False, declared_columns=declared)
    unique = UniqueNames()
    final = with_feature_names(
        import_source(estimator.final_estimator_, final_options),
        [unique.take(name) for name, _ in inputs],
    )
    result = ensemble.builder.include_on_numbers(final, [value for _, value in inputs], "final_")
    if is_a(estimator, "ClassifierMixin"):
        # The last model was trained on the positions of the classes.
        positions = final.targets[0].classes or ()
        labels = tuple(estimator.classes_[list(positions)])
        result = replace(result, predictions=[replace(result.predictions[0], labels=labels)])
    ensemble.members = models
    origin = origin_of(estimator)
    origin = replace(origin, estimator=f"{origin.estimator} with {final.origin.estimator} on top")
    return ensemble.finish(result, origin, final, *columns)


def _stacked_type(
    members: list[Scorer], passed: list[Program], options: ImportOptions
) -> np.dtype[Any] | None:
    """The type of the matrix that the final estimator gets, or None if only data could tell."""
    if any(member.origin.library != "XGBoost" for member in members):
        return np.dtype(np.float64)
    sample = sample_columns(passed[0].feature_names, options) if passed else []
    if sample is None:
        return None
    return np.result_type(np.float32, *(column.values.dtype for column in sample))


def _stacked_values(method: str, member: Any, model: Scorer, result: Result) -> list[Expr]:
    if method == "decision_function":
        return decision_values(member, model, result)
    if method == "predict":
        return predicted_numbers(result)
    probabilities = list(result.probabilities)
    return probabilities[1:] if len(probabilities) == 2 else probabilities


def _passed_columns(estimator: Any, options: ImportOptions) -> Program:
    """A program whose predictions are the columns that reach the ensemble, under their names."""
    if options.steps_before:
        raise NotAForestError("Its last model reads the steps' outputs, so they must be traced.")
    names = input_names(estimator, options)
    builder = ProgramBuilder([Feature(name) for name in names])
    result = Result.of_values(builder.inputs)
    named = [replace(o, name=name) for o, name in zip(result.predictions, names, strict=True)]
    has_names = options.has_names(len(names), stored_names(estimator))
    return builder.build(replace(result, predictions=named), has_feature_names=has_names)
