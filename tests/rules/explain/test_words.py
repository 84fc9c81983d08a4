from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treeport
from tests.random_models import random_model
from treeport.api.explain import Sentences
from treeport.errors import InputError, TreeportWarning, UnsupportedError
from treeport.ir import (
    Aggregation,
    CategorySplit,
    Feature,
    Forest,
    Link,
    LinkKind,
    Origin,
    Statistics,
    Target,
    TreeDraft,
)
from treeport.roundtrip.probes import probe_rows

FEATURES = (Feature("age"), Feature("job", ("cook", "pilot")))
YES_OR_NO = (Target(("no", "yes"), link=Link(LinkKind.SIGMOID)),)


def stump(column, left, right):
    """On age at most 30, or on being a cook; with half of the rows on each side."""
    draft = TreeDraft()
    if column:
        draft.split_categorical(0, 1, CategorySplit({0: 0}, 1), 1)
    else:
        draft.split_numeric(0, 0, 30.0, 0)
    return draft.finish(value=[0, left, right], statistics=Statistics(samples=[2, 1, 1]))


def one_tree():
    draft = TreeDraft()
    _, older = draft.split_numeric(0, 0, 30.0, 1)
    middle, _ = draft.split_numeric(older, 0, 45.0, 0)
    draft.split_categorical(middle, 1, CategorySplit({0: 0}, 1), 1)
    return Forest(FEATURES, [draft.finish(value=[0, 1, 0, 0, 2, 3, 4])])


ENSEMBLE = Forest(FEATURES, [stump(0, -2, 2), stump(1, -1, 1)], YES_OR_NO)


def test_one_tree_is_explained_by_its_merged_path():
    explanation = treeport.explain(one_tree(), {"age": 40, "job": "cook"})
    assert explanation.prediction == 3
    assert explanation.path == ("age is over 30, up to 45", "job is cook")
    assert explanation.sentence == "Predicts 3 because age is over 30, up to 45 and job is cook."


def test_a_path_names_a_known_category_as_the_rules_do():
    assert treeport.explain(one_tree(), [40, "pilot"]).path[1] == "job is pilot"
    assert treeport.explain(one_tree(), [40, "nurse"]).path[1] == "job is not cook"


def test_a_path_says_that_a_value_was_missing():
    assert treeport.explain(one_tree(), [None, None]).path == ("age is missing", "job is missing")


def test_an_ensemble_gives_reasons_for_and_against():
    explanation = treeport.explain(ENSEMBLE, [50, "cook"])
    assert explanation.path is None
    assert explanation.contributions == pytest.approx({"age": 2, "job": -1})
    assert explanation.baseline == 0
    assert explanation.sentence == (
        "Predicts yes (probability 0.7311), mainly because age is 50 (+2), "
        "although job is cook (-1)."
    )
    assert "+2  age is 50\n" in str(explanation)


def test_the_reasons_for_the_first_class_are_those_that_lower_the_score():
    sentence = treeport.explain(ENSEMBLE, [None, "pilot"]).sentence
    assert "no (probability 0.7311), mainly because age is missing (-2), although job" in sentence


def test_a_regression_is_compared_with_the_usual_value():
    model = replace(ENSEMBLE, targets=[Target(name="pay")], base_scores=[20_000])
    assert treeport.explain(model, [20, "cook"]).sentence == (
        "Predicts 19997 for pay, below the usual 20000, "
        "mainly because age is 20 (-2) and job is cook (-1)."
    )


def test_sorted_outputs_keep_their_own_reasons():
    trees = [stump(0, -2, 2), replace(stump(1, -1, 1), first_score=1)]
    model = Forest(FEATURES, trees, [Target(name="low"), Target(name="high")], sorts_outputs=True)
    assert (
        "-1 for low, below the usual 0, mainly because job"
        in treeport.explain(model, [50, "cook"]).sentence
    )


def test_chinese():
    assert treeport.explain(ENSEMBLE, [50, "cook"], language="zh").sentence == (
        "预测结果为 yes（概率 0.7311），主要因为 age 为 50（+2）；"
        "起相反作用的是 job 为 cook（-1）。"
    )


def test_a_rule_list_names_its_rule_and_its_note():
    trees = [stump(0, np.nan, 5), stump(1, 6, np.nan), TreeDraft().finish(value=[7])]
    note = Origin(note="It agrees on 90%.")
    model = Forest(FEATURES, trees, aggregation=Aggregation.FIRST_MATCH, origin=note)
    assert Sentences(model)(model.read([[20, "cook"], [20, "pilot"]])) == [
        "Predicts 6 by rule 2 because job is cook.",
        "Predicts 7 by rule 3 because no earlier rule applies.",
    ]
    explanation = treeport.explain(model, [20, "cook"])
    assert explanation.contributions is None
    assert str(explanation).endswith("It agrees on 90%.")


def test_a_weighted_median_is_explained_by_the_tree_that_gives_it():
    model = replace(
        ENSEMBLE, targets=[Target()], aggregation=Aggregation.WEIGHTED_MEDIAN, tree_weights=[1, 3]
    )
    assert treeport.explain(model, [20, "cook"]).sentence == (
        "Predicts -1 by tree 2, the weighted median, because job is cook."
    )


def test_linear_leaves_have_a_path_but_no_contributions():
    row = [0, 0, 0, "red", 10, True, 1, 1]
    assert treeport.explain(random_model(0, linear=True, trees=1), row).path
    with pytest.raises(UnsupportedError, match="linear leaves"):
        treeport.explain(random_model(0, linear=True), row)


def test_a_model_without_statistics_says_so_and_takes_data():
    model = replace(ENSEMBLE, trees=[replace(t, statistics=Statistics()) for t in ENSEMBLE.trees])
    assert "Pass data=" in str(treeport.explain(model, [50, "cook"]))
    with pytest.warns(TreeportWarning, match="count both sides"):
        Sentences(model)(model.read([[50, "cook"]]))
    counted = treeport.explain(model, [50, "cook"], data=[[20, "cook"]] * 3 + [[40, "cook"]])
    assert "Pass data=" not in str(counted)
    assert counted.contributions == pytest.approx({"age": 3, "job": 0})


@pytest.mark.parametrize(
    "row",
    [
        {"job": "cook", "age": 50, "extra": 1},
        (50, "cook"),
        [[50, "cook"]],
        np.array([50, "cook"], object),
        pd.Series({"job": "cook", "age": 50}),
        pd.Series([50, "cook"]),
        pd.DataFrame({"job": ["cook"], "age": [50]}),
        pl.DataFrame({"job": ["cook"], "age": [50]}),
    ],
    ids=lambda row: type(row).__name__,
)
def test_a_row_comes_in_any_form(row):
    assert treeport.explain(ENSEMBLE, row).contributions == pytest.approx({"age": 2, "job": -1})


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ([[50, "cook"]] * 2, {}, "takes one row"),
        ([50], {}, "takes 2 values"),
        ({"age": 50}, {}, 'no column "job"'),
        (5, {}, "Cannot read rows"),
        ([50, "cook"], {"language": "fr"}, "Choose from: en, zh"),
        ([50, "cook"], {"data": []}, "no rows"),
    ],
)
def test_bad_input_is_named(row, options, message):
    with pytest.raises(InputError, match=message):
        treeport.explain(ENSEMBLE, row, **options)


def test_the_wording_can_be_changed(tmp_path):
    (tmp_path / "explain").mkdir()
    (tmp_path / "explain" / "en.txt.j2").write_text(
        '{% extends "builtin/explain/en.txt.j2" %}'
        "{% block sentence %}Decision: {{ account.outcomes[0].label }}{% endblock %}"
    )
    assert treeport.explain(ENSEMBLE, [50, "cook"], templates=tmp_path).sentence == "Decision: yes"


@pytest.mark.filterwarnings("ignore::treeport.TreeportWarning")
@pytest.mark.parametrize("language", ["en", "zh"])
def test_each_row_gets_one_line(core_case, language):
    model = core_case.model
    if any(tree.linear for tree in model.trees):
        model = replace(model, trees=model.trees[:1])
    rows = probe_rows(model, max_rows=5).rows
    sentences = Sentences(model, language)(rows)
    assert len(sentences) == len(rows)
    assert all(sentence.isprintable() and sentence[-1] in ".。" for sentence in sentences)
