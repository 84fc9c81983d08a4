"""The tests of all splits, as records of one width.

A record names a column, the side for a missing value, the kind of test and an operand: a
threshold, or where a set of categories starts. The fields' widths, and whether thresholds or whole
records are shared through a table, are chosen for each model by counting bits.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array, Bools, Ints
from treeport.exporters.c.compact.keys import Keys
from treeport.exporters.c.compact.tables import (
    WORD_BITS,
    Encoding,
    PackedTable,
    bits_of,
    cost,
    width_of,
)
from treeport.ir import Coding, Feature, Tree


class Field(NamedTuple):
    """`(record >> shift) & mask`"""

    shift: int
    width: int

    @property
    def mask(self) -> int:
        return (1 << self.width) - 1


class Sets(NamedTuple):
    """Each set holds the child for other codes, its first code, its span, and a bit per code."""

    table: PackedTable
    first_width: int
    span_width: int


class Thresholds(NamedTuple):
    """A threshold's key is `base + (number << shift)`.

    The number is the operand itself, or `threshold[operand]`, or else
    `operand + (floor[column] << floor_shift)`.
    """

    operands: Array
    base: int
    shift: int
    tables: tuple[PackedTable, ...] = ()
    floor_shift: int = 0


@dataclass(frozen=True, eq=False)
class Splits:
    tables: tuple[PackedTable, ...]
    fields: dict[str, Field]
    """The operand is left out if it has a table of its own."""
    thresholds: Thresholds
    kinds: tuple[Coding | None, ...]
    """The kinds of test that the field "kind" indexes. None is a numeric test."""
    sets: Sets | None
    has_negative_keys: bool


def split_forms(
    trees: Sequence[Tree], columns: Sequence[Feature], limits: Ints, encoding: Encoding
) -> Iterator[Splits]:
    """Yield each way that the encoding can store the tests, in the trees' own node order.

    `limits` holds the key of each split's threshold. Every split has two children.
    """
    column = np.concatenate([tree.feature[~tree.is_leaf] for tree in trees])
    missing_side = np.concatenate([tree.missing_child[~tree.is_leaf] for tree in trees])
    used, position = np.unique(column, return_inverse=True)
    codings = [columns[k].coding if columns[k].is_categorical else None for k in used.tolist()]
    kinds = tuple(kind for kind in (None, *Coding) if kind in codings)
    kind = np.array([kinds.index(coding) for coding in codings], dtype=np.int64)[position]
    is_numeric = np.array([coding is None for coding in codings], dtype=bool)[position]
    sets, set_starts = _pack_sets(trees)
    negative = bool((limits[is_numeric] < 0).any())
    renumbered = (position, (PackedTable("column", "The columns that are tested", used),))
    # The first form of each kind needs no second table, and so is the quickest to read.
    tried = 1 if encoding is Encoding.ARRAYS else None
    for named, column_tables in islice(((column, ()), renumbered), tried):
        for thresholds in islice(_threshold_forms(limits[is_numeric], named[is_numeric]), tried):
            operand = np.zeros(len(column), dtype=np.uint64)
            operand[is_numeric], operand[~is_numeric] = thresholds.operands, set_starts
            values = {"column": named, "missing": missing_side, "kind": kind}
            others = (*column_tables, *thresholds.tables, *([sets.table] if sets else ()))
            for fields, records in _record_forms(values, operand, encoding):
                tables = (t.as_array(encoding is not Encoding.BITS) for t in (*records, *others))
                yield Splits(tuple(tables), fields, thresholds, kinds, sets, negative)


def split_limits(trees: Sequence[Tree], keys: Keys, ranks: dict[int, Array]) -> Ints:
    """Each split's threshold as a key, or as its rank for a column in `ranks`."""
    column = np.concatenate([tree.feature[~tree.is_leaf] for tree in trees])
    threshold = np.concatenate([tree.threshold[~tree.is_leaf] for tree in trees])
    limits = keys.at_or_below(threshold)
    for index, ordered in ranks.items():
        limits[column == index] = np.searchsorted(ordered, threshold[column == index])
    return limits


def _threshold_forms(limits: Ints, column: Ints) -> Iterator[Thresholds]:
    base = int(limits.min()) if len(limits) else 0
    numbers = (limits - base).view(np.uint64)  # Any overflow wraps to the right answer.
    all_bits = int(np.bitwise_or.reduce(numbers))
    shift = max((all_bits & -all_bits).bit_length() - 1, 0)
    numbers = numbers >> np.uint64(shift)
    yield Thresholds(numbers, base, shift)
    if not all_bits:
        return
    distinct, index = np.unique(numbers, return_inverse=True)
    yield Thresholds(
        index, base, shift, (PackedTable("threshold", "The distinct thresholds", distinct),)
    )
    lowest = np.full(column.max() + 1, numbers.max())
    np.minimum.at(lowest, column, numbers)

    def above_floors(floor_shift: int) -> Thresholds:
        floors = lowest >> np.uint64(floor_shift)
        meaning = "For each column, the high bits of its lowest threshold"
        table = PackedTable("floor", meaning, floors)
        operands = numbers - (floors[column] << np.uint64(floor_shift))
        return Thresholds(operands, base, shift, (table,), floor_shift)

    yield min(
        map(above_floors, range(width_of(numbers))),
        key=lambda form: cost(form.tables) + width_of(form.operands) * len(numbers),
    )


def _record_forms(
    values: dict[str, Array], operand: Array, encoding: Encoding
) -> Iterator[tuple[dict[str, Field], tuple[PackedTable, ...]]]:
    fields, record = _record(values)
    apart = fields, (record, PackedTable("operand", "The operand of each test", operand))
    is_narrow = sum(map(width_of, (*values.values(), operand))) <= WORD_BITS
    if is_narrow and encoding is not Encoding.ARRAYS:
        fields, record = _record(values | {"operand": operand})
        yield fields, (record,)
    if not is_narrow or encoding is not Encoding.BITS:
        yield apart
    if encoding is Encoding.BITS:
        yield fields, _shared_records((record,) if is_narrow else apart[1], operand)


def _record(values: dict[str, Array]) -> tuple[dict[str, Field], PackedTable]:
    fields, shift, record = {}, 0, np.zeros(len(values["column"]), dtype=np.uint64)
    for name, value in values.items():
        fields[name] = Field(shift, width_of(value))
        record |= value.astype(np.uint64) << np.uint64(shift)
        shift += width_of(value)
    return fields, PackedTable("test", "The test of each split", record)


def _shared_records(tables: tuple[PackedTable, ...], operand: Array) -> tuple[PackedTable, ...]:
    # Rank the operands first, so that a whole test fits one 64-bit number.
    ranked = np.unique(operand, return_inverse=True)[1].astype(np.uint64)
    _, first, index = np.unique(
        ranked << np.uint64(WORD_BITS) | tables[0].values, return_index=True, return_inverse=True
    )
    shared = [replace(table, values=table.values[first]) for table in tables]
    shared[0] = replace(shared[0], meaning="The distinct tests")
    return PackedTable("test_index", "Which test each split makes", index), *shared


def _pack_sets(trees: Sequence[Tree]) -> tuple[Sets | None, list[int]]:
    """The distinct sets of categories, and where each categorical split's set starts."""
    tests = [
        (other, tuple(code for code, child in tree.routes(node).items() if child != other))
        for tree in trees
        for node in np.flatnonzero(tree.is_categorical).tolist()
        for other in [int(tree.other_child[node])]
    ]
    if not tests:
        return None, []
    members = {test: _members(test[1]) for test in tests}
    first_width = max(width_of([first for first, _ in members.values()]), 1)
    span_width = max(width_of([len(bits) for _, bits in members.values()]), 1)
    start_of, pieces, end = {}, [], 0
    for test, (first, bits) in members.items():
        head = bits_of(test[0], 1), bits_of(first, first_width), bits_of(len(bits), span_width)
        pieces.append(np.concatenate([*head, bits], axis=None))
        start_of[test], end = end, end + len(pieces[-1])
    table = PackedTable("sets", "Sets of categories", np.concatenate(pieces), is_stream=True)
    return Sets(table, first_width, span_width), [start_of[test] for test in tests]


def _members(codes: tuple[int, ...]) -> tuple[int, Bools]:
    first = min(codes, default=0)
    return first, np.bincount(np.array(codes, dtype=np.int64) - first) > 0
