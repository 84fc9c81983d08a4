import io
import json
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import zoo
from tests.rules.models import loans_with_ratio
from treeport.cli import predict
from treeport.ir.file import save_model

READERS = {
    "csv": pd.read_csv,
    "tsv": pd.read_table,
    "parquet": pd.read_parquet,
}


@pytest.mark.parametrize("suffix", READERS)
def test_predictions_are_the_librarys_in_every_format(run, forest, penguins, suffix):
    penguins.to_parquet("penguins.parquet")
    penguins.to_csv("penguins.tsv", sep="\t", index=False)
    run(
        f"predict forest.treeport.json penguins.{suffix} -o out.{suffix} "
        "--probabilities --keep island"
    )
    result, X = READERS[suffix](f"out.{suffix}"), penguins[forest.feature_names_in_]
    assert list(result) == ["island", "prediction", *(f"proba_{c}" for c in forest.classes_)]
    assert result.island.tolist() == penguins.island.tolist()
    assert result.prediction.tolist() == forest.predict(X).tolist()
    np.testing.assert_allclose(result.iloc[:, 2:], forest.predict_proba(X), rtol=1e-12)


def test_a_long_file_goes_in_batches_through_compiled_c(run, forest, monkeypatch):
    whole = run("predict forest.treeport.json penguins.csv --probabilities").stdout
    monkeypatch.setattr(predict, "read_batches", partial(predict.read_batches, batch_cells=400))
    monkeypatch.setattr(predict, "_TREE_VISITS_WORTH_COMPILING", 2000)
    assert run("predict forest.treeport.json penguins.csv --probabilities").stdout == whole


def test_each_row_can_carry_its_reasons(run, forest):
    result = pd.read_csv(
        io.StringIO(run("predict forest.treeport.json penguins.csv --explain").stdout)
    )
    assert all(row.prediction in row.explanation for row in result.itertuples())


def test_kept_text_stays_text(run, tmp_path):
    save_model(zoo.get("ir_one_feature").model, "m.treeport.json")
    (tmp_path / "rows.csv").write_text("id,age\n007,1\n=1+1,2\n")
    lines = run("predict m.treeport.json rows.csv --keep id").stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "007", "'=1+1"]


@pytest.mark.parametrize("length", [0, 3])
def test_kept_columns_keep_their_types_from_parquet_to_parquet(run, monkeypatch, length):
    save_model(zoo.get("ir_one_feature").model, "m.treeport.json")
    rows = pa.table(
        {
            "id": [None, 2**53 + 1, 7],
            "age": pa.array([1, 2, 3], pa.float32()),
            "seen": pa.array([1, None, 3], pa.timestamp("ns", "UTC")),
            "price": [Decimal("1.50"), None, Decimal("0.25")],
            "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        }
    )[:length]
    pq.write_table(rows, "rows.parquet")
    monkeypatch.setattr(predict, "read_batches", partial(predict.read_batches, batch_cells=1))
    keep = " ".join(f"--keep {name}" for name in rows.column_names)
    run(f"predict m.treeport.json rows.parquet {keep} -o out.parquet")
    kept = pq.read_table("out.parquet").drop_columns("prediction")
    assert kept.schema == rows.schema
    assert kept.to_pylist() == rows.to_pylist()


def test_a_missing_column_is_named_and_the_old_output_stays(run, forest, penguins, tmp_path):
    penguins.drop(columns="body_mass_g").to_csv("less.csv", index=False)
    (tmp_path / "out.csv").write_text("old")
    result = run("predict forest.treeport.json less.csv -o out.csv", status=2)
    assert 'no column "body_mass_g"' in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old"


def test_inspect_tells_what_was_found(run, forest):
    facts = json.loads(run("inspect forest.treeport.json --json").stdout)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    assert (facts["library"], facts["trees"], facts["link"]) == ("scikit-learn", 15, "identity")
    assert facts["nodes"] == sum(tree.node_count for tree in trees)
    assert facts["depth"] == max(tree.max_depth for tree in trees)
    assert "Adelie, Chinstrap, Gentoo" in run("inspect forest.treeport.json").stdout


def test_inspect_lists_kinds_and_unused_features(run):
    model = zoo.get("ir_one_leaf").model
    save_model(model, "m.treeport.json")
    text = run("inspect m.treeport.json").stdout
    assert ", ".join(model.feature_names) in text
    assert "categorical codes" in text


def test_inspect_names_extra_outputs_and_leaves_their_formulas_to_json(run):
    save_model(loans_with_ratio()[0], "tree.treeport.json")
    run("export --reasons 1 --bands low=0.5,high=1 tree.treeport.json -o scored.treeport.json")
    text = run("inspect scored.treeport.json").stdout
    assert "Extra outputs  reason_1, band\n" in text
    assert "reason_1 =" not in text
    assert "reason_1 =" in run("inspect scored.treeport.json --json").stdout


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("diff old.txt new.txt rows.csv", "(rows.csv). Put a table of rows after --data, and the"),
        ("train rows.csv out.sql --target y", "(out.sql). Put the file to write after -o."),
        ("compare old.txt new.txt", "Choose from: export, verify, train, rules, diff"),
    ],
)
def test_a_slip_in_the_command_line_gets_advice(run, line, advice):
    assert advice in run(line, status=2).stderr


@pytest.mark.parametrize("command", ["export", "verify", "train", "rules", "predict", "inspect"])
def test_every_command_has_help(run, command):
    assert command in run("--help").stdout
    assert "Options:" in run(f"{command} --help").stdout


@pytest.mark.parametrize(("target", "rows"), [("last", "a,p\nb,q\n"), ("first", "p,a\nq,b\n")])
def test_a_model_scores_the_headerless_table_that_it_was_trained_on(run, tmp_path, target, rows):
    (tmp_path / "t.csv").write_text(rows * 3)
    run(f"train t.csv --no-header --target {target} --folds 0 -o m.treeport.json")
    printed = run("predict m.treeport.json t.csv --no-header").stdout
    assert printed.split() == ["prediction", *"pqpqpq"]


def test_sample_rows_are_not_the_rows_to_score(run, forest):
    result = run("predict forest.treeport.json --data penguins.csv", status=2)
    assert "Name the rows to score after the model" in result.stderr
