"""`treeport export`."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import treeport
from treeport.cli.flags import FILE, code, outputs, rules, sql
from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.outcomes import labelled_rows, rules_keywords
from treeport.cli.output import (
    deliver,
    keywords_of_path,
    names_a_model_file,
    output_flag,
    print_message,
    refuse_overwriting,
)
from treeport.cli.sections import SectionedCommand
from treeport.cli.verify import check, engine_flags
from treeport.errors import InputError
from treeport.ir.file import save_model
from treeport.ir.input_types import INPUT_TYPES
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import TARGETS, target_of_suffix

_TARGET_OF_FLAG = {
    "dialect": "sql",
    "table": "sql",
    "form": "c",
    "layout": "c",
    "device": "c",
    "format": "rules",
}


@click.command(
    cls=SectionedCommand,
    short_help="Write a model as SQL, code, ONNX or rules.",
    sections={
        "Extra outputs": outputs.FLAGS,
        "SQL": sql.FLAGS,
        "Names in code": code.NAME_FLAGS,
        "C": code.C_FLAGS,
        "Rules": rules.FLAGS,
    },
)
@click.option(
    "--to", type=click.Choice(TARGETS), help="The target, if the suffix of -o does not show it."
)
@output_flag("Where to write. Its suffix picks the target. [default: standard output]")
@click.option(
    "--verify", is_flag=True, help="Run the export first, and write it only if it matches."
)
@engine_flags
@click.option(
    "--input-type",
    type=click.Choice(INPUT_TYPES),
    help="For C and ONNX: the type of the inputs. [default: float64]",
)
@click.option(
    "--ml-opset",
    type=int,
    metavar="N",
    help="For ONNX: the version of ai.onnx.ml. Older runtimes need 3 or 1. [default: 5]",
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
    to: str | None,
    output: Path | None,
    verify: bool,
    connect: str | None,
    live_rows: int | None,
    **flags: Any,
) -> None:
    """Write MODEL as Python, SQL, C, Java, JavaScript, Go, C#, Rust, ONNX or rules.

    MODEL is a file from LightGBM, XGBoost, CatBoost, scikit-learn (joblib, pickle or skops),
    ONNX or treeport, a nested dict, or a folder from MLflow or Spark. An output named
    *.treeport.json saves the model itself. For a short summary in rules, see `treeport rules`.

    \b
    treeport export model.txt -o model.py --verify
    treeport export model.json -o score.sql --dialect postgres --table customers --keep id
    treeport export model.txt -o model.py --reasons 4 --points base=600,odds=50,pdo=20
    treeport export forest.joblib --trust-pickle -o forest.c --input-type float32
    """
    refuse_overwriting([output], [*model_file.inputs, flags["background"]])
    context = click.get_current_context()
    given = {
        name: value
        for name, value in flags.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    asked = outputs.pop_given(given)
    if (connect or live_rows) and not verify:
        flag = "--connect says where" if connect else "--live-rows says what"
        raise InputError(f"{flag} to verify. Add --verify.")
    if to is None and output is not None and names_a_model_file(output):
        if given or verify:
            raise InputError("A *.treeport.json file is the model itself. Leave out export flags.")
        save_model(outputs.with_flagged_outputs(model_file, model_file.open().model, asked), output)
        print_message(f"Wrote {output}")
        return
    target = _target(to, output, given)
    exporter = getattr(treeport, f"to_{target}")
    signature = inspect.signature(exporter)
    _check_flags(context, target, signature, given, is_chosen=bool(to or output))
    if target == "sql" and "dialect" not in given:
        given["dialect"] = _dialect_of(connect)
    if asked and target == "rules":
        raise InputError("Rules have no extra outputs. Leave those flags out, or export code.")
    opened = model_file.open()
    opened = replace(opened, model=outputs.with_flagged_outputs(model_file, opened.model, asked))
    if target == "rules":
        given = rules_keywords(model_file, opened.model, _format_keyword(output) | given)
    elif "target" in given:
        given["data"], given["target"] = labelled_rows(model_file, [opened.model], given["target"])
    elif "data" in signature.parameters:
        given["data"] = model_file.rows(opened.model)
    export = exporter(opened.model, **(keywords_of_path(output) | given))
    if verify:
        options = RunOptions(connection=connect, device=given.get("device"), live_rows=live_rows)
        report = check(export, opened, model_file, options)
        print_message(str(report))
        if not report.ok:
            context.exit(1)
    deliver(export, output, model_file.inputs)
    if target == "c" and output is None and given.get("form", "pair") == "pair":
        print_message("That is the .c file alone. -o model.c writes its header too.")


def _target(to: str | None, output: Path | None, given: dict[str, Any]) -> str:
    by_suffix = None if output is None else target_of_suffix(output)
    if to is not None and by_suffix not in (None, "rules", to):
        raise InputError(f"--to {to} does not fit the name {output}. Change one of them.")
    by_flags = next((target for flag, target in _TARGET_OF_FLAG.items() if flag in given), None)
    if target := to or by_suffix or by_flags:
        return target
    if output is None:
        return "python"
    raise InputError(
        f"The name {output} does not show the target. End it in .py, .sql, .c, .java, .mjs, .go, "
        ".cs, .rs, .onnx, .txt, .md or .html, or add --to."
    )


def _check_flags(
    context: click.Context,
    target: str,
    signature: inspect.Signature,
    given: dict[str, Any],
    *,
    is_chosen: bool,
) -> None:
    if "positive_class" in given and target != "rules":
        raise InputError(
            "--positive-class says which class the extra outputs are about. Ask for some, as in "
            "--reasons 4, or leave it out."
        )
    for flag in context.command.params:
        if flag.name in given and flag.name not in signature.parameters:
            fix = "Leave it out." if is_chosen else "Choose the target with --to or -o."
            raise InputError(f"{flag.opts[0]} does not apply to the {target} target. {fix}")


def _dialect_of(connection: str | None) -> str:
    if connection is None:
        raise InputError(sql.NEEDS_DIALECT)
    from treeport.runtimes.sql.urls import parse_url  # Late: only verification needs it.

    return parse_url(connection).dialect


def _format_keyword(output: Path | None) -> dict[str, Any]:
    from treeport.api.rules import format_of_path

    if output is None or target_of_suffix(output) is None:
        return {}
    return {"format": format_of_path(output)}
