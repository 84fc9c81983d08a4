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

import treeport

ROUNDS = 3


def classifiers(texts):
    return {
        "LightGBM": LGBMClassifier(verbose=-1),
        "XGBoost": XGBClassifier(enable_categorical=True),
        "HistGradientBoosting": HistGradientBoostingClassifier(),
        "CatBoost": CatBoostClassifier(cat_features=texts, verbose=0, allow_writing_files=False),
    }


def cpu_seconds(estimator, X, check):
    start = time.process_time()
    treeport.convert(estimator, data=X, check=check)
    return time.process_time() - start


def main():
    X = pd.read_csv(sys.argv[1])
    y = X.pop("income").astype("category").cat.codes
    texts = list(X.select_dtypes(exclude="number"))
    X[texts] = X[texts].fillna("?").astype("category")
    print("| Classifier | `check=False` | The check adds | Ratio |")
    print("|---|---|---|---|")
    for name, estimator in classifiers(texts).items():
        estimator.fit(X, y)
        plain, checked = (
            min(cpu_seconds(estimator, X, check) for _ in range(ROUNDS)) for check in (False, True)
        )
        added = checked - plain
        print(f"| {name} | {plain:.2f} s | {added:.2f} s | {added / plain:.2f} |")


if __name__ == "__main__":
    main()
