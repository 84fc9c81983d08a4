"""Small seeded tables for scikit-learn models and pipelines."""

import numpy as np


def numbers(rows=120, *, missing=0.0, seed=0):
    """Four columns with 0 to 3 decimals, and a noisy score that depends on three of them."""
    random = np.random.default_rng(seed)
    X = np.column_stack([np.round(random.normal(0, 3, rows), decimals) for decimals in range(4)])
    score = X[:, 0] + X[:, 1] * (X[:, 2] > 0) + random.normal(0, 1, rows)
    gaps = random.random(X.shape) < missing
    X[gaps] = np.nan
    return X, score + 6 * gaps[:, 3]


def labels(score, classes):
    """Classes of equal size, by rank of the score."""
    return np.array(classes)[np.argsort(np.argsort(score)) * len(classes) // len(score)]


def customers(rows=240, *, missing=0.1, seed=0):
    """A frame of numbers and text, and a noisy score that depends on every column."""
    import pandas as pd

    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows).astype(float),
            "income": np.round(random.lognormal(3, 1, rows), 2),
            "plan": random.choice(["basic", "plus", "O'Neil", "a]b", "色泽"], rows),
            "region": random.choice(["north", "south", "west"], rows, p=[0.6, 0.35, 0.05]),
            "floor": random.choice([-5, 10, 1000], rows),
        }
    )
    score = (
        np.sin(frame.age / 8)
        + np.log(frame.income) / 2
        + frame.plan.map({"basic": 1, "plus": -1, "O'Neil": 2, "a]b": 0, "色泽": -2})
        + (frame.region == "south")
        + (frame.floor == 10)
        + random.normal(0, 0.3, rows)
    ).to_numpy(dtype=float)
    for name in ("age", "income", "plan"):
        gaps = random.random(rows) < missing
        frame[name] = frame[name].mask(gaps)
        score = score + 2 * gaps
    return frame, score
