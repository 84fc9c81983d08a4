"""What every source library offers to `verify`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from treeport.arrays import Bools
from treeport.ir import Answers, Rows


@dataclass(frozen=True)
class Oracle:
    """A library's own `predict`. Each library's module has `oracle(original, model) -> Oracle`."""

    name: str
    """With its version: "LightGBM 4.7.0"."""
    answer: Callable[[Rows], Answers]
    """Outputs in the model's layout, and the library's own labels, as the library spells them.

    It may raise on rows that the library refuses, such as NaN or an unseen category.
    `verify` finds those rows, checks them against the model instead, and says so.
    """
    accepts: Callable[[Rows], Bools] | None = None
    """False for rows that the library is known to refuse, or to misread without an error."""
    classes: tuple[tuple[object, ...], ...] | None = None
    """The library's labels for each target, in class order, since `class_names` may rename them."""
    answer_as_given: Callable[[Any], Answers] | None = None
    """The same for the user's original frame, array or list of rows, with its types intact.

    It raises if the library refuses the table. See `user_tables`.
    """
