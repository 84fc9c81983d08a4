"""The best threshold on each numeric feature, from running sums over the sorted rows."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Bools, Floats, Ints
from treeport.learn import j48
from treeport.learn.criteria import bits
from treeport.learn.examples import MISSING_RANK
from treeport.learn.nodes import Sample, Split
from treeport.learn.search import SLACK, Search, first_best

# Features are scanned in blocks: large enough to amortise numpy's overhead, yet fitting in cache.
_BLOCK_CELLS = 2**14


@dataclass(frozen=True)
class _Sorted:
    """A sample sorted by each of several features. Cut k lies between positions k and k + 1."""

    features: Ints
    order: Ints
    can_cut: Bools
    known: Bools | None
    """Which positions have a value. None if all do."""


def best_thresholds(sample: Sample, search: Search, tie: float) -> list[Split]:
    numeric, splits = sample.examples.numeric, []
    step = max(1, _BLOCK_CELLS // len(sample))
    for start in range(0, len(numeric), step):
        features = numeric[start : start + step]
        ranks = sample.examples.ranks[start : start + step].take(sample.rows, axis=1)
        block = _sort(features, ranks)
        found = _scan(sample, block, search, tie)
        if block.known is not None and not search.shares_missing:
            gaps = ~block.known[:, -1]
            flipped = _sort(features[gaps], np.where(ranks == MISSING_RANK, -1, ranks)[gaps])
            found = _with_missing_side(
                found, _scan(sample, flipped, search, tie), set(features[gaps].tolist()), tie
            )
        splits += found
    return splits


def _sort(features: Ints, ranks: Ints) -> _Sorted:
    # Sorting ranks that carry their positions is several times faster than argsort, and stable.
    keys = np.left_shift(ranks, 32, dtype=np.int64)
    keys |= np.arange(ranks.shape[1])
    keys.sort(axis=1)
    in_order = keys >> 32
    keys &= 2**32 - 1
    can_cut = np.zeros(keys.shape, dtype=bool)
    np.not_equal(in_order[:, :-1], in_order[:, 1:], out=can_cut[:, :-1])
    has_missing = in_order[:, -1].max() == MISSING_RANK
    return _Sorted(features, keys, can_cut, in_order != MISSING_RANK if has_missing else None)


def _scan(sample: Sample, block: _Sorted, search: Search, tie: float) -> list[Split]:
    counted = block.known if search.shares_missing else None
    weights = _in_order(sample.weights, block.order, counted)
    left_weight = _running(weights, len(sample))
    sizes = search.sizes(sample)
    left_size = left_weight
    if sizes is not sample.weights:
        left_size = _running(_in_order(sizes, block.order, counted), len(sample))
    allowed = _allowed_cuts(sample, block, search, left_size)
    gains = np.where(allowed, _gains(sample, block, search, weights, left_weight), -np.inf)
    cuts = first_best(gains, tie * sample.weight)
    each = np.arange(len(cuts))
    best = gains[each, cuts] / sample.weight
    if search.follows_j48:
        best = j48.with_mdl_penalty(best, allowed.sum(axis=1), sample.weight)
    neighbours = sample.rows[block.order[each, [cuts, np.minimum(cuts + 1, len(sample) - 1)]]]
    thresholds = _between(*sample.examples.matrix[block.features, neighbours])
    splits = []
    columns = (block.features.tolist(), best.tolist(), thresholds.tolist())
    for k, (feature, gain, threshold) in enumerate(zip(*columns, strict=True)):
        # NaN is the cut after leading missing rows, which the "is present" split already covers.
        if gain > -np.inf and threshold == threshold:
            information = 0.0
            if search.shares_missing:
                running = left_weight[k if len(left_weight) > 1 else 0]
                information = bits(np.diff([0, running[cuts[k]], running[-1], sample.weight]))
            splits.append(Split(feature, max(gain, 0.0), threshold, information=information))
    return splits


def _in_order(values: Floats | None, order: Ints, counted: Bools | None) -> Array | None:
    if values is None:
        return counted
    return values.take(order) if counted is None else values.take(order) * counted


def _running(values: Array | None, count: int) -> Floats:
    if values is None:
        return np.arange(1.0, count + 1)[None]
    return values.astype(np.float64, copy=False).cumsum(axis=1)


def _allowed_cuts(sample: Sample, block: _Sorted, search: Search, left_size: Floats) -> Bools:
    whole, minimum = left_size[:, -1:], np.asarray(search.min_samples_leaf)
    allowed = block.can_cut
    if search.follows_j48:
        minimum = j48.min_branch_weight(whole, sample.examples.class_count, minimum)
        allowed = allowed & j48.wide_gaps(sample, block.features, block.order)
    allowed = allowed & ((left_size >= minimum - SLACK) & (left_size <= whole - (minimum - SLACK)))
    if search.shares_missing and block.known is not None:
        allowed[:, :-1] &= block.known[:, 1:]
    return allowed


def _gains(
    sample: Sample, block: _Sorted, search: Search, weights: Array | None, left_weight: Floats
) -> Floats:
    """By how much each cut lowers the cost."""
    term, cost = search.criterion.term, search.criterion.cost
    sums = (_running(channel, 0) for channel in sample.channels(block.order, weights))
    first = next(sums)
    left, right = term(first), term(first[:, -1:] - first)
    for running in sums:
        left += term(running)
        right += term(running[:, -1:] - running)
    left = cost(left, left_weight)
    right_weight = left_weight[:, -1:] - left_weight
    # A side whose weight rounds to zero has a negligible cost. Avoid dividing by zero.
    right = cost(right, np.where(right_weight > 0, right_weight, 1.0))
    right += left
    return np.subtract(left[:, -1:], right, out=right)


def _between(lower: Floats, upper: Floats) -> Floats:
    """The midpoints, or infinity ("is present") before a missing value."""
    middle = lower / 2 + upper / 2
    return np.where(np.isnan(upper), np.inf, np.where(middle < upper, middle, lower))


def _with_missing_side(
    last: list[Split], first: list[Split], with_missing: set[int], tie: float
) -> list[Split]:
    """For each feature, the better of its splits with the missing rows last and first."""
    best = {
        s.feature: s._replace(missing_branch=1) if s.feature in with_missing else s for s in last
    }
    for split in first:
        if split.feature not in best or split.gain > best[split.feature].gain + tie:
            best[split.feature] = split._replace(missing_branch=0)
    return list(best.values())
