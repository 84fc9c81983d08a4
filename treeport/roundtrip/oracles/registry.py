"""Which oracle asks which library."""

import importlib
from typing import Any

from treeport.importers.registry import carries_model, library_of
from treeport.importers.wrappers import Blend
from treeport.ir import Forest, Program, Scorer
from treeport.roundtrip.oracles.base import Oracle


def oracle_of(original: Any, model: Scorer) -> Oracle:
    if library_of(original) == "lightgbm" and hasattr(original, "boosters"):
        from treeport.importers.lightgbm import folds_of

        original = folds_of(original)
    if isinstance(model, Program) and model.has_offset:
        offsets = _module("offsets")
        oracle: Oracle = offsets.oracle(
            original, model.feature_names[-1], lambda source: _without_offset(source, model)
        )
        return oracle
    return _without_offset(original, model)


def _without_offset(original: Any, model: Scorer) -> Oracle:
    library = library_of(original)
    if isinstance(original, Blend):
        library = "blends"
    elif carries_model(original):
        library = "treeport"
    elif not isinstance(model, Forest):
        if library in (None, "sklearn"):
            library = "estimators"
        else:
            model = model.forests[0]  # A bare booster, with steps added only after its trees.
    oracle: Oracle = _module(str(library)).oracle(original, model)
    return oracle


def _module(name: str) -> Any:
    """Each is imported only when its library turns up."""
    return importlib.import_module(f"treeport.roundtrip.oracles.{name}")
