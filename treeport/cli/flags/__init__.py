"""Groups of flags. Each flag is named as its keyword in the Python API."""

from pathlib import Path

import click

FILE = click.Path(path_type=Path)


def split_names(_context: object, _option: object, given: str | None) -> list[str] | None:
    return None if given is None else [name.strip() for name in given.split(",")]
