"""Estimate the flash, stack and time that a compact export needs, without a compiler.

The tables and the steps are exact. Code and stack are upper bounds for GCC at `-Os`, added up
from the parts that the export uses, and the tests hold them against each cross-compiler.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.exporters.c.compact.fixed import FixedLeaves
from treeport.exporters.c.compact.packed import Packed
from treeport.ir import Forest


class Bytes(NamedTuple):
    cortex_m0: int
    avr: int

    @property
    def riscv32(self) -> int:
        """Larger than Thumb code, as only some RISC-V instructions have a short form."""
        return self.cortex_m0 * 3 // 2


_CODE_OF_PART = {
    "walk": Bytes(250, 620),
    "preorder walk": Bytes(200, 520),
    "table": Bytes(24, 70),
    "64-bit keys": Bytes(220, 0),
    "sets": Bytes(90, 260),
    "whole part": Bytes(130, 330),
    "kind of test": Bytes(28, 60),
    "missing range": Bytes(32, 70),
    "ranged column": Bytes(10, 20),
    "lookups": Bytes(90, 260),
    "counts": Bytes(130, 340),
    "quick count": Bytes(170, 330),
    "recount": Bytes(450, 900),
    "sums": Bytes(90, 200),
    "64-bit sums": Bytes(60, 500),
    "base score": Bytes(16, 44),
    "target": Bytes(60, 170),
    "median": Bytes(5_500, 0),
    "median weight": Bytes(8, 0),
    "member": Bytes(60, 160),
    "soft vote": Bytes(300, 900),
    "soft member": Bytes(260, 600),
    "copied column": Bytes(12, 24),
    "ranks": Bytes(110, 400),
    "64-bit ranks": Bytes(220, 700),
    "operation": Bytes(12, 44),
    "64-bit operation": Bytes(24, 100),
}
_LARGEST_AVR_ARRAY = 2**15 - 1
_CALL_FRAMES = 168
_MEMBER_FRAMES = 96
_SOFT_FLOAT_FRAMES = 64
_RECOUNT_FRAMES = 40
_RECOUNT_NUMBER = 12


@dataclass(frozen=True)
class Footprint:
    table_bytes: int
    code_bytes: Bytes
    stack_bytes: int
    steps: int
    """The most splits that one row can meet."""

    @property
    def max_flash_bytes(self) -> int:
        return self.table_bytes + max(self.code_bytes.avr, self.code_bytes.riscv32)

    @property
    def avr_excess_bytes(self) -> int:
        """The bytes by which the tables exceed the largest array that an AVR compiler takes."""
        return max(self.table_bytes - _LARGEST_AVR_ARRAY, 0)


def estimate_footprint(model: Forest, packed: Packed) -> Footprint:
    parts = [*_walk_parts(model, packed), *_leaf_parts(model, packed)]
    cortex_m0, avr = np.sum([_CODE_OF_PART[part] for part in parts], axis=0).tolist()
    runs_on_avr = packed.keys.input_type != "float64" and not model.tree_weights
    code = Bytes(cortex_m0, avr if runs_on_avr else 0)
    steps = sum(tree.depth for tree in packed.trees)
    leaves, scores = packed.leaves, model.score_count
    stack = _CALL_FRAMES + 8 * len(model.derived) + 12 * len(model.tree_weights)
    stack += _SOFT_FLOAT_FRAMES * bool(model.tree_weights)
    stack += scores * np.dtype(leaves.fixed_point.number_type).itemsize
    if not isinstance(leaves, FixedLeaves):
        stack += 2 * scores * np.dtype(leaves.count_type).itemsize
        if leaves.recounts:
            stack += _RECOUNT_FRAMES + _RECOUNT_NUMBER * (scores + 1)
            steps *= 2
    return Footprint(packed.table_bytes, code, stack, steps)


def combined_footprint(
    members: Sequence[Footprint], parts: Iterable[str], table_bytes: int, stack_bytes: int
) -> Footprint:
    """A program's footprint: its members plus the code around them."""
    codes = [*(member.code_bytes for member in members), *map(_CODE_OF_PART.__getitem__, parts)]
    cortex_m0, avr = np.sum(codes, axis=0).tolist()
    return Footprint(
        table_bytes + sum(member.table_bytes for member in members),
        Bytes(cortex_m0, avr if all(member.code_bytes.avr for member in members) else 0),
        stack_bytes + _MEMBER_FRAMES + max(member.stack_bytes for member in members),
        2 * sum(member.steps for member in members),
    )


def describe(footprint: Footprint) -> tuple[str, ...]:
    cortex_m0, avr = footprint.code_bytes
    on_avr = f", {avr:,} on AVR" if avr else ""
    return (
        f"Flash: {footprint.table_bytes:,} bytes of tables, and at most {cortex_m0:,} bytes of "
        f"code on Cortex-M{on_avr} and {footprint.code_bytes.riscv32:,} on RISC-V.",
        f"RAM: none static, and at most {footprint.stack_bytes:,} bytes of stack. "
        f"A row meets at most {footprint.steps:,} splits.",
    )


def _walk_parts(model: Forest, packed: Packed) -> Iterator[str]:
    yield "walk" if packed.order is None else "preorder walk"
    yield from ("table" for section in packed.sections.values() if section.table.width)
    yield from ("kind of test" for _ in packed.splits.kinds)
    for missing_range in packed.ranges:
        yield "missing range"
        yield from ("ranged column" for _ in missing_range.columns or ())
    optional = {
        "64-bit keys": packed.keys.input_type == "float64",
        "sets": packed.splits.sets,
        "whole part": packed.splits.sets and packed.keys.is_float,
        "lookups": model.derived,
    }
    yield from (part for part, is_used in optional.items() if is_used)


def _leaf_parts(model: Forest, packed: Packed) -> Iterator[str]:
    leaves = packed.leaves
    yield from ("target" for target in model.targets if target.classes)
    if isinstance(leaves, FixedLeaves):
        yield "sums"
        yield from ("base score" for _ in leaves.bases)
        yield from ("median weight" for _ in model.tree_weights)
        optional = {
            "64-bit sums": leaves.fixed_point.number_type == "int64",
            "median": bool(model.tree_weights),
        }
    else:
        optional = {
            "counts": leaves.share_bits > 0,
            "quick count": len(model.trees) > 1 or len(model.targets) > 1,
            "recount": leaves.recounts,
        }
    yield from (part for part, is_used in optional.items() if is_used)
