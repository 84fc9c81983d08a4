"""Lets long-running work report progress without depending on the command line."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

Item = TypeVar("Item")
Tracker: TypeAlias = Callable[[Iterable[Any], str], Iterable[Any]]

_tracker: ContextVar[Tracker | None] = ContextVar("tracker", default=None)


def track(items: Iterable[Item], description: str) -> Iterable[Item]:
    """Yield `items`, moving the command line's progress bar if there is one."""
    tracker = _tracker.get()
    return items if tracker is None else tracker(items, description)


@contextmanager
def tracked_by(tracker: Tracker) -> Iterator[None]:
    token = _tracker.set(tracker)
    try:
        yield
    finally:
        _tracker.reset(token)
