"""Read each column once into a uniform type, and write the split tests on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from treeport.exporters.sql import spelling
from treeport.exporters.sql.columns import ColumnKind, ColumnReader
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import Draft, StageKind
from treeport.exporters.sql.options import SqlOptions
from treeport.ir import Coding, Feature, Program, Value
from treeport.ir.floats import FLOAT64_MAX
from treeport.ir.walk import Condition

_INPUTS = StageKind("inputs", "Each column as a double or as exact text.", is_cheap=True)
_CODES = StageKind("codes", "Category codes, and values that the model takes for missing.")
# DuckDB makes a join of an IN list of five values or more, and for each join it sets up the trees
# once more. That pays only for a very long list.
_SCANNED_LENGTHS = range(5, 257)


@dataclass(frozen=True)
class SplitColumn:
    """A column as splits see it: a double, a category's code, or exact text."""

    dialect: Dialect
    feature: Feature
    tested: str
    number: str = ""
    """The value that a linear leaf reads, to which the missing range is not applied."""
    is_computed: bool = False
    """A computed value can be the largest double, standing for infinity on some engines."""

    def bound(self, number: float) -> str:
        return (spelling.bound if self.is_computed else spelling.double)(self.dialect, number)

    def test(self, condition: Condition) -> str:
        """True exactly when the condition holds. Otherwise it may be NULL."""
        present = self._test_if_present(condition)
        missing, not_missing = "{} IS NULL", "{} IS NOT NULL"
        if not self.feature.is_categorical:
            missing, not_missing = self.dialect.is_missing, self.dialect.is_present
        if present is True:
            return "1 = 1" if condition.missing else not_missing.format(self.tested)
        if present is False:
            return missing.format(self.tested) if condition.missing else "1 = 0"
        return f"({present} OR {missing.format(self.tested)})" if condition.missing else present

    def _test_if_present(self, condition: Condition) -> str | bool:
        if condition.operator in ("<=", ">"):
            if condition.threshold == math.inf:
                return condition.operator == "<="
            return f"{self.tested} {condition.operator} {self.bound(condition.threshold)}"
        is_in = condition.operator == "in"
        literals = self._literals(condition.codes)
        if not literals:
            return not is_in
        if len(literals) == 1:
            return f"{self.tested} {'=' if is_in else '<>'} {literals[0]}"
        if len(literals) in _SCANNED_LENGTHS and (pattern := self.dialect.list_position):
            position = pattern.format(values=", ".join(literals), value=self.tested)
            if is_in:
                return f"{position} IS NOT NULL"
            return f"({self.tested} IS NOT NULL AND {position} IS NULL)"
        size = self.dialect.list_length or len(literals)
        lists = [
            f"{self.tested} {condition.operator.upper()} ({', '.join(literals[k : k + size])})"
            for k in range(0, len(literals), size)
        ]
        return lists[0] if len(lists) == 1 else f"({(' OR ' if is_in else ' AND ').join(lists)})"

    def _literals(self, codes: Sequence[int]) -> list[str]:
        categories = self.feature.categories or ()
        return [text for code in codes if (text := self._literal(categories[code]))]

    def _literal(self, category: Value) -> str | None:
        dialect = self.dialect
        if isinstance(category, str):
            if not spelling.can_store(dialect, category):
                return None
            return spelling.string(dialect, category + dialect.text_suffix)
        if category == int(category) and abs(category) < 2**31:
            return str(int(category))
        return spelling.double(dialect, float(category))


def read_inputs(
    draft: Draft, program: Program, indices: Sequence[int], options: SqlOptions
) -> dict[int, SplitColumn]:
    """Add a stage that reads these features, and return their columns by feature index."""
    dialect, numbers = draft.dialect, {}
    reader = ColumnReader(dialect, program)
    for index in indices:
        feature = program.features[index]
        column = spelling.identifier(dialect, options.columns[feature.name])
        kind = options.column_types.get(feature.name)
        reading = reader.reading(index, column, kind)
        if kind is ColumnKind.ENUM and feature.is_text and dialect.compares_enums_directly:
            # An enum's cast to text is not immutable, so no generated column could hold it.
            reading = reading if options.table else column
        hint = f"x_{feature.name}" if draft.is_readable else f"x{index}"
        numbers[index] = draft.bind(_INPUTS, hint, reading)
    return {k: split_column(draft, program.features[k], x) for k, x in numbers.items()}


def split_column(
    draft: Draft, feature: Feature, number: str, *, is_computed: bool = False
) -> SplitColumn:
    column = SplitColumn(draft.dialect, feature, number, number, is_computed)
    if recoding := _recoding(column):
        hint = f"c_{feature.name}" if draft.is_readable else "c"
        return replace(column, tested=draft.bind(_CODES, hint, recoding))
    return column


def _recoding(column: SplitColumn) -> str | None:
    """The expression that splits test, or None if they test the column's value itself."""
    dialect, feature, x = column.dialect, column.feature, column.number
    if feature.is_text:
        return None
    if feature.is_named:
        # NOT IN would let NaN through, and a set of doubles tells -0.0 from 0.
        is_null = dialect.missing_number == "NULL"
        return None if is_null else f"CASE WHEN {dialect.is_present.format(x)} THEN {x} + 0 END"
    arms = []
    if feature.missing_range is not None:
        missing = "NULL" if feature.is_coded else dialect.missing_number
        arms.append(f"WHEN {_within(column, *feature.missing_range)} THEN {missing}")
    if feature.is_coded:
        arms.append(_code_arm(dialect, feature, x))
        return f"CASE {' '.join(arms)} WHEN {dialect.is_present.format(x)} THEN -1 END"
    return f"CASE {arms[0]} ELSE {x} END" if arms else None


def _within(column: SplitColumn, low: float, high: float) -> str:
    dialect, x = column.dialect, column.number
    if low == high and math.isinf(low):
        largest = column.bound(FLOAT64_MAX)
        return f"{x} > {largest}" if low > 0 else f"{x} < -{largest}"
    tests = [
        f"{x} {operator} {column.bound(bound)}"
        for operator, bound in ((">=", -spelling.storable_floor(dialect, -low)), ("<=", high))
        if math.isfinite(bound)
    ]
    return " AND ".join(tests) or "1 = 1"


def _code_arm(dialect: Dialect, feature: Feature, x: str) -> str:
    in_range = f"{x} < {feature.category_count}"
    if feature.coding is Coding.TRUNCATE:
        return f"WHEN {x} > -1 AND {in_range} THEN {dialect.truncate.format(x)}"
    lowest = spelling.double(dialect, float(feature.code_floor(0)))
    rounded = f"({spelling.rounded_to_float32(dialect, x)})"
    return f"WHEN {x} >= {lowest} AND {in_range} THEN {dialect.truncate.format(rounded)}"
