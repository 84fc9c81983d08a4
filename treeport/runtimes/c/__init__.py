"""Compile a C export as it is, and run it: on this machine, or on an emulated device."""

from pathlib import Path

from treeport.errors import InputError
from treeport.exporters.c.export import HEADER_INCLUDE, CExport
from treeport.exporters.export import read_settings
from treeport.files import read_bytes
from treeport.ir import Scorer
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.c.host import HostRuntime


def read(path: Path) -> CExport:
    """Read an export from either file of a pair, or from a single header."""
    text = _text(path)
    settings = read_settings(text)
    if settings is None and path.suffix.lower() == ".h" and path.with_suffix(".c").is_file():
        return read(path.with_suffix(".c"))
    if settings is None:
        raise InputError(
            f"{path} has no treeport-settings line, so its inputs are unknown. "
            "Give the .c file that treeport wrote, with its opening comments."
        )
    included = HEADER_INCLUDE.search(text)
    header = _text(path.parent / included[1]) if included else ""
    files = (path, path.parent / included[1]) if included else (path,)
    return CExport(text=text, header=header, settings=settings, read_from=files)


def _text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")


def open_runtime(export: CExport, model: Scorer, options: RunOptions) -> Runtime:
    if options.device is None:
        return HostRuntime(export, model)
    from treeport.runtimes.c import devices  # Imported late because only devices need it.

    return devices.open_runtime(export, model, options)
