"""The building blocks of pages: tiles, bars, tables and sections."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from treeport.exporters.rules import palette


class Tile(NamedTuple):
    """A figure at the top of a page."""

    caption: str
    figure: str
    aside: str = ""


class Bar(NamedTuple):
    name: str
    length: float
    """In percent of the longest possible."""
    text: str
    colour: str = palette.NEUTRAL
    aside: str = ""


class Grid(NamedTuple):
    """A small table of text."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    word_columns: int = 1
    """How many leading columns are text, aligned left. The others hold figures."""
    is_wordy: bool = False
    """Whether it is too wide for a phone, which then shows each row as a card."""
    marked: Collection[int] = ()
    """The rows that stand out."""
    shades: Sequence[Sequence[str]] = ()
    """A colour for each cell after a row's first."""


class Part(NamedTuple):
    heading: str
    sentences: Sequence[str]
    table: Grid | None = None
    notes: Sequence[str] = ()
    """A list under the table."""
