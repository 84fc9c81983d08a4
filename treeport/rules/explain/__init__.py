"""Why a model answers one row as it does: the path to a leaf, or each column's contribution."""
