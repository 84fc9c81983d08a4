"""The values worth trying in one column.

While probes are made, each value is a float: the number itself, or a named category's code.
A negative code stands for one of a few values that the model has never seen.
"""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import UNSEEN, Feature, Forest, floats
from treeport.ir.input_types import FLOAT_TYPES, round_down
from treeport.ir.regions import CodeSet, Span

_EXTREMES = (0.0, -0.0, 1.0, -1.0, 1e-40, -1e-40)
_HUGE = (floats.FLOAT32_MAX, -floats.FLOAT32_MAX, 1e300, -1e300, math.inf, -math.inf)
_MAX_NEAR_MISSED = 32


def in_type(values: Any, input_type: str) -> Floats:
    """The nearest values that the type holds. NaN stays, though an integer type lacks it."""
    if input_type in FLOAT_TYPES:
        return np.asarray(values, np.float64) if input_type == "float64" else floats.round32(values)
    bounds = np.iinfo(input_type)
    return np.asarray(np.clip(np.rint(values), bounds.min, bounds.max), dtype=np.float64)


def sides(thresholds: Any, input_type: str) -> Floats:
    """For each threshold, a row of the nearest values at or below it and above it."""
    finite = np.clip(thresholds, -floats.FLOAT64_MAX, floats.FLOAT64_MAX)
    if input_type not in FLOAT_TYPES:
        below = round_down(finite, input_type)
        return in_type(np.column_stack([below, below + 1]), input_type)
    below = floats.down32(finite)
    columns = [below, floats.next32(below)]
    if input_type == "float64":
        columns += [finite, floats.next64(finite)]
    return np.column_stack(columns)


def nearest_sides(thresholds: Any, input_type: str) -> Floats:
    """As `sides`, with only the last value at or below each threshold and the first above it."""
    return sides(thresholds, input_type)[:, -2:]


class Domain:
    def __init__(self, feature: Feature, input_type: str, typical: Floats) -> None:
        self.feature = feature
        self.input_type = input_type
        self.typical = typical
        """Values that every library accepts, to fill the columns that a probe leaves free."""
        self.missing = [math.nan] if input_type in FLOAT_TYPES else []
        """Ways to write a missing value."""
        self.range_edges: list[float] = []
        if feature.missing_range is not None:
            low, high = feature.missing_range
            edges = np.unique(sides([floats.previous64(low), high], input_type))
            self.range_edges = edges.tolist()
            self.missing += edges[feature.is_missing(edges)].tolist()

    def pick(self, allowed: Any, rng: Random) -> float | None:
        """Some allowed value, a plain one if possible. None if the input type has none."""
        value = self._pick_present(allowed, rng)
        return self.missing[0] if value is None and allowed.missing and self.missing else value

    def _pick_present(self, allowed: Any, rng: Random) -> float | None:
        raise NotImplementedError

    def unusual_values(self) -> list[float]:
        """Unusual values, each tried once in this column."""
        raise NotImplementedError

    def choices(self) -> Floats:
        """The non-missing values that a search may choose from."""
        return self.typical

    def special_values(self) -> list[float]:
        """The values that a split can treat specially: a missing one, and each category."""
        return self.missing[:1]

    def foreign(self, constants: Collection[float | str]) -> list[Any]:
        """Those of an export's constants that fit this column's type but are not in the model."""
        if not constants:
            return []
        is_text, known = self.feature.is_text, self._known()
        fitting = [c for c in constants if isinstance(c, str) == is_text and c not in known]
        return sorted(c for c in fitting if isinstance(c, str) or abs(c) < 1e30)

    def _known(self) -> Collection[Any]:
        raise NotImplementedError

    def around(self, constants: Sequence[Any]) -> list[float]:
        """Values equal to each constant, just below it and just above it."""
        if not constants:
            return []
        thresholds = np.concatenate([floats.previous64(constants), constants])
        values: list[float] = np.unique(nearest_sides(thresholds, self.input_type)).tolist()
        return values

    def encode(self, values: Floats) -> Floats:
        return values

    def decode(self, values: Floats) -> Array:
        """As a column of `Rows`."""
        return values


class NumberDomain(Domain):
    def __init__(
        self, feature: Feature, input_type: str, cuts: Floats, *, is_bounded: bool
    ) -> None:
        """`is_bounded` leaves out huge values, which in a linear leaf would hide every error."""
        if feature.missing_range is not None:
            low, high = feature.missing_range
            cuts = np.append(cuts, [floats.previous64(low), high])
        values = _one_per_gap(np.unique(cuts[np.isfinite(cuts)]), input_type)
        values = values[~feature.is_missing(values)]
        plain = values[np.abs(values) < 1e30]
        super().__init__(feature, input_type, plain if len(plain) else np.zeros(1))
        self._values: list[float] = values.tolist()
        self._is_bounded = is_bounded
        ordinary = np.unique(cuts[np.abs(cuts) < 1e30])
        self._beside = nearest_sides(ordinary, input_type).ravel()
        self.thresholds: Floats = np.concatenate([cuts, self._beside])
        """The thresholds, and the neighbouring values that an export could write for them."""
        reach = 1 + np.abs(ordinary).max(initial=0)
        self.far = in_type(np.array([-reach, reach]) * (2 if is_bounded else 1000), input_type)
        """Two values, well below and well above all thresholds."""

    def choices(self) -> Floats:
        return np.concatenate([self.typical, self._beside])

    def _known(self) -> Collection[Any]:
        return set(self.thresholds.tolist())

    def _pick_present(self, allowed: Span, rng: Random) -> float | None:
        first = bisect_right(self._values, allowed.low)
        stop = bisect_right(self._values, allowed.high)
        if first >= stop:
            return None
        value = self._values[rng.randrange(first, stop)]
        return value if abs(value) < 1e30 else min(self._values[first:stop], key=abs)

    def unusual_values(self) -> list[float]:
        extremes = in_type(_EXTREMES if self._is_bounded else _EXTREMES + _HUGE, self.input_type)
        return [*extremes.tolist(), *self.range_edges, *self.missing[:1]]


def _one_per_gap(cuts: Floats, input_type: str) -> Floats:
    """One value of the type in each non-empty interval between the cuts, ascending."""
    if not len(cuts):
        return np.zeros(1)
    with np.errstate(over="ignore"):
        first, last = cuts[0] - 1 - abs(cuts[0]) / 8, cuts[-1] + 1 + abs(cuts[-1]) / 8
    middles = np.concatenate([[first], cuts[:-1] / 2 + cuts[1:] / 2, [last]])
    # Prefer float32 values, which mean the same to every library.
    candidates = np.concatenate(
        [in_type(floats.round32(middles), input_type), sides(cuts, input_type).T.ravel()]
    )
    candidates = candidates[np.argsort(np.isinf(candidates), kind="stable")]
    _, chosen = np.unique(np.searchsorted(cuts, candidates), return_index=True)
    values: Floats = candidates[chosen]
    return values


class NamedDomain(Domain):
    def __init__(self, feature: Feature, input_type: str, listed: Iterable[int] = ()) -> None:
        """`listed` has the codes that splits test for, in the order of the trees."""
        count = feature.category_count
        typical = np.arange(count, dtype=np.float64) if count else np.full(1, float(UNSEEN))
        super().__init__(feature, input_type, typical)
        self._unseen_values = _unseen_values(feature) + _near_misses(feature, input_type, listed)
        self.codes: list[float] = list(range(count))
        """Each category that is worth a probe."""
        self.unseen: list[float] = [-1.0 - k for k in range(len(self._unseen_values))]

    def _pick_present(self, allowed: CodeSet, rng: Random) -> float | None:
        if allowed.bits:
            return _some_bit(allowed.bits, rng)
        return self.unseen[0] if allowed.unseen and self.unseen else None

    def unusual_values(self) -> list[float]:
        return [*self.codes, *self.unseen, *self.missing]

    def special_values(self) -> list[float]:
        return [*self.missing, *self.unseen[:1], *self.codes]

    def _known(self) -> Collection[Any]:
        return set(self.feature.categories or ())

    def around(self, constants: Sequence[Any]) -> list[float]:
        if self.feature.is_boolean:
            return []
        self._unseen_values += [c for c in dict.fromkeys(constants) if c not in self._unseen_values]
        return [-1.0 - self._unseen_values.index(constant) for constant in constants]

    def encode(self, values: Floats) -> Floats:
        return np.maximum(values, UNSEEN)

    def decode(self, values: Floats) -> Array:
        is_text, count = self.feature.is_text, self.feature.category_count
        table = [*(self.feature.categories or ()), None, *reversed(self._unseen_values)]
        lookup = np.array(table, dtype=object if is_text else np.float64)
        column: Array = lookup[np.where(np.isnan(values), count, values).astype(int)]
        return column


def _unseen_values(feature: Feature) -> list[Any]:
    known: list[Any] = list(feature.categories or ())
    if feature.is_boolean:
        candidates: list[Any] = [False, True]
    elif feature.is_text:
        # The near misses are values that a database's collation might treat as equal.
        candidates = [max(known, key=len) + "~unseen", known[0].swapcase(), known[-1] + " "]
    else:
        candidates = [max(known, default=0) + 1, min(known, default=0) - 1]
    return [value for value in candidates if value not in known]


def _near_misses(feature: Feature, input_type: str, listed: Iterable[int]) -> list[float]:
    """The numbers beside numeric categories. Rounding or a range test would take them for those."""
    if feature.is_text or feature.is_boolean:
        return []
    known = np.array(feature.categories, dtype=np.float64)
    tested = known[list(dict.fromkeys([*listed, *range(len(known))]))[:_MAX_NEAR_MISSED]]
    beside = sides(np.concatenate([floats.previous64(tested), tested]), input_type)
    values: list[float] = np.setdiff1d(beside, known).tolist()
    return values


class CodeDomain(Domain):
    def __init__(self, feature: Feature, input_type: str, listed: Array) -> None:
        count = feature.category_count
        near = np.unique(np.concatenate([[0], listed, listed + 1, np.arange(min(count, 256))]))
        codes = self._numbers_for(feature, input_type, near[near < count])
        super().__init__(feature, input_type, codes if len(codes) else np.zeros(1))
        self.codes: list[float] = codes.tolist()
        self._number_of: dict[int, float] = dict(
            zip(feature.encode(codes).astype(int).tolist(), self.codes, strict=True)
        )
        self._bits = sum(1 << code for code in self._number_of)
        outside = in_type([count, -1, count + 100], input_type)
        self.unseen: list[float] = outside[feature.encode(outside) == UNSEEN].tolist()

    @staticmethod
    def _numbers_for(feature: Feature, input_type: str, codes: Array) -> Floats:
        """An input number for each code.

        A fraction is added where the integer counts as missing.
        """
        whole = codes.astype(np.float64)
        numbers = in_type(np.where(feature.is_missing(whole), whole + 0.5, whole), input_type)
        matching: Floats = numbers[feature.encode(numbers) == codes]
        return matching

    def _pick_present(self, allowed: CodeSet, rng: Random) -> float | None:
        if bits := allowed.bits & self._bits:
            return self._number_of[_some_bit(bits, rng)]
        return self.unseen[0] if allowed.unseen and self.unseen else None

    def unusual_values(self) -> list[float]:
        codes = np.array([*self.codes[:4], *self.codes[-2:], self.feature.category_count])
        edges = sides(floats.previous64(self.feature.code_floor(codes)), self.input_type).ravel()
        odd = in_type([*(codes + 0.7), -0.5, -0.0, -1.5, 2**24, 3e9, *_HUGE], self.input_type)
        return [*self.codes, *self.unseen, *edges, *odd, *self.range_edges, *self.missing[:1]]

    def special_values(self) -> list[float]:
        return [*self.missing[:1], *self.unseen[:1], *self.codes]

    def _known(self) -> Collection[Any]:
        return {*self.codes, *(self.feature.missing_range or ())}

    def encode(self, values: Floats) -> Floats:
        return self.feature.encode(values)


def _some_bit(bits: int, rng: Random) -> int:
    skipped = rng.randrange(bits.bit_length())
    rest = bits >> skipped
    return skipped + (rest & -rest).bit_length() - 1


def domains_of(model: Forest, input_type: str) -> list[Domain]:
    trees, count = model.all_trees, len(model.features)
    cuts = _by_feature([t.feature for t in trees], [t.threshold for t in trees], count)
    listed = _by_feature(
        [t.feature[t.category_node] for t in trees], [t.category_code for t in trees], count
    )
    linear = {index for t in trees if t.linear for index in t.linear.feature.tolist()}
    domains: list[Domain] = []
    for index, feature in enumerate(model.features):
        if feature.is_coded:
            domains.append(CodeDomain(feature, input_type, listed[index]))
        elif feature.is_named:
            domains.append(NamedDomain(feature, input_type, listed[index].tolist()))
        else:
            domains.append(
                NumberDomain(feature, input_type, cuts[index], is_bounded=index in linear)
            )
    return domains


def _by_feature(features: list[Array], values: list[Array], count: int) -> list[Array]:
    owner = np.concatenate(features)
    order = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[order], np.arange(count + 1))
    return np.split(np.concatenate(values)[order], starts)[1:-1]
