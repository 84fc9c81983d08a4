"""What every runtime offers to `verify`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.ir import Answers, Feature, Rows, Scorer
from treeport.ir.program import explained_splits


@dataclass(frozen=True)
class RunOptions:
    connection: Any = None
    """For SQL: a URL, or an open DB-API connection or Spark session."""
    dialect: str | None = None
    """For SQL whose header does not name one."""
    device: str | None = None
    """For C: the microcontroller to emulate."""
    live_rows: int | None = None
    """For SQL: how many rows of the real table to check too."""

    def __post_init__(self) -> None:
        count = self.live_rows
        if count is None:
            return
        if not isinstance(count, Integral) or isinstance(count, bool) or count < 1:
            raise InputError(f"live_rows must be a number of rows, such as 1000, not {count!r}.")
        if self.connection is None:
            raise InputError(
                "live_rows= (--live-rows) reads your own table. Name its database with "
                "connection= (--connect)."
            )


class Runtime(ABC):
    """One export, ready to run on its engine.

    A target's module has `read(path) -> Export` and
    `open_runtime(export, model, options) -> Runtime`. That `model` is the one under comparison:
    rows come in its features' order, and labels go back as values. The export may be of an older
    model, so a runtime relies on the export's own text and settings wherever it can.
    """

    engine: str
    """What ran the export, with its version: "SQLite 3.40.1". Read after `run`."""
    input_type: str = "float64"
    """`verify` makes its numeric probes in this type, and rounds the user's rows to it."""
    tolerance: float = 0.0
    """The share of the largest output by which scores may differ, if above the source's own."""
    max_rows: int | None = None
    """For a slow engine: `verify` samples its probes down to this many."""
    gives_outputs: bool = True
    """False if the export gives only labels, for which `verify` searches harder."""
    extra_rows: slice = slice(None)
    """The rows that the answers have extra outputs for, if not all. Read after `run`."""
    faults: tuple[str, ...] = ()
    """Faults in the interface rather than the answers, such as a wrong name. Read after `run`."""
    notes: tuple[str, ...] = ()
    """Sentences for the report. Read after `run`."""
    measurements: dict[str, float] | None = None
    """Figures for the report, such as a device's flash bytes. Read after `run`."""

    def listing(self, export: Export) -> str:
        """The export as code, in which `verify` looks for constants that the model lacks."""
        return export.text

    def admit(self, rows: Rows) -> Rows:
        """The rows as the engine can hold them, rounded or dropped. The source gets the same."""
        return rows

    @abstractmethod
    def run(self, rows: Rows) -> Answers:
        """Score all rows. It is called once, and leaves no file, table or process behind."""


def feature_positions(features: Sequence[Feature], model: Scorer) -> list[int]:
    """Where the model has each of the export's features."""
    position_of = {name: position for position, name in enumerate(model.feature_names)}
    for feature in features:
        position = position_of.get(feature.name)
        if position is None or model.features[position].is_text != feature.is_text:
            raise InputError(
                f'The export reads the feature "{feature.name}", which the model lacks or reads '
                "as another type. Check that they belong together, or export the model again."
            )
    return [position_of[feature.name] for feature in features]


def category_tests(features: Sequence[Feature], positions: Sequence[int]) -> list[str]:
    """Lines for the `listing` of an export that tests its categories only as codes."""
    return [
        f"row[{position}] == {json.dumps(value, ensure_ascii=False)}"
        for feature, position in zip(features, positions, strict=True)
        for value in feature.categories or ()
    ]


def rows_to_explain(model: Scorer, row_count: int, max_visits: int) -> slice:
    """Evenly spaced rows. Contributions visit every split, so all rows can take too long."""
    # An odd step, because probes come in pairs on both sides of a threshold.
    return slice(None, None, (explained_splits(model) * row_count // max_visits + 1) | 1)
