"""Records for what can wrap a bare model: a library's estimator, a blend, or feature code."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from treeport.ir import Cut, LinkKind, Origin

T = TypeVar("T")

_SCORE_OF_HALF = {
    LinkKind.IDENTITY: 0.5,
    LinkKind.SIGMOID: 0.0,
    LinkKind.STEP: 0.0,
    LinkKind.EXP: math.log(0.5),
    LinkKind.SOFTPLUS: math.log(math.expm1(0.5)),
    LinkKind.SIGNED_SQUARE: math.sqrt(0.5),
}


@dataclass(frozen=True)
class Task:
    """What an estimator says it predicts. For a bare booster, the objective decides."""

    classes: tuple[Any, ...] | None = None
    is_regression: bool = False


@dataclass(frozen=True)
class Blend:
    """Several sources whose answers are averaged: `treeport.blend`'s, or a CVBooster's folds."""

    sources: Sequence[Any]
    weights: Sequence[float] | None = None
    origin: Origin = Origin(estimator="blend")


@dataclass(frozen=True)
class Prepare:
    """The function of `prepare=`, as a step."""

    function: Callable[[Any], Any]

    def transform(self, table: Any) -> Any:
        """A function that returns nothing has changed the table in place."""
        return table if (result := self.function(table)) is None else result


@dataclass(frozen=True, eq=False)
class Traced:
    """A source whose steps were traced, with what `verify` needs to run them again."""

    sample: Any
    """A pandas frame of raw rows, in the types that the steps were traced for."""
    is_array: bool
    reads_text: bool
    """Whether the trace computes on text, and so must know every value of some column."""
    needs_every_category: bool
    """Whether its output columns depend on the categories present in the batch."""
    source: Any = None
    prepare: Callable[[Any], Any] | None = None


def private_copy(item: T) -> T:
    """A deep copy on which users' code can run and mutate freely. Fitted models are not copied."""
    shared: dict[int, Any] = {}
    pending, seen = [item], set()
    while pending:
        if id(part := pending.pop()) not in seen:
            seen.add(id(part))
            is_model = hasattr(type(part), "predict") and not hasattr(type(part), "transform")
            if is_model and not _may_hold_steps(part):
                shared[id(part)] = part
            elif isinstance(part, list | tuple):
                pending += part
            elif hasattr(type(part), "get_params") or is_model:
                pending += vars(part).values()
    try:
        return copy.deepcopy(item, shared)
    except Exception:  # It holds something that cannot be copied, such as a connection.
        return item


def _may_hold_steps(model: Any) -> bool:
    module = type(model).__module__
    return not module.startswith(("lightgbm", "xgboost", "catboost", "sklearn.tree", "treeport"))


def cut_at_half(kind: LinkKind) -> Cut:
    """A classifier picks the second class when its output is above a half, whatever the link."""
    return Cut(_SCORE_OF_HALF[kind])
