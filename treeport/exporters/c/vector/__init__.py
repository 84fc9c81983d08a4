"""The `vector` layout: the model is data, and small kernels score it without branching on it."""

from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.vector.kernels import Candidates, Kernel

STACK_BUDGET = 256 * 1024
"""The most bytes of stack that a batch takes, unless one row alone needs more."""

_SPARE = 4 * 1024
"""For alignment, saved registers and the C library's `exp`."""

_BLOCK_ROWS = (512, 256, 128, 64, 16, 4, 1)


def plan(frame: Frame) -> Plan:
    stages = [Candidates(stage, frame.options.kernel) for stage in frame.stages]
    rows, chosen = _fastest_that_fits(frame, stages)
    kernels = [Kernel(stage, name, rows) for stage, name in zip(stages, chosen, strict=True)]
    batch = rows * frame.stack_per_row + sum(kernel.block_stack for kernel in kernels)
    single = frame.stack_per_row + sum(kernel.row_stack for kernel in kernels)
    note = (
        f'Layout "vector", with the {chosen[-1]} kernel on blocks of {rows} rows. The stack '
        f"takes up to {_kilobytes(batch)} KB for a batch, and {_kilobytes(single)} KB for one row."
    )
    return Plan(
        template="c/vector.c.j2",
        context={"kernels": {kernel.stage.prefix: kernel for kernel in kernels}},
        notes=(note,),
        settings={"kernel": chosen[-1], "block_rows": rows, "stack_kb": _kilobytes(batch)},
        block_rows=rows,
    )


def _fastest_that_fits(frame: Frame, stages: list[Candidates]) -> tuple[int, list[str]]:
    plans = []
    for rows in _BLOCK_ROWS:
        room = (STACK_BUDGET - _SPARE - rows * frame.stack_per_row) // len(stages)
        best = [stage.fastest(rows, room) for stage in stages]
        plans.append((sum(cycles for cycles, _ in best), rows, [name for _, name in best]))
    # If nothing fits, the smallest block comes nearest.
    _, rows, names = min(plans)
    return rows, names


def _kilobytes(array_bytes: int) -> int:
    return (array_bytes + _SPARE) // 1024
