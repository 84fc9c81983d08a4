"""What each option of `with_outputs` means, against plain numpy on the library's own answers."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostRegressor,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treeport
from tests.outputs import models
from tests.outputs.models import LABELS, NUMBERS
from treeport.errors import InputError, TreeportWarning, UnsupportedError

POINTS = {"base": 600, "odds": 50, "pdo": 20}
BANDS = {"A": 0.4, "B": 0.5, "C": 0.6}


def booster(seed=0, table=NUMBERS):
    options = {"n_estimators": 5, "colsample_bytree": 0.8, "random_state": seed, "verbose": -1}
    return lightgbm.LGBMClassifier(**options).fit(table, LABELS["binary"])


@pytest.mark.parametrize("positive", [0, 1])
def test_every_output_speaks_of_the_class_of_interest(positive):
    model, table = models.trained("lightgbm-binary")
    codes = {"a": "Affordability", "c": "Affordability", "e": "Enquiries"}
    outputs = treeport.with_outputs(
        model,
        positive_class=positive,
        raw=True,
        contributions=True,
        reasons=5,
        reason_codes=codes,
        points=POINTS,
        bands=BANDS,
    ).outputs(table)
    reasons = [f"reason_{k}" for k in range(1, 6)]
    assert list(outputs) == [
        *("prediction", "proba_0", "proba_1", "raw_score"),
        *(f"contrib_{name}" for name in table),
        *("baseline", *reasons, "score", "band"),
    ]
    sign, p = 2 * positive - 1, model.predict_proba(table)[:, positive]
    own = sign * model.predict(table, pred_contrib=True)
    np.testing.assert_allclose(models.explained(outputs), own, rtol=0, atol=1e-12)
    np.testing.assert_allclose(outputs["raw_score"], own.sum(axis=1), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(outputs["score"], np.rint(600 + 20 * np.log2((1 - p) / p / 50)))
    bands = [next((name for name, bound in BANDS.items() if bound >= x), None) for x in p]
    assert outputs["band"].tolist() == bands
    assert set(bands) == {"A", "B", "C", None}
    for row, (a, b, c, d, e, _) in enumerate(own):
        pushes = {"Affordability": a + c, "b": b, "d": d, "Enquiries": e}
        ranked = [text for text in sorted(pushes, key=pushes.get, reverse=True) if pushes[text] > 0]
        assert [outputs[name][row] for name in reasons] == [*ranked, *[None] * 5][:5]


def test_equal_pushes_come_in_feature_order_and_a_bound_belongs_to_its_band():
    table = pd.DataFrame({"z": [0, 0, 1, 1], "a": [0, 1, 0, 1]})
    tree = DecisionTreeRegressor().fit(table, [0, 0, 0, 0.3])
    outputs = treeport.with_outputs(tree, reasons=2, bands={"low": 0, "high": 0.3}).outputs(table)
    assert outputs["reason_1"].tolist() == [None, "a", "z", "z"]
    assert outputs["reason_2"].tolist() == [None, None, None, "a"]
    assert outputs["band"].tolist() == ["low", "low", "low", "high"]


@pytest.mark.parametrize("export", [treeport.to_python, treeport.to_rust])
def test_generated_code_says_how_it_ranks_reasons(export):
    tree = treeport.convert(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), check=False)
    text = str(export(treeport.with_outputs(tree, reasons=1, reason_codes={"x0": "debt"})))
    assert "ranked by sort keys" in text
    assert "sort_key_debt" in text
    assert "sort key" not in str(export(tree))


def test_a_probability_that_rounds_past_1_has_a_score_and_a_band():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    weights = [0.57, 0.32, 0.59, 0.34, 0.39, 0.89, 0.23, 0.62, 0.08, 0.83]
    model = treeport.blend([treeport.convert(tree, check=False)] * 10, weights=weights)
    scored = treeport.with_outputs(model, points=POINTS, bands={"A": 0.5, "B": 1})
    outputs = scored.outputs([[0], [1]])
    assert outputs["proba_1"][1] > 1
    assert outputs["band"].tolist() == ["A", "B"]
    assert outputs["score"].tolist() == [np.inf, -np.inf]


def test_a_reason_code_may_name_a_column_whose_space_lightgbm_replaced():
    table = NUMBERS.add_prefix("column ")
    scored = treeport.with_outputs(
        booster(table=table), reasons=1, reason_codes=dict.fromkeys(table.columns, "Any")
    )
    assert set(scored.outputs(table)["reason_1"]) == {"Any", None}


def test_a_computed_column_is_not_mistaken_for_the_mark_of_an_unknown_value():
    def add_ratio(table):
        return table.assign(has_unknown_value=table["a"] / table["b"])

    is_high = NUMBERS["a"] / NUMBERS["b"] > 1
    pipeline = make_pipeline(FunctionTransformer(add_ratio), DecisionTreeClassifier(max_depth=1))
    model = treeport.convert(pipeline.fit(NUMBERS, is_high), data=NUMBERS, check=False)
    assert model.predict(NUMBERS).tolist() == pipeline.predict(NUMBERS).tolist()


def test_one_hot_columns_count_as_their_feature():
    table = models.TEXTS[["c", "d"]].fillna(0)
    steps = make_column_transformer((StandardScaler(), ["c"]), (OneHotEncoder(), ["d"]))
    pipeline = make_pipeline(steps, DecisionTreeRegressor(max_depth=5)).fit(table, models.Y)
    tree, encoded = pipeline[-1].tree_, pipeline[0].transform(table).astype(np.float32)

    def worth(row, known, node=0):
        """The mean answer, for one who knows only these of the two raw columns."""
        sides = tree.children_left[node], tree.children_right[node]
        if sides[0] < 0:
            return tree.value[node, 0, 0]
        if "cd"[min(tree.feature[node], 1)] in known:
            return worth(row, known, sides[int(row[tree.feature[node]] > tree.threshold[node])])
        means = [worth(row, known, side) for side in sides]
        return np.average(means, weights=tree.n_node_samples[list(sides)])

    expected = [
        (worth(row, "d") - worth(row, "") + worth(row, "cd") - worth(row, "c")) / 2
        for row in encoded[:20]
    ]
    found = treeport.convert(pipeline).contributions(table[:20])
    np.testing.assert_allclose(found[:, 1], expected, rtol=0, atol=1e-12)


def test_outputs_can_be_replaced_after_feature_code_is_put_before_them():
    scored = treeport.with_outputs(booster(), points=POINTS)
    whole = treeport.convert(scored, prepare=lambda df: df.assign(a=df.a / df.b), data=NUMBERS)
    assert "score" in whole.outputs(NUMBERS)
    assert "score" not in treeport.with_outputs(whole, raw=True).outputs(NUMBERS)


def test_a_blend_has_the_mean_of_its_members_and_a_calibration_those_beneath_it():
    first, second = booster(0), booster(1)
    own = [member.predict(NUMBERS, pred_contrib=True) for member in (first, second)]
    blend = treeport.blend([first, second], weights=[1, 3])
    np.testing.assert_allclose(blend.contributions(NUMBERS), (own[0] + 3 * own[1]) / 4, atol=1e-12)
    why = treeport.explain(blend, NUMBERS.iloc[0])
    assert [*why.contributions.values(), why.baseline] == pytest.approx(
        own[0][0] / 4 + own[1][0] * 0.75
    )

    calibrated = CalibratedClassifierCV(FrozenEstimator(first)).fit(NUMBERS, LABELS["binary"])
    outputs = treeport.with_outputs(calibrated, contributions=True, points=POINTS).outputs(NUMBERS)
    np.testing.assert_allclose(models.explained(outputs), own[0], atol=1e-12)
    good, bad = calibrated.predict_proba(NUMBERS).T
    np.testing.assert_array_equal(outputs["score"], np.rint(600 + 20 * np.log2(good / bad / 50)))
    assert (
        f"(probability {max(good[0], bad[0]):.4g})"
        in treeport.explain(calibrated, NUMBERS[:1]).sentence
    )


def test_a_blend_never_averages_a_logarithm_with_a_value():
    counts = LABELS["three"]
    plain = xgboost.XGBRegressor(n_estimators=2).fit(NUMBERS, counts)
    poisson = lightgbm.LGBMRegressor(objective="poisson", n_estimators=2, verbose=-1)
    members = [treeport.convert(m, check=False) for m in (plain, poisson.fit(NUMBERS, counts))]
    with pytest.raises(UnsupportedError, match="different scales"):
        treeport.blend(members).contributions(NUMBERS)


def test_an_input_that_only_one_member_takes_as_categories_is_still_one_feature():
    table = np.column_stack([NUMBERS["a"].fillna(0), 2.0 * LABELS["binary"]])
    by_category = HistGradientBoostingClassifier(max_iter=2, categorical_features=[1])
    members = [booster(table=table), by_category.fit(table, LABELS["binary"])]
    model = treeport.blend(members)
    assert model.contribution_names == model.feature_names
    own = [treeport.convert(member).contributions(table) for member in members]
    np.testing.assert_allclose(model.contributions(table), np.mean(own, axis=0), atol=1e-14)
    assert treeport.convert(model, feature_names=["p", "q"]).contribution_names == ["p", "q"]


def test_an_offset_is_a_contribution_but_never_a_reason():
    model = treeport.convert(booster(), offset="start")
    outputs = treeport.with_outputs(model, contributions=True, reasons=1).outputs(
        NUMBERS.assign(start=9)
    )
    assert set(outputs["contrib_start"]) == {9}
    assert "start" not in outputs["reason_1"].tolist()


def test_a_background_replaces_the_training_counts_and_data_only_stands_in_for_them():
    model, table = models.trained("boosting")
    rich = table[table["d"] > 0]
    own = shap.TreeExplainer(model).expected_value
    measured = treeport.with_outputs(model, contributions=True, background=rich).outputs(table)
    assert measured["baseline"][0] == pytest.approx(model.predict(rich).mean())
    kept = treeport.with_outputs(model, contributions=True, data=rich).outputs(table)
    assert kept["baseline"][:1] == pytest.approx(own)

    uncounted, rows = {"windy": {"yes": 1.0, "no": 5.0}}, [{"windy": "no"}] * 3 + [{"windy": "yes"}]
    with pytest.warns(TreeportWarning, match="data="):
        treeport.with_outputs(uncounted, contributions=True)
    counted = treeport.with_outputs(uncounted, contributions=True, data=rows)
    assert counted.outputs(rows)["baseline"][0] == 4


def test_it_survives_a_file_a_pickle_and_new_names(tmp_path):
    model, table = models.trained("catboost-combinations")
    converted = treeport.convert(model, data=table, check=False)
    scored = treeport.with_outputs(
        converted, contributions=True, reasons=2, reason_codes={"a": "A"}, bands={"all": np.inf}
    )
    scored.save(tmp_path / "m.treeport.json")
    expected = scored.outputs(table)
    for copy in (treeport.load(tmp_path / "m.treeport.json"), pickle.loads(pickle.dumps(scored))):
        np.testing.assert_equal(copy.outputs(table), expected)
        np.testing.assert_array_equal(copy.contributions(table), converted.contributions(table))
    renamed = treeport.convert(scored, feature_names=list("vwxyz"))
    outputs = renamed.outputs(table.set_axis(list("vwxyz"), axis=1))
    np.testing.assert_array_equal(outputs["contrib_x"], expected["contrib_c"])
    assert {"A", "x"} < set(outputs["reason_1"]) <= {"A", *"wxyz", None}
    with pytest.raises(InputError, match="already the text of another reason"):
        treeport.convert(scored, feature_names=list("vAxyz"))
    assert list(treeport.with_outputs(scored, raw=True).outputs(table)) == [
        "prediction",
        "raw_score",
    ]
    assert str(treeport.to_rules(scored)) == str(treeport.to_rules(converted))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lightgbm-three", {"reasons": 2}, "3 classes, so name the one"),
        ("lightgbm-binary", {"positive_class": "bad"}, "Choose from: 0, 1"),
        ("lightgbm-binary", {"reasons": True}, "a count"),
        ("lightgbm-binary", {"raw": np.array([1, 0])}, "True or False"),
        ("lightgbm-binary", {"reasons": -1}, "from 0 to"),
        ("lightgbm-binary", {"method": "exact"}, '"shap" or "path"'),
        ("lightgbm-binary", {"reasons": 1, "reason_codes": {"age": "x"}}, "not a feature"),
        ("lightgbm-binary", {"reason_codes": {"a": "x"}}, "Say how many"),
        ("lightgbm-binary", {"points": {"base": 600}}, "pdo"),
        ("lightgbm-binary", {"bands": {"A": 0.5, "B": 0.1}}, "lowest bound to the highest"),
        ("lightgbm-binary", {"bands": {"A": 500, "B": 600}}, "are probabilities"),
        ("lightgbm-binary", {"raw": True, "background": NUMBERS}, "background is for"),
        ("lightgbm-regression", {"points": POINTS}, "Use bands"),
        ("lightgbm-regression", {"positive_class": 1}, "Leave it out"),
    ],
)
def test_bad_options_are_named(name, options, message):
    model = treeport.convert(models.trained(name)[0], check=False)
    with pytest.raises(InputError, match=message):
        treeport.with_outputs(model, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda m: VotingClassifier(m, voting="hard"), "not a weighted sum"),
        (lambda m: StackingClassifier(m, m[0][1], cv=2), "other models' answers"),
        (lambda _: AdaBoostRegressor(n_estimators=3), "weighted median"),
    ],
)
def test_contributions_are_refused_where_they_have_no_sense_but_bands_are_not(make, message):
    model = make([("a", booster(0)), ("b", booster(1))]).fit(NUMBERS, LABELS["binary"])
    converted = treeport.convert(model, check=False)
    with pytest.raises(UnsupportedError, match=message):
        treeport.with_outputs(converted, reasons=2)
    assert set(treeport.with_outputs(converted, bands={"A": 1}).outputs(NUMBERS)["band"]) == {"A"}
