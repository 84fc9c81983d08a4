import subprocess
import sys

import pytest

from tests.support import ROOT


def run_example(name, folder):
    command = [sys.executable, ROOT / "examples" / name, folder]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done.stdout


def test_the_database_example_verifies_and_queries_its_view(tmp_path):
    assert "OK: the sql export" in run_example("sql_for_a_database.py", tmp_path)
    assert "CREATE VIEW" in (tmp_path / "scored.sql").read_text()


@pytest.mark.xdist_group("spark")
@pytest.mark.needs_engine
def test_the_spark_example_scores_every_partition(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # It starts sooner so.
    assert "342 of 342 predictions" in run_example("spark_parquet.py", tmp_path)
    assert len(list((tmp_path / "scored_penguins").glob("island=*"))) == 3
