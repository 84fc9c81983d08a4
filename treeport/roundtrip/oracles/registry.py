"""Which oracle asks which library."""

import importlib

from treeport.importers.registry import carries_model, library_of
from treeport.ir import Forest
from treeport.roundtrip.oracles.base import Oracle


def oracle_of(original: object, model: Forest) -> Oracle:
    library = "treeport" if carries_model(original) else library_of(original)
    module = importlib.import_module(f"treeport.roundtrip.oracles.{library}")
    oracle: Oracle = module.oracle(original, model)
    return oracle
