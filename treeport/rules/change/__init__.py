"""What changed between two models on the same rows, and a few rules that say where."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.errors import InputError
from treeport.ir import Aggregation, Forest, Program, Rows, Scorer, Target, TreeDraft, Value
from treeport.ir.output_options import BAND, SCORE
from treeport.ir.predictor import Router
from treeport.passes.outputs import without_outputs
from treeport.rules.answers import Answered
from treeport.rules.change.inputs import InputChanges
from treeport.rules.change.joint import CHANGED, ORIGIN, change_program, joint_inputs
from treeport.rules.change.moves import Bands, Moves, Shift, default_tolerance
from treeport.rules.findings import Findings, findings_of
from treeport.rules.labelled import class_indices, label_column, true_values
from treeport.rules.programs import Outline
from treeport.rules.risk import rarer_class
from treeport.rules.summary import MIN_ROWS, Teacher, summarise
from treeport.tables.table import Column


def joint_classes(
    old: Sequence[Value], new: Sequence[Value]
) -> tuple[tuple[Value, ...], list[int]]:
    """The union of both models' classes, and the position of each new class in it."""
    matches = class_indices(tuple(old), label_column(new))
    if all(match is None for match in matches):
        raise InputError(
            f"The models have no class in common: the old one answers {', '.join(map(str, old))}, "
            f"and the new one {', '.join(map(str, new))}. If they mean the same, name them alike, "
            "with convert(model, class_names=[...]) (--class-names)."
        )
    classes, places = list(old), []
    for label, match in zip(new, matches, strict=True):
        places.append(len(classes) if match is None else int(match))
        classes += [label] * (match is None)
    return tuple(classes), places


class ModelComparison:
    """The figures and rules behind `compare`. `exporters/rules/change_brief.py` prints them."""

    def __init__(
        self,
        models: Sequence[Scorer],
        rows: Sequence[Rows],
        outcomes: Column | None,
        *,
        positive: int | None,
        tolerance: float | None,
        max_rules: int,
    ) -> None:
        """`models` are the old one and the new, and `rows` one table as each of them reads it."""
        self._scored, self._own_rows, self._max_rules = models, rows, max_rules
        self.old, self.new = map(without_outputs, models)
        self._features, self._rows = joint_inputs((self.old, self.new), rows)
        self.row_count, self.inputs = len(self._rows), InputChanges.between(self.old, self.new)
        self._answers = list(map(Answered.by, (self.old, self.new), rows))
        self.moves = [self._moves(k, outcomes, tolerance) for k in range(len(self.old.targets))]
        """One entry per target."""
        self.is_changed: Bools = np.logical_or.reduce([moves.is_changed for moves in self.moves])
        self.target_names = [
            old.name or new.name or (outcomes.name if outcomes else None)
            for old, new in zip(self.old.targets, self.new.targets, strict=True)
        ]
        self._positive = positive

    def _moves(self, position: int, outcomes: Column | None, tolerance: float | None) -> Moves:
        old, new = (answered.values[:, position] for answered in self._answers)
        before, after = (
            answered.outputs[:, model.output_slices[position]]
            for answered, model in zip(self._answers, (self.old, self.new), strict=True)
        )
        if (own := self.old.targets[position].classes) is None:
            truth = true_values(None, outcomes) if outcomes else None
            tolerance = default_tolerance(old) if tolerance is None else tolerance
            return Moves(None, (), old, new, before, after, truth, tolerance)
        classes, places = joint_classes(own, self.new.targets[position].classes or ())
        old_scores, new_scores = np.zeros((2, self.row_count, len(classes)))
        old_scores[:, : len(own)], new_scores[:, places] = before, after
        new = np.array([*places, np.nan])[np.nan_to_num(new, nan=-1).astype(np.intp)]
        truth = true_values(classes, outcomes) if outcomes else None
        return Moves(classes, places, old, new, old_scores, new_scores, truth)

    @property
    def has_any_difference(self) -> bool:
        return bool(self.is_changed.any()) or any(moves.has_other_scores for moves in self.moves)

    def positive_column(self, position: int) -> int | None:
        """The column of a target's scores that holds the positive class, or its only value."""
        moves = self.moves[position]
        if moves.classes is None:
            return 0
        options = (m.output_options for m in self._scored if isinstance(m, Program))
        chosen = (self._positive, next((own.positive for own in options if own), None))
        if (positive := next((k for k in chosen if k is not None), None)) is not None:
            return positive
        rarer = rarer_class(np.nansum(moves.old_scores, axis=0))
        return rarer if rarer is not None else 1 if len(moves.classes) == 2 else None

    def bands(self, position: int) -> Bands | None:
        """Movement between bands. The models' own bands are used if their names agree."""
        if (places := self._extra(BAND)) is not None:
            before, after = (m.output_options.bands for m in self._scored)  # type: ignore[attr-defined]
            labels = [label for label, _ in before]
            if labels == [label for label, _ in after]:
                return Bands.of(places[0], places[1], (), labels)
        moves, column = self.moves[position], self.positive_column(position)
        if column is None:
            return None
        return Bands.by_quantiles(moves.old_scores[:, column], moves.new_scores[:, column])

    @property
    def points(self) -> Shift | None:
        """The shift in scorecard points, if both models give points."""
        scores = self._extra(SCORE)
        return None if scores is None else Shift.of(*scores)

    def _extra(self, name: str) -> list[Floats] | None:
        programs = [m for m in self._scored if isinstance(m, Program) and name in m.named_outputs]
        columns = [
            program.evaluate(rows, [program.named_outputs[name].value])[:, 0]
            for program, rows in zip(programs, self._own_rows, strict=False)
            if len(programs) == 2
        ]
        return columns or None

    @cached_property
    def findings(self) -> Findings:
        """Rules that predict True where the answer changes."""
        teacher = Teacher.of(change_program((self.old, self.new), self._features, self.moves))
        if 0 < self.is_changed.sum() < self.row_count >= MIN_ROWS:
            model, summarised = summarise(teacher, self._rows, self._max_rules, is_brief=True)
        else:
            model, summarised = teacher.scorer_for(self._one_rule(teacher)), None
        findings = findings_of(model, self._rows, Column(CHANGED, self.is_changed))
        assert isinstance(findings, Findings)
        return replace(findings, summarised=summarised, positive=1)

    def _one_rule(self, teacher: Teacher) -> Forest:
        share = float(self.is_changed.mean())
        return Forest(
            teacher.columns,
            (TreeDraft().finish(value=np.array([[1 - share, share]])),),
            (Target((False, True), 2, name=CHANGED),),
            aggregation=Aggregation.FIRST_MATCH,
            has_feature_names=teacher.has_feature_names,
            origin=ORIGIN,
        )

    @cached_property
    def rule_of_row(self) -> Ints:
        """The position of the first rule that each row meets."""
        forest, scorer = self.findings.model, self.findings.scorer
        rows = Outline(scorer).rows_of(0, self._rows) if isinstance(scorer, Program) else self._rows
        router = Router(forest.columns, forest.encode(rows))
        meets = [~np.isnan(router.values(tree)[:, 0]) for tree in forest.trees]
        return np.asarray(np.argmax(meets, axis=0))
