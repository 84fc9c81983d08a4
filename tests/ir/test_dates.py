"""Dates as inputs, and their parts."""

import re
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import treeport
from treeport.errors import InputError
from treeport.ir import Feature, ProgramBuilder, Result, Rows, ops
from treeport.ir.expressions import call
from treeport.ir.file import save_model
from treeport.passes.lowering import lower

PARTS = ("year", "month", "day", "weekday", "day_of_year", "hour", "minute", "second")


def parts_program(**fields):
    builder = ProgramBuilder([Feature("when", is_date=True, **fields)])
    return builder.build(Result.of_values([call(part, *builder.inputs) for part in PARTS]))


def test_parts_are_those_of_pandas_with_and_without_expansion():
    seconds = np.random.default_rng(0).integers(-9e9, 9e9, 3000)
    midnights = np.arange(-26_000, 50_000, 13) * 86_400
    seconds = np.concatenate([seconds, midnights, midnights - 1])
    times = pd.Series(seconds.astype("M8[s]"))
    expected = np.column_stack(
        [getattr(times.dt, part.replace("weekday", "day_of_week")) for part in PARTS]
    )
    program = parts_program()
    expanded = lower(program, [], {name for name, op in ops.OPS.items() if op.expand is None})
    np.testing.assert_array_equal(program.predict(times.to_frame("when")), expected)
    np.testing.assert_array_equal(expanded.answer(Rows((seconds * 1.0,))).outputs, expected)


def test_the_steps_of_an_expanded_date_say_what_they_hold():
    text = str(treeport.to_go(parts_program()))
    assert "monthsSinceMarch := " in text
    assert not re.search(r"\bpart\d* := ", text)


@pytest.mark.parametrize(
    "value",
    [
        date(2024, 2, 29),
        datetime(2024, 2, 29),
        datetime(2024, 2, 29, tzinfo=UTC),
        datetime(2024, 2, 28, 19, tzinfo=timezone(timedelta(hours=-5))),
        pd.Timestamp("2024-02-29"),
        np.datetime64("2024-02-29", "ns"),
        1_709_164_800,
    ],
)
def test_every_kind_of_date_means_the_same_to_the_model_and_to_python(value):
    module = {}
    exec(str(treeport.to_python(parts_program())), module)
    expected = [2024, 2, 29, 3, 60, 0, 0, 0]
    assert module["predict"]([value]) == expected
    assert parts_program().predict([[value]]).tolist() == [expected]
    assert np.isnan(module["predict"]([pd.NaT])).all()


def test_text_is_parsed_as_the_source_parses_it(tmp_path):
    save_model(parts_program(text_format="%d/%m/%Y"), tmp_path / "model.treeport.json")
    found = treeport.load(tmp_path / "model.treeport.json").predict([["01/02/2024"], ["soon"]])
    np.testing.assert_array_equal(found[:, 1], [2, np.nan])
    with pytest.raises(InputError, match="must hold dates, but row 2 holds 'soon'"):
        parts_program().predict([["2024-02-01"], ["soon"]])
