"""`Model`, the public wrapper of an imported model."""

from functools import cached_property
from typing import Any

from treeport.arrays import Array, Floats
from treeport.files import PathLike
from treeport.ir import Forest, Scorer, Value
from treeport.ir.file import save_model
from treeport.passes.attribution import Attribution
from treeport.passes.outputs import warn_without_counts


class Model:
    """A model that reads raw columns. Get one from `convert`, `load` or `blend`."""

    _blend: object | None = None
    """The blend's recipe or the traced source, which `verify` uses in place of an estimator."""
    _former_classes: tuple[Value, ...] = ()
    """The labels that `class_names` replaced, which a table's target may still hold."""

    def __init__(
        self, core: Scorer, blend: object | None = None, former_classes: tuple[Value, ...] = ()
    ) -> None:
        self._core, self._blend, self._former_classes = core, blend, former_classes

    def __getstate__(self) -> dict[str, Any]:
        # A pickle must open without the libraries of a blend's members.
        return {"_core": self._core, "_former_classes": self._former_classes}

    @property
    def feature_names(self) -> list[str]:
        """The inputs, in order."""
        return self._core.feature_names

    @property
    def classes(self) -> list[Value] | list[list[Value]] | None:
        """The labels in class order; a list of them per target if several; None for regression."""
        return self._core.classes

    def predict(self, X: Any) -> Array:
        """A label or a value for each row; with several targets, a column for each."""
        return self._core.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities in class order; with several targets, laid end to end."""
        return self._core.predict_proba(X)

    def predict_raw(self, X: Any) -> Floats:
        """The scores before the link: one per row, or a column per score if there are several."""
        return self._core.predict_raw(X)

    def outputs(self, X: Any) -> dict[str, Array]:
        """Columns by name: the prediction, any probabilities, then those of `with_outputs`."""
        return self._core.named_answers(self._core.answer(self._core.read(X)))

    def contributions(self, X: Any) -> Floats:
        """Exact TreeSHAP values by row and by `contribution_names`, then the baseline.

        With several raw scores, the shape is (rows, scores, features + 1).
        """
        warn_without_counts(self._attribution)
        found = self._attribution.values(self._core.read(X))
        return found[:, 0] if found.shape[1] == 1 else found

    @property
    def contribution_names(self) -> list[str]:
        """The inputs, then any columns that the model computes from them."""
        return list(self._attribution.names)

    @cached_property
    def _attribution(self) -> Attribution:
        return Attribution(self._core)

    def save(self, path: PathLike) -> None:
        """Write a `*.treeport.json` file, compressed if the name ends in `.gz`."""
        save_model(self._core, path)

    def __repr__(self) -> str:
        return repr(self._core)

    def _repr_html_(self) -> str:
        from treeport.exporters.rules.notebook import model_html  # Late: only notebooks need it.

        return model_html(self._core)

    def _treeport_model(self) -> Scorer:
        return self._core


class UnpickledForest(Forest, Model):
    """What an old pickle's `treeport.ir.model.Model` becomes.

    That one class was both the public model and the forest inside estimators, rule sets and
    compiled models, so its replacement has to serve as either.
    """

    @property
    def _core(self) -> Forest:  # type: ignore[override]
        return self
