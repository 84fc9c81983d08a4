"""Helpers that validate the IR's dataclasses and keep them immutable."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from treeport.errors import InvalidModelError


class Frozen:
    """A base for frozen dataclasses that normalise and validate their fields in `__post_init__`."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuild through the constructor, or pickle and deepcopy would make the arrays writable.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _freeze(self, dtype: DTypeLike, *names: str) -> None:
        """Replace each named field, unless it is None, with a read-only array."""
        for name in names:
            if (given := getattr(self, name)) is not None:
                array = np.array(given, dtype=dtype)
                check(array.dtype.kind == "f" or (array == given).all(), f"{name} is out of range")
                array.flags.writeable = False
                self._set(name, array)


SAVE_AGAIN = "Save it again from the library that trained it."
DIVERGED = "If training diverged, train again with a lower learning rate, on finite numbers."
NO_TREES = "If it was trained for no rounds, train it for at least one."


def check(holds: object, fault: str, advice: str = SAVE_AGAIN) -> None:
    """Raise unless `holds`. Pass `advice` if a library can itself save a model with this fault."""
    if not holds:
        raise invalid(fault, advice)


def invalid(fault: str, advice: str = SAVE_AGAIN) -> InvalidModelError:
    return InvalidModelError(f"The model is not valid: {fault}. {advice}")
