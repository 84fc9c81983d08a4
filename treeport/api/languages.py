"""`to_java`, `to_javascript`, `to_go`, `to_csharp` and `to_rust`."""

from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.exporters.export import Export
from treeport.exporters.languages import csharp, export_source, go, java, javascript, rust
from treeport.exporters.languages.record import Language
from treeport.files import PathLike


def to_java(
    source: Any,
    *,
    name: str = "Model",
    package: str | None = None,
    templates: PathLike | None = None,
) -> Export:
    """A class with static `score`, `scoreBatch` and `predict`. Save it as `<name>.java`."""
    java.JAVA.check_name("name", name, taken=java.CLASS_NAMES)
    if package is not None:
        java.JAVA.check_name("package", package, dots=True)
    return _export(source, java.JAVA, templates, name=name, package=package)


def to_javascript(source: Any, *, templates: PathLike | None = None) -> Export:
    """An ES module with `score`, `scoreBatch` and `predict`. `save` writes its types beside it."""
    return _export(source, javascript.JAVASCRIPT, templates)


def to_go(source: Any, *, package: str = "model", templates: PathLike | None = None) -> Export:
    """A package with `Score`, `ScoreBatch` and `Predict`, which needs no cgo."""
    go.GO.check_name("package", package)
    return _export(source, go.GO, templates, package=package)


def to_csharp(
    source: Any,
    *,
    name: str = "Model",
    namespace: str | None = None,
    templates: PathLike | None = None,
) -> Export:
    """A static class with `Score`, `ScoreBatch` and `Predict`."""
    csharp.CSHARP.check_name("name", name, taken=csharp.CLASS_NAMES)
    if namespace is not None:
        csharp.CSHARP.check_name("namespace", namespace, dots=True, taken="Math System")
    return _export(source, csharp.CSHARP, templates, name=name, namespace=namespace)


def to_rust(source: Any, *, templates: PathLike | None = None) -> Export:
    """A module with `score`, `score_batch`, and a `Row` that has `predict`."""
    return _export(source, rust.RUST, templates)


def _export(
    source: Any, language: Language, templates: PathLike | None, **names: str | None
) -> Export:
    model = import_model(source)
    return export_source(model, language, names, original=original_of(source), templates=templates)
