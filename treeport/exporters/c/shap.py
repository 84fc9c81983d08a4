"""A `Contribute` step as tables for the TreeSHAP loop in `templates/c/shap/`."""

import numpy as np

from treeport.exporters.c import syntax
from treeport.exporters.c.stages import Stage
from treeport.exporters.shap_pieces import SPLIT, pieces_of
from treeport.ir import Contribute

_VECTOR_BYTES = 64
# Past this much stack, the loop takes one point at a time, which needs an eighth of it.
_MAX_VECTOR_STACK = 2**16


class ShapStage:
    """A TreeSHAP step. Its `stage` has no trees, and only locates its columns and results."""

    def __init__(self, step: Contribute, stage: Stage) -> None:
        self.stage, self.pieces = stage, pieces_of(step)
        self.column_count = len(step.reads)
        self._splits, self.words = self.pieces.with_bit_sets()
        numbers = 3 * self.pieces.most_splits + stage.score_count
        self.uses_vectors = numbers * _VECTOR_BYTES <= _MAX_VECTOR_STACK
        self.stack = numbers * (_VECTOR_BYTES if self.uses_vectors else 8)
        self.stack += 2 * self.pieces.most_splits

    @property
    def records(self) -> str:
        """The lines of the splits' initializer."""
        fields = []
        for name in SPLIT.names or ():
            values = self._splits[name].reshape(len(self._splits), -1)
            kind = "float64" if values.dtype == np.float64 else "int32"
            texts = [syntax.literals(column, kind) for column in values.T]
            fields.append(map("{{{}, {}}}".format, *texts) if texts[1:] else iter(texts[0]))
        return ",\n".join(f"    {{{', '.join(record)}}}" for record in zip(*fields, strict=True))
