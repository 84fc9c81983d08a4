"""One `Engine` per database. Each sends rows inside a query, so nothing is written."""
