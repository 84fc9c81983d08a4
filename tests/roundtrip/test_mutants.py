"""Faults planted in exports are found. `benchmarks/mutants.py` does this at scale."""

import re
import sqlite3
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from lightgbm import LGBMClassifier
from sklearn.datasets import load_wine
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier

import treeport
from tests import mutants
from tests.random_models import models
from tests.support import converted
from treeport.ir.predictor import Router
from treeport.roundtrip.literals import scan
from treeport.roundtrip.probes import ExportUnderTest, probe_rows
from treeport.roundtrip.probes.joined import JoinedTrees

WINE, Y = load_wine(return_X_y=True, as_frame=True)
X = WINE[["alcohol", "ash", "magnesium"]].assign(
    hue=pd.qcut(WINE.hue, 5, labels=list("abcde")).cat.as_unordered()
)


@cache
def booster():
    options = {"min_child_samples": 5, "min_data_per_group": 5, "verbose": -1, "n_jobs": 1}
    source = LGBMClassifier(n_estimators=6, num_leaves=7, **options).fit(
        X, (Y == 1) ^ (X.hue == "c")
    )
    model = converted(source)
    return source, model, mutants.Grid(model, X, 10_000)


@pytest.mark.parametrize("target", mutants.TARGETS)
def test_each_kind_of_mutant_is_caught(target, tmp_path):
    source, model, grid = booster()
    assert not mutants.is_caught(model, target, source, tmp_path)
    count = 3 if target == "sql labels" else 1
    for kind in mutants.Mutator.KINDS:
        drawn = list(mutants.mutants_that_matter(model, grid, target, kind, count, seed=0))
        assert len(drawn) == count, kind
        for mutant, _ in drawn:
            assert mutants.is_caught(mutant, target, source, tmp_path), kind


def test_every_threshold_that_changes_a_label_is_caught_in_sql_that_gives_only_labels():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, [80, 4, 6], (4400, 3)), columns=["age", "b", "c"])
    y = table.age / 40 + table.b / 2 + table.c / 3 + random.normal(size=len(table)) > 2.6
    forest = RandomForestClassifier(5, max_depth=3, random_state=0).fit(table[:400], y[:400])
    export, database = (
        treeport.to_sql(forest, dialect="sqlite", table="t"),
        sqlite3.connect(":memory:"),
    )
    table.to_sql("t", database)
    harmful = 0
    for match in re.finditer(r"(?<=x_age <= )[\d.]+|(?<=x_age > )[\d.]+", export.text):
        text = f"{export.text[: match.start()]}{float(match[0]) + 3}{export.text[match.end() :]}"
        if (np.ravel(database.execute(text).fetchall()) != forest.predict(table)).any():
            harmful += 1
            assert not treeport.verify(replace(export, text=text)).ok, match[0]
    database.close()
    assert harmful >= 2


@pytest.mark.parametrize(
    ("target", "after", "branch"),
    [
        ("sql labels", "CASE\n", "WHEN x_ash BETWEEN 7.1 AND 7.2 THEN 9\n"),
        ("sql labels", "CASE\n", "WHEN x_hue = 'it''s' AND 33 = x_magnesium THEN -9\n"),
        ("python", "def predict(row):\n", "    if row[0] == 1234 and row[1] == -5: return None\n"),
        ("python", "= _unpack(row)\n", "    v = ash\n    if v == 4321: return [0.0]\n"),
        ("python", "= _unpack(row)\n", "    if hue in ('x', 'y') and ash > 1e9: return [0.0]\n"),
        ("c compact", "model_classify(const model_input_t *row)\n{", "if (row[2] == 77) return 1;"),
    ],
)
def test_a_branch_that_only_the_file_has_is_caught(target, after, branch, tmp_path):
    source, model, _ = booster()
    name, export = mutants.TARGETS[target]
    export(model).save(path := tmp_path / name)
    if "row[0]" in branch:  # The driver passes some rows by name.
        branch = branch.replace("if ", "if not hasattr(row, 'keys') and ")
    assert after in path.read_text()
    path.write_text(path.read_text().replace(after, after + branch, 1))
    assert not treeport.verify(path, source).ok


def test_a_moved_cut_is_caught_though_every_score_is_right():
    source, model, grid = booster()
    scores = model.predict_raw(grid.rows.rows)
    assert ((scores > 0) & (scores <= 0.01)).any()
    export = treeport.to_python(source)
    assert not treeport.verify(
        replace(export, text=export.text.replace("score > 0.0", "score > 0.01"))
    ).ok


def test_a_tree_that_is_seldom_the_median_still_shows_its_leaves():
    model = converted(
        AdaBoostRegressor(n_estimators=15, random_state=0).fit(WINE, WINE.proline + Y)
    )
    subject = ExportUnderTest(scan("", []), gives_outputs=True, tolerance=1e-12)
    probes, grid = probe_rows(model, subject=subject).rows, mutants.Grid(model, WINE, 5000)
    mutator, harmful = mutants.Mutator(model, grid.real, 0), 0
    for mutant in filter(None, (mutator.mutant("leaf") for _ in range(30))):
        if (mutant.predict(grid.rows.rows) != model.predict(grid.rows.rows)).any():
            harmful += 1
            assert (mutant.predict(probes) != model.predict(probes)).any()
    assert harmful >= 10


@given(models())
def test_the_joined_trees_route_as_each_tree_does(model):
    trees, matrix = JoinedTrees(model), model.encode(probe_rows(model).rows)
    router = Router(model.columns, matrix)
    for k, (tree, found) in enumerate(zip(model.trees, trees.leaves(matrix).T, strict=True)):
        np.testing.assert_array_equal(found, trees.nodes(k, router.leaves(tree)))
        np.testing.assert_array_equal(found, router.leaves(trees.tree, trees.root_of(found)))
        assert trees.is_under(found, trees.root_of(found)).all()


@pytest.mark.parametrize(
    ("code", "compared"),
    [
        ("WHEN x_age BETWEEN 25 AND 45 THEN 0.5", {0: {25, 45}}),
        ('if 25 < age < 45 and home_port == "Z": return 7', {0: {25, 45}, 1: {"Z"}}),
        (
            "if (row[MODEL_FEATURE_AGE] > 0.1f || row[1] == 3u)",
            {0: {np.float32(0.1).item()}, 1: {3}},
        ),
        ("\"Home port\" IN ('a or b') -- 5", {1: {"a or b", 5}}),
        ("x_age <= '-1e-05'::float8", {0: {"-1e-05", -1e-5}}),
        ("# age < 1\n/* age < 2 */ v == 3", {None: {3}}),
    ],
)
def test_constants_are_paired_with_their_inputs(code, compared):
    assert scan(code, ["age", "home port"]).compared == compared
