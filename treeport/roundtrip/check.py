"""Run an export and its source on the same rows, and report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.arrays import Bools, Ints
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.ir import Answers, Rows, Scorer
from treeport.ir.input_types import FLOAT_TYPES
from treeport.ir.renaming import with_feature_names, with_fields
from treeport.passes.outputs import without_outputs
from treeport.progress import track
from treeport.roundtrip.checked import Checked
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.differences import NOT_A_CLASS, class_indices, tolerance_share
from treeport.roundtrip.expected import (
    Expected,
    expected_answers,
    has_unknown_value,
    with_table_as_given,
)
from treeport.roundtrip.extra_outputs import compare_extras, with_outputs_of
from treeport.roundtrip.literals import scan
from treeport.roundtrip.live import with_live_rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.probe_file import check_probe_path, write_probes
from treeport.roundtrip.probes import ExportUnderTest, probe_rows
from treeport.roundtrip.probes.domains import in_type
from treeport.roundtrip.report import Report, example_rows, mismatch_at
from treeport.runtimes.base import RunOptions, Runtime
from treeport.runtimes.registry import open_runtime
from treeport.tables.table import are_placeholders, loosely

_NO_ORIGINAL = (
    "No source estimator was at hand, so this compares the export with treeport's own model. "
    "It does not check the import."
)
_FAULT = "{} Any row may be affected, so all count as mismatches."
_AS_GIVEN = (
    "{:,} of your rows differ only when the source gets your table as it is, so its types, its "
    "sparseness or its kind of missing value matter. Export treeport.convert(source, data=rows), "
    "or give the source a table with the types and missing values of its training."
)
_UNANSWERED = (
    "{:,} of your rows get no answer, for a reason that the export's notes give. If they hold new "
    "text, convert the model again with these rows in data= (--data)."
)


def check_export(
    export: Export,
    model: Scorer,
    original: object | None,
    *,
    read_data: Callable[[Scorer], Any],
    options: RunOptions,
    also_probing: Sequence[Scorer] = (),
    probe_path: Path | None = None,
) -> Report:
    """`read_data` gives the user's rows for a model, whose names may come from the export."""
    if export.target != "sql" and (options.connection is not None or options.dialect):
        raise InputError(f"A {export.target} export needs no database. Leave that option out.")
    if export.target != "c" and options.device:
        raise InputError(f"A {export.target} export does not run on a device. Leave it out.")
    check_probe_path(probe_path, export)
    named = _named_like(export, model)
    reader = model if model.has_feature_names else named
    table = read_data(reader)
    data = None if table is None else reader.read(table)
    scored, model = with_outputs_of(export, named, data), without_outputs(named)
    runtime = open_runtime(export, scored, options)
    subject = ExportUnderTest(
        scan(runtime.listing(export), model.feature_names),
        runtime.gives_outputs,
        tolerance_share(model, runtime.tolerance),
    )
    probes = probe_rows(model, runtime.input_type, runtime.max_rows, subject, data)
    more = [probe_rows(other, runtime.input_type, runtime.max_rows).rows for other in also_probing]
    notes: list[str] = []
    rows = runtime.admit(Rows.concatenate([probes.rows, *more]))
    if data is not None:
        admitted, unchanged = _admit_data(model, data, runtime, notes)
        where = np.where(unchanged >= 0, unchanged + len(rows), -1)
        rows = Rows.concatenate([rows, admitted])
        if unanswered := has_unknown_value(model, data).sum():
            notes.append(_UNANSWERED.format(unanswered))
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
    if (
        oracle is not None
        and data is not None
        and (given := with_table_as_given(expected, oracle, model, table, data, where))
    ):
        notes += given.notes
        theirs = compare(model, rows, given.answers, actual, runtime.tolerance)
        if not comparison.wrong.any() and theirs.wrong.any():
            if count := (~has_unknown_value(model, rows.take(theirs.wrong))).sum():
                notes.append(_AS_GIVEN.format(count))
            comparison, expected = theirs, replace(expected, answers=given.answers)
    extras = compare_extras(scored, rows, actual, runtime.extra_rows, runtime.tolerance)
    comparison = extras.added_to(comparison)
    faults = tuple(map(_FAULT.format, runtime.faults + extras.faults))
    notes += _label_notes(model, oracle, actual)
    if probe_path is not None:
        write_probes(
            probe_path,
            export,
            scored,
            rows,
            expected=expected.answers,
            actual=actual,
            comparison=comparison,
            share=subject.tolerance,
        )
    covered, leaves = probes.leaves_covered(model, rows)
    next(stages, None)
    report = Report(
        target=export.target,
        engine=runtime.engine,
        compared_with="treeport's own predictor" if oracle is None else oracle.name,
        rows=len(rows),
        mismatches=len(rows) if faults else int(comparison.wrong.sum()),
        near_ties=int(comparison.near_tie.sum()),
        near_thresholds=int(comparison.near_threshold.sum()),
        max_error=comparison.max_error,
        tolerance=comparison.tolerance,
        leaves_covered=covered,
        leaves=leaves,
        sampled=probes.is_sample,
        examples=tuple(
            extras.described(mismatch_at(model, rows, expected.answers, actual, row), row)
            for row in example_rows(rows, comparison.wrong)
        ),
        notes=(
            *faults,
            *notes,
            *expected.notes,
            *comparison.notes,
            *runtime.notes,
        ),
        measurements=runtime.measurements or {},
        _checked=Checked.of(
            export,
            model,
            scored,
            probes.rows,
            data,
            rows,
            has_source=oracle is not None,
            has_scores=actual.outputs is not None,
            faults=faults,
        ),
    )
    return with_live_rows(report, export, scored, oracle, options)


def _admit_data(model: Scorer, data: Rows, runtime: Runtime, notes: list[str]) -> tuple[Rows, Ints]:
    """The user's rows as the export takes them, and each one's index there, or -1 if changed."""
    typed, kept = _in_input_type(model, data, runtime.input_type, notes)
    admitted, where = runtime.admit(typed), np.full(len(data), -1)
    if len(admitted) >= len(kept):
        pairs = zip(admitted.take(slice(len(kept))).columns, data.take(kept).columns, strict=True)
        is_same = np.all([(a == b) | ((a != a) & (b != b)) for a, b in pairs], axis=0)
        where[kept[is_same]] = np.flatnonzero(is_same)
    return admitted, where


def _named_like(export: Export, model: Scorer) -> Scorer:
    """Rename the model's features to the export's, by position, if only one side has real names."""
    names = export.settings.get("features")
    if not isinstance(names, list) or len(names) != len(model.features):
        return model
    if set(map(str, names)) == set(model.feature_names):
        return model
    is_respelt = [loosely(str(name)) for name in names] == [*map(loosely, model.feature_names)]
    if model.has_feature_names and not (is_respelt or are_placeholders(names)):
        return model
    renamed = with_feature_names(model, [str(name) for name in names])
    return with_fields(renamed, has_feature_names=not are_placeholders(names))


def _in_input_type(
    model: Scorer, rows: Rows, input_type: str, notes: list[str]
) -> tuple[Rows, Ints]:
    """Cast the user's rows to this type.

    Returns them and the kept indices; losses go in `notes`.
    """
    kept = np.arange(len(rows))
    is_integer = input_type not in FLOAT_TYPES
    if is_integer and (has_gap := _has_missing(model, rows)).any():
        notes.append(
            f"{has_gap.sum():,} of your rows were left out: integers have no missing value."
        )
        rows, kept = rows.take(~has_gap), kept[~has_gap]
    pairs = zip(model.features, rows.columns, strict=True)
    typed = Rows(tuple(c if f.is_named else in_type(c, input_type) for f, c in pairs))
    changed = np.array([a != b for a, b in zip(rows.columns, typed.columns, strict=True)])
    if is_integer and changed.any():
        name = model.feature_names[changed.sum(axis=1).argmax()]
        notes.append(
            f"{changed.any(axis=0).sum():,} of your rows hold a value that is no {input_type}, "
            f'most often in "{name}". Both sides got the nearest one, so this does not show what '
            "the rounding costs."
        )
    return typed, kept


def _has_missing(model: Scorer, rows: Rows) -> Bools:
    pairs = zip(model.features, rows.columns, strict=True)
    return np.asarray(np.isnan([feature.encode(column) for feature, column in pairs]).any(axis=0))


def _label_notes(model: Scorer, oracle: Oracle | None, actual: Answers) -> list[str]:
    """Notes on classes matched by position, and on labels that the model does not have."""
    notes = []
    ours = [list(target.classes or ()) for target in model.targets]
    for theirs, classes in zip(() if oracle is None else oracle.classes or (), ours, strict=False):
        if list(theirs) != classes:
            notes.append(f"The source's classes {list(theirs)} were taken to be {classes}.")
    for labels, target in zip(actual.labels or (), model.targets, strict=False):
        strange = np.asarray(labels)[class_indices(target, labels) == NOT_A_CLASS][:1].tolist()
        if target.classes and strange:
            notes.append(
                f"The export answers {strange[0]!r}, which is not a class of the model. If it was "
                "made with other names for the classes, give those as class_names (--class-names)."
            )
    return notes
