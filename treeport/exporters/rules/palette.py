"""Colours that colour-blind readers can tell apart. Each is always shown with a label."""

# Okabe and Ito's set, strongest first.
_CLASS_COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#444444",
)  # fmt: skip
_LOWEST, _HIGHEST = "#b9d5ea", "#083d77"

NEUTRAL = "#8795a5"


def class_colour(index: int) -> str:
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def value_colour(value: float, low: float, high: float) -> str:
    """One hue, darker for larger values."""
    position = (value - low) / (high - low) if high > low else 0.5
    return _mixed(_LOWEST, _HIGHEST, min(max(position, 0.0), 1.0) if position == position else 0.5)


def tint(colour: str) -> str:
    """A version of the colour that is pale enough for dark text."""
    return _mixed(colour, "#ffffff", 0.86)


def shade(share: float, *, is_neutral: bool) -> str:
    """A cell's background: from white for no rows, to a tint for the largest count."""
    return _mixed("#ffffff", NEUTRAL if is_neutral else _CLASS_COLOURS[1], 0.5 * share**0.5)


def _mixed(first: str, second: str, share: float) -> str:
    channels = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + share * (b - a)) for a, b in channels).hex()
