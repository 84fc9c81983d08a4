"""One page of evidence that an export is its model, for a reviewer to sign."""

import platform
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from treeport import __version__
from treeport.exporters.rules import figures
from treeport.exporters.rules.briefs import Brief, brief_format, render_brief
from treeport.exporters.rules.layout import Grid, Part, Tile
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.wording import Wording, load_wording, one_line
from treeport.ir import Feature
from treeport.ir.file import fingerprint
from treeport.ir.regions import CodeSet, anything
from treeport.roundtrip.checked import Checked
from treeport.rules.missing_values import Treatment, treatment
from treeport.rules.programs import used_features

if TYPE_CHECKING:
    from treeport.roundtrip.report import Report

FORMAT, VERSION = "treeport-evidence", 1
_TARGET_NAMES = {"sql": "SQL", "onnx": "ONNX", "csharp": "C#", "javascript": "JavaScript"}


def evidence_text(
    report: "Report", checked: Checked, path: Path, language: str, title: str | None
) -> str:
    """In the format that the path's suffix names."""
    brief = _EvidenceBrief(report, checked, load_wording(language), one_line(title, "title"))
    return render_brief(brief, brief_format(path))


class _Gaps(NamedTuple):
    """How the model treats missing or unseen values in a group of columns."""

    columns: list[str]
    unseen: bool
    treatment: Treatment
    fewest_rows: int
    """The smallest number of checked rows with such a value, over these columns."""


class _EvidenceBrief(Brief):
    is_signed = True

    def __init__(self, report: "Report", checked: Checked, say: Wording, title: str | None) -> None:
        self._report, self._checked, self.say = report, checked, say
        kind = _TARGET_NAMES.get(report.target, report.target.capitalize())
        kind = say("rules_target") if report.target == "rules" else kind
        files = [d.file for d in checked.digests if d.of == "export" and d.file]
        export = files[0] if files else say("the_export", target=kind)
        self.title = title or say("evidence_title", export=export)
        self.tone = "good" if report.ok else "bad"
        self.verdict = say(
            "check_passed" if report.ok else "check_faulted" if checked.faults else "check_failed",
            rows=figures.count(report.rows),
            wrong=figures.count(report.mismatches),
        )
        self._kind = kind
        self._engine, self._source = (
            reworded(say, n) for n in (report.engine, report.compared_with)
        )

    @property
    def opening(self) -> list[str]:
        say, report, checked = self.say, self._report, self._checked
        key = "ran_against_source" if checked.has_source else "ran_against_treeport"
        sentences = [reworded(say, fault) for fault in checked.faults]
        sentences.append(say(key, target=self._kind, engine=self._engine, source=self._source))
        sentences += [say("was_sampled")] * report.sampled
        sentences += [] if checked.has_scores else [say("labels_only")]
        return [*sentences, say("evidence_scope")]

    @property
    def tiles(self) -> list[Tile]:
        say, report, count = self.say, self._report, figures.count
        own = say("own_rows", count=count(self._checked.data_rows))
        leaves = say("of_rows", count=count(report.leaves_covered), rows=count(report.leaves))
        allowed = say("allowed", tolerance=f"{report.tolerance:.2g}")
        tiles = [
            Tile(say("rows_checked"), count(report.rows), own * bool(self._checked.data_rows)),
            Tile(say("rows_wrong"), count(report.mismatches)),
            Tile(say("leaves_reached"), figures.percent(report.leaf_coverage), leaves),
        ]
        error = Tile(say("largest_error"), f"{report.max_error:.2g}", allowed)
        return [*tiles, error] if self._checked.has_scores else tiles

    @property
    def parts(self) -> list[Part]:
        return [*self._mismatches(), self._identity(), self._probes(), *self._gap_table()]

    def _mismatches(self) -> Iterator[Part]:
        say = self.say
        dates = {feature.name for feature in self._checked.model.features if feature.is_date}
        answer_names = {key: say(f"example_{key}") for key in ("prediction", "probabilities")}

        def named(name: str, value: Any, is_date: bool = False) -> str:
            if value is None:
                return say("named", name=name, value=say("gap"))
            return say("named", name=name, value=(is_date and figures.date(value)) or repr(value))

        def inputs(row: dict[str, Any]) -> str:
            return say.listed(named(say.text(n), v, n in dates) for n, v in row.items())

        def answer(outputs: dict[str, Any]) -> str:
            return say.listed(
                named(answer_names.get(n, say.text(n)), v) for n, v in outputs.items()
            )

        rows = [
            [str(number), inputs(example.row), answer(example.expected), answer(example.actual)]
            for number, example in enumerate(self._report.examples, start=1)
        ]
        if rows:
            headings = ["", *map(say, ("example_row", "example_expected", "example_actual"))]
            yield Part(say("first_mismatches"), [], Grid(headings, rows, 4, is_wordy=True))

    def _versions(self) -> dict[str, str]:
        return {
            "treeport": __version__,
            "Python": platform.python_version(),
            "numpy": np.__version__,
            platform.system(): platform.machine(),
        }

    def _identity(self) -> Part:
        say, checked = self.say, self._checked
        digits, notes = fingerprint(checked.scored), [say("about_fingerprint")]
        if checked.export_fingerprint not in (None, digits):
            notes.insert(0, say("other_fingerprint", digits=checked.export_fingerprint))
        rows = [
            [say("evidence_model"), reworded(say, checked.model.origin)],
            [say("evidence_fingerprint"), digits],
            *(
                [say(f"{d.of}_digest", file=d.file or say("in_memory")), d.sha256]
                for d in checked.digests
            ),
            [say("evidence_engine"), self._engine],
            [say("evidence_source"), self._source],
            [say("evidence_versions"), say.listed(map(" ".join, self._versions().items()))],
            [say("evidence_time"), checked.time],
        ]
        table = Grid([], rows, 2, is_wordy=True)
        return Part(say("what_was_checked"), [], table, notes)

    def _probes(self) -> Part:
        say, report, count = self.say, self._report, figures.count
        checked, sentences = self._checked, [say("about_probes")]
        if checked.data_rows:
            sentences.append(say("and_own_rows", count=count(checked.data_rows)))
        covered = count(report.leaves_covered)
        sentences.append(say("leaves_sentence", count=covered, leaves=count(report.leaves)))
        if checked.has_scores:
            error, tolerance = f"{report.max_error:.2g}", f"{report.tolerance:.2g}"
            sentences.append(say("error_sentence", error=error, tolerance=tolerance))
        excused = {"near_ties": report.near_ties, "near_thresholds": report.near_thresholds}
        notes = [say(key, count=count(rows)) for key, rows in excused.items() if rows]
        notes += (reworded(say, note) for note in report.notes if note not in checked.faults)
        return Part(say("what_was_probed"), sentences, None, notes)

    @cached_property
    def _gaps(self) -> list[_Gaps]:
        """Columns that are treated alike share an entry."""
        checked, groups = self._checked, dict[tuple[bool, Treatment], list[int]]()
        for index in used_features(checked.model):
            for unseen in (False, True)[: 1 + _can_be_unseen(checked.model.features[index])]:
                found = treatment(checked.model, index, checked.sample, unseen=unseen)
                groups.setdefault((unseen, found), []).append(index)
        return [
            _Gaps(
                [checked.model.features[index].name for index in indices],
                unseen,
                found,
                min((checked.unseen_rows if unseen else checked.missing_rows)[k] for k in indices),
            )
            for (unseen, found), indices in sorted(groups.items(), key=lambda pair: pair[0][0])
        ]

    def _what_happens(self, found: Treatment, unseen: bool) -> str:
        slots = {k: self.say.text(v) for k, v in found._asdict().items() if v is not None}
        key = "unseen_own_way" if unseen and found.kind == "own_way" else f"gap_{found.kind}"
        if found.kind == "like_range":
            key = "_".join(["gap_like", *(end for end in ("low", "high") if end in slots)])
        return self.say(key, **slots)

    def _gap_table(self) -> Iterator[Part]:
        say, rows = self.say, []
        for columns, unseen, found, fewest in self._gaps:
            count = figures.count(fewest)
            rows.append(
                [
                    say("unseen_value" if unseen else "missing_value"),
                    say.listed(map(say.text, columns)),
                    self._what_happens(found, unseen),
                    say("at_least_each", count=count) if columns[1:] and fewest else count,
                ]
            )
        ranges: dict[tuple[float, float], dict[str, None]] = {}
        for feature in (f for forest in self._checked.model.forests for f in forest.features):
            if feature.missing_range:
                ranges.setdefault(feature.missing_range, {})[say.text(feature.name)] = None
        notes = [
            say("missing_range", low=f"{low:.6g}", high=f"{high:.6g}", names=say.listed(names))
            for (low, high), names in ranges.items()
        ]
        if rows:
            headings = list(map(say, ("gap_value", "gap_columns", "gap_treatment", "rows_checked")))
            table = Grid(headings, rows, 3, is_wordy=True)
            yield Part(say("gaps"), [say("about_gaps")], table, notes)

    def as_data(self) -> dict[str, Any]:
        checked = self._checked
        return {
            "format": FORMAT,
            "version": VERSION,
            **self._report.to_dict(),
            "time": checked.time,
            "source": str(checked.model.origin),
            "fingerprint": fingerprint(checked.scored),
            "export_fingerprint": checked.export_fingerprint,
            "digests": [digest._asdict() for digest in checked.digests],
            "versions": self._versions(),
            "data_rows": checked.data_rows,
            "gaps": [
                gaps._asdict() | {"treatment": gaps.treatment._asdict()} for gaps in self._gaps
            ],
        }


def _can_be_unseen(feature: Feature) -> bool:
    return isinstance(allowed := anything(feature), CodeSet) and allowed.unseen
