"""Documents as other XGBoost releases lay them out. benchmarks/versions.py runs the real ones."""

import json

import numpy as np
import pytest
import xgboost

import treeport
from tests import booster_data as data
from tests.booster_checks import EXPORTERS, check, on_every_target, opened
from tests.support import assert_verifies
from tests.zoo import xgboost as zoo

X, SIGNAL = data.numbers()
INSTALLED = tuple(map(int, xgboost.__version__.split(".")[:2]))


def document_of(booster):
    return json.loads(booster.save_raw("json"))


def ensemble_of(document):
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def reopened(document, tmp_path, version=None):
    document = {**document, "version": version or document["version"]}
    (tmp_path / "model.json").write_text(json.dumps(document))
    return opened(tmp_path / "model.json")


def dart_as_saved_by(version, booster):
    document = document_of(booster)
    ensemble, stored = ensemble_of(document), document["learner"]["gradient_booster"]
    weights = ensemble.pop("weight_drop", None) or stored["weight_drop"]
    document["learner"]["gradient_booster"] = {
        (3, 2): {
            "name": "dart",
            "gbtree": {"name": "gbtree", "model": ensemble},
            "weight_drop": weights,
        },
        (3, 3): {"name": "gbtree", "model": ensemble, "weight_drop": weights},
        (3, 4): {"name": "gbtree", "model": {**ensemble, "weight_drop": weights}},
    }[version]
    return {**document, "version": [*version, 0]}


@on_every_target
@pytest.mark.parametrize("version", [(3, 2), (3, 3), (3, 4)], ids=str)
def test_dart_weights_are_found_wherever_they_are(version, target, tmp_path):
    booster = zoo.booster(X, SIGNAL, booster="dart", rate_drop=0.5, one_drop=True)
    file = reopened(dart_as_saved_by(version, booster), tmp_path)
    check(booster, X, model=file.model, target=target)
    if version > INSTALLED:
        with pytest.raises(treeport.TreeportError, match="misread the DART weights"):
            file.load_original()
    else:
        np.testing.assert_array_equal(
            file.load_original().inplace_predict(X), booster.inplace_predict(X)
        )


def test_quantiles_are_sorted_from_3_4(tmp_path):
    booster = zoo.booster(
        X, SIGNAL, objective="reg:quantileerror", quantile_alpha=[0.5, 0.51], eta=1
    )
    old, new = (reopened(document_of(booster), tmp_path, [3, minor, 0]) for minor in (3, 4))
    crossing = old.model.predict(X)
    assert (crossing[:, 0] > crossing[:, 1]).any()
    np.testing.assert_array_equal(new.model.predict(X), np.sort(crossing, axis=1))
    with pytest.raises(treeport.TreeportError, match="order of the quantiles"):
        (new if INSTALLED < (3, 4) else old).load_original()


def test_vector_leaves_lie_among_the_nodes_before_3_2(tmp_path):
    booster = zoo.booster(
        X, np.column_stack([SIGNAL, -X[:, 0]]), multi_strategy="multi_output_tree"
    )
    document, values = document_of(booster), treeport.convert(booster).predict(X)
    for tree in ensemble_of(document)["trees"]:
        leaves = np.reshape(tree.pop("leaf_weights"), (-1, 2))
        is_leaf, rows = np.array(tree["left_children"]) < 0, np.array(tree["right_children"])
        tree["base_weights"] = (
            np.where(is_leaf[:, None], leaves[rows * is_leaf], 9).ravel().tolist()
        )
        tree["right_children"] = np.where(is_leaf, -1, rows).tolist()
        del tree["sum_hessian"], tree["loss_changes"]
    file = reopened(document, tmp_path, [3, 1, 0])
    np.testing.assert_array_equal(file.model.predict(X), values)
    with pytest.raises(treeport.TreeportError, match="vector leaves"):
        file.load_original()


def test_a_split_at_minus_infinity_sets_missing_values_apart(tmp_path):
    document = document_of(zoo.booster(X, SIGNAL, rounds=2))
    for tree, default_left in zip(ensemble_of(document)["trees"], (1, 0), strict=True):
        tree["split_conditions"][0], tree["default_left"][0] = -np.inf, default_left
    file = reopened(document, tmp_path)
    check(file.load_original(), X, model=file.model)


def test_an_old_file_keeps_its_estimators_labels_and_missing_value(tmp_path):
    estimator = zoo.classifier(X, data.classes(SIGNAL), missing=0).source
    document = document_of(estimator.get_booster())
    saved = {"_estimator_type": "classifier", "missing": 0, "_le": {"classes_": ["no", "yes"]}}
    document["learner"]["attributes"]["scikit_learn"] = json.dumps(saved)
    model = reopened(document, tmp_path, [1, 5, 2]).model
    assert model.predict(X).tolist() == [["no", "yes"][k] for k in estimator.predict(X)]


def test_logitraw_took_a_probability_in_the_first_releases(tmp_path):
    booster = zoo.booster(X, data.classes(SIGNAL), objective="binary:logitraw", base_score=0.5)
    file = reopened(document_of(booster), tmp_path, [1, 2, 1])
    assert file.model.base_scores == (0.0,)
    with pytest.raises(treeport.TreeportError, match="base score"):
        file.load_original()


def test_a_tiny_base_score_is_clamped_from_3_2(tmp_path):
    booster = zoo.booster(X, data.classes(SIGNAL), objective="binary:logistic", base_score=1e-8)
    old, new = (reopened(document_of(booster), tmp_path, [3, minor, 0]) for minor in (1, 2))
    assert np.exp([*old.model.base_scores, *new.model.base_scores]) == pytest.approx(
        [1e-8, 1e-6], rel=1e-5
    )


def test_a_newer_format_is_refused_by_name(tmp_path):
    with pytest.raises(treeport.TreeportError, match=r"XGBoost 3\.6\.0"):
        reopened(document_of(zoo.booster(X, SIGNAL)), tmp_path, [3, 6, 0])


def test_several_expectiles_are_refused_by_name(tmp_path):
    document = document_of(zoo.booster(X, np.column_stack([SIGNAL, SIGNAL])))
    document["learner"]["objective"]["name"] = "reg:expectileerror"
    with pytest.raises(treeport.TreeportError, match="expectileerror"):
        reopened(document, tmp_path)


def test_names_that_are_not_ascii_are_read_from_3_4(tmp_path):
    table, y = data.frame()
    booster = zoo.booster(table, y)
    document = document_of(booster)
    encoded = [colour.encode() for colour in data.COLOURS]
    ensemble_of(document)["cats"]["enc"][1] = {
        "offsets": np.cumsum([0, *map(len, encoded)]).tolist(),
        "values": np.frombuffer(b"".join(encoded), np.int8).tolist(),
    }
    model = reopened(document, tmp_path, [3, 4, 0]).model
    assert list(model.features[1].categories) == data.COLOURS
    assert_verifies(EXPORTERS["python"](model), booster, data=table)
