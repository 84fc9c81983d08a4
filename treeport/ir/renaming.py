"""Give a model's features, classes or origin other names. Its answers do not change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from treeport.ir.expressions import Input
from treeport.ir.feature import Value
from treeport.ir.forest import Forest
from treeport.ir.program import Program, Role, Run
from treeport.ir.scorer import Scorer
from treeport.names import UniqueNames

M = TypeVar("M", bound=Scorer)


def with_fields(model: M, **fields: Any) -> M:
    """`dataclasses.replace`, for the fields that every kind of model has."""
    return replace(model, **fields)  # type: ignore[type-var]


def with_feature_names(model: M, names: Sequence[str]) -> M:
    features = tuple(replace(f, name=name) for f, name in zip(model.features, names, strict=True))
    if not isinstance(model, Program):
        return with_fields(model, features=features, has_feature_names=True)
    steps = [_renamed(step, names) if isinstance(step, Run) else step for step in model.steps]
    return with_fields(model, features=features, steps=steps, has_feature_names=True)


def _renamed(run: Run, names: Sequence[str]) -> Run:
    unique = UniqueNames()
    own = [
        unique.take(names[value.index] if isinstance(value, Input) else feature.name)
        for feature, value in zip(run.forest.features, run.reads, strict=True)
    ]
    return replace(run, forest=with_feature_names(run.forest, own))


def with_classes(model: M, per_target: Sequence[Sequence[Value]]) -> M:
    if isinstance(model, Forest):
        pairs = zip(model.targets, per_target, strict=True)
        return with_fields(model, targets=[replace(t, classes=tuple(c)) for t, c in pairs])
    assert isinstance(model, Program)
    labels = iter(per_target)
    outputs = [
        replace(output, labels=tuple(next(labels))) if output.role is Role.PREDICTION else output
        for output in model.outputs
    ]
    return with_fields(model, outputs=outputs)
