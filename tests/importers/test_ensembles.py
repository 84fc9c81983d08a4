"""Calibration, voting, stacking, blends, offsets and linear models."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from scipy import special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators
from xgboost import XGBClassifier

import treeport
from tests import zoo
from tests.importers.test_support_table import classes
from tests.support import assert_verifies
from tests.zoo import ensembles
from tests.zoo.ensembles import complete_numbers, light, loans, with_categories
from treeport.ir import Program


def test_it_matches_its_library_in_python(program_case):
    assert isinstance(program_case.model, Program)
    report = program_case.check(treeport.to_python(program_case.model))
    assert "treeport" not in report.compared_with
    assert not any("cannot take your table" in note for note in report.notes)
    assert report.near_thresholds < report.rows / 20


def test_it_matches_its_library_in_onnx(program_case):
    program_case.check(treeport.to_onnx(program_case.model))


def test_exact_ties_break_as_in_the_library():
    case = zoo.get("soft_vote_with_ties_3")
    rng = np.random.default_rng(0)
    rows = case.data.apply(rng.permutation)
    top = np.sort(case.source.predict_proba(rows), axis=1)
    assert (top[:, -1] == top[:, -2]).sum() > 10
    np.testing.assert_array_equal(case.model.predict(rows), case.source.predict(rows))


LINEAR = [name for name in classes("ensembles.md") if not re.search("Calib|Vot|Stack|Vs|Bag", name)]


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_model_stands_alone(name):
    estimator = dict(all_estimators())[name]()
    is_classifier = estimator.__sklearn_tags__().estimator_type == "classifier"
    for count in (2, 3) if is_classifier else (0,):
        table, y = loans(count)
        table = complete_numbers(table)
        assert_verifies(treeport.to_python(estimator.fit(table, y)), data=table)


def test_a_missing_input_of_a_linear_model_gives_no_label():
    table, y = loans()
    model = treeport.convert(LinearSVC().fit(complete_numbers(table), y))
    assert model.predict([[4, 1, np.nan, 0], [4, 1, 0, 0]]).tolist() == [None, 0]


def test_a_blend_is_the_weighted_mean_of_its_members():
    table, y = loans(3)
    table = with_categories(table)
    folds = [light().fit(table[k::2], y[k::2]) for k in range(2)]
    blended = treeport.blend([folds[0], treeport.convert(folds[1])], weights=[3, 1])
    expected = np.average([fold.predict_proba(table) for fold in folds], 0, [3, 1])
    np.testing.assert_allclose(blended.predict_proba(table), expected, rtol=1e-14)
    raw = np.average([fold.predict(table, raw_score=True) for fold in folds], 0, [3, 1])
    np.testing.assert_array_equal(blended.predict_raw(table), raw)
    assert "LightGBM" in assert_verifies(treeport.to_python(blended)).compared_with
    assert b"lightgbm" not in pickle.dumps(blended)


def test_a_blend_has_no_label_where_a_member_gives_no_answer():
    import lightgbm

    def prepare(frame):
        return pd.DataFrame({"x": frame["s"].str.lower().map({"a": 0, "b": 1})})

    table = pd.DataFrame({"s": ["a", "B"] * 30})
    source = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(
        prepare(table), ["n", "y"] * 30
    )
    blended = treeport.blend([treeport.convert(source, prepare=prepare, data=table)] * 2)
    assert blended.predict([["B"], ["other"]]).tolist() == ["y", None]
    assert "taken to be" not in str(assert_verifies(treeport.to_python(blended), data=table))


def test_a_blend_is_verified_against_the_users_own_average():
    class Average:
        def __init__(self, folds):
            self.folds = folds

        def predict_proba(self, X):
            return np.mean([fold.predict_proba(X) for fold in self.folds], axis=0)

        def predict(self, X):
            return self.predict_proba(X).argmax(axis=1)

    table, y = loans()
    table = with_categories(table)
    folds = [light().fit(table[k::3], y[k::3]) for k in range(3)]
    export = treeport.to_python(treeport.blend(folds))
    assert_verifies(export, Average(folds), data=table)
    assert not treeport.verify(export, Average(folds[:2]))


def test_a_blend_by_position_refuses_members_whose_names_disagree():
    table, y = loans()
    table = complete_numbers(table)
    backwards = table[table.columns[::-1]]
    members = [light().fit(X, y) for X in (table, backwards, table.to_numpy())]
    with pytest.raises(treeport.TreeportError, match="in different orders"):
        treeport.blend(members)
    named = treeport.convert(members[2], feature_names=list(table))
    expected = [m.predict_proba(X) for m, X in zip(members, (table, backwards, table), strict=True)]
    blended = treeport.blend([*members[:2], named])
    np.testing.assert_allclose(blended.predict_proba(table), np.mean(expected, 0), rtol=1e-14)


@pytest.mark.parametrize(
    "owner",
    [
        CalibratedClassifierCV(light(), cv=2),
        OneVsRestClassifier(light()),
        StackingClassifier([("light", light())], light(), passthrough=True, cv=2),
    ],
    ids=lambda owner: type(owner).__name__,
)
def test_a_name_that_lightgbm_respells_keeps_its_place(owner):
    table, y = loans()
    table = complete_numbers(table).set_axis(["age in years", "income", "debt", "late"], axis=1)
    model = treeport.convert(owner.fit(table, y), data=table)
    assert model.feature_names == list(table)
    np.testing.assert_allclose(
        model.predict_proba(table.to_numpy()), owner.predict_proba(table), rtol=1e-12
    )


def test_a_column_is_one_input_however_its_members_spell_it():
    table, y = loans()
    table = complete_numbers(table)
    members = [("tree", DecisionTreeClassifier(max_depth=3)), ("light", light())]
    vote = VotingClassifier(members, voting="soft").fit(table, y)
    model = treeport.convert(vote)
    assert model.feature_names == list(table)
    np.testing.assert_allclose(model.predict_proba(table), vote.predict_proba(table), rtol=1e-12)


def test_members_may_read_one_column_as_categories_and_as_numbers():
    table, y = loans()
    table = table[["debt", "late_payments"]].astype({"late_payments": "category"})
    members = [("tree", DecisionTreeClassifier(max_depth=3)), ("light", light())]
    vote = VotingClassifier(members, voting="soft").fit(table, y)
    assert_verifies(treeport.to_python(treeport.convert(vote, data=table)), vote, data=table)


def test_a_threshold_takes_an_offset():
    from sklearn.model_selection import FixedThresholdClassifier

    table, y = loans()
    table, margin = complete_numbers(table), np.linspace(-1, 1, len(y))
    source = FixedThresholdClassifier(ensembles.extreme(), threshold=0.3).fit(table, y)
    expected = source.estimator_.predict_proba(table, base_margin=margin)[:, 1] >= 0.3
    model = treeport.convert(source, offset="margin")
    np.testing.assert_array_equal(model.predict(table.assign(margin=margin)), expected)


def test_a_saved_cvbooster_loads(tmp_path):
    case = zoo.get("cross_validated_booster")
    case.source.save_model(tmp_path / "folds.json")
    expected = np.mean(case.source.predict(case.data), axis=0)
    actual = treeport.load(tmp_path / "folds.json").predict_proba(case.data)[:, 1]
    np.testing.assert_allclose(actual, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("members", "weights", "message"),
    [
        ([], None, "a list of one fitted model or more"),
        ([2, 2], [1], "a number for each of the 2 models"),
        ([2, 2], [1, -1], "none negative"),
        ([2, 3], None, "member 2 predicts the classes"),
    ],
)
def test_a_faulty_blend_is_refused(members, weights, message):
    models = [light().fit(loans()[0][["age"]], loans(count)[1]) for count in members]
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.blend(models, weights=weights)


def test_an_offset_is_used_as_each_library_uses_it():
    import catboost

    case = zoo.get("xgboost_base_margin")
    table, margin = case.data.drop(columns="margin"), case.data["margin"]
    expected = case.source.predict(table, base_margin=margin)
    np.testing.assert_allclose(case.model.predict(case.data), expected, rtol=2e-6)

    case = zoo.get("catboost_baseline")
    expected = np.exp(case.source.predict(table, prediction_type="RawFormulaVal") + margin)
    np.testing.assert_allclose(case.model.predict(case.data), expected, rtol=2e-7)
    with_baseline = case.source.predict(catboost.Pool(table, baseline=margin))
    np.testing.assert_allclose(case.model.predict(case.data), with_baseline, rtol=1e-13)

    case = zoo.get("lightgbm_init_score")
    raw = case.source.predict(case.data.drop(columns="margin"), raw_score=True)
    expected = special.expit(raw + case.data["margin"])
    np.testing.assert_allclose(case.model.predict_proba(case.data)[:, 1], expected, rtol=1e-14)
    assert case.model.predict(case.data[:1].assign(margin=np.nan)).tolist() == [None]


def test_a_saved_export_remembers_its_offset(tmp_path):
    case = zoo.get("xgboost_base_margin")
    treeport.to_python(case.model).save(tmp_path / "model.py")
    assert_verifies(tmp_path / "model.py", case.source, data=case.data)


def test_a_blend_takes_an_offset():
    table, margin, counts = ensembles.claims()
    folds = [
        light(ensembles.lightgbm.LGBMRegressor, objective="poisson").fit(
            table[k::2], counts[k::2], init_score=margin[k::2]
        )
        for k in range(2)
    ]
    model = treeport.convert(treeport.blend(folds), offset="margin")
    expected = np.mean([fold.predict(table) for fold in folds], axis=0) * np.exp(margin)
    np.testing.assert_allclose(model.predict(table.assign(margin=margin)), expected, rtol=1e-13)
    assert_verifies(treeport.to_python(model), data=table.assign(margin=margin))


@pytest.mark.parametrize(
    ("name", "offset", "message"),
    [
        ("xgboost_base_margin", "debt", "one of the model's features"),
        ("xgboost_base_margin", [0.1], "the name of an input"),
        ("sigmoid_xgboost_2", "margin", "never gives its members an offset"),
        ("blend_of_folds", "margin", "has 3 raw scores"),
    ],
)
def test_a_faulty_offset_is_refused(name, offset, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.convert(zoo.get(name).source, offset=offset)


def test_a_lightgbm_random_forest_takes_no_offset():
    table, _, counts = ensembles.claims()
    forest = light(
        ensembles.lightgbm.LGBMRegressor, boosting_type="rf", subsample=0.6, subsample_freq=1
    ).fit(table, counts)
    for source in (forest, forest.booster_, treeport.blend([forest, forest])):
        with pytest.raises(treeport.TreeportError, match="cannot train a random forest"):
            treeport.convert(source, offset="margin", check=False)


def test_names_and_labels_can_be_changed():
    case = zoo.get("vote_on_an_array_2")
    model = treeport.convert(case.source, feature_names=list("abcd"), class_names=["ok", "bad"])
    assert (model.feature_names, model.classes) == (list("abcd"), ["ok", "bad"])
    assert_verifies(treeport.to_python(model), case.source)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.exp, np.reciprocal])
def test_members_may_refuse_the_probes_that_their_function_makes_infinite(function):
    from sklearn.ensemble import BaggingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    X = np.random.default_rng(0).uniform(0.5, 9, (300, 3))
    member = make_pipeline(FunctionTransformer(function), DecisionTreeClassifier(max_depth=3))
    bag = BaggingClassifier(member, 3, random_state=0).fit(X, X[:, 0] > X[:, 1])
    assert_verifies(treeport.to_python(treeport.convert(bag, data=X)), bag, data=X)


@pytest.mark.parametrize("is_searched", [False, True])
def test_calibrated_catboost_reads_its_text_columns_by_name(is_searched):
    table, y = loans()
    member = CatBoostClassifier(
        3, cat_features=("home", "purpose"), verbose=0, thread_count=1, allow_writing_files=False
    )
    member = GridSearchCV(member, {"depth": [2]}, cv=2) if is_searched else member
    source = CalibratedClassifierCV(FrozenEstimator(member.fit(table, y)), cv=2).fit(table, y)
    model = treeport.convert(source, data=table)
    np.testing.assert_allclose(model.predict_proba(table), source.predict_proba(table), rtol=1e-12)


@pytest.mark.filterwarnings("error::treeport.TreeportWarning")
@pytest.mark.parametrize(
    ("member", "last", "passthrough"),
    [
        (light(), LogisticRegression(), False),
        (XGBClassifier(n_estimators=2, n_jobs=1), DecisionTreeClassifier(max_depth=2), False),
        (XGBClassifier(n_estimators=2, n_jobs=1), DecisionTreeClassifier(max_depth=2), True),
    ],
    ids=["float64", "float32", "from_data"],
)
def test_a_pipeline_on_top_of_a_stack_knows_its_input_type(member, last, passthrough):
    table, y = loans()
    table = complete_numbers(table)
    final = make_pipeline(StandardScaler(), last)
    source = StackingClassifier([("a", member)], final, cv=2, passthrough=passthrough).fit(table, y)
    model = treeport.convert(source, data=table if passthrough else None)
    np.testing.assert_allclose(model.predict_proba(table), source.predict_proba(table), rtol=1e-12)


def test_categories_that_a_linear_model_cannot_take_draw_a_warning():
    table, y = loans()
    source = LogisticRegression().fit(table[["late_payments"]] % 2, y)
    with pytest.warns(treeport.TreeportWarning, match='"late_payments".*OrdinalEncoder'):
        treeport.convert(source, categories={"late_payments": [10, 20]})


def test_a_chain_is_converted_one_link_at_a_time():
    table, y = loans()
    rows, targets = complete_numbers(table).to_numpy(), np.column_stack([y, y[::-1]])
    source = ClassifierChain(DecisionTreeClassifier(max_depth=3)).fit(rows, targets)
    with pytest.raises(treeport.TreeportError, match="each of its `estimators_`"):
        treeport.convert(source)
    for link in source.estimators_:
        rows = np.column_stack([rows, treeport.convert(link).predict(rows)])
    np.testing.assert_array_equal(rows[:, -2:], source.predict(rows[:, :-2]))


def test_a_target_may_be_transformed_by_nested_pipelines():
    table, y = loans(0)
    table = complete_numbers(table)
    logarithm = make_pipeline(FunctionTransformer(np.log, np.exp))
    source = TransformedTargetRegressor(
        DecisionTreeRegressor(max_depth=3), transformer=make_pipeline(logarithm, StandardScaler())
    ).fit(table, y)
    np.testing.assert_allclose(treeport.convert(source).predict(table), source.predict(table))


def one_hot_tree():
    return make_pipeline(OneHotEncoder(), DecisionTreeClassifier())


def catboost_on_codes():
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(3, cat_features=("k",), **quiet)


@pytest.mark.parametrize(
    ("values", "member"),
    [
        ([True, False, np.nan], one_hot_tree),
        ([True, False, None], one_hot_tree),
        ([101, 205, 310], catboost_on_codes),
    ],
)
def test_a_calibrated_member_is_checked_in_the_types_of_training(values, member):
    table = pd.DataFrame({"k": values * 20})
    source = CalibratedClassifierCV(member(), cv=2).fit(table, [0, 1, 1] * 20)
    model = treeport.convert(source, data=table)
    np.testing.assert_allclose(model.predict_proba(table), source.predict_proba(table))


def test_categories_can_name_the_codes_that_a_calibrated_model_reads():
    codes = np.arange(60.0)[:, None] % 3
    source = CalibratedClassifierCV(DecisionTreeClassifier(), cv=2).fit(codes, [0, 1, 0] * 20)
    model = treeport.convert(source, categories={0: ["rent", "own", "other"]})
    found = model.predict_proba([["rent"], ["own"], ["other"]])
    np.testing.assert_allclose(found, source.predict_proba(codes[:3]))
    assert_verifies(treeport.to_python(model), source)


def test_a_none_that_passes_an_imputer_is_checked_as_none():
    table = pd.DataFrame({"home": ["rent", "rent", "own", None] * 15}, dtype=object)
    steps = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(sparse_output=False)
    ).set_output(transform="pandas")
    source = make_pipeline(steps, CalibratedClassifierCV(DecisionTreeClassifier(), cv=2))
    model = treeport.convert(source.fit(table, [0, 0, 0, 1] * 15), data=table)
    np.testing.assert_allclose(model.predict_proba(table), source.predict_proba(table))
