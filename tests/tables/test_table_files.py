import csv
import gzip
import io
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treeport
from treeport.tables.files import read_batches, read_table

pytestmark = pytest.mark.filterwarnings("error::treeport.errors.TreeportWarning")

TABLE = {
    "name": ["Allen, Bo", "色泽", 'say "hi"', "two\nlines", "e", "f"],
    "size": [1.5, None, -0.25, 1234.5, 1e-07, 3.0],
    "count": [1, 2, 3, 4, 5, 6],
    "ok": [True, False, True, False, True, True],
}
ROWS = [list(TABLE), *map(list, zip(*TABLE.values(), strict=True))]


def content(table):
    return {c.name: [None if v != v else v for v in c.values.tolist()] for c in table.columns()}


def as_text(rows=ROWS, separator=",", decimal=".", **options):
    stream = io.StringIO()
    cells = [[str(c).replace(".", decimal) if type(c) is float else c for c in r] for r in rows]
    csv.writer(stream, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(cells)
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_text(text, saved_as="utf-8", **options):
        (tmp_path / "table.csv").write_bytes(text.encode(saved_as))
        return content(read_table(tmp_path / "table.csv", **options))

    return read_text


SAVED = {
    "plain": as_text(),
    "tabs": as_text(separator="\t"),
    "bars": as_text(separator="|"),
    "semicolons": as_text(separator=";"),
    "decimal commas": as_text(separator=";", decimal=","),
    "quoted decimal commas": as_text(decimal=","),
    "thousands": as_text(separator=";", decimal=",").replace("1234", "1.234"),
    "all quoted": as_text(quoting=csv.QUOTE_ALL),
    "bom and crlf": "\ufeff" + as_text(lineterminator="\r\n"),
    "blank rows": "\n\n" + as_text([*ROWS[:3], [], [""] * 4, ["  "], *ROWS[3:], []]),
    "title": "Fruit, by size\n\n" + as_text(),
    "title with a comma over semicolons": "Fruit, by size\n" + as_text(separator=";", decimal=","),
    "padded title": as_text([["Fruit", "", "", ""], ["Saved:", "today", "", ""], *ROWS]),
    "sep line": "sep=;\n" + as_text(separator=";"),
    "margin": as_text([["", "", *row] for row in ROWS]),
    "trailing separators": as_text([[*row, ""] for row in ROWS]),
    "spaces": as_text().replace(",1,", ", 1 ,").replace(",size", ", size").replace("e,1e", "e ,1e"),
    "repeated header": as_text([*ROWS[:4], ROWS[0], *ROWS[4:]]),
    "other missing": as_text().replace(",,", ",n/a,"),
    "wide digits": as_text().replace("1234.5", "１２３４．５"),
}


@pytest.mark.parametrize("way", SAVED)
def test_the_table_is_the_same_however_it_was_saved(way, read):
    assert read(SAVED[way]) == TABLE


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*ROWS, ["Total", 9.5, 21, ""]], "line 9 .*Total"),
        ([*ROWS, ["Total (6 rows)", 9.5, 21, ""], ["Average", 2, 3.5, ""]], "line 9 .*Total"),
        ([*ROWS, ["", "Total:", 21, ""]], "line 9 .*Total"),
        ([*ROWS, [], ["Source: a survey", "", "", ""], ["end"]], "line 10"),
        ([ROWS[0], ["", "cm", "pieces", ""], *ROWS[1:]], "line 2, which seems to give units"),
    ],
)
def test_totals_notes_and_units_are_left_out_with_a_warning(rows, message, read):
    with pytest.warns(treeport.TreeportWarning, match=message):
        assert read(as_text(rows)) == TABLE


def test_a_total_among_the_rows_is_data(read):
    assert read("kind,n\ntotal,1\npart,2\n") == {"kind": ["total", "part"], "n": [1, 2]}


def test_short_lines_and_empty_rows_are_reported_to_a_caller_who_scores_each_row(read):
    with pytest.warns(treeport.TreeportWarning, match="Line 3 has 2 of 3"):
        assert read("a,b,c\n1,2,3\n4,5\n")["c"] == [3, None]
    with pytest.warns(treeport.TreeportWarning, match="1 empty rows"):
        assert read("a,b\n1,2\n,\nNA,\n", number_columns=["a"])["a"] == [1, None]


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from([",.", ";,", "\t."]))
def test_floats_are_read_exactly(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.mktemp("floats") / "table.csv"
    path.write_text(as_text([["x", "y"], *([x, 0.5] for x in numbers)], *marks))
    assert read_table(path).column("x").numbers().tolist() == numbers


def test_codes_stay_text_unless_numbers_are_expected(read):
    text = "zip,id\n007,12345678901234567890\n12,1\n"
    assert read(text) == {"zip": ["007", "12"], "id": ["12345678901234567890", "1"]}
    assert read(text, number_columns=["zip"])["zip"] == [7, 12]


def test_a_models_text_columns_are_kept_as_typed(read):
    text = "Code,n\n1.0,1\nTRUE,1\nNA,1\nNone,1\n?,1\n a,1\nb ,1\n"
    known = {"code": ["NA", "a", " a", "b"]}
    assert read(text, text_columns=known)["Code"] == ["1.0", "TRUE", "NA", None, None, " a", "b"]
    assert read(text)["Code"] == ["1.0", "TRUE", None, "None", None, "a", "b"]
    assert read(text, missing=["?"])["Code"][2:5] == ["NA", "None", None]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,a\n2,b\n", {}, {"x0": [1, 2], "x1": ["a", "b"]}),
        ("a\tp\nb\tp\na\tq\n", {}, {"x0": ["a", "b", "a"], "x1": ["p", "p", "q"]}),
        ("1,5;2,5\n3,5;4\n", {}, {"x0": [1.5, 3.5], "x1": [2.5, 4]}),
        ("1,,\n4,5,6\n7,8,9\n", {}, {"x0": [1, 4, 7], "x1": [None, 5, 8], "x2": [None, 6, 9]}),
        ("0,1,2\n5.5,6,7\n", {}, {"0": [5.5], "1": [6], "2": [7]}),
        (",a\n0,x\n1,y\n", {}, {"x0": [0, 1], "a": ["x", "y"]}),
        ('v\n1\n""\n\n2\n', {}, {"v": [1, None, 2]}),
        ("a,b\n", {}, {"a": [], "b": []}),
        ("1,2\n", {"column_names": ["p", "q"]}, {"p": [1], "q": [2]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("a,b\nc,d\n", {"header": False}, {"x0": ["a", "c"], "x1": ["b", "d"]}),
        ("By,me\na,b\n1,2\n", {"skip_rows": 1}, {"a": [1], "b": [2]}),
        ("By,me\na,b\n1,2\n", {"expected_columns": ["b"]}, {"a": [1], "b": [2]}),
        ("a  b\n1  2\n", {"separator": " "}, {"a": [1], "b": [2]}),
        ("07,1\n", {"expected_columns": "pq", "text_columns": "q"}, {"x0": ["07"], "x1": ["1"]}),
        ("a;b\n1,234;0,5\n", {}, {"a": [1.234], "b": [0.5]}),
        ("a;b\n1.234;0,5\n", {}, {"a": [1234], "b": [0.5]}),
        ('a,b\n"1,234",0.5\n', {}, {"a": [1234], "b": [0.5]}),
        ("a,b\n1.234,5\n", {}, {"a": [1.234], "b": [5]}),
        ("a;b\n1.234;5\n", {"decimal": ","}, {"a": [1234], "b": [5]}),
    ],
)
def test_small_tables(text, options, expected, read):
    assert read(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a;b\n1;2\n1,234;5\n", {}, "Line 3 .* 1,234 .* 1234 or 1.234.* --decimal"),
        ("a;b\n1.234;5\n", {}, "--decimal"),
        ("town,2020\n" + "a,1\nb,2\n" * 3, {}, "--header or --no-header"),
        ("a,b\n1,2\n3,4\n5,6,7\n", {}, "Line 4 .* 3 values"),
        ('a,b\n1,"x\n2,y\n', {}, "line 2 .* quote"),
        ("a,b\n1,2\n\n3,x\n", {"number_columns": ["b"]}, "line 4 .* holds 'x'"),
        ("色泽,b\n青绿,1\n", {"saved_as": "gbk"}, "--encoding gbk"),
        ("a,b\n1,2\n", {"saved_as": "utf-16-le"}, "--encoding"),
        ("a,b\n", {"encoding": "klingon"}, "no text encoding"),
        ("a,b\n", {"separator": ";;"}, "one character"),
        ("a,b\n", {"column_names": ["a"]}, "2 columns"),
        (" \n\n", {}, "is empty"),
    ],
)
def test_doubt_and_damage_are_named(text, options, message, read):
    with pytest.raises(treeport.TreeportError, match=message):
        read(text, **options)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_an_option(encoding, read):
    assert read(as_text(), saved_as=encoding, encoding=encoding) == TABLE


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def test_a_workbooks_table_is_found_under_a_title_and_beside_a_margin(tmp_path):
    rows = [["Fruit"], [], *([None] * 5 + row for row in ROWS)]
    save_workbook(tmp_path / "t.xlsx", notes=[["Read me"]], fruit=rows)
    assert content(read_table(tmp_path / "t.xlsx")) == TABLE


def test_of_several_sheets_one_must_be_chosen(tmp_path):
    save_workbook(tmp_path / "t.xlsx", first=ROWS[:3], second=ROWS)
    with pytest.raises(treeport.TreeportError, match=r"--sheet: .*first, second"):
        read_table(tmp_path / "t.xlsx")
    assert content(read_table(tmp_path / "t.xlsx", sheet="second")) == TABLE


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet"])
def test_batches_add_up_to_the_table(name, tmp_path):
    (tmp_path / "t.csv").write_text(as_text(), encoding="utf-8")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(as_text().encode()))
    save_workbook(tmp_path / "t.xlsx", fruit=ROWS)
    pd.DataFrame(TABLE, index=[9, 1, 5, 3, 2, 0]).to_parquet(tmp_path / "t.parquet")
    batches = [content(batch) for batch in read_batches(tmp_path / name, batch_cells=8)]
    assert len(batches) == 3
    assert {key: [value for b in batches for value in b[key]] for key in TABLE} == TABLE
    assert content(read_table(tmp_path / name)) == TABLE


def test_batches_take_less_memory_than_the_file(tmp_path):
    path = tmp_path / "large.csv"
    np.savetxt(path, np.random.default_rng(0).random((20_000, 5)), delimiter=",")
    next(read_batches(path, batch_cells=500))  # Imports take memory too.
    tracemalloc.start()
    rows = sum(map(len, read_batches(path, batch_cells=500)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 20_000
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz", "t.xls", "absent/t.csv"])
def test_a_file_that_is_not_what_its_name_says_is_refused(name, tmp_path):
    if "/" not in name:
        (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(treeport.TreeportError, match="Cannot"):
        read_table(tmp_path / name)


def test_a_category_spelt_like_a_total_is_data_on_the_last_line_too(tmp_path):
    (tmp_path / "t.csv").write_text("pooling,n\nmax,1\nsum,2\nmax,3\nsum,4\n")
    assert read_table(tmp_path / "t.csv").column("n").values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "text", ["k,n,m\naverage,1,1\nb,2,2\naverage,3,\n", "k,n,m\na,1,1\nb,2,2\nTotal Recall,3,\n"]
)
def test_a_last_row_with_a_gap_is_not_a_total_for_its_label_alone(text, read):
    assert read(text)["n"] == [1, 2, 3]


def test_totals_that_are_read_as_data_are_pointed_out(read):
    with pytest.warns(treeport.TreeportWarning, match="Line 3 .*North Total.* subtotal"):
        read("k,n,m\nNorth,1,a\nNorth Total,1,\nSouth,2,b\n")
    with pytest.warns(treeport.TreeportWarning, match='last value of "n" is the sum'):
        read("k,n\n" + "".join(f"a,{n}.1\n" for n in range(10)) + ",46\n")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "-$3", "($4.00)", "$ 5", "NA"], [1200.5, -3, -4, 5, None]),
        (["1.200,50 €", "-3,00\u00a0€"], [1200.5, -3]),
        (["$1", "€2"], ["$1", "€2"]),
        (["$1", "2"], ["$1", "2"]),
        (["$", "$$", "$$$"], ["$", "$$", "$$$"]),
        (["<5%", "10%"], ["<5%", "10%"]),
    ],
)
def test_cells_that_share_a_currency_sign_are_numbers(cells, expected, read):
    text = as_text([["a", "b"], *([cell, "x"] for cell in cells)], separator="\t")
    assert read(text, reads_amounts=True, header=True)["a"] == expected


def test_percentages_are_fractions_unless_the_model_takes_text(read):
    text = "a,b\n1.1%,x\n,x\n-50 %,x\n"
    with pytest.warns(treeport.TreeportWarning, match="12% is 0.12"):
        assert read(text, number_columns=["a"])["a"] == [0.011, None, -0.5]
    assert read(text, text_columns=["a"])["a"] == read(text)["a"] == ["1.1%", None, "-50 %"]
    with pytest.raises(treeport.TreeportError, match=r"line 5 .* holds 'lots'"):
        read(text + "lots,x\n", number_columns=["a"])


def test_another_spelling_of_a_models_category_stays_as_typed_with_a_warning(read):
    with pytest.warns(treeport.TreeportWarning, match="'EAST', which is new .* knows 'East'"):
        assert read("a,b\nEAST,1\nUp,2\n", text_columns={"a": ["East"]})["a"] == ["EAST", "Up"]


def test_formulas_without_saved_values_are_pointed_out(tmp_path):
    save_workbook(tmp_path / "t.xlsx", sums=[["a", "b", "c"], [1, "=A2", 3], [2, "=A3", 4]])
    with pytest.warns(treeport.TreeportWarning, match='"b" is empty. If it holds formulas'):
        read_table(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", number_columns=["a"])) == 2


def test_a_cell_beside_a_workbooks_table_is_named(tmp_path):
    save_workbook(tmp_path / "t.xlsx", fruit=[*ROWS[:2], [*ROWS[2], None, "check"], *ROWS[3:]])
    with pytest.raises(treeport.TreeportError, match=r"Row 3 .* 'check' beside the table"):
        read_table(tmp_path / "t.xlsx")
