"""Draw cards as SVG, from left to right, so that a tree of any size scrolls vertically."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import palette
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.notes import reading_notes
from treeport.exporters.rules.picture import Card, Drawing, Picture
from treeport.exporters.rules.text_wrapping import text_width, wrap
from treeport.files import PathLike

_MARGIN, _PADDING, _ROW_GAP, _COLUMN_GAP, _RUNG_GAP = 24, 10, 10, 48, 28
_CARD_TEXT_WIDTH, _LADDER_TEXT_WIDTH, _MIN_PAGE_WIDTH = 215, 480, 560
_BAR_SPACE, _SWATCH_SPACE, _WIDEST_LINK = 10, 16, 16
_RENDERER = Renderer({"tint": palette.tint})


class Style(NamedTuple):
    size: int
    bold: bool = False
    colour: str = "#1b2430"

    @property
    def line_height(self) -> int:
        return round(self.size * 1.45)


_TITLE, _HEADING, _OUTCOME = Style(20, bold=True), Style(15, bold=True), Style(14, bold=True)
_SUBJECT, _CONDITION, _DETAIL = Style(13, bold=True), Style(13), Style(11, colour="#4d5b6b")
_NOTE, _WARNING = Style(12, colour="#4d5b6b"), Style(13, bold=True, colour="#8a4b00")


class Label(NamedTuple):
    text: str
    x: float
    y: float
    """The y of the baseline."""
    style: Style


@dataclass(slots=True)
class Box:
    card: Card
    labels: list[Label]
    """Placed from the box's own corner."""
    width: float
    height: float
    x: float = 0
    y: float = 0

    @property
    def bar(self) -> list[tuple[str, float, float]]:
        """The colour, the start and the width of each class's segment."""
        widths = [share * (self.width - 2 * _PADDING) for _, share in self.card.mix]
        stretches = zip(self.card.mix, accumulate(widths, initial=_PADDING), widths, strict=False)
        return [(colour, round(x, 1), round(width, 1)) for (colour, _), x, width in stretches]


class Connector(NamedTuple):
    path: str
    colour: str
    width: float


@dataclass
class Canvas:
    width: float = _MIN_PAGE_WIDTH
    height: float = _MARGIN
    labels: list[Label] = field(default_factory=list)
    swatches: list[tuple[float, float, str]] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    links: list[Connector] = field(default_factory=list)

    def write(self, text: str, style: Style) -> None:
        width = min(self.width - 2 * _MARGIN, 2 * _MIN_PAGE_WIDTH)
        labels, self.height = _paragraph(text, _MARGIN, self.height, width, style)
        self.labels += labels

    def add_legend(self, legend: list[tuple[str, str]]) -> None:
        x, bottom, room = float(_MARGIN), self.height, self.width - 2 * _MARGIN - _SWATCH_SPACE
        for text, colour in legend:
            width = _SWATCH_SPACE + text_width(text, _CONDITION.size)
            if x + width > self.width - _MARGIN:
                x, self.height = _MARGIN, bottom
            labels, end = _paragraph(text, x + _SWATCH_SPACE, self.height, room, _CONDITION)
            self.labels += labels
            self.swatches.append((round(x), self.height + 4, colour))
            x, bottom = x + width + _SWATCH_SPACE, max(bottom, end)
        self.height = bottom

    def add_tree(self, boxes: list[Box]) -> None:
        for box in boxes:
            box.y += self.height
        for box in boxes[1:]:
            parent = boxes[box.card.parent]
            left, right, middle = parent.x + parent.width, box.x, box.x - _COLUMN_GAP / 2
            start, end = parent.y + parent.height / 2, box.y + box.height / 2
            path = f"M{left:.0f} {start:.0f}C{middle:.0f} {start:.0f} {middle:.0f} {end:.0f} "
            width = round(max(1.5, _WIDEST_LINK * box.card.share), 1)
            self.links.append(Connector(f"{path}{right:.0f} {end:.0f}", box.card.colour, width))
        self._add(boxes)

    def add_ladder(self, boxes: list[Box], otherwise: str) -> None:
        y, x = self.height, _MARGIN + 2 * _PADDING
        for box in boxes:
            if box.card.parent >= 0:
                self.links.append(
                    Connector(f"M{x} {y - _RUNG_GAP:.0f}v{_RUNG_GAP}", palette.NEUTRAL, 3)
                )
            if box.card.parent >= 0 and box.card.lines != [otherwise]:
                self.labels.append(Label(otherwise, x + _PADDING, y - _PADDING, _DETAIL))
            box.y, y = y, y + box.height + _RUNG_GAP
        self._add(boxes)

    def _add(self, boxes: list[Box]) -> None:
        self.boxes += boxes
        self.height = max(box.y + box.height for box in boxes)


def svg_picture(sheet: Document, templates: PathLike | None, *, is_captioned: bool = True) -> str:
    picture = Picture(sheet)
    drawings = [(drawing, _boxes(drawing)) for drawing in picture.drawings()]
    right = max((box.x + box.width for _, boxes in drawings for box in boxes), default=0)
    canvas = Canvas(width=max(_MIN_PAGE_WIDTH, right + _MARGIN))
    if is_captioned:
        canvas.write(sheet.title, _TITLE)
        canvas.write(sheet.caveat, _WARNING)
        canvas.write(sheet.say.sentences([*sheet.introduction, *sheet.headlines]), _NOTE)
        canvas.height += _ROW_GAP
    canvas.add_legend(picture.legend)
    for drawing, boxes in drawings:
        canvas.height += _ROW_GAP
        canvas.write(drawing.heading, _HEADING)
        if drawing.is_ladder:
            canvas.add_ladder(boxes, sheet.say("otherwise"))
        else:
            canvas.add_tree(boxes)
    canvas.height += _MARGIN if is_captioned else 0
    for note in reading_notes(sheet) if is_captioned else ():
        canvas.write(note, _NOTE)
    canvas.height += _MARGIN
    return _RENDERER.render("rules/picture.svg.j2", templates, sheet=sheet, canvas=canvas)


def _paragraph(
    text: str, x: float, top: float, width: float, style: Style
) -> tuple[list[Label], float]:
    """The lines, and where the next paragraph starts."""
    lines = wrap(text, width, style.size, bold=style.bold) if text else []
    tops = [top + number * style.line_height for number in range(len(lines) + 1)]
    pairs = zip(lines, tops, strict=False)
    labels = [Label(line, round(x), round(y + 1.05 * style.size), style) for line, y in pairs]
    return labels, tops[-1]


def _box(card: Card, text_room: float) -> Box:
    labels, y = [], _PADDING - 3.0
    texts = [(card.subject, _SUBJECT), *((line, _CONDITION) for line in card.lines)]
    for text, style in (*texts, (card.outcome, _OUTCOME), (card.detail, _DETAIL)):
        lines, y = _paragraph(text, _PADDING, y, text_room, style)
        labels += lines
    widest = max(text_width(t, style.size, bold=style.bold) for t, _, _, style in labels)
    height = y + _PADDING - 3 + _BAR_SPACE * bool(card.mix)
    return Box(card, labels, math.ceil(widest) + 2 * _PADDING, height)


def _boxes(drawing: Drawing) -> list[Box]:
    """A box for each card, sized and placed in its column."""
    text_room = _LADDER_TEXT_WIDTH if drawing.is_ladder else _CARD_TEXT_WIDTH
    boxes = [_box(card, text_room) for card in drawing.cards]
    depths: list[int] = []
    widths: dict[int, float] = defaultdict(float)
    for box in boxes:
        parent = box.card.parent
        depths.append(0 if parent < 0 or drawing.is_ladder else depths[parent] + 1)
        widths[depths[-1]] = max(widths[depths[-1]], box.width)
    lefts = list(accumulate((w + _COLUMN_GAP for w in widths.values()), initial=float(_MARGIN)))
    for box, depth in zip(boxes, depths, strict=True):
        box.x, box.width = lefts[depth], widths[depth]
    if not drawing.is_ladder:
        _stack(boxes)
    return boxes


def _stack(boxes: list[Box]) -> None:
    """Each subtree gets a band of its own, so no two cards can overlap."""
    children: list[list[int]] = [[] for _ in boxes]
    for position, box in enumerate(boxes[1:], start=1):
        children[box.card.parent].append(position)
    below, bands = [0.0] * len(boxes), [0.0] * len(boxes)
    for position in reversed(range(len(boxes))):
        below[position] = sum(bands[child] for child in children[position])
        bands[position] = max(below[position], boxes[position].height + _ROW_GAP)
    tops = [0.0] * len(boxes)
    for position in range(len(boxes)):
        top = tops[position] + (bands[position] - below[position]) / 2
        for child in children[position]:
            tops[child], top = top, top + bands[child]
    for position in reversed(range(len(boxes))):
        box, top = boxes[position], tops[position]
        middles = [boxes[child].y + boxes[child].height / 2 for child in children[position]]
        centred = (middles[0] + middles[-1] - box.height) / 2 if middles else top
        box.y = round(min(max(centred, top), top + bands[position] - _ROW_GAP - box.height))
