import joblib
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.ensemble import RandomForestClassifier

from tests.support import ROOT
from treeport.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command line in an empty folder, and require the given exit status."""
    monkeypatch.chdir(tmp_path)

    def invoke(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="session")
def penguins():
    return pd.read_csv(ROOT / "examples" / "data" / "penguins.csv")


@pytest.fixture
def forest(penguins, tmp_path):
    """A forest, also saved as forest.joblib and forest.treeport.json, beside penguins.csv."""
    import treeport

    fitted = RandomForestClassifier(15, random_state=0).fit(penguins.iloc[:, 2:6], penguins.species)
    joblib.dump(fitted, tmp_path / "forest.joblib")
    treeport.convert(fitted).save(tmp_path / "forest.treeport.json")
    penguins.to_csv(tmp_path / "penguins.csv", index=False)
    return fitted
