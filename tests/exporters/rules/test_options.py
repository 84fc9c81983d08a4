import json
import re
import runpy

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treeport
from tests.random_models import random_model
from tests.rules.models import (
    MEASURES,
    conditions,
    penguin_pipeline,
    penguin_summary,
    penguins,
    steps,
)
from tests.support import ROOT, assert_verifies
from treeport.exporters.rules import figures
from treeport.exporters.rules.wording import Wording, slots_of, translations


def ids(**options):
    document = str(treeport.to_rules(penguin_pipeline(), format="json", **options))
    return [int(rule["id"]) for rule in json.loads(document)["rules"]]


def test_sorted_and_filtered_rules_keep_their_ids():
    assert ids(sort_by="coverage") == [1, 4, 3, 5, 2]
    assert ids(sort_by="confidence") == [4, 3, 1, 2, 5]
    assert ids(sort_by="prediction") == [1, 2, 3, 5, 4]
    assert ids(classes=["Chinstrap"], sort_by="lift") == [3, 5]
    assert ids(min_support=7) == [1, 3, 4, 5]
    assert ids(min_support=0.3) == [1, 4]


@pytest.mark.parametrize("format", ["text", "markdown", "html", "csv", "xlsx"])
def test_a_filter_may_leave_nothing(format):
    export = treeport.to_rules(penguin_pipeline(), format=format, min_support=1000)
    assert "Only 0 of the 5 rules" in str(export) or str(export).count("\n") == 1


def test_sorted_rules_still_verify():
    assert_verifies(treeport.to_rules(penguin_pipeline(), sort_by="lift"))


def test_display_names_and_units():
    options = {"display_names": {"age": "Age at entry"}, "units": {"age": "years"}, "data": [[1]]}
    assert conditions(steps(29.5, 45.5), **options)[1] == "Age at entry is 30 to 45 years"
    assert (
        conditions(steps(29.5, 45.5), language="zh", **options)[1]
        == "Age at entry 为 30 至 45 years"
    )


def test_the_target_column_names_and_measures_the_prediction():
    options = {"data": {"age": [1], "fee": [2]}, "target": "fee", "units": {"fee": "EUR"}}
    export = treeport.to_rules(steps(5), **options)
    assert str(export).startswith("Rules for fee\n")
    assert "1 EUR" in str(export)
    assert_verifies(export)


def test_a_model_without_names_takes_them_from_the_data():
    table = penguins()[["species", *MEASURES]]
    tree = DecisionTreeClassifier(max_depth=1).fit(table[MEASURES].to_numpy(), table["species"])
    assert conditions(tree, data=table, target="species")[0] == "flipper_length_mm is at most 206"


def test_both_languages_have_the_same_phrases_and_slots():
    english, chinese = (Wording(language).phrases for language in ("en", "zh"))
    assert {k: slots_of(v) for k, v in english.items()} == {
        k: slots_of(v) for k, v in chinese.items()
    }


def test_each_translated_note_is_still_worded_so_in_the_code():
    """A note that is reworded would silently stay in English."""
    code = "".join(path.read_text("utf-8") for path in (ROOT / "treeport").rglob("*.py"))
    code = re.sub(r"[\"']\n +f?[\"']", "", code)  # This joins the strings that span several lines.
    for english, chinese in translations("zh").items():
        assert slots_of(english) == slots_of(chinese)
        for piece in re.split(r"\{\w+\}", english):
            is_in_code = piece.strip(" .()") in code  # Or pytest would print all the code.
            assert is_in_code, english


def override(folder, name, block, text):
    (folder / "rules").mkdir(exist_ok=True)
    template = f'{{% extends "builtin/rules/{name}" %}}{{% block {block} %}}{text}{{% endblock %}}'
    (folder / "rules" / name).write_text(template, encoding="utf-8")


@pytest.mark.parametrize("suffix", ["txt", "md"])
def test_reworded_rules_still_verify_from_disk(tmp_path, suffix):
    override(tmp_path, "en.toml.j2", "changes", 'at_most = "{name} ≤ {high}"\nif = "When"')
    format = {"txt": "text", "md": "markdown"}[suffix]
    export = treeport.to_rules(steps(5), format=format, templates=tmp_path)
    assert "age ≤ 5" in str(export)
    export.save(tmp_path / f"rules.{suffix}")
    assert_verifies(tmp_path / f"rules.{suffix}", steps(5))


def test_a_block_of_the_report_can_be_replaced(tmp_path):
    override(tmp_path, "report.html.j2", "footer", "<p>Model risk committee</p>")
    page = str(treeport.to_rules(steps(5), format="html", templates=tmp_path))
    assert "Model risk committee" in page
    assert "Signature" not in page


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('atmost = "x"', 'no phrase "atmost"'),
        ('at_most = "{nam} < {high}"', "slots"),
        ("at_most = 3", "one line of text"),
        ("at_most: x", "not valid TOML"),
        ('reserved = "("', "regular expression"),
    ],
)
def test_bad_wording_is_refused(tmp_path, change, message):
    override(tmp_path, "en.toml.j2", "changes", change)
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.to_rules(steps(5), templates=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "pdf"}, "Choose from: text"),
        ({"language": "fr"}, "Choose from: en, zh"),
        ({"sort_by": "size"}, "Choose from: id"),
        ({"min_support": 1.5}, "share from 0.0 to 1.0"),
        ({"min_support": "5"}, "whole number of rows"),
        ({"classes": ["Emperor"]}, "no class 'Emperor'"),
        ({"classes": 3}, "list of labels"),
        ({"units": {"mass": "g"}}, 'units names "mass"'),
        ({"units": ["g"]}, "must be a mapping"),
        ({"display_names": {"sex": "island"}}, "same name"),
        ({"format": "svg", "sort_by": "lift"}, "whole tree"),
        ({"target": "species"}, "Pass data too"),
        ({"data": penguins()[:0]}, "no rows"),
        ({"data": penguins(), "target": "specie"}, 'Did you mean "species"'),
        ({"data": penguins(), "target": "year"}, "not a class of the model"),
        ({"data": penguins(), "target": ["Adelie"]}, "one value for each row"),
        ({"data": penguins(), "target": 3}, "name or its values"),
        ({"data": penguins(), "target": np.zeros((333, 2))}, "2 columns"),
        ({"data": penguins(), "target": [None] * 333}, "is empty"),
        ({"data": penguins(), "sort_by": "confidence"}, "data and target"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.to_rules(penguin_pipeline(), **options)


def test_an_ordered_list_cannot_be_reordered():
    with pytest.raises(treeport.TreeportError, match="cannot be sorted"):
        treeport.to_rules(penguin_summary(), sort_by="lift")


@pytest.mark.parametrize(
    ("count", "message"), [(0, "from 1 up"), (2.5, "from 1 up"), (4, "as data")]
)
def test_a_summary_needs_a_count_and_rows(count, message):
    with pytest.raises(treeport.TreeportError, match=message):
        treeport.extract_rules(random_model(0), max_rules=count)


def test_a_summary_is_not_summarised_again():
    with pytest.raises(treeport.TreeportError, match="Pass the model itself"):
        treeport.extract_rules(penguin_summary(), data=penguins(), max_rules=1)


def test_a_percentage_is_all_or_nothing_only_when_that_is_true():
    shares = (0, 0.0004, 0.5, 0.9996, 1)
    assert list(map(figures.percent, shares)) == ["0.0%", "<0.1%", "50.0%", ">99.9%", "100.0%"]


def test_the_picture_in_the_docs_is_current(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["example", str(tmp_path)])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(str(ROOT / "examples" / "rules_for_a_stakeholder.py"))
    made, shown = (
        path.read_text(encoding="utf-8").partition('<g class="card"')[2]
        for path in (tmp_path / "penguins.svg", ROOT / "docs" / "images" / "penguins.svg")
    )
    assert "Chinstrap" in shown
    assert made == shown, "Copy the example's penguins.svg to docs/images."


def test_a_share_that_misses_all_or_none_only_by_rounding_is_all_or_none():
    assert (figures.percent(1 - 2e-16), figures.percent(1e-17)) == ("100.0%", "0.0%")
