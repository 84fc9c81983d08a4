"""`treeport predict`."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import click
import numpy as np

import treeport
from treeport.api.explain import Sentences
from treeport.api.model import Model
from treeport.api.outputs import class_named
from treeport.arrays import Array
from treeport.cli.flags import FILE, outputs
from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.output import output_flag, print_message, refuse_overwriting
from treeport.cli.sections import SectionedCommand
from treeport.errors import EngineError, InputError
from treeport.exporters.rules.choices import LANGUAGES
from treeport.files import replacing
from treeport.ir import Rows, Scorer
from treeport.ir.program import explained_splits
from treeport.progress import track
from treeport.tables.files import read_batches
from treeport.tables.table import Table
from treeport.tables.writing import is_parquet, write_batches

# About the work that the plain predictor does in the time that a C build takes.
_TREE_VISITS_WORTH_COMPILING = 5_000_000


@click.command(
    cls=SectionedCommand,
    short_help="Score the rows of a table with a model.",
    sections={"Extra outputs": outputs.FLAGS},
)
@model_flags
@click.argument("rows_path", metavar="DATA", type=FILE, required=False)
@output_flag("Where to write: .csv, .tsv or .parquet. [default: CSV on standard output]")
@click.option("--probabilities", is_flag=True, help="Add a proba_<label> column per class.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column. Repeatable.")
@click.option("--explain", is_flag=True, help="Add a column with the reasons, in a sentence.")
@click.option(
    "--language",
    type=click.Choice(LANGUAGES),
    help="With --explain: English or Chinese. [default: en]",
)
def command(
    model_file: ModelFile,
    rows_path: Path | None,
    output: Path | None,
    probabilities: bool,
    keep: tuple[str, ...],
    explain: bool,
    language: str | None,
    **flags: Any,
) -> None:
    """Score the rows of DATA with MODEL, and write a `prediction` column.

    DATA is a CSV, TSV, xlsx or Parquet file of any length: it is read a batch at a time.

    \b
    treeport predict model.txt customers.csv --keep id --probabilities -o scores.csv
    treeport predict model.txt applicants.csv --positive-class 1 --reasons 4 --bands A=0.05,B=1
    """
    if rows_path is None:
        raise InputError(
            "Name the rows to score after the model, as in: treeport predict model.txt rows.csv. "
            "--data only gives sample rows for reading the model."
        )
    refuse_overwriting([output], [*model_file.inputs, rows_path, flags["background"]])
    if language and not explain:
        raise InputError("--language is for the sentences of --explain. Add --explain.")
    label, asked = flags["positive_class"], outputs.pop_given(flags)
    if label is not None and not (asked or explain):
        raise InputError(
            "--positive-class says which class the reasons are for. Add --explain or --reasons 4."
        )
    model = outputs.with_flagged_outputs(model_file, model_file.open().model, asked)
    if probabilities:
        model.require_classifier()
    keywords = model_file.table_keywords(model)
    # A column that is only copied needs no type, and "1,234" in it no decimal mark.
    keywords["text_columns"] |= {name: () for name in keep if name not in model.feature_names}
    tables = track(read_batches(rows_path, **keywords), "Scoring")
    suffix = "" if output is None else output.suffix
    sentences = None
    if explain:
        sentences = Sentences(model, language or "en", class_named(model, model, label))
    batches = _scored(model, tables, keep, probabilities, sentences, keeps_types=is_parquet(suffix))
    with nullcontext(sys.stdout.buffer) if output is None else replacing(output) as stream:
        write_batches(stream, batches, suffix)
    if output is not None:
        print_message(f"Wrote {output}")


def _scored(
    model: Scorer,
    tables: Iterable[Table],
    keep: Sequence[str],
    probabilities: bool,
    sentences: Callable[[Rows], list[str]] | None,
    *,
    keeps_types: bool,
) -> Iterator[dict[str, Array]]:
    scorer: Any = Model(model)
    # Contributions visit every split, where a prediction visits one leaf of each tree.
    per_row = sum(len(forest.trees) for forest in model.forests) + explained_splits(model)
    visits = 0
    for table in tables:
        rows = model.read(table)
        before, visits = visits, visits + len(rows) * per_row
        if before <= _TREE_VISITS_WORTH_COMPILING < visits:
            with suppress(EngineError):  # Without a compiler, prediction is only slower.
                scorer = treeport.compile(model)
        columns = _answers(model, scorer, rows, probabilities)
        if sentences is not None:
            columns["explanation"] = np.array(sentences(rows), object)
        if clash := set(keep) & set(columns):
            raise InputError(f'Cannot keep "{clash.pop()}": an output has that name. Rename it.')
        kept = (table.typed_column(n) if keeps_types else table.text_column(n) for n in keep)
        yield dict(zip(keep, kept, strict=True)) | columns


def _answers(model: Scorer, scorer: Any, rows: Rows, probabilities: bool) -> dict[str, Array]:
    if model.extra_names:
        unwanted = () if probabilities else model.probability_names
        return {name: own for name, own in scorer.outputs(rows).items() if name not in unwanted}
    predictions = scorer.predict(rows).reshape(len(rows), len(model.targets))
    columns = dict(zip(model.prediction_names, predictions.T, strict=True))
    if probabilities:
        columns |= zip(model.probability_names, scorer.predict_proba(rows).T, strict=True)
    return columns
