"""Rules in one of their formats."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from treeport.exporters.export import Export
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.sheet import Sheet
from treeport.files import PathLike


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


def render(sheet: Sheet, name: str, templates: PathLike | None) -> tuple[str, bytes | None]:
    """The `text` and the `content` of an export."""
    module = importlib.import_module(f"{__package__}.{FORMATS[name].module}")
    text: str = getattr(module, FORMATS[name].function)(sheet, templates)
    if name == "xlsx":
        return text, module.workbook(sheet)
    # Without this mark, Excel reads Chinese in the system's code page.
    return text, text.encode("utf-8-sig") if name == "csv" and sheet.say.language == "zh" else None
