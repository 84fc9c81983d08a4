"""The `compact` layout: the model as bit-packed tables, read by a little integer-only code."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treeport.arrays import Array
from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.counts import CountLeaves, pack_counts
from treeport.exporters.c.compact.fixed import FixedLeaves, pack_fixed
from treeport.exporters.c.compact.footprint import estimate_footprint
from treeport.exporters.c.compact.keys import Keys
from treeport.exporters.c.compact.precision import TOLERANCE
from treeport.exporters.c.compact.splits import pack_splits, split_limits
from treeport.exporters.c.compact.tables import WORD_BITS, lay_out
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.narrowing import narrow_feature, narrow_trees, round_up
from treeport.exporters.c.votes import find_votes
from treeport.ir import Aggregation, Coding, Feature, Model, Tree
from treeport.passes.binary import binary_tree


class MissingRange(NamedTuple):
    """The keys that count as missing in some columns."""

    low: int
    span: int
    columns: list[int] | None
    """None if it holds for every column that is tested."""


def plan(frame: Frame) -> Plan:
    model, input_type = frame.model, frame.options.input_type
    _refuse_what_needs_floats(model)
    keys = Keys(input_type, bool(model.derived))
    columns = [narrow_feature(column, input_type) for column in model.columns]
    narrowed = narrow_trees(model.all_trees, columns, input_type, len(model.features))
    trees = [binary_tree(tree) for tree in narrowed]
    ranks = _derived_thresholds(model, trees)
    splits = pack_splits(trees, columns, split_limits(trees, keys, ranks))
    votes = find_votes(model, trees)
    leaves: CountLeaves | FixedLeaves = (
        pack_fixed(model, trees, ranks) if votes is None else pack_counts(model, trees, votes)
    )
    sections = lay_out([*leaves.shape.tables, *splits.tables, *leaves.tables])
    word_count = 1 + sum(len(section.words) for section in sections.values())
    ranges = _missing_ranges(trees, columns, keys)
    footprint = estimate_footprint(model, trees, keys, splits, leaves, word_count)
    context = {
        "keys": keys,
        "splits": splits,
        "leaves": leaves,
        "sections": sections,
        "ranges": ranges,
        "lowest_codes": _lowest_codes(keys),
        "index_type": "unsigned" if word_count * WORD_BITS < 2**16 else "uint32_t",
        "footprint": footprint,
    }
    return Plan(
        template=leaves.template,
        header="c/compact/header.h.j2",
        context=context,
        notes=footprint.sentences(),
        settings={"tolerance": TOLERANCE},
        extras=False,
    )


def _refuse_what_needs_floats(model: Model) -> None:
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


def _derived_thresholds(model: Model, trees: Sequence[Tree]) -> dict[int, Array]:
    """A derived number only meets its own thresholds, so its place among them can stand for it."""
    column = np.concatenate([tree.feature for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees])
    derived = range(len(model.features), len(model.columns))
    return {index: np.unique(threshold[column == index]) for index in derived}


def _missing_ranges(
    trees: Sequence[Tree], columns: Sequence[Feature], keys: Keys
) -> list[MissingRange]:
    tested = np.unique(np.concatenate([tree.feature[~tree.is_leaf] for tree in trees])).tolist()
    sharing = defaultdict(list)
    for index in tested:
        if bounds := columns[index].missing_range:
            sharing[keys.of(bounds[0]), keys.of(bounds[1])].append(index)
    return [
        MissingRange(low, high - low, None if indices == tested else indices)
        for (low, high), indices in sharing.items()
    ]


def _lowest_codes(keys: Keys) -> dict[Coding, int]:
    """For each coding, the key of the lowest input that is read as code 0."""
    floors = {Coding.EXACT: 0.0} | {
        coding: float(Feature("", range(1), coding).code_floor(0))
        for coding in (Coding.TRUNCATE, Coding.FLOOR32)
    }
    return {coding: keys.of(round_up(x, keys.input_type)) for coding, x in floors.items()}
