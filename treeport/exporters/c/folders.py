"""A C export as a folder that a firmware project can include as it is."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

from treeport.errors import InputError
from treeport.exporters.c.export import CExport
from treeport.exporters.c.frame import Frame
from treeport.exporters.c.syntax import RENDERER


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FolderExport(CExport):
    """`save` takes the folder, or a `.zip` file to hold it."""

    title: ClassVar[str]
    templates: ClassVar[Mapping[str, str]]
    """The template for each file other than the C sources."""
    contents: Mapping[str, str]

    @classmethod
    def around(cls, export: CExport, frame: Frame, **context: Any) -> Self:
        name = frame.name
        context |= {"frame": frame, "model": frame.model, "names": frame.names}
        context |= {"name": name, "macro": frame.macro}
        contents = {
            path: RENDERER.render(template, frame.options.templates, **context)
            for path, template in cls.templates.items()
        }
        contents |= {f"src/{name}.c": export.text, f"src/{name}.h": export.header}
        kept = {field.name: getattr(export, field.name) for field in fields(export)}
        return cls(**kept, contents=contents)

    def files(self, path: Path) -> dict[Path, bytes]:
        if path.suffix.lower() == ".zip":
            return {path: self._archive()}
        if path.suffix.lower() in (".c", ".h", ".ino") or (path.exists() and not path.is_dir()):
            raise InputError(f"{self.title} cannot be saved as {path}. Name a folder or a .zip.")
        return {path / name: text.encode() for name, text in self.contents.items()}

    def _archive(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, text in self.contents.items():
                entry = zipfile.ZipInfo(f"{self.settings['name']}/{name}")  # With no timestamp.
                entry.external_attr = 0o100644 << 16
                archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()


class ArduinoExport(FolderExport):
    """A library for the Arduino IDE and PlatformIO, with a sketch that scores `example_row`."""

    title = "An Arduino library"
    templates: ClassVar[Mapping[str, str]] = {
        "library.properties": "c/arduino/library.properties.j2",
        "library.json": "c/arduino/library.json.j2",
        "examples/Predict/Predict.ino": "c/arduino/Predict.ino.j2",
    }


class CMakeExport(FolderExport):
    """A library for plain CMake, which is also an ESP-IDF component and a Zephyr module."""

    title = "A CMake library"
    templates: ClassVar[Mapping[str, str]] = {
        "CMakeLists.txt": "c/cmake/CMakeLists.txt.j2",
        "zephyr/module.yml": "c/cmake/module.yml.j2",
    }

    def files(self, path: Path) -> dict[Path, bytes]:
        listing = path / "CMakeLists.txt"
        if listing.is_file() and not (path / f"src/{self.settings['name']}.h").is_file():
            raise InputError(
                f"{listing} belongs to another project, and would be replaced. "
                f"Name a folder for the model alone, such as {path / self.settings['name']}."
            )
        return super().files(path)
