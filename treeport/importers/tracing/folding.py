"""Move what depends on one value into a forest's splits, so that they test that value itself.

`log(a / b) <= t` becomes `a / b <= T`, which has the source's bits where a logarithm may not.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.importers.pipelines.cells import MISSING, Cells
from treeport.importers.pipelines.flow import Flow
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.rewrite import Rewriter
from treeport.importers.pipelines.signals import Block, RawColumn, Signal
from treeport.importers.pipelines.splits import Splits
from treeport.importers.pipelines.steps import FoldableStep, Label, Wanted
from treeport.importers.tracing.piecewise import pulled_back
from treeport.importers.tracing.symbolic.nodes import Computed, evaluate, is_inexact, is_test
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import FLOAT64
from treeport.ir import Coding, Expr, Feature, Forest, Input, floats
from treeport.ir.expressions import post_order


class Fold(NamedTuple):
    base: Expr
    lookup: Lookup | None = None
    """Maps the base to the feature's cells. None if the feature reads the base unchanged."""


@dataclass(frozen=True, eq=False)
class _Known(FoldableStep):
    """A step whose one lookup has been pulled back already."""

    lookup: Lookup

    def pull_back(self, wanted: Wanted) -> list[Lookup]:
        return [self.lookup] * len(wanted)


class Folder:
    def __init__(
        self, forest: Forest, reads: Sequence[Expr], inputs: Mapping[Expr, Feature]
    ) -> None:
        self._inputs, self._trace = inputs, current()
        splits, features = Splits(forest.all_trees), list(forest.features)
        in_leaves = {k for t in forest.trees if t.linear for k in t.linear.feature.tolist()}
        in_derived = {k for derived in forest.derived for k in derived.tree.feature.tolist()}
        self.folds: dict[int, Fold] = {}
        """By feature. Features that no split tests are left out."""
        for k in sorted(set(forest.used_columns) & set(range(len(features)))):
            own = features[k]
            if own.is_named:  # What it reads is a code.
                own = Feature(own.name, range(own.category_count), Coding.TRUNCATE)
            lookup = Cells(own, np.unique(splits.threshold[splits.on(k)])).lookup()
            fold = Fold(reads[k])
            if k not in in_leaves:
                fold = self._fold(
                    reads[k], lookup, own.is_categorical, may_derive=k not in in_derived
                )
            if features[k].is_named and fold.lookup is None and isinstance(fold.base, Input):
                fold = Fold(fold.base, lookup)  # The input's numbers happen to be the codes.
            self.folds[k], features[k] = fold, features[k] if fold.lookup is None else own
        self._forest = replace(forest, features=tuple(features))

    def _fold(self, read: Expr, lookup: Lookup, is_categorical: bool, *, may_derive: bool) -> Fold:
        chain = [node for node in self._trace.graph.dominators(read) if not is_test(node)]
        raw = self._inputs.get(chain[-1])
        if raw is not None and raw.is_named:
            return Fold(chain[-1], _by_category(raw, chain[-1], read, lookup))
        if raw is not None and raw.is_date:
            chain.pop()

        def pulled(base: Expr, *, must: bool = False) -> Fold | None:
            found = pulled_back(lookup, read, base)
            is_taken = found is not None and (must or _is_plain(found, is_categorical))
            return Fold(base, found) if is_taken else None

        # Stop at a column that the user named, unless only a raw column or inexact steps remain.
        stop = next(
            (k for k, node in enumerate(chain) if self._is_stop(node, chain[-1])), len(chain) - 1
        )
        for position in dict.fromkeys(
            [len(chain) - 1] * isinstance(chain[-1:] and chain[-1], Input) + [stop]
        ):
            if position > 0 and (fold := pulled(chain[position])):
                return fold
        best = Fold(read)
        for node in chain[1 : stop + 1]:
            best = pulled(node, must=may_derive and _has_inexact(best.base, node)) or best
        return best

    def _is_stop(self, node: Expr, last: Expr) -> bool:
        return node in self._trace.names and not _has_inexact(node, last)

    def forest(
        self, name_of: Callable[[Expr, Feature], str], first: Sequence[Expr] = ()
    ) -> tuple[Forest, list[Expr]]:
        """The folded forest, and what it reads. Its features start with those for `first`."""
        columns: dict[tuple[Expr, object], RawColumn] = {}
        signals, steps, inner = {}, [], self._forest

        def column_for(base: Expr, feature: Feature) -> RawColumn:
            raw = self._inputs.get(base)
            key = base, feature.categories if feature.is_named and raw is None else None
            if key not in columns:
                columns[key] = RawColumn(len(columns), name_of(base, feature), FLOAT64)
                columns[key].add_categories(raw.categories or () if raw else ())
            return columns[key]

        def folded(column: RawColumn, lookup: Lookup) -> Signal:
            steps.append(
                _Known(
                    Label(self._trace.step.name, ""), np.copy, np.ones(1), np.zeros(1, int), lookup
                )
            )
            return Signal(column, FLOAT64, ((steps[-1], 0),))

        for base in first:
            column_for(base, self._inputs[base])
        for k, (base, lookup) in self.folds.items():
            column = column_for(base, inner.features[k])
            signals[k] = Signal(column, FLOAT64) if lookup is None else folded(column, lookup)
        spare = RawColumn(len(columns), "", FLOAT64)
        flow = Flow([*columns.values(), spare], is_frame=False)
        unused = folded(spare, Lookup.flat(0, 0))
        flow.output = Block(tuple(signals.get(k, unused) for k in range(len(inner.features))))
        flow.steps = [(step, flow.output) for step in steps]
        kept = [k for k in range(len(inner.features)) if k in signals]
        derived = [
            replace(d, owners=tuple(k for k in d.credited if k in kept)) for d in inner.derived
        ]
        inner = replace(inner, derived=tuple(derived))
        forest = Rewriter(inner, flow, list(columns.values()), absent_is_missing=False).model()
        return forest, [base for base, _ in columns]


def _by_category(feature: Feature, own: Expr, read: Expr, lookup: Lookup) -> Lookup:
    codes = np.array([*range(feature.category_count), -1, np.nan])
    *known, unseen, missing = lookup.cells_of(evaluate([read], {own: codes})[0]).tolist()
    return Lookup.flat(unseen, missing, dict(zip(feature.categories or (), known, strict=True)))


def _has_inexact(top: Expr, base: Expr) -> bool:
    """Whether any operation is inexact, or has a formula that fails for some numbers."""
    nodes = post_order([top], skip={base})
    return any(is_inexact(n) or (isinstance(n, Computed) and n.beyond_formula) for n in nodes)


def _is_plain(lookup: Lookup, is_categorical: bool) -> bool:
    """Whether each split is still one threshold, if one interval may count as missing."""
    cells, tops = lookup.cells, np.append(lookup.cuts, np.inf)
    is_one_value = np.append(
        False, floats.round32(floats.next64(tops[:-1])) == floats.round32(tops[1:])
    )
    is_hole = (cells == lookup.missing) & (is_one_value | (cells == MISSING))
    for own in (cells, *(np.delete(cells, k) for k in np.flatnonzero(is_hole)[:2])):
        steps = np.diff(own)
        if np.count_nonzero(steps) <= 1 or (
            not is_categorical and (min(steps) >= 0 or max(steps) <= 0)
        ):
            return True
    return False
