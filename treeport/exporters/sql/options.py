"""Validate the options of `to_sql`."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from treeport.errors import InputError
from treeport.exporters.sql.columns import ColumnKind, kind_of
from treeport.exporters.sql.dialects import Dialect, dialect_named
from treeport.files import PathLike
from treeport.ir import Forest, Scorer


@dataclass(frozen=True, kw_only=True)
class SqlOptions:
    dialect: Dialect
    table: tuple[str, ...]
    """The parts of its name. Empty for a bare expression."""
    keep: tuple[str, ...]
    probabilities: bool
    columns: Mapping[str, str]
    """The column of every feature."""
    column_types: Mapping[str, ColumnKind]
    """The kind of each feature's column, if its type was declared."""
    output_name: str
    rule_ids: bool
    view: tuple[str, ...]
    replace: bool
    dbt: bool
    templates: PathLike | None


def checked_options(model: Scorer, **given: Any) -> SqlOptions:
    for switch in ("probabilities", "rule_ids", "replace", "dbt"):
        if given[switch] not in (True, False):
            raise InputError(f"{switch} must be True or False, not {given[switch]!r}.")
    if not isinstance(given["output_name"], str):
        raise InputError(f"output_name must be a column's name, not {given['output_name']!r}.")
    columns = _columns(model, given["columns"])
    checked = {
        "dialect": dialect_named(given["dialect"]),
        "table": _name_parts(given["table"], "table"),
        "view": _name_parts(given["view"], "view"),
        "keep": _names(given["keep"], "keep"),
        "columns": columns,
        "column_types": _column_types(columns, given["column_types"]),
    }
    options = SqlOptions(**(given | checked))
    if options.probabilities:
        model.require_classifier()
    if options.rule_ids and not isinstance(model, Forest):
        raise InputError(
            "rule_ids= (--rule-ids) numbers the leaves of a plain tree model, but this one has "
            "arithmetic around its trees. Leave it out, or export a summary of the model."
        )
    if not options.table:
        _check_bare(model, options)
    if "*" in options.keep:
        raise InputError(
            'keep= (--keep) takes column names, not "*". List the columns, or keep the key '
            "and join the result to the table."
        )
    if options.replace and not options.view:
        raise InputError("replace= (--replace) replaces a view. Name it with view= (--view).")
    if options.dbt and options.view:
        raise InputError("dbt makes the view itself. Leave out view= (--view).")
    if options.dbt and len(options.table) > 2:
        raise InputError("With dbt, the table is a model's name, or source_name.table_name.")
    return options


def _check_bare(model: Scorer, options: SqlOptions) -> None:
    asked = [
        f"{name}= (--{name.replace('_', '-')})"
        for name in ("keep", "probabilities", "rule_ids", "view", "dbt")
        if getattr(options, name)
    ]
    if options.output_name != "prediction":
        asked.append("output_name= (--output-name)")
    if len(model.targets) > 1:
        asked.append(f"A model with {len(model.targets)} targets")
    if model.extra_names:
        asked.append(f'The output "{model.extra_names[0]}"')
    if asked:
        raise InputError(
            f"{asked[0]} needs a whole SELECT, and a bare expression is just one value. "
            "Name the table to read with table= (--table)."
        )


def _names(given: Any, option: str) -> tuple[str, ...]:
    if isinstance(given, str):
        return (given,)
    names: tuple[Any, ...] = tuple(given) if isinstance(given, Iterable) else (None,)
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{option} must be a name or a list of names, not {given!r}.")
    return names


def _name_parts(given: Any, option: str) -> tuple[str, ...]:
    """Split a name at its dots, except inside double quotes."""
    if given is None:
        return ()
    try:
        is_text = isinstance(given, str)
        parts = next(csv.reader([given], delimiter=".", strict=True)) if is_text else given
    except csv.Error:
        parts = ()
    names = _names(parts, option)
    if not names or not all(names):
        raise InputError(
            f'{given!r} is not a name for the {option}. Write name, schema.name or "a.name".'
        )
    return names


def _columns(model: Scorer, given: Any) -> dict[str, str]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        raise InputError("columns must be a mapping: {feature: column name}.")
    columns = {name: name for name in model.feature_names}
    for feature, column in given.items():
        if str(feature) not in columns:
            shown = ", ".join(model.feature_names[:20])
            raise InputError(
                f'columns names "{feature}", which is not a feature. The model has: {shown}.'
            )
        columns[str(feature)] = column
    return columns


def _column_types(columns: Mapping[str, str], given: Any) -> dict[str, ColumnKind]:
    """A key of `given` is a column's name, or else a feature's."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(v, str) for v in given.values()):
        raise InputError('column_types must be a mapping, such as {"price": "real"}.')
    kinds: dict[str, ColumnKind] = {}
    for name, type_name in given.items():
        features = [f for f, column in columns.items() if column == str(name)] or [str(name)]
        if features[0] not in columns:
            shown = ", ".join(list(columns.values())[:20])
            raise InputError(
                f'column_types names "{name}", which the model does not read. It reads: {shown}.'
            )
        if (kind := kind_of(type_name)) is None:
            raise InputError(
                f'column_types gives "{name}" the unknown type "{type_name}". '
                f"Choose the nearest of: {', '.join(ColumnKind)}."
            )
        kinds |= dict.fromkeys(features, kind)
    return kinds
