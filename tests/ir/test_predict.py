import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from treeport import TreeportError
from treeport.ir import (
    Aggregation,
    CategorySplit,
    Cut,
    Feature,
    Forest,
    LinearLeaf,
    Link,
    LinkKind,
    Target,
    TreeDraft,
)


def stump(left, right, *, feature=0, threshold=1.5, missing_child=0):
    draft = TreeDraft()
    draft.split_numeric(0, feature, threshold, missing_child)
    draft.values = {1: left, 2: right}
    return draft.finish()


@pytest.fixture
def model():
    """Units: 1 or 2 by mass. Tens: 10 and 20 by island, 30 for another, 40 for none."""
    draft = TreeDraft()
    children = draft.split_categorical(0, 1, CategorySplit({0: 0, 1: 1}, 2), 3, child_count=4)
    draft.values = dict(zip(children, (10, 20, 30, 40), strict=True))
    features = (Feature("body mass"), Feature("island", ("7", "Dream")))
    return Forest(features, (stump(1, 2, missing_child=1), draft.finish()))


COLUMNS = {
    "island": ["7", "Dream", "Mars", None],
    "id": [1, 2, 3, 4],
    "body mass": [1.5, 2, None, 1],
}
ROWS = [[1.5, "7"], [2, "Dream"], [None, "Mars"], [1, math.nan]]


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        np.array(ROWS, dtype=object),
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"island": "category"}),
        pd.DataFrame(COLUMNS).rename(columns={"body mass": "Body_Mass"}),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pl.DataFrame(COLUMNS, strict=False),
        pl.DataFrame(COLUMNS, strict=False).fill_null(math.nan).cast({"island": pl.Categorical}),
        pl.LazyFrame(COLUMNS, strict=False),
        pa.table(COLUMNS),
    ],
    ids=lambda table: type(table).__module__.partition(".")[0],
)
def test_every_kind_of_table_gives_the_same_answers(model, table):
    assert model.predict(table).tolist() == [11, 22, 32, 41]


def test_numbers_in_a_text_column_are_read_as_text(model):
    assert model.predict(pd.DataFrame({"body mass": [0, 0], "island": [7, None]})).tolist() == [
        11,
        41,
    ]


@pytest.mark.parametrize("table", [[], np.empty((0, 2)), pd.DataFrame(COLUMNS)[:0]])
def test_no_rows_give_no_answers(model, table):
    assert model.predict(table).shape == (0,)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"body mas": [1], "island": ["7"]}), 'no column "body mass". Did you mean'),
        (pd.DataFrame([[1, 1, "7"]], columns=["body mass", "body mass", "island"]), "own name"),
        ([[1]], "takes 2 values in a row, but the data has 1"),
        ([[1, "7"], [1]], "Row 2 has 1 values"),
        ([["heavy", "7"]], "\"body mass\" must hold numbers, but row 1 holds 'heavy'"),
        ([1, "7"], r"pass \[row\]"),
        (np.zeros(2), r"pass \[row\]"),
        ("rows.csv", "Cannot read rows from a str"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(model, table, message):
    with pytest.raises(TreeportError, match=message):
        model.predict(table)


def test_placeholder_names_let_a_frame_be_read_by_position():
    model = Forest((Feature("x0"), Feature("x1")), (stump(1, 2),), has_feature_names=False)
    assert model.predict(pd.DataFrame({"a": [9], "b": [0]})).tolist() == [2]
    assert model.predict(pd.DataFrame({"x1": [9], "x0": [0]})).tolist() == [1]


def test_a_missing_range_routes_splits_but_linear_leaves_still_read_the_number():
    draft = TreeDraft()
    draft.split_numeric(0, 0, 100.0, missing_child=1)
    draft.values, draft.linear = {1: -1.0, 2: -2.0}, {2: LinearLeaf(1.0, [(0, 3.0)])}
    model = Forest((Feature("x", missing_range=(4, 5)),), (draft.finish(),))
    assert model.predict([[3.9], [4], [5], [5.1], [None]]).tolist() == [-1, 13, 16, -1, -2]


@pytest.mark.parametrize(
    ("options", "answers"),
    [
        ({"base_scores": (0.5,)}, [6.5, 24.5]),
        ({"aggregation": Aggregation.MEAN, "divisor": 3}, [2, 8]),
        ({"aggregation": Aggregation.WEIGHTED_MEDIAN, "tree_weights": (2, 1, 1)}, [1, 8]),
        ({"aggregation": Aggregation.FIRST_MATCH}, [1, 9]),
    ],
)
def test_aggregations(options, answers):
    model = Forest((Feature("x"),), (stump(1, 9), stump(2, 8), stump(3, 7)), **options)
    assert model.predict([[0], [5]]).tolist() == answers


@pytest.mark.parametrize(("inclusive", "label"), [(False, "no"), (True, "yes")])
def test_a_score_on_the_cut_follows_the_tie_rule(inclusive, label):
    target = Target(("no", "yes"), 1, Link(LinkKind.SIGMOID), Cut(inclusive=inclusive))
    model = Forest((Feature("x"),), (stump(0, 1),), (target,))
    assert model.predict([[0]]).tolist() == [label]
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5]]


def test_a_regressor_has_no_probabilities(model):
    assert model.classes is None
    with pytest.raises(TreeportError, match="no probabilities"):
        model.predict_proba(ROWS)
