import math

from hypothesis import given

from tests.random_models import deep_model, models
from treeport.ir.walk import walk


def test_a_deep_tree_is_one_flat_chain():
    assert max(step.depth for step in walk(deep_model().trees[0])) == 1


@given(models())
def test_each_leaf_comes_once_and_nesting_is_logarithmic(model):
    for tree in model.trees:
        steps = list(walk(tree, natural_depth=0))
        kinds = [step.kind for step in steps]
        assert sorted(s.node for s in steps if s.kind == "leaf") == tree.leaves.tolist()
        assert kinds.count("if") == kinds.count("else") == kinds.count("end")
        assert max(step.depth for step in steps) <= math.log2(len(tree.leaves))
