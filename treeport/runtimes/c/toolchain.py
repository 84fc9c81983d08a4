"""Find this machine's C compiler."""

import os
import shlex
import shutil
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from treeport.errors import EngineError
from treeport.runtimes.tools import run_tool

PROGRAM_SUFFIX = ".exe" if os.name == "nt" else ""
LIBRARY_SUFFIX = ".dll" if os.name == "nt" else ".so"

_COMPILERS = ("cc", "gcc", "clang")


def find_compiler() -> tuple[str, ...]:
    """The command in $CC, or else a usual compiler on the PATH, or else the one from pip."""
    if chosen := _words(os.environ.get("CC", "")):
        if (path := shutil.which(chosen[0])) is None:
            raise EngineError(
                f"CC names the C compiler {chosen[0]}, which was not found. Correct or unset CC."
            )
        return (str(Path(path).absolute()), *chosen[1:])  # It is run in another folder.
    for name in _COMPILERS:
        if path := shutil.which(name):
            return (path,)
    if zig := find_spec("ziglang"):
        return (str(Path(zig.origin or "").with_name(f"zig{PROGRAM_SUFFIX}")), "cc")
    raise EngineError(
        f"No C compiler was found (tried {', '.join(_COMPILERS)}). Install GCC or Clang, name one "
        'in the environment variable CC, or run: pip install "treeport[compiler]"'
    )


def _words(command: str) -> list[str]:
    """Split a command as a shell does. On Windows, a backslash is only part of a path."""
    if command and shutil.which(command):
        return [command]
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if os.name == "nt" else words.escape
    try:
        return list(words)
    except ValueError as error:
        raise EngineError(f"CC is not a command: {error}. Correct or unset CC.") from error


@cache
def compiler_version(compiler: tuple[str, ...]) -> str:
    output = run_tool([*compiler, "--version"], "Asking the C compiler for its version")
    return output.partition("\n")[0].strip()
