"""`treeport verify`."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from treeport.cli.common import FILE, ModelFile, model_flags, print_result
from treeport.cli.sections import SectionedCommand
from treeport.errors import TreeportError
from treeport.exporters.export import Export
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
        "--device", metavar="NAME", help="For C: the board to emulate, cortex-m0 or atmega328p."
    )
    return connect(live_rows(device(command)))


@click.command(cls=SectionedCommand)
@model_flags
@click.argument("export_path", metavar="EXPORT", type=FILE)
@click.option("--dialect", metavar="NAME", help="The SQL dialect, if the file's header lacks it.")
@engine_flags
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def command(
    model_file: ModelFile,
    export_path: Path,
    dialect: str | None,
    connect: str | None,
    live_rows: int | None,
    device: str | None,
    as_json: bool,
) -> None:
    """Run EXPORT on its real engine, and compare it with MODEL.

    The file is run as it is on disk, so this also tells whether deployed code still matches a
    retrained model. The rows reach every leaf, both sides of every threshold, missing values and
    every category. The exit status is 1 if any row differs.

    \b
    treeport verify model.txt model.c
    treeport verify model.txt score.sql --data customers.csv --connect postgresql://me@host/db
    """
    export = read_export(export_path)
    options = RunOptions(connection=connect, dialect=dialect, device=device, live_rows=live_rows)
    report = check(export, model_file.open(export.settings), model_file, options)
    print_result(json.dumps(_strict(report.to_dict()), indent=2) if as_json else str(report))
    click.get_current_context().exit(0 if report.ok else 1)


def check(export: Export, opened: Opened, model_file: ModelFile, options: RunOptions) -> Report:
    """Compare with the model's own library if it is here, and say why if it is not."""
    model, original, notes = opened.model, None, []
    try:
        original = None if opened.load_original is None else opened.load_original()
    except TreeportError as error:
        notes.append(str(error))
    report = check_export(export, model, original, read_data=model_file.rows, options=options)
    return replace(report, notes=(*report.notes, *notes))


def _strict(value: Any) -> Any:
    """With infinities and NaN as text, since JSON has none."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
