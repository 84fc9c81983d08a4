"""Translate a program's steps into the values of a query."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treeport.exporters.sql import spelling
from treeport.exporters.sql.arithmetic import Arithmetic
from treeport.exporters.sql.cases import CaseWriter
from treeport.exporters.sql.columns import NUMBER_KINDS
from treeport.exporters.sql.draft import Draft
from treeport.exporters.sql.inputs import SplitColumn, read_inputs, split_column
from treeport.exporters.sql.lookups import Lookups
from treeport.exporters.sql.median import weighted_median
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.ranges import ANY, ANY_FINITE, DATES, FINITE_DATES, score_ranges
from treeport.exporters.sql.rendering import Templates
from treeport.exporters.sql.scores import add_trees
from treeport.exporters.sql.terms import ByCategory, Term
from treeport.ir import (
    UNSEEN,
    Aggregation,
    Call,
    Const,
    Expr,
    Input,
    Let,
    Output,
    Program,
    Ref,
    Run,
    ops,
)
from treeport.ir.expressions import fold, post_order
from treeport.ir.program import Statement

_Value = Term | ByCategory
# The names that a program gives to values which have none of their own.
_INTERMEDIATE = re.compile(r"(part|test)(_\d+)*")


class Evaluation:
    def __init__(self, draft: Draft, options: SqlOptions) -> None:
        self._draft, self._dialect, self._options = draft, draft.dialect, options
        self._arithmetic = Arithmetic(draft)
        self._any_number = ANY if draft.dialect.infinity else ANY_FINITE
        self.writer = CaseWriter(draft, Templates(options.templates))
        self._lookups = Lookups(self._arithmetic, self.writer)
        self.spelled = {*self._arithmetic.spelled, *self._lookups.rules}
        self.inputs: dict[int, SplitColumn] = {}
        self._values: dict[Expr, _Value] = {}

    @property
    def has_guards(self) -> bool:
        return self._arithmetic.has_guards

    def run(self, program: Program, wanted: Sequence[Expr]) -> None:
        """Translate the steps that these values need."""
        steps = program.steps_for(wanted)
        reads = post_order(value for step in steps for value in step.reads)
        used = {node.index for node in (*reads, *wanted) if isinstance(node, Input)}
        self.inputs = read_inputs(self._draft, program, sorted(used), self._options)
        self._values = {Input(k): self._input(k, column) for k, column in self.inputs.items()}
        # A value that is only used as a result column is computed in the final SELECT.
        last = {value for value, count in Counter(wanted).items() if count == 1} - set(reads)
        purposes = _purposes(steps)
        for step in steps:
            self._arithmetic.purpose = purposes[step.names[0]]
            values = self._step_values(step, last)
            self._values.update(zip(map(Ref, step.names), values, strict=True))

    def split_columns(self, run: Run) -> dict[int, SplitColumn]:
        """The columns that a run's trees read, by their index in its forest."""
        columns = {}
        for index in run.forest.used_columns:
            feature, read = run.forest.features[index], run.reads[index]
            if isinstance(read, Input) and feature.is_named:
                columns[index] = self.inputs[read.index]
                continue
            if feature.is_named:
                feature = replace(feature, categories=tuple(range(feature.category_count)))
            term = self._term(self._value(read))
            number = self._arithmetic.named(term, feature.name).bracketed
            is_computed = term.values.may_be_infinite and not isinstance(read, Input)
            columns[index] = split_column(self._draft, feature, number, is_computed=is_computed)
        return columns

    def result(self, output: Output) -> str:
        dialect = self._dialect
        self._arithmetic.purpose = output.name or "prediction"
        term = self._arithmetic.without_nan(self._term(self._value(output.value)))
        if output.labels is not None:
            return self._label(term, [spelling.label(dialect, label) for label in output.labels])
        if dialect.infinity is None and term.values.may_be_infinite:
            x = self._arithmetic.named(term, "value").text
            return f"CASE WHEN ABS({x}) < {spelling.number(dialect, math.inf)} THEN {x} END"
        return term.text

    def _label(self, position: Term, labels: Sequence[str]) -> str:
        choice = position.choice
        if choice and all(len(np.unique(term.values.points)) == 1 for term in choice.results):
            by_position: dict[float | None, str] = dict(enumerate(labels))
            results = [by_position.get(term.values.constant, "NULL") for term in choice.results]
            return spelling.case(choice.conditions, results, choice.subject)
        name = f"{self._arithmetic.purpose}_index"
        return self._lookups.by_position(position, labels, "NULL", name)

    def _input(self, index: int, column: SplitColumn) -> _Value:
        if column.feature.is_named:
            codes = [*range(column.feature.category_count), math.nan, UNSEEN]
            return ByCategory(index, np.array(codes), f"{column.feature.name}_code")
        kind = self._options.column_types.get(column.feature.name)
        if column.feature.is_date and kind not in NUMBER_KINDS and self._dialect.raises_on_overflow:
            # A difference of dates then needs no guard against overflow.
            return Term(column.number, DATES if self._dialect.infinity else FINITE_DATES)
        return Term(column.number, self._any_number)

    def _step_values(self, step: Statement, last: set[Expr]) -> Sequence[_Value]:
        if isinstance(step, Run):
            return self._scores(step)
        assert isinstance(step, Let)
        value = self._value(step.value)
        purpose = self._arithmetic.purpose
        name = step.name if purpose == step.name else f"{purpose}_{step.name.partition('_')[0]}"
        if isinstance(value, ByCategory):
            return [replace(value, name=name)]
        if Ref(step.name) in last:
            return [value]
        if isinstance(step.value, Call) and ops.OPS[step.value.op].gives_boolean:
            return [self._arithmetic.named_condition(value, name)]
        return [self._arithmetic.named(value, name)]

    def _scores(self, run: Run) -> list[Term]:
        dialect, forest, columns = self._dialect, run.forest, self.split_columns(run)
        is_select = bool(self._options.table)
        can_stage = is_select or bool(dialect.binder)
        if forest.aggregation is Aggregation.WEIGHTED_MEDIAN:
            scores = [weighted_median(self._draft, run, self.writer, columns, can_stage=can_stage)]
        else:
            stages_sums = can_stage and (is_select or not dialect.ordered_sum)
            walks = dialect.walks_trees and is_select
            scores = add_trees(
                self._draft, run, self.writer, columns, can_stage=stages_sums, walks=walks
            )
        if any(tree.linear for tree in forest.trees):
            may_be_nan = dialect.without_nan is not None
            return [Term(score, self._any_number, may_be_nan=may_be_nan) for score in scores]
        return list(map(Term, scores, score_ranges(forest)))

    def _value(self, expression: Expr) -> _Value:
        return fold([expression], self._visit)[0]

    def _visit(self, node: Expr, operands: list[_Value]) -> _Value:
        if isinstance(node, Const):
            return self._arithmetic.constant(node.value)
        if not isinstance(node, Call):
            return self._values[node]
        if by_category := _by_category(node, operands):
            return by_category
        terms = list(map(self._term, operands))
        if limit := _date_limit(node):
            terms[1] = replace(terms[1], values=terms[1].values.within(limit))
        if node.op in self._lookups.rules:
            return self._lookups.rules[node.op](terms[0], node.tables[0])
        return self._arithmetic.apply(node.op, *terms)

    def _term(self, value: _Value) -> Term:
        if isinstance(value, Term):
            return value
        term = self._lookups.by_category(value, self.inputs[value.feature])
        is_named = value.name and value.results.dtype != bool
        return self._arithmetic.named(term, value.name) if is_named else term


def _purposes(steps: Sequence[Statement]) -> dict[str, str]:
    """For each step, its own name if that means something, or else that of a step that needs it."""
    purposes: dict[str, str] = {}
    for step in reversed(steps):
        purpose = purposes.setdefault(step.names[0], step.names[0])
        for node in post_order(step.reads):
            if isinstance(node, Ref) and _INTERMEDIATE.fullmatch(node.name):
                # What a forest reads directly may be a column that the user named so.
                purposes[node.name] = purpose if isinstance(step, Let) else node.name
    return purposes


def _date_limit(node: Call) -> int | None:
    """The limit in `where(abs(x) < limit, floor(x), ...)`, with which each part of a date starts.

    Within that limit, the calendar's arithmetic needs no guards against overflow and NaN.
    """
    match node.op, node.operands:
        case "where", (Call("lt", (Call("abs", (x,)), Const(limit))), Call("floor", (y,)), _):
            return math.ceil(limit) if x == y and 0 < limit < math.inf else None
    return None


def _by_category(node: Call, operands: Sequence[_Value]) -> ByCategory | None:
    """The call's value, if its operands are constants or depend on one input's category."""
    features, arrays = set(), []
    for given, value in zip(node.operands, operands, strict=True):
        if isinstance(value, ByCategory):
            features.add(value.feature)
            arrays.append(value.results)
        elif isinstance(given, Const):
            arrays.append(np.asarray(given.value))
        else:
            return None
    return ByCategory(features.pop(), ops.apply(node, arrays)) if len(features) == 1 else None
