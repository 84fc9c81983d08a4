"""What the frame gives to a layout, and what a layout gives back.

A layout only sends rows down trees and adds their leaves. Derived columns, averages, medians,
links, labels and entry points belong to the frame, which `templates/c/source.c.j2` lays out.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from treeport.exporters.c import syntax
from treeport.exporters.c.narrowing import narrow_feature
from treeport.exporters.c.options import COptions
from treeport.ir import Aggregation, Feature, Forest, Tree


@dataclass(frozen=True, eq=False)
class Stage:
    """Trees that turn a row into scores: each is added in its turn to `base_scores`."""

    prefix: str
    """Starts each of its C names."""
    input_type: str
    features: tuple[Feature, ...]
    trees: tuple[Tree, ...]
    base_scores: tuple[float, ...]
    first_match: bool = False
    """Nothing is added: the scores are the first leaf that is not NaN."""

    @property
    def input_t(self) -> str:
        return syntax.c_type(self.input_type)

    @property
    def has_float_inputs(self) -> bool:
        return self.input_type.startswith("float")

    @property
    def score_count(self) -> int:
        return len(self.base_scores)

    def narrowed_feature(self, column: int) -> Feature:
        return narrow_feature(self.features[column], self.input_type)


@dataclass(frozen=True, eq=False)
class Frame:
    model: Forest
    options: COptions

    @property
    def name(self) -> str:
        return self.options.name

    @property
    def macro(self) -> str:
        return self.name.upper()

    @property
    def input_t(self) -> str:
        return syntax.c_type(self.options.input_type)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        """The lookups of the derived columns, if there are any, then the model's own trees."""
        lookups, model = self.model.stages()
        input_type = self.options.input_type
        if lookups is None:
            return (self._stage(model, "trees", input_type),)
        # Derived numbers are doubles, and a double holds every input type exactly.
        return self._stage(lookups, "lookups", input_type), self._stage(model, "trees", "float64")

    def _stage(self, model: Forest, role: str, input_type: str) -> Stage:
        trees, base_scores = model.trees, model.base_scores
        first_match = model.aggregation is Aggregation.FIRST_MATCH
        if first_match:
            base_scores = (math.nan,) * model.score_count
        elif model.aggregation is Aggregation.WEIGHTED_MEDIAN:
            trees = tuple(replace(tree, first_score=k) for k, tree in enumerate(trees))
            base_scores = (0.0,) * len(trees)
        prefix = f"{self.name}_{role}"
        return Stage(prefix, input_type, model.features, trees, base_scores, first_match)

    @property
    def stack_per_row(self) -> int:
        """The bytes of stack that the frame takes for each row of a block."""
        model = self.model
        columns = len(model.columns) + len(model.derived) if model.derived else 0
        # A median keeps each tree's answer and its place in the order.
        return 8 * (model.score_count + columns) + 12 * len(model.tree_weights)

    @property
    def has_linear_leaves(self) -> bool:
        return any(tree.linear is not None for tree in self.model.trees)

    @property
    def multiplies(self) -> bool:
        """Whether some product is then added to, which a compiler might fuse."""
        links = [target.link for target in self.model.targets]
        return self.has_linear_leaves or any(
            link.scale != 1 or link.factor != 1 or link.kind == "signed_square" for link in links
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """A layout's decisions for one model."""

    template: str
    context: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Sentences for the user, which also open the file."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """For the settings line. Runtimes heed "tolerance"."""
    block_rows: int = 0
    """If not 0, each stage also defines `<prefix>_block(rows, n, scores)` for n up to this."""
    header: str = "c/header.h.j2"
    extras: bool = True
    """Whether to offer raw scores, batches of labels and names as text."""
