"""A CatBoost model's settings, columns and tests, from the layout of its JSON format."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from treeport import limits
from treeport.errors import UnsupportedError
from treeport.importers.documents import Fields, not_understood
from treeport.ir import floats
from treeport.ir.frozen import check, invalid

MEAN_STATISTICS = ("BinarizedTargetMeanValue", "FloatTargetMeanValue")

_PARTS = frozenset(
    {"model_info", "features_info", "oblivious_trees", "trees", "ctr_data", "scale_and_bias"}
)
_FEATURE_KINDS = frozenset({"float_features", "categorical_features", "ctrs", "cat_features_hash"})
_LEARNED_KINDS = ("text_features", "embedding_features", "estimated_features")


class Above(NamedTuple):
    """True if the column's float32 value is above the border."""

    column: int
    border: float
    if_missing: bool


class Equals(NamedTuple):
    """True if the column's value has this hash."""

    column: int
    hashed: int


class Category(NamedTuple):
    """An element of a combination: the column's category itself."""

    column: int


class StatisticAbove(NamedTuple):
    """True if a target statistic, one of `Document.statistics`, is above the border."""

    statistic: int
    border: float


Element: TypeAlias = Category | Above | Equals
Test: TypeAlias = Above | Equals | StatisticAbove


@dataclass(frozen=True)
class StatisticSource:
    """One entry of "ctrs": the columns that it combines, its table of counts and its formula."""

    elements: tuple[Element, ...]
    fields: Fields


class Document:
    def __init__(self, content: Any, width: int | None = None) -> None:
        """`width` is the number of columns in training, if the caller takes them all."""
        self.root = Fields(content, "the file")
        self.info = self.root.optional_child("model_info")
        features = self.root.child("features_info")
        if any(features.items(kind) for kind in _LEARNED_KINDS):
            refuse_learned_features()
        unknown = self.root.content.keys() - _PARTS
        unknown |= features.content.keys() - _FEATURE_KINDS - set(_LEARNED_KINDS)
        if unknown:
            raise not_understood("The CatBoost field", min(unknown))
        self._numeric = _by_index(features.children("float_features"))
        self._categorical = _by_index(features.children("categorical_features"))
        self._read_columns(width)
        self.statistics = [
            StatisticSource(self._elements(ctr), ctr) for ctr in features.children("ctrs")
        ]
        self.tests = self._tests()
        """In the order that a split's `split_index` counts them."""
        self.saved_values = [
            entry.text("value") for entry in features.children("cat_features_hash")
        ]
        """The categories of all columns together, if the file was saved with a pool."""
        self.scale, self.biases = self._scale_and_biases()

    @property
    def version(self) -> str:
        found = re.search(r"release (\d+(\.\d+)+)", self.info.text("catboost_version_info", ""))
        return found[1] if found else ""

    def setting(self, key: str) -> Fields:
        """An entry of "model_info" that is an object, or the JSON text of one."""
        value = self.info.content.get(key) or {}
        try:
            return Fields(json.loads(value) if isinstance(value, str) else value, f'"{key}"')
        except (ValueError, RecursionError):
            raise invalid(f'"{key}" is not a JSON object') from None

    def _read_columns(self, width: int | None) -> None:
        """Number the columns.

        Gaps left by `drop_unused_features` are kept only for unnamed rows.
        """
        columns = [*self._numeric.values(), *self._categorical.values()]
        stored = {
            column.integer("flat_feature_index"): column.text("feature_id", "")
            or column.text("feature_name", "")
            for column in columns
        }
        check(
            columns and len(stored) == len(columns) and min(stored) >= 0,
            "its features are not numbered in order",
        )
        limits.FEATURES.check(max(stored) + 1)
        is_by_name = any(stored.values()) and width is None
        taken = sorted(stored) if is_by_name else range(max(max(stored) + 1, width or 0))
        self._position_of = {flat: position for position, flat in enumerate(taken)}
        self.feature_count = len(taken)
        self.categorical_columns = list(map(self._position, self._categorical.values()))
        self.names = [stored.get(k) or str(k) for k in taken] if any(stored.values()) else None

    def _position(self, column: Fields) -> int:
        return self._position_of[column.integer("flat_feature_index")]

    def _above(self, index: int, borders: Any) -> list[Above]:
        check(index in self._numeric, "a split reads a feature that does not exist")
        feature = self._numeric[index]
        treatment = feature.text("nan_value_treatment")
        if treatment not in ("AsIs", "AsFalse", "AsTrue"):
            raise not_understood("The CatBoost nan_value_treatment", treatment)
        column = self._position(feature)
        if_missing = treatment == "AsTrue" and feature["has_nans"] is True
        return [Above(column, border, if_missing) for border in _checked_borders(borders)]

    def _category_column(self, index: int) -> int:
        check(
            index in self._categorical and self._categorical[index].content.get("is_read", True),
            "a split reads a feature that does not exist",
        )
        return self._position(self._categorical[index])

    def _elements(self, statistic: Fields) -> tuple[Element, ...]:
        elements: list[Element] = []
        for element in statistic.children("elements"):
            kind = element.text("combination_element")
            if kind == "float_feature":
                index = element.integer("float_feature_index")
                elements += self._above(index, [element.number("border")])
            elif kind == "cat_feature_value":
                elements.append(
                    Category(self._category_column(element.integer("cat_feature_index")))
                )
            elif kind == "cat_feature_exact_value":
                column = self._category_column(element.integer("cat_feature_index"))
                elements.append(Equals(column, _signed(element.integer("value"))))
            else:
                raise not_understood("The CatBoost combination_element", kind)
        check(0 < len(elements) <= 64, "a target statistic combines nothing, or too much")
        return tuple(elements)

    def _tests(self) -> list[Test]:
        tests: list[Test] = []
        for index, feature in self._numeric.items():
            tests += self._above(index, feature.floats("borders"))
        for index, feature in self._categorical.items():
            hashes = feature.integers("values").tolist()
            tests += [Equals(self._category_column(index), _signed(value)) for value in hashes]
        for index, statistic in enumerate(self.statistics):
            borders = _checked_borders(statistic.fields.floats("borders"))
            tests += [StatisticAbove(index, border) for border in borders]
        return tests

    def _scale_and_biases(self) -> tuple[float, list[float]]:
        pair = self.root.items("scale_and_bias") or [1, 0]
        check(len(pair) == 2, "its scale_and_bias is not a pair")
        # Before 0.24 there was one bias for all outputs.
        biases = pair[1] if isinstance(pair[1], list | None) else [pair[1]]
        named = Fields({"scale": pair[0], "bias": biases}, '"scale_and_bias"')
        check(np.isfinite(named.number("scale")), "its scale is not finite")
        return named.number("scale"), named.floats("bias").tolist() or [0.0]


def _by_index(columns: list[Fields]) -> dict[int, Fields]:
    indices = [column.integer("feature_index") for column in columns]
    check(
        indices == sorted(set(indices)) and all(0 <= k < limits.FEATURES.maximum for k in indices),
        "its features are not numbered in order",
    )
    return dict(zip(indices, columns, strict=True))


def refuse_learned_features() -> NoReturn:
    raise UnsupportedError(
        "This CatBoost model has text or embedding features, which it turns into numbers with "
        "models that are not trees. Compute those numbers beforehand, and train on them."
    )


def _checked_borders(borders: Any) -> list[float]:
    rounded = floats.round32(borders)
    check(
        not np.isnan(rounded).any() and (rounded[1:] >= rounded[:-1]).all(),
        "a feature's borders are not ascending numbers",
    )
    return list(rounded.tolist())


def _signed(hashed: int) -> int:
    return (hashed + 2**31) % 2**32 - 2**31
