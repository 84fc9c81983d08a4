"""The `vector` layout: the model is data, which small branch-free kernels score."""

from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.vector.kernels import Candidates, Choice, Kernel
from treeport.ir import Forest

STACK_BUDGET = 256 * 1024
"""The most bytes of stack that a batch takes, unless one row alone needs more."""

_SPARE = 4 * 1024
"""For alignment, saved registers and the C library's `exp`."""

_BLOCK_ROWS = (512, 256, 128, 64, 16, 4, 1)
_CYCLES_PER_STEP = 8


def plan(frame: Frame) -> Plan:
    stages = [Candidates(stage, frame.options.kernel) for stage in frame.stages]
    rows, choices = _fastest_that_fits(frame, stages)
    kernels = [Kernel(s, choice.masked, rows) for s, choice in zip(stages, choices, strict=True)]
    # One kernel runs at a time, so they share their part of the stack.
    batch = _frame_stack(frame, rows) + max((k.block_stack for k in kernels), default=0)
    single = _frame_stack(frame, 1) + max((k.row_stack for k in kernels), default=0)
    # The lookups of a forest's derived numbers are too minor to name.
    named = kernels[-1:] if isinstance(frame.model, Forest) else kernels
    name = "+".join(dict.fromkeys(kernel.name for kernel in named))
    how = f"the {name} kernel on blocks of {rows} rows" if name else "no trees"
    note = (
        f'Layout "vector", with {how}. The stack takes up to {batch // 1024} KB for a batch, '
        f"and {single // 1024} KB for one row."
    )
    cycles = sum(choice.cycles for choice in choices) + _CYCLES_PER_STEP * len(frame.program.steps)
    return Plan(
        template="c/vector.c.j2",
        context={"kernels": {kernel.stage.prefix: kernel for kernel in kernels}},
        notes=(note,),
        settings={
            "kernel": name or "none",
            "block_rows": rows,
            "stack_kb": batch // 1024,
            "estimated_cycles": round(cycles),
        },
        block_rows=rows,
    )


def _fastest_that_fits(frame: Frame, stages: list[Candidates]) -> tuple[int, list[Choice]]:
    plans = []
    for rows in _BLOCK_ROWS:
        room = STACK_BUDGET - _frame_stack(frame, rows)
        choices = [stage.fastest(rows, room) for stage in stages]
        penalty = max((choice.penalty for choice in choices), default=0)
        plans.append((penalty, sum(choice.cycles for choice in choices), rows, choices))
    # If nothing fits, the smallest block comes nearest.
    _, _, rows, choices = min(plans, key=lambda plan: plan[:3])
    return rows, choices


def _frame_stack(frame: Frame, rows: int) -> int:
    return _SPARE + frame.stack_once + rows * frame.stack_per_row
