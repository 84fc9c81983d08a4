"""The inputs of an XGBoost model: their names, their categories, and what counts as missing."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from treeport.errors import InputError, warn
from treeport.importers.documents import Fields
from treeport.importers.options import ImportOptions, check_covers_codes, sample_columns
from treeport.importers.xgboost.learner import Learner
from treeport.importers.xgboost.trees import Nodes
from treeport.ir import Coding, Feature, floats
from treeport.ir.frozen import check
from treeport.tables.table import Column

# Before this, offsets count characters though the names are bytes, so the names are cut short.
_SAVES_UTF8 = (3, 4)
_SAVES_CATEGORIES = (3, 1)


def read_features(
    learner: Learner, trees: Sequence[Nodes], missing: float, options: ImportOptions
) -> tuple[tuple[Feature, ...], bool]:
    """The features, and whether their names are real ones."""
    count = learner.feature_count
    stored_names, kinds = (learner.fields.texts(key) for key in ("feature_names", "feature_types"))
    encodings = learner.ensemble.optional_child("cats").children("enc")
    check(
        {len(stored_names), len(kinds), len(encodings)} <= {0, count},
        "its names, types or categories do not fit num_feature",
    )
    names = options.names(count, stored_names or None, "f{}")
    code_counts = _code_counts(trees, kinds)
    samples = sample_columns(names, options) if code_counts else None
    missing_range = _rounding_to(missing)
    features = []
    for position, name in enumerate(names):
        categories = options.given_categories(position, name)
        if categories is None:
            stored = _Stored(encodings[position], learner) if encodings else None
            sample = samples[position] if samples and position in code_counts else None
            categories = _categories(name, stored, sample)
        if categories is not None:
            check_covers_codes(name, categories, code_counts.get(position, 0))
            features.append(Feature(name, categories))
        elif position in code_counts:
            features.append(
                Feature(name, range(code_counts[position]), Coding.FLOOR32, missing_range)
            )
        else:
            features.append(
                Feature(
                    name, missing_range=missing_range, cast_to_float32=True, compared_strictly=True
                )
            )
    if stored_names and learner.version < _SAVES_CATEGORIES:
        _warn_of_codes(features, samples)
    return tuple(features), options.has_names(count, stored_names or None)


def _warn_of_codes(features: Sequence[Feature], samples: Sequence[Column] | None) -> None:
    """A model with column names was probably trained on a frame, whose categories it has lost."""
    coded = [
        feature.name
        for position, feature in enumerate(features)
        if feature.coding is Coding.FLOOR32 and not (samples and _holds_codes(samples[position]))
    ]
    if coded:
        others = f" and {len(coded) - 1} more" * (len(coded) > 1)
        warn(
            f'XGBoost before 3.1 does not store categories, so the export reads "{coded[0]}"'
            f"{others} as codes (0, 1, 2, ...). If training had pandas categories, their values "
            "would give wrong answers. Pass data= with a frame in which they have dtype category, "
            "or categories={column: [values in code order]} (--categories)."
        )


def _holds_codes(sample: Column) -> bool:
    """Whether its values are every number from 0 up."""
    seen = {value for value in sample.values.tolist() if value is not None and value == value}
    return seen == set(range(len(seen)))


def _code_counts(trees: Sequence[Nodes], kinds: Sequence[str]) -> dict[int, int]:
    """For each categorical feature, one more than the highest code that a split lists."""
    counts = {position: 1 for position, kind in enumerate(kinds) if kind == "c"}
    for tree in trees:
        for node, codes in tree.right_codes.items():
            position = int(tree.feature[node])
            counts[position] = max(counts.get(position, 0), max(codes) + 1)
    return counts


def _rounding_to(missing: float) -> tuple[float, float] | None:
    """The numbers that equal `missing` once both are float32."""
    if math.isnan(missing):
        return None
    rounded = floats.round32(missing)
    low = (
        -math.inf
        if rounded == -math.inf
        else floats.next64(floats.widen(floats.previous32(rounded)))
    )
    return float(low), float(floats.widen(rounded))


class _Stored:
    """One column's entry in "cats", which XGBoost has saved since 3.1."""

    def __init__(self, encoding: Fields, learner: Learner) -> None:
        self.values: list[Any] | None = None
        """None if the column has no categories, or their names are corrupt."""
        self.corrupt: tuple[list[int], bytes] | None = None
        """The offsets and bytes of names that cannot be trusted."""
        if "offsets" not in encoding:
            self.values = encoding.items("values") or None
            check(all(type(v) is int for v in self.values or ()), "a category is not an integer")
            return
        key = "utf8_bytes" if "utf8_bytes" in encoding else "values"  # Renamed in 3.5.
        offsets, signed = encoding.integers("offsets"), encoding.integers(key)
        if len(offsets) < 2:
            return
        check(
            offsets[0] == 0 and offsets[-1] == len(signed) and (np.diff(offsets) >= 0).all(),
            "the category names do not match their offsets",
        )
        content = signed.astype(np.uint8).tobytes()
        names = [content[a:b].decode(errors="replace") for a, b in pairwise(offsets.tolist())]
        if content.isascii() or (
            learner.version >= _SAVES_UTF8 and "".join(names).encode() == content
        ):
            self.values = names
        else:
            self.corrupt = offsets.tolist(), content

    def could_be(self, categories: Sequence[Any]) -> bool:
        if self.corrupt is None:
            return True
        offsets, content = self.corrupt
        whole = "".join(map(str, categories)).encode(errors="replace")
        return len(categories) == len(offsets) - 1 and whole.startswith(content)


def _categories(name: str, stored: _Stored | None, sample: Column | None) -> Sequence[Any] | None:
    if stored and stored.values is not None:
        return stored.values
    if (
        sample
        and sample.categories is not None
        and (not stored or stored.could_be(sample.categories))
    ):
        return sample.categories
    if stored and stored.corrupt:
        cause = "XGBoost before 3.4 spoils category names that are not ASCII when it saves them"
    elif sample and sample.holds_text:
        cause = "the model stores only codes, and plain text does not say which value had which"
    else:
        return None
    raise InputError(
        f'Cannot tell the categories of "{name}": {cause}. Pass data= with rows of the training '
        "frame, in which it has dtype category, or "
        f"categories={{{name!r}: [values in code order]}}."
    )
