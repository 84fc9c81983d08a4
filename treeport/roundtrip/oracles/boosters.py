"""Convert probe rows to the boosting libraries' inputs, and their outputs to `Answers`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treeport import extras
from treeport.arrays import Floats
from treeport.ir import UNSEEN, Answers, Feature, Forest, Rows


def code_matrix(rows: Rows, features: Sequence[Feature], unseen: Sequence[float] = ()) -> Floats:
    """Numbers as they are, and each named category as its position.

    `unseen` has, for each feature, what stands for an unseen name. By default that is NaN.
    """
    matrix = np.empty((len(rows), len(features)))
    for position, (feature, column) in enumerate(zip(features, rows.columns, strict=True)):
        if feature.is_named:
            codes = feature.encode(column)
            matrix[:, position] = np.where(
                codes == UNSEEN, unseen[position] if unseen else np.nan, codes
            )
        else:
            matrix[:, position] = column
    return matrix


def category_frame(rows: Rows, features: Sequence[Feature], names: Sequence[Any]) -> Any:
    """A frame whose categories are just the values present, so that the library must recode."""
    pandas = extras.require("pandas", "Comparing categories by name")
    typed = rows.values(features)
    return pandas.DataFrame(
        {
            name: pandas.Categorical(values) if feature.is_named else column
            for name, feature, column, values in zip(
                names, features, rows.columns, typed, strict=True
            )
        }
    )


def from_outputs(predicted: ArrayLike, model: Forest) -> Answers:
    """For a Booster, which gives no labels: the likeliest class, as its wrappers choose it."""
    outputs = np.asarray(predicted, dtype=np.float64)
    outputs = outputs.reshape(len(outputs), -1)
    if not model.is_classifier:
        return Answers(outputs)
    if model.targets[0].is_single_score_binary:
        outputs = np.stack([1 - outputs, outputs], axis=2).reshape(len(outputs), -1)
    return Answers(outputs, tuple(outputs[:, span].argmax(axis=1) for span in model.output_slices))


def class_lists(model: Forest) -> tuple[tuple[object, ...], ...] | None:
    """The labels that `from_outputs` gives."""
    if not model.is_classifier:
        return None
    return tuple(tuple(range(target.output_count)) for target in model.targets)
