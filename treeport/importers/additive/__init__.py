"""Additive models: a table of scores for each column or pair, read as one small tree for each."""

from typing import Any

from treeport.importers.additive import ebm, scorecard
from treeport.importers.options import ImportOptions
from treeport.ir import Scorer


def convert(source: Any, options: ImportOptions) -> Scorer:
    if hasattr(source, "binning_process"):
        return scorecard.convert(source, options)
    return ebm.convert(source, options)
