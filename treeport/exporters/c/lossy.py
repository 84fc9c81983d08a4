"""The options that give up exactness for size, as rewrites of the model."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.errors import InputError
from treeport.exporters.c.compact.fixed import leaf_unit
from treeport.exporters.c.options import COptions
from treeport.exporters.c.votes import find_votes
from treeport.ir import Aggregation, Forest, Scorer, require_forest


def reduce_model(model: Scorer, options: COptions) -> tuple[Scorer, str]:
    """Apply the lossy options. Also returns a description of what is left, if anything changed."""
    if options.max_trees is None and options.leaf_bits is None:
        return model, ""
    option = "leaf_bits" if options.max_trees is None else "max_trees"
    reduced = whole = require_forest(model, option, "Leave it out, or train smaller members.")
    used = []
    if options.max_trees is not None and options.max_trees < len(whole.trees):
        reduced = keep_trees(reduced, options.max_trees)
        used.append(f"{len(reduced.trees):,} of {len(whole.trees):,} trees")
    if options.leaf_bits and (rounded := round_leaves(reduced, options.leaf_bits)) is not reduced:
        reduced = rounded
        used.append(f"{options.leaf_bits}-bit leaves")
    return reduced, " and ".join(used)


def tree_counts(model: Forest) -> range:
    """The values of `max_trees` that drop some trees, and leave as many for each output."""
    per_round = len({tree.first_score for tree in model.trees})
    return range(per_round, len(model.trees), per_round)


def keep_trees(model: Forest, count: int) -> Forest:
    """The first trees of each output. A rule list keeps its last, which takes all other rows."""
    if model.aggregation is Aggregation.FIRST_MATCH:
        return replace(model, trees=(*model.trees[: count - 1], model.trees[-1]))
    per_round = tree_counts(model).step
    rounds, left_over = divmod(count, per_round)
    if left_over:
        raise InputError(
            f"max_trees={count} would leave some outputs with fewer trees than others. "
            f"Give a multiple of {per_round}, such as {max(rounds, 1) * per_round}."
        )
    trees, seen = [], Counter[int]()
    for tree in model.trees:
        seen[tree.first_score] += 1
        if seen[tree.first_score] <= rounds:
            trees.append(tree)
    is_mean = model.aggregation is Aggregation.MEAN
    divisor = model.divisor * len(trees) / len(model.trees) if is_mean else 1.0
    weights = model.tree_weights[:count]
    return replace(model, trees=tuple(trees), divisor=divisor, tree_weights=weights)


def round_leaves(model: Forest, bits: int) -> Forest:
    """Leaves that take at most `bits` bits each: as counts of votes, or in fixed point.

    It returns the model itself if the compact layout needs no more bits than that anyway.
    """
    votes = find_votes(model, model.trees)
    if votes is None:
        return _round_values(model, bits)
    if votes.counts[:, model.score_slices[0]].sum(axis=1).max() < 2**bits:
        return model
    shares = [_fewer_votes(votes.counts[:, span], 2**bits - 1) for span in model.score_slices]
    leaves = np.hstack(shares)[votes.leaves]
    trees, start = [], 0
    for tree in model.trees:
        value, count = tree.value.copy(), len(tree.leaves)
        value[tree.is_leaf] = leaves[start : start + count]
        trees.append(replace(tree, value=value))
        start += count
    return replace(model, trees=tuple(trees))


def _fewer_votes(counts: Ints, max_votes: int) -> Floats:
    """Round each leaf to a limited number of votes by the largest remainder method."""
    totals = counts.sum(axis=1, keepdims=True)
    seats = np.minimum(totals, max_votes)
    whole, remainders = np.divmod(counts * seats, totals)
    places = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    shares: Floats = (whole + (places < seats - whole.sum(axis=1, keepdims=True))) / seats
    return shares


def _round_values(model: Forest, bits: int) -> Forest:
    leaves = [tree.value[tree.is_leaf] for tree in model.trees]
    if not model.is_additive:
        leaves = [np.vstack(leaves)]
    ends = [(np.nanmin(values, axis=0), np.nanmax(values, axis=0)) for values in leaves]
    span = max(float((high - low).max()) for low, high in ends)
    if not span:
        return model
    unit = 2.0 ** math.ceil(math.log2(span / (2**bits - 1)))
    while any((np.rint(high / unit) - np.rint(low / unit)).max() >= 2**bits for low, high in ends):
        unit *= 2
    if unit <= leaf_unit(model):
        return model
    trees = [replace(tree, value=np.rint(tree.value / unit) * unit) for tree in model.trees]
    bases = np.rint(np.array(model.base_scores) / unit) * unit
    return replace(model, trees=tuple(trees), base_scores=tuple(bases))
