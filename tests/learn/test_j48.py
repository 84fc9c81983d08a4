import numpy as np
import pytest

import treeport
from tests.learn.tables import reference
from tests.learn.weka import describe_tree, differences, parse_tree, run_j48
from tests.support import converted, shared_file

PRUNINGS = {"pruned": "error", "unpruned": None}


@pytest.mark.parametrize("kind", PRUNINGS)
@pytest.mark.parametrize(
    ("saved", "name", "target"),
    [
        ("weather.nominal", "weather_nominal", "play"),
        ("weather.numeric", "weather_numeric", "play"),
        ("contact-lenses", "contact_lenses", "contact-lenses"),
        ("iris", "iris", "class"),
        ("vote", "vote", "Class"),
    ],
)
def test_the_tree_is_the_one_that_weka_saved(saved, name, target, kind):
    tree = treeport.C45Classifier(pruning=PRUNINGS[kind]).fit(*reference(f"{name}.csv", target))
    expected = parse_tree(shared_file(f"data/j48/{saved}.{kind}.txt").read_text())
    assert len(expected) > 5
    assert differences(describe_tree(converted(tree)), expected) == []


def assert_same_as_weka(X, y, folder, flags, **options):
    model = converted(treeport.C45Classifier(**options).fit(X, y))
    assert model.node_count > 1
    assert differences(describe_tree(model), run_j48(model, X, y, folder, *flags)) == []


@pytest.mark.parametrize("kind", PRUNINGS)
@pytest.mark.parametrize(
    "table",
    [
        ("car.csv", "acceptability"),
        ("mushroom.csv", "poisonous"),
        ("titanic.csv", "Survived"),
        ("titanic.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
        ("adult_5000.csv", "income"),
    ],
    ids=lambda table: table[0],
)
def test_the_tree_is_the_one_that_weka_grows(table, kind, tmp_path):
    flags = ["-U"] if kind == "unpruned" else []
    assert_same_as_weka(*reference(*table), tmp_path, flags, pruning=PRUNINGS[kind])


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["-C", "0.1", "-M", "3"], {"confidence": 0.1, "min_samples_leaf": 3}),
        (["-S"], {"subtree_raising": False}),
    ],
)
def test_the_options_mean_what_wekas_do(flags, options, tmp_path):
    X, y = reference("titanic.csv", "Survived", ["Name", "Ticket", "Cabin"])
    assert_same_as_weka(X, y, tmp_path, flags, **options)
    default, changed = (converted(treeport.C45Classifier(**o).fit(X, y)) for o in ({}, options))
    assert differences(describe_tree(default), describe_tree(changed))


def test_a_column_in_tiny_units_still_splits():
    x = np.arange(40.0)[:, None] * 1e-9
    y = np.arange(40) >= 20
    assert treeport.C45Classifier().fit(x, y).score(x, y) == 1
