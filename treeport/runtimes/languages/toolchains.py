"""Build a folder of sources with each language's own tools, and give the command to run it."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

from treeport.errors import EngineError
from treeport.exporters.languages import LANGUAGES, SourceExport
from treeport.exporters.languages.record import Language
from treeport.runtimes.tools import run_tool

Command: TypeAlias = Sequence[str | Path]

# A build uses no network, leaves no server running, and ignores any workspace above its folder.
_SETTINGS = {
    "CGO_ENABLED": "0",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "GOTOOLCHAIN": "local",
    "GOWORK": "off",
}
_PROJECT = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <UseAppHost>false</UseAppHost>
    <UseSharedCompilation>false</UseSharedCompilation>
    <EnableNETAnalyzers>false</EnableNETAnalyzers>
    <DebugType>none</DebugType>
    <InvariantGlobalization>true</InvariantGlobalization>
  </PropertyGroup>
</Project>
"""
_NO_PACKAGES = "<configuration><packageSources><clear/></packageSources></configuration>\n"


def _compile(folder: Path, *command: str | Path) -> None:
    run_tool(command, "Compiling the export", folder=folder, settings=_SETTINGS)


def _sources(folder: Path, suffix: str) -> list[Path]:
    return [path.relative_to(folder) for path in sorted(folder.rglob(f"*{suffix}"))]


def _javac(folder: Path, _: bool) -> Command:
    quickly = "-J-XX:TieredStopAtLevel=1"
    _compile(folder, "javac", quickly, "-encoding", "UTF-8", "-d", ".", *_sources(folder, ".java"))
    # The first `java` on the path may be older than the compiler.
    beside = shutil.which("java", path=Path(shutil.which("javac") or "").resolve().parent)
    return [beside or "java", "-XX:+UseSerialGC", "-cp", ".", "TreeportDriver"]


def _go(folder: Path, _: bool) -> Command:
    (folder / "go.mod").write_text("module program\n\ngo 1.18\n")
    _compile(folder, "go", "build", "-buildvcs=false", "-o", "program.exe", ".")
    return [folder / "program.exe"]


def _dotnet(folder: Path, _: bool) -> Command:
    (folder / "program.csproj").write_text(_PROJECT)
    (folder / "nuget.config").write_text(_NO_PACKAGES)
    options = ("-c", "Release", "-o", "out", "-v", "quiet", "-nodeReuse:false")
    _compile(folder, "dotnet", "build", *options)
    return ["dotnet", "out/program.dll"]


def _mcs(folder: Path, _: bool) -> Command:
    sources = _sources(folder, ".cs")
    _compile(folder, "mcs", "-optimize+", "-codepage:utf8", "-out:program.exe", *sources)
    return ["mono", "program.exe"]


def _rustc(folder: Path, optimise: bool) -> Command:
    level = f"-Copt-level={3 * optimise}"
    _compile(folder, "rustc", "--edition=2021", "-Awarnings", level, "main.rs", "-o", "program.exe")
    return [folder / "program.exe"]


@dataclass(frozen=True)
class Toolchain:
    target: str
    title: str
    version_command: tuple[str, ...]
    driver: str
    compile: Callable[[Path, bool], Command]

    @property
    def language(self) -> Language:
        return LANGUAGES[self.target]

    def version(self) -> str:
        return f"{self.title} {_version(self.version_command)}".strip()

    def build(self, folder: Path, *, optimise: bool = True) -> Command:
        """Compile the sources, and return the command that runs the program in that folder."""
        return self.compile(folder, optimise)

    def path(self, number: int, export: SourceExport) -> str:
        """Where an export goes among the program's sources."""
        if self.target == "go" and export.package == "main":
            return "model.go"  # No other package may import it.
        return f"m{number}/{export.class_name or 'model'}{self.language.suffix}"


TOOLCHAINS = (
    Toolchain("java", "JDK", ("javac", "-version"), "TreeportDriver.java", _javac),
    Toolchain(
        "javascript", "Node.js", ("node", "--version"), "main.mjs", lambda *_: ["node", "main.mjs"]
    ),
    Toolchain("go", "Go", ("go", "version"), "main.go", _go),
    Toolchain("csharp", ".NET SDK", ("dotnet", "--version"), "TreeportDriver.cs", _dotnet),
    Toolchain("csharp", "Mono", ("mcs", "--version"), "TreeportDriver.cs", _mcs),
    Toolchain("rust", "Rust", ("rustc", "--version"), "main.rs", _rustc),
)


def toolchain_of(target: str) -> Toolchain:
    own = [toolchain for toolchain in TOOLCHAINS if toolchain.target == target]
    for toolchain in own:
        if shutil.which(toolchain.version_command[0]):
            return toolchain
    wanted = " or ".join(f"{t.version_command[0]} ({t.title})" for t in own)
    raise EngineError(
        f"Running a {LANGUAGES[target].title} export needs {wanted}, which was not found. "
        "Install it, and put its folder on the PATH."
    )


@cache
def _version(command: tuple[str, ...]) -> str:
    said = run_tool(command, f"Asking {command[0]} for its version", settings=_SETTINGS)
    return found[0] if (found := re.search(r"\d+(\.\d+)*", said)) else ""
