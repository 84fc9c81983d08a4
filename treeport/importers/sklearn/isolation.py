"""IsolationForest, as a classifier of outliers (-1) and inliers (1).

The first output is the anomaly score, `-score_samples(X)`, and the second is one minus that.
"""

import math
from typing import Any

from treeport.importers.bisection import first_float
from treeport.importers.options import ImportOptions
from treeport.importers.sklearn.estimators import make_model, sklearn
from treeport.importers.sklearn.trees import members, read_tree
from treeport.ir import Aggregation, Cut, Forest, Link, LinkKind, Target


def isolation_forest(estimator: Any, options: ImportOptions) -> Forest:
    is_subsampled = estimator._max_features != estimator.n_features_in_
    trees = [
        read_tree(member, depths + rest - 1.0, columns=columns if is_subsampled else None)
        for member, columns, depths, rest in zip(
            members(estimator),
            estimator.estimators_features_,
            estimator._decision_path_lengths,
            estimator._average_path_length_per_tree,
            strict=True,
        )
    ]
    [usual_path] = sklearn("ensemble._iforest")._average_path_length([estimator._max_samples])
    inliers_from = first_float(lambda z: -(2**-z) - estimator.offset_ >= 0)
    link = Link(LinkKind.EXP, scale=-math.log(2), factor=-1, offset=1)
    return make_model(
        estimator,
        options,
        trees=trees,
        targets=[Target((-1, 1), 1, link, Cut(inliers_from, inclusive=True))],
        aggregation=Aggregation.MEAN,
        # Trees grown on one row have no path, and the library then takes the ratio as 1.
        base_scores=(0.0 if usual_path else 1.0,),
        divisor=len(trees) * usual_path or 1.0,
    )
