"""Attribute a whole model's raw scores to its features."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.errors import InputError, UnsupportedError
from treeport.ir import (
    Call,
    Coding,
    Const,
    Expr,
    Feature,
    Forest,
    Input,
    Let,
    Program,
    ProgramBuilder,
    Ref,
    Role,
    Rows,
    Run,
    Scorer,
    Statistics,
    Tree,
    as_program,
    predictor,
)
from treeport.ir.contribute import Contribute, Method
from treeport.ir.expressions import fold, post_order, total, where
from treeport.ir.program import Evaluator, needed_steps
from treeport.names import as_lightgbm_stores
from treeport.passes import make_binary
from treeport.passes.lowering import as_tested
from treeport.passes.simplification import merged_tree

_INSTEAD = "Ask for those of one of its tree models, or of a blend of models of one kind."
# The keys of the offset and of the constant term in a `WeightedSum`.
_OFFSET, _ONE = Ref(""), Const(1.0)

WeightedSum: TypeAlias = dict[Expr, float]
"""The weight of each forest's score and of `_OFFSET`. The constant term is under `_ONE`."""


class Kernel(Protocol):
    def __call__(self, step: Contribute, matrix: Floats, /) -> Floats:
        """As `Contribute.values`."""


class Part(NamedTuple):
    """What one forest adds to one raw score."""

    score: int
    step: Contribute
    single: Ints
    """For each player that is one feature: its position in `Attribution.names`."""
    combinations: list[tuple[int, ...]]
    """For each later player: the positions of the features that share its contribution equally."""


class Attribution:
    """Contributions to raw scores that are weighted sums of forests' scores."""

    def __init__(
        self,
        model: Scorer,
        *,
        scores: Sequence[int] | None = None,
        method: Method = Method.SHAP,
        background: Rows | None = None,
        sign: float = 1.0,
    ) -> None:
        """`background` replaces the training counts. Everything is multiplied by `sign`."""
        if background is not None and not len(background):
            raise InputError("The table has no rows. Pass some typical rows, or leave it out.")
        self.program = program = as_program(model)
        self.builder = ProgramBuilder.continuing(program)
        self.names = list(program.feature_names)
        """The inputs, then any columns that are computed from them."""
        self.computed: list[tuple[Feature, Expr]] = []
        """Those computed columns, with the value of each."""
        self.background: Literal["training", "data", "none"] = "training"
        """Where the counts of the rows in each branch come from."""
        self.parts: list[Part] = []
        raw = [output.value for output in program.outputs_in(Role.RAW)]
        sums, self._no_score_conditions = _weighted_sums(
            program, raw if scores is None else [raw[k] for k in scores]
        )
        self.baseline = sign * np.array([terms.get(_ONE, 0.0) for terms in sums])
        self._offset_weights = sign * np.array([terms.get(_OFFSET, 0.0) for terms in sums])
        self._offset = _offset_as_added(program)
        self._has_constant_sum = len(sums) > 1
        self._values: dict[Expr, Expr] = {
            Ref(step.name): step.value for step in program.steps if isinstance(step, Let)
        }
        for run in program.runs:
            weights = np.array([[terms.get(Ref(n), 0.0) for n in run.names] for terms in sums])
            if weights.any():
                self._add_forest(run, sign * weights, method, background)

    @property
    def offset(self) -> int | None:
        """Which of `names` is the offset, if any is."""
        return len(self.program.features) - 1 if self.program.has_offset else None

    def expressions(self, score: int = 0) -> list[Expr]:
        """The contribution of each of `names`, once their steps are added to `builder`."""
        terms: list[list[Expr]] = [[] for _ in self.names]
        for part in (part for part in self.parts if part.score == score):
            values = self.builder.contribute(part.step)
            credited = [*((k,) for k in part.single.tolist()), *part.combinations]
            for value, features in zip(values, credited, strict=True):
                for feature in features:
                    terms[feature].append(value / len(features) if features[1:] else value)
        if self.offset is not None and (weight := self._offset_weights[score]):
            terms[self.offset].append(self._offset if weight == 1 else weight * self._offset)
        totals = [total(own or [0.0]) for own in terms]
        for has_no_score in self._no_score_conditions:
            totals = [where(has_no_score, math.nan, own) for own in totals]
        return totals

    def bound(self, score: int = 0) -> float:
        """An upper bound on the absolute value of any sum of the forests' contributions."""
        return sum(
            float(np.ptp(tree.value[tree.leaves])) * tree.depth
            for part in self.parts
            for tree in part.step.forest.trees
            if part.score == score
        )

    def values(self, rows: Rows) -> Floats:
        """The contributions by row, raw score and name, with the baseline last."""
        found = self.empty(len(rows))
        for block in predictor.blocks(len(rows), 8 * len(self.names)):
            self.fill(found[block], self.inputs(rows.take(block)), Contribute.values)
        return found

    def inputs(self, rows: Rows) -> Floats:
        """A number or a code for each row and feature."""
        pairs = zip(self.program.features, rows.columns, strict=True)
        return np.transpose([feature.encode(column) for feature, column in pairs])

    def empty(self, row_count: int) -> Floats:
        return np.zeros((row_count, len(self.baseline), len(self.names) + 1))

    def fill(self, found: Floats, inputs: Floats, kernel: Kernel) -> None:
        """Write the contributions of some rows into a slice of the array from `empty`."""
        # If the scores add up to a constant, as a forest's probabilities do, the last one's
        # contributions are minus the sum of the others', which saves computing them.
        implied = len(self.baseline) - 1 if self._has_constant_sum else None
        known = _LazyEvaluator(self.builder, inputs)
        for score, step, single, combinations in self.parts:
            if score != implied:
                values = kernel(step, known.matrix(step.reads))
                found[:, score, single] += values[:, : len(single)]
                for player, features in enumerate(combinations, len(single)):
                    found[:, score, features] += values[:, [player]] / len(features)
        if implied is not None:
            found[:, implied] -= found[:, :implied].sum(axis=1)
        if self.offset is not None:
            found[:, :, self.offset] = known.matrix((self._offset,)) * self._offset_weights
        if self._no_score_conditions:
            found[known.matrix(self._no_score_conditions).any(axis=1)] = np.nan
        found[:, :, -1] = self.baseline

    def _add_forest(self, run: Run, weights: Floats, method: Method, rows: Rows | None) -> None:
        """`weights` has a row for each of our raw scores, and a column for each of the forest's."""
        _check_explainable(self.program, run)
        forest, weights = make_binary(run.forest), weights / run.forest.divisor
        if rows is not None:
            self.background = "data"
            forest = _with_counts(forest, self.program, run, rows)
        elif not _is_counted(forest):
            self.background = "none"
            bare = tuple(replace(tree, statistics=Statistics()) for tree in forest.trees)
            forest = replace(forest, trees=bare)
        self.baseline += weights @ forest.base_scores
        credited, reads = self._columns_of(run)
        by_score: defaultdict[int, list[Tree]] = defaultdict(list)
        for tree in forest.trees:
            values = tree.value @ weights[:, tree.scores].T
            totals = values[tree.leaves].sum(axis=1)
            self._has_constant_sum &= bool(np.ptp(totals) <= 1e-15 * np.abs(totals).max())
            for score in np.flatnonzero(weights[:, tree.scores].any(axis=1)).tolist():
                own = replace(tree, value=values[:, [score]], first_score=0)
                # In a tree with many classes, many splits do not affect any one class's score.
                by_score[score].append(merged_tree(own) if tree.width > 2 else own)
        for score, trees in by_score.items():
            self.baseline[score] += sum(t.value[0, 0] for t in trees if t.node_count == 1)
            if trees := [tree for tree in trees if tree.node_count > 1]:
                part = _part(score, forest, trees, credited, reads, self.names, method)
                table = part.step.table()
                first, second = table.means()[table.levels[0]].T
                self.baseline[score] += (
                    second + table.share[: len(trees)] * (first - second)
                ).sum()
                self.parts.append(part)

    def _columns_of(self, run: Run) -> tuple[dict[int, tuple[int, ...]], dict[int, Expr]]:
        """For each tested column: the positions in `names` that it credits, and its value."""
        forest, builder = run.forest, self.builder
        credited: dict[int, tuple[int, ...]] = {}
        reads = {}
        for column in (k for k in forest.used_columns if k < len(forest.features)):
            feature, value = forest.features[column], run.reads[column]
            credited[column] = (self._position(feature, value),)
            reads[column] = builder.let(f"{feature.name}_tested", as_tested(feature, value))
        if (lookups := forest.stages()[0]) is not None:
            numbers = builder.run(lookups, run.reads, [derived.name for derived in forest.derived])
            for column, (derived, number) in enumerate(
                zip(forest.derived, numbers, strict=True), len(forest.features)
            ):
                own = {self._position(forest.features[k], run.reads[k]) for k in derived.credited}
                credited[column], reads[column] = tuple(sorted(own)), number
        return credited, reads

    def _position(self, feature: Feature, value: Expr) -> int:
        """Where the feature is in `names`. A computed column is added to them."""
        source = self._values.get(value, value)
        # A member that takes a number as a category reads its code, perhaps under another name.
        if isinstance(source, Call) and (source.op, *source.tables) == ("find", feature.categories):
            [source] = source.operands
        if isinstance(source, Input):
            return source.index
        for position, known in enumerate(self.names):
            if feature.name in (known, as_lightgbm_stores(known)):
                return position
        self.names.append(feature.name)
        self.computed.append((feature, value))
        return len(self.names) - 1


class _LazyEvaluator(Evaluator):
    """An evaluator that starts from encoded inputs, and runs steps only on demand."""

    def __init__(self, builder: ProgramBuilder, inputs: Floats) -> None:
        self._builder, self._inputs = builder, inputs
        self.row_count, self.values = len(inputs), {}

    def matrix(self, reads: Sequence[Expr]) -> Floats:
        positions = [value.index for value in reads if isinstance(value, Input)]
        if len(positions) == len(reads):
            return self._inputs[:, positions]
        self.values |= {Input(k): column for k, column in enumerate(self._inputs.T)}
        steps = needed_steps(self._builder.steps, reads)
        self.run(step for step in steps if Ref(step.names[0]) not in self.values)
        return np.transpose(self.of(reads))


def _part(
    score: int,
    source: Forest,
    trees: Sequence[Tree],
    credited: dict[int, tuple[int, ...]],
    reads: dict[int, Expr],
    names: Sequence[str],
    method: Method,
) -> Part:
    """One raw score's trees as a `Contribute` step, with only the columns that they test."""
    used = np.unique(np.concatenate([tree.feature for tree in trees]))[1:]
    position = np.full(len(source.columns) + 1, -1)
    position[used] = np.arange(len(used))
    players = sorted({credited[k] for k in used.tolist()}, key=lambda own: (len(own), own))
    number = {own: k for k, own in enumerate(players)}
    forest = Forest(
        tuple(_tested_feature(source.columns[k], reads[k]) for k in used.tolist()),
        tuple(replace(t, feature=position[t.feature], statistics=Statistics()) for t in trees),
        origin=source.origin,
    )
    step = Contribute(
        forest,
        tuple(reads[k] for k in used.tolist()),
        tuple("from_" + "_and_".join(names[k] for k in own) for own in players),
        tuple(number[credited[k]] for k in used.tolist()),
        tuple(map(_shares, trees)),
        method,
    )
    single = np.array([own[0] for own in players if len(own) == 1], np.intp)
    return Part(score, step, single, players[len(single) :])


def _tested_feature(feature: Feature, value: Expr) -> Feature:
    """The feature once `as_tested` has applied its coding and its missing range."""
    if feature.is_named and isinstance(value, Input):
        return feature
    if feature.is_categorical:
        return Feature(feature.name, range(feature.category_count), Coding.TRUNCATE)
    return Feature(feature.name)


def _weights_of(tree: Tree) -> Floats | None:
    return tree.statistics.samples if tree.statistics.weight is None else tree.statistics.weight


def _is_counted(forest: Forest) -> bool:
    return all(_weights_of(tree) is not None or tree.node_count == 1 for tree in forest.trees)


def has_counts(model: Scorer) -> bool:
    """Whether the trees behind the raw scores say how many training rows took each branch."""
    program = as_program(model)
    steps = program.steps_for(output.value for output in program.outputs_in(Role.RAW))
    runs = [step for step in steps if isinstance(step, Run)]
    lookups = program.steps_for(value for run in runs for value in run.reads)
    return all(_is_counted(run.forest) for run in runs if run not in lookups)


def _shares(tree: Tree) -> Floats:
    """Each split's share of rows on side 0. It is one half where there are no counts."""
    weights = np.ones(tree.node_count) if (known := _weights_of(tree)) is None else known
    pairs = np.clip(np.nan_to_num(weights[1:]), 0, 1e300).reshape(-1, 2)
    both = pairs.sum(axis=1)
    return np.asarray(np.divide(pairs[:, 0], both, out=np.full(len(both), 0.5), where=both > 0))


def _with_counts(forest: Forest, program: Program, run: Run, rows: Rows) -> Forest:
    """The forest with the number of these rows that reach each node as its statistics."""
    matrix = run.encode(list(program.evaluate(rows, run.reads).T), len(rows))
    router, trees = predictor.Router(forest.columns, matrix), []
    for tree in forest.trees:
        counts, parent = np.bincount(router.leaves(tree), minlength=tree.node_count), tree.parent
        for level in reversed(tree.levels[1:]):
            np.add.at(counts, parent[level], counts[level].copy())
        trees.append(replace(tree, statistics=Statistics(weight=counts.astype(np.float64))))
    return replace(forest, trees=tuple(trees))


def _check_explainable(program: Program, run: Run) -> None:
    forest = run.forest
    if any(tree.linear for tree in forest.trees):
        raise UnsupportedError(
            "Cannot explain an ensemble with linear leaves: TreeSHAP needs each leaf to be a "
            "constant. Train it without linear_tree, or explain a summary of it: "
            "treeport.extract_rules(model, data=..., max_rules=12)."
        )
    if not forest.is_additive:
        raise UnsupportedError(
            f"This model has no contributions, because its answer is the "
            f"{forest.aggregation.replace('_', ' ')} of its trees, and not their sum. "
            "treeport.explain gives the path that decides a row."
        )
    # A forest with no estimator name is a lookup table that came from a pipeline step.
    if any(isinstance(s, Run) and s.forest.origin.estimator for s in program.steps_for(run.reads)):
        raise UnsupportedError(
            f"This model ({program.origin}) has no contributions, because its last trees split on "
            f"other models' answers, and not on the features. {_INSTEAD}"
        )


def _offset_as_added(program: Program) -> Expr:
    """The last input, which XGBoost rounds to float32."""
    offset = Input(len(program.features) - 1)
    nodes = post_order(step.value for step in program.steps if isinstance(step, Let))
    rounded = (n for n in nodes if isinstance(n, Call) and n.op == "round32")
    return next((node for node in rounded if node.operands == (offset,)), offset)


def _weighted_sums(
    program: Program, scores: Sequence[Expr]
) -> tuple[list[WeightedSum], list[Expr]]:
    """Each score as a `WeightedSum`, and the conditions under which a row gets no scores."""
    known: dict[Expr, WeightedSum | None] = {}
    conditions: dict[Expr, None] = {}
    if program.has_offset:
        known[Input(len(program.features) - 1)] = {_OFFSET: 1.0}

    def visit(node: Expr, operands: list[WeightedSum | None]) -> WeightedSum | None:
        if not isinstance(node, Call):
            return {_ONE: float(node.value)} if isinstance(node, Const) else known.get(node)
        if (
            node.op == "where"
            and isinstance(if_true := node.operands[1], Const)
            and math.isnan(if_true.value)
        ):
            conditions.update({node.operands[0]: None} if operands[2] else {})
            return operands[2]
        terms = [own for own in operands if own is not None]
        if len(terms) < len(operands) or (factors := _factors(node, terms)) is None:
            return None
        combined: WeightedSum = defaultdict(float)
        for factor, own in zip(factors, terms, strict=True):
            for key, weight in own.items():
                combined[key] += factor * weight
        return combined

    for step in program.steps_for(scores):
        if isinstance(step, Let):
            [known[Ref(step.name)]] = fold([step.value], visit)
        else:
            known |= {Ref(name): {Ref(name): 1.0} for name in step.names}
    sums = [terms for terms in fold(scores, visit) if terms is not None]
    if len(sums) < len(scores):
        raise UnsupportedError(
            f"This model ({program.origin}) has no contributions, because its raw score is not a "
            "weighted sum of tree models' scores. A vote, a linear member, or members whose "
            f"scores are on different scales all have that effect. {_INSTEAD}"
        )
    return sums, list(conditions)


def _factors(node: Call, operands: list[WeightedSum]) -> Sequence[float] | None:
    """What the op multiplies each operand by before it adds them. None if it does anything else."""
    constants = [own[_ONE] if own.keys() == {_ONE} else None for own in operands]
    match node.op, constants:
        case "add" | "sum" | "approximately", _:
            return [1.0] * len(operands)
        case "round32", _ if operands[0].keys() == {_OFFSET}:
            return [1.0]
        case "sub" | "neg", _:
            return [1.0, -1.0][-len(operands) :]
        case "dot", _:
            return node.tables[0]
        case "mul", [float(factor), _]:
            return [0.0, factor]
        case "mul", [_, float(factor)]:
            return [factor, 0.0]
        case "div", [_, float(divisor)] if divisor:
            return [1 / divisor, 0.0]
    return None
