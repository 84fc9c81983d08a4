"""XGBoost's own `predict`."""

import math
from functools import partial
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.ir import Answers, Forest, Link, LinkKind, Rows, floats
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.boosters import class_lists, code_matrix, from_outputs
from treeport.roundtrip.oracles.user_tables import model_columns, require_categories

# XGBoost refuses an unseen name in a frame, or before 3.3 mistakes it for another. So categories
# go in as codes, and an unseen one as the highest code that it takes.
_UNSEEN_CODE = 2**24 - 1


def oracle(original: Any, model: Forest) -> Oracle:
    import xgboost  # Already loaded, since the source comes from it.

    has_labels = isinstance(original, xgboost.XGBClassifier)
    if isinstance(original, xgboost.Booster):
        booster, is_sparse = original, False
        predict = partial(_booster_predict, original, _missing_value(model))
    else:
        booster = original.get_booster()
        predict = partial(original.predict, validate_features=False)
        # If the estimator itself has no `missing`, missing=0 means that it is fed sparse rows.
        is_sparse = _missing_value(model) == 0 and (
            original.missing is None or math.isnan(original.missing)
        )
    # Where the trees split the codes as numbers, an unseen name has no code but NaN.
    unseen = [_UNSEEN_CODE if kind == "c" else math.nan for kind in booster.feature_types or ()]

    def answer(rows: Rows) -> Answers:
        matrix = code_matrix(rows, model.features, unseen)
        return answer_table(_without_zeros(matrix) if is_sparse else matrix)

    def answer_as_given(table: Any) -> Answers:
        table = model_columns(table, model.feature_names)
        require_categories(table, model.features)
        return answer_table(table)

    def answer_table(matrix: Any) -> Answers:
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

    name = f"XGBoost {xgboost.__version__}" + " (fed a sparse matrix)" * is_sparse
    return Oracle(name, answer, None, class_lists(model), answer_as_given)


def _without_zeros(matrix: Floats) -> Any:
    from scipy import sparse  # It comes with XGBoost.

    return sparse.csr_matrix(matrix.astype(np.float32))


def _booster_predict(
    booster: Any, missing: float, matrix: Floats, output_margin: bool = False
) -> Any:
    # Unlike a DMatrix, this takes infinities.
    kind = "margin" if output_margin else "value"
    return booster.inplace_predict(
        matrix, predict_type=kind, missing=missing, validate_features=False
    )


def _missing_value(model: Forest) -> float:
    """The value that counts as missing. A Booster does not store it, so it comes from the model."""
    ranges = (feature.missing_range for feature in model.features if feature.missing_range)
    return float(floats.round32(next(ranges, (math.nan,))[0])) + 0.0


def _classifier_answers(labels: Any, probabilities: Any, model: Forest) -> Answers:
    if len(model.targets) > 1:
        # For several labels, predict_proba gives only the probability of each being present.
        return Answers(from_outputs(probabilities, model).outputs, tuple(labels.astype(np.int64).T))
    if labels.ndim == 2:
        # multi:softprob on two classes gives a row of flags.
        labels = labels.argmax(axis=1)
    return Answers(np.asarray(probabilities, dtype=np.float64), (labels.astype(np.int64),))
