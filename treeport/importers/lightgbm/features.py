"""The inputs of a LightGBM model: their names, their kinds and their categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport import limits
from treeport.errors import warn
from treeport.importers.lightgbm.pandas_categories import TrainingColumn, pair_with_columns
from treeport.importers.lightgbm.text import ModelText
from treeport.importers.lightgbm.trees import ZERO, MissingType, Splits
from treeport.importers.options import ImportOptions, check_covers_codes
from treeport.ir import Coding, Feature, floats
from treeport.ir.frozen import check
from treeport.names import respelt


def read_features(
    text: ModelText, splits: Sequence[Splits], options: ImportOptions
) -> tuple[tuple[Feature, ...], bool]:
    """The features, and whether their names are real ones."""
    count = text.header.integer("max_feature_idx") + 1
    limits.FEATURES.check(count)
    stored, infos = (text.header[key].split(" ") for key in ("feature_names", "feature_infos"))
    check(len(stored) == len(infos) == count, "its header does not describe every feature")
    real_names = _real_names(stored, options)
    names = options.names(count, real_names, "Column_{}")
    columns = [
        TrainingColumn.parse(info, k in text.declared_categorical) for k, info in enumerate(infos)
    ]
    use = _FeatureUse(splits, count)
    lists = pair_with_columns(text.pandas_categories, columns, names, options)
    features = []
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        categories: Sequence[Any] | None = options.given_categories(position, name)
        if categories is not None:
            check_covers_codes(name, categories, use.code_counts[position])
        elif (categories := lists.get(position)) is not None:
            check(use.code_counts[position] <= len(categories), "a code has no category")
        if categories is not None:
            features.append(Feature(name, categories))
        elif use.as_category[position] or (column.is_categorical and not use.as_number[position]):
            code_count = max(use.code_counts[position], column.code_count, 1)
            features.append(Feature(name, range(code_count), Coding.TRUNCATE))
        else:
            zero = (-ZERO, ZERO) if use.zero_is_missing[position] else None
            features.append(Feature(name, missing_range=zero))
    if real_names is None and options.may_be_integer_array:
        _warn_of_rounded_integers(names, infos, use)
    return tuple(features), options.has_names(count, real_names)


def _warn_of_rounded_integers(
    names: Sequence[str], infos: Sequence[str], use: "_FeatureUse"
) -> None:
    """Warn if a feature's range suggests an integer array, which LightGBM casts to float32."""
    for position in np.flatnonzero(use.is_split_high).tolist():
        ends = [float(word) for word in infos[position].strip("[]").split(":") if word != "none"]
        if ends and all(end.is_integer() and floats.round32(end) == end for end in ends):
            warn(
                f'"{names[position]}" is split above 2^24, and may have been trained as integers '
                "in an array, which LightGBM rounds to float32. The export reads integers in "
                "full. To get the same answers, give LightGBM floats, or round the export's "
                "input to float32. For a Pipeline, pass data=."
            )
            return


def _real_names(stored: list[str], options: ImportOptions) -> list[str] | None:
    if stored == [f"Column_{position}" for position in range(len(stored))]:
        return None
    if options.data is None or not options.data.has_names:
        return stored
    # A query needs the column's own spelling.
    return respelt(stored, like=options.data.names)


class _FeatureUse:
    """How the splits of all trees read each feature."""

    def __init__(self, splits: Sequence[Splits], count: int) -> None:
        self.as_category, self.as_number, zero_defaults, nan_differs = np.zeros((4, count), bool)
        self.code_counts = [0] * count
        self.is_split_high = np.zeros(count, bool)
        for tree in splits:
            feature, numeric = tree.feature, ~tree.is_categorical
            check(
                ((feature >= 0) & (feature < count)).all(),
                "a split reads a feature that does not exist",
            )
            self.as_category[feature[~numeric]] = self.as_number[feature[numeric]] = True
            size = np.abs(tree.threshold)  # A split of missing from present is at 1e300 or inf.
            self.is_split_high[feature[numeric & (size > 2**24) & (size < 2**64)]] = True
            zero_defaults[feature[numeric & (tree.missing_type == MissingType.ZERO)]] = True
            nan_differs[feature[numeric & (tree.missing_child != tree.zero_child)]] = True
            for node, codes in tree.left_codes.items():
                position = feature[node]
                self.code_counts[position] = max(
                    self.code_counts[position], max(codes, default=-1) + 1
                )
        self.zero_is_missing = zero_defaults & ~nan_differs
