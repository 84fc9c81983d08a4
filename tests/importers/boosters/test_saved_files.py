"""Model files that other people saved, against their authors' own predictions."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_svmlight_file

import treeport
from tests.booster_checks import check, on_every_target, opened
from tests.importers.boosters.test_old_releases import assert_loads_alike_when_edited
from tests.support import loaded, shared_file
from treeport.cli.main import main

LIGHTGBM = [
    "lgb_v2_13class_categorical.txt",
    "lgb_v2_dart_binary.txt",
    "lgb_v2_rf_binary.txt",
    "lgb_v2_toy_categorical.txt",
    "lgb_v3_airline_big_category_sets.txt",
    "lgb_v3_tweedie_categorical.txt",
    "lgb_v4_pandas_categories.txt",
]
JSON = [
    "xgb_1.6_early_stop_reformatted.json",
    "xgb_1.6_reg_logistic.json",
    "xgb_1.6_softmax_2class.json",
    "xgb_3.2_categorical_nan.json",
    "cb_2019_regression.json",
]
COMPLETE = [*LIGHTGBM, *JSON, "cb_ranker.cbm"]
HASHED = ["cb_multiclass_onehot.cbm", "cb_titanic_ctr.cbm"]
LEGACY = "xgb_legacy_binary_dart.model"


def path_of(name):
    return shared_file(f"models/{name}")


def test_no_file_is_left_out():
    names = {path.name for path in path_of("").iterdir()}
    ours = {name for name in names if name.startswith(("lgb_", "xgb_", "cb_"))}
    assert ours == {*COMPLETE, *HASHED, LEGACY}


@pytest.mark.parametrize("name", COMPLETE)
def test_a_file_exports_and_verifies_against_its_library(name):
    file = opened(path_of(name))
    check(file.load_original(), model=file.model, target="onnx")


@on_every_target
@pytest.mark.parametrize(
    "name", ["xgb_1.6_softmax_2class.json", "xgb_1.6_early_stop_reformatted.json"]
)
def test_files_that_break_other_exporters_run_everywhere(name, target):
    file = opened(path_of(name))
    check(file.load_original(), model=file.model, target=target)


@on_every_target
def test_big_category_sets_run_everywhere(target):
    whole = lightgbm.Booster(model_file=path_of("lgb_v3_airline_big_category_sets.txt"))
    model = check(lightgbm.Booster(model_str=whole.model_to_string(num_iteration=2)), target=target)
    assert max(tree.category_code.max() for tree in model.trees) > 128


def reference(name, suffix):
    return path_of(f"reference/{name.rpartition('.')[0]}.{suffix}")


def authors_rows(name, kind, width):
    path = reference(name, f"input.{kind}")
    if kind == "libsvm":
        return load_svmlight_file(path, n_features=width, zero_based=True)[0].toarray()
    return np.genfromtxt(path, delimiter={"csv": ",", "tsv": "\t"}[kind])[:, :width]


@pytest.mark.parametrize(
    ("name", "kind", "method", "tolerance"),
    [
        ("lgb_v2_toy_categorical.txt", "libsvm", "predict", 1e-12),
        ("lgb_v2_dart_binary.txt", "tsv", "predict_proba", 1e-12),
        ("lgb_v2_rf_binary.txt", "libsvm", "predict_raw", 1e-12),
        ("lgb_v2_13class_categorical.txt", "tsv", "predict_raw", 1e-12),
        ("lgb_v3_tweedie_categorical.txt", "tsv", "predict", 1e-12),
        ("xgb_1.6_early_stop_reformatted.json", "csv", "predict_proba", 2e-6),
        ("xgb_3.2_categorical_nan.json", "csv", "predict_proba", 2e-6),
    ],
)
def test_predictions_match_the_authors(name, kind, method, tolerance):
    model, theirs = loaded(path_of(name)), np.loadtxt(reference(name, "expected.txt"))
    ours = getattr(model, method)(authors_rows(name, kind, len(model.features)))
    ours = ours[:, 1] if method == "predict_proba" else ours
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max())


def test_catboost_predictions_match_the_authors():
    name = "cb_2019_regression.json"
    given = json.loads(reference(name, "input_expected.json").read_text())
    np.testing.assert_allclose(
        treeport.load(path_of(name)).predict(given["x"]), given["y"], rtol=1e-12
    )


def test_the_legacy_format_is_refused_with_the_way_to_convert_it():
    with pytest.raises(treeport.TreeportError, match=r"legacy binary.*save_model"):
        treeport.load(path_of(LEGACY))


@pytest.mark.parametrize("name", HASHED)
def test_hashed_categories_are_refused_without_their_values(name):
    with pytest.raises(treeport.TreeportError, match=r"data=.*categories="):
        treeport.load(path_of(name))


def test_one_hot_categories_export_given_their_values():
    file = opened(path_of("cb_multiclass_onehot.cbm"), categories={0: ["winter", "summer"]})
    assert check(file.load_original(), model=file.model).classes == ["France", "UK", "USA"]


def test_target_statistics_export_given_the_training_table():
    table = pd.read_csv(shared_file("data/titanic.csv")).drop(columns="Survived")
    table = table.fillna({"Age": -999, "Cabin": "-999", "Embarked": "-999"})
    model = loaded(path := path_of("cb_titanic_ctr.cbm"), data=table)
    original = opened(
        path, categories={f.name: f.categories for f in model.features if f.is_named}
    ).load_original()
    np.testing.assert_allclose(
        model.predict_proba(table), original.predict(table, "Probability"), atol=1e-12
    )
    check(original, table, model=model, target="onnx")


@pytest.mark.parametrize("name", [*COMPLETE, *HASHED, LEGACY])
def test_half_a_file_is_bad_input(name, tmp_path):
    content = path_of(name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    result = CliRunner().invoke(main, ["export", str(tmp_path / name), "--to", "python"])
    assert result.exit_code == 2
    assert "Traceback" not in result.output
    assert "categories=" not in result.output


@pytest.mark.parametrize("name", [LIGHTGBM[1], LIGHTGBM[-1], JSON[2], JSON[3], JSON[4]])
def test_an_edited_but_equal_file_loads_as_the_clean_one(name, tmp_path):
    assert_loads_alike_when_edited(path_of(name), tmp_path)
