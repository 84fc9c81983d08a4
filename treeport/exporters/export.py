"""The result of an export, and the header line that lets `verify` run it from disk."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from treeport.errors import InputError
from treeport.files import PathLike, write_files
from treeport.ir import Program, Scorer

_MARKER = "treeport-settings: "
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
# Anything else could end a comment, or start a placeholder, in some language.
_UNSAFE_IN_STRING = re.compile(r"\\u[0-9a-f]{4}|\\.|[^A-Za-z0-9 _.,()+]")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Export:
    """Generated code or rules. `str(export)` is the main file's text."""

    target: ClassVar[str]
    text: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What a runtime needs to know: the content of the header's settings line."""
    model: Scorer | None = None
    """None if the export was read from a file."""
    original: object | None = None
    """The estimator that the export was made from, for `verify`."""
    notes: tuple[str, ...] = ()
    """Sentences for the user, such as a table's size or an option's measured loss."""
    read_from: tuple[Path, ...] = ()
    """Its files, if it was read from disk."""

    def __post_init__(self) -> None:
        # A program's note says what its inputs must be, and where it is not exact.
        note = self.model.origin.note if isinstance(self.model, Program) else ""
        if note and note not in self.notes:
            object.__setattr__(self, "notes", (*self.notes, note))

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<treeport {self.target} export of {len(self.text):,} characters>"

    def files(self, path: Path) -> dict[Path, bytes]:
        """The content of each file that `save(path)` writes."""
        return {path: self.text.encode()}

    def save(self, path: PathLike) -> None:
        """Write the export. If that fails, any old file stays whole."""
        write_files(self.files(Path(path)))


def model_settings(model: Scorer) -> dict[str, Any]:
    """What every header says of the model, so that `verify` reads the source in the same way."""
    settings: dict[str, Any] = {}
    if isinstance(model, Program) and model.has_offset:
        settings["offset"] = model.feature_names[-1]
    if isinstance(model, Program) and model.output_options is not None:
        settings["with_outputs"] = json.loads(json.dumps(model.output_options.as_json()))
    return settings


def settings_line(settings: Mapping[str, Any]) -> str:
    """One line of ASCII that is safe inside a comment of any target. It must hold "target"."""

    def escape(match: re.Match[str]) -> str:
        text = match[0]
        if text.startswith("\\u"):
            return text
        character = json.loads(f'"{text}"')
        return f"\\u{ord(character):04x}"

    def escape_string(match: re.Match[str]) -> str:
        return '"' + _UNSAFE_IN_STRING.sub(escape, match[1]) + '"'

    # The indent puts a space between brackets, so that no "{{" or "}}" appears.
    spread = json.dumps(dict(settings), indent=0).replace("\n", " ")
    return _MARKER + _JSON_STRING.sub(escape_string, spread)


def read_settings(text: str) -> dict[str, Any] | None:
    """The settings in an export's header, or None if it has no such line."""
    found = re.search(rf"^\W*{_MARKER}(?=\{{)", text, re.MULTILINE)
    if found is None:
        return None
    try:
        settings: dict[str, Any] = json.JSONDecoder().raw_decode(text, found.end())[0]
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"The export's treeport-settings line is damaged ({error}). Export the model again."
        ) from error
    return settings
