"""Exports inside a firmware's own build: CMake, and a linker section for the tables."""

import re

import pytest

import treeport
from tests import firmware, zoo
from tests.support import assert_verifies
from treeport.errors import InputError
from treeport.exporters.c.compact.tables import Encoding

MAIN = '#include "pump.h"\nint main(void) { return pump_self_test(); }\n'
# ESP-IDF and Zephyr take gigabytes, so these define the commands that their manuals document.
BUILDS = {
    "plain": "add_subdirectory(pump)\ntarget_link_libraries(app PRIVATE pump)\n",
    "esp-idf": """
        function(idf_component_register)
            cmake_parse_arguments(GIVEN "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
            add_library(component STATIC ${GIVEN_SRCS})
            target_include_directories(component PUBLIC ${GIVEN_INCLUDE_DIRS})
        endfunction()
        add_subdirectory(pump)
        target_link_libraries(app PRIVATE component m)
    """,
    "zephyr": """
        function(zephyr_sources)
            target_sources(app PRIVATE ${ARGN})
        endfunction()
        function(zephyr_include_directories)
            target_include_directories(app PRIVATE ${ARGN})
        endfunction()
        add_subdirectory(pump)
        target_link_libraries(app PRIVATE m)
    """,
}


@pytest.fixture(scope="module")
def export():
    options = {"layout": "compact", "input_type": "float32", "self_test": True}
    return treeport.to_c(zoo.get("ir_softmax").model, name="pump", form="cmake", **options)


def build(folder, *flags):
    firmware.require("make")
    firmware.run("cmake", "-Werror=dev", "-S", ".", "-B", "build", *flags, folder=folder)
    firmware.run("cmake", "--build", "build", folder=folder)


@pytest.mark.parametrize("kind", BUILDS)
def test_a_project_takes_the_cmake_folder_in(kind, export, tmp_path):
    export.save(tmp_path / "pump")
    (tmp_path / "main.c").write_text(MAIN)
    start = "cmake_minimum_required(VERSION 3.13)\nproject(app C)\nadd_executable(app main.c)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + BUILDS[kind])
    build(tmp_path)
    firmware.run(str(tmp_path / "build/app"), folder=tmp_path)


def test_the_cmake_folder_cross_compiles_by_itself(export, tmp_path):
    firmware.require_device("cortex-m4")
    export.save(tmp_path)
    build(
        tmp_path,
        *("-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"),
        *("-DCMAKE_C_COMPILER=arm-none-eabi-gcc", "-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mthumb"),
    )
    assert "T pump_classify" in firmware.run("arm-none-eabi-nm", "build/libpump.a", folder=tmp_path)
    assert "cmake: ." in (tmp_path / "zephyr/module.yml").read_text()
    assert_verifies(tmp_path / "src/pump.c", export.model)


def test_the_cmake_folder_replaces_only_its_own_list_file(export, tmp_path):
    export.save(tmp_path / "pump")
    export.save(tmp_path / "pump")
    (tmp_path / "CMakeLists.txt").write_text("project(mine)\n")
    with pytest.raises(InputError, match="belongs to another project"):
        export.save(tmp_path)
    assert (tmp_path / "CMakeLists.txt").read_text() == "project(mine)\n"


@pytest.mark.parametrize("encoding", [Encoding.BITS, Encoding.BYTES, None], ids=repr)
def test_a_macro_puts_every_table_in_a_linker_section(encoding, tmp_path):
    firmware.require_device("cortex-m4")
    model = zoo.get("sk_forest").model
    if encoding is None:
        export = treeport.to_c(model, layout="branches", input_type="float32")
    else:
        export = firmware.encoded(model, encoding)
    export.save(tmp_path / "model.c")
    firmware.run(
        *("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-Os", "-c", "model.c"),
        '-DMODEL_TABLE_SECTION=".model"',
        folder=tmp_path,
    )
    listing = firmware.run("arm-none-eabi-size", "-A", "model.o", folder=tmp_path)
    sizes = {name: int(size) for name, size in re.findall(r"(\.\S+) +(\d+)", listing)}
    assert sizes[".model"] > 0
    if encoding is not None:
        assert sizes[".model"] >= int(re.search(r"TABLE_BYTES (\d+)", export.header)[1])
        assert ".rodata" not in sizes
