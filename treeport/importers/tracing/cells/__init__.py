"""Code that gets one row or one cell at a time."""
