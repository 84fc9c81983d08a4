"""Which column each of LightGBM's stored category lists belongs to.

LightGBM keeps a list for each column of dtype category, in order but without names. Those columns
need not be its categorical features: an ordered category is split as a number, and a column of
integers can be declared categorical. So the lists are fitted to the codes that training saw.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from treeport.errors import InputError, TreeportWarning
from treeport.importers.options import ImportOptions
from treeport.importers.vocabulary import sample_columns
from treeport.ir.frozen import check

# Lists times spare columns. Real frames are far below it, and past it the user is asked.
_MOST_STEPS = 2_000_000


@dataclass(frozen=True)
class TrainingColumn:
    """An entry of `feature_infos`."""

    is_categorical: bool
    code_count: int = 0
    """One more than the highest code seen. 0 if the column was constant, or unused."""
    could_be_codes: bool = True

    @staticmethod
    def parse(info: str, is_declared_categorical: bool) -> "TrainingColumn":
        if info == "none":
            return TrainingColumn(is_declared_categorical)
        try:
            numbers = [float(word) for word in info.strip("[]").split(":")]
        except ValueError:
            numbers = []
        check(numbers, "its feature_infos line is damaged")
        is_whole = all(math.isfinite(number) and number.is_integer() for number in numbers)
        if info.startswith("["):
            if not is_whole or min(numbers) < 0:
                return TrainingColumn(False, could_be_codes=False)
        else:
            check(is_whole and max(numbers) < 2**31, "its feature_infos line is damaged")
        return TrainingColumn(not info.startswith("["), int(max(numbers)) + 1)


class _Evidence(NamedTuple):
    """For a pairing, counts of columns, the most telling first."""

    named_by_user: int = 0
    categorical: int = 0
    filled: int = 0
    """Training saw the last category of the list."""


class _Pairing(NamedTuple):
    evidence: _Evidence
    positions: tuple[Any, ...] = ()
    """A linked list, last first: (position, rest)."""
    is_tied: bool = False
    is_close: bool = False
    """Another pairing loses on `filled` alone."""


def pair_with_columns(
    lists: Sequence[list[Any]],
    columns: Sequence[TrainingColumn],
    names: Sequence[str],
    options: ImportOptions,
) -> dict[int, list[Any]]:
    """The list of each column that has one, by position."""
    if not lists:
        return {}
    spare = len(columns) - len(lists)
    check(spare >= 0, "it has more category lists than features")
    hinted = _hinted_columns(names, options)
    candidates = [k for k, column in enumerate(columns) if column.could_be_codes]
    categorical = [k for k in candidates if columns[k].is_categorical]
    if len(lists) * spare > _MOST_STEPS:
        candidates = sorted(hinted) if len(hinted) == len(lists) else categorical
        if len(candidates) != len(lists):
            raise _cannot_tell(lists)
    best = _best_pairing(lists, columns, candidates, hinted)
    check(best, "its pandas_categorical lists do not fit its features")
    assert best is not None
    if best.is_tied:
        raise _cannot_tell(lists)
    positions, rest = [], best.positions
    while rest:
        position, rest = rest
        positions.append(position)
    paired = dict(zip(reversed(positions), lists, strict=True))
    if best.is_close:
        ordered = ", ".join(f'"{names[k]}"' for k in paired if not columns[k].is_categorical)
        warnings.warn(
            "LightGBM does not record which columns were pandas categories. Going by the codes "
            f"that training saw, {ordered or 'none'} held ordered ones. To be sure, pass data= "
            "with rows of the training frame.",
            TreeportWarning,
            stacklevel=2,
        )
    return paired


def _best_pairing(
    lists: Sequence[list[Any]],
    columns: Sequence[TrainingColumn],
    candidates: Sequence[int],
    hinted: set[int],
) -> _Pairing | None:
    spare = len(candidates) - len(lists)
    # The best way to place the first k lists in the columns so far.
    best = {0: _Pairing(_Evidence())}
    for step, position in enumerate(candidates):
        column = columns[position]
        for k in range(min(step, len(lists) - 1), max(step - spare, 0) - 1, -1):
            if k in best and column.code_count <= len(lists[k]):
                named, categorical, filled = best[k].evidence
                evidence = _Evidence(
                    named + (position in hinted),
                    categorical + column.is_categorical,
                    filled + (column.code_count == len(lists[k])),
                )
                found = best[k]._replace(evidence=evidence, positions=(position, best[k].positions))
                best[k + 1] = _better(found, best[k + 1]) if k + 1 in best else found
    return best.get(len(lists))


def _better(one: _Pairing, other: _Pairing) -> _Pairing:
    winner = one if one.evidence > other.evidence else other
    return winner._replace(
        is_tied=winner.is_tied or one.evidence == other.evidence,
        is_close=winner.is_close or one.evidence[:2] == other.evidence[:2],
    )


def _hinted_columns(names: Sequence[str], options: ImportOptions) -> set[int]:
    """The columns that `categories=` names, or that hold categories or text in `data=`."""
    hinted = {k for k, name in enumerate(names) if options.given_categories(k, name) is not None}
    for position, column in enumerate(sample_columns(names, options) or ()):
        if column.categories is not None or column.holds_text:
            hinted.add(position)
    return hinted


def _cannot_tell(lists: Sequence[list[Any]]) -> InputError:
    shown = "; ".join(", ".join(map(repr, values[:4])) for values in lists[:5])
    return InputError(
        "LightGBM stored lists of pandas categories without their columns' names, and they fit "
        f"several columns (the lists begin: {shown}). Pass data= with rows of the training frame, "
        "or categories={column: [values in code order]}."
    )
