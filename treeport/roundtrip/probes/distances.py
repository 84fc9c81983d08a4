"""What `steering` minimises: a distance that is 0 when a fault changes the answer."""

from collections.abc import Callable

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.ir import Aggregation, LinkKind, Target
from treeport.ir.predictor import Router
from treeport.roundtrip.probes.goals import Goals
from treeport.roundtrip.probes.joined import JoinedTrees

SAME_LEAF_VALUE = 1e300
"""The distance when the fault leaves the leaf's value unchanged. Missing the node is infinite."""

_TINY = 1e-300
# A difference must be this many tolerances, since the tolerance is only estimated here.
_MARGIN = 50


class Distances:
    def __init__(
        self, trees: JoinedTrees, encode: Callable[[Floats], Floats], tolerance: float | None
    ) -> None:
        """`tolerance` is the smallest change in an output that counts.

        With None, only labels count.
        """
        self._trees, self._model, self.encode = trees, trees.model, encode
        kinds = {target.link.kind for target in self._model.targets}
        is_step = LinkKind.STEP in kinds and self._model.is_classifier
        self._tolerance = None if is_step else tolerance
        self.by_labels = self._tolerance is None and self._model.is_additive
        is_plain_sum = self._model.is_additive and kinds == {LinkKind.IDENTITY}
        self.needs_other_trees = self.by_labels or not is_plain_sum

    def __call__(self, goals: Goals) -> Floats:
        trees, matrix = self._trees, self.encode(goals.rows)
        router = Router(self._model.columns, matrix)
        leaves = router.leaves(trees.tree, trees.root_of(goals.node))
        arrives = trees.is_under(leaves, goals.node)
        is_split = goals.sibling >= 0
        others = router.leaves(trees.tree, np.where(is_split & arrives, goals.sibling, leaves))
        right = trees.values[leaves]
        wrong = np.where(is_split[:, None], trees.values[others], goals.wrong_value)
        distances = np.where(arrives, SAME_LEAF_VALUE, np.inf)
        differs = (right != wrong) & ~(np.isnan(right) & np.isnan(wrong))
        if len(where := np.flatnonzero(arrives & differs.any(axis=1))):
            with np.errstate(all="ignore"):
                found = self._of(
                    matrix[where], trees.tree_of[leaves[where]], right[where], wrong[where]
                )
            distances[where] = np.fmin(found, SAME_LEAF_VALUE / 2)
        return distances

    def _of(self, matrix: Floats, tree: Ints, right: Floats, wrong: Floats) -> Floats:
        model, trees = self._model, self._trees
        if model.aggregation is Aggregation.FIRST_MATCH:
            matches = ~np.isnan(trees.values[trees.leaves(matrix), 0])
            is_earlier = np.arange(len(model.trees)) < tree[:, None]
            return np.asarray((matches & is_earlier).sum(axis=1), np.float64)
        if model.aggregation is Aggregation.WEIGHTED_MEDIAN:
            median = model.scores_of(matrix)
            nearest = np.clip(median, np.minimum(right, wrong), np.maximum(right, wrong))
            return np.asarray(np.abs(median - nearest)[:, 0])

        count, width = right.shape
        change = np.zeros((count, model.score_count + width))
        columns = trees.first_scores[tree][:, None] + np.arange(width)
        change[np.arange(count)[:, None], columns] = (wrong - right) / model.divisor
        change = change[:, :-width]
        before = trees.scores(matrix) if self.needs_other_trees else np.zeros_like(change)
        after = before + change
        if self._tolerance is None:
            pairs = zip(model.targets, model.score_slices, strict=True)
            gaps = [_to_other_label(t, before[:, span], after[:, span]) for t, span in pairs]
            return np.asarray(np.min(gaps, axis=0))
        difference = np.abs(model.linked(after) - model.linked(before)).max(axis=1)
        return np.asarray(np.maximum(np.log(_MARGIN * self._tolerance / (difference + _TINY)), 0))


def _to_other_label(target: Target, before: Floats, after: Floats) -> Floats:
    """How far the scores must move for the fault to change the label."""
    gaps = np.minimum(_margins(target, before), _margins(target, after))
    nearest = np.where(before != after, gaps, np.inf).min(axis=1)
    return np.where(target.class_indices(before) != target.class_indices(after), 0, nearest + _TINY)


def _margins(target: Target, scores: Floats) -> Floats:
    """Each score's margin: how far it is from winning or losing."""
    if target.cut is not None:
        return np.abs(scores[:, [target.cut_score]] - target.cut.value)
    top_two = np.sort(scores, axis=1)[:, -2:]
    second, first = top_two[:, :1], top_two[:, -1:]
    return np.where(scores == first, first - second, first - scores)
