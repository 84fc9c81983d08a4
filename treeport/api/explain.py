"""`explain`."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from treeport.api.sources import import_model
from treeport.arrays import Floats
from treeport.errors import InputError, TreeportWarning
from treeport.exporters.explanations import Narrator
from treeport.files import PathLike
from treeport.ir import Forest, Rows, require_forest
from treeport.rules.explain.contributions import contributions, has_contributions
from treeport.rules.explain.paths import has_path, paths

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
    language: str = "en",
    templates: PathLike | None = None,
) -> Explanation:
    """Explain one prediction: by its path for one tree, and by TreeSHAP for an ensemble.

    `row` is a mapping by name, a sequence in order, a series, or a frame of one row. `data` gives
    the typical rows that contributions are measured from, in place of the training statistics.
    """
    model = require_forest(
        import_model(source, data=data), "explain", "Export it to Python or ONNX."
    )
    rows = _one_row(model, row)
    narrator = Narrator(model, rows, language, templates)
    shares = None
    if has_contributions(model) or not has_path(model):
        shares = contributions(model, rows, None if data is None else model.read(data))
    [account] = narrator.accounts(paths(model, rows) if has_path(model) else None, shares)
    by_feature = baseline = None
    if shares is not None:
        by_feature = dict(zip(model.feature_names, map(_plain, shares.values[0]), strict=True))
        baseline = _plain(shares.baseline)
    return Explanation(
        prediction=model.predict(rows).tolist()[0],
        sentence="\n".join(narrator.sentences([account])),
        path=None if account.path is None else tuple(account.path),
        contributions=by_feature,
        baseline=baseline,
        _text=narrator.in_full(account, shares),
    )


def explain_rows(model: Forest, rows: Rows, *, language: str = "en") -> list[str]:
    """The sentence of each row."""
    step = max(_BLOCK_NUMBERS // (len(model.columns) * model.score_count), 1)
    sentences = []
    for start in range(0, len(rows), step):
        block = rows.take(slice(start, start + step))
        narrator = Narrator(model, block, language)
        shares = None if has_path(model) else contributions(model, block)
        if shares is not None and shares.background == "none":
            warnings.warn(
                "The model does not say how many rows took each branch, so the explanations "
                "count both sides of a split equally. In Python, explain(data=...) counts them.",
                TreeportWarning,
                stacklevel=1,
            )
        found = paths(model, block) if has_path(model) else None
        sentences += narrator.sentences(narrator.accounts(found, shares))
    return sentences


def _plain(per_score: Floats) -> float | Floats:
    return float(per_score[0]) if len(per_score) == 1 else per_score


def _one_row(model: Forest, row: Any) -> Rows:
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
