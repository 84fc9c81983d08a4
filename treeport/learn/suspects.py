"""Columns that would mislead a learner, and that their owner probably did not mean to give."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from treeport.errors import TreeportWarning
from treeport.learn.examples import Examples, holds_integers
from treeport.tables.cells import is_missing, is_typed
from treeport.tables.table import Column

_LEAST_ROWS = 8
_NEARLY_ALL = 0.9
_FEW = 0.15
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|no|index|key)\.?$|[a-z](Id|ID)$|编号|序号")


def warn_of(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, TreeportWarning, stacklevel=3)


def unread_cells(examples: Examples, declared: Iterable[int] = ()) -> Iterator[str]:
    """Text that a table file's reader would have turned into numbers or gaps."""
    for position in sorted(set(examples.categorical).difference(declared)):
        feature = examples.features[position]
        texts = [value for value in feature.categories or () if isinstance(value, str)]
        if len(texts) >= _LEAST_ROWS and all(is_typed(t) or is_missing(t) for t in texts):
            yield (
                f'Column "{feature.name}" holds numbers as text, so they are read as {len(texts):,}'
                " categories. Convert them to numbers, or name the column in a tree's"
                " categorical_features."
            )
        elif "?" in texts:
            yield (
                f'Column "{feature.name}" holds "?", which is read as a category. If it marks a '
                "missing value, replace it with None or NaN."
            )


def amounts_as_categories(examples: Examples) -> Iterator[str]:
    """For ID3, which takes any whole numbers for categories. A row id has its own warning."""
    for feature in examples.features:
        count = feature.category_count if feature.is_categorical and not feature.is_text else 0
        if _LEAST_ROWS <= count < len(examples):
            yield (
                f'ID3 reads the whole numbers of "{feature.name}" as {count:,} categories. To cut '
                "it at thresholds, use --algorithm c45, or name the real ones with --categorical."
            )


def suspicions(column: Column) -> Iterator[str]:
    # As text, since a Parquet column can hold lists, which a set cannot.
    values = column.texts() if column.values.dtype == object else column.values
    present = [value for value in values.tolist() if value is not None and value == value]
    distinct, name = set(present), column.name
    texts = sorted(distinct) if column.holds_text else []
    if word := _word_among_numbers(texts):
        yield (
            f'Column "{name}" is read as categories, because {word!r} is not a plain number. '
            "Correct the column, or name that value with --missing."
        )
    elif len(present) >= _LEAST_ROWS and _is_row_id(column, len(present), len(distinct)):
        yield (
            f'Column "{name}" looks like a row id: it has {len(distinct):,} values in '
            f"{len(column.values):,} rows. A tree can use it to memorise the table. "
            f'Leave it out with --drop "{name}".'
        )
    elif twins := _two_spellings(texts):
        yield (
            f'Column "{name}" holds both {twins[0]!r} and {twins[1]!r}, which are read as two '
            "values. If they are one, spell them alike."
        )


def _word_among_numbers(texts: list[str]) -> str | None:
    """A typo among numbers, or an amount that is written with its sign, as in $5 or 12%."""
    words = [text for text in texts if not is_typed(text)]
    others = [word for word in words if not is_typed(word.strip("$€£¥￥%"))]
    is_mostly_numbers = len(texts) >= _LEAST_ROWS and len(others) <= _FEW * len(texts)
    return (others or words)[0] if words and is_mostly_numbers else None


def _two_spellings(texts: list[str]) -> tuple[str, str] | None:
    first_spelling: dict[str, str] = {}
    for text in texts:
        key = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        if first_spelling.setdefault(key, text) != text:
            return first_spelling[key], text
    return None


def _is_row_id(column: Column, present_count: int, distinct_count: int) -> bool:
    if column.holds_text:
        return distinct_count > _NEARLY_ALL * present_count
    if distinct_count < present_count or not holds_integers(column):
        return False
    numbers = column.numbers()
    is_dense = np.nanmax(numbers) - np.nanmin(numbers) < present_count / _NEARLY_ALL
    return bool(is_dense or (np.diff(numbers) > 0).all() or _ID_NAME.search(column.name))
