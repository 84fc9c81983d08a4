"""`with_outputs`."""

import math
from collections.abc import Hashable, Mapping
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

from treeport.api.model import Model
from treeport.api.rules import former_classes
from treeport.api.sources import import_with_original
from treeport.errors import InputError, UnsupportedError
from treeport.ir import Scorer
from treeport.ir.contribute import Method
from treeport.ir.output_options import OutputOptions
from treeport.names import as_lightgbm_stores
from treeport.passes.attribution import has_counts
from treeport.passes.outputs import add_outputs
from treeport.rules.labelled import positive_index

_MAX_REASONS = 100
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
    background: Any = None,
) -> Model:
    """The model with more outputs, which every code target then gives beside the prediction.

    They all refer to `positive_class`, which for two classes is the second unless given.
    `raw` adds `raw_score`. `contributions` adds `contrib_<feature>` and `baseline`, by `method`:
    "shap" or "path". `reasons=4` adds `reason_1` to `reason_4`, in the words of `reason_codes`.
    `points={"base": 600, "odds": 50, "pdo": 20}` adds `score`, and `bands={"A": 0.1, "B": 1}` adds
    `band`. `data` is as for `convert`, and stands in for training counts that a model lacks.
    `background` gives rows that contributions are measured from even if the model has counts.
    """
    model, original = import_with_original(source, background if data is None else data)
    if len(model.targets) > 1:
        raise UnsupportedError(
            f"Extra outputs are for one target, and this model has {len(model.targets)}. Use a "
            "model for each, or take Model.contributions(X), which covers them all."
        )
    if method not in tuple(Method):
        raise InputError(f'method cannot be {method!r}. Choose "shap" or "path".')
    is_explained = _boolean("contributions", contributions) or _reason_count(reasons) > 0
    is_asked = _boolean("raw", raw) or is_explained or points is not None or bands is not None
    options = OutputOptions(
        positive=_class_of_interest(source, model, positive_class, is_needed=is_asked),
        raw=bool(raw),
        contributions=bool(contributions),
        reasons=_reason_count(reasons),
        method=Method(method),
        reason_codes=_reason_codes(reason_codes, reasons, model),
        points=_points(points, model),
        bands=_bands(bands, model),
    )
    if background is not None and not is_explained:
        raise InputError("background is for contributions and reasons. Ask for one of those.")
    if background is None and is_explained and not has_counts(model):
        background = data
    rows = None if background is None else model.read(background)
    return Model(add_outputs(model, options, rows), original, former_classes(source))


def class_named(source: Any, model: Scorer, label: Any) -> int | None:
    """The position of the class that `positive_class` names, if it is given."""
    classes = None if model.targets[1:] else model.targets[0].classes
    return None if label is None else positive_index(label, classes, former_classes(source))


def _class_of_interest(source: Any, model: Scorer, label: Any, *, is_needed: bool) -> int | None:
    classes = model.targets[0].classes
    if label is not None:
        return class_named(source, model, label)
    if classes is not None and len(classes) > 2 and is_needed:
        listed = ", ".join(map(str, classes[:20])) + "..." * (len(classes) > 20)
        raise InputError(
            f"The model has {len(classes)} classes, so name the one of interest with "
            f"positive_class= (--positive-class): {listed}."
        )
    return None if classes is None else min(len(classes) - 1, 1)


def _boolean(name: str, given: object) -> bool:
    if not isinstance(given, Hashable) or given not in (True, False):
        raise InputError(f"{name} must be True or False, not {given!r}.")
    return bool(given)


def _reason_count(reasons: Any) -> int:
    if isinstance(reasons, bool) or not isinstance(reasons, Integral):
        raise InputError(f"reasons must be a count, such as 4, not {reasons!r}.")
    if not 0 <= int(reasons) <= _MAX_REASONS:
        raise InputError(f"reasons must be from 0 to {_MAX_REASONS}, not {reasons}.")
    return int(reasons)


def _reason_codes(codes: object, reasons: int, model: Scorer) -> tuple[tuple[str, str], ...]:
    if codes is None:
        return ()
    if not isinstance(codes, Mapping) or not all(
        isinstance(text, str | Integral) and text != "" for text in codes.values()
    ):
        raise InputError("reason_codes must give a text for each feature: {feature: text}.")
    if not reasons:
        raise InputError("reason_codes needs reasons. Say how many, as in reasons=4.")
    stored = {name: as_lightgbm_stores(str(name)) for name in codes}
    names = set(model.feature_names)
    return tuple(
        (stored[name] if name not in names and stored[name] in names else name, text)
        for name, text in codes.items()
    )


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
