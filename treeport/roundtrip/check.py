"""Run an export and its source on the same rows, and report."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.importers.options import ImportOptions
from treeport.ir import Answers, Model, Rows
from treeport.ir.input_types import FLOAT_TYPES
from treeport.progress import track
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.expected import Expected, expected_answers
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.probes import probe_rows
from treeport.roundtrip.probes.domains import in_type
from treeport.roundtrip.report import Mismatch, Report
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import open_runtime

_EXAMPLES_SHOWN = 3
_NO_ORIGINAL = (
    "No source estimator was at hand, so this compares the export with treeport's own model "
    "(the IR). It does not check the import."
)


def check_export(
    export: Export,
    model: Model,
    original: object | None,
    *,
    data: Rows | None,
    options: RunOptions,
    also_probing: Sequence[Model] = (),
) -> Report:
    if export.target != "sql" and (options.connection is not None or options.dialect):
        raise InputError(f"A {export.target} export needs no database. Leave that option out.")
    if export.target != "c" and options.device:
        raise InputError(f"A {export.target} export does not run on a device. Leave it out.")
    model = _named_like(export, model)
    runtime = open_runtime(export, model, options)
    probes = probe_rows(model, runtime.input_type, runtime.most_rows)
    more = [probe_rows(other, runtime.input_type, runtime.most_rows).rows for other in also_probing]
    notes: list[str] = []
    if data is not None:
        more.append(_in_input_type(model, data, runtime.input_type))
        if left_out := len(data) - len(more[-1]):
            notes.append(
                f"{left_out:,} of your rows were left out: integers have no missing value."
            )
    rows = runtime.admit(Rows.concatenate([probes.rows, *more]))
    if not len(rows):
        raise InputError("This export can take none of the rows. Pass some that it can, as data.")
    oracle = None if original is None else oracle_of(original, model)
    stages = iter(track(range(3), "Running the source and the export"))
    next(stages)
    if oracle is None:
        expected = Expected(model.answer(rows), (_NO_ORIGINAL,))
    else:
        expected = expected_answers(oracle, model, rows)
    next(stages)
    actual = runtime.run(rows)
    next(stages)
    comparison = compare(model, rows, expected.answers, actual, runtime.tolerance)
    covered, leaves = probes.leaves_covered(model, rows)
    next(stages, None)
    shown = np.flatnonzero(comparison.wrong)[:_EXAMPLES_SHOWN].tolist()
    return Report(
        target=export.target,
        engine=runtime.engine,
        compared_with="treeport's own predictor" if oracle is None else oracle.name,
        rows=len(rows),
        mismatches=int(comparison.wrong.sum()),
        near_ties=int(comparison.near_tie.sum()),
        max_error=comparison.max_error,
        tolerance=comparison.tolerance,
        leaves_covered=covered,
        leaves=leaves,
        sampled=probes.is_sample,
        examples=tuple(_mismatch(model, rows, expected.answers, actual, row) for row in shown),
        notes=(*notes, *expected.notes, *comparison.notes, *runtime.notes),
        measurements=runtime.measurements or {},
    )


def _named_like(export: Export, model: Model) -> Model:
    """If only one of the two was given names for its features, their order matches them."""
    names = export.settings.get("features")
    if not isinstance(names, list) or len(names) != len(model.features):
        return model
    are_placeholders = all(re.fullmatch(rf"(x|f|Column_)?{k}", str(n)) for k, n in enumerate(names))
    if set(map(str, names)) == set(model.feature_names):
        return model
    if model.has_feature_names and not are_placeholders:
        return model
    return ImportOptions(feature_names=[str(name) for name in names]).finish(model)


def _in_input_type(model: Model, rows: Rows, input_type: str) -> Rows:
    if input_type not in FLOAT_TYPES:
        rows = rows.take(~np.isnan(model.encode(rows)).any(axis=1))
    pairs = zip(model.features, rows.columns, strict=True)
    return Rows(tuple(c if f.is_named else in_type(c, input_type) for f, c in pairs))


def _mismatch(model: Model, rows: Rows, expected: Answers, actual: Answers, row: int) -> Mismatch:
    values = [column[0] for column in rows.take(slice(row, row + 1)).values(model.features)]
    inputs = dict(zip(model.feature_names, values, strict=True))
    return Mismatch(inputs, _answer_at(expected, row), _answer_at(actual, row))


def _answer_at(answers: Answers, row: int) -> dict[str, Any]:
    answer = {"prediction": np.asarray(answers.predictions()[row]).tolist()}
    if answers.labels is not None and answers.outputs is not None:
        answer["probabilities"] = answers.outputs[row].tolist()
    return answer
