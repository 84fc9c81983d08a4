"""Adjacent floats, and float64 thresholds that reproduce a library's cast to float32."""

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Floats

FLOAT32_MAX = float(np.finfo(np.float32).max)
FLOAT64_MAX = float(np.finfo(np.float64).max)

# Where the next float32 would be, if the exponent did not run out.
_FLOAT32_END = 2.0**128


def round32(values: ArrayLike) -> Floats:
    """The nearest float32, as a float64. Every function here returns float64."""
    with np.errstate(over="ignore"):
        return np.asarray(values, dtype=np.float64).astype(np.float32).astype(np.float64)


def _step(values: ArrayLike, towards: float, kind: type[np.floating]) -> Floats:
    with np.errstate(over="ignore", under="ignore"):
        stepped = np.nextafter(np.asarray(values).astype(kind), kind(towards))
    return np.asarray(stepped, dtype=np.float64)


def next32(values: ArrayLike) -> Floats:
    return _step(values, np.inf, np.float32)


def previous32(values: ArrayLike) -> Floats:
    return _step(values, -np.inf, np.float32)


def next64(values: ArrayLike) -> Floats:
    return _step(values, np.inf, np.float64)


def previous64(values: ArrayLike) -> Floats:
    return _step(values, -np.inf, np.float64)


def down32(thresholds: ArrayLike) -> Floats:
    """The largest float32 at or below t. For a float32 x, `x <= down32(t)` is `x <= t`."""
    nearest = round32(thresholds)
    return np.where(nearest > np.asarray(thresholds, np.float64), previous32(nearest), nearest)


def widen(thresholds: ArrayLike) -> Floats:
    """The T for which `x <= T` in float64 is `float32(x) <= t`, for every x."""
    below = down32(thresholds)
    ends = np.clip([below, next32(below)], -_FLOAT32_END, _FLOAT32_END)
    midpoint = (ends[0] + ends[1]) / 2
    widened = np.where(round32(midpoint) <= below, midpoint, previous64(midpoint))
    return np.where(below == np.inf, np.inf, widened)
