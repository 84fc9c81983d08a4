"""Refuse a query that the engine would refuse or misread, before anything is sent."""

import re
from collections.abc import Sequence
from itertools import accumulate

from treeport.errors import InputError, UnsupportedError
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.plan import Plan

_SMALLER = "Train a smaller model, or score it outside the database with the C or Python export."
_NARROWER = "Ask for fewer columns (keep, probabilities, rule_ids), or train a smaller model."
_RENAME = "Change keep= (--keep), output_name= (--output-name) or class_names= (--class-names)."
# Far more than any engine parses in a useful time.
_MAX_INLINED_BYTES = 2**27
_ITEM = re.compile(r"\[(?:[^]]|]])*]|N?'(?:[^']|'')*'|\b(?:CASE|END|[a-z_]\w*)|\d[\d.e+-]*")
_BRACKET = re.compile(r"`[^`]*`|'[^']*'|\b(?:CASE|END)\b|[()]")
_NESTING = {"CASE": 1, "(": 1, "END": -1, ")": -1}


def _check(
    dialect: Dialect, count: int, maximum: int | None, unit: str, fix: str = _SMALLER
) -> None:
    if maximum is not None and count > maximum:
        raise UnsupportedError(
            f"This export needs {count:,} {unit}, and the limit of {dialect.title} is {maximum:,}. "
            + fix
        )


def check_plan(plan: Plan, options: SqlOptions) -> None:
    dialect, features = options.dialect, plan.model.features
    _check(dialect, 2 * plan.max_arms, dialect.max_case_arguments, "arguments in one CASE")
    read = [options.columns[features[index].name] for index in plan.read_features]
    if clash := _clash(read, dialect):
        raise InputError(
            f'{dialect.title} reads "{clash[0]}" and "{clash[1]}" as the same column. '
            "Map one of the features to another with columns= (--column)."
        )
    given = [*options.keep, *plan.names.all]
    if clash := _clash(given, None):
        raise InputError(f'The result would have two columns named "{clash[0]}". {_RENAME}')
    if options.replace and _may_be_same_relation(options.view, options.table, dialect):
        raise InputError(
            f'The view would replace "{options.table[-1]}", which it reads. Give it another name '
            "with view= (--view), or give both names their schemas."
        )
    is_stored = bool(options.view or options.dbt)
    if is_stored and (problems := unstorable_names(plan, options)):
        raise InputError(problems[0])
    for name in [*read, *(given if options.table else ()), *options.table, *options.view]:
        length = len(name.encode(errors="replace") if dialect.name_length_unit == "bytes" else name)
        unit = f"{dialect.name_length_unit} for the name {name!r}"
        fix = "Shorten it with columns=, output_name=, view= or the class names."
        _check(dialect, length, dialect.max_name_length, unit, fix)
    if dialect.max_select_items:
        count = plan.draft.expanded_size(plan.results, _item_count)
        unit = "names and constants, counting each use of the trees"
        fix = _NARROWER if options.probabilities else _SMALLER
        _check(dialect, count, dialect.max_select_items, unit, fix)
    if is_stored:
        _check(dialect, len(given), dialect.max_view_columns, "columns in a view", _NARROWER)


def unstorable_names(plan: Plan, options: SqlOptions) -> list[str]:
    """Why the result cannot be a view or a table. A plain SELECT can still be read by position."""
    dialect, problems = options.dialect, []
    given = [*options.keep, *plan.names.all] if options.table else []
    if clash := _clash(given, dialect):
        problems.append(
            f'The result has both "{clash[0]}" and "{clash[1]}", which {dialect.title} cannot '
            f"tell apart in a view, a table or a subquery. {_RENAME}"
        )
    forbidden = [(name, c) for name in given for c in name if c in dialect.not_in_column_names]
    if forbidden:
        name, character = forbidden[0]
        problems.append(
            f'{dialect.title} does not allow "{character}" in the name of a column, as in '
            f'"{name}". {_RENAME}'
        )
    if dialect.trims_names and (padded := [name for name in given if name[-1:].isspace()]):
        problems.append(
            f'In {dialect.title}, the name of a column cannot end in a space, as "{padded[0]}" '
            f"does. {_RENAME}"
        )
    return problems


def _clash(names: Sequence[str], dialect: Dialect | None) -> tuple[str, str] | None:
    """Two names that collide in the dialect or, with no dialect, are identical."""
    seen: dict[bytes, str] = {}
    for name in names:
        folded = name.lower() if dialect and dialect.names_ignore_case else name
        key = folded.encode(errors="replace")[: dialect.significant_name_bytes if dialect else None]
        if key in seen:
            return seen[key], name
        seen[key] = name
    return None


def _may_be_same_relation(first: Sequence[str], second: Sequence[str], dialect: Dialect) -> bool:
    """A name without a schema may be in the schema of the other."""
    return all(_clash(parts, dialect) for parts in zip(first[::-1], second[::-1], strict=False))


def check_selects(options: SqlOptions, selects: Sequence[Sequence[str]]) -> None:
    """`selects` holds the expressions of each SELECT."""
    dialect = options.dialect
    _check(dialect, len(selects) - 1, dialect.max_stages, "subqueries")
    widest = max(map(len, selects))
    _check(dialect, widest, dialect.max_columns, "columns in one SELECT", _NARROWER)
    if dialect.max_case_nesting:
        depth = max(_case_depth(expression) for select in selects for expression in select)
        fix = "A SELECT nests less than a bare expression: name the table with table= (--table)."
        _check(dialect, depth, dialect.max_case_nesting, "levels of CASE", fix)


def nests_too_deeply(dialect: Dialect, expression: str) -> bool:
    if dialect.max_nesting is None:
        return False
    steps = (_NESTING.get(item, 0) for item in _BRACKET.findall(expression))
    return max(accumulate(steps), default=0) > dialect.max_nesting


def _item_count(expression: str) -> int:
    return sum(item not in ("CASE", "END") for item in _ITEM.findall(expression))


def _case_depth(expression: str) -> int:
    steps = [{"CASE": 1, "END": -1}.get(item, 0) for item in _ITEM.findall(expression)]
    return max(accumulate(steps), default=0)


def check_view_size(options: SqlOptions, query: str) -> list[str]:
    """Refuse a view that is too long. dbt may make a table instead, so it gets a note."""
    dialect, maximum = options.dialect, options.dialect.max_view_characters
    if options.view:
        fix = "Leave out view= (--view), and store the SELECT's result with CREATE TABLE AS."
        _check(dialect, len(query), maximum, "characters in a view", fix)
    if options.dbt and maximum is not None and len(query) > maximum:
        return [
            f"A view in {dialect.title} holds {maximum:,} characters. Materialise this as a table."
        ]
    return []


def check_inlined_size(dialect: Dialect, size: int) -> None:
    maximum = min(dialect.max_bytes or _MAX_INLINED_BYTES, _MAX_INLINED_BYTES)
    if size > maximum:
        raise UnsupportedError(
            f"As a bare expression for {dialect.title}, this model needs {size:,} bytes of SQL, "
            f"and the limit is {maximum:,}. A SELECT repeats nothing: name the table with table= "
            "(--table)."
        )


def check_size(dialect: Dialect, size: int) -> None:
    _check(dialect, size, dialect.max_bytes, "bytes of SQL")


def settings_needed(dialect: Dialect, size: int, plan: Plan, query: str) -> list[tuple[str, str]]:
    """Pairs of a statement to run first and its reason. `size` includes the header."""
    # Leaves room for the query that the user puts around the export.
    with_headroom = 2 ** (2 * size).bit_length()
    return [
        (
            setting.statement.format(size=min(with_headroom, dialect.max_bytes or with_headroom)),
            setting.reason,
        )
        for setting in dialect.settings
        if size >= setting.from_bytes * 0.95
        and plan.model.node_count >= setting.from_nodes
        and not (setting.unless_ascii and query.isascii())
    ]
