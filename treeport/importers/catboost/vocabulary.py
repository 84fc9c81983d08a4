"""The values of a categorical column, which a CatBoost model knows only by their hashes."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from treeport.arrays import Ints
from treeport.errors import InputError, warn
from treeport.importers.catboost.hashing import category_hash
from treeport.ir import Feature
from treeport.tables.table import Column

# CatBoost refuses missing categories, so users fill them before training, mostly with one of these.
# Raw data lacks the filler, but the model's hashes show which it was.
_FILLERS = (
    "",
    "nan",
    "NaN",
    "None",
    "NA",
    "N/A",
    "<NA>",
    "missing",
    "Missing",
    "unknown",
    "Unknown",
    "-1",
    "-999",
)


class Vocabulary:
    """Candidate values for one column.

    `finish` keeps the user's, and others that the model knows.
    """

    def __init__(
        self, name: str, given: Sequence[Any] | None, sample: Column | None, saved: Sequence[str]
    ) -> None:
        self.name = name
        rows = [] if sample is None else sample.values.tolist()
        if given is not None:
            self._values = _as_categories(name, given)
        else:
            declared = () if sample is None else sample.categories or ()
            observed = _as_categories(name, [*declared, *dict.fromkeys(rows)])
            self._values = observed if declared else sorted(observed)
        self._saved = saved
        self.is_empty = not self._values and not saved
        self._hashes = [category_hash(value) for value in self._values]
        spares = () if self.is_empty else (*saved, *_FILLERS)
        self._spares = {category_hash(value): value for value in spares}
        self.candidates: Ints = np.array(sorted({*self._hashes, *self._spares}), dtype=np.int64)
        self._rows = rows

    @cached_property
    def row_hashes(self) -> Ints:
        """The hash of each sample row's value. A missing value gets 0, which matches nothing."""
        known = dict(zip(self._values, self._hashes, strict=True))
        return np.array([known.get(value, 0) for value in self._rows], dtype=np.int64)

    def finish(self, known: Collection[int]) -> tuple[Feature, dict[int, list[int]]]:
        """The feature, and the codes that have each hash. `known` are the model's hashes."""
        extra = sorted(
            self._spares[h] for h in (set(known) & self._spares.keys()) - set(self._hashes)
        )
        if fillers := [value for value in extra if value in _FILLERS and value not in self._saved]:
            warn(
                f'The model was trained with {fillers[0]!r} in "{self.name}", which the given '
                "values lack. If it stood for a missing value, fill the gaps with it before you "
                "predict: a missing value counts as an unseen category."
            )
        # A column that no split reads still needs a kind, and text takes any value.
        values = _joined(self._values, extra) or [""]
        codes: dict[int, list[int]] = {}
        for code, hashed in enumerate(self._hashes + [category_hash(v) for v in extra]):
            codes.setdefault(hashed, []).append(code)
        return Feature(self.name, values), codes


def absent_values_error(vocabularies: Sequence[Vocabulary], count: int) -> InputError:
    """The error for `count` hashes that no candidate of these columns explains."""
    empty = [vocabulary for vocabulary in vocabularies if vocabulary.is_empty]
    names = [vocabulary.name for vocabulary in empty or vocabularies]
    listed = ", ".join(f'"{name}"' for name in names)
    if empty:
        cause = (
            f"CatBoost stores only hashes of its categories, so the values of {listed} are needed."
        )
    else:
        unit = "value" if len(names) == 1 else "combination"
        cause = (
            f"The CatBoost model knows {count:,} {unit}{'s' * (count > 1)} of {listed} that the "
            "given values lack, and an export would mistake them for unseen ones."
        )
    return InputError(
        f"{cause} Pass data= with the training rows (--data on the command line), or "
        f"categories={{{names[0]!r}: [every value in training]}}."
    )


def _as_categories(name: str, values: Iterable[Any]) -> list[Any]:
    """Distinct non-missing values of one type. Mixed types become the text that CatBoost hashes."""
    plain = []
    for given in values:
        value = given.item() if isinstance(given, np.generic) else given
        if value is None or value != value:
            continue
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # A missing value turns integers into floats.
        if not isinstance(value, str | int):
            raise InputError(
                f'A CatBoost category is text or an integer, but "{name}" holds {value!r}. '
                "Give the values as the model saw them in training."
            )
        plain.append(value)
    if len(set(map(type, plain))) > 1:
        plain = [_hashed_text(value) for value in plain]
    return list(dict.fromkeys(plain))


def _joined(values: list[Any], extra: list[str]) -> list[Any]:
    if not extra:
        return values
    if all(type(value) is int for value in values) and all(map(_is_integer_text, extra)) and values:
        return values + [int(text) for text in extra]
    return [_hashed_text(value) for value in values] + extra


def _hashed_text(value: str | int) -> str:
    return value if isinstance(value, str) else str(int(value))


def _is_integer_text(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 16 and str(int(text)) == text
