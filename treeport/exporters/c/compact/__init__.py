"""The `compact` layout: the model as bit-packed tables, read by a little integer-only code."""

from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.fixed import FixedLeaves
from treeport.exporters.c.compact.footprint import describe, estimate_footprint
from treeport.exporters.c.compact.packed import pack
from treeport.exporters.c.compact.precision import TOLERANCE
from treeport.exporters.c.compact.tables import Encoding
from treeport.exporters.c.frame import Frame, Plan
from treeport.ir import Aggregation, Forest, require_forest


def plan(frame: Frame, encoding: Encoding = Encoding.BITS) -> Plan:
    model = require_forest(frame.model, "The compact layout", 'Use layout="branches".')
    _refuse_what_needs_floats(model)
    packed = pack(model, frame.options.input_type, encoding)
    footprint = estimate_footprint(model, packed)
    leaves = packed.leaves
    context = {
        "keys": packed.keys,
        "splits": packed.splits,
        "ranges": packed.ranges,
        "leaves": leaves,
        "sections": packed.sections,
        "index_type": packed.index_type,
        "order": packed.order,
        "input_count": len(model.features),
        "derived_count": len(model.derived),
        "footprint": footprint,
        "fixed_point": leaves.fixed_point,
        "step_margins": leaves.step_margins if isinstance(leaves, FixedLeaves) else {},
    }
    return Plan(
        template=leaves.template,
        header="c/compact/header.h.j2",
        context=context,
        notes=describe(footprint),
        settings={"tolerance": TOLERANCE},
        extras=False,
    )


def _refuse_what_needs_floats(model: Forest) -> None:
    if any(tree.linear is not None for tree in model.trees):
        raise UnsupportedError(
            "The compact layout cannot hold linear leaves: they multiply the inputs, and its sums "
            'are in fixed point. Use layout="branches", or train without linear_tree.'
        )
    if model.aggregation is Aggregation.WEIGHTED_MEDIAN and model.is_classifier:
        raise UnsupportedError(
            "The compact layout cannot take a label from a weighted median, whose weights need "
            'floating point. Use layout="branches".'
        )
