"""`RuleSet`, the public wrapper of a model's rules or of a summary."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.exporters.rules.export import render
from treeport.ir import Scorer, Value
from treeport.rules.findings import AnyFindings, Findings


class RuleSet:
    """Rules that predict, print themselves and export like any model. See `extract_rules`."""

    _former_classes: tuple[Value, ...] = ()
    """As a `Model`'s."""

    def __init__(self, findings: AnyFindings, former_classes: tuple[Value, ...] = ()) -> None:
        self._findings, self._former_classes = findings, former_classes

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_summarised" in state:  # Version 0.1.0 kept it beside the findings.
            findings: Findings = state["_findings"]
            state = {"_findings": replace(findings, summarised=state["_summarised"])}
        vars(self).update(state)

    @property
    def fidelity(self) -> float:
        """The share of rows on which the rules give the model's label, or R² for regression.

        A summary's is measured on rows that it was not fitted on. A full set's is 1.0.
        That of risk segments is R² against the model's probability.
        """
        return self._findings.summarised.fidelity if self._findings.summarised else 1.0

    def __len__(self) -> int:
        return self._findings.rule_count

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each rule as the json format has it: "id", "if", "then", "conditions" and evidence."""
        return iter(json.loads(render(self._findings, "json").text)["rules"])

    def __repr__(self) -> str:
        fidelity = np.format_float_positional(self.fidelity, precision=3, trim="0")
        return f"<treeport RuleSet: rules={len(self)}, fidelity={fidelity}>"

    def __str__(self) -> str:
        return render(self._findings, "text").text

    def _repr_html_(self) -> str:
        from treeport.exporters.rules.notebook import rules_html  # Late: only notebooks need it.

        return rules_html(self._findings)

    def predict(self, X: Any) -> Array:
        """The rules' label or value for each row."""
        return self._findings.scorer.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """The rules' probabilities, in class order."""
        return self._findings.scorer.predict_proba(X)

    def _treeport_model(self) -> Scorer:
        return self._findings.scorer
