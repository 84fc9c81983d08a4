"""Run a C export on an emulated microcontroller."""

from treeport.errors import InputError
from treeport.exporters.c.export import CExport
from treeport.ir import Scorer
from treeport.runtimes.base import RunOptions
from treeport.runtimes.c.devices.atmega328p import ATmega328P
from treeport.runtimes.c.devices.device import Device
from treeport.runtimes.c.devices.qemu import CortexM0, CortexM4, RiscV32
from treeport.runtimes.c.devices.runtime import DeviceRuntime

DEVICES: dict[str, Device] = {
    device.name: device for device in (CortexM0(), ATmega328P(), CortexM4(), RiscV32())
}


def find_device(name: object) -> Device:
    if not isinstance(name, str) or name not in DEVICES:
        raise InputError(f"device cannot be {name!r}. Choose from: {', '.join(DEVICES)}.")
    return DEVICES[name]


def open_runtime(export: CExport, model: Scorer, options: RunOptions) -> DeviceRuntime:
    return DeviceRuntime(export, model, find_device(options.device))
