"""The flags of `treeport export --to sql`."""

import click

from treeport.exporters.sql.dialects import DIALECTS

NEEDS_DIALECT = (
    "Add --dialect with your database, as in: --dialect postgres. There is no default, because SQL "
    "for one engine can give wrong scores on another, with no error. "
    f"The dialects are {', '.join(DIALECTS)}. To try one without a server, use sqlite."
)


def _mapping(_: click.Context, flag: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    # A feature's name may hold "=", as one-hot names do. A column's or a type's seldom does.
    split = [pair.rpartition("=") for pair in pairs]
    if not all(key and value for key, _, value in split):
        example = "'Age (years)=age'" if flag.name == "columns" else "price=real"
        raise click.BadParameter(f"write {flag.metavar}, as in: {flag.opts[0]} {example}")
    return {key: value for key, _, value in split}


FLAGS = [
    click.Option(
        ["--dialect"],
        type=click.Choice(list(DIALECTS)),
        help="The database. It is required, unless --connect names one. For MariaDB, use mysql.",
    ),
    click.Option(
        ["--table"],
        metavar="[SCHEMA.]NAME",
        help="The table to score. Without it, the export is a bare expression.",
    ),
    click.Option(
        ["--keep"], multiple=True, metavar="COLUMN", help="A column to pass through. Repeatable."
    ),
    click.Option(["--probabilities"], is_flag=True, help="Add a proba_<label> column per class."),
    click.Option(
        ["--column", "columns"],
        multiple=True,
        callback=_mapping,
        metavar="FEATURE=COLUMN",
        help="Read a feature from a column of another name. Repeatable.",
    ),
    click.Option(
        ["--column-type", "--column-types", "column_types"],
        multiple=True,
        callback=_mapping,
        metavar="COLUMN=TYPE",
        help="A column's SQL type, such as price=real. Repeatable.",
    ),
    click.Option(
        ["--output-name"], metavar="NAME", help="The prediction's column. [default: prediction]"
    ),
    click.Option(["--rule-ids"], is_flag=True, help="Add the id of the rule that each row meets."),
    click.Option(["--view"], metavar="[SCHEMA.]NAME", help="Wrap the SELECT in CREATE VIEW."),
    click.Option(["--replace"], is_flag=True, help="Replace the view, if it exists."),
    click.Option(
        ["--dbt"], is_flag=True, help="Write a dbt model, which reads the table through ref()."
    ),
]
