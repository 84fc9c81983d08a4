"""Choose the algorithm from the flags and from the target's values."""

import dataclasses
from typing import Any

import numpy as np

from treeport.cli.flags.training import FLAGS
from treeport.cli.training.rows import is_whole
from treeport.errors import InputError
from treeport.learn import algorithms
from treeport.tables.table import Column

CLASSIFIERS: dict[str, type[algorithms.Algorithm]] = {
    "id3": algorithms.ID3,
    "c45": algorithms.C45,
    "cart": algorithms.CART,
}
# An integer target with more values than this is a regression, unless --task says otherwise.
_MAX_NUMBERED_CLASSES = 20


def choose_learner(
    name: str | None, task: str | None, answers: Column, options: dict[str, Any]
) -> algorithms.Algorithm:
    is_regression = task == "regression"
    if task is None and answers.values.dtype.kind in "iuf":
        is_many = len(np.unique(answers.values)) > _MAX_NUMBERED_CLASSES
        is_regression = not is_whole(answers) or (is_many and name in (None, "cart"))
    if is_regression and answers.holds_text:
        raise InputError(
            f'Regression predicts amounts, but "{answers.name}" holds text. '
            "Leave out --task if it holds classes, or correct the values that are not numbers."
        )
    if is_regression and name not in (None, "cart"):
        raise InputError(
            f'{name} predicts classes, but "{answers.name}" holds amounts. '
            "Use --algorithm cart, or --task classification if they are classes after all."
        )
    kind = algorithms.RegressionCART if is_regression else CLASSIFIERS[name or "c45"]
    given = {option: value for option, value in options.items() if value is not None}
    known = {field.name for field in dataclasses.fields(kind)}
    for flag in FLAGS:
        if flag.name in given and flag.name not in known:
            raise InputError(
                f"{flag.opts[0]} does not apply to {kind._name}. "
                "Leave it out, or choose another --algorithm."
            )
    if given.get("pruning") == "none":
        given["pruning"] = None
    return kind(**given)
