"""Run a compiler or a program, and raise a readable error if it fails."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from treeport.errors import EngineError

_LINES_SHOWN = 12


def run_tool(
    command: Sequence[str | Path],
    purpose: str,
    *,
    folder: Path | None = None,
    settings: Mapping[str, str] | None = None,
) -> str:
    """The tool's standard output. `purpose` starts the error's sentence: "Compiling the export".

    `settings` are added to its environment.
    """
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **settings} if settings else None,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise EngineError(
            f"{purpose} needs {command[0]}, which cannot be run: {error.strerror}."
        ) from error
    if done.returncode:
        ending = (
            f"signal {-done.returncode}" if done.returncode < 0 else f"status {done.returncode}"
        )
        lines = (done.stderr or done.stdout).splitlines()
        said = "\n".join(line[:200] for line in lines[:_LINES_SHOWN])
        raise EngineError(f"{purpose} failed with {ending}.\n{said}".rstrip())
    return done.stdout
