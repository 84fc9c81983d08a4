"""The figures at the top of a report."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from treeport.exporters.rules import figures, trust
from treeport.exporters.rules.layout import Bar, Grid, Part, Tile
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.picture import Picture
from treeport.exporters.rules.sheet import Sheet
from treeport.learn.performance import ClassScores
from treeport.rules.evidence import Tallies
from treeport.rules.importance import importance
from treeport.rules.risk import rarer_class


def warnings(sheet: Sheet) -> list[str]:
    if sheet.measured:
        return trust.warning(sheet.naming, sheet.measured[0].scores)
    return [] if sheet.caveat else [sheet.say("unmeasured")]


def headline_figures(sheet: Sheet) -> list[Tile]:
    """How far to trust the rules, and then how many there are."""
    say, model, tallies = sheet.say, sheet.model, sheet.findings.tallies
    counts: dict[str, float] = {"rule_count": len(sheet.entries)}
    if not sheet.outcomes.are_answers:
        counts["tree_count"] = len(model.trees)
    counts["column_count"] = sum(index < len(model.features) for index in model.used_columns)
    if tallies:
        counts["rows"] = tallies.row_count
    sizes = [Tile(say(key), figures.count(count)) for key, count in counts.items()]
    return [*_fidelity_tiles(sheet), *_accuracy_tiles(sheet), *sizes]


def _fidelity_tiles(sheet: Sheet) -> Iterator[Tile]:
    if sheet.summarised is None:
        return
    say, scores = sheet.say, sheet.summarised.agreement
    aside = "" if scores is None else trust.baseline(sheet.naming, scores)
    if sheet.are_segments or not sheet.model.is_classifier:
        aside = say("fixed_aside")
    yield Tile(say("fidelity"), figures.percent(sheet.fidelity), aside)
    if scores is not None:
        yield from _found_tile(sheet, scores, "finds_models_caption")


def _accuracy_tiles(sheet: Sheet) -> Iterator[Tile]:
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


def _found_tile(sheet: Sheet, scores: ClassScores, key: str) -> Iterator[Tile]:
    watched = rarer_class(scores.actual) if sheet.positive is None else sheet.positive
    if watched is not None and (recall := scores.recall(watched)) is not None:
        caption = sheet.say(key, outcome=sheet.naming.class_name(watched))
        aside = sheet.say("finds_aside", **trust.found(scores, watched))
        yield Tile(caption, figures.percent(recall), aside)


def trust_parts(sheet: Sheet) -> Iterator[Part]:
    """Each headline in full, with a table of what it comes to for each class."""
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


def class_bars(sheet: Sheet, picture: Picture) -> list[Bar]:
    """For each class: how many rules predict it, and for what share of the rows."""
    if not picture.legend:
        return []
    counts, shares = Counter[int](), [0.0] * len(picture.legend)
    for entry in sheet.entries:
        counts[entry.outcome.classes[0]] += 1
        shares[entry.outcome.classes[0]] += entry.evidence.coverage or 0
    bars = []
    for index, (label, colour) in enumerate(picture.legend):
        key = "one_rule" if counts[index] == 1 else "some_rules"
        rules = sheet.say(key, count=figures.count(counts[index]))
        if sheet.findings.tallies:
            rows = sheet.say("class_share", share=figures.percent(round(shares[index], 12)))
            bars.append(Bar(label, round(100 * shares[index], 1), rows, colour, rules))
        else:
            length = round(100 * counts[index] / len(sheet.entries), 1)
            bars.append(Bar(label, length, rules, colour))
    return bars


def prediction_sentence(sheet: Sheet, picture: Picture) -> str:
    """For a model whose rules do not each name one class."""
    say, phrasing = sheet.say, sheet.phrasing
    if picture.value_range:
        name = sheet.model.targets[0].name
        low, high = (phrasing.with_unit(name, figures.measure(end)) for end in picture.value_range)
        return say("range", low=low, high=high)
    return " ".join(
        say("some_class" if labels else "some_number", target=name, classes=say.listed(labels))
        for position, labels in enumerate(sheet.outcomes.labels)
        for name in [phrasing.target_name(position)]
    )


def importance_bars(phrasing: Phrasing, tallies: Tallies | None) -> tuple[str, list[Bar]]:
    """The sentence that names the measure, and a bar for each column that matters."""
    measure, shares = importance(phrasing.model, tallies)
    order = [index for index in np.argsort(-shares, kind="stable").tolist() if shares[index] > 0]
    lengths = (100 * shares / (shares.max() or 1)).round(1).tolist()
    bars = [Bar(phrasing.name(k), lengths[k], figures.percent(shares[k])) for k in order]
    return phrasing.wording(f"importance_{measure}"), bars
