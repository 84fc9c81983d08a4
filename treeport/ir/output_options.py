"""The arguments of `with_outputs`.

Files and headers store them, so `verify` can repeat the call.
"""

import math
from collections.abc import Mapping, Sized
from dataclasses import asdict, dataclass
from typing import Any

from treeport.ir.contribute import Method
from treeport.ir.frozen import Frozen, check

RAW_SCORE, BASELINE, SCORE, BAND = "raw_score", "baseline", "score", "band"
CONTRIBUTION, REASON = "contrib_{}", "reason_{}"


@dataclass(frozen=True)
class OutputOptions(Frozen):
    positive: int | None = None
    """The position of the class of interest. None for a regression."""
    raw: bool = False
    contributions: bool = False
    reasons: int = 0
    method: Method = Method.SHAP
    reason_codes: tuple[tuple[str, str], ...] = ()
    """Pairs of a feature and its text."""
    points: tuple[float, ...] = ()
    """The base, the odds and the points to double the odds, or nothing."""
    bands: tuple[tuple[str, float], ...] = ()
    """Pairs of a label and its upper bound."""
    has_background: bool = False
    """Whether the user's background rows replaced the training counts."""

    def __post_init__(self) -> None:
        self._set("method", Method(self.method))
        self._set("reason_codes", tuple((str(name), str(text)) for name, text in self.reason_codes))
        self._set("points", tuple(map(float, self.points)))
        self._set("bands", tuple((str(label), float(bound)) for label, bound in self.bands))
        check(
            type(self.reasons) is int
            and (self.positive is None or type(self.positive) is int)
            and len(self.points) in (0, 3),
            "the options of its extra outputs are damaged",
        )

    def fits(self, classes: Sized | None) -> bool:
        if classes is None:
            return self.positive is None and not self.points
        return self.positive in range(len(classes))

    @property
    def reason_names(self) -> list[str]:
        return [REASON.format(rank) for rank in range(1, self.reasons + 1)]

    def as_json(self) -> dict[str, Any]:
        """The options that differ from their defaults. An infinity is written as a string."""
        bands = tuple((label, b if math.isfinite(b) else str(b)) for label, b in self.bands)
        defaults = asdict(OutputOptions())
        given = asdict(self) | {"bands": bands}
        return {name: value for name, value in given.items() if value != defaults[name]}

    @staticmethod
    def from_json(entry: Mapping[str, Any] | None) -> "OutputOptions | None":
        return None if entry is None else OutputOptions(**entry)
