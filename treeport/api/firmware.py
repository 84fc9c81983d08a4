"""A C export with the options of `to_c` that are for microcontrollers."""

from dataclasses import replace

from treeport.api.flash_budget import plan_within_budget
from treeport.api.losses import MAX_PROBES, Losses
from treeport.exporters.c.export import CExport, render_c
from treeport.exporters.c.folders import ArduinoExport, CMakeExport
from treeport.exporters.c.frame import Frame
from treeport.exporters.c.lossy import reduce_model
from treeport.exporters.c.options import COptions
from treeport.exporters.c.self_test import add_self_test
from treeport.ir import Scorer
from treeport.roundtrip.probes import probe_rows
from treeport.runtimes.c.interface import Interface


def export_for_device(model: Scorer, options: COptions) -> CExport:
    losses = Losses(model, options)
    reduced, given_up = reduce_model(model, options)
    frame = Frame(reduced, options)
    layout, plan, size_notes = plan_within_budget(frame, losses)
    if given_up:
        plan = replace(plan, notes=(f"NOT EXACT: {given_up}. {losses.of(reduced)}", *plan.notes))
    export = render_c(frame, layout, plan)
    if options.self_test or options.form == "arduino":
        interface = Interface(export, reduced)
        rows = interface.admit(probe_rows(reduced, options.input_type, MAX_PROBES).rows)
        inputs = interface.encode(rows)
        if options.self_test:
            export = render_c(frame, layout, add_self_test(plan, frame, rows, inputs))
        if options.form == "arduino":
            export = ArduinoExport.around(export, frame, example_row=inputs[0].tolist())
    if options.form == "cmake":
        export = CMakeExport.around(export, frame)
    # `verify` compares with the whole model, and so shows what the lossy options changed.
    return replace(export, model=model, notes=(*export.notes, *size_notes))
