"""Read each column once into a plain form, whatever its type, and spell the tests on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeport.exporters.sql import spelling
from treeport.exporters.sql.columns import ColumnKind, ColumnReader
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.program import Program
from treeport.ir import Coding, Feature, Forest, Value
from treeport.ir.walk import Condition


@dataclass(frozen=True)
class Input:
    """A column as splits see it: a double, a category's code, or exact text."""

    dialect: Dialect
    feature: Feature
    tested: str
    number: str = ""
    """As a linear leaf reads it: with the numbers of the missing range left in."""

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
            threshold = spelling.double(self.dialect, condition.threshold)
            return f"{self.tested} {condition.operator} {threshold}"
        is_in = condition.operator == "in"
        literals = self._literals(condition.codes)
        if not literals:
            return not is_in
        if len(literals) == 1:
            return f"{self.tested} {'=' if is_in else '<>'} {literals[0]}"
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
            if not spelling.holds(dialect, category):
                return None
            return spelling.string(dialect, category + dialect.text_suffix)
        if category == int(category) and abs(category) < 2**31:
            return str(int(category))
        return spelling.double(dialect, float(category))


def read_inputs(program: Program, model: Forest, options: SqlOptions) -> dict[int, Input]:
    """The input of each feature that the model reads, by its index."""
    dialect = program.dialect
    typed = program.stage("inputs", "Each column as a double or as exact text.", is_cheap=True)
    recoded = program.stage("codes", "Numbers that stand for a category, or for missing.")
    reader = ColumnReader(dialect, model)
    inputs = {}
    for index in model.used_columns:
        if index >= len(model.features):
            break
        feature = model.features[index]
        column = spelling.identifier(dialect, options.columns[feature.name])
        kind = options.column_types.get(feature.name)
        reading = reader.reading(index, column, kind)
        if kind is ColumnKind.ENUM and feature.is_text and dialect.compares_enums_directly:
            # An enum's cast to text is not immutable, so no generated column could hold it.
            reading = reading if options.table else column
        hint = f"_{feature.name}" if program.is_for_reading else str(index)
        number = program.bind(typed, f"x{hint}", reading)
        recoding = _recoding(dialect, feature, number)
        tested = program.bind(recoded, f"c{hint}", recoding) if recoding else number
        inputs[index] = Input(dialect, feature, tested, number)
    return inputs


def _recoding(dialect: Dialect, feature: Feature, x: str) -> str | None:
    """What splits test, where that is not the column's value `x` itself."""
    if feature.is_text:
        return None
    if feature.is_named:
        # NOT IN would let NaN through, and a set of doubles tells -0.0 from 0.
        is_null = dialect.missing_number == "NULL"
        return None if is_null else f"CASE WHEN {dialect.is_present.format(x)} THEN {x} + 0 END"
    arms = []
    if feature.missing_range is not None:
        missing = "NULL" if feature.is_coded else dialect.missing_number
        arms.append(f"WHEN {_within(dialect, x, *feature.missing_range)} THEN {missing}")
    if feature.is_coded:
        arms.append(_code_arm(dialect, feature, x))
        return f"CASE {' '.join(arms)} WHEN {dialect.is_present.format(x)} THEN -1 END"
    return f"CASE {arms[0]} ELSE {x} END" if arms else None


def _within(dialect: Dialect, x: str, low: float, high: float) -> str:
    largest = spelling.double(dialect, float(np.finfo(np.float64).max))
    if low == high and math.isinf(low):
        return f"{x} > {largest}" if low > 0 else f"{x} < -{largest}"
    tests = [
        f"{x} {operator} {spelling.double(dialect, bound)}"
        for operator, bound in ((">=", -spelling.storable_floor(dialect, -low)), ("<=", high))
        if math.isfinite(bound)
    ]
    return " AND ".join(tests) or "1 = 1"


def _code_arm(dialect: Dialect, feature: Feature, x: str) -> str:
    in_range = f"{x} < {feature.category_count}"
    if feature.coding is Coding.TRUNCATE:
        return f"WHEN {x} > -1 AND {in_range} THEN {dialect.truncate.format(x)}"
    lowest = spelling.double(dialect, float(feature.code_floor(0)))
    # Veltkamp's split rounds to float32's 24 bits. A cast is absent on some engines, and can fail.
    spread = f"{x} * {spelling.double(dialect, 2.0**29 + 1)}"
    rounded = f"({spread} - ({spread} - {x}))"
    return f"WHEN {x} >= {lowest} AND {in_range} THEN {dialect.truncate.format(rounded)}"
