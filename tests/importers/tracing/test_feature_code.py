"""Feature code in the many ways that people write it."""

import datetime
import logging
import math
import re
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    LabelEncoder,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.utils.validation import check_array, check_is_fitted

from tests.importers.tracing.customers import PAID, assert_exact, customers, fitted
from treeport.api.sources import import_with_original
from treeport.roundtrip.oracles.registry import oracle_of

pytestmark = pytest.mark.filterwarnings("ignore")

CASES = {}
PLAN_PRICES = {"basic": 10, "plus": 25.5, "pro": 60}
REGIONS = pd.DataFrame(
    {"city": ["Oslo", "Lima", "Pune"], "region": ["north", "south", "south"], "rent": [9.5, 3, 2]}
)
HOLIDAYS = set(pd.date_range("2019-01-01", periods=60, freq="30D").date)
logger = logging.getLogger(__name__)


def case(step):
    CASES[step.__name__] = step
    return step


class Step(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        return self


# Arithmetic and masks


@case
def ratios_then_infinities_replaced(df):
    df = df.copy()
    df["cover"] = df["income"] / df["debt"]
    df["per_kid"] = df["balance"] / df["kids"]
    df.replace([np.inf, -np.inf], np.nan, inplace=True)
    df[["cover", "per_kid"]] = df[["cover", "per_kid"]].fillna(0)
    return df


@case
def operators_as_methods(df):
    return df.assign(
        a=df.debt.div(df.income).mul(100).round(1),
        b=df.paid_1.add(df.paid_2, fill_value=0),
        c=df.balance.rsub(1000).abs().pow(0.5),
        d=df.age.floordiv(10).mul(10),
        e=df.age.between(25, 40, inclusive="left") & df.debt.gt(0) & ~df.is_member,
        f=df.months % 12,
    )


@case
def assignments_through_masks(df):
    df = df.copy()
    df["band"] = 0
    df.loc[df["age"] > 30, "band"] = 1
    df.loc[(df["age"] > 50) & (df["kids"] == 0), "band"] = 2
    df.loc[df.balance < 0, "overdraft"] = -df.balance / df.income
    has_debt = df["debt"] > 0
    df.loc[has_debt, "log_debt"] = np.log(df.loc[has_debt, "debt"])
    df.loc[df.income.isnull(), ["paid_1", "paid_2"]] = -1
    df.loc[df["plan"].isin(["plus", "pro"]), "plan"] = "paid"
    df.loc[df[df.months < 3].index, "balance"] *= 2
    return df


@case
def chained_assign_with_lambdas(df):
    return (
        df.rename(columns=str.upper)
        .assign(NET=lambda d: d.INCOME - d.DEBT, SHARE=lambda d: (d.NET / d.INCOME).clip(-1, 1))
        .pipe(lambda d, power: d.assign(CURVE=d.SHARE**power), power=3)
        .filter(regex="NET|SHARE|CURVE")
    )


@case
def interactions_in_loops(df):
    out = pd.DataFrame(index=df.index)
    names = ["age", "debt", "score"]
    for k, first in enumerate(names):
        out[f"{first}_sq"] = df[first] ** 2
        for second in names[k + 1 :]:
            out[f"{first}_x_{second}"] = df[first] * df[second]
    return out


@case
def a_dict_of_columns(df):
    signed = np.sign(df.balance) * np.log1p(np.abs(df.balance))
    return pd.DataFrame({"signed": signed, "root": df.debt.values ** (1 / 3), "one": 1})


@case
def safe_division_in_numpy(df):
    a, b = df["balance"].to_numpy(), df["debt"].to_numpy()
    ratio = np.divide(a, b, out=np.zeros_like(a), where=b != 0)
    with np.errstate(all="ignore"):
        other = np.nan_to_num(df["income"].values / b, nan=0.0, posinf=1e6)
    return df.assign(ratio=ratio, other=other)


@case
def arrays_changed_in_place(df):
    X = np.array(df[["age", "income", "balance"]], dtype=float)
    X[:, 0] /= 10
    X[np.isnan(X)] = -1
    X[X[:, 2] < 0, 2] = 0
    out = np.zeros((X.shape[0], 4))
    out[:, :3] = X
    out[:, 3] = X[:, 1] - X[:, 2]
    age, income, *_ = out.T
    return np.hstack([out, (income / age).reshape(-1, 1), age[:, np.newaxis] ** 2])


@case
def narrow_types(df):
    small = df[["age", "kids"]].astype("int8")
    return df.assign(
        wraps=small.age * small.kids,
        single=df.score / 3 + df.score * 0.1,
        mixed=df.score * df.debt,
        high=df.score > 700.1,
        cast=(df.debt / 7).astype(np.float32),
        whole=(df.balance / 100).astype(int),
    )


@case
def nullable_types(df):
    kids = df["kids"].astype("Int64")
    paid = df["paid_1"].astype("Float64")
    return df.assign(a=(kids * paid).astype(float), b=(paid > 40).fillna(False).astype(int))


@case
def whole_frames_at_once(df):
    paid = df[PAID]
    shares = paid.div(paid.sum(axis=1), axis=0).add_suffix("_share")
    flags = paid.isnull().astype(int).add_prefix("no_")
    capped = paid.where(paid < 80, 80).mask(paid == 0).rename(columns=lambda name: name + "_cap")
    return pd.concat([shares, flags, capped, np.sqrt(paid).add_suffix("_root")], axis=1)


@case
def summaries_of_a_row(df):
    paid = df[PAID]
    return df.assign(
        middle=paid.median(axis=1),
        spread=paid.max(axis=1) - paid.min(axis=1),
        variance=paid.var(axis="columns"),
        known=paid.count(axis=1),
        kinds=paid.nunique(axis=1),
        best=paid.fillna(0).idxmax(axis=1),
        every=(paid > 10).all(axis=1),
        product=paid.prod(axis=1),
        gaps=df.isnull().sum(axis=1),
    )


@case
def summaries_in_numpy(df):
    paid = df[PAID].values
    return df.assign(
        a=np.nanmean(paid, axis=1),
        b=paid.std(axis=1),
        c=np.linalg.norm(df[["lat", "lon"]].values, axis=1),
        d=np.nan_to_num(paid) @ np.array([0.5, 0.3, 0.2]),
        e=np.mean([df.lat, df.lon], axis=0),
        f=sum(df[name] for name in PAID),
        g=np.nan_to_num(paid).argmax(axis=1),
        h=np.maximum.reduce([df.paid_1, df.paid_2]),
    )


@case
def neighbours_in_a_row(df):
    paid = df[PAID]
    return df.assign(
        latest=paid.ffill(axis=1).iloc[:, -1],
        trend=paid.diff(axis=1).mean(axis=1),
        so_far=paid.cumsum(axis=1)["paid_2"],
        peak=paid.cummax(axis=1)["paid_3"],
        ratio=np.apply_along_axis(lambda row: row[0] / row[1], 1, df[["debt", "age"]].values),
        curve=np.polyval([0.5, -2, 3], df.lat),
    )


@case
def a_sum_of_many_columns(df):
    numbers = df.drop(columns="id").select_dtypes("number")
    return df.assign(total=numbers.sum(axis=1), both=numbers.agg(["min", "max"], axis=1)["min"])


@case
def special_functions(df):
    return df.assign(
        a=special.boxcox1p(df.debt, 0.15),
        b=stats.yeojohnson(df.balance, lmbda=0.7),
        c=np.tanh(df.balance / 1000) + np.exp(-df.age / 50),
        d=np.arctan2(df.lat - 40, df.lon + 80),
        e=np.hypot(df.lat - 40, df.lon + 80),
        f=np.interp(df.age, [18, 40, 80], [0, 1, 0.5]),
        g=df.debt * 1.01**df.months,
    )


@case
def expressions_as_text(df):
    df = df.eval("net = income - debt").assign(load=df.eval("`debt` / (age + 1)"), flag=0)
    df.loc[df.query("30 < age <= 60 & not is_member or plan in ['a & b', 'pro']").index, "flag"] = 1
    least = 2  # noqa: F841
    df.loc[df.query("kids >= @least").index, "flag"] = 2
    df.loc[np.where(df.balance < 0)[0], "flag"] = 3
    return df.assign(rest=df.eval("debt - @least * age"), most=eval("np.max")(df[PAID], axis=1))


@case
def numpy_writes_in_place(df):
    X = df[["income", "balance"]].to_numpy(copy=True)
    np.nan_to_num(X, copy=False)
    np.clip(X, 0, None, out=X)
    np.putmask(X, X > 5e4, -1)
    return np.c_[X, np.diff(X), np.cumsum(X, axis=1)[:, 1], np.ptp(X, axis=1)]


@case
def distances_to_fixed_points(df):
    places, centres = df[["lat", "lon"]].to_numpy(), np.array([[40, -80], [38, -75], [44, -72]])
    offsets = places[:, np.newaxis] - centres
    nearest = (offsets**2).sum(axis=-1).argmin(axis=1)
    return np.c_[np.linalg.norm(offsets, axis=2), nearest, rbf_kernel(places, centres, gamma=0.1)]


@case
def cents(df):
    return df.assign(cents=df["debt"] - df["debt"].astype(int))


@case
def integers_alone(df):
    return df.assign(twice=df["age"] * 2, odd_months=divmod(df["months"], 12)[1])


@case
def checks_and_logging(df):
    assert isinstance(df, pd.DataFrame), "a frame is needed"
    if df.empty or len(df) == 0:
        return df
    if missing := {"age", "debt"} - set(df.columns):
        raise ValueError(f"missing columns: {missing}")
    assert (df["age"] >= 0).all(), "negative age"
    assert df["age"].max() < 150
    if len(df) > 5000:
        print(f"{datetime.datetime.now()}: this may take a while")
    if df["debt"].isna().any():
        raise ValueError(f"{df['debt'].isna().sum()} rows lack debt")
    logger.warning("mean age %.1f", df["age"].mean())
    print(df.head(), df["plan"].value_counts(), f"{df.debt.mean():.2f}")
    if unknown := set(df["plan"].unique()) - set(PLAN_PRICES):
        raise ValueError(f"unknown plans: {unknown}")
    print("mean debt:", int(df["debt"].mean()))
    df = df.copy()
    if not pd.api.types.is_numeric_dtype(df["charges"]) and isinstance(df.charges.iloc[0], str):
        df["charges"] = pd.to_numeric(df["charges"], errors="coerce")
    df.update(df[["paid_1"]].fillna(7))
    for name in df.columns[df.isnull().any()]:
        if df[name].dtype == "float64":
            df[name] = df[name].fillna(-1)
    if df["city"].isnull().sum() > 0:
        df["city"] = df["city"].fillna("none")
    return df


@case
def columns_moved_about(df):
    df = df.set_index("id").reset_index(drop=True)
    df.columns = [name.strip().title() for name in df.columns]
    debt = df.pop("Debt")
    del df["Cabin"]
    df.insert(2, "Half", debt / 2)
    df.drop(["Joined", "Seen", "Born"], axis=1, inplace=True)
    df.Age = df.Age + 1
    return df.iloc[:, :6].loc[:, "Age":].sort_index(axis=1)


# Bins, text and tables


@case
def bins_of_every_kind(df):
    return df.assign(
        a=pd.cut(df.age, bins=[0, 25, 45, 65, np.inf], labels=False),
        b=pd.cut(df.balance, [-np.inf, 0, 1000, np.inf], labels=["red", "low", "high"]),
        c=pd.cut(df.score, [300, 580, 670, 850], right=False).cat.codes,
        d=np.digitize(df.debt, [1, 5000, 20000]),
        e=pd.cut(df.months, range(0, 49, 12), include_lowest=True, labels=[1, 2, 3, 4]).astype(
            float
        ),
        f=pd.cut(df.income, [0, 3e4, 6e4]).astype(str),
    )


@case
def maps_and_replacements(df):
    df = df.copy()
    df["price"] = df["plan"].map(PLAN_PRICES) * df["months"]
    df["autopay"] = df["autopay"].replace({"Yes": 1, "No": 0, "No account": 0}).astype(int)
    df["family"] = df["kids"].map({0: "none", 1: "small", 2: "small"}).fillna("large")
    df["rank"] = df["city"].map(defaultdict(lambda: -1, Oslo=1, Lima=2))
    df["member"] = df["is_member"].map({True: "yes", False: "no"})
    df["listed"] = df["plan"].map(PLAN_PRICES.get)
    return df.replace({"paid_1": {0: np.nan}, "plan": {"pro": "plus"}})


@case
def text_methods(df):
    city = df["city"].str.strip().str.title()
    return df.assign(
        city=city.fillna("Unknown"),
        term=df["term"].str.extract(r"(\d+)", expand=False).astype(int),
        term_too=df["term"].str.replace(" months", "").astype(float),
        has_o=df["city"].str.contains("o", case=False, na=False),
        length=df["plan"].str.len(),
        first=df["autopay"].str.split().str[0],
        pair=df["plan"] + "_" + df["autopay"],
    )


@case
def a_gap_in_text_that_is_never_missing(df):
    return df.assign(a=np.where(df["plan"].str.startswith("p"), df["debt"], 0))


@case
def open_ended_text(df):
    return df.assign(has_cabin=df["cabin"].notna().astype(int), deck=df["cabin"].str[0].fillna("U"))


@case
def numbers_as_text(df):
    return df.assign(kids=df["kids"].astype(str), both=df["plan"] + df["kids"].astype(str))


@case
def blanks_as_zero(df):
    return df.assign(per_month=df["charges"].replace(" ", 0).astype(float) / (df["months"] + 1))


@case
def blanks_stripped(df):
    return df.assign(charges=pd.to_numeric(df["charges"].str.strip(), errors="coerce").fillna(0))


@case
def blanks_by_pattern(df):
    df = df[["charges", "plan"]].replace(r"^\s*$", np.nan, regex=True)
    return df.astype({"charges": "float32"})


@case
def parsed_and_tested_as_text(df):
    return df.assign(blank=df["charges"] == " ", x=pd.to_numeric(df["charges"], errors="coerce"))


@case
def dummies_with_fixed_columns(df):
    wanted = ["plan_plus", "plan_pro", "plan_gold", "city_Oslo", "city_nan", "kids_1"]
    dummies = pd.get_dummies(df, columns=["plan", "kids"]).join(
        pd.get_dummies(df["city"], prefix="city", dummy_na=True)
    )
    return dummies.reindex(columns=wanted, fill_value=0).astype(int)


@case
def dummies_as_they_come(df):
    return pd.get_dummies(df[["plan", "city", "debt"]], drop_first=True, dtype=float)


@case
def fixed_categories(df):
    plan = pd.Categorical(df["plan"], categories=["basic", "plus", "pro"], ordered=True)
    city = df["city"].astype("category").cat.add_categories("none").fillna("none")
    return df.assign(level=plan.codes, is_paid=plan > "basic", city=city)


@case
def joins_with_a_table(df):
    df = df.merge(REGIONS, on="city", how="left")
    df = df.join(pd.Series(PLAN_PRICES, name="price"), on="plan")
    df["rent_share"] = df["rent"] / df["income"]
    return df


@case
def tables_indexed_by_a_column(df):
    prices, steps = pd.Series(PLAN_PRICES), np.array([0.5, 2, 1.25])
    return df.assign(
        a=prices.reindex(df["plan"]).to_numpy() * df.months,
        b=prices.loc[df["plan"]].values,
        c=steps[np.digitize(df.age, [30, 60])],
    )


@case
def tables_of_flags_and_bands(df):
    bands = pd.Series([0.5, 2, 1], pd.IntervalIndex.from_breaks([0, 3e3, 2e4, np.inf]))
    return df.assign(
        is_paid=df["plan"].map({"basic": False, "plus": True, "pro": True}),
        weight=df["debt"].map(bands),
        kinds=df[["plan", "autopay"]].replace("No", "basic").nunique(axis=1),
        same_month=df["joined"].dt.strftime("%Y%m") == df["joined"].dt.strftime("%G%m"),
    )


@case
def numbers_as_text_with_gaps(df):
    return df.assign(load=pd.to_numeric(df["income_text"], errors="coerce") / df["age"])


# Dates


@case
def dates_as_text_or_digits(df):
    return df.assign(
        hour=pd.to_datetime(df["seen_text"]).dt.hour,
        weekday=pd.to_datetime(df["joined_digits"], format="%Y%m%d").dt.dayofweek,
        month=pd.to_datetime(df["joined_digits"].astype(str)).dt.month,
    )


@case
def pythons_own_dates(df):
    waits = df["seen"].dt.date - df["joined"].dt.date
    return df.assign(
        wait=waits.apply(lambda wait: wait.days if pd.notna(wait) else -1),
        holiday=df["joined"].apply(lambda time: time.date() in HOLIDAYS),
        month=df.set_index("joined").index.month,
    )


@case
def calendar_parts(df):
    when = df["seen"].dt
    return df.assign(
        quarter=when.quarter,
        year=pd.DatetimeIndex(df["joined"]).year,
        week=when.isocalendar().week.astype(float),
        day_of_year=when.dayofyear,
        month_end=when.is_month_end.astype(int),
        name=when.day_name(),
        month=df["joined"].dt.strftime("%b"),
        night=(when.hour >= 22) | (when.hour < 6),
        minutes=when.hour * 60 + when.minute,
        wave=np.cos(2 * np.pi * when.month / 12),
        months=df["joined"].dt.year * 12 + df["joined"].dt.month,
    )


@case
def differences_of_dates(df):
    today = pd.Timestamp("2025-06-30")
    born = pd.to_datetime(df["born"], format="%d/%m/%Y")
    return df.assign(
        years=(today - born).dt.days // 365,
        hours=(df["seen"] - df["joined"]).dt.total_seconds() / 3600,
        weeks=(df["seen"] - df["joined"]) / np.timedelta64(1, "W"),
        recent=df["joined"] >= "2022-03-01",
        due=(df["joined"] + pd.to_timedelta(df["months"] * 30, unit="D")).dt.dayofweek,
        idle=(
            datetime.datetime(2026, 1, 1) - df["seen"].fillna(df["joined"]).dt.normalize()
        ).dt.days,
        holiday=df["joined"].isin(pd.to_datetime(["2020-01-01", "2021-12-25"])),
        epoch=df["joined"].astype("datetime64[s]").astype("int64") // 86400,
        late=df["seen"] > df["joined"] + datetime.timedelta(days=100),
    )


@case
def steps_of_the_calendar(df):
    return df.assign(
        a=(df["joined"] + pd.DateOffset(months=13) - df["joined"]).dt.days,
        b=(df["joined"] + pd.offsets.MonthEnd(0) - df["joined"]).dt.days,
        c=(df["seen"] - df["seen"].dt.to_period("M").dt.start_time).dt.days,
        d=(df[["joined", "seen"]].max(axis=1) - df["joined"]).dt.days,
    )


@case
def dates_one_at_a_time(df):
    return df.assign(
        weekend=df["joined"].apply(lambda day: 1 if day.weekday() >= 5 else 0),
        season=df["joined"].dt.month.map(lambda m: "winter" if m in (12, 1, 2) else "other"),
        ordinal=df["joined"].map(pd.Timestamp.toordinal),
        gap=df.apply(lambda row: (row["seen"] - row["joined"]).days, axis=1),
    )


# One row at a time


def age_group(age, limits=(25, 45, 65)):
    for number, limit in enumerate(limits):
        if age < limit:
            return f"group {number}"
    return "senior"


def risk_points(row):
    points = 0
    if row["debt"] > 0.4 * row["income"]:
        points += 2
    if row.plan == "basic" and not row.is_member:
        points += 1
    elif row["city"] in ["Oslo", "Lima"]:
        points -= 1
    if pd.isnull(row["paid_1"]):
        return -1
    return max(points, 0) + min(row["kids"], 2)


@case
def functions_of_a_cell(df):
    return df.assign(
        a=df["age"].apply(age_group),
        b=df["age"].apply(partial(age_group, limits=[30])),
        c=df["debt"].apply(lambda x: math.log(x + 1)),
        d=df["balance"].map(lambda x: round(x / 7, 1)),
        e=df["plan"].apply(lambda p: 1 if p == "pro" else 0),
        f=df["city"].apply(lambda c: c.strip().lower() if isinstance(c, str) else "none"),
        g=df["term"].apply(lambda t: int(re.search(r"\d+", t).group())),
        h=df["income"].apply(lambda x: x if 2e4 <= x <= 9e4 else np.nan),
        i=df["plan"].apply(len),
    )


@case
def functions_of_a_row(df):
    df = df.copy()
    df["points"] = df.apply(risk_points, axis=1)
    df[["low", "high"]] = df.apply(lambda r: pd.Series([r.debt / 2, r.debt * r.age]), axis=1)
    df["total"] = df[PAID].apply(lambda row: row.sum(), axis=1)
    df["price"] = df.apply(lambda row: PLAN_PRICES.get(row["plan"], 0) * row.get("months"), axis=1)
    return df


@case
def functions_of_several_cells(df):
    df["most"] = df[PAID].apply(np.nanmax, axis=1)
    df["larger"] = df["debt"].combine(df["balance"], max)
    return df


def divided(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 0.0


@case
def errors_that_are_caught(df):
    return df.assign(a=df.apply(lambda row: divided(row["balance"], row["debt"]), axis=1))


@case
def comprehensions(df):
    df = df.copy()
    df["a"] = [1 if age > 40 else 0 for age in df["age"]]
    df["b"] = [d / m if m else d for d, m in zip(df["debt"], df["months"], strict=True)]
    df["c"] = ["paid" if plan != "basic" else "free" for plan in df["plan"].values]
    df["d"] = np.vectorize(lambda x, y: x * 0.5 if y > 30 else x * 1.0)(df["debt"], df["age"])
    df[["e", "f"]] = df[["lat", "lon"]].map(lambda x: abs(x) % 5)
    return df


@case
def loops_that_collect(df):
    loads = []
    with np.errstate(all="ignore"):
        for _, row in df.iterrows():
            if row["kids"] > 0:
                loads.append(row["debt"] / row["kids"])
            else:
                loads.append(0)
    return df.assign(load=loads, old=[row.age > 60 for row in df.itertuples()])


@case
def loops_that_assign(df):
    df = df.copy()
    df["flag"] = 0
    for index, row in df.iterrows():
        if row["balance"] < 0 and row["plan"] == "pro":
            df.loc[index, "flag"] = 1
    for i in range(len(df)):
        df.at[i, "per_year"] = df["debt"].iloc[i] / df.loc[i, "age"]
    return df


# Classes, and what they have fitted


@case
class GroupStatistics(Step):
    def fit(self, X, y=None):
        self.medians_ = X.groupby("plan")["income"].median()
        self.table_ = X.groupby(["plan", "autopay"], as_index=False).agg(usual=("debt", "mean"))
        self.by_pair_ = X.groupby(["plan", "kids"])["balance"].mean().to_dict()
        self.common_ = X["city"].value_counts().nlargest(3).index
        return self

    def transform(self, X, y=None):
        check_is_fitted(self)
        X = pd.merge(X, self.table_, how="left", on=["plan", "autopay"])
        X["income"] = X["income"].fillna(X["plan"].map(self.medians_))
        X["above_usual"] = X["debt"] - X["usual"]
        X["pair"] = X.apply(lambda r: self.by_pair_.get((r["plan"], r["kids"]), 0), axis=1)
        X["city"] = np.where(X["city"].isin(self.common_), X["city"], "Other")
        return X


@case
class TablesWithSeveralKeys(Step):
    def fit(self, X, y=None):
        self.usual_ = X.groupby(["plan", "kids"])["debt"].mean()
        return self

    def _of_row(self, row):
        key = row["plan"], row["kids"]
        return self.usual_.loc[key] if key in self.usual_.index else 0

    def transform(self, X):
        keys = ["plan", "kids"]
        return X.assign(
            a=X.set_index(keys).index.map(self.usual_).fillna(0) / X["age"],
            b=self.usual_.reindex(pd.MultiIndex.from_frame(X[keys])).to_numpy(),
            c=X[keys].apply(tuple, axis=1).map(self.usual_) - X["debt"],
            d=X.apply(self._of_row, axis=1) * X["lat"],
        )


@case
class TablesFilteredForEachRow(Step):
    def fit(self, X, y=None):
        self.grid_ = X.pivot_table("debt", index="plan", columns="kids")
        self.flat_ = X.groupby("kids", as_index=False)["debt"].median()
        self.limits_ = np.array([30, 45, 60])
        return self

    def transform(self, X):
        flat = self.flat_
        return X.assign(
            a=X.apply(lambda row: self.grid_.loc[row.plan, row.kids], axis=1),
            b=X.kids.apply(lambda kids: flat.loc[flat.kids == kids, "debt"].sum()),
            c=X.age.apply(lambda age: (age >= self.limits_).sum()),
            d=X.months.apply(lambda months: datetime.timedelta(hours=months).days),
            e=X.paid_1.apply(lambda paid: -1 if str(paid) == "nan" else paid),
        )


@case
class AnEncoderForEachColumn(Step):
    def fit(self, X, y=None):
        self.encoders_ = defaultdict(LabelEncoder)
        X[["plan", "autopay"]].apply(lambda own: self.encoders_[own.name].fit(own))
        self.shares_ = X["kids"].value_counts(normalize=True)
        self.debts_ = np.sort(X["debt"].to_numpy()[:20])
        self.layout_ = pd.get_dummies(X[["term"]]).head(0)
        return self

    def transform(self, X):
        codes = X[["plan", "autopay"]].apply(lambda own: self.encoders_[own.name].transform(own))
        _, terms = self.layout_.align(pd.get_dummies(X[["term"]]), "left", axis=1, fill_value=0)
        return codes.join(terms).assign(
            share=X["kids"].apply(lambda kids: self.shares_.get(kids, 0)),
            rank=self.debts_.searchsorted(X["debt"]),
        )


@case
class OutliersAndScales(Step):
    def fit(self, X, y=None):
        numbers = X[["income", "debt", "balance"]]
        self.mean, self.std = numbers.mean(), numbers.std()
        self.bounds = {name: np.nanpercentile(own, [5, 95]) for name, own in numbers.items()}
        self.edges = pd.qcut(X["score"], 5, retbins=True)[1]
        return self

    def _capped(self, column):
        low, high = self.bounds[column.name]
        return np.where(column > high, high, np.where(column < low, low, column))

    @staticmethod
    def _is_far(z):
        return (z.abs() > 2).any(axis=1)

    def transform(self, X):
        z = (X[self.mean.index] - self.mean) / self.std
        out = X[list(self.bounds)].apply(self._capped)
        out["far"] = self._is_far(z)
        out["fifth"] = pd.cut(X["score"], self.edges, labels=False, include_lowest=True)
        self.columns_out_ = out.columns
        return out


@case
class EstimatorsInside(Step):
    def fit(self, X, y=None):
        self.imputer = SimpleImputer(strategy="median").fit(X[PAID])
        self.scaler = MinMaxScaler().fit(self.imputer.transform(X[PAID]))
        self.encoder = OneHotEncoder(handle_unknown="ignore").fit(X[["plan"]])
        self.places = KMeans(4, n_init=1, random_state=0).fit(X[["lat", "lon"]])
        self.pca = PCA(1).fit(X[["age", "debt"]])
        return self

    def transform(self, X):
        X = X.copy()
        X[PAID] = self.scaler.transform(self.imputer.transform(X[PAID]))
        X[self.encoder.get_feature_names_out()] = self.encoder.transform(X[["plan"]]).toarray()
        X["place"] = self.places.predict(X[["lat", "lon"]])
        X["to_centre"] = self.places.transform(X[["lat", "lon"]]).min(axis=1)
        X["component"] = self.pca.transform(X[["age", "debt"]])
        return X


@case
class ModelsInside(Step):
    def fit(self, X, y=None):
        known = X.dropna(subset="income")
        self.filler = RandomForestRegressor(2, max_depth=3, random_state=0)
        self.filler.fit(known[["age", "debt"]], known["income"])
        self.trend = LinearRegression().fit(X[["age"]], X["debt"])
        self.detector = IsolationForest(n_estimators=2, max_samples=16, random_state=0)
        self.detector.fit(X[["balance", "debt"]])
        return self

    def transform(self, X):
        X = X.copy()
        gaps = X["income"].isna()
        if gaps.any():
            X.loc[gaps, "income"] = self.filler.predict(X.loc[gaps, ["age", "debt"]])
        X["residual"] = X["debt"] - self.trend.predict(X[["age"]])
        X["oddness"] = self.detector.decision_function(X[["balance", "debt"]])
        return X


@case
class ASubclassOfAScaler(StandardScaler):
    def fit(self, X, y=None):
        return super().fit(X[["age", "debt"]])

    def transform(self, X):
        z = super().transform(X[["age", "debt"]])
        return np.c_[z, z[:, 0] * z[:, 1]]


@case
class WithoutScikitLearnsBases:
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        import numpy

        A = check_array(X[["age", "debt", "balance"]], dtype=numpy.float64)
        return numpy.concatenate([A[:, [1]] / A[:, [0]], numpy.abs(A[:, 2:])], axis=1)


@pytest.mark.parametrize("name", CASES)
def test_feature_code_exports_exactly(name):
    step, X = CASES[name], customers()
    if name in ("numbers_as_text_with_gaps", "dates_as_text_or_digits"):
        X["income_text"] = X["income"].map("{:.2f}".format, na_action="ignore")
        X["seen_text"] = X["seen"].dt.strftime("%Y-%m-%d %H:%M:%S")
        X["joined_digits"] = X["joined"].dt.strftime("%Y%m%d").astype(int)
    assert_exact(fitted(step() if isinstance(step, type) else step, X), X)


def test_a_probe_with_an_undefined_cast_is_left_out_even_if_the_cast_was_folded():
    def hundreds(df):
        return df[["debt"]].assign(whole=(df.balance / 100).astype(int))

    X = customers()[["debt", "balance"]].dropna()
    pipeline = make_pipeline(FunctionTransformer(hundreds), RandomForestRegressor(3, max_depth=3))
    model, source = import_with_original(pipeline.fit(X, X.balance), X)
    rows = model.read(X[:4].assign(balance=[1e300, 5.0, -1e22, 1e20]))
    assert oracle_of(source, model).accepts(rows).tolist() == [False, True, False, True]


def test_times_in_text_may_have_offsets_from_utc():
    texts = [f"2024-03-01 {hour:02}:30:00{('+02:00', '-05:30')[hour % 2]}" for hour in range(24)]
    X = pd.DataFrame({"sent": [*texts, ""] * 4})

    def hour_in_utc(df):
        return pd.DataFrame({"hour": pd.to_datetime(df.sent, utc=True, errors="coerce").dt.hour})

    pipeline = fitted(hour_in_utc, X)
    later = pd.DataFrame({"sent": ["2031-07-09 01:15:00+09:00", ""]})
    assert assert_exact(pipeline, X).predict(later).tolist() == pipeline.predict(later).tolist()
