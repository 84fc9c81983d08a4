"""A model as one source file in Java, JavaScript, Go, C# or Rust.

Each language is a `Language` record and its templates. Everything else here serves them all:
`branches` prints a small model, and `frames` a large one, with `tables` for its forests.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from treeport.errors import InputError, UnsupportedError
from treeport.exporters.export import Export, model_settings, settings_line
from treeport.exporters.languages.arithmetic import lowered
from treeport.exporters.languages.branches import Branches, is_small
from treeport.exporters.languages.csharp import CSHARP
from treeport.exporters.languages.frames import Frames
from treeport.exporters.languages.go import GO
from treeport.exporters.languages.interface import Interface
from treeport.exporters.languages.java import JAVA
from treeport.exporters.languages.javascript import JAVASCRIPT
from treeport.exporters.languages.packing import base64_lines
from treeport.exporters.languages.record import Language
from treeport.exporters.languages.rust import RUST
from treeport.exporters.languages.tables import LANES
from treeport.exporters.rendering import Renderer
from treeport.files import PathLike
from treeport.ir import Scorer

LANGUAGES = {language.name: language for language in (JAVA, JAVASCRIPT, GO, CSHARP, RUST)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SourceExport(Export):
    """One source file. Its settings name its language."""

    types: str | None = None
    """For JavaScript: the TypeScript declarations, which `save` writes beside the module."""

    @property
    def class_name(self) -> str | None:
        return self._declared(r" *public (?:final |static |partial )*class")

    @property
    def package(self) -> str | None:
        """Its package, or its namespace."""
        return self._declared("(?:package|namespace)")

    def _declared(self, opening: str) -> str | None:
        """Read from the code, since people move a file into a package of their own."""
        found = re.search(rf"^{opening} +([\w.]+)", self.text, re.MULTILINE)
        return found[1] if found else None

    @property
    def target(self) -> str:  # type: ignore[override]
        return str(self.settings["target"])

    def files(self, path: Path) -> dict[Path, bytes]:
        name = self.class_name
        if path.suffix == ".java" and name not in (None, path.stem):
            raise InputError(
                f"Java requires the class {name} to be in a file called {name}.java. Save it "
                f"there, or export it with name={path.stem!r} (--name)."
            )
        files = super().files(path)
        if self.types is not None and path.suffix in (".js", ".mjs"):
            files[path.with_suffix(".d" + path.suffix.replace("js", "ts"))] = self.types.encode()
        return files


@cache
def renderer(name: str) -> Renderer:
    language = LANGUAGES[name]
    shared: tuple[Callable[..., Any], ...] = (
        language.literal,
        language.listed,
        language.comment,
        language.spaced,
        language.indented_blocks,
        base64_lines,
    )
    return Renderer({**{function.__name__: function for function in shared}, **language.filters})


def export_source(
    model: Scorer,
    language: Language,
    names: Mapping[str, str | None],
    *,
    original: object | None = None,
    templates: PathLike | None = None,
) -> SourceExport:
    """`names` are the language's own options, such as its package."""
    program = lowered(model, language)
    interface = Interface(program, language)
    _check_unicode(interface)
    settings = {
        "target": language.name,
        "features": model.feature_names,
        "categories": {f.name: list(f.categories or ()) for f in model.features if f.is_named},
        "is_classifier": model.is_classifier,
        **({"outputs": interface.result_names} if interface.extras else {}),
        **model_settings(model),
    }
    context: dict[str, Any] = {"branches": None, "frames": None}
    if is_small(program):
        context["branches"] = branches = Branches(program, interface.results, language)
        context["printer"] = branches.printer
    else:
        frames = Frames(program, interface.results, interface.basic_count, language)
        context["frames"] = context["printer"] = frames
    context |= {"model": model, "interface": interface, "language": language, "lanes": LANES}
    context |= {"program": program, "settings": settings_line(settings), **names}

    def render(template: str) -> str:
        return renderer(language.name).render(template, templates, **context)

    return SourceExport(
        text=render(language.template("module")),
        types=render("javascript/types.d.ts.j2") if language is JAVASCRIPT else None,
        settings=settings,
        model=model,
        original=original,
    )


def _check_unicode(interface: Interface) -> None:
    for text in (value for value in interface.listed if isinstance(value, str)):
        if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
            raise UnsupportedError(
                f"The text {text!a} is not valid Unicode, so a source file cannot hold it. Read "
                "the training table in its true encoding, and train again."
            )
