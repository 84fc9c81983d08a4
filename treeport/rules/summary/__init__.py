"""A short ordered list of rules that imitates a model, and says how well."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.errors import InputError
from treeport.ir import Aggregation, Forest, Origin, Rows, Scorer
from treeport.learn.performance import ClassScores, r_squared
from treeport.rules.answers import Answered
from treeport.rules.findings import SEGMENTS, SUMMARY, Summarised
from treeport.rules.risk import rarer_class
from treeport.rules.summary import goals, rare, sample
from treeport.rules.summary.grid import Grid
from treeport.rules.summary.search import Search, price_of_condition
from treeport.rules.summary.teacher import Teacher
from treeport.rules.summary.tidy import Tidier, without_minor_rules

__all__ = ["MIN_ROWS", "Summary", "Teacher", "risk_class", "summarise"]

MIN_ROWS = 10
_HELD_OUT_SHARE = 0.2
_PRICE_WHEN_BRIEF = 3


class Summary(NamedTuple):
    model: Scorer
    """One small tree per rule under first match. The last is the default rule."""
    summarised: Summarised


def summarise(
    teacher: Teacher,
    rows: Rows,
    max_rules: int,
    *,
    segments_of: int | None = None,
    is_brief: bool = False,
) -> Summary:
    """At most `max_rules` rules, fitted on some of the rows and measured on the others.

    With `segments_of`, they follow the probability of that class in place of the labels.
    `is_brief` is for a target of two classes: it drops minor rules, and puts the largest first.
    """
    positions, answered = teacher.ask(rows)
    if len(rows := rows.take(positions)) < MIN_ROWS:
        raise InputError(
            f"A summary needs at least {MIN_ROWS} rows of data, some to fit it and some to "
            f"measure it, but there are {len(rows)}. Pass more: the training rows will do."
        )
    rng = np.random.default_rng(0)
    rarity = None if segments_of is not None else _rarity(teacher, answered)
    held_out, fitted = _split(answered, rng, by_class=rarity is not None)
    goal: goals.Goal
    if rarity is not None:
        fitted = fitted[: rare.MAX_REAL_ROWS]
        examples, answers, weights = rare.examples(
            teacher, rows.take(fitted), answered.take(fitted), rarity, rng
        )
        goal = goals.RareLabels(teacher.targets[0], answers, weights, rarity)
    else:
        examples, goal = _usual_goal(teacher, rows.take(fitted), segments_of, rng)
    price = price_of_condition(len(examples)) * (_PRICE_WHEN_BRIEF if is_brief else 1)
    forest = _fit(teacher, teacher.encode(examples), goal, max_rules, price, rng)
    if is_brief:
        real = teacher.encode(rows.take(fitted))
        forest = without_minor_rules(forest, real, answered.classes[fitted, 0])
    imitated = Answered.by(teacher.scorer_for(forest), rows.take(held_out))
    summarised = _measure(teacher, answered.take(held_out), imitated, segments_of)
    note = _note(teacher, len(forest.trees), summarised, segments_of is not None)
    origin = Origin(estimator=SUMMARY if segments_of is None else SEGMENTS, note=note)
    return Summary(teacher.scorer_for(replace(forest, origin=origin)), summarised)


def risk_class(teacher: Teacher, rows: Rows, positive: int | None, *, is_asked: bool) -> int | None:
    """The class to make risk segments for. By default, one that no row is predicted as."""
    target = teacher.targets[0]
    if target.classes is None or teacher.targets[1:]:
        raise InputError(
            "Risk segments follow the probability that a classifier with one target gives. "
            "Leave segments out."
        )
    if positive is None and target.output_count != 2:
        raise InputError(
            "Say which class the segments are for, with positive_class (--positive-class): "
            f"{', '.join(map(str, target.classes))}."
        )
    if is_asked and positive is not None:
        return positive
    _, answered = teacher.ask(rows)
    if positive is not None:
        return None if (answered.classes == positive).any() else positive
    rarer = rarer_class(answered.outputs.sum(axis=0))
    return 1 if rarer is None else rarer


def _usual_goal(
    teacher: Teacher, rows: Rows, segments_of: int | None, rng: np.random.Generator
) -> tuple[Rows, goals.Goal]:
    real = rows.take(slice(sample.max_rows(teacher)))
    examples = sample.enlarge(teacher, real, rng)
    positions, answers = teacher.ask(examples)
    goal: goals.Goal
    if segments_of is not None:
        goal = goals.Risk(teacher.targets[0], answers, segments_of, len(real))
    else:
        goal = (goals.Labels if teacher.is_classifier else goals.Values)(teacher.targets, answers)
    return examples.take(positions), goal


def _rarity(teacher: Teacher, answered: Answered) -> Floats | None:
    """Each class's `goals.rarity`, or None if the teacher predicts no class rarely."""
    if not teacher.is_classifier or teacher.targets[1:]:
        return None
    rarity = goals.rarity(teacher.targets[0], answered.classes[:, 0])
    return rarity if rarity.max() > 1 else None


def _split(answered: Answered, rng: np.random.Generator, *, by_class: bool) -> tuple[Ints, Ints]:
    """The rows to hold out and those to fit, each in a random order."""
    order = rng.permutation(len(answered.outputs))
    if not by_class:
        count = round(len(order) * _HELD_OUT_SHARE)
        return order[:count], order[count:]
    # Stratified, or either part could get too few rows of a rare class.
    is_held, step = np.zeros(len(order), bool), round(1 / _HELD_OUT_SHARE)
    is_held[answered.classes[order, 0].argsort(kind="stable")[step // 2 :: step]] = True
    return order[is_held], order[~is_held]


def _fit(
    teacher: Teacher,
    matrix: Floats,
    goal: goals.Goal,
    max_rules: int,
    price: float,
    rng: np.random.Generator,
) -> Forest:
    grid = Grid(teacher, matrix)
    rules = Search(grid, goal, price, rng).run(max_rules).rules
    tidier = Tidier([grid.region(rule.tests) for rule in rules], teacher.columns, matrix)
    answers = np.array([rule.answer for rule in rules])
    tidier.shorten(goal, answers, price / 2)
    tidier.order(goal, answers)
    return Forest(
        teacher.columns,
        tuple(tidier.trees(goal)),
        goal.targets,
        aggregation=Aggregation.FIRST_MATCH,
        has_feature_names=teacher.has_feature_names,
    )


def _measure(
    teacher: Teacher, wanted: Answered, given: Answered, segments_of: int | None
) -> Summarised:
    agreement = None
    if teacher.is_classifier and segments_of is None:
        fidelity = (wanted.classes == given.classes).all(axis=1).mean()
        if len(teacher.targets) == 1:
            count = teacher.targets[0].output_count
            agreement = ClassScores.of(wanted.classes[:, 0], given.classes[:, 0], count)
    else:
        columns = range(len(teacher.targets)) if segments_of is None else [segments_of]
        fidelity = np.mean([_explained(wanted.outputs[:, k], given.outputs[:, k]) for k in columns])
    return Summarised(teacher.origin, float(fidelity), len(wanted.outputs), agreement)


def _explained(wanted: Floats, given: Floats) -> float:
    """R². A constant target scores 1 if it is matched, and otherwise 0."""
    if np.ptp(wanted) > 0:
        return r_squared(wanted, given)
    return float(np.allclose(wanted, given, rtol=1e-12, atol=0))


def _note(teacher: Teacher, count: int, summarised: Summarised, are_segments: bool) -> str:
    """For the header of every export. It names no class, because classes can be renamed later."""
    rows = f"{summarised.held_out_rows:,} rows that it was not fitted on"
    share = _percent(summarised.fidelity)
    sentences = [f"This is a {count}-rule summary, not the model itself ({teacher.origin})."]
    if teacher.is_classifier and not are_segments:
        sentences.append(f"It agrees with the model on {share} of {rows}.")
    else:
        share = share if summarised.fidelity > 0 else "none"
        sentences.append(
            f"It explains {share} of the variance of the model's predictions on {rows}."
        )
    if (scores := summarised.agreement) is not None:
        sentences.append(f"One fixed answer would agree on {_percent(scores.baseline)}.")
        if (rarest := scores.rarest) != scores.commonest:
            right, actual, given = (
                f"{counts[rarest]:,.0f}"
                for counts in (scores.right, scores.actual, scores.predicted)
            )
            sentences.append(
                f"It finds {right} of the {actual} rows with the model's rarest answer, "
                f"and gives that answer to {given} in all."
            )
    return " ".join(filter(None, (*sentences, teacher.origin.note)))


def _percent(share: float) -> str:
    # Rounded down, so that 100 means every row. A percent sign is unsafe in an SQL comment.
    return f"{math.floor(share * 1000 + 1e-9) / 10:g} percent"
