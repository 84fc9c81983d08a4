"""Random feature functions, written from the supported operations, give no wrong row."""

import os
import re
from random import Random

import numpy as np
import pandas as pd
import pytest

from tests.importers.tracing.customers import PAID, assert_exact, customers, fitted

pytestmark = pytest.mark.filterwarnings("ignore")

# N, B, T and D stand for a number, a boolean, a text and a date, and C for a constant.
PATTERNS = {
    "N": [
        *(
            "(N + N)",
            "(N - N)",
            "(N * N)",
            "(N / N)",
            "(N / (N + C))",
            "(N * C)",
            "(C - N)",
            "(-N)",
        ),
        *("(N // 7)", "(N % 12)", "(N ** 2)", "N.abs()", "np.sqrt(N)", "np.log1p(N)", "N.round(1)"),
        *("np.log(N.clip(lower=1))", "np.floor(N)", "np.ceil(N / 3)", "np.sign(N)", "N.fillna(C)"),
        *("N.fillna(N)", "N.clip(0, 500)", "N.clip(upper=N)", "np.maximum(N, C)", "np.fmin(N, N)"),
        *("N.where(B, N)", "N.mask(B)", "N.replace(0, np.nan)", "N.astype('float32')"),
        *("N.replace([np.inf, -np.inf], C)", "N.add(N, fill_value=0)", "B.astype(int)", "(B * N)"),
        *("column(np.where(B, N, C))", "column(np.select([B, B], [N, C], default=N))"),
        *("pd.cut(N, [-10, 0, 30, 1e3, np.inf], labels=False)", "T.map(RATES)", "T.str.len()"),
        *(f"pd.concat([N, N, N], axis=1).{name}(axis=1)" for name in ("sum", "mean", "max", "std")),
        *("N.apply(lambda x: x / 2 if x > 20 else C)", "N.map(lambda x: min(abs(x), 50.5))"),
        *(f"D.dt.{part}" for part in ("year", "month", "day", "dayofweek", "hour", "quarter")),
        *("(D - D).dt.days", "(D - D).dt.total_seconds()"),
    ],
    "B": [
        *("(N > C)", "(N <= N)", "(N == C)", "(N != N)", "N.isna()", "N.between(1, 60)", "(~B)"),
        *("(B & B)", "(B | B)", "(B ^ B)", "(T == 'pro')", "T.isin(['Oslo', 'Yes'])", "T.notna()"),
        *("N.isin([0, 1, 36.9])", "(D > D)", "(D < '2022-06-01')"),
    ],
    "T": [
        *("T.fillna('none')", "T.str.lower()", "T.str[:2]", "T.replace({'plus': 'pro'})"),
        *("T.where(B, 'other')", "T.apply(lambda t: 'a' if t in ('Lima', 'basic') else 'b')"),
        *(
            "column(np.where(B, 'yes', 'no'))",
            "pd.cut(N, [0, 40, 1e4], labels=['a', 'b']).astype(object)",
        ),
    ],
    "D": ["D.fillna(D)", "(D + pd.Timedelta(hours=30))", "D.dt.normalize()", "D.where(B, D)"],
}
COLUMNS = {
    "N": ["age", "kids", "income", "debt", "balance", "score", "small", *PAID],
    "B": ["is_member"],
    "T": ["plan", "city", "autopay"],
    "D": ["joined", "seen"],
}
CONSTANTS = ("0", "1", "2.5", "-3", "0.1", "40", "1e-6", "1000")
RATES = {"basic": 0.1, "pro": 3, "Oslo": -2.5, "Yes": 1, "a": 7}
# Set this to try more seeds than the tests do.
SEEDS = int(os.environ.get("TREEPORT_RANDOM_FUNCTIONS", "12"))


def expression(random, kind, columns, depth):
    if depth == 0 or random.random() < 0.2:
        return f"df[{random.choice(columns[kind])!r}]"

    def part(match):
        if match[0] == "C":
            return random.choice(CONSTANTS)
        return expression(random, match[0], columns, depth - 1)

    return re.sub(r"\b[NBTDC]\b", part, random.choice(PATTERNS[kind]))


def source_of(seed, line_count=10):
    random, columns = Random(seed), {kind: list(names) for kind, names in COLUMNS.items()}
    lines = ["def features(df):", "df = df.copy()"]
    for number in range(line_count):
        kind, name = random.choice("NNNNBT"), f"new_{number}"
        lines.append(f"df[{name!r}] = {expression(random, kind, columns, 2)}")
        if kind == "N" and random.random() < 0.2:
            mask, value = (expression(random, own, columns, 1) for own in "BN")
            lines.append(f"df[{name!r}] = df[{name!r}].astype(float)")
            lines.append(f"df.loc[{mask}, {name!r}] = {value}")
        columns[kind].append(name)
    return "\n    ".join([*lines, "return df"])


def function_of(source):
    names = {"np": np, "pd": pd, "RATES": RATES}
    exec("def column(values): return pd.Series(values)\n" + source, names)
    return names["features"]


def table(seed):
    X = customers(400, seed)
    X["small"] = (X["months"] - 5).astype(np.int16)
    return X[[name for names in COLUMNS.values() for name in names]]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_function_gives_no_wrong_row(seed):
    print(source := source_of(seed))
    pipeline = fitted(function_of(source), X := table(0))
    model, fresh = assert_exact(pipeline, X), table(1)
    np.testing.assert_allclose(model.predict(fresh), pipeline.predict(fresh), rtol=0, atol=1e-12)
