"""Models with their rows and right answers, for an engine that is best given many at once."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from tests import zoo
from tests.random_programs import assert_computes_ops, random_rows
from treeport.api.sources import original_of
from treeport.ir import Answers, Role, Rows, Scorer, as_program
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.expected import expected_answers
from treeport.roundtrip.extra_outputs import compare_extras
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.probes import probe_rows


@dataclass(frozen=True)
class Trial:
    name: str
    model: Scorer
    rows: Rows
    expected: Answers | None = None
    """None for a program of ops, which has a check of its own."""
    form: str | None = None
    """How the test is to export it, if not in the usual way."""

    @property
    def extra_names(self):
        return [output.name for output in as_program(self.model).outputs_in(Role.EXTRA)]

    def faults(self, actual):
        if self.expected is None:
            assert_computes_ops(self.model, self.rows, actual.outputs)
            return []
        wrong = compare(self.model, self.rows, self.expected, actual).wrong
        found = [f"{wrong.sum()} of {len(wrong)} rows are wrong"] * bool(wrong.any())
        if list(actual.extras) != self.extra_names:
            found.append(f"its extra outputs are {list(actual.extras)}")
        elif actual.extras and (rows := compare_extras(self.model, self.rows, actual).differences):
            found.append(f"{len(rows)} rows have wrong extra outputs")
        return found


def of_model(name, model, form=None, *, source=None, data=None, input_type="float64"):
    """On verify's probes, and on the data or else some random rows."""
    more = random_rows(model, 70) if data is None else model.read(data)
    rows = Rows.concatenate([probe_rows(model, input_type, 2000).rows, more])
    rows = Rows(tuple(map(lambda f, c: _typed(f, c, input_type), model.features, rows.columns)))
    oracle = None if source is None else oracle_of(source, model)
    expected = expected_answers(oracle, model, rows).answers if oracle else model.answer(rows)
    return Trial(name, model, rows, expected, form)


@cache
def of_case(name, input_type="float64"):
    case = zoo.get(name)
    source = original_of(case.source)
    return of_model(name, case.model, source=source, data=case.data, input_type=input_type)


def of_zoo(*, core=False):
    for name in zoo.names(core=core) + zoo.names(core=core, programs=True):
        # A case that lacks its library or its file skips alone. In CI it fails.
        with suppress(pytest.skip.Exception):
            yield of_case(name)


def _typed(feature, column, input_type):
    """The column as every engine can take it."""
    if feature.is_boolean:
        return np.where(np.isin(column, (0, 1)), column, np.nan)
    return column if feature.is_named else column.astype(input_type).astype(float)
