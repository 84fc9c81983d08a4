"""Damaged model files give a TreeportError from the importer itself, and never a crash."""

import contextlib
import copy
import json
import random
import re
import struct
import tempfile
import warnings
from functools import cache
from pathlib import Path

import pytest

import treeport
from tests import booster_data as data
from tests.zoo import catboost as catboost_zoo
from tests.zoo import lightgbm as lightgbm_zoo
from tests.zoo import xgboost as xgboost_zoo
from treeport.importers import catboost, lightgbm, xgboost
from treeport.importers.catboost.flatbuffers import Buffer
from treeport.importers.options import ImportOptions

TABLE, SIGNAL = data.frame(colours=xgboost_zoo.ASCII_COLOURS, gaps=False)
VALUES = {name: list(TABLE[name].cat.categories) for name in catboost_zoo.CATEGORICAL}
ODD_VALUES = [
    None,
    -1,
    -2,
    0,
    1,
    3,
    2**31,
    10**30,
    1e300,
    float("nan"),
    "",
    "x",
    "-1",
    [],
    {},
    [[]],
    True,
]


@cache
def lightgbm_text():
    settings = {"linear_tree": True, "rounds": 2, **lightgbm_zoo.FEW_ROWS_PER_CATEGORY}
    return lightgbm_zoo.booster(TABLE, SIGNAL, **settings).model_to_string()


@cache
def xgboost_file(kind):
    booster = xgboost_zoo.booster(TABLE, SIGNAL, rounds=2, max_depth=2, booster="dart")
    return bytes(booster.save_raw(kind))


@cache
def catboost_file(kind, policy="SymmetricTree"):
    settings = {"iterations": 3, "model_size_reg": 0, "one_hot_max_size": 4, "grow_policy": policy}
    estimator = catboost_zoo.with_combinations(TABLE, SIGNAL, **settings).source
    # Long texts that no prediction reads would take most of the damage.
    for key in (
        "training",
        "output_options",
        "catboost_version_info",
        "model_guid",
        "train_finish_time",
    ):
        del estimator.get_metadata()[key]
    estimator.get_metadata()["params"] = '{"loss_function": {"type": "RMSE"}}'
    with tempfile.TemporaryDirectory() as folder:
        estimator.save_model(path := Path(folder, "model"), format=kind)
        return path.read_bytes()


def read_lightgbm(text):
    return lightgbm.read(text.encode(), ImportOptions())


def read_xgboost(source):
    if isinstance(source, bytes):
        return xgboost.read(source, ImportOptions())
    return xgboost.read_json(source, b"", ImportOptions())


def read_catboost(source):
    if isinstance(source, bytes):
        return catboost.read(source, ImportOptions(categories=VALUES))
    return catboost.read_json(source, b"", ImportOptions(categories=VALUES))


@pytest.mark.parametrize(
    ("key", "words", "message"),
    [
        ("left_child", "0", "its own ancestor|not exist"),
        ("left_child", "-3", "two parents"),
        ("right_child", "5", "does not exist"),
        ("right_child", "-99", "does not exist"),
        ("split_feature", "5", "does not exist"),
        ("split_feature", "-1", "does not exist"),
        ("threshold", "nan", "NaN|category set"),
        ("threshold", "x", "threshold"),
        ("leaf_const", "inf", "not finite|infinite"),
        ("decision_type", "12", "decision_type 12"),
        ("num_leaves", "7", "instead of"),
        ("num_leaves", "9000000000", "limit"),
        ("max_feature_idx", "9000000000", "limit"),
        ("num_tree_per_iteration", "0", "whole iterations"),
        ("cat_boundaries", "1", "category set"),
        ("version", "v5", '"v5"'),
        ("objective", "arcsine", '"arcsine"'),
        ("objective", "binary sigmoid:1 flipped", "flipped"),
        ("shrinkage", "1\nleaf_power=2", "leaf_power"),
    ],
)
def test_a_damaged_lightgbm_line_is_named(key, words, message):
    text = re.sub(rf"^{key}=\S+", f"{key}={words}", lightgbm_text(), count=1, flags=re.MULTILINE)
    with pytest.raises(treeport.TreeportError, match=message):
        read_lightgbm(text)


def test_a_lightgbm_file_cut_after_its_trees_is_refused():
    text = lightgbm_text()
    for marker in ("feature_importances:", "[learning_rate", "pandas_cat", "O'Neil"):
        with pytest.raises(treeport.TreeportError, match=r"middle of a section|pandas_categorical"):
            read_lightgbm(text[: text.index(marker) + len(marker)])


def changed(document, path, value):
    document = holder = copy.deepcopy(document)
    for key in path[:-1]:
        # From XGBoost 3.3, DART's trees are not nested in a booster of their own.
        holder = holder.get(key, holder) if key == "gbtree" else holder[key]
    holder[path[-1]] = value
    return document


BOOSTER = ("learner", "gradient_booster")
TREE = (*BOOSTER, "gbtree", "model", "trees", 0)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ((*TREE, "left_children", 1), 0, "ancestor|not exist"),
        ((*TREE, "left_children", 0), 2, "two parents"),
        ((*TREE, "left_children", 1), -1, "root does not lead"),
        ((*TREE, "right_children", 0), 99, "does not exist"),
        ((*TREE, "split_indices", 0), 5, "does not exist"),
        ((*TREE, "split_conditions"), [float("nan")] * 7, "NaN"),
        ((*TREE, "split_type", 0), 2, 'split_type "2"'),
        ((*TREE, "categories", 0), 2**30, "limit"),
        ((*TREE, "tree_param", "num_nodes"), "9000000000", "9000000000 numbers"),
        ((*BOOSTER, "gbtree", "model", "tree_info", 0), 1, "score that does not exist"),
        ((*BOOSTER, "name"), "gbforest", '"gbforest"'),
        (("learner", "learner_model_param", "num_feature"), "9000000000", "limit"),
        (("learner", "learner_model_param", "num_class"), "9000000000", "limit"),
        (("learner", "objective", "name"), "reg:arcsine", '"reg:arcsine"'),
    ],
)
def test_a_damaged_xgboost_field_is_named(path, value, message):
    with pytest.raises(treeport.TreeportError, match=message):
        read_xgboost(changed(json.loads(xgboost_file("json")), path, value))


@pytest.mark.parametrize(
    "value",
    [
        b"[" * 100_000,
        b"[#L" + struct.pack(">q", 2**60),
        b"[$d#L" + struct.pack(">q", 2**60),
        b"[$Z#i\x7f",
        b"Si\xff",
    ],
    ids=["deep", "long list", "long array", "array of nothing", "negative length"],
)
def test_absurd_ubjson_is_refused(value):
    with pytest.raises(treeport.TreeportError, match="not valid"):
        read_xgboost(b"{i\x01a" + value)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("oblivious_trees", 0, "splits", 0, "split_index"), 999, "does not exist"),
        (("oblivious_trees", 0, "splits", 0, "split_type"), "Text", '"Text"'),
        (("oblivious_trees", 0, "splits"), [{"split_index": 0}] * 60, "fit its depth"),
        (("oblivious_trees", 0, "leaf_values", 0), float("nan"), "not finite"),
        (("features_info", "float_features", 0, "borders"), [float("nan")], "borders"),
        (("features_info", "float_features", 0, "flat_feature_index"), -1, "numbered"),
        (("features_info", "float_features", 0, "flat_feature_index"), 2**40, "limit"),
        (("features_info", "float_features", 0, "nan_value_treatment"), "AsMean", '"AsMean"'),
        (("features_info", "ctrs", 0, "ctr_type"), "Median", '"Median"'),
        (("ctr_data",), {}, "no table"),
        (("model_info", "params", "loss_function", "type"), "Arcsine", '"Arcsine"'),
        (("leaf_powers",), [2], '"leaf_powers"'),
    ],
)
def test_a_damaged_catboost_field_is_named(path, value, message):
    with pytest.raises(treeport.TreeportError, match=message):
        read_catboost(changed(json.loads(catboost_file("json")), path, value))


@pytest.mark.parametrize("opening", ['{"learner": ', '{"features_info": {}, "trees": '])
def test_deep_json_is_refused(opening, tmp_path):
    (tmp_path / "model.json").write_text(opening + '{"left": ' * 100_000 + "0" + "}" * 100_001)
    with pytest.raises(treeport.TreeportError, match="nested"):
        treeport.load(tmp_path / "model.json")


BINARY_FILES = {
    "ubj": (read_xgboost, lambda: xgboost_file("ubj")),
    "symmetric cbm": (read_catboost, lambda: catboost_file("cbm")),
    "nested cbm": (read_catboost, lambda: catboost_file("cbm", "Lossguide")),
}


@pytest.mark.parametrize("name", BINARY_FILES)
def test_a_binary_file_cut_anywhere_is_refused(name):
    read, make = BINARY_FILES[name]
    for size in (*range(4, len(make()), 97), len(make()) - 1):
        with pytest.raises(treeport.TreeportError):
            read(make()[:size])


def test_the_unused_split_of_a_cbm_leaf_is_checked_because_catboost_reads_it():
    content = catboost_file("cbm", "Lossguide")
    splits = Buffer(content[8:]).root().table(1).array(1, "<i4").tobytes()
    with pytest.raises(treeport.TreeportError, match="does not exist"):
        read_catboost(content.replace(splits, splits[:-4] + struct.pack("<i", 2**30)))


def with_odd_bytes(content, rng):
    edited = bytearray(content)
    for _ in range(rng.choice([1, 1, 3])):
        edited[rng.randrange(4, len(edited))] = rng.choice(
            [0, 1, 127, 128, 255, rng.randrange(256)]
        )
    return bytes(edited)


def with_odd_field(content, rng):
    document = json.loads(content)
    places, pending = [], [document]
    for holder in pending:
        keys = list(holder) if isinstance(holder, dict) else range(min(len(holder), 4))
        places += [(holder, key) for key in keys]
        pending += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    holder, key = rng.choice(places)
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return document


def with_odd_word(text, rng):
    model, marker, tail = text.partition("feature_importances")
    words = re.split(r"([ =:\n])", model)
    words[rng.randrange(len(words))] = str(rng.choice(ODD_VALUES))
    return "".join(words) + marker + tail


RANDOM_DAMAGE = {
    **{name: (read, make, with_odd_bytes) for name, (read, make) in BINARY_FILES.items()},
    "lightgbm": (read_lightgbm, lightgbm_text, with_odd_word),
    "xgboost json": (read_xgboost, lambda: xgboost_file("json"), with_odd_field),
    "symmetric json": (read_catboost, lambda: catboost_file("json"), with_odd_field),
    "nested json": (read_catboost, lambda: catboost_file("json", "Lossguide"), with_odd_field),
}


@pytest.mark.parametrize("name", RANDOM_DAMAGE)
def test_random_damage_gives_an_error_or_a_model_that_predicts(name):
    read, make, damage = RANDOM_DAMAGE[name]
    rng, loaded = random.Random(0), 0
    for _ in range(150):
        with contextlib.suppress(treeport.TreeportError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            model = read(damage(make(), rng)).model
            assert len(model.predict([[None] * len(model.features)])) == 1
            loaded += 1
    assert 0 < loaded < 150
