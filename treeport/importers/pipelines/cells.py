"""Cells: the groups of an input's values that every split of the last step treats alike."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.importers.pipelines.lookup import Lookup
from treeport.ir import UNSEEN, Feature, floats

MISSING = -1


@dataclass(frozen=True, eq=False)
class Cells:
    """A number's cell is how many `thresholds` it exceeds. A category's is its code.

    An unseen category comes after the last code, and a missing value is MISSING.
    """

    feature: Feature
    thresholds: Floats

    def lookup(self) -> Lookup:
        feature = self.feature
        if feature.is_named:
            codes: dict[object, int] = {v: k for k, v in enumerate(feature.categories or ())}
            return Lookup.flat(feature.category_count, MISSING, codes)
        cuts = self.thresholds
        if feature.is_coded:
            cuts = floats.previous64(feature.code_floor(np.arange(feature.category_count + 1)))
        elif not len(cuts):
            return Lookup.flat(0, 0)
        if feature.missing_range is not None:
            low, high = feature.missing_range
            cuts = np.append(cuts, [floats.previous64(low), high])
        return Lookup.sampled(cuts, self._cells_of)

    def _cells_of(self, numbers: Floats) -> Ints:
        if self.feature.is_coded:
            codes = self.feature.encode(numbers)
            cells = np.where(codes == UNSEEN, self.feature.category_count, codes)
        else:
            cells = np.searchsorted(self.thresholds, numbers)
        return np.where(self.feature.is_missing(numbers), MISSING, cells).astype(np.int64)
