"""The parts of `treeport train`: reading rows, choosing a learner, and writing results."""
