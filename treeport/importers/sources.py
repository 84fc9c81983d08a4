"""One record for each source: how to recognise it, read it and ask it for its own answers."""

import importlib
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Source:
    """Describes a source. Its modules are given by name, and imported only when needed."""

    name: str
    """Its module in `treeport.importers`."""
    packages: tuple[str, ...]
    """The packages or modules that define its classes, for `convert(source, options) -> Scorer`."""
    oracle: str | None
    """Its module in `treeport.roundtrip.oracles`, with `oracle(original, model) -> Oracle`.

    None if its objects only hold another source's, which the importer's `held_model` gives.
    """
    program_oracle: str | None = None
    """The same, where the model is a Program. Without one, `oracle` is given the first forest."""
    is_checked: bool = True
    """Whether `convert` compares its result with the object's own answers."""
    file_opening: bytes | None = None
    """A pattern for the start of its files, for `read(content, options) -> Opened`."""
    json_keys: tuple[str, ...] = ()
    """Top-level keys that mark its JSON, for `read_json(document, content, options) -> Opened`."""
    folder_entries: tuple[str, ...] = ()
    """Globs that mark its folders, for `read_folder(path, options, *, trust_pickle) -> Opened`."""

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
    Source(
        "onnx",
        ("onnx",),
        oracle="onnx",
        program_oracle="onnx",
        is_checked=False,
        file_opening=rb"\x08",
    ),
    Source(
        "additive",
        ("interpret.glassbox._ebm", "optbinning.scorecard.scorecard"),
        oracle="named_frames",
        program_oracle="named_frames",
    ),
    Source("flaml", ("flaml.automl",), oracle="named_frames", program_oracle="named_frames"),
    Source("mlflow", ("mlflow",), oracle=None, folder_entries=("MLmodel", "python_env.yaml")),
    Source(
        "spark",
        ("pyspark",),
        oracle="spark",
        program_oracle="spark",
        folder_entries=("metadata/part-*", "data/part-*.parquet", "stages/*/metadata", "bestModel"),
    ),
)


def source_of(model: object) -> Source | None:
    return source_of_class(type(model))


def source_of_class(kind: type) -> Source | None:
    """The source of the nearest base class from a supported package, so that subclasses work."""
    for base in kind.__mro__:
        for source in SOURCES:
            if f"{base.__module__}.".startswith(tuple(f"{name}." for name in source.packages)):
                return source
    return None
