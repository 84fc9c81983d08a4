"""A model's rules, or a short summary of them, with the evidence on each."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from treeport import passes
from treeport.arrays import Array, Floats
from treeport.ir import Forest, Origin, Rows
from treeport.rules.evidence import Tallies, data_tallies, training_tallies
from treeport.rules.rule import Rule, list_rules
from treeport.rules.thresholds import Thresholds
from treeport.tables.table import Column

SUMMARY = "rule summary"
"""The estimator in a summary's origin."""


@dataclass(frozen=True, eq=False)
class Findings:
    """What the rules' printed form takes from the data. It keeps none of the rows."""

    model: Forest
    """Simplified: each leaf that a row can reach is a rule."""
    thresholds: Thresholds
    tallies: Tallies | None
    columns_with_gaps: frozenset[int] | None
    """The features with a missing value in the data. None without data."""

    @staticmethod
    def of(model: Forest, rows: Rows | None, outcomes: Column | None) -> "Findings":
        model = passes.simplify(model)
        if rows is None:
            return Findings(model, Thresholds.short(model), training_tallies(model), None)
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
        return Findings(model, Thresholds.short(model, rows), tallies, gaps)

    @staticmethod
    def of_training(model: Forest, rows: Rows) -> "Findings":
        """Worded for the rows that a model learnt from, with the learner's own weighted counts."""
        findings = Findings.of(model, rows, None)
        return replace(findings, tallies=training_tallies(findings.model))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(list_rules(self.model))


class Summarised(NamedTuple):
    """The model that a summary stands for, and how closely."""

    origin: Origin
    fidelity: float
    held_out_rows: int


class RuleSet:
    """Rules that predict, print themselves and export like any model. See `extract_rules`."""

    def __init__(self, findings: Findings, summarised: Summarised | None = None) -> None:
        self._findings, self._summarised = findings, summarised

    @property
    def fidelity(self) -> float:
        """The share of rows on which the rules give the model's label, or R² for regression.

        A summary's is measured on rows that it was not fitted on. A full set's is 1.0.
        """
        return self._summarised.fidelity if self._summarised else 1.0

    def __len__(self) -> int:
        return len(self._findings.rules)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each rule as the json format has it: "id", "if", "then", "conditions" and evidence."""
        from treeport.api.rules import to_rules

        return iter(json.loads(str(to_rules(self, format="json")))["rules"])

    def __repr__(self) -> str:
        fidelity = np.format_float_positional(self.fidelity, precision=3, trim="0")
        return f"<treeport RuleSet: rules={len(self)}, fidelity={fidelity}>"

    def __str__(self) -> str:
        from treeport.api.rules import to_rules  # Late: that module builds RuleSets.

        return str(to_rules(self))

    def _repr_html_(self) -> str:
        from treeport.api.rules import notebook_html

        return notebook_html(self)

    def predict(self, X: Any) -> Array:
        """The rules' label or value for each row."""
        return self._findings.model.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """The rules' probabilities, in class order."""
        return self._findings.model.predict_proba(X)

    def _treeport_model(self) -> Forest:
        return self._findings.model
