"""Rules in words. A large model's are worded a batch at a time, and never all held at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.rules.outcomes import RuleOutcome
from treeport.rules.clauses import Clause
from treeport.rules.evidence import Evidence
from treeport.rules.rule import Rule

BATCH = 5_000


@dataclass(frozen=True, slots=True)
class Entry:
    """One rule, in words."""

    rule: Rule
    clauses: list[Clause]
    conditions: list[str]
    """One per clause. Without any clause, the one word "always" or "otherwise"."""
    outcome: RuleOutcome
    evidence: Evidence

    @property
    def is_empty(self) -> bool:
        """Whether the rows were counted, and none meets the rule."""
        return self.evidence.rows == 0


@dataclass(frozen=True, eq=False)
class Entries:
    """Some of a model's rules, in some order."""

    positions: Ints
    """Positions among all the rules, in the order of their ids."""
    word: Callable[[Ints], list[Entry]]
    """Builds the entries at some ascending positions."""

    @staticmethod
    def of(entries: list[Entry]) -> "Entries":
        return Entries(np.arange(len(entries)), lambda at: [entries[k] for k in at.tolist()])

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, which: slice | Ints) -> "Entries":
        return Entries(self.positions[which], self.word)

    def __iter__(self) -> Iterator[Entry]:
        for batch in self.batches():
            yield from batch

    def batches(self) -> Iterator[list[Entry]]:
        for start in range(0, len(self), BATCH):
            ascending, places = np.unique(
                self.positions[start : start + BATCH], return_inverse=True
            )
            entries = self.word(ascending)
            yield [entries[place] for place in places.tolist()]


class Section(NamedTuple):
    heading: str
    """Empty if there is only one section."""
    entries: Entries
    figures: list[str]
    """The keys of the columns after "Then"."""
