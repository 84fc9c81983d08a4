import itertools
import math
import re
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests import firmware
from tests.exporters.c.programs import SANITIZERS, toolchain
from tests.random_models import NUMERIC, deep_model, models, random_model
from tests.support import assert_verifies, converted
from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.packed import pack
from treeport.exporters.c.compact.tables import Encoding
from treeport.ir import Aggregation, Cut, Forest, Link, LinkKind, Target
from treeport.ir.input_types import INPUT_TYPES


def compact(source, input_type="float32", **options):
    return treeport.to_c(source, layout="compact", input_type=input_type, **options)


def test_agrees_with_the_source_library(zoo_case, request):
    model = zoo_case.model
    if any(tree.linear for tree in model.trees):
        with pytest.raises(UnsupportedError, match=r'linear leaves.*layout="branches"'):
            compact(model)
        return
    draw = zlib.crc32(request.node.name.encode())
    input_type = ("float64", "float32")[draw % 2]
    zoo_case.check(firmware.encoded(model, Encoding(draw // 2 % len(Encoding)), input_type))


@settings(max_examples=36)
@given(models(linear=False), st.sampled_from(INPUT_TYPES), st.sampled_from(Encoding))
def test_random_models_are_exact_for_every_input_type_and_encoding(model, input_type, encoding):
    assert_verifies(firmware.encoded(model, encoding, input_type))


@pytest.mark.parametrize("name", ["digits", "breast_cancer"])
def test_no_label_of_a_reference_forest_differs(name):
    forest, X = firmware.reference_forest(name)
    random = np.random.default_rng(0)
    holed = np.where(random.random(X.shape) < 0.3, np.nan, X)
    mixed = random.permuted(np.tile(X, (5, 1)), axis=0)  # Like no class, so full of close votes.
    report = assert_verifies(firmware.reference_export(name), data=np.vstack([X, holed, mixed]))
    assert report.near_ties == 0
    assert report.leaf_coverage == 1
    top_two = np.sort(forest.predict_proba(mixed))[:, -2:]
    assert (top_two[:, 0] == top_two[:, 1]).any()


@pytest.mark.parametrize(
    "shape",
    [
        {"trees": 6, "classes": 2},
        {"trees": 21, "classes": 2},
        {"trees": 7, "classes": 4},
        {"trees": 5, "classes": 3, "targets": 2},
        {"trees": 300, "classes": 3, "totals": (1, 3)},
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["branches", *Encoding], ids=repr)
def test_a_tie_of_fractions_goes_as_the_sum_of_doubles_has_it(layout, shape):
    if layout == "branches":
        shape = {**shape, "trees": min(shape["trees"], 30)}
    model = firmware.tying_forest(1, **shape)
    X = firmware.random_choices(model, 6000)
    assert firmware.rounding_decides(model, X).any()
    if layout == "branches":
        export = treeport.to_c(model, layout=layout, input_type="int8")
    else:
        export = firmware.encoded(model, layout, "int8")
    answers, _ = firmware.answers_of(export, X)
    np.testing.assert_array_equal(answers.predictions(), model.predict(X))


@pytest.mark.parametrize("encoding", [Encoding.BYTES, Encoding.LEAF_ARRAYS], ids=repr)
def test_sizes_and_totals_too_large_for_their_fields_are_spread_over_several(encoding):
    forest, X = firmware.reference_forest("digits")
    order = pack(converted(forest), "int16", encoding).order
    assert (order.splits < 0).any()
    rows = np.random.default_rng(0).permuted(np.tile(X, (5, 1)), axis=0)
    answers, _ = firmware.answers_of(firmware.encoded(converted(forest), encoding, "int16"), rows)
    np.testing.assert_array_equal(answers.labels[0], forest.predict(rows))
    np.testing.assert_allclose(answers.outputs, forest.predict_proba(rows), rtol=0, atol=1e-7)

    model = firmware.tying_forest(0, trees=9, classes=5, totals=(1, 2, 255, 256, 510, 700))
    assert_verifies(
        firmware.encoded(model, encoding, "int8"), data=firmware.random_choices(model, 999)
    )
    lopsided = [[(k / total, 1 - k / total) for k in (1, 16, 64)] for total in (256, 512, 1024)]
    model = firmware.choice_forest(
        [*lopsided, [(1 / 255, 254 / 255), (1, 0)]], (Target((0, 1), 2),)
    )
    assert pack(model, "int8", encoding).sections["entry"].table.width == 8
    assert_verifies(firmware.encoded(model, encoding, "int8"))
    assert_verifies(firmware.encoded(replace(model, trees=model.trees[3:] * 4), encoding, "int8"))


def test_ties_of_a_fitted_forest_go_as_in_scikit_learn():
    from sklearn.ensemble import RandomForestClassifier

    random = np.random.default_rng(0)
    X, y = random.integers(50, size=(120, 6)), random.integers(3, size=120)
    forest = RandomForestClassifier(6, min_samples_leaf=2, random_state=0).fit(X, y)
    rows = random.integers(50, size=(20_000, 6))
    export = compact(forest, "uint8")
    assert firmware.rounding_decides(export.model, rows).sum() >= 5
    np.testing.assert_array_equal(
        firmware.answers_of(export, rows)[0].labels[0], forest.predict(rows)
    )


@pytest.mark.parametrize("encoding", [Encoding.BITS, Encoding.BYTES], ids=repr)
def test_the_recount_holds_the_smallest_and_largest_counts(encoding):
    total = 32_749  # The largest prime that a leaf can total.
    shares = [np.array([k, total - k]) / total for k in (1, 2, 10_007, total // 2)]
    leaves = [shares] * 5 + [[share[::-1] for share in shares]] * 5
    model = firmware.choice_forest(leaves, (Target((0, 1), 2),))
    X = [row + row[::-1] for row in itertools.product(range(4), repeat=5)]  # Each is a tie.
    export = firmware.encoded(model, encoding, "int8")
    assert firmware.rounding_decides(model, X).any()
    np.testing.assert_array_equal(firmware.answers_of(export, X)[0].labels[0], model.predict(X))


def test_the_recount_is_left_out_when_no_choice_of_leaves_needs_it():
    leaves = [[(1, 0), (0, 1), (1 / 3, 2 / 3)], [(1, 0), (0, 1), (2 / 3, 1 / 3)]]
    model = firmware.choice_forest([*leaves, *[[(1, 0), (0, 1)]] * 2], (Target((0, 1), 2),))
    X = list(itertools.product(range(3), repeat=4))
    export = compact(model)
    assert "recount" not in str(export)
    np.testing.assert_array_equal(firmware.answers_of(export, X)[0].labels[0], model.predict(X))


def test_counts_that_end_with_the_last_word_are_read_within_the_tables(tmp_path):
    mixed = np.append(np.zeros(26), [0.5, 0.5])  # 26 codes of one bit, and two of three.
    model = firmware.choice_forest([[mixed, *np.eye(28)[:9]]], (Target(tuple(range(28)), 28),))
    compact(model, "int8").save(tmp_path / "model.c")
    (tmp_path / "main.c").write_text(
        '#include "model.h"\n'
        "int main(void) { const model_input_t row[] = {0}; return model_classify(row) != 26; }\n"
    )
    toolchain("gcc", *SANITIZERS).run(tmp_path, ["main.c", "model.c"])


def test_trees_without_splits_keep_their_rare_leaves():
    leaves = [[(1, 0)]] * 160 + [[(k / 97, (97 - k) / 97)] for k in range(1, 32)]
    model = firmware.choice_forest(leaves, (Target((0, 1), 2),))
    X = np.zeros((1, len(leaves)))
    answers, _ = firmware.answers_of(compact(model, "int8"), X)
    np.testing.assert_allclose(answers.outputs, model.predict_proba(X), rtol=0, atol=1e-6)


def test_equal_sums_of_rounded_leaves_go_to_the_first_class():
    # Each part of the second class rounds up or down, while the first class's sum is rounded once.
    parts = [(0.1 + k / 977, 0.2 + k / 983) for k in range(20)]
    first = [(a + b, a) for a, b in parts]
    second = [(0, b) for _, b in parts]
    model = firmware.choice_forest([first, second], (Target((0, 1), 2),))
    X = [(k, k) for k in range(20)]
    assert not model.predict(X).any()
    assert not firmware.answers_of(compact(model), X)[0].labels[0].any()


@pytest.mark.parametrize("classes", [(0, 1), None])
def test_a_sum_of_rounded_leaves_that_is_zero_does_not_take_a_step(classes):
    whole = [[k / 977] for k in range(40)]
    half = [[-k / 977 / 2] for k in range(40)]
    target = Target(classes, link=Link(LinkKind.STEP))
    model = firmware.choice_forest([whole, half, half], (target,))
    X = [(k, k, k) for k in range(40)] + [(2, 1, 1), (1, 2, 2)]
    answers, _ = firmware.answers_of(compact(model), X)
    assert answers.outputs[:, -1].tolist() == [0] * 40 + [1, 0]


@pytest.mark.parametrize("cut", [None, Cut(0.5), Cut(0.5, inclusive=True, winner=0)])
def test_a_single_tree_keeps_a_label_that_hangs_on_the_last_bit(cut):
    below, above = math.nextafter(0.5, 0), math.nextafter(0.5, 1)
    leaves = [(below, above), (above, below), (0.5, 0.5), (1, 0)]
    model = firmware.choice_forest([leaves], (Target((0, 1), 2, cut=cut),))
    X = [[k] for k in range(4)]
    answers, _ = firmware.answers_of(compact(model), X)
    np.testing.assert_array_equal(answers.labels[0], model.predict(X))
    np.testing.assert_allclose(answers.outputs, leaves, rtol=0, atol=1e-6)


def test_whole_votes_that_land_on_a_decision_threshold_follow_its_tie_rule():
    # 57 / 100 is 0.57, though 0.57 * 100 is less than 57.
    model = firmware.choice_forest([[(1, 0), (0, 1)]] * 100, (Target((0, 1), 2, cut=Cut(0.57)),))
    X = [[1] * votes + [0] * (100 - votes) for votes in (56, 57, 58)]
    assert firmware.answers_of(compact(model), X)[0].labels[0].tolist() == [0, 0, 1]


def test_a_tree_of_1000_levels_and_1500_trees_run():
    assert_verifies(compact(deep_model()))
    assert_verifies(firmware.encoded(deep_model(), Encoding.BYTES))
    assert_verifies(compact(random_model(0, features=NUMERIC, trees=1500, splits=2), "float64"))


@pytest.mark.parametrize("scale", [1e-200, 1e-7, 1e9, 1e200])
def test_scores_keep_their_precision_at_any_scale(scale):
    model = random_model(0, features=NUMERIC, trees=20)
    trees = [replace(tree, value=tree.value * scale) for tree in model.trees]
    assert_verifies(compact(replace(model, trees=trees, base_scores=(40 * scale,))))


def test_storage_is_chosen_for_each_model():
    def tables(model):
        return {name for name, part in pack(model, "float32").sections.items() if part.table.width}

    digits = tables(firmware.reference_export("digits").model)
    cancer = tables(firmware.reference_export("breast_cancer").model)
    assert {"threshold", "code"} <= digits
    assert "floor" in cancer
    assert "threshold" not in cancer
    one = random_model(0, features=NUMERIC, trees=1, splits=12)
    repeated = replace(one, trees=one.trees * 30)
    assert {"test_index", "code"} <= tables(repeated)
    assert not {"test_index", "code"} & tables(one)
    assert_verifies(compact(repeated))


def test_fixed_point_scores_become_real_numbers_through_the_header(tmp_path):
    model = firmware.choice_forest([[21.5, -3.1], [0.7, 1000.0]], (Target(),))
    compact(model, "int16").save(tmp_path / "model.c")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        "int main(void) { model_input_t row[] = {1, 0}; model_fixed_t score[MODEL_N_SCORES];\n"
        'model_score_fixed(row, score); printf("%.3f", score[0] / MODEL_FIXED_ONE); return 0; }\n'
    )
    firmware.run("gcc", "main.c", "model.c", "-o", "main", folder=tmp_path)
    assert firmware.run(str(tmp_path / "main"), folder=tmp_path) == "-1.200"


def test_the_export_states_its_tables_exactly():
    export = firmware.reference_export("digits")
    stated = int(re.search(r"MODEL_TABLE_BYTES (\d+)", export.header)[1])
    words = str(export).partition("model_words[]")[2].partition("};")[0]
    assert stated == 4 * (words.count("0x") + 1)
    assert f"{stated:,} bytes of tables" in export.notes[0]
    assert "320 splits" in export.notes[1]  # Twice through 20 trees of 8 levels.


def test_what_needs_floating_point_is_refused_with_the_way_round():
    median = random_model(0, targets="sigmoid", aggregation=Aggregation.WEIGHTED_MEDIAN)
    with pytest.raises(UnsupportedError, match=r'weighted median.*layout="branches"'):
        compact(median)
    huge = Forest(NUMERIC, [firmware.choice_tree(0, [0, 1e300])])
    with pytest.raises(UnsupportedError, match=r'1e\+300.*layout="branches"'):
        compact(huge)
