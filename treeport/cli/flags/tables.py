"""The flags of every command that reads a table file."""

import functools
from collections.abc import Callable
from typing import Any

import click

from treeport.cli.flags import split_names
from treeport.errors import InputError
from treeport.tables.table import Table, loosely

ENDS = {"first": 0, "last": -1}
"""Words that --target accepts in place of a column's name."""
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

_FLAGS = {
    "encoding": click.option(
        "--encoding",
        metavar="NAME",
        help="The table's text encoding, such as gbk. [default: utf-8]",
    ),
    "separator": click.option(
        "--separator",
        metavar="CHARACTER",
        callback=lambda _context, _option, given: _SEPARATOR_NAMES.get(given, given),
        help="The character between cells, or the word tab or space. [default: detected]",
    ),
    "decimal": click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark. [default: detected]"
    ),
    "header": click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns. [default: detected]",
    ),
    "skip_rows": click.option(
        "--skip-rows",
        type=click.IntRange(min=0),
        metavar="N",
        help="The number of lines above the table. [default: detected]",
    ),
    "column_names": click.option(
        "--column-names",
        metavar="A,B,...",
        callback=split_names,
        help="Names for the table's columns.",
    ),
    "missing": click.option(
        "--missing",
        metavar="TEXT",
        multiple=True,
        help="How the table spells a missing value, in place of NA, ? and the like. Repeatable.",
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read."),
}


def table_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass those given as `table_options`: keywords for `read_table`."""

    @functools.wraps(command)
    def gather(*arguments: Any, **keywords: Any) -> Any:
        flags = {name: keywords.pop(name) for name in _FLAGS}
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        return command(*arguments, table_options=given, **keywords)

    decorated: Callable[..., Any] = gather
    for flag in reversed(_FLAGS.values()):
        decorated = flag(decorated)
    return decorated


def target_name(table: Table, target: str) -> str:
    """The column that --target means."""
    if target in ENDS and target not in table.names:
        return table.names[ENDS[target]]
    if len(table.names) == 1 and loosely(target) != loosely(table.names[0]):
        raise InputError(
            f'The table has no column "{target}": it was read as one column, "{table.names[0]}". '
            "If there are more, name the separator, as in: --separator space"
        )
    if not table.has_names and target not in table.names:
        raise InputError(
            f'The table seems to have no header, so it has no column "{target}". Its columns are '
            f"x0 to {table.names[-1]}. Give one of those, or --target last, or name them with "
            "--column-names. If the first row is a header, add --header."
        )
    return table.column(target).name
