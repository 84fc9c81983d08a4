"""Give a model's features, classes or origin other names. Its answers do not change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from treeport.errors import InputError
from treeport.ir.expressions import Input
from treeport.ir.feature import Value
from treeport.ir.forest import Forest
from treeport.ir.output_options import CONTRIBUTION
from treeport.ir.program import Output, Program, Role, Run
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
    fields = {"features": features, "steps": steps, "has_feature_names": True}
    return with_fields(model, **fields, **_renamed_outputs(model, names))


def _renamed_outputs(program: Program, names: Sequence[str]) -> dict[str, Any]:
    """Contributions and reasons are named after the features."""
    if (options := program.output_options) is None:
        return {}
    new = dict(zip(program.feature_names, names, strict=True))
    columns = {CONTRIBUTION.format(old): CONTRIBUTION.format(name) for old, name in new.items()}
    texts = new | {text: text for _, text in options.reason_codes}

    def renamed(output: Output) -> Output:
        if output.name in options.reason_names:
            labels = tuple(texts.get(str(label), label) for label in output.labels or ())
            if len(set(labels)) < len(labels):
                raise InputError(
                    "One of feature_names is already the text of another reason. Rename the "
                    "features first, and then call with_outputs."
                )
            return replace(output, labels=labels)
        return replace(output, name=columns.get(str(output.name), output.name))

    outputs = [
        renamed(output) if output.role is Role.EXTRA else output for output in program.outputs
    ]
    codes = tuple((new.get(old, old), text) for old, text in options.reason_codes)
    return {"outputs": outputs, "output_options": replace(options, reason_codes=codes)}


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
