"""A model's rules with their evidence, and their overall performance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from treeport import passes
from treeport.ir import Forest, Origin, Program, Role, Rows, Scorer, Value
from treeport.ir.file import fingerprint
from treeport.ir.renaming import with_classes, with_fields
from treeport.learn.performance import ClassScores, Performance
from treeport.rules.evidence import (
    Tallies,
    are_training_rows,
    data_tallies,
    performance_on,
    tallied_performance,
    training_tallies,
)
from treeport.rules.programs import Outline
from treeport.rules.rule import RuleIndex, index_rules
from treeport.rules.thresholds import Thresholds
from treeport.tables.table import Column

SUMMARY, SEGMENTS = "rule summary", "risk segments"
"""The `Origin.estimator` of a summary of a model's answers, or of its probability."""


class Summarised(NamedTuple):
    """The model that a summary imitates, and how closely it does."""

    origin: Origin
    fidelity: float
    held_out_rows: int
    agreement: ClassScores | None = None
    """Scores on the held-out rows, with the model's labels taken as the truth."""
    fingerprint: str = ""
    """That model's fingerprint. Empty for the change between two models."""


class Measured(NamedTuple):
    """How often the answers are right, and on which rows."""

    basis: Literal["cross_validated", "training", "data"]
    scores: Performance
    folds: int = 0


@dataclass(frozen=True, eq=False)
class Findings:
    """Everything that printed rules need from the data. It keeps none of the rows."""

    model: Forest
    """Simplified: each leaf that a row can reach is a rule."""
    thresholds: Thresholds
    tallies: Tallies | None
    columns_with_gaps: frozenset[int] | None
    """The features with a missing value in the data. None without data."""
    summarised: Summarised | None = None
    fingerprint: str = ""
    """The fingerprint of the model before it was simplified, as its other exports show it."""
    measured: tuple[Measured, ...] = ()
    """The most trustworthy first."""
    positive: int | None = None
    """The class that the user is looking for."""
    ranges: Mapping[int, tuple[float, float]] | None = None
    """By numeric input: its lowest and highest value in the data."""
    program: Program | None = None
    """The program that computes some of the model's features from the user's columns, if any."""
    points: Forest | None = None
    """For a scorecard: the forest that gives its scaled score."""

    @staticmethod
    def of(model: Forest, rows: Rows | None, outcomes: Column | None) -> "Findings":
        model, digits = passes.simplify(model), fingerprint(model)
        if rows is None:
            return Findings(
                model, Thresholds.short(model), None, None, None, digits
            )._with_training_counts()
        model = named_after(model, outcomes)
        pairs = enumerate(zip(model.features, rows.columns, strict=True))
        gaps = (
            k
            for k, (f, column) in pairs
            if f.is_missing(f.encode(column) if f.is_text else column).any()
        )
        return Findings(
            model,
            Thresholds.short(model, rows),
            tallies := data_tallies(model, rows, outcomes),
            frozenset(gaps),
            fingerprint=digits,
            measured=measured_on(model, rows, outcomes, are_training_rows(model, tallies)),
            ranges=_ranges(model, rows),
        )

    @staticmethod
    def of_training(model: Forest, rows: Rows) -> "Findings":
        """Findings for a model's own training rows, with the learner's weighted counts."""
        return Findings.of(model, rows, None)._with_training_counts()

    def _with_training_counts(self) -> "Findings":
        tallies = training_tallies(self.model)
        scores = None if tallies is None else tallied_performance(self.model, tallies)
        measured = () if scores is None else (Measured("training", scores),)
        return replace(self, tallies=tallies, measured=measured)

    @property
    def scorer(self) -> Scorer:
        return self.program or self.model

    @cached_property
    def index(self) -> RuleIndex:
        return index_rules(self.model)

    @property
    def rule_count(self) -> int:
        return len(self.index.leaves)


@dataclass(frozen=True, eq=False)
class ProgramFindings:
    """`Findings` for a program that computes its answer from several forests' scores."""

    scorer: Program
    members: tuple[Findings, ...]
    """One for each run, from `Outline.member`."""
    fingerprint: str
    measured: tuple[Measured, ...] = ()
    positive: int | None = None
    ranges: Mapping[int, tuple[float, float]] | None = None
    summarised: None = None

    @property
    def rule_count(self) -> int:
        return sum(member.rule_count for member in self.members)


AnyFindings: TypeAlias = Findings | ProgramFindings
_Model = TypeVar("_Model", Forest, Program)


def _ranges(model: Scorer, rows: Rows | None) -> dict[int, tuple[float, float]]:
    ranges = {}
    for index, column in enumerate(rows.columns if rows else ()):
        if not (feature := model.features[index]).is_named:
            seen = column[np.isfinite(column) & ~feature.is_missing(column)]
            if len(seen):
                ranges[index] = (float(seen.min()), float(seen.max()))
    return ranges


def named_after(model: _Model, outcomes: Column | None) -> _Model:
    """Name the model's target after the outcomes' column, if it has no name."""
    if not (outcomes and outcomes.name) or model.targets[1:] or model.targets[0].name:
        return model
    if isinstance(model, Forest):
        return with_fields(model, targets=(replace(model.targets[0], name=outcomes.name),))
    outputs = (
        replace(output, name=outcomes.name) if output.role is Role.PREDICTION else output
        for output in model.outputs
    )
    return replace(model, outputs=tuple(outputs))


def findings_of(model: Scorer, rows: Rows | None, outcomes: Column | None) -> AnyFindings:
    if isinstance(model, Forest):
        return Findings.of(model, rows, outcomes)
    assert isinstance(model, Program)
    # A program's fingerprint depends on the name of its target, so it is taken before naming.
    digits = fingerprint(model)
    outline = Outline(model := named_after(model, outcomes))

    def rows_of(position: int) -> Rows | None:
        return None if rows is None else outline.rows_of(position, rows)

    if (forest := outline.only_forest) is not None:
        return replace(
            Findings.of(forest, rows_of(0), outcomes),
            program=model,
            fingerprint=digits,
            ranges=_ranges(model, rows),
        )
    members = (Findings.of(outline.member(k), rows_of(k), None) for k in range(len(model.runs)))
    measured = () if rows is None else measured_on(model, rows, outcomes, False)
    return ProgramFindings(model, tuple(members), digits, measured, ranges=_ranges(model, rows))


def renamed(findings: AnyFindings, classes: Sequence[Value]) -> AnyFindings:
    """The findings with other names for the classes of their one target."""
    if isinstance(findings, ProgramFindings):
        return replace(findings, scorer=with_classes(findings.scorer, [classes]))
    program = findings.program and with_classes(findings.program, [classes])
    return replace(findings, model=with_classes(findings.model, [classes]), program=program)


def measured_on(
    model: Scorer, rows: Rows, outcomes: Column | None, is_training: bool
) -> tuple[Measured, ...]:
    if outcomes is None or len(model.targets) > 1:
        return ()
    scores = performance_on(model, rows, outcomes)
    return () if scores is None else (Measured("training" if is_training else "data", scores),)
