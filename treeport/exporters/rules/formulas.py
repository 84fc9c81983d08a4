"""A program's steps as sentences, such as "dti is debt / income"."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from treeport.exporters.expressions import Binding, Printed
from treeport.exporters.rules.phrasing import Naming
from treeport.ir import Call, Const, Expr, Feature, Input, Let, Output, Ref, Role, Run
from treeport.ir.expressions import post_order
from treeport.rules.programs import Outline
from treeport.rules.thresholds import number_text


class _Formula(Printed):
    def at_least(self, binding: int) -> str:
        """In brackets, unless it holds together as tightly as that."""
        return self.text if self.binding >= binding else f"({self.text})"


_SIGNS = {"add": "+", "sum": "+", "sub": "-", "mul": "×", "div": "/"}
_TESTS = {
    "lt": "less_than",
    "le": "at_most",
    "gt": "more_than",
    "ge": "at_least",
    "eq": "equal",
    "ne": "not_equal",
}
_LIKE_ARITHMETIC = re.compile(r"[-+/^()\[\]]|^[\d.]+$|\b(if|otherwise)\b")


class Steps:
    def __init__(self, outline: Outline, naming: Naming) -> None:
        self._outline, self._program = outline, outline.program
        self._naming, self._say = naming, naming.wording
        self._glossary: dict[str, None] = {}
        self._lets = {Ref(s.name): s for s in self._program.steps if isinstance(s, Let)}
        in_use = outline.columns_in_use()
        for_columns = set(self._program.steps_for(in_use))
        after_a_forest: set[Expr] = {Ref(n) for run in self._program.runs for n in run.names}
        for name, let in self._lets.items():
            if after_a_forest.intersection(post_order(let.reads)):
                after_a_forest.add(name)
        early = [n for n, let in self._lets.items() if let in for_columns]
        self._early = [name for name in early if name not in after_a_forest]
        self.definitions = [
            *(self.of(name) for name in self._early),
            *(
                self._say("definition", name=naming.shown(name), formula=self._of(value).text)
                for name, value in outline.aliases.items()
                if value in in_use
            ),
            *self._categories(),
        ]
        """A sentence for each column that is computed from the inputs."""

    def arithmetic(self, sums: Sequence[str]) -> list[str]:
        """The other steps, in order, and then the answers. `sums` has a sentence for each run."""
        program, early = self._program, set(self._early)
        # A label's own step is told in the sentence about the label.
        needed = set(
            program.steps_for(
                output.value if output.labels is None else self._unfolded(output.value)
                for output in program.named_outputs.values()
            )
        )
        sentences, of_runs = [], iter(sums)
        for step in program.steps:
            if isinstance(step, Run):
                sentences.append(next(of_runs))
            elif isinstance(step, Let) and step in needed and Ref(step.name) not in early:
                sentences.append(self.of(Ref(step.name)))
        return [*sentences, *self._answers()]

    def glossary(self) -> list[str]:
        """What the functions in the sentences so far mean."""
        return list(self._glossary)

    def of(self, name: Ref) -> str:
        shown = self._naming.shown(self._outline.names[name])
        return self._say("definition", name=shown, formula=self._of(self._lets[name].value).text)

    def _categories(self) -> Iterator[str]:
        said = set()
        for run, forest in zip(self._program.runs, self._outline.forests, strict=True):
            for index, (value, feature) in enumerate(zip(run.reads, forest.features, strict=True)):
                is_computed = feature.is_named and not isinstance(value, Input)
                if is_computed and index in forest.used_columns and feature not in said:
                    said.add(feature)
                    name, values = self._naming.shown(feature.name), self._numbered(feature)
                    yield self._say("stands_for", name=name, values=values)

    def _numbered(self, feature: Feature) -> str:
        say, pairs = self._say, enumerate(feature.categories or ())
        return say.listed(say("numbered", number=k, value=say.text(value)) for k, value in pairs)

    def _answers(self) -> Iterator[str]:
        say, naming, program = self._say, self._naming, self._program
        probabilities = iter(program.outputs_in(Role.PROBABILITY))
        for position, output in enumerate(program.outputs_in(Role.PREDICTION)):
            for index in range(len(output.labels or ())):
                formula = self._of(next(probabilities).value).text
                label = naming.class_name(index, position)
                yield say("probability_is", outcome=label, formula=formula)
            yield say("answer_is", target=naming.target_name(position), formula=self._given(output))
        for output in program.outputs_in(Role.EXTRA):
            name = say.text(str(output.name))
            yield say("output_is", name=name, formula=self._given(output))

    def _unfolded(self, value: Expr) -> Expr:
        return self._lets[value].value if isinstance(value, Ref) and value in self._lets else value

    def _given(self, output: Output) -> str:
        if output.labels is None:
            return self._of(output.value).text
        return self._label(
            self._unfolded(output.value), list(map(self._say.text, output.labels))
        ).text

    def _label(self, node: Expr, labels: list[str]) -> _Formula:
        say = self._say
        if isinstance(node, Const):
            return _Formula(
                labels[int(node.value)] if node.value in range(len(labels)) else say("gap")
            )
        if isinstance(node, Call) and node.op == "where":
            yes, no = (self._label(operand, labels) for operand in node.operands[1:])
            return self._choice(self._of(node.operands[0]), yes, no)
        if isinstance(node, Call) and node.op == "argmax" and len(node.operands) == len(labels):
            pairs = zip(labels, node.operands, strict=True)
            scores = say.listed(say("value_for", value=self._inner(v), name=n) for n, v in pairs)
            return _Formula(say("highest_of", scores=scores), Binding.CONDITIONAL)
        values = say.listed(say("numbered", number=k, value=v) for k, v in enumerate(labels))
        return _Formula(
            say("by_number", formula=self._inner(node), values=values), Binding.CONDITIONAL
        )

    def _inner(self, node: Expr) -> str:
        return self._of(node).at_least(Binding.SUM)

    def _choice(self, condition: _Formula, yes: _Formula, no: _Formula) -> _Formula:
        slots = {"yes": yes.at_least(Binding.OR), "no": no.text}
        return _Formula(self._say("choice", condition=condition.text, **slots), Binding.CONDITIONAL)

    def _name(self, node: Expr) -> str:
        shown = self._naming.shown(self._outline.names[node])
        is_clear = shown.startswith("“") or not _LIKE_ARITHMETIC.search(shown)
        return shown if is_clear else self._say.quoted(shown)

    def _category(self, node: Expr) -> Feature | None:
        feature = self._program.features[node.index] if isinstance(node, Input) else None
        return feature if feature and feature.is_named else None

    def _number(self, value: float) -> str:
        return self._say("gap") if math.isnan(value) else number_text(value)

    def _of(self, node: Expr) -> _Formula:
        """It recurses, which is safe because a program limits how deeply a step may nest."""
        if isinstance(node, Const):
            return _Formula(self._number(float(node.value)))
        if feature := self._category(node):
            name = self._name(node)
            self._glossary[self._say("about_code", name=name, values=self._numbered(feature))] = (
                None
            )
            return _Formula(f"code({name})")
        if not isinstance(node, Call):
            return _Formula(self._name(node))
        return self._on_a_category(node) or self._call(node)

    def _on_a_category(self, node: Call) -> _Formula | None:
        """Tests and lookups that can name the categories, in place of their codes."""
        say, first, last = self._say, node.operands[0], node.operands[-1]
        if feature := self._category(first):
            name, categories = self._name(first), feature.categories or ()
            if node.op == "is_missing":
                return _Formula(say("missing", name=name), Binding.COMPARISON)
            is_known = isinstance(last, Const) and last.value in range(len(categories))
            if node.op in ("eq", "ne") and isinstance(last, Const) and is_known:
                value = say.text(categories[int(last.value)])
                return _Formula(say(_TESTS[node.op], name=name, value=value), Binding.COMPARISON)
        if node.op != "item":
            return None
        table = list(node.tables[0])
        if isinstance(first, Call) and first.op == "add":  # The first entry is for an unseen value.
            first, shift = first.operands
            if not (isinstance(shift, Const) and shift.value == 1):
                return None
        else:
            table.insert(0, math.nan)
        if (feature := self._category(first)) is None:
            return None
        pairs = zip(feature.categories or (), chain(table[1:], repeat(math.nan)), strict=False)
        values = say.listed(
            say("value_for", value=self._number(v), name=say.text(c)) for c, v in pairs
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
            terms = (f"{number_text(w)} × {part.at_least(Binding.ATOM)}" for w, part in pairs)
            return _Formula(" + ".join(terms), Binding.SUM)
        if op in _SIGNS:
            binding = Binding.PRODUCT if op in ("mul", "div") else Binding.SUM
            texts = [parts[0].at_least(binding), *(p.at_least(binding + 1) for p in parts[1:])]
            return _Formula(f" {_SIGNS[op]} ".join(texts), binding)
        if op == "neg":
            return _Formula(f"-{parts[0].at_least(Binding.ATOM)}", Binding.PRODUCT)
        if op in _TESTS or op == "is_missing":
            left, right = (part.at_least(Binding.SUM) for part in (parts[0], parts[-1]))
            words = say(_TESTS.get(op, "missing"), name=left, low=right, high=right, value=right)
            return _Formula(words, Binding.COMPARISON)
        if op in ("and", "or"):
            texts = [part.at_least(Binding.COMPARISON) for part in parts]
            return _Formula(f" {say(op)} ".join(texts), Binding.OR)
        if op == "not":
            return _Formula(say("negation", condition=parts[0].text), Binding.COMPARISON)
        if f"about_{op}" in say.phrases:
            self._glossary[say(f"about_{op}")] = None
        texts = [part.at_least(Binding.OR) for part in parts]
        lists = [", ".join(map(self._number, table)) for table in node.tables]
        texts += lists if op == "power" else [f"[{entries}]" for entries in lists]
        return _Formula(f"{op}({', '.join(texts)})")
