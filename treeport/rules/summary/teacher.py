"""The teacher that a summary imitates: a model, or the change between two models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.errors import InputError
from treeport.ir import Feature, Forest, Input, Origin, Program, Rows, Scorer
from treeport.ir.target import Outcome
from treeport.rules.answers import Answered
from treeport.rules.programs import Outline, used_features


@dataclass(frozen=True, eq=False)
class Teacher:
    """As in distillation: it labels the rows to which the summary is then fitted."""

    features: tuple[Feature, ...]
    targets: tuple[Outcome, ...]
    answer: Callable[[Rows], Answered]
    forests: Sequence[Forest]
    """Their splits suggest conditions on the columns of the same names."""
    used: tuple[int, ...]
    """The features that the answers depend on."""
    is_smooth: bool
    """The answers also change between the thresholds of those splits."""
    has_feature_names: bool
    origin: Origin
    outline: Outline | None = None
    """For a program, whose computed columns a summary may test too."""

    @staticmethod
    def of(model: Scorer) -> "Teacher":
        outline = Outline(model) if isinstance(model, Program) else None
        return Teacher(
            model.features,
            tuple(Outcome(target.classes, target.name) for target in model.targets),
            lambda rows: Answered.by(model, rows),
            model.forests if outline is None else outline.forests,
            tuple(used_features(model)),
            outline is not None or any(tree.linear for tree in model.forests[0].trees),
            model.has_feature_names,
            model.origin,
            outline,
        )

    @property
    def is_classifier(self) -> bool:
        return self.targets[0].classes is not None

    @property
    def columns(self) -> tuple[Feature, ...]:
        """What a summary's conditions may test: the features, then any computed columns."""
        plain = (replace(f, is_date=False, text_format=None) for f in self.features)
        return (*plain, *(self.outline.computed.values() if self.outline else ()))

    def ask(self, rows: Rows) -> tuple[Ints, Answered]:
        """The positions of the rows that get an answer, and those answers."""
        answered = self.answer(rows)
        if np.isinf(answered.outputs).any():
            raise InputError(
                "The model predicts an infinite value for some rows, which no rule can summarise. "
                "Leave out the rows that hold infinite or huge numbers."
            )
        numbers = np.hstack([answered.values, answered.outputs])
        positions = np.flatnonzero(~np.isnan(numbers).any(axis=1))
        return positions, answered.take(positions)

    def encode(self, rows: Rows) -> Floats:
        """A column of numbers or codes for each of `columns`."""
        pairs = zip(self.features, rows.columns, strict=True)
        columns = [feature.encode(column) for feature, column in pairs]
        if self.outline and self.outline.computed:
            columns += list(self.outline.program.evaluate(rows, list(self.outline.computed)).T)
        return np.array(columns).T

    def scorer_for(self, forest: Forest) -> Scorer:
        """A forest over `columns`, as a model that takes just the features."""
        count = len(self.features)
        is_plain = not any(feature.needs_program for feature in self.features)
        if self.outline is None or (is_plain and max(forest.used_columns, default=0) < count):
            return replace(forest, features=self.features)
        return self.outline.with_forest(forest, [*map(Input, range(count)), *self.outline.computed])
