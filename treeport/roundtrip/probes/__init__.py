"""Rows made from a model's own splits, to find where an export could go wrong."""

from treeport.roundtrip.probes.plan import Probes, probe_rows

__all__ = ["Probes", "probe_rows"]
