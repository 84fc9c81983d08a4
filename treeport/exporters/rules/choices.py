"""The formats, languages and orders on offer. It imports nothing heavy, so `--help` stays quick."""

from pathlib import Path
from typing import NamedTuple

LANGUAGES = ("en", "zh")
SORT_KEYS = ("id", "prediction", "coverage", "confidence", "lift", "risk")


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    module: str
    function: str
    """`function(sheet, templates)` gives the text."""
    has_notes: bool = True
    """False where each rule has to stand alone."""
    is_picture: bool = False
    short_scores: bool = False
    """Whether scores are rounded. Only where nobody adds them up, since that can change a label."""
    is_for_people: bool = True
    """Whether people read it. Programs rely on the order of a format's rules and columns."""
    is_streamed: bool = False
    """Whether it makes one pass over the rules, so that they need not all be kept in memory."""


FORMATS = {
    "text": Format((".txt",), "pages", "text_page", is_streamed=True),
    "markdown": Format((".md",), "pages", "markdown_page", is_streamed=True),
    "html": Format((".html", ".htm"), "report", "report_page", short_scores=True),
    "csv": Format(
        (".csv",),
        "spreadsheets",
        "csv_table",
        has_notes=False,
        is_for_people=False,
        is_streamed=True,
    ),
    "xlsx": Format((".xlsx",), "spreadsheets", "csv_table", has_notes=False, is_for_people=False),
    "json": Format(
        (".json",),
        "json_format",
        "json_document",
        has_notes=False,
        is_for_people=False,
        is_streamed=True,
    ),
    "dot": Format((".dot", ".gv"), "diagrams", "dot_graph", is_picture=True, short_scores=True),
    "svg": Format((".svg",), "svg", "svg_picture", is_picture=True, short_scores=True),
    "mermaid": Format((".mmd",), "diagrams", "mermaid_chart", is_picture=True, short_scores=True),
}


def format_of_suffix(path: Path) -> str | None:
    return next((name for name, f in FORMATS.items() if path.suffix.lower() in f.suffixes), None)
