"""Assemble a `Program` from expressions, forests and whole models."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport.ir import calendar, ops
from treeport.ir.contribute import Contribute
from treeport.ir.expressions import (
    Call,
    Const,
    Expr,
    Input,
    Operand,
    Ref,
    as_expr,
    call,
    fold,
    is_missing,
    item,
    post_order,
    where,
)
from treeport.ir.feature import UNSEEN, Coding, Feature, Value
from treeport.ir.forest import Forest
from treeport.ir.program import MAX_DEPTH, Let, Output, Program, Role, Run, Statement, needed_steps
from treeport.ir.scorer import Scorer
from treeport.ir.vocabulary import with_categories
from treeport.names import UniqueNames

# The relative and absolute error allowed to float32 arithmetic: a few units of 2**-24.
_FLOAT32_ERRORS = (2.0**-21, 2.0**-23)

UNKNOWN_VALUE = "is_unknown_to_treeport"
"""Occurs in the name of each step that is 1 where traced code has no known result, else 0.

Steps are also named after a user's columns, so this must be a name that no table has.
"""


@dataclass(frozen=True)
class Result:
    """A model's outputs inside a builder, for further arithmetic."""

    predictions: Sequence[Output]
    probabilities: Sequence[Expr]
    raw: Sequence[Expr]
    extras: Sequence[Output] = ()

    @staticmethod
    def of_classes(
        classes: Iterable[Value],
        probabilities: Sequence[Expr],
        raw: Sequence[Expr] | None = None,
        label: Expr | None = None,
    ) -> "Result":
        """By default, the label is the likeliest class and the raw scores are the probabilities."""
        chosen = call("argmax", *probabilities) if label is None else label
        prediction = Output(Role.PREDICTION, chosen, tuple(classes))
        return Result([prediction], probabilities, raw or probabilities)

    @staticmethod
    def of_values(values: Sequence[Expr], raw: Sequence[Expr] | None = None) -> "Result":
        return Result([Output(Role.PREDICTION, value) for value in values], (), raw or values)

    @staticmethod
    def of_outputs(outputs: Sequence[Output]) -> "Result":
        by_role = {role: [output for output in outputs if output.role is role] for role in Role}
        return Result(
            by_role[Role.PREDICTION],
            [output.value for output in by_role[Role.PROBABILITY]],
            [output.value for output in by_role[Role.RAW]],
            by_role[Role.EXTRA],
        )

    @property
    def values(self) -> list[Expr]:
        """For each target: the position of its label, or its regression value."""
        return [output.value for output in self.predictions]

    @property
    def outputs(self) -> list[Output]:
        return [
            *self.predictions,
            *(Output(Role.PROBABILITY, value) for value in self.probabilities),
            *(Output(Role.RAW, value) for value in self.raw),
            *self.extras,
        ]


class ProgramBuilder:
    """Collects steps. Expressions may be deep or shared: `build` names and deduplicates them."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = tuple(features)
        self._steps: list[Statement] = []
        self._names = UniqueNames()
        self._from_inputs: set[Expr] = set()

    @staticmethod
    def continuing(program: Program) -> "ProgramBuilder":
        """A builder that holds the program's steps under their own names."""
        builder = ProgramBuilder(program.features)
        builder._steps += program.steps
        builder._names = UniqueNames(name for step in program.steps for name in step.names)
        return builder

    @property
    def steps(self) -> Sequence[Statement]:
        return self._steps

    @property
    def inputs(self) -> list[Expr]:
        return [Input(index) for index in range(len(self.features))]

    def let(self, name: str, value: Operand) -> Expr:
        """Give a value a name for readers. A number is added to a name that is taken."""
        if not isinstance(value, Call):
            return as_expr(value)
        self._steps.append(Let(unique := self._names.take(name), value))
        if self._reads_inputs(value):
            self._from_inputs.add(Ref(unique))
        return Ref(unique)

    def _reads_inputs(self, value: Expr) -> bool:
        """Whether the value is computed from some input with no forest in between."""
        return any(isinstance(n, Input) or n in self._from_inputs for n in post_order([value]))

    def run(
        self, forest: Forest, reads: Sequence[Expr], names: Sequence[str] | None = None
    ) -> list[Expr]:
        """The forest's raw scores. Named categories in `reads` must be the forest's own codes."""
        count = forest.score_count
        wanted = names or (["score"] if count == 1 else [f"score_{k}" for k in range(count)])
        bound = tuple(self.let(f.name, v) for f, v in zip(forest.features, reads, strict=True))
        unique = tuple(map(self._names.take, wanted))
        self._steps.append(Run(forest, bound, unique))
        return list(map(Ref, unique))

    def contribute(self, step: Contribute) -> list[Expr]:
        """Add the step, renaming its results if needed, and return each player's contribution."""
        self._steps.append(step := replace(step, names=tuple(map(self._names.take, step.names))))
        return list(map(Ref, step.names))

    def include(self, model: Scorer, reads: Sequence[Expr], prefix: str = "") -> Result:
        """Add a whole model, with a value for each of its features. `prefix` starts its names.

        An `Input` is matched to the model's own categories by value. Any other expression for a
        feature with named categories must give that feature's codes.
        """
        if isinstance(model, Forest):
            forest, values = self._recoded(model, reads)
            count = forest.score_count
            names = [f"{prefix}score" + f"_{k}" * (count > 1) for k in range(count)]
            return self.linked(forest, self.run(forest, values, names), prefix)
        assert isinstance(model, Program)
        pairs = list(zip(model.features, reads, strict=True))
        new: dict[Expr, Expr] = {
            Input(k): self._converted_for(*pair) for k, pair in enumerate(pairs)
        }
        for step in model.steps:
            if isinstance(step, Let):
                bound = [self.let(prefix + step.name, substitute([step.value], new)[0])]
            else:
                given = [
                    reads[v.index] if isinstance(v, Input) else new.get(v, v) for v in step.reads
                ]
                forest, values = self._recoded(step.forest, given)
                names = [prefix + name for name in step.names]
                if isinstance(step, Run):
                    bound = self.run(forest, values, names)
                else:
                    plain = tuple(map(self.let, forest.feature_names, values))
                    bound = self.contribute(replace(step, forest=forest, reads=plain))
            new.update(zip(map(Ref, step.names), bound, strict=True))
        return Result.of_outputs(
            [replace(o, value=new.get(o.value, o.value)) for o in model.outputs]
        )

    def include_on_numbers(
        self, model: Scorer, numbers: Sequence[Expr], prefix: str = ""
    ) -> Result:
        """Like `include`, but numeric categories are given by value instead of by code."""
        reads = [
            code_of(number, feature) if feature.is_named else self.let(feature.name, number)
            for feature, number in zip(model.features, numbers, strict=True)
        ]
        return self.include(model, reads, prefix)

    def linked(self, forest: Forest, scores: Sequence[Expr], prefix: str = "") -> Result:
        """Apply the forest's links and label rules to these raw scores."""
        outputs = forest.output_expressions(scores)
        if forest.origin.adds_in_float32:
            outputs = [in_float32(output) for output in outputs]
        stem = prefix + ("probability" if forest.is_classifier else "value")
        named = [
            self.let(stem + f"_{k}" * (len(outputs) > 1), output)
            for k, output in enumerate(outputs)
        ]
        if not forest.is_classifier:
            pairs = zip(forest.targets, named, strict=True)
            return Result([Output(Role.PREDICTION, v, name=t.name) for t, v in pairs], (), scores)
        predictions = [
            Output(
                Role.PREDICTION, target.label_expression(scores[span]), target.classes, target.name
            )
            for target, span in zip(forest.targets, forest.score_slices, strict=True)
        ]
        return Result(predictions, named, scores)

    def without_label_for_missing(self, result: Result) -> Result:
        """Make the label missing wherever a missing input has made the score missing."""
        scores = [*result.probabilities[-1:], *result.raw[-1:]]
        missing = [is_missing(score) for score in scores if self._reads_inputs(score)]
        if not (missing and result.probabilities):
            return result
        guarded = [
            replace(output, value=where(missing[0] | missing[-1], math.nan, output.value))
            for output in result.predictions
        ]
        return replace(result, predictions=guarded)

    def without_answer_if_unknown(self, result: Result) -> Result:
        """Make every output missing for rows that an `UNKNOWN_VALUE` step flags."""
        flags = [Ref(name) for step in self._steps for name in step.names if UNKNOWN_VALUE in name]
        if not flags:
            return result
        is_unknown = call("max", *flags) > 0 if flags[1:] else flags[0] > 0
        return Result.of_outputs(
            [replace(o, value=where(is_unknown, math.nan, o.value)) for o in result.outputs]
        )

    def build(self, result: Result, **fields: Any) -> Program:
        """`fields` are passed on to `Program`, such as `origin`."""
        outputs = [
            replace(output, value=self.let(_name_of(output), output.value))
            for output in result.outputs
        ]
        steps, outputs = tidy(self._steps, outputs)
        return Program(self.features, tuple(steps), tuple(outputs), **fields)

    def build_like(self, model: Scorer, result: Result, **changes: Any) -> Program:
        """Build a rewritten version of `model`, keeping its origin and other metadata."""
        kept: dict[str, Any] = {
            "has_feature_names": model.has_feature_names,
            "origin": model.origin,
        }
        if isinstance(model, Program):
            kept |= {"has_offset": model.has_offset, "output_options": model.output_options}
        return self.build(result, **kept | changes)

    def _named_input(self, value: Expr) -> Feature | None:
        feature = self.features[value.index] if isinstance(value, Input) else None
        return feature if feature and feature.is_named else None

    def _converted_for(self, feature: Feature, value: Expr) -> Expr:
        """Convert a value to what an included model's feature takes: its code, or a number."""
        given = self._named_input(value)
        if given is None:
            is_number_for_code = feature.is_named and isinstance(value, Input)
            return code_of(value, feature) if is_number_for_code else value
        if given.categories == feature.categories or not feature.is_named:
            return value
        own = {category: code for code, category in enumerate(feature.categories or ())}
        return item(value + 1, [UNSEEN, *(own.get(c, UNSEEN) for c in given.categories or ())])

    def _recoded(self, forest: Forest, reads: Sequence[Expr]) -> tuple[Forest, list[Expr]]:
        """Recode the forest to the program's categories. Returns it and its converted inputs."""
        named = {k: given for k, value in enumerate(reads) if (given := self._named_input(value))}
        forest = with_categories(forest, {k: given.categories or () for k, given in named.items()})
        return forest, [
            self._converted_for(*pair) for pair in zip(forest.features, reads, strict=True)
        ]


def code_of(number: Expr, feature: Feature) -> Expr:
    """A number's code, for a feature whose categories are numbers or booleans."""
    if not feature.categories:
        return where(is_missing(number), number, UNSEEN)
    return call("find", number, tables=[np.array(feature.categories, dtype=np.float64)])


def in_float32(value: Expr) -> Expr:
    """Record that the source computes this value in float32, and so only approximately."""
    return call("approximately", value, tables=[_FLOAT32_ERRORS])


def as_program(model: Scorer) -> Program:
    """A Program as it is, or a Forest with its links and labels written out as steps."""
    if isinstance(model, Program):
        return model
    builder, result = opened(model)
    return builder.build_like(model, result)


def opened(model: Scorer) -> tuple[ProgramBuilder, Result]:
    """A builder that holds just this model, so that steps can be added after it."""
    builder = ProgramBuilder([as_input(feature) for feature in model.features])
    return builder, builder.include(model, builder.inputs)


def as_input(feature: Feature) -> Feature:
    """A forest's feature as a program takes it. The coding and missing range stay in the forest."""
    categories = feature.categories if feature.is_named else None
    return replace(feature, categories=categories, coding=Coding.EXACT, missing_range=None)


def substitute(roots: Sequence[Expr], new: dict[Expr, Expr]) -> list[Expr]:
    """The expressions with some of their inputs and names replaced."""

    def visit(node: Expr, operands: list[Expr]) -> Expr:
        if isinstance(node, Call):
            return node.with_operands(operands)
        return new.get(node, node)

    return fold(roots, visit)


def _name_of(output: Output) -> str:
    if output.role is Role.PREDICTION:
        return "value" if output.labels is None else "label"
    return output.name or ("raw_score" if output.role is Role.RAW else "probability")


def tidy(
    steps: Sequence[Statement], outputs: Sequence[Output]
) -> tuple[list[Statement], list[Output]]:
    """The same program, with each value computed once and no expression too deep.

    Operations on constants are computed now, and steps that no output needs are dropped.
    """
    steps, new = _merge_equal_values(needed_steps(steps, [output.value for output in outputs]))
    outputs = [replace(output, value=new.get(output.value, output.value)) for output in outputs]
    return _name_shared_values(needed_steps(steps, [output.value for output in outputs])), outputs


def _merge_equal_values(steps: Sequence[Statement]) -> tuple[list[Statement], dict[Expr, Expr]]:
    """Merge equal expressions into one object. Returns the steps and a map from old to new."""
    new: dict[Expr, Expr] = {}
    distinct: dict[object, Expr] = {}

    def merged(node: Expr) -> Expr:
        if isinstance(node, Call):
            operands = tuple(new[operand] for operand in node.operands)
            constants = [np.asarray(c.value) for c in operands if isinstance(c, Const)]
            if node.op == "where" and isinstance(operands[0], Const):
                return operands[1 if operands[0].value else 2]
            if node.op == "neg" and isinstance(inner := operands[0], Call) and inner.op == "neg":
                return inner.operands[0]
            if len(constants) < len(operands):
                key = (node.op, operands, *(np.array(table).tobytes() for table in node.tables))
                return distinct.setdefault(key, node.with_operands(operands))
            node = as_expr(ops.apply(node, constants).item())
        # Keyed by repr, since 0.0, -0.0 and False are equal, and NaN is equal to nothing.
        return distinct.setdefault(repr(node.value), node) if isinstance(node, Const) else node

    kept: list[Statement] = []
    name_of: dict[Expr, Expr] = {}
    for step in steps:
        for node in post_order(step.reads, skip=new):
            new[node] = merged(node)
        reads = tuple(new[node] for node in step.reads)
        if not isinstance(step, Let):
            kept.append(replace(step, reads=reads))
        elif isinstance(reads[0], Call) and reads[0] not in name_of:
            new[Ref(step.name)] = name_of[reads[0]] = Ref(step.name)
            kept.append(Let(step.name, reads[0]))
        else:
            new[Ref(step.name)] = name_of.get(reads[0], reads[0])
    return kept, new


def _name_shared_values(steps: Sequence[Statement]) -> list[Statement]:
    """Move each call that is read twice, or that is nested too deeply, into a step of its own."""
    lets = [step for step in steps if isinstance(step, Let)]
    wanted = {let.value: let.name for let in lets}
    nodes = post_order(wanted)
    uses = Counter(operand for n in nodes if isinstance(n, Call) for operand in n.operands)
    names = UniqueNames(name for step in steps for name in step.names)
    new: dict[Expr, Expr] = {}
    depths: dict[Expr, int] = {}
    result: list[Statement] = []
    for step in steps:
        if not isinstance(step, Let):
            result.append(step)
            continue
        for node in post_order([step.value], skip=new):
            new[node], depths[node] = node, 0
            if isinstance(node, Call):
                value = node.with_operands(new[operand] for operand in node.operands)
                depth = 1 + max(depths[operand] for operand in node.operands)
                if node in wanted or uses[node] > 1 or depth == MAX_DEPTH:
                    name = wanted[node] if node in wanted else names.take(_hint(node))
                    result.append(Let(name, value))
                    new[node] = Ref(name)
                else:
                    new[node], depths[node] = value, depth
    return result


_HINTS = {"max": "highest", "min": "lowest", "sum": "total", "exp": "power", "bucket": "piece"}


def _hint(node: Call) -> str:
    if node.hint or node.op in calendar.PARTS:
        return node.hint or node.op
    return _HINTS.get(node.op, "test" if ops.OPS[node.op].gives_boolean else "part")
