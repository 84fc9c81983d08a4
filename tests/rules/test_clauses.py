import math

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.rules.models import conditions, penguin_pipeline, penguins, steps
from tests.support import assert_verifies
from treeport.ir import CategorySplit, Feature, Forest, TreeDraft

COLOURS = Feature("colour", ("red", "green", "blue", "black"))


def split_colours(listed, feature=COLOURS):
    draft = TreeDraft()
    children = draft.split_categorical(0, 0, CategorySplit(dict.fromkeys(listed, 0), 1), 1)
    draft.values = {children[0]: 1, children[1]: 2}
    return Forest((feature,), (draft.finish(),))


def test_a_pipelines_rules_speak_of_raw_columns_and_categories():
    assert conditions(penguin_pipeline())[2] == (
        "flipper_length_mm is at most 206.5 and bill_length_mm is at least 43.35 "
        "and island is Dream"
    )


def test_tests_on_one_column_merge_into_one_range():
    assert conditions(steps(1, 2, 3))[2:] == ["age is over 2, up to 3", "age is more than 3"]


def test_the_shorter_list_of_categories_is_printed_and_a_note_places_new_values():
    model = split_colours([0, 1, 2])
    assert conditions(model) == ["colour is not black", "colour is black"]
    export = treeport.to_rules(model)
    assert "new (none of red, green, blue, black), the conditions on it hold in rule 2" in " ".join(
        str(export).split()
    )
    assert_verifies(export, data=[["purple"]])


def test_exact_rules_each_stand_alone():
    assert conditions(split_colours([0, 1, 2]), exact=True) == [
        "colour is one of red, green, blue",
        "colour is not one of red, green, blue (or is missing)",
    ]


def test_booleans_are_never_negated():
    model = split_colours([1], Feature("member", (False, True)))
    assert conditions(model) == ["member is True", "member is False"]


def test_missing_values_enter_the_conditions_only_if_the_data_has_some():
    assert conditions(steps(5.5), data=[[1]])[0] == "age is at most 5"
    assert conditions(steps(5.5), data=[[1], [None]])[0] == "age is at most 5 (or is missing)"
    assert "If age is missing, the conditions on it hold in rule 1" in str(
        treeport.to_rules(steps(5.5), data=[[1]])
    )


def test_missing_values_enter_the_conditions_if_training_placed_them():
    X, y = [[1], [math.nan], [5], [6], [7], [8]], [0, 0, 1, 1, 1, 1]
    assert conditions(DecisionTreeClassifier().fit(X, y))[0] == "x0 is at most 3 (or is missing)"
    assert conditions(DecisionTreeClassifier().fit(X[:1] + X[2:], y[1:]))[1] == "x0 is more than 3"


def test_missing_values_that_a_pipeline_only_fills_in_go_to_the_notes():
    prepare = make_column_transformer(
        (SimpleImputer(), ["bill_length_mm", "flipper_length_mm"]), (OneHotEncoder(), ["island"])
    )
    pipeline = make_pipeline(prepare, DecisionTreeClassifier(max_depth=3, random_state=0))
    export = treeport.to_rules(pipeline.fit(penguins(), penguins()["species"]))
    assert "(or is missing)" not in str(export)
    assert "If bill_length_mm is missing, the conditions on it hold in rules 3-5" in str(export)
    assert_verifies(export)


def test_missing_values_that_a_pipeline_sets_apart_stay_in_the_conditions():
    pipeline = make_pipeline(SimpleImputer(add_indicator=True), DecisionTreeClassifier())
    pipeline.fit([[1], [math.nan], [2], [3]], [0, 1, 0, 0])
    assert sorted(conditions(pipeline)) == ["x0 is missing", "x0 is present"]
    assert "If x0 is missing" not in str(treeport.to_rules(pipeline))


def test_a_range_leaves_out_an_end_that_would_need_many_more_digits():
    model = steps(14.0, 44.99995)
    assert conditions(model, data=[[0.1234]])[1] == "age is over 14, under 45"
    assert conditions(model, data=[[3]])[1] == "age is 15 to 44"
    assert treeport.verify(treeport.to_rules(model, data=[[0.1234]])).ok
