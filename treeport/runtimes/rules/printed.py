"""What a page of rules says, once it is parsed. Nothing here comes from the model."""

from dataclasses import dataclass, field
from typing import NamedTuple

from treeport.ir import Aggregation, Coding, Target, Value
from treeport.rules.thresholds import Bound


class Test(NamedTuple):
    column: str
    missing: bool = False
    """Whether a missing value passes."""
    present: bool = True
    """False if no other value does."""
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


@dataclass
class Printed:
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
