import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import treeport
from tests.outputs import models
from treeport.errors import InputError

OPTIONS = {
    "raw": True,
    "contributions": True,
    "reasons": 2,
    "reason_codes": {"a": 'It\'s "a" */ -- 甲'},
    "points": {"base": 600, "odds": 50, "pdo": 20},
    "bands": {"A": 0.4, "B": 0.6},
}
EXPORTERS = {
    "py": treeport.to_python,
    "c": treeport.to_c,
    "onnx": treeport.to_onnx,
    "sql": lambda model: treeport.to_sql(model, dialect="duckdb", table="t", probabilities=True),
}


@pytest.fixture(scope="module")
def booster():
    model, table = models.trained("lightgbm-binary")
    small = type(model)(**model.get_params() | {"n_estimators": 3, "max_depth": 3})
    return small.fit(table, models.LABELS["binary"])


@pytest.mark.parametrize("suffix", EXPORTERS)
def test_verify_compares_every_output_of_a_saved_export(booster, suffix, tmp_path):
    EXPORTERS[suffix](treeport.with_outputs(booster, **OPTIONS)).save(
        path := tmp_path / f"m.{suffix}"
    )
    report = treeport.verify(path, booster)
    assert report.ok, report
    assert report.compared_with.startswith("LightGBM")
    assert "Extra outputs: 11 compared" in str(report)

    others = {"points": {"base": 601, "odds": 50, "pdo": 20}, "bands": {"A": 0.45, "B": 0.6}}
    for name, change in {"score": "points", "band": "bands"}.items():
        report = treeport.verify(
            path, treeport.with_outputs(booster, **OPTIONS | {change: others[change]})
        )
        assert not report.ok
        assert "a band or a score in points is wrong" in str(report)
        assert report.examples[0].expected[name] != report.examples[0].actual[name]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (r"gain \* gap", "gain * gap * (1 + 1e-9)", "contrib_"),
        (r'("reason_2": _label\(\[.*)"b", "c"', r'\1"c", "b"', "reason_2"),
        (r'"raw_score":', '"raw":', 'no output "raw_score"'),
        (r'"proba_0": ', '"proba_0": 1 - ', 'wrong "proba_0"'),
    ],
)
def test_verify_finds_a_fault_in_one_extra_output(booster, old, new, shown):
    export = treeport.to_python(treeport.with_outputs(booster, **OPTIONS))
    report = treeport.verify(replace(export, text=re.sub(old, new, export.text)))
    assert not report.ok
    assert shown in str(report)


def test_verify_needs_the_background_that_an_export_was_measured_from(booster, tmp_path):
    rows = models.FRAME[:50]
    scored = treeport.with_outputs(booster, contributions=True, background=rows)
    treeport.to_python(scored).save(path := tmp_path / "m.py")
    with pytest.raises(InputError, match="Give the same rows"):
        treeport.verify(path, booster)
    assert treeport.verify(path, booster, data=rows).ok
    assert treeport.verify(path, scored).ok


def test_the_flags_give_what_the_keywords_do(booster, run, tmp_path):
    booster.booster_.save_model(tmp_path / "m.txt")
    models.FRAME.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "codes.json").write_text('{"b": "Too much b"}')
    flags = (
        "--positive-class 0 --raw --contributions --reasons 2 --reason-codes a=Low,really "
        "--reason-codes codes.json --points base=600,odds=50,pdo=20 --bands A=0.4,B=0.6"
    )
    codes = {"a": "Low,really", "b": "Too much b"}
    scored = treeport.with_outputs(
        booster, **OPTIONS | {"positive_class": 0, "reason_codes": codes}
    )
    expected = pd.read_csv(
        io.StringIO(pd.DataFrame(scored.outputs(models.FRAME)).to_csv(index=False))
    )
    run(f"export m.txt {flags} -o scored.treeport.json")
    for line in (f"m.txt rows.csv {flags}", "scored.treeport.json rows.csv"):
        found = pd.read_csv(io.StringIO(run(f"predict {line} --probabilities").stdout))
        pd.testing.assert_frame_equal(found, expected)
    assert "Extra outputs: 11" in run(f"export m.txt {flags} -o m.py --verify").stderr
    assert "Extra outputs: 11" in run("verify m.txt m.py").stdout
    assert "shap contributions of 3 trees" in run("inspect scored.treeport.json").stdout

    for line, message in {
        "predict m.txt rows.csv --method path": "Add --contributions",
        "predict m.txt rows.csv --positive-class 1": "Add --explain",
        "predict m.txt rows.csv --bands 0.5": "A=0.02",
        "export m.txt --positive-class 1": "Ask for some",
        "export m.txt --reasons 2 -o rules.md": "Rules have no extra outputs",
    }.items():
        assert message in run(line, status=2).stderr


def test_explain_gives_reasons_for_the_class_of_interest(run, tmp_path):
    model, table = models.trained("lightgbm-binary")
    named = treeport.convert(model, class_names=["repaid", "default"], check=False)
    risks = model.predict_proba(table)[:, 1]
    row = int(np.argmin(np.abs(risks - 0.44)))
    own = model.predict(table, pred_contrib=True)[row]
    why = treeport.explain(named, table.iloc[row], positive_class="default")
    assert why.sentence.startswith(
        f"Predicts repaid (probability {1 - risks[row]:.4g}). The probability of default is "
        f"{risks[row]:.4g}, raised because {table.columns[own[:-1].argmax()]} is "
    )
    turned = treeport.explain(named, table.iloc[row], positive_class="repaid")
    assert [*turned.contributions.values(), turned.baseline] == pytest.approx(-own)
    assert "raw score for repaid" in str(turned)

    named.save(tmp_path / "m.treeport.json")
    table.to_csv(tmp_path / "rows.csv", index=False)
    line = "predict m.treeport.json rows.csv --explain --positive-class default"
    assert pd.read_csv(io.StringIO(run(line).stdout))["explanation"][row] == why.sentence
    chinese = pd.read_csv(io.StringIO(run(f"{line} --language zh").stdout))["explanation"][row]
    assert f"default 的概率为 {risks[row]:.4g}，使其升高的是" in chinese
