"""The layouts for devices, under every compiler and checker that firmware teams use."""

import re

import pytest

import treeport
from tests import firmware, zoo
from tests.exporters.c.programs import SANITIZERS, WARNINGS
from tests.random_models import FEATURES, random_model
from tests.support import ROOT
from treeport.exporters.c.compact.tables import Encoding

# Between them, these reach every part of the two layouts' templates.
CASES = {
    "ir_derived": "float32",
    "ir_first_match": "uint8",
    "ir_mean": "int32",
    "ir_one_leaf": "int8",
    "ir_softplus": "float32",
    "ir_two_labels": "uint32",
    "ir_weighted_median": "float64",
    "ir_softmax": "float64",
    "learned_id3": "uint16",
    "sk_forest": "int16",
    "sk_forest_two_targets": "float32",
    "sk_titanic_missing_ages": "float32",
}
ARM, AVR = ("-mcpu=cortex-m0", "-mthumb"), ("-mmcu=atmega328p",)
C99, CPP11 = ("-std=c99",), ("-x", "c++", "-std=c++11")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two programs that each include many exports, and run their self-tests."""
    folder = tmp_path_factory.mktemp("exports")
    models = [(zoo.get(name).model, input_type) for name, input_type in CASES.items()]
    models += [(random_model(0, features=FEATURES[:3], trees=400, splits=1), "int16")]
    names = {"narrow": [], "wide": []}
    for k, (model, input_type) in enumerate(models):
        for layout in ("branches", "compact") if len(model.trees) < 100 else ("compact",):
            name = f"{layout}{k}"
            options = {"layout": layout, "input_type": input_type, "self_test": True}
            treeport.to_c(model, name=name, **options).save(folder / f"{name}.c")
            needs_doubles = input_type == "float64" or (layout == "branches" and model.derived)
            names["wide" if needs_doubles else "narrow"].append(name)
        encoding, name = Encoding(1 + k % 3), f"faster{k}"
        firmware.encoded(model, encoding, input_type, name=name).save(folder / f"{name}.c")
        names["wide" if input_type == "float64" else "narrow"].append(name)
    for program, members in names.items():
        includes = "".join(f'#include "{name}.c"\n' for name in members)
        calls = " || ".join(f"{name}_self_test()" for name in members if "faster" not in name)
        (folder / f"{program}.c").write_text(f"{includes}int main(void) {{ return {calls}; }}\n")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        ("gcc", *C99, "-O2"),
        ("clang", *C99),
        ("g++", *CPP11),
        ("clang++", *CPP11),
        ("arm-none-eabi-gcc", *C99, *ARM, "-Os"),
        ("avr-gcc", *C99, *AVR, "-Os"),
        ("avr-g++", *CPP11, *AVR),
    ],
    ids=lambda command: command[0],
)
def test_no_compiler_warns(command, folder):
    programs = ["narrow.c"] if AVR[0] in command else ["narrow.c", "wide.c"]
    assert firmware.run(*command, *WARNINGS, "-c", *programs, folder=folder) == ""


@pytest.mark.parametrize("chip", ["-U__AVR__", "-D__AVR__"])
def test_cppcheck_finds_nothing(chip, folder):
    checks = "--enable=warning,style,performance,portability"
    command = ("cppcheck", "-q", checks, "-DDBL_MANT_DIG=53", chip, "narrow.c", "wide.c")
    assert firmware.run(*command, folder=folder) == ""


def test_misra_finds_only_the_deviations_that_the_manual_lists(folder):
    listed = re.findall(r"^\| (\d+\.\d+) ", (ROOT / "docs/firmware.md").read_text(), re.MULTILINE)
    sample = ["branches1", "branches4", "branches11", "compact0", "compact11", "faster9", "faster5"]
    printed = firmware.run(
        *("cppcheck", "-q", "--enable=style", "--addon=misra", "--template={id}"),
        *("-DDBL_MANT_DIG=53", *(f"{name}.c" for name in sample)),
        folder=folder,
    )
    assert {line.removeprefix("misra-c2012-") for line in printed.split()} == set(listed)


@pytest.mark.parametrize("program", ["narrow", "wide"])
def test_many_models_in_one_program_pass_their_self_tests_under_sanitizers(program, folder):
    firmware.run("gcc", *C99, *SANITIZERS, f"{program}.c", "-o", program, "-lm", folder=folder)
    firmware.run(str(folder / program), folder=folder)
