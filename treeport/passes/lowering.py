"""Rewrites of a Program into what a target can print. Each leaves every output unchanged.

Each target lists the passes that it needs, or uses one of the two lists at the end of this file.
"""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from treeport.errors import UnsupportedError
from treeport.ir import (
    UNSEEN,
    Aggregation,
    Call,
    Coding,
    Const,
    Contribute,
    Expr,
    Feature,
    Forest,
    Input,
    Program,
    ProgramBuilder,
    Ref,
    Result,
    Run,
    Scorer,
    Target,
    Tree,
    as_program,
)
from treeport.ir.contribute import Method
from treeport.ir.expressions import as_expr, call, fold, is_missing, item, where
from treeport.ir.ops import OPS
from treeport.ir.program_builder import substitute
from treeport.names import UniqueNames
from treeport.passes import contribution_tables, path_changes

RunPass: TypeAlias = Callable[[ProgramBuilder, Run], Sequence[Expr] | None]
"""Adds steps that give a run's scores in another way, or returns None to leave the run alone."""
ContributionPass: TypeAlias = Callable[[ProgramBuilder, Contribute], Sequence[Expr]]


def lower(
    model: Scorer,
    passes: Sequence[RunPass],
    spelled: Container[str],
    *,
    has_shap_loop: bool = False,
) -> Program:
    """The model as a program, after these passes and with only the ops in `spelled`.

    No `Contribute` step is left, unless the target prints a loop for TreeSHAP.
    """
    program = _lower_contributions(as_program(model), has_shap_loop=has_shap_loop)
    for run_pass in passes:
        program = rewrite(program, run_pass=run_pass)
    return rewrite(program, expression_pass=lambda value: expanded(value, spelled))


def _lower_contributions(program: Program, *, has_shap_loop: bool = False) -> Program:
    """Path changes become a forest. TreeSHAP becomes tables, and forests that index them."""

    def lowered(builder: ProgramBuilder, step: Contribute) -> Sequence[Expr]:
        if step.method is Method.PATH:
            return path_changes.by_forest(builder, step)
        if has_shap_loop:
            return builder.contribute(step)
        return contribution_tables.by_tables(builder, step)

    has_any = any(isinstance(step, Contribute) for step in program.steps)
    return rewrite(program, contribution_pass=lowered) if has_any else program


def rewrite(
    program: Program,
    *,
    run_pass: RunPass = lambda *_: None,
    expression_pass: Callable[[Expr], Expr] = lambda value: value,
    contribution_pass: ContributionPass = ProgramBuilder.contribute,
) -> Program:
    builder = ProgramBuilder(program.features)
    new: dict[Expr, Expr] = {}
    for step in program.steps:
        reads = substitute(step.reads, new)
        if isinstance(step, Run):
            run = replace(step, reads=tuple(reads))
            values = run_pass(builder, run) or builder.run(run.forest, run.reads, run.names)
        elif isinstance(step, Contribute):
            values = contribution_pass(builder, replace(step, reads=tuple(reads)))
        else:
            values = [expression_pass(reads[0])]
        new.update((Ref(n), builder.let(n, v)) for n, v in zip(step.names, values, strict=True))
    outputs = [replace(o, value=new.get(o.value, o.value)) for o in program.outputs]
    return builder.build_like(program, Result.of_outputs(outputs))


def expanded(value: Expr, spelled: Container[str]) -> Expr:
    """The expression with each op that a target does not spell replaced by simpler ones."""

    def visit(node: Expr, operands: list[Expr]) -> Expr:
        if not isinstance(node, Call):
            return node
        if node.op in spelled:
            return node.with_operands(operands)
        op = OPS[node.op]
        if op.expand is None:
            raise UnsupportedError(f"This target cannot compute {op.name}. Choose another target.")
        # Placeholders for the operands keep the recursive call from walking them again.
        places = [own if isinstance(own, Const) else Input(k) for k, own in enumerate(operands)]
        simpler = expanded(op.expand(*op.arguments(places, node.tables)), spelled)
        return substitute([simpler], dict(zip(places, operands, strict=True)))[0]

    return fold([value], visit)[0]


def on_forests(function: Callable[[Forest], Forest]) -> RunPass:
    """A rewrite of forests, such as `simplify`, as a pass."""
    return lambda builder, run: builder.run(function(run.forest), run.reads, run.names)


def split_derived(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Derived numbers become the scores of a run of their own."""
    lookups, forest = run.forest.stages()
    if lookups is None:
        return None
    numbers = builder.run(lookups, run.reads, [derived.name for derived in run.forest.derived])
    return builder.run(forest, [*run.reads, *numbers], run.names)


def drop_unread(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """A feature that no tree reads gets a constant, so that nothing is computed for it."""
    used = set(run.forest.used_columns)
    reads = [value if k in used else as_expr(0.0) for k, value in enumerate(run.reads)]
    return builder.run(run.forest, reads, run.names)


def lower_codings(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Steps turn numbers into category codes. Run `split_derived` first.

    Afterwards a categorical feature is either a program's named input, or a coded feature whose
    value is already NaN or a whole number from UNSEEN up to its last code.
    """
    forest = run.forest
    features, reads = list(forest.features), list(run.reads)
    for index, (feature, value) in enumerate(zip(forest.features, run.reads, strict=True)):
        if feature.is_categorical and not (feature.is_named and isinstance(value, Input)):
            features[index] = Feature(feature.name, range(feature.category_count), Coding.TRUNCATE)
        if feature.is_coded and index in forest.used_columns:
            reads[index] = builder.let(f"{feature.name}_code", as_tested(feature, value))
    if tuple(features) == forest.features and tuple(reads) == run.reads:
        return None
    return builder.run(replace(forest, features=tuple(features)), reads, run.names)


def lower_missing_ranges(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Steps turn the numbers that count as missing into NaN. Run `lower_codings` first."""
    forest = run.forest
    if not any(feature.missing_range for feature in forest.features):
        return None
    features = [replace(feature, missing_range=None) for feature in forest.features]
    reads, names, unmasked = list(run.reads), UniqueNames(forest.feature_names), {}
    in_linear_leaves = {k for t in forest.trees if t.linear for k in t.linear.feature.tolist()}
    for index in forest.used_columns:
        if (feature := forest.features[index]).missing_range:
            # Linear leaves still read the numbers that splits treat as missing.
            if index in in_linear_leaves:
                unmasked[index] = len(features)
                features.append(Feature(names.take(feature.name)))
                reads.append(reads[index])
            reads[index] = builder.let(f"{feature.name}_or_nan", _masked(feature, reads[index]))
    trees = tuple(_with_linear_columns(tree, unmasked) for tree in forest.trees)
    return builder.run(replace(forest, features=tuple(features), trees=trees), reads, run.names)


def as_tested(feature: Feature, value: Expr) -> Expr:
    """What a feature's splits compare: the value after its missing range and its coding."""
    number = _masked(feature, value)
    if not feature.is_coded:
        return number
    is_float32 = feature.coding is Coding.FLOOR32
    whole = call("floor", call("round32", number)) if is_float32 else call("trunc", number)
    return where((whole < 0) | (whole >= feature.category_count), UNSEEN, whole)


def _masked(feature: Feature, value: Expr) -> Expr:
    if feature.missing_range is None:
        return value
    low, high = feature.missing_range
    return where((value >= low) & (value <= high), math.nan, value)


def _with_linear_columns(tree: Tree, moved: dict[int, int]) -> Tree:
    if tree.linear is None or not moved:
        return tree
    columns = [moved.get(column, column) for column in tree.linear.feature.tolist()]
    return replace(tree, linear=replace(tree.linear, feature=np.array(columns)))


def lower_mean(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """A mean becomes a sum, and a division after it."""
    forest = run.forest
    if forest.aggregation is not Aggregation.MEAN:
        return None
    summed = replace(forest, aggregation=Aggregation.SUM, divisor=1.0)
    totals = builder.run(summed, run.reads, [f"{name}_total" for name in run.names])
    return [total / forest.divisor for total in totals]


def lower_median(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Each tree gives a score of its own, and one op takes their weighted median."""
    forest = run.forest
    if forest.aggregation is not Aggregation.WEIGHTED_MEDIAN:
        return None
    values = _run_separately(builder, run, forest.trees, "tree")
    return [call("weighted_median", *values, tables=[forest.tree_weights])]


def lower_first_match(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Matching leaves are numbered in the trees' order, so the first match is the smallest."""
    forest = run.forest
    if forest.aggregation is not Aggregation.FIRST_MATCH:
        return None
    matches = [tree.is_leaf & ~np.isnan(tree.value[:, 0]) for tree in forest.trees]
    pairs = list(zip(forest.trees, matches, strict=True))
    answers = np.concatenate([tree.value[is_match] for tree, is_match in pairs])
    trees, start = [], 0
    for tree, is_match in pairs:
        numbers = np.where(is_match, start + is_match.cumsum() - 1, len(answers))
        trees.append(replace(tree, value=numbers[:, None]))
        start += int(is_match.sum())
    first = builder.let("first_match", call("min", *_run_separately(builder, run, trees, "match")))
    return [item(first, column) for column in answers.T]


def lower_linear_leaves(builder: ProgramBuilder, run: Run) -> Sequence[Expr] | None:
    """Make each tree return its leaf's index, and look up the leaf's terms by that index.

    Run `split_derived` first.
    """
    forest = run.forest
    if not any(tree.linear for tree in forest.trees):
        return None
    numbered = [
        replace(tree, value=(tree.is_leaf.cumsum() - 1.0)[:, None], linear=None)
        for tree in forest.trees
    ]
    terms: list[list[Expr | float]] = [[base] for base in forest.base_scores]
    for tree, leaf in zip(
        forest.trees, _run_separately(builder, run, numbered, "leaf"), strict=True
    ):
        constants = [item(leaf, column) for column in tree.value[tree.leaves].T]
        values = [_linear_value(tree, leaf, run.reads, *constants)] if tree.linear else constants
        for score, value in enumerate(values, tree.first_score):
            terms[score].append(value)
    totals = [call("sum", *own) for own in terms]
    return [total if forest.divisor == 1 else total / forest.divisor for total in totals]


def _linear_value(tree: Tree, leaf: Expr, columns: Sequence[Expr], constant: Expr) -> Expr:
    assert tree.linear is not None
    leaves = tree.leaves.tolist()
    terms = [tree.linear.terms(node) for node in leaves]
    has_terms = [bool(own) for own in terms]
    value: Expr = item(
        leaf, np.where(has_terms, tree.linear.intercept[leaves], tree.value[leaves, 0])
    )
    has_missing: Expr = as_expr(False)
    for position in range(max(map(len, terms))):
        # A leaf with fewer terms reads the constant 0, in place 0.
        padded = [own[position] if position < len(own) else (-1, 0.0) for own in terms]
        read = sorted({column for column, _ in padded if column >= 0})
        places = [read.index(column) + 1 if column >= 0 else 0 for column, _ in padded]
        x = call("pick", item(leaf, places), 0, *(columns[column] for column in read))
        value = value + item(leaf, [slope for _, slope in padded]) * x
        has_missing = has_missing | is_missing(x) if position else is_missing(x)
    return where(has_missing, constant, value)


def _run_separately(
    builder: ProgramBuilder, run: Run, trees: Sequence[Tree], stem: str
) -> list[Expr]:
    """Run trees with scalar leaves, giving each its own raw score."""
    source = run.forest
    apart = tuple(replace(tree, first_score=k) for k, tree in enumerate(trees))
    targets = (Target(),) * len(apart)
    forest = Forest(source.features, apart, targets, derived=source.derived, origin=source.origin)
    return builder.run(forest, run.reads, [f"{stem}_{k + 1}" for k in range(len(apart))])


TO_SUM_OR_MEAN = (
    split_derived,
    lower_codings,
    lower_missing_ranges,
    lower_median,
    lower_first_match,
)
"""Afterwards a forest tests its inputs as they are, and takes the sum or the mean of its leaves."""
TO_CONSTANT_SUM = (*TO_SUM_OR_MEAN, lower_linear_leaves, lower_mean)
"""Afterwards it only routes rows, and adds up constant leaves."""
