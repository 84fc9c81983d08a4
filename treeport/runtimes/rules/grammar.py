"""Match printed sentences against the phrases that they were made from."""

import re
from string import Formatter

from treeport.exporters.rules.wording import QUOTED, Wording, unquote
from treeport.ir import Value

NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)"

_TEXT = rf"(?:{QUOTED}|[^“”])+?"
_BOOLEANS = {"True": True, "False": False}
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
        """The phrase's slot values, if `text` matches it."""
        if key not in self._patterns:
            self._patterns[key] = _pattern(self.wording.phrases[key], _SLOTS, _TEXT)
        found = self._patterns[key].fullmatch(text)
        return None if found is None else found.groupdict()

    def slots(self, key: str, text: str) -> dict[str, str]:
        if slots := self.match(key, text):
            return slots
        raise ValueError(f'"{text}" is not worded as expected')

    def match_outside(
        self, key: str, text: str, masked: str | None = None
    ) -> dict[str, str] | None:
        """As `match`, for slots that hold formulas. The phrase's own words are sought in `masked`.

        That is the text with some parts blanked out: by default, those in quotation marks.
        """
        found = _pattern(self.wording.phrases[key], {}, ".+?").fullmatch(masked or unquoted(text))
        return found and {slot: text[slice(*found.span(slot))] for slot in found.groupdict()}

    def items(self, text: str) -> list[str]:
        return split(text, self.wording.phrases["comma"])

    def names(self, text: str) -> list[str]:
        return [unquote(item) for item in self.items(text)]


def split(text: str, separator: str) -> list[str]:
    """Split at each separator that is not inside quotation marks."""
    if "“" not in text:
        return text.split(separator)
    parts, start = [], 0
    for found in re.finditer(f"{QUOTED}|({re.escape(separator)})", text):
        if found[1]:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:]]


def unquoted(text: str) -> str:
    """The text with NUL for each character of a quotation."""
    return re.sub(QUOTED, lambda quoted: "\0" * len(quoted[0]), text)


def category(text: str, is_text: bool) -> Value:
    return text if is_text else _BOOLEANS[text] if text in _BOOLEANS else float(text)


def leading_number(quantity: str) -> float:
    """The number at the start of a quantity, without its unit."""
    found = re.match(NUMBER, quantity)
    if found is None:
        raise ValueError(f"{quantity!r} is not a number")
    return float(found[0])


def _pattern(phrase: str, slots: dict[str, str], other: str) -> re.Pattern[str]:
    pattern, seen = "", set()
    for literal, slot, _, _ in Formatter().parse(phrase):
        pattern += re.escape(literal)
        if slot:
            pattern += f"(?P={slot})" if slot in seen else f"(?P<{slot}>{slots.get(slot, other)})"
            seen.add(slot)
    return re.compile(pattern)
