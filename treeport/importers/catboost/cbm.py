"""CatBoost's binary format, read into the layout of its JSON format.

The file is "CBM1", a FlatBuffer of the trees, and then one FlatBuffer for each table of target
statistics. The field numbers are those of CatBoost's model.fbs, features.fbs and ctr_data.fbs.
"""

import json
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.errors import UnsupportedError
from treeport.importers.catboost.document import MEAN_STATISTICS, refuse_learned_features
from treeport.importers.catboost.flatbuffers import Buffer, FlatTable
from treeport.importers.documents import not_understood
from treeport.ir.frozen import check, invalid

_SIGNATURE = b"CBM1"
_FORMAT = "FlabuffersModel_v1"  # The misspelling is CatBoost's.
_NAN_TREATMENTS = ("AsIs", "AsFalse", "AsTrue")
_STATISTICS = ("Borders", "Buckets", *MEAN_STATISTICS, "Counter", "FeatureFreq")
_BUCKET = np.dtype([("key", "<u8"), ("row", "<u4")])
_EMPTY_KEY = 2**64 - 1
_BORDERS_PER_BYTE = 254

_Core = IntEnum("_Core", "FORMAT TREES INFO PARTS", start=0)
_Trees = IntEnum(
    "_Trees",
    "WIDTH SPLITS SIZES STARTS CATEGORICAL NUMERIC ONE_HOT STATISTICS VALUES WEIGHTS STEPS LEAVES "
    "TEXT ESTIMATED SCALE BIAS BIASES PACKED_SPLITS EMBEDDINGS END",
    start=0,
)


def parse(content: bytes) -> dict[str, Any]:
    file = Buffer(content)
    core, position = _next_part(file, len(_SIGNATURE))
    if (version := core.text(_Core.FORMAT)) != _FORMAT:
        raise not_understood("The CatBoost format", version)
    trees = core.table(_Core.TREES)
    if any(trees.tables(field) for field in (_Trees.TEXT, _Trees.ESTIMATED, _Trees.EMBEDDINGS)):
        refuse_learned_features()
    if trees.has_fields_from(_Trees.END):
        raise UnsupportedError(
            "This .cbm file has parts that CatBoost 1.2 does not write, and treeport does not "
            "guess what they do. If the file is not damaged, update treeport."
        )
    tables = {}
    for part in core.texts(_Core.PARTS):
        if part != "static_provider_v1":
            raise not_understood("The .cbm part", part)
        count = file.number("I", position)
        position += 4
        for _ in range(count):
            table, position = _next_part(file, position)
            tables[_identifier(table.table(0))] = _table(table)
    biases = trees.array(_Trees.BIASES, "<f8").tolist() or [trees.number(_Trees.BIAS, "d")]
    features = _features(trees)
    _check_unused_fields(trees, features)
    return {
        "model_info": {pair.text(0): pair.text(1) for pair in core.tables(_Core.INFO)},
        "features_info": features,
        "ctr_data": tables,
        "scale_and_bias": [trees.number(_Trees.SCALE, "d", 1), biases],
        **_trees(trees),
    }


def _next_part(file: Buffer, position: int) -> tuple[FlatTable, int]:
    size = file.number("I", position)
    return Buffer(file.span(position + 4, size)).root(), position + 4 + size


def _named(names: tuple[str, ...], number: int, subject: str) -> str:
    if number >= len(names):
        raise not_understood(subject, number)
    return names[number]


def _features(trees: FlatTable) -> dict[str, list[dict[str, Any]]]:
    numeric = [
        {
            "has_nans": bool(feature.number(0, "B")),
            "feature_index": feature.number(1, "i", -1),
            "flat_feature_index": feature.number(2, "i", -1),
            "borders": feature.array(3, "<f4"),
            "feature_id": feature.text(4),
            "nan_value_treatment": _named(_NAN_TREATMENTS, feature.number(5, "B"), "The NaN mode"),
        }
        for feature in trees.tables(_Trees.NUMERIC)
    ]
    categorical = [
        {
            "feature_index": feature.number(0, "i", -1),
            "flat_feature_index": feature.number(1, "i", -1),
            "feature_id": feature.text(2),
            "is_read": bool(feature.number(3, "B", 1)),
        }
        for feature in trees.tables(_Trees.CATEGORICAL)
    ]
    by_index, previous = {column["feature_index"]: column for column in categorical}, -1
    for feature in trees.tables(_Trees.ONE_HOT):
        index = feature.number(0, "i", -1)
        check(previous < index and index in by_index, "a one-hot feature does not exist")
        by_index[previous := index]["values"] = feature.array(1, "<i4")
    statistics = [_statistic(feature) for feature in trees.tables(_Trees.STATISTICS)]
    return {"float_features": numeric, "categorical_features": categorical, "ctrs": statistics}


def _statistic(feature: FlatTable) -> dict[str, Any]:
    settings = feature.table(0)
    base = settings.table(0)
    return {
        "identifier": _identifier(base),
        "elements": _elements(base.table(0)),
        "ctr_type": _kind(base),
        "target_border_idx": settings.number(1, "i"),
        "prior_numerator": settings.number(2, "f"),
        "prior_denomerator": settings.number(3, "f", 1),
        "shift": settings.number(4, "f"),
        "scale": settings.number(5, "f", 1),
        "borders": feature.array(1, "<f4"),
    }


def _kind(base: FlatTable) -> str:
    return _named(_STATISTICS, base.number(1, "B"), "The CatBoost ctr_type")


def _identifier(base: FlatTable) -> str:
    elements, kind, target_borders = _elements(base.table(0)), _kind(base), base.number(2, "i")
    return json.dumps({"identifier": elements, "type": kind, "target_borders": target_borders})


def _elements(combination: FlatTable) -> list[dict[str, Any]]:
    key = "combination_element"
    return [
        *(
            {key: "cat_feature_value", "cat_feature_index": index}
            for index in combination.array(0, "<i4").tolist()
        ),
        *(
            {key: "float_feature", "float_feature_index": index, "border": border}
            for index, border in combination.array(1, "<i4,<f4").tolist()
        ),
        *(
            {key: "cat_feature_exact_value", "cat_feature_index": index, "value": value}
            for index, value in combination.array(2, "<i4,<i4").tolist()
        ),
    ]


def _table(table: FlatTable) -> dict[str, Any]:
    kind, slots, blob = _kind(table.table(0)), table.array(1, "u1"), table.array(2, "u1")
    width = 2 if kind in MEAN_STATISTICS else table.number(4, "i") if kind in _STATISTICS[:2] else 1
    check(
        width > 0 and len(slots) % _BUCKET.itemsize == 0 and len(blob) % (4 * width) == 0,
        "a table of target statistics has the wrong size",
    )
    counts = blob.view("<i4").reshape(-1, width).astype(object)
    if kind in MEAN_STATISTICS:
        counts[:, 0] = blob.view("<f4")[::2].tolist()
    buckets = slots.view(_BUCKET)
    filled = buckets[buckets["key"] != _EMPTY_KEY]
    check(
        len(filled) < len(buckets)
        and len(filled) <= len(counts)
        and (filled["row"] < len(counts)).all(),
        "a table of target statistics points outside itself",
    )
    entries = np.column_stack([filled["key"].astype(object), counts[filled["row"]]])
    return {
        "hash_map": entries.ravel().tolist(),
        "hash_stride": width + 1,
        "counter_denominator": table.number(3, "i"),
    }


def _check_unused_fields(trees: FlatTable, features: dict[str, list[dict[str, Any]]]) -> None:
    """Validate fields that only CatBoost reads, unchecked, in `verify`."""
    columns = (column for group in features.values() for column in group)
    test_counts = [len(column.get("borders", column.get("values", ()))) for column in columns]
    byte_count = sum(-(-count // _BORDERS_PER_BYTE) for count in test_counts)
    # Even a leaf of a nested tree has a split, and every split has a second, packed form.
    splits = trees.array(_Trees.SPLITS, "<u4")
    packed = trees.array(_Trees.PACKED_SPLITS, "<u2,<u2")["f0"]
    check(
        (splits < max(sum(test_counts), 1)).all()
        and len(packed) in (0, len(splits))
        and (packed < max(byte_count, 1)).all(),
        "a split reads a feature that does not exist",
    )
    leaves = trees.array(_Trees.LEAVES, "<i4")
    check(
        ((leaves >= -1) & (leaves < len(trees.array(_Trees.VALUES, "<f8")))).all(),
        "a leaf has no value",
    )
    for feature in trees.tables(_Trees.ONE_HOT):
        check(len(feature.texts(2)) in (0, len(feature.array(1, "<i4"))), "a category has no name")


def _trees(trees: FlatTable) -> dict[str, list[dict[str, Any]]]:
    width = trees.number(_Trees.WIDTH, "i")
    splits, sizes, starts = (
        trees.array(f, "<i4") for f in (_Trees.SPLITS, _Trees.SIZES, _Trees.STARTS)
    )
    values, weights = trees.array(_Trees.VALUES, "<f8"), trees.array(_Trees.WEIGHTS, "<f8")
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    check(
        (sizes >= 0).all() and np.array_equal(starts, bounds[:-1]) and bounds[-1] == len(splits),
        "the trees do not match their offsets",
    )
    check(
        width > 0 and len(values) % width == 0 and len(weights) in (0, len(values) // width),
        "the leaves do not match the outputs",
    )
    leaves = _Leaves(values.reshape(-1, width), weights)
    numbered = [{"split_index": number} for number in splits.tolist()]
    spans = list(pairwise(bounds.tolist()))
    steps = trees.array(_Trees.STEPS, "<u2,<u2").tolist()
    if not steps:
        check(
            sum(2 ** min(size, 64) for size in sizes.tolist()) == len(leaves.values),
            "a leaf has no value",
        )
        return {
            "oblivious_trees": [
                {"splits": numbered[a:b], **leaves.take(2 ** (b - a))} for a, b in spans
            ]
        }
    offsets = trees.array(_Trees.LEAVES, "<u4").tolist()
    check(len(steps) == len(offsets) == len(splits), "a tree's arrays differ in size")
    return {"trees": [_nested(numbered[a:b], steps[a:b], offsets[a:b], leaves) for a, b in spans]}


class _Leaves:
    """The leaves of all trees, in one table."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.values, self._weights = values, weights
        self._taken = 0

    def take(self, count: int) -> dict[str, Array]:
        rows = slice(self._taken, self._taken + count)
        self._taken += count
        return {"leaf_values": self.values[rows].ravel(), "leaf_weights": self._weights[rows]}

    def at(self, offset: int) -> dict[str, Any]:
        row, remainder = divmod(offset, self.values.shape[1])
        check(row < len(self.values) and not remainder, "a leaf has no value")
        weight = float(self._weights[row]) if len(self._weights) else None
        return {"value": self.values[row], "weight": weight}


def _nested(
    splits: list[dict[str, int]], steps: list[tuple[int, int]], offsets: list[int], leaves: _Leaves
) -> dict[str, Any]:
    """Nest the nodes.

    `steps` has each node's offsets to its children; 0 means its own leaf value.
    """
    loose: dict[int, dict[str, Any]] = {}
    for node in reversed(range(len(steps))):
        if not any(steps[node]):
            loose[node] = leaves.at(offsets[node])
            continue
        try:
            left, right = (
                loose.pop(node + s) if s else leaves.at(offsets[node]) for s in steps[node]
            )
        except KeyError:
            raise invalid("a node has two parents, or does not exist") from None
        loose[node] = {"split": splits[node], "left": left, "right": right}
    check(list(loose) == [0], "the nodes do not form a tree")
    return loose[0]
