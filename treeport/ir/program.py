"""A model as a straight-line program: forests, with arithmetic before, between and after them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import TypeAlias

import numpy as np

from treeport import limits
from treeport.arrays import Array, Floats
from treeport.ir import ops, predictor
from treeport.ir.contribute import Contribute
from treeport.ir.expressions import Call, Const, Expr, Input, Ref, post_order
from treeport.ir.feature import Feature, Value, plain_values
from treeport.ir.forest import Forest
from treeport.ir.frozen import Frozen, check
from treeport.ir.output_options import OutputOptions
from treeport.ir.rows import Answers, Rows
from treeport.ir.scorer import Origin, Scorer, check_distinct_names
from treeport.ir.target import Outcome

MAX_DEPTH = 24
"""How deeply one step's expression may nest. Code that reads a Program may recurse that far."""


@dataclass(frozen=True, eq=False)
class Let(Frozen):
    name: str
    """Any text. Each target makes an identifier of it."""
    value: Expr

    @property
    def reads(self) -> tuple[Expr, ...]:
        return (self.value,)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True, eq=False)
class Run(Frozen):
    """Bind a forest's raw scores. Its links and labels are not applied: later steps do that."""

    forest: Forest
    reads: tuple[Expr, ...]
    """An `Input`, a `Ref` or a `Const` for each feature. For named categories, it is a code."""
    names: tuple[str, ...]
    """One for each raw score."""

    def encode(self, values: Sequence[Array], row_count: int) -> Floats:
        """As `Forest.encode`, from the values of `reads`."""
        forest = self.forest
        matrix = np.empty((row_count, len(forest.columns)), order="F")
        for index, (feature, value) in enumerate(zip(forest.features, values, strict=True)):
            matrix[:, index] = feature.encode(value) if feature.is_coded else value
        forest.derive(matrix)
        return matrix


Statement: TypeAlias = Let | Run | Contribute


class Role(StrEnum):
    PREDICTION = "prediction"
    """One for each target: a regression's value, or a position in `labels`."""
    PROBABILITY = "probability"
    """One for each class of each target, in order."""
    RAW = "raw"
    """What `predict_raw` gives."""
    EXTRA = "extra"
    """Anything else that the user asked for, under `name`."""


@dataclass(frozen=True, eq=False)
class Output(Frozen):
    role: Role
    value: Expr
    """An `Input`, a `Ref` or a `Const`."""
    labels: tuple[Value, ...] | None = None
    """If given, the value is a position in these. A missing value gives no label."""
    name: str | None = None
    """An extra output's column. For a prediction it is what is predicted, for display."""

    def __post_init__(self) -> None:
        self._set("role", Role(self.role))
        check(isinstance(self.name, str | None), "an output's name is not text")
        check(self.name or self.role is not Role.EXTRA, "an extra output has no name")
        if self.labels is not None:
            limits.OUTPUTS.check(len(self.labels))
            self._set("labels", plain_values(self.labels, "class labels"))
            check(self.labels, "an output has no labels")

    def decode(self, values: Floats) -> Array:
        """The values as the user gets them: labels in place of positions, with None for none."""
        if self.labels is None:
            return values
        is_valid = np.isin(values, np.arange(len(self.labels)))
        labels: Array = np.array(self.labels)[np.where(is_valid, values, 0).astype(np.intp)]
        return labels if is_valid.all() else np.where(is_valid, labels.astype(object), None)  # type: ignore[call-overload]


class Evaluator:
    """Runs a program's steps on numpy columns. `verify` subclasses it to add rounding errors."""

    def __init__(self, program: "Program", rows: Rows) -> None:
        self.row_count = len(rows)
        pairs = enumerate(zip(program.features, rows.columns, strict=True))
        self.values: dict[Expr, Array] = {
            Input(k): feature.encode(column) if feature.is_named else column
            for k, (feature, column) in pairs
        }

    def run(self, steps: Iterable[Statement]) -> None:
        for step in steps:
            results = self.of(step.reads)
            if isinstance(step, Run):
                results = list(self.scores(step, step.encode(results, self.row_count)).T)
            elif isinstance(step, Contribute):
                results = list(self.contributions(step, np.transpose(results)).T)
            self.values.update(zip(map(Ref, step.names), results, strict=True))

    def of(self, expressions: Sequence[Expr]) -> list[Array]:
        """A column for each expression, once the steps that it reads have run."""
        results = ops.evaluate(expressions, self.values.__getitem__, self.apply)
        return [np.broadcast_to(result, self.row_count) for result in results]

    def apply(self, node: Call, operands: Sequence[Array]) -> Array:
        return ops.apply(node, operands)

    def scores(self, run: Run, matrix: Floats) -> Floats:
        return run.forest.scores_of(matrix)

    def contributions(self, step: Contribute, matrix: Floats) -> Floats:
        return step.values(matrix)


@dataclass(frozen=True, eq=False, repr=False)
class Program(Scorer):
    """Each step binds new names, and reads only earlier ones. Make one with `ProgramBuilder`."""

    features: tuple[Feature, ...]
    """Plain numbers or named categories. Each forest applies its own coding and missing range."""
    steps: tuple[Statement, ...]
    outputs: tuple[Output, ...]
    has_feature_names: bool = True
    origin: Origin = Origin()
    has_offset: bool = False
    """The last feature is the offset that the source takes beside its table."""
    output_options: OutputOptions | None = None
    """The options from which its extra outputs were built."""

    def __post_init__(self) -> None:
        for name in ("features", "steps", "outputs"):
            self._set(name, tuple(getattr(self, name)))
        predictions = self.outputs_in(Role.PREDICTION)
        check(self.features and predictions, "it has no features or no prediction")
        limits.FEATURES.check(len(self.features))
        limits.NODES.check(self.node_count)
        check_distinct_names(self.features)
        self._set("targets", tuple(Outcome(output.labels, output.name) for output in predictions))
        self._check_outputs()
        _check_steps(self)

    def _check_outputs(self) -> None:
        check(
            len({target.classes is None for target in self.targets}) == 1,
            "it mixes classification and regression",
        )
        check(
            len(self.outputs_in(Role.PROBABILITY)) == self.output_count * self.is_classifier,
            "the probabilities do not fit the classes",
        )
        check(self.score_count, "it has no raw score")
        names = list(self.named_outputs)
        check(len(names) == len(self.outputs) - self.score_count, "two outputs have the same name")

    @property
    def runs(self) -> list[Run]:
        return [step for step in self.steps if isinstance(step, Run)]

    @property
    def forests(self) -> tuple[Forest, ...]:
        return tuple(run.forest for run in self.runs)

    @property
    def score_count(self) -> int:
        return len(self.outputs_in(Role.RAW))

    def outputs_in(self, role: Role) -> list[Output]:
        return [output for output in self.outputs if output.role is role]

    @property
    def numeric_outputs(self) -> list[Output]:
        """A classifier's probabilities, or a regression's values."""
        return self.outputs_in(Role.PROBABILITY if self.is_classifier else Role.PREDICTION)

    @property
    def extra_names(self) -> list[str]:
        return [str(output.name) for output in self.outputs_in(Role.EXTRA)]

    @property
    def named_outputs(self) -> dict[str, Output]:
        """By column name: the predictions, the probabilities, then the extra outputs."""
        return {
            **dict(zip(self.prediction_names, self.outputs_in(Role.PREDICTION), strict=True)),
            **dict(zip(self.probability_names, self.outputs_in(Role.PROBABILITY), strict=True)),
            **dict(zip(self.extra_names, self.outputs_in(Role.EXTRA), strict=True)),
        }

    def steps_for(self, expressions: Iterable[Expr]) -> list[Statement]:
        """The steps that these expressions depend on, in order."""
        return needed_steps(self.steps, expressions)

    @cached_property
    def used_features(self) -> frozenset[int]:
        """The features that some expression reads or some tree splits on."""
        read = [output.value for output in self.outputs]
        for step in self.steps:
            used = (0,) if isinstance(step, Let) else step.forest.used_columns
            read += (step.reads[column] for column in used if column < len(step.reads))
        return frozenset(node.index for node in post_order(read) if isinstance(node, Input))

    @cached_property
    def boolean_names(self) -> frozenset[str]:
        """The names that hold booleans. Every other name holds a number."""
        names: set[str] = set()
        for step in self.steps:
            if isinstance(step, Let) and is_boolean(step.value, names.__contains__):
                names.add(step.name)
        return frozenset(names)

    def evaluate(
        self,
        rows: Rows,
        expressions: Sequence[Expr],
        evaluator: Callable[["Program", Rows], Evaluator] = Evaluator,
    ) -> Floats:
        """A matrix with a column for each expression."""
        steps, matrix = self.steps_for(expressions), np.empty((len(rows), len(expressions)))
        for block in predictor.blocks(len(rows), len(steps)):
            state = evaluator(self, rows.take(block))
            state.run(steps)
            matrix[block] = np.transpose(state.of(expressions))
        return matrix

    def raw_scores(self, rows: Rows) -> Floats:
        return self.evaluate(rows, [output.value for output in self.outputs_in(Role.RAW)])

    def answer(
        self, rows: Rows, evaluator: Callable[["Program", Rows], Evaluator] = Evaluator
    ) -> Answers:
        outputs = list(self.named_outputs.values())
        matrix = self.evaluate(rows, [output.value for output in outputs], evaluator)
        columns = {output: output.decode(matrix[:, k]) for k, output in enumerate(outputs)}
        labels = tuple(columns[output] for output in self.outputs_in(Role.PREDICTION))
        return Answers(
            np.column_stack([columns[output] for output in self.numeric_outputs]),
            labels if self.is_classifier else None,
            {str(output.name): columns[output] for output in self.outputs_in(Role.EXTRA)},
        )

    def predict(self, X: object) -> Array:
        return self._without_extras.answer(self.read(X)).predictions()

    def predict_proba(self, X: object) -> Floats:
        self.require_classifier()
        return self.evaluate(self.read(X), [output.value for output in self.numeric_outputs])

    @cached_property
    def _without_extras(self) -> "Program":
        """Extra outputs, such as contributions, can cost far more than the prediction."""
        outputs = tuple(output for output in self.outputs if output.role is not Role.EXTRA)
        return self if outputs == self.outputs else replace(self, outputs=outputs)


def explained_splits(model: Scorer) -> int:
    """The number of splits in the forests whose contributions the model computes."""
    steps = model.steps if isinstance(model, Program) else ()
    return sum(step.forest.node_count // 2 for step in steps if isinstance(step, Contribute))


def needed_steps(steps: Sequence[Statement], expressions: Iterable[Expr]) -> list[Statement]:
    needed, kept = set(post_order(expressions)), []
    for step in reversed(steps):
        if any(Ref(name) in needed for name in step.names):
            needed.update(node for node in post_order(step.reads) if isinstance(node, Ref))
            kept.append(step)
    return kept[::-1]


def is_boolean(node: Expr, is_boolean_name: Callable[[str], bool]) -> bool:
    if isinstance(node, Call):
        return ops.OPS[node.op].gives_boolean
    if isinstance(node, Const):
        return isinstance(node.value, bool)
    return isinstance(node, Ref) and is_boolean_name(node.name)


def _check_steps(program: Program) -> None:
    holds_boolean: dict[str, bool] = {}
    operations = 0

    def check_expression(root: Expr) -> bool:
        nonlocal operations
        depths: dict[Expr, int] = {}
        for node in post_order([root]):
            depths[node] = 0
            if isinstance(node, Call):
                _check_call(node, holds_boolean.__getitem__)
                depths[node] = 1 + max(depths[operand] for operand in node.operands)
                operations += len(node.operands)
            elif isinstance(node, Ref):
                check(node.name in holds_boolean, "a step reads a name that is not yet bound")
            elif isinstance(node, Input):
                check(node.index in range(len(program.features)), "a step reads no feature")
        limits.OPERANDS.check(operations)
        check(depths[root] <= MAX_DEPTH, "an expression is nested too deeply")
        return is_boolean(root, holds_boolean.__getitem__)

    def check_plain_number(node: Expr) -> None:
        check(not (isinstance(node, Call) or check_expression(node)), "a value is not a number")

    for step in program.steps:
        if not isinstance(step, Let):
            _check_run(step, program.features)
            for node in step.reads:
                check_plain_number(node)
        kind = isinstance(step, Let) and check_expression(step.value)
        for name in step.names:
            check(isinstance(name, str) and name not in holds_boolean, "a name is bound twice")
            holds_boolean[name] = kind
    for output in program.outputs:
        check_plain_number(output.value)


def _check_call(node: Call, is_boolean_name: Callable[[str], bool]) -> None:
    check(node.op in ops.OPS, f"{node.op!r} is not an operation")
    op, count = ops.OPS[node.op], len(node.operands)
    kinds = "".join("nb"[is_boolean(operand, is_boolean_name)] for operand in node.operands)
    check(
        kinds == ("n" * max(count, 1) if op.operands == "*" else op.operands),
        f"{op.name} has the wrong operands",
    )
    check(
        len(node.tables) == op.table_count and all(node.tables) and op.accepts(count, *node.tables),
        f"{op.name} has the wrong tables",
    )


def _check_run(run: Run | Contribute, inputs: tuple[Feature, ...]) -> None:
    forest = run.forest
    check(
        len(run.reads) == len(forest.features)
        and (isinstance(run, Contribute) or len(run.names) == forest.score_count),
        "a forest does not fit its inputs or its scores",
    )
    for feature, node in zip(forest.features, run.reads, strict=True):
        if isinstance(node, Input) and node.index in range(len(inputs)):
            given = inputs[node.index]
            check(
                feature.categories == given.categories if given.is_named else not feature.is_named,
                f'a forest has other categories for "{given.name}" than the program has',
            )
