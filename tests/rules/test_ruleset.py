import gc
import json
import pickle
import re
import sqlite3
import xml.dom.minidom
from collections import Counter

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import treeport
from tests.random_models import random_model
from tests.rules.models import (
    loans_with_ratio,
    penguin_pipeline,
    penguin_summary,
    penguins,
    tree_of_200_leaves,
)
from tests.support import ROOT, assert_verifies, converted
from treeport.exporters.rules.choices import FORMATS


def fingerprint_in(export, kind="Model"):
    return re.search(rf"{kind} fingerprint: (\w+)", str(export))[1]


def test_a_target_does_not_change_the_fingerprint_of_a_program():
    program, table = loans_with_ratio()
    rules = treeport.to_rules(program, data=table, target="bad")
    assert fingerprint_in(rules) == fingerprint_in(treeport.to_python(program))


def test_a_summary_has_its_models_fingerprint_beside_its_own():
    program, table = loans_with_ratio()
    summary = treeport.extract_rules(program, data=table[:60], target="bad", max_rules=2)
    assert fingerprint_in(summary) == fingerprint_in(treeport.to_python(program))
    assert fingerprint_in(summary, "Summary") == fingerprint_in(treeport.to_python(summary))


def test_one_trees_full_set_is_the_tree():
    pipeline, table = penguin_pipeline(), penguins()
    rules = pickle.loads(pickle.dumps(treeport.extract_rules(pipeline)))
    assert (len(rules), rules.fidelity) == (5, 1.0)
    assert rules.predict(table).tolist() == pipeline.predict(table).tolist()
    assert rules.predict_proba(table) == pytest.approx(pipeline.predict_proba(table))
    assert str(rules) == str(treeport.to_rules(pipeline))
    assert repr(rules) == "<treeport RuleSet: rules=5, fidelity=1.0>"


@pytest.mark.parametrize("source", [penguin_pipeline, penguin_summary])
def test_a_rule_set_yields_its_rules(source):
    rules = treeport.extract_rules(source(), data=penguins(), target="species")
    table = pd.DataFrame(rules)
    assert table["id"].tolist() == [str(number + 1) for number in range(len(rules))]
    decided = table.groupby("prediction")["rows"].sum().to_dict()
    assert decided == Counter(rules.predict(penguins()).tolist())


def test_rule_sets_that_the_first_release_pickled_still_work():
    saved = (ROOT / "tests" / "frozen" / "rule-sets-0.1.0.pickle").read_bytes()
    (full, summary), predictions, fidelity = pickle.loads(saved)
    assert (full.fidelity, summary.fidelity) == (1.0, fidelity)
    assert "not the model" in str(summary)
    for rules, labels in zip((full, summary), predictions, strict=True):
        assert isinstance(rules, treeport.RuleSet)
        assert rules.predict(penguins()).tolist() == labels
        assert sum(rule["rows"] for rule in rules) == len(penguins())
        assert "Adelie" in str(treeport.to_rules(rules, format="html"))
        assert_verifies(treeport.to_rules(pickle.loads(pickle.dumps(rules))))


def test_a_tree_within_the_limit_is_not_summarised():
    assert treeport.extract_rules(penguin_pipeline(), max_rules=5).fidelity == 1.0


def test_a_summary_reads_back_and_exports_like_any_model():
    summary = penguin_summary()
    assert len(summary) <= 3
    assert_verifies(treeport.to_rules(summary), data=penguins())
    assert_verifies(treeport.to_python(summary))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_prints_a_summarys_fidelity(format, language):
    summary = penguin_summary()
    export = treeport.to_rules(summary, format=format, language=language)
    assert f"{summary.fidelity:.1%}" in str(export)


def test_a_summary_saved_as_a_model_still_warns():
    model = converted(penguin_summary())
    assert model.origin.note in " ".join(str(treeport.to_rules(model)).split())
    # Its leaves hold how often the model agrees, and not the model's own probabilities.
    assert "Agreement" in str(treeport.to_rules(model))
    assert "Fidelity to the model" not in str(treeport.to_rules(model, format="html"))
    assert "不是模型本身" in str(treeport.explain(model, penguins().iloc[0], language="zh"))


@pytest.mark.parametrize("source", [penguin_pipeline, penguin_summary])
def test_rules_keep_their_ids_in_sql(source):
    table = penguins()
    rules = json.loads(str(treeport.to_rules(source(), format="json", data=table)))["rules"]
    query = treeport.to_sql(source(), dialect="sqlite", table="t", rule_ids=True)
    connection = sqlite3.connect(":memory:")
    table.to_sql("t", connection)
    cursor = connection.execute(str(query))
    position = [column[0] for column in cursor.description].index("rule_id")
    ids = [str(row[position]) for row in cursor]
    connection.close()
    assert {rule["id"]: rule["rows"] for rule in rules} == {k: ids.count(k) for k in set(ids)}


def early_stopped():
    X, y = [[k] for k in range(40)], [k % 2 for k in range(40)]
    booster = XGBRegressor(n_estimators=5, early_stopping_rounds=1, n_jobs=1)
    return booster.fit(X, y, eval_set=[(X, y[::-1])], verbose=False)


def saved_regression_summary():
    X = pd.DataFrame({"x": range(50)})
    tree = DecisionTreeRegressor().fit(X, X.x)
    return treeport.convert(treeport.extract_rules(tree, data=X, max_rules=2))


@pytest.mark.parametrize(
    ("source", "chinese"),
    [
        (penguin_pipeline, "预处理已并入规则"),
        (early_stopped, "提前停止选用了 2 棵树中的前 1 棵"),
        (lambda: {"a": {0: "no", 1: "yes"}}, "走第一个分支"),
        (lambda: treeport.convert(penguin_summary()), "它与模型的一致率为"),
        (saved_regression_summary, "它解释了模型输出方差的"),
    ],
)
def test_chinese_rules_hold_no_english_from_the_models_origin(source, chinese):
    export = treeport.to_rules(source(), language="zh")
    assert chinese in " ".join(str(export).split())
    assert not re.search(r"\b[a-z]+ [a-z]+\b", str(export))
    assert_verifies(export)


def test_a_notebook_shows_a_small_tree_as_a_picture_and_a_table():
    shown = treeport.extract_rules(penguin_pipeline())._repr_html_()
    xml.dom.minidom.parseString(shown[shown.index("<svg") : shown.index("</svg>") + 6])
    assert "and island is Dream" in shown
    assert "<script" not in shown
    assert treeport.convert(penguin_pipeline())._repr_html_() == shown


def test_a_notebook_shows_a_summarys_fidelity():
    shown = penguin_summary()._repr_html_()
    assert "not the model" in shown
    assert "RandomForestClassifier" in shown


def test_a_notebook_shows_little_of_a_large_model():
    assert "Only 30 of the 200 rules" in treeport.extract_rules(tree_of_200_leaves())._repr_html_()
    shown = treeport.convert(random_model(0, trees=300))._repr_html_()
    assert "Trees: 300" in shown
    assert len(shown) < 3000


def test_garbage_collection_is_back_on_after_rules_are_refused():
    with pytest.raises(treeport.TreeportError, match="units names"):
        treeport.to_rules({"a": {0: "no", 1: "yes"}}, units={"b": "kg"})
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("dtype", "ending"), [("float64", "."), ("float32", ", at the precision of float32.")]
)
def test_a_pipelines_note_is_in_plain_words(dtype, ending):
    X = pd.DataFrame({"x": range(9)}, dtype=dtype)
    pipeline = make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=1)).fit(X, X.x)
    export = treeport.to_rules(pipeline, data=X)
    assert f"include scaling and other preparation{ending}" in " ".join(str(export).split())


@pytest.mark.parametrize(("first", "is_noted"), [(None, True), (0, False)])
def test_counts_with_fractions_are_explained(first, is_noted):
    X = pd.DataFrame({"x": [first, *range(1, 10)]})
    export = treeport.to_rules(treeport.C45Classifier().fit(X, ["a"] * 5 + ["b"] * 5))
    assert ("counts have fractions" in str(export)) == is_noted
    assert_verifies(export)
