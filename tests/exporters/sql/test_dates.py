"""DATE and TIMESTAMP columns are read as seconds since 1970."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

import treeport
from tests.databases import DOCUMENTED, ENGINES, QUICK_ENGINES, TRINO, on
from tests.support import assert_verifies
from treeport.ir import Feature, ProgramBuilder, Result
from treeport.ir.expressions import call

TIMES = [
    datetime(2024, 2, 29, 23, 59, 59, 999_999),
    datetime(1969, 12, 31, 12, 0, 1, 500_000),
    # No clock in Europe showed this time.
    datetime(2021, 3, 28, 2, 30),
    None,
]
DAYS = [date(2024, 2, 29), date(1955, 1, 1), date(2099, 12, 31), None]


def program(function=lambda seconds: seconds):
    builder = ProgramBuilder([Feature("t", is_date=True)])
    return builder.build(Result.of_values([function(*builder.inputs)]))


def seconds(values):
    times = [value and datetime.fromisoformat(str(value)).replace(tzinfo=UTC) for value in values]
    return [(time and time.timestamp(),) for time in times]


def scored(database, column, **options):
    table = database.create({"t": column})
    query = treeport.to_sql(
        program(), dialect=database.dialect, table=table, keep=["id"], **options
    )
    return query, [(None if x in (None, "nan") else x,) for (x,) in database.by_id(str(query))]


@on(*ENGINES, TRINO)
def test_dates_and_timestamps_are_read_to_the_microsecond(database):
    assert scored(database, pa.array(TIMES, pa.timestamp("us")))[1] == seconds(TIMES)
    assert scored(database, pa.array(DAYS, pa.date32()))[1] == seconds(DAYS)


@on(*QUICK_ENGINES)
def test_a_date_may_be_declared_as_text_or_as_seconds(database):
    texts = [time and str(time) for time in TIMES]
    assert scored(database, texts, column_types={"t": "text"})[1] == seconds(TIMES)
    for kind in ("double", "real"):
        assert scored(database, [86_400.5], column_types={"t": kind})[1] == [(86_400.5,)]


@on(*QUICK_ENGINES)
def test_verify_sends_timestamps_and_reads_the_real_table(database):
    query, _ = scored(database, pa.array(TIMES, pa.timestamp("us")))
    assert_verifies(query, connection=database.connection, live_rows=10)


@on(*QUICK_ENGINES)
def test_a_date_in_text_has_its_offset_applied_and_a_word_is_missing(database):
    ends = ["+02:00", "+02", "-0530", ".25-00:30", "Z", ""]
    texts, words = [f"2024-01-01T02:00:00{end}" for end in ends], ["", "NA", "now"]
    expected = [datetime.fromisoformat(text) for text in texts]
    expected = [(time.replace(tzinfo=time.tzinfo or UTC).timestamp(),) for time in expected]
    found = scored(database, texts + words, column_types={"t": "text"})[1]
    assert found == expected + [(None,)] * len(words)
    if database.dialect in ("sqlite", "mysql"):  # The others raise an error unless told.
        assert scored(database, texts + words)[1] == found


@pytest.mark.parametrize("dialect", DOCUMENTED)
def test_the_documented_dialects_read_dates(dialect):
    model = program(lambda t: call("day_of_year", t) * 24 + call("hour", t))
    assert_verifies(treeport.to_sql(model, dialect=dialect, table="events"))


@pytest.mark.parametrize("dialect", QUICK_ENGINES)
def test_the_parts_of_a_date_need_no_guard_against_overflow(dialect):
    model = program(lambda t: call("hour", t) + call("weekday", t))
    assert str(treeport.to_sql(model, dialect=dialect, table="events")).count("WHEN ABS(") == 1


@on("postgres")
def test_a_difference_of_dates_has_no_guard_and_takes_the_ends_of_the_calendar(database):
    builder = ProgramBuilder([Feature(name, is_date=True) for name in "ab"])
    a, b = builder.inputs
    days = builder.let("days", call("floor_div", a - b, 86_400))
    model = builder.build(Result.of_values([days]))
    query = str(treeport.to_sql(model, dialect="postgres", table="spans", keep="id"))
    assert "GREATEST" not in query
    assert "days_part" in query
    database.run("CREATE TABLE spans (id int, a date, b date)")
    ends = "(0, '5874897-12-31', '4713-01-01 BC'), (1, 'infinity', 'infinity')"
    database.run(f"INSERT INTO spans VALUES {ends}")
    [(expected,)] = database.run("SELECT a - b FROM spans WHERE id = 0")
    assert database.by_id(query) == [(expected,), (None,)]


def test_a_bare_expression_that_is_mostly_copies_gets_a_note():
    model = program(lambda t: call("day_of_year", t + (3 - call("weekday", t)) * 86_400))
    [note] = treeport.to_sql(model, dialect="mysql").notes
    assert "times as long as a SELECT" in note
    assert treeport.to_sql(model, dialect="mysql", table="events").notes == ()
    assert treeport.to_sql(model, dialect="postgres").notes == ()


def test_a_narrow_input_type_cannot_hold_a_date():
    for export in (treeport.to_c, treeport.to_onnx):
        with pytest.raises(treeport.TreeportError, match='"t" is a date, and float32'):
            export(program(), input_type="float32")
