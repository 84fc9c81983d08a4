"""The manual's tables list what is supported, and nothing else."""

import re

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators

import treeport
from tests.sklearn_data import labels, numbers
from tests.support import ROOT, assert_verifies
from treeport.importers.pipelines.flow import CONTAINERS
from treeport.importers.pipelines.transformers import READERS
from treeport.importers.sklearn import CONVERTERS
from treeport.importers.sources import SOURCES

SKLEARN = dict(all_estimators())
SMALL = {"n_estimators": 2, "max_iter": 2, "max_depth": 2}
OWN_PAGES = {
    "mlflow": "mlflow.md",
    "spark": "spark.md",
    "additive": "additive.md",
    "flaml": "#flaml",
}


def column(page, heading):
    """The cells under `heading`, in every table of the page."""
    cells = []
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / "docs" / page).read_text("utf-8"), re.M):
        headings, _, *rows = ([c.strip() for c in line.split("|")] for line in table.splitlines())
        cells += [row[headings.index(heading)] for row in rows if heading in headings]
    return cells


def classes(page):
    return re.findall(r"`(\w+)`", " ".join(column(page, "Classes")))


def unfitted(name):
    tree = (DecisionTreeRegressor if "Regressor" in name else DecisionTreeClassifier)(max_depth=2)
    if name == "Pipeline":
        return SKLEARN[name]([("scale", SKLEARN["StandardScaler"]()), ("tree", tree)])
    if name.endswith("SearchCV"):
        return SKLEARN[name](tree, {"max_depth": range(1, 11)}, cv=2)
    if name == "FrozenEstimator":
        X, score = numbers()
        return SKLEARN[name](tree.fit(X, score > 0))
    if re.search("Threshold|MultiOutput|Target|RFE|SelfTraining", name):
        return SKLEARN[name](tree)
    if name.startswith("CatBoost"):
        return getattr(catboost, name)(2, verbose=0, allow_writing_files=False, thread_count=1)
    others = (getattr(library, name, None) for library in (lightgbm, xgboost, treeport))
    estimator = (SKLEARN.get(name) or next(filter(None, others)))()
    return estimator.set_params(**{k: v for k, v in SMALL.items() if k in estimator.get_params()})


@pytest.mark.parametrize("name", classes("sources.md"))
def test_every_listed_class_exports_exactly(name):
    X, score = numbers()
    estimator = unfitted(name)
    y = labels(score, (0, 1)) if "Classifier" in name or is_classifier(estimator) else score
    estimator.fit(X, np.column_stack([y, y[::-1]]) if name.startswith("MultiOutput") else y)
    assert_verifies(treeport.to_python(estimator), data=X)


def test_every_supported_class_and_library_is_listed():
    listed = {*classes("sources.md"), *classes("ensembles.md")}
    kinds = [SKLEARN[name] for name in listed if name in SKLEARN]
    bases = {base.__name__ for kind in kinds for base in kind.__mro__}
    assert set(CONVERTERS) - listed - bases == set()
    libraries = {
        name.lower().replace("scikit-learn", "sklearn") for name in column("sources.md", "Library")
    }
    assert libraries == {"treeport", *(source.name for source in SOURCES)} - OWN_PAGES.keys()
    manual = (ROOT / "docs" / "sources.md").read_text("utf-8")
    assert [page for page in OWN_PAGES.values() if f"]({page})" not in manual] == []


def test_the_listed_steps_are_those_that_fold():
    others = {"FunctionTransformer", "Pipeline", "FrozenEstimator", *CONTAINERS}
    assert set(classes("pipelines.md")) == {*READERS, *others}
