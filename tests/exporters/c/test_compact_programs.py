"""Ensembles and computed columns in the compact layout."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import treeport
from tests import firmware
from tests.exporters.c.programs import WARNINGS
from tests.support import assert_verifies, converted
from treeport.errors import UnsupportedError
from treeport.exporters.c import compact
from treeport.exporters.c.compact.tables import Encoding
from treeport.exporters.c.frame import Frame
from treeport.exporters.c.options import COptions
from treeport.ir import Target

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(-100, 100, size=(400, 3)), columns=list("abc")).replace(0, 7)
VALUES = np.tanh(X.a / X.b) + X.c / 99 + RANDOM.normal(size=len(X)) / 3
LABELS = np.digitize(VALUES, [-0.5, 0.5])


def with_ratios(frame):
    return frame.assign(
        ratio=frame.a / frame.b,
        percent=frame.a / frame.c * 100,
        gap=(frame.a - frame.c) / (2 * frame.b + 1),
        product=frame.b * frame.c,
    )


def forest(seed=0, **options):
    return ensemble.RandomForestClassifier(**{"n_estimators": 6, **options}, random_state=seed)


def pipeline(last, function=with_ratios):
    return make_pipeline(FunctionTransformer(function), last)


@cache
def fitted(name):
    from lightgbm import LGBMClassifier, LGBMRegressor
    from xgboost import XGBRegressor

    booster = LGBMClassifier(n_estimators=5, verbose=-1)
    regressors = [
        ("a", LGBMRegressor(n_estimators=5, verbose=-1)),
        ("b", XGBRegressor(n_estimators=4, max_depth=3)),
        ("c", ensemble.RandomForestRegressor(3, max_depth=4, random_state=0)),
    ]
    small = [("a", forest(max_depth=3)), ("b", forest(1, n_estimators=5, max_depth=4))]
    estimator = {
        "ratios": pipeline(forest(max_depth=5)),
        "scaled ratios": make_pipeline(FunctionTransformer(with_ratios), StandardScaler(), booster),
        "hard vote": ensemble.VotingClassifier([*small, ("c", booster)], weights=[1, 1.5, 2]),
        "soft vote": pipeline(ensemble.VotingClassifier(small, voting="soft", weights=[2, 3])),
        "mean": ensemble.VotingRegressor(regressors, weights=[0.3, 2, 1]),
        "stack": pipeline(ensemble.StackingRegressor(regressors[::2], cv=2)),
    }[name]
    estimator.fit(X, VALUES if name in ("mean", "stack") else LABELS)
    return estimator, converted(estimator, data=X)


def test_each_kind_of_program_is_exact_or_refused(core_program):
    try:
        export = treeport.to_c(core_program.model, layout="compact", input_type="float32")
    except UnsupportedError as error:
        refusal = str(error)
    else:
        core_program.check(export)
        return
    assert 'layout="branches"' in refusal


NAMES = ["ratios", "scaled ratios", "hard vote", "soft vote", "mean", "stack"]


@pytest.mark.parametrize("name", NAMES)
def test_a_program_agrees_with_scikit_learn(name, tmp_path):
    estimator, model = fitted(name)
    export = firmware.encoded(model, Encoding(NAMES.index(name) % len(Encoding)), "int8")
    rows = pd.DataFrame(RANDOM.integers(-128, 128, size=(1000, 3)), columns=X.columns)
    report = assert_verifies(export, estimator, data=rows.replace(0, 1))
    assert report.near_ties == 0
    export.save(tmp_path / "model.c")
    for compiler in ("gcc", "-std=c99"), ("clang++", "-x", "c++"):
        firmware.run(*compiler, *WARNINGS, "-fsyntax-only", "model.c", folder=tmp_path)


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize("name", ["hard vote", "soft vote"])
def test_the_members_names_do_not_clash(name, encoding, tmp_path):
    firmware.encoded(fitted(name)[1], encoding, "int8").save(tmp_path / "model.c")
    firmware.run("gcc", "-std=c99", *WARNINGS, "-fsyntax-only", "model.c", folder=tmp_path)


def test_a_term_may_be_wider_than_the_column_that_it_is_part_of():
    floats = X[["a", "b"]].abs() * 600.0
    estimator = pipeline(forest(max_depth=3), lambda f: f.assign(r=f.a * 40_000 - 1.3e9 + f.b))
    model = converted(estimator.fit(floats, LABELS), data=floats)
    export = treeport.to_c(model, layout="compact", input_type="uint16")
    assert "(int64_t)row[0] * 40000" in export.text


@pytest.mark.parametrize("input_type", ["int8", "int16"])
def test_ratios_take_the_same_branch_for_every_pair_of_small_inputs(input_type):
    """That includes each division by zero, and the fractions on both sides of each threshold."""
    _, model = fitted("ratios")
    pairs = np.array(list(itertools.product(range(-128, 128), repeat=2)))
    rows = np.column_stack([pairs, pairs[::-1, 1] // 3])
    answers, _ = firmware.answers_of(
        treeport.to_c(model, layout="compact", input_type=input_type), rows
    )
    np.testing.assert_allclose(answers.outputs, model.predict_proba(rows), rtol=0, atol=1e-6)
    np.testing.assert_array_equal(answers.labels[0], model.predict(rows))


@pytest.mark.parametrize(
    ("weights", "totals"), [(None, (1,)), ([3, 1.5] * 2, (1, 3, 6, 10)), (None, (3, 14_983))]
)
def test_a_tied_soft_vote_goes_as_the_doubles_have_it(weights, totals):
    members = [firmware.tying_forest(k, trees=5, classes=2, totals=totals) for k in range(2)]
    mirrored = [
        replace(member, trees=[replace(tree, value=tree.value[:, ::-1]) for tree in member.trees])
        for member in members
    ]
    model = converted(treeport.blend([*members, *mirrored], weights=weights))
    rows = np.array(list(itertools.product(range(firmware.VOTE_CHOICES), repeat=5)))
    assert firmware.rounding_decides(model, rows).any()
    answers, _ = firmware.answers_of(
        treeport.to_c(model, layout="compact", input_type="int8"), rows
    )
    np.testing.assert_array_equal(answers.labels[0], model.predict(rows))


@pytest.mark.parametrize(
    ("name", "input_type"), [("ratios", "int8"), ("hard vote", "float32"), ("soft vote", "int16")]
)
@pytest.mark.parametrize("device", ["cortex-m0", "atmega328p"])
def test_a_program_runs_on_a_device_within_its_footprint(name, input_type, device):
    firmware.require_device(device)
    _, model = fitted(name)
    options = {"layout": "compact", "input_type": input_type}
    rows = X[:40].to_numpy()
    export = treeport.to_c(model, **options, self_test=True)
    answers, runtime = firmware.answers_of(export, rows, device)
    np.testing.assert_array_equal(answers.labels[0], model.predict(rows))
    footprint = compact.plan(Frame(model, COptions(**options))).context["footprint"]
    code = footprint.code_bytes.avr if device == "atmega328p" else footprint.code_bytes.cortex_m0
    assert runtime.measurements["flash_bytes"] <= footprint.table_bytes + code
    assert runtime.measurements["stack_bytes"] <= footprint.stack_bytes
    assert runtime.measurements["self_test_failures"] == 0


@pytest.mark.parametrize(
    ("function", "input_type", "cause"),
    [
        (with_ratios, "float32", 'floating-point inputs.*input_type such as "int16"'),
        (with_ratios, "int32", "beyond 32 bits. A narrower input_type"),
        (lambda f: f.assign(r=f.a / (f.b + 0.5))[["r"]], "int8", '"r" .* the constant 0.5'),
        (lambda f: f.assign(r=f.a / (f.b * f.c))[["r"]], "int8", "could be -0.0"),
        (lambda f: f.assign(r=f.a / f.b + f.c / f.b)[["r"]], "int8", "the operation div"),
    ],
)
def test_a_column_that_integers_cannot_compute_is_refused_by_name(function, input_type, cause):
    floats = X.astype(float)
    model = converted(pipeline(forest(max_depth=4), function).fit(floats, LABELS), data=floats)
    with pytest.raises(UnsupportedError, match=f'{cause}.*layout="branches"'):
        treeport.to_c(model, layout="compact", input_type=input_type)
    assert treeport.to_c(model, layout="branches", input_type=input_type).layout == "branches"


def test_a_combination_that_integers_cannot_repeat_is_refused():
    counts = firmware.tying_forest(0, trees=2, classes=2)
    shares = firmware.choice_forest([[(0.1 + 1e-9, 0.9 - 1e-9), (1, 0)]] * 2, (Target((0, 1), 2),))
    for model, cause in (
        (treeport.blend([counts, counts], weights=[0.3, 0.7]), "arithmetic after its trees"),
        (treeport.blend([counts, shares]), "member 2 .* not counts of rows"),
        (treeport.with_outputs(counts, raw=True), "its extra outputs"),
    ):
        with pytest.raises(UnsupportedError, match=f'{cause}.*layout="branches"'):
            treeport.to_c(model, layout="compact")
