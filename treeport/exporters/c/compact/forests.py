"""What the compact layout's templates need to know about one forest."""

from typing import Any

from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.fixed import FixedLeaves
from treeport.exporters.c.compact.footprint import estimate_footprint
from treeport.exporters.c.compact.packed import pack
from treeport.exporters.c.compact.tables import Encoding
from treeport.ir import Aggregation, Forest, LinkKind


def forest_context(
    model: Forest, input_type: str, encoding: Encoding, *, has_label: bool = True
) -> dict[str, Any]:
    _refuse_what_needs_floats(model)
    packed = pack(model, input_type, encoding, has_label=has_label)
    leaves = packed.leaves
    has_softmax = any(target.link.kind is LinkKind.SOFTMAX for target in model.targets)
    return {
        "keys": packed.keys,
        "splits": packed.splits,
        "ranges": packed.ranges,
        "leaves": leaves,
        "sections": packed.sections,
        "index_type": packed.index_type,
        "order": packed.order,
        "footprint": estimate_footprint(model, packed),
        "fixed_point": leaves.fixed_point,
        "step_margins": leaves.step_margins if isinstance(leaves, FixedLeaves) else {},
        "has_median": bool(model.tree_weights),
        "needs_strict_math": has_softmax or bool(model.tree_weights),
    }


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
