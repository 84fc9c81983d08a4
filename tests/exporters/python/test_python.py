import ast
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import treeport
from tests import zoo
from tests.random_models import NUMERIC, deep_model, models, random_model
from tests.support import assert_verifies
from treeport.exporters import python
from treeport.ir import Feature


def run(export):
    module = {}
    exec(compile(str(export), "model.py", "exec"), module)
    return module


def test_every_model_matches_its_source(zoo_case):
    zoo_case.check(treeport.to_python(zoo_case.model))


@given(models())
def test_random_models_match_and_every_leaf_is_probed(model):
    report = assert_verifies(treeport.to_python(model))
    assert model.derived or report.leaf_coverage == 1


@pytest.mark.parametrize("limit", ["_MAX_BRANCH_NODES", "_MAX_INLINE_ARMS"])
def test_the_forms_for_large_models_match_too(core_case, monkeypatch, limit):
    monkeypatch.setattr(python, limit, -1)
    core_case.check(treeport.to_python(core_case.model))


def test_the_trees_that_contributions_add_count_towards_the_size_for_a_table(monkeypatch):
    model = random_model(0, features=NUMERIC, trees=3, splits=10)
    monkeypatch.setattr(python, "_MAX_BRANCH_NODES", model.node_count)
    rows = np.random.default_rng(0).normal(size=(20, len(NUMERIC)))
    export = treeport.to_python(treeport.with_outputs(model, reasons=1, method="path", data=rows))
    assert "_add_trees" in str(export)
    assert_verifies(export)


def test_a_tree_1000_levels_deep():
    assert assert_verifies(treeport.to_python(deep_model())).leaf_coverage == 1


def test_1500_trees():
    model = random_model(0, trees=1500, splits=1, features=NUMERIC)
    assert_verifies(treeport.to_python(model))


def test_it_imports_only_the_standard_library_and_is_the_same_each_time():
    model = zoo.get("ir_awkward_text").model
    text = str(treeport.to_python(model))
    imports = [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [node.names[0].name for node in imports] == ["math"]
    assert text == str(treeport.to_python(model))


def test_names_that_python_uses_do_not_collide():
    names = ("row", "math", "if", "float", "_score_0", "ﬁ", "fi", "a b", "a_b", "a_b_2", "", "1")
    assert_verifies(
        treeport.to_python(random_model(0, features=tuple(map(Feature, names)), splits=60))
    )


def test_a_row_may_be_a_mapping_a_sequence_or_a_series():
    model = random_model(0, features=(Feature("0"), Feature("a_b")))
    predict, [expected] = run(treeport.to_python(model))["predict"], model.predict([[None, 1]])
    for row in (
        [None, 1],
        np.array([math.nan, 1], dtype=np.float32),
        {"a_b": 1, "0": math.nan, "extra": "ignored"},
        {"a b": True, 0: pd.NA},
        pd.Series({"a_b": 1, 0: None}),
    ):
        assert predict(row) == expected
    with pytest.raises(ValueError, match="2 values, not 1"):
        predict([1])
    with pytest.raises(KeyError, match="a_b"):
        predict({"0": 1})


def test_a_boolean_reads_as_one_and_may_come_as_any_number():
    model = treeport.convert({"windy": {True: "stay", False: "go"}})
    export = treeport.to_python(model)
    assert re.search("if windy is (True|False):", str(export))
    assert not re.search("[=!]= (True|False)", str(export))
    for value in (True, False, np.True_, np.False_, 1, 0, 1.0, -0.0, 2, None, math.nan, pd.NA):
        assert run(export)["predict"]([value]) == model.predict([[value]])[0]


def test_a_numpy_number_finds_its_text_category():
    model = treeport.convert({"zone": {"north": "a", "7": "b", "south": "a"}})
    predict = run(treeport.to_python(model))["predict"]
    for value in (np.float32(7), np.int8(7), 7.0, np.str_("7")):
        assert predict([value]) == model.predict([[value]])[0] == "b"


def test_a_float32_input_is_compared_as_the_number_it_holds():
    model = random_model(0, features=(Feature("x"),), trees=1, splits=1)
    row = np.array([model.trees[0].threshold[0]], dtype=np.float32)
    assert run(treeport.to_python(model))["predict"](row) == model.predict([row])[0]
