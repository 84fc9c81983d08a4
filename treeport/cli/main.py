"""The `treeport` command: finds the subcommand, and maps errors to exit statuses."""

import importlib
import os
import signal
import sys
import threading
import warnings
from typing import Any

import click

from treeport import __version__
from treeport.cli.progress_bar import progress_bars
from treeport.errors import TreeportError, TreeportWarning

_COMMANDS = ("export", "verify", "train", "rules", "diff", "predict", "inspect", "demo")

_BAD_INPUT = 2
_INTERRUPTED = 128 + signal.SIGINT
_PIPE_CLOSED = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:  # The shell is completing a word.
                return None
            ctx.fail(f"No such command {cmd_name!r}. Choose from: {', '.join(_COMMANDS)}.")
        command: click.Command = importlib.import_module(f"treeport.cli.{cmd_name}").command
        command.name = cmd_name
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if threading.current_thread() is threading.main_thread():
            # Unwind as on Ctrl-C, so that temporary files and servers are cleared away.
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
        try:
            with warnings.catch_warnings(), progress_bars():
                warnings.simplefilter("default", TreeportWarning)
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except TreeportError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(_BAD_INPUT)
        except BrokenPipeError:
            _discard_standard_output()
            ctx.exit(_PIPE_CLOSED)
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            click.echo(f"Error: {error.strerror or error}{where}.", err=True)
            _discard_standard_output()
            ctx.exit(_BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(_INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


def _discard_standard_output() -> None:
    """Python flushes standard output again at exit, which would print another error."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="treeport")
def main() -> None:
    """Export a trained tree model exactly: as SQL, C, Java, JavaScript, Go, C#, Rust, Python, ONNX
    or readable rules.

    \b
    treeport export model.txt -o model.sql --dialect postgres --table customers
    treeport verify model.txt model.c
    treeport train weather.csv --target play

    The exit status is 0 for success, 1 for a mismatch and 2 for bad input.
    """
