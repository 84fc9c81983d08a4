"""Where a command's results go: the file of `-o`, standard output or standard error."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from treeport.cli.flags import FILE
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.files import write_files


def output_flag(help_text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option("-o", "--output", type=FILE, metavar="FILE", help=help_text)


def names_a_model_file(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith(".treeport.json")


def keywords_of_path(path: Path | None) -> dict[str, Any]:
    """Java requires a class to be named as its file."""
    return {"name": path.stem} if path is not None and path.suffix == ".java" else {}


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    sources = [path for path in inputs if path is not None and path.is_file()]
    for output in outputs:
        if output is not None and output.is_file() and any(map(output.samefile, sources)):
            raise InputError(f"{output} is also an input. Choose another name for the output.")


def deliver(export: Export, output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Save the export, or print it if there is no output file. Its notes go to standard error."""
    if output is None:
        print_result(str(export))
    else:
        files = export.files(output)
        refuse_overwriting(files, inputs)
        write_files(files)
        print_message(f"Wrote {', '.join(map(str, files))}")
    for note in export.notes:
        print_message(note)


def print_result(text: str) -> None:
    """To standard output, in UTF-8 whatever the locale, so that `> file` equals `-o file`."""
    sys.stdout.buffer.write(text.encode() if text.endswith("\n") else f"{text}\n".encode())
    sys.stdout.buffer.flush()


def print_message(message: str) -> None:
    click.echo(message, err=True)
