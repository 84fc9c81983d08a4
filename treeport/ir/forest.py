"""An ensemble of trees: its inputs, its trees, and how their leaves become a prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from treeport import limits
from treeport.arrays import Array, Floats
from treeport.errors import UnsupportedError
from treeport.ir import expansions, predictor
from treeport.ir.expressions import Expr
from treeport.ir.feature import Feature
from treeport.ir.frozen import DIVERGED, Frozen, check
from treeport.ir.ops import OPS
from treeport.ir.rows import Answers, Rows
from treeport.ir.scorer import Origin, Scorer, check_distinct_names, slices
from treeport.ir.target import Target, on_columns
from treeport.ir.tree import Tree


class Aggregation(StrEnum):
    """How the trees' leaves become raw scores."""

    SUM = "sum"
    """Start from the base scores, and add the trees in their order."""
    MEAN = "mean"
    """As SUM, then divide by `divisor`. Any other order changes a forest's labels at ties."""
    WEIGHTED_MEDIAN = "weighted_median"
    """The smallest leaf value at which the cumulative `tree_weights` reach half their sum."""
    FIRST_MATCH = "first_match"
    """The first tree whose leaf is not NaN. The last tree always matches."""


@dataclass(frozen=True, eq=False)
class Derived(Frozen):
    """A number looked up from the inputs by a tree of its own, which other trees then split on.

    It stands for a test on several columns at once, such as CatBoost's combinations of
    categories, where nested splits would multiply a tree's size. It is never missing.
    """

    name: str
    tree: Tree
    owners: tuple[int, ...] = ()
    """The features that share its contribution. Empty if they are the default ones."""

    def __post_init__(self) -> None:
        owners = tuple(sorted(set(self.owners)))
        self._set("owners", () if owners == self._default_owners() else owners)

    @property
    def credited(self) -> tuple[int, ...]:
        return self.owners or self._default_owners()

    def _default_owners(self) -> tuple[int, ...]:
        """The categorical features that it reads, as in CatBoost, or else the numeric ones."""
        tree = self.tree
        categorical = set(tree.feature[tree.is_categorical].tolist())
        # A lookup that reads nothing is a constant, and its effect has to go somewhere.
        return tuple(sorted(categorical or set(tree.feature.tolist()) - {-1} or {0}))


@dataclass(frozen=True, eq=False, repr=False)
class Forest(Scorer):
    """A tree or an ensemble of trees that reads raw columns."""

    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    targets: tuple[Target, ...] = (Target(),)
    base_scores: tuple[float, ...] = ()
    """One per raw score. Left empty, it is filled with zeros."""
    aggregation: Aggregation = Aggregation.SUM
    divisor: float = 1.0
    tree_weights: tuple[float, ...] = ()
    derived: tuple[Derived, ...] = ()
    sorts_outputs: bool = False
    """Each row's regression outputs are sorted, ascending, so that quantiles cannot cross."""
    has_feature_names: bool = True
    """False if the names are placeholders: a frame that lacks them is then read by position."""
    origin: Origin = Origin()

    def __post_init__(self) -> None:
        for name in ("features", "trees", "targets", "derived"):
            self._set(name, tuple(getattr(self, name)))
        check(self.features and self.trees and self.targets, "it has no features or no trees")
        limits.FEATURES.check(len(self.columns))
        limits.NODES.check(self.node_count)
        limits.OUTPUTS.check(self.output_count)
        self._set("aggregation", Aggregation(self.aggregation))
        self._set("divisor", float(self.divisor))
        self._set("tree_weights", tuple(map(float, self.tree_weights)))
        self._set("base_scores", tuple(map(float, self.base_scores)) or (0.0,) * self.score_count)
        check_distinct_names(self.columns)
        check(
            not any(f.needs_program for f in self.features), "its trees read a date or parse text"
        )
        check(
            len({target.classes is None for target in self.targets}) == 1,
            "it mixes classification and regression",
        )
        check(not (self.sorts_outputs and self.is_classifier), "it sorts class probabilities")
        self._check_aggregation()
        self._check_trees()

    def _check_aggregation(self) -> None:
        kind = self.aggregation
        check(
            len(self.base_scores) == self.score_count and all(map(math.isfinite, self.base_scores)),
            "the base scores do not fit the outputs",
        )
        check(
            0 < self.divisor < math.inf and (kind is Aggregation.MEAN or self.divisor == 1),
            "the divisor does not fit the aggregation",
        )
        is_median = kind is Aggregation.WEIGHTED_MEDIAN
        check(
            len(self.tree_weights) == (len(self.trees) if is_median else 0)
            and all(0 <= weight < math.inf for weight in self.tree_weights)
            and (not is_median or (self.score_count == 1 and sum(self.tree_weights) > 0)),
            "the tree weights do not fit the aggregation",
        )
        if not self.is_additive:
            check(
                not any(self.base_scores)
                and all(t.width == self.score_count and t.linear is None for t in self.trees),
                f"under {kind}, each leaf must be a whole, constant answer",
            )

    def _check_trees(self) -> None:
        category_counts = np.array(
            [column.category_count if column.is_categorical else -1 for column in self.columns]
        )
        for position, tree in enumerate(self.trees, start=1):
            _check_columns(tree, category_counts)
            check(tree.scores.stop <= self.score_count, "a tree feeds a score that does not exist")
            if (is_nan := np.isnan(tree.value)).any():
                check(
                    self.aggregation is Aggregation.FIRST_MATCH
                    and position < len(self.trees)
                    and (is_nan == is_nan[:, :1]).all(),
                    "a node's value is NaN",
                    DIVERGED,
                )
        for derived in self.derived:
            tree = derived.tree
            _check_columns(tree, category_counts[: len(self.features)])
            check(
                set(derived.owners) <= set(range(len(self.features))),
                "a derived number is credited to a feature that does not exist",
            )
            check(
                tree.width == 1 and tree.linear is None and not np.isnan(tree.value).any(),
                f'"{derived.name}" is not one plain number',
            )

    @property
    def forests(self) -> tuple["Forest", ...]:
        return (self,)

    @cached_property
    def columns(self) -> tuple[Feature, ...]:
        """What splits can test: the features, then the derived numbers."""
        return self.features + tuple(Feature(derived.name) for derived in self.derived)

    @property
    def is_additive(self) -> bool:
        return self.aggregation in (Aggregation.SUM, Aggregation.MEAN)

    @property
    def all_trees(self) -> tuple[Tree, ...]:
        return tuple(derived.tree for derived in self.derived) + self.trees

    @cached_property
    def score_count(self) -> int:
        return sum(target.score_count for target in self.targets)

    @cached_property
    def score_slices(self) -> tuple[slice, ...]:
        """The raw scores of each target."""
        return slices([target.score_count for target in self.targets])

    @cached_property
    def used_columns(self) -> tuple[int, ...]:
        """The indices, ascending, of the columns that some split or linear leaf reads."""
        read = [tree.feature for tree in self.all_trees]
        read += [tree.linear.feature for tree in self.trees if tree.linear]
        return tuple(index for index in np.unique(np.concatenate(read)).tolist() if index >= 0)

    def stages(self) -> tuple["Forest | None", "Forest"]:
        """A forest that computes the derived numbers, and one that reads them as features."""
        if not self.derived:
            return None, self
        trees = [replace(derived.tree, first_score=k) for k, derived in enumerate(self.derived)]
        lookups = Forest(self.features, tuple(trees), (Target(),) * len(trees))
        return lookups, replace(self, features=self.columns, derived=())

    def encode(self, rows: Rows) -> Floats:
        """A column-major matrix with a column of numbers or codes for each of `columns`."""
        matrix = np.empty((len(rows), len(self.columns)), order="F")
        for index, (feature, column) in enumerate(zip(self.features, rows.columns, strict=True)):
            matrix[:, index] = feature.encode(column)
        self.derive(matrix)
        return matrix

    def derive(self, matrix: Floats) -> None:
        """Fill the derived columns of an encoded matrix from its features."""
        if self.derived:
            router = predictor.Router(self.features, matrix)
            looked_up = router.values_of_each([derived.tree for derived in self.derived])
            matrix[:, len(self.features) :] = np.hstack(list(looked_up))

    def raw_scores(self, rows: Rows) -> Floats:
        scores = np.empty((len(rows), self.score_count))
        for block in predictor.blocks(len(rows)):
            scores[block] = self.scores_of(self.encode(rows.take(block)))
        return scores

    def scores_of(self, matrix: Floats) -> Floats:
        """The raw scores of an encoded matrix."""
        router = predictor.Router(self.columns, matrix)
        if self.aggregation is Aggregation.WEIGHTED_MEDIAN:
            values = list(router.values_of_each(self.trees))
            return np.asarray(OPS["weighted_median"].evaluate(values, self.tree_weights))
        if self.aggregation is Aggregation.FIRST_MATCH:
            return router.first_match(self.trees)
        return router.total(self.trees, self.base_scores) / self.divisor

    def output_expressions(self, scores: Sequence[Expr]) -> list[Expr]:
        """The probabilities or regression values, as arithmetic on the raw scores."""
        pairs = zip(self.targets, self.score_slices, strict=True)
        outputs = [value for target, span in pairs for value in target.expressions(scores[span])]
        if not self.sorts_outputs:
            return outputs
        places = expansions.ranks(outputs)
        return [expansions.at_rank(rank, places, outputs) for rank in range(len(outputs))]

    def linked(self, scores: Floats) -> Floats:
        """Raw scores through each target's link."""
        return on_columns(self.output_expressions, scores)

    def labels(self, scores: Floats) -> tuple[Array, ...]:
        """For a classifier: a column of labels per target."""
        return tuple(
            np.array(target.classes)[target.class_indices(scores[:, span])]
            for target, span in zip(self.targets, self.score_slices, strict=True)
        )

    def answer(self, rows: Rows) -> Answers:
        scores = self.raw_scores(rows)
        return Answers(self.linked(scores), self.labels(scores) if self.is_classifier else None)


class NotAForestError(UnsupportedError):
    """A `Program` was given where a `Forest` is required."""


def require_forest(model: Scorer, purpose: str, advice: str) -> Forest:
    """Return the model if it is a plain forest, and otherwise raise an error naming `purpose`."""
    if not isinstance(model, Forest):
        raise NotAForestError(
            f"{purpose} needs a plain tree model, but this one ({model.origin}) has arithmetic "
            f"around its trees. {advice}"
        )
    return model


def _check_columns(tree: Tree, category_counts: Array) -> None:
    """`category_counts` is -1 for a numeric column."""
    check(tree.feature.max() < len(category_counts), "a split reads a feature that does not exist")
    counts = category_counts[np.maximum(tree.feature, 0)]
    check(
        (tree.is_leaf | (tree.is_categorical == (counts >= 0))).all(),
        "a feature is split both as a number and as a category",
    )
    if len(tree.category_code):
        check((tree.category_code < counts[tree.category_node]).all(), "a code has no category")
    if tree.linear is not None:
        read = tree.linear.feature
        check(
            ((read >= 0) & (read < len(category_counts))).all()
            and (category_counts[read] < 0).all(),
            "a linear leaf reads something other than a numeric feature",
        )
