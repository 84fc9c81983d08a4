"""The figures at the top of a report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from treeport.exporters.rules import figures, trust
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.layout import Bar, Grid, Part, Tile
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.picture import Picture
from treeport.learn.performance import ClassScores
from treeport.rules.evidence import Tallies
from treeport.rules.importance import importance
from treeport.rules.risk import rarer_class


def warnings(sheet: Document) -> list[str]:
    if sheet.measured:
        return trust.warning(sheet.naming, sheet.measured[0].scores)
    return [] if sheet.caveat else [sheet.say("unmeasured")]


def headline_figures(sheet: Document) -> list[Tile]:
    """The tiles at the top of a report: accuracy or fidelity, then sizes."""
    say, counts = sheet.say, dict[str, float](rule_count=sheet.rule_count)
    if not sheet.are_answers:
        counts["tree_count"] = sum(len(own.model.trees) for own in sheet.sheets)
    counts["column_count"] = len(sheet.used_features)
    if tallies := next((own.findings.tallies for own in sheet.sheets), None):
        counts["rows"] = tallies.row_count
    sizes = [Tile(say(key), figures.count(count)) for key, count in counts.items()]
    return [*_fidelity_tiles(sheet), *_accuracy_tiles(sheet), *sizes]


def _fidelity_tiles(sheet: Document) -> Iterator[Tile]:
    if sheet.summarised is None:
        return
    say, scores = sheet.say, sheet.summarised.agreement
    aside = "" if scores is None else trust.baseline(sheet.naming, scores)
    if sheet.are_segments or not sheet.scorer.is_classifier:
        aside = say("fixed_aside")
    yield Tile(say("fidelity"), figures.percent(sheet.fidelity), aside)
    if scores is not None:
        yield from _found_tile(sheet, scores, "finds_models_caption")


def _accuracy_tiles(sheet: Document) -> Iterator[Tile]:
    say = sheet.say
    for position, (basis, scores, _) in enumerate(sheet.measured):
        if isinstance(scores, ClassScores):
            caption, figure = say(f"{basis}_accuracy"), figures.percent(scores.accuracy)
            aside = trust.baseline(sheet.naming, scores)
        else:
            caption, figure = say(f"fit_{basis}_caption"), f"{scores.r_squared:.3f}"
            aside = say("fit_aside")
        yield Tile(caption, figure, say("flattered_aside") if position else aside)
        if isinstance(scores, ClassScores) and not (position or sheet.summarised):
            yield from _found_tile(sheet, scores, "finds_caption")


def _found_tile(sheet: Document, scores: ClassScores, key: str) -> Iterator[Tile]:
    of_interest = rarer_class(scores.actual) if sheet.positive is None else sheet.positive
    if of_interest is not None and (recall := scores.recall(of_interest)) is not None:
        caption = sheet.say(key, outcome=sheet.naming.class_name(of_interest))
        aside = sheet.say("finds_aside", **trust.found(scores, of_interest))
        yield Tile(caption, figures.percent(recall), aside)


def trust_parts(sheet: Document) -> Iterator[Part]:
    """Each headline in full, with a table that breaks it down by class."""
    say, naming = sheet.say, sheet.naming

    def by_class(scores: ClassScores, *shares: str) -> Grid:
        headings = [say(key) for key in ("class", *shares, "recall", "precision")]
        return Grid(headings, trust.class_rows(naming, scores))

    if sheet.summarised and (agreement := sheet.summarised.agreement):
        yield Part(
            "", [say("against_model")], by_class(agreement, "models_share", "summarys_share")
        )
    for position, (measured, headline) in enumerate(
        zip(sheet.measured, sheet.headlines, strict=True)
    ):
        scores, table = measured.scores, None
        if measured.folds:
            yield Part("", [headline])
        opening = say("about_cross_validation") if measured.folds else headline
        if isinstance(scores, ClassScores) and not position:
            table = by_class(scores, "true_share", "predicted_share")
        yield Part("", [opening, *trust.errors(naming, scores)], table)


def class_bars(document: Document, picture: Picture) -> list[Bar]:
    """For each class: how many rules predict it, and for what share of the rows."""
    if not picture.legend:
        return []
    [sheet] = document.sheets
    counts, shares = Counter[int](), [0.0] * len(picture.legend)
    for entry in sheet.entries:
        counts[entry.outcome.classes[0]] += 1
        shares[entry.outcome.classes[0]] += entry.evidence.coverage or 0
    bars = []
    for index, (label, colour) in enumerate(picture.legend):
        key = "one_rule" if counts[index] == 1 else "some_rules"
        rules = sheet.say(key, count=figures.count(counts[index]))
        if sheet.findings.tallies:
            rows = sheet.say("class_share", share=figures.percent(shares[index]))
            bars.append(Bar(label, round(100 * shares[index], 1), rows, colour, rules))
        else:
            length = round(100 * counts[index] / len(sheet.entries), 1)
            bars.append(Bar(label, length, rules, colour))
    return bars


def prediction_sentence(sheet: Document, picture: Picture) -> str:
    """For a model whose rules do not each name one class."""
    say, naming = sheet.say, sheet.naming
    if picture.value_range:
        name = naming.targets[0].name
        low, high = (naming.with_unit(name, figures.measure(end)) for end in picture.value_range)
        return say("range", low=low, high=high)
    return say.sentences(
        say(
            "some_class" if target.classes else "some_number",
            target=naming.target_name(position),
            classes=say.listed(map(say.text, target.classes or ())),
        )
        for position, target in enumerate(naming.targets)
    )


def importance_bars(forests: Sequence[tuple[Phrasing, Tallies | None]]) -> tuple[str, list[Bar]]:
    """The sentence that names the measure, and a bar for each column that matters."""
    totals, sentences = defaultdict[str, float](float), dict[str, None]()
    for phrasing, tallies in forests:
        measure, shares = importance(phrasing.model, tallies)
        sentences[phrasing.wording(f"importance_{measure}")] = None
        for column in np.flatnonzero(shares).tolist():
            totals[phrasing.name(column)] += float(shares[column]) / len(forests)
    longest = max(totals.values(), default=1)
    bars = [
        Bar(name, round(100 * share / longest, 1), figures.percent(share))
        for name, share in sorted(totals.items(), key=lambda pair: -pair[1])
    ]
    if forests[1:]:
        sentences[forests[0][0].wording("importance_of_parts")] = None
    return " ".join(sentences), bars
