"""Rules in one of their formats."""

import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from treeport.exporters.export import Export
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.sheet import Sheet
from treeport.exporters.rules.wording import load_wording
from treeport.files import PathLike
from treeport.rules.findings import Findings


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
    findings: Findings,
    name: str,
    *,
    language: str = "en",
    templates: PathLike | None = None,
    **options: Any,
) -> Rendered:
    """The rules in the format `name`. The `options` are those of `Sheet`."""
    layout = FORMATS[name]
    module = importlib.import_module(f"{__package__}.{layout.module}")
    with _collector_paused():
        sheet = Sheet(findings, load_wording(language, templates), layout, **options)
        text: str = getattr(module, layout.function)(sheet, templates)
        if name == "xlsx":
            return Rendered(text, module.workbook(sheet))
    # Without this mark, Excel reads Chinese in the system's code page.
    return Rendered(text, text.encode("utf-8-sig") if (name, language) == ("csv", "zh") else None)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large tree makes millions of live objects, and rescanning them took a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
