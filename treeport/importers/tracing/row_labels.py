"""Tell code that reads the index of `data=` from code that reads other rows.

The sample's rows are numbered, so in a trace the two look alike.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.columns import Columns, real_columns
from treeport.importers.tracing.sample import Sample
from treeport.importers.tracing.symbolic.refusals import COMPUTES_ON_INDEX, OTHER_ROWS
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import Refused

Run = Callable[[Any], Any]
"""Runs the real steps on a frame."""


def runs_with_own_index(run: Run, sample: Sample) -> bool:
    if (frame := sample.with_own_index()) is None:
        return False
    try:
        run(frame)
    except Exception:  # The user's code may raise anything.
        return False
    return True


def with_index_blamed(output: Columns, run: Run, sample: Sample) -> Columns:
    """Correct the reason in the refusals of columns that are made from the index."""
    values = list(output.values)
    blamed = {
        k: value
        for k, value in enumerate(values)
        if isinstance(value, Refused) and value.refusal.reason is OTHER_ROWS
    }
    if not (blamed and current().has_read_index):
        return output
    for k in blamed.keys() & _changing_with_index(run, sample):
        refusal = replace(blamed[k].refusal, reason=COMPUTES_ON_INDEX)
        values[k] = replace(blamed[k], refusal=refusal)
    return Columns(output.real, values, output.row_axis)


def _changing_with_index(run: Run, sample: Sample) -> set[int]:
    """The output columns that change when the same rows get other labels."""
    if (labelled := sample.with_own_index()) is None:
        labelled = current().sample.set_axis(current().sample.index[::-1])
    numbered = labelled.reset_index(drop=True)
    try:
        runs = [
            [pd.Series(np.asarray(column)) for column in real_columns(run(frame))]
            for frame in (numbered, numbered, labelled)
        ]
    except Exception:  # The user's code may raise anything.
        return set()
    # Random numbers change under the same labels too.
    return {
        k
        for k, (first, again, other) in enumerate(zip(*runs, strict=False))
        if first.equals(again) and not first.equals(other)
    }
