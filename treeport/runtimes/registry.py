"""Which runtime runs which export."""

import importlib
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from treeport.errors import InputError
from treeport.exporters.export import Export, read_settings
from treeport.files import read_bytes
from treeport.ir import Scorer
from treeport.runtimes.base import RunOptions, Runtime

# One runtime serves all of these. Every other target has a module of its own name.
_SUFFIXES_OF_LANGUAGE = {
    "java": (".java",),
    "javascript": (".mjs", ".js"),
    "go": (".go",),
    "csharp": (".cs",),
    "rust": (".rs",),
}
_SUFFIXES_OF_TARGET = {
    "python": (".py",),
    "sql": (".sql",),
    "c": (".c", ".h"),
    **_SUFFIXES_OF_LANGUAGE,
    "onnx": (".onnx", ".onnxtxt"),
    "rules": (
        ".txt",
        ".md",
        ".html",
        ".htm",
        ".csv",
        ".xlsx",
        ".json",
        ".dot",
        ".gv",
        ".svg",
        ".mmd",
    ),
}
TARGETS = tuple(_SUFFIXES_OF_TARGET)


def target_of_suffix(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return next((t for t, suffixes in _SUFFIXES_OF_TARGET.items() if suffix in suffixes), None)


def read_export(path: Path) -> Export:
    """An export as it is on disk."""
    target = target_of_suffix(path)
    if target in (None, "rules"):
        settings = read_settings(read_bytes(path).decode("utf-8-sig", errors="replace")) or {}
        target = settings.get("target", target)
    if target not in TARGETS:
        raise InputError(
            f"Cannot tell what kind of export {path} is. Give it its usual suffix, "
            "such as .py, .sql, .c, .java, .onnx or .txt."
        )
    export: Export = _module(target).read(path)
    return replace(export, read_from=export.read_from or (path,))


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    runtime: Runtime = _module(export.target).open_runtime(export, model, options)
    return runtime


def _module(target: str) -> ModuleType:
    name = "languages" if target in _SUFFIXES_OF_LANGUAGE else target
    return importlib.import_module(f"treeport.runtimes.{name}")
