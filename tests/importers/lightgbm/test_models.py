"""Each LightGBM objective and ensemble, against LightGBM's own predict."""

import lightgbm
import numpy as np
import pytest

import treeport
from tests import booster_data as data
from tests.booster_checks import check, expected_values, opened
from tests.support import converted
from tests.zoo import lightgbm as zoo

X, SIGNAL = data.numbers()
LABELS = {
    **dict.fromkeys(["l2", "mae", "huber", "fair", "quantile", "mape"], SIGNAL),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], data.positive(SIGNAL)),
    **dict.fromkeys(["xentropy", "xentlambda"], data.shares(SIGNAL)),
    "binary": data.classes(SIGNAL),
    **dict.fromkeys(["softmax", "ova"], data.classes(SIGNAL, 3)),
}


@pytest.mark.parametrize("objective", LABELS)
def test_every_objective_matches_as_a_booster_and_as_a_file(objective, tmp_path):
    count = 3 if objective in ("softmax", "ova") else 1
    booster = zoo.booster(X, LABELS[objective], objective=objective, num_class=count, reg_sqrt=True)
    check(booster, X)
    booster.save_model(tmp_path / "model.txt")
    check(booster, X, model=treeport.load(tmp_path / "model.txt"))


@pytest.mark.parametrize("objective", ["lambdarank", "rank_xendcg"])
def test_a_ranker_gives_its_scores(objective):
    ranker = lightgbm.LGBMRanker(n_estimators=3, objective=objective, **zoo.SMALL)
    assert check(ranker.fit(X, data.classes(SIGNAL, 3), group=[20] * 12), X).classes is None


@pytest.mark.parametrize("objective", ["regression", "poisson", "xentropy", "xentlambda"])
def test_a_classifier_cuts_any_objective_at_a_half(objective):
    estimator = zoo.classifier(X, data.classes(SIGNAL), objective=objective, n_estimators=12).source
    assert set(check(estimator, X).predict(X)) == {0, 1}


def test_a_regressor_with_the_binary_objective_predicts_the_probability():
    estimator = zoo.regressor(X, data.classes(SIGNAL), objective="binary").source
    assert check(estimator, X).classes is None


def test_a_custom_objective_gives_raw_scores():
    def squared_error(labels, scores):
        return scores - labels, np.ones_like(scores)

    check(zoo.regressor(X, SIGNAL, objective=squared_error).source, X)
    check(zoo.classifier(X, data.classes(SIGNAL), objective=squared_error).source, X)


def test_early_stopping_ends_at_the_best_iteration():
    train, valid = lightgbm.Dataset(X[:60], SIGNAL[:60]), lightgbm.Dataset(X[60:], SIGNAL[60:])
    booster = lightgbm.train(
        {**zoo.SMALL, "learning_rate": 1},
        train,
        valid_sets=[valid],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert len(check(booster, X).trees) == booster.best_iteration < booster.num_trees()


def test_a_booster_still_in_training_keeps_every_digit_of_its_sigmoid():
    settings = {**zoo.SMALL, "objective": "binary", "sigmoid": 1 / 3}
    rows = lightgbm.Dataset(X, data.classes(SIGNAL))
    check(lightgbm.train(settings, rows, 3, keep_training_booster=True), X)
    check(lightgbm.train(settings, rows, 3), X)


@pytest.mark.parametrize("settings", [{}, {"zero_as_missing": True}, {"use_missing": False}])
def test_values_next_to_zero_go_where_lightgbm_sends_them(settings):
    booster = zoo.booster(X, SIGNAL, num_leaves=20, **settings)
    edge = float(np.float32(1e-35))
    sizes = [0, 5e-324, 1e-36, edge, np.nextafter(edge, 0), np.nextafter(edge, 1), np.nan]
    rows = np.repeat(X, 2 * len(sizes), axis=0)
    rows[:, 2] = np.tile([*sizes, *np.negative(sizes)], len(X))
    np.testing.assert_array_equal(treeport.convert(booster).predict(rows), booster.predict(rows))


def test_zero_can_be_missing_in_only_the_first_trees():
    first = zoo.booster(X, SIGNAL, rounds=2, zero_as_missing=True)
    check(zoo.booster(X, SIGNAL, init_model=first), X)


def test_node_weights_give_the_baseline_of_lightgbms_shap_values():
    estimator = lightgbm.LGBMClassifier(n_estimators=4, **zoo.SMALL)
    estimator.fit(X, data.classes(SIGNAL), sample_weight=data.positive(SIGNAL))
    baseline = sum(expected_values(tree) for tree in converted(estimator).trees)
    np.testing.assert_allclose(baseline, estimator.predict(X[:1], pred_contrib=True)[0, -1])


def test_a_file_with_windows_line_ends_opens_in_lightgbm_too(tmp_path):
    booster = zoo.booster(X, SIGNAL, linear_tree=True)
    (tmp_path / "model.txt").write_bytes(booster.model_to_string().replace("\n", "\r\n").encode())
    reopened = opened(tmp_path / "model.txt").load_original()
    np.testing.assert_array_equal(reopened.predict(X), booster.predict(X))


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(treeport.TreeportError, match="not fitted"):
        treeport.convert(lightgbm.LGBMClassifier())


def test_other_lightgbm_objects_are_refused():
    with pytest.raises(treeport.TreeportError, match="CVBooster"):
        treeport.convert(lightgbm.CVBooster())


def test_skipping_trees_at_prediction_is_refused():
    estimator = zoo.classifier(X, data.classes(SIGNAL), pred_early_stop=True).source
    with pytest.raises(treeport.TreeportError, match="pred_early_stop"):
        treeport.convert(estimator)


def test_a_classifier_of_one_class_is_refused():
    with pytest.raises(treeport.TreeportError, match="every class"):
        treeport.convert(zoo.classifier(X, np.ones(len(X))).source)
