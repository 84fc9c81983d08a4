"""The right answer for every row: the source library's, or the model's where it has none."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools, Ints
from treeport.errors import EngineError, InputError, TreeportError
from treeport.ir import UNSEEN, Answers, Forest, Rows
from treeport.roundtrip.oracles.base import Oracle

_KINDS = ("a missing value", "a huge number", "an unseen category")
_HUGE = 1e30
_MOST_RETRIES = 400


@dataclass(frozen=True)
class Expected:
    answers: Answers
    notes: tuple[str, ...] = ()


def expected_answers(oracle: Oracle, model: Forest, rows: Rows) -> Expected:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Libraries warn about the very values that we probe.
        accepted = np.ones(len(rows), bool) if oracle.accepts is None else oracle.accepts(rows)
        parts, reason = _ask(oracle, model, rows, np.flatnonzero(accepted))
    if not parts:
        raise EngineError(f"{oracle.name} accepted none of the rows{reason}.")
    parts = [(where, _in_model_terms(oracle, model, answers)) for where, answers in parts]
    refused = np.setdiff1d(np.arange(len(rows)), np.concatenate([where for where, _ in parts]))
    if not len(refused):
        return Expected(_in_row_order(parts))
    parts.append((refused, model.answer(rows.take(refused))))
    if not reason:
        found = _oddities(model, rows.take(refused)).any(axis=2)
        # The commonest kind is the cause: the others only share some rows with it.
        reason = f" (most hold {_KINDS[found.sum(axis=0).argmax()]})" if found.any() else ""
    note = (
        f"{oracle.name} does not accept {len(refused):,} of the rows{reason}, "
        "so those were compared with treeport's own predictor."
    )
    return Expected(_in_row_order(parts), (note,))


def with_table_as_given(
    expected: Expected, oracle: Oracle, model: Forest, table: Any, data: Rows
) -> Answers | None:
    """`expected`, whose last rows are `data`, with the library's answers for the table itself."""
    if oracle.answer_as_given is None:
        return None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            given = oracle.answer_as_given(table)
        except Exception:  # It refuses some row, or the table's shape. Each has its own errors.
            return None
        accepted = np.ones(len(data), bool) if oracle.accepts is None else oracle.accepts(data)
    assert expected.answers.outputs is not None
    if given is None or given.outputs is None or len(given.outputs) != len(data):
        return None
    count = len(expected.answers.outputs)
    asked = np.flatnonzero(accepted) + count - len(data)
    rest = np.setdiff1d(np.arange(count), asked)
    theirs = _taken(_in_model_terms(oracle, model, given), np.flatnonzero(accepted))
    return _in_row_order([(rest, _taken(expected.answers, rest)), (asked, theirs)])


def _taken(answers: Answers, which: Ints) -> Answers:
    outputs = None if answers.outputs is None else answers.outputs[which]
    return Answers(outputs, answers.labels and tuple(labels[which] for labels in answers.labels))


def _ask(
    oracle: Oracle, model: Forest, rows: Rows, asked: Ints
) -> tuple[list[tuple[Ints, Answers]], str]:
    """One odd value makes a library refuse a whole batch, so such a batch is split."""
    parts, reason = [], ""
    pending = [(asked, 0)] if len(asked) else []
    for attempt, (where, level) in enumerate(pending):  # It grows as it is read.
        if attempt > _MOST_RETRIES:
            break
        batch = rows.take(where)
        try:
            parts.append((where, oracle.answer(batch)))
        except TreeportError:
            raise
        except Exception as error:  # Each library has its own classes of error.
            message = str(error).strip().partition("\n")[0][:160].rstrip(".")
            reason, odd = reason or f" ({message})", _oddities(model, batch)
            if not odd.any():
                raise EngineError(
                    f"{oracle.name} cannot predict with this model: {type(error).__name__}: "
                    f"{message}. Check that it is the model that the export was made from."
                ) from error
            if level < 2:
                # First by the kinds of odd value in a row, then by their columns too.
                keys = odd.any(axis=2) if level == 0 else odd.reshape(len(where), -1)
                pending += [(where[group], level + 1) for group in _groups(np.asarray(keys))]
    return parts, reason


def _oddities(model: Forest, rows: Rows) -> Bools:
    """By row, kind and feature: whether the value is missing, huge or an unseen category."""
    odd = np.zeros((len(rows), 3, len(model.features)), dtype=bool)
    for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
        encoded = feature.encode(column)
        if feature.is_categorical:
            odd[:, 0, index], odd[:, 2, index] = np.isnan(encoded), encoded == UNSEEN
        else:
            odd[:, 0, index] = feature.is_missing(column)
        if not feature.is_text:
            odd[:, 1, index] = np.abs(column) > _HUGE
    return odd


def _groups(keys: Bools) -> list[Ints]:
    """The positions of each distinct row of `keys`, the largest group first."""
    _, group, sizes = np.unique(
        np.packbits(keys, axis=1), axis=0, return_inverse=True, return_counts=True
    )
    groups: list[Ints] = [*np.split(np.argsort(group.ravel(), kind="stable"), sizes.cumsum()[:-1])]
    return sorted(groups, key=len, reverse=True)


def _in_model_terms(oracle: Oracle, model: Forest, answers: Answers) -> Answers:
    """With the model's names for the classes, which `class_names` may have changed."""
    if answers.outputs is not None and answers.outputs.shape[1] != model.output_count:
        raise InputError(
            f"{oracle.name} gives {answers.outputs.shape[1]} outputs, and the export "
            f"{model.output_count}. Pass the model that the export was made from."
        )
    if answers.labels is None or oracle.classes is None:
        return answers
    renamed = []
    for labels, theirs, target in zip(answers.labels, oracle.classes, model.targets, strict=True):
        name_of = dict(zip(theirs, target.classes or (), strict=True))
        renamed.append(np.array([name_of[label] for label in np.asarray(labels).tolist()], object))
    return Answers(answers.outputs, tuple(renamed))


def _in_row_order(parts: list[tuple[Ints, Answers]]) -> Answers:
    order = np.argsort(np.concatenate([where for where, _ in parts]))

    def joined(arrays: list[Array | None], dtype: type) -> Array:
        return np.concatenate([np.asarray(array, dtype) for array in arrays])[order]

    answers = [answers for _, answers in parts]
    outputs = joined([part.outputs for part in answers], np.float64)
    if answers[0].labels is None:
        return Answers(outputs)
    per_target = zip(*(part.labels or () for part in answers), strict=True)
    return Answers(outputs, tuple(joined(list(labels), object) for labels in per_target))
