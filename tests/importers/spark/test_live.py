"""Spark itself: a model in a session, and a folder that `--verify` loads into one."""

import shutil
import sys

import pytest
from click.testing import CliRunner

import treeport
from tests.importers.spark import training
from tests.support import assert_verifies, unavailable
from treeport.cli.main import main
from treeport.importers.spark import live

pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        unavailable("Spark needs Java")
    training.tune(session := live.session())
    return session


def test_a_live_model_on_a_vector_column(spark, tmp_path, monkeypatch):
    # In a parallel worker, whose main module has no file, pyspark would take this for a doctest.
    monkeypatch.setattr(sys, "ps1", "", raising=False)
    import mlflow.spark
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler

    assembler = VectorAssembler(inputCols=["score", "term"], outputCol="features")
    estimator = DecisionTreeClassifier(labelCol="late", maxDepth=2)
    with pytest.raises(treeport.TreeportError, match="not fitted"):
        treeport.convert(estimator)
    fitted = estimator.fit(assembler.transform(training.frame(spark)))
    report = assert_verifies(export := treeport.to_python(fitted))
    assert report.compared_with == f"Spark {spark.version}"
    mlflow.spark.save_model(fitted, str(tmp_path / "m"), pip_requirements=[])
    assert str(treeport.to_python(treeport.load(tmp_path / "m"))) == str(export)


def test_an_mlflow_folder_with_text_and_nulls_verifies(spark, saved, tmp_path):
    folder = tmp_path / "my model"
    shutil.copytree(saved / "boosted_text_and_nulls", folder / "sparkml")
    (folder / "MLmodel").write_text("flavors:\n  spark:\n    model_data: sparkml\n")
    arguments = ["export", str(folder), "-o", str(tmp_path / "m.sql"), "--dialect", "sqlite"]
    result = CliRunner().invoke(main, [*arguments, "--verify"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert f"matches Spark {spark.version}" in result.output
    assert "does not accept" not in result.output
