"""Match printed sentences against the phrases that they were made from."""

import re
from string import Formatter

from treeport.exporters.rules.wording import QUOTED, Wording, unquote

NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)"

_TEXT = rf"(?:{QUOTED}|[^“”])+?"
_NUMBER_SLOTS = ("number", "signed", "weight", "divisor", "step")
_FORMULA = rf"(?:{NUMBER} × )?[a-z_]*\(?(?:{NUMBER} × )?z\)?(?: {NUMBER})?"
_SLOTS = dict.fromkeys(_NUMBER_SLOTS, NUMBER) | {
    "low": rf"{NUMBER}.*?",
    "high": rf"{NUMBER}.*?",
    "digits": r"[1-9]\d?",
    "formula": _FORMULA,
    "terms": rf"{NUMBER} {NUMBER} × {_TEXT}",
}


class Grammar:
    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self._patterns: dict[str, re.Pattern[str]] = {}

    def match(self, key: str, text: str) -> dict[str, str] | None:
        """The slots, if `text` is that phrase."""
        if key not in self._patterns:
            self._patterns[key] = _pattern(self.wording.phrases[key])
        found = self._patterns[key].fullmatch(text)
        return None if found is None else found.groupdict()

    def items(self, text: str) -> list[str]:
        return split(text, self.wording.phrases["comma"])

    def names(self, text: str) -> list[str]:
        return [unquote(item) for item in self.items(text)]


def split(text: str, separator: str) -> list[str]:
    """At each separator that is not inside quotation marks."""
    if "“" not in text:
        return text.split(separator)
    parts, start = [], 0
    for found in re.finditer(f"{QUOTED}|({re.escape(separator)})", text):
        if found[1]:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]


def leading_number(quantity: str) -> float:
    """A number, less the unit after it."""
    found = re.match(NUMBER, quantity)
    if found is None:
        raise ValueError(f"{quantity!r} is not a number")
    return float(found[0])


def _pattern(phrase: str) -> re.Pattern[str]:
    pattern, seen = "", set()
    for literal, slot, _, _ in Formatter().parse(phrase):
        pattern += re.escape(literal)
        if slot:
            pattern += f"(?P={slot})" if slot in seen else f"(?P<{slot}>{_SLOTS.get(slot, _TEXT)})"
            seen.add(slot)
    return re.compile(pattern)
