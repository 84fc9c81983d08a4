"""A `Contribute` step as the one table of numbers that `templates/languages/shap.j2` reads."""

import numpy as np

from treeport.arrays import Floats
from treeport.exporters.shap_pieces import pieces_of
from treeport.ir import Contribute

_WORK_PER_SPLIT = 6


def shap_table(step: Contribute) -> tuple[Floats, int]:
    """The table, and how many slots of working memory follow the step's columns and results."""
    pieces = pieces_of(step)
    splits, words = pieces.with_bit_sets()
    # Sixteen bits at a time, which every language's plain integer holds.
    bits = words.astype("<u8").view("<u2")
    head = [len(step.reads), len(step.names), 3 + len(bits)]
    above, side = np.divmod(splits["earlier"], 2)
    records = np.column_stack(
        [
            *(splits[name] for name in ("column", "threshold", "missing")),
            np.where(splits["set"] < 0, -1, len(head) + 4 * splits["set"]),
            np.where(above < 0, -1, _WORK_PER_SPLIT * above + side),
            *(splits[name] for name in ("share", "passed", "player")),
            _WORK_PER_SPLIT * splits["child"],
            splits["value"],
        ]
    )
    points = np.column_stack([pieces.points, pieces.weights])
    parts = [np.array(head), bits]
    for first, count, first_point, point_count in pieces.spans.tolist():
        own = points[first_point : first_point + point_count], records[first : first + count]
        parts += [np.array([point_count, count]), *(array.ravel() for array in own)]
    return np.concatenate(parts, dtype=np.float64), _WORK_PER_SPLIT * pieces.most_splits
