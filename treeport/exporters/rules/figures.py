"""Evidence, rounded for reading."""

from treeport.rules.thresholds import number_text


def count(rows: float) -> str:
    """C4.5 divides rows with missing values, so a count can have a fraction."""
    return f"{rows:,.1f}".removesuffix(".0")


def percent(share: float, decimals: int = 1) -> str:
    """It says 0% and 100% only when they are true."""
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
