"""Cross-compile a C export, measure it, and run it under an emulator."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import EngineError
from treeport.exporters.c.export import CExport
from treeport.exporters.c.syntax import RENDERER
from treeport.exporters.export import Export
from treeport.files import write_files
from treeport.ir import Answers, Rows, Scorer
from treeport.runtimes.base import Runtime
from treeport.runtimes.c.devices.device import Device, Size
from treeport.runtimes.c.interface import Interface
from treeport.runtimes.c.names import NameChecks

# The same as for a library that adds in float32.
_NARROW_DOUBLE_TOLERANCE = 2e-6
# Stack for the callers and callees of the function with the largest frame.
_STACK_MARGIN = 192
# Stack for the C library's routines, whose frames the compiler does not report.
_LIBRARY_STACK = 1024
_NAMES_DO_NOT_FIT = (
    "The functions for class names and category codes were not run: with their test, they do not "
    "fit this device. Verify without a device to check them."
)


class Entry(NamedTuple):
    """The function that firmware would call, from which flash, stack and time are measured."""

    function: str
    out_type: str
    returns_label: bool = False


class DeviceRuntime(Runtime):
    times: Floats
    """The instructions or cycles that each row took. Read after `run`."""

    def __init__(self, export: CExport, model: Scorer, device: Device) -> None:
        self._export, self._device = export, device
        self._interface = interface = Interface(export, model)
        self.entry = _entry(interface, export.settings.get("layout"))
        self.engine = f"an emulated {device.title} ({device.compiler_version()})"
        self.input_type, self.max_rows = interface.input_type, device.max_rows
        self.tolerance = interface.tolerance
        if device.double_bytes < 8:
            self.tolerance = max(self.tolerance, _NARROW_DOUBLE_TOLERANCE)

    def listing(self, export: Export) -> str:
        return self._interface.listing()

    def admit(self, rows: Rows) -> Rows:
        return self._interface.admit(rows)

    def size(self) -> Size:
        """The size of what the entry point links in, library routines included."""
        with self._compiled() as (_, _, size):
            return size

    def run(self, rows: Rows) -> Answers:
        device, interface = self._device, self._interface
        device.require(device.emulator)
        checks = NameChecks(interface, rows)
        with self._compiled() as (folder, objects, size):
            self._render(device.driver, folder / "driver.c", checks=checks, tests_functions=False)
            program = folder / "program.elf"
            whole = device.link(program, [device.compile(folder, "driver.c"), *objects])
            self._check_fit(whole, size, folder)
            sent = device.run(program, interface.encode(rows))
            failed_function = self._test_functions(folder, objects, checks, rows)
        record = np.dtype(
            [
                ("time", "<u4"),
                ("stack", "<u4"),
                ("failures", "<i4"),
                ("failed_macro", "<i4"),
                ("labels", "<i4", (max(interface.target_count, 1),)),
                ("outputs", f"<f{device.double_bytes}", (interface.output_count,)),
                ("named", f"<f{device.double_bytes}", (len(interface.named_outputs),)),
            ]
        )
        if len(sent) != len(rows) * record.itemsize:
            raise device.crashed("")
        results = np.frombuffer(sent, record)
        self.faults = checks.faults(results["failed_macro"][0], failed_function or 0)
        self._report(size, results)
        if failed_function is None:
            self.notes += (_NAMES_DO_NOT_FIT,)
        outputs, named = (results[field].astype(np.float64) for field in ("outputs", "named"))
        self.faults += interface.named_faults(outputs, results["labels"], named)
        return interface.answers(outputs, results["labels"], named)

    def _test_functions(
        self, folder: Path, objects: list[str], checks: NameChecks, rows: Rows
    ) -> int | None:
        """Test the name functions in a separate program. None if that would not fit."""
        if not checks.has_functions:
            return 0
        device, program = self._device, folder / "names.elf"
        self._render(device.driver, folder / "names.c", checks=checks, tests_functions=True)
        size = device.link(program, [device.compile(folder, "names.c"), *objects])
        row = self._interface.encode(rows.take(slice(1)))
        if (
            size.flash + row.nbytes + _STACK_MARGIN > device.flash_bytes
            or size.ram + _STACK_MARGIN > device.ram_bytes
        ):
            return None
        if len(sent := device.run(program, row)) != 4:
            raise device.crashed("")
        return int.from_bytes(sent, "little")

    @contextmanager
    def _compiled(self) -> Iterator[tuple[Path, list[str], Size]]:
        """A folder with the export in it, its object files, and its size."""
        with tempfile.TemporaryDirectory(prefix="treeport-") as name:
            folder = Path(name)
            write_files(CExport.files(self._export, folder / "export.h"))
            if self._export.header:
                symbol, source = self.entry.function, "export.c"
            else:
                symbol, source = "treeport_entry", "entry.c"
                self._render("c/devices/entry.c.j2", folder / source)
            unit = self._device.compile(folder, source)
            start = ["-nostartfiles", f"-Wl,--entry={symbol},--require-defined={symbol}"]
            yield folder, [unit], self._device.link(folder / "alone.elf", [unit, *start])

    def _render(self, template: str, path: Path, **more: Any) -> None:
        interface = self._interface
        context: dict[str, Any] = {
            "name": interface.name,
            "macro": interface.name.upper(),
            "entry": self.entry,
            "stack_room": sum(_frames(path.parent)) + _LIBRARY_STACK,
            "feature_count": len(interface.features),
            "output_count": interface.output_count,
            "named_count": len(interface.named_outputs),
            "target_count": interface.target_count,
        }
        write_files({path: RENDERER.render(template, None, **context, **more).encode()})

    def _check_fit(self, whole: Size, alone: Size, folder: Path) -> None:
        device = self._device
        if whole.flash > device.flash_bytes:
            advice = "max_trees" if self._export.layout == "compact" else 'layout="compact"'
            raise EngineError(
                f"The export does not fit the {device.title}'s {device.flash_bytes:,} bytes of "
                f"flash: {self.entry.function} takes {alone.flash:,}, and {whole.flash:,} with the "
                f"scores and the program that tests them. Make it smaller with {advice}."
            )
        frame = max(_frames(folder), default=0)
        if (needed := whole.ram + frame + _STACK_MARGIN) > device.ram_bytes:
            advice = (
                'layout="compact" or "branches"'
                if self._export.layout == "vector"
                else "a narrower input_type, or fewer features or classes"
            )
            raise EngineError(
                f"A row, its outputs and the export's stack need about {needed:,} bytes of RAM, "
                f"and the {device.title} has {device.ram_bytes:,}. Use {advice}."
            )

    def _report(self, size: Size, results: Array) -> None:
        device, unit = self._device, self._device.time_unit
        self.times = times = results["time"] / device.ticks_per_unit
        mean, most, stack = round(times.mean()), round(times.max()), int(results["stack"].max())
        self.measurements = {
            "flash_bytes": size.flash,
            "static_ram_bytes": size.ram,
            "stack_bytes": stack,
            f"{unit}_per_row": mean,
            f"most_{unit}": most,
        }
        notes = [
            f"{self.entry.function} takes {size.flash:,} bytes of flash, {size.ram:,} of static "
            f"RAM and {stack:,} of stack, and {mean:,} {unit} per row (at most {most:,})."
        ]
        if device.double_bytes < 8:
            notes.append("A double has 32 bits on this device, so scores have float32's tolerance.")
        if "self_test" in self._export.settings:
            failures = self.measurements["self_test_failures"] = int(results["failures"][0])
            if failures:
                self.faults += (f"The self-test FAILED on {failures} rows.",)
            else:
                notes.append("The self-test passed.")
        self.notes = tuple(notes)


def _frames(folder: Path) -> list[int]:
    """The stack frame of each function that has been compiled there."""
    usage = "".join(path.read_text() for path in folder.glob("*.su"))
    return list(map(int, re.findall(r"\t(\d+)\t", usage)))


def _entry(interface: Interface, layout: object) -> Entry:
    name = interface.name
    if interface.target_count == 1:
        return Entry(f"{name}_classify", "int", returns_label=True)
    if interface.target_count:
        return Entry(f"{name}_classify_all", "int")
    if layout == "compact":
        return Entry(f"{name}_score_fixed", f"{name}_fixed_t")
    return Entry(f"{name}_score", f"{name}_output_t")
