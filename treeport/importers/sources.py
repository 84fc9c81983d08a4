"""One record for each source: how to recognise it, read it and ask it for its own answers."""

import importlib
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Source:
    """Its modules are named, and imported only when one of its objects or files turns up."""

    name: str
    """Its module in `treeport.importers`."""
    packages: tuple[str, ...]
    """Those that define its objects' classes, for `convert(source, options) -> Scorer`."""
    oracle: str
    """Its module in `treeport.roundtrip.oracles`, with `oracle(original, model) -> Oracle`."""
    program_oracle: str | None = None
    """The same, where the model is a Program. Without one, `oracle` is given the first forest."""
    is_checked: bool = True
    """Whether `convert` compares its result with the object's own answers."""
    file_opening: bytes | None = None
    """A pattern for the start of its files, for `read(content, options) -> Opened`."""
    json_keys: tuple[str, ...] = ()
    """Top-level keys that mark its JSON, for `read_json(document, content, options) -> Opened`."""
    folder_entries: tuple[str, ...] = ()
    """Names that mark its folders, for `read_folder(path, options, *, trust_pickle) -> Opened`."""

    @property
    def importer(self) -> Any:
        return importlib.import_module(f"treeport.importers.{self.name}")


# For a file or a folder, the first match wins.
SOURCES = (
    Source("sklearn", ("sklearn",), oracle="sklearn", program_oracle="estimators"),
    Source(
        "lightgbm",
        ("lightgbm",),
        oracle="lightgbm",
        file_opening=rb"\s*tree\s",
        json_keys=("boosters",),
    ),
    Source(
        "xgboost",
        ("xgboost",),
        oracle="xgboost",
        # UBJSON, then the old binary format, which names its objective after a block of numbers.
        file_opening=rb"(?s)\{[LlIiU$#]|binf|"
        rb".{136}[\x04-\x20]\0{7}(reg|binary|multi|count|rank|survival):",
        json_keys=("learner", "Model"),
    ),
    Source(
        "catboost",
        ("catboost",),
        oracle="catboost",
        file_opening=rb"CBM1",
        json_keys=("features_info",),
    ),
    # A graph's meaning is fixed by its opset, and onnxruntime may not be installed.
    Source("onnx", ("onnx",), oracle="onnx", is_checked=False, file_opening=rb"\x08"),
)

_SOURCE_OF_PACKAGE = {package: source for source in SOURCES for package in source.packages}


def source_of(model: object) -> Source | None:
    """By the nearest supported package among the object's classes, so that subclasses work."""
    packages = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    return next((_SOURCE_OF_PACKAGE[name] for name in packages if name in _SOURCE_OF_PACKAGE), None)
