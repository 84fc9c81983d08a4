"""Run a C export on this machine, in a program of its own."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from treeport.exporters.c.export import RENDERER, CExport
from treeport.files import write_files
from treeport.ir import Answers, Forest, Rows
from treeport.runtimes.base import Runtime
from treeport.runtimes.c.interface import Interface
from treeport.runtimes.c.toolchain import compiler_version, find_compiler, run_tool


class HostRuntime(Runtime):
    def __init__(self, export: CExport, model: Forest) -> None:
        self._export = export
        self._interface = Interface(export, model)
        self._compiler = find_compiler()
        self.engine = compiler_version(self._compiler)
        self.input_type = self._interface.input_type
        self.tolerance = self._interface.tolerance

    def admit(self, rows: Rows) -> Rows:
        return self._interface.admit(rows)

    def run(self, rows: Rows) -> Answers:
        interface, count = self._interface, len(rows)
        with tempfile.TemporaryDirectory(prefix="treeport-") as name:
            folder = Path(name)
            sources = self._write_sources(folder, count)
            command = [*self._compiler, "-std=c99", "-O1", *sources, "-o", "program", "-lm"]
            run_tool(command, "Compiling the export", folder=folder)
            write_files({folder / "rows": interface.encode(rows).tobytes()})
            run_tool([folder / "program", "rows", "answers"], "Running the export", folder=folder)
            content = (folder / "answers").read_bytes()
        outputs = np.frombuffer(content, np.float64, 2 * count * interface.output_count)
        single, batch = outputs.reshape(2, count, interface.output_count)
        indices = np.frombuffer(content[outputs.nbytes :], np.intc)
        differ = (single != batch) & ~(np.isnan(single) & np.isnan(batch))
        if differ.any():
            self.notes = (
                f"{interface.name}_score and {interface.name}_score_batch disagree on "
                f"{differ.any(axis=1).sum():,} rows, whose outputs are shown as NaN.",
            )
        return interface.answers(
            np.where(differ, np.nan, single), indices.reshape(count, interface.target_count)
        )

    def _write_sources(self, folder: Path, row_count: int) -> Sequence[str]:
        interface = self._interface
        driver = RENDERER.render(
            "c/driver.c.j2",
            None,
            name=interface.name,
            macro=interface.name.upper(),
            row_count=row_count,
            feature_count=len(interface.features),
            output_count=interface.output_count,
            target_count=interface.target_count,
            input_bytes=np.dtype(interface.input_type).itemsize,
        )
        files = CExport.files(self._export, folder / "export.h")
        files[folder / "driver.c"] = driver.encode()
        write_files(files)
        return [path.name for path in files if path.suffix == ".c"]
