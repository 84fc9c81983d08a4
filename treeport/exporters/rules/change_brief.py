"""The page that says what changed between two models."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from treeport.arrays import Bools
from treeport.exporters.rules import figures, trust
from treeport.exporters.rules.briefs import Brief
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.document import Options
from treeport.exporters.rules.entries import Entry
from treeport.exporters.rules.json_format import rule_data
from treeport.exporters.rules.layout import Grid, Part, Tile
from treeport.exporters.rules.notes import reading_notes
from treeport.exporters.rules.phrasing import Naming
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.sheet import Sheet
from treeport.exporters.rules.target_change import TargetChange
from treeport.exporters.rules.wording import Wording
from treeport.ir import Value
from treeport.ir.file import fingerprint
from treeport.ir.target import Outcome
from treeport.rules.change import ModelComparison
from treeport.rules.change.inputs import only_in
from treeport.rules.summary import MIN_ROWS

FORMAT, VERSION = "treeport-change", 1
_MAX_VALUES_LISTED = 30
# If the rules find less than this share of the changed rows, the page says so.
_MOSTLY_FOUND = 0.6


class ChangeBrief(Brief):
    def __init__(self, comparison: ModelComparison, say: Wording, options: Options) -> None:
        self._comparison, self.say, self._options = comparison, say, options
        pairs = zip(comparison.moves, comparison.target_names, strict=True)
        self._naming = Naming([Outcome(moves.classes, name) for moves, name in pairs], (), say)
        positions = range(len(comparison.moves))
        self._targets = [TargetChange(comparison, self._naming, k) for k in positions]
        self._changed = int(comparison.is_changed.sum())
        names = say.listed(map(self._naming.target_name, positions))
        key = "change_title" if all(comparison.target_names) else "change_untitled"
        self.title, self.verdict = options.title or say(key, targets=names), self._verdict()

    def _verdict(self) -> str:
        comparison, say = self._comparison, self.say
        if not comparison.has_any_difference:
            return say("nothing_changed")
        slots = {
            "changed": figures.count(self._changed),
            "rows": figures.count(comparison.row_count),
            "share": figures.percent(self._changed / comparison.row_count),
        }
        if comparison.old.is_classifier:
            return say("rows_changed" if self._changed else "only_scores", **slots)
        tolerances = say.listed(figures.measure(moves.tolerance) for moves in comparison.moves)
        return say("rows_moved", tolerance=tolerances, **slots)

    @property
    def opening(self) -> list[str]:
        return self._targets[0].judgement() if self._comparison.has_any_difference else []

    @property
    def tiles(self) -> list[Tile]:
        say, count = self.say, self._comparison.row_count
        aside = say("of_rows", count=figures.count(self._changed), rows=figures.count(count))
        changed = Tile(say("changed_caption"), figures.percent(self._changed / count), aside)
        return [changed, *self._targets[0].tiles()]

    @property
    def parts(self) -> list[Part]:
        parts = [self._which_rows()] if self._changed else []
        if self._comparison.has_any_difference:
            parts += (part for target in self._targets for part in target.parts())
        return [*parts, self._inputs(), self._models()]

    @cached_property
    def _sheet(self) -> Sheet:
        return Sheet(self._comparison.findings, self.say, FORMATS["text"])

    def _groups(self) -> Iterator[tuple[Entry, Bools]]:
        """Each rule, with its rows."""
        for entry in self._sheet.entries:
            yield entry, self._comparison.rule_of_row == entry.rule.tree

    def _which_rows(self) -> Part:
        say, comparison, sheet = self.say, self._comparison, self._sheet
        if self._changed == comparison.row_count:
            return Part(say("which_rows"), [say("change_in_all")])
        if len(sheet.entries) == 1:
            key = "change_too_few" if comparison.row_count < MIN_ROWS else "change_everywhere"
            return Part(say("which_rows"), [say(key)])
        rows, found = list[list[str]](), []
        for entry, is_met in self._groups():
            count, changed = int(is_met.sum()), is_met & comparison.is_changed
            found.append(changed.sum() * entry.outcome.classes[0])
            rows.append(
                [
                    entry.rule.id,
                    f"\n{say('and')} ".join(entry.conditions),
                    figures.count(count),
                    figures.count(int(changed.sum())),
                    figures.percent(changed.sum() / count) if count else "-",
                    self._targets[0].typical_move(changed),
                ]
            )
        last = "mostly" if comparison.old.is_classifier else "mean_move"
        headings = [
            say(key) for key in ("rule", "if", "rows", "changed_rows", "changed_share", last)
        ]
        largest = found.index(max(found))
        table = Grid(headings, rows, word_columns=2, is_wordy=True, marked=[largest])
        sentences = list(self._about_rules(largest))
        return Part(say("which_rows"), sentences, table, reading_notes(sheet))

    def _about_rules(self, largest: int) -> Iterator[str]:
        """`largest` is the position of the rule that finds the most changed rows."""
        *entries, _default = self._sheet.entries
        is_exception = [not entry.outcome.classes[0] for entry in entries]
        yield self.say("change_rules")
        if any(is_exception):
            yield self.say("change_exceptions")
        if largest < len(entries) and any(is_exception[:largest]):
            conditions = self._sheet.sentence(entries[largest])
            yield self.say("change_largest", id=entries[largest].rule.id, conditions=conditions)
        scores = self._sheet.summarised and self._sheet.summarised.agreement
        if scores and (recall := scores.recall(1)) is not None:
            yield self.say(
                "change_found", rows=figures.count(scores.rows), **trust.found(scores, 1)
            )
            if recall < _MOSTLY_FOUND:
                yield self.say("change_scattered")

    def _listed(self, values: list[Value]) -> str:
        listed = self.say.listed(map(self.say.text, values[:_MAX_VALUES_LISTED]))
        more = figures.count(len(values[_MAX_VALUES_LISTED:]))
        return listed if more == "0" else self.say("and_more", listed=listed, count=more)

    @cached_property
    def _input_changes(self) -> dict[str, Any]:
        """By the key of its phrase: a list of names, or of values for each column."""
        added, dropped = list[Value](), []
        for moves, old in zip(self._comparison.moves, self._comparison.old.targets, strict=True):
            classes = moves.classes or ()
            added += classes[len(old.classes or ()) :]
            dropped += only_in(classes, [classes[place] for place in moves.new_places])
        return self._comparison.inputs._asdict() | {
            "classes_added": added,
            "classes_dropped": dropped,
        }

    def _inputs(self) -> Part:
        say, notes = self.say, []
        for key, found in self._input_changes.items():
            if isinstance(found, dict):
                notes += [
                    say(key, name=say.text(n), values=self._listed(v)) for n, v in found.items()
                ]
            elif found:
                notes.append(say(key, names=self._listed(found)))
        return Part(say("input_changes"), [] if notes else [say("same_inputs")], notes=notes)

    def _models(self) -> Part:
        say, comparison, table = self.say, self._comparison, self._options.data_name
        notes = [
            say.sentences(
                [
                    say(key, source=reworded(say, model.origin)),
                    say("fingerprint", digits=fingerprint(model)),
                ]
            )
            for key, model in (("old_model", comparison.old), ("new_model", comparison.new))
        ]
        rows = figures.count(comparison.row_count)
        notes.append(say("same_table" if table else "same_rows", rows=rows, table=table))
        return Part(say("what_was_compared"), [], notes=notes)

    def as_data(self) -> dict[str, Any]:
        comparison, sheet = self._comparison, self._sheet
        agreement = sheet.summarised and sheet.summarised.agreement
        models = {"old": comparison.old, "new": comparison.new}
        return {
            "format": FORMAT,
            "version": VERSION,
            "title": self.title,
            **{
                k: {"source": str(m.origin), "fingerprint": fingerprint(m)}
                for k, m in models.items()
            },
            "rows": comparison.row_count,
            "changed_rows": self._changed,
            "changed": self._changed / comparison.row_count,
            "any_difference": comparison.has_any_difference,
            **self._input_changes,
            "targets": [target.as_data() for target in self._targets],
            "definitions": sheet.definitions,
            "agreement": agreement and trust.as_data(agreement, (False, True)),
            # In JSON each condition says for itself where a missing value goes.
            "rules": [rule_data(self._exact_sheet, entry) for entry in self._exact_sheet.entries],
        }

    @cached_property
    def _exact_sheet(self) -> Sheet:
        return Sheet(self._comparison.findings, self.say, FORMATS["json"])
