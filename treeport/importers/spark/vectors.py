"""The stages that make or read vectors: the assembler, scalers, selectors and VectorIndexer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from treeport import limits
from treeport.arrays import Array, Floats
from treeport.importers.documents import Fields
from treeport.importers.pipelines.described import computed, looked_up, with_nan_kept
from treeport.importers.spark.columns import Frame, Slot
from treeport.importers.spark.saved import Stage
from treeport.importers.spark.scalars import keeps_invalid, label_of
from treeport.ir.frozen import check

_UNSEEN_ZERO = (
    "Where VectorIndexer never saw 0 in a categorical column, a 0 there counts as unseen, as in "
    "Spark's dense vectors."
)


def assembler(stage: Stage, frame: Frame) -> None:
    slots = []
    for name in stage.params.texts("inputCols"):
        slots += frame.vectors[name] if name in frame.vectors else [frame.scalar(name)]
        limits.FEATURES.check(len(slots))
    keeps = keeps_invalid(stage)
    for slot in () if keeps else slots:
        frame.take_as_nan(slot)
        frame.refuse(slot, np.isnan)
    # A null has skipped the earlier stages, and becomes NaN here.
    assembled = [
        slot.then(with_nan_kept(slot.signal) if keeps and slot.is_nullable else slot.signal)
        for slot in slots
    ]
    frame.put(stage.params.text("outputCol"), assembled)


def size_hint(stage: Stage, frame: Frame) -> None:
    frame.vector_for(stage, stage.params.text("inputCol"), stage.params.integer("size"))


def relabelling(stage: Stage, frame: Frame) -> None:
    """A no-op for RFormula's stages that drop temporary columns or rename attributes."""


def _vector_of_known_size(stage: Stage, frame: Frame, key: str) -> list[Slot]:
    if (name := stage.params.text(key)) not in frame.vectors:
        raise stage.refuse(
            f'it does not record the size of the vector "{name}"',
            "Put a VectorAssembler or a VectorSizeHint stage before it.",
        )
    return frame.vectors[name]


def _select(stage: Stage, frame: Frame, slots: list[Slot], chosen: Sequence[int]) -> None:
    check(
        all(0 <= k < len(slots) for k in chosen), "a stage selects an element that does not exist"
    )
    frame.put(stage.params.text("outputCol"), [slots[k] for k in chosen])


def slicer(stage: Stage, frame: Frame) -> None:
    if stage.params.items("names"):
        raise stage.refuse("it selects by name", "Give it indices instead.")
    chosen = stage.params.integers("indices").tolist()
    _select(stage, frame, _vector_of_known_size(stage, frame, "inputCol"), chosen)


def selector(stage: Stage, frame: Frame) -> None:
    chosen = sorted(stage.record().integers("selectedFeatures").tolist())
    _select(stage, frame, _vector_of_known_size(stage, frame, "featuresCol"), chosen)


def _numbers(record: Fields, key: str) -> Floats:
    """A stored vector, which is sparse if its type is 0."""
    vector = record.child(key)
    if vector.integer("type"):
        return vector.floats("values")
    limits.FEATURES.check(size := vector.integer("size"))
    numbers = np.zeros(size)
    numbers[vector.integers("indices")] = vector.floats("values")
    return numbers


def _scale(
    stage: Stage, frame: Frame, shifts: Floats, scales: Floats, offsets: Floats | None = None
) -> None:
    """`(x - shift) * scale + offset`, in Spark's own order of operations."""
    slots = frame.vector_for(stage, stage.params.text("inputCol"), len(scales))
    offsets = np.zeros(len(scales)) if offsets is None else offsets
    scaled = []
    for slot, *numbers in zip(slots, shifts, scales, offsets, strict=True):
        function = _affine(*numbers)
        result = slot.then(computed(slot.signal, label_of(stage), function, rising=function))
        if not (np.isfinite(numbers).all() and numbers[1] > 0):
            fault = f'"{stage.uid}" found no finite range for it in training'
            result = replace(result, fault=fault)
        scaled.append(result)
    frame.put(stage.params.text("outputCol"), scaled)


def _affine(shift: float, scale: float, offset: float) -> Callable[[Floats], Floats]:
    return lambda x: (x - shift) * scale + offset


def _divided(numerator: float, divisors: Floats, *, if_zero: float = 0.0) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(divisors == 0, if_zero, numerator / divisors)


def _centre_and_spread(stage: Stage, frame: Frame, keys: dict[str, str]) -> None:
    """`keys` has the stored centre and spread, each with the setting that turns it on."""
    record = stage.record()
    (centres, shifts), (spreads, scales) = (
        (stage.flag(flag), _numbers(record, key)) for key, flag in keys.items()
    )
    ones = np.ones(len(scales))
    _scale(stage, frame, shifts if centres else 0 * ones, _divided(1, scales) if spreads else ones)


def standard_scaler(stage: Stage, frame: Frame) -> None:
    _centre_and_spread(stage, frame, {"mean": "withMean", "std": "withStd"})


def robust_scaler(stage: Stage, frame: Frame) -> None:
    _centre_and_spread(stage, frame, {"median": "withCentering", "range": "withScaling"})


def max_abs_scaler(stage: Stage, frame: Frame) -> None:
    largest = _numbers(stage.record(), "maxAbs")
    _scale(stage, frame, np.zeros(len(largest)), _divided(1, largest, if_zero=1))


def min_max_scaler(stage: Stage, frame: Frame) -> None:
    record, low, high = stage.record(), stage.params.number("min"), stage.params.number("max")
    lowest, highest = _numbers(record, "originalMin"), _numbers(record, "originalMax")
    with np.errstate(all="ignore"):
        scales = _divided(high - low, highest - lowest)
    _scale(stage, frame, lowest, scales, np.full(len(lowest), low))


def vector_indexer(stage: Stage, frame: Frame) -> None:
    record, keeps = stage.record(), keeps_invalid(stage)
    slots = [*frame.vector_for(stage, stage.params.text("inputCol"), record.integer("numFeatures"))]
    for index, pairs in record.items("categoryMaps"):
        check(0 <= index < len(slots), "a stage indexes an element that does not exist")
        slot, unseen = slots[index], float(len(pairs))
        table = {_whole(value): float(code) for value, code in pairs if value == value}
        signal = looked_up(slot.signal, label_of(stage), table, unseen=unseen, missing=unseen)
        slots[index] = slot.then(signal)
        if not keeps:
            frame.refuse(slots[index], _equal_to(unseen))
        elif 0 not in table:
            # In a sparse vector Spark leaves the zero as it is, which is the first category's code.
            frame.refuse(slot, _equal_to(0))
            frame.notes.append(_UNSEEN_ZERO)
    frame.put(stage.params.text("outputCol"), slots)


def _equal_to(number: float) -> Callable[[Array], Array]:
    return lambda x: x == number


def _whole(value: float) -> float:
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value
