"""Parse an export's SQL, and rewrite it to read other rows."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.exporters.sql import spelling
from treeport.exporters.sql.columns import ColumnKind
from treeport.exporters.sql.dialects import Dialect, dialect_named
from treeport.ir import Scorer

ROW_NUMBER = "treeport_row"
"""No engine promises to keep the rows' order, so each row carries its number through the query."""

_DBT_SOURCE = r'\{\{\s*(?:ref|source)\((?:"(?:[^"\\]|\\.)*"|[^")])*\)\s*\}\}'
_DBT_CONFIG = re.compile(r"^\{\{\s*config\(.*?\)\s*\}\}", re.MULTILINE | re.DOTALL)
_COMMENTS = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*", re.DOTALL)


@dataclass(frozen=True)
class Query:
    text: str
    dialect: Dialect
    form: str
    columns: dict[str, int]
    """Each column that it reads, with the index of its feature in the model."""
    column_kinds: dict[str, ColumnKind]
    """For the columns whose type was declared."""
    keep: list[str]
    output_name: str | None
    """None if the header does not say."""
    predictions: int
    probabilities: int
    extras: list[str]
    has_labels: bool
    other_statements: int
    """How many the file holds besides `text`, such as a DROP or a GRANT. They are never run."""

    @property
    def unread_kept_columns(self) -> list[str]:
        fold = str.lower if self.dialect.names_ignore_case else str
        read = set(map(fold, self.columns))
        return [name for name in self.keep if fold(name) not in read]

    @property
    def table(self) -> str | None:
        """As the SQL spells it. For dbt, the name that dbt gives the relation by default."""
        name = None if self.form == "expression" else self._first("table")
        if name is None or not name.startswith("{{"):
            return name
        quoted = re.findall(r""""(?:[^"\\]|\\.)*"|'[^']*'""", name)
        parts = [json.loads(part) if part[0] == '"' else part[1:-1] for part in quoted]
        return spelling.with_line_breaks(spelling.qualified(self.dialect, parts))

    @property
    def view(self) -> str | None:
        """The view or table that the statement creates, as the SQL spells it."""
        return self._first("created")

    def _first(self, group: str) -> str | None:
        return next((t[group] for t in _tokens(self.dialect).finditer(self.text) if t[group]), None)

    def quoted(self, column: str) -> str:
        return spelling.with_line_breaks(spelling.identifier(self.dialect, column))

    def input_expression(self, column: str) -> str:
        """The expression that turns a column into an input. Each has a line to itself."""
        text = spelling.from_dbt(self.text) if self.form == "dbt" else self.text
        # A collation is quoted too, and may have the column's name.
        mention = f"(?<!COLLATE ){re.escape(self.quoted(column))}"
        found = re.search(rf"^ *(?!--| )(.*{mention}.*) AS \S+\r?$", text, re.MULTILINE)
        return found[1] if found else self.quoted(column)

    def on_rows(self, rows: str, carried: Sequence[str] = (ROW_NUMBER,)) -> str:
        """The query with the subquery `rows` as its table, and the `carried` columns first."""
        select = "SELECT" + "".join(f" {name}," for name in carried)
        source = f"{rows} treeport_rows"
        if self.form == "expression":
            return f"{select}\n{self.text}\nAS prediction FROM {source}"
        pieces: list[str] = []
        position, has_source = 0, False
        text = self.text
        for token in _tokens(self.dialect).finditer(text):
            if token["create"]:
                replacement = ""
            elif token["select"] and not (has_source and self.dialect.joins_laterally):
                replacement = select
            elif token["source"] and not has_source:
                replacement, has_source = "FROM \0", True
            else:
                continue
            pieces += [text[position : token.start()], replacement]
            position = token.end()
        if not has_source:
            raise InputError("The SQL reads no table, though its header says so. Export it again.")
        rewritten = "".join([*pieces, text[position:]])
        return (spelling.from_dbt(rewritten) if self.form == "dbt" else rewritten).replace(
            "\0", source
        )


def name_parts(name: str, dialect: Dialect) -> list[str]:
    """The schema and the table of a name in SQL, each still quoted."""
    return re.findall(_patterns(dialect)[2], name)


def _patterns(dialect: Dialect) -> tuple[str, str, str]:
    """For a string, for a quoted name, and for one part of any name."""
    opening, closing = map(re.escape, dialect.quotes)
    string = r"'(?:[^'\\]|\\.)*'" if dialect.escape else r"'[^']*'"
    quoted = rf"{opening}(?:[^{closing}]|{closing}{closing})*{closing}"
    return string, quoted, rf"(?:IDENTIFIER\({string}\)|{quoted}|\w+)"


def _tokens(dialect: Dialect) -> re.Pattern[str]:
    string, quoted, part = _patterns(dialect)
    name = rf"{part}(?:\.{part})*"
    return re.compile(
        rf"--[^\n]*|/\*.*?\*/|{string}|{quoted}|\bEXTRACT\(\w+\s+FROM\b"
        rf"|(?P<create>\bCREATE\s+(?:\w+\s+){{0,3}}(?:VIEW|TABLE)\s+"
        rf"(?:IF\s+NOT\s+EXISTS\s+)?(?P<created>{name})\s+AS\b)|(?P<end>;)"
        rf"|(?P<select>\bSELECT\b)|(?P<source>\bFROM\s+(?P<table>{_DBT_SOURCE}|{name}))",
        re.IGNORECASE | re.DOTALL,
    )


def _statements(text: str, dialect: Dialect) -> list[str]:
    """Each without its opening comments and its semicolon."""
    ends = [token.start() for token in _tokens(dialect).finditer(text) if token["end"]]
    pieces = [text[start + 1 : end] for start, end in pairwise([-1, *ends, len(text)])]
    return [rest for piece in pieces if (rest := _COMMENTS.sub("", piece, count=1).rstrip())]


def _scoring_statement(statements: list[str], dialect: Dialect, form: str) -> str:
    """The statement to run. A script's other statements could change the user's database."""

    def scores(statement: str) -> bool:
        if form == "expression":
            return len(statements) == 1 or statement.startswith("(")
        token = _tokens(dialect).match(statement)
        return bool(re.match(r"(?i)(?:WITH|SELECT)\b", statement) or (token and token["create"]))

    found = list(filter(scores, statements))
    if len(found) != 1:
        wanted = "expression" if form == "expression" else "SELECT, CREATE VIEW or CREATE TABLE AS"
        raise InputError(
            f"The SQL must hold one {wanted} to verify, but it holds {len(found)}. "
            "Nothing was run. Verify the export that it came from."
        )
    return found[0]


def query_of(export: Export, model: Scorer, dialect_name: str | None) -> Query:
    settings = dict(export.settings) or _assumed_settings(export.text, model, dialect_name)
    if dialect_name not in (None, settings.get("dialect")):
        raise InputError(
            f"The SQL is for {settings.get('dialect')}, not for {dialect_name}. "
            f"Leave out --dialect, or export the model again for {dialect_name}."
        )
    try:
        names = [settings["features"][index] for index in settings["reads"]]
        dialect, form = dialect_named(settings["dialect"]), settings["form"]
        text = _DBT_CONFIG.sub("", export.text) if form == "dbt" else export.text
        statements = _statements(text, dialect)
        return Query(
            text=_scoring_statement(statements, dialect, form),
            other_statements=len(statements) - 1,
            dialect=dialect,
            form=form,
            columns={
                str(settings["columns"].get(name, name)): _index(name, settings["features"], model)
                for name in names
            },
            column_kinds={
                str(settings["columns"].get(name, name)): ColumnKind(kind)
                for name, kind in settings.get("column_types", {}).items()
            },
            output_name="prediction" if form == "expression" else settings.get("output_name"),
            keep=[str(name) for name in settings["keep"]],
            predictions=int(settings["predictions"]),
            probabilities=int(settings["probabilities"]),
            extras=[str(name) for name in settings.get("extras", ())],
            has_labels=bool(settings["labels"]),
        )
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The SQL's treeport-settings line is damaged ({error!r}). Export the model again."
        ) from error


def _index(name: str, exported_names: list[str], model: Scorer) -> int:
    if name in model.feature_names:
        return model.feature_names.index(name)
    if not model.has_feature_names and len(exported_names) == len(model.features):
        return exported_names.index(name)
    raise InputError(
        f'The SQL reads the feature "{name}", which this model lacks. '
        "Check that it was exported from this model, with the same feature names."
    )


def _assumed_settings(text: str, model: Scorer, dialect_name: str | None) -> dict[str, Any]:
    """For SQL that has lost its header: what `to_sql` gives by default."""
    if dialect_name is None:
        raise InputError(
            "The SQL has no treeport-settings line in its header, so its dialect is unknown. "
            "Name it with --dialect, or export the model again."
        )
    is_statement = re.match(r"(?:\s|--.*\n)*(?:WITH|SELECT|CREATE)\b", text, re.IGNORECASE)
    has_probabilities = is_statement and model.is_classifier and "proba_" in text
    return {
        "dialect": dialect_name,
        "form": "select" if is_statement else "expression",
        "features": model.feature_names,
        "reads": range(len(model.features)),
        "columns": {},
        "keep": [],
        "predictions": len(model.targets),
        "probabilities": model.output_count if has_probabilities else 0,
        "extras": model.extra_names,
        "labels": model.is_classifier,
    }
