"""Train small models with an old LightGBM or XGBoost, and save them here with its predictions.

    uv run --no-project --with lightgbm==2.2.3 --with "numpy<1.24" save.py lightgbm

The files here are from LightGBM 2.2.3 and 3.3.5, and XGBoost 1.0.2 and 1.6.2.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

LIGHTGBM = {
    "three_classes": {"objective": "multiclass", "num_class": 3},
    "dart": {"objective": "binary", "boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "forest": {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    "tweedie": {"objective": "tweedie"},
}
XGBOOST = {
    "three_classes": {"objective": "multi:softprob", "num_class": 3},
    "two_classes": {"objective": "multi:softprob", "num_class": 2},
    "logistic": {"objective": "reg:logistic", "base_score": 0.25},
}


def table():
    """Two numbers with gaps, and a code of up to 150."""
    rng = np.random.RandomState(0)
    X = np.column_stack([rng.normal(size=(3000, 2)).round(2), rng.randint(0, 150, 3000)])
    signal = X[:, 0] + X[:, 1] ** 2 + 2 * (X[:, 2] % 3 == 0)
    X[rng.random_sample(X.shape) < 0.08] = np.nan
    return X, signal


def labels(signal, settings):
    cuts = np.quantile(signal, np.linspace(0, 1, settings.get("num_class", 2) + 1)[1:-1])
    return np.digitize(signal, cuts)


def main(package):
    library, (X, signal) = importlib.import_module(package), table()
    stem, answers = f"{package}_{library.__version__}", {}
    for name, settings in (LIGHTGBM if package == "lightgbm" else XGBOOST).items():
        y = labels(signal, settings)
        if package == "lightgbm":
            small = {"num_leaves": 4, "min_data_per_group": 5, "max_cat_threshold": 64}
            rows = library.Dataset(X, y, categorical_feature=[2])
            booster = library.train({**small, **settings, "verbose": -1}, rows, 3)
            path, predictions = f"{stem}_{name}.txt", booster.predict(X[:25])
        else:
            booster = library.train({"max_depth": 2, **settings}, library.DMatrix(X, y), 2)
            path, predictions = f"{stem}_{name}.json", booster.predict(library.DMatrix(X[:25]))
        booster.save_model(path)
        answers[path] = predictions.tolist()
    if package == "xgboost":
        booster.save_model(f"{stem}_legacy.model")
    Path(f"{stem}.answers").write_text(json.dumps({"rows": X[:25].tolist(), "answers": answers}))


if __name__ == "__main__":
    main(sys.argv[1])
