"""The `compact` layout: the model as packed tables, read by a little integer-only code."""

from treeport.exporters.c.compact.footprint import describe
from treeport.exporters.c.compact.forests import forest_context
from treeport.exporters.c.compact.precision import TOLERANCE
from treeport.exporters.c.compact.programs import program_context
from treeport.exporters.c.compact.tables import Encoding
from treeport.exporters.c.frame import Frame, Plan
from treeport.ir import Forest, as_program


def plan(frame: Frame, encoding: Encoding = Encoding.BITS) -> Plan:
    if isinstance(frame.model, Forest):
        context = forest_context(frame.model, frame.options.input_type, encoding)
        template = context["leaves"].template
    else:
        context = program_context(frame, as_program(frame.model), encoding)
        template = "c/compact/program.c.j2"
    return Plan(
        template=template,
        header="c/compact/header.h.j2",
        context=context,
        notes=describe(context["footprint"]),
        settings={"tolerance": TOLERANCE},
        extras=False,
    )
