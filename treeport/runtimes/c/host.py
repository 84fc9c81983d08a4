"""Run a C export on this machine, in a program of its own."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from treeport.arrays import Array, Floats
from treeport.exporters.c.export import CExport
from treeport.exporters.c.syntax import RENDERER
from treeport.exporters.export import Export
from treeport.files import write_files
from treeport.ir import Answers, Forest, Role, Rows, Scorer, as_program
from treeport.runtimes.base import Runtime
from treeport.runtimes.c.interface import Interface
from treeport.runtimes.c.names import NameChecks
from treeport.runtimes.c.toolchain import PROGRAM_SUFFIX, compiler_version, find_compiler
from treeport.runtimes.tools import run_tool

_PROGRAM = f"program{PROGRAM_SUFFIX}"
# The link is computed here again, by another library's `exp`.
_RAW_TOLERANCE = 1e-9
_SAME_PATH_TOLERANCE = 1e-13


class HostRuntime(Runtime):
    def __init__(self, export: CExport, model: Scorer) -> None:
        self._export, self._model = export, model
        self._interface = Interface(export, model)
        self._compiler = find_compiler()
        self.engine = compiler_version(self._compiler)
        self.input_type = self._interface.input_type
        self.tolerance = self._interface.tolerance
        has_raw = self._interface.defines("raw_batch")
        self._score_count = as_program(model).score_count if has_raw else 0

    def listing(self, export: Export) -> str:
        return self._interface.listing()

    def admit(self, rows: Rows) -> Rows:
        return self._interface.admit(rows)

    def run(self, rows: Rows) -> Answers:
        interface, count = self._interface, len(rows)
        checks = NameChecks(interface, rows, is_on_host=True)
        with tempfile.TemporaryDirectory(prefix="treeport-") as name:
            folder = Path(name)
            sources = self._write_sources(folder, count, checks)
            command = [*self._compiler, "-std=c99", "-O1", *sources, "-o", _PROGRAM, "-lm"]
            run_tool(command, "Compiling the export", folder=folder)
            write_files({folder / "rows": interface.encode(rows).tobytes()})
            run_tool([folder / _PROGRAM, "rows", "answers"], "Running the export", folder=folder)
            content = (folder / "answers").read_bytes()
        record = [
            ("outputs", np.float64, (2, count, interface.output_count)),
            ("raw", np.float64, (count, self._score_count)),
            ("named", np.float64, (2, count, len(interface.named_outputs))),
            ("indices", np.intc, (2, count, interface.target_count)),
            ("failed", np.int32, (2,)),
        ]
        [found] = np.frombuffer(content, record)
        (single, batch), raw, (named, batch_named), (indices, batch_indices), failed = found
        self.faults = checks.faults(*failed) + interface.named_faults(single, indices, named)
        if not np.array_equal(named, batch_named, equal_nan=True):
            self.faults += (f"{interface.name}_outputs_batch disagrees with the call for a row.",)
        if not np.array_equal(indices, batch_indices):
            self.faults += (f"{interface.name}_classify_batch disagrees with the call for a row.",)
        if self._score_count and not self._raw_scores_agree(rows, raw, batch):
            self.faults += (f"{interface.name}_raw_batch does not give the model's raw scores.",)
        differ = (single != batch) & ~(np.isnan(single) & np.isnan(batch))
        if differ.any():
            self.notes = (
                f"{interface.name}_score and {interface.name}_score_batch disagree on "
                f"{differ.any(axis=1).sum():,} rows, whose outputs are shown as NaN.",
            )
        return interface.answers(np.where(differ, np.nan, single), indices, named)

    def _raw_scores_agree(self, rows: Rows, raw: Floats, outputs: Floats) -> bool:
        model = self._model
        if outputs.shape[1] != model.output_count:
            return False
        if isinstance(model, Forest):
            return bool(_are_close(model.linked(raw), outputs).all())
        # A program has no one link. Wherever its outputs are right, its raw scores must be too.
        program = as_program(model)
        wanted = [*program.numeric_outputs, *program.outputs_in(Role.RAW)]
        expected = program.evaluate(rows, [output.value for output in wanted])
        right_outputs, right_raw = np.hsplit(expected, [model.output_count])
        is_right = np.isclose(right_outputs, outputs, _SAME_PATH_TOLERANCE, 0).all(axis=1)
        return bool(_are_close(right_raw, raw)[is_right].all())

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
            named_count=len(interface.named_outputs),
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


def _are_close(expected: Floats, found: Floats) -> Array:
    return np.isclose(expected, found, _RAW_TOLERANCE, _RAW_TOLERANCE, equal_nan=True)
