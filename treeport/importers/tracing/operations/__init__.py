"""What each pandas or numpy call does to symbolic values. Importing this registers the handlers."""

from treeport.importers.tracing.operations import (  # noqa: F401
    applying,
    conversions,
    elementwise,
    expressions,
    indexing,
    layout,
    lookups,
    parsing,
    reductions,
    times,
)
