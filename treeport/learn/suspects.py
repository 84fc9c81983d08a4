"""Warnings about training columns that are probably mistakes, such as row ids."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from treeport.errors import warn
from treeport.learn.examples import Examples, holds_integers
from treeport.tables.amounts import find_amounts
from treeport.tables.cells import is_missing, is_typed, spelling_key
from treeport.tables.table import Column

_MIN_ROWS = 8
_NEARLY_ALL = 0.9
_FEW = 0.15
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|no|index|key)\.?$|[a-z](Id|ID)$|编号|序号")
_DATE = re.compile(r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3})\1\d{1,4}([ T].+)?")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?(?P<unit>[^\d\s.,]+)")


def warn_each(messages: Iterable[str]) -> None:
    for message in messages:
        warn(message)


def unparsed_text_warnings(examples: Examples, declared: Iterable[int] = ()) -> Iterator[str]:
    """Warnings for text columns that hold unparsed numbers or markers of missing values."""
    for position in sorted(set(examples.categorical).difference(declared)):
        feature = examples.features[position]
        texts = [value for value in feature.categories or () if isinstance(value, str)]
        if len(texts) >= _MIN_ROWS and all(is_typed(t) or is_missing(t) for t in texts):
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


def integer_category_warnings(examples: Examples) -> Iterator[str]:
    """Warnings for ID3, which reads all integers as categories. A row id has its own warning."""
    for feature in examples.features:
        count = feature.category_count if feature.is_categorical and not feature.is_text else 0
        if _MIN_ROWS <= count < len(examples):
            yield (
                f'ID3 reads the whole numbers of "{feature.name}" as {count:,} categories. To cut '
                "it at thresholds, use --algorithm c45, or name the real ones with --categorical."
            )


def column_warnings(column: Column) -> Iterator[str]:
    # As text, since a Parquet column can hold lists, which a set cannot.
    values = column.texts() if column.values.dtype == object else column.values
    present = [value for value in values.tolist() if value is not None and value == value]
    distinct, name = set(present), column.name
    texts = sorted(distinct) if column.holds_text else []
    if len(texts) >= _MIN_ROWS and all(map(_DATE.fullmatch, texts)):
        yield (
            f'Column "{name}" holds dates, which are read as {len(texts):,} categories with no '
            f'order. Turn them into numbers, such as an age in days, or add --drop "{name}".'
        )
    elif _share_a_unit(texts):
        yield (
            f'Column "{name}" is read as categories, because its numbers have a unit, as in '
            f"{texts[0]!r}. If they are amounts, move the unit to the column's name."
        )
    elif word := _word_among_numbers(texts):
        yield (
            f'Column "{name}" is read as categories, because {word!r} is not a plain number. '
            "Correct the column, or name that value with --missing."
        )
    elif len(present) >= _MIN_ROWS and _is_row_id(column, len(present), len(distinct)):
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
    """The first non-number in a mostly numeric column: a typo, or a stray currency sign."""
    words = [text for text in texts if not is_typed(text)]
    if len(texts) < _MIN_ROWS or len(words) > _FEW * len(texts):
        return None
    return next(iter(words or [text for text in texts if find_amounts([text])]), None)


def _share_a_unit(texts: list[str]) -> bool:
    units = {found and found["unit"] for found in map(_WITH_UNIT.fullmatch, texts)}
    return len(texts) >= _MIN_ROWS and len(units) == 1 and None not in units


def _two_spellings(texts: list[str]) -> tuple[str, str] | None:
    first_spelling: dict[str, str] = {}
    for text in texts:
        key = spelling_key(text)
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
