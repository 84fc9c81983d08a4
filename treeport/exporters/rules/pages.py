"""Plain text and Markdown."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from rich.cells import cell_len

from treeport import progress
from treeport.exporters.export import settings_line
from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import trust
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.entries import Entry, Section
from treeport.exporters.rules.notes import notes
from treeport.files import PathLike

_PAGE_WIDTH = 100
_CONDITION_WIDTH = 60
_CHARACTERS_AT_ONCE = 2**21
_LEFT_ALIGNED = ("if", "then", "probabilities")
# An underscore inside a word is no markup, and snake_case names stay readable without escapes.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")


def text_page(sheet: Document, templates: PathLike | None) -> str:
    tables = ((section.heading, _table(sheet, section)) for section in _tracked(sheet))
    return RENDERER.render("rules/text.txt.j2", templates, tables=tables, **_context(sheet))


def markdown_page(sheet: Document, templates: PathLike | None) -> str:
    return RENDERER.render("rules/markdown.md.j2", templates, **_context(sheet))


def _tracked(sheet: Document) -> Iterable[Section]:
    return progress.track(sheet.sections, "Writing rules")


def _context(sheet: Document) -> dict[str, Any]:
    agreement = sheet.summarised and sheet.summarised.agreement
    by_class = trust.by_class(sheet.naming, agreement, against_model=True) if agreement else []
    # A reader of the page needs any changed wording in order to parse it.
    changes = sheet.say.changes
    settings = {"target": "rules", "language": sheet.say.language, "wording": changes}
    return {
        "sheet": sheet,
        "say": sheet.say,
        "arithmetic": sheet.arithmetic,
        "notes": [*by_class, *notes(sheet, with_steps=False)],
        "settings": settings_line(settings) if changes else "",
    }


def _table(sheet: Document, section: Section) -> Iterator[str]:
    """The table's lines in batches. Columns can widen midway only in a very long table."""
    widths: list[int] = []
    for entries in section.entries.batches() if section.entries else [[]]:
        yield "\n".join(_lines(sheet, section, entries, widths))


def _lines(
    sheet: Document, section: Section, entries: list[Entry], widths: list[int]
) -> Iterator[str]:
    """`widths` are those of the columns so far, and are updated."""
    keys, is_first = ["rule", "if", "then", *section.figures], not widths
    joiner = sheet.say("and") + " "
    hanging = " " * terminal_width(joiner)
    # Most lines of a large table are conditions that many rules share, so each is laid out once.
    opening = {
        text: wrapped(text, _CONDITION_WIDTH, hanging)
        for text in {entry.conditions[0] for entry in entries}
    }
    joined = {
        text: wrapped(joiner + text, _CONDITION_WIDTH, hanging)
        for text in {text for entry in entries for text in entry.conditions[1:]}
    }
    cells = [
        [entry.rule.id for entry in entries],
        [opening[entry.conditions[0]][0] for entry in entries],
        [entry.outcome.words for entry in entries],
        *([sheet.figure(entry, key) for entry in entries] for key in section.figures),
    ]
    columns = [[sheet.heading(key), *column] for key, column in zip(keys, cells, strict=True)]
    needed = (max(map(terminal_width, set(column))) for column in columns)
    widths[:] = map(max, needed, widths or repeat(0))
    widths[1] = max(widths[1], 0, *map(terminal_width, chain(*opening.values(), *joined.values())))
    padded = map(_padded, keys, columns, widths)
    heading, *rows = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    if is_first:
        yield from (heading, "  ".join("-" * width for width in widths))
    margin = " " * (widths[0] + 2)
    indented = {text: [margin + line for line in lines] for text, lines in joined.items()}
    for position, (entry, row) in enumerate(zip(entries, rows, strict=True)):
        first, *others = entry.conditions
        yield from ("", row) if joined and (position or not is_first) else (row,)
        yield from (margin + line for line in opening[first][1:])
        yield from chain.from_iterable(map(indented.__getitem__, others))


def _padded(key: str, column: list[str], width: int) -> Iterator[str]:
    justify = str.ljust if key in _LEFT_ALIGNED else str.rjust
    padded = {cell: justify(cell, width + len(cell) - terminal_width(cell)) for cell in set(column)}
    return map(padded.__getitem__, column)


def wrapped(text: str, width: int, indent: str) -> list[str]:
    """Break at spaces only, so that joining the lines gives the text back."""
    if terminal_width(text) <= width:
        return [text]
    first, *words = text.split(" ")
    lines, used = [first], terminal_width(first)
    for word in words:
        used += 1 + terminal_width(word)
        if used <= width:
            lines[-1] += " " + word
        else:
            lines.append(indent + word)
            used = terminal_width(lines[-1])
    return lines


def terminal_width(text: str) -> int:
    """The width in terminal cells. A Chinese character takes two."""
    return len(text) if text.isascii() else cell_len(text)


def _paragraph(text: str) -> str:
    return "\n".join(wrapped(text, _PAGE_WIDTH - 2, "  "))


def _markdown(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def _bullet(text: str) -> str:
    """Escape a name at the start of a line, where it could begin a list or a quotation."""
    return re.sub(r"^(\d*)([-+>.)])", r"\1\\\2", _markdown(text))


def _joined_in_place(pieces: Iterable[str]) -> str:
    """As `"".join`, without holding the text twice: CPython extends a local string in place."""
    text, waiting, size = "", [], 0
    for piece in pieces:
        waiting.append(piece)
        if (size := size + len(piece)) > _CHARACTERS_AT_ONCE:
            text += "".join(waiting)
            waiting, size = [], 0
    text += "".join(waiting)
    return text


RENDERER = Renderer(
    {"paragraph": _paragraph, "width": terminal_width, "markdown": _markdown, "bullet": _bullet},
    _joined_in_place,
)
