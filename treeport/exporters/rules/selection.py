"""Which rules to list, and in what order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from treeport.errors import InputError
from treeport.exporters.rules.choices import SORT_KEYS
from treeport.ir import Forest
from treeport.rules.evidence import judges_outcomes
from treeport.rules.rule import is_ordered

if TYPE_CHECKING:
    from treeport.exporters.rules.sheet import Entry


@dataclass(frozen=True)
class Selection:
    sort_by: str = "id"
    classes: Sequence[Any] | None = None
    min_support: float | None = None
    """A whole number of rows, or a share of them as a float."""

    def __post_init__(self) -> None:
        if self.sort_by not in SORT_KEYS:
            raise InputError(
                f"sort_by cannot be {self.sort_by!r}. Choose from: {', '.join(SORT_KEYS)}."
            )
        if self.classes is not None and not hasattr(self.classes, "__len__"):
            raise InputError(f"classes must be a list of labels, such as [{self.classes!r}].")
        support = self.min_support
        most = math.inf if isinstance(support, Integral) else 1
        if support is not None and not (isinstance(support, Real) and 0 <= support <= most):
            raise InputError(
                f"min_support cannot be {support!r}. Give a whole number of rows, or a share "
                "from 0.0 to 1.0."
            )

    @property
    def is_everything(self) -> bool:
        return self.sort_by == "id" and self.classes is None and self.min_support is None

    def apply(self, entries: list["Entry"], model: Forest) -> list["Entry"]:
        if self.is_everything:
            return entries
        if is_ordered(model):
            raise InputError(
                "Each rule of an ordered list holds only after those above it, so they cannot be "
                "sorted or filtered. For a shorter list, lower max_rules."
            )
        ordered = self._sorted(entries)
        if self.min_support is not None:
            key = "rows" if isinstance(self.min_support, Integral) else "coverage"
            _require(entries, key, "min_support")
            ordered = [e for e in ordered if getattr(e.evidence, key) >= self.min_support]
        if self.classes is not None:
            wanted = self._class_indices(model)
            ordered = [entry for entry in ordered if entry.outcome.classes[0] in wanted]
        return ordered

    def _sorted(self, entries: list["Entry"]) -> list["Entry"]:
        if self.sort_by == "id":
            return entries
        if self.sort_by == "prediction":
            return sorted(entries, key=lambda e: e.outcome.classes or e.outcome.values)
        _require(entries, self.sort_by, f'sort_by="{self.sort_by}"')
        return sorted(entries, key=lambda e: getattr(e.evidence, self.sort_by) or 0, reverse=True)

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


def _require(entries: list["Entry"], key: str, option: str) -> None:
    if all(getattr(entry.evidence, key) is None for entry in entries):
        needs = (
            "data" if key in ("rows", "coverage") else "one classification tree, data and target"
        )
        raise InputError(f"{option} needs the {key} of each rule, which takes {needs}.")
