"""`to_python`."""

from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.exporters.export import Export
from treeport.exporters.python import export_python
from treeport.files import PathLike


def to_python(source: Any, *, templates: PathLike | None = None) -> Export:
    """A module with `FEATURES`, `CLASSES`, `predict(row)` and perhaps `predict_proba(row)`."""
    return export_python(import_model(source), original=original_of(source), templates=templates)
