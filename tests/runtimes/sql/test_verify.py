"""`verify` on SQL: it can fail, it runs the file as it is, and it leaves a database alone."""

import re
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import duckdb
import numpy as np
import pytest
from click.testing import CliRunner

import treeport
from tests.databases import on
from tests.random_models import NUMERIC, random_model
from tests.support import assert_verifies
from treeport.cli.main import main
from treeport.errors import EngineError, InputError
from treeport.ir.file import save_model
from treeport.ir.floats import next64
from treeport.runtimes.sql import drivers, servers
from treeport.runtimes.sql.urls import parse_url

MODEL = random_model(11, targets="softmax", features=NUMERIC)
PASSWORD = "s3cr:t/@#pass"


def export_for(dialect, **options):
    options = {"table": "t", "probabilities": True} | options
    return treeport.to_sql(MODEL, dialect=dialect, **options)


def connect(url):
    return closing(drivers.connect(parse_url(url)))


def test_a_threshold_moved_by_one_step_is_a_mismatch(database):
    first = MODEL.trees[0]
    thresholds = np.where(np.isfinite(first.threshold), next64(first.threshold), np.inf)
    moved = replace(MODEL, trees=(replace(first, threshold=thresholds), *MODEL.trees[1:]))
    report = treeport.verify(export_for(database.dialect), moved, connection=database.connection)
    assert not report.ok


def test_sql_that_forgets_nan_is_a_mismatch(tmp_path):
    text = str(export_for("duckdb")).replace("CAST('NaN' AS DOUBLE)", "NULL")
    (tmp_path / "edited.sql").write_text(text)
    report = treeport.verify(tmp_path / "edited.sql", MODEL)
    assert not report.ok
    assert "one answer with NULL and another with NaN" in str(report)


def swapped(text, first, second):
    return text.replace(first, "\0").replace(second, first).replace("\0", second)


@pytest.mark.parametrize("header", ["current", "without output_name"])
def test_results_are_read_by_their_names(tmp_path, header):
    path = tmp_path / "score.sql"

    def report(model, edit, **options):
        text = str(treeport.to_sql(model, dialect="sqlite", table="t", keep="id", **options))
        if header != "current":  # As the first release wrote it.
            text, count = re.subn(r'"output_name": "\w+", ', "", text)
            assert count == 1
        path.write_text(edit(text))
        return treeport.verify(path, model)

    first, second, *_ = (f"proba_{label}" for label in MODEL.classes)
    named = {"probabilities": True, "output_name": "kind"}
    assert report(MODEL, str, **named)
    assert not report(MODEL, lambda text: swapped(text, first, second), **named)
    renamed = report(MODEL, lambda text: text.replace(first, "p"), **named)
    assert not renamed
    assert f'no column "{first}"' in str(renamed)

    def reordered(text):
        lines = [re.search(rf"(?m)^.* AS `{name}`", text)[0] for name in (first, second)]
        return swapped(text, *lines)

    assert report(MODEL, reordered, **named)
    two = random_model(0, targets="two_labels", features=NUMERIC)
    assert report(two, str, output_name="y")
    assert not report(two, lambda text: swapped(text, "y_0", "y_1"), output_name="y")


def test_a_file_is_run_as_it_is_on_disk(tmp_path):
    path, text = tmp_path / "score.sql", str(export_for("sqlite", keep=["id", "age"]))
    path.write_text(text.replace("FROM `t`", "from elsewhere.renamed") + ";\n")
    assert_verifies(path, MODEL)
    path.write_text(text + "WHERE treeport_row > 3")
    with pytest.raises(EngineError, match="one row for each row"):
        treeport.verify(path, MODEL)
    path.write_text(text.replace("CASE", "CAUSE"))
    with pytest.raises(EngineError, match=r"SQLite could not run the SQL: .*syntax error"):
        treeport.verify(path, MODEL)
    path.write_text(text.replace('"reads"', '"needs"'))
    with pytest.raises(InputError, match="settings line is damaged"):
        treeport.verify(path, MODEL)


@on("postgres", "mysql", "duckdb")
def test_a_deployment_scripts_other_statements_are_not_run(database, tmp_path):
    path, table = tmp_path / "deploy.sql", database.create({"x": [1.0]})
    export = export_for(database.dialect)
    path.write_text(
        f"DROP TABLE {table}; COMMIT; -- it's old; make it again\n"
        f"CREATE TABLE {table} AS\n{export};\nGRANT SELECT ON {table} TO public; -- done"
    )
    report = assert_verifies(path, MODEL, connection=database.connection)
    assert "Only the statement that scores was run" in str(report)
    for script in (f"INSERT INTO {table}\n{export}", f"{export};\nSELECT 1"):
        path.write_text(script)
        with pytest.raises(InputError, match="must hold one SELECT"):
            treeport.verify(path, MODEL, connection=database.connection)
    assert database.run(f"SELECT x FROM {table}") == [(1.0,)]


def test_the_command_line_exports_and_verifies_with_every_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(MODEL, "m.treeport.json")

    def run(line, status=0):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    flags = "--table s.t --keep id --probabilities --column age=years --output-name y --rule-ids"
    flags += " --replace --column-type years=real"
    run(f"export m.treeport.json -o a.sql --dialect duckdb {flags} --view v --verify")
    assert "OK" in run("verify m.treeport.json a.sql")
    assert "not for sqlite" in run("verify m.treeport.json a.sql --dialect sqlite", 2)
    assert "FEATURE=COLUMN" in run("export m.treeport.json --dialect duckdb --column age", 2)
    lines = str(export_for("sqlite")).splitlines()
    Path("b.sql").write_text("\n".join(line for line in lines if not line.startswith("--")))
    assert "--dialect" in run("verify m.treeport.json b.sql", 2)
    assert "OK" in run("verify m.treeport.json b.sql --dialect sqlite")


@on("postgres", "mysql")
def test_a_user_with_no_rights_can_verify_and_the_password_never_shows(database):
    if database.dialect == "postgres":
        database.run(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
        database.run("ALTER ROLE reader SET default_transaction_read_only = on")
    else:
        database.run(f"CREATE USER reader@localhost IDENTIFIED BY '{PASSWORD}'")
        database.run("GRANT SELECT ON treeport.* TO reader@localhost")
    rest = database.url.partition("@")[2]
    url = f"{database.dialect}://reader:{quote(PASSWORD, safe='')}@{rest}"
    export = export_for(database.dialect)
    assert "s3cr" not in repr(assert_verifies(export, connection=url).to_dict())
    no_database = url.replace("?", f"_{quote(PASSWORD, safe='')}?")
    not_encoded = f"{database.dialect}://reader:{PASSWORD}@{rest}"
    for bad in (no_database, not_encoded, url.replace(database.dialect, "nosuch", 1)):
        with pytest.raises(treeport.TreeportError) as caught:
            treeport.verify(export, connection=bad)
        assert "s3cr" not in "".join(traceback.format_exception(caught.value))


@on("sqlite", "duckdb", "postgres", "mysql")
def test_the_users_table_and_open_transaction_are_untouched(database, tmp_path):
    export = export_for(database.dialect, table="mine")
    (tmp_path / "broken.sql").write_text(str(export).replace("EXP(", "NOSUCH("))
    with connect(database.url) as connection:
        cursor = connection if database.dialect == "duckdb" else connection.cursor()

        def run(statement):
            cursor.execute(statement)
            return list(map(tuple, cursor.fetchall())) if cursor.description else []

        run("CREATE TEMPORARY TABLE mine (age INTEGER)")
        run("BEGIN")
        run("INSERT INTO mine VALUES (1)")
        assert_verifies(export, connection=connection)
        with pytest.raises(EngineError, match="could not run"):
            treeport.verify(tmp_path / "broken.sql", MODEL, connection=connection)
        assert run("SELECT * FROM mine") == [(1,)]
        run("ROLLBACK")
        assert run("SELECT * FROM mine") == []


@on("postgres")
@pytest.mark.parametrize("autocommit", [True, False])
def test_an_idle_postgres_session_stays_idle_with_its_settings(database, autocommit):
    from psycopg.rows import dict_row

    with connect(database.url) as connection:
        connection.execute("SET extra_float_digits = -5")
        connection.autocommit, connection.row_factory = autocommit, dict_row
        assert_verifies(export_for("postgres"), connection=connection)
        assert connection.info.transaction_status.name == "IDLE"
        assert connection.execute("SHOW jit").fetchone() == {"jit": "on"}


@pytest.mark.parametrize("driver", [sqlite3, duckdb])
def test_a_database_file_is_neither_changed_nor_created(driver, tmp_path):
    dialect, path = driver.__name__.rstrip("3"), tmp_path / "my data.db"
    with pytest.raises(InputError, match="does not exist"):
        treeport.verify(export_for(dialect), connection=f"{dialect}:///{path}")
    with closing(driver.connect(path)) as connection:
        connection.execute("CREATE TABLE t (age INTEGER)")
    before = path.read_bytes()
    assert_verifies(export_for(dialect), connection=f"{dialect}:///{path}")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_any_db_api_driver_can_be_used():
    class OtherDriver:
        def __init__(self, connection):
            self.cursor = connection.cursor

    export = treeport.to_sql(random_model(1, trees=2), dialect="duckdb", table="t")
    with duckdb.connect() as connection:
        assert_verifies(export, connection=OtherDriver(connection))


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        ("duckdb://", "is for SQLite, but the connection is to DuckDB"),
        ("my.db", "must look like"),
        ("sqlite://my.db", "three slashes"),
        (3, "Cannot run SQL on a int"),
    ],
)
def test_a_connection_that_does_not_fit_is_refused(connection, message):
    with pytest.raises(InputError, match=message):
        treeport.verify(export_for("sqlite"), connection=connection)


@pytest.mark.parametrize("url", ["postgresql:///shop", "mysql://me@/shop"])
def test_a_url_must_name_its_server(url):
    with pytest.raises(InputError, match="names no host"):
        parse_url(url)


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_without_a_connection_a_server_is_started_and_removed(dialect, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        monkeypatch.setattr(servers, "_PARENT", name)
        assert_verifies(export_for(dialect))
        assert not list(Path(name).iterdir())
        for command in Path("/proc").glob("[0-9]*/cmdline"):
            assert not command.exists() or name.encode() not in command.read_bytes()


def test_a_server_does_not_outlive_a_process_that_is_killed():
    script = (
        "from treeport.runtimes.sql import servers\n"
        "with servers.postgres_server() as url: print(url, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        folder = Path(parse_url(process.stdout.readline().strip()).host)
        pid = (folder / "data" / "postmaster.pid").read_text().split()[0]
        process.kill()
    deadline = time.monotonic() + 30
    while folder.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not folder.exists()
    assert not Path(f"/proc/{pid}/cwd").exists()


@pytest.mark.parametrize("dialect", ["postgres", "mysql"])
def test_without_a_server_the_error_says_how_to_connect(dialect, monkeypatch):
    monkeypatch.setattr(servers.shutil, "which", lambda *_, **__: None)
    with pytest.raises(EngineError, match=r"is not installed.*--connect"):
        treeport.verify(export_for(dialect))
