"""`pytest --no-engines` runs the tests that need no database but SQLite, toolchain or browser."""

import os
import sys
from pathlib import Path

import pytest

_FOLDERS_AND_FILES = (
    "tests/exporters/c/",
    "tests/exporters/languages/",
    "tests/exporters/rules/test_browser.py",
    "tests/runtimes/c/",
    "tests/test_docs.py",
    "tests/test_packaging.py",
)
_ENGINES = {"duckdb", "clickhouse", "postgres", "mysql", "spark", "trino"}
_ORDINARY_PROGRAMS = ("treeport", "sh", "bash", "git", "ps", "uname", "lscpu", "ldconfig")


def pytest_collection_modifyitems(config, items):
    """Leave out the tests that plainly need an engine, before they train any model."""
    needy = [item for item in items if _names_an_engine(item)]
    config.hook.pytest_deselected(items=needy)
    items[:] = [item for item in items if not _names_an_engine(item)]
    sys.addaudithook(_skip_on_starting_a_program)


def _names_an_engine(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        item.nodeid.startswith(_FOLDERS_AND_FILES)
        or item.get_closest_marker("needs_engine") is not None
        or given.get("target") == "c"
        or any(value in _ENGINES for value in given.values() if isinstance(value, str))
    )


def _skip_on_starting_a_program(event, arguments):
    """This finds the other tests, so only one that is slow to reach its engine needs a mark."""
    if event == "subprocess.Popen" and "PYTEST_CURRENT_TEST" in os.environ:
        program = Path(os.fsdecode(arguments[0])).name
        if not program.startswith("python") and program not in _ORDINARY_PROGRAMS:
            pytest.skip(f"it needs {program}")
