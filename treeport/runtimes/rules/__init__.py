"""Read printed rules back, and apply them as a careful reader would."""

import json
from pathlib import Path

from treeport.errors import InputError, UnsupportedError
from treeport.exporters.export import Export
from treeport.exporters.rules.choices import format_of_suffix
from treeport.exporters.rules.export import RulesExport
from treeport.files import read_bytes
from treeport.ir import Answers, Forest, Rows
from treeport.rules.thresholds import DIGITS
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.rules.applying import Reader, within_promise
from treeport.runtimes.rules.document import read_document
from treeport.runtimes.rules.pages import split_page
from treeport.runtimes.rules.printed import Printed
from treeport.runtimes.rules.sentences import read_sentences

_READABLE = ("text", "markdown", "json")


def read(path: Path) -> Export:
    _require_readable(format_of_suffix(path) or "text")
    try:
        return RulesExport(text=read_bytes(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Export the rules again.") from error


def open_runtime(export: Export, model: Forest, options: RunOptions) -> Runtime:
    _require_readable(export.settings.get("format", "text"))
    if export.text.lstrip().startswith("{"):
        return _RulesRuntime(read_document(export.text), model)
    return _RulesRuntime(read_sentences(split_page(export.text), model), model)


def _require_readable(name: str) -> None:
    if name not in _READABLE:
        raise UnsupportedError(
            f"Rules in the {name} format cannot be read back. Verify the same rules as text, "
            "Markdown or JSON: every format takes its conditions from one place."
        )


class _RulesRuntime(Runtime):
    engine = "a reading of the printed rules"

    def __init__(self, printed: Printed, model: Forest) -> None:
        self._printed, self._model = printed, model
        if unknown := printed.inputs() - set(model.feature_names):
            raise InputError(
                f'The rules test "{min(unknown)}", which is not a feature of the model. '
                "Check that they belong together. If the model lacks names, give it feature_names."
            )
        self.tolerance = 5 * 10.0**-DIGITS if printed.rounds_values else 0.0
        if printed.digits or printed.decimals:
            self.notes = (
                "Short thresholds: inputs were rounded to the precision that the rules state. "
                "To check every float64, export with exact=True (--exact).",
            )

    def listing(self, export: Export) -> str:
        """Each printed condition as a comparison, whatever the format and the language."""
        position = {name: k for k, name in enumerate(self._model.feature_names)}
        tests = {test for rules in self._printed.trees for rule in rules for test in rule.tests}
        return "\n".join(
            f"row[{position[test.column]}] = {json.dumps(value, ensure_ascii=False)}"
            for test in tests
            for value in (
                *(end.value for end in (test.low, test.high) if end),
                *(test.values or ()),
            )
            if test.column in position
        )

    def admit(self, rows: Rows) -> Rows:
        return within_promise(self._printed, self._model, rows)

    def run(self, rows: Rows) -> Answers:
        reader = Reader(self._printed, self._model, rows)
        answers = reader.answers()
        if undecided := int(reader.undecided.sum()):
            self.notes += (f"{undecided:,} rows meet no rule, or several where one must decide.",)
        return answers
