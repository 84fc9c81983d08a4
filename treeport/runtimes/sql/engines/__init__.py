"""One `Engine` per database: how rows travel inside a query, so that nothing is written."""
