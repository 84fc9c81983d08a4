"""Build and run an export in Java, JavaScript, Go, C# or Rust, in a program of its own."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from treeport.errors import InputError
from treeport.exporters.export import Export, read_settings
from treeport.exporters.languages import LANGUAGES, SourceExport, renderer
from treeport.files import read_bytes, write_files
from treeport.ir import Answers, Rows, Scorer
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.languages.jobs import Job
from treeport.runtimes.languages.toolchains import Toolchain, toolchain_of
from treeport.runtimes.tools import run_tool

# Below this many visits of a row to a tree, an optimiser takes longer than it saves.
_WORK_TO_OPTIMISE = 3_000_000


def read(path: Path) -> Export:
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    # Java's comments have their backslashes doubled.
    settings = read_settings(text.replace("\\\\u", "\\u"))
    if settings is None or settings.get("target") not in list(LANGUAGES):
        raise InputError(
            f"{path} has no treeport-settings line, which says how to call it. Export the model "
            "again, and keep that comment."
        )
    return SourceExport(text=text, settings=settings)


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    assert isinstance(export, SourceExport)
    return SourceRuntime(export, model)


class SourceRuntime(Runtime):
    def __init__(self, export: SourceExport, model: Scorer) -> None:
        self._toolchain, self._job = toolchain_of(export.target), Job(export, model)
        self.engine = self._toolchain.version()

    def listing(self, export: Export) -> str:
        return self._job.listing()

    def admit(self, rows: Rows) -> Rows:
        return self._job.admit(rows)

    def run(self, rows: Rows) -> Answers:
        [answers] = run_jobs(self._toolchain, [self._job], [rows])
        self.faults = tuple(self._job.faults)
        return answers


def write_program(toolchain: Toolchain, jobs: Sequence[Job], folder: Path) -> None:
    """The exports, each in a folder of its own, and one driver that calls them all."""
    language = toolchain.language
    driver = renderer(language.name).render(language.template("driver"), None, jobs=jobs)
    files = {folder / toolchain.driver: driver.encode()}
    for number, job in enumerate(jobs):
        files[folder / toolchain.path(number, job.export)] = job.export.text.encode()
    write_files(files)


def run_jobs(toolchain: Toolchain, jobs: Sequence[Job], rows: Sequence[Rows]) -> list[Answers]:
    """One compiler run serves them all. Exports in Java or C# must differ in their names."""
    work = np.mean([len(own) * job.tree_count for job, own in zip(jobs, rows, strict=True)])
    with tempfile.TemporaryDirectory(prefix="treeport-") as name:
        folder = Path(name)
        write_program(toolchain, jobs, folder)
        command = toolchain.build(folder, optimise=bool(work > _WORK_TO_OPTIMISE))
        for number, (job, own) in enumerate(zip(jobs, rows, strict=True)):
            numbers, words = job.inputs(own)
            write_files({folder / f"numbers{number}": numbers, folder / f"words{number}": words})
        run_tool(command, "Running the export", folder=folder)
        return [
            job.answers(
                len(own), *((folder / f"{kind}{k}").read_bytes() for kind in ("values", "texts"))
            )
            for k, (job, own) in enumerate(zip(jobs, rows, strict=True))
        ]
