"""`treeport verify`."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from treeport.cli.flags import FILE, rules
from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.output import output_flag, print_message, print_result, refuse_overwriting
from treeport.cli.sections import SectionedCommand
from treeport.errors import InputError, TreeportError
from treeport.exporters.export import Export
from treeport.exporters.rules.briefs import brief_format, strict
from treeport.importers.opened import Opened
from treeport.roundtrip.check import check_export
from treeport.roundtrip.report import Report
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import read_export


def engine_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    connect = click.option(
        "--connect",
        metavar="URL",
        help="Verify SQL on this database, such as postgresql://user@host/db. It needs no "
        "write rights, and leaves nothing behind.",
    )
    live_rows = click.option(
        "--live-rows",
        type=click.IntRange(min=1),
        metavar="COUNT",
        help="With --connect: also check this many rows of the real table, or the deployed view.",
    )
    device = click.option(
        "--device",
        metavar="NAME",
        help="For C: the board to emulate: cortex-m0, cortex-m4, riscv32 or atmega328p.",
    )
    return connect(live_rows(device(command)))


@click.command(
    cls=SectionedCommand,
    short_help="Run an export on its real engine, and compare it with its model.",
    sections={"The page of evidence": rules.flags_named("language", "title")},
)
@model_flags
@click.argument("export_path", metavar="EXPORT", type=FILE)
@click.option("--dialect", metavar="NAME", help="The SQL dialect, if the file's header lacks it.")
@engine_flags
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option(
    "--probes",
    type=FILE,
    metavar="FILE",
    help="Also write each row that was checked and the model's answer, as .csv or .json, to test "
    "the code that calls the export.",
)
@output_flag("Also write one page of evidence to sign: .html, .md, .txt or .json.")
def command(
    model_file: ModelFile,
    export_path: Path,
    dialect: str | None,
    connect: str | None,
    live_rows: int | None,
    device: str | None,
    as_json: bool,
    probes: Path | None,
    output: Path | None,
    **words: str | None,
) -> None:
    """Run EXPORT on its real engine, and compare it with MODEL.

    The file is run as it is on disk, so this also shows whether deployed code still matches a
    retrained model. The rows reach every leaf, both sides of every threshold, missing values and
    every category. The exit status is 1 if any row differs.

    \b
    treeport verify model.txt model.c
    treeport verify model.txt model.c -o evidence.html
    treeport verify model.txt score.sql --data customers.csv --connect postgresql://me@host/db
    """
    given = {name: text for name, text in words.items() if text is not None}
    if output is None and given:
        raise InputError(f"--{min(given)} is for the page of evidence. Add -o evidence.html.")
    export = read_export(export_path)
    refuse_overwriting([output, probes], [*model_file.inputs, *export.read_from])
    if output is not None:
        if output == probes:
            raise InputError("-o and --probes name the same file. Give each its own.")
        brief_format(output)  # Fail before the slow work.
    options = RunOptions(connection=connect, dialect=dialect, device=device, live_rows=live_rows)
    report = check(export, model_file.open(export.settings), model_file, options, probes)
    print_result(json.dumps(strict(report.to_dict()), indent=2) if as_json else str(report))
    if probes is not None:
        print_message(f"Wrote {probes}")
    if output is not None:
        _save_evidence(report, model_file, output, **given)
    click.get_current_context().exit(0 if report.ok else 1)


def check(
    export: Export,
    opened: Opened,
    model_file: ModelFile,
    options: RunOptions,
    probes: Path | None = None,
) -> Report:
    """Compare with the model's own library if it is here, and say why if it is not."""
    model, original, notes = opened.model, None, []
    try:
        original = None if opened.load_original is None else opened.load_original()
    except TreeportError as error:
        notes.append(str(error))
    report = check_export(
        export, model, original, read_data=model_file.rows, options=options, probe_path=probes
    )
    return replace(report, notes=(*report.notes, *notes))


def _save_evidence(report: Report, model_file: ModelFile, output: Path, **words: Any) -> None:
    assert report._checked is not None
    checked = report._checked.read_from(model_file.path, model_file.data)
    replace(report, _checked=checked).save(output, **words)
    print_message(f"Wrote {output}")
