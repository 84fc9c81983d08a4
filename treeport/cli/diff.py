"""`treeport diff`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from treeport.api.compare import compare
from treeport.api.model import Model
from treeport.cli.flags import FILE, rules
from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.outcomes import labelled_rows
from treeport.cli.output import output_flag, print_message, print_result, refuse_overwriting
from treeport.cli.sections import SectionedCommand
from treeport.errors import InputError
from treeport.exporters.rules.briefs import brief_format


@click.command(
    cls=SectionedCommand,
    short_help="Say what changed between two models, and for which rows.",
    sections={"What is printed": rules.flags_named("language", "title", "data_name")},
)
@model_flags
@click.argument("new_path", metavar="NEW", type=FILE)
@click.option("--target", metavar="COLUMN", help="The column of --data with the true outcomes.")
@click.option(
    "--positive-class",
    metavar="LABEL",
    help="The class whose probability is compared. "
    "[default: of two classes, the rarer if they are unbalanced, or else the second]",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="NUMBER",
    help="For regression: a value counts as changed if it moves by more than this. "
    "[default: a quarter of the standard deviation of the old values]",
)
@click.option(
    "--max-rules",
    type=click.IntRange(min=1),
    default=8,
    metavar="N",
    help="Describe the changed rows in at most N rules. [default: 8]",
)
@output_flag("Where to write: .txt, .md, .html or .json. [default: standard output]")
def command(
    model_file: ModelFile,
    new_path: Path,
    target: str | None,
    output: Path | None,
    language: str | None,
    title: str | None,
    data_name: str | None,
    **keywords: Any,
) -> None:
    """Say what changed between two models on the rows of --data, and for which rows.

    --data is required. The flags for reading a model apply to both models. The exit status is 1
    if any label or score differs.

    \b
    treeport diff old.txt new.txt --data rows.csv
    treeport diff old.txt new.txt --data rows.csv --target default -o change.html
    """
    if model_file.data is None:
        raise InputError("Two models are compared on rows. Name a table of them with --data.")
    files = [model_file, replace(model_file, path=new_path)]
    refuse_overwriting([output], [path for file in files for path in file.inputs])
    if output is not None:
        brief_format(output)  # Fail before the slow work.
    opened = [file.open() for file in files]
    data, target = labelled_rows(model_file, [own.model for own in opened], target)
    old, new = (Model(own.model, former_classes=own.former_classes) for own in opened)
    change = compare(old, new, data=data, target=target, **keywords)
    words: dict[str, Any] = {
        "language": language or "en",
        "title": title,
        "data_name": data_name or model_file.data.name,
    }
    if output is None:
        print_result(change._text("text", **words))
    else:
        change.save(output, **words)
        print_message(f"Wrote {output}")
    click.get_current_context().exit(int(change._comparison.has_any_difference))


# `model_flags` calls the first argument MODEL.
next(argument for argument in command.params if argument.name == "path").metavar = "OLD"
