"""Each way to compute TreeSHAP values, against the definition and on awkward shapes."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestRegressor

from tests.outputs import models
from tests.random_models import FEATURES, NUMERIC, deep_model, random_model
from tests.support import converted
from treeport.errors import UnsupportedError
from treeport.ir import Derived, Feature, Forest, TreeDraft
from treeport.ir.walk import conditions
from treeport.passes import make_binary
from treeport.passes.attribution import Attribution
from treeport.roundtrip.probes import probe_rows
from treeport.runtimes.c.shap import Explainer


def in_every_way(model, rows, background=None):
    """By numpy, by the kernel for many rows, and by the kernel for one."""
    explainer = Explainer(model)
    explainer.attribution = attribution = Attribution(model, background=background)
    inputs = attribution.inputs(rows)
    many = np.tile(inputs, (4, 1))
    return [
        attribution.values(rows),
        explainer.values(len(many), many.__getitem__, 1)[-len(rows) :],
        np.concatenate([explainer.values(1, row[None].__getitem__, 1) for row in inputs]),
    ]


def assert_adds_up(model, rows):
    ways, scores = in_every_way(model, rows), model.raw_scores(rows)
    # A probe's huge input can give a huge score, so each row has its own tolerance.
    sizes = np.nan_to_num(np.abs(ways[0])).max(axis=(1, 2)) + np.nan_to_num(np.abs(scores)).max(
        axis=1
    )
    sizes = np.maximum(sizes, np.median(sizes))[:, None] + 1e-300
    with np.errstate(invalid="ignore"):
        for found in ways:
            np.testing.assert_allclose(
                found.sum(axis=2) / sizes, scores / sizes, rtol=0, atol=1e-12
            )
            scale = sizes[:, :, None]
            np.testing.assert_allclose(found / scale, ways[0] / scale, rtol=0, atol=1e-12)


@pytest.mark.needs_engine
def test_they_add_up_to_the_raw_score(zoo_case):
    model = zoo_case.model
    if model.is_additive and not any(tree.linear for tree in model.trees):
        assert_adds_up(model, probe_rows(model, max_rows=12).rows)
    else:
        with pytest.raises(UnsupportedError):
            Attribution(model)


def test_a_programs_add_up_or_are_refused_by_name(core_program):
    model = core_program.model
    refusal = None
    try:
        assert_adds_up(model, probe_rows(model, max_rows=12).rows)
    except UnsupportedError as error:
        refusal = str(error)
    assert refusal is None or "has no contributions, because" in refusal or "linear" in refusal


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
    rows = probe_rows(model, max_rows=12).rows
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
    for found in in_every_way(model, rows, rows):
        assert found[0, 0] == pytest.approx(
            [*wanted, worth[0, 0, 0, 0] + model.base_scores[0]], abs=1e-12
        )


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
    for found in in_every_way(model, model.read(np.ones((1, 150)))):
        np.testing.assert_allclose(found[:, :, :-1], 1 / 150, rtol=1e-10)


def test_a_combination_is_shared_equally_among_its_columns():
    lookup, tree = TreeDraft(), TreeDraft()
    lookup.split_numeric(lookup.split_numeric(0, 0, 0.0, 0)[1], 2, 0.0, 0)
    tree.split_numeric(0, 3, 0.5, 0)
    plain = Forest([Feature(name) for name in "abc"], [TreeDraft().finish(value=[0])])
    derived = [Derived("a and c", lookup.finish(value=[0, 0, 0, 0, 1]))]
    model = replace(plain, trees=[tree.finish(value=[0, 0, 8])], derived=derived)
    assert Attribution(model).values(model.read([[1, 1, 1]])).ravel() == pytest.approx([2, 0, 2, 4])
    # CatBoost also credits a column on which its lookup happens not to depend.
    model = replace(model, derived=[replace(derived[0], owners=(0, 1))])
    assert Attribution(model).values(model.read([[1, 1, 1]])).ravel() == pytest.approx([2, 2, 0, 4])


def test_trees_that_are_cut_into_pieces_give_the_shap_packages_values():
    table = models.RNG.normal(size=(1500, 14)).astype(np.float32)
    forest = RandomForestRegressor(2, random_state=0).fit(table, table.sum(axis=1))
    model, expected = converted(forest), shap.TreeExplainer(forest).shap_values(table[:9])
    assert min(len(tree.leaves) for tree in model.trees) > 900
    for found in in_every_way(model, model.read(table[:9])):
        np.testing.assert_allclose(found[:, 0, :-1], expected, rtol=0, atol=1e-11)
