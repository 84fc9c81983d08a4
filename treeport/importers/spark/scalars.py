"""The stages that read plain columns: indexers, encoders, imputers and buckets."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from treeport import limits
from treeport.arrays import Array, Floats
from treeport.importers.documents import Fields, not_understood
from treeport.importers.pipelines.described import computed, filled, looked_up
from treeport.importers.pipelines.steps import Label
from treeport.importers.spark.columns import Frame, Slot
from treeport.importers.spark.saved import Stage
from treeport.ir import Value, floats
from treeport.ir.frozen import check

# How Spark writes a value of each type as text. It tries them in this order.
_SPELLINGS = {
    "int64": re.compile(r"0|-?[1-9]\d{0,14}"),
    "float64": re.compile(r"-?(0|[1-9]\d*)\.(0|\d*[1-9])(E-?\d{1,2})?|NaN"),
}
_NAN_NOT_NULL = (
    "A missing value that reaches a Bucketizer or OneHotEncoder is taken as NaN, which Spark gives "
    "a code of its own, and not as null."
)


def label_of(stage: Stage) -> Label:
    return Label(stage.uid, stage.kind)


def keeps_invalid(stage: Stage) -> bool:
    """Whether handleInvalid is "keep". The export always behaves as if it were."""
    if (choice := stage.params.text("handleInvalid", "error")) not in ("error", "skip", "keep"):
        raise not_understood("handleInvalid", choice)
    return choice == "keep"


def _columns(stage: Stage, frame: Frame) -> list[tuple[str, Slot, str]]:
    """The name and the content of each input, and the name of its output."""
    params = stage.params
    if "inputCols" in params:
        inputs, outputs = params.texts("inputCols"), params.texts("outputCols")
    else:
        inputs, outputs = [params.text("inputCol")], [params.text("outputCol")]
    check(len(inputs) == len(outputs), "a stage's inputs and outputs differ in number")
    return [
        (name, frame.scalar(name), output) for name, output in zip(inputs, outputs, strict=True)
    ]


def _with_each(stage: Stage, frame: Frame, own: Sequence[Any]) -> Iterator[tuple[Slot, str, Any]]:
    columns = _columns(stage, frame)
    check(len(own) == len(columns), "a stage's data does not fit its columns")
    return ((slot, output, entry) for (_, slot, output), entry in zip(columns, own, strict=True))


def string_indexer(stage: Stage, frame: Frame) -> None:
    record = stage.record()
    lists = record.items("labelsArray") if "labelsArray" in record else [record.items("labels")]
    for slot, output, listed in _with_each(stage, frame, lists):
        labels = Fields({"labels": listed}, "the stage's data").texts("labels")
        dtype = _type_of_labels(slot, frame, labels)
        values = [_value(label, dtype) for label in labels]
        table = {value: float(code) for code, value in enumerate(values) if value == value}
        check(len(table) >= len(labels) - 1, "a StringIndexer repeats a label")
        unseen = missing = float(len(labels))
        if not keeps_invalid(stage):
            frame.take_as_nan(slot)
            missing = next((float(k) for k, v in enumerate(values) if v != v), missing)
        signal = looked_up(slot.signal, label_of(stage), table, unseen=unseen, missing=missing)
        frame.put(output, indexed := slot.then(signal))
        frame.indexed.append(signal)
        if not keeps_invalid(stage):
            frame.refuse(indexed, lambda codes, last=unseen: codes == last)  # type: ignore[misc]


def _type_of_labels(slot: Slot, frame: Frame, labels: list[str]) -> np.dtype[Any]:
    """Infer a column's type from its labels. Spark indexes every type as text."""
    raw = slot.signal.raw
    known = frame.types.get(raw)
    spelt = (name for name, form in _SPELLINGS.items() if all(map(form.fullmatch, labels)))
    dtype = np.dtype(next(spelt, "object"))
    if slot.signal.path:
        check(dtype.kind != "O", "a StringIndexer has text for a column of numbers")
        return dtype
    # A table file may hold digits as text or as numbers, so a numeric type there proves nothing.
    if known is not None and (known.kind == "O" or known.kind == dtype.kind == "f"):
        dtype = known
    frame.types[raw] = dtype
    frame.type_matters.add(raw)
    return dtype


def _value(label: str, dtype: np.dtype[Any]) -> Value:
    if dtype.kind == "O":
        return label
    return int(label) if dtype.kind == "i" else float(dtype.type(label))


def one_hot_encoder(stage: Stage, frame: Frame) -> None:
    sizes, keeps = stage.record().integers("categorySizes").tolist(), keeps_invalid(stage)
    for slot, output, size in _with_each(stage, frame, sizes):
        limits.FEATURES.check(size)

        def position(x: Floats, size: int = size) -> Floats:
            return np.where((x >= 0) & (x < size), np.floor(x), size)

        places = []
        for place in range(size + keeps - stage.flag("dropLast")):
            ends = [place, place + 1] if place < size else [0, size]
            signal = computed(
                slot.signal,
                label_of(stage),
                lambda x, place=place, position=position: (position(x) == place) * 1.0,  # type: ignore[misc]
                cuts=floats.previous64(ends),
            )
            places.append(slot.then(signal, keeps_null=not keeps))
        frame.put(output, places)
        if not keeps:
            frame.refuse(slot, lambda x, size=size: (x < 0) | (x >= size))  # type: ignore[misc]
        _pass_null(stage, frame, slot)


def _pass_null(stage: Stage, frame: Frame, slot: Slot) -> None:
    """These stages leave null as it is, but refuse NaN or give it a code of its own."""
    raw = slot.signal.raw
    if not keeps_invalid(stage):
        frame.refuse(slot, lambda x: np.isnan(x) & (raw in frame.as_nan or not slot.is_nullable))
    elif slot.is_nullable:
        frame.take_as_nan(slot)
        frame.notes.append(_NAN_NOT_NULL)


def imputer(stage: Stage, frame: Frame) -> None:
    fills, marker = stage.record(), stage.params.number("missingValue", math.nan)
    for name, slot, output in _columns(stage, frame):
        fill, raw = fills.number(name), slot.signal.raw
        # Spark casts the result back to the column's type.
        dtype = np.dtype(np.float64) if slot.signal.path else frame.types.get(raw)
        frame.type_matters.add(raw)
        if dtype is None and not fill.is_integer():
            frame.untyped_fills[raw] = fill
        elif dtype is not None and dtype.kind in "if" and math.isfinite(fill):
            fill = float(math.trunc(fill) if dtype.kind == "i" else dtype.type(fill))
        frame.put(output, slot.then(filled(slot.signal, label_of(stage), fill, marker)))


def bucketizer(stage: Stage, frame: Frame) -> None:
    params = stage.params
    lists = params.items("splitsArray") if "inputCols" in params else [params.items("splits")]
    for slot, output, listed in _with_each(stage, frame, lists):
        # JSON has no infinities, so Spark writes those as text.
        edges = np.array([float(edge) for edge in listed])
        check(len(edges) > 2 and (np.diff(edges) > 0).all(), "a Bucketizer's splits do not rise")

        def bucket(x: Floats, edges: Floats = edges) -> Floats:
            return np.where(np.isnan(x), len(edges) - 1.0, np.searchsorted(edges[1:-1], x, "right"))

        def is_refused(x: Array, edges: Floats = edges) -> Array:
            # Spark sorts -0.0 below an edge at 0, and no export can tell the two zeros apart.
            is_negative_zero = (x == 0) & np.signbit(x) & (0 in edges)
            return np.asarray((x < edges[0]) | (x > edges[-1]) | is_negative_zero)

        signal = computed(slot.signal, label_of(stage), bucket, cuts=floats.previous64(edges[1:-1]))
        frame.put(output, slot.then(signal, keeps_null=not keeps_invalid(stage)))
        frame.refuse(slot, is_refused)
        if params.text("handleInvalid", "error") == "skip":
            frame.take_as_nan(slot)
        _pass_null(stage, frame, slot)


def binarizer(stage: Stage, frame: Frame) -> None:
    params = stage.params
    names = params.texts("inputCols") or [params.text("inputCol")]
    if any(name in frame.vectors for name in names):
        raise stage.refuse(
            "it reads a vector", "Apply it to the columns before they are assembled."
        )
    cuts = params.items("thresholds") or [params["threshold"]] * len(names)
    for slot, output, cut in _with_each(stage, frame, [float(cut) for cut in cuts]):
        signal = computed(
            slot.signal,
            label_of(stage),
            lambda x, cut=cut: (x > cut) * 1.0,  # type: ignore[misc]
            cuts=[cut],
        )
        frame.put(output, slot.then(signal))
