"""The models that are timed, and the rows that they score. Each is trained once and kept."""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification, make_friedman1

ROWS = 49_152
# The kernels were tuned on the models of seed 0.
SEED = 1
AIRLINE = Path(__file__).resolve().parents[3] / "shared/models/lgb_v3_airline_big_category_sets.txt"


@dataclass
class Subject:
    library: str
    source: object
    rows: np.ndarray
    """float32, which every peer can take."""


def _friedman(train_rows, *, missing=0.0, features=30):
    X, y = make_friedman1(train_rows + ROWS, n_features=features, noise=1.0, random_state=SEED)
    X = X.astype(np.float32)
    X[np.random.default_rng(SEED).random(X.shape) < missing] = np.nan
    return X[:train_rows], y[:train_rows], X[train_rows:]


def _classes(train_rows, classes):
    X, y = make_classification(
        train_rows + ROWS, n_features=30, n_informative=20, n_classes=classes, random_state=SEED
    )
    X = X.astype(np.float32)
    return X[:train_rows], y[:train_rows], X[train_rows:]


def lightgbm_regressor(trees, leaves, *, train_rows=20_000, **data):
    from lightgbm import LGBMRegressor

    X, y, rows = _friedman(train_rows, **data)
    fitted = LGBMRegressor(n_estimators=trees, num_leaves=leaves, verbose=-1, n_jobs=1).fit(X, y)
    return Subject("lightgbm", fitted.booster_, rows)


def xgboost_with_missing():
    from xgboost import XGBRegressor

    X, y, rows = _friedman(10_000, missing=0.1)
    fitted = XGBRegressor(n_estimators=500, max_depth=8, learning_rate=0.05, n_jobs=1).fit(X, y)
    return Subject("xgboost", fitted.get_booster(), rows)


def ten_classes():
    from lightgbm import LGBMClassifier

    X, y, rows = _classes(10_000, 10)
    fitted = LGBMClassifier(n_estimators=100, verbose=-1, n_jobs=1).fit(X, y)
    return Subject("lightgbm", fitted.booster_, rows)


def airline():
    from lightgbm import Booster

    booster = Booster(model_file=AIRLINE)
    rng = np.random.default_rng(SEED)
    columns = [
        rng.choice([code for code in info["values"] if code >= 0], ROWS)
        if info["values"]
        else rng.integers(info["min_value"], info["max_value"], ROWS)
        for info in booster.dump_model(num_iteration=1)["feature_infos"].values()
    ]
    return Subject("lightgbm", booster, np.column_stack(columns).astype(np.float32))


def grown_forest():
    from sklearn.ensemble import RandomForestClassifier

    X, y, rows = _classes(20_000, 2)
    return Subject("sklearn", RandomForestClassifier(100, random_state=SEED).fit(X, y), rows)


def million_nodes():
    from sklearn.ensemble import RandomForestRegressor

    X, y, rows = _friedman(8_000)
    forest = RandomForestRegressor(100, max_features=0.3, random_state=SEED)
    return Subject("sklearn", forest.fit(X, y), rows)


def symmetric_trees():
    from catboost import CatBoostRegressor

    X, y, rows = _friedman(10_000)
    fitted = CatBoostRegressor(1000, depth=6, thread_count=1, verbose=0, allow_writing_files=False)
    return Subject("catboost", fitted.fit(X, y), rows)


MAIN = {
    "reference": partial(lightgbm_regressor, 200, 63),
    "xgboost": xgboost_with_missing,
    "ten-classes": ten_classes,
    "airline": airline,
    "forest": grown_forest,
    "catboost": symmetric_trees,
}
# These meet only the peers that need no compiler.
OTHERS = {
    "100x2": partial(lightgbm_regressor, 100, 2),
    "100x7-missing": partial(lightgbm_regressor, 100, 7, missing=0.2),
    "100x31-wide": partial(lightgbm_regressor, 100, 31, train_rows=5_000, features=400),
    "100x255-missing": partial(lightgbm_regressor, 100, 255, missing=0.2),
    "100x255-wide": partial(lightgbm_regressor, 100, 255, features=200, missing=0.1),
    "1000x15": partial(lightgbm_regressor, 1000, 15, train_rows=5_000),
    "million-nodes": million_nodes,
}


def load(name, cache):
    path = cache / name / "subject.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".tmp")
        draft.write_bytes(pickle.dumps((MAIN | OTHERS)[name]()))
        draft.replace(path)
    return pickle.loads(path.read_bytes())
