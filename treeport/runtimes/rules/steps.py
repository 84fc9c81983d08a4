"""Parse a whole page: its computed columns, each forest's rules, and the arithmetic after them."""

from treeport.errors import InputError, InvalidModelError
from treeport.exporters.rules.wording import unquote
from treeport.ir import Output, Role, Scorer, Value
from treeport.runtimes.rules.formulas import FormulaParser
from treeport.runtimes.rules.pages import Page
from treeport.runtimes.rules.printed import PrintedModel
from treeport.runtimes.rules.sentences import AGGREGATIONS, DataDictionary, ForestParser

# "{name} is {formula}" fits all the others too, so it comes last.
_STEPS = (
    "in_member",
    *AGGREGATIONS,
    "stands_for",
    "probability_is",
    "answer_is",
    "test_definition",
    "definition",
)


def read_page(page: Page, model: Scorer) -> PrintedModel:
    """The model is used only for the types of its columns and labels, like a data dictionary."""
    try:
        printed = _PageParser(page, model).parse()
        printed.check()
    except (ValueError, LookupError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        reason = error.args[0] if not isinstance(error, InvalidModelError | LookupError) else error
        raise InputError(
            f"Cannot read these rules: {reason}. If they were edited, or are of another model, "
            "export them again."
        ) from error
    return printed


class _PageParser:
    def __init__(self, page: Page, model: Scorer) -> None:
        self._page, self._dictionary = page, DataDictionary(page, model)
        self._grammar, self._column = self._dictionary.grammar, self._dictionary.column
        notes = (self._grammar.match_outside("about_code", text) for text in page.sentences)
        codes = {self._column(note["name"]): note["values"] for note in notes if note}
        self._formulas = FormulaParser(self._grammar, self._dictionary.inputs, self._column, codes)
        self._printed = PrintedModel([])
        self._sums: dict[str, str] = {}
        """For each member's number, the sentence on how its trees are put together."""
        self._probabilities: list[tuple[str, Output]] = []
        """Those of the target whose answer comes next, each with its outcome's name."""

    def parse(self) -> PrintedModel:
        for sentence in (*self._page.definitions, *self._page.arithmetic):
            self._step(sentence)
        if self._page.arithmetic:
            parsers = [
                ForestParser(self._member(number), self._dictionary, is_member=True)
                for number in self._sums
            ]
        else:
            parsers = [ForestParser(self._page, self._dictionary)]
        self._printed.forests = [parser.parse() for parser in parsers]
        return self._printed

    def _step(self, sentence: str) -> None:
        matches = ((key, self._grammar.match_outside(key, sentence)) for key in _STEPS)
        key, slots = next(((key, slots) for key, slots in matches if slots), ("", {}))
        printed, parse = self._printed, self._formulas.parse
        if key == "in_member":
            self._sums[slots["number"]] = slots["heading"]
        elif key in AGGREGATIONS:  # The only member has no number.
            self._sums["1"] = sentence
        elif key == "stands_for":
            name, values = self._column(slots["name"]), self._formulas.numbered(slots["values"])
            printed.categories[name] = tuple(map(unquote, values))
            self._dictionary.text_columns.add(name)
        elif key in ("definition", "test_definition"):
            printed.definitions[self._column(slots["name"])] = parse(slots["formula"])
        elif key == "probability_is":
            output = Output(Role.PROBABILITY, parse(slots["formula"]))
            self._probabilities.append((slots["outcome"], output))
        elif key == "answer_is":
            self._answer(slots["formula"])
        else:
            raise ValueError(f'"{sentence}" is not a step')

    def _answer(self, formula: str) -> None:
        outputs, dictionary = self._printed.outputs, self._dictionary
        if not self._probabilities:
            outputs.append(Output(Role.PREDICTION, self._formulas.parse(formula)))
            return
        position, texts = sum(output.role is Role.PREDICTION for output in outputs), list[str]()
        value = self._formulas.label(formula, texts)
        labels = tuple(dictionary.label(position, text) for text in texts)
        outputs.append(Output(Role.PREDICTION, value, _of_one_kind(labels)))
        places = {label: k for k, label in enumerate(dictionary.classes(position))}

        def place(pair: tuple[str, Output]) -> int:
            named = self._grammar.match("equals", pair[0]) or {"value": pair[0]}
            return places.get(dictionary.label(position, named["value"]), -1)

        is_known = all(place(pair) >= 0 for pair in self._probabilities)
        ordered = sorted(self._probabilities, key=place) if is_known else self._probabilities
        outputs += (output for _, output in ordered)
        self._probabilities = []

    def _member(self, number: str) -> Page:
        """A page with one member's tables, its own notes, and those that all members share."""

        def own(text: str) -> str | None:
            slots = self._grammar.match_outside("in_member", text)
            return (
                text if slots is None else slots["heading"] if slots["number"] == number else None
            )

        tables = [
            table._replace(heading=heading)
            for table in self._page.tables
            if (heading := own(table.heading))
        ]
        sentences = [self._sums[number], *filter(None, map(own, self._page.sentences))]
        return self._page._replace(sentences=sentences, tables=tables)


def _of_one_kind(labels: tuple[Value, ...]) -> tuple[Value, ...]:
    """A label that the model lacks is text, which cannot be listed beside numbers."""
    return tuple(map(str, labels)) if any(isinstance(label, str) for label in labels) else labels
