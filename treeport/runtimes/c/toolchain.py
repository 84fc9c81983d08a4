"""Find this machine's C compiler."""

import os
import shlex
import shutil
from functools import cache
from pathlib import Path

from treeport.errors import EngineError
from treeport.runtimes.tools import run_tool

_COMPILERS = ("cc", "gcc", "clang")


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
