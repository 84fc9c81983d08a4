"""The jobs of `treeport train`: reading the rows, choosing a learner, and giving the results."""
