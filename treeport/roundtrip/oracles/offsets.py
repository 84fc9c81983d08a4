"""The oracle for a booster with an offset, which each library takes in its own way."""

import copy
import re
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from treeport.arrays import Bools, Floats
from treeport.importers.registry import library_of
from treeport.importers.sklearn.estimators import is_a
from treeport.importers.sklearn.wrappers import wrapped
from treeport.importers.wrappers import Blend
from treeport.ir import Answers, Rows
from treeport.roundtrip.oracles.base import Oracle
from treeport.tables.frames import as_table

_LARGEST_OFFSET = 1e30


def oracle(original: Any, name: str, plain_oracle: Callable[[Any], Oracle]) -> Oracle:
    """`plain_oracle` makes the oracle of a source, for rows without the offset's column."""
    current: list[Floats] = [np.zeros(0)]
    plain = plain_oracle(_given_offsets(original, lambda: current[0]))

    def answer(rows: Rows) -> Answers:
        current[0] = rows.columns[-1]
        return plain.answer(Rows(rows.columns[:-1]))

    def accepts(rows: Rows) -> Bools:
        accepted: Bools = np.abs(rows.columns[-1]) < _LARGEST_OFFSET
        return accepted & plain.accepts(Rows(rows.columns[:-1])) if plain.accepts else accepted

    def answer_as_given(table: Any) -> Answers:
        assert plain.answer_as_given is not None
        columns = as_table(table)
        if columns.has_names:
            current[0] = columns.column(name).numbers()
            return plain.answer_as_given(table)
        current[0] = columns.column_at(len(columns.names) - 1).numbers()
        return plain.answer_as_given(np.asarray(table)[:, :-1])

    return replace(
        plain,
        answer=answer,
        accepts=accepts,
        answer_as_given=answer_as_given if plain.answer_as_given else None,
    )


def _given_offsets(source: Any, offsets: Callable[[], Floats]) -> Any:
    """A copy of the source, in which each booster's `predict` also gets the current offsets."""
    if isinstance(source, Blend):
        return replace(source, sources=[_given_offsets(own, offsets) for own in source.sources])
    if (library := library_of(source)) in _PATCHES:
        return _PATCHES[library](copy.copy(source), offsets)
    source = copy.copy(source)
    if is_a(source, "Pipeline"):
        *before, (name, last) = source.steps
        source.steps = [*before, (name, _given_offsets(last, offsets))]
    elif (inner := wrapped(source)) is not None:
        patched = _given_offsets(inner, offsets)
        vars(source).update({key: patched for key, value in vars(source).items() if value is inner})
    return source


def _xgboost(source: Any, offsets: Callable[[], Floats]) -> Any:
    def with_margin(method: Any) -> Any:
        @wraps(method)  # scikit-learn tells predict_proba from predict by its name.
        def ask(*args: Any, **keywords: Any) -> Any:
            return method(*args, **keywords | {"base_margin": offsets()})

        return ask

    for name in ("predict", "predict_proba") if hasattr(source, "fit") else ("inplace_predict",):
        if hasattr(source, name):
            setattr(source, name, with_margin(getattr(source, name)))
    return source


def _lightgbm(source: Any, offsets: Callable[[], Floats]) -> Any:
    """Its `predict` takes no `init_score`. Users add that to the raw score, and apply the link."""
    if hasattr(source, "booster_"):
        source._Booster = _lightgbm(copy.copy(source.booster_), offsets)
        return source
    predict = source.predict
    found = re.search(r"^objective=(.*)$", source.model_to_string(num_iteration=1), re.MULTILINE)
    objective, *settings = found[1].split() if found else ("custom",)

    def with_init_score(table: Any, *_: Any, raw_score: bool = False, **keywords: Any) -> Any:
        z = predict(table, raw_score=True, **keywords) + offsets()
        if raw_score:
            return z
        if objective in ("binary", "cross_entropy"):
            slope = next((float(s[8:]) for s in settings if s.startswith("sigmoid:")), 1.0)
            return 1 / (1 + np.exp(-slope * z))
        if objective in ("poisson", "gamma", "tweedie"):
            return np.exp(z)
        if objective == "cross_entropy_lambda":
            return np.logaddexp(0, z)
        return z * np.abs(z) if "sqrt" in settings else z

    source.predict = with_init_score
    return source


def _catboost(source: Any, offsets: Callable[[], Floats]) -> Any:
    import catboost  # Already loaded, since the source comes from it.

    def with_baseline(method: Any) -> Any:
        @wraps(method)
        def ask(table: Any, *args: Any, **keywords: Any) -> Any:
            if not isinstance(table, catboost.Pool):
                table = catboost.Pool(table, cat_features=source.get_cat_feature_indices())
            return method(table.set_baseline(offsets()), *args, **keywords)

        return ask

    for name in ("predict", "predict_proba"):
        if hasattr(source, name):
            setattr(source, name, with_baseline(getattr(source, name)))
    return source


_PATCHES = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}
