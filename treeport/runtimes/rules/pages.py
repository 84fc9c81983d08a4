"""Take a text or Markdown page apart into its sentences and the cells of its tables."""

import html
import re
from collections.abc import Container
from itertools import chain
from typing import NamedTuple

from treeport.errors import InputError
from treeport.exporters.export import read_settings
from treeport.exporters.rules.choices import LANGUAGES
from treeport.exporters.rules.wording import Wording

_RULE_ID = re.compile(r"L?\d+(\.\d+)?")
_TEXT_RULER = re.compile(r"-+(  -+){2,}")
_MARKDOWN_RULER = re.compile(r"(\| *:?-+:? *){3,}\|")
_MARKDOWN_CELL = re.compile(r"((?:[^\\|]|\\.)*)\|")


class PrintedTable(NamedTuple):
    heading: str
    """The line above it."""
    columns: list[str]
    rows: list[list[str]]


class _Sentence(NamedTuple):
    text: str
    is_item: bool


class Page(NamedTuple):
    wording: Wording
    sentences: list[str]
    tables: list[PrintedTable]
    definitions: list[str]
    """The items under "Computed columns"."""
    arithmetic: list[str]
    """Those under "How the answer is worked out"."""


def split_page(text: str) -> Page:
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    is_markdown = any(map(_MARKDOWN_RULER.fullmatch, lines))
    # A model without trees has no table.
    is_markdown |= text.startswith("# ") and not any(map(_TEXT_RULER.fullmatch, lines))
    found, tables = _split_markdown(lines) if is_markdown else _split_text(lines)
    lists: dict[str, list[str]] = {}
    items: list[str] = []
    for sentence in found:
        if sentence.is_item:
            items.append(sentence.text)
        else:
            items = lists.setdefault(sentence.text, [])
    say = _wording(text, tables[0].columns if tables else None, lists)
    steps = [lists.pop(say(key), []) for key in ("computed", "arithmetic")]
    return Page(say, [*lists, *chain(*lists.values())], tables, *steps)


def _wording(text: str, columns: list[str] | None, headings: Container[str]) -> Wording:
    settings = read_settings(text) or {}
    changes = settings.get("wording")
    for language in LANGUAGES:
        wording = Wording(language, changes if isinstance(changes, dict) else None)
        is_named = settings.get("language", language) == language
        expected = [wording(key) for key in ("rule", "if", "then")]
        if is_named and (columns[:3] == expected if columns else wording("arithmetic") in headings):
            return wording
    if columns is None:
        raise InputError("This file holds no table of rules. Export the rules again.")
    raise InputError(
        f"The table's headings ({', '.join(columns)}) are not those of treeport's rules. "
        "Export the rules again."
    )


def _split_text(lines: list[str]) -> tuple[list[_Sentence], list[PrintedTable]]:
    sentences: list[_Sentence] = []
    tables: list[PrintedTable] = []
    rows: list[list[str]] | None = None
    for line in lines:
        cells = re.split(" {2,}", line.strip())
        if _TEXT_RULER.fullmatch(line) and sentences:
            columns, rows = re.split(" {2,}", sentences.pop().text), []
            tables.append(PrintedTable(sentences[-1].text if sentences else "", columns, rows))
        elif rows is not None and cells[2:] and _RULE_ID.fullmatch(cells[0]):
            rows.append(cells)
        elif rows and line.startswith(" ") and not cells[1:]:
            rows[-1][1] += " " + cells[0]
        elif line.startswith(" ") and not cells[1:] and sentences:
            sentences[-1] = sentences[-1]._replace(text=f"{sentences[-1].text} {cells[0]}")
        else:
            rows = None
            sentences.append(_Sentence(line.strip().removeprefix("- "), line.startswith("- ")))
    return sentences, tables


def _split_markdown(lines: list[str]) -> tuple[list[_Sentence], list[PrintedTable]]:
    sentences: list[_Sentence] = []
    tables: list[PrintedTable] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if not line.startswith("|"):
            text = _plain(re.sub(r"^(#+|-|>) ", "", line))
            sentences.append(_Sentence(text, line.startswith("- ")))
        elif not _MARKDOWN_RULER.fullmatch(line):
            cells = [_plain(cell.strip()) for cell in _MARKDOWN_CELL.findall(line[1:])]
            if _MARKDOWN_RULER.fullmatch(following):
                tables.append(PrintedTable(sentences[-1].text if sentences else "", cells, []))
            elif tables:
                tables[-1].rows.append(cells)
    return sentences, tables


def _plain(markdown: str) -> str:
    return html.unescape(re.sub(r"\\(.)|\*\*", r"\1", markdown))
