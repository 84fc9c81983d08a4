"""Libraries' steps, in front of something that computes with their outputs."""

import re
from pathlib import Path

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier
from sklearn import cluster, decomposition, ensemble, impute, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import SparseRandomProjection
from xgboost import XGBRegressor

import treeport
from tests.importers.tracing.customers import assert_exact, booster, customers, noise
from treeport.importers.tracing.steps import STEPS

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = ["age", "debt", "balance", "lat"]
TEXTS = ["plan", "city"]
Y = noise(600)


def assert_predicts(pipeline, X, y=Y):
    """`convert` has compared it on probes. These rows are new."""
    model = treeport.convert(pipeline.fit(X, y), data=X)
    fresh = customers(seed=1)[X.columns].astype(X.dtypes)
    method = "predict_proba" if hasattr(pipeline, "predict_proba") else "predict"
    expected = getattr(pipeline, method)(fresh)
    np.testing.assert_allclose(getattr(model, method)(fresh), expected, rtol=1e-5, atol=1e-6)
    return model


def ratios(df):
    return df.assign(load=df["debt"] / df["age"])


def products():
    return preprocessing.PolynomialFeatures(interaction_only=True)


SCIKIT_LEARN = [
    preprocessing.StandardScaler(),
    preprocessing.RobustScaler(),
    preprocessing.MaxAbsScaler(),
    preprocessing.MinMaxScaler(clip=True),
    preprocessing.PowerTransformer(),
    preprocessing.QuantileTransformer(n_quantiles=50),
    preprocessing.Binarizer(threshold=40),
    preprocessing.KBinsDiscretizer(2, strategy="uniform"),
    preprocessing.PolynomialFeatures(3),
    preprocessing.Normalizer(),
    preprocessing.Normalizer("l1"),
    impute.SimpleImputer(missing_values=0, add_indicator=True),
    decomposition.PCA(3, whiten=True),
    decomposition.TruncatedSVD(2),
    decomposition.FactorAnalysis(2),
    decomposition.FastICA(2, random_state=0),
    SparseRandomProjection(3, random_state=0),
    cluster.KMeans(3, n_init=1, random_state=0),
    make_union(VarianceThreshold(100), preprocessing.MaxAbsScaler()),
]


@pytest.mark.parametrize("step", SCIKIT_LEARN, ids=lambda step: type(step).__name__)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_scikit_learns_steps_before_a_linear_model(step, dtype):
    X = customers()[NUMBERS].astype(dtype)
    model = treeport.convert(
        pipeline := make_pipeline(step, linear_model.Ridge()).fit(X, Y), data=X
    )
    np.testing.assert_allclose(
        model.predict(X), pipeline.predict(X), atol=1e-3 * (dtype == "float32") + 1e-8
    )


def test_scikit_learns_steps_need_no_data():
    X = customers()
    prepare = make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), decomposition.PCA(2)), ["income", *NUMBERS]),
        (preprocessing.OneHotEncoder(), ["plan"]),
    )
    for last in (booster(), linear_model.LinearRegression()):
        pipeline = make_pipeline(prepare, last).fit(X[["income", *NUMBERS, "plan"]], Y)
        assert treeport.verify(treeport.to_python(pipeline), data=X).ok


def test_a_matrix_product_is_named_as_inexact():
    X = customers()[NUMBERS]
    model = assert_exact(make_pipeline(decomposition.PCA(2), booster()).fit(X, Y), X)
    export = treeport.to_python(model)
    assert any("last bits of pca0, pca1 depend on the machine" in note for note in export.notes)


def test_xgboost_takes_the_zeros_of_a_sparse_matrix_as_missing():
    prepare = make_column_transformer(
        (FunctionTransformer(ratios), NUMBERS),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), TEXTS),
        sparse_threshold=1,
    )
    X = customers()[NUMBERS + TEXTS]
    assert_exact(make_pipeline(prepare, XGBRegressor(n_estimators=8, n_jobs=1)).fit(X, Y), X)


def test_frames_from_set_output_reach_the_users_code():
    scale = make_column_transformer(
        (preprocessing.StandardScaler(), NUMBERS), verbose_feature_names_out=False
    )
    pipeline = make_pipeline(
        scale.set_output(transform="pandas"), FunctionTransformer(ratios), booster()
    )
    assert_predicts(pipeline, customers()[NUMBERS + TEXTS])


def test_catboost_gets_every_category_that_the_code_makes():
    def pairs(df):
        return ratios(df).assign(city=df["city"].fillna("none") + "/" + df["plan"])

    last = CatBoostRegressor(
        8, cat_features=[*TEXTS, "kids"], verbose=0, thread_count=1, allow_writing_files=False
    )
    X = customers()[[*NUMBERS, *TEXTS, "kids"]]
    assert_exact(make_pipeline(FunctionTransformer(pairs), last).fit(X, Y), X)


def small_classifier():
    return LGBMClassifier(n_estimators=3, num_leaves=6, verbose=-1, n_jobs=1)


def with_ratios(*steps):
    return make_pipeline(FunctionTransformer(ratios), *steps)


def scaled(last):
    return make_pipeline(preprocessing.StandardScaler(), last)


def stack(*members, **options):
    named = [(f"m{k}", member) for k, member in enumerate(members)]
    return ensemble.StackingClassifier(named, small_classifier(), cv=2, **options)


def vote(*members):
    return ensemble.VotingClassifier([(f"m{k}", m) for k, m in enumerate(members)], voting="soft")


LOGISTIC = linear_model.LogisticRegression
ENSEMBLES = {
    "around": lambda: CalibratedClassifierCV(with_ratios(small_classifier()), cv=2),
    "behind": lambda: with_ratios(scaled(vote(small_classifier(), LOGISTIC()))),
    "passed through": lambda: scaled(stack(small_classifier(), LOGISTIC(), passthrough=True)),
    "at each level": lambda: with_ratios(
        CalibratedClassifierCV(
            vote(make_pipeline(products(), small_classifier()), with_ratios(scaled(LOGISTIC()))),
            method="isotonic",
            cv=2,
        )
    ),
}


@pytest.mark.parametrize("name", ENSEMBLES)
def test_ensembles_nest_with_computed_columns(name):
    X = customers()[NUMBERS]
    assert_exact(ENSEMBLES[name]().fit(X, (X.debt / X.age > 150) ^ (Y > 1)), X)


def test_a_members_unknown_value_leaves_a_stack_without_an_answer():
    def tidy(df):
        return df.assign(plan=df["plan"].str.upper().map({"BASIC": 0, "PLUS": 1, "PRO": 2}))

    X = customers()[["plan", "age"]]
    member = make_pipeline(FunctionTransformer(tidy), small_classifier())
    model = treeport.convert(stack(member).fit(X, (X.plan == "pro") ^ (Y > 1)), data=X)
    assert model.predict([["pro", 30], ["Pro", 30]]).tolist() == [True, None]


@pytest.mark.parametrize("name", sorted(set(STEPS["category_encoders"]) - {"GLMMEncoder"}))
def test_category_encoders(name):
    encoder = getattr(pytest.importorskip("category_encoders"), name)(cols=["city", "kids"])
    X = customers()[["age", "city", "kids"]]
    assert_predicts(make_pipeline(encoder, booster()), X, Y > 0 if name == "WOEEncoder" else Y)


def test_encoded_categories_are_named_in_the_rules():
    encoder = pytest.importorskip("category_encoders").WOEEncoder()
    X = customers()[["plan"]]
    tree = ensemble.RandomForestClassifier(1, max_depth=1, random_state=0)
    pipeline = make_pipeline(encoder, tree).fit(X, (X.plan == "pro") ^ (Y > 1))
    assert re.search('plan is "?pro', str(treeport.to_rules(treeport.convert(pipeline, data=X))))


def test_feature_engine():
    pytest.importorskip("feature_engine")
    from feature_engine import (
        creation,
        datetime,
        discretisation,
        encoding,
        imputation,
        outliers,
        selection,
        transformation,
        wrappers,
    )

    pipeline = make_pipeline(
        datetime.DatetimeFeatures(["joined"], ["month", "weekend", "week", "semester"]),
        imputation.AddMissingIndicator(),
        imputation.CategoricalImputer(),
        imputation.MeanMedianImputer(),
        outliers.Winsorizer("iqr", "both", 1.5, variables=["income"], add_indicators=True),
        creation.RelativeFeatures(["income"], ["debt"], ["div", "sub"], fill_value=0),
        creation.MathFeatures(["debt", "balance"], ["mean", "max"]),
        creation.CyclicalFeatures(["joined_month"]),
        transformation.LogTransformer(["age"]),
        transformation.YeoJohnsonTransformer(["balance"]),
        discretisation.EqualFrequencyDiscretiser(["lat"], q=4),
        encoding.RareLabelEncoder(0.13, 2, variables=["city"]),
        encoding.OneHotEncoder(variables=["plan"]),
        encoding.MeanEncoder(),
        wrappers.SklearnTransformerWrapper(preprocessing.StandardScaler(), ["debt"]),
        selection.DropFeatures(["joined_week"]),
        booster(),
    )
    assert_predicts(pipeline, customers()[[*NUMBERS, *TEXTS, "income", "joined"]])


def test_optbinning():
    process = pytest.importorskip("optbinning").BinningProcess
    X = customers()[["income", "debt", "plan"]]
    binning = process(list(X), categorical_variables=["plan"], special_codes=[0], max_n_prebins=5)
    y = ((X.debt > 9000) | (X.plan == "pro") | (X.income < 3e4)) ^ (Y > 1)
    assert_predicts(make_pipeline(binning, small_classifier()), X, y)


def test_skrub():
    vectoriser = pytest.importorskip("skrub").TableVectorizer()
    X = customers()[["age", "income", "is_member", "city", "seen", "born", "charges"]]
    assert_predicts(make_pipeline(vectoriser, booster()), X)


def test_the_manual_lists_the_registry():
    manual = (Path(__file__).parents[3] / "docs" / "pipelines.md").read_text()
    for package, names in STEPS.items():
        [row] = re.findall(rf"^\| `{package}` \|(.*)\|$", manual, re.MULTILINE)
        assert re.findall(r"`(\w+)`", row) == sorted(names)
