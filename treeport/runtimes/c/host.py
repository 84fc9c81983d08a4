"""Run a C export on this machine, in a program of its own."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from treeport.arrays import Floats
from treeport.exporters.c.export import RENDERER, CExport
from treeport.exporters.export import Export
from treeport.files import write_files
from treeport.ir import Answers, Forest, Rows
from treeport.runtimes.base import Runtime
from treeport.runtimes.c.interface import Interface
from treeport.runtimes.c.names import NameChecks
from treeport.runtimes.c.toolchain import compiler_version, find_compiler, run_tool

# The link is computed here again, by another library's `exp`.
_RAW_TOLERANCE = 1e-9


class HostRuntime(Runtime):
    def __init__(self, export: CExport, model: Forest) -> None:
        self._export, self._model = export, model
        self._interface = Interface(export, model)
        self._compiler = find_compiler()
        self.engine = compiler_version(self._compiler)
        self.input_type = self._interface.input_type
        self.tolerance = self._interface.tolerance
        self._score_count = model.score_count if self._interface.defines("raw_batch") else 0

    def listing(self, export: Export) -> str:
        return self._interface.listing()

    def admit(self, rows: Rows) -> Rows:
        return self._interface.admit(rows)

    def run(self, rows: Rows) -> Answers:
        interface, count = self._interface, len(rows)
        checks = NameChecks(interface, rows)
        with tempfile.TemporaryDirectory(prefix="treeport-") as name:
            folder = Path(name)
            sources = self._write_sources(folder, count, checks)
            command = [*self._compiler, "-std=c99", "-O1", *sources, "-o", "program", "-lm"]
            run_tool(command, "Compiling the export", folder=folder)
            write_files({folder / "rows": interface.encode(rows).tobytes()})
            run_tool([folder / "program", "rows", "answers"], "Running the export", folder=folder)
            content = (folder / "answers").read_bytes()
        record = [
            ("outputs", np.float64, (2, count, interface.output_count)),
            ("raw", np.float64, (count, self._score_count)),
            ("indices", np.intc, (2, count, interface.target_count)),
            ("failed", np.int32, (2,)),
        ]
        [((single, batch), raw, (indices, batch_indices), failed)] = np.frombuffer(content, record)
        self.faults = checks.faults(*failed)
        if not np.array_equal(indices, batch_indices):
            self.faults += (f"{interface.name}_classify_batch disagrees with the call for a row.",)
        if self._score_count and not self._lead_to(raw, batch):
            self.faults += (f"{interface.name}_raw_batch does not give the model's raw scores.",)
        differ = (single != batch) & ~(np.isnan(single) & np.isnan(batch))
        if differ.any():
            self.notes = (
                f"{interface.name}_score and {interface.name}_score_batch disagree on "
                f"{differ.any(axis=1).sum():,} rows, whose outputs are shown as NaN.",
            )
        return interface.answers(np.where(differ, np.nan, single), indices)

    def _lead_to(self, raw: Floats, outputs: Floats) -> bool:
        linked = self._model.linked(raw)
        return linked.shape == outputs.shape and np.allclose(
            linked, outputs, _RAW_TOLERANCE, _RAW_TOLERANCE, equal_nan=True
        )

    def _write_sources(self, folder: Path, row_count: int, checks: NameChecks) -> Sequence[str]:
        interface = self._interface
        driver = RENDERER.render(
            "c/driver.c.j2",
            None,
            name=interface.name,
            macro=interface.name.upper(),
            checks=checks,
            classifies_batches=interface.defines("classify_batch"),
            score_count=self._score_count,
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
