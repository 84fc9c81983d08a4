"""Which rules to list, and in what order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.exporters.rules.choices import SORT_KEYS
from treeport.exporters.rules.entries import Entries
from treeport.ir import Forest
from treeport.rules.evidence import judges_outcomes
from treeport.rules.risk import Risk
from treeport.rules.rule import is_ordered


@dataclass(frozen=True)
class Selection:
    sort_by: str | None = None
    classes: Sequence[Any] | None = None
    min_support: float | None = None
    """A whole number of rows, or a share of them as a float."""

    def __post_init__(self) -> None:
        if self.sort_by not in (None, *SORT_KEYS):
            raise InputError(
                f"sort_by cannot be {self.sort_by!r}. Choose from: {', '.join(SORT_KEYS)}."
            )
        if self.classes is not None and not hasattr(self.classes, "__len__"):
            raise InputError(f"classes must be a list of labels, such as [{self.classes!r}].")
        support = self.min_support
        maximum = math.inf if isinstance(support, Integral) else 1
        if support is not None and not (isinstance(support, Real) and 0 <= support <= maximum):
            raise InputError(
                f"min_support cannot be {support!r}. Give a whole number of rows, or a share "
                "from 0.0 to 1.0."
            )

    @property
    def is_everything(self) -> bool:
        return self.sort_by in (None, "id") and self.classes is None and self.min_support is None

    def or_by_risk(self, risk: Risk | None) -> "Selection":
        """The selection sorted by this risk, unless the user chose an order."""
        if self.sort_by is None and risk is not None:
            return replace(self, sort_by="risk")
        return self

    def apply(self, entries: Entries, model: Forest, risk: Risk | None) -> Entries:
        if self.is_everything:
            return entries
        if is_ordered(model):
            raise InputError(
                "Each rule of an ordered list holds only after those above it, so they cannot be "
                "sorted or filtered. For a shorter list, lower max_rules."
            )
        ordered = self._sorted(entries, risk)
        if self.min_support is not None:
            key = "rows" if isinstance(self.min_support, Integral) else "coverage"
            ordered = ordered[
                np.flatnonzero(_figures(ordered, key, "min_support") >= self.min_support)
            ]
        if self.classes is not None:
            wanted = self._class_indices(model)
            ordered = ordered[np.flatnonzero([e.outcome.classes[0] in wanted for e in ordered])]
        return ordered

    def _sorted(self, entries: Entries, risk: Risk | None) -> Entries:
        if self.sort_by is None or self.sort_by == "id":
            return entries
        if self.sort_by == "prediction":
            keys = [entry.outcome.classes or entry.outcome.values for entry in entries]
            return entries[np.array(sorted(range(len(keys)), key=keys.__getitem__))]
        if self.sort_by != "risk":
            values = _figures(entries, self.sort_by, f'sort_by="{self.sort_by}"')
            return entries[(-values).argsort(kind="stable")]
        if risk is None:
            raise InputError(
                'sort_by="risk" needs one classification tree, and positive_class '
                "(--positive-class) to say which class is the risk."
            )
        return entries[risk.order]

    def _class_indices(self, model: Forest) -> set[int]:
        if not (model.is_classifier and judges_outcomes(model)):
            raise InputError(
                "Only the rules of one classification tree with one target each name a class. "
                "Leave classes out."
            )
        labels = model.targets[0].classes or ()
        index = {key: k for k, label in enumerate(labels) for key in (str(label), label)}
        wanted = [self.classes] if isinstance(self.classes, str) else list(self.classes)  # type: ignore[arg-type]
        if unknown := [label for label in wanted if label not in index]:
            raise InputError(
                f"The model has no class {unknown[0]!r}. "
                f"Choose from: {', '.join(map(str, labels))}."
            )
        return {index[label] for label in wanted}


def _figures(entries: Entries, key: str, option: str) -> Floats:
    """One figure for each rule. NaN where a rule has none, which sorts last."""
    values = np.array([getattr(entry.evidence, key) for entry in entries], dtype=np.float64)
    if np.isnan(values).all():
        needs = (
            "data" if key in ("rows", "coverage") else "one classification tree, data and target"
        )
        raise InputError(f"{option} needs the {key} of each rule, which takes {needs}.")
    return values
