"""Each tree as cards, one per node, which the SVG, DOT, Mermaid and HTML formats all draw.

A card holds the condition that leads to it, so the links between cards need no labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.exporters.rules import figures, palette
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.entries import Entries, Entry
from treeport.exporters.rules.sheet import Sheet
from treeport.ir import Tree
from treeport.ir.regions import Allowed, Span, regions
from treeport.rules.evidence import Tally


@dataclass(slots=True)
class Card:
    parent: int
    """Its position among the cards, which come in preorder. -1 for the first."""
    lines: list[str]
    subject: str = ""
    """The name of the column, where the condition starts with it. `lines` has the rest."""
    rule: str = ""
    """The id, if the card is a rule."""
    outcome: str = ""
    detail: str = ""
    colour: str = palette.NEUTRAL
    share: float = 0.0
    """Of all rows, or 0 if that is not known."""
    mix: list[tuple[str, float]] = field(default_factory=list)
    """The colour and the share of each class among its rows."""


class Drawing(NamedTuple):
    heading: str
    cards: list[Card]
    is_ladder: bool = False
    """Each card is a whole rule of an ordered list, and its link means "otherwise"."""


class Picture:
    def __init__(self, document: Document) -> None:
        self._document, self._say, targets = document, document.say, document.naming.targets
        self._has_one_answer = document.are_answers and len(targets) == 1

    @cached_property
    def legend(self) -> list[tuple[str, str]]:
        """Each class with its colour, if cards are coloured by class."""
        naming = self._document.naming
        count = len(naming.targets[0].classes or ()) if self._has_one_answer else 0
        return [(naming.class_name(k), palette.class_colour(k)) for k in range(count)]

    @cached_property
    def value_range(self) -> tuple[float, float] | None:
        if self._document.scorer.is_classifier or not self._has_one_answer:
            return None
        values = [entry.outcome.values[0] for entry in self._document.sheets[0].entries]
        return min(values), max(values)

    def colour(self, entry: Entry) -> str:
        if self.value_range:
            return palette.value_colour(entry.outcome.values[0], *self.value_range)
        return palette.class_colour(entry.outcome.classes[0]) if self.legend else palette.NEUTRAL

    def drawings(self) -> list[Drawing]:
        """For each forest: those of the lookups, then those of the trees."""
        return [
            drawing._replace(heading=self._document.in_part(position, drawing.heading))
            for position, sheet in enumerate(self._document.sheets)
            for drawing in self._drawings(sheet)
        ]

    def _drawings(self, sheet: Sheet) -> Iterator[Drawing]:
        model = sheet.model
        for derived, (heading, entries, _) in zip(model.derived, sheet.lookups, strict=True):
            yield Drawing(heading, self._tree(sheet, derived.tree, entries, None, lookup=True))
        if sheet.is_ordered:
            yield Drawing("", self._ladder(sheet), is_ladder=True)
            return
        is_alone = sheet is self._document and not (model.trees[1:2] or model.derived)
        for position, tree in enumerate(progress.track(model.trees, "Drawing")):
            cards = self._tree(
                sheet, tree, sheet.entries_by_tree[position], _tally(sheet, position)
            )
            yield Drawing("" if is_alone else sheet.tree_heading(position), cards)

    def _ladder(self, sheet: Sheet) -> list[Card]:
        cards = []
        for position, entry in enumerate(sheet.entries):
            first, *others = entry.conditions
            card = Card(position - 1, [first, *(f"{self._say('and')} {line}" for line in others)])
            self._add_rows(card, _tally(sheet, entry.rule.tree), entry.rule.leaf)
            self._add_outcome(card, entry, self.colour(entry))
            cards.append(card)
        return cards

    def _tree(
        self,
        sheet: Sheet,
        tree: Tree,
        entries: Entries,
        tally: Tally | None,
        *,
        lookup: bool = False,
    ) -> list[Card]:
        entry_at = {entry.rule.leaf: entry for entry in entries}
        parents, features = tree.parent.tolist(), tree.feature.tolist()
        phrasing, position_of = sheet.phrasing, {-1: -1}
        cards: list[Card] = []
        for node, region in regions(tree, sheet.model.columns):
            card = Card(position_of[parents[node]], [], subject=self._say("start"))
            if (parent := parents[node]) >= 0:
                column = features[parent]
                allowed = _last_step(tree, parent, node, region[column])
                words, name = phrasing.sentence({column: allowed}), phrasing.name(column)
                card.subject = name if words.startswith(f"{name} ") else ""
                card.lines = [words.removeprefix(card.subject).lstrip()]
            position_of[node] = len(cards)
            cards.append(card)
            self._add_rows(card, tally, node)
            if entry := entry_at.get(node):
                self._add_outcome(card, entry, palette.NEUTRAL if lookup else self.colour(entry))
        return cards

    def _add_rows(self, card: Card, tally: Tally | None, node: int) -> None:
        if tally is None:
            return
        rows = float(tally.rows[node])
        card.share = rows / (float(tally.rows[0]) or 1.0)
        card.detail = figures.rows(self._say, rows)
        if tally.classes is not None and (weights := tally.classes[node]).any():
            shares = (weights / weights.sum()).tolist()
            card.mix = [(palette.class_colour(k), s) for k, s in enumerate(shares) if s > 0]
            card.colour = palette.class_colour(int(np.argmax(weights)))
        elif tally.mean is not None and self.value_range and tally.known[node]:
            card.colour = palette.value_colour(float(tally.mean[node]), *self.value_range)

    def _add_outcome(self, card: Card, entry: Entry, colour: str) -> None:
        card.rule, card.colour = entry.rule.id, colour
        card.outcome = f"→ {self._document.answer_words(entry)}"
        parts = [self._say("leaf", id=entry.rule.id), card.detail]
        if (risk := self._document.risk) and (rate := entry.evidence.positive_rate) is not None:
            outcome = self._document.naming.class_name(risk.positive)
            parts.append(self._say("with_outcome", share=figures.percent(rate, 0), outcome=outcome))
        elif (confidence := entry.evidence.confidence) is not None:
            parts.append(self._say("right", share=figures.percent(confidence, 0)))
        card.detail = " · ".join(filter(None, parts))


def _tally(sheet: Sheet, position: int) -> Tally | None:
    tallies = sheet.findings.tallies
    return tallies.by_tree[position] if tallies else None


def _last_step(tree: Tree, parent: int, node: int, allowed: Allowed) -> Allowed:
    """Only the bound that this node adds. A range's other end is on a card above."""
    if not isinstance(allowed, Span) or allowed.low >= allowed.high:
        return allowed
    if node != tree.first_child[parent]:
        return Span(low=allowed.low, missing=allowed.missing)
    return Span(high=float(tree.threshold[parent]), missing=allowed.missing)
