"""Raw scores as sums of trees: in the trees' order, and divided last, as the sources do."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from treeport import progress
from treeport.errors import UnsupportedError
from treeport.exporters.sql import spelling
from treeport.exporters.sql.cases import CaseWriter, Leaves, at_leaves
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import PARTIAL_SUMS, Draft, StageKind
from treeport.exporters.sql.inputs import SplitColumn
from treeport.exporters.sql.symmetric import LeafTable, leaf_table
from treeport.exporters.sql.walks import Walker, is_worth_walking
from treeport.ir import Forest, Run, Tree

TREES = StageKind("trees", "The value of each tree, or the number of its leaf.")
_SCORES = StageKind("scores", "Sums of trees, added in order.")
# Below this size, a copy of the tree for each score is as quick as a lookup, and easier to read.
_MIN_LOOKUP_NODES = 16
# A product with anything smaller might round to zero.
_SMALLEST_FACTOR = 1e-200


@dataclass(frozen=True)
class _Part:
    """A tree, or its share of one score if each score gets a CASE of its own."""

    tree_number: int
    leaves: Leaves
    score: int | None
    """None if the CASE numbers the leaves, and each of the tree's scores looks its value up."""
    is_walked: bool = False
    """A `Walker` finds the leaf, and there is no CASE."""
    table: LeafTable | None = None
    """If given, it finds the leaf, and there is no CASE."""

    @property
    def is_case(self) -> bool:
        return not self.is_walked and self.table is None

    @property
    def scores(self) -> range:
        tree = self.leaves[0]
        if self.score is None:
            return range(tree.scores.start, tree.scores.stop)
        return range(self.score, self.score + 1)


def add_trees(
    draft: Draft,
    run: Run,
    writer: CaseWriter,
    inputs: Mapping[int, SplitColumn],
    *,
    can_stage: bool,
    walks: bool,
) -> list[str]:
    """A reference to each raw score. Without `can_stage`, each sum must be one expression."""
    dialect, model = draft.dialect, run.forest
    walked = set(filter(is_worth_walking, model.trees if walks and not draft.is_readable else ()))
    parts = list(_parts(draft, model, inputs, walked))
    zero = spelling.double(dialect, 0.0)
    sums = [[spelling.double(dialect, base)] if base else [] for base in model.base_scores]
    batches = list(_batches(parts, dialect.terms)) if can_stage else [parts]
    for batch in progress.track(batches, "Adding up the trees"):
        draft.close_wide_stages()
        cases = iter(writer.write([part.leaves for part in batch if part.is_case], inputs))
        to_walk = [part.leaves[0] for part in batch if part.is_walked]
        walker = Walker(draft, inputs, to_walk) if to_walk else None
        for part in batch:
            if walker and part.is_walked:
                found = _looked_up(dialect, part, *walker.walk(part.leaves[0], part.tree_number))
            elif part.table is not None:
                index = draft.bind(TREES, f"leaf_{part.tree_number}", part.table.position(inputs))
                found = _looked_up(dialect, part, index, part.table.leaves)
            else:
                found = _terms(draft, part, next(cases))
            for score, term in found:
                if term != zero:
                    sums[score].append(term)
        if batch is not batches[-1]:
            sums = [
                [draft.bind(PARTIAL_SUMS, "partial", _sum(dialect, terms))]
                if len(terms) > 1
                else terms
                for terms in sums
            ]
    totals = [_sum(dialect, terms or [zero], is_whole=not can_stage) for terms in sums]
    if model.divisor != 1:
        totals = [f"({total}) / {spelling.double(dialect, model.divisor)}" for total in totals]
    return [draft.bind(_SCORES, *pair) for pair in zip(run.names, totals, strict=True)]


def _parts(
    draft: Draft, model: Forest, inputs: Mapping[int, SplitColumn], walked: set[Tree]
) -> Iterator[_Part]:
    dialect = draft.dialect
    has_tables = dialect.tabulates_trees and not draft.is_readable
    for number, tree in enumerate(model.trees, start=1):
        if has_tables and (table := leaf_table(tree)):
            yield _Part(number, (tree, ()), None, table=table)
        elif tree in walked:
            yield _Part(number, (tree, ()), None, is_walked=True)
        elif tree.linear is not None:
            results = (_linear(dialect, tree, leaf, inputs) for leaf in tree.leaves.tolist())
            yield _Part(number, at_leaves(tree, results), tree.first_score)
        elif _looks_up(dialect, tree):
            yield _Part(number, at_leaves(tree, map(str, range(1, len(tree.leaves) + 1))), None)
        else:
            for score, values in enumerate(leaf_values(dialect, tree), start=tree.first_score):
                yield _Part(number, at_leaves(tree, values), score)


def _looks_up(dialect: Dialect, tree: Tree) -> bool:
    if dialect.lookup is None or tree.node_count < _MIN_LOOKUP_NODES:
        return False
    return tree.width > 1 or dialect.looks_up_leaves


def leaf_values(dialect: Dialect, tree: Tree) -> Iterator[list[str]]:
    """For each score that the tree feeds, its leaves' values."""
    for values in tree.value[tree.leaves].T.tolist():
        yield [spelling.double(dialect, value + 0.0) for value in values]


def _linear(dialect: Dialect, tree: Tree, leaf: int, inputs: Mapping[int, SplitColumn]) -> str:
    assert tree.linear is not None
    fallback = spelling.double(dialect, float(tree.value[leaf, 0]))
    if not (terms := tree.linear.terms(leaf)):
        return fallback
    missing, products = [], [spelling.double(dialect, float(tree.linear.intercept[leaf]))]
    for feature, coefficient in terms:
        x = inputs[feature].number
        missing.append(dialect.is_missing.format(x))
        if dialect.raises_on_underflow:
            is_tiny = f"ABS({x}) < {spelling.double(dialect, _SMALLEST_FACTOR)}"
            x = f"CASE WHEN {is_tiny} THEN 0 ELSE {x} END"
        products.append(f"{spelling.double(dialect, coefficient)} * {x}")
    return f"CASE WHEN {' OR '.join(missing)} THEN {fallback} ELSE {' + '.join(products)} END"


def _batches(parts: Sequence[_Part], size: int) -> Iterator[list[_Part]]:
    """Batches of parts with at most `size` terms in each sum, and as many lookups."""
    batch: list[_Part] = []
    counts: Counter[int | None] = Counter()
    for part in parts:
        keys = {part.score, *part.scores}
        if any(counts[key] == size for key in keys):
            yield batch
            batch, counts = [], Counter()
        batch.append(part)
        counts.update(keys)
    yield batch


def _terms(draft: Draft, part: _Part, case: str) -> Iterator[tuple[int, str]]:
    """Pairs of a score and what to add to it."""
    dialect = draft.dialect
    if part.score is None:
        index = draft.bind(TREES, f"leaf_{part.tree_number}", case)
        yield from _looked_up(dialect, part, index, part.leaves[0].leaves.tolist())
    elif dialect.trees_in_columns and case.startswith("CASE"):
        yield part.score, draft.bind(TREES, f"tree_{part.tree_number}", case)
    else:
        yield part.score, case


def _looked_up(
    dialect: Dialect, part: _Part, index: str, leaves: list[int]
) -> Iterator[tuple[int, str]]:
    """Pairs of a score and its value at the leaf that `index` picks from `leaves`."""
    assert dialect.lookup is not None
    for score, numbers in zip(part.scores, part.leaves[0].value[leaves].T.tolist(), strict=True):
        values = [spelling.double(dialect, number + 0.0) for number in numbers]
        is_constant = values.count(values[0]) == len(values)
        lookup = dialect.lookup.format(values=", ".join(values), index=index)
        yield score, values[0] if is_constant else lookup


def _sum(dialect: Dialect, terms: Sequence[str], *, is_whole: bool = False) -> str:
    size = dialect.terms
    if is_whole and len(terms) > (limit := dialect.max_expression_terms or len(terms)):
        raise UnsupportedError(
            f"A bare expression for {dialect.title} can add {limit:,} trees, and this one would "
            f"add {len(terms):,}. Name the table with table= (--table)."
        )
    if is_whole and dialect.ordered_sum and len(terms) > size:
        return dialect.ordered_sum.format(",\n".join(terms))
    if not is_whole or dialect.sum_table is None or len(terms) <= size:
        return "\n+ ".join(terms)
    total, *runs = ("\n+ ".join(terms[k : k + size]) for k in range(0, len(terms), size))
    tables = []
    for number, run in enumerate(runs, start=1):
        tables.append(f"{dialect.sum_table.format(total)} AS treeport_{number}")
        total = f"treeport_{number}.treeport_sum\n+ {run}"
    return f"(SELECT {total}\nFROM {', '.join(tables)})"
