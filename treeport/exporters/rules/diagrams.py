"""Rule cards (see `picture.py`) as Graphviz and Mermaid source."""

import re
from collections.abc import Iterable

from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import palette
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.notes import reading_notes
from treeport.exporters.rules.picture import Card, Picture
from treeport.exporters.rules.text_wrapping import wrap
from treeport.files import PathLike

_CARD_EMS, _CAPTION_EMS = 26, 60
# Graphviz refuses a longer quoted string, but joins several with "+".
_LINES_PER_STRING = 50
# Mermaid reads HTML, Markdown and its own syntax in a label. All else goes as a character code.
_UNSAFE_IN_MERMAID = re.compile(r"[^\w ,().'%-]|^\d(?=\d*[.)] )|(?<![^\W_])[_%-]|_(?![^\W_])")


def dot_graph(sheet: Document, templates: PathLike | None) -> str:
    return _render("rules/graph.dot.j2", sheet, templates)


def mermaid_chart(sheet: Document, templates: PathLike | None) -> str:
    return _render("rules/chart.mmd.j2", sheet, templates)


def _render(name: str, sheet: Document, templates: PathLike | None) -> str:
    drawings = Picture(sheet).drawings()
    caption = [sheet.title, sheet.caveat, *sheet.introduction, *sheet.headlines]
    caption += reading_notes(sheet)
    return _RENDERER.render(
        name,
        templates,
        sheet=sheet,
        say=sheet.say,
        drawings=drawings,
        is_ladder=sheet.is_ordered,
        caption=_wrapped(caption, _CAPTION_EMS),
    )


def _card_lines(card: Card) -> list[str]:
    return _wrapped([card.subject, *card.lines, card.outcome, card.detail], _CARD_EMS)


def _wrapped(texts: Iterable[str], ems: int) -> list[str]:
    return [line for text in texts if text for line in wrap(text, ems, 1)]


def _dot(lines: list[str]) -> str:
    """A label of left-aligned lines."""
    escaped = [re.sub(r'["\\]', r"\\\g<0>", line).replace("&", "&amp;") + "\\l" for line in lines]
    starts = range(0, len(escaped), _LINES_PER_STRING)
    return " + ".join(f'"{"".join(escaped[k : k + _LINES_PER_STRING])}"' for k in starts)


def _mermaid(lines: list[str]) -> str:
    def code(match: re.Match[str]) -> str:
        return f"#{ord(match[0])};" if match[0].isascii() else match[0]

    return '"' + "<br>".join(_UNSAFE_IN_MERMAID.sub(code, line) for line in lines) + '"'


_RENDERER = Renderer({"lines": _card_lines, "dot": _dot, "mermaid": _mermaid, "tint": palette.tint})
