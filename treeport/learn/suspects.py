"""Columns that would mislead a learner, and that their owner probably did not mean to give."""

import re
from collections.abc import Iterator

import numpy as np

from treeport.learn.examples import holds_integers
from treeport.tables.cells import is_typed
from treeport.tables.table import Column

_LEAST_ROWS = 8
_NEARLY_ALL = 0.9
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|no|index|key)\.?$|[a-z](Id|ID)$|编号|序号")


def suspicions(column: Column) -> Iterator[str]:
    present = [value for value in column.values.tolist() if value is not None and value == value]
    if len(present) < _LEAST_ROWS:
        return
    distinct, name = set(present), column.name
    if column.holds_text:
        words = sorted(str(value) for value in distinct if not is_typed(str(value)))
        if words and len(words) <= (1 - _NEARLY_ALL) * len(distinct):
            yield (
                f'Column "{name}" is read as categories, because it holds {words[0]!r} among its '
                "numbers. Correct that value, or name it with --missing."
            )
            return
    if _is_row_id(column, len(present), len(distinct)):
        yield (
            f'Column "{name}" looks like a row id: it has {len(distinct):,} values in '
            f"{len(column.values):,} rows. A tree can use it to memorise the table. "
            f'Leave it out with --drop "{name}".'
        )


def _is_row_id(column: Column, present_count: int, distinct_count: int) -> bool:
    if column.holds_text:
        return distinct_count > _NEARLY_ALL * present_count
    if distinct_count < present_count or not holds_integers(column):
        return False
    numbers = column.numbers()
    is_dense = np.nanmax(numbers) - np.nanmin(numbers) < present_count / _NEARLY_ALL
    return bool(is_dense or (np.diff(numbers) > 0).all() or _ID_NAME.search(column.name))
