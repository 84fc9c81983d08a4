"""Recognise combinations of a program's forests that integer arithmetic can reproduce."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from treeport.ir import Call, Const, Expr, Let, Program, Ref, Role, as_program
from treeport.ir.expressions import post_order

# Weights such as 1.5 become whole when scaled by a power of two, which changes no rounding.
_WEIGHT_SCALES = [2**power for power in range(9)]
_LARGEST_WEIGHT_SUM = 2**15 - 1


class Kind(StrEnum):
    ALONE = "alone"
    """One forest, with its own link and labels."""
    LINEAR = "linear"
    """Each value is a weighted sum of the forests' scores."""
    HARD_VOTE = "hard vote"
    SOFT_VOTE = "soft vote"


Affine = dict[tuple[int, int] | None, float]
"""The weight of each (forest, score) pair. The key None holds the constant term."""


class Combination(NamedTuple):
    kind: Kind
    weights: Sequence[int] = ()
    """Each forest's weight in a vote."""
    values: Sequence[Affine] = ()


class _Terms:
    """Value numbering: equal expressions get the same number, whatever their parts are named."""

    def __init__(self) -> None:
        self.nodes: list[tuple[str, tuple[int, ...], object]] = []
        self._numbers: dict[object, int] = {}

    def term(self, op: str, *operands: int, detail: object = ()) -> int:
        node = (op, operands, detail)
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
        return self._numbers[node]

    def constant(self, value: float) -> int:
        return self.term("constant", detail=float(value))

    def outputs(self, program: Program, first_run: int = 0) -> dict[Role, list[int]]:
        known: dict[Expr, int] = {
            Ref(name): self.term("score", detail=(first_run + position, k))
            for position, run in enumerate(program.runs)
            for k, name in enumerate(run.names)
        }

        def of(root: Expr) -> int:
            for node in post_order([root], skip=known):
                if isinstance(node, Const):
                    known[node] = self.constant(node.value)
                elif not isinstance(node, Call):
                    known[node] = self.term("other", detail=node)
                elif node.op == "approximately":
                    known[node] = known[node.operands[0]]
                else:
                    operands = (known[operand] for operand in node.operands)
                    known[node] = self.term(node.op, *operands, detail=node.tables)
            return known[root]

        for step in program.steps:
            if isinstance(step, Let):
                known[Ref(step.name)] = of(step.value)
        return {role: [of(output.value) for output in program.outputs_in(role)] for role in Role}

    def operands(self, term: int, op: str) -> tuple[int, ...]:
        return self.nodes[term][1] if self.nodes[term][0] == op else ()

    def value(self, term: int) -> float | None:
        op, _, detail = self.nodes[term]
        return detail if op == "constant" and isinstance(detail, float) else None


def find_combination(program: Program) -> Combination | None:
    terms = _Terms()
    outputs = terms.outputs(program)
    if not program.runs or outputs[Role.EXTRA]:
        return None
    own = [terms.outputs(as_program(run.forest), k) for k, run in enumerate(program.runs)]
    if own == [outputs]:
        return Combination(Kind.ALONE)
    if not program.is_classifier:
        return _linear(terms, outputs)
    return _vote(terms, outputs, own) if len(program.targets) == 1 else None


def _vote(
    terms: _Terms, outputs: dict[Role, list[int]], own: list[dict[Role, list[int]]]
) -> Combination | None:
    """Read the weights from the first class, and see whether they rebuild every output."""
    shares, term = outputs[Role.PROBABILITY], terms.term
    quotient = terms.operands(shares[0], "div")
    parts = terms.operands(quotient[0], "sum") if quotient else ()
    if len(parts) != len(own) or any(len(o[Role.PROBABILITY]) != len(shares) for o in own):
        return None
    is_hard = bool(terms.operands(parts[0], "where"))
    given = [terms.operands(part, "where" if is_hard else "mul")[1:2] for part in parts]
    weights = [terms.value(weight[0]) or 0.0 if weight else 1.0 for weight in given]
    positions = (tuple(map(float, range(len(shares)))),)

    def part(member: int, k: int) -> int:
        if not is_hard:
            score = term("score", detail=(member, k))
            return term("mul", score, *given[member]) if given[member] else score
        vote = term("item", own[member][Role.PREDICTION][0], detail=positions)
        return term("where", term("eq", vote, terms.constant(k)), *given[member], terms.constant(0))

    tallies = [term("sum", *(part(m, k) for m in range(len(own)))) for k in range(len(shares))]
    rebuilt = [term("div", tally, terms.constant(sum(weights))) for tally in tallies]
    label = term("argmax", *(tallies if is_hard else rebuilt))
    if (shares, outputs[Role.RAW], outputs[Role.PREDICTION]) != (rebuilt, rebuilt, [label]):
        return None
    scale = next((s for s in _WEIGHT_SCALES if all((w * s).is_integer() for w in weights)), 0)
    if not 0 < scale * sum(weights) <= _LARGEST_WEIGHT_SUM or min(weights) < 0:
        return None
    kind = Kind.HARD_VOTE if is_hard else Kind.SOFT_VOTE
    return Combination(kind, [int(weight * scale) for weight in weights])


def _linear(terms: _Terms, outputs: dict[Role, list[int]]) -> Combination | None:
    forms: list[Affine | None] = []
    for op, operands, detail in terms.nodes:  # Each comes after its operands.
        parts = [forms[operand] for operand in operands]
        known = [form for form in parts if form is not None]
        forms.append(_affine(op, known, detail) if len(known) == len(parts) else None)
    values = [form for term in outputs[Role.PREDICTION] if (form := forms[term]) is not None]
    is_whole = len(values) == len(outputs[Role.PREDICTION])
    if not is_whole or values != [forms[term] for term in outputs[Role.RAW]]:
        return None
    return Combination(Kind.LINEAR, values=values)


def _affine(op: str, parts: list[Affine], detail: object) -> Affine | None:
    if op == "constant" and isinstance(detail, float):
        return {None: detail}
    if op == "score" and isinstance(detail, tuple):
        return {(detail[0], detail[1]): 1.0}
    constants = [part[None] if list(part) == [None] else None for part in parts]
    factors: Sequence[float] | None = {"add": [1.0, 1.0], "sub": [1.0, -1.0], "neg": [-1.0]}.get(op)
    if op == "sum":
        factors = [1.0] * len(parts)
    elif op == "dot" and isinstance(detail, tuple):
        factors = detail[0]
    elif op == "mul" and constants[0] is not None:
        factors = [0.0, constants[0]]
    elif op in ("mul", "div") and constants[1]:
        factors = [constants[1] if op == "mul" else 1 / constants[1], 0.0]
    if factors is None:
        return None
    total: Affine = defaultdict(float)
    for part, factor in zip(parts, factors, strict=True):
        for key, weight in part.items():
            if factor:
                total[key] += factor * weight
    return dict(total)
