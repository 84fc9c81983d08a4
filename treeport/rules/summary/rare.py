"""Synthesise many rows near a rare answer, for the model to label.

Copies of real rows would only repeat the few with that answer, and the rules would memorise them.
So a new row takes each group of related columns from a different real row. Far more candidates are
made than the model could label, and a rough additive score picks the promising ones.
"""

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.ir import Rows
from treeport.rules.answers import Answered
from treeport.rules.summary import sample
from treeport.rules.summary.teacher import Teacher

MAX_REAL_ROWS = 200_000

_BINS = 12
# Columns are grouped from this association up, measured as Cramér's V minus its chance level.
_RELATED = 0.1
_MAX_COLUMNS_COMPARED = 60
_ROWS_COMPARED = 10_000
# A column is drawn apart from its group this often, which shows its own effect.
_INDEPENDENT_SHARE = 0.15
_DRAFTS_PER_ROW = 20
_MAX_DRAFTED_CELLS = 30_000_000
# The drafts in this top share are all about as likely to be kept.
_NEAREST_SHARE = 0.02
_REAL_WEIGHT = 0.03
_KEPT_PER_RARE_ROW, _MIN_KEPT, _MIN_ROWS = 1.5, 0.08, 8_000


def examples(
    teacher: Teacher, real: Rows, answered: Answered, rarity: Floats, rng: np.random.Generator
) -> tuple[Rows, Answered, Floats]:
    """Rows with their answers, and weights that undo the preference for the rare ones."""
    rows, weights = _promising(teacher, real, answered.outputs @ (rarity - 1), rng)
    positions, answered = teacher.ask(rows)
    rows, weights = rows.take(positions), weights[positions]
    # Rows far from the rare answer mostly slow the search down, so few of them are kept.
    whole_share = max(_KEPT_PER_RARE_ROW * (rarity[answered.classes] > 1).mean(), _MIN_KEPT)
    chances = (whole_share / _share_above(answered.outputs @ (rarity - 1))) ** 2
    chances = chances.clip(min(max(_MIN_ROWS / len(rows), _MIN_KEPT), 1), 1)
    kept = np.flatnonzero(rng.random(len(rows)) < chances)
    return rows.take(kept), answered.take(kept), (weights / chances)[kept] * len(kept)


def _promising(
    teacher: Teacher, real: Rows, nearness: Floats, rng: np.random.Generator
) -> tuple[Rows, Floats]:
    """`nearness` is higher for the real rows that are closer to getting a rare answer."""
    size = sample.sample_size(teacher, real)
    bins = [_binned(teacher, real, index) for index in teacher.used]
    effects = _effects(bins, nearness)
    count = max(size, min(size * _DRAFTS_PER_ROW, _MAX_DRAFTED_CELLS // len(bins)))
    donors = _donors(_groups(bins, effects), len(real), count, rng)
    promise = np.zeros(count)
    for effect, donor in zip(effects, donors, strict=True):
        promise += effect[donor]
    kept, kept_weights = _sample_favouring_high(nearness, size // 8, rng)
    chosen, weights = _sample_favouring_high(promise, size - len(kept), rng)
    made = real.take(donors[0][chosen])
    for index, donor in zip(teacher.used, donors, strict=True):
        made.columns[index][:] = real.columns[index][donor[chosen]]
        if not teacher.features[index].is_categorical:
            sample.blend(made.columns[index], real.columns[index], rng)
    weights = np.concatenate([_REAL_WEIGHT * kept_weights, (1 - _REAL_WEIGHT) * weights])
    return Rows.concatenate([real.take(kept), made]), weights


def _binned(teacher: Teacher, real: Rows, index: int) -> Ints:
    """Small whole numbers: quantiles or the commonest categories, and 0 for a missing value."""
    feature = teacher.features[index]
    values = feature.encode(real.columns[index])
    is_present = ~feature.is_missing(values)
    _, group, sizes = np.unique(values[is_present], return_inverse=True, return_counts=True)
    if feature.is_categorical:
        places = np.minimum((-sizes).argsort(kind="stable").argsort(), 4 * _BINS)
    else:
        places = (sizes.cumsum() - sizes / 2) * _BINS // max(len(group), 1)
    bins = np.zeros(len(values), np.int64)
    bins[is_present] = 1 + places[group]
    return bins


def _effects(bins: list[Ints], nearness: Floats) -> list[Floats]:
    """For each column, what each real row's value adds to a rough estimate of its nearness."""
    rest = -np.log(_share_above(nearness) + _NEAREST_SHARE / 4)
    rest -= rest.mean()
    effects = [np.zeros(len(rest)) for _ in bins]
    for _ in range(3):
        for effect, column in zip(effects, bins, strict=True):
            step = (np.bincount(column, rest) / (np.bincount(column) + 5))[column]
            effect[:] += step
            rest -= step
    return effects


def _groups(bins: list[Ints], effects: list[Floats]) -> Ints:
    """A group number per column. Related columns share one, directly or transitively."""
    compared = np.argsort([-effect.std() for effect in effects])[:_MAX_COLUMNS_COMPARED].tolist()
    groups = np.full(len(bins), -1)
    groups[compared] = compared
    for position, first in enumerate(compared):
        for second in compared[:position]:
            if groups[first] != groups[second] and _are_related(bins[first], bins[second]):
                groups[groups == groups[first]] = groups[second]
    return groups


def _are_related(first: Ints, second: Ints) -> bool:
    first, second = first[:_ROWS_COMPARED], second[:_ROWS_COMPARED]
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)
    height, width = (size - 1 for size in counts.shape)
    by_chance = height * width + 3 * (2 * height * width) ** 0.5
    excess = ((counts - expected) ** 2 / expected).sum() - by_chance
    return bool(excess > _RELATED**2 * len(first) * min(height, width))


def _donors(groups: Ints, row_count: int, count: int, rng: np.random.Generator) -> list[Ints]:
    """For each column, the real row that each draft takes its value from."""
    shared = {g: rng.integers(row_count, size=count, dtype=np.int32) for g in np.unique(groups)}
    donors: list[Ints] = []
    for group in groups:
        donor = shared[group]
        if np.count_nonzero(groups == group) > 1:
            donor, strays = donor.copy(), np.flatnonzero(rng.random(count) < _INDEPENDENT_SHARE)
            donor[strays] = rng.integers(row_count, size=len(strays))
        donors.append(donor)
    return donors


def _sample_favouring_high(
    scores: Floats, count: int, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """About `count` positions, most of them with high scores, and weights that add up to 1."""
    interest = 1 / (_share_above(scores) + _NEAREST_SHARE)
    chances = np.minimum(interest * count / interest.sum(), 1)
    if count >= len(scores):
        chances[:] = 1
    chosen = np.flatnonzero(rng.random(len(scores)) < chances)
    weights = 1 / chances[chosen]
    return chosen, weights / weights.sum()


def _share_above(scores: Floats) -> Floats:
    """For each score, the share of the scores that are higher. Equal ones count half."""
    _, group, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    shares: Floats = (sizes.cumsum() - sizes / 2)[group] / len(scores)
    return shares
