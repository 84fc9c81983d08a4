"""The table of layouts, and the choice that `auto` makes among them."""

import importlib

from treeport.exporters.c.frame import Frame, Plan

# Each has `plan(frame) -> Plan`.
_MODULE_OF_LAYOUT = {
    "branches": "treeport.exporters.c.branches",
    "compact": "treeport.exporters.c.compact",
    "vector": "treeport.exporters.c.vector",
}


def choose_layout(frame: Frame) -> str:
    if frame.options.layout != "auto":
        return frame.options.layout
    return "branches"


def plan_layout(layout: str, frame: Frame) -> Plan:
    plan: Plan = importlib.import_module(_MODULE_OF_LAYOUT[layout]).plan(frame)
    return plan
