"""A made-up table with every kind of column, and a model that splits on all it is given."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

import treeport

PAID = ["paid_1", "paid_2", "paid_3"]


@cache
def _customers(count, seed):
    rng = np.random.default_rng(seed)

    def with_gaps(values, share=0.08):
        return pd.Series(values).mask(rng.random(count) < share)

    joined = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 2000, count), "D")
    seen = joined + pd.to_timedelta(rng.integers(0, 3e7, count), "s")
    months = rng.integers(0, 40, count)
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "age": rng.integers(18, 80, count),
            "kids": rng.poisson(1, count),
            "months": months,
            "income": with_gaps(rng.lognormal(10.5, 0.6, count).round(2)),
            "debt": rng.lognormal(9, 1, count).round(2) * (rng.random(count) < 0.9),
            "balance": rng.normal(500, 900, count).round(2),
            "score": rng.uniform(300, 850, count).astype(np.float32),
            **{name: with_gaps(rng.integers(0, 9, count) * 12.3) for name in PAID},
            "lat": rng.uniform(35, 45, count),
            "lon": rng.uniform(-90, -70, count),
            "is_member": rng.random(count) < 0.4,
            "plan": rng.choice(["basic", "plus", "pro"], count),
            "city": with_gaps(rng.choice(["Oslo", "Lima", "Pune", " lima", "OSLO", "Kyiv"], count)),
            "autopay": rng.choice(["Yes", "No", "No account"], count),
            "term": rng.choice([" 36 months", " 60 months"], count),
            "cabin": with_gaps(
                [f"{d}{n}" for d, n in zip(rng.choice([*"ABC"], count), range(count), strict=True)],
                0.5,
            ),
            "charges": [f"{m * 19.99:.2f}" if m else " " for m in months],
            "joined": joined,
            "seen": with_gaps(seen),
            "born": (joined - pd.to_timedelta(rng.integers(7e3, 2e4, count), "D")).strftime(
                "%d/%m/%Y"
            ),
        }
    )


def customers(count=600, seed=0):
    return _customers(count, seed).copy()


def noise(count):
    return np.random.default_rng(1).normal(size=count)


def booster():
    return LGBMRegressor(
        n_estimators=6, min_child_samples=4, feature_fraction_bynode=0.2, verbose=-1, n_jobs=1
    )


def fitted(step, X):
    """A Pipeline whose model takes the columns that `step` adds or changes."""
    step = step if hasattr(step, "transform") else FunctionTransformer(step)
    output = step.fit(X.copy(), noise(len(X))).transform(X.copy())
    made = pd.DataFrame(output)
    new = [
        k for k, (name, own) in enumerate(made.items()) if name not in X or not own.equals(X[name])
    ]
    texts = [k for k in new if made.iloc[:, k].infer_objects().dtype.kind not in "biuf"]
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    pick = make_column_transformer(
        ("passthrough", [k for k in new if k not in texts]), (encoder, texts)
    )
    rest = Pipeline([("pick", pick), ("model", booster())]).fit(output, noise(len(X)))
    return Pipeline([("features", step), *rest.steps])


def assert_exact(pipeline, X):
    """On probes, on the training rows, and with the real code as the oracle.

    `convert`'s own check is the same comparison on fewer rows, so it is not repeated.
    """
    model = treeport.convert(pipeline, data=X, check=False)
    report = treeport.verify(treeport.to_python(model), data=X)
    assert report.ok, report
    assert "treeport" not in report.compared_with
    assert not any("cannot take your table" in note for note in report.notes), report
    return model
