"""The result of reading a model file."""

from collections.abc import Callable
from dataclasses import dataclass

from treeport.ir import Scorer, Value


@dataclass(frozen=True)
class Opened:
    model: Scorer
    load_original: Callable[[], object] | None = None
    """Loads the same file with its own library, for `verify`.

    It raises a TreeportError if the library is missing, or cannot be trusted with this file.
    """
    source: object = None
    """The object that a pickle or skops file held."""
    former_classes: tuple[Value, ...] = ()
    """The first target's labels, before any `class_names` replaced them."""
