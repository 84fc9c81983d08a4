"""Helpers for tests of every part."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
IN_CI = os.environ.get("CI", "").lower() in ("1", "true")


def unavailable(reason):
    """Skip on a developer's machine. CI installs everything, so there it is a failure."""
    if IN_CI:
        pytest.fail(reason)
    pytest.skip(reason)


def shared_file(relative_path):
    """A model or table from the reference folder beside the checkout."""
    path = SHARED / relative_path
    if not path.exists():
        if os.environ.get("TREEPORT_NO_REFERENCE_FILES"):
            pytest.skip("this machine has no reference files")
        unavailable(f"the reference file {relative_path} is absent")
    return path


def converted(source, **options):
    """What `treeport.convert` wraps, for a test that looks inside it."""
    import treeport

    return treeport.convert(source, **options)._treeport_model()


def loaded(path, **options):
    """What `treeport.load` wraps."""
    import treeport

    return treeport.load(path, **options)._treeport_model()


def from_source(export, source):
    """The export as if made straight from `source`, which `verify` then need not import again."""
    return replace(export, original=source)


def assert_verifies(export, original=None, **options):
    """Run the export on its engine, and require that no row differs."""
    import treeport

    report = treeport.verify(export, original, **options)
    assert report.ok, str(report)
    assert report.rows > 0
    return report
