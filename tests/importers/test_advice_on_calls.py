"""Refusals of an option, a blend or a file, each with its advice followed."""

import pickle
from fractions import Fraction

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
from catboost import CatBoostRegressor
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.sklearn_data import labels, numbers
from tests.support import assert_verifies
from treeport import blend, convert

X, Y = numbers()
FRAME = pd.DataFrame(X, columns=list("abcd"))
TWO = labels(Y, (0, 1))
TEXTS = FRAME.assign(a=pd.Categorical(labels(Y, ("low", "high"))))


def booster(rows=FRAME):
    return lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(rows, Y)


def tree(rows=FRAME):
    return DecisionTreeRegressor(max_depth=2).fit(rows, Y)


def classifier(y=TWO):
    return DecisionTreeClassifier(max_depth=2).fit(FRAME, y)


def cat(rows):
    settings = {"verbose": 0, "allow_writing_files": False, "cat_features": ["a"]}
    return CatBoostRegressor(3, depth=2, **settings).fit(rows, Y)


# What is refused, a pattern for the advice, and the call that follows it.
CASES = {
    "members with other labels": (
        lambda: blend([classifier(), classifier(TWO + 1)]),
        "the same class_names=",
        lambda: blend([convert(classifier(y), class_names=["n", "y"]) for y in (TWO, TWO + 1)]),
    ),
    "nameless members of two widths": (
        lambda: blend([tree(X), tree(X[:, :2])]),
        "each with feature_names=",
        lambda: blend([convert(tree(X[:, :n]), feature_names=list("abcd")[:n]) for n in (4, 2)]),
    ),
    "members that read text and numbers": (
        lambda: blend([booster(TEXTS), booster()]),
        "on the same columns",
        lambda: blend([booster(TEXTS), booster(TEXTS)]),
    ),
    "a member with an offset": (
        lambda: blend([convert(booster(), offset="o")] * 2),
        "then give offset= once",
        lambda: convert(blend([booster()] * 2), offset="o"),
    ),
    "a second offset": (
        lambda: convert(convert(booster(), offset="o"), offset="p"),
        "Leave offset= out",
        lambda: convert(convert(booster(), offset="o")),
    ),
    "an offset after outputs": (
        lambda: convert(treeport.with_outputs(booster(), raw=True), offset="o"),
        "before adding outputs",
        lambda: treeport.with_outputs(convert(booster(), offset="o"), raw=True),
    ),
    "an offset named as a feature": (
        lambda: convert(booster(), offset="a"),
        "a name of its own",
        lambda: convert(booster(), offset="o"),
    ),
    "an offset for a tree": (
        lambda: convert(tree(), offset="o"),
        "Leave it out",
        lambda: convert(tree()),
    ),
    "too few names": (
        lambda: convert(tree(), feature_names=["p"]),
        "one name for each",
        lambda: convert(tree(), feature_names=list("pqrs")),
    ),
    "labels that repeat": (
        lambda: convert(classifier(), class_names=["n", "n"]),
        "one distinct name for each",
        lambda: convert(classifier(), class_names=["n", "y"]),
    ),
    "categories for a converted model": (
        lambda: convert(convert(tree(TWO[:, None])), categories={0: ["n", "y"]}),
        "with the estimator or file",
        lambda: convert(tree(TWO[:, None]), categories={0: ["n", "y"]}),
    ),
    "categories for one of catboost's numbers": (
        lambda: convert(cat(TEXTS), categories={"a": ["low", "high"], "b": [1]}),
        "Leave it out",
        lambda: convert(cat(TEXTS), categories={"a": ["low", "high"]}),
    ),
    "fractions as catboost's categories": (
        lambda: convert(cat(FRAME.assign(a=TWO)), categories={"a": [0.5, 1]}),
        "as the model saw them",
        lambda: convert(cat(FRAME.assign(a=TWO)), categories={"a": [0, 1]}),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_advice_works(name):
    refused, advice, followed = CASES[name]
    with pytest.raises(treeport.TreeportError, match=advice):
        refused()
    assert_verifies(treeport.to_python(followed()))


def test_only_an_older_lightgbm_file_is_sent_back_to_lightgbm(tmp_path):
    path, source = tmp_path / "m.txt", booster().booster_
    text = source.model_to_string()
    path.write_text(text.replace("version=v4", "version=v5"))
    with pytest.raises(treeport.TreeportError, match="Update treeport"):
        treeport.load(path)
    path.write_text(text.replace("version=v4\n", ""))
    with pytest.raises(treeport.TreeportError, match="Load the file in LightGBM 4"):
        treeport.load(path)
    lightgbm.Booster(model_file=path).save_model(path)
    np.testing.assert_array_equal(treeport.load(path).predict(X), source.predict(X))


def test_a_skops_file_with_other_types_is_opened_by_hand(tmp_path):
    path, source = tmp_path / "m.skops", tree()
    source.note_ = Fraction
    skops.io.dump(source, path)
    with pytest.raises(treeport.TreeportError, match=r"skops\.io\.load\(path, trusted="):
        treeport.load(path)
    opened = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    assert_verifies(treeport.to_python(opened), source)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda member: CalibratedClassifierCV(member, cv=2),
        lambda member: CalibratedClassifierCV(member, cv=2, method="isotonic"),
        lambda member: CalibratedClassifierCV(member, cv=2, method="temperature"),
        lambda member: ensemble.StackingClassifier([("a", member)], cv=2),
        lambda member: ensemble.VotingClassifier([("a", member), ("b", LogisticRegression())]),
        OneVsRestClassifier,
    ],
)
def test_a_skops_file_of_a_model_made_of_models_needs_no_such_step(wrap, tmp_path):
    source = wrap(DecisionTreeClassifier(max_depth=2)).fit(X, TWO)
    skops.io.dump(source, tmp_path / "m.skops")
    np.testing.assert_array_equal(treeport.load(tmp_path / "m.skops").predict(X), source.predict(X))


def test_a_python_2_pickle_in_another_encoding_is_opened_by_hand(tmp_path):
    content = b"(dS'x'\n(dS'caf\\xe9'\nS'yes'\nsS'tea'\nS'no'\nss."
    (tmp_path / "tree").write_bytes(content)
    with pytest.raises(treeport.TreeportError, match="encoding="):
        treeport.load(tmp_path / "tree")
    assert convert(pickle.loads(content, encoding="latin-1")).predict([["café"]]) == ["yes"]
