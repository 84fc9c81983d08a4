"""`predict` scores every row of a table, reads its numbers right, and copies cells unchanged."""

import csv
import io

import pyarrow.parquet
import pytest
from click.testing import CliRunner

import treeport
from treeport.cli.main import main


@pytest.fixture
def predict(tmp_path):
    treeport.convert({"kg": {"<= 2": "light", "> 2": "heavy"}}).save(tmp_path / "m.treeport.json")

    def run(text, *flags):
        (tmp_path / "rows.csv").write_text(text, encoding="utf-8")
        paths = [str(tmp_path / name) for name in ("m.treeport.json", "rows.csv")]
        result = CliRunner().invoke(main, ["predict", *paths, *flags])
        return list(csv.reader(io.StringIO(result.stdout)))[1:], result.stderr

    return run


@pytest.mark.parametrize(
    ("text", "answers", "message"),
    [
        ('kg,rooms\n1.250,3\n1.500,"3,4"\n', ["light", "light"], "--decimal"),
        ('kg,rooms\n1.250,"1,2"\n1.500,"3,4"\n', ["light", "light"], "--decimal"),
        ("kg\trooms\n1.250\t3,4\n", ["light"], "--decimal"),
        ("kg;version\n1,250;1.5\n", [], "--decimal"),
        ("kg;version\n1.250;1.5\n", ["light"], "--decimal"),
        ("kg;price\n1.250;1,5\n", ["heavy"], ""),
        ('kg,price\n"1,250",1.5\n', ["heavy"], ""),
        ('kg,rooms\n1.250,3\n"1,5",3\n', ["heavy", "light"], ""),
    ],
)
def test_a_column_that_is_not_read_does_not_overrule_the_decimal_mark(
    text, answers, message, predict
):
    rows, errors = predict(text)
    assert [answer for [answer] in rows] == answers
    assert message in errors if message else not errors


@pytest.mark.parametrize(
    ("last", "is_scored"),
    [
        ("Total,2,7", True),
        ("Sum,2,0", True),
        ("TOTAL,3,", True),
        ("North Total,3,", True),
        ("Average,9,", True),
        ("Average,2.75,", False),
        ("Count,2,", False),
        ("Total,5.5,30", False),
        ("Total,5.5,", False),
        ("Total,2.75,", False),
        ("Total,,", False),
    ],
)
def test_a_last_row_is_left_out_only_if_it_totals_something(last, is_scored, predict):
    rows, errors = predict(f"company,kg,n\nShell,1.5,10\nBP,4,20\n{last}\n", "--keep", "company")
    assert [row[0] for row in rows] == ["Shell", "BP"] + [last.split(",")[0]] * is_scored
    assert ("Left out" in errors) != is_scored


@pytest.mark.parametrize(("kg", "count"), [(3, 101), (300, 100)])
def test_a_total_under_more_rows_than_are_kept(kg, count, predict, monkeypatch):
    monkeypatch.setattr("treeport.tables.totals._MAX_ROWS_KEPT", 20)
    assert len(predict("company,kg\n" + "a,3\n" * 100 + f"Total,{kg}\n")[0]) == count


def test_a_company_named_total_above_the_real_total(predict):
    rows, _ = predict("company,kg\nShell,1\nBP,4\nTotal,2\nGrand total,7\n", "--keep", "company")
    assert rows == [["Shell", "light"], ["BP", "heavy"], ["Total", "light"]]


def test_kept_cells_come_out_as_they_went_in(predict, tmp_path):
    cells = [["NA", "1.50"], ["null", "NA"], ["?", "1e0"], ["007", "03"], ["", "2.0"]]
    text, flags = "id,kg\n" + "\n".join(map(",".join, cells)), ("--keep", "id", "--keep", "kg")
    assert [row[:2] for row in predict(text, *flags)[0]] == cells
    predict(text, *flags, "-o", str(tmp_path / "out.parquet"))
    kept = pyarrow.parquet.read_table(tmp_path / "out.parquet")["id"].to_pylist()
    assert kept == ["NA", "null", "?", "007", None]
