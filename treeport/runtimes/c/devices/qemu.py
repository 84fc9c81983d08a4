"""The 32-bit devices that QEMU emulates. Their programs reach files through semihosting."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from treeport.arrays import Array
from treeport.exporters.c.syntax import RENDERER
from treeport.files import write_files
from treeport.runtimes.c.devices.device import Device


class QemuDevice(Device):
    double_bytes = 8
    time_unit = "instructions"
    max_rows = 10_000
    machine: ClassVar[tuple[str, ...]]
    clock_shift: ClassVar[int]
    """Each instruction moves QEMU's clock on by 2**this nanoseconds, so a timer counts them."""
    flash_origin: ClassVar[int]
    ram_origin: ClassVar[int]
    library_flags: ClassVar[tuple[str, ...]] = ()

    def link_flags(self, folder: Path) -> Sequence[str]:
        script = RENDERER.render("c/devices/memory.ld.j2", None, device=self)
        write_files({folder / "memory.ld": script.encode()})
        return "-nostartfiles", *self.library_flags, "-Tmemory.ld"

    def run(self, program: Path, rows: Array) -> bytes:
        folder = program.parent
        write_files({folder / "rows": rows.tobytes(), folder / "answers": b""})
        arguments = [
            *(*self.machine, "-kernel", program.name, "-icount", f"shift={self.clock_shift}"),
            *("-display", "none", "-monitor", "none", "-serial", "none", "-nic", "none"),
            *("-semihosting-config", "enable=on,target=native"),
        ]
        self.emulate(arguments, folder, len(rows))
        return (folder / "answers").read_bytes()


class _CortexM(QemuDevice):
    clock_shift = 7
    flash_origin, ram_origin = 0, 0x2000_0000
    tool_prefix = "arm-none-eabi-"
    library_flags = ("--specs=nano.specs", "--specs=nosys.specs")
    emulator = "qemu-system-arm"
    packages = "gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm"


class CortexM0(_CortexM):
    """The nRF51 of a BBC micro:bit, whose timer ticks every 62.5 ns."""

    name = "cortex-m0"
    title = "Cortex-M0"
    flash_bytes = 256 * 1024
    ram_bytes = 16 * 1024
    machine = ("-M", "microbit")
    ticks_per_unit = 2**_CortexM.clock_shift / 62.5
    driver = "c/devices/cortex_m0.c.j2"
    flags = ("-mcpu=cortex-m0", "-mthumb")


class CortexM4(_CortexM):
    """Arm's MPS2 board, whose timer ticks every 40 ns, limited to the memory of an nRF52840."""

    name = "cortex-m4"
    title = "Cortex-M4"
    flash_bytes = 1024 * 1024
    ram_bytes = 256 * 1024
    machine = ("-M", "mps2-an386")
    ticks_per_unit = 2**_CortexM.clock_shift / 40
    driver = "c/devices/cortex_m4.c.j2"
    flags = ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")


class RiscV32(QemuDevice):
    """QEMU's generic board, limited to the instructions and the memory of an ESP32-C3."""

    name = "riscv32"
    title = "32-bit RISC-V"
    flash_bytes = 4 * 1024 * 1024
    ram_bytes = 400 * 1024
    machine = ("-M", "virt", "-bios", "none", "-cpu", "rv32,a=false,f=false,d=false")
    clock_shift = 0
    flash_origin, ram_origin = 0x8000_0000, 0x8400_0000
    driver = "c/devices/riscv32.c.j2"
    tool_prefix = "riscv64-unknown-elf-"
    flags = ("-march=rv32imc", "-mabi=ilp32", "--specs=picolibc.specs")
    emulator = "qemu-system-riscv32"
    packages = "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf qemu-system-misc"
