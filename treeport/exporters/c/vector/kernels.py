"""Estimate what each kernel would cost on a stage, and gather the chosen one's tables."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from treeport.exporters.c.stages import Stage
from treeport.exporters.c.vector import hybrid, walk
from treeport.exporters.c.vector.hybrid import Hybrid
from treeport.exporters.c.vector.inputs import Inputs
from treeport.exporters.c.vector.lanes import Lanes
from treeport.exporters.c.vector.leaves import MAX_RUN_LENGTH, Leaves
from treeport.exporters.c.vector.masks import MAX_RANK_BITS, Masks
from treeport.exporters.c.vector.nodes import NodeArrays
from treeport.exporters.c.vector.ranking import RankingTables
from treeport.exporters.c.vector.sliced import Sliced
from treeport.exporters.c.vector.symmetric import Symmetric, is_symmetric
from treeport.exporters.c.vector.tables import CArray

_TREES_PER_SWEEP = 8
_MIN_MASK_ROWS = 64
_MAX_LEAVES = 2**16
# One shuffle picks among 32 leaves. Past four of them, loading each row's leaf is as quick.
_LEAVES_PER_SHUFFLE, _MAX_SHUFFLED_LEAVES = 32, 128
_MIN_SHUFFLED_TREES = 8
_MIN_HYBRID_LEAVES = 256
# Exits from a tree's top. A larger top is no quicker, and a smaller one needs less stack.
_TOP_SIZES = (192, 128, 64)
_STEPS_TO_START_WALKING = 2
# A walk has a node and a place among the late ones. In a block, it also keeps four trees' leaves.
_TREE_BYTES, _ROW_BYTES = 4 + 2, 4 + 2 + 4 * 4

Masked = Sliced | Symmetric


class Choice(NamedTuple):
    """A candidate kernel and its costs. Lower is better."""

    penalty: int
    """0 for the kernel that was asked for, 1 for another, and 2 if none fits the stack."""
    cycles: float
    """An estimate, for each row."""
    masked: Masked | None
    """The kernel, or None for the plain walk."""


class Candidates:
    """The kernels that can score one stage."""

    def __init__(self, stage: Stage, preferred: str | None) -> None:
        self.stage, self._preferred = stage, preferred
        self.forest = forest = NodeArrays(stage)
        self.inputs = Inputs(forest)
        self.lanes = Lanes(forest, self.inputs)
        self.walk_cycles = walk.cycles_per_row(forest, self.lanes, forest.usual_depth)
        self._masked = [
            kernel
            for kernel in self._masked_kernels()
            if max(kernel.masks.rank_bits, default=0) <= MAX_RANK_BITS
        ]

    def _masked_kernels(self) -> Iterator[Masked]:
        forest, leaf_count = self.forest, self.forest.leaf_counts.max()
        if 1 < leaf_count <= _MAX_LEAVES:
            masks = Masks(forest, self.inputs)
            yield Sliced(forest, masks)
            if is_symmetric(forest, self.lanes):
                yield Symmetric(forest, self.lanes, masks)
        if leaf_count > _MIN_HYBRID_LEAVES:
            yield from (Hybrid(forest, self.inputs, exits) for exits in _TOP_SIZES)
        elif leaf_count > 1 and self._preferred == "hybrid":
            yield Hybrid(forest, self.inputs, (leaf_count + 2) // 2)

    def fastest(self, rows: int, room: int) -> Choice:
        fitting = [
            Choice(_name(kernel) != self._preferred, self._cycles(kernel, rows), kernel)
            for kernel in [None, *(self._masked if rows >= _MIN_MASK_ROWS else ())]
            if self.block_stack(kernel, rows) <= room
        ]
        return min(fitting, key=lambda c: c[:2], default=Choice(2, self.walk_cycles, None))

    def _cycles(self, kernel: Masked | None, rows: int) -> float:
        if kernel is None:
            # Small blocks fetch a tree's nodes for fewer rows; large ones push keys out of cache.
            return self.walk_cycles * (1 + 16 / rows + self.block_stack(None, rows) / 2**19)
        # A mask of fewer rows than a vector register costs as much as a full one.
        per_block = kernel.cycles_per_block * max(1, rows / 320)
        cycles = kernel.leaf_bits / 8 * len(self.forest.trees) + per_block / rows
        if not isinstance(kernel, Hybrid):
            return cycles + kernel.masks.cycles_per_row
        # Each run reads the rows again, with tables that have left the cache.
        reading = 2 * len(kernel.run_lengths) * (kernel.masks.cycles_per_row + self.lanes.count)
        steps = kernel.usual_steps + _STEPS_TO_START_WALKING
        walking = walk.cycles_per_row(self.forest, self.lanes, steps)
        return cycles + reading + walking * (1 + 32 / rows)

    @property
    def row_stack(self) -> int:
        lanes = self.lanes.count * self.inputs.bits // 8
        walks = min(len(self.forest.trees), MAX_RUN_LENGTH)
        return lanes + _TREE_BYTES * walks + 8 * self.forest.width

    def block_stack(self, kernel: Masked | None, rows: int) -> int:
        """It includes `row_stack`, since short blocks go row by row."""
        once = self.row_stack + 3 * 8 * self.forest.width
        walking = self.lanes.count * self.inputs.bits // 8 + _ROW_BYTES
        if kernel is None:
            return once + rows * walking
        marking = math.ceil(kernel.mask_count / 8) + self.inputs.bits // 8 + 3
        if isinstance(kernel, Hybrid):
            return once + rows * (max(kernel.run_lengths) + max(marking, walking))
        return once + rows * (marking + _TREES_PER_SWEEP * math.ceil(kernel.leaf_bits / 8))


def _name(kernel: Masked | None) -> str:
    return kernel.name if kernel else "walk"


class Kernel:
    """All that the templates need for one stage."""

    def __init__(self, candidates: Candidates, masked: Masked | None, rows: int) -> None:
        self.masked, self.name = masked, _name(masked)
        self.rows, self.stage = rows, candidates.stage
        self.inputs, self.lanes = candidates.inputs, candidates.lanes
        self.walks_rows = self.name in ("walk", "hybrid")
        """Whether a block's rows step through nodes, which then say where their leaves are."""
        max_run = hybrid.MAX_RUN_LENGTH if self.name == "hybrid" else MAX_RUN_LENGTH
        self.leaves = Leaves(candidates.forest, share=self.walks_rows, max_run=max_run)
        self.block_stack = candidates.block_stack(masked, rows)
        self.row_stack = candidates.row_stack
        self.shuffled_leaves = self._shuffled_leaves(int(candidates.forest.leaf_counts.max()))
        """If not 0, AVX-512 holds this many of a tree's leaves in registers."""
        self.leaves.pad(self.shuffled_leaves)
        cycles_alone = candidates.walk_cycles
        if isinstance(self.masked, Symmetric):
            cycles_alone = self.masked.cycles_alone
        else:
            self.walk = walk.Walk(candidates.forest, self.inputs, self.lanes, self.leaves)
        self.fewest_rows = min(rows, 16)
        """A block with fewer rows is quicker row by row."""
        if self.masked:
            self.masks, self.leaf_bits = self.masked.masks, self.masked.leaf_bits
            self.fewest_rows = math.ceil(self.masked.cycles_per_block * rows / 256 / cycles_alone)
            self.fewest_rows = min(max(self.fewest_rows, 2), rows // 2)
            # Offsets count eight-byte words, which an x86 address scales for free.
            self.splits = CArray(self.masked.splits * (rows // 64), "uint16")
            if self.masks.rankings:
                self.ranking = RankingTables(self.masks.rankings, self.inputs.float_type)
            self.unions = CArray(self.masks.unions * (rows // 64), "uint16")

    def _shuffled_leaves(self, limit: int) -> int:
        leaves = self.leaves
        is_plain_sum = leaves.width == 1 and not (leaves.linear or self.stage.first_match)
        is_worth_it = limit <= _MAX_SHUFFLED_LEAVES and leaves.longest_run >= _MIN_SHUFFLED_TREES
        if not self.walks_rows and is_plain_sum and is_worth_it:
            return math.ceil(limit / _LEAVES_PER_SHUFFLE) * _LEAVES_PER_SHUFFLE
        return 0
