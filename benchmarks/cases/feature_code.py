"""Users' own feature code, in the styles that people publish.

Each function in PER_ROW gives a fitted Pipeline, whose model gets only the computed columns.
"""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder, StandardScaler

from cases.pipelines import book, lgbm, rf, xgb

PER_ROW = {}


def per_row(f):
    PER_ROW[f.__name__] = f
    return f


def data():
    """`book`, with text, time, place and yes or no columns that say something about default."""
    d, r = book(), np.random.default_rng(7)
    n, bad = len(d), d["default"].to_numpy() == 1

    def draw(values, if_good, if_bad):
        return np.where(bad, r.choice(values, n, p=if_bad), r.choice(values, n, p=if_good))

    for c in ["autopay", "paperless", "insured"]:
        d[c] = draw(["Y", "N"], [0.6, 0.4], [0.35, 0.65])
    for c in ["late_q1", "late_q2", "late_q3"]:
        d[c] = np.where(r.random(n) < 0.06, np.nan, r.poisson(0.6 + 0.7 * bad))
    hour = np.where(bad & (r.random(n) < 0.3), r.integers(0, 6, n), r.integers(0, 24, n))
    sent = d.applied_at + pd.to_timedelta(hour * 3600 + r.integers(0, 3600, n), unit="s")
    d["sent_text"] = sent.dt.strftime("%Y-%m-%d %H:%M:%S")
    d["opened_at"] = sent - pd.to_timedelta(
        (r.exponential(np.where(bad, 2e5, 6e5))).astype(int), unit="s"
    )
    d["lat"], d["lon"] = (
        (41 + r.normal(0, 1 + 0.5 * bad)).round(4),
        (-87 + r.normal(0, 1 + 0.5 * bad)).round(4),
    )
    d["desk"] = [
        f"{a}-{b}-{c}"
        for a, b, c in zip(
            draw(list("NSEW"), [0.25] * 4, [0.5, 0.2, 0.2, 0.1]),
            r.integers(1, 300, n) + 60 * bad,
            draw(["web", "shop"], [0.5, 0.5], [0.75, 0.25]),
            strict=False,
        )
    ]
    d.loc[r.random(n) < 0.04, "desk"] = np.nan
    d["signer"] = [
        f"{a} ({b}) {c}"
        for a, b, c in zip(
            r.choice(["Ana", "Bo", "Chidi", "Dmitri"], n),
            draw(["owner", "agent", "heir", "clerk"], [0.6, 0.2, 0.1, 0.1], [0.3, 0.5, 0.1, 0.1]),
            draw(["Ltd", "LLC", "and sons", "LTD"], [0.3, 0.3, 0.3, 0.1], [0.1, 0.3, 0.55, 0.05]),
            strict=False,
        )
    ]
    d["sector"] = draw(
        [11, 23, 44, 72], [0.3, 0.3, 0.3, 0.1], [0.15, 0.25, 0.25, 0.35]
    ) * 1000 + r.integers(0, 1000, n)
    return d


def build(step, inputs, num, cat=(), model=lgbm, before=()):
    d = data()
    if not hasattr(step, "transform"):
        step = FunctionTransformer(step)
    parts = [("num", "passthrough", list(num))]
    if cat:
        parts.append(
            ("cat", OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(cat))
        )
    X = d[inputs]
    return Pipeline(
        [*before, ("features", step), ("pick", ColumnTransformer(parts)), ("model", model())]
    ).fit(X, d["default"]), X


class Stateless(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        return self


# Arithmetic, comparisons, masks, plumbing
class GuardedRatios(Stateless):
    def transform(self, X):
        out = X.copy()
        out["debt_per_year"] = np.round(out["debt"] / np.maximum(out["emp_years"], 1), 2)
        out["loan_per_use"] = out["loan_amount"] / (out["utilization"] + 1e-6)
        out["score_per_slip"] = out["fico"] / out["delinq_2y"].clip(lower=1)
        out["strain"] = out["utilization"] ** 2 * np.sqrt(out["debt"])
        for name in ("debt", "income"):
            out[f"ln_{name}"] = np.log(out[name].clip(lower=1))
        return out


@per_row
def guarded_ratios():
    return build(
        GuardedRatios(),
        ["debt", "income", "emp_years", "loan_amount", "utilization", "fico", "delinq_2y"],
        ["debt_per_year", "loan_per_use", "score_per_slip", "strain", "ln_debt", "ln_income"],
        model=xgb,
    )


class WhateverIsThere(Stateless):
    def __init__(self, flags=True):
        self.flags = flags

    def transform(self, X):
        if not isinstance(X, pd.DataFrame):
            raise TypeError("a DataFrame is needed")
        df = X.copy()
        if {"debt", "loan_amount", "income"}.issubset(df.columns):
            df["burden"] = (df["debt"] + df["loan_amount"]) / df["income"]
        if "bonus" in df:
            df["burden"] -= df["bonus"]
        if self.flags and all(c in df.columns for c in ("autopay", "paperless")):
            df["hands_off"] = (df["autopay"].eq("Y") | df["paperless"].eq("Y")).astype(np.int8)
        df["gap_to_prime"] = (df.get("prime_score", 760) - df["fico"]).abs()
        return df.drop(columns=[c for c in ("loan_id", "notes") if c in df.columns])


@per_row
def optional_columns():
    return build(
        WhateverIsThere(),
        ["loan_id", "debt", "loan_amount", "income", "autopay", "paperless", "fico"],
        ["burden", "hands_off", "gap_to_prime"],
    )


LATE = ["late_q1", "late_q2", "late_q3"]


class RowSummaries(Stateless):
    def transform(self, X):
        X = pd.DataFrame(X).copy()
        X["late_total"] = X[LATE].clip(upper=3).sum(axis=1)
        X["late_mean"] = X[LATE].mean(axis=1)
        X["late_spread"] = X[LATE].std(axis=1)
        X["late_worst"] = X[[c for c in X.columns if c.startswith("late_q")]].max(axis=1)
        X["ever_bad"] = (X[LATE] >= 3).any(axis=1).astype(int)
        X["unreported"] = X[LATE].isna().sum(axis=1)
        X["extras"] = (X[["autopay", "paperless", "insured"]] == "Y").sum(axis=1)
        return X


@per_row
def row_summaries():
    return build(
        RowSummaries(),
        [*LATE, "autopay", "paperless", "insured"],
        [
            "late_total",
            "late_mean",
            "late_spread",
            "late_worst",
            "ever_bad",
            "unreported",
            "extras",
        ],
        model=rf,
    )


def vector_branches(df):
    df = df.copy()
    df["debt_per_year"] = np.where(df["emp_years"] > 0, df["debt"] / df["emp_years"], 0)
    df["tier"] = np.select(
        [df["fico"] >= 740, df["fico"] >= 660, df["fico"].notna()],
        ["top", "mid", "low"],
        default="none",
    )
    steps = np.ceil(df["utilization"] / 0.15)
    df.insert(0, "use_step", steps.where(steps < 5, 5.0))
    df["odd_lot"] = df["loan_amount"] % 2000 // 500
    return df


@per_row
def where_select():
    return build(
        vector_branches,
        ["emp_years", "debt", "fico", "utilization", "loan_amount"],
        ["debt_per_year", "use_step", "odd_lot"],
        ["tier"],
        rf,
    )


def by_position(A, with_gap=True):
    extra = [A[:, 0] / A[:, 1], A[:, 2] * A[:, 3]]
    if with_gap:
        extra.append(np.abs(A[:, 0] - A[:, 2]))
    return np.c_[A, np.column_stack(extra)]


@per_row
def numpy_positions():
    return build(
        FunctionTransformer(by_position, validate=True, kw_args={"with_gap": True}),
        ["debt", "income", "loan_amount", "utilization"],
        [4, 5, 6],
        model=rf,
        before=[("impute", SimpleImputer())],
    )


class WrapsAScaler(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        self.columns_ = X.select_dtypes(include=np.number).columns.tolist()
        self.scaler_ = StandardScaler().fit(X[self.columns_])
        return self

    def transform(self, X):
        X = X.copy() if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=self.columns_)
        z = pd.DataFrame(
            self.scaler_.transform(X[self.columns_]),
            columns=["z_" + c for c in self.columns_],
            index=X.index,
        )
        X = X.join(z)
        X["risk_index"] = 0.6 * X["z_utilization"] - 0.4 * X["z_fico"]
        X["squashed"] = 1 / (1 + np.exp(-X["z_debt"]))
        return X.astype("float32")


@per_row
def inner_scaler():
    return build(
        WrapsAScaler(), ["utilization", "fico", "debt"], ["risk_index", "squashed"], model=xgb
    )


# Dates
def _great_circle(lat, lon, lat0=41.0, lon0=-87.0):
    p, p0 = np.radians(lat), np.radians(lat0)
    h = np.sin((p - p0) / 2) ** 2 + np.cos(p) * np.cos(p0) * np.sin(np.radians(lon - lon0) / 2) ** 2
    return 12742 * np.arcsin(np.sqrt(h))


def clock_and_map(df):
    df = df.copy()
    when = pd.to_datetime(df["sent_text"], errors="coerce")
    df["hour"], df["weekday"], df["year"], df["day"] = (
        when.dt.hour,
        when.dt.dayofweek,
        when.dt.year,
        when.dt.day,
    )
    df["weekend"] = df["weekday"].isin([5, 6]).astype(int)
    df["hour_sin"] = np.sin(2 * np.pi * df["hour"] / 24)
    df["km_to_office"] = _great_circle(df["lat"], df["lon"])
    return df


@per_row
def parsed_clock_and_distance():
    return build(
        clock_and_map,
        ["sent_text", "lat", "lon"],
        ["hour", "weekday", "year", "day", "weekend", "hour_sin", "km_to_office"],
        model=rf,
    )


# Lookups in fitted tables
class RatesAndShares(BaseEstimator, TransformerMixin):
    def fit(self, X, y):
        self.overall_ = y.mean()
        self.rates_ = {c: y.groupby(X[c]).mean() for c in ("state", "purpose")}
        self.shares_ = X["home"].value_counts(normalize=True).to_dict()
        return self

    def transform(self, X):
        X = X.copy()
        for c, rates in self.rates_.items():
            X[c] = X[c].map(rates).fillna(self.overall_)
        X["home"] = X["home"].map(lambda v: self.shares_.get(v, 0.0))
        return X


@per_row
def mean_and_frequency_maps():
    return build(RatesAndShares(), ["state", "purpose", "home"], ["state", "purpose", "home"])


class SavedEncoders(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        self.encoders_ = {c: LabelEncoder().fit(X[c]) for c in ("purpose", "state")}
        self.homes_ = pd.CategoricalDtype(X["home"].value_counts().index[:3])
        return self

    def transform(self, X):
        X = X.copy()
        for c, encoder in self.encoders_.items():
            X[c] = encoder.transform(X[c].astype(str))
        X["home"] = X["home"].where(X["home"].isin(self.homes_.categories)).astype(self.homes_)
        return pd.get_dummies(X, columns=["home"], dtype=int)


@per_row
def label_encoders_and_dummies():
    return build(
        SavedEncoders(),
        ["purpose", "state", "home"],
        ["purpose", "state", "home_RENT", "home_OWN", "home_MORTGAGE"],
        model=rf,
    )


# Python branches per row
def _service_band(years):
    if pd.isna(years):
        return -1
    if years < 3:
        return 0
    return 1 if years < 12 else int(years / 6)


def python_branches(df):
    df = df.copy()
    df["service"] = df["emp_years"].apply(_service_band)
    df["ln_spare"] = (df["income"] - 3 * df["debt"]).apply(lambda v: np.log(v) if v > 0 else 0)
    df["renter_load"] = df.apply(
        lambda row: (
            row["debt"] / row["loan_amount"] if row["home"] == "RENT" and row["term"] > 36 else 0
        ),
        axis=1,
    )
    return df


@per_row
def apply_if_else():
    return build(
        python_branches,
        ["emp_years", "income", "debt", "loan_amount", "home", "term"],
        ["service", "ln_spare", "renter_load"],
        model=xgb,
    )


# Open-ended strings
def split_codes(df):
    df = df.copy()
    pieces = df["desk"].fillna("?-0-?").str.split("-", expand=True)
    df["region"], df["channel"] = pieces[0], pieces[2]
    df["desk_no"] = pieces[1].astype(int)
    df["trade"] = df["sector"].astype(str).str[:2]
    return df


@per_row
def split_and_slice():
    return build(split_codes, ["desk", "sector"], ["desk_no"], ["region", "channel", "trade"])
