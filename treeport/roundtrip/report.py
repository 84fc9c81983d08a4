"""What `verify` found."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.arrays import Bools
from treeport.errors import InputError
from treeport.files import PathLike, write_files
from treeport.ir import Answers, Rows, Scorer
from treeport.roundtrip.checked import Checked

_EXAMPLES_SHOWN = 3


@dataclass(frozen=True)
class Mismatch:
    row: dict[str, Any]
    expected: dict[str, Any]
    """The source's "prediction", and its "probabilities" if they were compared."""
    actual: dict[str, Any]


def example_rows(rows: Rows, is_wrong: Bools) -> list[int]:
    """The first few wrong rows. Probes can repeat, and a repeat would show nothing new."""
    first: dict[str, int] = {}
    for row in np.flatnonzero(is_wrong).tolist():
        first.setdefault(repr([column[row] for column in rows.columns]), row)
        if len(first) == _EXAMPLES_SHOWN:
            break
    return list(first.values())


def mismatch_at(
    model: Scorer, rows: Rows, expected: Answers, actual: Answers, row: int
) -> Mismatch:
    values = [column[0] for column in rows.take(slice(row, row + 1)).values(model.features)]
    inputs = dict(zip(model.feature_names, values, strict=True))
    return Mismatch(inputs, _answer_at(expected, row), _answer_at(actual, row))


def _answer_at(answers: Answers, row: int) -> dict[str, Any]:
    answer = {"prediction": np.asarray(answers.predictions()[row]).tolist()}
    if answers.labels is not None and answers.outputs is not None:
        answer["probabilities"] = answers.outputs[row].tolist()
    return answer


@dataclass(frozen=True, repr=False)
class Report:
    """True if the export answered as its source did on every row. Print it for the details."""

    target: str
    engine: str
    compared_with: str
    rows: int
    """How many rows were run: the probes and the user's own."""
    mismatches: int
    """How many of them got a different answer."""
    near_ties: int
    """Rows whose label differs only because its top two scores are within the tolerance."""
    max_error: float
    """The largest absolute difference in a probability or a predicted value."""
    tolerance: float
    leaves_covered: int
    leaves: int
    """The model's leaves, except those proved unreachable."""
    sampled: bool
    examples: tuple[Mismatch, ...] = ()
    """The first few mismatches."""
    notes: tuple[str, ...] = ()
    measurements: dict[str, float] = field(default_factory=dict)
    near_thresholds: int = 0
    """Rows that differ only because a computed value is within rounding of a split's threshold."""
    _checked: Checked | None = field(default=None, compare=False)

    @property
    def ok(self) -> bool:
        return self.mismatches == 0

    @property
    def leaf_coverage(self) -> float:
        """The share of the reachable leaves that some row reached, from 0 to 1."""
        return self.leaves_covered / self.leaves if self.leaves else 1.0

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(replace(self, _checked=None))
        del fields["_checked"]
        return {"ok": self.ok, "leaf_coverage": self.leaf_coverage, **fields}

    def save(self, path: PathLike, *, language: str = "en", title: str | None = None) -> None:
        """Write one page of evidence for a reviewer to sign, as .html, .md, .txt or .json."""
        # Imported late: few runs need the page.
        from treeport.roundtrip.evidence import evidence_text

        if self._checked is None:
            raise InputError("This report does not say what was checked. Run verify again.")
        text = evidence_text(self, self._checked, Path(path), language, title)
        write_files({Path(path): text.encode()})

    def __str__(self) -> str:
        subject = f"the {self.target} export, run on {self.engine},"
        lines = [
            f"OK: {subject} matches {self.compared_with} on all {self.rows:,} rows."
            if self.ok
            else f"MISMATCH: {subject} differs from {self.compared_with} "
            f"on {self.mismatches:,} of {self.rows:,} rows.",
            f"Leaves covered: {self.leaves_covered:,} of {self.leaves:,}. "
            f"Largest error: {self.max_error:.2g} (tolerance {self.tolerance:.2g}).",
        ]
        if self.near_ties:
            lines.append(
                f"Near ties: on {self.near_ties:,} rows the label differs, "
                "but the top two scores are within the tolerance."
            )
        if self.near_thresholds:
            lines.append(
                f"Near thresholds: on {self.near_thresholds:,} rows the answer differs, but a "
                "value whose last bits depend on the machine is within rounding of a threshold."
            )
        if self.sampled:
            lines.append("Sampled: there are too many splits to probe them all on this engine.")
        lines += self.notes
        for example in self.examples:
            lines += ["", f"row:    {example.row}"]
            lines += [f"source: {example.expected}", f"export: {example.actual}"]
        return "\n".join(lines)

    __repr__ = __str__
