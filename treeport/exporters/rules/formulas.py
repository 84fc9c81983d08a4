"""A program's steps as sentences, such as "dti is debt / income"."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from treeport.exporters.expressions import Binding, Printed
from treeport.exporters.rules import figures
from treeport.exporters.rules.phrasing import Naming
from treeport.exporters.rules.wording import unquote
from treeport.ir import Call, Const, Expr, Feature, Input, Let, Output, Ref, Role, Run, Value
from treeport.ir.expressions import equal, post_order
from treeport.ir.program import needed_steps
from treeport.rules.programs import Outline
from treeport.rules.thresholds import number_text


class _Formula(Printed):
    def at_least(self, binding: int) -> str:
        """The text, in brackets if its precedence is below `binding`."""
        return self.text if self.binding >= binding else f"({self.text})"


_SIGNS = {"add": "+", "sum": "+", "sub": "-", "mul": "×", "div": "/"}
TEST_PHRASES = {
    "lt": "less_than",
    "le": "at_most",
    "gt": "more_than",
    "ge": "at_least",
    "eq": "equal",
}
# In a formula, anything but one word needs quotation marks, as do the words that join its parts.
_PLAIN_WORD = re.compile(
    r"(?!(if|for|otherwise|inf|取|或|按|表示|并非|在|时缺失|时成立)$)[^\W\d]\w*"
)


class StepSentences:
    def __init__(self, outline: Outline, naming: Naming) -> None:
        self._outline, self._program = outline, outline.program
        self._naming, self._say = naming, naming.wording
        self._glossary: dict[str, None] = {}
        self._lets = {Ref(s.name): s for s in self._program.steps if isinstance(s, Let)}
        self._tests = {outline.names[Ref(name)] for name in self._program.boolean_names}
        self._in_use = outline.columns_in_use()
        after_a_forest: set[Expr] = {Ref(n) for run in self._program.runs for n in run.names}
        for name, let in self._lets.items():
            if after_a_forest.intersection(post_order(let.reads)):
                after_a_forest.add(name)
        self._early = [name for name in self._needed(self._in_use) if name not in after_a_forest]
        in_use = {f.columns[k].name for f in outline.forests for k in f.used_columns}
        self.definitions = [
            *(self._definition(outline.names[n], self._lets[n].value) for n in self._early),
            *(self._definition(n, value) for n, value in outline.aliases.items() if n in in_use),
            *self._categories(),
        ]
        """A sentence for each column that is computed from the inputs."""

    def _needed(self, values: Iterable[Expr]) -> list[Ref]:
        """The names that these values are computed from, in order, apart from forests' scores."""
        return [Ref(let.names[0]) for let in needed_steps(list(self._lets.values()), values)]

    def arithmetic(self, sums: Sequence[str]) -> list[str]:
        """The other steps, in order, and then the answers. `sums` has a sentence for each run."""
        # A label's own step is described in the sentence about the label.
        answers = (
            output.value if output.labels is None else self._unfolded(output.value)
            for output in self._program.named_outputs.values()
        )
        needed = set(self._needed([*self._in_use, *answers])) - set(self._early)
        sentences, of_runs = [], iter(sums)
        for step in self._program.steps:
            if isinstance(step, Run):
                sentences.append(next(of_runs))
            elif isinstance(step, Let) and (name := Ref(step.name)) in needed:
                sentences.append(self._definition(self._outline.names[name], step.value))
        return [*sentences, *self._answers()]

    def glossary(self) -> list[str]:
        """What the functions in the sentences so far mean."""
        return list(self._glossary)

    def _definition(self, name: str, value: Expr) -> str:
        key = "test_definition" if name in self._tests else "definition"
        return self._say(key, name=self._shown(name), formula=self._of(value).text)

    def _categories(self) -> Iterable[str]:
        inputs = set(self._program.feature_names)
        columns = (f.columns[k] for f in self._outline.forests for k in f.used_columns)
        return dict.fromkeys(
            self._say("stands_for", name=self._shown(c.name), values=self._numbered(c.categories))
            for c in columns
            if c.is_named and c.name not in inputs
        )

    def _numbered(self, values: Sequence[Value] | None) -> str:
        say, pairs = self._say, enumerate(values or ())
        return say.listed(say("numbered", number=k, value=self._word(value)) for k, value in pairs)

    def _word(self, value: Value) -> str:
        """A name, label or category, as it can stand in a formula."""
        if isinstance(value, str) and not _PLAIN_WORD.fullmatch(value):
            return self._say.quoted(value)
        return self._say.text(value)

    def _shown(self, name: str) -> str:
        return self._word(unquote(self._naming.shown(name)))

    def _answers(self) -> Iterator[str]:
        say, naming, program = self._say, self._naming, self._program
        probabilities = iter(program.outputs_in(Role.PROBABILITY))
        for position, output in enumerate(program.outputs_in(Role.PREDICTION)):
            for index in range(len(output.labels or ())):
                formula = self._of(next(probabilities).value).text
                label = naming.class_name(index, position)
                yield say("probability_is", outcome=label, formula=formula)
            yield say("answer_is", target=naming.target_name(position), formula=self._given(output))

    def _unfolded(self, value: Expr) -> Expr:
        return self._lets[value].value if isinstance(value, Ref) and value in self._lets else value

    def _given(self, output: Output) -> str:
        if output.labels is None:
            return self._of(output.value).text
        return self._label(self._unfolded(output.value), output.labels).text

    def _label(self, node: Expr, labels: Sequence[Value]) -> _Formula:
        say = self._say
        if isinstance(node, Const):
            is_label = node.value in range(len(labels))
            return _Formula(self._word(labels[int(node.value)]) if is_label else say("gap"))
        if isinstance(node, Call) and node.op == "where":
            yes, no = (self._label(operand, labels) for operand in node.operands[1:])
            return self._choice(self._of(node.operands[0]), yes, no)
        if isinstance(node, Call) and node.op == "argmax" and len(node.operands) == len(labels):
            pairs = zip(map(self._word, labels), node.operands, strict=True)
            scores = say.listed(say("value_for", value=self._inner(v), name=n) for n, v in pairs)
            return _Formula(say("highest_of", scores=scores), Binding.CONDITIONAL)
        words = say("by_number", formula=self._inner(node), values=self._numbered(labels))
        return _Formula(words, Binding.CONDITIONAL)

    def _inner(self, node: Expr) -> str:
        return self._of(node).at_least(Binding.SUM)

    def _choice(self, condition: _Formula, yes: _Formula, no: _Formula) -> _Formula:
        slots = {"yes": yes.at_least(Binding.OR), "no": no.at_least(Binding.CONDITIONAL)}
        return _Formula(self._say("choice", condition=condition.text, **slots), Binding.CONDITIONAL)

    def _name(self, node: Expr) -> str:
        return self._shown(self._outline.names[node])

    def _category(self, node: Expr) -> Feature | None:
        feature = self._program.features[node.index] if isinstance(node, Input) else None
        return feature if feature and feature.is_named else None

    def _number(self, value: float) -> str:
        return self._say("gap") if math.isnan(value) else number_text(value)

    def _of(self, node: Expr) -> _Formula:
        """It recurses, which is safe because a program limits how deeply a step may nest."""
        if isinstance(node, Const):
            # The word gets brackets in a sum or a test, where it could be read as part of one.
            binding = Binding.COMPARISON if math.isnan(node.value) else Binding.ATOM
            return _Formula(self._number(float(node.value)), binding)
        if feature := self._category(node):
            name, values = self._name(node), self._numbered(feature.categories)
            self._glossary[self._say("about_code", name=name, values=values)] = None
            return _Formula(f"code({name})")
        if not isinstance(node, Call):
            return _Formula(self._name(node))
        if node.op == "ne":  # Unlike "is not" in a rule, it holds for a missing value.
            return self._call(~equal(*node.operands))
        if guarded := _guarded(node):
            condition, value = (self._of(part).at_least(Binding.OR) for part in guarded)
            return _Formula(self._say("unless", formula=value, condition=condition), Binding.CLAUSE)
        self._note_dates(node)
        return self._on_a_category(node) or self._call(node)

    def _note_dates(self, node: Call) -> None:
        """A date in a formula is a number of seconds, which no reader would recognise."""
        features, operands = self._program.features, node.operands
        has_date = any(isinstance(own, Input) and features[own.index].is_date for own in operands)
        # In `date - 86400`, the number is a length of time.
        fixed = operands[:1] if node.op == "sub" else operands if node.op in TEST_PHRASES else ()
        for own in fixed if has_date else ():
            if isinstance(own, Const) and (date := figures.date(own.value)):
                note = self._say("about_date", number=number_text(own.value), date=date)
                self._glossary[note] = None

    def _on_a_category(self, node: Call) -> _Formula | None:
        """Tests and lookups that can name the categories, in place of their codes."""
        say, first, last = self._say, node.operands[0], node.operands[-1]
        if feature := self._category(first):
            name, categories = self._name(first), feature.categories or ()
            if node.op == "is_missing":
                return _Formula(say("missing", name=name), Binding.COMPARISON)
            is_known = isinstance(last, Const) and last.value in range(len(categories))
            if node.op == "eq" and isinstance(last, Const) and is_known:
                value = self._word(categories[int(last.value)])
                return _Formula(say("equal", name=name, value=value), Binding.COMPARISON)
        if node.op != "item":
            return None
        table = list(node.tables[0])
        if isinstance(first, Call) and first.op == "add":  # The first entry is for an unseen value.
            first, shift = first.operands
            if not (isinstance(shift, Const) and shift.value == 1):
                return None
        else:
            table.insert(0, math.nan)
        if (feature := self._category(first)) is None or not feature.categories:
            return None
        pairs = zip(feature.categories or (), chain(table[1:], repeat(math.nan)), strict=False)
        values = say.listed(
            say("value_for", value=self._number(v), name=self._word(c)) for c, v in pairs
        )
        slots = {"name": self._name(first), "values": values, "other": self._number(table[0])}
        return _Formula(say("by_category", **slots), Binding.CONDITIONAL)

    def _call(self, node: Call) -> _Formula:
        say, op, parts = self._say, node.op, list(map(self._of, node.operands))
        if op == "approximately":
            return parts[0]
        if op == "where":
            return self._choice(*parts)
        if op == "number":
            return self._choice(parts[0], _Formula("1"), _Formula("0"))
        if op == "dot":
            pairs = zip(node.tables[0], parts, strict=True)
            return _sum([f"{number_text(w)} × {part.at_least(Binding.ATOM)}" for w, part in pairs])
        if op in _SIGNS:
            binding = Binding.PRODUCT if op in ("mul", "div") else Binding.SUM
            texts = [parts[0].at_least(binding), *(p.at_least(binding + 1) for p in parts[1:])]
            sign = _SIGNS[op]
            return _sum(texts) if sign == "+" else _Formula(f" {sign} ".join(texts), binding)
        if op == "neg":
            return _Formula(f"-{parts[0].at_least(Binding.ATOM)}", Binding.PRODUCT)
        if op in TEST_PHRASES or op == "is_missing":
            left, right = (part.at_least(Binding.SUM) for part in (parts[0], parts[-1]))
            key = TEST_PHRASES.get(op, "missing")
            words = say(key, name=left, low=right, high=right, value=right)
            return _Formula(words, Binding.COMPARISON)
        if op in ("and", "or"):
            texts = [part.at_least(Binding.COMPARISON) for part in parts]
            return _Formula(f" {say(op)} ".join(texts), Binding.OR)
        if op == "not":
            return _Formula(say("negation", condition=f"({parts[0].text})"), Binding.COMPARISON)
        if f"about_{op}" in say.phrases:
            self._glossary[say(f"about_{op}")] = None
        texts = [part.at_least(Binding.OR) for part in parts]
        lists = [", ".join(map(self._number, table)) for table in node.tables]
        texts += lists if op == "power" else [f"[{entries}]" for entries in lists]
        return _Formula(f"{op}({', '.join(texts)})")


def _guarded(node: Call) -> tuple[Expr, Expr] | None:
    """When a value is missing, and what it is otherwise, as for `debt / income.replace(0, nan)`."""
    first, *others = node.operands
    if node.op == "where" and isinstance(others[0], Const) and math.isnan(others[0].value):
        return first, others[1]
    if node.op == "div" and isinstance(others[0], Call) and (divisor := _guarded(others[0])):
        return divisor[0], first / divisor[1]
    return None


def _sum(terms: list[str]) -> _Formula:
    """Subtracting a term gives the same bits as adding its negative."""
    rest = (f"- {term[1:]}" if term.startswith("-") else f"+ {term}" for term in terms[1:])
    return _Formula(" ".join([terms[0], *rest]), Binding.SUM)
