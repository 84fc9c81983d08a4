"""A short ordered list of rules that imitates a model, and says how well."""

import math
from dataclasses import dataclass, replace

import numpy as np

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.ir import Aggregation, Forest, Origin, Rows
from treeport.rules.findings import SUMMARY
from treeport.rules.summary import sample
from treeport.rules.summary.goals import goal_of
from treeport.rules.summary.grid import Grid
from treeport.rules.summary.search import Search, price_of_condition
from treeport.rules.summary.tidy import Tidier

_HELD_OUT_SHARE = 0.2
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Summary:
    model: Forest
    """One small tree per rule under first match. The last is the default rule."""
    fidelity: float
    """On the held-out rows: the share of labels equal to the model's, or R² for regression."""
    held_out_rows: int


def summarise(model: Forest, rows: Rows, max_rules: int) -> Summary:
    """At most `max_rules` rules, fitted on some of the rows and measured on the others."""
    if isinstance(max_rules, bool) or not isinstance(max_rules, int | np.integer) or max_rules < 1:
        raise InputError(f"max_rules must be a whole number of at least 1, not {max_rules!r}.")
    if len(rows) < _FEWEST_ROWS:
        raise InputError(
            f"A summary needs at least {_FEWEST_ROWS} rows of data, some to fit it and some to "
            f"measure it, but there are {len(rows)}. Pass more: the training rows will do."
        )
    rng = np.random.default_rng(0)
    held_out, fitted = np.split(rng.permutation(len(rows)), [round(len(rows) * _HELD_OUT_SHARE)])
    summary = _fit(model, rows.take(fitted[: sample.most_rows(model)]), max_rules, rng)
    unseen = rows.take(held_out)
    wanted = goal_of(model, _checked(model, model.raw_scores(unseen)))
    fidelity = wanted.fidelity(goal_of(summary, summary.raw_scores(unseen)))
    origin = Origin(estimator=SUMMARY, note=_note(model, summary, fidelity, len(unseen)))
    return Summary(replace(summary, origin=origin), fidelity, len(unseen))


def _fit(model: Forest, rows: Rows, max_rules: int, rng: np.random.Generator) -> Forest:
    rows = sample.enlarge(model, rows, rng)
    matrix, goal = model.encode(rows), goal_of(model, _checked(model, model.raw_scores(rows)))
    grid = Grid(model, matrix)
    rules = Search(grid, goal, rng).run(max_rules).rules
    tidier = Tidier([grid.region(rule.tests) for rule in rules], model.features, matrix)
    answers = np.array([rule.answer for rule in rules])
    tidier.shorten(goal, answers, price_of_condition(len(matrix)) / 2)
    return Forest(
        model.features,
        tuple(tidier.trees(goal)),
        goal.targets,
        aggregation=Aggregation.FIRST_MATCH,
        has_feature_names=model.has_feature_names,
    )


def _checked(model: Forest, scores: Floats) -> Floats:
    if not model.is_classifier and not np.isfinite(model.outputs(scores)).all():
        raise InputError(
            "The model predicts an infinite value for some rows, which no rule can summarise. "
            "Leave out the rows that hold infinite or huge numbers."
        )
    return scores


def _note(model: Forest, summary: Forest, fidelity: float, held_out_rows: int) -> str:
    rows = f"{held_out_rows:,} rows that it was not fitted on"
    # Rounded down, so that 100 means every row. A percent sign is unsafe in an SQL comment.
    share = f"{math.floor(fidelity * 1000 + 1e-9) / 10:g} percent"
    if model.is_classifier:
        measure = f"It agrees with the model on {share} of {rows}."
    elif fidelity > 0:
        measure = f"It explains {share} of the variance of the model's predictions on {rows}."
    else:
        measure = f"It explains none of the variance of the model's predictions on {rows}."
    count = len(summary.trees)
    opening = f"This is a {count}-rule summary, not the model itself ({model.origin})."
    return " ".join(filter(None, (opening, measure, model.origin.note)))
