"""Formatted numbers as spreadsheets save them in CSV: 12%, $1,200 and ($5.00)."""

import re
from collections.abc import Collection
from typing import NamedTuple

_SIGN = "[$€£¥￥₹₩₽%％]"
_AMOUNT = re.compile(rf"(?P<minus>[-−]?)(?P<before>{_SIGN}?)(?P<digits>.+?)(?P<after>{_SIGN}?)")


class Amounts(NamedTuple):
    bare: dict[str, str]
    """Each cell without its currency or percent sign."""
    are_percentages: bool


def find_amounts(cells: Collection[str]) -> Amounts | None:
    """Strip a currency or percent sign that all cells share, or return None.

    Digits are not checked.
    """
    bare, signs = {}, set()
    for cell in cells:
        is_debit = cell.startswith("(") and cell.endswith(")")
        found = _AMOUNT.fullmatch(f"-{cell[1:-1]}" if is_debit else cell)
        signs.add(found["before"] + found["after"] if found else "")
        if found is None or [*map(len, signs)] != [1]:
            return None
        bare[cell] = found["minus"] + found["digits"].strip()
    return Amounts(bare, signs <= {"%", "％"}) if bare else None
