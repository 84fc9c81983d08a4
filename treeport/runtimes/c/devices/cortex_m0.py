"""A Cortex-M0, as QEMU's BBC micro:bit."""

from collections.abc import Sequence
from pathlib import Path

from treeport.arrays import Array
from treeport.exporters.c.export import RENDERER
from treeport.files import write_files
from treeport.runtimes.c.devices.device import Device

# Each instruction moves QEMU's clock on by 2**this nanoseconds, so a timer counts instructions.
_CLOCK_SHIFT = 7
_TIMER_TICK_NANOSECONDS = 62.5


class CortexM0(Device):
    name = "cortex-m0"
    title = "Cortex-M0"
    flash_bytes = 256 * 1024
    ram_bytes = 16 * 1024
    double_bytes = 8
    time_unit = "instructions"
    ticks_per_unit = 2**_CLOCK_SHIFT / _TIMER_TICK_NANOSECONDS
    most_rows = 10_000
    driver = "c/devices/cortex_m0.c.j2"
    tool_prefix = "arm-none-eabi-"
    flags = ("-mcpu=cortex-m0", "-mthumb")
    emulator = "qemu-system-arm"
    packages = "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"

    def link_flags(self, folder: Path) -> Sequence[str]:
        script = RENDERER.render("c/devices/cortex_m0.ld.j2", None, device=self)
        write_files({folder / "memory.ld": script.encode()})
        return "-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", "-Tmemory.ld"

    def run(self, program: Path, rows: Array) -> bytes:
        folder = program.parent
        write_files({folder / "rows": rows.tobytes(), folder / "answers": b""})
        arguments = [
            *("-M", "microbit", "-kernel", program.name, "-icount", f"shift={_CLOCK_SHIFT}"),
            *("-display", "none", "-monitor", "none", "-serial", "none"),
            *("-semihosting-config", "enable=on,target=native"),
        ]
        self.emulate(arguments, folder, len(rows))
        return (folder / "answers").read_bytes()
