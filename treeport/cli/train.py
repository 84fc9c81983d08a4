"""`treeport train`."""

from pathlib import Path
from typing import Any

import click

from treeport.api.sources import import_options
from treeport.cli.flags import FILE, rules, split_names
from treeport.cli.flags.tables import ENDS, table_flags, target_name
from treeport.cli.flags.training import FLAGS
from treeport.cli.output import output_flag, print_result, refuse_overwriting
from treeport.cli.sections import SectionedCommand
from treeport.cli.training.learner import CLASSIFIERS, choose_learner
from treeport.cli.training.results import Destination
from treeport.cli.training.rows import is_whole, training_columns, validation_rows
from treeport.errors import InputError
from treeport.ir import Forest
from treeport.learn import algorithms
from treeport.learn.examples import Examples
from treeport.learn.split_log import format_split_log
from treeport.learn.suspects import integer_category_warnings, warn_each
from treeport.rules.findings import Measured
from treeport.tables.files import read_table
from treeport.tables.table import Column

_WORDING_FLAGS = ("language", "positive_class", "title", "data_name")


@click.command(
    cls=SectionedCommand,
    short_help="Learn a decision tree from a table.",
    sections={"Growing and pruning": FLAGS, "Rules": rules.flags_named(*_WORDING_FLAGS)},
)
@click.argument("data", type=FILE)
@click.option(
    "--target", required=True, metavar="COLUMN", help='The column to predict, or "last" or "first".'
)
@click.option(
    "--algorithm",
    type=click.Choice(list(CLASSIFIERS), case_sensitive=False),
    help="How the tree is grown. [default: c45 for classes, cart for amounts]",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether a numeric target holds classes or amounts. [default: detected]",
)
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable.")
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="A numeric column that holds categories. Repeatable. [default: for id3, all integers]",
)
@click.option("--weight", metavar="COLUMN", help="A column of sample weights.")
@click.option("--show-gains", is_flag=True, help="Print each candidate split's score.")
@click.option(
    "--folds",
    type=click.IntRange(min=0),
    default=10,
    metavar="N",
    help="The folds of the cross-validated score, or 0 to skip it. [default: 10]",
)
@output_flag(
    "Save the model (*.treeport.json), or rules or code, as the suffix says. "
    "[default: print the rules]"
)
@click.option(
    "--dialect", metavar="NAME", help="With -o FILE.sql: the database, such as postgres or sqlite."
)
@click.option(
    "--table",
    "sql_table",
    metavar="[SCHEMA.]NAME",
    help="With -o FILE.sql: the table to score. Without it, the SQL is a bare expression.",
)
@click.option(
    "--class-names",
    metavar="A,B,...",
    callback=split_names,
    help="Names for the classes, in the order of their sorted labels.",
)
@table_flags
def command(
    data: Path,
    target: str,
    algorithm: str | None,
    task: str | None,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    weight: str | None,
    show_gains: bool,
    folds: int,
    output: Path | None,
    dialect: str | None,
    sql_table: str | None,
    class_names: list[str] | None,
    validation: Path | None,
    table_options: dict[str, Any],
    **options: Any,
) -> None:
    """Learn a decision tree from DATA, a CSV, TSV, xlsx or Parquet file.

    \b
    treeport train weather.csv --target play
    treeport train weather.csv --target play --algorithm id3 --show-gains
    treeport train titanic.xlsx --target Survived --drop Name -o titanic.treeport.json
    """
    refuse_overwriting([output], [data, validation])
    if folds == 1:
        raise InputError("Cross-validation needs at least 2 folds. Give --folds 0 to skip it.")
    sql = {"dialect": dialect, "table": sql_table}
    words = {name: options.pop(name) for name in _WORDING_FLAGS}
    destination = Destination(output, _given(sql), _given(words))
    # "first" and "last" are not column names, so they must not help to find the header.
    named = [name for name in (target, *drop, *categorical) if name not in ENDS]
    table_options = {"reads_amounts": True, **table_options}
    table = read_table(data, expected_columns=named, **table_options)
    inputs, answers, weights = training_columns(table, target_name(table, target), weight, drop)
    learner = choose_learner(algorithm, task, answers, options)
    if categorical:
        names = [table.column(name).name for name in categorical]
        learner.categorical_features = [name for name in names if name in inputs.names]
    if not learner._is_regression and not is_whole(answers):
        answers = Column(answers.name, answers.texts())
    examples = algorithms.prepare(learner, inputs, answers, weights)
    if learner._integers_are_categories and not categorical:
        warn_each(integer_category_warnings(examples))
    held_out = None
    if validation is not None:
        held_out = validation_rows(validation, examples, table, table_options)

    def print_split_log(*work: Any) -> None:
        print_result(format_split_log(*work) + "\n")

    model = algorithms.learn(learner, examples, held_out, print_split_log if show_gains else None)
    former = model.targets[0].classes or ()
    named_model = import_options(None, class_names, None, None, None).finish(model)
    assert isinstance(named_model, Forest)
    destination.write(
        named_model,
        former,
        inputs,
        [data, validation],
        lambda: _cross_validated(learner, examples, folds, held_out),
    )


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _cross_validated(
    learner: algorithms.Algorithm, examples: Examples, folds: int, held_out: Examples | None
) -> Measured | None:
    if folds and len(examples) < 2:
        print_result("There are too few rows for a cross-validated score.")
    if (folds := min(folds, len(examples))) < 2:
        return None
    scores = algorithms.cross_validate(learner, examples, folds, held_out)
    return Measured("cross_validated", scores, folds)
