"""Find this machine's C compiler, and run tools so that a failure explains itself."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from treeport.errors import EngineError

_COMPILERS = ("cc", "gcc", "clang")
_LINES_SHOWN = 12


def find_compiler() -> tuple[str, ...]:
    """The command in $CC, or else the first usual compiler on the PATH."""
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise EngineError(f"CC is not a command: {error}. Correct or unset CC.") from error
    if chosen:
        if (path := shutil.which(chosen[0])) is None:
            raise EngineError(
                f"CC names the C compiler {chosen[0]}, which was not found. Correct or unset CC."
            )
        return (str(Path(path).absolute()), *chosen[1:])  # It is run in another folder.
    for name in _COMPILERS:
        if path := shutil.which(name):
            return (path,)
    raise EngineError(
        f"No C compiler was found (tried {', '.join(_COMPILERS)}). "
        "Install GCC or Clang, or name one in the environment variable CC."
    )


@cache
def compiler_version(compiler: tuple[str, ...]) -> str:
    output = run_tool([*compiler, "--version"], "Asking the C compiler for its version")
    return output.partition("\n")[0].strip()


def run_tool(command: Sequence[str | Path], purpose: str, *, folder: Path | None = None) -> str:
    """The tool's standard output. `purpose` starts the error's sentence: "Compiling the export"."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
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
        said = "\n".join(line[:200] for line in done.stderr.splitlines()[:_LINES_SHOWN])
        raise EngineError(f"{purpose} failed with {ending}.\n{said}".rstrip())
    return done.stdout
