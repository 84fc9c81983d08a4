"""Read each column once into a plain form, whatever its type, and spell the tests on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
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


def read_inputs(program: Program, model: Forest, columns: Mapping[str, str]) -> dict[int, Input]:
    """The input of each feature that the model reads, by its index."""
    dialect = program.dialect
    typed = program.stage("inputs", "Each column as a double or as exact text.", is_cheap=True)
    recoded = program.stage("codes", "Numbers that stand for a category, or for missing.")
    flags = _possible_flags(model)
    inputs = {}
    for index in model.used_columns:
        if index >= len(model.features):
            break
        feature = model.features[index]
        column = spelling.identifier(dialect, columns[feature.name])
        if feature.is_text:
            pattern = dialect.text_input
        else:
            pattern = (dialect.flag_input if index in flags else None) or dialect.number_input
        hint = f"_{feature.name}" if program.is_for_reading else str(index)
        number = program.bind(typed, f"x{hint}", pattern.format(column))
        recoding = _recoding(dialect, feature, number)
        tested = program.bind(recoded, f"c{hint}", recoding) if recoding else number
        inputs[index] = Input(dialect, feature, tested, number)
    return inputs


def _possible_flags(model: Forest) -> set[int]:
    """The features whose splits look like those on a column of False and True."""
    read = np.concatenate([tree.feature for tree in model.all_trees])
    thresholds = np.concatenate([tree.threshold for tree in model.all_trees])
    real = (read >= 0) & np.isfinite(thresholds)
    splits = np.unique(np.column_stack([read[real], thresholds[real]]), axis=0)
    features, count = splits[:, 0].astype(np.intp), len(model.columns)
    distinct = np.bincount(features, minlength=count)
    within = np.bincount(features[(splits[:, 1] >= 0) & (splits[:, 1] < 1)], minlength=count)
    # A split that only sets missing values apart may have its threshold on either side.
    looks_so = (within == distinct) | ((within > 0) & (distinct <= 3))
    return {
        index
        for index, feature in enumerate(model.features)
        if (set(feature.categories or ()) <= {0, 1} if feature.is_named else looks_so[index])
        or feature.input_dtype == "bool"
    }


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
        for operator, bound in ((">=", low), ("<=", high))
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
