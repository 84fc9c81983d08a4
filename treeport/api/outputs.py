"""`with_outputs`."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from treeport.api.model import Model
from treeport.api.sources import import_with_original
from treeport.errors import InputError, UnsupportedError
from treeport.ir import Scorer
from treeport.ir.contribute import Method
from treeport.ir.output_options import OutputOptions
from treeport.passes.outputs import add_outputs

_MOST_REASONS = 100
_POINTS = ("base", "odds", "pdo")


def with_outputs(
    source: Any,
    *,
    positive_class: Any = None,
    raw: bool = False,
    contributions: bool = False,
    reasons: int = 0,
    method: str = "shap",
    reason_codes: Mapping[Any, str] | None = None,
    points: Mapping[str, float] | None = None,
    bands: Mapping[str, float] | None = None,
    data: Any = None,
) -> Model:
    """The model with more outputs, which every code target then gives beside the prediction.

    They all speak of `positive_class`, which for two classes is the second unless given.
    `raw` adds `raw_score`. `contributions` adds `contrib_<feature>` and `baseline`, by `method`:
    "shap" or "path". `reasons=4` adds `reason_1` to `reason_4`, in the words of `reason_codes`.
    `points={"base": 600, "odds": 50, "pdo": 20}` adds `score`, and `bands={"A": 0.1, "B": 1}` adds
    `band`. `data` gives the typical rows that contributions are measured from, in place of the
    training counts.
    """
    model, original = import_with_original(source, data)
    if len(model.targets) > 1:
        raise UnsupportedError(
            f"Extra outputs speak of one target, and this model has {len(model.targets)}. Use a "
            "model for each, or take Model.contributions(X), which covers them all."
        )
    if method not in tuple(Method):
        raise InputError(f'method cannot be {method!r}. Choose "shap" or "path".')
    is_explained = _switch("contributions", contributions) or _count(reasons) > 0
    is_asked = is_explained or raw or points is not None or bands is not None
    options = OutputOptions(
        positive=class_position(model, positive_class, is_needed=bool(is_asked)),
        raw=_switch("raw", raw),
        contributions=bool(contributions),
        reasons=_count(reasons),
        method=Method(method),
        reason_codes=_reason_codes(reason_codes, reasons),
        points=_points(points, model),
        bands=_bands(bands, model),
        has_background=is_explained and data is not None,
    )
    background = model.read(data) if options.has_background else None
    return Model(add_outputs(model, options, background), original)


def class_position(model: Scorer, positive_class: Any, *, is_needed: bool = True) -> int | None:
    """Where the class of interest is among the first target's. A label may be given as text."""
    classes = model.targets[0].classes
    if classes is None:
        if positive_class is not None:
            raise InputError("A regression model has no classes. Leave out positive_class.")
        return None
    listed = ", ".join(map(repr, classes[:20])) + "..." * (len(classes) > 20)
    if positive_class is None:
        if len(classes) > 2 and is_needed:
            raise InputError(
                f"The model has {len(classes)} classes, so name the one of interest with "
                f"positive_class= (--positive-class): {listed}."
            )
        return min(len(classes) - 1, 1)
    for spelling in (lambda label: label, _as_typed):
        if np.ndim(positive_class) == 0 and spelling(positive_class) in map(spelling, classes):
            return list(map(spelling, classes)).index(spelling(positive_class))
    raise InputError(f"positive_class is {positive_class!r}, but the classes are: {listed}.")


def _as_typed(label: object) -> str:
    return str(label).casefold().removesuffix(".0")


def _switch(name: str, given: object) -> bool:
    if given not in (True, False):
        raise InputError(f"{name} must be True or False, not {given!r}.")
    return bool(given)


def _count(reasons: Any) -> int:
    if isinstance(reasons, bool) or not isinstance(reasons, Integral):
        raise InputError(f"reasons must be a count, such as 4, not {reasons!r}.")
    if not 0 <= int(reasons) <= _MOST_REASONS:
        raise InputError(f"reasons must be from 0 to {_MOST_REASONS}, not {reasons}.")
    return int(reasons)


def _reason_codes(codes: object, reasons: int) -> tuple[tuple[str, str], ...]:
    if codes is None:
        return ()
    if not isinstance(codes, Mapping) or not all(
        isinstance(text, str | Integral) and text != "" for text in codes.values()
    ):
        raise InputError("reason_codes must give a text for each feature: {feature: text}.")
    if not reasons:
        raise InputError("reason_codes words the reasons. Say how many, as in reasons=4.")
    return tuple(codes.items())


def _is_number(given: Any) -> bool:
    return isinstance(given, Real) and not isinstance(given, bool) and not math.isnan(given)


def _points(points: object, model: Scorer) -> tuple[float, ...]:
    if points is None:
        return ()
    if not model.is_classifier:
        raise InputError("Points scale a probability, which a regression lacks. Use bands instead.")
    if not (
        isinstance(points, Mapping)
        and set(points) == set(_POINTS)
        and all(_is_number(number) and math.isfinite(number) for number in points.values())
        and points["odds"] > 0
        and points["pdo"] != 0
    ):
        raise InputError(
            f"points cannot be {points!r}. Give the score at some odds, those odds (above 0), and "
            'the points that double them: {"base": 600, "odds": 50, "pdo": 20}.'
        )
    return tuple(points[name] for name in _POINTS)


def _bands(bands: object, model: Scorer) -> tuple[tuple[str, float], ...]:
    if bands is None:
        return ()
    if not (isinstance(bands, Mapping) and bands and all(map(_is_number, bands.values()))):
        raise InputError(
            f'bands cannot be {bands!r}. Give each one its upper bound: {{"A": 0.02, "B": 1}}.'
        )
    if len(set(map(str, bands)) - {""}) < len(bands):
        raise InputError("Each band needs a name of its own.")
    for (_, low), (label, high) in pairwise(bands.items()):
        if high <= low:
            raise InputError(
                f'No row could be in band "{label}", whose bound {high} is not above the {low} '
                "before it. List the bands from the lowest bound to the highest."
            )
    bounds = list(bands.values())
    if model.is_classifier and (bounds[0] < 0 or max([0, *bounds[:-1]]) >= 1):
        raise InputError(
            "The bounds of bands are probabilities, from 0 to 1, and not points or percentages. "
            'For example: {"A": 0.02, "B": 0.1, "C": 1}.'
        )
    return tuple(bands.items())
