"""What the tracer refuses, what it leaves alone, and how its result reads."""

import copy
import inspect
import pickle
import re
import time
from datetime import date, datetime

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    LabelEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.databases import QUICK_ENGINES, on
from tests.importers.tracing.customers import assert_exact, booster, customers, fitted, noise
from tests.support import assert_verifies, converted
from treeport.cli.main import main
from treeport.importers.tracing.symbolic import trace
from treeport.ir import Forest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

ENCODER = LabelEncoder()
OTHER_ROWS = "depends on the other rows in the batch. That is a bug in the model"
MOVES_ROWS = "drops, adds or reorders rows"
BATCH_SIZE = "makes a column depend on the size of the batch"
CLOCK = "depends on the day"
NOT_FOLLOWED = "is not something that treeport can follow"


def logs_if_skewed(df):
    if df.debt.skew() > 1:
        return np.log1p(df.debt)
    return df.debt


def shifts_if_any_is_negative(df):
    return df.debt + 1000 if (df.debt < 0).any() else df.debt * 2


def running_total(df):
    totals, total = [], 0
    for debt in df.debt:
        total += debt
        totals.append(total)
    return totals


def loops_over_a_list(df):
    ages = list(df.age)
    return [1 if age > 40 else 0 for age in ages]


def first_category_dropped(df):
    dummies = pd.get_dummies(df.plan, drop_first=True)
    return dummies.reindex(columns=["plus", "pro"], fill_value=False)["pro"]


REFUSED = [
    (lambda df: df.debt - df.debt.mean(), "df.debt.mean()", OTHER_ROWS),
    (lambda df: df.debt / np.max(df.debt), "np.max(df.debt)", OTHER_ROWS),
    (lambda df: df.debt / len(df), "df.debt / len(df)", OTHER_ROWS),
    (lambda df: df.debt / (len(df) + 1), "", OTHER_ROWS),
    (lambda df: df.debt.rank(), "df.debt.rank()", OTHER_ROWS),
    (lambda df: df.income.ffill(), "df.income.ffill()", OTHER_ROWS),
    (lambda df: df.groupby("plan").debt.transform("mean"), 'df.groupby("plan")', OTHER_ROWS),
    (lambda df: df.plan.map(df.plan.value_counts()), "df.plan.value_counts()", OTHER_ROWS),
    (lambda df: pd.cut(df.age, 4, labels=False), "pd.cut(df.age, 4, labels=False)", OTHER_ROWS),
    (lambda df: pd.qcut(df.age, 4, labels=False), "pd.qcut(df.age, 4, labels=False)", OTHER_ROWS),
    (lambda df: df.plan.astype("category").cat.codes, ".cat.codes", OTHER_ROWS),
    (lambda df: ENCODER.fit_transform(df.plan), "ENCODER.fit_transform(df.plan)", OTHER_ROWS),
    (lambda df: (df.joined - df.joined.min()).dt.days, "df.joined.min()", OTHER_ROWS),
    (lambda df: df.age.apply(lambda age: age > df.age.median()), "df.age.median()", OTHER_ROWS),
    (lambda df: np.arange(len(df)), "", OTHER_ROWS),
    (lambda df: df.debt.clip(upper=float(df.debt.max())), "df.debt.max()", OTHER_ROWS),
    (
        lambda df: df.plan.map(dict(zip(df.plan.unique(), range(9), strict=False))),
        "unique()",
        OTHER_ROWS,
    ),
    (lambda df: df[["age", "lat"]].rank(axis=1)["lat"], "rank(axis=1)", NOT_FOLLOWED),
    (logs_if_skewed, "df.debt.skew()", OTHER_ROWS),
    (shifts_if_any_is_negative, "(df.debt < 0).any()", OTHER_ROWS),
    (running_total, "", OTHER_ROWS),
    (first_category_dropped, "pd.get_dummies(df.plan, drop_first=True)", OTHER_ROWS),
    (lambda df: df.debt - df.debt.iloc[0], "df.debt.iloc[0]", "picks a row by its number"),
    (lambda df: df.debt.sort_values().values, "df.debt.sort_values()", MOVES_ROWS),
    (lambda df: (datetime.now() - df.joined).dt.days, "datetime.now()", CLOCK),
    (lambda df: (np.datetime64("today") - df.joined).dt.days, 'np.datetime64("today")', CLOCK),
    (lambda df: (pd.Timestamp(str(date.today())) - df.joined).dt.days, "date.today()", CLOCK),
    (lambda df: time.localtime().tm_year - df.age, "time.localtime()", CLOCK),
    (lambda df: int(time.strftime("%Y")) - df.age, 'time.strftime("%Y")', CLOCK),
    (lambda df: df.joined + pd.Timedelta(days=1500) < "today", '< "today"', CLOCK),
    (lambda df: df.debt * (2 if len(df) > 5000 else 3), "len(df) > 5000", BATCH_SIZE),
    (lambda df: df.debt * (2 if len(df.index) == 891 else 3), "== 891", BATCH_SIZE),
    (lambda df: df.debt * (2 if df.shape[0] // 1000 >= 1 else 3), "// 1000 >= 1", BATCH_SIZE),
    (lambda df: df.debt * (2 if 8 * df.size > 1e6 else 3), "df.size > 1e6", BATCH_SIZE),
    (lambda df: df.age * 10**14 // 7, "// 7", "divides numbers above 2^50"),
    (loops_over_a_list, "age > 40", "Loop over the column itself"),
    (lambda df: df.seen.dt.tz_localize("Asia/Tokyo").dt.hour, "tz_localize", "uses a time zone"),
    (lambda df: np.modf(df.debt)[0], "np.modf(df.debt)", NOT_FOLLOWED),
    (lambda df: df.age & 6, "df.age & 6", NOT_FOLLOWED),
    (lambda df: df.debt.apply(hash), "df.debt.apply(hash)", NOT_FOLLOWED),
]


@pytest.mark.parametrize(("function", "quote", "reason"), REFUSED)
def test_a_refusal_names_the_line_and_the_reason(function, quote, reason):
    X = customers()
    pipeline = fitted(lambda df: df.assign(new=function(df)), X)
    with pytest.raises(treeport.TreeportError) as refusal:
        treeport.convert(pipeline, data=X)
    message = str(refusal.value)
    assert f"{quote}" in message
    assert reason in message
    line = int(re.match(r'Cannot export step "features" \(\S+, line (\d+)\)', message)[1])
    lines, first = inspect.getsourcelines(function)
    assert not quote or line in range(first, first + len(lines))


@pytest.mark.parametrize(
    "drop",
    [
        lambda df: df.query("age > 20"),
        lambda df: df.dropna(),
        lambda df: df[df.age > 20],
        lambda df: df.head(5000),
    ],
)
def test_code_that_drops_rows_is_refused(drop):
    X = customers()[["age", "income"]]
    with pytest.raises(treeport.TreeportError, match=rf"prepare= \(.*line \d+\).*{MOVES_ROWS}"):
        treeport.convert(booster().fit(X, noise(len(X))), prepare=drop, data=X)


def test_code_that_reads_the_index_is_refused():
    X = customers()[["age", "joined"]].set_axis(np.arange(600) + 5000)
    history = pd.Series(noise(600), X.index, name="history")
    for prepare, rows in [
        (lambda df: df[["age"]].join(history), X),
        (lambda df: df.assign(month=df.index.month), X.set_index("joined")),
    ]:
        estimator = booster().fit(prepare(rows), noise(600))
        with pytest.raises(treeport.TreeportError, match="depends on the index of data="):
            treeport.convert(estimator, prepare=prepare, data=rows)


@pytest.mark.parametrize("index", [range(600), [f"c{k}" for k in range(600)]])
def test_a_column_made_from_the_index_is_not_blamed_on_other_rows(index):
    X = customers()[["age"]].set_axis(index)
    history = dict(zip(index, noise(600), strict=True))
    for prepare, cause in [
        (lambda df: df.assign(past=df.index.map(history)), "the index of data="),
        (lambda df: df.assign(past=df.index.map(history).to_numpy() * 2), "the index of data="),
        (lambda df: pd.DataFrame({"age": df.age - df.age.mean()}, df.index), "the other rows"),
        (lambda df: pd.DataFrame({"n": np.random.rand(len(df))}, df.index), "the other rows"),
    ]:
        estimator = booster().fit(prepare(X), noise(600))
        with pytest.raises(treeport.TreeportError, match=f"depends on {cause}"):
            treeport.convert(estimator, prepare=prepare, data=X)


def test_lightgbm_is_silent_about_the_dummies_of_unseen_probes(capfd):
    X = pd.DataFrame({"town": ["ash", "elm", "oak"] * 40})
    light = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1)
    pipeline = make_pipeline(FunctionTransformer(pd.get_dummies), light).fit(X, noise(120))
    assert_verifies(treeport.to_python(treeport.convert(pipeline, data=X)), pipeline, data=X)
    assert "Fatal" not in capfd.readouterr().err


def test_a_shuffled_index_that_the_code_only_carries_along_is_harmless():
    X = customers()[["age", "debt"]].sample(frac=1, random_state=0)
    step = FunctionTransformer(lambda df: df.join(pd.Series(df.debt / df.age, df.index, name="a")))
    assert_exact(make_pipeline(step, booster()).fit(X, noise(600)), X)


def halves_for_ever(df):
    while (df.debt != 0).any():
        df = df / 2
    return df


def forks_thirty_times(df):
    return df.apply(lambda row: sum(1 for k in range(30) if row.debt > k * row.age), axis=1)


@pytest.mark.parametrize(
    ("limit", "prepare"),
    [
        ("MAX_OPERATIONS", halves_for_ever),
        ("MAX_VALUES", halves_for_ever),
        ("MAX_REPEATS", forks_thirty_times),
    ],
)
def test_a_trace_that_passes_a_limit_is_refused(limit, prepare, monkeypatch):
    monkeypatch.setattr(trace, limit, 100)
    X = customers()[["debt", "age"]]
    with pytest.raises(treeport.TreeportError, match=r"line \d+\).*past 100 .*treeport's limit"):
        treeport.convert(booster().fit(X, noise(600)), prepare=prepare, data=X)


def test_a_function_with_too_many_pieces_to_fold_is_computed():
    def zigzag(df):
        for _ in range(30):
            df = 1 - 2 * df.abs()
        return df

    X = customers()[["lat"]] / 50
    estimator = booster().fit(zigzag(X), noise(600))
    model = treeport.convert(estimator, prepare=zigzag, data=X)
    np.testing.assert_allclose(model.predict(X), estimator.predict(zigzag(X)))


TABLES = [{"rates": {"by": {"plan": {"pro": 2, "gold": 5}}}}]


def rates():
    return {"pro": 2, "gold": 5}


@pytest.mark.parametrize(
    "rate",
    [lambda plan: TABLES[0]["rates"]["by"]["plan"].get(plan, 0), lambda plan: rates().get(plan, 0)],
)
def test_a_key_that_only_the_table_has_is_known(rate):
    X, rows = customers(), customers().assign(plan="gold")
    pipeline = fitted(lambda df: df.assign(rate=df.plan.apply(rate)), X)
    np.testing.assert_allclose(converted(pipeline, data=X).predict(rows), pipeline.predict(rows))


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_data_may_have_nullable_types(backend):
    X = customers()[["income", "age", "joined"]].convert_dtypes(dtype_backend=backend)

    def features(df):
        return pd.DataFrame({"a": df.income / df.age, "b": df.joined.dt.month}).astype(float)

    assert_exact(fitted(features, X), X)


@pytest.mark.parametrize(
    "is_frame", [lambda X: isinstance(X, pd.DataFrame), lambda X: hasattr(X, "columns")]
)
def test_a_branch_that_only_frames_take_is_followed(is_frame):
    def without_marker(X):
        return X.replace(365243, 0) if is_frame(X) else X

    X = customers()[["debt"]]
    pipeline = make_pipeline(FunctionTransformer(without_marker), booster()).fit(X, X.debt)
    rows = X[:1].assign(debt=365243.0)
    assert treeport.convert(pipeline, data=X).predict(rows) == pytest.approx(pipeline.predict(rows))


@pytest.mark.parametrize("function", [np.abs, lambda df: df.assign(load=df.debt / df.age)])
def test_the_codes_prints_do_not_reach_standard_output(function, capsys):
    def talks(df):
        print("Making features")
        return function(df)

    X = customers()[["debt", "age"]]
    pipeline = make_pipeline(FunctionTransformer(talks), booster()).fit(X, X.debt)
    capsys.readouterr()
    treeport.convert(pipeline, data=X)
    assert not capsys.readouterr().out


def test_a_column_that_the_model_does_not_get_may_be_anything():
    def features(df):
        df = df.assign(rank=df.debt.rank(), load=df.debt / df.age)
        return df.drop(columns="rank")

    assert_exact(fitted(features, customers()), customers())


def test_code_that_acts_otherwise_on_stand_ins_is_caught():
    def features(df):
        is_real = df.__class__.__module__.startswith("pandas")
        return df.assign(new=df.debt / df.age.where(~(df.age <= 0) | is_real, 1))

    X = customers()
    with pytest.raises(treeport.TreeportError, match="its real result differs for age="):
        treeport.convert(fitted(features, X), data=X, check=False)


def features(df):
    df = df[["income", "debt", "age", "plan", "joined", "seen"]].copy()
    df["dti"] = df["debt"] / df["income"]
    df["log_load"] = np.log(df["debt"] / df["age"])
    df["log_income"] = np.log1p(df.pop("income"))
    df["idle_days"] = (df.pop("seen") - df["joined"]).dt.days
    df["month"] = df.pop("joined").dt.month
    df["is_pro"] = df.pop("plan").str.upper() == "PRO"
    df["odd_years"] = df["age"] % 2
    return df


@pytest.fixture(scope="module")
def prepared():
    X = customers()
    estimator = booster().fit(features(X), noise(len(X)))
    return estimator, treeport.convert(estimator, prepare=features, data=X)


@on(*QUICK_ENGINES)
def test_computed_columns_in_sql(prepared, database):
    query = treeport.to_sql(prepared[1], dialect=database.dialect, table="customers")
    assert_verifies(query, data=customers(), connection=database.connection)
    assert "dti" in str(query)


@pytest.mark.parametrize("export", [treeport.to_python, treeport.to_c, treeport.to_onnx])
def test_computed_columns_in_code(prepared, export):
    assert_verifies(export(prepared[1]), data=customers())


def test_the_export_reads_raw_columns_and_keeps_the_users_names(prepared):
    model = prepared[1]
    assert model.feature_names == ["age", "income", "debt", "plan", "joined", "seen"]
    code = str(treeport.to_python(model))
    assert "dti = _divide(debt, income)" in code
    assert "log_load_before_log = _divide(debt, age)" in code
    assert "_log(" not in code
    assert "Give joined, seen as dates" in code


def test_rules_define_a_computed_column_once():
    X = customers()[["debt", "income"]].dropna()
    step = FunctionTransformer(lambda df: df.assign(dti=df.debt / df.income))
    pipeline = make_pipeline(step, StandardScaler(), DecisionTreeClassifier(max_depth=1))
    rules = treeport.to_rules(pipeline.fit(X, X.debt / X.income > 0.4), data=X)
    assert str(rules).count("dti is debt / income") == 1
    assert_verifies(rules)


def test_steps_on_single_columns_fold_into_a_plain_forest():
    X = customers()[["id", "age", "plan"]]
    step = FunctionTransformer(
        lambda df: df.assign(age=np.log(df.age), plan=df.plan == "pro").drop(columns="id")
    )
    model = converted(make_pipeline(step, booster()).fit(X, noise(len(X))), data=X)
    assert isinstance(model, Forest)
    assert model.feature_names == ["age", "plan"]


def test_text_that_was_not_in_the_data_gets_no_answer(prepared):
    estimator, rows = prepared[0], customers()[:2].assign(plan=["pro", "Pro"])
    assert np.isnan(prepared[1].predict(rows)).tolist() == [False, True]
    export = treeport.to_python(prepared[1])
    assert any("no answer for a value of plan" in note for note in export.notes)
    assert treeport.verify(export, data=rows).mismatches == 1
    told = treeport.convert(
        estimator, prepare=features, data=customers(), categories={"plan": ["Pro"]}
    )
    np.testing.assert_allclose(told.predict(rows), estimator.predict(features(rows)))


def test_text_that_is_only_compared_or_looked_up_has_an_answer_for_every_value():
    encoder = LabelEncoder().fit(["basic", "plus", "other"])

    def codes(df):
        known = df.plan.apply(lambda plan: plan if plan in encoder.classes_ else "other")
        return df.assign(plan=encoder.transform(known) * df.age, has_cabin=df.cabin.notna())

    X, rows = customers(), customers(seed=1).assign(plan="gold")
    model = converted(pipeline := fitted(codes, X), data=X)
    np.testing.assert_allclose(model.predict(rows), pipeline.predict(rows))
    assert model.features[-1].categories == ("",)  # No cabin's name is in the export.


DECK = re.compile("[A-Z]")


def first_capital(text):
    try:
        return DECK.search(text).group()
    except (TypeError, AttributeError):
        return "none"


@pytest.mark.parametrize(
    "reads_text",
    [
        lambda plan: plan.map({"pro": "Pro"}).fillna(plan).apply(first_capital) == "P",
        lambda plan: plan.replace({"basic": 0, "plus": 1, "pro": 2}).astype(float),
        lambda plan: plan.replace({"basic": 0, "plus": 1, "pro": 2}),
    ],
)
def test_unseen_text_that_a_library_would_read_gets_no_answer(reads_text):
    X = customers()[["plan"]]
    pipeline = make_pipeline(FunctionTransformer(lambda df: df.apply(reads_text)), StandardScaler())
    pipeline = make_pipeline(pipeline, booster()).fit(X, X.plan == "pro")
    answers = treeport.convert(pipeline, data=X, check=False).predict([["pro"], ["2"], ["Prime"]])
    assert answers[0] == pytest.approx(pipeline.predict(X[X.plan == "pro"])[0])
    assert np.isnan(answers[1:]).all()


def test_keys_made_from_dates_have_an_answer_for_new_dates():
    def keys(df):
        month, quarter = df.joined.dt.strftime("%Y-%m"), df.joined.dt.to_period("Q")
        return df.assign(
            digits=df.joined.dt.strftime("%Y%m").astype(int),
            rate=month.map({"2020-02": 1, "2032-02": 1, "2021-07": 2}),
            holiday=df.joined.dt.strftime("%m-%d").isin(["01-01", "02-29", "12-25"]) * df.age,
            quarter=quarter.astype(str),
            quarters=quarter.astype("int64"),
            days=(df.joined - quarter.dt.start_time).dt.days,
            sale=quarter.map({pd.Period("2020Q1"): 0.5, pd.Period("2032Q1"): 0.5}),
            epoch=df.joined.astype("datetime64[ns]").astype("int64") // 10**9,
        )

    X = customers()[["joined", "age"]]
    rows = X.assign(joined=pd.date_range("2032-02-29 23:59:59", periods=600, freq="-40D"))
    pipeline = fitted(keys, X)
    np.testing.assert_allclose(assert_exact(pipeline, X).predict(rows), pipeline.predict(rows))


def test_text_that_seldom_repeats_draws_a_warning():
    X = customers().dropna(subset="cabin")
    pipeline = fitted(lambda df: df.assign(deck=df.cabin.str[0]), X)
    with pytest.warns(treeport.TreeportWarning, match=r'text of "cabin".*most new rows will get'):
        treeport.convert(pipeline, data=X)


def test_verify_finds_a_small_change_in_a_computed_column(prepared, tmp_path):
    estimator, path = prepared[0], tmp_path / "model.py"
    code = str(treeport.to_python(prepared[1]))
    options = {"prepare": features, "data": customers()}
    for old, new, is_right in [
        ("dti = _divide(debt, income)", "dti = _divide(debt, income)", True),
        ("dti = _divide(debt, income)", "dti = _divide(debt, income) * (1 + 1e-15)", False),
        (
            "dti = _divide(debt, income)",
            "dti = _divide(debt, income) if income else math.nan",
            False,
        ),
    ]:
        path.write_text(code.replace(old, new))
        assert treeport.verify(path, estimator, **options).ok == is_right


def test_prepare_goes_before_a_file_or_a_bare_booster(prepared, tmp_path):
    X, booster = customers(), prepared[0].booster_
    booster.save_model(tmp_path / "model.txt")
    loaded = treeport.load(tmp_path / "model.txt", prepare=features, data=X)
    np.testing.assert_allclose(loaded.predict(X), booster.predict(features(X)))
    report = treeport.verify(
        treeport.to_python(treeport.convert(booster, prepare=features, data=X))
    )
    assert report.ok
    assert lightgbm.__version__ in report.compared_with


def test_prepare_and_an_offset(prepared):
    X = customers().assign(prior=noise(600))
    model = treeport.convert(prepared[0], prepare=features, data=X, offset="prior")
    np.testing.assert_allclose(model.predict(X), prepared[0].predict(features(X)) + X.prior)
    assert_verifies(treeport.to_python(model), data=X)


def test_data_may_be_a_polars_frame_or_a_csv_file(tmp_path):
    X = customers()[["income", "debt", "age", "plan", "joined", "seen"]]
    pipeline = make_pipeline(FunctionTransformer(features), booster()).fit(X, noise(len(X)))
    model = treeport.convert(pipeline, data=pl.from_pandas(X))
    np.testing.assert_allclose(model.predict(pl.from_pandas(X)), pipeline.predict(X))
    X.to_csv(rows := tmp_path / "rows.csv", index=False)
    joblib.dump(pipeline, saved := tmp_path / "model.joblib")
    line = f"export {saved} --trust-pickle --data {rows} -o {tmp_path}/model.py --verify"
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "matches scikit-learn" in result.output
    assert "cannot take" not in result.output


def test_mistakes_in_the_arguments(prepared):
    estimator, X = prepared[0], customers()
    for options, message in [
        ({"prepare": features}, "Give them as data="),
        ({"prepare": "features", "data": X}, "prepare must be a function"),
        ({"prepare": features, "data": X.drop(columns="debt")}, "fail on the rows.*debt"),
        ({"prepare": features, "data": X[:0]}, "no rows"),
        ({"prepare": lambda df: df[["age"]], "data": X}, "takes 9 columns.*gives 1"),
    ]:
        with pytest.raises(treeport.TreeportError, match=message):
            treeport.convert(estimator, **options)


class Forgetful(BaseEstimator, TransformerMixin):
    """It changes its input and itself."""

    def fit(self, X, y=None):
        self.sizes_ = []
        return self

    def transform(self, X):
        self.sizes_.append(len(X))
        SIZES.append(len(X))
        X["load"] = X["debt"] / X["age"]
        return X


SIZES = []


def test_nothing_of_the_users_is_changed_and_only_a_sample_is_run():
    X = customers()[["debt", "age"]]
    pipeline = make_pipeline(Forgetful(), booster()).fit(X.copy(), noise(len(X)))
    many = pd.concat([X] * 300)
    before = pickle.dumps(pipeline[0]), many.copy(), dict(globals()), copy.copy(vars(pd))
    SIZES.clear()
    treeport.convert(pipeline, data=many)
    assert pickle.dumps(pipeline[0]) == before[0]
    pd.testing.assert_frame_equal(many, before[1])
    assert all(globals()[name] is value for name, value in before[2].items())
    assert all(vars(pd)[name] is value for name, value in before[3].items())
    assert max(SIZES) < 1000
