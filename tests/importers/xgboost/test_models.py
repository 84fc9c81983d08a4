"""Each XGBoost objective and ensemble, against XGBoost's own predict."""

import numpy as np
import pytest
import xgboost
from scipy import sparse
from sklearn.datasets import load_diabetes

import treeport
from tests import booster_data as data
from tests.booster_checks import check, expected_values, opened
from tests.support import converted
from tests.zoo import xgboost as zoo

X, SIGNAL = data.numbers()
POSITIVE, BINARY = data.positive(SIGNAL), data.classes(SIGNAL)
LABELS = {
    **dict.fromkeys(["reg:squarederror", "reg:pseudohubererror", "reg:absoluteerror"], SIGNAL),
    **dict.fromkeys(["reg:squaredlogerror", "reg:gamma", "reg:tweedie"], POSITIVE),
    **dict.fromkeys(["count:poisson", "survival:cox"], POSITIVE),
    **dict.fromkeys(["binary:logistic", "binary:logitraw", "binary:hinge"], BINARY),
    **dict.fromkeys(["rank:ndcg", "rank:pairwise", "rank:map"], BINARY),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], data.classes(SIGNAL, 3)),
    "reg:logistic": data.shares(SIGNAL),
}


@pytest.mark.parametrize("objective", LABELS)
@pytest.mark.parametrize("base", [{}, {"base_score": 0.2}], ids=["fitted base", "given base"])
def test_every_objective_matches(objective, base):
    classes = {"num_class": 3} if objective.startswith("multi") else {}
    check(zoo.booster(X, LABELS[objective], objective=objective, **classes, **base), X)


@pytest.mark.parametrize("alphas", [0.3, [0.1, 0.5, 0.9]])
def test_quantiles_match(alphas):
    check(zoo.booster(X, SIGNAL, objective="reg:quantileerror", quantile_alpha=alphas), X)


def test_survival_times_match():
    rows = xgboost.DMatrix(X, label_lower_bound=POSITIVE, label_upper_bound=POSITIVE + 1)
    check(xgboost.train({"objective": "survival:aft", "max_depth": 2}, rows, 3), X)


def test_xgboosts_own_rounding_under_exp_is_no_mismatch():
    table, y = load_diabetes(return_X_y=True)
    check(xgboost.XGBRegressor(objective="reg:gamma", max_depth=2).fit(table, y * 1e4), table)


@pytest.mark.parametrize("label", [0, 1])
def test_a_base_score_at_the_end_of_its_range_is_clamped(label):
    booster = zoo.booster(X, np.full(len(X), label), objective="binary:logistic")
    margins = booster.inplace_predict(X, predict_type="margin")
    np.testing.assert_allclose(treeport.convert(booster).predict_raw(X), margins, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "settings", "classes"),
    [
        ("XGBClassifier", {"objective": "reg:logistic"}, [0, 1]),
        ("XGBClassifier", {"objective": "reg:squarederror"}, [0, 1]),
        ("XGBClassifier", {"objective": "multi:softprob", "num_class": 2}, [0, 1]),
        ("XGBClassifier", {"objective": "multi:softmax", "num_class": 2}, [0, 1]),
        ("XGBRegressor", {"objective": "binary:logistic"}, None),
        ("XGBRFRegressor", {}, None),
    ],
)
def test_the_estimator_decides_whether_there_are_classes(kind, settings, classes, tmp_path):
    estimator = zoo.fitted(kind, X, BINARY, **settings).source
    assert check(estimator, X).classes == classes
    estimator.save_model(tmp_path / "model.json")
    assert check(estimator, X, model=treeport.load(tmp_path / "model.json")).classes == classes


def test_a_ranker_gives_its_scores():
    ranker = xgboost.XGBRanker(n_estimators=3, **zoo.SMALL)
    check(ranker.fit(X, BINARY, qid=np.arange(len(X)) // 20), X)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_files_with_several_outputs_match(strategy, suffix, tmp_path):
    classes = data.classes(SIGNAL**2, 3)
    estimator = zoo.classifier(X, classes, multi_strategy=strategy, num_parallel_tree=2).source
    estimator.save_model(tmp_path / f"model.{suffix}")
    file = opened(tmp_path / f"model.{suffix}")
    check(estimator, X, model=file.model)
    check(file.load_original(), X, model=file.model)


@pytest.mark.parametrize(
    "settings", [{}, {"num_parallel_tree": 2}, {"booster": "dart", "rate_drop": 0.3}]
)
def test_early_stopping_follows_each_source_own_predict(settings, tmp_path):
    labels = data.classes(SIGNAL, 3)
    estimator = xgboost.XGBClassifier(
        learning_rate=1.5, early_stopping_rounds=2, **zoo.SMALL, **settings
    )
    estimator.fit(X[:60], labels[:60], eval_set=[(X[60:], labels[60:])], verbose=False)
    best, every = check(estimator, X), check(estimator.get_booster(), X)
    assert len(best.trees) < len(every.trees)
    estimator.save_model(tmp_path / "model.ubj")
    file = opened(tmp_path / "model.ubj")
    assert len(check(file.load_original(), X, model=file.model).trees) == len(best.trees)
    assert "Early stopping" in file.model.origin.note


@pytest.mark.parametrize("missing", [0, -0.3, 7, np.inf, -np.inf])
def test_the_missing_value_covers_all_that_rounds_to_it(missing):
    check(zoo.regressor(X, SIGNAL, missing=missing).source, X)


def test_a_file_takes_its_missing_value_from_the_user(tmp_path):
    estimator = zoo.regressor(X, SIGNAL, missing=0).source
    estimator.save_model(tmp_path / "model.json")
    file = opened(tmp_path / "model.json", missing=0)
    check(estimator, X, model=file.model)
    check(file.load_original(), X, model=file.model)


def test_node_weights_give_the_baseline_of_xgboosts_shap_values():
    booster = zoo.booster(X, BINARY, objective="binary:logistic")
    model = converted(booster)
    baseline = model.base_scores[0] + sum(expected_values(tree) for tree in model.trees)
    theirs = booster.predict(xgboost.DMatrix(X[:1]), pred_contribs=True)[0, -1]
    np.testing.assert_allclose(baseline, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (xgboost.XGBClassifier, "not fitted"),
        (xgboost.Booster, "no model"),
        (lambda: xgboost.DMatrix(X), "DMatrix"),
        (
            lambda: xgboost.XGBRegressor(booster="gblinear", n_estimators=1).fit(X, SIGNAL),
            "gblinear",
        ),
    ],
)
def test_what_has_no_trees_is_refused(make, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.convert(make())


def test_an_estimator_that_was_trained_on_a_sparse_matrix_is_verified_on_one():
    rows = sparse.csr_matrix(np.where(np.abs(X) < 0.5, 0, X))
    estimator = xgboost.XGBClassifier(n_estimators=3, max_depth=3, n_jobs=1).fit(rows, BINARY)
    model = treeport.convert(estimator, missing=0)
    assert np.array_equal(model.predict(rows), estimator.predict(rows))
    assert not np.array_equal(estimator.predict(rows.toarray()), estimator.predict(rows))
    report = treeport.verify(treeport.to_python(model), estimator)
    assert report.ok
    assert "sparse" in report.compared_with
