"""A short document of sentences and small tables, as text, Markdown, HTML or JSON."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from treeport.errors import InputError
from treeport.exporters.rules.choices import format_of_suffix
from treeport.exporters.rules.json_format import dumped
from treeport.exporters.rules.layout import Grid, Part, Tile
from treeport.exporters.rules.pages import RENDERER, terminal_width, wrapped
from treeport.exporters.rules.wording import Wording

_TEMPLATES = {"text": "brief.txt.j2", "markdown": "brief.md.j2", "html": "brief.html.j2"}
_WIDEST_CELL, _WIDEST_OF_TWO = 48, 76


class Brief(ABC):
    """The base class of the page of changes and the page of evidence."""

    say: Wording
    title: str
    verdict: str
    """The one sentence that a reader should take away."""
    tone: str = ""
    """"good" or "bad" colours the verdict."""
    is_signed = False
    """Whether every format has a place to sign. Otherwise only a printed HTML page has one."""

    @property
    @abstractmethod
    def opening(self) -> list[str]:
        """What it is about, and how far to trust it."""

    @property
    def tiles(self) -> list[Tile]:
        """Figures that only repeat the sentences, so text leaves them out."""
        return []

    @property
    @abstractmethod
    def parts(self) -> list[Part]: ...

    @abstractmethod
    def as_data(self) -> dict[str, Any]: ...


def brief_format(path: Path) -> str:
    if (name := format_of_suffix(path)) in (*_TEMPLATES, "json"):
        return str(name)
    raise InputError(
        f"Cannot tell a format from the name {path}. End it in .txt, .md, .html or .json."
    )


def render_brief(brief: Brief, format: str) -> str:
    if format == "json":
        return dumped(strict(brief.as_data()), indent=2) + "\n"
    context = {"brief": brief, "say": brief.say, "aligned": _aligned}
    return RENDERER.render(f"rules/{_TEMPLATES[format]}", None, **context)


def strict(value: Any) -> Any:
    """The value with infinities and NaN as text, since JSON has neither."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(strict, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _aligned(grid: Grid) -> Iterator[str]:
    """The lines of a table in plain text. A cell may take several."""
    widest = _WIDEST_OF_TWO if len(grid.rows[0]) == 2 else _WIDEST_CELL
    rows = [
        [
            [line for part in cell.split("\n") for line in wrapped(part, widest, "  ")]
            for cell in row
        ]
        for row in ([grid.headings] if grid.headings else []) + list(grid.rows)
    ]
    widths = [
        max(terminal_width(line) for cell in column for line in cell)
        for column in zip(*rows, strict=True)
    ]
    if grid.headings:
        rows.insert(1, [["-" * width] for width in widths])
    for row in rows:
        for cells in zip_longest(*row, fillvalue=""):
            padded = (
                (str.ljust if k < grid.word_columns else str.rjust)(
                    cell, width + len(cell) - terminal_width(cell)
                )
                for k, (cell, width) in enumerate(zip(cells, widths, strict=True))
            )
            yield "  ".join(padded).rstrip()
