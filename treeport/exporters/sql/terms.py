"""SQL expressions, with the range of values that each can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treeport.arrays import Array
from treeport.exporters.expressions import Binding, Printed
from treeport.exporters.sql.ranges import Range


@dataclass(frozen=True, eq=False)
class Term:
    """A number, or a condition. A missing number is the dialect's `missing_number`."""

    text: str
    values: Range
    """A condition has 0 and 1, and NaN if it can be NULL, which counts as false."""
    binding: Binding = Binding.ATOM
    depth: int = 0
    """Its nesting depth. A name or a literal has 0, and may be repeated."""
    may_be_nan: bool = False
    """Whether it can be the engine's own NaN, which a comparison would misread."""
    choice: "Choice | None" = None
    """Its arms, if it is a CASE that can be extended, or have its results replaced by labels."""

    @property
    def printed(self) -> Printed:
        return Printed(self.text, self.binding)

    @property
    def bracketed(self) -> str:
        return self.text if self.binding is Binding.ATOM else f"({self.text})"


class Choice(NamedTuple):
    conditions: Sequence[str]
    results: Sequence[Term]
    """One for each condition, then the one for ELSE."""
    subject: str = ""
    """If given, the conditions are values that it is compared with."""


@dataclass(frozen=True, eq=False)
class ByCategory:
    """A number or a condition that depends only on the category of one input.

    It is computed here for every category, so that the query has one CASE on the column itself.
    """

    feature: int
    results: Array
    """For each code, then for a missing value, then for an unseen one."""
    name: str = ""
