"""`to_python`."""

from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.exporters.export import Export
from treeport.exporters.python import export_python
from treeport.files import PathLike


def to_python(source: Any, *, layout: str = "auto", templates: PathLike | None = None) -> Export:
    """A module with `FEATURES`, `CLASSES`, `predict(row)` and perhaps `predict_proba(row)`.

    With `layout="compact"` the trees are byte strings, which fit MicroPython's small heap.
    """
    model, original = import_model(source), original_of(source)
    return export_python(model, layout=layout, original=original, templates=templates)
