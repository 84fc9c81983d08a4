"""Ensembles and computed columns in the compact layout, where integers can do them exactly.

Each member is packed as a plain forest is, and more code fills its row and combines the results.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.combinations import Kind, find_combination
from treeport.exporters.c.compact.fixed import FixedLeaves
from treeport.exporters.c.compact.footprint import Footprint, combined_footprint
from treeport.exporters.c.compact.forests import forest_context
from treeport.exporters.c.compact.members import Member, Ranked, as_member, merged_run
from treeport.exporters.c.compact.precision import TOLERANCE, FixedPoint
from treeport.exporters.c.compact.tables import Encoding, width_of
from treeport.exporters.c.frame import Frame
from treeport.exporters.c.syntax import RENDERER
from treeport.exporters.c.votes import find_votes
from treeport.ir import Program

_SOFT_ONE = 2**61
_PIECE = 2**16
_SUPPORTED = (
    "It holds one forest on inputs or their ratios, a weighted sum of regressors, a hard vote, and "
    "a soft vote of random forests, where a vote's weights are whole numbers or halves of them"
)


class Part(NamedTuple):
    """One member's rendered code, and what the program's template needs to call it."""

    name: str
    member: Member
    context: Mapping[str, Any]
    code: str
    weight: int


def program_context(frame: Frame, program: Program, encoding: Encoding) -> dict[str, Any]:
    combination = find_combination(program)
    if combination is None or not all(run.forest.is_additive for run in program.runs):
        what = "its extra outputs" if program.extra_names else "the arithmetic after its trees"
        raise _refusal(f"cannot hold this model ({program.origin}) because of {what}")
    kind, runs = combination.kind, program.runs
    if any(tree.linear for run in runs for tree in run.forest.trees):
        raise _refusal("cannot hold linear leaves")
    if kind is Kind.LINEAR:
        runs = [merged_run(program, combination.values)]
    parts = [
        _part(frame, number, as_member(run, program, frame.options.input_type), kind, encoding)
        for number, run in enumerate(runs, start=1)
    ]
    weights = combination.weights or [1]
    parts = [part._replace(weight=w) for part, w in zip(parts, weights, strict=True)]
    ranked = [c for part in parts for c in part.member.columns or () if isinstance(c, Ranked)]
    largest = max((column.ratio.largest_number for column in ranked), default=0)
    limits = [abs(number) for column in ranked for pair in column.limits for number in pair]
    context: dict[str, Any] = {
        "kind": kind,
        "parts": parts,
        "has_ranks": bool(ranked),
        "whole_type": "int32" if largest < 2**31 else "int64",
        "limit_bits": 16 if max(limits, default=0) < 2**16 else 32,
        "step_margins": {},
        "has_median": False,
        "needs_strict_math": False,
    }
    if kind is Kind.HARD_VOTE:
        context["fixed_point"] = FixedPoint("int32", sum(weights), 0)
    elif kind is Kind.SOFT_VOTE:
        context |= _soft_vote(parts)
    else:
        shared = ("fixed_point", "step_margins", "needs_strict_math")
        context |= {key: parts[0].context[key] for key in shared}
        # The link is the forest's own, but the sizes in the header are the program's.
        context["frame"] = own = Frame(parts[0].member.forest, frame.options)
        own.sizes = frame.sizes
    return context | {"footprint": _footprint(context, program, parts, ranked)}


def _refusal(cause: str) -> UnsupportedError:
    return UnsupportedError(
        f"The compact layout computes only with integers, and {cause}. {_SUPPORTED}. "
        'Use layout="branches".'
    )


def _part(frame: Frame, number: int, member: Member, kind: Kind, encoding: Encoding) -> Part:
    name = f"{frame.name}_member{number}"
    has_label = kind is not Kind.SOFT_VOTE
    context = forest_context(member.forest, member.input_type, encoding, has_label=has_label)
    if kind is Kind.SOFT_VOTE and isinstance(context["leaves"], FixedLeaves):
        raise _refusal(f"member {number} of this soft vote has leaves that are not counts of rows")
    code = RENDERER.render(
        context["leaves"].template,
        frame.options.templates,
        **context,
        is_member=True,
        has_label=has_label,
        model=member.forest,
        name=name,
        macro=frame.macro,
        api="static inline " if frame.options.form == "header" else "",
    )
    return Part(name, member, context, code.strip(), 1)


def _soft_vote(parts: Sequence[Part]) -> dict[str, Any]:
    """Members' scores are scaled to one unit and added. A close vote is counted again, exactly."""
    total = sum(part.weight for part in parts)
    points: list[FixedPoint] = [part.context["fixed_point"] for part in parts]
    pairs = list(zip(parts, points, strict=True))
    factors = [_SOFT_ONE * part.weight // (total * int(point.one)) for part, point in pairs]
    error = sum(p.error * f + int(p.one) for p, f in zip(points, factors, strict=True))
    # The recount handles 2**-16 to 2**16, so scale up until the smallest number is in range.
    sizes = [(len(part.member.forest.trees), _largest_total(part)) for part in parts]
    shift = width_of((max(math.prod(size) for size in sizes) - 1) // _PIECE)
    is_precise = error <= _SOFT_ONE * TOLERANCE / parts[0].member.forest.score_count
    if max(total, *(max(size) for size in sizes)) << shift >= _PIECE or not is_precise:
        raise _refusal("this soft vote has too many trees, or leaves with too many rows")
    # The library's own doubles are off by at most one ulp for each tree.
    margin = 2 * (error + (_SOFT_ONE >> 52) * (sum(trees for trees, _ in sizes) + 3 * len(parts)))
    fixed_point = FixedPoint("int64", _SOFT_ONE, error)
    return {"fixed_point": fixed_point, "factors": factors, "shift": shift, "margin": margin}


def _largest_total(part: Part) -> int:
    forest = part.member.forest
    votes = find_votes(forest, forest.trees)
    return _PIECE if votes is None else int(votes.counts.sum(axis=1).max())


def _footprint(
    context: Mapping[str, Any], program: Program, parts: Sequence[Part], ranked: Sequence[Ranked]
) -> Footprint:
    is_soft, is_wide = context["kind"] is Kind.SOFT_VOTE, context["whole_type"] == "int64"

    def code_parts() -> Iterator[str]:
        yield from ["ranks"] * bool(ranked) + ["64-bit ranks"] * is_wide
        yield from ["soft vote", "recount"] * is_soft
        for part in parts:
            yield "soft member" if is_soft else "member"
            yield from ("copied column" for _ in part.member.columns or ())
        for column in ranked:
            count = 3 + column.ratio.numerator.operations + column.ratio.denominator.operations
            yield from ["64-bit operation" if is_wide else "operation"] * count

    table_bytes = sum(max(len(c.limits), 1) for c in ranked) * 2 * context["limit_bits"] // 8
    # A compiler may give each member's row and sums their own stack slots.
    stack = sum(8 * len(part.member.columns or ()) for part in parts) + 8 * program.score_count
    stack += (24 + 16 * len(parts)) * (program.score_count + 1) * is_soft
    members = [part.context["footprint"] for part in parts]
    return combined_footprint(members, code_parts(), table_bytes, stack)
