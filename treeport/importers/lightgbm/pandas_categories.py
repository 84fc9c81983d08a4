"""Which column each of LightGBM's stored category lists belongs to.

LightGBM keeps a list for each column of dtype category, in order but without names. Those columns
need not be its categorical features: an ordered category is split as a number, and a column of
integers can be declared categorical. So the lists are fitted to the codes that training saw.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from treeport.errors import InputError, warn
from treeport.importers.options import ImportOptions, sample_columns
from treeport.ir.frozen import check
from treeport.tables.table import Column

# A limit on lists times spare columns. Real frames are far below it; above it, the user is asked.
_MAX_STEPS = 2_000_000
_MAX_ROWS_READ = 10_000
# The weight of explicit or textual evidence, which outweighs all hints from plain numbers.
_CERTAIN = 2**32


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
    """The evidence for a pairing of lists with columns, as counts, the strongest kind first."""

    shown_by_user: int = 0
    """How strongly the sample and `categories=` support it."""
    categorical: int = 0
    filled: int = 0
    """The columns for which training saw the last category of the list."""


class _Pairing(NamedTuple):
    evidence: _Evidence
    trail: tuple[Any, ...] = ()
    """A linked list of positions, last first: (position, rest)."""
    is_tied: bool = False
    is_close: bool = False
    """Whether another pairing loses only on the weakest kind of evidence."""

    @property
    def positions(self) -> list[int]:
        positions, rest = [], self.trail
        while rest:
            position, rest = rest
            positions.append(position)
        return positions[::-1]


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
    hints = _Hints(lists, columns, names, options)
    candidates = [k for k, column in enumerate(columns) if column.could_be_codes]
    if len(lists) * spare > _MAX_STEPS:
        categorical = [k for k in candidates if columns[k].is_categorical]
        candidates = hints.named if len(hints.named) == len(lists) else categorical
        if len(candidates) != len(lists):
            raise _ambiguity_error(lists, hints)
    best = _best_pairing(lists, columns, candidates, hints, tuple)
    check(best, "its pandas_categorical lists do not fit its features")
    assert best is not None
    fullest = _best_pairing(lists, columns, candidates, hints, _by_codes_first)
    if best.is_tied or fullest is None or fullest.evidence != best.evidence:
        raise _ambiguity_error(lists, hints)
    paired = dict(zip(best.positions, lists, strict=True))
    if best.is_close:
        ordered = ", ".join(f'"{names[k]}"' for k in paired if not columns[k].is_categorical)
        reading = f"Going by the codes that training saw, {ordered or 'none'} held ordered ones."
        _warn(reading, hints)
    elif doubt := _doubtful_column(lists, columns, candidates, best.positions, hints):
        chosen, rival = (names[position] for position in doubt)
        _warn(f'"{chosen}" was taken for one, but its values could be those of "{rival}".', hints)
    return paired


class _Hints:
    """What `categories=`, `data=` and a signature say about which list a column has."""

    def __init__(
        self,
        lists: Sequence[list[Any]],
        columns: Sequence[TrainingColumn],
        names: Sequence[str],
        options: ImportOptions,
    ) -> None:
        self._columns = columns
        self._sets = [{v for v in values if isinstance(v, Hashable)} for values in lists]
        self._is_text_list = [any(isinstance(v, str) for v in values) for values in lists]
        self._declared_text = {k for k, t in options.declared_types(names).items() if t.kind == "O"}
        self._given = [options.given_categories(k, name) for k, name in enumerate(names)]
        self._samples = sample_columns(names, options)
        self._with_names = {k for k, c in enumerate(self._samples or ()) if _holds_names(c)}
        self.named = sorted(self._with_names | {k for k, v in enumerate(self._given) if v})
        """The columns that are known to take names."""
        self._values: dict[int, set[Any]] = {}

    @property
    def advice(self) -> str:
        """Advice that would resolve an ambiguity. Plain numbers, as in a CSV file, may not."""
        lists = "categories={column: [values in code order]} (--categories)"
        if self._samples is None:
            return f"data= (--data) with rows of the training frame, or {lists}"
        return f"{lists}, or as data= a frame in which those columns have dtype category"

    def support(self, position: int, number: int) -> int:
        """Positive if that list seems to be the column's, and negative if it seems not."""
        listed, given = self._sets[number], self._given[position]
        if given is not None and set(given) == listed:
            return _CERTAIN
        if self._samples is None and position in self._declared_text:
            return _CERTAIN if self._is_text_list[number] else -1
        if self._samples is None:
            return 0  # Other names may be the user's own, for a column of codes.
        seen = self._seen(position, self._samples[position])
        if position in self._with_names:
            return 0 if seen.isdisjoint(listed) else _CERTAIN
        # Plain numbers, as in a CSV file: are they the list's values, or what training saw?
        # Of a constant column LightGBM records nothing, so any number may have been in it.
        count = self._columns[position].code_count
        in_range = len([v for v in seen if 0 <= v < count or not count])
        in_list = len(seen & listed)
        return (in_list > in_range) - (in_list < in_range)

    def _seen(self, position: int, sample: Column) -> set[Any]:
        if position not in self._values:
            values = sample.categories or sample.values[:_MAX_ROWS_READ].tolist()
            self._values[position] = {v for v in values if isinstance(v, str | Real) and v == v}
        return self._values[position]


def _holds_names(sample: Column) -> bool:
    return sample.categories is not None or sample.holds_text


def _by_codes_first(evidence: _Evidence) -> tuple[int, ...]:
    return evidence.shown_by_user, evidence.filled, evidence.categorical


def _best_pairing(
    lists: Sequence[list[Any]],
    columns: Sequence[TrainingColumn],
    candidates: Sequence[int],
    hints: _Hints,
    rank: Callable[[_Evidence], tuple[int, ...]],
) -> _Pairing | None:
    spare = len(candidates) - len(lists)
    # The best way to place the first k lists in the columns so far.
    best = {0: _Pairing(_Evidence())}
    for step, position in enumerate(candidates):
        column = columns[position]
        for k in range(min(step, len(lists) - 1), max(step - spare, 0) - 1, -1):
            if k in best and column.code_count <= len(lists[k]):
                shown, categorical, filled = best[k].evidence
                evidence = _Evidence(
                    shown + hints.support(position, k),
                    categorical + column.is_categorical,
                    filled + (column.code_count == len(lists[k])),
                )
                found = best[k]._replace(evidence=evidence, trail=(position, best[k].trail))
                best[k + 1] = _better(found, best[k + 1], rank) if k + 1 in best else found
    return best.get(len(lists))


def _better(
    one: _Pairing, other: _Pairing, rank: Callable[[_Evidence], tuple[int, ...]]
) -> _Pairing:
    ours, theirs = rank(one.evidence), rank(other.evidence)
    winner = one if ours > theirs else other
    return winner._replace(
        is_tied=winner.is_tied or ours == theirs,
        is_close=winner.is_close or ours[:2] == theirs[:2],
    )


def _doubtful_column(
    lists: Sequence[list[Any]],
    columns: Sequence[TrainingColumn],
    candidates: Sequence[int],
    positions: Sequence[int],
    hints: _Hints,
) -> tuple[int, int] | None:
    """A column that was given a list, and another column to which the list may really belong.

    For a list of numbers, any column that fits is a rival, since a wrong choice silently gives
    wrong answers. Text is usually an unordered category, so its rival must use every code of the
    list and have more than two values.
    """
    counts = [columns[position].code_count for position in candidates]
    sizes = list(map(len, lists))
    earliest = _first_fits(sizes, counts)
    latest = [len(counts) - 1 - k for k in _first_fits(sizes[::-1], counts[::-1])][::-1]
    for number, (values, position) in enumerate(zip(lists, positions, strict=True)):
        are_their_codes = values == list(range(len(values)))
        if are_their_codes or hints.support(position, number) > 0:
            continue
        for rival in candidates[earliest[number] : latest[number] + 1]:
            count = columns[rival].code_count
            fits = 2 < count == len(values) if isinstance(values[0], str) else count <= len(values)
            if fits and rival != position and hints.support(rival, number) >= 0:
                return position, rival
    return None


def _first_fits(sizes: Sequence[int], code_counts: Sequence[int]) -> list[int]:
    """The first column that each list can have, once those before it have theirs."""
    remaining = iter(enumerate(code_counts))
    return [next(k for k, count in remaining if count <= size) for size in sizes]


def _warn(reading: str, hints: _Hints) -> None:
    warn(
        f"LightGBM does not record which columns were pandas categories. {reading} To be sure, "
        f"pass {hints.advice}."
    )


def _ambiguity_error(lists: Sequence[list[Any]], hints: _Hints) -> InputError:
    shown = "; ".join(", ".join(map(repr, values[:4])) for values in lists[:5])
    return InputError(
        "LightGBM stored lists of pandas categories without their columns' names, and they fit "
        f"several columns (the lists begin: {shown}). Pass {hints.advice}."
    )
