"""`verify`'s rows with the source's answers, as a file that another program can test itself on."""

import csv
import io
import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.files import write_files
from treeport.ir import Answers, Feature, Program, Role, Rows, Scorer
from treeport.roundtrip.differences import Comparison, class_indices, errors_between, row_sizes
from treeport.runtimes.base import feature_positions
from treeport.tables.writing import as_text_cell


def check_probe_path(path: Path | None, export: Export) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write probes to {path}. End its name in .csv or .json.")
    if path.resolve() in (own.resolve() for own in export.read_from):
        raise InputError(f"{path} is the export itself. Choose another name for the probes.")


def write_probes(
    path: Path,
    export: Export,
    model: Scorer,
    rows: Rows,
    *,
    expected: Answers,
    actual: Answers,
    comparison: Comparison,
    share: float,
) -> None:
    """Write the probes, except rows on which rounding lets a correct export differ."""
    assert expected.outputs is not None
    allowed = np.maximum(comparison.tolerance, share * row_sizes(expected.outputs))
    is_excused = comparison.near_tie | comparison.near_threshold
    if actual.outputs is not None and actual.outputs.shape == expected.outputs.shape:
        is_excused |= errors_between(expected.outputs, actual.outputs).max(axis=1) > allowed
    kept = np.flatnonzero(comparison.wrong | ~is_excused)
    rows, expected, features = rows.take(kept), expected.take(kept), _features(export, model)
    write = _as_csv if path.suffix.lower() == ".csv" else _as_json
    if write is _as_json and isinstance(model, Program) and model.outputs_in(Role.EXTRA):
        expected = replace(expected, extras=model.answer(rows).extras)  # The source has none.
    rows = Rows(tuple(rows.columns[k] for k in feature_positions(features, model)))
    write_files({path: write(model, features, rows, expected, allowed[kept]).encode()})


def _features(export: Export, model: Scorer) -> Sequence[Feature]:
    """An export that takes codes has its own order of features and of categories."""
    if "categories" not in export.settings:
        return [Feature(f.name, f.categories if f.is_named else None) for f in model.features]
    categories = export.settings["categories"]
    return [Feature(name, categories.get(name)) for name in export.settings["features"]]


def _encoded(features: Sequence[Feature], rows: Rows) -> Floats:
    return np.column_stack([f.encode(c) for f, c in zip(features, rows.columns, strict=True)])


def _json_value(value: Any, missing: str | None = None) -> Any:
    """Write non-finite numbers as words that most languages' number parsers accept."""
    if not isinstance(value, float) or math.isfinite(value):
        return value
    return missing if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"


def _as_csv(
    model: Scorer, features: Sequence[Feature], rows: Rows, answers: Answers, allowed: Floats
) -> str:
    """Only numbers, so that splitting each line at its commas reads it."""
    names = [*model.probability_names, *model.prediction_names, "tolerance"]
    columns: list[Array] = [_encoded(features, rows), np.asarray(answers.outputs)]
    columns += map(class_indices, model.targets, answers.labels or ())
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text_cell, [*(feature.name for feature in features), *names]))
    for line in np.column_stack([*columns, allowed]).tolist():
        writer.writerow(str(_json_value(value, "NaN")).removesuffix(".0") for value in line)
    return text.getvalue()


def _as_json(
    model: Scorer, features: Sequence[Feature], rows: Rows, answers: Answers, allowed: Floats
) -> str:
    names = [feature.name for feature in features]
    fields = {
        "inputs": [
            dict(zip(names, map(_json_value, row), strict=True))
            for row in zip(*rows.values(features), strict=True)
        ],
        "row": [list(map(_json_value, row)) for row in _encoded(features, rows).tolist()],
        "scores": [list(map(_json_value, row)) for row in np.asarray(answers.outputs).tolist()],
        "tolerance": allowed.tolist(),
    }
    if answers.labels is not None:
        pairs = zip(model.targets, answers.labels, strict=True)
        labels = [
            [[*(t.classes or ()), None, None][k] for k in class_indices(t, c)] for t, c in pairs
        ]
        fields["prediction"] = labels[0] if len(labels) == 1 else list(zip(*labels, strict=True))
    if answers.extras:
        extras = zip(*(map(_json_value, c.tolist()) for c in answers.extras.values()), strict=True)
        fields["outputs"] = [dict(zip(answers.extras, row, strict=True)) for row in extras]
    lines = (
        json.dumps(dict(zip(fields, row, strict=True)))
        for row in zip(*fields.values(), strict=True)
    )
    head = json.dumps({"features": names, "classes": model.classes})
    return head[:-1] + ', "probes": [\n' + ",\n".join(lines) + "\n]}\n"
