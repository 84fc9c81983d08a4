"""A model that is scored by its own C export, built for this machine and loaded."""

import ctypes
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.c.export import CExport
from treeport.exporters.c.syntax import RENDERER
from treeport.ir import Answers, Forest, Program, Role, Run, Scorer, TreeDraft
from treeport.passes.outputs import warn_without_counts
from treeport.runtimes.c import builds
from treeport.runtimes.c.feed import Feed
from treeport.runtimes.c.interface import labels_at
from treeport.runtimes.c.row_packer import RowPacker
from treeport.runtimes.c.shap import Explainer
from treeport.runtimes.c.threads import run_in_threads

# About a millisecond: long enough to amortise a call, and short enough that threads finish
# together, Ctrl-C is prompt, and converted rows stay in cache.
_CYCLES_PER_CALL = 2**21
# Several times as quick as asking numpy for an array's address.
_address_of: Callable[[Any], Any] = (ctypes.c_char * 0).from_buffer


class CompiledModel:
    """Predicts as the model does. Get one from `treeport.compile`."""

    def __init__(self, model: Scorer, export: CExport, threads: int | None) -> None:
        self.feature_names, self.classes = model.feature_names, model.classes
        self._input_type: str = export.settings["input_type"]
        self.kernel: str = export.settings["kernel"]
        """The kernel that the model's shape chose. Those of several forests are joined by "+"."""
        self._threads = threads
        self._outline = _outline(model)
        self._explainer: Explainer | None = Explainer(model)
        self._labels = [np.array(t.classes) for t in model.targets if t.classes is not None]
        block_rows: int = export.settings["block_rows"]
        cycles = (export.settings["estimated_cycles"] + 2 * len(model.features)) * block_rows
        self._rows_per_call = max(1, _CYCLES_PER_CALL // cycles) * block_rows
        has_categories = any(feature.is_named for feature in model.features)
        reader = RENDERER.render("c/columns.c.j2", None, has_categories=has_categories)
        export = replace(export, text=export.text + reader)
        # Kept for a pickle that is opened on another kind of machine.
        self._source, self._header = zlib.compress(export.text.encode(), 1), export.header
        self._binary, self._machine = builds.build(export), builds.machine()
        self._load()

    def _load(self) -> None:
        self._library = builds.load(self._binary, owner=self)
        self._packer = RowPacker(self._outline, self._input_type)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_library", "_packer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_explainer": None} | state)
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
        if len(self._labels) == 1:
            indices = self._run("model_classify_batch", X, 1, np.intc)
            return labels_at(self._labels[0], indices[:, 0])
        return Answers(None, self._predicted_labels(X)).predictions()

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities in class order; with several targets, laid end to end."""
        self._outline.require_classifier()
        return self._outputs(X)

    def predict_raw(self, X: Any) -> Floats:
        """The scores before the link: one per row, or a column per score if there are several."""
        scores = self._run("model_raw_batch", X, self._outline.score_count, np.float64)
        return scores[:, 0] if self._outline.score_count == 1 else scores

    def outputs(self, X: Any) -> dict[str, Array]:
        """Every output by name: the prediction, the probabilities, and then any extra ones."""
        model = self._outline
        if isinstance(model, Program) and model.outputs_in(Role.EXTRA):
            named = model.named_outputs
            columns = self._run("model_outputs_batch", X, len(named), np.float64).T
            return {name: named[name].decode(c) for name, c in zip(named, columns, strict=True)}
        names = model.prediction_names + model.probability_names
        labels = self._predicted_labels(X) if self._labels else ()
        return dict(zip(names, [*labels, *self._outputs(X).T], strict=True))

    def contributions(self, X: Any) -> Floats:
        """As `Model.contributions`: exact TreeSHAP values, with the baseline last."""
        if self._explainer is None:
            raise InputError("This pickle is too old to give contributions. Compile it again.")
        feed = Feed(X, self._outline, self._input_type, self._library)
        warn_without_counts(self._explainer.attribution)
        found = self._explainer.values(feed.row_count, feed.doubles, self._threads)
        return found[:, 0] if found.shape[1] == 1 else found

    def _predicted_labels(self, X: Any) -> tuple[Array, ...]:
        indices = self._run("model_classify_batch", X, len(self._labels), np.intc)
        return tuple(map(labels_at, self._labels, indices.T))

    def _outputs(self, X: Any) -> Floats:
        return self._run("model_score_batch", X, self._outline.output_count, np.float64)

    def _run(self, entry_point: str, X: Any, width: int, dtype: type[np.generic]) -> Array:
        function, pointer = getattr(self._library, entry_point), ctypes.c_void_p
        rows_in: Callable[[slice], Array]
        if packed := self._packer.pack(X):
            if len(packed) <= self._rows_per_call:
                out = np.empty((len(packed), width), dtype)
                function(b"".join(packed), ctypes.c_size_t(len(packed)), _address_of(out))
                return out
            matrix = np.frombuffer(b"".join(packed), self._input_type).reshape(len(packed), -1)
            row_count, rows_in = len(matrix), matrix.__getitem__
        else:
            feed = Feed(X, self._outline, self._input_type, self._library)
            row_count, rows_in = feed.row_count, feed.rows
        out = np.empty((row_count, width), dtype)

        def score(start: int) -> None:
            span = slice(start, start + self._rows_per_call)
            rows = rows_in(span)
            # ctypes releases the GIL for the call.
            function(
                pointer(rows.ctypes.data),
                ctypes.c_size_t(len(rows)),
                pointer(out[span].ctypes.data),
            )

        run_in_threads(score, range(0, row_count, self._rows_per_call), self._threads)
        return out


def _outline(model: Scorer) -> Forest | Program:
    """The model without its trees: it still reads tables, and is small enough to pickle."""
    if isinstance(model, Program):
        steps = (
            replace(step, forest=_without_trees(step.forest)) if isinstance(step, Run) else step
            for step in model.steps
        )
        return replace(model, steps=tuple(steps))
    return _without_trees(model.forests[0])


def _without_trees(model: Forest) -> Forest:
    return Forest(
        model.features,
        (TreeDraft().finish(value=[0.0]),),
        model.targets,
        has_feature_names=model.has_feature_names,
        origin=model.origin,
    )
