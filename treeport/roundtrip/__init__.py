"""Check that an export predicts as its source does: probe rows, comparison and report."""
