"""The options of `to_c` that are for microcontrollers."""

from dataclasses import replace
from numbers import Integral

from treeport.errors import InputError
from treeport.exporters.c import lossy
from treeport.exporters.c.arduino import as_arduino_library
from treeport.exporters.c.export import CExport, render_c
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.layouts import choose_layout, plan_layout
from treeport.exporters.c.options import COptions
from treeport.exporters.c.self_test import add_self_test
from treeport.ir import Forest, Rows, Scorer, require_forest
from treeport.roundtrip.probes import probe_rows
from treeport.runtimes.c.devices import find_device
from treeport.runtimes.c.devices.atmega328p import ATmega328P
from treeport.runtimes.c.devices.device import Device
from treeport.runtimes.c.devices.runtime import DeviceRuntime
from treeport.runtimes.c.interface import Interface

_MOST_PROBES = 5_000
_MOST_LEAF_BITS = 32
_LOSSY_WAYS = "max_trees or leaf_bits, which are lossy"


def export_for_device(model: Scorer, options: COptions) -> CExport:
    _check_options(options)
    reduced, loss = _reduce(model, options)
    frame = Frame(reduced, options)
    layout = choose_layout(frame)
    plan = plan_layout(layout, frame)
    plan = replace(plan, notes=(*loss, *plan.notes))
    export = render_c(frame, layout, plan)
    if options.self_test or options.form == "arduino":
        interface = Interface(export, reduced)
        rows = interface.admit(probe_rows(reduced, options.input_type, _MOST_PROBES).rows)
        inputs = interface.encode(rows)
        if options.self_test:
            export = render_c(frame, layout, add_self_test(plan, frame, rows, inputs))
        if options.form == "arduino":
            export = as_arduino_library(export, frame, inputs[0])
    # `verify` compares with the whole model, and so shows what the lossy options changed.
    return replace(export, model=model, notes=(*export.notes, *_size_notes(export, frame, plan)))


def _check_options(options: COptions) -> None:
    counts = {
        "flash_budget": options.flash_budget,
        "leaf_bits": options.leaf_bits,
        "max_trees": options.max_trees,
    }
    for name, count in counts.items():
        is_whole = isinstance(count, Integral) and not isinstance(count, bool)
        if count is not None and not (is_whole and count >= 1):
            raise InputError(f"{name} cannot be {count!r}. Give a whole number, 1 or more.")
    if options.device is not None:
        find_device(options.device)
    if options.leaf_bits is not None and options.leaf_bits > _MOST_LEAF_BITS:
        raise InputError(
            f"leaf_bits cannot be above {_MOST_LEAF_BITS}. Leave it out to lose nothing."
        )
    if options.layout == "compact":
        return
    if options.leaf_bits is not None:
        raise InputError('leaf_bits only makes the compact layout smaller. Add layout="compact".')
    if options.flash_budget is not None and options.device is None:
        raise InputError(
            "Only the compact layout knows its size without a compiler. "
            'For flash_budget, add layout="compact", or name a device to compile for.'
        )


def _reduce(model: Scorer, options: COptions) -> tuple[Scorer, tuple[str, ...]]:
    """The model after the lossy options, and a sentence on what they cost."""
    if options.max_trees is None and options.leaf_bits is None:
        return model, ()
    option = "leaf_bits" if options.max_trees is None else "max_trees"
    reduced = whole = require_forest(model, option, "Leave it out, or train smaller members.")
    used = []
    if options.max_trees is not None and options.max_trees < len(whole.trees):
        reduced = lossy.keep_trees(reduced, options.max_trees)
        used.append(f"{len(reduced.trees):,} of {len(whole.trees):,} trees")
    if options.leaf_bits is not None:
        reduced = lossy.round_leaves(reduced, options.leaf_bits)
        used.append(f"{options.leaf_bits}-bit leaves")
    if not used:
        return model, ()
    loss = lossy.describe_loss(whole, reduced, *_rows_for_loss(whole, options))
    return reduced, (f"NOT EXACT: {' and '.join(used)}. {loss}",)


def _rows_for_loss(model: Forest, options: COptions) -> tuple[Rows, str]:
    if options.data is None:
        rows = probe_rows(model, options.input_type, _MOST_PROBES).rows
        return rows, "probe rows (pass data to measure on real ones)"
    rows = model.read(options.data)
    if not len(rows):
        raise InputError("data has no rows to measure the loss on. Pass some, or leave it out.")
    return rows, "rows of your data"


def _check_tables_compile(plan: Plan, device: Device, budget: int) -> None:
    """Tables that no AVR array holds cannot be measured, so their miss is told from the bound."""
    footprint = plan.context.get("footprint")
    if isinstance(device, ATmega328P) and footprint and footprint.avr_excess_bytes:
        flash = footprint.table_bytes + footprint.code_bytes.avr
        budget = min(budget, device.flash_bytes)
        raise InputError(
            f"The export takes up to {flash:,} bytes of flash on the {device.title}, which is "
            f"{flash - budget:,} over {budget:,}. Make it smaller with {_LOSSY_WAYS}."
        )


def _size_notes(export: CExport, frame: Frame, plan: Plan) -> tuple[str, ...]:
    """Measure the flash if a device is named, and hold it to the budget."""
    options = frame.options
    if options.device is not None:
        device = find_device(options.device)
        _check_tables_compile(plan, device, options.flash_budget or device.flash_bytes)
        runtime = DeviceRuntime(export, frame.model, device)
        flash = runtime.size().flash
        size = f"{runtime.entry.function} takes {flash:,} bytes of flash on the {device.title}"
        budget = options.flash_budget or device.flash_bytes
    elif options.flash_budget is not None:
        flash, budget = plan.context["footprint"].most_flash_bytes, options.flash_budget
        size = f"The model takes up to {flash:,} bytes of flash (name a device to measure it)"
    else:
        return ()
    if flash <= budget:
        return (f"{size}, which leaves {budget - flash:,} of {budget:,}.",)
    ways = _LOSSY_WAYS if export.layout == "compact" else 'layout="compact"'
    ways = ways if isinstance(frame.model, Forest) else "fewer or smaller members"
    miss = f"{size}, which is {flash - budget:,} over {budget:,}. Make it smaller with {ways}."
    if options.flash_budget is None:  # The core also comes in chips with more flash.
        return (miss,)
    raise InputError(f"The export misses its flash budget. {miss}")
