import math
from dataclasses import replace
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from tests.random_models import FEATURES, NUMERIC, deep_model, random_model
from tests.support import converted
from treeport.errors import UnsupportedError
from treeport.ir import Derived, Feature, Forest, TreeDraft
from treeport.ir.walk import conditions
from treeport.passes import make_binary
from treeport.roundtrip.probes import probe_rows
from treeport.rules.explain.contributions import contributions, has_contributions

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 5))
Y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 3]
LABELS = {"regression": Y, "binary": (Y > 0) * 1, "three": np.digitize(Y, [-0.6, 0.6])}
FRAME = pd.DataFrame(np.where(RNG.random(X.shape) < 0.1, np.nan, X), columns=list("abcde"))
FRAME["d"] = pd.Categorical(np.array(list("pqrst"))[np.digitize(X[:, 3], [-1, -0.3, 0.3, 1])])


def with_baseline(estimator, table):
    """By row, score and feature, with the baseline last, as the boosters lay it out."""
    model = converted(estimator)
    found = contributions(model, model.read(table))
    baselines = np.broadcast_to(found.baseline, (len(table), 1, model.score_count))
    return np.concatenate([found.values, baselines], axis=1).transpose(0, 2, 1)


@pytest.mark.parametrize("task", LABELS)
def test_they_equal_lightgbms(task):
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    booster = kind(n_estimators=8, min_child_samples=3, min_data_per_group=3, verbose=-1)
    ours = with_baseline(booster.fit(FRAME, LABELS[task]), FRAME)
    theirs = booster.predict(FRAME, pred_contrib=True).reshape(ours.shape)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize("task", LABELS)
def test_they_equal_xgboosts(task):
    kind = xgboost.XGBRegressor if task == "regression" else xgboost.XGBClassifier
    booster = kind(n_estimators=6, enable_categorical=True).fit(FRAME, LABELS[task])
    ours = with_baseline(booster, FRAME)
    matrix = xgboost.DMatrix(FRAME, enable_categorical=True)
    theirs = booster.get_booster().predict(matrix, pred_contribs=True).reshape(ours.shape)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-6 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (DecisionTreeRegressor(random_state=0), "regression"),
        (RandomForestClassifier(5, random_state=0), "three"),
        (GradientBoostingRegressor(n_estimators=8, random_state=0), "regression"),
    ],
    ids=["tree", "forest", "boosting"],
)
def test_they_equal_the_shap_packages(estimator, task):
    ours = with_baseline(estimator.fit(X, LABELS[task]), X)
    explainer = shap.TreeExplainer(estimator)
    theirs = explainer.shap_values(X).reshape(len(X), X.shape[1], -1).transpose(0, 2, 1)
    np.testing.assert_allclose(ours[:, :, :-1], theirs, rtol=0, atol=1e-12)
    np.testing.assert_allclose(ours[0, :, -1], explainer.expected_value, rtol=0, atol=1e-12)


def test_a_pipelines_contributions_fall_on_its_raw_columns():
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=5)).fit(X * 50, Y)
    theirs = shap.TreeExplainer(pipeline[-1]).shap_values(pipeline[0].transform(X * 50))
    np.testing.assert_allclose(with_baseline(pipeline, X * 50)[:, 0, :-1], theirs, atol=1e-12)


def assert_adds_up(model, rows):
    found, scores = contributions(model, rows), model.raw_scores(rows)
    largest = max(np.abs(scores).max(), np.abs(found.values).max())
    assert np.abs(found.values.sum(axis=1) + found.baseline - scores).max() <= 1e-12 * largest


def test_they_add_up_to_the_raw_score(zoo_case):
    model = zoo_case.model
    rows = probe_rows(model, most_rows=12).rows
    if not has_contributions(model):
        with pytest.raises(UnsupportedError):
            contributions(model, rows)
    else:
        assert_adds_up(model, rows)


def meets(condition, feature, x):
    if math.isnan(x) or (not feature.is_categorical and feature.is_missing(x)):
        return condition.missing
    if feature.is_categorical:
        return (x in condition.codes) == (condition.operator == "in")
    return (x <= condition.threshold) == (condition.operator == "<=")


def expected_value(model, tree, node, row, known, background):
    """The definition: follow the row on known columns, and the background on the others."""
    if tree.is_leaf[node]:
        return tree.value[node, 0]
    column, total = tree.feature[node], 0.0
    for child, condition in zip(tree.children(node), conditions(tree, node), strict=True):
        there = [r for r in background if meets(condition, model.features[column], r[column])]
        if known[column]:
            share = meets(condition, model.features[column], row[column])
        else:
            share = len(there) / len(background) if background else 1 / 2
        total += share and share * expected_value(model, tree, child, row, known, there)
    return total


@given(st.integers(0, 2**32))
def test_they_are_the_shapley_values_of_the_definition(seed):
    model = make_binary(random_model(seed, features=FEATURES[1:5], trees=2))
    rows = probe_rows(model, most_rows=12).rows
    row, *_ = background = model.encode(rows).tolist()
    worth = {
        known: sum(expected_value(model, tree, 0, row, known, background) for tree in model.trees)
        for known in product((0, 1), repeat=4)
    }
    wanted = [
        sum(
            (worth[(*known[:k], 1, *known[k + 1 :])] - value) / (4 * math.comb(3, sum(known)))
            for known, value in worth.items()
            if not known[k]
        )
        for k in range(4)
    ]
    assert contributions(model, rows, rows).values[0, :, 0] == pytest.approx(wanted, abs=1e-12)


@pytest.mark.parametrize(
    "model",
    [deep_model(1000), random_model(0, features=NUMERIC, trees=1500, splits=8)],
    ids=["deep", "many"],
)
def test_large_models_add_up(model):
    rows = model.read([[-2000, 2000], [-500.5, 600], [None, 1], [0.5, None]])
    assert_adds_up(model, rows)


def test_a_path_through_150_columns_keeps_its_precision():
    draft, node = TreeDraft(), 0
    for column in range(150):
        _, node = draft.split_numeric(node, column, 0.0, 0)
    tree = draft.finish(value=np.arange(len(draft)) == node)
    model = Forest([Feature(f"x{k}") for k in range(150)], [tree])
    values = contributions(model, model.read(np.ones((1, 150)))).values
    np.testing.assert_allclose(values, 1 / 150, rtol=1e-10)


def test_a_combination_is_shared_equally_among_its_columns():
    lookup, tree = TreeDraft(), TreeDraft()
    lookup.split_numeric(lookup.split_numeric(0, 0, 0.0, 0)[1], 2, 0.0, 0)
    tree.split_numeric(0, 3, 0.5, 0)
    plain = Forest([Feature(name) for name in "abc"], [TreeDraft().finish(value=[0])])
    derived = [Derived("a and c", lookup.finish(value=[0, 0, 0, 0, 1]))]
    model = replace(plain, trees=[tree.finish(value=[0, 0, 8])], derived=derived)
    assert contributions(model, model.read([[1, 1, 1]])).values.ravel() == pytest.approx([2, 0, 2])
