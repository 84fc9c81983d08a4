import json
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeport
from tests import zoo
from tests.random_models import random_model
from tests.support import shared_file
from treeport.roundtrip.probes import probe_rows

FISH = {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}
# As Python 2 wrote it: the text is UTF-8 bytes.
PYTHON2 = (
    b"(dp0\nS'\\xe7\\xba\\xb9\\xe7\\x90\\x86'\np1\n"
    b"(dp2\nI0\nS'\\xe5\\x90\\xa6'\np3\nsI1\nS'ok'\np4\nss."
)


@pytest.fixture
def load(tmp_path):
    def load_content(content, **options):
        (tmp_path / "tree").write_bytes(content)
        return treeport.load(tmp_path / "tree", **options)

    return load_content


def test_a_dict_predicts_and_comes_back_unchanged():
    model = treeport.convert(FISH)
    assert model.predict([[1, 1], [1, 0], [0, 1]]).tolist() == ["yes", "no", "no"]
    assert treeport.to_dict(model) == FISH


def test_other_values_take_the_first_branch_unless_they_have_a_key():
    rows = [["a"], ["b"], ["new"], [None]]
    branches = {"b": 2, "a": 1}
    assert treeport.convert({"f": branches}).predict(rows).tolist() == [1, 2, 2, 2]
    branches |= {"(other)": 3, None: 4}
    assert treeport.convert({"f": branches}).predict(rows).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("keys", [("<= 2.5", "> 2.5"), ("<=2.5", ">2.50")])
def test_two_comparisons_are_a_threshold(keys):
    tree = {"x": {keys[1]: "high", keys[0]: "low"}}
    model = treeport.convert(tree)
    assert model.predict([[2.5], [2.5000001], [None]]).tolist() == ["low", "high", "high"]
    assert treeport.convert(tree, categories={"x": keys}).predict([[keys[0]]]) == ["low"]


def test_ranges_as_categories_stay_text():
    model = treeport.convert({"age": {"<=30": "no", "31..40": "yes", ">40": "no"}})
    assert model.predict([["31..40"]]) == ["yes"]


def test_the_order_of_the_columns_can_be_given():
    names = ["flippers", "colour", "no surfacing"]
    assert treeport.convert(FISH, feature_names=names).predict([[1, 7, 1]]) == ["yes"]
    data = {"flippers": [1], "no surfacing": [1]}
    assert treeport.convert(FISH, data=data).feature_names == list(data)
    assert treeport.convert({2: {0: "a", 1: "b"}}).predict([[0, 0, 1]]) == ["b"]
    with pytest.raises(treeport.TreeportError, match='"no surfacing", which feature_names lacks'):
        treeport.convert(FISH, feature_names=["a", "b"])


def assert_same_through_a_dict(model, load):
    rows = probe_rows(model).rows
    table = dict(zip(model.feature_names, rows.values(model.features), strict=True))
    tree, names = treeport.to_dict(model), model.feature_names
    known = {f.name: f.categories for f in model.features if f.is_text}
    for copy in (
        treeport.convert(tree, feature_names=names),
        load(pickle.dumps(tree), feature_names=names),
        load(json.dumps(tree).encode(), feature_names=names, categories=known),
    ):
        np.testing.assert_array_equal(copy.predict(table), model.predict(rows))


@pytest.mark.parametrize("name", [n for n in zoo.names() if n.startswith(("learned_", "dict_"))])
def test_a_dict_keeps_every_prediction_for_missing_and_unseen_values_too(name, load):
    assert_same_through_a_dict(zoo.get(name).model, load)


def test_a_tree_without_splits_is_its_label():
    assert treeport.to_dict(treeport.ID3Classifier().fit([[0], [1]], ["a", "a"])) == "a"


def test_an_ensemble_is_not_a_dict():
    with pytest.raises(treeport.TreeportError, match="3 trees"):
        treeport.to_dict(random_model(0, trees=3))


def test_json_keys_get_their_types_back(load):
    tree = {"n": {0: "a", 1: {"b": {True: "b", False: {"code": {"007": "c", "1": "d"}}}}}}
    assert treeport.to_dict(load(json.dumps(tree).encode())) == tree


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_plain_pickle_needs_no_trust(protocol, load):
    assert treeport.to_dict(load(pickle.dumps(FISH, protocol))) == FISH


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_python_2_pickles_are_read(line_end, load):
    assert treeport.to_dict(load(PYTHON2.replace(b"\n", line_end))) == {"纹理": {0: "否", 1: "ok"}}


def test_the_textbooks_own_file_is_read():
    model = treeport.load(shared_file("data/classifierStorage.txt"))
    assert treeport.to_dict(model) == {"booze": {0: "no", 1: {"weed": {0: "no", 1: "yes"}}}}


def test_a_pickle_that_names_a_function_does_not_run_it(load, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(treeport.TreeportError, match="trust"):
        load(pickle.dumps({"f": {0: MakesFolder()}}))
    assert not (tmp_path / "ran").exists()


def cyclic():
    tree = {"f": {0: "a"}}
    tree["f"][1] = {"g": {0: tree, 1: "b"}}
    return tree


def doubling():
    tree = "a"
    for level in range(80):
        tree = {f"f{level}": {"<= 0": tree, "> 0": tree}}
    return tree


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (cyclic(), "contains itself"),
        (doubling(), "share subtrees"),
        ({}, "0 keys"),
        ({"a": {0: 1}, "b": {0: 1}}, r"2 keys \(a, b\)"),
        ({"a": "yes"}, "no dict of branches"),
        ({"a": {0: ["x"], 1: "y"}}, "leaf holds a list"),
        ({"a": {0: "x", 1: 2}}, "all text, all numbers"),
        ({"a": {0: "x", "b": "y"}}, 'values of "a"'),
        ({"a": {0: float("nan"), 1: 2.5}}, "NaN"),
    ],
)
def test_what_is_not_a_tree_is_refused(tree, message, load):
    for attempt in (lambda: treeport.convert(tree), lambda: load(pickle.dumps(tree))):
        with pytest.raises(treeport.TreeportError, match=message):
            attempt()


@pytest.mark.parametrize(
    "content",
    [
        b"\x80\x04}" + b")" + b"\x85" * 200_000 + b"K\x01s.",  # A deeply nested tuple as a key.
        b"\x80\x04}r\xff\xff\xff\x7f.",  # A vast index into the memo.
        b"\x80\x04}\x8e\xff\xff\xff\xff\xff\xff\xff\x0f",  # A vast length.
        PYTHON2.replace(b"\\xe5\\x90\\xa6", b"\\xb7\\xf1"),
    ],
    ids=["tuple", "memo", "length", "gbk"],
)
def test_a_pickle_that_would_crash_or_exhaust_the_reader_is_refused(content, load):
    with pytest.raises(treeport.TreeportError):
        load(content)


@given(st.integers(0, 5), st.integers(2, 60), st.binary(max_size=3))
def test_a_damaged_pickle_is_read_or_refused(tmp_path_factory, protocol, position, junk):
    content, path = pickle.dumps(FISH, protocol), tmp_path_factory.mktemp("pickles") / "tree.pkl"
    path.write_bytes(content[:position] + junk + content[position + 1 :])
    try:
        outcome = treeport.load(path)
    except treeport.TreeportError as error:
        outcome = error
    assert isinstance(outcome, treeport.Model) or str(path) in str(outcome)


@pytest.mark.parametrize(
    ("low", "high", "on_it"), [("<3", ">=3", "high"), ("< 3", "≥ 3", "high"), ("≤3", ">3", "low")]
)
def test_a_threshold_may_be_written_with_other_signs(low, high, on_it):
    model = treeport.convert({"x": {low: "low", high: "high"}})
    rows = [[np.nextafter(3, 0)], [3], [np.nextafter(3, 4)]]
    assert model.predict(rows).tolist() == ["low", on_it, "high"]


@pytest.mark.parametrize("key", ["(missing)", None])
def test_a_threshold_may_have_a_branch_for_gaps(key, load):
    model = treeport.convert({"x": {"<= 3": "low", "> 3": "high", key: "gap"}})
    for same in (model, load(json.dumps(treeport.to_dict(model)).encode())):
        assert same.predict([[3], [np.inf], [None]]).tolist() == ["low", "high", "gap"]
