"""A warning points at the user's line, however deep inside treeport it arises."""

import pandas as pd
import pytest

import treeport
from treeport.errors import TreeportWarning


def test_warnings_from_different_depths_point_at_the_caller():
    table = pd.DataFrame({"outlook": ["sunny", "rainy", "?", "sunny"]})
    with pytest.warns(TreeportWarning, match="read as a category") as in_training:
        tree = treeport.ID3Classifier().fit(table, ["no", "yes", "yes", "no"])
    with pytest.warns(TreeportWarning, match="unseen category") as in_prediction:
        treeport.convert(tree).predict([[0], [1]])
    assert {warning.filename for warning in [*in_training, *in_prediction]} == {__file__}
