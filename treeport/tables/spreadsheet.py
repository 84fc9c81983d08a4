"""Keep a CSV cell from being run as a formula."""

import re

_STARTS_A_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?")


def as_text_cell(text: str) -> str:
    """A leading apostrophe makes spreadsheets show the rest as text. Numbers need none."""
    return f"'{text}" if _STARTS_A_FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
