"""Find the answers in a query's result by their columns' names, as a caller would."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from treeport.errors import EngineError
from treeport.exporters.sql.dialects import Dialect
from treeport.ir import Answers, Role, Scorer, Value, as_program
from treeport.runtimes.sql.engines.base import ResultSet
from treeport.runtimes.sql.query import Query


def position_of(spellings: Sequence[str], names: Sequence[str], dialect: Dialect) -> int | None:
    """A column's position in `names`, which the engine may have case-folded or truncated."""

    def as_stored(name: str) -> str:
        folded = name.lower() if dialect.names_ignore_case else name
        return folded.encode()[: dialect.significant_name_bytes].decode(errors="ignore").lstrip()

    for spell in (str, as_stored):
        stored = list(map(spell, names))
        if found := [stored.index(s) for s in map(spell, spellings) if s in stored]:
            return found[0]
    return None


def answer_columns(query: Query, model: Scorer, result: ResultSet) -> tuple[list[Any], list[str]]:
    """For each row, its predictions, probabilities and extra outputs, and notes on absent ones.

    The names are those of the model under comparison. An absent column is read as all NULL.
    """
    names, positions, absent = list(result.names), [], []
    for spellings in _wanted_columns(query, model, names):
        position = position_of(spellings, names, query.dialect)
        positions.append(position)
        if position is None:
            absent.append(spellings[0])
        else:
            names[position] = ""  # Two long names may have been cut to the same.
    rows = [tuple(None if k is None else row[k] for k in positions) for row in result.rows]
    return rows, [f'The result has no column "{name}".' for name in absent[:3]]


def _wanted_columns(query: Query, model: Scorer, names: Sequence[str]) -> list[list[str]]:
    """The ways that each column may be spelled."""
    tags = [f"_{k}" for k in range(query.predictions)] if query.predictions > 1 else [""]
    output_name = query.output_name or _assumed_output_name(query, names)
    wanted = [[output_name + tag] for tag in tags]
    if query.probabilities:
        for tag, target in zip(tags, model.targets, strict=False):
            wanted += [[f"proba{tag}_{s}" for s in _spellings(c)] for c in target.classes or ()]
    return wanted + [[name] for name in query.extras]


def _assumed_output_name(query: Query, names: Sequence[str]) -> str:
    """For older headers, which lack the name: the first column not otherwise accounted for."""
    others = rf"treeport_\w+|proba_.*|rule_id(_\d+)?|{'|'.join(map(re.escape, query.keep))}"
    rest = [name for name in names if not re.fullmatch(others, name, re.DOTALL)] or ["prediction"]
    first = re.sub(r"_\d+$", "", rest[0]) if query.predictions > 1 else rest[0]
    return "prediction" if "prediction" in rest else first


def _spellings(label: Value) -> list[str]:
    """A library and its saved file can give one class as 1, 1.0 or True."""
    if isinstance(label, str):
        return [label]
    return [str(v) for v in (label, int(label), float(label), bool(label)) if v == label]


def answers_of(query: Query, model: Scorer, rows: Sequence[tuple[Any, ...]]) -> Answers:
    """`rows` come from `answer_columns`."""
    columns = list(zip(*rows, strict=True))
    label_count = query.predictions if query.has_labels else 0
    first_extra = len(columns) - len(query.extras)
    labels = tuple(np.array(column, dtype=object) for column in columns[:label_count])
    outputs = as_program(model).outputs_in(Role.EXTRA) if query.extras else ()
    labelled = {output.name for output in outputs if output.labels}
    try:
        numbers = np.array(columns[label_count:first_extra], dtype=np.float64).T
        extras = {
            name: np.array(column, dtype=object if name in labelled else np.float64)
            for name, column in zip(query.extras, columns[first_extra:], strict=True)
        }
    except (TypeError, ValueError) as error:
        raise EngineError(
            f"The SQL gives something other than numbers ({error}). Export the model again."
        ) from error
    return Answers(numbers if first_extra > label_count else None, labels or None, extras)
