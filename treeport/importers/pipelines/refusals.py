"""Find the raw values on which a pipeline raises an error, so that `verify` avoids them."""

from typing import Any

import numpy as np

from treeport.importers.pipelines.flow import Flow
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.signals import RawColumn, pull_back
from treeport.importers.sklearn.categories import native_categories
from treeport.importers.sklearn.estimators import is_a
from treeport.ir import floats


def refused_by_estimator(estimator: Any, *, is_sparse: bool = False) -> Lookup:
    """A lookup that gives 1 for the numbers that a scikit-learn tree model refuses, else 0."""
    if not is_a(estimator, "BaseDecisionTree", "BaseEnsemble") or is_a(
        estimator, "IsolationForest"
    ):
        return Lookup.flat(0, 0)
    refuses_missing = is_sparse or is_a(estimator, "BaseGradientBoosting", "BaseWeightBoosting")
    beyond_float32 = floats.widen([-np.inf, floats.FLOAT32_MAX])
    return Lookup(beyond_float32, np.array([1, 0, 1]), int(refuses_missing))


def refused_by_flow(flow: Flow, estimator: Any) -> list[tuple[RawColumn, Lookup]]:
    """Lookups on raw columns, which give 1 for what a step or the final estimator refuses."""
    at_end = refused_by_estimator(estimator, is_sparse=flow.output.is_sparse)
    native = native_categories(estimator)
    wanted = [(signal, at_end) for k, signal in enumerate(flow.output.signals) if k not in native]
    for step, block in flow.steps:
        wanted += [(signal, step.refused(k)) for k, signal in enumerate(block.signals)]
    pulled = pull_back([step for step, _ in flow.steps], wanted, absent_is_missing=False)
    pairs = zip(wanted, pulled, strict=True)
    return [(signal.raw, lookup) for (signal, _), lookup in pairs if not lookup.is_constant]
