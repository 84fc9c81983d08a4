"""`categorical_features=` in trees, which scikit-learn has from 1.10. `.ci/newest` runs these."""

import copy

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OrdinalEncoder

import treeport
from tests.booster_checks import check
from tests.sklearn_data import customers, labels
from tests.support import assert_verifies
from tests.table_files import table_file
from treeport.importers.sklearn import categories, trees

pytestmark = pytest.mark.skipif(
    "categorical_features" not in tree.DecisionTreeRegressor().get_params(),
    reason="this release of scikit-learn has no categorical trees",
)

NAMES = ["plan", "region", "floor"]
POSITIONS = [2, 3, 4]
SINGLE = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"]


def make(name, **parameters):
    kind = getattr(tree, name, None) or getattr(ensemble, name)
    estimator = kind(random_state=0, **parameters)
    small = {"n_estimators": 3, "max_depth": 5}
    return estimator.set_params(**{k: v for k, v in small.items() if k in estimator.get_params()})


def fit(estimator, X, score):
    return estimator.fit(X, score > 2 if "Classifier" in type(estimator).__name__ else score)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("kind", SINGLE)
@pytest.mark.parametrize("form", ["names", "dtype", "array"])
def test_trees_and_forests(kind, task, form):
    X, score = customers()
    chosen = NAMES
    if form == "dtype":
        X, chosen = X.astype(dict.fromkeys(NAMES, "category")), "from_dtype"
    elif form == "array":
        X, chosen = X[["floor", "age"]].to_numpy(), [0]
    estimator = fit(make(kind + task, categorical_features=chosen), X, score)
    np.testing.assert_array_equal(check(estimator, X).predict(X), estimator.predict(X))


@pytest.mark.parametrize("target", ["sql", "c", "rules"])
def test_random_splits_of_many_categories_and_classes(target):
    X, score = customers(900)
    X["shop"] = [f"shop {k % 300}" for k in range(len(X))]
    estimator = make("ExtraTreeClassifier", categorical_features=[*NAMES, "shop"], max_features=6)
    check(estimator.fit(X, labels(score, ("a", "b", "c"))), X, target=target)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("member", ["DecisionTree", "ExtraTree"])
@pytest.mark.parametrize("kind", ["Bagging", "AdaBoost"])
def test_ensembles_whose_members_each_know_their_own_categories(kind, member, task):
    X, score = customers(missing=0.1 * (kind == "Bagging"))
    X["floor"] = np.arange(len(X)) % 120  # So rare that a bootstrap lacks some.
    estimator = make(kind + task, estimator=make(member + task, categorical_features=POSITIONS))
    X = X.assign(plan=pd.factorize(X.plan)[0], region=pd.factorize(X.region)[0])
    check(fit(estimator, X, score), X)


def test_a_bag_whose_trees_disagree_on_a_columns_kind_is_refused():
    X = np.random.default_rng(0).integers(0, 5, (200, 4))
    member = make("DecisionTreeRegressor", categorical_features=[0])
    bag = ensemble.BaggingRegressor(member, 8, max_features=0.5, random_state=0).fit(X, X.sum(1))
    with pytest.raises(treeport.TreeportError, match=r"max_features=1\.0"):
        treeport.convert(bag)
    check(bag.set_params(max_features=1.0).fit(X, X.sum(1)), X)


def test_one_tree_of_a_forest_does_not_know_its_categories():
    X, score = customers()
    forest = fit(make("RandomForestRegressor", categorical_features=NAMES), X, score)
    with pytest.raises(treeport.TreeportError, match="a copy with only this tree"):
        treeport.convert(forest.estimators_[0])
    one = copy.copy(forest)
    one.estimators_ = forest.estimators_[:1]
    check(one, X)


@pytest.mark.parametrize("encodes", [False, True])
def test_behind_a_pipeline_and_a_search(encodes):
    X, score = customers()
    texts = OrdinalEncoder() if encodes else "passthrough"
    steps = make_column_transformer((texts, NAMES), (MinMaxScaler(), ["age", "income"]))
    forest = make("RandomForestRegressor", categorical_features=[0, 1, 2])
    pipeline = make_pipeline(steps.set_output(transform="pandas"), forest)
    check(GridSearchCV(pipeline, {}, cv=2).fit(X, score), X)


def test_none_is_a_category_of_its_own():
    X = pd.DataFrame({"plan": pd.Series(["a", "b", None] * 9, dtype=object)})
    estimator = make("DecisionTreeRegressor", categorical_features=[0]).fit(X, [0, 1, 5] * 9)
    np.testing.assert_array_equal(check(estimator, X).predict(X), [0, 1, 5] * 9)


def test_from_a_skops_file(tmp_path):
    X, score = customers()
    forest = fit(make("ExtraTreesRegressor", categorical_features=NAMES), X, score)
    skops.io.dump(forest, tmp_path / "forest.skops")
    check(forest, X, model=treeport.load(tmp_path / "forest.skops"))


def test_a_default_forest_on_the_adult_table():
    X = pd.read_csv(table_file("adult_5000.csv"), na_values="?")
    y, texts = X.pop("income"), list(X.select_dtypes(exclude="number"))
    forest = ensemble.RandomForestClassifier(categorical_features=texts, random_state=0)
    forest.fit(X[:1500], y[:1500])
    np.testing.assert_array_equal(
        treeport.convert(forest).predict_proba(X), forest.predict_proba(X)
    )


@pytest.mark.parametrize("column", ["floor", "plan"])
def test_the_check_would_have_refused_them_before_they_were_supported(column, monkeypatch):
    X, score = customers()
    X = X[["age", column]]
    estimator = fit(make("RandomForestRegressor", categorical_features=[column]), X, score)
    assert_verifies(treeport.to_python(estimator))
    for module in (categories, trees):
        monkeypatch.setattr(module, "encoded_values", lambda _: {})
    monkeypatch.setattr(trees, "_check_split_kinds", lambda *_: None)
    with pytest.raises(treeport.TreeportError, match="check=False"):
        treeport.convert(estimator)
