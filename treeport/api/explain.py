"""`explain`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport.api.outputs import class_named
from treeport.api.sources import import_model
from treeport.arrays import Floats
from treeport.errors import InputError, UnsupportedError, warn
from treeport.exporters.explanations import Narrator
from treeport.files import PathLike
from treeport.ir import Rows, Scorer
from treeport.passes.attribution import Attribution
from treeport.passes.outputs import score_towards, without_outputs
from treeport.rules.explain import contributions, forest_with_path

_BLOCK_NUMBERS = 2**23


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why a model answers one row as it does. Print it for the sentence and the figures."""

    prediction: Any
    sentence: str
    path: tuple[str, ...] | None
    """The conditions on the way to the leaf that decides. None if trees are added up."""
    contributions: Mapping[str, float | Floats] | None
    """By feature: its exact TreeSHAP value, or an array of them if there are several raw scores.

    With `positive_class`, it is one value, towards that class.
    None for a rule list, a weighted median, or a tree with linear leaves.
    """
    baseline: float | Floats | None
    """The average raw score. With the contributions, it adds up to `predict_raw`."""
    _text: str

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__


def explain(
    source: Any,
    row: Any,
    *,
    data: Any = None,
    positive_class: Any = None,
    language: str = "en",
    templates: PathLike | None = None,
) -> Explanation:
    """Explain one prediction: by its path for one tree, and by TreeSHAP for an ensemble.

    `row` is a mapping by name, a sequence in order, a series, or a frame of one row. `data` gives
    the typical rows that contributions are measured from, in place of the training statistics.
    `positive_class` is the class to give reasons for, whichever is predicted.
    """
    model = without_outputs(import_model(source, data=data))
    rows, positive = _one_row(model, row), class_named(source, model, positive_class)
    narrator = Narrator(model, language, templates, positive)
    shares = by_feature = baseline = None
    if (attribution := _attribution(model, data)) is not None:
        shares = contributions(attribution, rows, attribution.values(rows))
        values, means = shares.values[0], attribution.baseline
        if positive is not None:
            score, sign = score_towards(attribution.program, positive)
            values, means = sign * values[[score]], sign * means[[score]]
        by_feature = dict(zip(attribution.names, map(_plain, values.T), strict=True))
        baseline = _plain(means)
    [account] = narrator.accounts(rows, shares)
    return Explanation(
        prediction=model.predict(rows).tolist()[0],
        sentence="\n".join(narrator.sentences([account])),
        path=None if account.path is None else tuple(account.path),
        contributions=by_feature,
        baseline=baseline,
        _text=narrator.in_full(account, shares),
    )


def _attribution(model: Scorer, data: Any) -> Attribution | None:
    """None for a model that has only a path."""
    try:
        return Attribution(model, background=None if data is None else model.read(data))
    except UnsupportedError:
        if forest_with_path(model) is None:
            raise
        return None


class Sentences:
    """Gives the sentence of each row, for one table after another."""

    def __init__(self, model: Scorer, language: str = "en", positive: int | None = None) -> None:
        from treeport.runtimes.c.shap import Explainer  # Late: one row needs no compiler.

        model = without_outputs(model)
        self._narrator = Narrator(model, language, positive=positive)
        self._explainer = None if forest_with_path(model) else Explainer(model)
        self._block_rows = max(_BLOCK_NUMBERS // (len(model.features) * model.output_count), 1)
        if self._explainer is not None and self._explainer.attribution.background == "none":
            warn(
                "The model does not say how many rows took each branch, so the explanations "
                "count both sides of a split equally. In Python, explain(data=...) counts them."
            )

    def __call__(self, rows: Rows) -> list[str]:
        sentences = []
        for start in range(0, len(rows), self._block_rows):
            block, shares = rows.take(slice(start, start + self._block_rows)), None
            if (explainer := self._explainer) is not None:
                inputs = explainer.attribution.inputs(block)
                found = explainer.values(len(block), inputs.__getitem__, threads=None)
                shares = contributions(explainer.attribution, block, found)
            sentences += self._narrator.sentences(self._narrator.accounts(block, shares))
        return sentences


def _plain(per_score: Floats) -> float | Floats:
    return float(per_score[0]) if len(per_score) == 1 else per_score


def _one_row(model: Scorer, row: Any) -> Rows:
    table: Any
    if isinstance(row, Mapping):
        table = [row]
    elif hasattr(row, "keys") and getattr(row, "ndim", None) == 1:  # A pandas series.
        is_named = list(row.keys()) != list(range(len(row)))
        table = [dict(row.items()) if is_named else list(row)]
    elif isinstance(row, list | tuple | np.ndarray):
        is_nested = len(row) and isinstance(row[0], list | tuple | np.ndarray | Mapping)
        table = list(row) if is_nested else [row]
    else:
        table = row
    if len(rows := model.read(table)) != 1:
        raise InputError(
            f"explain takes one row, but got {len(rows):,}. Call it for each, "
            "or run `treeport predict --explain` on the table."
        )
    return rows
