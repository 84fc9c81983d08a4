"""From raw scores to labels, probabilities and regression values."""

from collections.abc import Sequence

from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.program import Program
from treeport.ir import Link, LinkKind, Target

# Some engines raise an error where EXP, or a quotient of it, leaves the range of a double.
_EXP_BOUND = 700.0
_LAST_FINITE_EXP = 709.782712893384


def label(dialect: Dialect, target: Target, scores: Sequence[str]) -> str:
    labels = [spelling.label(dialect, value) for value in target.classes or ()]
    if (cut := target.cut) is not None:
        operator = ">=" if cut.inclusive else ">"
        wins = f"{scores[target.cut_score]} {operator} {spelling.double(dialect, cut.value)}"
        return f"CASE WHEN {wins} THEN {labels[cut.winner]} ELSE {labels[1 - cut.winner]} END"
    if len(labels) == 1:
        return labels[0]
    if len(labels) == 2:
        return f"CASE WHEN {scores[1]} > {scores[0]} THEN {labels[1]} ELSE {labels[0]} END"
    highest = spelling.call(dialect, dialect.greatest, scores)
    if dialect.position and dialect.lookup:
        winner = dialect.position.format(values=", ".join(scores), value=highest)
        return dialect.lookup.format(values=", ".join(labels), index=f"\n  {winner}")
    arms = "".join(
        f"\n  WHEN {s} THEN {name}" for s, name in zip(scores, labels[:-1], strict=False)
    )
    return f"CASE {highest}{arms}\n  ELSE {labels[-1]}\nEND"


class Linker:
    """Applies each target's link, in stages that all targets share."""

    def __init__(self, program: Program) -> None:
        self._program, self._dialect = program, program.dialect
        self._peaks = program.stage("peaks", "The highest score, which keeps EXP in range.")
        self._powers = program.stage("powers", "Softmax, before it is divided.")
        self._totals = program.stage("totals", "What softmax divides by.")

    def outputs(self, target: Target, scores: Sequence[str]) -> list[str]:
        link = target.link
        scaled = [z if link.scale == 1 else f"({self._number(link.scale)} * {z})" for z in scores]
        if link.kind is LinkKind.SOFTMAX:
            linked = self._softmax(scaled)
        else:
            linked = [self._function(link.kind, z) for z in scaled]
        linked = [self._stretched(link, value) for value in linked]
        if target.is_single_score_binary:
            return [f"{self._number(1)} - ({linked[0]})", linked[0]]
        return linked

    def _number(self, value: float) -> str:
        return spelling.double(self._dialect, float(value))

    def _exp(self, z: str) -> str:
        return f"EXP({self._dialect.greatest}({z}, {self._number(-_EXP_BOUND)}))"

    def _stretched(self, link: Link, value: str) -> str:
        if link.factor != 1:
            value = f"{self._number(link.factor)} * ({value})"
        return f"{value} + {self._number(link.offset)}" if link.offset else value

    def _function(self, kind: LinkKind, z: str) -> str:
        dialect, zero, one = self._dialect, self._number(0), self._number(1)
        match kind:
            case LinkKind.SIGMOID:
                bounded = f"{dialect.least}(-{z}, {self._number(_EXP_BOUND)})"
                return f"{one} / ({one} + {self._exp(bounded)})"
            case LinkKind.EXP:
                overflows = f"{z} > {self._number(_LAST_FINITE_EXP)}"
                infinity = dialect.infinity or "NULL"
                return f"CASE WHEN {overflows} THEN {infinity} ELSE {self._exp(z)} END"
            case LinkKind.SOFTPLUS:
                rest = f"{dialect.log}({one} + {self._exp(f'-ABS({z})')})"
                return f"{dialect.greatest}({z}, {zero}) + {rest}"
            case LinkKind.SIGNED_SQUARE:
                return f"{z} * ABS({z})"
            case LinkKind.STEP:
                return f"CASE WHEN {z} > {zero} THEN {one} ELSE {zero} END"
        return z

    def _softmax(self, scores: Sequence[str]) -> list[str]:
        bind, dialect = self._program.bind, self._dialect
        peak = bind(self._peaks, "peak", spelling.call(dialect, dialect.greatest, scores))
        powers = [
            bind(self._powers, f"power_{k}", self._exp(f"{z} - {peak}"))
            for k, z in enumerate(scores)
        ]
        total = bind(self._totals, "total", spelling.total(dialect, powers))
        return [f"{power} / {total}" for power in powers]


def ascending(program: Program, outputs: Sequence[str]) -> list[str]:
    """Each row's outputs in sorted order."""
    stage = program.stage("unsorted", "The outputs, in the order of their trees.")
    values = [program.bind(stage, f"output_{k}", text) for k, text in enumerate(outputs)]
    if len(values) == 1:
        return values
    stage = program.stage("places", "How many outputs sort before each.")
    places = []
    for k, value in enumerate(values):
        before = [
            f"CASE WHEN {other} {'<=' if j < k else '<'} {value} THEN 1 ELSE 0 END"
            for j, other in enumerate(values)
            if j != k
        ]
        places.append(program.bind(stage, f"place_{k}", spelling.total(program.dialect, before)))
    pairs = list(zip(places, values, strict=True))
    return [
        f"CASE {' '.join(f'WHEN {place} = {k} THEN {value}' for place, value in pairs)} END"
        for k in range(len(values))
    ]
