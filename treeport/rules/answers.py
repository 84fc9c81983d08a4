"""Any model's answers as plain numbers."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.ir import Rows, Scorer, Value


@dataclass(frozen=True, eq=False)
class Answered:
    """Both arrays have a row for each input row."""

    outputs: Floats
    """The probabilities, or a regression's values."""
    values: Floats
    """For each target, the class index or the value. NaN where the model gives no answer."""

    @staticmethod
    def by(model: Scorer, rows: Rows) -> "Answered":
        answers = model.answer(rows)
        outputs = np.asarray(answers.outputs)
        if answers.labels is None:
            return Answered(outputs, outputs)
        pairs = zip(answers.labels, model.targets, strict=True)
        indices = [label_indices(labels, target.classes or ()) for labels, target in pairs]
        return Answered(outputs, np.column_stack(indices))

    @property
    def classes(self) -> Ints:
        """The class indices. Only for a classifier that answers every row."""
        return self.values.astype(np.intp)

    def take(self, which: Array) -> "Answered":
        return Answered(self.outputs[which], self.values[which])


def label_indices(labels: Array, classes: tuple[Value, ...]) -> Floats:
    index = {label: position for position, label in enumerate(classes)}
    return np.array([index.get(label, np.nan) for label in labels.tolist()], dtype=np.float64)
