"""Wrap text to a width in pixels, using estimated character widths."""

import re
from functools import lru_cache

from rich.cells import cell_len

# In ems, each a little over that of the widest common sans-serif face.
_WIDTHS = {
    **dict.fromkeys("ijlI.,:;'|!· ", 0.34),
    **dict.fromkeys('ftr()[]-/\\"', 0.44),
    **dict.fromkeys("ceksvxyz_*", 0.6),
    **dict.fromkeys("mwMW@%", 1.0),
    **dict.fromkeys("<>=+#&×~^", 0.86),
}
_BOLD = 1.14
# A line may end after a space, or after any Chinese character that no punctuation follows.
_PIECES = re.compile(r"[^\s\u2e80-\uffef]+[，。、；：）]* *|.[，。、；：）]* *")


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    if character in _WIDTHS:
        return _WIDTHS[character]
    if character.isascii():
        return 0.78 if character.isupper() else 0.64
    return 1.3 if character > "\uffff" else 1.0 if cell_len(character) else 0.0


def text_width(text: str, size: float, *, bold: bool = False) -> float:
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


def wrap(text: str, width: float, size: float, *, bold: bool = False) -> list[str]:
    lines, used = [""], 0.0
    for piece in _PIECES.findall(text):
        fits = text_width(piece.rstrip(), size, bold=bold) <= width
        for part in [piece] if fits else piece:
            if used and used + text_width(part.rstrip(), size, bold=bold) > width:
                lines.append("")
                used = 0.0
            lines[-1] += part
            used += text_width(part, size, bold=bold)
    return [line.strip() for line in lines]
