"""A model's rules, or a short summary of them, with the evidence on each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from treeport import passes
from treeport.ir import Forest, Origin, Rows
from treeport.ir.file import fingerprint
from treeport.rules.evidence import Tallies, data_tallies, training_tallies
from treeport.rules.rule import Rule, list_rules
from treeport.rules.thresholds import Thresholds
from treeport.tables.table import Column

SUMMARY = "rule summary"
"""The estimator in a summary's origin."""


class Summarised(NamedTuple):
    """The model that a summary stands for, and how closely."""

    origin: Origin
    fidelity: float
    held_out_rows: int


@dataclass(frozen=True, eq=False)
class Findings:
    """What the rules' printed form takes from the data. It keeps none of the rows."""

    model: Forest
    """Simplified: each leaf that a row can reach is a rule."""
    thresholds: Thresholds
    tallies: Tallies | None
    columns_with_gaps: frozenset[int] | None
    """The features with a missing value in the data. None without data."""
    summarised: Summarised | None = None
    fingerprint: str = ""
    """Of the model before it was simplified, as its other exports show it."""

    @staticmethod
    def of(model: Forest, rows: Rows | None, outcomes: Column | None) -> "Findings":
        model, given = passes.simplify(model), fingerprint(model)
        if rows is None:
            return Findings(
                model, Thresholds.short(model), training_tallies(model), None, None, given
            )
        if outcomes and len(model.targets) == 1 and model.targets[0].name is None:
            model = replace(model, targets=(replace(model.targets[0], name=outcomes.name or None),))
        gaps = frozenset(
            index
            for index, (feature, column) in enumerate(
                zip(model.features, rows.columns, strict=True)
            )
            if feature.is_missing(feature.encode(column) if feature.is_text else column).any()
        )
        tallies = data_tallies(model, rows, outcomes)
        return Findings(model, Thresholds.short(model, rows), tallies, gaps, None, given)

    @staticmethod
    def of_training(model: Forest, rows: Rows) -> "Findings":
        """Worded for the rows that a model learnt from, with the learner's own weighted counts."""
        findings = Findings.of(model, rows, None)
        return replace(findings, tallies=training_tallies(findings.model))

    @property
    def fidelity(self) -> float:
        return self.summarised.fidelity if self.summarised else 1.0

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(list_rules(self.model))
