"""Everything that differs between SQL engines. Fields with braces are format patterns."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Setting:
    """A statement to run first. The header mentions it if the export needs it."""

    statement: str
    """`{size}` is a round number above the export's size in bytes."""
    reason: str
    from_bytes: int = 0
    from_nodes: int = 0
    unless_ascii: bool = False


@dataclass(frozen=True, kw_only=True)
class Dialect:
    name: str
    title: str
    is_tested: bool = True
    """False if the dialect follows the engine's manual, and has never run on the engine."""
    based_on: str | None = None
    """The dialect of the open-source engine that this one is built on, and can be tested on."""

    # Names and text.
    quotes: str = '""'
    names_ignore_case: bool = True
    significant_name_bytes: int | None = None
    not_in_names: str = ""
    """Characters that no name can hold, even in quotes."""
    not_in_column_names: str = ""
    """Characters that the name of a table's or a view's column cannot hold, even in quotes."""
    trims_names: bool = False
    """An alias loses its leading spaces, and a stored column's name cannot end in a space."""
    string: str = "'{}'"
    escape: str | None = None
    """The escape sequence for a character code, in engines that use backslash escapes."""
    escapes_names: bool = False
    escaped: str = ""
    """The printable characters that a string cannot hold as they are."""
    character: str = "CHR({})"
    """Without `escape`: a function that gives one character, to join with the rest."""
    concatenation: tuple[str, str] = ("({})", " || ")
    """The pattern around the parts, and the separator between them."""
    expands_variables: bool = False
    """The engine replaces `${name}` anywhere in a query, before it parses."""
    text_suffix: str = ""
    """What `text_input` adds to each value, for an engine that ignores trailing spaces."""
    holds_nul: bool = True
    holds_empty_text: bool = True

    # Numbers.
    double: str = "{}"
    """The pattern for a double literal. The number has an exponent if `needs_exponent`."""
    needs_exponent: bool = True
    avoids_decimal_point: bool = False
    misreads_short_doubles: bool = False
    infinity: str | None = None
    holds_nan: bool = True
    holds_subnormals: bool = True
    holds_negative_zero: bool = True
    """False if a table or a stage turns -0.0 into 0."""
    booleans: tuple[str, str] = ("FALSE", "TRUE")

    # Arithmetic.
    raises_on_overflow: bool = False
    raises_on_underflow: bool = False
    divides_by_zero: bool = False
    """A division by zero gives an infinity or NaN, and not NULL or an error."""
    negates_zero: bool = True
    """Whether -x is -0.0 when x is 0."""
    without_nan: str | None = None
    """Replaces NaN with NULL, on an engine whose arithmetic can give both."""

    # Reading a column, whatever its type.
    number_input: str
    """A double, or `missing_number` for NULL and NaN."""
    flag_input: str | None = None
    """For a column that may be boolean, if `number_input` cannot take one."""
    printed_flag_input: str | None = None
    """A simpler `flag_input`, which reads a float32 as the decimal that it prints as."""
    double_input: str | None = None
    """For a column that is known to hold numbers, if that is shorter than `number_input`."""
    real_input: str | None = None
    """For a float32 column, if the driver gives the decimal that the engine prints."""
    parsed_input: str | None = None
    """Parses a text column, giving missing for a non-number. None if `number_input` does so."""
    date_input: str
    """A DATE or a TIMESTAMP as seconds since 1970, to the microsecond, or `missing_number`."""
    parsed_date_input: str | None = None
    """`date_input` for ISO text, with its UTC offset applied. If None, `timestamp` parses it."""
    timestamp: str = "CAST({} AS TIMESTAMP)"
    """A time without a zone, from its ISO text."""
    is_boolean: str | None = None
    """Whether a column whose text is true, false, 1 or 0 holds booleans."""
    padded_input: str | None = None
    """`text_input` with the padding of CHAR(n), if that drops it and the driver does not."""
    compares_enums_directly: bool = False
    """A bare expression compares an enum with its labels, and does not cast it to text."""
    text_input: str
    """Text that equals only the same characters, whatever the column's collation."""
    missing_number: str = "NULL"
    is_missing: str = "{} IS NULL"
    is_present: str = "{} IS NOT NULL"
    truncate: str
    """Truncates a double between -1 and 2**24 to an integer."""

    # Functions.
    greatest: str = "GREATEST"
    least: str = "LEAST"
    log: str = "LN"
    sign_bit: str = "SIGN(ATAN2({}, -1))"
    """-1 or 1, by the sign of a number. Unlike SIGN, it tells -0.0 from 0."""
    floor: str = "FLOOR({0})"
    """The floor, as a double."""
    lookup: str | None = None
    """Item `{index}`, from 1, of the constant array `{values}`."""
    position: str | None = None
    """Where `{value}` first is in `{values}`, from 1, if `CASE value WHEN` would repeat `value`."""
    ordered_sum: str | None = None
    """For a bare expression: the sum of a list of any length, first to last."""
    sum_table: str | None = None
    """For engines with no `binder`: a one-row table that holds a partial sum as `treeport_sum`."""

    # The shape of the query.
    nesting: int = 32
    """How deep a tree's CASEs may nest. Levels above that join their conditions with AND."""
    terms: int = 400
    """The number of trees added in one stage. The next stage continues from that partial sum."""
    arguments: int = 1000
    """The maximum number of arguments in one function call."""
    list_length: int | None = None
    """The most values in one IN list. A longer list is split."""
    list_position: str | None = None
    """Where `{value}` is in `{values}`, or NULL. For an engine that makes a join of IN."""
    trees_in_columns: bool = False
    looks_up_leaves: bool = False
    """Even a tree with one score returns its leaf's number, whose value `lookup` then finds."""
    tabulates_trees: bool = False
    """A tree that repeats a few tests becomes a `lookup` by their outcomes."""
    walks_trees: bool = False
    """In a SELECT, dense numeric trees become constant arrays, walked one level per stage."""
    long_expression: str = "{}"
    """Wraps an expression of more than a few thousand characters."""
    long_value: str = "({})"
    """Wraps a long value, such as a tree, that is inlined in a large bare expression."""
    read_twice: str | None = None
    """An identity that reads `{0}` twice. Without a `fence`, it stops stages being merged."""
    max_case_tests: int | None = None
    """For an engine that compiles each column to a method of limited size. A larger CASE is cut
    into pieces, and every long value stays a column."""
    fence: str = ""
    """Ends a stage, so that the planner cannot copy its expressions to each of their uses."""
    joins_laterally: bool = False
    """The stages are inside one LATERAL subquery."""
    binder: Literal["subquery", "lambda"] | None = None
    """How a bare expression can name a value and use it twice."""

    # Statements.
    replace_view: str = "CREATE OR REPLACE VIEW {0} AS"
    first_rows: str = "{select} LIMIT {count}"

    # Limits. None means that none is known.
    max_columns: int | None = None
    max_view_columns: int | None = None
    max_stages: int | None = None
    max_bytes: int | None = None
    max_view_characters: int | None = None
    max_name_length: int | None = None
    name_length_unit: Literal["characters", "bytes"] = "characters"
    max_select_items: int | None = None
    """Names and constants in the result's columns, counted with every stage inlined."""
    max_expression_terms: int | None = None
    """Trees in one sum of a bare expression."""
    max_nesting: int | None = None
    """The depth of CASEs and brackets together. Above it, a bare expression names its parts."""
    max_case_nesting: int | None = None
    max_case_arguments: int | None = None
    settings: tuple[Setting, ...] = ()
