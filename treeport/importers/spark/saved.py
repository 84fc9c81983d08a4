"""A folder that Spark ML saved, as a flat list of stages. It needs no JVM."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from treeport import extras, limits
from treeport.errors import InputError, UnsupportedError
from treeport.files import read_bytes
from treeport.importers.documents import Fields
from treeport.importers.folders import absent, check_version, damaged, inside, naming_file
from treeport.ir.frozen import check

_NEWEST_MAJOR = 4
_DEEPEST_NESTING = 20
# These stages delegate to the model in a subfolder.
_INNER_FOLDER = {
    "CrossValidatorModel": "bestModel",
    "TrainValidationSplitModel": "bestModel",
    "RFormulaModel": "pipelineModel",
}
_UNFITTED = ("Pipeline", "CrossValidator", "TrainValidationSplit")


@dataclass(frozen=True)
class Stage:
    folder: Path
    metadata_file: Path
    class_name: str
    metadata: Fields
    params: Fields
    """The settings, with defaults for those that were not set."""
    owner: "Stage | None" = None
    """The RFormulaModel that it is a part of."""

    @property
    def kind(self) -> str:
        """The class's short name, if it is Spark's own."""
        is_own = self.class_name.startswith(("org.apache.spark.ml.", "pyspark.ml."))
        return self.class_name.rpartition(".")[2] if is_own else self.class_name

    @property
    def uid(self) -> str:
        return self.metadata.text("uid")

    def flag(self, key: str) -> bool:
        check(isinstance(value := self.params[key], bool), f'"{key}" is neither true nor false')
        return bool(value)

    def refuse(self, reason: str, advice: str) -> UnsupportedError:
        return UnsupportedError(
            f'Cannot export the Spark stage "{self.uid}" ({self.kind}): {reason}. {advice}'
        )

    def table(self, name: str = "data") -> Any:
        """Its Parquet files, as one Arrow table."""
        arrow = extras.require("pyarrow", "Reading a Spark model")
        parts = [_read_parquet(path) for path in _parts(self.folder, name)]
        with naming_file(self.folder / name):
            return arrow.concat_tables(parts)

    def record(self) -> Fields:
        """The single row of its Parquet data."""
        table = self.table()
        with naming_file(self.folder / "data"):
            check(table.num_rows == 1, f"it holds {table.num_rows} rows in place of one")
            return Fields(table.to_pylist()[0], "the stage's data")


def read_stages(folder: Path, depth: int = 0, owner: Stage | None = None) -> list[Stage]:
    """In the order that they run, with pipelines and searches replaced by what they hold."""
    stage = _read_stage(folder, owner)
    with naming_file(stage.metadata_file):
        check(depth < _DEEPEST_NESTING, "its pipelines are nested without end")
        if stage.kind in _UNFITTED or stage.kind.endswith(("Classifier", "Regressor")):
            raise InputError(
                f"This Spark {stage.kind} is not fitted. Save the model that its fit returns."
            )
        if stage.kind == "PipelineModel":
            uids = stage.params.texts("stageUids")
            digits = len(str(len(uids)))
            names = [f"stages/{k:0{digits}}_{uid}" for k, uid in enumerate(uids)]
        elif stage.kind in _INNER_FOLDER:
            names = [_INNER_FOLDER[stage.kind]]
        else:
            return [stage]
        folders = [inside(folder, name) for name in names]
    owner = stage if stage.kind == "RFormulaModel" else owner
    return [inner for own in folders for inner in read_stages(own, depth + 1, owner)]


def _read_stage(folder: Path, owner: Stage | None) -> Stage:
    # Spark writes one line, so any further parts are empty.
    path = max(_parts(folder, "metadata"), key=lambda part: part.stat().st_size)
    with naming_file(path):
        metadata = Fields(json.loads(read_bytes(path)), "the metadata")
        advice = "save the model with an earlier Spark"
        check_version("Spark", metadata.text("sparkVersion"), _NEWEST_MAJOR, advice)
        defaults, given = metadata.optional_child("defaultParamMap"), metadata.child("paramMap")
        params = Fields({**defaults.content, **given.content}, "the stage's settings")
        metadata.text("uid")
        return Stage(folder, path, metadata.text("class"), metadata, params, owner)


def _parts(folder: Path, name: str) -> list[Path]:
    parts = sorted(path for path in (folder / name).glob("part-*") if path.is_file())
    if not parts:
        raise absent(folder / name / "part-*")
    return parts


def _read_parquet(path: Path) -> Any:
    arrow, parquet = (extras.require(m, "Reading Parquet") for m in ("pyarrow", "pyarrow.parquet"))
    with naming_file(path):
        try:
            file = parquet.ParquetFile(
                io.BytesIO(read_bytes(path)), page_checksum_verification=True
            )
            limits.NODES.check(file.metadata.num_rows)
            table = file.read(use_threads=False)
            table.validate(full=True)
        except (arrow.ArrowException, OSError) as error:
            raise damaged(error) from error
        return table
