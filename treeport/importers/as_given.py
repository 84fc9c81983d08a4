"""Copy the user's rows in their original container, whose types can affect a library's results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport.tables.table import loosely


def as_given(source: Any, names: Sequence[str], max_rows: int | None = None) -> Any:
    """A copy of an array, a sparse matrix, or a frame's columns of these names. Otherwise None.

    A frame that has none of the names keeps all its columns. It is a copy because a step with
    `copy=False` overwrites its input.
    """
    if isinstance(source, np.ndarray):
        is_plain = source.ndim == 2 and not np.ma.isMaskedArray(source)
        return source[:max_rows].copy() if is_plain else None
    if hasattr(source, "tocsr"):
        return source.tocsr()[:max_rows].copy()
    import narwhals.stable.v2 as nw  # Imported late because it is slow to load.

    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    exact = {str(label): position for position, label in enumerate(frame.columns)}
    loose = {loosely(label): position for label, position in exact.items()}
    found = [exact.get(name, loose.get(loosely(name))) for name in names]
    if positions := list(dict.fromkeys(position for position in found if position is not None)):
        frame = frame[:, positions]
    return (frame if max_rows is None else frame.head(max_rows)).clone().to_native()
