from dataclasses import replace

import numpy as np
import pytest

from treeport.ir import Answers, Feature, Forest, Link, LinkKind, Origin, Target, TreeDraft
from treeport.roundtrip.comparison import compare


def constant(scores, target):
    return Forest((Feature("x"),), (TreeDraft().finish(value=[scores]),), (target,))


def judge(model, **changes):
    rows = model.read([[0]])
    expected = model.answer(rows)
    result = compare(model, rows, expected, replace(expected, **changes))
    return "wrong" if result.wrong[0] else "near tie" if result.near_tie[0] else "same"


@pytest.mark.parametrize(
    ("value", "in_float32", "verdict"),
    [
        (1000 + 5e-10, False, "same"),
        (1000 + 2e-9, False, "wrong"),
        (1000 + 1e-3, True, "same"),
        (1000 + 3e-3, True, "wrong"),
        (np.nan, False, "wrong"),
        (np.inf, False, "wrong"),
    ],
)
def test_the_tolerance_is_a_share_of_the_largest_output(value, in_float32, verdict):
    model = replace(constant([1000.0], Target()), origin=Origin(adds_in_float32=in_float32))
    assert judge(model, outputs=np.array([[value]])) == verdict


@pytest.mark.parametrize(("gap", "verdict"), [(0, "wrong"), (1e-15, "near tie"), (1e-9, "wrong")])
def test_another_label_is_excused_only_at_a_near_tie(gap, verdict):
    votes = constant([0.5 + gap, 0.5], Target(("a", "b"), 2))
    margin = constant([-gap], Target(("a", "b"), link=Link(LinkKind.SIGMOID)))
    assert [judge(model, labels=(np.array(["b"]),)) for model in (votes, margin)] == [verdict] * 2


@pytest.mark.parametrize(
    "change", [{"labels": (np.array(["c"]),)}, {"labels": None}, {"outputs": np.ones((1, 3))}]
)
def test_answers_of_another_shape_or_class_are_wrong(change):
    assert judge(constant([1, 0], Target(("a", "b"), 2)), **change) == "wrong"


@pytest.mark.parametrize(("export_error", "is_wrong"), [(0, False), (1e-8, True)])
def test_a_float32_sum_that_drifts_is_told_from_a_wrong_export(export_error, is_wrong):
    step = 2.0**-25  # Too small to change 1 in float32.
    trees = (TreeDraft().finish(value=[step]),) * 200
    model = Forest((Feature("x"),), trees, base_scores=(1,), origin=Origin(adds_in_float32=True))
    library, export = (Answers(np.array([[v]])) for v in (1.0, 1 + 200 * step + export_error))
    result = compare(model, model.read([[0]]), library, export)
    assert (result.wrong[0], len(result.notes)) == (is_wrong, 0 if is_wrong else 1)


def test_a_tie_that_the_source_does_not_see_excuses_nothing():
    tied = constant([0.5, 0.5], Target(("a", "b"), 2))
    source = Answers(np.array([[0.1, 0.9]]), (np.array(["b"]),))
    assert compare(tied, tied.read([[0]]), source, Answers(None, (np.array(["a"]),))).wrong[0]
