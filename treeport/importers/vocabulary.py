"""Category values for boosters that store only codes or hashes."""

from collections.abc import Sequence
from typing import Any

from treeport.errors import InputError
from treeport.importers.options import ImportOptions
from treeport.tables.table import Column


def sample_columns(names: Sequence[str], options: ImportOptions) -> list[Column] | None:
    """The columns of `data=` for these features. Boosters themselves read a frame by position."""
    return None if options.data is None else options.data.select(names, by_position_too=True)


def check_covers_codes(name: str, categories: Sequence[Any], code_count: int) -> None:
    if len(categories) < code_count:
        raise InputError(
            f'The model tests code {code_count - 1} of "{name}", but only {len(categories)} '
            "categories were given for it. List all that it had in training, in code order."
        )
