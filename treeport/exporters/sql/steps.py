"""A CASE expression as a flat stream of steps, and how to cut one that is too large to compile."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from treeport.exporters.sql.draft import references


class CaseStep(NamedTuple):
    kind: Literal["case", "when", "else", "end"]
    depth: int
    condition: str = ""
    result: str = ""
    """Empty if a nested CASE follows."""


class _Piece(NamedTuple):
    """One arm of a CASE, or a whole CASE."""

    steps: list[CaseStep]
    size: float


def cut_to_size(
    steps: Iterable[CaseStep], max_size: int, bind: Callable[[list[CaseStep]], str]
) -> list[CaseStep]:
    """The same CASE, with pieces moved out until it and each piece have about `max_size` tests.

    `bind` computes a piece in an earlier stage, and returns a reference to it.
    """

    def as_result(arm: CaseStep, case: _Piece) -> _Piece:
        return _Piece([arm._replace(result=bind(case.steps))], _size(arm) + 1)

    def closed(arms: list[_Piece], depth: int) -> _Piece:
        # The last arms move into a CASE of their own, which the earlier ones reach by ELSE.
        tail: list[_Piece] = []
        size = 0.0
        for arm in reversed(arms):
            if size + arm.size > max_size and len(tail) > 1:
                tail = [as_result(CaseStep("else", depth), _case(tail[::-1], depth))]
                size = tail[0].size
            tail.append(arm)
            size += arm.size
        return _case(tail[::-1], depth)

    open_cases: list[list[_Piece]] = []
    for step in steps:
        if step.kind == "case":
            open_cases.append([])
        elif step.kind != "end":
            open_cases[-1].append(_Piece([step], _size(step)))
        else:
            case = closed(open_cases.pop(), step.depth)
            if not open_cases:
                break
            [arm] = open_cases[-1].pop().steps
            nested = _Piece([arm, *case.steps], _size(arm) + case.size)
            open_cases[-1].append(nested if case.size <= max_size / 2 else as_result(arm, case))
    return case.steps


def _case(arms: list[_Piece], depth: int) -> _Piece:
    steps = [
        CaseStep("case", depth),
        *(step for arm in arms for step in arm.steps),
        CaseStep("end", depth),
    ]
    return _Piece(steps, sum(arm.size for arm in arms))


def _size(step: CaseStep) -> float:
    """The size, in tests. Each further value in an IN list counts as half a test."""
    return len(references(step.condition + step.result)) + step.condition.count(",") / 2
