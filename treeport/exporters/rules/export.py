"""Rules in one of their formats."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from treeport.exporters.export import Export
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.document import Document, Options
from treeport.exporters.rules.program_sheet import ProgramSheet
from treeport.exporters.rules.sheet import Sheet
from treeport.exporters.rules.wording import Wording, load_wording
from treeport.files import PathLike
from treeport.ir import Program
from treeport.rules.findings import AnyFindings, Findings


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RulesExport(Export):
    target: ClassVar[str] = "rules"
    content: bytes | None = None
    """The file, where it is not just the text: a workbook's text is its table as CSV."""

    def files(self, path: Path) -> dict[Path, bytes]:
        return super().files(path) if self.content is None else {path: self.content}

    def _repr_svg_(self) -> str | None:
        return self.text if self.settings.get("format") == "svg" else None

    def _repr_markdown_(self) -> str | None:
        return self.text if self.settings.get("format") == "markdown" else None


class Rendered(NamedTuple):
    text: str
    content: bytes | None


def render(
    findings: AnyFindings,
    name: str,
    *,
    language: str = "en",
    templates: PathLike | None = None,
    options: Options = Options(),  # noqa: B008  (frozen)
) -> Rendered:
    """The rules in the format `name`."""
    layout = FORMATS[name]
    module = importlib.import_module(f"{__package__}.{layout.module}")
    with _collector_paused():
        sheet = _document(findings, name, load_wording(language, templates), options)
        text: str = getattr(module, layout.function)(sheet, templates)
        if name == "xlsx":
            return Rendered(text, module.workbook(sheet))
    # Without this mark, Excel reads Chinese in the system's code page.
    return Rendered(text, text.encode("utf-8-sig") if (name, language) == ("csv", "zh") else None)


def _document(findings: AnyFindings, name: str, wording: Wording, options: Options) -> Document:
    layout = FORMATS[name]
    if name == "json" and isinstance(findings.scorer, Program):
        # A computed number has all its digits, so no short threshold is exact for a program.
        options = replace(options, exact=True)
    if isinstance(findings, Findings):
        return Sheet(findings, wording, layout, options)
    return ProgramSheet(findings, wording, layout, options)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which took a third of the time for a large tree."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
