"""Join two models into one program that predicts whether their answers differ."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.ir import Expr, Feature, Origin, Program, ProgramBuilder, Result, Rows, Scorer
from treeport.ir.expressions import call, equal, is_missing, item, where
from treeport.ir.program_builder import as_input, code_of
from treeport.rules.change.moves import Moves
from treeport.rules.labelled import label_column

CHANGED = "changed"
"""The name of the target."""
ORIGIN = Origin(estimator="change between two models")


def joint_inputs(models: Sequence[Scorer], rows: Sequence[Rows]) -> tuple[list[Feature], Rows]:
    """The union of the models' inputs, with their values. `rows` has each model's own."""
    found: dict[str, tuple[Feature, Array]] = {}
    for model, own in zip(models, rows, strict=True):
        for feature, column in zip(map(as_input, model.features), own.columns, strict=True):
            pair = (feature, column)
            found[feature.name] = (
                _merged(found[feature.name], pair) if feature.name in found else pair
            )
    features, columns = zip(*found.values(), strict=True)
    return list(features), Rows(columns)


def _merged(*pairs: tuple[Feature, Array]) -> tuple[Feature, Array]:
    (first, column), (second, _) = sorted(pairs, key=lambda pair: not pair[0].is_text)
    if first.is_text and not second.is_text:
        # The other model reads the text as numbers, so each value needs a code of its own.
        others: Sequence[object] = sorted(set(column.tolist()) - {None})
    elif first.is_named and second.is_named and first.is_boolean == second.is_boolean:
        others = second.categories or ()
    else:
        return replace(first, categories=None), column
    categories = tuple(dict.fromkeys([*(first.categories or ()), *others]))
    return replace(first, categories=categories), column  # type: ignore[arg-type]


def change_program(
    models: Sequence[Scorer], features: Sequence[Feature], moves: Sequence[Moves]
) -> Program:
    builder = ProgramBuilder(features)
    inputs = dict(zip((feature.name for feature in features), enumerate(features), strict=True))

    def read(own: Feature) -> Expr:
        index, joint = inputs[own.name]
        value = builder.inputs[index]
        if own.is_text or not joint.is_text:
            return value
        numbers = [_number(text) for text in joint.categories or ()]
        number = item(value, numbers)
        return code_of(number, own) if own.is_named else number

    old, new = (builder.include(model, list(map(read, model.features))) for model in models)
    tests = map(_differs, old.values, new.values, moves)
    label = builder.let(CHANGED, where(reduce(lambda a, b: a | b, tests), 1, 0))
    # A summary looks for a rare change near the rows whose scores moved most.
    gaps = [abs(a - b) for a, b in zip(old.probabilities, new.probabilities, strict=False)]
    gap = call("max", *gaps, 0)
    nearness = (label + where(is_missing(gap), 0, gap)) / 2
    result = Result.of_classes((False, True), [1 - nearness, nearness], label=label)
    named = replace(result, predictions=[replace(result.predictions[0], name=CHANGED)])
    has_names = all(model.has_feature_names for model in models)
    return builder.build(named, origin=ORIGIN, has_feature_names=has_names)


def _number(text: object) -> float:
    try:
        return float(label_column([text]).numbers()[0])
    except InputError:  # One of the model's categories that does not occur in the data.
        return math.nan


def _differs(old: Expr, new: Expr, moves: Moves) -> Expr:
    """As `Moves.is_changed`, for any row."""
    if moves.classes is None:
        is_same = equal(old, new) | (abs(new - old) <= moves.tolerance)
    else:
        is_same = equal(old, item(new, moves.new_places))
    return ~(is_same | (is_missing(old) & is_missing(new)))
