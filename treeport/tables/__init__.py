"""Arrays, data frames and table files, as columns."""
