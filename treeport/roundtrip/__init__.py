"""Show that an export answers as its source does: probe rows, comparison, report."""
