"""A split's conditions as C expressions on `row`."""

import math
from collections.abc import Sequence

import numpy as np

from treeport.exporters.c.names import Names
from treeport.exporters.c.stages import Stage
from treeport.exporters.c.syntax import identifier, operand
from treeport.ir import Feature
from treeport.ir.input_types import round_down
from treeport.ir.walk import Condition

# More categories than this are looked up in a table of bits.
_MAX_LIST_LENGTH = 4


class Conditions:
    """Writes conditions, and remembers the tables and functions that they rely on."""

    def __init__(self, stage: Stage, features: Sequence[Feature], names: Names, macro: str) -> None:
        self._stage, self._features, self._names, self._macro = stage, features, names, macro
        self._set_starts: dict[tuple[int, ...], int] = {}
        self.set_bytes = bytearray()
        """Each large set of categories, as a bit per code from its first to its last."""
        self.coded_columns: set[int] = set()
        """The columns that are read through `parts.code_function`."""
        self.ranges: dict[tuple[float, float], int] = {}
        """The missing ranges that are tested, each with the number of its function."""

    def input(self, column: int) -> str:
        if column >= self._stage.input_count:
            return f"row[{column} /* {identifier(self._features[column].name)[:40]} */]"
        return f"row[{self._macro}_{self._names.inputs[column].position.name}]"

    def text(self, condition: Condition) -> str:
        column, operator = condition.feature, condition.operator
        if operator in ("in", "not in"):
            is_positive = operator == "in"
            terms = self._member_terms(column, condition.codes)
            if condition.missing == is_positive:
                terms += self._missing_terms(column)
            elif terms and not self._stage.has_float_inputs:
                # An integer is compared as it is, so a listed code may also mean "missing".
                for inside in self._range_terms(column):
                    terms = [f"!{inside} && ({_any(terms)})"]
            return _any(terms) if is_positive else _none(terms)
        if condition.threshold == math.inf:
            missing = self._missing_terms(column)
            if condition.missing == (operator == "<="):
                return "true" if condition.missing else "false"
            return _any(missing) if condition.missing else _none(missing)
        return self._comparison(condition)

    def _comparison(self, condition: Condition) -> str:
        x, stage = self.input(condition.feature), self._stage
        threshold = condition.threshold
        if stage.input_type == "float32":
            threshold = float(round_down(threshold, "float32"))
        limit = operand(threshold, stage.input_type)
        if condition.missing and stage.has_float_inputs:  # NaN fails any comparison.
            test = f"!({x} {'>' if condition.operator == '<=' else '<='} {limit})"
        elif condition.operator == "<=" and threshold == 0 and stage.input_type.startswith("u"):
            test = f"{x} == 0u"
        else:
            test = f"{x} {condition.operator} {limit}"
        for inside in self._range_terms(condition.feature):
            test = f"{inside} || ({test})" if condition.missing else f"!{inside} && ({test})"
        return test

    def _missing_terms(self, column: int) -> list[str]:
        is_nan = [f"isnan({self.input(column)}) != 0"] if self._stage.has_float_inputs else []
        return is_nan + self._range_terms(column)

    def _range_terms(self, column: int) -> list[str]:
        if (bounds := self._features[column].missing_range) is None:
            return []
        function = self.ranges.setdefault(bounds, len(self.ranges))
        return [f"{self._stage.prefix}_is_missing_{function}({self.input(column)})"]

    def _member_terms(self, column: int, codes: tuple[int, ...]) -> list[str]:
        feature, stage = self._features[column], self._stage
        if not stage.has_float_inputs:
            highest = np.iinfo(stage.input_type).max
            codes = tuple(code for code in codes if code <= highest)
        code = self.input(column)
        if feature.is_named and column < stage.input_count and len(codes) <= _MAX_LIST_LENGTH:
            named = self._names.inputs[column].codes
            cast = "" if stage.input_type.startswith("int") else f"({stage.input_t})"
            return [f"{code} == {cast}{self._macro}_{named[k].name}" for k in codes]
        if stage.has_float_inputs and codes:
            self.coded_columns.add(column)
            code = f"{stage.prefix}_code_{column}({code})"
        if len(codes) <= _MAX_LIST_LENGTH:
            code_type = "int32" if stage.has_float_inputs else stage.input_type
            return [f"{code} == {operand(k, code_type)}" for k in codes]
        first, last = min(codes), max(codes)
        start = self._set_start(tuple(k - first for k in codes))
        return [f"{stage.prefix}_in_set((uint32_t){code}, {first}u, {last}u, {start}u)"]

    def _set_start(self, offsets: tuple[int, ...]) -> int:
        if offsets not in self._set_starts:
            self._set_starts[offsets] = len(self.set_bytes)
            self.set_bytes += np.packbits(np.bincount(offsets), bitorder="little").tobytes()
        return self._set_starts[offsets]


def _any(terms: list[str]) -> str:
    if len(terms) > 1:
        return " || ".join(
            term if term.endswith(")") and " " not in term else f"({term})" for term in terms
        )
    return terms[0] if terms else "false"


def _none(terms: list[str]) -> str:
    if len(terms) == 1 and terms[0].startswith("isnan"):
        return f"{terms[0].removesuffix('!= 0')}== 0"
    return f"!({_any(terms)})"
