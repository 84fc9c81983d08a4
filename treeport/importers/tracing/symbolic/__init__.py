"""What a traced column is: an expression, or a table of a few values. No user code is run."""
