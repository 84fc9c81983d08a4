"""`categorical_features=`: the values that an estimator encodes itself, and its splits on them."""

from collections.abc import Sequence
from typing import Any

from treeport.arrays import Array, Bools
from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import input_names, is_a, without_samplers
from treeport.ir import CategorySplit, Feature


def native_categories(estimator: Any) -> dict[int, list[Any]]:
    """By the position of each categorical input: its values in code order."""
    return {position: _present(values) for position, values in encoded_values(estimator).items()}


def missing_in_training(estimator: Any) -> dict[int, set[str]]:
    """By the position of each categorical input: which of "None" and "nan" occurred in training."""
    return {
        position: {str(value) for value in values if _is_missing(value)}
        for position, values in encoded_values(estimator).items()
    }


def encoded_values(estimator: Any) -> dict[int, list[Any]]:
    """By position, in code order. None and then NaN come last, where training saw them."""
    if is_a(estimator, "BaseBagging", "BaseWeightBoosting"):
        return _values_of_members(estimator)
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    if estimator._preprocessor is None:  # A forest's trees have no encoder of their own.
        return {}
    encoder = estimator._preprocessor.transformers_[0][1]
    positions = estimator.is_categorical_.nonzero()[0].tolist()
    return dict(zip(positions, map(_as_list, encoder.categories_), strict=True))


def _as_list(categories: Array) -> list[Any]:
    """A text column that was always missing gets one category, so that it still takes text."""
    values: list[Any] = categories.tolist()
    is_empty_text = categories.dtype == object and len(values) == 1 and _is_missing(values[0])
    return ["", *values] if is_empty_text else values


def input_features(estimator: Any, options: ImportOptions, *, is_float32: bool) -> list[Feature]:
    """With `is_float32`, the estimator casts its numbers to that."""
    categories = native_categories(estimator)
    return [
        Feature(name, categories[position])
        if position in categories
        else Feature(name, cast_to_float32=is_float32)
        for position, name in enumerate(input_names(estimator, options))
    ]


def _values_of_members(ensemble: Any) -> dict[int, list[Any]]:
    """The union of the members' categories. Each member's encoder saw only its own sample."""
    seen: dict[int, list[Any]] = {}
    for number, member in enumerate(map(without_samplers, ensemble.estimators_)):
        if is_a(member, "BaseDecisionTree"):
            for k, values in encoded_values(member).items():
                is_bag = is_a(ensemble, "BaseBagging")
                position = int(ensemble.estimators_features_[number][k]) if is_bag else k
                seen.setdefault(position, []).extend(values)
    return {
        position: [
            *sorted(set(_present(values))),
            *{str(v): v for v in values if _is_missing(v)}.values(),
        ]
        for position, values in sorted(seen.items())
    }


def _is_missing(value: object) -> bool:
    return value is None or value != value


def _present(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if not _is_missing(value)]


class CategoryCodes:
    """Maps one encoder's codes for a column to the codes of the model's feature."""

    def __init__(self, feature: Feature, encoded: Sequence[Any]) -> None:
        code_of = {value: code for code, value in enumerate(feature.categories or ())}
        self._name = feature.name
        self._codes = [code_of[value] for value in _present(encoded)]
        self._has_none = any(value is None for value in encoded)
        self._has_nan = any(value != value for value in encoded)
        self.count = len(self._codes) + self._has_none
        """To the encoder None is one more category, and only NaN is missing."""

    def split(self, goes_left: Bools, missing_child: int) -> tuple[CategorySplit, int]:
        """The split and its child for a missing value, given the side of each of `count` codes."""
        children = (~goes_left[: self.count]).astype(int).tolist()
        # An unseen value is read as NaN.
        split = CategorySplit(dict(zip(self._codes, children, strict=False)), missing_child)
        if not self._has_none:
            return split, missing_child
        if self._has_nan and children[-1] != missing_child:
            raise UnsupportedError(
                f'Column "{self._name}" held both None and NaN in training, and the model tells '
                "them apart, which no export can. Replace one with the other, and train again."
            )
        return split, children[-1]
