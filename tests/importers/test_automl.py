"""FLAML's AutoML with its own preprocessing, and searches from outside scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.support import assert_verifies

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "pay": np.where(RNG.random(400) < 0.1, np.nan, RNG.normal(size=400)),
        "id": [f"row {k}" for k in range(400)],
        "town": RNG.choice(np.array(["ash", "elm", "oak", None]), 400),
        "term": pd.Categorical(RNG.choice([12, 36, 60], 400)),
        "plan": RNG.choice(["basic", "plus"], 400),
        "age": RNG.integers(18, 70, 400),
        "constant": 1.0,
    }
)
AMOUNT = X.pay.fillna(2) + X.town.isna() + (X.town == "elm") + (X.term == 36) + (X.plan == "plus")
TARGETS = {
    "two": np.where(AMOUNT > 1.4, "yes", "no"),
    "three": np.digitize(AMOUNT, [0.8, 2]) * 10,
    "amount": AMOUNT,
}


def fitted(learner, target, rows=X, **options):
    from flaml import AutoML

    automl = AutoML(
        task="regression" if target == "amount" else "classification",
        estimator_list=learner.split(),
        max_iter=2 * len(learner.split()),
        custom_hp={"catboost": {"n_estimators": {"domain": 5}}},
        eval_method="holdout",
        n_jobs=1,
        verbose=0,
        **options,
    )
    automl.fit(rows, TARGETS[target])
    return automl


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # CatBoost writes its logs where it runs.


@pytest.mark.parametrize(
    ("learner", "target"),
    [
        ("lgbm", "two"),
        ("lgbm", "amount"),
        ("xgboost", "three"),
        ("xgb_limitdepth", "amount"),
        ("catboost", "two"),
        ("rf", "three"),
        ("extra_tree", "two"),
        ("histgb", "amount"),
        ("lrl1", "two"),
        ("lrl2", "three"),
    ],
)
def test_each_learner_reads_the_raw_columns(learner, target):
    automl = fitted(learner, target)
    model = treeport.convert(automl)
    assert model.feature_names == ["town", "term", "plan", "pay", "age"]
    assert_verifies(treeport.to_python(model), automl, data=X)
    if target != "amount":
        assert (model.predict(X) == automl.predict(X)).all()


def test_dates_are_taken_apart_as_flaml_does():
    # The month and the hour tell the amount, so that the trees split on them.
    days = pd.to_timedelta(AMOUNT.rank() // 1.2 + 365 * RNG.integers(0, 3, 400), unit="D")
    seen = pd.Timestamp("2021-01-01") + days + pd.to_timedelta(AMOUNT * 3 + 6, unit="h")
    rows = X[["town", "age"]].assign(seen=seen.dt.floor("s").where(X.age < 65))
    automl = fitted("rf", "amount", rows)
    assert_verifies(treeport.to_python(automl), data=rows)
    np.testing.assert_allclose(treeport.convert(automl).predict(rows), automl.predict(rows))


@pytest.mark.parametrize("as_array", [True, False])
def test_without_preprocessing(as_array):
    rows = X[["pay", "age"]]
    rows = rows.to_numpy() if as_array else rows
    automl = fitted("lgbm", "amount", rows, skip_transform=not as_array)
    assert_verifies(treeport.to_python(automl), data=rows)


def test_a_stack_of_learners_needs_columns_of_numbers():
    rows = X[["pay", "age"]]
    automl = fitted("lgbm rf", "two", rows, ensemble={"n_jobs": 1})
    model = treeport.convert(automl)
    assert "Stacking" in repr(model)
    assert_verifies(treeport.to_python(model), automl, data=rows)
    with pytest.raises(treeport.TreeportError, match="ensemble=False"):
        treeport.convert(fitted("lgbm rf", "two", X[["pay", "plan"]], ensemble={"n_jobs": 1}))


def test_what_is_not_read_is_named():
    from flaml import AutoML

    with pytest.raises(treeport.TreeportError, match="holds no model"):
        treeport.convert(AutoML())
    with pytest.raises(treeport.TreeportError, match=r"KNeighborsEstimator.*estimator_list"):
        treeport.convert(fitted("kneighbor", "two"))
    with pytest.raises(treeport.TreeportError, match="Pass the AutoML object itself"):
        treeport.convert(fitted("rf", "two").model)


@pytest.mark.filterwarnings("ignore:OptunaSearchCV is experimental")
def test_optunas_search_alone_or_at_the_end_of_a_pipeline():
    from optuna.distributions import IntDistribution
    from optuna_integration import OptunaSearchCV

    def search(**options):
        depths = {"max_depth": IntDistribution(2, 4)}
        return OptunaSearchCV(DecisionTreeClassifier(), depths, cv=2, n_trials=2, **options)

    rows, y = X[["pay", "age"]], TARGETS["two"]
    for source in (search(), make_pipeline(StandardScaler(), search())):
        assert_verifies(
            treeport.to_python(treeport.convert(source.fit(rows, y), data=rows)), source
        )
    with pytest.raises(treeport.TreeportError, match="refit=False"):
        treeport.convert(search(refit=False).fit(rows, y))
