"""The registry of layouts, and the choice that `auto` makes among them."""

import importlib

from treeport.exporters.c.frame import Frame, Plan

# Each module has `plan(frame) -> Plan`.
_MODULE_OF_LAYOUT = {
    "branches": "treeport.exporters.c.branches",
    "compact": "treeport.exporters.c.compact",
    "vector": "treeport.exporters.c.vector",
}
# Up to this size, nested ifs are readable, and a processor predicts most of the branches.
_MAX_READABLE_NODES = 1_000
# Past this size, nested ifs fit no microcontroller's flash, and take minutes to compile.
_MAX_DEVICE_NODES = 50_000


def choose_layout(frame: Frame) -> str:
    options, nodes = frame.options, frame.model.node_count
    if options.layout != "auto":
        return options.layout
    # Integer inputs come from sensors, and a microcontroller has no room for blocks of rows.
    is_for_device = options.has_device_options or not frame.has_float_inputs
    max_nodes = _MAX_DEVICE_NODES if is_for_device else _MAX_READABLE_NODES
    return "branches" if nodes <= max_nodes else "vector"


def plan_layout(layout: str, frame: Frame) -> Plan:
    plan: Plan = importlib.import_module(_MODULE_OF_LAYOUT[layout]).plan(frame)
    return plan
