"""The printed rules, read back and applied, answer as the source does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeport
from tests.random_models import FEATURES, TARGETS, deep_model, models, random_model
from tests.support import assert_verifies
from treeport.ir import Aggregation


def test_exact_rules_match_on_every_probe(zoo_case):
    zoo_case.check(treeport.to_rules(zoo_case.model, exact=True))


def test_short_rules_match_at_their_stated_precision(zoo_case):
    zoo_case.check(treeport.to_rules(zoo_case.model, data=zoo_case.data))


@pytest.mark.parametrize(
    ("format", "language"), [("markdown", "en"), ("text", "zh"), ("json", "en")]
)
def test_each_readable_format_matches(core_case, format, language):
    core_case.check(treeport.to_rules(core_case.model, format=format, language=language))


@given(
    models(),
    st.sampled_from(["text", "markdown", "json"]),
    st.sampled_from(["en", "zh"]),
    st.booleans(),
)
def test_random_models_match(model, format, language, exact):
    assert_verifies(treeport.to_rules(model, format=format, language=language, exact=exact))


@pytest.mark.parametrize("aggregation", [Aggregation.SUM, Aggregation.FIRST_MATCH])
@pytest.mark.parametrize("targets", TARGETS)
def test_rules_that_answer_directly_match(targets, aggregation):
    seed = sorted(TARGETS).index(targets)
    trees = 1 if aggregation is Aggregation.SUM else 3
    model = random_model(seed, targets=targets, aggregation=aggregation, trees=trees, splits=20)
    names = {feature.name: f"the {feature.name} is" for feature in FEATURES}
    options = {"display_names": names, "units": {"age": "years, or so", "income": "k$"}}
    assert_verifies(treeport.to_rules(model, language=["en", "zh"][seed % 2], **options))
    assert_verifies(treeport.to_rules(model, format="markdown", exact=True))


def test_a_tree_1000_levels_deep_matches():
    assert assert_verifies(treeport.to_rules(deep_model(), exact=True)).leaf_coverage == 1


def test_a_model_of_1500_trees_matches():
    assert_verifies(treeport.to_rules(random_model(1, trees=1500, splits=1), exact=True))
