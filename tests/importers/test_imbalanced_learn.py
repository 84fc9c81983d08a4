"""imbalanced-learn's ensembles, whose samplers act only in training."""

import numpy as np
import pytest
from imblearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.sklearn_data import numbers
from tests.support import assert_verifies

X, SCORE = numbers()


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.BalancedBaggingClassifier(),
        ensemble.BalancedBaggingClassifier(DecisionTreeClassifier(), max_features=2),
        ensemble.EasyEnsembleClassifier(3, DecisionTreeClassifier()),
        ensemble.BalancedRandomForestClassifier(5),
        ensemble.RUSBoostClassifier(n_estimators=5),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_ensemble_of_trees_exports(estimator):
    estimator.set_params(random_state=0).fit(X, SCORE > 2)
    assert_verifies(treeport.to_python(estimator), data=X)
    probabilities = treeport.convert(estimator).predict_proba(X)
    np.testing.assert_allclose(probabilities, estimator.predict_proba(X), atol=1e-12)
