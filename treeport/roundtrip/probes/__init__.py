"""Rows made from a model's own splits, to find where an export could go wrong."""

from treeport.roundtrip.probes.plan import Probes, probe_rows
from treeport.roundtrip.probes.targeted import ExportUnderTest

__all__ = ["ExportUnderTest", "Probes", "probe_rows"]
