import joblib
import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import treeport
from treeport.cli.main import main

X, Y = load_iris(return_X_y=True, as_frame=True)
NAMED = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X, Y)
UNNAMED = DecisionTreeClassifier(max_depth=3, random_state=0).fit(X.to_numpy(), Y)


def test_data_names_a_converted_model_as_it_names_the_estimator(tmp_path):
    model, path = treeport.convert(UNNAMED), tmp_path / "m.treeport.json"
    model.save(path)
    expected = str(treeport.to_python(treeport.convert(UNNAMED, data=X)))
    for named in (treeport.convert(model, data=X), treeport.load(path, data=X)):
        assert str(treeport.to_python(named)) == expected
        assert named.predict(X.iloc[:, ::-1]).tolist() == NAMED.predict(X).tolist()


@pytest.mark.parametrize("option", [{"missing": 0}, {"categories": {0: ["a", "b"]}}])
def test_an_option_that_comes_too_late_is_refused(option, tmp_path):
    model = treeport.convert(XGBClassifier(n_estimators=1, n_jobs=1).fit(X, Y))
    model.save(tmp_path / "m.treeport.json")
    with pytest.raises(treeport.TreeportError, match="already converted"):
        treeport.convert(model, **option)
    with pytest.raises(treeport.TreeportError, match="already converted"):
        treeport.load(tmp_path / "m.treeport.json", **option)


def test_categories_that_a_model_already_holds_may_be_repeated():
    model = treeport.convert({"plan": {"basic": "no", "pro": "yes"}})
    assert treeport.convert(model, categories={"plan": ["basic", "pro"]}) is model


@pytest.mark.parametrize("source", [NAMED, treeport.convert(NAMED)])
def test_the_models_own_names_in_another_order_are_refused(source):
    with pytest.raises(treeport.TreeportError, match="another order"):
        treeport.convert(source, feature_names=sorted(X.columns))


@pytest.mark.parametrize(
    "option",
    [
        {"class_names": {0: "a", 1: "b", 2: "c"}},
        {"class_names": [["a"], ["b"], ["c"]]},
        {"feature_names": set("abcd")},
        {"categories": {0: {"b": 1, "a": 0}}},
        {"categories": {0: None}},
        {"categories": {0: np.array([["a", "b"]])}},
    ],
)
def test_names_that_are_not_a_flat_list_in_order_are_refused(option):
    with pytest.raises(treeport.TreeportError, match=next(iter(option))):
        treeport.convert(UNNAMED, **option)


@pytest.mark.parametrize("extra", [{}, {"target": Y}], ids=["alone", "among_others"])
@pytest.mark.parametrize(
    "source", [UNNAMED, make_pipeline(StandardScaler().fit(X.values), UNNAMED)]
)
def test_a_saved_export_gives_the_order_of_the_columns(source, extra, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    treeport.to_python(treeport.convert(source, data=X)).save("m.py")
    rows = X.iloc[:, ::-1].assign(**extra)
    assert treeport.verify("m.py", source, data=rows).ok
    rows.to_csv("rows.csv", index=False)
    joblib.dump(source, "m.joblib")
    result = CliRunner().invoke(main, "verify m.joblib m.py --trust-pickle --data rows.csv")
    assert result.exit_code == 0, result.output
