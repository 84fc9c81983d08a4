"""Run a model's stages symbolically, to find what its trees read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from treeport.errors import UnsupportedError
from treeport.importers.folders import naming_file
from treeport.importers.pipelines.signals import RawColumn
from treeport.importers.spark import scalars, vectors
from treeport.importers.spark.columns import ColumnType, Frame, Slot
from treeport.importers.spark.saved import Stage
from treeport.importers.spark.trees import TREE_MODELS
from treeport.ir import Value
from treeport.ir.frozen import check

_Reader: TypeAlias = Callable[[Stage, Frame], None]

# Each stage's reader, and the settings that it reads or that act only in training.
_STAGES: dict[str, tuple[_Reader, str]] = {
    "StringIndexerModel": (scalars.string_indexer, "stringOrderType"),
    "OneHotEncoderModel": (scalars.one_hot_encoder, "dropLast"),
    "ImputerModel": (scalars.imputer, "missingValue relativeError strategy"),
    "Bucketizer": (scalars.bucketizer, "splits splitsArray"),
    "Binarizer": (scalars.binarizer, "threshold thresholds"),
    "VectorAssembler": (vectors.assembler, ""),
    "VectorSizeHint": (vectors.size_hint, "size"),
    "VectorSlicer": (vectors.slicer, "indices names"),
    "VectorIndexerModel": (vectors.vector_indexer, "maxCategories"),
    "StandardScalerModel": (vectors.standard_scaler, "withMean withStd"),
    "RobustScalerModel": (
        vectors.robust_scaler,
        "lower upper relativeError withCentering withScaling",
    ),
    "MinMaxScalerModel": (vectors.min_max_scaler, "min max"),
    "MaxAbsScalerModel": (vectors.max_abs_scaler, ""),
    "ChiSqSelectorModel": (
        vectors.selector,
        "fdr fpr fwe numTopFeatures percentile selectorType",
    ),
    "UnivariateFeatureSelectorModel": (
        vectors.selector,
        "featureType labelType selectionMode selectionThreshold",
    ),
    "VarianceThresholdSelectorModel": (vectors.selector, "varianceThreshold"),
    "ColumnPruner": (vectors.relabelling, ""),
    "VectorAttributeRewriter": (vectors.relabelling, ""),
}
_COMMON_SETTINGS = "inputCol inputCols outputCol outputCols featuresCol labelCol handleInvalid"


@dataclass(frozen=True)
class Reading:
    stages: Sequence[Stage]
    model: Stage
    frame: Frame
    slots: list[Slot]
    """The contents of the model's feature vector, traced to raw columns."""
    columns: list[RawColumn]
    """The raw columns that a prediction needs."""
    label_column: RawColumn | None
    """The raw column that stages turn into the label, which only training needs."""
    namer: Stage | None
    """The IndexToString that names the predicted class."""

    def classes(self, count: int) -> tuple[Value, ...]:
        if self.namer is None:
            return tuple(range(count))
        with naming_file(self.namer.metadata_file):
            # An indexer that keeps invalid labels adds a class, which no row of training had.
            labels = [*self.namer.params.texts("labels"), "__unknown"][:count]
            check(len(set(labels)) == count, "IndexToString lacks a label for some class")
        return tuple(labels)


def read_pipeline(stages: Sequence[Stage], type_of: Callable[[str], ColumnType]) -> Reading:
    position = next((k for k, stage in enumerate(stages) if stage.kind in TREE_MODELS), None)
    if position is None:
        kinds = ", ".join(dict.fromkeys(stage.kind for stage in stages)) or "nothing"
        raise UnsupportedError(
            f"This Spark model holds {kinds}, and no trees that treeport reads. Train a decision "
            "tree, a random forest or a GBT from pyspark.ml."
        )
    frame, model = Frame(type_of), stages[position]
    for stage in stages[:position]:
        with naming_file(stage.metadata_file):
            _reader_of(stage)(stage, frame)
    with naming_file(model.metadata_file):
        width = model.metadata.integer("numFeatures")
        slots = frame.vector_for(model, model.params.text("featuresCol"), width)
        read = dict.fromkeys(slot.signal.raw for slot in slots)
        label = frame.scalars.get(model.params.text("labelCol", "label"))
        label_column = None if label is None or label.signal.raw in read else label.signal.raw
        columns = [
            raw for raw in read | dict.fromkeys(frame.raw.values()) if raw is not label_column
        ]
        predicted = model.params.text("predictionCol")
    namer = None
    for stage in stages[position + 1 :]:
        with naming_file(stage.metadata_file):
            if stage.kind != "IndexToString":
                raise stage.refuse(
                    "only IndexToString may follow the trees",
                    "Export the stages before it: PipelineModel(model.stages[:n]).",
                )
            namer = stage if stage.params.text("inputCol") == predicted else namer
    return Reading(stages, model, frame, slots, columns, label_column, namer)


def _reader_of(stage: Stage) -> _Reader:
    advice = (
        "Export the stages after it, and feed them its output: PipelineModel(model.stages[n:])."
    )
    if stage.kind not in _STAGES:
        raise stage.refuse("treeport cannot fold it into the trees", advice)
    reader, settings = _STAGES[stage.kind]
    if unknown := set(stage.params.content) - {*settings.split(), *_COMMON_SETTINGS.split()}:
        raise stage.refuse(f'treeport does not know its setting "{min(unknown)}"', advice)
    return reader
