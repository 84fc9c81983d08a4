import re
import sys
from dataclasses import replace

import numpy as np
import pytest

import treeport
from tests import firmware, zoo
from tests.exporters.c.shapes import balanced
from tests.random_models import NUMERIC, random_model
from tests.support import ROOT, assert_verifies
from treeport.errors import EngineError, InputError
from treeport.exporters.c.compact.footprint import estimate_footprint
from treeport.exporters.c.compact.packed import pack
from treeport.exporters.c.compact.tables import Encoding
from treeport.ir import Feature
from treeport.runtimes.c.devices import DEVICES

WIDE = tuple(Feature(f"x{k}") for k in range(600))


@pytest.fixture(params=list(DEVICES))
def device(request):
    firmware.require_device(request.param)
    return request.param


def assert_within_footprint(export, device, measured, encoding=Encoding.BITS):
    model = export.model
    footprint = estimate_footprint(model, pack(model, export.settings["input_type"], encoding))
    core = {"atmega328p": "avr", "riscv32": "riscv32"}.get(device, "cortex_m0")
    code = getattr(footprint.code_bytes, core)
    assert 0 < measured["flash_bytes"] <= footprint.table_bytes + code
    assert 0 < measured["stack_bytes"] <= footprint.stack_bytes
    assert measured["static_ram_bytes"] == 0


@pytest.mark.parametrize("name", ["digits", "breast_cancer"])
def test_the_reference_forests_run_right(name, device, monkeypatch):
    monkeypatch.setattr(type(DEVICES[device]), "max_rows", DEVICES[device].max_rows // 4)
    export = firmware.reference_export(name)
    report = assert_verifies(export, device=device, data=firmware.reference_forest(name)[1][:20])
    assert report.near_ties == 0
    assert report.max_error < 1e-6
    assert_within_footprint(export, device, report.measurements)


@pytest.mark.parametrize(
    ("name", "layout", "input_type"),
    [
        ("lightgbm_multiclass", "compact", "float32"),
        ("lightgbm_pandas_categories", "compact", "float32"),
        ("lightgbm_regressor", "compact", "int16"),
        ("learned_id3", "compact", "uint8"),
        ("ir_derived", "compact", "float32"),
        ("sk_forest_two_targets", "compact", "int32"),
        ("lightgbm_multiclass", "branches", "float32"),
        ("learned_id3", "branches", "int8"),
        ("ir_softplus", "branches", "float32"),
    ],
)
@pytest.mark.parametrize("device", ["cortex-m0", "atmega328p"], indirect=True)
def test_each_kind_of_model_runs_right(name, layout, input_type, device):
    case = zoo.get(name)
    export = treeport.to_c(case.model, layout=layout, input_type=input_type, self_test=True)
    report = assert_verifies(export, case.source, device=device)
    assert report.near_ties == 0
    assert report.measurements["self_test_failures"] == 0
    assert f"{report.measurements['flash_bytes']:,} bytes of flash" in str(report)
    if layout == "compact":
        assert_within_footprint(export, device, report.measurements)


@pytest.mark.parametrize(
    ("name", "input_type", "encoding"),
    [
        ("sk_forest", "float32", Encoding.BYTES),
        ("lightgbm_pandas_categories", "float32", Encoding.LEAF_ARRAYS),
        ("sk_titanic_missing_ages", "int16", Encoding.ARRAYS),
    ],
)
def test_the_faster_encodings_run_right(name, input_type, encoding, device, monkeypatch):
    monkeypatch.setattr(type(DEVICES[device]), "max_rows", DEVICES[device].max_rows // 4)
    case = zoo.get(name)
    export = firmware.encoded(case.model, encoding, input_type)
    report = assert_verifies(export, case.source, device=device)
    assert report.near_ties == 0
    assert_within_footprint(export, device, report.measurements, encoding)


@pytest.mark.parametrize("device", ["cortex-m4", "riscv32"], indirect=True)
def test_branches_and_doubles_run_right_on_the_larger_cores(device):
    case = zoo.get("lightgbm_multiclass")
    for layout, input_type in ("branches", "float32"), ("compact", "float64"):
        export = treeport.to_c(case.model, layout=layout, input_type=input_type, self_test=True)
        report = assert_verifies(export, case.source, device=device)
        assert report.measurements["self_test_failures"] == 0
    assert_within_footprint(export, device, report.measurements)


@pytest.mark.parametrize("layout", ["compact", "branches"])
def test_ties_go_as_the_library_has_them_without_floating_point(layout, device):
    model = firmware.tying_forest(1, trees=7, classes=4)
    X = firmware.random_choices(model, 6000)
    X = X[firmware.rounding_decides(model, X)][:10]
    export = treeport.to_c(model, layout=layout, input_type="int16")
    answers, runtime = firmware.answers_of(export, X, device)
    np.testing.assert_array_equal(answers.labels[0], model.predict(X))
    assert runtime.measurements["static_ram_bytes"] == 0


def test_tables_past_65535_bits_are_read_where_int_has_16():
    from sklearn.ensemble import RandomForestClassifier

    firmware.require_device("atmega328p")
    reference, X = firmware.reference_forest("digits")
    forest = RandomForestClassifier(28, max_depth=8, random_state=0).fit(X, reference.predict(X))
    export = treeport.to_c(forest, layout="compact", input_type="uint8")
    counts = pack(export.model, "uint8").sections["counts"]
    # The table's start and a place in it each fit 16 bits, but their sum does not.
    assert max(counts.start, len(counts.table.values)) < 2**16
    assert counts.start + len(counts.table.values) > 2**16 + 1000
    answers, _ = firmware.answers_of(export, X[:40], "atmega328p")
    np.testing.assert_allclose(answers.outputs, forest.predict_proba(X[:40]), rtol=0, atol=2e-6)


def test_arrays_of_64_bit_leaves_are_read_whole_on_avr():
    from sklearn.ensemble import RandomForestRegressor

    firmware.require_device("atmega328p")
    X = np.arange(20)[:, None]
    y = np.append(np.sqrt(X[1:, 0]), 1e6)  # One outlier makes the leaves span over 32 bits.
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    export = treeport.to_c(forest, layout="compact", input_type="int8", flash_budget=30_000)
    assert "uint64_t table[" in str(export)
    answers, runtime = firmware.answers_of(export, X[-8:], "atmega328p")
    np.testing.assert_allclose(answers.outputs[:, 0], forest.predict(X[-8:]), rtol=2e-6)
    assert_within_footprint(export, "atmega328p", runtime.measurements, Encoding.ARRAYS)


def test_classify_links_no_floating_point_or_library_routine(tmp_path):
    firmware.require_device("cortex-m0")
    for name in ("ir_softmax", "sk_forest"):
        treeport.to_c(zoo.get(name).model, layout="compact", input_type="float32").save(
            tmp_path / "m.c"
        )
        firmware.run(
            *("arm-none-eabi-gcc", "-mcpu=cortex-m0", "-mthumb", "-Os", "-ffunction-sections"),
            *("-nostdlib", "-Wl,--gc-sections,--entry=model_classify", "m.c"),
            folder=tmp_path,
        )


def with_classify(export, body):
    text = re.sub(r"(int model_classify\(.*\)\n\{)", rf"\1 {body}", str(export))
    return replace(export, text=text)


def test_time_and_stack_are_measured_to_the_instruction_and_the_byte(device):
    export = treeport.to_c(zoo.get("ir_step").model, layout="compact", input_type="int8")
    row = [[0, 0, 0, "red", 3, True, 0, 0]]

    def measured(pushes, idle):
        push, pop = {
            "atmega328p": ("push r2", "pop r2"),
            "riscv32": ("addi sp, sp, -4; sw zero, 0(sp)", "addi sp, sp, 4"),
        }.get(device, ("push {r2}", "pop {r2}"))
        repeated = ((pushes, push), (idle, "nop"), (pushes, pop))
        text = "".join(rf".rept {count}\\n{line}\\n.endr\\n" for count, line in repeated)
        edited = with_classify(export, f'__asm__ volatile("{text}"); return 0;')
        _, runtime = firmware.answers_of(edited, row, device)
        return round(runtime.times[0]), runtime.measurements["stack_bytes"]

    (time, stack), (more_time, more_stack) = measured(1, 1), measured(11, 1001)
    per_push = {"riscv32": (3, 4), "atmega328p": (4, 1)}.get(device, (2, 4))
    assert (more_time - time, more_stack - stack) == (1000 + 10 * per_push[0], 10 * per_push[1])


def test_a_row_that_takes_a_second_on_avr_is_timed_to_the_cycle():
    firmware.require_device("atmega328p")
    export = treeport.to_c(firmware.tying_forest(0, trees=1, classes=2), input_type="int8")

    def measured(cycles):
        edited = with_classify(export, f"__builtin_avr_delay_cycles({cycles}); return 0;")
        return firmware.answers_of(edited, [[0]], "atmega328p")[1].times[0]

    assert measured(16_000_100) - measured(100) == 16_000_000


def test_a_wrong_export_is_caught_on_the_device(device):
    export = treeport.to_c(
        zoo.get("ir_step").model, layout="compact", input_type="int8", self_test=True
    )
    report = treeport.verify(with_classify(export, "return 0;"), device=device)
    assert not report.ok
    assert "self-test FAILED" in str(report)


def test_a_failed_self_test_fails_the_check_though_every_row_is_right():
    firmware.require_device("cortex-m0")
    model = firmware.tying_forest(0, trees=1, classes=2)
    export = treeport.to_c(model, layout="compact", input_type="int8", self_test=True)
    broken = replace(export, text=str(export).replace("int failures = 0", "int failures = 1"))
    report = treeport.verify(broken, device="cortex-m0")
    assert not report.ok
    assert "self-test FAILED on 1 rows" in str(report)


def test_a_single_header_is_measured_as_its_pair_is(device):
    model = random_model(0, features=NUMERIC, targets="softmax")
    options = {"layout": "compact", "input_type": "float32"}
    header = assert_verifies(treeport.to_c(model, form="header", **options), device=device)
    note = treeport.to_c(model, device=device, **options).notes[-1]
    pair = int(re.search(r"takes ([\d,]+)", note)[1].replace(",", ""))
    assert header.measurements["flash_bytes"] == pytest.approx(pair, abs=100)


@pytest.mark.parametrize("layout", ["compact", "branches"])
def test_float64_inputs_do_not_compile_where_double_has_32_bits(layout):
    firmware.require_device("atmega328p")
    with pytest.raises(EngineError, match="input_type"):
        treeport.verify(treeport.to_c(random_model(0), layout=layout), device="atmega328p")


@pytest.mark.parametrize(
    ("name", "layout", "cause"),
    [
        ("ir_derived", "branches", "derived numbers.*compact layout"),
        ("ir_weighted_median", "branches", "weighted median's weights"),
        ("ir_weighted_median", "compact", "weighted median's weights"),
        ("ir_one_feature", "vector", "int is too narrow.*compact or branches"),
    ],
)
def test_what_narrow_types_would_change_does_not_compile_on_avr(name, layout, cause):
    firmware.require_device("atmega328p")
    with pytest.raises(EngineError, match=cause):
        treeport.to_c(zoo.get(name).model, layout=layout, input_type="float32", device="atmega328p")


def test_a_model_beyond_the_flash_is_told_so():
    firmware.require_device("atmega328p")
    model = random_model(0, features=WIDE[:50], trees=60, splits=50)
    export = treeport.to_c(model, layout="branches", input_type="float32")
    with pytest.raises(EngineError, match=r'32,768 bytes of flash.*layout="compact"'):
        treeport.verify(export, device="atmega328p")


def test_a_model_beyond_the_ram_is_told_so():
    firmware.require_device("atmega328p")
    export = treeport.to_c(random_model(0, features=WIDE), layout="compact", input_type="float32")
    with pytest.raises(EngineError, match="bytes of RAM"):
        treeport.verify(export, device="atmega328p")


def test_tables_beyond_an_avr_array_are_told_by_how_much():
    firmware.require_device("atmega328p")
    model = balanced(np.random.default_rng(0).normal(size=9000))
    options = {"layout": "compact", "input_type": "float32"}
    with pytest.raises(InputError, match=r"(?s)is [\d,]+ over 30,000.*leaf_bits"):
        treeport.to_c(model, device="atmega328p", flash_budget=30_000, **options)
    with pytest.raises(EngineError, match=r"\d+ bytes too large for an array on AVR"):
        firmware.answers_of(treeport.to_c(model, **options), [[0]], "atmega328p")


def test_leaves_beyond_an_avr_array_name_the_compact_layout():
    firmware.require_device("atmega328p")
    model = firmware.tying_forest(0, trees=80, classes=40, totals=(400,))
    with pytest.raises(EngineError, match=r"too many for an array on AVR.*compact layout"):
        treeport.to_c(model, layout="branches", input_type="int8", device="atmega328p")


def test_the_vector_layout_is_named_when_its_stack_is_beyond_the_ram():
    firmware.require_device("cortex-m0")
    export = treeport.to_c(random_model(0, trees=20, splits=30), layout="vector")
    with pytest.raises(EngineError, match=r'bytes of RAM.*layout="compact"'):
        treeport.verify(export, device="cortex-m0")


@pytest.mark.parametrize("device", ["cortex-m0", "cortex-m4", "riscv32"], indirect=True)
def test_a_crash_on_the_device_is_an_error(device):
    export = treeport.to_c(zoo.get("ir_step").model, layout="compact")
    with pytest.raises(EngineError, match="did not finish"):
        treeport.verify(with_classify(export, "__builtin_trap();"), device=device)


def test_an_unknown_device_or_a_missing_toolchain_names_the_fix(monkeypatch):
    export = treeport.to_c(random_model(0), layout="compact")
    with pytest.raises(InputError, match="Choose from: cortex-m0, atmega328p"):
        treeport.verify(export, device="uno")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(EngineError, match="apt install gcc-arm-none-eabi"):
        treeport.verify(export, device="cortex-m0")


def test_the_example_goes_from_a_sensor_table_to_the_chip(tmp_path):
    firmware.require_device("atmega328p")
    script = ROOT / "examples" / "firmware_from_sensors.py"
    printed = firmware.run(sys.executable, str(script), "out", folder=tmp_path)
    assert "OK: the c export, run on an emulated ATmega328P" in printed
    assert (tmp_path / "out/pump/examples/Predict/Predict.ino").is_file()
