"""What a forest and a program have in common: their inputs, their outputs and their answers."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError, warn
from treeport.ir.feature import Feature, Value
from treeport.ir.frozen import Frozen, check
from treeport.ir.rows import Answers, Rows, read_rows
from treeport.ir.target import Outcome, Target

if TYPE_CHECKING:
    from treeport.ir.forest import Forest


@dataclass(frozen=True)
class Origin(Frozen):
    """Where a model came from."""

    library: str = "treeport"
    version: str = ""
    estimator: str = ""
    adds_in_float32: bool = False
    """The library's own sums are only that precise, which widens `verify`'s tolerance."""
    note: str = ""
    """A sentence for the header of every export, such as a summary's fidelity."""

    def __post_init__(self) -> None:
        texts = (self.library, self.version, self.estimator, self.note)
        check(all(isinstance(text, str) for text in texts), "its origin is not text")

    def __str__(self) -> str:
        return " ".join(filter(None, (self.library, self.version, self.estimator)))


class Scorer(Frozen, ABC):
    """A `Forest` or a `Program`. Code that needs no trees takes this type."""

    features: tuple[Feature, ...]
    targets: tuple[Target | Outcome, ...]
    has_feature_names: bool
    origin: Origin

    @property
    @abstractmethod
    def forests(self) -> tuple["Forest", ...]:
        """Every forest inside it."""

    @abstractmethod
    def answer(self, rows: Rows) -> Answers: ...

    @abstractmethod
    def raw_scores(self, rows: Rows) -> Floats:
        """The scores before the link, with a column for each."""

    def __repr__(self) -> str:
        task = "classifier" if self.is_classifier else "regressor"
        trees = sum(len(forest.trees) for forest in self.forests)
        return (
            f"<treeport {task} from {self.origin}: trees={trees}, "
            f"nodes={self.node_count}, features={len(self.features)}>"
        )

    @cached_property
    def node_count(self) -> int:
        return sum(tree.node_count for forest in self.forests for tree in forest.all_trees)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def classes(self) -> list[Value] | list[list[Value]] | None:
        """The labels in class order; a list of them per target if several; None for regression."""
        if not self.is_classifier:
            return None
        per_target = [list(target.classes or ()) for target in self.targets]
        return per_target[0] if len(per_target) == 1 else per_target

    @property
    def is_classifier(self) -> bool:
        return self.targets[0].classes is not None

    @cached_property
    def output_count(self) -> int:
        """How many probabilities or regression values a row gets."""
        return sum(target.output_count for target in self.targets)

    @cached_property
    def output_slices(self) -> tuple[slice, ...]:
        return slices([target.output_count for target in self.targets])

    @property
    def prediction_names(self) -> list[str]:
        """The name of each target's column in a table of results."""
        return [f"prediction{tag}" for tag in self._target_tags]

    @property
    def probability_names(self) -> list[str]:
        pairs = zip(self._target_tags, self.targets, strict=True)
        return [f"proba{tag}_{label}" for tag, target in pairs for label in target.classes or ()]

    @property
    def extra_names(self) -> list[str]:
        """The outputs beside the predictions and the probabilities. A forest has none."""
        return []

    @property
    def _target_tags(self) -> list[str]:
        return [f"_{k}" for k in range(len(self.targets))] if self.targets[1:] else [""]

    def named_answers(self, answers: Answers) -> dict[str, Array]:
        """The answers as columns of a table of results."""
        numbers = [] if answers.outputs is None else list(answers.outputs.T)
        columns = dict(zip(self.prediction_names, answers.labels or numbers, strict=True))
        return (
            columns | dict(zip(self.probability_names, numbers, strict=False)) | {**answers.extras}
        )

    def require_classifier(self) -> None:
        if not self.is_classifier:
            raise InputError("A regression model has no probabilities. Ask for its predictions.")

    def read(self, table: Any) -> Rows:
        """The model's inputs from an array, a list of rows or a frame."""
        if hasattr(table, "toarray"):
            _warn_of_absent_zeros(self.forests)
        return read_rows(
            table,
            self.features,
            by_position_too=not self.has_feature_names,
            target_name=self.targets[0].name,
        )

    def predict(self, X: Any) -> Array:
        return self.answer(self.read(X)).predictions()

    def predict_proba(self, X: Any) -> Floats:
        self.require_classifier()
        return np.asarray(self.answer(self.read(X)).outputs)

    def predict_raw(self, X: Any) -> Floats:
        scores = self.raw_scores(self.read(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores


def slices(sizes: list[int]) -> tuple[slice, ...]:
    """The span of each part, when parts of these sizes are laid end to end."""
    return tuple(slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0)))


def check_distinct_names(features: tuple[Feature, ...]) -> None:
    [(name, uses)] = Counter(feature.name for feature in features).most_common(1)
    if uses > 1:
        raise InputError(f'Two features are named "{name}". Give each its own name.')


def _warn_of_absent_zeros(forests: tuple["Forest", ...]) -> None:
    if any(
        forest.origin.library == "XGBoost"
        and not any(feature.is_missing(np.zeros(1))[0] for feature in forest.features)
        for forest in forests
    ):
        warn(
            "The entries that a sparse matrix leaves out are read as 0, but XGBoost takes them "
            "as missing. To get its answers, convert the model with missing=0."
        )
