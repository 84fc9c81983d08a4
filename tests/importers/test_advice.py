"""Each refusal of a model fresh from its library gives advice, and the advice works."""

import copy
import re
from functools import reduce
from importlib import import_module

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import compose, ensemble, model_selection, preprocessing
from sklearn.ensemble._forest import ForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.sklearn_data import labels, numbers
from tests.support import assert_verifies

X, Y = numbers()
TWO, THREE = labels(Y, (0, 1)), labels(Y, (0, 1, 2))
TWO_LABELS = np.column_stack([TWO, X[:, 3] > 0])


def tree():
    return DecisionTreeRegressor(max_depth=2, random_state=0)


def histogram(kind="Regressor", **settings):
    return getattr(ensemble, f"HistGradientBoosting{kind}")(max_iter=2, **settings)


def lgbm(kind="Regressor", **settings):
    return getattr(lightgbm, f"LGBM{kind}")(**{"n_estimators": 2, "verbose": -1} | settings)


def xgb(kind="Regressor", **settings):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 2, "max_depth": 2} | settings)


def cat(**settings):
    return catboost.CatBoostRegressor(3, depth=2, verbose=0, allow_writing_files=False, **settings)


def with_value(value):
    rows = X.copy()
    rows[Y > 1, 0] = value
    return rows


def with_categories(*values, ordered=False):
    column = pd.Categorical(np.array(values, dtype=object)[THREE], ordered=ordered)
    return pd.DataFrame({"x": X[:, 0], "k": column})


def with_texts(*values):
    return pd.DataFrame({"k": pd.Series(np.array(values, dtype=object)[THREE], dtype=object)})


def booster_in(estimator, **attributes):
    estimator._Booster = lgbm("Classifier").fit(X, TWO).booster_
    vars(estimator).update(attributes)
    return estimator


def piped(step, last=None, rows=X):
    return make_pipeline(step, last or tree()).fit(rows, Y)


def refit(rows=X, y=Y, **settings):
    return lambda estimator: estimator.set_params(**settings).fit(rows, y)


def untrained_booster():
    return lightgbm.Booster({"verbose": -1}, lightgbm.Dataset(X, Y))


def trained_once(booster):
    booster.update()
    return booster


def transformed_target(transformer):
    return compose.TransformedTargetRegressor(tree(), transformer=transformer).fit(X, Y)


def search(**settings):
    return model_selection.GridSearchCV(tree(), {"max_depth": [1, 2]}, cv=2, **settings)


def cut(estimator, **settings):
    return model_selection.FixedThresholdClassifier(estimator, **settings)


def quantiles(**settings):
    return preprocessing.QuantileTransformer(n_quantiles=9, **settings)


def small_classifier():
    return DecisionTreeClassifier(max_depth=2, random_state=0)


def stack(member, **settings):
    return ensemble.StackingClassifier([("member", member)], cv=2, **settings)


def folds():
    settings = {"stratified": False, "nfold": 2, "return_cvbooster": True}
    return lightgbm.cv({"verbose": -1}, lightgbm.Dataset(X, Y), 2, **settings)["cvbooster"]


def encoder():
    return preprocessing.OneHotEncoder(handle_unknown="ignore")


# What is refused, a pattern for the advice, and what following the advice makes of it.
CASES = {
    "sklearn, unfitted": (tree, "Call its fit", refit()),
    "a class": (lambda: DecisionTreeRegressor, "Pass a fitted", lambda kind: kind().fit(X, Y)),
    "a dict around a model": (
        lambda: {"model": tree().fit(X, Y), "columns": ["a"]},
        r"at \['model'\]\. Convert that",
        lambda bundle: bundle["model"],
    ),
    "a tuple around a model": (lambda: ("v1", xgb().fit(X, Y)), r"at \[1\]", lambda pair: pair[1]),
    "a dict with a leaf of NaN": (
        lambda: {"a": {"<= 1": np.nan, "> 1": 1.5}},
        "Give each a finite number",
        lambda nested: {"a": nested["a"] | {"<= 1": 0.5}},
    ),
    "not a tree": (lambda: SVR().fit(X, Y), "Train a DecisionTree", lambda _: tree().fit(X, Y)),
    "bytes as labels": (
        lambda: DecisionTreeClassifier().fit(X, np.array([b"a", b"b"])[TWO]),
        "Convert them to text",
        refit(y=np.array(["a", "b"])[TWO]),
    ),
    "histogram, minus infinity": (
        lambda: histogram().fit(with_value(-np.inf), Y),
        "Replace -inf with NaN",
        refit(with_value(np.nan)),
    ),
    "histogram, one class": (
        lambda: histogram("Classifier").fit(X, TWO * 0),
        "two classes or more",
        refit(y=TWO),
    ),
    "histogram, None and NaN": (
        lambda: histogram(categorical_features=[0]).fit(with_texts("a", None, np.nan), Y),
        "Replace one with the other",
        refit(with_texts("a", None, None)),
    ),
    "histogram, intervals": (
        lambda: histogram().fit(pd.DataFrame({"k": pd.cut(Y, 3)}), Y),
        "Convert them to text",
        refit(pd.DataFrame({"k": pd.cut(Y, 3).rename_categories(str)})),
    ),
    "boosting, diverged": (
        lambda: ensemble.GradientBoostingRegressor(n_estimators=60, learning_rate=1e6).fit(X, Y),
        "lower learning rate",
        refit(learning_rate=0.1, n_estimators=3),
    ),
    "boosting, init": (
        lambda: ensemble.GradientBoostingRegressor(n_estimators=2, init=Ridge()).fit(X, Y),
        'init="zero"',
        refit(init="zero"),
    ),
    "adaboost of others": (
        lambda: ensemble.AdaBoostRegressor(Ridge(), n_estimators=2).fit(X, Y),
        "a decision tree as its `estimator`",
        refit(estimator=tree()),
    ),
    "one against one": (
        lambda: OneVsOneClassifier(DecisionTreeClassifier()).fit(X, THREE),
        "without the wrapper",
        lambda wrapper: wrapper.estimator.fit(X, THREE),
    ),
    "a search without refit": (
        lambda: search(refit=False).fit(X, Y),
        "its `best_params_`",
        lambda found: tree().set_params(**found.best_params_).fit(X, Y),
    ),
    "a threshold on three classes": (
        lambda: cut(DecisionTreeClassifier().fit(X, THREE)),
        "the classifier inside it",
        lambda wrapper: wrapper.estimator,
    ),
    "a threshold on no class": (
        lambda: cut(DecisionTreeClassifier(), pos_label=7).fit(X, TWO),
        "Correct it",
        refit(y=TWO, pos_label=0),
    ),
    "a target's bins": (
        lambda: transformed_target(preprocessing.KBinsDiscretizer(encode="ordinal")),
        "one of scikit-learn's scalers",
        refit(transformer=preprocessing.StandardScaler()),
    ),
    "a list of models": (
        lambda: [tree().fit(X, Y), lgbm().fit(X, Y)],
        r"average them with treeport\.blend",
        treeport.blend,
    ),
    "the result of cross_validate": (
        lambda: model_selection.cross_validate(tree(), X, Y, cv=2, return_estimator=True),
        r"at \['estimator'\].*treeport\.blend",
        lambda result: treeport.blend(result["estimator"]),
    ),
    "a vote with a member that is no tree": (
        lambda: ensemble.VotingRegressor([("a", tree()), ("b", SVR())]).fit(X, Y),
        "SVR.*Train a DecisionTree",
        refit(b=tree()),
    ),
    "one against rest, of regressors": (
        lambda: OneVsRestClassifier(tree()).fit(X, THREE),
        "Give it a classifier",
        refit(y=THREE, estimator=small_classifier()),
    ),
    "a linear model of several labels": (
        lambda: RidgeClassifier().fit(X, TWO_LABELS),
        "inside a MultiOutputClassifier",
        lambda estimator: MultiOutputClassifier(estimator).fit(X, TWO_LABELS),
    ),
    "a stack of several labels": (
        lambda: stack(small_classifier(), final_estimator=small_classifier()).fit(X, TWO_LABELS),
        "inside a MultiOutputClassifier",
        lambda estimator: MultiOutputClassifier(estimator).fit(X, TWO_LABELS),
    ),
    "a stack on two margins for two classes": (
        lambda: stack(
            lgbm("Classifier", objective="multiclass", num_class=2),
            stack_method="decision_function",
        ).fit(X, TWO),
        "with a binary objective",
        refit(y=TWO, member=lgbm("Classifier")),
    ),
    "lightgbm, a dump": (
        lambda: lightgbm.Booster.dump_model(lgbm().fit(X, Y).booster_),
        "the Booster itself",
        lambda _: lgbm().fit(X, Y).booster_,
    ),
    "lightgbm, a dataset": (
        lambda: lightgbm.Dataset(X, Y),
        "a Booster",
        lambda rows: lightgbm.train({"verbose": -1}, rows, 2),
    ),
    "lightgbm, no folds": (lightgbm.CVBooster, "return_cvbooster=True", lambda _: folds()),
    "lightgbm, mixed categories": (
        lambda: lgbm().fit(with_categories(1, "a", 2.5), Y),
        "Convert them to text",
        refit(with_categories("1", "a", "2.5")),
    ),
    "xgboost, an empty booster": (
        xgboost.Booster,
        "load one first",
        lambda _: xgboost.Booster(model_file=xgb().fit(X, Y).get_booster().save_raw("json")),
    ),
    "catboost, a pool": (
        lambda: catboost.Pool(X, Y),
        "Pass a fitted estimator",
        lambda pool: cat().fit(pool),
    ),
    "lightgbm, unfitted": (lgbm, "Call fit", refit()),
    "lightgbm, no rounds": (untrained_booster, "at least one", trained_once),
    "lightgbm, one class": (
        lambda: lgbm("Classifier").fit(X, TWO * 0),
        "convert its booster_",
        lambda estimator: estimator.booster_,
    ),
    "lightgbm, a booster in a regressor": (
        lambda: booster_in(lgbm()),
        "the Booster itself",
        lambda estimator: estimator._Booster,
    ),
    "lightgbm, a booster in a classifier": (
        lambda: booster_in(lgbm("Classifier"), fitted_=True),
        "the Booster itself",
        lambda estimator: estimator._Booster,
    ),
    "lightgbm, skipped trees": (
        lambda: lgbm("Classifier", pred_early_stop=True).fit(X, TWO),
        r"set_params\(pred_early_stop=False\)",
        lambda estimator: estimator.set_params(pred_early_stop=False),
    ),
    "lightgbm, linear on infinity": (
        lambda: lgbm(linear_tree=True).fit(with_value(np.inf), Y),
        "on finite numbers",
        refit(with_value(99)),
    ),
    "lightgbm, linear on an order": (
        lambda: lgbm(linear_tree=True).fit(with_categories("a", "b", "c", ordered=True), Y),
        "make the category unordered",
        refit(with_categories("a", "b", "c")),
    ),
    "lightgbm, an infinite category": (
        lambda: lgbm().fit(with_categories(1.5, 2.5, np.inf), Y),
        "Replace such values",
        refit(with_categories(1.5, 2.5, 99.0)),
    ),
    "lightgbm, a huge category": (
        lambda: lgbm().fit(with_categories(1, 2, 2**60), Y),
        "as text",
        refit(with_categories("1", "2", str(2**60))),
    ),
    "xgboost, unfitted": (xgb, "Call fit", refit()),
    "xgboost, no rounds": (
        lambda: xgb(n_estimators=0).fit(X, Y),
        "at least one",
        refit(n_estimators=1),
    ),
    "xgboost, linear": (
        lambda: xgboost.XGBRegressor(n_estimators=2, booster="gblinear").fit(X, Y),
        'booster="gbtree"',
        lambda _: xgb(booster="gbtree").fit(X, Y),
    ),
    "xgboost, an infinite start": (
        lambda: xgb(objective="count:poisson", base_score=0).fit(X, TWO),
        r"base_score=0\.5",
        lambda _: xgb(objective="count:poisson", base_score=0.5).fit(X, TWO),
    ),
    "xgboost, diverged": (
        lambda: xgb(n_estimators=60, learning_rate=50).fit(X, Y),
        "lower learning rate",
        lambda _: xgb(learning_rate=0.3).fit(X, Y),
    ),
    "xgboost, absent classes": (
        lambda: xgb("Classifier", objective="multi:softprob", num_class=4).fit(X, TWO),
        r"get_booster\(\)",
        lambda estimator: estimator.get_booster(),
    ),
    "catboost, unfitted": (cat, "Call fit", refit()),
    "a step without a formula": (
        lambda: piped(preprocessing.SplineTransformer()),
        r"convert\(pipeline\[1:\]\)",
        lambda pipeline: pipeline[1:],
    ),
    "normal quantiles": (
        lambda: piped(quantiles(output_distribution="normal")),
        'output_distribution="uniform"',
        refit(quantiletransformer__output_distribution="uniform"),
    ),
    "a union that works in place": (
        lambda: piped(make_union(preprocessing.MinMaxScaler(copy=False), quantiles()), rows=X + 0),
        "copy=True",
        refit(featureunion__minmaxscaler__copy=True),
    ),
    "linear leaves behind a scaler": (
        lambda: piped(preprocessing.MinMaxScaler(), lgbm(linear_tree=True)),
        "linear_tree=False",
        refit(lgbmregressor__linear_tree=False),
    ),
    "an encoder of None and NaN": (
        lambda: piped(encoder(), rows=with_texts("a", None, np.nan)),
        "Replace one with the other",
        refit(with_texts("a", np.nan, np.nan)),
    ),
    "an encoder of dates": (
        lambda: piped(encoder(), rows=pd.DataFrame({"k": pd.to_datetime(THREE)})),
        "Convert the column to text",
        refit(pd.DataFrame({"k": pd.to_datetime(THREE).astype(str)})),
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_the_advice_works(name):
    make, advice, follow = CASES[name]
    source = make()
    with pytest.raises(treeport.TreeportError, match=advice) as refusal:
        treeport.convert(source)
    assert not re.search("save it again", str(refusal.value), re.IGNORECASE)
    assert_verifies(treeport.to_python(follow(source)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        "lightgbm, no rounds",
        "lightgbm, linear on infinity",
        "lightgbm, an infinite category",
        "xgboost, no rounds",
        "xgboost, an infinite start",
        "xgboost, diverged",
    ],
)
def test_a_fresh_file_gets_the_same_advice(name, tmp_path):
    make, advice, _ = CASES[name]
    source = make()
    getattr(source, "booster_", source).save_model(tmp_path / "m.json")
    with pytest.raises(treeport.TreeportError, match=advice):
        treeport.load(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("make", "advice", "options"),
    [
        (
            lambda: cat(cat_features=["k"]).fit(with_texts("a", "b", "c"), Y),
            "Pass data=",
            {"data": with_texts("a", "b", "c")},
        ),
        (
            lambda: cat(cat_features=["k"]).fit(with_texts("a", "b", "c"), Y),
            r"categories=\{'k'",
            {"categories": {"k": ["c", "a", "b"]}},
        ),
    ],
)
def test_the_option_that_is_asked_for_works(make, advice, options):
    source = make()
    with pytest.raises(treeport.TreeportError, match=advice):
        treeport.convert(source)
    assert_verifies(treeport.to_python(treeport.convert(source, **options)), source)


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: xgb("Classifier").fit(X, TWO * 0), X),
        (lambda: cat().fit(with_value(-np.inf), Y), with_value(-np.inf)),
        (lambda: histogram().fit(with_categories(None, None, None), Y), None),
    ],
    ids=["xgboost on one class", "catboost on minus infinity", "a category that is never there"],
)
def test_an_unusual_model_that_can_be_exact_exports(make, rows):
    assert_verifies(treeport.to_python(make()), data=rows)


@pytest.mark.parametrize("attribute", ["learning_rate", "_loss", "init_"])
def test_an_object_that_lacks_a_part_gives_no_bare_exception(attribute):
    estimator = ensemble.GradientBoostingRegressor(n_estimators=2).fit(X, Y)
    delattr(estimator, attribute)
    with pytest.raises(treeport.TreeportError, match=f"{attribute}.*as it was fitted"):
        treeport.convert(estimator)


def test_an_object_is_never_told_to_be_saved_again():
    estimator = tree().fit(X, Y)
    estimator.tree_.feature[0] = 9
    with pytest.raises(treeport.TreeportError, match=r"does not exist\. If it was changed"):
        treeport.convert(estimator)


@pytest.mark.parametrize("make", [lgbm, xgb, cat, tree, histogram, search])
def test_a_subclass_with_its_bases_name_is_told_the_base_in_full(make):
    estimator = make().fit(X, Y)
    base = type(estimator)
    estimator.__class__ = type(base.__name__, (base,), {"predict": None, "__module__": "theirs"})
    with pytest.raises(treeport.TreeportError) as refusal:
        treeport.convert(estimator)
    package, *path = re.search(r"a copy to ([\w.]+),", str(refusal.value))[1].split(".")
    plain = copy.copy(estimator)
    plain.__class__ = reduce(getattr, path, import_module(package))
    assert_verifies(treeport.to_python(plain))


@pytest.mark.parametrize("base", [ForestRegressor, SVR])
def test_a_subclass_is_not_sent_to_a_base_that_is_refused_too(base):
    kind = type("Own", (base,), {"predict": None, "__init__": lambda self: None})
    with pytest.raises(treeport.TreeportError, match=f"Nor is its base, {base.__name__}"):
        treeport.convert(kind())
