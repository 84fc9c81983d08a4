"""A compiled model's shortcuts, for a few rows and for frames of text, read as the model does."""

import math
import warnings
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests.exporters.c.programs import SANITIZERS, toolchain
from treeport.errors import InputError
from treeport.exporters.c.syntax import RENDERER
from treeport.ir import Feature, ProgramBuilder, Result
from treeport.runtimes.c import compiled, factorize

# Around each length at which the C code reads a text in another way, with a difference at each end.
SIZES = (1, 7, 8, 9, 11, 12, 13, 16, 23, 24, 25, 32, 33, 100)
TEXTS = tuple(
    dict.fromkeys(
        [
            "",
            "é",
            "a\0",
            *("a" * k + "b" + "a" * (n - k - 1) for n in SIZES for k in (0, n // 2, n - 1)),
        ]
    )
)
FEATURES = (
    Feature("net pay"),
    Feature("shop", TEXTS),
    Feature("floor", (3, 0, 2.5)),
    Feature("member", (True, False)),
    Feature("since", is_date=True),
    Feature("parsed", text_format=""),
)
NAMES = [feature.name for feature in FEATURES]
ROW = dict(zip(NAMES, (1.5, "b", 3, True, date(2020, 2, 29), 4.0), strict=True))
CELLS = st.sampled_from(
    [
        *(None, math.nan, pd.NA, pd.NaT, math.inf, 0, 3, -0.0, 2.5, True, False, 2**70, 10**400),
        *(np.float32(2.5), np.int8(3), np.True_, np.str_("b"), Decimal("2.5"), np.float32("nan")),
        *("b", "é", "", "other", "3", "True", "2020-01-31", b"b", (1,), [1], 1j),
        *(date(1969, 1, 2), datetime(2020, 1, 1, 5, tzinfo=UTC), np.datetime64("2020-01-01", "ns")),
    ]
)


@cache
def echo(features=FEATURES, input_type="float64"):
    """A model whose outputs are its inputs, and its compiled form."""
    builder = ProgramBuilder(features)
    model = builder.build(Result.of_values([builder.let("x", x + 0.0) for x in builder.inputs]))
    return model, treeport.compile(model, input_type=input_type)


def outcome(scorer, table):
    """The answers or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = repr(scorer.predict(table).tolist())
        except InputError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught]


def as_columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


FORMS = {
    "dicts": list,
    "dicts in another order": lambda rows: [
        dict(sorted(row.items(), key=lambda item: item[0], reverse=k % 2)) | {"extra": [k]}
        for k, row in enumerate(rows)
    ],
    "loose names": lambda rows: [
        {name.upper().replace(" ", "_"): value for name, value in row.items()} for row in rows
    ],
    "lists": lambda rows: [list(row.values()) for row in rows],
    "columns": as_columns,
    "objects": lambda rows: pd.DataFrame(rows, dtype=object).to_numpy(),
    "pandas": lambda rows: pd.DataFrame(rows, dtype=object),
}


@settings(max_examples=300)
@given(
    st.lists(st.dictionaries(st.sampled_from(NAMES), CELLS, max_size=2), min_size=1, max_size=3),
    st.sampled_from(list(FORMS)),
)
def test_any_cell_gives_the_models_answer_warning_or_error(changes, form):
    model, fast = echo()
    table = FORMS[form]([ROW | change for change in changes])
    assert outcome(fast, table) == outcome(model, table)


@pytest.mark.parametrize(
    "table",
    [
        [],
        {},
        [{}],
        ROW,
        [ROW, {"net pay": 2}],
        [{"net pay": 2}],
        [ROW | {"NET_PAY": 2}],
        [ROW, list(ROW.values())],
        [[1, 2]],
        as_columns([ROW]) | {"shop": ["b", "b"]},
        pd.DataFrame([ROW])[:0],
        pd.DataFrame([[*ROW.values(), 1]], columns=[*NAMES, "shop"]),
    ],
)
def test_a_table_of_the_wrong_shape_is_treated_as_the_model_treats_it(table):
    model, fast = echo()
    assert outcome(fast, table) == outcome(model, table)


@pytest.mark.parametrize("form", [*FORMS.values(), pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("count", [1, 3])
def test_ordinary_rows_need_no_table(form, count, monkeypatch):
    model, fast = echo()
    table = form([ROW, ROW | {"shop": "other", "floor": None}, ROW | {"net pay": None}][:count])
    monkeypatch.setattr(compiled, "Feed", None)
    assert outcome(fast, table) == outcome(model, table)


def test_many_dicts_are_shared_among_calls():
    _, fast = echo(FEATURES[:1])
    rows = [{"net pay": k} for k in range(2 * fast._rows_per_call + 1)]
    assert np.array_equal(fast.predict(rows), np.arange(len(rows)))


def test_a_narrow_input_type_rounds_or_refuses():
    _, fast = echo(FEATURES[:2], "float32")
    found = fast.predict([[0.1, "é"], [1e300, "other"]])
    assert found.tolist() == [[float(np.float32(0.1)), 1], [math.inf, -1]]
    _, fast = echo(FEATURES[:2], "uint8")
    assert fast.predict([[7, "é"], [255, "other"]]).tolist() == [[7, 1], [255, -1]]
    for row in ([256, "b"], [0.5, "b"], [1, None]):
        with pytest.raises(InputError, match="which is no uint8"):
            fast.predict([row])


def arrow(values, kind=None):
    """In chunks, one of them empty, that start inside their buffers."""
    whole = pa.array(["skipped", *values], kind)
    return pa.chunked_array([whole[1:14], whole[:0], whole[14:]])


TEXT_COLUMNS = {
    "pandas text": lambda values: pd.DataFrame(
        {"shop": pd.Series(values, dtype="string[pyarrow]")}
    ),
    "pandas python": lambda values: pd.DataFrame(
        {"shop": pd.Series(values, dtype="string[python]")}
    ),
    "pandas objects": lambda values: pd.DataFrame({"shop": pd.Series(values, dtype=object)})[::-1],
    "pandas categories": lambda values: pd.DataFrame(
        {"shop": pa.array(values).dictionary_encode().to_pandas()}
    ),
    "polars": lambda values: pl.concat([pl.DataFrame({"shop": values})[3:]] * 2, rechunk=False),
    "polars categories": lambda values: pl.DataFrame({"shop": values}).cast(pl.Categorical),
    "arrow": lambda values: pa.table({"shop": arrow(values)}),
    "arrow large": lambda values: pa.table({"shop": arrow(values, pa.large_string())}),
    "arrow dictionaries": lambda values: pa.table(
        {"shop": pa.chunked_array(chunk.dictionary_encode() for chunk in arrow(values).chunks)}
    ),
}


@pytest.mark.parametrize("kind", TEXT_COLUMNS)
@pytest.mark.parametrize("unseen", [3, 5000])
def test_a_long_column_of_text_is_read_as_the_model_reads_it(kind, unseen, monkeypatch):
    model, fast = echo(FEATURES[1:2])
    pool = np.array([*TEXTS, None, *(f"other {k}" for k in range(unseen))], dtype=object)
    table = TEXT_COLUMNS[kind](np.random.default_rng(0).choice(pool, 9000).tolist())
    results, number_values = [], factorize._number_values
    monkeypatch.setattr(
        factorize, "_number_values", lambda *a: results.append(number_values(*a)) or results[-1]
    )
    np.testing.assert_array_equal(fast.predict(table), model.predict(table))
    assert [result is not None for result in results] == [unseen == 3]


UNUSUAL_COLUMNS = {
    "arrow views": lambda values: pa.table({"shop": arrow(values, pa.string_view())}),
    "arrow runs": lambda values: pa.table({"shop": pc.run_end_encode(pa.array(values))}),
    "arrow lists": lambda values: pa.table({"shop": [[value] for value in values]}),
    "pandas views": lambda values: pd.DataFrame(
        {"shop": pd.arrays.ArrowExtensionArray(arrow(values, pa.string_view()))}
    ),
    "polars objects": lambda values: pl.DataFrame({"shop": pl.Series(values, dtype=pl.Object)}),
    "polars lists": lambda values: pl.DataFrame({"shop": [[value] for value in values]}),
}


@pytest.mark.parametrize("kind", UNUSUAL_COLUMNS)
def test_a_column_that_its_library_cannot_pick_from_is_read_whole(kind):
    model, fast = echo(FEATURES[1:2])
    table = UNUSUAL_COLUMNS[kind]([*TEXTS, None, "other"] * 100)
    assert outcome(fast, table) == outcome(model, table)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_long_frame_of_every_type_is_read_as_the_model_reads_it(frame):
    model, fast = echo()
    other = (np.nan, None, 0, None, None, None)
    columns = as_columns([ROW, dict(zip(NAMES, other, strict=True))] * 500)
    columns["parsed"] = ["4", "four"] * 500
    table = frame(columns)
    np.testing.assert_array_equal(fast.predict(table), model.predict(table))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_long_column_of_times_has_the_models_seconds(frame):
    model, fast = echo()
    ticks = np.random.default_rng(0).integers(-(2**62), 2**62, 1000)
    times = pd.Series(ticks.view("M8[ns]")).mask(ticks % 9 == 0)
    far = pd.Series((ticks // 200).view("M8[us]"))
    for since in (
        times,
        times.dt.tz_localize("Etc/GMT+5"),
        times.dt.date.mask(times.isna(), None),
        far,
    ):
        table = frame(pd.DataFrame([ROW] * 1000).assign(since=since))
        np.testing.assert_array_equal(fast.predict(table), model.predict(table))


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "u8", "i2", "?"])
def test_a_frame_of_numbers_may_have_any_type_and_stride(dtype):
    model, fast = echo(tuple(FEATURES[k] for k in (0, 2)))
    numbers = np.random.default_rng(0).integers(5, size=(9000, 2)).astype(dtype)
    table = pd.DataFrame(numbers[::-2], columns=["net pay", "floor"], copy=False)
    np.testing.assert_array_equal(fast.predict(table), model.predict(table))


def test_numbering_reads_nothing_past_a_buffer(tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <stdint.h>\n#include <string.h>\n"
        + RENDERER.render("c/factorize.c.j2", None)
        + """int main(void) {
        static struct numbering all;
        uint16_t positions[1];
        int64_t first_rows[1];
        for (int32_t size = 0; size < 50; size++) for (int kind = 0; kind < 3; kind++) {
            char *text = calloc((size_t)size, 1);
            int32_t offsets[] = { 0, size }, view[] = { size, 0, 0, 0 };
            int64_t sizes[] = { size };
            const void *cells[] = { text, offsets, view };
            const void *buffers[] = { NULL, cells[kind], text, sizes };
            const struct ArrowArray chunk = { .length = 1, .n_buffers = 4, .buffers = buffers };
            all.positions = positions, all.first_rows = first_rows;
            all.rows = all.count = 0, all.row_count = all.most = 1;
            if (!number_chunk(&all, &chunk, "\\0uv"[kind], size) || all.count != 1) return 1;
            free(text);
        }
        return 0; }"""
    )
    toolchain("gcc", *SANITIZERS).run(tmp_path, ["main.c"])
