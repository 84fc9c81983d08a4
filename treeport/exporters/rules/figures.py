"""Format counts, percentages and dates for reading."""

from datetime import datetime, timedelta

from treeport.exporters.rules.wording import Wording
from treeport.rules.thresholds import number_text


def count(number: float) -> str:
    """C4.5 divides rows with missing values, so a count can have a fraction, shown as "~7"."""
    whole = round(number)
    if abs(number - whole) < 1e-6:
        return f"{whole:,}"
    return f"~{whole:,}" if whole else "<1"


def rows(say: Wording, number: float) -> str:
    """Such as "1 row" or "about 416 rows"."""
    text = count(number)
    if text.startswith("<"):
        return say("under_one_row")
    whole = text.removeprefix("~")
    words = say("one_row" if whole == "1" else "row_count", rows=whole)
    return words if whole == text else say("roughly", amount=words)


def percent_if_known(share: float | None) -> str:
    return "-" if share is None else percent(share)


def percent(share: float, decimals: int = 1) -> str:
    """A percentage that never rounds to a false 0% or 100%."""
    share = round(share, 12)  # A ratio of weighted counts can miss 0 or 1 by rounding alone.
    text, least = f"{100 * share:.{decimals}f}", 10.0**-decimals
    if float(text) == 0 and share > 0:
        return f"<{least:g}%"
    if float(text) == 100 and share < 1:
        return f">{100 - least:g}%"
    return text + "%"


def interval(low: float, high: float) -> str:
    return f"{100 * low:.0f}-{100 * high:.0f}%"


def measure(number: float) -> str:
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e16 else number_text(float(f"{number:.4g}"))


def date(seconds: float) -> str | None:
    """The date that is this long after 1970, or None if the calendar has none."""
    try:
        return str(datetime(1970, 1, 1) + timedelta(seconds=seconds)).removesuffix(" 00:00:00")
    except (OverflowError, ValueError):
        return None
