"""What `max_trees` and `leaf_bits` cost, measured on the caller's rows or on probe rows."""

from functools import cached_property

import numpy as np

from treeport.arrays import Floats
from treeport.errors import InputError
from treeport.exporters.c.options import COptions
from treeport.ir import Answers, Rows, Scorer
from treeport.roundtrip.probes import probe_rows
from treeport.rules.labelled import class_indices, label_column, labelled, true_values

MAX_PROBES = 5_000


class Losses:
    def __init__(self, whole: Scorer, options: COptions) -> None:
        self.whole, self._options = whole, options
        self._inputs, self._truths = options.data, list[Floats]()
        if options.target is None:
            return
        if options.data is None:
            raise InputError("target is compared with the model's answers on data. Pass data too.")
        self._inputs, columns = labelled(options.data, options.target)
        if len(columns) != len(whole.targets):
            raise InputError(
                f"target has {len(columns)} columns, but the model predicts {len(whole.targets)}."
            )
        pairs = zip(whole.targets, columns, strict=True)
        self._truths = [true_values(target.classes, column) for target, column in pairs]

    @cached_property
    def _rows(self) -> Rows:
        if self._inputs is None:
            return probe_rows(self.whole, self._options.input_type, MAX_PROBES).rows
        rows = self.whole.read(self._inputs)
        if not len(rows):
            raise InputError("data has no rows to measure the loss on. Pass some, or leave it out.")
        return rows

    @cached_property
    def _before(self) -> Answers:
        return self.whole.answer(self._rows)

    def of(self, reduced: Scorer) -> str:
        """How the reduced model's answers differ from the whole one's, as a sentence or two."""
        before, after = self._before, reduced.answer(self._rows)
        assert before.outputs is not None
        assert after.outputs is not None
        changes = np.abs(after.outputs - before.outputs).max(axis=1)
        moved = f"by {np.nanmean(changes):.2g} on average and {np.nanmax(changes):.2g} at most"
        are_probes = self._inputs is None
        rows = (
            "probe rows (pass data to measure on real ones)" if are_probes else "rows of your data"
        )
        if before.labels is None or after.labels is None:
            change = f"predictions move {moved}"
        else:
            changed = np.any([a != b for a, b in zip(after.labels, before.labels, strict=True)], 0)
            change = (
                f"{changed.sum():,} labels change ({changed.mean():.2%}), "
                f"and probabilities move {moved}"
            )
        sentence = f"On {len(self._rows):,} {rows}, {change}."
        if not self._truths:
            return sentence
        measure = "Accuracy" if self.whole.is_classifier else "The root mean squared error"
        return f"{sentence} {measure} goes from {self._quality(before)} to {self._quality(after)}."

    def _quality(self, answers: Answers) -> str:
        truth = np.column_stack(self._truths)
        is_known = ~np.isnan(truth)
        if answers.labels is None:
            assert answers.outputs is not None
            return f"{np.sqrt(np.mean((answers.outputs - truth)[is_known] ** 2)):.4g}"
        pairs = zip(self.whole.targets, answers.labels, strict=True)
        found = [class_indices(t.classes or (), label_column(labels)) for t, labels in pairs]
        return f"{(truth == np.array(found, dtype=np.float64).T)[is_known].mean():.2%}"
