"""Estimate what each kernel would cost on a stage, and gather the chosen one's tables."""

import math
from typing import NamedTuple

from treeport.exporters.c.stages import Stage
from treeport.exporters.c.vector import walk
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


class Choice(NamedTuple):
    """A candidate kernel and its costs. Lower is better."""

    penalty: int
    """0 for the kernel that was asked for, 1 for another, and 2 if none fits the stack."""
    cycles: float
    """An estimate, for each row."""
    kernel: str


class Candidates:
    """The kernels that can score one stage."""

    def __init__(self, stage: Stage, preferred: str | None) -> None:
        self.stage, self._preferred = stage, preferred
        self.forest = forest = NodeArrays(stage)
        self.inputs = Inputs(forest)
        self.lanes = Lanes(forest, self.inputs)
        self.masks = Masks(forest, self.inputs)
        self.symmetric = (
            Symmetric(forest, self.lanes, self.masks) if is_symmetric(forest, self.lanes) else None
        )
        self.walk_cycles = walk.cycles_per_row(forest, self.lanes)
        self.leaf_bits = max(1, int(forest.leaf_counts.max() - 1).bit_length())
        self.masked: dict[str, Sliced | Symmetric] = {}
        if (
            max(self.masks.rank_bits, default=0) <= MAX_RANK_BITS
            and 1 < forest.leaf_counts.max() <= _MAX_LEAVES
        ):
            self.masked["sliced"] = Sliced(forest, self.masks)
            if self.symmetric:
                self.masked["symmetric"] = self.symmetric

    def fastest(self, rows: int, room: int) -> Choice:
        names = ["walk", *(self.masked if rows >= _MIN_MASK_ROWS else ())]
        fitting = [
            Choice(name != self._preferred, self._cycles(name, rows), name)
            for name in names
            if self.block_stack(name, rows) <= room
        ]
        return min(fitting, default=Choice(2, self.walk_cycles, "walk"))

    def _cycles(self, name: str, rows: int) -> float:
        if name == "walk":
            # Small blocks fetch a tree's nodes for fewer rows; large ones push keys out of cache.
            return self.walk_cycles * (1 + 16 / rows + self.block_stack(name, rows) / 2**19)
        # A mask of fewer rows than a vector register costs as much as a full one.
        per_block = self.masked[name].cycles_per_block * max(1, rows / 320)
        return (
            self.masks.cycles_per_row
            + self.leaf_bits / 8 * len(self.forest.trees)
            + per_block / rows
        )

    @property
    def row_stack(self) -> int:
        return self.lanes.count * self.inputs.bits // 8 + 6 * MAX_RUN_LENGTH + 8 * self.forest.width

    def block_stack(self, name: str, rows: int) -> int:
        """It includes `row_stack`, since short blocks go row by row."""
        if name == "walk":
            return self.row_stack + rows * (self.lanes.count * self.inputs.bits // 8 + 6)
        leaf_bytes = _TREES_PER_SWEEP * math.ceil(self.leaf_bits / 8)
        sums = 3 * 8 * self.forest.width
        ranking = self.inputs.bits // 8 + 3
        per_row = math.ceil(self.masked[name].mask_count / 8) + leaf_bytes + ranking
        return self.row_stack + sums + rows * per_row


class Kernel:
    """All that the templates need for one stage."""

    def __init__(self, candidates: Candidates, name: str, rows: int) -> None:
        self.name, self.rows, self.stage = name, rows, candidates.stage
        self.inputs, self.lanes, self.masks = candidates.inputs, candidates.lanes, candidates.masks
        self.leaf_bits = candidates.leaf_bits
        self.leaves = Leaves(candidates.forest, share=name == "walk")
        self.block_stack = candidates.block_stack(name, rows)
        self.row_stack = candidates.row_stack
        self.masked = candidates.masked.get(name)
        self.shuffled_leaves = self._shuffled_leaves(int(candidates.forest.leaf_counts.max()))
        """If not 0, AVX-512 holds this many of a tree's leaves in registers."""
        self.leaves.pad(self.shuffled_leaves)
        cycles_alone = candidates.walk_cycles
        if isinstance(self.masked, Symmetric):
            cycles_alone = self.masked.cycles_alone
        else:
            self.walk = walk.Walk(candidates.forest, self.inputs, self.lanes, self.leaves)
        if self.masked:
            self.fewest_rows = math.ceil(self.masked.cycles_per_block * rows / 256 / cycles_alone)
            """A block with fewer rows is quicker row by row."""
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
        if self.masked and is_plain_sum and is_worth_it:
            return math.ceil(limit / _LEAVES_PER_SHUFFLE) * _LEAVES_PER_SHUFFLE
        return 0
