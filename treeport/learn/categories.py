"""The best split on a categorical feature: a branch per value, or two sets of values."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.learn.criteria import bits
from treeport.learn.nodes import Sample, Split
from treeport.learn.search import SLACK, Search, first_best

# Up to this many categories, every partition into two sets is tried.
_MAX_FOR_ALL_SUBSETS = 12
# Above this many categories, those absent from the node share one leaf, to keep the tree small.
_MAX_FOR_EMPTY_BRANCHES = 100
_MAX_FOR_EMPTY_BRANCHES_IN_J48 = 1000


@dataclass(frozen=True)
class _Tally:
    """A row for each category at a node, then one for the missing value if it occurs."""

    codes: list[int]
    sums: Floats
    """Columns: the row count, the weight, then the channels (see `criteria.py`)."""

    @property
    def has_missing(self) -> bool:
        return len(self.sums) > len(self.codes)


def best_category_split(sample: Sample, feature: int, search: Search, tie: float) -> Split | None:
    tally = _tally(sample, feature, search)
    if len(tally.sums) < 2:
        return None
    if search.category_splits == "multiway":
        return _multiway(sample, feature, tally, search)
    return _two_sets(sample, feature, tally, search, tie)


def _tally(sample: Sample, feature: int, search: Search) -> _Tally:
    missing = sample.examples.features[feature].category_count
    groups = np.fmin(sample.values(feature), missing).astype(np.intp)
    if missing > len(sample):
        codes, groups = np.unique(groups, return_inverse=True)
    else:
        codes = np.arange(missing + 1)
    count = len(codes)
    sizes, weights = (np.bincount(groups, w, count) for w in (search.sizes(sample), sample.weights))
    sums = np.column_stack([sizes, weights, sample.channels_by(groups, count)])
    present = weights > 0
    return _Tally(codes[present & (codes < missing)].tolist(), sums[present])


def _multiway(sample: Sample, feature: int, tally: _Tally, search: Search) -> Split | None:
    known = tally.sums[: len(tally.codes)]
    if (known[:, 0] >= search.min_samples_leaf - SLACK).sum() < 2:
        return None
    gain = float(_costs(known.sum(axis=0), search) - _costs(known, search).sum()) / sample.weight
    split = Split(feature, max(gain, 0.0), information=bits(tally.sums[:, 1]))
    count = sample.examples.features[feature].category_count
    maximum = _MAX_FOR_EMPTY_BRANCHES_IN_J48 if search.follows_j48 else _MAX_FOR_EMPTY_BRANCHES
    if count <= maximum or count == len(known):
        return split._replace(branches=[(code,) for code in range(count)])
    branches = [*((code,) for code in tally.codes), ()]
    return split._replace(branches=branches, other_branch=len(known))


def _two_sets(
    sample: Sample, feature: int, tally: _Tally, search: Search, tie: float
) -> Split | None:
    best_gain, goes_left = -np.inf, None
    if search.category_splits == "one_vs_rest":
        best_gain, goes_left = _one_against_rest(tally, search, tie * sample.weight)
    elif len(tally.sums) <= _MAX_FOR_ALL_SUBSETS and not _one_order_suffices(tally, search):
        count = len(tally.sums)
        subsets = (np.arange(1, 2 ** (count - 1))[:, None] >> np.arange(count)) & 1
        best_gain, best = _best(subsets @ tally.sums, tally, search, tie * sample.weight)
        goes_left = subsets[best] == 1
    else:
        for order in _orders(tally):
            left = tally.sums[order].cumsum(axis=0)[:-1]
            gain, cut = _best(left, tally, search, tie * sample.weight)
            if gain > best_gain + tie * sample.weight:
                best_gain, goes_left = gain, np.argsort(order) <= cut
    if goes_left is None or best_gain == -np.inf:
        return None
    return _as_split(feature, max(best_gain / sample.weight, 0.0), goes_left, tally, search)


def _one_against_rest(tally: _Tally, search: Search, tie: float) -> tuple[float, Bools]:
    count = len(tally.codes)
    left = tally.sums[:count]
    if tally.has_missing:
        left = np.vstack([left, left + tally.sums[-1]])
    gain, best = _best(left, tally, search, tie)
    goes_left = np.arange(len(tally.sums)) == best % count
    goes_left[count:] = best >= count
    return gain, goes_left


def _one_order_suffices(tally: _Tally, search: Search) -> bool:
    """For two classes or a regression, sorting by mean and cutting once finds the best subset."""
    return tally.sums.shape[1] <= 4 and search.min_samples_leaf <= 1


def _orders(tally: _Tally) -> Iterator[Ints]:
    """Orderings of the categories to try: by each class's share, then by principal component."""
    weights = tally.sums[:, 1:2]
    means = tally.sums[:, 2:] / weights
    if means.shape[1] <= 2:
        yield np.argsort(means[:, 0], kind="stable")
        return
    yield from np.argsort(means.T, axis=1, kind="stable")
    spread = (means - np.average(means, axis=0, weights=weights[:, 0])) * np.sqrt(weights)
    direction = np.linalg.svd(spread, full_matrices=False)[2][0]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    yield np.argsort((means @ direction).round(12), kind="stable")


def _best(left: Floats, tally: _Tally, search: Search, tie: float) -> tuple[float, int]:
    """The highest gain among these candidate left branches, and its index."""
    whole = tally.sums.sum(axis=0)
    right = whole - left
    allowed = np.minimum(left[:, 0], right[:, 0]) >= search.min_samples_leaf - SLACK
    allowed &= right[:, 1] > 0
    gains = np.full(len(left), -np.inf)
    parts = _costs(left[allowed], search) + _costs(right[allowed], search)
    gains[allowed] = _costs(whole, search) - parts
    best = int(first_best(gains, tie))
    return float(gains[best]), best


def _costs(sums: Floats, search: Search) -> Floats:
    return search.criterion.costs(sums[..., 2:], sums[..., 1])


def _as_split(feature: int, gain: float, goes_left: Bools, tally: _Tally, search: Search) -> Split:
    is_one_value = search.category_splits == "one_vs_rest"
    sides = np.where(goes_left == (is_one_value or goes_left[0]), 0, 1)
    codes, known_sides = np.array(tally.codes), sides[: len(tally.codes)]
    known_weights = np.bincount(known_sides, tally.sums[: len(codes), 1], 2)
    return Split(
        feature,
        gain,
        branches=[codes[known_sides == side].tolist() for side in (0, 1)],
        missing_branch=int(sides[-1]) if tally.has_missing else None,
        other_branch=1 if is_one_value else int(known_weights.argmax()),
    )
