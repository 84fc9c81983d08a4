"""Small seeded tables for training LightGBM, XGBoost and CatBoost models in tests."""

import numpy as np

COLOURS = ["red", "a]b", "O'Neil", "blue", "色泽", 'x"y', "green"]
SIZES = ["small", "medium", "large", "huge"]


def numbers(rows=240, *, gaps=True, seed=0):
    """Four columns (plain, with gaps, with many zeros, whole) and a signal that needs them all."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4)).round(2)
    X[rng.random(rows) < 0.3, 2] = 0
    X[:, 3] = rng.integers(-3, 9, rows)
    signal = X[:, 0] - X[:, 1] + X[:, 2] + 2 * (X[:, 2] == 0) + X[:, 3] / 4
    if gaps:
        absent = rng.random(rows) < 0.15
        X[absent, 1] = np.nan
        signal[absent] += 2
    return X, signal + rng.normal(scale=0.2, size=rows)


def frame(rows=300, *, colours=COLOURS, gaps=True, seed=0):
    """Two numbers, text categories in unsorted order, and integer categories."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    colour, size, shop = (rng.integers(0, n, rows) for n in (len(colours), len(SIZES), 5))
    x = rng.normal(size=rows).round(2)
    signal = x + 2 * (colour % 2) + (size - 1.5) * (colour % 3 - 0.5) + 1.5 * (shop % 2)
    table = pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            "colour": pd.Categorical.from_codes(
                np.where(gaps & (rng.random(rows) < 0.08), -1, colour), colours
            ),
            "noise": rng.normal(size=rows).round(1),
            "size": pd.Categorical.from_codes(size, SIZES),
            "shop": pd.Categorical.from_codes(shop, [40, -5, 7, 1000, 0]),
        }
    )
    return table, signal + rng.normal(scale=0.2, size=rows)


def classes(signal, count=2):
    """Equal shares of the rows, as 0 to count - 1."""
    return np.searchsorted(np.quantile(signal, np.arange(1, count) / count), signal)


def positive(signal):
    return np.exp(signal / 4)


def shares(signal):
    return 1 / (1 + np.exp(signal.mean() - signal))
