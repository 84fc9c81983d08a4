"""Columns that a model takes as dates, or that its source parses from text."""

import math
from datetime import UTC, date, datetime, timedelta

import numpy as np

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.tables.table import Column

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def seconds_of(column: Column, text_format: str | None) -> Floats:
    """Seconds since 1970. Numbers are that already, and a time without a zone counts as UTC.

    With a `text_format` the source parses text itself, and what it cannot parse is missing.
    """
    if column.values.dtype != object:
        return column.numbers()
    seconds = np.full(len(column.values), math.nan)
    for row, value in enumerate(column.values.tolist()):
        try:
            seconds[row] = _seconds(value, text_format)
        except (TypeError, ValueError, OverflowError):
            if text_format is None:
                raise InputError(
                    f'Column "{column.name}" must hold dates, but row {row + 1} holds {value!r}. '
                    "Write it like 2024-03-31 or 2024-03-31 14:30:00, or leave it empty."
                ) from None
    return seconds


def _seconds(value: object, text_format: str | None) -> float:
    if isinstance(value, str):
        text = value.strip()
        value = (
            datetime.strptime(text, text_format) if text_format else datetime.fromisoformat(text)
        )
    if isinstance(value, datetime):
        zone = value.tzinfo or UTC
        return (datetime.combine(value.date(), value.time(), zone) - _EPOCH).total_seconds()
    if isinstance(value, date):
        return (value - _EPOCH.date()).total_seconds()
    return math.nan if value is None else float(value)  # type: ignore[arg-type]


def datetime_of(seconds: float) -> datetime | None:
    """Without a zone. None if it is missing, or outside the years 1 to 9999."""
    try:
        return (_EPOCH + timedelta(seconds=seconds)).replace(tzinfo=None)
    except (OverflowError, ValueError):
        return None


def parsed_numbers(column: Column) -> Floats:
    """As `pd.to_numeric(errors="coerce")`: text that is not a number is missing."""
    if column.values.dtype != object:
        return column.numbers()
    return np.array([_number(value) for value in column.values.tolist()], dtype=np.float64)


def _number(value: object) -> float:
    if isinstance(value, str) and ("_" in value or not value.isascii()):
        return math.nan  # Python would read "1_000" and other scripts' digits.
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
