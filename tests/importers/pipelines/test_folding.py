"""Every kind of step folds exactly, whatever the input type and the last step."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import feature_selection, impute, preprocessing
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    IsolationForest,
)
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeport
from tests.sklearn_data import customers, labels
from tests.support import assert_verifies, converted
from tests.zoo.pipelines import (
    NUMBERS,
    TEXTS,
    chain,
    columns,
    function,
    small_forest,
    target_encoder,
    usual_preprocessing,
)
from treeport.errors import UnsupportedError
from treeport.ir import Forest
from treeport.roundtrip.oracles.registry import oracle_of

# Where steps have edges, whether or not the importer found them.
EDGES = np.array([-1e30, -7, -1, -1e-300, 0, 1e-300, 1, 20, 1e30, np.nan])
EDGES = np.concatenate([EDGES, np.nextafter(EDGES, -np.inf), np.nextafter(EDGES, np.inf)])


def with_edges(X):
    """X, and copies of its first rows with each edge value in each column of floats."""
    some = X.iloc[np.arange(4 * len(EDGES)) % 4]
    floats = [name for name in X if X[name].dtype.kind == "f"]
    with np.errstate(over="ignore"):  # In float16, the largest become infinities.
        edited = [some.assign(**{name: EDGES.repeat(4).astype(X[name].dtype)}) for name in floats]
    return pd.concat([X, *edited])


def assert_folds(pipeline, X, **options):
    """On the rows as they are, without `verify`'s help; then on its probes and on edge values."""
    model = converted(pipeline, **options)
    if model.is_classifier:
        assert np.array_equal(model.predict(X), np.ravel(pipeline.predict(X)))
    else:
        tolerance = 1e-5 if model.origin.adds_in_float32 else 1e-12
        np.testing.assert_allclose(model.predict(X), pipeline.predict(X), rtol=0, atol=tolerance)
    data = with_edges(X) if isinstance(X, pd.DataFrame) else X
    assert_verifies(treeport.to_python(model), pipeline, data=data)
    return model


def tree():
    return DecisionTreeRegressor(max_depth=6, random_state=0)


def lightgbm(**parameters):
    return LGBMRegressor(n_estimators=4, min_child_samples=4, verbose=-1, n_jobs=1, **parameters)


def xgboost(**parameters):
    return XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1, **parameters)


def catboost(kind=CatBoostRegressor, **parameters):
    return kind(6, depth=4, thread_count=1, verbose=0, allow_writing_files=False, **parameters)


def imputer(**parameters):
    return impute.SimpleImputer(**parameters)


def bins(**parameters):
    return chain(imputer(), preprocessing.KBinsDiscretizer(6, strategy="uniform", **parameters))


def one_hot(**parameters):
    return preprocessing.OneHotEncoder(**parameters)


NUMERIC_STEPS = {
    "standard": preprocessing.StandardScaler,
    "min_max_clipped": lambda: preprocessing.MinMaxScaler(clip=True),
    "robust": preprocessing.RobustScaler,
    "max_abs": preprocessing.MaxAbsScaler,
    "yeo_johnson": preprocessing.PowerTransformer,
    "box_cox": lambda: preprocessing.PowerTransformer(method="box-cox"),
    "quantiles": lambda: preprocessing.QuantileTransformer(n_quantiles=20),
    "binarizer": lambda: chain(imputer(), preprocessing.Binarizer(threshold=30.1)),
    "ordinal_bins": lambda: bins(encode="ordinal"),
    "dense_bins": lambda: bins(encode="onehot-dense", dtype=np.float32),
    "encoded_bins": lambda: chain(bins(encode="ordinal"), one_hot(handle_unknown="ignore")),
    "indicator": lambda: imputer(add_indicator=True),
    "missing_indicator": impute.MissingIndicator,
    "log_then_impute": lambda: chain(function(np.log), imputer(), preprocessing.StandardScaler()),
    "impute_then_sqrt": lambda: chain(imputer(), function(np.sqrt, validate=True)),
    "falling": lambda: function(lambda x: 3 - np.log10(np.clip(x, 0, 60) + 1) / 7),
    "fillna": lambda: function(lambda frame: frame.fillna(25)),
    "rounded": lambda: function(lambda frame: np.round(np.nan_to_num(frame) / 7, 1)),
    "distance": lambda: function(lambda x: abs(x - 40)),
    "square": lambda: chain(preprocessing.StandardScaler(), function(lambda x: x**2)),
    "root_of_frame": lambda: function(lambda frame: frame**0.5),
    "cube_of_frame": lambda: function(lambda frame: np.power(frame, 3)),
    "power_of_array": lambda: function(lambda frame: np.power(np.nan_to_num(frame), 0.5)),
    "weighted_union": lambda: FeatureUnion(
        [("a", imputer()), ("b", function(np.log1p))], transformer_weights={"a": -0.3}
    ),
}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", NUMERIC_STEPS)
def test_numeric_step_folds_in_either_precision(name, dtype):
    X, score = customers()
    X = X[NUMBERS].astype(dtype)
    last = tree() if dtype == "float64" else lightgbm()
    assert_folds(chain(NUMERIC_STEPS[name](), last).fit(X, score), X, data=X)


@pytest.mark.parametrize("exponent", [0.5, 1, 2])
def test_np_power_of_a_frame_folds_only_where_numpy_rounds_it_one_way(exponent):
    X, score = customers()
    X = X[NUMBERS]
    pipeline = chain(function(lambda frame: np.power(frame, exponent)), lightgbm()).fit(X, score)
    if np.lib.NumpyVersion(np.__version__) >= "2.3.0":
        assert_folds(pipeline, X)
    else:
        with pytest.raises(UnsupportedError, match=r"Write it with \*\* or upgrade numpy"):
            treeport.convert(pipeline)


ENCODERS = {
    "one_hot_refusing_unknown": one_hot,
    "dropping_first": lambda: one_hot(drop="first", handle_unknown="ignore", sparse_output=False),
    "dropping_if_binary": lambda: one_hot(drop="if_binary"),
    "infrequent": lambda: one_hot(min_frequency=45, handle_unknown="infrequent_if_exist"),
    "ordinal": preprocessing.OrdinalEncoder,
    "ordinal_with_codes_for_gaps": lambda: preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=9
    ),
    "target": target_encoder,
    "scaled_target": lambda: chain(target_encoder(), preprocessing.StandardScaler()),
    "constant_fill": lambda: chain(imputer(strategy="constant", add_indicator=True), one_hot()),
}


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("name", ENCODERS)
def test_encoder_folds_without_sample_data(name):
    X, score = customers()
    X["member"] = X.age > 40
    encode = ENCODERS[name]
    prepare = columns((encode(), TEXTS), (one_hot(), ["floor", "member"]))
    model = assert_folds(chain(prepare, small_forest()).fit(X, score), X)
    assert model.feature_names == [*TEXTS, "floor", "member"]
    assert all(feature.is_named for feature in model.features)


def test_target_encoder_for_several_classes():
    X, score = customers()
    pipeline = chain(columns((target_encoder(), TEXTS)), catboost(CatBoostClassifier))
    assert_folds(pipeline.fit(X, labels(score, (0, 1, 2))), X)


LAST_STEPS = {
    "boosting": lambda: GradientBoostingRegressor(n_estimators=4),
    "isolation": lambda: IsolationForest(n_estimators=4, max_samples=32, random_state=0),
    "lightgbm_zero_as_missing": lambda: lightgbm(zero_as_missing=True),
    "xgboost": xgboost,
    "xgboost_one_is_missing": lambda: xgboost(missing=1),
    "catboost": catboost,
}


@pytest.mark.parametrize("sparse_threshold", [0, 1], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", LAST_STEPS)
def test_any_library_can_be_the_last_step(name, sparse_threshold):
    X, score = customers()
    X["floor"] = X.floor - 10  # Zeros, which a sparse matrix leaves out.
    prepare = usual_preprocessing(remainder="passthrough", sparse_threshold=sparse_threshold)
    pipeline = chain(prepare, LAST_STEPS[name]()).fit(X, score)
    mean = pipeline[0].transformers_[0][1][-1].mean_
    assert_folds(pipeline, pd.concat([X, X[:40].assign(age=mean[0], income=mean[1])]))


@pytest.mark.parametrize(
    "after",
    [
        lambda: preprocessing.StandardScaler(with_mean=False),
        lambda: function(lambda x: x.toarray(), accept_sparse=True),
        lambda: feature_selection.VarianceThreshold(0.2),
        lambda: preprocessing.Binarizer(threshold=0.5),
        lambda: function(lambda x: (x > 0.5).astype(float) * 3, accept_sparse=True),
    ],
    ids=["scaled", "made_dense", "selected", "binarized", "compared"],
)
def test_absent_entries_are_followed_through_later_steps(after):
    X, score = customers()
    pipeline = chain(usual_preprocessing(sparse_threshold=1), after(), xgboost())
    assert_folds(pipeline.fit(X, score), X)


@pytest.mark.parametrize(
    "after",
    [
        lambda: imputer(strategy="constant", add_indicator=True),
        lambda: FeatureUnion([("a", impute.MissingIndicator(features="all")), ("b", imputer())]),
    ],
    ids=["imputer", "indicator"],
)
def test_a_sparse_indicator_is_absent_where_the_value_is_present(after):
    X, score = customers()
    prepare = columns((one_hot(), ["region"]), ("passthrough", NUMBERS), sparse_threshold=1)
    assert_folds(chain(prepare, after(), xgboost()).fit(X, score), X)


def test_a_fill_of_text_is_no_category_of_a_column_of_numbers():
    X, score = customers()
    encode = chain(imputer(strategy="constant"), one_hot(handle_unknown="ignore"))
    model = assert_folds(chain(columns((encode, ["plan", "floor"])), tree()).fit(X, score), X)
    assert model.features[1].categories == (-5, 10, 1000)


@pytest.mark.parametrize(
    "last",
    [
        lambda: HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=5),
        lambda: lightgbm(min_data_per_group=2, cat_smooth=1),
        lambda: xgboost(enable_categorical=True),
        lambda: catboost(cat_features=["plan", "region", "floor"]),
        treeport.C45Classifier,
    ],
    ids=["histogram", "lightgbm", "xgboost", "catboost", "c45"],
)
def test_categories_pass_through_to_a_model_that_takes_them(last):
    X, score = customers(missing=0)
    X = X.replace("色泽", "gold").astype(dict.fromkeys([*TEXTS, "floor"], "category"))
    prepare = columns(
        (preprocessing.StandardScaler(), NUMBERS),
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    y = labels(score, (0, 1)) if last is treeport.C45Classifier else score
    model = assert_folds(chain(prepare, last()).fit(X, y), X, data=X)
    assert [feature.is_named for feature in model.features] == [False, False, True, True, True]


def codes():
    return preprocessing.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1, dtype=int
    )


@pytest.mark.parametrize(
    ("last", "fit"),
    [
        (lambda: HistGradientBoostingRegressor(max_iter=4, categorical_features=[0, 1, 2]), {}),
        (
            lambda: lightgbm(min_data_per_group=2, cat_smooth=1),
            {"lgbmregressor__categorical_feature": [0, 1, 2]},
        ),
        (lambda: xgboost(enable_categorical=True, feature_types=["c"] * 3, missing=-1), {}),
    ],
    ids=["histogram", "lightgbm", "xgboost"],
)
def test_codes_and_bins_feed_categorical_splits(last, fit):
    X, score = customers()
    prepare = columns((codes(), TEXTS), (bins(encode="ordinal"), ["age"]))
    assert_folds(chain(prepare, last()).fit(X, score, **fit), X)


def test_an_encoder_gives_catboost_its_vocabulary():
    X, score = customers()
    pipeline = chain(columns((codes(), TEXTS)), catboost(cat_features=[0, 1]))
    assert_folds(pipeline.fit(X, score), X)


def test_categories_option_reaches_catboost_through_an_imputer():
    X, score = customers()
    prepare = columns((imputer(strategy="constant"), ["plan"]), ("passthrough", NUMBERS))
    pipeline = chain(prepare, catboost(cat_features=[0])).fit(X, score)
    with pytest.raises(treeport.TreeportError, match=r"categories=\{'plan'"):
        treeport.convert(pipeline)
    assert_folds(pipeline, X, categories={"plan": list(X.plan.dropna().unique())})


def test_multiway_splits_on_bins():
    X, score = customers()
    pipeline = chain(columns((bins(encode="ordinal"), NUMBERS)), treeport.ID3Classifier())
    assert_folds(pipeline.fit(X, labels(score, ("a", "b"))), X)


def test_one_column_can_be_both_scaled_and_encoded():
    X, score = customers()
    encode = one_hot(handle_unknown="ignore")
    prepare = columns((encode, ["floor"]), (preprocessing.StandardScaler(), ["floor", "age"]))
    model = assert_folds(chain(prepare, small_forest()).fit(X, score), X)
    assert not any(feature.is_categorical for feature in model.features)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_imputers_marker_becomes_the_missing_range(dtype):
    X, score = customers()
    X = X[NUMBERS].fillna(20).astype(dtype)
    pipeline = chain(imputer(missing_values=20, add_indicator=True), tree()).fit(X, score)
    model = assert_folds(pipeline, X)
    assert not model.derived
    assert all(f.missing_range == pytest.approx((20, 20)) for f in model.features)


@pytest.mark.parametrize("gap", [None, "?"])
@pytest.mark.parametrize("is_imputed", [False, True])
def test_text_gaps_are_read_as_training_spelled_them(gap, is_imputed):
    X, score = customers()
    X["plan"] = X.plan.astype(object).where(X.plan.notna(), gap)
    fill = [imputer(missing_values=gap, strategy="most_frequent")] * is_imputed
    encode = chain(*fill, one_hot(handle_unknown="ignore"))
    assert_folds(chain(columns((encode, ["plan"])), tree()).fit(X, score), X)


def test_an_indicator_over_text_and_over_a_column_without_gaps():
    X, score = customers()
    prepare = columns((impute.MissingIndicator(), ["age", "floor", "plan"]))
    assert_folds(chain(prepare, tree()).fit(X, score), X, data=X)


def test_a_column_that_was_empty_in_training_is_dropped():
    X, score = customers()
    X = X[NUMBERS].assign(empty=np.nan)[["empty", *NUMBERS]]
    with pytest.warns(UserWarning, match="without any observed"):
        assert_folds(chain(imputer(), tree()).fit(X, score), X)


def test_nested_pipelines_selectors_and_frozen_steps():
    X, score = customers()
    prepare = FrozenEstimator(usual_preprocessing(sparse_threshold=0).fit(X))
    select = feature_selection.SelectKBest(feature_selection.f_regression, k=3)
    pipeline = chain(chain(prepare, "passthrough"), chain(select, small_forest()))
    assert_folds(pipeline.fit(X, score), X)


def test_an_array_of_objects_keeps_a_place_for_every_column():
    X, score = customers()
    rows = X.to_numpy()
    pipeline = chain(usual_preprocessing([0, 1], [2]), small_forest()).fit(rows, score)
    model = assert_folds(pipeline, rows, data=rows)
    assert model.feature_names == ["x0", "x1", "x2", "x3", "x4"]


def test_renamed_features_keep_their_places():
    X, score = customers()
    pipeline = chain(usual_preprocessing(), small_forest()).fit(X, score)
    model = treeport.convert(pipeline, feature_names=list("abcde"), data=X)
    np.testing.assert_allclose(
        model.predict(X.set_axis(list("abcde"), axis=1)), pipeline.predict(X)
    )
    assert_verifies(replace(treeport.to_python(model), original=pipeline))


@pytest.mark.parametrize("dtype", ["int16", "uint8", "int64", "bool", "float16"])
def test_narrow_types_are_followed(dtype):
    """np.log1p computes int16 in float32, and uint8 in float16."""
    X, score = customers(missing=0)
    X = X[NUMBERS].clip(upper=250).sub(18).clip(lower=0).astype(dtype)
    prepare = columns((function(np.log1p), ["age"]), (preprocessing.StandardScaler(), ["income"]))
    assert_folds(chain(prepare, lightgbm()).fit(X, score), X, data=X)


@pytest.mark.parametrize(
    ("prepare", "dtype"),
    [
        (lambda: columns(("passthrough", [1])), "float32"),
        (lambda: imputer(strategy="most_frequent"), "float32"),
        (lambda: columns((codes(), [0]), remainder="passthrough"), "float32"),
        (lambda: columns((one_hot(), [0]), remainder="passthrough"), "float64"),
        (lambda: columns(("passthrough", [1])).set_output(transform="pandas"), "float64"),
    ],
    ids=["chosen", "imputed", "beside_codes", "beside_floats", "in_a_frame"],
)
@pytest.mark.parametrize("is_frame", [True, False])
def test_lightgbm_rounds_a_matrix_of_integers(prepare, dtype, is_frame):
    X = pd.DataFrame({"shop": np.arange(400) % 2, "time": 1_700_000_000 + np.arange(400)})
    X = X if is_frame else X.to_numpy()
    pipeline = chain(prepare(), lightgbm()).fit(X, np.arange(400) // 50 % 2)
    model = converted(pipeline, data=X)
    assert model.features[-1].input_dtype == dtype
    np.testing.assert_allclose(model.predict(X), pipeline.predict(X), rtol=0, atol=1e-12)
    assert_verifies(treeport.to_python(model), pipeline, data=X)


def test_columns_of_different_precision():
    X, score = customers()
    X = X.astype({"age": "float32"})
    prepare = columns((preprocessing.StandardScaler(), NUMBERS), (function(np.log1p), NUMBERS))
    model = assert_folds(chain(prepare, lightgbm()).fit(X, score), X, data=X)
    assert [feature.input_dtype for feature in model.features] == ["float32", "float64"]


def test_a_function_that_makes_an_array_computes_in_the_widest_type():
    X, score = customers()
    X = X[NUMBERS].astype({"income": "float32"})
    pipeline = chain(function(lambda frame: np.nan_to_num(frame) + 1e7), lightgbm())
    assert_folds(pipeline.fit(X, score), X, data=X)


def test_without_data_the_type_is_float64_unless_a_step_shows_float32():
    X, score = customers()
    X = X.astype(dict.fromkeys(NUMBERS, "float32"))
    telling = chain(usual_preprocessing(), lightgbm()).fit(X, score)
    assert "float32 columns" in assert_folds(telling, X).origin.note
    silent = chain(columns((preprocessing.StandardScaler(), NUMBERS)), lightgbm()).fit(X, score)
    model = assert_folds(silent, X.astype(dict.fromkeys(NUMBERS, "float64")))
    assert "float64 columns" in model.origin.note


def test_linear_leaves_survive_a_choice_of_columns():
    X, score = customers()
    pipeline = chain(columns(("passthrough", ["income", "age"])), lightgbm(linear_tree=True))
    assert_folds(pipeline.fit(X, score), X)


def test_statistics_stay_with_their_nodes_when_children_change_places():
    X, score = customers(missing=0)
    pipeline = chain(columns((function(np.negative), ["age"])), tree()).fit(X, score)
    [folded] = converted(pipeline).trees
    assert folded.statistics.samples[1] == (X.age <= folded.threshold[0]).sum()
    assert folded.statistics.samples[folded.leaves].sum() == len(X)


@pytest.mark.parametrize("last", [small_forest, GradientBoostingRegressor, lightgbm])
def test_verify_skips_only_the_rows_that_the_pipeline_really_refuses(last):
    X, score = customers(rows=40)
    log = chain(imputer(), function(np.log1p), preprocessing.StandardScaler())
    prepare = columns((log, ["age"]), (one_hot(sparse_output=False), ["region"]))
    pipeline = chain(prepare, last()).fit(X, score)
    model = converted(pipeline)
    ages = [-np.inf, -2, -1, 0, 1e300, np.inf, np.nan, 30, 30]
    rows = pd.DataFrame({"age": ages, "region": ["north"] * 7 + ["new", np.nan]})

    def is_answered(row):
        try:
            with np.errstate(all="ignore"):
                pipeline.predict(row)
        except ValueError:
            return False
        return True

    accepted = oracle_of(pipeline, model).accepts(model.read(rows))
    assert accepted.tolist() == [is_answered(rows[k : k + 1]) for k in range(len(rows))]


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        (lambda frame: np.log(frame).fillna(0), "float32"),
        (lambda frame: np.cbrt(np.log(frame)), "float64"),
        (lambda frame: np.log(frame * 99) ** 1.5, "float64"),
    ],
    ids=["filled", "root", "power"],
)
def test_the_log_of_zero_is_followed_through_later_functions(step, dtype):
    X = pd.DataFrame({"share": np.arange(200) % 10 / 20}, dtype=dtype)
    with np.errstate(all="ignore"):
        pipeline = chain(function(step), lightgbm()).fit(X, X.share == 0)
        np.testing.assert_array_equal(converted(pipeline, data=X).predict(X), pipeline.predict(X))


@pytest.mark.parametrize("has_data", [False, True])
@pytest.mark.parametrize(("last", "is_forest"), [(lightgbm, False), (tree, True)])
def test_a_power_sends_minus_infinity_apart_from_other_negative_numbers(last, is_forest, has_data):
    X = pd.DataFrame({"x": np.arange(60) / 7})
    pipeline = chain(function(lambda x: x**1.5), last()).fit(X, X.x)
    model = converted(pipeline, data=X if has_data else None)
    assert isinstance(model, Forest) == is_forest
    assert_verifies(treeport.to_python(model), pipeline)
    if not is_forest:
        rows = pd.DataFrame({"x": [-np.inf, np.finfo(float).min]})
        expected = pipeline.predict(rows)
        assert expected[0] != expected[1]
        np.testing.assert_array_equal(model.predict(rows), expected)


@pytest.mark.parametrize("last", [lightgbm, catboost])
def test_minus_infinity_in_a_float32_column_has_a_split_of_its_own(last):
    X = pd.DataFrame({"x": [-np.inf, -3, -2, -1] * 50}, dtype="float32")
    pipeline = chain(columns(("passthrough", ["x"])), last()).fit(X, np.isinf(X.x) * 1.0)
    assert_folds(pipeline, X, data=X)


@pytest.mark.parametrize("gap", [np.nan, None])
@pytest.mark.parametrize("values", [(True, False), (3, 7), (np.int64(3), np.int64(7))], ids=str)
@pytest.mark.parametrize("is_imputed", [False, True])
def test_booleans_and_numbers_in_a_column_of_objects(values, gap, is_imputed):
    X = pd.DataFrame({"k": [*values, values[0], gap] * 9}, dtype=object)
    encode = chain(*[imputer(strategy="most_frequent")] * is_imputed, one_hot())
    assert_folds(chain(encode, tree()).fit(X, [0, 1, 0, 2] * 9), X)


def test_numpy_integers_can_be_both_encoded_and_scaled():
    X = pd.DataFrame({"k": [np.int64(k % 3) for k in range(30)]}, dtype=object)
    prepare = columns((one_hot(handle_unknown="ignore"), ["k"]), (function(np.negative), ["k"]))
    pipeline = chain(prepare, tree()).fit(X, X.k == 1)
    model = converted(pipeline, check=False)
    np.testing.assert_array_equal(model.predict(X), pipeline.predict(X))


def test_none_that_passes_an_imputer_goes_where_it_went_in_training():
    """With frame output, pandas 3 turns it into NaN between the imputer and the encoder."""
    X = pd.DataFrame({"plan": ["a", "a", "b", None] * 9}, dtype=object)
    steps = imputer(strategy="most_frequent"), one_hot(sparse_output=False), tree()
    pipeline = chain(*steps).set_output(transform="pandas").fit(X, [0, 0, 1, 2] * 9)
    np.testing.assert_array_equal(converted(pipeline).predict(X), pipeline.predict(X))


def test_an_indicator_may_have_no_outputs():
    X, score = customers(missing=0)
    flags = impute.MissingIndicator(error_on_new=False)
    prepare = columns((flags, NUMBERS), (imputer(), NUMBERS))
    assert_folds(chain(prepare, tree()).fit(X, score), X)


def test_a_narrow_integer_may_be_split_between_minus_one_and_zero():
    X = pd.DataFrame({"code": [-1, 0, 1] * 9}, dtype="int8")
    assert_folds(chain(preprocessing.StandardScaler(), tree()).fit(X, X.code < 0), X, data=X)
