"""Plain text and Markdown."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len

from treeport.exporters.export import settings_line
from treeport.exporters.rendering import Renderer
from treeport.exporters.rules.notes import notes
from treeport.exporters.rules.sheet import Entry, Section, Sheet
from treeport.files import PathLike

_PAGE_WIDTH = 100
_CONDITION_WIDTH = 60
_LEFT_ALIGNED = ("if", "then", "probabilities")
# An underscore inside a word is no markup, and snake_case names stay readable without escapes.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")


def text_page(sheet: Sheet, templates: PathLike | None) -> str:
    tables = [(section.heading, list(_table(sheet, section))) for section in sheet.sections]
    return _RENDERER.render("rules/text.txt.j2", templates, tables=tables, **_context(sheet))


def markdown_page(sheet: Sheet, templates: PathLike | None) -> str:
    return _RENDERER.render("rules/markdown.md.j2", templates, **_context(sheet))


def _context(sheet: Sheet) -> dict[str, Any]:
    # Reworded rules can be read back only by someone who knows the words.
    changes = sheet.say.changes
    settings = {"target": "rules", "language": sheet.say.language, "wording": changes}
    return {
        "sheet": sheet,
        "say": sheet.say,
        "notes": notes(sheet),
        "settings": settings_line(settings) if changes else "",
    }


def _table(sheet: Sheet, section: Section) -> Iterator[str]:
    keys = ["rule", "if", "then", *section.figures]
    lines = [[sheet.say(key) for key in keys]]
    spaced = any(entry.conditions[1:] for entry in section.entries)
    for entry in section.entries:
        if spaced and lines[1:]:
            lines.append([])
        first, *others = _condition_lines(sheet, entry)
        evidence = [sheet.figure(entry, key) for key in section.figures]
        lines.append([entry.rule.id, first, entry.outcome.words, *evidence])
        lines += (["", line] for line in others)
    widths = [max(map(_width, column)) for column in zip_longest(*lines, fillvalue="")]
    lines.insert(1, ["-" * width for width in widths])
    for cells in lines:
        padded = (
            cell + " " * (width - _width(cell))
            if key in _LEFT_ALIGNED
            else " " * (width - _width(cell)) + cell
            for key, cell, width in zip(keys, cells, widths, strict=False)
        )
        yield "  ".join(padded).rstrip()


def _condition_lines(sheet: Sheet, entry: Entry) -> Iterator[str]:
    joiner = sheet.say("and") + " "
    for position, condition in enumerate(entry.conditions):
        line = joiner + condition if position else condition
        yield from _wrapped(line, _CONDITION_WIDTH, " " * _width(joiner))


def _wrapped(text: str, width: int, indent: str) -> list[str]:
    """Break at spaces only, so that joining the lines gives the text back."""
    if _width(text) <= width:
        return [text]
    first, *words = text.split(" ")
    lines, used = [first], _width(first)
    for word in words:
        used += 1 + _width(word)
        if used <= width:
            lines[-1] += " " + word
        else:
            lines.append(indent + word)
            used = _width(lines[-1])
    return lines


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two cells."""
    return len(text) if text.isascii() else cell_len(text)


def _paragraph(text: str) -> str:
    return "\n".join(_wrapped(text, _PAGE_WIDTH - 2, "  "))


def _markdown(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def _bullet(text: str) -> str:
    """A name at the start of a line could begin a list or a quotation."""
    return re.sub(r"^(\d*)([-+>.)])", r"\1\\\2", _markdown(text))


_RENDERER = Renderer(
    {"paragraph": _paragraph, "width": _width, "markdown": _markdown, "bullet": _bullet}
)
