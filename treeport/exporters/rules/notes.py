"""The notes under the rules. With them, the printed page decides every input."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

import numpy as np

from treeport.exporters.rules import figures
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.sheet import Sheet
from treeport.exporters.rules.wording import Wording
from treeport.ir import Coding
from treeport.ir.regions import CodeSet
from treeport.rules.thresholds import DIGITS, number_text

_MAX_EMPTY_RULES_NAMED = 100


def notes(document: Document, *, with_steps: bool = True) -> list[str]:
    return _notes(document, _evidence, with_steps)


def reading_notes(document: Document) -> list[str]:
    """The notes, except those on the evidence columns, which a picture lacks."""
    return _notes(document, _basis, with_steps=True)


def _notes(
    document: Document, on_evidence: Callable[[Sheet], Iterable[str]], with_steps: bool
) -> list[str]:
    """The steps are the computed columns and the arithmetic, which a page may show elsewhere."""
    steps = [*document.definitions, *document.arithmetic]  # These fill the glossary.
    glossary = document.steps.glossary() if document.steps else []
    return [
        *(steps if with_steps else ()),
        *_by_part(document, on_evidence),
        *glossary,
        *_answers(document),
        *_renamed(document),
        *_by_part(document, _inputs),
        *_precision(document),
    ]


def _by_part(document: Document, of_sheet: Callable[[Sheet], Iterable[str]]) -> Iterable[str]:
    """Collect each forest's notes. One that holds for all of them appears once."""
    said = [list(of_sheet(sheet)) for sheet in document.sheets]
    return dict.fromkeys(
        note if all(note in others for others in said) else document.in_part(position, note)
        for position, own in enumerate(said)
        for note in own
    )


def _inputs(sheet: Sheet) -> list[str]:
    return [*_codings(sheet), *_missing_and_unseen(sheet), *_zero_band(sheet)]


def _basis(sheet: Sheet) -> list[str]:
    """A note on which rows the figures were counted on."""
    if (tallies := sheet.findings.tallies) is None:
        return []
    key = "on_data" if tallies.from_data else "on_training"
    return [sheet.say(key, rows=figures.count(tallies.row_count))]


def about_empty_rules(sheet: Sheet) -> str:
    tallies = sheet.findings.tallies
    return sheet.say("empty_in_data" if tallies and tallies.from_data else "empty_in_training")


def about_risk(sheet: Sheet) -> list[str]:
    if (risk := sheet.risk) is None:
        return []
    say, outcome = sheet.say, sheet.naming.class_name(risk.positive)
    sentences = [say("about_positive_rate", outcome=outcome)] * (risk.true_rates is not None)
    if risk.predicted_rates is not None:
        is_share = sheet.is_summary and not sheet.are_segments
        sentences.append(
            say("about_agreed_rate" if is_share else "about_predicted_rate", outcome=outcome)
        )
    if overall := risk.overall:
        key = "about_captured" if risk.true_rates is not None else "about_predicted_captured"
        sentences.append(say(key, outcome=outcome, overall=figures.percent(overall)))
    return sentences


def _evidence(sheet: Sheet) -> Iterator[str]:
    say, tallies = sheet.say, sheet.findings.tallies
    if points := sheet.findings.points:
        yield say("about_scaled_points", start=number_text(round(points.base_scores[0], 2) + 0.0))
    yield from _basis(sheet)
    if tallies and tallies.has_shared_rows:
        yield say("shared_rows")
    if len(empty := sheet.empty_rules):
        ids = _runs(list(map(sheet.rule_id, empty[:_MAX_EMPTY_RULES_NAMED].tolist())))
        listed = say.listed(ids)
        if more := len(empty[_MAX_EMPTY_RULES_NAMED:]):
            listed = say("and_more", listed=listed, count=figures.count(more))
        yield say.sentences([say("empty_rules", ids=listed), about_empty_rules(sheet)])
    yield from about_risk(sheet)
    for key in ("coverage", "confidence", "mean", "probability", "agreement"):
        if key in sheet.figures:
            yield say(f"about_{key}")
    if tallies and tallies.is_weighted:
        yield say("weighted")


def _answers(document: Document) -> Iterator[str]:
    say, note = document.say, document.scorer.origin.note
    if note and not document.caveat:
        yield reworded(say, note)
    if document.lookups:
        yield say("lookups")
    if isinstance(document, Sheet) and not document.are_answers:
        yield from document.outcomes.arithmetic()
    if isinstance(document, Sheet) and "probabilities" in document.figures:
        labels = (label for target in document.outcomes.labels for label in target)
        yield say("class_order", classes=say.listed(labels))


def _renamed(document: Document) -> Iterator[str]:
    say, shown = document.say, document.naming.shown
    names = (document.scorer.features[index].name for index in document.used_features)
    pairs = [
        say("column", name=shown(n), column=say.text(n)) for n in names if shown(n) != say.text(n)
    ]
    if pairs:
        yield say("columns", pairs=say.listed(pairs))


def _codings(sheet: Sheet) -> Iterator[str]:
    say, phrasing = sheet.say, sheet.phrasing
    by_coding, by_range = defaultdict(list), defaultdict(list)
    for index in sheet.model.used_columns:
        column, name = sheet.model.columns[index], phrasing.name(index)
        if column.coding is not Coding.EXACT:
            by_coding[column.coding].append(name)
        if column.missing_range:
            by_range[column.missing_range].append(name)
    for coding, names in by_coding.items():
        yield say(coding.value, names=say.listed(names))
    for (low, high), names in by_range.items():
        ends = {"low": number_text(low), "high": number_text(high)}
        yield say("missing_range", names=say.listed(names), **ends)


def _missing_and_unseen(sheet: Sheet) -> Iterator[str]:
    say, phrasing = sheet.say, sheet.phrasing
    missing, unseen = defaultdict(list), defaultdict(list)
    entries = chain(*(section.entries for section in sheet.lookups), sheet.entries)
    for entry in entries if phrasing.gaps_in_notes or phrasing.unseen_in_notes else ():
        for clause in entry.clauses:
            if clause.missing and clause.column in phrasing.gaps_in_notes:
                missing[clause.column].append(entry.rule.id)
            if clause.column in phrasing.unseen_in_notes:
                allowed = entry.rule.region[clause.column]
                if isinstance(allowed, CodeSet) and allowed.unseen:
                    unseen[clause.column].append(entry.rule.id)
    if sheet.model.used_columns:
        yield say("missing_marked")
    for index in sorted({*missing, *phrasing.unseen_in_notes}):
        name, gap_rules = phrasing.name(index), missing.get(index)
        has_unseen = index in phrasing.unseen_in_notes
        are_alike = has_unseen and gap_rules == unseen[index]
        if gap_rules and not are_alike:
            yield say("missing_in", name=name, rules=_rules(say, gap_rules))
        if has_unseen:
            values = say.listed(map(say.text, sheet.model.columns[index].categories or ()))
            key = "missing_or_other_in" if are_alike else "other_in"
            yield say(key, name=name, values=values, rules=_rules(say, unseen[index]))


def _rules(say: Wording, ids: list[str]) -> str:
    key = "in_rules" if ids[1:] else "in_one_rule" if ids else "no_rules"
    return say(key, ids=say.listed(_runs(ids)))


def _runs(ids: list[str]) -> Iterator[str]:
    """1, 2, 3, 7 as "1-3" and "7"."""

    def run_of(pair: tuple[int, str]) -> int | str:
        position, name = pair
        return int(name) - position if name.isdigit() else name

    for _, pairs in groupby(enumerate(ids), run_of):
        run = [name for _, name in pairs]
        yield from [f"{run[0]}-{run[-1]}"] if run[2:] else run


def _zero_band(sheet: Sheet) -> Iterator[str]:
    if band := sheet.phrasing.thresholds.zero_band:
        yield sheet.say("zero_band", low=number_text(band[0]), high=number_text(band[1]))


def _precision(document: Document) -> Iterator[str]:
    say, shown, sheets = document.say, document.naming.shown, document.sheets
    if document.options.exact and sheets:
        yield say("in_full")
    decimals_of: dict[str, int | None] = {}
    for sheet in sheets:
        thresholds, columns = sheet.phrasing.thresholds, sheet.model.columns
        for index in sorted({*thresholds.decimals, *(index for index, _ in thresholds.upper)}):
            decimals_of[columns[index].name] = thresholds.decimals.get(index)

    def having(decimals: int | None) -> str:
        return say.listed(shown(name) for name, own in decimals_of.items() if own == decimals)

    for decimals in sorted({count for count in decimals_of.values() if count is not None}):
        step = np.format_float_positional(round(10.0**-decimals, decimals), trim="-")
        yield say("steps", names=having(decimals), step=step)
    if others := having(None):
        key = "digits" if sheets[0].findings.columns_with_gaps is None else "digits_and_data"
        yield say(key, names=others, digits=DIGITS)
    inputs = set(document.scorer.feature_names)
    if computed := [shown(n) for n, own in decimals_of.items() if own is None and n not in inputs]:
        yield say("computed_thresholds", names=say.listed(computed))
    if sheets and (outcomes := sheets[0].outcomes).are_rounded:
        yield say("rounded" if outcomes.are_answers else "rounded_scores", digits=DIGITS)
