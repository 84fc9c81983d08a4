"""Print a program's expressions as SQL that computes what numpy computes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from treeport.exporters.expressions import ARITHMETIC, Binding, Spelling, infix
from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import PARTIAL_SUMS, Draft, StageKind, reference, resolve
from treeport.exporters.sql.guards import Arm, Guards
from treeport.exporters.sql.ranges import Range, op_range
from treeport.exporters.sql.terms import Choice, Term

COMPUTED = StageKind("computed", "Arithmetic on the values so far.")
# In characters. Trino compiles each column to a method of limited size.
_LONG_TERM = 2000
_LONG_SUM = 16
_CONDITIONS = {name: ARITHMETIC[name] for name in ("lt", "le", "gt", "ge")} | {
    "eq": infix("=", Binding.COMPARISON),
    "and": infix("AND", Binding.AND),
    "or": infix("OR", Binding.OR),
}


class Arithmetic:
    """Applies ops to terms, naming any term that would be repeated or nest too deeply."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.dialect = draft, draft.dialect
        self._guards, self._spellings = Guards(draft.dialect), _spellings(draft.dialect)
        self.purpose = "value"
        """The named value that is being computed. Its intermediate values are named after it."""
        self.has_guards = False
        self._with_signed_zero: dict[str, str] = {}
        self._rules: dict[str, Callable[..., Term]] = {
            "not": self._negation,
            "is_missing": self._is_missing,
            "where": self._where,
            "round32": self._round32,
            "sum": self._sum,
            "max": lambda *terms: self._extreme("max", terms),
            "min": lambda *terms: self._extreme("min", terms),
            "argmax": self._argmax,
        }

    @property
    def spelled(self) -> set[str]:
        return {*self._rules, *self._spellings, *_CONDITIONS}

    def apply(self, op: str, *operands: Term) -> Term:
        terms = [self._shallow(term) for term in operands]
        if op in self._rules:
            return self._rules[op](*terms)
        if op in _CONDITIONS:
            terms = list(map(self.without_nan, terms))
            is_unknown = any(term.values.may_be_missing for term in terms)
            return _spelled(_CONDITIONS[op], terms, truth_values(may_be_null=is_unknown))
        return self._guarded(op, terms)

    def constant(self, value: float | bool) -> Term:
        if isinstance(value, bool):
            return Term(f"1 = {value:d}", truth_values(may_be_null=False), Binding.COMPARISON, 1)
        text = spelling.bound(self.dialect, value)
        return Term(text, Range.of_only([value]), Binding.UNARY if text[0] == "-" else Binding.ATOM)

    def without_nan(self, term: Term) -> Term:
        """The term with NaN replaced by the dialect's missing value."""
        if not term.may_be_nan:
            return term
        pattern = self.dialect.without_nan or "{}"
        if "{0}" in pattern:  # It reads the value twice.
            term = self.named(replace(term, may_be_nan=False))
        return Term(pattern.format(term.text), term.values, depth=term.depth + 1)

    def named(self, term: Term, name: str = "", stage: StageKind = COMPUTED) -> Term:
        """Bind a number to a name, unless it is already a name or a literal."""
        if not (term.depth or term.may_be_nan):
            return term
        text = self.without_nan(term).text
        named = self.draft.bind(stage, name or f"{self.purpose}_part", text)
        if 0 in term.values.points and not self.dialect.holds_negative_zero:
            # Only a division by zero reads the sign, so it is nearly always pruned.
            sign = self.draft.bind(stage, "sign", self._sign(text))
            self._with_signed_zero[named] = f"(ABS({named}) * {sign})"
        return Term(named, term.values)

    def named_condition(self, condition: Term, name: str = "") -> Term:
        """Bind a condition as 0 or 1, since some engines have no boolean columns."""
        text = spelling.case([condition.text], ["1", "0"])
        flag = self.draft.bind(COMPUTED, name or f"{self.purpose}_test", text)
        return Term(f"{flag} = 1", truth_values(may_be_null=False), Binding.COMPARISON, 1)

    def chosen(self, choice: Choice, depth: int) -> Term:
        """The term for a CASE. `depth` is the nesting depth of its conditions."""
        results = choice.results
        texts = spelling.results(self.dialect, [term.text for term in results])
        return Term(
            spelling.case(choice.conditions, texts, choice.subject),
            Range.of_any([term.values for term in results]),
            depth=1 + max(depth, *(term.depth for term in results)),
            may_be_nan=any(term.may_be_nan for term in results),
            choice=choice,
        )

    def _sign(self, text: str) -> str:
        signed = resolve(text, lambda n: self._with_signed_zero.get(reference(n), reference(n)))
        return self.dialect.sign_bit.format(signed)

    def _with_arms(self, arms: Sequence[Arm], otherwise: Term, operands: Sequence[Term]) -> Term:
        self.has_guards = True
        texts, sign = [operand.bracketed for operand in operands], self._sign(operands[-1].text)
        conditions, results = (
            [part.format(*texts, last_sign=sign) for part in parts]
            for parts in zip(*arms, strict=True)
        )
        text = spelling.case(conditions, [*results, otherwise.text])
        return Term(text, otherwise.values, depth=4)

    def _shallow(self, term: Term) -> Term:
        is_long = self.dialect.trees_in_columns and len(term.text) > _LONG_TERM
        if term.depth < self.dialect.nesting and not is_long:
            return term
        return self.named_condition(term) if term.binding < Binding.SUM else self.named(term)

    def _guarded(self, op: str, terms: Sequence[Term]) -> Term:
        ranges, form = [term.values for term in terms], self._spellings[op]
        outcome = op_range(op, ranges)
        arms = self._guards.arms(op, ranges, outcome)
        if arms or form.text.count("{0}") > 1:
            terms = list(map(self.named, terms))
        makes_nan = outcome.makes_nan and len(terms) > 1 and self.dialect.without_nan is not None
        if len(terms) == 1 and op not in ("neg", "abs"):
            # Some engines refuse the root or logarithm of NaN.
            terms = [self.without_nan(terms[0])]
        plain = _spelled(form, terms, outcome.values)
        term = self._with_arms(arms, plain, terms) if arms else plain
        return replace(term, may_be_nan=makes_nan or any(own.may_be_nan for own in terms))

    def _round32(self, term: Term) -> Term:
        arms, rounded = self._guards.round32()
        x = self.named(term)
        plain = Term(rounded.format(x.bracketed), op_range("round32", [x.values]).values, depth=2)
        return self._with_arms(arms, plain, [x])

    def _negation(self, condition: Term) -> Term:
        known = truth_values(may_be_null=False)
        if not condition.values.may_be_missing:
            return Term(f"NOT ({condition.text})", known, Binding.WORD_NOT, condition.depth + 1)
        flag = spelling.case([condition.text], ["1", "0"])
        return Term(f"{flag} = 0", known, Binding.COMPARISON, condition.depth + 1)

    def _is_missing(self, term: Term) -> Term:
        term = self.without_nan(term)
        text = self.dialect.is_missing.format(term.bracketed)
        return Term(text, truth_values(may_be_null=False), Binding.COMPARISON, term.depth + 1)

    def _where(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        if condition.text == self.dialect.is_missing.format(if_false.text):
            if_false = replace(if_false, values=if_false.values.present)
        rest = if_false.choice
        if rest is None or rest.subject:
            return self.chosen(Choice([condition.text], [if_true, if_false]), condition.depth)
        choice = Choice([condition.text, *rest.conditions], [if_true, *rest.results])
        return self.chosen(choice, max(condition.depth, if_false.depth - 1))

    def _sum(self, total: Term, *terms: Term) -> Term:
        is_long = len(terms) >= _LONG_SUM
        if is_long and self.dialect.trees_in_columns:
            terms = tuple(self.named(own, "term") if "CASE" in own.text else own for own in terms)
        for count, term in enumerate(terms, start=1):
            total = self._guarded("add", [total, term])
            if count % self.dialect.terms == 0:
                total = self.named(total, "partial", PARTIAL_SUMS)
        # A long sum counts towards the depth, so that a sum of long sums gets stages.
        return replace(total, depth=total.depth + is_long * self.dialect.nesting)

    def _extreme(self, op: str, terms: Sequence[Term]) -> Term:
        """A max or min that propagates NULL, which GREATEST and LEAST skip on some engines."""
        dialect = self.dialect
        terms = [self.named(term) if term.values.may_be_missing else term for term in terms]
        function = dialect.greatest if op == "max" else dialect.least
        text = spelling.call(dialect, function, [term.bracketed for term in terms])
        values = reduce(lambda *pair: op_range(op, pair).values, [term.values for term in terms])
        if missing := [self._is_missing(term).text for term in terms if term.values.may_be_missing]:
            text = spelling.case(missing, [dialect.missing_number] * len(missing) + [text])
        return Term(text, values, depth=1 + bool(missing) + max(term.depth for term in terms))

    def _argmax(self, *terms: Term) -> Term:
        positions = [self.constant(float(k)) for k in range(len(terms))]
        if len(terms) <= 2:
            is_second = self.apply("gt", terms[-1], terms[0])
            return self._where(is_second, positions[-1], positions[0])
        scores = [self.named(term, "score") for term in terms]
        highest = self._extreme("max", scores)
        # A missing score makes the highest one missing, which equals nothing.
        if pattern := self.dialect.position:
            found = pattern.format(values=", ".join(s.text for s in scores), value=highest.text)
            return Term(f"COALESCE({found} - 1, 0)", Range.of_only(range(len(scores))), depth=4)
        results = [*positions, positions[0]] if highest.values.may_be_missing else positions
        conditions = [score.text for score in scores[: len(results) - 1]]
        return self.chosen(Choice(conditions, results, highest.text), highest.depth)


def truth_values(*, may_be_null: bool) -> Range:
    return Range(np.array([0, 1, *[math.nan] * may_be_null]), is_whole=True)


def _spellings(dialect: Dialect) -> dict[str, Spelling]:
    operators = ["add", "sub", "mul", "div", *["neg"] * dialect.negates_zero]
    functions = {"abs": "ABS", "sqrt": "SQRT", "exp": "EXP", "log": dialect.log, "sin": "SIN"}
    return (
        {name: ARITHMETIC[name] for name in operators}
        | {name: Spelling(f"{function}({{0}})") for name, function in functions.items()}
        | {"floor": Spelling(dialect.floor)}
    )


def _spelled(form: Spelling, terms: Sequence[Term], values: Range) -> Term:
    first, *others = terms
    # A left-associative chain does not deepen the parser's stack.
    is_chain = first.binding is form.binding and form.binding in (Binding.SUM, Binding.PRODUCT)
    depth = max([first.depth + (not is_chain), *(term.depth + 1 for term in others)])
    text = form.text.format(*form.operand_texts([term.printed for term in terms]))
    return Term(text, values, form.binding, depth)
