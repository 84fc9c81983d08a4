"""`treeport train`."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import treeport
from treeport.api.rules import format_of_path, to_rules
from treeport.api.ruleset import RuleSet
from treeport.cli.common import FILE, deliver, output_flag, print_result, refuse_overwriting, tell
from treeport.cli.flags.tables import ENDS, table_flags, target_name
from treeport.cli.flags.training import FLAGS
from treeport.cli.sections import SectionedCommand
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.exporters.rules.choices import LANGUAGES
from treeport.ir import Forest
from treeport.learn import algorithms
from treeport.learn.examples import Examples
from treeport.learn.scoring import cross_validate
from treeport.learn.suspects import amounts_as_categories, suspicions, warn_of
from treeport.learn.working import show_working
from treeport.rules.findings import Findings
from treeport.runtimes.registry import target_of_suffix
from treeport.tables.files import read_table
from treeport.tables.table import Column, Table

_CLASSIFIERS: dict[str, type[algorithms.Algorithm]] = {
    "id3": algorithms.ID3,
    "c45": algorithms.C45,
    "cart": algorithms.CART,
}
# A target of whole numbers with more values than this is an amount, unless --task says otherwise.
_MOST_NUMBERED_CLASSES = 20
_MOST_LEAVES_AT_A_GLANCE = 30
_LEAST_ROWS_PER_LEAF = 5


@click.command(cls=SectionedCommand, sections={"Growing and pruning": FLAGS})
@click.argument("data", type=FILE)
@click.option(
    "--target", required=True, metavar="COLUMN", help='The column to predict, or "last" or "first".'
)
@click.option(
    "--algorithm",
    type=click.Choice(list(_CLASSIFIERS), case_sensitive=False),
    help="[default: c45 for classes, cart for amounts]",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="Whether a numeric target holds classes or amounts. [default: told from its values]",
)
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column to leave out. Repeatable.")
@click.option(
    "--categorical",
    metavar="COLUMN",
    multiple=True,
    help="A numeric column that holds categories. Repeatable. [default: for id3, all integers]",
)
@click.option("--weight", metavar="COLUMN", help="A column of sample weights.")
@click.option("--show-gains", is_flag=True, help="Print each candidate's score at each node.")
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
@click.option("--dialect", metavar="NAME", help="With -o FILE.sql: the SQL dialect.")
@click.option(
    "--table",
    "sql_table",
    metavar="[SCHEMA.]NAME",
    help="With -o FILE.sql: the table to score. Without it, the SQL is a bare expression.",
)
@click.option(
    "--language", type=click.Choice(LANGUAGES), help="The language of the rules. [default: en]"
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
    language: str | None,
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
    exporter = _exporter(output, dialect, sql_table, language)
    # Among values, "first" is no sign of a header.
    named = [name for name in (target, *drop, *categorical) if name not in ENDS]
    table_options = {"reads_amounts": True, **table_options}
    table = read_table(data, expected_columns=named, **table_options)
    inputs, answers, weights = _columns(table, target_name(table, target), weight, drop)
    learner = _learner(algorithm, task, answers, options)
    if categorical:
        names = [table.column(name).name for name in categorical]
        learner.categorical_features = [name for name in names if name in inputs.names]
    if not learner._is_regression and not _is_whole(answers):
        answers = Column(answers.name, answers.texts())
    examples = algorithms.prepare(learner, inputs, answers, weights)
    if learner._integers_are_categories and not categorical:
        warn_of(amounts_as_categories(examples))
    held_out = None
    if validation is not None:
        held_out = _validation_rows(validation, examples, table, table_options)

    def print_working(*work: Any) -> None:
        print_result(show_working(*work) + "\n")

    model = algorithms.learn(learner, examples, held_out, print_working if show_gains else None)
    if exporter is not None:
        deliver(exporter(model, inputs), output, [data, validation])
    elif output is not None:
        model.save(output)
        tell(f"Wrote {output}")
    _advise_on_size(model, len(examples))
    if folds:
        print_result("\n" * (output is None) + _score_line(learner, examples, folds, held_out))


def _exporter(
    output: Path | None, dialect: str | None, sql_table: str | None, language: str | None
) -> Callable[[Forest, Table], Export] | None:
    """What makes the output, or None if that is the model itself."""
    target = "rules" if output is None else target_of_suffix(output)
    is_model = output is not None and output.name.lower().removesuffix(".gz").endswith(".json")
    if (target == "sql") != (dialect is not None):
        raise InputError("Give -o FILE.sql and --dialect together, as in: --dialect postgres")
    if sql_table is not None and target != "sql":
        raise InputError("--table names the table that SQL scores. Add -o FILE.sql and --dialect.")
    if language is not None and (is_model or target != "rules"):
        raise InputError(f"--language is that of rules, but {output} holds none. Leave it out.")
    if is_model:
        return None
    if target is None:
        raise InputError(
            f"The name {output} does not tell what to write. End it in .treeport.json for the "
            "model, in .txt, .md or .html for rules, or in .sql, .py, .c or .onnx."
        )
    if target != "rules":
        keywords = {"dialect": dialect, "table": sql_table} if target == "sql" else {}
        return lambda model, _: getattr(treeport, f"to_{target}")(model, **keywords)
    layout = "text" if output is None else format_of_path(output)

    def rules(model: Forest, inputs: Table) -> Export:
        findings = Findings.of_training(model, model.read(inputs))
        return to_rules(RuleSet(findings), format=layout, language=language or "en")

    return rules


def _columns(
    table: Table, target: str, weight: str | None, drop: Sequence[str]
) -> tuple[Table, Column, Column | None]:
    """The inputs, the target and the weights, for the rows that have a target."""
    others = [target, *drop, *([] if weight is None else [weight])]
    unused = {position for name in others for position in table.positions([name])}
    if len(unused) == len(table.names):
        raise InputError(
            f"No column is left to learn from: the table has only {', '.join(table.names)}. "
            "Drop fewer, or set --separator if the columns were not told apart."
        )
    has_names, table = table.has_names, _with_answers(table, target)
    columns = [table.column_at(k) for k in range(len(table.names)) if k not in unused]
    answers = table.column(target)
    checked = [*columns, answers] if answers.holds_text else columns
    warn_of(message for column in checked for message in suspicions(column))
    weights = None if weight is None else table.column(weight)
    return Table(columns, has_names=has_names), answers, weights


def _with_answers(table: Table, target: str) -> Table:
    values = table.column(target).values.tolist()
    has_answer = np.array([value is not None and value == value for value in values], dtype=bool)
    if has_answer.all():
        return table
    tell(f'Left out {(~has_answer).sum():,} of {len(table):,} rows, which lack "{target}".')
    columns = [dataclasses.replace(c, values=c.values[has_answer]) for c in table.columns()]
    for position, column in enumerate(columns):
        # Only the gaps made these floats.
        if column.name == target and column.values.dtype.kind == "f" and _is_whole(column):
            columns[position] = Column(target, column.values.astype(np.int64))
    return Table(columns)


def _is_whole(column: Column) -> bool:
    values = column.values
    return values.dtype.kind != "f" or bool(
        ((abs(values) < 2**53) & (values == np.trunc(values))).all()
    )


def _learner(
    name: str | None, task: str | None, answers: Column, options: dict[str, Any]
) -> algorithms.Algorithm:
    is_regression = task == "regression"
    if task is None and answers.values.dtype.kind in "iuf":
        is_many = len(np.unique(answers.values)) > _MOST_NUMBERED_CLASSES
        is_regression = not _is_whole(answers) or (is_many and name in (None, "cart"))
    if is_regression and answers.holds_text:
        raise InputError(
            f'Regression predicts amounts, but "{answers.name}" holds text. '
            "Leave out --task if it holds classes, or correct the values that are not numbers."
        )
    if is_regression and name not in (None, "cart"):
        raise InputError(
            f'{name} predicts classes, but "{answers.name}" holds amounts. '
            "Use --algorithm cart, or --task classification if they are classes after all."
        )
    kind = algorithms.RegressionCART if is_regression else _CLASSIFIERS[name or "c45"]
    given = {option: value for option, value in options.items() if value is not None}
    known = {field.name for field in dataclasses.fields(kind)}
    for flag in FLAGS:
        if flag.name in given and flag.name not in known:
            raise InputError(
                f"{flag.opts[0]} does not apply to {kind._name}. "
                "Leave it out, or choose another --algorithm."
            )
    if given.get("pruning") == "none":
        given["pruning"] = None
    return kind(**given)


def _validation_rows(
    path: Path, examples: Examples, training: Table, table_options: dict[str, Any]
) -> Examples:
    features, target = examples.features, examples.target.name or ""
    texts: dict[str, Any] = {f.name: f.categories for f in features if f.is_text}
    if isinstance((examples.target.classes or [0])[0], str):
        texts[target] = examples.target.classes
    table = read_table(path, expected_columns=training.names, text_columns=texts, **table_options)
    table = _with_answers(Table(table.columns()), table.column(target).name)
    return examples.like(table, table.column(target))


def _advise_on_size(model: Forest, row_count: int) -> None:
    leaf_count = len(model.trees[0].leaves)
    if leaf_count > max(_MOST_LEAVES_AT_A_GLANCE, row_count / _LEAST_ROWS_PER_LEAF):
        tell(
            f"The tree has {leaf_count:,} leaves for {row_count:,} rows, so it may have memorised "
            "them. For a smaller one, try --max-depth 4 or --min-samples-leaf 10."
        )


def _score_line(
    learner: algorithms.Algorithm, examples: Examples, folds: int, held_out: Examples | None
) -> str:
    if len(examples) < 2:
        return "There are too few rows for a cross-validated score."
    score = cross_validate(learner, examples, folds, held_out)
    where = f"{score.folds} folds of {len(examples):,} rows"
    if not examples.class_count:
        return f"Cross-validated R²: {score.value:.3f} ({where})"
    return (
        f"Cross-validated accuracy: {score.value:.1%} "
        f"({where}; always guessing the commonest class gives {score.baseline:.1%})"
    )
