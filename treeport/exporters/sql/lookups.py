"""The ops that look a value up: in a table of constants, or by a row's category."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from treeport.exporters.expressions import Binding
from treeport.exporters.sql import spelling
from treeport.exporters.sql.arithmetic import COMPUTED, Arithmetic, truth_values
from treeport.exporters.sql.cases import CaseWriter
from treeport.exporters.sql.inputs import SplitColumn
from treeport.exporters.sql.ranges import Range
from treeport.exporters.sql.steps import CaseStep
from treeport.exporters.sql.terms import ByCategory, Term
from treeport.ir import UNSEEN
from treeport.ir.expressions import Constants
from treeport.ir.walk import Condition

# A search takes this many arms at each level, so 4,096 entries need four levels of CASE.
_FAN_OUT = 8


class Lookups:
    def __init__(self, arithmetic: Arithmetic, writer: CaseWriter) -> None:
        self._arithmetic, self._writer = arithmetic, writer
        self._draft, self._dialect = arithmetic.draft, arithmetic.dialect
        self.rules: dict[str, Callable[[Term, Constants], Term]] = {
            "item": self._item,
            "bucket": self._bucket,
            "find": self._find,
        }

    def by_position(self, index: Term, results: Sequence[str], missing: str, name: str) -> str:
        """The result at a position that is counted from 0, or `missing` if there is none.

        `name` is for the value that holds the array index.
        """
        dialect, count, x = self._dialect, len(results), self._arithmetic.named(index)
        points, tests = x.values.points, []
        if not (points >= 0).all():
            tests.append(f"{x.text} >= 0")
        if (points >= count).any():
            tests.append(f"{x.text} < {count}")
        if not x.values.is_whole:
            tests.append(f"{x.text} = {dialect.floor.format(x.text)}")
        if dialect.lookup is None:
            found = self._search(x.text, list(map(str, range(count - 1))), results)
            return spelling.case([" AND ".join(tests)], [found, missing]) if tests else found
        position = f"{dialect.truncate.format(x.text)} + 1"
        if tests:
            position = spelling.case([" AND ".join(tests)], [position, str(count + 1)])
        values = ", ".join([*results, *[missing] * bool(tests)])
        return dialect.lookup.format(
            values=values, index=self._draft.bind(COMPUTED, name, position)
        )

    def by_category(self, value: ByCategory, column: SplitColumn) -> Term:
        *by_code, if_missing, if_unseen = value.results.tolist()
        if value.results.dtype == bool:
            codes = tuple(code for code, holds in enumerate(by_code) if holds != if_unseen)
            test = column.test(Condition(0, "not in" if if_unseen else "in", 0, codes, if_missing))
            return Term(test, truth_values(may_be_null=True), Binding.COMPARISON, 2)
        *literals, missing, unseen = spelling.results(self._dialect, self._numbers(value.results))
        groups: dict[str, list[int]] = {missing: []}
        for code, literal in enumerate(literals):
            groups.setdefault(literal, []).append(code)
        groups.pop(unseen, None)
        tests = [Condition(0, "in", 0, tuple(c), text == missing) for text, c in groups.items()]
        text = self._writer.flat(list(map(column.test, tests)), [*groups, unseen])
        return Term(text, Range.of_only(value.results), depth=2)

    def _numbers(self, values: Sequence[float] | np.ndarray) -> list[str]:
        return [spelling.number(self._dialect, float(value)) for value in values]

    def _item(self, index: Term, table: Constants) -> Term:
        *results, missing = self._numbers([*table, math.nan])
        points = index.values.points
        is_valid = index.values.is_whole and ((points >= 0) & (points < len(table))).all()
        values = Range.of_only(table if is_valid else [*table, math.nan])
        depth = 1 if self._dialect.lookup else _levels(table) + 1
        return Term(self.by_position(index, results, missing, "entry"), values, depth=depth)

    def _bucket(self, operand: Term, edges: Constants) -> Term:
        x = self._arithmetic.named(operand)
        bounds = [spelling.bound(self._dialect, edge) for edge in edges]
        counts = range(len(edges) + 1)
        return self._if_present(x, self._search(x.text, bounds, self._numbers(counts)), counts)

    def _find(self, operand: Term, table: Constants) -> Term:
        x, positions = self._arithmetic.named(operand), [*range(len(table)), UNSEEN]
        tests = [f"{x.text} = {literal}" for literal in self._numbers(table)]
        return self._if_present(x, self._writer.flat(tests, self._numbers(positions)), positions)

    def _if_present(self, x: Term, text: str, results: Sequence[float]) -> Term:
        if x.values.may_be_missing:
            is_missing = self._dialect.is_missing.format(x.text)
            text = spelling.case([is_missing], [self._dialect.missing_number, text])
            results = [*results, math.nan]
        return Term(text, Range.of_only(results), depth=_levels(results) + 1)

    def _search(self, x: str, bounds: Sequence[str], results: Sequence[str]) -> str:
        """`results[k]` for the first k at which `x <= bounds[k]`, or else the last."""

        def steps(start: int, stop: int, depth: int) -> Iterator[CaseStep]:
            size = -(-(stop - start) // _FAN_OUT)
            yield CaseStep("case", depth)
            for first in range(start, stop, size):
                end = min(first + size, stop)
                is_one = len(set(results[first:end])) == 1
                test = f"{x} <= {bounds[end - 1]}" if end < stop else ""
                yield CaseStep("when" if test else "else", depth, test, results[first] * is_one)
                if not is_one:
                    yield from steps(first, end, depth + 1)
            yield CaseStep("end", depth)

        if len(set(results)) == 1:
            return results[0]
        return self._writer.text_of(steps(0, len(results), 0))


def _levels(table: Sequence[float]) -> int:
    return math.ceil(math.log(len(table), _FAN_OUT))
