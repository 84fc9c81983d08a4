"""A model's origin and notes, and the notes of `verify`, in the reader's language.

They are kept as English text. So each phrase is found by its English wording, as gettext does, and
any other text stays as it is.
"""

import re
from functools import cache
from string import Formatter

from treeport.exporters.rules.wording import Wording, translations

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
    builtin = Wording("en").phrases
    phrases = {_STORED.get(key, builtin[key]): say.phrases[key] for key in _KEYS}
    for english, phrase in (phrases | translations(say.language)).items():
        if found := _pattern(english).search(text):
            text = text[: found.start()] + phrase.format(**found.groupdict()) + text[found.end() :]
    return text


@cache
def _pattern(english: str) -> re.Pattern[str]:
    return re.compile(
        "".join(
            re.escape(literal) + (f"(?P<{slot}>.{{0,400}}?)" if slot else "")
            for literal, slot, _, _ in Formatter().parse(english)
        )
    )
