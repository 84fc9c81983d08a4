"""A model's origin in the reader's language.

A model file holds it as English text. So each phrase is found by its English wording, as gettext
does, and any other text stays as it is.
"""

import re
from functools import cache
from string import Formatter

from treeport.exporters.rules.wording import Wording

# Whole sentences come first, because they may hold the names that follow.
_KEYS = (
    "saved_summary",
    "saved_agreement",
    "saved_variance",
    "saved_no_variance",
    "saved_baseline",
    "saved_finds",
    "folded",
    "folded_types",
    "early_stopping",
    "first_branch",
    "dates",
    "unknown_values",
    "in_pipeline",
    "rule_summary",
    "risk_segments",
    "nested_dict",
)
# The English wording that models store, which the headers of their code also show.
_STORED = {
    "folded": "Preprocessing is folded in, as it computes on float64 columns.",
    "folded_types": "Preprocessing is folded in, as it computes on {types} columns.",
}


def reworded(say: Wording, origin_or_note: object) -> str:
    """An origin or a note, translated and on one line."""
    text = " ".join(str(origin_or_note).split())
    for key in _KEYS:
        if found := _english(key).search(text):
            text = text[: found.start()] + say(key, **found.groupdict()) + text[found.end() :]
    return text


@cache
def _english(key: str) -> re.Pattern[str]:
    parts = Formatter().parse(_STORED.get(key) or Wording("en").phrases[key])
    return re.compile(
        "".join(
            re.escape(literal) + (f"(?P<{slot}>.{{1,200}}?)" if slot else "")
            for literal, slot, _, _ in parts
        )
    )
