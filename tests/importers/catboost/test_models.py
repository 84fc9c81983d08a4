"""Each CatBoost loss, label type and tree shape, against CatBoost's own predict."""

import catboost
import numpy as np
import pandas as pd
import pytest

import treeport
from tests import booster_data as data
from tests.booster_checks import assert_same_model, check, expected_values, opened
from tests.support import converted
from tests.zoo import catboost as zoo

X, SIGNAL = data.numbers()
POSITIVE, BINARY, THREE = data.positive(SIGNAL), data.classes(SIGNAL), data.classes(SIGNAL, 3)
PAIR = np.column_stack([SIGNAL, X[:, 0]])
LABELS = {
    **dict.fromkeys(["RMSE", "MAE", "MAPE", "Quantile", "LogCosh", "Expectile:alpha=0.3"], SIGNAL),
    **dict.fromkeys(["Huber:delta=1", "Lq:q=3", "MultiQuantile:alpha=0.2,0.8"], SIGNAL),
    **dict.fromkeys(["Poisson", "Tweedie:variance_power=1.5", "LogLinQuantile", "Cox"], POSITIVE),
    **dict.fromkeys(["MultiRMSE", "MultiRMSEWithMissingValues"], PAIR),
    **dict.fromkeys(["Logloss", "Focal:focal_alpha=0.3;focal_gamma=2"], BINARY),
    **dict.fromkeys(["MultiClass", "MultiClassOneVsAll"], THREE),
    "RMSEWithUncertainty": SIGNAL,
    "SurvivalAft": np.column_stack([POSITIVE, POSITIVE + 1]),
    "CrossEntropy": data.shares(SIGNAL),
    "MultiLogloss": (PAIR > 0.5).astype(int),
    "MultiCrossEntropy": data.shares(PAIR),
}


def plain(y, **settings):
    return catboost.CatBoost({**zoo.SMALL, "learning_rate": 0.1, **settings}).fit(X, y)


@pytest.mark.parametrize("loss", LABELS)
def test_every_loss_matches_as_an_object_and_as_a_file(loss, tmp_path):
    source = plain(LABELS[loss], loss_function=loss)
    check(source, X)
    source.save_model(tmp_path / "model.cbm")
    file = opened(tmp_path / "model.cbm")
    check(file.load_original(), X, model=file.model)


def test_only_a_regressor_or_a_file_undoes_the_logarithm(tmp_path):
    source = plain(POSITIVE, loss_function="Poisson")
    source.save_model(tmp_path / "model.cbm")
    raw = treeport.convert(source).predict(X)
    np.testing.assert_allclose(treeport.load(tmp_path / "model.cbm").predict(X), np.exp(raw))


@pytest.mark.parametrize("loss", ["YetiRank", "PairLogit", "QueryRMSE", "LambdaMart"])
def test_a_ranker_gives_its_scores(loss):
    ranker = catboost.CatBoostRanker(**zoo.SMALL, loss_function=loss)
    check(ranker.fit(X, THREE / 2, group_id=np.arange(len(X)) // 10), X)


@pytest.mark.parametrize(
    ("labels", "settings", "classes"),
    [
        (THREE * 1.5, {}, [0.0, 1.5, 3.0]),
        (BINARY * 1.0, {}, [0.0, 1.0]),
        (BINARY > 0, {}, [False, True]),
        (THREE * 10 - 5, {}, [-5, 5, 15]),
        (BINARY, {"loss_function": "MultiClass"}, [0, 1]),
        (SIGNAL, {"loss_function": "Logloss", "target_border": 1}, [0, 1]),
        (np.array(["a", "b"])[BINARY], {"class_names": ["b", "a"]}, ["b", "a"]),
        (THREE * 2, {"classes_count": 6}, [0, 1, 2, 3, 4, 5]),
        (np.array(list("cab"))[THREE], {"class_names": list("dcba")}, list("dcba")),
    ],
)
def test_labels_keep_their_type_and_order(labels, settings, classes):
    assert repr(check(zoo.classifier(X, labels, **settings).source, X).classes) == repr(classes)


@pytest.mark.parametrize("threshold", [0.0, 0.8, 1.0])
@pytest.mark.parametrize("loss", ["Logloss", "MultiLogloss"])
def test_the_probability_threshold_decides_the_label(threshold, loss):
    estimator = zoo.classifier(X, LABELS[loss], loss_function=loss).source
    estimator.set_probability_threshold(threshold)
    check(estimator, X)


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
def test_json_and_cbm_give_the_same_model(policy, nan_mode, tmp_path):
    table, y = data.frame(gaps=False)
    settings = {"grow_policy": policy, "nan_mode": nan_mode, "max_ctr_complexity": 3}
    estimator = zoo.classifier(
        table, data.classes(y, 3), cat_features=zoo.CATEGORICAL, **settings
    ).source
    models = []
    for kind in ("json", "cbm"):
        estimator.save_model(tmp_path / kind, format=kind)
        models.append(treeport.load(tmp_path / kind, data=table))
    assert_same_model(*models, tmp_path)
    check(estimator, table, model=models[0])


def test_scale_and_bias_apply():
    estimator = zoo.regressor(X, SIGNAL).source
    estimator.set_scale_and_bias(-0.7, [30.0])
    check(estimator, X)


def test_a_sum_of_models_matches():
    parts = [zoo.classifier(X, BINARY, random_seed=seed).source for seed in (1, 2)]
    assert check(catboost.sum_models(parts, weights=[0.3, 0.7]), X).classes == [0, 1]


def test_early_stopping_leaves_the_best_trees():
    estimator = catboost.CatBoostRegressor(**{**zoo.SMALL, "iterations": 60, "learning_rate": 1})
    estimator.fit(X[:60], SIGNAL[:60], eval_set=(X[60:], SIGNAL[60:]), early_stopping_rounds=2)
    assert len(check(estimator, X).trees) == estimator.best_iteration_ + 1 < 60


def test_a_symmetric_tree_stays_complete_with_one_test_per_level():
    for tree in zoo.catboost_combinations().model.trees:
        assert tree.node_count == 2 ** (tree.depth + 1) - 1
        for level in tree.levels:
            nodes = range(level.start, level.stop)
            tests = {(tree.feature[n], tree.threshold[n], str(tree.routes(n))) for n in nodes}
            assert len(tests) == 1


@pytest.mark.parametrize("policy", ["SymmetricTree", "Lossguide"])
def test_node_weights_give_the_baseline_of_catboosts_shap_values(policy):
    pool = catboost.Pool(X, SIGNAL, weight=POSITIVE)
    estimator = catboost.CatBoostRegressor(**zoo.SMALL, grow_policy=policy).fit(pool)
    model = converted(estimator)
    baseline = model.base_scores[0] + sum(expected_values(tree) for tree in model.trees)
    np.testing.assert_allclose(
        baseline, estimator.get_feature_importance(pool, "ShapValues")[0, -1]
    )
    assert model.trees[0].statistics.weight[0] == pytest.approx(POSITIVE.sum())


def test_an_unfitted_estimator_is_refused():
    with pytest.raises(treeport.TreeportError, match="not fitted"):
        treeport.convert(catboost.CatBoostClassifier())


def test_text_features_are_refused_by_name():
    table = pd.DataFrame({"x": X[:, 0], "note": np.array(["good fine", "bad poor"])[BINARY]})
    estimator = catboost.CatBoostClassifier(**zoo.SMALL, text_features=["note"]).fit(table, BINARY)
    with pytest.raises(treeport.TreeportError, match="text or embedding"):
        treeport.convert(estimator)


def test_embedding_features_are_refused_by_name():
    table = pd.DataFrame({"x": X[:, 0], "vector": list(PAIR)})
    estimator = catboost.CatBoostClassifier(**zoo.SMALL, embedding_features=["vector"])
    with pytest.raises(treeport.TreeportError, match="text or embedding"):
        treeport.convert(estimator.fit(table, BINARY))
