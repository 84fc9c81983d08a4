"""How C4.5 (release 8) chooses a split, down to the margins that Weka's J48 uses."""

from collections.abc import Sequence

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.learn.examples import Examples
from treeport.learn.nodes import Sample, Split
from treeport.learn.search import SLACK

_MIN_GAP = 1e-5
# In a column with a smaller range, that gap would forbid most cuts, so it is not required.
_NARROW_RANGE = 1e-2
_AVERAGE_GAIN_MARGIN = 1e-3
_MANY_VALUES_PER_ROW = 0.3


def min_branch_weight(known_weight: Floats, class_count: int, minimum: Floats) -> Floats:
    """Each side of a threshold needs a tenth of the weight per class, up to 25."""
    return np.maximum(minimum, np.minimum(0.1 * known_weight / class_count, 25))


def wide_gaps(sample: Sample, features: Ints, order: Ints) -> Bools:
    """Whether each value in sorted order is far enough from the next for a cut."""
    values = sample.examples.matrix[features[:, None], sample.rows[order]]
    gaps = _min_gaps(sample.examples.ranges[features])[:, None]
    wide = np.zeros(order.shape, dtype=bool)
    wide[:, :-1] = values[:, :-1] + gaps < values[:, 1:]
    return wide


def _min_gaps(ranges: Floats) -> Floats:
    return np.where(ranges > _NARROW_RANGE, _MIN_GAP, 0.0)


def with_mdl_penalty(gains: Floats, cut_counts: Ints, weight: float) -> Floats:
    """The MDL penalty: subtract the bits needed to pick one cut. No net gain means no split."""
    net = gains - np.log2(np.maximum(cut_counts, 1)) / weight
    return np.where(net >= SLACK, net, -np.inf)


class GainRatioChoice:
    """Picks the highest gain ratio among the splits of at least average gain."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._distinct_values: dict[int, Floats] = {}
        # A feature with nearly one value per row has an inflated gain, so the average skips it.
        maximum = _MANY_VALUES_PER_ROW * Sample.whole(examples).weight - SLACK
        modest = [not f.is_categorical or f.category_count < maximum for f in examples.features]
        self._counts_in_average = modest if any(modest) else [True] * len(modest)

    def gain_cutoff(self, candidates: Sequence[Split]) -> float:
        gains = [split.gain for split in candidates if self._counts_in_average[split.feature]]
        return sum(gains) / len(gains) - _AVERAGE_GAIN_MARGIN if gains else np.inf

    def __call__(self, candidates: Sequence[Split], tie: float) -> Split | None:
        best, best_ratio, minimum = None, 0.0, self.gain_cutoff(candidates)
        for split in candidates:
            if split.gain >= minimum and split.gain_ratio > best_ratio + tie:
                best, best_ratio = split, split.gain_ratio
        return best and self.at_seen_value(best)

    def at_seen_value(self, split: Split) -> Split:
        """Lower a threshold to a value that occurs in the table."""
        if split.branches is not None:
            return split
        if split.feature not in self._distinct_values:
            self._distinct_values[split.feature] = np.unique(self._examples.matrix[split.feature])
        values = self._distinct_values[split.feature]
        # The midpoint of 0.1 and 0.7 rounds to just under 0.4, but should still select 0.4.
        reach = split.threshold + _min_gaps(self._examples.ranges[split.feature]) / 10
        return split._replace(threshold=float(values[np.searchsorted(values, reach, "right") - 1]))
