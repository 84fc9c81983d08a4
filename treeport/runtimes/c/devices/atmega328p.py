"""The ATmega328P of an Arduino Uno, under simavr."""

import re
from collections.abc import Sequence
from pathlib import Path

from treeport.arrays import Array
from treeport.errors import EngineError
from treeport.files import write_files
from treeport.progress import track
from treeport.runtimes.c.devices.device import Device

_COUNT_BYTES = 2


class ATmega328P(Device):
    name = "atmega328p"
    title = "ATmega328P"
    flash_bytes = 32 * 1024
    ram_bytes = 2 * 1024
    double_bytes = 4
    time_unit = "cycles"
    max_rows = 300
    driver = "c/devices/atmega328p.c.j2"
    tool_prefix = "avr-"
    flags = ("-mmcu=atmega328p",)
    emulator = "simavr"
    packages = "gcc-avr avr-libc simavr"

    def link_flags(self, folder: Path) -> Sequence[str]:
        regions = {"TEXT": "4M", "DATA": "63K"}
        return [f"-Wl,--defsym=__{name}_REGION_LENGTH__={size}" for name, size in regions.items()]

    def run(self, program: Path, rows: Array) -> bytes:
        """The rows are put in the flash that the program leaves free, a batch at a time."""
        folder = program.parent
        self.tool("objcopy", ["-O", "binary", program.name, "image"], "Making an image", folder)
        image = (folder / "image").read_bytes()
        batch_size = (self.flash_bytes - len(image) - _COUNT_BYTES) // rows[0].nbytes
        if batch_size < 1:
            raise EngineError(
                f"The export leaves no room for a row to test it with in the {self.title}'s flash. "
                "Verify it on cortex-m0, or make it smaller."
            )
        sent = []
        for start in track(range(0, len(rows), batch_size), f"Emulating the {self.title}"):
            batch = rows[start : start + batch_size]
            count = len(batch).to_bytes(_COUNT_BYTES, "little")
            write_files({folder / "image": image + count + batch.tobytes()})
            conversion = ["-I", "binary", "-O", "ihex", "image", "image.hex"]
            self.tool("objcopy", conversion, "Making an image", folder)
            printed = self.emulate(
                ["-m", self.name, "-f", "16000000", "image.hex"], folder, len(batch)
            )
            sent += re.findall("<((?:[0-9a-f]{2})+)>", printed)
        return bytes.fromhex("".join(sent))
