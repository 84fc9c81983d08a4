"""The figures at the top of a report."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from treeport.exporters.rules import figures, palette
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.picture import Picture
from treeport.exporters.rules.sheet import Sheet
from treeport.rules.evidence import Tallies
from treeport.rules.importance import importance


class Bar(NamedTuple):
    name: str
    length: float
    """In percent of the longest possible."""
    text: str
    colour: str = palette.NEUTRAL
    aside: str = ""


def headline_figures(sheet: Sheet) -> list[tuple[str, str]]:
    """Pairs of a caption and its figure."""
    say, model, tallies = sheet.say, sheet.model, sheet.findings.tallies
    used = sum(index < len(model.features) for index in model.used_columns)
    pairs = [(say("rule_count"), figures.count(len(sheet.entries)))]
    if not sheet.outcomes.are_answers:
        pairs.append((say("tree_count"), figures.count(len(model.trees))))
    pairs.append((say("column_count"), figures.count(used)))
    if tallies:
        pairs.append((say("rows"), figures.count(tallies.row_count)))
    if sheet.summarised:
        pairs.append((say("fidelity"), figures.percent(sheet.fidelity)))
    if tallies and "confidence" in sheet.figures and not tallies.is_weighted:
        known = [tallies.by_tree[e.rule.tree].known[e.rule.leaf] for e in sheet.entries]
        right = np.average([e.evidence.confidence or 0 for e in sheet.entries], weights=known)
        caption = say("data_accuracy" if tallies.from_data else "training_accuracy")
        pairs.append((caption, figures.percent(float(right))))
    return pairs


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
