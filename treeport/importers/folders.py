"""Errors that name the file at fault, which matters most for a model saved as a folder."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treeport.errors import InvalidModelError, TreeportError, UnsupportedError

# What a parser raises on a field that is absent, or of the wrong type or size.
DAMAGE = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, struct.error)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Prefix any error's message with this path, unless an inner block already added one."""
    try:
        try:
            yield
        except TreeportError:
            raise
        except (*DAMAGE, RecursionError) as error:
            raise damaged(error) from error
    except TreeportError as error:
        if not hasattr(error, "names_its_file"):
            error.args = (f"{path}: {error}",)
            naming_its_file(error)
        raise


def naming_its_file(error: TreeportError) -> TreeportError:
    """Mark an error whose message has its file's name, so that `naming_file` adds no other."""
    vars(error)["names_its_file"] = True
    return error


def damaged(error: Exception) -> InvalidModelError:
    reason = " ".join(str(error).split())[:200]
    return InvalidModelError(
        f"The file is damaged or cut short ({type(error).__name__}: {reason}). "
        "Copy or save it again."
    )


def absent(path: Path) -> TreeportError:
    message = f"{path} is missing. Copy the model's whole folder again, or save it again."
    return naming_its_file(InvalidModelError(message))


def inside(folder: Path, relative: str) -> Path:
    """A file or folder that the model's own metadata names. It must exist, within `folder`."""
    path = folder / relative
    try:
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InvalidModelError(
                f'The path "{relative}" leads outside the model\'s folder, so it is not read. '
                "Save the model again, or copy the folder with its links followed."
            )
        if path.exists():
            return path
    except (OSError, RuntimeError) as error:  # A name that is too long, or a loop of links.
        raise damaged(error) from error
    raise absent(path)


def check_version(library: str, version: str, newest_major: int, advice: str) -> None:
    if (found := re.match(r"\d{1,9}", version)) is None:
        raise damaged(ValueError(f"{version!r} is not a version of {library}"))
    if int(found[0]) > newest_major:
        raise UnsupportedError(
            f"It was saved by {library} {version}, which is newer than treeport reads "
            f"({library} {newest_major}). Update treeport, or {advice}."
        )
