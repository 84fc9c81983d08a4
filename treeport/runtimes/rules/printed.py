"""What a page of rules says, once it is parsed. Nothing here comes from the model."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from treeport.ir import Aggregation, Coding, Expr, Output, Ref, Target, Value
from treeport.ir.expressions import post_order
from treeport.rules.thresholds import Bound

ONLY_SOME_RULES = (
    "Only some of the rules are listed, so they cannot stand for the model. "
    "Verify an export made without classes and min_support."
)


class Test(NamedTuple):
    column: str
    missing: bool = False
    """Whether a missing value passes."""
    present: bool = True
    """False if only a missing value passes."""
    low: Bound | None = None
    high: Bound | None = None
    values: frozenset[Value] | None = None
    negated: bool = False
    known: frozenset[Value] | None = None
    """If given, `unknown` says whether a value outside it passes."""
    unknown: bool = False


class PrintedRule(NamedTuple):
    tests: list[Test]
    numbers: dict[int, float]
    """By position: an answer's probabilities or values, or the scores to add."""
    labels: tuple[Value, ...] = ()
    intercept: float = 0.0
    terms: tuple[tuple[str, float], ...] = ()
    """With terms, `numbers` holds the one score to use if an input is missing."""


@dataclass
class Scoring:
    """How the scores of several trees become an answer."""

    aggregation: Aggregation = Aggregation.SUM
    start: list[float] = field(default_factory=list)
    divisor: float = 1.0
    weights: list[float] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    sorts: bool = False
    names: list[str] = field(default_factory=list)
    """The scores' names, if formulas go on to use them."""


@dataclass
class PrintedForest:
    """The rules of one forest."""

    trees: list[list[PrintedRule]] = field(default_factory=list)
    """Just one, unless there is `scoring`."""
    is_ordered: bool = False
    scoring: Scoring | None = None
    lookups: dict[str, list[PrintedRule]] = field(default_factory=dict)
    codings: dict[str, Coding] = field(default_factory=dict)
    missing_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    zero_band: tuple[float, float] | None = None
    digits: int | None = None
    """The significant digits for which thresholds are exact. None for all."""
    decimals: dict[str, int] = field(default_factory=dict)
    """The same as a number of decimals, for some columns."""
    rounds_values: bool = False

    def inputs(self) -> set[str]:
        """The columns that it needs from a row."""
        rules = [rule for tree in self.trees for rule in tree]
        names = {test.column for rule in rules for test in rule.tests}
        names |= {name for rule in rules for name, _ in rule.terms}
        looked_up = (rule for rules in self.lookups.values() for rule in rules)
        return (names - set(self.lookups)) | {t.column for rule in looked_up for t in rule.tests}

    def check(self) -> None:
        """Raise ValueError if the parts do not fit together."""
        if not self.trees or not all(self.trees) or (self.trees[1:] and not self.scoring):
            raise ValueError("a table is empty, or no note says how the trees combine")
        if self.scoring is None:
            if len({(len(rule.numbers), len(rule.labels)) for rule in self.trees[0]}) > 1:
                raise ValueError("the rules differ in how many values they give")
            return
        width = len(self.scoring.start)
        is_median = self.scoring.aggregation is Aggregation.WEIGHTED_MEDIAN
        if (
            width != sum(target.score_count for target in self.scoring.targets)
            or any(not 0 <= k < width for tree in self.trees for r in tree for k in r.numbers)
            or len(self.scoring.weights) != len(self.trees) * is_median
            or not self.scoring.divisor > 0
        ):
            raise ValueError("the scores do not fit the notes on how they combine")


@dataclass(frozen=True)
class Code(Expr):
    """The position of a column's value among `values`: -1 for another value, NaN for none."""

    name: str
    values: tuple[Value, ...]


@dataclass
class PrintedModel:
    forests: list[PrintedForest]
    definitions: dict[str, Expr] = field(default_factory=dict)
    """By name. A `Ref` in a formula names an input, a definition or a forest's score."""
    categories: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    """What the numbers 0, 1, 2... stand for, in some computed columns."""
    outputs: list[Output] = field(default_factory=list)
    """Empty if the one forest gives the answer."""

    def _reads(self) -> dict[str, set[str]]:
        """For each computed name, the names that it is computed from."""
        reads = {name: _names_in([value]) for name, value in self.definitions.items()}
        for forest in self.forests:
            reads |= dict.fromkeys(forest.scoring.names if forest.scoring else (), forest.inputs())
        return reads

    def inputs(self) -> set[str]:
        reads, in_answers = self._reads(), _names_in([output.value for output in self.outputs])
        tested = (forest.inputs() for forest in self.forests)
        return in_answers.union(*reads.values(), *tested) - set(reads)

    def formula_inputs(self) -> set[str]:
        """The names that some formula takes as numbers."""
        formulas = [*self.definitions.values(), *(output.value for output in self.outputs)]
        return {node.name for node in post_order(formulas) if isinstance(node, Ref)}

    def computed(self) -> list[str]:
        """Each computed name, after those that it needs."""
        reads = self._reads()
        try:
            return [name for name in TopologicalSorter(reads).static_order() if name in reads]
        except CycleError as error:
            raise ValueError(f'"{error.args[1][0]}" is computed from itself') from error

    def check(self) -> None:
        """Raise ValueError if the parts do not fit together."""
        for forest in self.forests:
            forest.check()
        if not self.outputs and len(self.forests) != 1:
            raise ValueError("no step says what the answer is")
        self.computed()


def _names_in(formulas: list[Expr]) -> set[str]:
    return {node.name for node in post_order(formulas) if isinstance(node, Ref | Code)}
