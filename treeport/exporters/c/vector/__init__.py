"""The `vector` layout: the model is data, and small kernels score it without branching on it."""

from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.vector.kernels import Candidates, Choice, Kernel

STACK_BUDGET = 256 * 1024
"""The most bytes of stack that a batch takes, unless one row alone needs more."""

_SPARE = 4 * 1024
"""For alignment, saved registers and the C library's `exp`."""

_BLOCK_ROWS = (512, 256, 128, 64, 16, 4, 1)


def plan(frame: Frame) -> Plan:
    stages = [Candidates(stage, frame.options.kernel) for stage in frame.stages]
    rows, choices = _fastest_that_fits(frame, stages)
    kernels = [Kernel(s, choice.kernel, rows) for s, choice in zip(stages, choices, strict=True)]
    batch = _kilobytes(rows * frame.stack_per_row + sum(k.block_stack for k in kernels))
    single = _kilobytes(frame.stack_per_row + sum(k.row_stack for k in kernels))
    note = (
        f'Layout "vector", with the {kernels[-1].name} kernel on blocks of {rows} rows. '
        f"The stack takes up to {batch} KB for a batch, and {single} KB for one row."
    )
    return Plan(
        template="c/vector.c.j2",
        context={"kernels": {kernel.stage.prefix: kernel for kernel in kernels}},
        notes=(note,),
        settings={
            "kernel": kernels[-1].name,
            "block_rows": rows,
            "stack_kb": batch,
            "estimated_cycles": round(sum(choice.cycles for choice in choices)),
        },
        block_rows=rows,
    )


def _fastest_that_fits(frame: Frame, stages: list[Candidates]) -> tuple[int, list[Choice]]:
    plans = []
    for rows in _BLOCK_ROWS:
        room = (STACK_BUDGET - _SPARE - rows * frame.stack_per_row) // len(stages)
        choices = [stage.fastest(rows, room) for stage in stages]
        demerit = max(choice.demerit for choice in choices)
        plans.append((demerit, sum(choice.cycles for choice in choices), rows, choices))
    # If nothing fits, the smallest block comes nearest.
    _, _, rows, choices = min(plans)
    return rows, choices


def _kilobytes(array_bytes: int) -> int:
    return (array_bytes + _SPARE) // 1024
