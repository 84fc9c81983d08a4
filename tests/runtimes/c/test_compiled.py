"""`treeport.compile` answers as the model does, from any table, thread or process."""

import gc
import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treeport
from tests.random_models import NUMERIC, random_model
from treeport.errors import InputError, TreeportWarning
from treeport.ir import Feature, Origin, ProgramBuilder, Result, Target
from treeport.ir.file import save_model
from treeport.roundtrip.probes import probe_rows
from treeport.runtimes.c import builds

MIXED = random_model(1, targets="softmax", trees=9)
PLAIN = random_model(1, features=NUMERIC, trees=9)
COLUMNS = dict(zip(MIXED.feature_names, probe_rows(MIXED).rows.values(MIXED.features), strict=True))
COLUMNS["floor"] = [None if value is None else int(value) for value in COLUMNS["floor"]]
COLUMNS["member"] = [None if value is None else bool(value) for value in COLUMNS["member"]]
X = np.random.default_rng(0).normal(size=(400_000, 2))


@pytest.fixture(scope="module")
def mixed():
    return treeport.compile(MIXED)


@pytest.fixture(scope="module")
def plain():
    return treeport.compile(PLAIN, threads=1)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TREEPORT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_every_method_answers_as_the_model_does(core_case):
    model = core_case.model
    fast, rows = treeport.compile(model), probe_rows(model).rows
    np.testing.assert_array_equal(fast.predict_raw(rows), model.predict_raw(rows), strict=True)
    if model.is_classifier:
        np.testing.assert_array_equal(fast.predict(rows), model.predict(rows), strict=True)
        np.testing.assert_allclose(fast.predict_proba(rows), model.predict_proba(rows), 0, 1e-15)
    else:
        found, expected = fast.predict(rows), model.predict(rows)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, 1e-14)
    assert (fast.classes, fast.feature_names) == (model.classes, model.feature_names)


TABLES = {
    "mapping": lambda: COLUMNS,
    "rows": lambda: list(zip(*COLUMNS.values(), strict=True)),
    "objects": lambda: np.array(list(COLUMNS.values()), dtype=object).T,
    "pandas": lambda: pd.DataFrame(COLUMNS).iloc[:, ::-1].assign(extra="x"),
    "pandas categories": lambda: pd.DataFrame(COLUMNS).astype(
        dict.fromkeys(("colour", "floor", "member"), "category")
    ),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).astype(
        {"colour": "string", "floor": "Int64", "member": "boolean", "age": "Float64"}
    ),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categories": lambda: pl.DataFrame(COLUMNS).cast({"colour": pl.Categorical}),
    "polars lazy": lambda: pl.LazyFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow dictionary": lambda: pa.table(
        COLUMNS | {"colour": pa.array(COLUMNS["colour"]).dictionary_encode()}
    ),
}


@pytest.mark.parametrize("kind", TABLES)
def test_any_table_is_read_as_the_model_reads_it(mixed, kind):
    np.testing.assert_array_equal(mixed.predict_raw(TABLES[kind]()), MIXED.predict_raw(COLUMNS))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_empty_frames_and_empty_columns_are_scored(mixed, frame):
    columns = {name: [None, None] for name in COLUMNS}
    np.testing.assert_array_equal(mixed.predict_raw(frame(columns)), MIXED.predict_raw(columns))
    assert mixed.predict_proba(frame(COLUMNS)[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda rows: rows[::-2],
        lambda rows: rows.astype(">f8"),
        lambda rows: rows.astype(np.float32),
        lambda rows: rows.astype(np.int8),
        lambda rows: np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape),
        lambda rows: np.ma.masked_greater(rows, 1),
        lambda rows: rows[:0],
    ],
)
def test_any_array_is_read_as_the_model_reads_it(plain, form):
    rows = form(X[:700])
    np.testing.assert_array_equal(plain.predict(rows), PLAIN.predict(rows), strict=True)


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_codes_in_place_of_text_get_the_models_warning(mixed, table):
    rows = table({name: values[:3] for name, values in COLUMNS.items()} | {"colour": [0, 1, 1]})
    with pytest.warns(TreeportWarning, match='"colour" holds only whole numbers') as caught:
        found, expected = mixed.predict_raw(rows), MIXED.predict_raw(rows)
    assert len(caught) == 2
    np.testing.assert_array_equal(found, expected)


def test_a_bad_category_is_reported_in_its_own_row(mixed):
    rows = pd.DataFrame(COLUMNS)[:3].assign(floor=["3", "3", "top"])
    with pytest.raises(InputError, match="row 3 holds 'top'"):
        mixed.predict(rows)


def test_a_sparse_matrix_gets_the_models_warning():
    from scipy.sparse import csr_matrix

    fast = treeport.compile(replace(PLAIN, origin=Origin("XGBoost")))
    with pytest.warns(TreeportWarning, match="missing=0"):
        np.testing.assert_array_equal(fast.predict(csr_matrix(X[:9])), PLAIN.predict(X[:9]))


def test_rows_without_a_header_may_still_hold_the_target():
    model = replace(PLAIN, features=(Feature("x1"), Feature("x2")), targets=(Target(name="x0"),))
    rows = X[:9].reshape(6, 3)
    np.testing.assert_array_equal(treeport.compile(model).predict(rows), PLAIN.predict(rows[:, 1:]))


def test_rows_in_the_right_form_are_not_copied(plain):
    tracemalloc.start()
    out = plain.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes + 50_000


def test_threads_give_the_same_bits(plain):
    np.testing.assert_array_equal(treeport.compile(PLAIN, threads=3).predict(X), plain.predict(X))


def test_a_value_that_the_input_type_lacks_is_refused_from_any_thread():
    fast = treeport.compile(PLAIN, input_type="int8", threads=2)
    rows = X.round()
    np.testing.assert_array_equal(fast.predict(rows)[-99:], PLAIN.predict(rows[-99:]))
    for value in (0.5, np.nan, 128):
        rows[300_000, 1] = value
        with pytest.raises(InputError, match=r'Row 300001 holds .* for "income"'):
            fast.predict(rows)


def test_bad_input_is_explained(plain):
    with pytest.raises(InputError, match="takes 2 values in a row"):
        plain.predict(np.zeros((4, 3)))
    with pytest.raises(InputError, match='no column "income"'):
        plain.predict(pd.DataFrame({"age": [1.0]}))
    with pytest.raises(InputError, match='"income" must hold numbers'):
        plain.predict(pd.DataFrame({"age": [1.0], "income": ["high"]}))
    with pytest.raises(InputError, match="its own name"):
        plain.predict(pd.DataFrame(X[:1], columns=["age", "age"]))
    with pytest.raises(InputError, match="no probabilities"):
        plain.predict_proba(X)
    for threads in (0, 1.5, True, "2"):
        with pytest.raises(InputError, match="threads cannot be"):
            treeport.compile(PLAIN, threads=threads)


def test_a_pickle_scores_in_a_worker_that_has_no_compiler(mixed, tmp_path):
    code = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); print(*f.predict(x))"
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=pickle.dumps((mixed, COLUMNS)),
        env={"PATH": str(tmp_path), "PYTHONUTF8": "1"},
        capture_output=True,
        check=True,
    )
    assert done.stdout.decode().split() == MIXED.predict(COLUMNS).tolist()


def test_a_pickle_is_built_again_on_another_kind_of_machine(plain, cache, monkeypatch):
    content = pickle.dumps(plain)
    monkeypatch.setattr(builds, "machine", lambda: "another processor")
    np.testing.assert_array_equal(pickle.loads(content).predict(X[:99]), PLAIN.predict(X[:99]))
    assert len(list(cache.iterdir())) == 1


def test_processes_that_share_a_cache_build_at_once(cache, tmp_path):
    save_model(PLAIN, tmp_path / "m.treeport.json")
    code = "import sys, treeport as t; print(*t.compile(t.load(sys.argv[1])).predict([[0, 1]]))"
    command = [sys.executable, "-c", code, tmp_path / "m.treeport.json"]
    workers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert {float(worker.communicate()[0]) for worker in workers} == {*PLAIN.predict([[0, 1]])}
    assert len(list(cache.iterdir())) == 1


def test_a_build_is_reused_unless_it_is_damaged(cache):
    treeport.compile(PLAIN)
    [entry] = cache.iterdir()
    inode, content = entry.stat().st_ino, entry.read_bytes()
    treeport.compile(PLAIN)
    assert entry.stat().st_ino == inode
    entry.write_bytes(content[:5000])
    np.testing.assert_array_equal(treeport.compile(PLAIN).predict(X[:9]), PLAIN.predict(X[:9]))
    assert entry.stat().st_size == len(content)


def test_the_cache_drops_its_oldest_builds_and_nothing_else(cache, monkeypatch):
    cache.mkdir()
    for name in ("0" * 64 + ".build", "notes.build"):
        (cache / name).write_bytes(bytes(100_000))
    monkeypatch.setattr(builds, "CACHE_BYTES", 100_001)
    treeport.compile(PLAIN)
    left = {path.name for path in cache.iterdir()}
    assert len(left) == 2
    assert "notes.build" in left
    assert "0" * 64 + ".build" not in left


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file, not a folder")
    np.testing.assert_array_equal(treeport.compile(PLAIN).predict(X[:9]), PLAIN.predict(X[:9]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_dropped_model_is_unloaded(plain):
    def mappings():
        gc.collect()
        return Path("/proc/self/maps").read_text().count("model.so")

    before = mappings()
    copy = pickle.loads(pickle.dumps(plain))
    assert mappings() > before
    del copy
    assert mappings() == before


def test_a_date_is_not_rounded_to_float32():
    builder = ProgramBuilder([Feature("t", is_date=True)])
    with pytest.raises(InputError, match='"t" is a date, and float32'):
        treeport.compile(builder.build(Result.of_values(builder.inputs)), input_type="float32")
