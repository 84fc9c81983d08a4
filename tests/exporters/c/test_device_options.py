import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import treeport
from tests import firmware, zoo
from tests.random_models import NUMERIC, random_model
from tests.support import assert_verifies, unavailable
from treeport.errors import InputError
from treeport.exporters.c.compact.packed import pack
from treeport.exporters.c.lossy import round_leaves
from treeport.ir import Aggregation

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
SMALL = {"layout": "compact", "input_type": "float32"}


def number_in(text, pattern):
    return int(re.search(pattern.replace("N", r"([\d,]+)", 1), text)[1].replace(",", ""))


def table_bytes(export):
    return number_in(export.header, "TABLE_BYTES N")


@pytest.mark.parametrize("device", [None, "cortex-m0"])
def test_a_flash_budget_is_met_or_missed_to_the_byte(device):
    if device:
        firmware.require_device(device)
    model = zoo.get("sk_forest").model
    note = treeport.to_c(model, **SMALL, device=device, flash_budget=30_000).notes[-1]
    needed = 30_000 - number_in(note, "leaves N of")
    assert (
        "leaves 0 of" in treeport.to_c(model, **SMALL, device=device, flash_budget=needed).notes[-1]
    )
    with pytest.raises(InputError, match=r"misses its flash budget.* 7 over .*max_trees"):
        treeport.to_c(model, **SMALL, device=device, flash_budget=needed - 7)


@pytest.mark.parametrize("option", [{"leaf_bits": 2}, {"max_trees": 5}], ids=str)
def test_a_lossy_option_saves_bytes_and_states_the_loss_that_the_c_has(option):
    forest, X = firmware.reference_forest("digits")
    export = treeport.to_c(forest, **SMALL, **option, data=X)
    assert table_bytes(export) < 0.92 * table_bytes(firmware.reference_export("digits"))
    answers, _ = firmware.answers_of(export, X)
    changed = (answers.labels[0] != forest.predict(X)).sum()
    largest = np.abs(answers.outputs - forest.predict_proba(X)).max()
    note = export.notes[0]
    assert changed > 0
    assert note.startswith("NOT EXACT")
    assert f"On 1,797 rows of your data, {changed} labels change" in note
    assert f"{largest:.2g} at most" in note
    assert note in str(export)


def test_verify_shows_what_a_lossy_option_changed():
    export = treeport.to_c(random_model(0, trees=9), **SMALL, leaf_bits=3)
    assert "probe rows" in export.notes[0]
    assert not treeport.verify(export).ok


@pytest.mark.parametrize("bits", [1, 4, 12])
@pytest.mark.parametrize("aggregation", list(Aggregation))
def test_rounded_leaves_take_no_more_than_their_bits(bits, aggregation):
    rounded = round_leaves(random_model(2, aggregation=aggregation, trees=9), bits)
    # A rule list needs one more value, for "no match".
    extra = aggregation is Aggregation.FIRST_MATCH
    assert int(pack(rounded, "float32").sections["value"].table.values.max()) < 2**bits + extra


def test_fewer_trees_keep_whole_rounds_of_a_booster():
    from lightgbm import LGBMClassifier
    from sklearn.datasets import load_iris

    X, y = load_iris(return_X_y=True)
    booster = LGBMClassifier(n_estimators=6, verbose=-1).fit(X, y)
    answers, _ = firmware.answers_of(treeport.to_c(booster, layout="branches", max_trees=6), X)
    np.testing.assert_allclose(answers.outputs, booster.predict_proba(X, num_iteration=2))
    with pytest.raises(InputError, match="multiple of 3, such as 6"):
        treeport.to_c(booster, max_trees=7)


def test_keeping_every_tree_loses_nothing():
    export = treeport.to_c(random_model(0), max_trees=1000)
    assert "NOT EXACT" not in str(export)
    assert_verifies(export)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_trees": 0}, "max_trees cannot be 0"),
        ({"flash_budget": "32K", **SMALL}, "flash_budget cannot be '32K'"),
        ({"leaf_bits": True, **SMALL}, "leaf_bits cannot be True"),
        ({"leaf_bits": 33, **SMALL}, "above 32"),
        ({"leaf_bits": 8}, 'Add layout="compact"'),
        ({"flash_budget": 9000}, "name a device"),
        ({"device": "z80"}, "cortex-m0, atmega328p"),
        ({"max_trees": 1, "data": np.empty((0, 2))}, "no rows"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        treeport.to_c(random_model(0, features=NUMERIC), **options)


@pytest.mark.parametrize("layout", ["branches", "compact", "vector"])
@pytest.mark.parametrize("form", ["pair", "header"])
def test_the_self_test_fails_when_the_board_answers_otherwise(layout, form, tmp_path):
    model = random_model(0, features=NUMERIC, targets="softmax")
    other = replace(
        model, trees=[replace(tree, threshold=-tree.threshold.clip(-9, 9)) for tree in model.trees]
    )
    good, bad = (treeport.to_c(m, layout=layout, form=form, self_test=True) for m in (model, other))
    marker = "static const model_example_t"
    spliced = str(bad).partition(marker)[0] + marker + str(good).partition(marker)[2]
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        'int main(void) { printf("%d", model_self_test()); return 0; }\n'
    )
    failures = []
    for export in (good, replace(bad, text=spliced)):
        export.save(tmp_path / "model.h")
        firmware.run("gcc", *map(str, tmp_path.glob("*.c")), "-o", "main", "-lm", folder=tmp_path)
        failures.append(int(firmware.run(str(tmp_path / "main"), folder=tmp_path)))
    assert failures[0] == 0 < failures[1]


def test_the_arduino_sketch_runs_on_the_real_core(tmp_path):
    firmware.require_device("atmega328p")
    if not ARDUINO.is_dir():
        unavailable("the Arduino AVR core is not installed")
    model = zoo.get("ir_awkward_text").model
    treeport.to_c(model, **SMALL, name="pump", form="arduino", self_test=True).save(
        tmp_path / "pump"
    )
    sketch = (tmp_path / "pump/examples/Predict/Predict.ino").read_text()
    (tmp_path / "sketch.cpp").write_text(
        f"#include <Arduino.h>\n#include <avr/sleep.h>\n{sketch}"
        "int main() { init(); setup(); loop(); Serial.flush(); cli(); sleep_mode(); }\n"
    )
    core = ARDUINO / "cores/arduino"
    parts = [
        "wiring.c",
        "hooks.c",
        "HardwareSerial.cpp",
        "HardwareSerial0.cpp",
        "Print.cpp",
        "abi.cpp",
    ]
    firmware.run(
        *("avr-gcc", "-mmcu=atmega328p", "-Os", "-w", "-std=gnu++11", "-DF_CPU=16000000L"),
        *("-ffunction-sections", "-Wl,--gc-sections", "-o", "sketch.elf"),
        *(f"-I{core}", f"-I{ARDUINO}/variants/standard", "-Ipump/src"),
        *("sketch.cpp", "pump/src/pump.c", *(str(core / part) for part in parts)),
        folder=tmp_path,
    )
    printed = firmware.run(
        "simavr", "-m", "atmega328p", "-f", "16000000", "sketch.elf", folder=tmp_path
    )
    codes = dict(re.findall(r"#define (\w+) (\d+)", (tmp_path / "pump/src/pump.h").read_text()))
    values = [float(codes.get(v, v.rstrip("f"))) for v in re.findall(r"\] = (.*);", sketch)]
    row = [*values[:-1], model.features[-1].categories[int(values[-1])]]
    assert "Self-test passed" in printed
    assert model.predict([row])[0] in printed.partition("passed")[2]


def test_an_arduino_library_is_a_folder_or_a_zip(tmp_path):
    export = treeport.to_c(random_model(0), form="arduino", input_type="int16", name="pump")
    export.save(tmp_path / "library")
    export.save(tmp_path / "library.zip")
    with zipfile.ZipFile(tmp_path / "library.zip") as archive:
        for name in archive.namelist():
            assert archive.read(name) == (tmp_path / name.replace("pump/", "library/")).read_bytes()
        assert b"name=pump\n" in archive.read("pump/library.properties")
    assert_verifies(export)
    with pytest.raises(InputError, match=r"folder or a \.zip"):
        export.save(tmp_path / "pump.c")
