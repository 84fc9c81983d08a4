"""InterpretML's explainable boosting machines."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from treeport.arrays import Ints
from treeport.errors import InputError, UnsupportedError
from treeport.importers.additive.terms import Axis, term_tree
from treeport.importers.documents import not_understood
from treeport.importers.options import ImportOptions
from treeport.ir import Feature, Forest, Link, LinkKind, Origin, Target, Tree, Value, floats
from treeport.progress import track

_LINKS = {
    "identity": LinkKind.IDENTITY,
    "log": LinkKind.EXP,
    "logit": LinkKind.SIGMOID,
    "mlogit": LinkKind.SOFTMAX,
    "vlogit": LinkKind.SIGMOID,
}


def convert(ebm: Any, options: ImportOptions) -> Forest:
    name = type(ebm).__name__
    if not hasattr(ebm, "term_scores_"):
        raise InputError(f"This {name} is not fitted. Call its fit method first.")
    if ebm.link_ == "monoclassification":
        raise UnsupportedError(f"This {name} saw only one class. Train it on rows of two or more.")
    if ebm.link_ not in _LINKS:
        raise not_understood("The link", ebm.link_)
    own = [str(name) for name in ebm.feature_names_in_]
    stored = None if own == [f"feature_{k:04}" for k in range(len(own))] else own
    names = options.names(len(own), stored, "x{}")
    base_scores = np.atleast_1d(ebm.intercept_).tolist()
    classes = tuple(ebm.classes_) if hasattr(ebm, "classes_") else None
    return Forest(
        features=tuple(_feature(ebm.bins_[k], k, name, options) for k, name in enumerate(names)),
        trees=tuple(_tree(ebm, k) for k in track(range(len(ebm.term_scores_)), "Reading terms")),
        targets=(Target(classes, len(base_scores), Link(_LINKS[ebm.link_])),),
        base_scores=tuple(base_scores),
        has_feature_names=options.has_names(len(own), stored),
        origin=Origin("InterpretML", import_module("interpret").__version__, name),
    )


def _feature(levels: list[Any], position: int, name: str, options: ImportOptions) -> Feature:
    if not (levels and isinstance(levels[0], dict)):
        return Feature(name, compared_strictly=True)
    texts = [str(text) for text in levels[0]]
    return Feature(name, texts if options.is_text(position, name) else _as_numbers(texts) or texts)


def _as_numbers(texts: list[str]) -> list[Value] | None:
    """An EBM keeps every category as text, and spells the number 1.0 as "1"."""
    with suppress(ValueError, OverflowError):
        numbers: list[Value] = [int(n) if n == int(n) else n for n in map(float, texts)]
        if [str(number) for number in numbers] == texts:
            return numbers
    return None


def _tree(ebm: Any, term: int) -> Tree:
    features = ebm.term_features_[term]
    axes, places = zip(*(_axis(ebm.bins_[k], k, len(features)) for k in features), strict=True)
    cells = np.ix_(*places)
    weights = np.asarray(ebm.bin_weights_[term], np.float64)[cells]
    for number, bins in enumerate(places):  # Categories that share a bin share its rows.
        _, position, counts = np.unique(bins, return_inverse=True, return_counts=True)
        weights /= counts[position].reshape([-1] + [1] * (len(places) - number - 1))
    scores = ebm.term_scores_[term][cells].reshape(*weights.shape, -1)
    # A privately trained model's weights have noise added.
    return term_tree(axes, scores, np.maximum(weights, 0))


def _axis(levels: list[Any], feature: int, term_size: int) -> tuple[Axis, Ints]:
    """An axis, and the EBM's bin for each position. Bin 0 is missing; the last is unseen."""
    bins = levels[min(len(levels), term_size) - 1]  # Pairs may have coarser bins.
    if isinstance(bins, dict):
        return Axis(feature, None), np.array([*(bins.get(text, -1) for text in levels[0]), -1, 0])
    # A value at a cut is in the bin above it.
    return Axis(feature, floats.previous64(bins)), np.array([*range(1, len(bins) + 2), 0])
