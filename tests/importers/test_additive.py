"""InterpretML's explainable boosting machines, and optbinning's scorecards."""

from functools import cache

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treeport
from tests.additive_models import AMOUNT, LATE, X, ebm, scorecard
from tests.support import assert_verifies, converted

pytestmark = pytest.mark.xdist_group("additive")

EBMS = {
    "two classes": lambda: ebm("ExplainableBoostingClassifier", np.where(LATE, "late", "paid")),
    "three classes": lambda: ebm("ExplainableBoostingClassifier", np.digitize(AMOUNT, [1, 2.5])),
    "amounts with three columns in a term": lambda: ebm(
        "ExplainableBoostingRegressor", AMOUNT, interactions=[(0, 1), (2, 0), (0, 2, 3)]
    ),
    "counts": lambda: ebm(
        "ExplainableBoostingRegressor", AMOUNT.abs().round(), objective="poisson_deviance"
    ),
    "numbers as categories": lambda: ebm(
        "ExplainableBoostingRegressor",
        AMOUNT,
        feature_types=["continuous", "nominal", "nominal", "nominal", "continuous"],
    ),
    "an array": lambda: ebm("ExplainableBoostingRegressor", AMOUNT, X[["pay", "age"]].to_numpy()),
}
EBMS = {name: cache(make) for name, make in EBMS.items()}


@pytest.mark.parametrize("name", EBMS)
def test_an_ebm_exports_exactly(name):
    source = EBMS[name]()
    rows = X[["pay", "age"]].to_numpy() if name == "an array" else X
    report = assert_verifies(treeport.to_python(source), data=rows)
    assert not any("does not accept" in note or "cannot take" in note for note in report.notes)


def test_an_ebms_categories_of_digits_are_numbers_unless_the_data_has_text():
    source = EBMS["numbers as categories"]()
    assert converted(source).features[2].categories == (12, 36, 60)
    texts = X.astype({"term": str})
    assert converted(source, data=texts).features[2].categories == ("12", "36", "60")


def test_an_ebm_at_the_end_of_a_pipeline():
    rows, scaler = X[["pay", "age"]], StandardScaler().fit(X[["pay", "age"]])
    source = make_pipeline(
        scaler, ebm("ExplainableBoostingClassifier", LATE, scaler.transform(rows))
    )
    assert_verifies(treeport.to_python(treeport.convert(source, data=rows)), source, data=rows)


def test_contributions_of_an_ebm_without_pairs_are_its_own_term_scores():
    source = ebm("ExplainableBoostingClassifier", LATE, interactions=0)
    ours = treeport.convert(source).contributions(X)
    np.testing.assert_allclose(ours[:, :-1], source.eval_terms(X), atol=1e-12)


SCORECARDS = {
    "points to double the odds": scorecard,
    "rounded, between two ends": lambda: scorecard(
        scaling_method="min_max",
        scaling_method_params={"min": 300, "max": 850},
        rounding=True,
        intercept_based=True,
    ),
    "special codes and rare categories": lambda: scorecard(
        binning={
            "special_codes": {"unknown": -9, "refused": [-8, -7]},
            "categorical_variables": ["town", "term"],
            "binning_fit_params": {"town": {"cat_cutoff": 0.1}},
            "selection_criteria": {"iv": {"strategy": "highest", "top": 4}},
        },
        fitting={"metric_special": "empirical", "metric_missing": "empirical"},
    ),
    "amounts, without scaling": lambda: scorecard(
        linear_model.Ridge(), AMOUNT, scaling_method=None, scaling_method_params=None
    ),
}
SCORECARDS = {name: cache(make) for name, make in SCORECARDS.items()}
usual_card = SCORECARDS["points to double the odds"]


@pytest.mark.parametrize("name", SCORECARDS)
def test_a_scorecard_exports_exactly_with_its_score(name):
    source = SCORECARDS[name]()
    model = treeport.convert(source)
    assert_verifies(treeport.to_sql(model, dialect="sqlite", table="t"), source, data=X)
    if source.scaling_method:
        rows = X.assign(town=X.town.where(X.age > 25, "never seen"))
        np.testing.assert_allclose(model.outputs(rows)["score"], source.score(rows), rtol=1e-14)


@pytest.mark.parametrize("name", list(SCORECARDS)[:3])
def test_a_scorecards_rules_give_each_bin_the_librarys_points(name):
    card = SCORECARDS[name]()
    rules, table = list(treeport.extract_rules(card)), card.table(style="detailed")
    for number, (_, bins) in enumerate(table.groupby("Variable", sort=False), start=1):
        printed = {rule["scaled_points"] for rule in rules if rule["id"].startswith(f"{number}.")}
        assert set(bins.Points[bins.Count > 0]) <= printed <= set(bins.Points)


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_the_printed_tables_give_the_models_answers(form, language):
    for source in (usual_card(), EBMS["two classes"]()):
        assert_verifies(treeport.to_rules(source, format=form, language=language), data=X)


def test_each_table_is_headed_by_its_columns():
    text = str(treeport.to_rules(EBMS["amounts with three columns in a term"]()))
    assert "Table 2: points for town\n" in text
    assert "Table 6: points for pay and town\n" in text
    assert "Scaled points" in str(treeport.to_rules(usual_card(), format="html"))


def test_a_bare_expression_leaves_the_score_out(tmp_path):
    treeport.to_sql(card := usual_card(), dialect="sqlite").save(tmp_path / "card.sql")
    assert_verifies(tmp_path / "card.sql", card)


def test_what_is_not_read_is_named():
    from interpret.glassbox import ExplainableBoostingClassifier
    from optbinning import BinningProcess, Scorecard

    card = Scorecard(BinningProcess(["pay"]), linear_model.RidgeClassifier())
    for unfitted in (ExplainableBoostingClassifier(), card):
        with pytest.raises(treeport.TreeportError, match="not fitted"):
            treeport.convert(unfitted)
    with pytest.raises(treeport.TreeportError, match=r"RidgeClassifier.*LogisticRegression"):
        treeport.convert(card.fit(X, LATE))
