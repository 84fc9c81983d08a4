from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.support import converted

PAIRS = {
    "classes": (treeport.CARTClassifier, DecisionTreeClassifier),
    "amounts": (treeport.CARTRegressor, DecisionTreeRegressor),
}


def numeric_table(task, gaps):
    """Splits do not tie, given random weights and leaves of several rows. Values fit a float32."""
    random = np.random.default_rng(1)
    X = random.normal(size=(3000, 6)).astype(np.float32).astype(np.float64)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    X[random.random(X.shape) < gaps * (y > 0)[:, None]] = np.nan
    y = np.digitize(y, [-1, 1]) if task == "classes" else y
    return X[:2000], y[:2000], random.uniform(0.5, 2, 2000), X[2000:]


@pytest.mark.parametrize("task", PAIRS)
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 4, "min_samples_leaf": 10},
        {"min_samples_leaf": 25},
        {"min_samples_split": 150, "min_samples_leaf": 10},
        {"ccp_alpha": 0.004, "min_samples_leaf": 5},
    ],
    ids=str,
)
def test_it_predicts_as_scikit_learn_does(task, gaps, options):
    X, y, weights, unseen = numeric_table(task, gaps)
    ours, theirs = (kind(**options).fit(X, y, weights) for kind in PAIRS[task])
    assert ours.get_n_leaves() == theirs.get_n_leaves() > 4
    method = "predict_proba" if task == "classes" else "predict"
    with_gaps = np.where(np.eye(6, dtype=bool), np.nan, unseen[:50, None]).reshape(-1, 6)
    for rows in (X, unseen, with_gaps):
        np.testing.assert_allclose(getattr(ours, method)(rows), getattr(theirs, method)(rows))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("task", PAIRS)
def test_the_pruning_path_is_scikit_learns(task):
    X, y, weights, _ = numeric_table(task, 0)
    trees = [kind(min_samples_leaf=40) for kind in PAIRS[task]]
    ours, theirs = (tree.cost_complexity_pruning_path(X, y, weights) for tree in trees)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    fitted = (trees[0].set_params(ccp_alpha=a).fit(X, y, weights) for a in ours.ccp_alphas[-6:])
    leaves = [tree.get_n_leaves() for tree in fitted]
    assert leaves == sorted(set(leaves), reverse=True)
    assert leaves[-1] == 1


def impurity_after(y, goes_left, is_regression):
    parts = (y[goes_left], y[~goes_left])
    measure = np.var if is_regression else lambda p: 1 - ((np.bincount(p) / len(p)) ** 2).sum()
    return sum(len(part) * measure(part) for part in parts) / len(y)


@given(st.integers(0, 10**6), st.sampled_from([0, 2, 4]), st.booleans())
def test_the_best_division_of_categories_is_found(seed, class_count, one_vs_rest):
    random = np.random.default_rng(seed)
    values = [*"abcde", None]
    x = np.array(values * 8)
    y = random.integers(0, class_count, len(x)) if class_count else random.normal(size=len(x))
    kind = treeport.CARTClassifier if class_count else treeport.CARTRegressor
    stump = kind(max_depth=1, category_splits="one_vs_rest" if one_vs_rest else "subset")
    statistics = converted(stump.fit({"x": x}, y)).trees[0].statistics
    subsets = [s for size in range(1, 6) for s in combinations(values, size)]
    if one_vs_rest:
        subsets = [s for s in subsets if len(set(s) - {None}) == 1]
    sides = (np.array([value in subset for value in x]) for subset in subsets)
    best = min(impurity_after(y, side, not class_count) for side in sides)
    assert statistics.weight[1:] @ statistics.impurity[1:] / len(y) == pytest.approx(best)


def test_many_categories_and_classes_are_divided_well():
    codes = np.arange(1200) % 300
    tree = treeport.CARTClassifier(categorical_features=[0]).fit(codes[:, None], codes % 4)
    assert tree.get_n_leaves() == 4
    assert tree.score(codes[:, None], codes % 4) == 1


@pytest.mark.parametrize("present", [[1.0, 2.0], ["a", "b"]])
def test_being_missing_can_be_the_split(present):
    X = [[present[0]], [present[1]], [None], [None]]
    tree = treeport.CARTClassifier().fit(X, [0, 0, 1, 1])
    assert tree.get_n_leaves() == 2
    assert tree.predict([*X, [present[0] * 9]]).tolist() == [0, 0, 1, 1, 0]


def test_neighbouring_floats_and_the_largest_ones_are_told_apart():
    x = np.array([-1.7e308, 0, 5e-324, 1, np.nextafter(1, 2), 1.6e308, 1.7e308])[:, None]
    y = np.arange(len(x)) + 1e12
    np.testing.assert_array_equal(treeport.CARTRegressor().fit(x, y).predict(x), y)


def test_a_very_deep_tree_needs_no_recursion():
    x, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    tree = treeport.CARTClassifier(ccp_alpha=1e-12).fit(x, y)
    assert tree.get_depth() > 1100
    assert (treeport.convert(treeport.to_dict(tree)).predict(x) == y).all()


@pytest.mark.parametrize("task", PAIRS)
@pytest.mark.parametrize("seed", range(4))
def test_a_split_differs_from_scikit_learns_only_at_an_exact_tie(task, seed):
    """Distinct values still tie where few rows remain, or a cut takes one row off."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(600, 5)).astype(np.float32).astype(np.float64)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=len(X))
    y = y if task == "amounts" else (y > 0).astype(int)
    [ours] = converted(PAIRS[task][0](max_depth=6).fit(X, y)).trees
    theirs = PAIRS[task][1](max_depth=6, random_state=0).fit(X, y).tree_

    def merit(rows, goes_left):
        """For 0 and 1 as for amounts, the impurity falls as this rises."""
        parts = (y[rows[side]].tolist() for side in (goes_left, ~goes_left))
        return sum(sum(map(Fraction, part)) ** 2 / len(part) for part in parts)

    pending, alike = [(0, 0, np.arange(len(X)))], 0
    while pending:
        a, b, rows = pending.pop()
        assert ours.is_leaf[a] == (theirs.children_left[b] < 0)
        if ours.is_leaf[a]:
            continue
        left = X[rows, ours.feature[a]] <= ours.threshold[a]
        assert merit(rows, left) == merit(rows, X[rows, theirs.feature[b]] <= theirs.threshold[b])
        if (ours.feature[a], ours.threshold[a]) == (theirs.feature[b], theirs.threshold[b]):
            alike += 1
            below = (theirs.children_left[b], theirs.children_right[b])
            pending += zip(ours.children(a), below, (rows[left], rows[~left]), strict=True)
        else:
            assert ours.feature[a] < theirs.feature[b]
    assert alike > 15
