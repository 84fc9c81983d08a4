import json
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
from treeport.ir import Aggregation, Target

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

    def within(budget):
        return treeport.to_c(model, **SMALL, device=device, flash_budget=budget).notes[-1]

    with pytest.raises(InputError, match="No value of max_trees or leaf_bits is enough") as error:
        within(100)
    needed = 100 + number_in(str(error.value), "is N over")
    assert "leaves 0 of" in within(needed)
    with pytest.raises(InputError, match=r"(?s)misses its flash budget.* 7 over .*max_trees"):
        within(needed - 7)


def test_the_advice_for_a_tiny_budget_works_when_followed():
    from sklearn.datasets import load_wine
    from sklearn.ensemble import RandomForestClassifier

    X, y = load_wine(return_X_y=True)
    deep, shallow = (
        treeport.convert(RandomForestClassifier(3, max_depth=depth, random_state=0).fit(X, y))
        for depth in (None, 1)
    )

    def advice(model, budget):
        with pytest.raises(InputError, match="misses its flash budget") as error:
            treeport.to_c(model, **SMALL, flash_budget=budget)
        return str(error.value)

    text = advice(deep, 100)
    assert text.endswith("Raise flash_budget.")
    assert advice(shallow, 100).endswith("Raise flash_budget.")
    assert advice(treeport.blend([deep, shallow]), 100).endswith("Raise flash_budget.")
    smallest = number_in(text, "it takes N bytes")
    assert advice(deep, smallest - 1).endswith("Train shallower trees as well.")
    for model, budget in (deep, smallest), (shallow, smallest - 1):
        treeport.to_c(model, **SMALL, flash_budget=budget, max_trees=1, leaf_bits=1, data=X)


def test_a_larger_budget_buys_a_faster_encoding():
    firmware.require_device("cortex-m0")
    forest, X = firmware.reference_forest("digits")
    close_votes = np.random.default_rng(0).permuted(X, axis=0)[:200]
    rows, sizes, means = np.vstack([X[:200], close_votes]), [], []
    for budget in (8_000, 10_000, 12_000, 20_000):
        options = {"input_type": "int16", "device": "cortex-m0", "flash_budget": budget}
        export = treeport.to_c(forest, layout="compact", **options)
        answers, runtime = firmware.answers_of(export, rows, "cortex-m0")
        np.testing.assert_array_equal(answers.labels[0], forest.predict(rows))
        assert runtime.measurements["flash_bytes"] <= budget
        sizes.append(runtime.measurements["flash_bytes"])
        means.append(runtime.measurements["instructions_per_row"])
    assert sizes == sorted(set(sizes))
    assert means == sorted(set(means), reverse=True)


def test_the_advice_for_a_missed_budget_fits_it_and_states_its_cost_in_accuracy():
    from sklearn.datasets import load_wine
    from sklearn.ensemble import GradientBoostingClassifier

    X, y = load_wine(return_X_y=True)
    booster = GradientBoostingClassifier(n_estimators=12, random_state=0).fit(X[::2], y[::2])
    options = {**SMALL, "flash_budget": 2_500, "data": X, "target": y}
    with pytest.raises(InputError, match="either lossy option") as error:
        treeport.to_c(booster, **options)
    for option, step in ("max_trees", 3), ("leaf_bits", 1):
        value, cost = re.search(rf"\n{option}=(\d+): (.*)", str(error.value)).groups()
        export = treeport.to_c(booster, **options, **{option: int(value)})
        accuracy = (firmware.answers_of(export, X)[0].labels[0] == y).mean()
        assert cost.endswith(f"Accuracy goes from {booster.score(X, y):.2%} to {accuracy:.2%}.")
        assert export.notes[0].endswith(cost)
        with pytest.raises(InputError, match="misses its flash budget"):
            treeport.to_c(booster, **options, **{option: int(value) + step})


def test_a_regressor_states_its_loss_as_an_error():
    model = firmware.choice_forest([[1.0, 3.0], [3.0, 7.0]], (Target(),))
    export = treeport.to_c(model, max_trees=1, data=[[0, 0], [1, 1]], target=[2, 5])
    assert export.notes[0].endswith(f"squared error goes from 0 to {2.5**0.5:.4g}.")


def test_branches_that_miss_a_budget_name_the_compact_layout():
    firmware.require_device("cortex-m0")
    options = {"input_type": "float32", "device": "cortex-m0", "flash_budget": 4_000}
    forest, _ = firmware.reference_forest("breast_cancer")
    with pytest.raises(InputError, match='It fits with layout="compact"'):
        treeport.to_c(forest, layout="branches", **options)
    assert "which leaves" in treeport.to_c(forest, layout="compact", **options).notes[-1]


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


@pytest.mark.parametrize(("name", "bits"), [("sk_forest", 15), ("lightgbm_regressor", 32)])
def test_more_leaf_bits_than_the_leaves_need_change_nothing(name, bits):
    model = zoo.get(name).model
    assert str(treeport.to_c(model, **SMALL, leaf_bits=bits)) == str(treeport.to_c(model, **SMALL))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_trees": 0}, "max_trees cannot be 0"),
        ({"flash_budget": "32K", **SMALL}, "flash_budget cannot be '32K'"),
        ({"leaf_bits": True, **SMALL}, "leaf_bits cannot be True"),
        ({"leaf_bits": 33, **SMALL}, "above 32"),
        ({"leaf_bits": 8}, 'Add layout="compact"'),
        ({"flash_budget": 9000}, "name a device"),
        ({"max_trees": 1, "target": [1]}, "Pass data too"),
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
        manifest = json.loads(archive.read("pump/library.json"))
        assert (manifest["name"], manifest["headers"]) == ("pump", "pump.h")
    assert_verifies(export)
    with pytest.raises(InputError, match=r"folder or a \.zip"):
        export.save(tmp_path / "pump.c")
