"""Choose the oracle for a source."""

import importlib
from typing import Any

from treeport.importers.registry import carries_model, library_of
from treeport.importers.sources import source_of
from treeport.importers.wrappers import Blend, Traced
from treeport.ir import Forest, Program, Scorer
from treeport.roundtrip.oracles.base import Oracle


def oracle_of(original: Any, model: Scorer) -> Oracle:
    oracle: Oracle
    if isinstance(original, Traced):
        oracle = _module("traced").oracle(original, model)
        return oracle
    if (source := source_of(original)) and source.oracle is None:
        original = source.importer.held_model(original)
    if library_of(original) == "lightgbm" and hasattr(original, "boosters"):
        from treeport.importers.lightgbm import folds_of

        original = folds_of(original)
    if isinstance(model, Program) and model.has_offset:
        offsets = _module("offsets")
        oracle = offsets.oracle(
            original, model.feature_names[-1], lambda source: _without_offset(source, model)
        )
        return oracle
    return _without_offset(original, model)


def _without_offset(original: Any, model: Scorer) -> Oracle:
    source = source_of(original)
    if isinstance(original, Blend):
        name = "blends"
    elif carries_model(original):
        name = "treeport"
    elif source is None or source.oracle is None:
        name = "estimators"
    elif isinstance(model, Forest):
        name = source.oracle
    elif source.program_oracle:
        name = source.program_oracle
    else:  # A bare booster, with steps added only after its trees.
        name, model = source.oracle, model.forests[0]
    oracle: Oracle = _module(name).oracle(original, model)
    return oracle


def _module(name: str) -> Any:
    """Import an oracle's module only when it is needed."""
    return importlib.import_module(f"treeport.roundtrip.oracles.{name}")
