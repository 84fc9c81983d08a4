"""The number types that an export can take its inputs in."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.ir.feature import Feature
from treeport.ir.floats import down32

FLOAT_TYPES = ("float64", "float32")
INPUT_TYPES = (*FLOAT_TYPES, "int32", "int16", "int8", "uint32", "uint16", "uint8")


def check_input_type(input_type: str, allowed: Sequence[str] = INPUT_TYPES) -> str:
    if input_type not in allowed:
        raise InputError(f"input_type cannot be {input_type!r}. Choose from: {', '.join(allowed)}.")
    return input_type


def check_holds_dates(input_type: str, features: Sequence[Feature]) -> None:
    if input_type != "float64" and (dates := [f.name for f in features if f.is_date]):
        raise InputError(
            f'"{dates[0]}" is a date, and {input_type} cannot hold its seconds since 1970. '
            "Leave input_type (--input-type) as float64."
        )


def nearest_whole(feature: Feature, values: Floats) -> Floats:
    """For a feature of integers or booleans. A half goes down, as its thresholds assume."""
    bounds = np.iinfo("uint8" if feature.input_dtype == "bool" else feature.input_dtype)
    highest = 1 if feature.input_dtype == "bool" else min(bounds.max, 2**53)
    return np.asarray(np.clip(np.ceil(values - 0.5), max(bounds.min, -(2**53)), highest) + 0.0)


def round_down(thresholds: ArrayLike, input_type: str) -> Floats:
    """The largest value of the type at or below t, so that `x <= t` keeps its meaning.

    For an integer type, a threshold below every value gives one less than the type's minimum.
    """
    if input_type == "float64":
        return np.asarray(thresholds, dtype=np.float64)
    if input_type == "float32":
        return down32(thresholds)
    bounds = np.iinfo(input_type)
    return np.clip(np.floor(np.asarray(thresholds, np.float64)), bounds.min - 1, bounds.max)
