"""Compare an export's extra outputs, such as contributions and reasons, with the model's own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools, Floats
from treeport.errors import InputError, InvalidModelError
from treeport.exporters.export import Export
from treeport.ir import Answers, Program, Role, Rows, Scorer
from treeport.ir.output_options import SCORE, OutputOptions
from treeport.passes.outputs import add_outputs, without_outputs
from treeport.roundtrip.differences import FLOAT64_TOLERANCE, Comparison, errors_between, row_sizes
from treeport.roundtrip.report import Mismatch
from treeport.roundtrip.rounding import possible_answers
from treeport.runtimes.base import rows_to_explain

# About ten seconds of work in numpy.
_MAX_SPLIT_VISITS = 150_000_000
# Rounding explains only a few rows. If more differ, the export is wrong in any case.
_MAX_RETRIED = 256
_OWN = "Extra outputs: {} compared with treeport's own, on {:,} of the rows. Largest error: {:.2g}."


def with_outputs_of(export: Export, model: Scorer, data: Rows | None) -> Scorer:
    """The model with the extra outputs that the export's header names, unless it has its own."""
    if export.target == "rules":
        return without_outputs(model)
    if _options(model) or (entry := export.settings.get("with_outputs")) is None:
        return model
    try:
        options = OutputOptions(**entry)
    except (TypeError, ValueError, InvalidModelError) as error:
        raise InputError("The export's settings line is damaged. Export it again.") from error
    if len(model.targets) > 1 or not options.fits(model.targets[0].classes):
        raise InputError(
            "The export's extra outputs are for other classes than the model has. Check that both "
            "files are the ones you meant."
        )
    if options.has_background and data is None:
        raise InputError(
            "The export's contributions were measured from your own rows. Give the same rows with "
            "data= (--data), or verify against the model that with_outputs returned."
        )
    return add_outputs(model, options, data if options.has_background else None)


def _options(model: Scorer) -> OutputOptions | None:
    return model.output_options if isinstance(model, Program) else None


@dataclass(frozen=True)
class ExtraComparison:
    differences: Mapping[int, Mapping[str, tuple[Any, Any]]]
    """By row and output name: the expected value and the export's."""
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()

    def added_to(self, comparison: Comparison) -> Comparison:
        wrong = comparison.wrong.copy()
        wrong[list(self.differences)] = True
        return replace(comparison, wrong=wrong, notes=(*comparison.notes, *self.notes))

    def described(self, mismatch: Mismatch, row: int) -> Mismatch:
        pairs = list(self.differences.get(row, {}).items())[:4]
        expected, actual = ({name: both[k] for name, both in pairs} for k in (0, 1))
        return Mismatch(mismatch.row, mismatch.expected | expected, mismatch.actual | actual)


def compare_extras(
    model: Scorer, rows: Rows, actual: Answers, given: slice = slice(None), least: float = 0.0
) -> ExtraComparison:
    """`actual` has extra outputs for the `given` rows. `least` is the engine's own tolerance."""
    if not isinstance(model, Program) or not (names := model.extra_names):
        return ExtraComparison({})
    if (options := model.output_options) is None and not actual.extras:
        # They were not requested, and a bare SQL expression cannot return them.
        return ExtraComparison({})
    if absent := [name for name in names if name not in actual.extras]:
        return ExtraComparison({}, faults=(f'The export has no output "{absent[0]}".',))
    positions = np.arange(len(rows))[given]
    chosen = rows_to_explain(model, len(positions), _MAX_SPLIT_VISITS)
    positions, extras = positions[chosen], {name: actual.extras[name][chosen] for name in names}
    right = model.answer(rows.take(positions)).extras
    expected, found = _numbers(model, right), _numbers(model, extras)
    # A label's position and a score in points are whole numbers, which must be equal.
    whole = SCORE if options and options.points else None
    is_whole = np.array([bool(o.labels) or o.name == whole for o in model.outputs_in(Role.EXTRA)])
    sizes = row_sizes(np.where(is_whole, 0, expected))
    scales = np.maximum(sizes, np.median(sizes))[:, None]
    allowed = max(FLOAT64_TOLERANCE, least) * scales * ~is_whole
    errors = errors_between(expected, found)
    is_off = errors > allowed
    retried = np.flatnonzero(is_off.any(axis=1))[:_MAX_RETRIED]
    if len(retried):
        some = rows.take(positions[retried])
        is_off[retried] &= ~_is_rounding(model, some, found[retried], allowed[retried])
    largest = errors[(errors <= allowed) | (is_off & ~is_whole)].max(initial=0)
    notes = [_OWN.format(len(names), len(positions), largest)]
    if count := int((is_off & is_whole).any(axis=1).sum()):
        notes.append(f"On {count:,} rows a reason, a band or a score in points is wrong.")
    if count := int((~is_off[retried].any(axis=1)).sum()):
        notes.append(f"On {count:,} rows an extra output differs, but only as rounding allows.")
    differences = {
        int(positions[row]): {
            names[k]: (_plain(right[names[k]][row]), _plain(extras[names[k]][row]))
            for k in np.flatnonzero(is_off[row]).tolist()
        }
        for row in np.flatnonzero(is_off.any(axis=1)).tolist()
    }
    return ExtraComparison(differences, tuple(notes))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _numbers(program: Program, extras: Mapping[str, Array]) -> Floats:
    """A column for each output. A label is its position, NaN if missing, or -1 if unknown."""
    columns = []
    for output in program.outputs_in(Role.EXTRA):
        column: Any = extras[str(output.name)]
        if output.labels:
            position = {None: np.nan} | {label: k for k, label in enumerate(output.labels)}
            column = [position.get(label, -1) for label in column.tolist()]
        columns.append(np.array(column, np.float64))
    return np.column_stack(columns)


def _is_rounding(program: Program, rows: Rows, found: Floats, allowed: Floats) -> Bools:
    tried = np.stack([_numbers(program, own.extras) for own in possible_answers(program, rows)])
    is_tried = (errors_between(tried, found[None]) <= allowed).any(axis=0)
    is_number = [output.labels is None for output in program.outputs_in(Role.EXTRA)]
    is_between = (np.fmin.reduce(tried) <= found) & (found <= np.fmax.reduce(tried))
    return np.asarray(is_tried | (is_between & is_number))
