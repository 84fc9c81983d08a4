"""Target statistics (CTRs): numbers that CatBoost looks up by a category, or a combination."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.importers.catboost.document import MEAN_STATISTICS, Document
from treeport.importers.documents import Fields, not_understood
from treeport.ir.frozen import check, invalid

_EMPTY_KEY = 2**64 - 1
_CLASS_COUNTS = ("Borders", "Buckets")
_FREQUENCIES = ("Counter", "FeatureFreq")


@dataclass(frozen=True, eq=False)
class Counts:
    """What training counted for each key. The last row, of zeros, stands for any other key."""

    keys: Array
    rows: Floats
    denominator: int

    @staticmethod
    def read(document: Document, identifier: str) -> "Counts":
        check(
            identifier in document.root.optional_child("ctr_data"),
            "a target statistic has no table",
        )
        table = Fields(document.root["ctr_data"][identifier], "a table of target statistics")
        entries, stride = table.items("hash_map"), table.integer("hash_stride")
        check(
            1 < stride <= max(len(entries), 2**16) and len(entries) % stride == 0,
            "a table of target statistics is cut short",
        )
        try:
            keys = np.array([int(key) for key in entries[::stride]], dtype=np.uint64)
        except (TypeError, ValueError, OverflowError):
            raise invalid("a key of a target statistic is not a 64-bit number") from None
        numbers = [entry for k, entry in enumerate(entries) if k % stride]
        rows = Fields({"hash_map": numbers}, "a table").floats("hash_map").reshape(-1, stride - 1)
        check(np.isfinite(rows).all(), "a count of a target statistic is not finite")
        filled = keys != _EMPTY_KEY
        check(len(np.unique(keys[filled])) == filled.sum(), "a table repeats a key")
        padded = np.vstack([rows[filled], np.zeros(stride - 1)])
        return Counts(keys[filled], padded, table.integer("counter_denominator", 0))

    def ranks(self, formula: Fields, borders: Sequence[float]) -> Ints:
        """For each row, how many of the ascending borders its statistic is above."""
        with np.errstate(all="ignore"):
            part, whole = (np.asarray(a, dtype=np.float32) for a in self._fraction(formula))
            numerator, denominator, shift, scale = (
                np.float32(formula.number(key))
                for key in ("prior_numerator", "prior_denomerator", "shift", "scale")
            )
            # In float32 and in this order, since many values lie on a border.
            values = ((part + numerator) / (whole + denominator) + shift) * scale
        # With a prior of 0/0 an unseen key gives NaN, which is above nothing.
        return np.where(np.isnan(values), 0, np.searchsorted(borders, values, side="left"))

    def _fraction(self, formula: Fields) -> tuple[Floats, Floats | int]:
        kind, width = formula.text("ctr_type"), self.rows.shape[1]
        counts = self.rows[:, 1:] if kind in MEAN_STATISTICS else self.rows
        check(
            ((counts >= 0) & (counts < 2**31) & (counts % 1 == 0)).all(),
            "a target statistic's count is not a whole number",
        )
        if kind in _CLASS_COUNTS:
            index = formula.integer("target_border_idx")
            check(0 <= index < width - (kind == "Borders"), "a target border does not exist")
            counted = self.rows[:, index + 1 :] if kind == "Borders" else self.rows[:, [index]]
            return counted.sum(axis=1), self.rows.sum(axis=1)
        if kind not in (*_FREQUENCIES, *MEAN_STATISTICS):
            raise not_understood("The CatBoost ctr_type", kind)
        check(width == (1 if kind in _FREQUENCIES else 2), "a table does not fit its ctr_type")
        return self.rows[:, 0], self.denominator if kind in _FREQUENCIES else self.rows[:, 1]
