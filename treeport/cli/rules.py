"""`treeport rules`."""

from pathlib import Path
from typing import Any

import click

from treeport.api.rules import extract_rules, format_of_path, to_rules
from treeport.api.sources import import_model
from treeport.cli.flags import FILE
from treeport.cli.flags.rules import FLAGS
from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.outcomes import rules_keywords
from treeport.cli.output import (
    deliver,
    names_a_model_file,
    output_flag,
    print_message,
    refuse_overwriting,
)
from treeport.cli.sections import SectionedCommand
from treeport.errors import InputError
from treeport.ir.file import save_model


@click.command(
    cls=SectionedCommand,
    short_help="Print a model as rules for people to read.",
    sections={"What is printed": FLAGS},
)
@click.option(
    "--max-rules",
    type=click.IntRange(min=1),
    metavar="N",
    help="Summarise the model in at most N ordered rules, fitted to its answers on --data.",
)
@click.option(
    "--segments",
    is_flag=True,
    help="With --max-rules: summarise the probability of --positive-class, from the highest down.",
)
@output_flag(
    "Where to write. Its suffix picks the format: .txt, .md, .html, .csv, .xlsx, .json, .dot, "
    ".svg or .mmd. With *.treeport.json, a summary is saved as a model. [default: standard output]"
)
@click.option(
    "--templates",
    type=FILE,
    metavar="FOLDER",
    help="A folder of templates that override the built-in ones.",
)
@model_flags
def command(
    model_file: ModelFile,
    max_rules: int | None,
    segments: bool,
    output: Path | None,
    **flags: Any,
) -> None:
    """Print MODEL as rules for people to read, with the evidence for each.

    Each leaf is one rule, so an ensemble has thousands. For a summary that people can read, add
    --max-rules and --data. To show how often each rule is right, add --data and --target.

    \b
    treeport rules tree.treeport.json
    treeport rules tree.treeport.json --data rows.csv --target churned -o report.html
    treeport rules booster.txt --data rows.csv --max-rules 12
    """
    refuse_overwriting([output], model_file.inputs)
    given = {name: value for name, value in flags.items() if value is not None}
    if output is not None and names_a_model_file(output):
        _save_summary(model_file, output, max_rules, segments, **given)
        return
    if output is not None and "format" not in given:
        given["format"] = format_of_path(output)
    if output is None and given.get("format") == "xlsx":
        raise InputError("A workbook is not text. Name a file for it, as in: -o rules.xlsx")
    model = model_file.open().model
    given = rules_keywords(model_file, model, given)
    if max_rules is None and not segments:
        export = to_rules(model, **given)
    else:
        fitting = {key: given.pop(key, None) for key in ("data", "target", "positive_class")}
        rules = extract_rules(model, max_rules=max_rules, segments=segments, **fitting)
        export = to_rules(rules, **given)
    deliver(export, output, model_file.inputs)


def _save_summary(
    model_file: ModelFile, output: Path, max_rules: int | None, segments: bool, **flags: Any
) -> None:
    positive_class = flags.pop("positive_class", None)
    if max_rules is None or any(flags.values()):
        raise InputError(
            f"{output} would be a model, not printed rules. To save a summary as one, give "
            "--max-rules and no flag about what is printed. For rules as JSON, use -o rules.json."
        )
    model = model_file.open().model
    rules = extract_rules(
        model,
        data=model_file.rows(model),
        max_rules=max_rules,
        positive_class=positive_class,
        segments=segments,
    )
    summary = import_model(rules)
    save_model(summary, output)
    print_message(f"Wrote {output}\n{summary.origin.note}".strip())
