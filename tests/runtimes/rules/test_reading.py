"""The check reads the page, so a wrong page fails it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests.random_models import random_model
from tests.rules.models import penguin_pipeline, penguin_summary, steps
from treeport.api.rules import format_of_path
from treeport.exporters.rules.export import RulesExport


def verify_edited(folder, source, old, new, name="rules.txt", **options):
    text = str(treeport.to_rules(source, format=format_of_path(name), **options))
    assert old in text
    (folder / name).write_text(text.replace(old, new), encoding="utf-8")
    return treeport.verify(folder / name, source)


@pytest.mark.parametrize("name", ["rules.txt", "rules.md", "rules.json"])
def test_a_saved_file_verifies_with_windows_line_ends_too(tmp_path, name):
    assert verify_edited(tmp_path, penguin_pipeline(), "\n", "\r\n", name).leaf_coverage == 1
    assert treeport.verify(tmp_path / name, penguin_pipeline()).ok


@pytest.mark.parametrize("name", ["rules.txt", "rules.md", "rules.json"])
@pytest.mark.parametrize(
    ("old", "new"), [("206.5", "206.501"), ("206.5", "206.499"), ("Dream", "Biscoe")]
)
def test_a_changed_condition_fails(tmp_path, name, old, new):
    assert not verify_edited(tmp_path, penguin_pipeline(), old, new, name).ok


@pytest.mark.parametrize(
    ("old", "new"), [("Gentoo", "Adelie"), ("rules 1-3 only", "rules 4, 5 only")]
)
def test_a_changed_outcome_or_note_fails(tmp_path, old, new):
    assert not verify_edited(tmp_path, penguin_pipeline(), old, new).ok


def test_exact_rules_fail_on_one_float64_step(tmp_path):
    assert not verify_edited(tmp_path, steps(0.1), "0.1", "0.10000000000000002", exact=True).ok


def test_rules_that_overlap_or_leave_a_gap_fail(tmp_path):
    for old, new in (("is more than 5", "is at least 5"), ("is at most 5", "is less than 5")):
        report = verify_edited(tmp_path, steps(5), old, new)
        assert not report.ok
        assert "meet no rule, or several" in str(report)


def test_an_ordered_list_is_read_in_order_only_because_it_says_so(tmp_path):
    assert not verify_edited(tmp_path, penguin_summary(), "Read the rules in order", "Read").ok


def test_an_ensemble_is_combined_as_its_notes_say(tmp_path):
    model = random_model(0, targets="sigmoid")
    assert not verify_edited(tmp_path, model, "sigmoid(0.5 × z)", "sigmoid(z)").ok
    with pytest.raises(treeport.TreeportError, match="how the trees combine"):
        verify_edited(tmp_path, model, "Start from", "Begin at")


def test_rules_of_another_model_are_refused(tmp_path):
    with pytest.raises(treeport.TreeportError, match='test "wing", which is not a feature'):
        verify_edited(tmp_path, penguin_pipeline(), "flipper_length_mm", "wing")


def test_an_unreadable_condition_is_named(tmp_path):
    with pytest.raises(treeport.TreeportError, match='"age is roughly 5" is not a condition'):
        verify_edited(tmp_path, steps(5), "is at most 5", "is roughly 5")


@pytest.mark.parametrize("format", ["text", "json"])
def test_a_selection_is_refused(format):
    with pytest.raises(treeport.TreeportError, match="Only some of the rules"):
        treeport.verify(treeport.to_rules(penguin_pipeline(), format=format, min_support=10))


@pytest.mark.parametrize("suffix", ["html", "csv", "xlsx", "dot", "svg", "mmd"])
def test_other_formats_are_refused_by_name(tmp_path, suffix):
    path = tmp_path / f"rules.{suffix}"
    export = treeport.to_rules(steps(5), format=format_of_path(path))
    export.save(path)
    for given_export in (export, path):
        with pytest.raises(treeport.TreeportError, match="as text, Markdown or JSON"):
            treeport.verify(given_export, steps(5))


@settings(max_examples=60)
@given(st.sampled_from(["text", "markdown", "json"]), st.sampled_from([1, 2]), st.randoms())
def test_a_damaged_file_never_gives_a_traceback(format, trees, rng):
    model = random_model(2, targets="two_labels", trees=trees, splits=3, derived=1)
    text = str(treeport.to_rules(model, format=format))
    start = rng.randrange(len(text))
    damaged = (
        text[:start] + rng.choice(["", "1", "-", "\n"]) + text[start + rng.choice([1, 5, 60]) :]
    )
    try:
        assert treeport.verify(RulesExport(text=damaged), model).rows > 0
    except treeport.TreeportError:
        return
