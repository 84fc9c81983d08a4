"""C computes every op as numpy does, and runs any program on both layouts and from Python."""

import ctypes
import math
import pickle
import re
import subprocess
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeport
from tests import firmware
from tests.exporters.c.programs import SANITIZERS, aarch64, toolchain
from tests.exporters.c.shapes import balanced, symmetric
from tests.exporters.c.test_frame import output_of
from tests.random_models import NUMERIC, random_model
from tests.random_programs import (
    assert_computes_ops,
    op_program,
    op_rows,
    programs,
    random_program,
    random_rows,
)
from tests.support import assert_verifies
from treeport.errors import EngineError, UnsupportedError
from treeport.ir import Feature, Link, Output, ProgramBuilder, Result, Role, Rows, Target
from treeport.ir.expressions import call, equal, item, total, where
from treeport.ir.program_builder import opened
from treeport.runtimes.base import RunOptions
from treeport.runtimes.c.interface import Interface
from treeport.runtimes.registry import open_runtime

LAYOUTS = ("branches", "vector")
FUSING = ("-O2", "-ffp-contract=fast")
CHAINS = {
    "gcc": toolchain("gcc", *FUSING, "-march=native"),
    "clang": toolchain("clang", *FUSING, "-march=native"),
    "g++-sanitized": toolchain("g++", *SANITIZERS),
    "aarch64": aarch64(*FUSING),  # Every such processor can fuse.
}


def scored(program, rows, chain, folder, layout="branches"):
    """The outputs of a build in which any warning is an error."""
    export = treeport.to_c(program, layout=layout)
    export.save(folder / "model.c")
    Interface(export, program).encode(rows).tofile(folder / "rows")
    body = f"""static double rows[{len(rows)} * MODEL_N_FEATURES];
        static double out[{len(rows)} * MODEL_N_OUTPUTS];
        if (!fread(rows, sizeof rows, 1, fopen("rows", "rb"))) return 1;
        model_score_batch(rows, {len(rows)}, out);
        fwrite(out, sizeof out, 1, stdout);"""
    return np.frombuffer(output_of(folder, body, chain=chain)).reshape(len(rows), -1)


def assert_same(actual, expected, tolerance=1e-13):
    np.testing.assert_allclose(actual.outputs, expected.outputs, tolerance, tolerance / 100)
    for found, right in zip(actual.labels or (), expected.labels or (), strict=True):
        assert found.tolist() == right.tolist()
    assert list(actual.extras) == list(expected.extras)
    for name, right in expected.extras.items():
        np.testing.assert_array_equal(actual.extras[name], right, err_msg=name)


def assert_runs(program, rows=None, device=None, tolerance=1e-13, **options):
    runtime = open_runtime(treeport.to_c(program, **options), program, RunOptions(device=device))
    rows = runtime.admit(random_rows(program, 1100) if rows is None else rows)
    assert len(rows)
    assert_same(runtime.run(rows), program.answer(rows), tolerance)
    assert runtime.faults == ()


def linear_model():
    builder = ProgramBuilder([Feature("int"), Feature("2 */ é"), Feature("shop", ("a", "b"))])
    x, y, shop = builder.inputs
    terms = call("dot", x, y, item(shop + 1, [5, 1, 2]), tables=[[0.3, -0.7, 0.1]])
    score = builder.let("double", terms + 0.25)
    yes = call("sigmoid", score)
    result = Result.of_classes(["no", "yes"], [1 - yes, yes], [score], where(score > 0, 1, 0))
    return builder.build(builder.without_label_for_missing(result))


def with_extras(model):
    """A number, a label that can be missing, and a forest that only an extra output needs."""
    builder, result = opened(model)
    [score] = builder.run(random_model(5, features=NUMERIC), [result.raw[0], builder.inputs[0]])
    band = call("bucket", builder.inputs[1], tables=[[0.0, 2.0]])
    extras = [
        Output(Role.EXTRA, score * 3, name="second opinion"),
        Output(Role.EXTRA, band, ("low", 'mid "é"', "high"), "band"),
    ]
    return builder.build(Result(result.predictions, result.probabilities, result.raw, extras))


def test_agrees_with_the_source_library(program_case, request):
    layout = LAYOUTS[zlib.crc32(request.node.name.encode()) % 2]
    program_case.check(treeport.to_c(program_case.model, layout=layout))


@pytest.mark.parametrize("chain", CHAINS)
def test_every_op_has_the_value_that_numpy_gives(chain, tmp_path):
    program, rows = op_program(), op_rows()
    assert_computes_ops(program, rows, scored(program, rows, CHAINS[chain], tmp_path))


@pytest.mark.parametrize("chain", ["gcc", "clang", "aarch64"])
def test_no_product_is_fused_with_a_sum(chain, tmp_path):
    builder = ProgramBuilder([Feature("a"), Feature("b")])
    a, b = builder.inputs
    dot = call("dot", a, b, a, tables=[[0.1, 0.7, -0.3]])
    values = [a * b + 0.1, 1 - a * a, a / 2 + b, dot, total([a * k + b for k in range(3, 9)])]
    program = builder.build(Result.of_values(values))
    rows = op_rows([5e-324, *np.random.default_rng(0).normal(size=12)])
    found = scored(program, rows, CHAINS[chain], tmp_path)
    np.testing.assert_array_equal(found, program.answer(rows).outputs)


@settings(max_examples=8)
@given(programs(), st.sampled_from(LAYOUTS), st.sampled_from(["float64", "float32"]))
def test_a_random_program_runs(program, layout, input_type):
    assert_runs(program, layout=layout, input_type=input_type)


@pytest.mark.parametrize(
    ("layout", "chain"), [("vector", "gcc"), ("vector", "g++-sanitized"), ("branches", "clang")]
)
def test_a_program_builds_with_no_warning(layout, chain, tmp_path):
    program = with_extras(random_program(3))
    rows = random_rows(program, 700)
    found = scored(program, rows, CHAINS[chain], tmp_path, layout)
    np.testing.assert_allclose(found, program.answer(rows).outputs, 1e-13, 1e-15)


@pytest.mark.parametrize(("layout", "input_type"), [("branches", "uint8"), ("vector", "int16")])
def test_a_program_takes_whole_numbers_in_a_single_header(layout, input_type):
    program = random_program(1)
    columns = random_rows(program, 3000).columns
    rows = Rows(tuple(c if c.dtype == object else np.abs(np.rint(c)) for c in columns))
    assert_runs(program, rows, layout=layout, input_type=input_type, form="header")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_forest_reads_inputs_in_any_order_twice_or_as_constants(layout):
    builder = ProgramBuilder([Feature("a"), Feature("b"), Feature("c")])
    a, b, c = builder.inputs
    forest = random_model(2, features=NUMERIC, linear=True)
    reads = [(c, a), (b, b), (builder.let("one", 1.0), a), (a / b, c), (c, a / b)]
    values = [builder.run(forest, pair)[0] for pair in reads]
    assert_runs(builder.build(Result.of_values([*values, b])), layout=layout)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_program_with_no_trees_gives_no_label_for_a_missing_input(layout, tmp_path):
    assert_runs(linear_model(), layout=layout)
    treeport.to_c(linear_model(), layout=layout).save(tmp_path / "model.c")
    body = """double gap[] = { 1, 0, 0 }, odd[] = { 1, 1, 0.5 }, raw;
        gap[1] /= gap[2];
        model_raw_batch(odd, 1, &raw);
        printf("%d %d %.2f", model_classify(gap), model_classify(odd), raw);"""
    assert output_of(tmp_path, body, chain=CHAINS["gcc"]) == b"-1 1 0.35"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_extra_outputs_have_positions_names_and_labels(layout, tmp_path):
    program = with_extras(random_model(0, features=NUMERIC, targets="sigmoid"))
    assert_runs(program, layout=layout)
    treeport.to_c(program, layout=layout).save(tmp_path / "model.c")
    body = """double row[] = { 0, 1 }, out[MODEL_N_NAMED_OUTPUTS];
        model_outputs(row, out);
        printf("%d %s %s", model_n_named_outputs(), model_output_name(MODEL_OUTPUT_SECOND_OPINION),
            model_output_label(MODEL_OUTPUT_BAND, (int)out[MODEL_OUTPUT_BAND]));"""
    assert output_of(tmp_path, body).decode() == '5 second opinion mid "é"'


@pytest.mark.parametrize(
    "make",
    [linear_model, lambda: with_extras(random_program(0)), lambda: random_model(0, derived=1)],
    ids=["no trees", "extra outputs", "a forest"],
)
def test_compile_takes_any_program_and_pickles_it(make):
    model = make()
    fast, rows = pickle.loads(pickle.dumps(treeport.compile(model))), random_rows(model, 1500)
    expected = model.answer(rows)
    columns = [*(expected.labels or ()), *expected.outputs.T, *expected.extras.values()]
    found = fast.outputs(rows)
    assert list(found) == [*model.prediction_names, *model.probability_names, *expected.extras]
    pairs = [(fast.predict(rows), model.predict(rows)), *zip(found.values(), columns, strict=True)]
    for actual, right in [*pairs, (fast.predict_raw(rows), model.predict_raw(rows))]:
        if right.dtype.kind == "f":
            np.testing.assert_allclose(actual, right, 1e-13, 1e-15, strict=True)
        else:
            assert actual.tolist() == right.tolist()


def test_each_member_keeps_its_own_kernel():
    members = [symmetric([6] * 20, NUMERIC), random_model(0, features=NUMERIC, trees=60, splits=40)]
    builder = ProgramBuilder(NUMERIC)
    values = [builder.run(member, builder.inputs)[0] for member in members]
    values += builder.run(balanced(range(20_000)), builder.inputs[:1])
    export = treeport.to_c(builder.build(Result.of_values([total(values)])))
    assert export.settings["kernel"] == "symmetric+sliced+walk"


def test_a_softmax_takes_the_same_lines_for_any_number_of_classes():
    def link(count):
        target = Target(tuple(range(count)), count, Link("softmax", scale=2.0))
        text = str(treeport.to_c(random_model(0, targets=(target,), splits=1)))
        return re.search(r"void model_outputs.*?\n}", text, re.DOTALL)[0]

    assert link(300) == link(30).replace("30", "300")


@pytest.mark.parametrize("options", [{"layout": "compact"}, {"max_trees": 2}])
def test_what_needs_a_plain_forest_is_refused_by_name(options):
    with pytest.raises(
        UnsupportedError,
        match=r"compact layout computes only with integers|max_trees needs a plain tree",
    ):
        treeport.to_c(random_program(0), **options)


def test_a_program_has_a_self_test():
    members = [random_model(seed, features=NUMERIC, targets="sigmoid") for seed in (0, 1)]
    export = treeport.to_c(treeport.blend(members), input_type="float32", self_test=True)
    firmware.require_device("cortex-m0")
    assert export.settings["self_test"] > 1
    assert_verifies(export, device="cortex-m0")


def test_devices_run_programs_unless_a_narrow_double_could_change_a_branch():
    firmware.require_device("cortex-m0")
    firmware.require_device("atmega328p")
    members = [random_model(seed, features=NUMERIC, targets="sigmoid") for seed in (0, 1)]
    blend = treeport.blend(members)._treeport_model()
    rows, options = random_rows(blend, 40), {"input_type": "float32", "layout": "branches"}
    assert_runs(blend, rows, "atmega328p", 2e-6, **options)
    assert_runs(with_extras(blend), rows, "cortex-m0", **options)
    with pytest.raises(EngineError, match="too narrow here for the arithmetic"):
        treeport.to_c(with_extras(blend), device="atmega328p", **options)


def test_a_shared_library_exports_its_sizes_and_feature_names(tmp_path):
    builder = ProgramBuilder([Feature("größe"), Feature('a "b"')])
    program = builder.build(Result.of_values([where(equal(*builder.inputs), math.inf, 0)]))
    treeport.to_c(program).save(tmp_path / "model.c")
    flags = ["-fvisibility=hidden", '-DMODEL_API=__attribute__((visibility("default")))']
    subprocess.run(
        ["gcc", "-shared", "-fPIC", *flags, "model.c", "-o", "m.so"], cwd=tmp_path, check=True
    )
    library = ctypes.CDLL(tmp_path / "m.so")
    library.model_feature_name.restype = ctypes.c_char_p
    names = [library.model_feature_name(k) for k in range(-1, library.model_n_features() + 1)]
    assert names == [None, "größe".encode(), b'a "b"', None]
    assert library.model_n_outputs() == library.model_n_targets() == library.model_n_scores() == 1
