"""The TreeSHAP kernel, built once for this machine, and the tables of the models that it runs."""

import ctypes
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from treeport.arrays import Floats
from treeport.errors import EngineError
from treeport.exporters.c.export import CExport
from treeport.exporters.rendering import Renderer
from treeport.exporters.shap_pieces import pieces_of
from treeport.ir import Contribute, Scorer
from treeport.passes.attribution import Attribution, Kernel
from treeport.runtimes.c import builds
from treeport.runtimes.c.threads import run_in_threads
from treeport.runtimes.c.toolchain import find_compiler

# Up to this many rows are quicker one at a time than in the lanes of one vector.
_FEW_ROWS = 3
# Larger calls amortise preparing each tree and warming up branch prediction, but the rows must stay
# in cache.
_MAX_ROWS_PER_CALL, _NUMBERS_PER_CALL = 512, 2**18


class Explainer:
    """A model's TreeSHAP values. Nothing is built until they are first asked for."""

    def __init__(self, model: Scorer) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return Explainer, (self._model,)

    @cached_property
    def attribution(self) -> Attribution:
        return Attribution(self._model)

    @cached_property
    def _kernel(self) -> Kernel:
        try:
            library = _library(find_compiler())
        except EngineError:  # Without a compiler, it is only slower.
            return Contribute.values
        forests = {part.step: _Forest(part.step, library) for part in self.attribution.parts}
        return lambda step, matrix: forests[step].values(matrix)

    def values(self, count: int, read: Callable[[slice], Floats], threads: int | None) -> Floats:
        """As `Attribution.values`. `read` gives some of the rows, as numbers and codes."""
        attribution, kernel = self.attribution, self._kernel
        found = attribution.empty(count)
        size = min(_MAX_ROWS_PER_CALL, 16 * (1 + _NUMBERS_PER_CALL // (16 * found.shape[2])))

        def explain(start: int) -> None:
            span = slice(start, start + size)
            attribution.fill(found[span], read(span), kernel)

        run_in_threads(explain, range(0, count, size), threads)
        return found


@cache
def _library(_compiler: tuple[str, ...]) -> ctypes.CDLL:
    text = Renderer({}).render("c/shap/library.c.j2", None, few_rows=_FEW_ROWS)
    # No branch depends on a contribution, so fused multiply-adds can do no harm.
    binary = builds.build(CExport(text=text, header="\n"), "-ffp-contract=fast")
    library = builds.load(binary, owner=Explainer)
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.shap_contributions.restype = size
    library.shap_contributions.argtypes = [pointer, *[size] * 3, pointer, pointer, size, pointer]
    return library


class _Forest:
    def __init__(self, step: Contribute, library: ctypes.CDLL) -> None:
        pieces = pieces_of(step)
        splits, words = pieces.with_bit_sets()
        self._arrays = splits, pieces.spans, pieces.points, pieces.weights, words
        self._player_count = len(step.names)
        # Every field of the C struct is a pointer or a size_t.
        fields = [array.ctypes.data for array in self._arrays]
        self._struct = np.array(
            [*fields, len(pieces.spans), len(step.reads), self._player_count], np.uintp
        )
        self._model = self._struct.ctypes.data, pieces.most_splits, pieces.max_points, pieces.depth
        self._function = library.shap_contributions

    def values(self, matrix: Floats) -> Floats:
        rows = np.ascontiguousarray(matrix, np.float64)
        out = np.empty((len(rows), self._player_count))
        arguments = rows.ctypes.data, len(rows), out.ctypes.data
        memory = np.empty(self._function(*self._model, None, *arguments), np.uint8)
        self._function(*self._model, memory.ctypes.data, *arguments)
        return out
