"""The expected answers: the source library's, or the model's for rows that the library refuses."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeport.arrays import Array, Bools, Ints
from treeport.errors import EngineError, InputError, TreeportError
from treeport.ir import UNSEEN, Answers, Program, Ref, Rows, Scorer
from treeport.ir.program_builder import UNKNOWN_VALUE
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.user_tables import in_container, take_rows

_KINDS = ("most hold a missing value", "most hold a huge number", "most hold an unseen category")
_HUGE = 1e30
_OVERFLOWS_EXP = 88  # In float32.
_NOT_FINITE = re.compile(r"\b(inf|infinity|NaN)\b")
_MAX_RETRIES = 400
_REFUSED = (
    "{} does not accept {:,} of the rows{}, so those were compared with treeport's own predictor."
)
_UNKNOWN = (
    "{:,} of the rows hold a value that treeport does not score, such as text that feature code "
    "never saw. There the export must give no answer, whatever the source gives."
)
_NOT_AS_GIVEN = (
    "{} cannot take your table as it is ({}), so it got your rows as treeport reads them. To check "
    "that reading too, pass a table in the form that the model was trained on."
)


@dataclass(frozen=True)
class Expected:
    answers: Answers
    notes: tuple[str, ...] = ()


def expected_answers(oracle: Oracle, model: Scorer, rows: Rows) -> Expected:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # Libraries warn about the very values that we probe.
        accepted = np.ones(len(rows), bool) if oracle.accepts is None else oracle.accepts(rows)
        parts, reason = _ask(oracle, model, rows, np.flatnonzero(accepted))
    if not parts:
        raise EngineError(f"{oracle.name} accepted none of the rows{reason}.")
    parts = [
        (where, _in_model_terms(oracle, model, rows.take(where), answers))
        for where, answers in parts
    ]
    refused = np.setdiff1d(np.arange(len(rows)), np.concatenate([where for where, _ in parts]))
    if not len(refused):
        return Expected(_in_row_order(parts))
    others = rows.take(refused)
    parts.append((refused, model.answer(others)))
    is_unknown = has_unknown_value(model, others)
    notes = [_UNKNOWN.format(is_unknown.sum())] if is_unknown.any() else []
    if len(others := others.take(~is_unknown)):
        notes.append(_REFUSED.format(oracle.name, len(others), reason or _why(model, others)))
    return Expected(_in_row_order(parts), tuple(notes))


def has_unknown_value(model: Scorer, rows: Rows) -> Bools:
    """The rows to which a program gives no answer on purpose, where its source may give one."""
    if isinstance(model, Program):
        flags = [Ref(name) for step in model.steps for name in step.names if UNKNOWN_VALUE in name]
        if flags:
            return np.asarray(model.evaluate(rows, flags).any(axis=1))
    return np.zeros(len(rows), dtype=bool)


def _why(model: Scorer, refused: Rows) -> str:
    """The commonest kind of unusual value. The others just occur in some of the same rows."""
    counts = _unusual_values(model, refused).any(axis=2).sum(axis=0)
    is_most = counts.max() > len(refused) / 2
    return f" ({_KINDS[counts.argmax()]})" if is_most else ""


def with_table_as_given(
    expected: Expected,
    oracle: Oracle,
    model: Scorer,
    table: Any,
    data: Rows,
    where: Ints | None = None,
) -> Expected | None:
    """Replace `expected` with the library's answers for the user's original table.

    `data` is that table as the model reads it. `where` has the position in `expected` of each of
    its rows, or -1 for one that is not there; by default they are the last. The result is None
    if there is no such table, as for a CSV file.
    """
    assert expected.answers.outputs is not None
    count = len(expected.answers.outputs)
    where = np.arange(count - len(data), count) if where is None else where
    if oracle.answer_as_given is None or not (where >= 0).any():
        return None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            if (table := in_container(table)) is None:
                return None
            asked, given = _ask_as_given(oracle, table, data)
        except Exception as error:  # Each library has its own classes of error.
            note = _NOT_AS_GIVEN.format(oracle.name, _first_line(error))
            return Expected(expected.answers, (note,))
    is_there = where[asked] >= 0
    theirs = _in_model_terms(oracle, model, data.take(asked), given).take(np.flatnonzero(is_there))
    replaced = where[asked[is_there]]
    rest = np.setdiff1d(np.arange(count), replaced)
    return Expected(_in_row_order([(rest, expected.answers.take(rest)), (replaced, theirs)]))


def _ask_as_given(oracle: Oracle, table: Any, data: Rows) -> tuple[Ints, Answers]:
    """Predict the whole table or, if the library refuses it, the rows that it accepts."""
    assert oracle.answer_as_given is not None
    try:
        return np.arange(len(data)), oracle.answer_as_given(table)
    except Exception:
        if oracle.accepts is None or (accepted := oracle.accepts(data)).all() or not accepted.any():
            raise
    asked = np.flatnonzero(accepted)
    return asked, oracle.answer_as_given(take_rows(table, asked))


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160].rstrip(".")


def _ask(
    oracle: Oracle, model: Scorer, rows: Rows, asked: Ints
) -> tuple[list[tuple[Ints, Answers]], str]:
    """Ask the oracle. One unusual value can make it refuse a batch, so a refused batch is split."""
    parts, reason = [], ""
    pending = [(asked, 0)] if len(asked) else []
    for attempt, (where, level) in enumerate(pending):  # The list grows during the loop.
        if attempt > _MAX_RETRIES:
            break
        batch = rows.take(where)
        try:
            parts.append((where, oracle.answer(batch)))
        except TreeportError:
            raise
        except Exception as error:  # Each library has its own classes of error.
            message = _first_line(error)
            reason, odd = reason or f" ({message})", _unusual_values(model, batch)
            if not odd.any() and _NOT_FINITE.search(message):
                odd = _outside_a_domain(model, batch)
            if not odd.any():
                raise EngineError(
                    f"{oracle.name} cannot predict with this model: {type(error).__name__}: "
                    f"{message}. Check that it is the model that the export was made from."
                ) from error
            if level < 2:
                # Group first by the kinds of unusual value in a row, then by their columns too.
                keys = odd.any(axis=2) if level == 0 else odd.reshape(len(where), -1)
                pending += [(where[group], level + 1) for group in _groups(np.asarray(keys))]
    return parts, reason


def _unusual_values(model: Scorer, rows: Rows) -> Bools:
    """By row, kind and feature: whether the value is missing, huge or an unseen category."""
    odd = np.zeros((len(rows), len(_KINDS), len(model.features)), dtype=bool)
    for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
        encoded = feature.encode(column)
        if feature.is_categorical:
            odd[:, 0, index], odd[:, 2, index] = np.isnan(encoded), encoded == UNSEEN
        else:
            odd[:, 0, index] = feature.is_missing(column)
        if not feature.is_text:
            odd[:, 1, index] = np.abs(column) > _HUGE
    return odd


def _outside_a_domain(model: Scorer, rows: Rows) -> Bools:
    """As above, for numbers of which a member's log, reciprocal or exp may not be finite."""
    numbers = np.ones((len(rows), len(model.features)))
    for index, (feature, column) in enumerate(zip(model.features, rows.columns, strict=True)):
        if not feature.is_categorical:
            numbers[:, index] = column
    is_zero = np.abs(numbers) < 1 / _HUGE
    return np.stack([is_zero, numbers < 0, np.abs(numbers) > _OVERFLOWS_EXP], axis=1)


def _groups(keys: Bools) -> list[Ints]:
    """The positions of each distinct row of `keys`, the largest group first."""
    _, group, sizes = np.unique(
        np.packbits(keys, axis=1), axis=0, return_inverse=True, return_counts=True
    )
    groups: list[Ints] = [*np.split(np.argsort(group.ravel(), kind="stable"), sizes.cumsum()[:-1])]
    return sorted(groups, key=len, reverse=True)


def _in_model_terms(oracle: Oracle, model: Scorer, rows: Rows, answers: Answers) -> Answers:
    """Rename the labels to the model's classes, which `class_names` may have changed."""
    # A hard vote, for example, has no probabilities. The oracle's name says so.
    if answers.outputs is None:
        answers = replace(answers, outputs=model.answer(rows).outputs)
    if answers.outputs is not None and answers.outputs.shape[1] != model.output_count:
        raise InputError(
            f"{oracle.name} gives {answers.outputs.shape[1]} outputs, and the export "
            f"{model.output_count}. Pass the model that the export was made from."
        )
    if answers.labels is None or oracle.classes is None:
        return answers
    renamed = []
    for labels, theirs, target in zip(answers.labels, oracle.classes, model.targets, strict=True):
        name_of = {None: None, **dict(zip(theirs, target.classes or (), strict=True))}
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
