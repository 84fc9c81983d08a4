"""A C export as an Arduino library, with an example sketch."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from treeport.arrays import Array
from treeport.errors import InputError
from treeport.exporters.c.export import RENDERER, CExport
from treeport.exporters.c.frame import Frame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArduinoExport(CExport):
    """`save` takes the library's folder, or a `.zip` file for the Arduino IDE to add."""

    contents: Mapping[str, str]

    def files(self, path: Path) -> dict[Path, bytes]:
        if path.suffix.lower() == ".zip":
            return {path: self._archive()}
        if path.suffix.lower() in (".c", ".h", ".ino") or (path.exists() and not path.is_dir()):
            raise InputError(
                f"An Arduino library cannot be saved as {path}. Name a folder or a .zip."
            )
        return {path / name: text.encode() for name, text in self.contents.items()}

    def _archive(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in self.contents.items():
                entry = zipfile.ZipInfo(f"{self.settings['name']}/{name}")  # With no timestamp.
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


def as_arduino_library(export: CExport, frame: Frame, example_row: Array) -> ArduinoExport:
    name, options = frame.name, frame.options
    context = {
        "frame": frame,
        "model": frame.model,
        "name": name,
        "macro": frame.macro,
        "names": frame.names,
        "example_row": example_row.tolist(),
    }

    def render(template: str) -> str:
        return RENDERER.render(f"c/arduino/{template}.j2", options.templates, **context)

    contents = {
        "library.properties": render("library.properties"),
        f"src/{name}.c": export.text,
        f"src/{name}.h": export.header,
        "examples/Predict/Predict.ino": render("Predict.ino"),
    }
    kept = {field.name: getattr(export, field.name) for field in fields(export)}
    return ArduinoExport(**kept, contents=contents)
