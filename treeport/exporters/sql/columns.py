"""SQL that reads a table's column as the same value that a driver would give Python."""

import re
from collections import defaultdict
from enum import StrEnum

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.sql import spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.ir import Feature, Input, Let, Run, Scorer, as_program
from treeport.ir.expressions import post_order
from treeport.ir.floats import down32, previous64


class ColumnKind(StrEnum):
    """Groups of SQL types that are read in the same way."""

    DOUBLE = "double"
    REAL = "real"
    BOOLEAN = "boolean"
    TEXT = "text"
    CHAR = "char"
    ENUM = "enum"
    DATE = "date"


# A column of one of these kinds holds a date as seconds. On SQLite, REAL is the name of a double.
NUMBER_KINDS = (ColumnKind.DOUBLE, ColumnKind.REAL)
_TYPE_NAMES = {
    # Where FLOAT is a double, reading it as a REAL changes nothing.
    ColumnKind.REAL: r"real|float(4|32)?|binary_float",
    ColumnKind.DOUBLE: r"double( precision)?|float(8|64)|binary_double|(big)?(numeric|decimal\d*)"
    r"|number|u?(tiny|small|medium|big|huge)?int(eger|\d+)?|(small|big)?serial|long|short|byte",
    ColumnKind.BOOLEAN: r"bool(ean)?|bit",
    ColumnKind.TEXT: r"(tiny|medium|long|ci|n)?text|string|n?varchar2?|character varying",
    ColumnKind.CHAR: r"n?char(acter)?|bpchar",
    ColumnKind.ENUM: r"enum\d*",
    ColumnKind.DATE: r"(small)?date(time)?(\d*|offset)|timestamp.*",
}
# As (false, true). A model that was trained on a boolean column's text has the first pair.
_BOOLEAN_WORDS = (("false", "true"), ("0", "1"), ("f", "t"), ("no", "yes"), ("n", "y"))


def kind_of(type_name: str) -> ColumnKind | None:
    """The kind of a type name such as "VARCHAR(20)" or "Nullable(Float32)"."""
    bare = re.sub(r"(nullable|lowcardinality)\(|\(.*|\)| unsigned", "", type_name.lower()).strip()
    return next((kind for kind, names in _TYPE_NAMES.items() if re.fullmatch(names, bare)), None)


def boolean_categories(feature: Feature, *, is_declared: bool) -> tuple[str, str] | None:
    """The categories of a text feature that stand for false and true, if any."""
    by_lower_case = {str(category).lower(): str(category) for category in feature.categories or ()}
    if not is_declared and by_lower_case.keys() & {"0", "1"}:
        return None
    for false, true in _BOOLEAN_WORDS if is_declared else _BOOLEAN_WORDS[:1]:
        if false in by_lower_case or true in by_lower_case:
            return by_lower_case.get(false, false), by_lower_case.get(true, true)
    return None


def has_trailing_spaces(feature: Feature) -> bool:
    return any(str(category).endswith(" ") for category in feature.categories or ())


def _is_padded(feature: Feature) -> bool:
    """Whether the categories look like the values of a CHAR(n) column, with their padding."""
    categories = list(map(str, feature.categories or ()))
    widths = {len(category) for category in categories if category.endswith(" ")}
    if len(widths) != 1:
        return False
    # A few may be shorter without coming from the column, such as the text that fills its gaps.
    lengths, [width] = np.array(list(map(len, categories))), widths
    return bool((lengths == width).sum() > (lengths < width).sum())


class ColumnReader:
    def __init__(self, dialect: Dialect, model: Scorer) -> None:
        program = as_program(model)
        self._dialect, self._features = dialect, program.features
        lets = (step.value for step in program.steps if isinstance(step, Let))
        read = [*post_order(lets), *(output.value for output in program.outputs)]
        self._read_by_arithmetic = {node.index for node in read if isinstance(node, Input)}
        self.linear_features: set[int] = set()
        # Each forest has its own coding and missing range for a feature.
        self._as_in_forests: defaultdict[int, set[Feature]] = defaultdict(set)
        parts = [np.empty((3, 0))]
        for run in program.runs:
            parts.append(self._record_reads(run))
        splits = np.hstack(parts)
        self._splits = splits[:, np.argsort(splits[0])]
        self.computed_features = self._read_by_arithmetic | self.linear_features
        """Arithmetic reads these, so any change in their values can matter."""

    def _record_reads(self, run: Run) -> Floats:
        """Record what a forest reads. Returns each split's input, threshold and missing child."""
        forest = run.forest
        inputs = {k: read.index for k, read in enumerate(run.reads) if isinstance(read, Input)}
        for column, index in inputs.items():
            self._as_in_forests[index].add(forest.features[column])
        linear = {k for tree in forest.trees if tree.linear for k in tree.linear.feature.tolist()}
        self.linear_features.update(inputs[column] for column in linear & inputs.keys())
        # The last entry is for leaves, whose feature is -1.
        index_of = np.array([inputs.get(k, -1) for k in range(len(forest.columns) + 1)])
        splits = np.hstack(
            [[index_of[t.feature], t.threshold, t.missing_child] for t in forest.all_trees]
        )
        return np.asarray(splits[:, (splits[0] >= 0) & np.isfinite(splits[1])])

    def bins(self, index: int, values: Array) -> Floats:
        """The bin of each value in each forest. The model treats values in the same bins alike."""
        feature = self._features[index]
        if feature.is_named or index in self.computed_features:
            return feature.encode(values)[:, None]
        bins = np.searchsorted(self.thresholds(index), values)
        return np.column_stack(
            [
                own.encode(values)
                if own.is_coded
                else np.where(own.is_missing(values), np.nan, bins)
                for own in self._as_in_forests[index] or [feature]
            ]
        )

    def reading(self, index: int, column: str, kind: ColumnKind | None) -> str:
        """The double or the text that feature `index` gets from `column`, whose name is quoted."""
        dialect, feature = self._dialect, self._features[index]
        if feature.is_text:
            return _text(dialect, feature, column, kind)
        if feature.is_date and kind not in NUMBER_KINDS:
            return _date(dialect, column, kind)
        if kind is ColumnKind.DATE:
            raise InputError(
                f'column_types says that "{feature.name}" is a date, but the model takes a number '
                "there. Convert the column in a view, as it was converted for training."
            )
        if kind is ColumnKind.BOOLEAN:
            numbers = spelling.double(dialect, 0.0), spelling.double(dialect, 1.0)
            return _boolean_case(dialect, column, *numbers, dialect.missing_number)
        if kind is None:
            pattern = self._flag_pattern(index)
        elif kind is ColumnKind.REAL:
            pattern = dialect.real_input
        elif kind is ColumnKind.DOUBLE:
            pattern = dialect.double_input
        else:
            pattern = dialect.parsed_input
        return (pattern or dialect.number_input).format(column)

    def thresholds(self, index: int) -> Floats:
        """A feature's finite thresholds, ascending."""
        return np.unique(self._splits_on(index)[0])

    def _splits_on(self, index: int) -> Floats:
        """Two rows: each split's threshold, and its child for a missing value."""
        start, stop = np.searchsorted(self._splits[0], [index, index + 1])
        return self._splits[1:, start:stop]

    def _flag_pattern(self, index: int) -> str | None:
        """The slower pattern for a column that may be boolean, if the usual one can't read it."""
        dialect = self._dialect
        if dialect.flag_input is None or not self._may_be_boolean(index):
            return None
        if dialect.printed_flag_input and self._is_safe_to_read_as_printed(index):
            return dialect.printed_flag_input
        return dialect.flag_input

    def _may_be_boolean(self, index: int) -> bool:
        feature = self._features[index]
        if feature.input_dtype == "bool":
            return True
        if feature.is_named:
            return set(feature.categories or ()) <= {0, 1}
        thresholds, missing_child = self._splits_on(index)
        if index in self._read_by_arithmetic and not len(thresholds):
            return False
        separates_flags = (thresholds >= 0) & (thresholds < 1)
        # Such a split sends False and True one way, and missing values the other.
        separates_missing = missing_child == (thresholds >= 1)
        has_few = separates_flags.any() and len(np.unique(thresholds)) <= 3
        return bool(has_few or (separates_flags | separates_missing).all())

    def _is_safe_to_read_as_printed(self, index: int) -> bool:
        """Whether every float32 takes the same branches as the decimal that it prints as."""
        feature = self._features[index]
        if feature.is_named:
            return set(feature.categories or ()) <= {0, 1}
        in_forests = self._as_in_forests[index]
        if index in self.computed_features or any(own.is_coded for own in in_forests):
            return False
        bounds = self.thresholds(index)
        for low, high in (own.missing_range for own in in_forests if own.missing_range):
            bounds = np.append(bounds, [previous64(low), high])
        bounds = bounds[np.abs(bounds) < np.finfo(np.float32).max]
        below = down32(bounds).astype(np.float32)
        printed = [n.astype(str).astype(np.float64) for n in (below, np.nextafter(below, np.inf))]
        return bool(((printed[0] <= bounds) & (printed[1] > bounds)).all())


def _date(dialect: Dialect, column: str, kind: ColumnKind | None) -> str:
    if kind in (None, ColumnKind.DATE):
        return dialect.date_input.format(column)
    if dialect.parsed_date_input:
        return dialect.parsed_date_input.format(column)
    return dialect.date_input.format(dialect.timestamp.format(column))


def _text(dialect: Dialect, feature: Feature, column: str, kind: ColumnKind | None) -> str:
    words = boolean_categories(feature, is_declared=kind is ColumnKind.BOOLEAN)
    literals = [spelling.string(dialect, word + dialect.text_suffix) for word in words or ()]
    if kind is ColumnKind.BOOLEAN:
        if not literals:
            raise InputError(
                f'column_types says that "{feature.name}" is boolean, but it has no category such '
                'as "True" or "False". Leave it out of column_types= (--column-type).'
            )
        return _boolean_case(dialect, column, literals[0], literals[1], "NULL")
    has_spaces = has_trailing_spaces(feature)
    keeps_padding = has_spaces if kind is ColumnKind.CHAR else kind is None and _is_padded(feature)
    text = ((keeps_padding and dialect.padded_input) or dialect.text_input).format(column)
    if literals and dialect.is_boolean and kind in (None, ColumnKind.DOUBLE):
        is_boolean = dialect.is_boolean.format(column)
        return (
            f"CASE WHEN {is_boolean} AND {text} IN ('false', '0') THEN {literals[0]}"
            f" WHEN {is_boolean} AND {text} IN ('true', '1') THEN {literals[1]} ELSE {text} END"
        )
    return text


def _boolean_case(dialect: Dialect, column: str, false: str, true: str, missing: str) -> str:
    no = dialect.booleans[0]
    arms = f"WHEN {column} = {no} THEN {false} WHEN {column} <> {no} THEN {true}"
    return f"CASE {arms} ELSE {missing} END"
