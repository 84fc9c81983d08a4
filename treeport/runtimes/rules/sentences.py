"""Parse the conditions, outcomes and notes of a page."""

import math
import re
from collections.abc import Iterator

from treeport.errors import UnsupportedError
from treeport.exporters.rules.phrasing import RANGE_PHRASES
from treeport.exporters.rules.wording import QUOTED, unquote
from treeport.ir import Aggregation, Coding, Cut, Link, LinkKind, Scorer, Target, Value
from treeport.rules.thresholds import Bound
from treeport.runtimes.rules.grammar import NUMBER, Grammar, category, leading_number, split
from treeport.runtimes.rules.pages import Page, PrintedTable
from treeport.runtimes.rules.printed import (
    ONLY_SOME_RULES,
    PrintedForest,
    PrintedRule,
    Scoring,
    Test,
)

_FORMULA = re.compile(
    rf"(?:(?:(?P<factor>{NUMBER}) × )?(?P<kind>[a-z_]*)\()?"
    rf"(?:(?P<scale>{NUMBER}) × )?z\)?(?: (?P<offset>{NUMBER}))?"
)
_TERM = re.compile(rf" ({NUMBER}) × ({QUOTED}|[^×]+?)(?= {NUMBER} × |$)")
AGGREGATIONS = {
    "sum": Aggregation.SUM,
    "average": Aggregation.MEAN,
    "median": Aggregation.WEIGHTED_MEDIAN,
    "first_match": Aggregation.FIRST_MATCH,
}
_CATEGORY_PHRASES = {"none_of": True, "one_of": False, "not_equal": True, "equal": False}


def notes_in(grammar: Grammar, sentences: list[str], *keys: str) -> Iterator[dict[str, str]]:
    """The slots of each sentence that is one of these phrases, and the phrase's "key"."""
    for sentence in sentences:
        for key in keys:
            if (slots := grammar.match(key, sentence)) is not None:
                yield slots | {"key": key}
                break


class DataDictionary:
    """The types of the columns and labels, and the page's names for them."""

    def __init__(self, page: Page, model: Scorer) -> None:
        self.grammar, self.model = Grammar(page.wording), model
        self.inputs = {feature.name: feature for feature in model.features}
        self.text_columns = {feature.name for feature in model.features if feature.is_text}
        self._columns = {
            unquote(pair["name"]): unquote(pair["column"])
            for note in notes_in(self.grammar, page.sentences, "columns")
            for item in self.grammar.items(note["pairs"])
            for pair in [self.grammar.slots("column", item)]
        }

    def column(self, name: str) -> str:
        return self._columns.get(unquote(name), unquote(name))

    def classes(self, position: int) -> tuple[Value, ...]:
        return self.model.targets[min(position, len(self.model.targets) - 1)].classes or ()

    def label(self, position: int, text: str) -> Value:
        """The label as the model spells it. An unknown one stays text, and is a mismatch."""
        printed = self.grammar.wording.text
        return next(
            (c for c in self.classes(position) if unquote(printed(c)) == unquote(text)), text
        )


class ForestParser:
    def __init__(self, page: Page, dictionary: DataDictionary, *, is_member: bool = False) -> None:
        """A member's scores go into formulas, so no note turns them into an answer."""
        self._page, self._grammar, self._is_member = page, dictionary.grammar, is_member
        self._dictionary = dictionary
        self._column, self._label = dictionary.column, dictionary.label
        self._slots = dictionary.grammar.slots
        self._codings = {
            column: Coding(note["key"])
            for note in self._notes("truncate", "floor32")
            for column in self._column_list(note["names"])
        }
        self._missing_in = {
            self._column(note["name"]): self._ids(note["rules"])
            for note in self._notes("missing_or_other_in", "missing_in")
        }
        self._other_in = {
            column: (self._values(column, note["values"]), self._ids(note["rules"]))
            for note in self._notes("missing_or_other_in", "other_in")
            for column in [self._column(note["name"])]
        }
        self._tests: dict[str, Test] = {}
        self._scores: dict[str, int] = {}

    def _notes(self, *keys: str) -> Iterator[dict[str, str]]:
        return notes_in(self._grammar, self._page.sentences, *keys)

    def _says(self, *keys: str) -> bool:
        return next(self._notes(*keys), None) is not None

    def _column_list(self, names: str) -> list[str]:
        return list(map(self._column, self._grammar.items(names)))

    def _ids(self, text: str) -> set[str]:
        ids: set[str] = set()
        count = sum(len(table.rows) for table in self._page.tables)
        for first, last in re.findall(r"(L?\d+(?:\.\d+)?)(?:-(\d+))?", text):
            run = range(int(first), int(last) + 1)[:count] if last else ()
            ids.update(map(str, run), [first])
        return ids

    def parse(self) -> PrintedForest:
        if self._says("selection"):
            raise UnsupportedError(ONLY_SOME_RULES)
        printed = PrintedForest(is_ordered=self._says("ordered"), scoring=self._scoring())
        self._read_input_notes(printed)
        for table in self._page.tables:
            if lookup := self._grammar.match("lookup", table.heading):
                rules = [PrintedRule(self._if(row), {0: float(row[2])}) for row in table.rows]
                printed.lookups[unquote(lookup["name"])] = rules
            elif printed.scoring:
                printed.trees.append([self._score_rule(row) for row in table.rows])
                if weighted := self._grammar.match("weighted_tree", table.heading):
                    printed.scoring.weights.append(float(weighted["weight"]))
            else:
                printed.trees.append([self._answer_rule(table, row) for row in table.rows])
        return printed

    def _read_input_notes(self, printed: PrintedForest) -> None:
        printed.codings = self._codings
        for note in self._notes("missing_range"):
            ends = (float(note["low"]), float(note["high"]))
            printed.missing_ranges |= dict.fromkeys(self._column_list(note["names"]), ends)
        for note in self._notes("zero_band"):
            printed.zero_band = (float(note["low"]), float(note["high"]))
        for note in self._notes("steps"):
            decimals = round(-math.log10(float(note["step"])))
            printed.decimals |= dict.fromkeys(self._column_list(note["names"]), decimals)
        for note in self._notes("digits", "digits_and_data"):
            printed.digits = int(note["digits"])
        printed.rounds_values = self._says("rounded")

    # Conditions

    def _if(self, row: list[str]) -> list[Test]:
        rule, conditions, say = row[0], row[1], self._page.wording
        if conditions in (say("always"), say("otherwise")):
            return []
        tests = []
        for condition in split(conditions, f" {say('and')} "):
            if condition not in self._tests:
                self._tests[condition] = self._test(condition)
            test = self._tests[condition]
            if rule in self._missing_in.get(test.column, ()):
                test = test._replace(missing=True)
            if test.column in self._other_in and test.values is not None:
                known, rules = self._other_in[test.column]
                test = test._replace(known=known, unknown=rule in rules)
            tests.append(test)
        return tests

    def _test(self, condition: str) -> Test:
        match = self._grammar.match
        if slots := match("missing", condition):
            return Test(self._column(slots["name"]), missing=True, present=False)
        if slots := match("present", condition):
            return Test(self._column(slots["name"]))
        marked = match("or_missing", condition)
        words = marked["condition"] if marked else condition
        if test := self._category_test(words) or self._range_test(words):
            return test._replace(missing=bool(marked))
        raise ValueError(f'"{condition}" is not a condition on a column of the model')

    def _is_categorical(self, column: str) -> bool:
        feature = self._dictionary.inputs.get(column)
        is_listed = column in self._codings or column in self._dictionary.text_columns
        return is_listed or bool(feature and feature.is_categorical)

    def _category_test(self, words: str) -> Test | None:
        for key, negated in _CATEGORY_PHRASES.items():
            slots = self._grammar.match(key, words)
            if slots and self._is_categorical(column := self._column(slots["name"])):
                values = self._values(column, slots.get("values") or slots["value"])
                return Test(column, values=values, negated=negated)
        return None

    def _range_test(self, words: str) -> Test | None:
        for ends, key in RANGE_PHRASES.items():
            slots = self._grammar.match(key, words)
            if slots and not self._is_categorical(column := self._column(slots["name"])):
                low, high = (
                    None if inclusive is None else Bound(leading_number(slots[slot]), inclusive)
                    for slot, inclusive in zip(("low", "high"), ends, strict=True)
                )
                return Test(column, low=low, high=high)
        slots = self._grammar.match("equal", words)
        if slots and re.match(NUMBER, slots["value"]):
            bound = Bound(leading_number(slots["value"]), True)
            return Test(self._column(slots["name"]), low=bound, high=bound)
        return None

    def _values(self, column: str, text: str) -> frozenset[Value]:
        is_text = column in self._dictionary.text_columns
        return frozenset(category(name, is_text) for name in self._grammar.names(text))

    # Outcomes

    def _answer_rule(self, table: PrintedTable, row: list[str]) -> PrintedRule:
        items = self._grammar.items(row[2])
        if items[1:]:
            items = [self._slots("named", item)["value"] for item in items]
        if not self._dictionary.model.is_classifier:
            return PrintedRule(self._if(row), dict(enumerate(map(leading_number, items))))
        heading, numbers = self._page.wording("probabilities"), []
        if heading in table.columns:
            numbers = self._grammar.items(row[table.columns.index(heading)])
        labels = tuple(self._label(position, text) for position, text in enumerate(items))
        return PrintedRule(self._if(row), dict(enumerate(map(float, numbers))), labels)

    def _score_rule(self, row: list[str]) -> PrintedRule:
        if linear := self._grammar.match("linear", row[2]):
            intercept = linear["terms"].partition(" ")[0]
            found = _TERM.findall(linear["terms"].removeprefix(intercept))
            terms = tuple((self._column(name), float(factor)) for factor, name in found)
            numbers = {self._scores[linear["name"]]: float(linear["signed"])}
            return PrintedRule(self._if(row), numbers, (), float(intercept), terms)
        amounts = self._amounts(row[2])
        return PrintedRule(self._if(row), {self._scores[n]: v for n, v in amounts.items()})

    def _amounts(self, text: str) -> dict[str, float]:
        amounts = (self._slots("amount", item) for item in self._grammar.items(text))
        return {amount["name"]: float(amount["signed"]) for amount in amounts}

    def _scoring(self) -> Scoring | None:
        if (note := next(self._notes(*AGGREGATIONS), None)) is None:
            return None
        if "amounts" in note:
            start = self._amounts(note["amounts"])
        else:
            start = dict.fromkeys(self._grammar.items(note.get("names") or note["name"]), 0.0)
        self._scores = {name: position for position, name in enumerate(start)}
        decisions = self._notes("cut_above", "cut_from", "highest")
        links = self._notes("value_link", "binary_link", "class_link")
        targets = [self._target(k, link, decisions) for k, link in enumerate(links)]
        return Scoring(
            AGGREGATIONS[note["key"]],
            list(start.values()),
            float(note.get("divisor", 1)),
            targets=[Target()] * len(start) if self._is_member else targets,
            names=list(map(self._column, start)) if self._is_member else [],
            sorts=self._says("sorted"),
        )

    def _target(
        self, position: int, note: dict[str, str], decisions: Iterator[dict[str, str]]
    ) -> Target:
        parts = _FORMULA.fullmatch(note["formula"])
        if parts is None:
            raise ValueError(f'"{note["formula"]}" is not a formula')
        numbers = {k: float(parts[k]) for k in ("scale", "factor", "offset") if parts[k]}
        link = Link(LinkKind(parts["kind"] or LinkKind.IDENTITY), **numbers)
        if note["key"] == "value_link":
            return Target(link=link)
        is_binary = note["key"] == "binary_link"
        texts = (
            [note["first"], note["second"]] if is_binary else self._grammar.items(note["classes"])
        )
        if (decision := next(decisions, None)) is None:
            raise ValueError("no note says which class to predict")
        cut = None
        if decision["key"] != "highest":
            inclusive = decision["key"] == "cut_from"
            cut = Cut(float(decision["number"]), inclusive, texts.index(decision["winner"]))
        classes = tuple(self._label(position, text) for text in texts)
        return Target(classes, 1 if is_binary else len(classes), link, cut)
