"""Spark MLlib's tree models and their pipelines, from a saved folder or from pyspark.

`saved` reads the folder, `pipeline` follows each raw column through the stages, and `trees` reads
the model. The stages are then folded into its splits. A live model is saved, and read the same way.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.errors import InputError, warn
from treeport.importers.folders import naming_file
from treeport.importers.opened import Opened
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines.described import fold, record_use
from treeport.importers.spark import live
from treeport.importers.spark.columns import ColumnType
from treeport.importers.spark.pipeline import Reading, read_pipeline
from treeport.importers.spark.saved import Stage, read_stages
from treeport.importers.spark.trees import read_forest, with_thresholds
from treeport.ir import Forest, Origin, Scorer
from treeport.ir.renaming import with_classes, with_feature_names
from treeport.tables.table import Table


def read_folder(folder: Path, options: ImportOptions, *, trust_pickle: bool) -> Opened:
    stages = read_stages(folder)
    return Opened(_model(stages, options), lambda: live.load(stages))


def convert(source: Any, options: ImportOptions) -> Scorer:
    return _model(live.save(source), options)


def _model(stages: Sequence[Stage], options: ImportOptions) -> Scorer:
    # The first reading finds the columns, so that the second can ask for their types.
    plain = read_pipeline(stages, lambda _: None)
    own = [raw.name for raw in plain.columns]
    stored = None if _is_one_vector(plain) else own
    names = options.names(len(own), stored, "x{}")
    declared = options.declared_types(own)
    types = {own[k]: _given_type(options, k, name, declared.get(k)) for k, name in enumerate(names)}
    reading = read_pipeline(stages, types.get)
    with naming_file(reading.model.metadata_file):
        forest = _folded(read_forest(reading.model), reading)
        _warn_of_unknown_types(forest, reading)
        forest = replace(
            with_feature_names(forest, names),
            has_feature_names=options.has_names(len(own), stored),
            origin=_origin(reading),
        )
        if forest.is_classifier:
            forest = with_classes(forest, [reading.classes(forest.output_count)])
        return with_thresholds(forest, reading.model)


def _is_one_vector(reading: Reading) -> bool:
    """Whether the model's only input is one vector, whose elements have no names."""
    return list(reading.frame.raw_vectors.values()) == [reading.columns]


def _given_type(options: ImportOptions, position: int, name: str, dtype: ColumnType) -> ColumnType:
    if (listed := options.given_categories(position, name)) is not None:
        if all(isinstance(value, str) for value in listed):
            return np.dtype(object)
        raise InputError(f'The Spark model holds its own categories. Leave out those of "{name}".')
    dtype = _type_in(options.data, name) if dtype is None else dtype
    if dtype is None or dtype.kind == "O" or dtype == np.float32:
        return dtype
    return np.dtype(np.int64 if dtype.kind in "iu" else np.float64)


def _type_in(data: Table | None, name: str) -> ColumnType:
    if data is None or name not in data.names:
        return None
    values = data.column(name).values
    if values.dtype != object:
        return values.dtype
    kinds = set(map(type, values)) - {type(None)}  # Integers with nulls are held as objects.
    return np.dtype(object if str in kinds else int if kinds == {int} else float) if kinds else None


def _folded(inner: Forest, reading: Reading) -> Forest:
    for place in inner.used_columns:
        if fault := (slot := reading.slots[place]).fault:
            raise reading.model.refuse(
                f'its trees read "{slot.signal.raw.name}", but {fault}',
                "Fill the column's missing values with an Imputer before it is scaled.",
            )
    types = reading.frame.types
    for raw in reading.columns:
        # An integer type would round the input, so it is kept only where a stage depends on it.
        if raw in types and types[raw].kind in ("if" if raw in reading.frame.type_matters else "f"):
            raw.dtype = types[raw]
    # A stage needs a column's text even where its output is then dropped.
    for signal in reading.frame.indexed:
        record_use(signal)
    return fold(inner, [slot.signal for slot in reading.slots], reading.columns)


def _warn_of_unknown_types(forest: Forest, reading: Reading) -> None:
    """Warn only if the type could change a branch, and the splits suggest integers."""
    doubtful = []
    for raw, fill in reading.frame.untyped_fills.items():
        if raw not in reading.columns or raw.is_named:
            continue
        column = reading.columns.index(raw)
        cuts = np.concatenate([t.threshold[t.feature == column] for t in forest.all_trees])
        cuts = cuts[np.isfinite(cuts)]
        low, high = sorted((np.trunc(fill), fill))
        # Spark splits halfway between two values that it saw.
        is_whole = np.allclose(2 * cuts, np.rint(2 * cuts), rtol=1e-9, atol=1e-9)
        if is_whole and ((cuts >= low) & (cuts < high)).any():
            doubtful.append(f'"{raw.name}"')
    if doubtful:
        warn(
            f"The export takes {', '.join(doubtful)} to be double, since Spark does not save a "
            "column's type. For an integer column, Imputer drops the fraction of its fill, which "
            "changes this model's answers. Give some rows in the types of training, as data= "
            "(--data rows.parquet)."
        )


def _origin(reading: Reading) -> Origin:
    model = reading.model
    estimator = model.kind + " in a Pipeline" * (len(reading.stages) > 1)
    note = " ".join(dict.fromkeys(reading.frame.notes))
    return Origin("Spark", model.metadata.text("sparkVersion"), estimator, note=note)
