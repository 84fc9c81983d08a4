"""A model that is scored by its own C export, built for this machine and loaded."""

import ctypes
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.exporters.c.export import CExport
from treeport.ir import Answers, Forest, TreeDraft
from treeport.runtimes.c import builds
from treeport.runtimes.c.feed import Feed

# About a millisecond. That is long beside the cost of a call, yet threads finish together,
# Ctrl-C is prompt, and converted rows stay in cache.
_CYCLES_PER_CALL = 2**21


class CompiledModel:
    """Predicts as the model does. Get one from `treeport.compile`."""

    def __init__(self, model: Forest, export: CExport, threads: int | None) -> None:
        self.feature_names, self.classes = model.feature_names, model.classes
        self._input_type: str = export.settings["input_type"]
        self.kernel: str = export.settings["kernel"]
        """The kernel that the model's shape chose."""
        self._threads = threads
        self._outline = _without_trees(model)
        self._labels = [np.array(t.classes) for t in model.targets if t.classes is not None]
        block_rows: int = export.settings["block_rows"]
        cycles = (export.settings["estimated_cycles"] + 2 * len(model.features)) * block_rows
        self._rows_per_call = max(1, _CYCLES_PER_CALL // cycles) * block_rows
        # Kept for a pickle that is opened on another kind of machine.
        self._source, self._header = zlib.compress(export.text.encode(), 1), export.header
        self._binary, self._machine = builds.build(export), builds.machine()
        self._load()

    def _load(self) -> None:
        self._library = builds.load(self._binary)
        builds.unload_with(self, self._library)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_library"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._machine != builds.machine():
            export = CExport(text=zlib.decompress(self._source).decode(), header=self._header)
            self._binary, self._machine = builds.build(export), builds.machine()
        self._load()

    def __repr__(self) -> str:
        task = "classifier" if self._labels else "regressor"
        return f"<treeport compiled {task}: kernel={self.kernel}, input_type={self._input_type}>"

    def predict(self, X: Any) -> Array:
        """A label or a value for each row; with several targets, a column for each."""
        if not self._labels:
            return Answers(self._outputs(X)).predictions()
        indices = self._run("classify", X, len(self._labels), np.intc)
        labels = tuple(labels[indices[:, k]] for k, labels in enumerate(self._labels))
        return Answers(None, labels).predictions()

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities in class order; with several targets, laid end to end."""
        self._outline.require_classifier()
        return self._outputs(X)

    def predict_raw(self, X: Any) -> Floats:
        """The scores before the link: one per row, or a column per score if there are several."""
        scores = self._run("raw", X, self._outline.score_count, np.float64)
        return scores[:, 0] if self._outline.score_count == 1 else scores

    def _outputs(self, X: Any) -> Floats:
        return self._run("score", X, self._outline.output_count, np.float64)

    def _run(self, entry_point: str, X: Any, width: int, dtype: type[np.generic]) -> Array:
        feed = Feed(X, self._outline, self._input_type)
        out = np.empty((feed.row_count, width), dtype)
        function = getattr(self._library, f"model_{entry_point}_batch")
        pointer = ctypes.c_void_p

        def score(start: int) -> None:
            span = slice(start, start + self._rows_per_call)
            rows = feed.rows(span)
            # ctypes releases the GIL for the call.
            function(
                pointer(rows.ctypes.data),
                ctypes.c_size_t(len(rows)),
                pointer(out[span].ctypes.data),
            )

        _share(score, range(0, feed.row_count, self._rows_per_call), self._threads)
        return out


def _without_trees(model: Forest) -> Forest:
    """A model that reads tables as this one does, and is small enough to keep and to pickle."""
    return Forest(
        model.features,
        (TreeDraft().finish(value=[0.0]),),
        model.targets,
        has_feature_names=model.has_feature_names,
        origin=model.origin,
    )


def _share(work: Callable[[int], None], jobs: range, threads: int | None) -> None:
    """Do each job, on this thread and on others that last only as long, so a fork is safe."""
    waiting = iter(jobs)

    def take_jobs() -> None:
        try:
            for job in waiting:
                work(job)
        finally:
            for _ in waiting:  # After an error or Ctrl-C, the other threads find nothing to do.
                pass

    helpers = min(threads or _processors(), len(jobs)) - 1 if len(jobs) > 1 else 0
    if not helpers:
        take_jobs()
        return
    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(take_jobs) for _ in range(helpers)]
        take_jobs()
        for future in futures:
            future.result()


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
