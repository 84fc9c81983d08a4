"""The interface of an emulated microcontroller: a cross-compiler and a way to run programs."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from treeport.arrays import Array
from treeport.errors import EngineError
from treeport.runtimes.c.toolchain import compiler_version
from treeport.runtimes.tools import run_tool

# Timeouts for a crashed program, as the emulators do not stop when it crashes.
_SECONDS_TO_START, _SECONDS_PER_ROW = 60, 0.5


class Size(NamedTuple):
    flash: int
    ram: int
    """Static data only."""


class Device(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    flash_bytes: ClassVar[int]
    ram_bytes: ClassVar[int]
    double_bytes: ClassVar[int]
    time_unit: ClassVar[str]
    ticks_per_unit: ClassVar[float] = 1.0
    max_rows: ClassVar[int]
    driver: ClassVar[str]
    tool_prefix: ClassVar[str]
    flags: ClassVar[tuple[str, ...]]
    emulator: ClassVar[str]
    packages: ClassVar[str]
    """The Debian packages of the compiler and the emulator."""

    @abstractmethod
    def link_flags(self, folder: Path) -> Sequence[str]:
        """Flags with which a program links even if it is too large for the chip."""

    @abstractmethod
    def run(self, program: Path, rows: Array) -> bytes:
        """Run the program on these rows, and return the bytes that its driver sends."""

    def require(self, tool: str) -> str:
        if shutil.which(tool) is None:
            raise EngineError(
                f"The device {self.name} needs {tool}, which is not on the PATH. "
                f"On Debian or Ubuntu: apt install {self.packages}"
            )
        return tool

    def compiler_version(self) -> str:
        return compiler_version((self.require(f"{self.tool_prefix}gcc"),))

    def tool(self, name: str, arguments: Sequence[str], purpose: str, folder: Path) -> str:
        command = [self.require(self.tool_prefix + name), *arguments]
        return run_tool(command, f"{purpose} for the {self.title}", folder=folder)

    def compile(self, folder: Path, source: str) -> str:
        """Compile a source file, and return the name of the object file."""
        options = ["-Os", "-std=gnu99", "-ffunction-sections", "-fdata-sections", "-fstack-usage"]
        self.tool("gcc", [*self.flags, *options, "-c", source], "Compiling the export", folder)
        return str(Path(source).with_suffix(".o"))

    def link(self, program: Path, arguments: Sequence[str]) -> Size:
        folder = program.parent
        flags = [*self.flags, *self.link_flags(folder), "-Wl,--gc-sections"]
        self.tool("gcc", [*flags, *arguments, "-o", program.name, "-lm"], "Linking", folder)
        table = self.tool("size", ["-B", program.name], "Measuring the program", folder)
        text, data, bss = map(int, table.splitlines()[1].split()[:3])
        return Size(text + data, data + bss)

    def emulate(self, arguments: Sequence[str], folder: Path, row_count: int) -> str:
        """Run the emulator, and return what it prints."""
        try:
            done = subprocess.run(
                [self.require(self.emulator), *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=_SECONDS_TO_START + _SECONDS_PER_ROW * row_count,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise self.crashed("") from error
        if done.returncode:
            raise self.crashed(done.stdout)
        return done.stdout

    def crashed(self, output: str) -> EngineError:
        return EngineError(
            f"The export did not finish on the emulated {self.title}. The likely cause is a stack "
            f"beyond its {self.ram_bytes:,} bytes of RAM: use fewer classes or features.\n"
            f"{output[-500:]}".rstrip()
        )
