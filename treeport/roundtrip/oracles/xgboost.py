"""XGBoost's own `predict`."""

import math
from functools import partial
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Answers, Link, LinkKind, Model, Rows, floats
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.boosters import class_lists, code_matrix, from_outputs

# XGBoost refuses an unseen name in a frame, or before 3.3 mistakes it for another. So categories
# go in as codes, and an unseen one as the highest code that it takes.
_UNSEEN_CODE = 2**24 - 1


def oracle(original: Any, model: Model) -> Oracle:
    import xgboost  # The original's own package, so it is loaded already.

    has_labels = isinstance(original, xgboost.XGBClassifier)
    if isinstance(original, xgboost.Booster):
        predict = partial(_booster_predict, original, _missing_value(model))
    else:
        predict = partial(original.predict, validate_features=False)
    # Where the trees split the codes as numbers, an unseen name has no code but NaN.
    kinds = (
        original if isinstance(original, xgboost.Booster) else original.get_booster()
    ).feature_types
    unseen = [_UNSEEN_CODE if kind == "c" else math.nan for kind in kinds or ()]

    def answer(rows: Rows) -> Answers:
        matrix = code_matrix(rows, model.features, unseen)
        predicted = np.asarray(predict(matrix))
        if has_labels:
            return _classifier_answers(
                predicted, original.predict_proba(matrix, validate_features=False), model
            )
        if model.targets[0].link.kind is LinkKind.SOFTMAX and predicted.ndim == 1:
            # multi:softmax gives only labels, so its probabilities come from its margins.
            margins = np.asarray(predict(matrix, output_margin=True), dtype=np.float64)
            return Answers(Link(LinkKind.SOFTMAX).apply(margins), (predicted.astype(np.int64),))
        return from_outputs(predicted, model)

    return Oracle(f"XGBoost {xgboost.__version__}", answer, classes=class_lists(model))


def _booster_predict(
    booster: Any, missing: float, matrix: Floats, output_margin: bool = False
) -> Any:
    # Unlike a DMatrix, this takes infinities.
    kind = "margin" if output_margin else "value"
    return booster.inplace_predict(
        matrix, predict_type=kind, missing=missing, validate_features=False
    )


def _missing_value(model: Model) -> float:
    """A Booster does not know it: each caller states it."""
    ranges = (feature.missing_range for feature in model.features if feature.missing_range)
    return float(floats.round32(next(ranges, (math.nan,))[0])) + 0.0


def _classifier_answers(labels: Any, probabilities: Any, model: Model) -> Answers:
    if len(model.targets) > 1:
        # For several labels, predict_proba gives only the probability of each being present.
        return Answers(from_outputs(probabilities, model).outputs, tuple(labels.astype(np.int64).T))
    if labels.ndim == 2:
        # multi:softprob on two classes gives a row of flags.
        labels = labels.argmax(axis=1)
    return Answers(np.asarray(probabilities, dtype=np.float64), (labels.astype(np.int64),))
