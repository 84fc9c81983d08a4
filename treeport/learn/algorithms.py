"""ID3, C4.5 and CART: each one's options, and how to train and cross-validate it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, TypeAlias

import numpy as np

from treeport import __version__, progress
from treeport.arrays import Ints
from treeport.errors import InputError
from treeport.ir import CategorySplit, Forest, Origin, Statistics, Tree, build_tree
from treeport.ir.predictor import Router
from treeport.learn import criteria, pruning
from treeport.learn.error_pruning import ErrorPruner, collapse
from treeport.learn.examples import Examples, encode_examples
from treeport.learn.grower import Choice, Grower, Visit, highest_gain
from treeport.learn.j48 import GainRatioChoice
from treeport.learn.nodes import Node, Sample
from treeport.learn.performance import ClassScores, Performance, ValueScores
from treeport.learn.search import CategorySplits, Search
from treeport.tables.table import Column, Table

GrowthCallback: TypeAlias = Callable[[Examples, Grower, Sequence[Visit]], None]
"""A callback that sees every visited node before pruning."""

_VALIDATED_PRUNERS = {"pre": pruning.pre_prune, "post": pruning.post_prune}


@dataclass(kw_only=True, eq=False, repr=False)
class Algorithm:
    """The options that all three share. `api/estimators.py` documents them for users."""

    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity: float = 0.0
    min_gain: float = 0.0
    categorical_features: Sequence[Any] | None = None
    pruning: str | None = None
    validation_fraction: float = 0.25

    _name: ClassVar[str]
    _is_regression: ClassVar[bool] = False
    _integers_are_categories: ClassVar[bool] = False
    _prunings: ClassVar[tuple[str | None, ...]] = (None, "pre", "post")

    def _search(self) -> Search:
        raise NotImplementedError

    def _choice(self, examples: Examples) -> Choice:
        return highest_gain

    def _finish(self, root: Node, examples: Examples) -> None:
        """Post-process the fully grown tree in place."""

    def _check(self) -> None:
        if self.max_depth is not None:
            self._check_number("max_depth", 1, whole=True)
        self._check_number("min_samples_split", 2, whole=True)
        self._check_number("min_samples_leaf", 1, whole=True)
        self._check_number("min_impurity", 0)
        self._check_number("min_gain", 0)
        self._check_number("validation_fraction", 0.01, 0.99)
        self._check_choice("pruning", self._prunings)

    def _check_number(
        self, name: str, minimum: float, maximum: float = math.inf, *, whole: bool = False
    ) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        if not (is_number and minimum <= value <= maximum and value < math.inf):
            kind = "a whole number" if whole else "a number"
            bounds = (
                f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
            )
            raise InputError(f"{name} must be {kind} {bounds}, not {value!r}.")

    def _check_choice(self, name: str, choices: Sequence[object]) -> None:
        value = getattr(self, name)
        if np.ndim(value) or value not in choices:
            listed = ", ".join(map(repr, choices))
            raise InputError(f"{name} cannot be {value!r} for {self._name}. Choose from: {listed}.")


@dataclass(kw_only=True, eq=False, repr=False)
class ID3(Algorithm):
    _name = "ID3"
    _integers_are_categories = True

    def _search(self) -> Search:
        return Search(criteria.ENTROPY, "multiway", self.min_samples_leaf, shares_missing=True)


@dataclass(kw_only=True, eq=False, repr=False)
class C45(Algorithm):
    min_samples_leaf: int = 2
    pruning: str | None = "error"
    confidence: float = 0.25
    subtree_raising: bool = True

    _name = "C4.5"
    _prunings = ("error", None, "pre", "post")

    def _search(self) -> Search:
        minimum = self.min_samples_leaf
        return Search(criteria.ENTROPY, "multiway", minimum, shares_missing=True, follows_j48=True)

    def _choice(self, examples: Examples) -> Choice:
        return GainRatioChoice(examples)

    def _finish(self, root: Node, examples: Examples) -> None:
        collapse(root)
        if self.pruning == "error":
            ErrorPruner(self.confidence, self.subtree_raising).prune(root, Sample.whole(examples))

    def _check(self) -> None:
        super()._check()
        self._check_number("confidence", 1e-9, 0.5)
        self._check_choice("subtree_raising", (True, False))


@dataclass(kw_only=True, eq=False, repr=False)
class CART(Algorithm):
    category_splits: CategorySplits = "subset"
    ccp_alpha: float = 0.0

    _name = "CART"

    def _search(self) -> Search:
        criterion = criteria.SQUARED_ERROR if self._is_regression else criteria.GINI
        return Search(criterion, self.category_splits, self.min_samples_leaf, shares_missing=False)

    def _finish(self, root: Node, examples: Examples) -> None:
        if self.ccp_alpha:
            pruning.prune_by_cost_complexity(root, self.ccp_alpha)
        for node in root.top_down():
            split = node.split
            # If training saw no missing values, they take the larger branch. As in scikit-learn,
            # the second wins a tie.
            if split and split.missing_branch is None:
                first, second = node.children
                node.split = split._replace(missing_branch=int(second.size >= first.size))

    def _check(self) -> None:
        super()._check()
        self._check_number("ccp_alpha", 0)
        self._check_choice("category_splits", ("subset", "one_vs_rest"))


class RegressionCART(CART):
    _is_regression = True


def prepare(
    algorithm: Algorithm, table: Table, answers: Column, weights: Column | None = None
) -> Examples:
    """Check the options and the data, and encode the data as this algorithm reads it."""
    algorithm._check()
    return encode_examples(
        table,
        answers,
        weights,
        is_regression=algorithm._is_regression,
        categorical=algorithm.categorical_features,
        integers_are_categories=algorithm._integers_are_categories,
    )


def grow(algorithm: Algorithm, examples: Examples, on_grown: GrowthCallback | None = None) -> Node:
    grower = Grower(
        algorithm._search(),
        algorithm._choice(examples),
        algorithm.max_depth,
        algorithm.min_samples_split,
        algorithm.min_impurity,
        algorithm.min_gain,
    )
    visits = progress.track(grower.visits(examples), "Growing the tree")
    if on_grown is not None:
        visits = list(visits)
        on_grown(examples, grower, visits)
    [root] = [visit.node for visit in visits if visit.depth == 0]
    return root


def learn(
    algorithm: Algorithm,
    examples: Examples,
    validation: Examples | None = None,
    on_grown: GrowthCallback | None = None,
) -> Forest:
    pruner = _VALIDATED_PRUNERS.get(algorithm.pruning or "")
    if validation is not None and pruner is None:
        raise InputError('Validation rows are for pruning. Set pruning to "pre" or "post".')
    if pruner is not None and validation is None:
        examples, validation = _hold_out(examples, algorithm.validation_fraction)
    root = grow(algorithm, examples, on_grown)
    algorithm._finish(root, examples)
    if pruner is not None and validation is not None:
        pruner(root, validation)
    return Forest(
        examples.features,
        (_as_tree(root, is_classifier=examples.class_count > 0),),
        (examples.target,),
        has_feature_names=examples.has_names,
        origin=Origin("treeport", __version__, algorithm._name),
    )


def cross_validate(
    algorithm: Algorithm, examples: Examples, folds: int, validation: Examples | None = None
) -> Performance:
    """Predict each row with a tree that was learnt from the other folds, which are stratified."""
    fold_of = np.empty(len(examples), dtype=np.intp)
    fold_of[_stratified_order(examples)] = np.arange(len(examples)) % folds
    predicted = np.empty(len(examples))
    for fold in progress.track(range(folds), "Cross-validating"):
        is_held = fold_of == fold
        [tree] = learn(algorithm, examples.take(~is_held), validation).trees
        values = Router(examples.features, examples.matrix[:, is_held].T).values(tree)
        predicted[is_held] = values.argmax(axis=1) if examples.class_count else values[:, 0]
    if not examples.class_count:
        return ValueScores.of(examples.answers, predicted, examples.weights)
    return ClassScores.of(examples.answers, predicted, examples.class_count, examples.weights)


def _stratified_order(examples: Examples) -> Ints:
    """Row indices sorted by target, so that taking every k-th gives a stratified sample.

    Rows with equal targets are shuffled with a fixed seed, in case the table's order is periodic.
    """
    shuffled = np.random.RandomState(0).permutation(len(examples))
    return shuffled[np.argsort(examples.answers[shuffled], kind="stable")]


def _hold_out(examples: Examples, fraction: float) -> tuple[Examples, Examples]:
    if len(examples) == 1:
        return examples, examples  # One row gives no split to validate.
    quotas = np.floor(np.arange(len(examples) + 1) * fraction)
    quotas[-1] = max(quotas[-1], 1)
    is_held = np.empty(len(examples), dtype=bool)
    is_held[_stratified_order(examples)] = np.diff(quotas) > 0
    return examples.take(~is_held), examples.take(is_held)


def _as_tree(root: Node, *, is_classifier: bool) -> Tree:
    nodes = root.top_down()
    number = {node: position for position, node in enumerate(nodes)}
    missing_child, categorical = [0] * len(nodes), {}
    for position, node in enumerate(nodes):
        if node.split:
            missing_child[position], other = node.fallbacks()
            if (branches := node.split.branches) is not None:
                routes = {code: k for k, codes in enumerate(branches) for code in codes}
                categorical[position] = CategorySplit(routes, other)
    values = np.array([node.value for node in nodes])
    weights = np.array([node.weight for node in nodes])
    return build_tree(
        feature=[node.split.feature if node.split else -1 for node in nodes],
        threshold=[node.split.threshold if node.split else 0.0 for node in nodes],
        children=[[number[child] for child in node.children] for node in nodes],
        missing_child=missing_child,
        value=values,
        categorical=categorical,
        statistics=Statistics(
            samples=np.array([node.size for node in nodes]),
            weight=weights,
            class_weights=np.array([node.totals for node in nodes]) if is_classifier else None,
            impurity=np.array([node.impurity for node in nodes]),
        ),
    )
