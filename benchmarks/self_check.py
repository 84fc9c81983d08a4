"""Time what `check=True` adds to `convert`, for default-size models on the Adult table.

python benchmarks/self_check.py ADULT_CSV
"""

import sys
import time

import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from xgboost import XGBClassifier

from treeport.api.sources import check_against_library, import_model, import_options

ROUNDS = 3


def classifiers(texts):
    return {
        "LightGBM": LGBMClassifier(verbose=-1),
        "XGBoost": XGBClassifier(enable_categorical=True),
        "HistGradientBoosting": HistGradientBoostingClassifier(),
        "CatBoost": CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False),
    }


def cpu_seconds(function, *arguments, **options):
    """The best of a few rounds."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    X = pd.read_csv(sys.argv[1])
    y = X.pop("income").astype("category").cat.codes
    texts = list(X.select_dtypes(exclude="number"))
    X[texts] = X[texts].fillna("?").astype("category")
    print("| Classifier | `check=False` | The check adds |")
    print("|---|---|---|")
    for name, estimator in classifiers(texts).items():
        estimator.fit(X, y)
        plain = cpu_seconds(import_model, estimator, data=X, check=False)
        model = import_model(estimator, data=X, check=False)
        options = import_options(None, None, None, X, None)
        added = cpu_seconds(check_against_library, model, estimator, options)
        print(f"| {name} | {plain:.2f} s | {added:.2f} s |")


if __name__ == "__main__":
    main()
