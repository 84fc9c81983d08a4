"""Read printed rules back, and apply them as a careful reader would."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from treeport.arrays import Bools
from treeport.errors import InputError, UnsupportedError
from treeport.exporters.export import Export
from treeport.exporters.rules.choices import format_of_suffix
from treeport.exporters.rules.export import RulesExport
from treeport.files import read_bytes
from treeport.ir import Answers, Let, Program, Rows, Scorer
from treeport.rules.programs import Outline
from treeport.rules.thresholds import DIGITS
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.rules.applying import rounded
from treeport.runtimes.rules.computing import Worksheet
from treeport.runtimes.rules.document import read_document
from treeport.runtimes.rules.pages import split_page
from treeport.runtimes.rules.printed import PrintedModel
from treeport.runtimes.rules.steps import read_page

_READABLE = ("text", "markdown", "json")
_ROUNDING = 1e-12


def read(path: Path) -> Export:
    _require_readable(format_of_suffix(path) or "text")
    try:
        return RulesExport(text=read_bytes(path).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Export the rules again.") from error


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    _require_readable(export.settings.get("format", "text"))
    if export.text.lstrip().startswith("{"):
        return _RulesRuntime(read_document(export.text), model)
    return _RulesRuntime(read_page(split_page(export.text), model), model)


def _require_readable(name: str) -> None:
    if name not in _READABLE:
        raise UnsupportedError(
            f"Rules in the {name} format cannot be read back. Verify the same rules as text, "
            "Markdown or JSON: every format takes its conditions from one place."
        )


class _RulesRuntime(Runtime):
    engine = "a reading of the printed rules"

    def __init__(self, printed: PrintedModel, model: Scorer) -> None:
        self._printed, self._model, forests = printed, model, printed.forests
        if unknown := printed.inputs() - set(model.feature_names):
            raise InputError(
                f'The rules test "{min(unknown)}", which is not a feature of the model. '
                "Check that they belong together. If the model lacks names, give it feature_names."
            )
        if texts := printed.formula_inputs() & {f.name for f in model.features if f.is_text}:
            raise InputError(
                f'The rules compute with "{min(texts)}", which the model takes as text. '
                "Check that they belong together."
            )
        self.tolerance = 5 * 10.0**-DIGITS * any(forest.rounds_values for forest in forests)
        self._is_short = any(forest.digits or forest.decimals for forest in forests)
        self._moved_rows = 0

    def listing(self, export: Export) -> str:
        """Each printed condition as a comparison, whatever the format and the language."""
        position = {name: k for k, name in enumerate(self._model.feature_names)}
        trees = (rules for forest in self._printed.forests for rules in forest.trees)
        tests = {test for rules in trees for rule in rules for test in rule.tests}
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
        rows = rounded(self._printed.forests, self._model, rows)
        if not (self._is_short and self._printed.computed()):
            return rows
        is_near = self._are_near_thresholds(rows)
        if not is_near.any():
            return rows
        # Coarser inputs move the computed value clear of the threshold, and keep its leaf in reach.
        moved = rounded(self._printed.forests, self._model, rows.take(is_near), DIGITS - 2)
        self._moved_rows += int(is_near.sum())
        return Rows.concatenate(
            [rows.take(~is_near), moved.take(~self._are_near_thresholds(moved))]
        )

    def _are_near_thresholds(self, rows: Rows) -> Bools:
        return self._worksheet(rows).round_to_a_threshold(set(self._model.feature_names))

    def _worksheet(self, rows: Rows) -> Worksheet:
        return Worksheet(self._printed, self._model, rows)

    def run(self, rows: Rows) -> Answers:
        worksheet = self._worksheet(rows)
        answers = worksheet.answers()
        self.faults = tuple(self._wrong_definitions(worksheet, rows))
        self.notes = tuple(self._notes(int(worksheet.undecided.sum())))
        return answers

    def _wrong_definitions(self, worksheet: Worksheet, rows: Rows) -> Iterator[str]:
        """Compare computed columns by value, since short thresholds can hide a small error."""
        if not isinstance(model := self._model, Program):
            return
        printed = worksheet.tested_definitions()
        for value, name in Outline(model).names.items():
            # A column that comes from other trees would also differ if their rules were wrong.
            if name in printed and all(isinstance(s, Let) for s in model.steps_for([value])):
                own = model.evaluate(rows, [value])[:, 0]
                if not np.allclose(printed[name], own, rtol=_ROUNDING, atol=0, equal_nan=True):
                    yield f'The rules do not compute "{name}" as the model does.'

    def _notes(self, undecided_rows: int) -> Iterator[str]:
        if self._is_short:
            yield (
                "Short thresholds: inputs were rounded to the precision that the rules state. "
                "To check every float64, export with exact=True (--exact)."
            )
        if self._moved_rows:
            yield (
                f"{self._moved_rows:,} rows were rounded further or left out, because a computed "
                "value rounds to one of the short thresholds."
            )
        if undecided_rows:
            yield f"{undecided_rows:,} rows meet no rule, or several where one must decide."
