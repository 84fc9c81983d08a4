"""The MODEL argument of a command, and the flags that say how to read it and its rows."""

import functools
import json
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from treeport.api.sources import check_against_library, import_options, open_file
from treeport.cli.flags import FILE, split_names
from treeport.cli.flags.tables import table_flags
from treeport.errors import InputError
from treeport.files import read_bytes
from treeport.importers.folders import naming_its_file
from treeport.importers.opened import Opened
from treeport.ir import Scorer
from treeport.tables.files import read_batches, read_table
from treeport.tables.table import Table


@dataclass(frozen=True)
class ModelFile:
    """The MODEL argument, with the flags that say how to read it and any table."""

    path: Path
    trust_pickle: bool = False
    feature_names: list[str] | None = None
    class_names: list[str] | None = None
    categories: Path | None = None
    data: Path | None = None
    xgboost_missing: float | None = None
    offset: str | None = None
    check: bool = True
    table_options: dict[str, Any] = field(default_factory=dict)

    @property
    def inputs(self) -> list[Path]:
        given = [path for path in (self.path, self.categories, self.data) if path is not None]
        if (description := self.path / "MLmodel").is_file():
            # An export may be kept in an MLflow folder, but not in the place of the model's file.
            words = read_bytes(description).decode(errors="replace").split()
            given += [description, *(path for path in self.path.iterdir() if path.name in words)]
        return given

    def open(self, export_settings: Mapping[str, Any] | None = None) -> Opened:
        # Checked now, since it may never be read.
        if self.data is not None and not self.data.exists():
            raise InputError(f"Cannot read {self.data}: there is no such file. Check the path.")
        sample = None if self.data is None else _LazyTable(self.data, self.table_options)
        categories = None if self.categories is None else read_json(self.categories)
        options = import_options(
            self.feature_names,
            self.class_names,
            categories,
            sample,
            self.xgboost_missing,
            self.offset,
        ).for_export(export_settings or {})
        opened = open_file(self.path, options, trust_pickle=self.trust_pickle)
        if self.check and opened.source is not None:
            rows = self._first_rows(opened.model)
            options = replace(options, data=rows, data_as_given=rows)
            check_against_library(opened.model, opened.source, options)
        return opened

    def _first_rows(self, model: Scorer) -> Table | None:
        """The first batch of --data. Errors are left for the command that needs the rows."""
        if self.data is None:
            return None
        with warnings.catch_warnings(action="ignore"), suppress(InputError):
            return next(read_batches(self.data, **self.table_keywords(model)))
        return None

    def table_keywords(self, model: Scorer) -> dict[str, Any]:
        """Keywords for `read_table` that give each column the type that the model expects."""
        return {
            "expected_columns": model.feature_names,
            "text_columns": {f.name: f.categories for f in model.features if f.is_text},
            "number_columns": [
                f.name for f in model.features if not (f.is_text or f.needs_program)
            ],
            **self.table_options,
        }

    def rows(self, model: Scorer) -> Table | None:
        """The table of --data, if it was given."""
        return None if self.data is None else read_table(self.data, **self.table_keywords(model))


class _LazyTable(Table):
    """A table that is read only on demand. Most importers never need it."""

    def __init__(self, path: Path, options: dict[str, Any]) -> None:
        self._path, self._options = path, options

    @functools.cached_property
    def _table(self) -> Table:
        try:
            return read_table(self._path, **self._options)
        except InputError as error:
            # The model's file is being read, but it is not the one at fault.
            naming_its_file(error)
            raise

    def __getattr__(self, name: str) -> Any:
        return getattr(self._table, name)

    def column_at(self, position: int) -> Any:
        return self._table.column_at(position)


_MODEL_FLAGS = (
    click.argument("path", metavar="MODEL", type=FILE),
    click.option(
        "--data",
        type=FILE,
        metavar="ROWS",
        help="A table of real rows (CSV, TSV, xlsx or Parquet). Figures and checks use them. "
        "They are also needed to trace feature code, and supply any names, column types and "
        "categories that the model lacks.",
    ),
    click.option(
        "--trust-pickle",
        is_flag=True,
        help="Open a joblib or pickle file. That can run any code, so trust its author first.",
    ),
    click.option(
        "--feature-names",
        metavar="A,B,...",
        callback=split_names,
        help="Names for the model's features, in training order.",
    ),
    click.option(
        "--class-names",
        metavar="A,B,...",
        callback=split_names,
        help="Names for the model's classes, in class order.",
    ),
    click.option(
        "--categories",
        type=FILE,
        metavar="JSON_FILE",
        help='For a model that stores no category names: {"feature": [values in code order]}.',
    ),
    click.option(
        "--offset",
        metavar="NAME",
        help="Add an input of this name for a booster's base_margin, init_score or baseline.",
    ),
    click.option(
        "--xgboost-missing",
        type=float,
        metavar="NUMBER",
        help="The missing= that an XGBoost model was trained with. Its file does not keep it.",
    ),
    click.option(
        "--check/--no-check",
        default=True,
        help="Compare a pickled or skops model with its own predict, and refuse it if treeport "
        "reads it differently. [default: check]",
    ),
)


def model_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add MODEL, --data and the flags for reading them, and pass them all as `model_file`."""

    @functools.wraps(command)
    def gather(**keywords: Any) -> Any:
        own = {name: keywords.pop(name) for name in ModelFile.__dataclass_fields__}
        return command(model_file=ModelFile(**own), **keywords)

    decorated = table_flags(gather)
    for flag in reversed(_MODEL_FLAGS):
        decorated = flag(decorated)
    return decorated


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path))
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}. Correct it there.") from error
