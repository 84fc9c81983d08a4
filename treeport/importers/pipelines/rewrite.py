"""The last step's Forest, rewritten to read the pipeline's raw columns."""

from dataclasses import replace

import numpy as np

from treeport import passes
from treeport.errors import UnsupportedError
from treeport.importers.bisection import NumberLine
from treeport.importers.pipelines import numeric_columns
from treeport.importers.pipelines.cells import Cells
from treeport.importers.pipelines.flow import Flow
from treeport.importers.pipelines.lookup import Lookup
from treeport.importers.pipelines.named_columns import rewrite_named
from treeport.importers.pipelines.signals import RawColumn, Signal, pull_back
from treeport.importers.pipelines.splits import Splits
from treeport.importers.pipelines.steps import RefusedStepError
from treeport.ir import Derived, Feature, Forest, floats


class Rewriter:
    def __init__(
        self, inner: Forest, flow: Flow, columns: list[RawColumn], *, absent_is_missing: bool
    ) -> None:
        """The new Forest's features are `columns`."""
        self._signals = flow.output.signals
        self._columns, self._absent_is_missing = columns, absent_is_missing
        self._inputs_from: dict[RawColumn, list[int]] = {column: [] for column in flow.raw}
        for k, (signal, feature) in enumerate(zip(self._signals, inner.features, strict=True)):
            self._inputs_from[signal.raw].append(k)
            if signal.is_raw:
                signal.raw.add_categories(feature.categories or () if feature.is_named else ())
                signal.raw.is_number |= not feature.is_named
        if any(
            feature.is_categorical and not signal.raw.is_named
            for signal, feature in zip(self._signals, inner.features, strict=True)
        ):
            inner = passes.make_binary(inner)  # A number has only two-way splits.
        self._inner, self._splits = inner, Splits(inner.all_trees)
        self._derived: dict[tuple[object, ...], tuple[int, Derived]] = {}
        """The derived numbers by content, each with its column."""
        self._taken_names = {column.name for column in inner.derived} | {c.name for c in columns}
        self._cells = [
            Cells(feature, np.unique(self._splits.threshold[self._splits.on(k)]))
            for k, feature in enumerate(inner.features)
        ]
        folded = [k for k, signal in enumerate(self._signals) if not self._is_untouched(signal.raw)]
        pulled = pull_back(
            [step for step, _ in flow.steps],
            [(self._signals[k], self._cells[k].lookup()) for k in folded],
            absent_is_missing=absent_is_missing,
        )
        self._lookups = dict(zip(folded, pulled, strict=True))

    def columns_split_at_minus_infinity(self) -> set[RawColumn]:
        """The float64 columns in which -inf goes its own way, as it does through `x**1.5`."""
        return {
            raw
            for k, lookup in self._lookups.items()
            if (raw := self._signals[k].raw).dtype == np.float64 and -np.inf in lookup.cuts
        }

    def model(self) -> Forest:
        inner, splits = self._inner, self._splits
        for k in range(len(inner.derived)):
            splits.feature[splits.on(len(inner.features) + k)] = len(self._columns) + k
        features = [self._feature(index, column) for index, column in enumerate(self._columns)]
        trees = splits.trees(self._linear_columns())
        derived = [
            Derived(old.name, new, self._raw_positions(old.credited))
            for old, new in zip(inner.derived, trees, strict=False)
        ]
        return replace(
            inner,
            features=tuple(features),
            trees=tuple(trees[len(derived) :]),
            derived=(*derived, *(added for _, added in self._derived.values())),
        )

    def _raw_positions(self, features: tuple[int, ...]) -> tuple[int, ...]:
        sources = {self._signals[feature].raw for feature in features}
        return tuple(k for k, raw in enumerate(self._columns) if raw in sources)

    def _is_untouched(self, column: RawColumn) -> bool:
        """Whether the last step reads the column once, and unchanged."""
        inputs = self._inputs_from[column]
        if len(inputs) != 1 or self._signals[inputs[0]].path or self._absent_is_missing:
            return False
        return column.dtype == np.float64 or self._inner.features[inputs[0]].is_categorical

    def _feature(self, index: int, column: RawColumn) -> Feature:
        """The column as a feature, after moving onto it every split that depends on it."""
        inputs = self._inputs_from[column]
        for k in inputs:
            self._splits.feature[self._splits.on(k)] = index
        if self._is_untouched(column):
            feature = replace(self._inner.features[inputs[0]], name=column.name)
        else:
            feature = self._named(column) if column.is_named else self._numeric(index, column)
        return feature if feature.is_text else replace(feature, input_dtype=column.dtype.name)

    def _named(self, column: RawColumn) -> Feature:
        code_of = {value: code for code, value in enumerate(column.known_values)}
        for k in self._inputs_from[column]:
            if nodes := self._splits.on(k).tolist():
                lookup = _with_one_missing(column, self._lookups[k])
                rewrite_named(self._splits, nodes, self._cells[k], lookup, code_of)
        return Feature(column.name, column.known_values)

    def _numeric(self, index: int, column: RawColumn) -> Feature:
        groups = [
            group
            for k in self._inputs_from[column]
            for group in numeric_columns.groups_of(
                self._splits,
                self._splits.on(k),
                self._cells[k],
                _rounded(_with_one_missing(column, self._lookups[k]), column),
                _name_of(self._signals[k]),
            )
        ]
        groups, missing_range = numeric_columns.with_missing_range(groups)
        for group in groups:
            if rest := numeric_columns.rewrite_simple(self._splits, group):
                if len(self._inner.derived) and self._feeds_derived(rest):
                    raise RefusedStepError(
                        self._signals[self._inputs_from[column][0]].path[-1][0].label,
                        f'the last step combines "{column.name}" with other columns, in a test '
                        "that is no longer one threshold",
                    )
                derived = numeric_columns.derive(self._splits, rest, index, column.name)
                self._splits.feature[rest.nodes] = self._column_of(derived)
        is_float32 = column.dtype == np.float32
        return Feature(column.name, missing_range=missing_range, cast_to_float32=is_float32)

    def _feeds_derived(self, group: numeric_columns.SplitGroup) -> bool:
        """One derived number cannot read another."""
        return bool(group.nodes.min() < sum(d.tree.node_count for d in self._inner.derived))

    def _column_of(self, derived: Derived) -> int:
        key = (derived.name, derived.tree.threshold.tobytes(), derived.tree.value.tobytes())
        if key not in self._derived:
            column = len(self._columns) + len(self._inner.derived) + len(self._derived)
            self._derived[key] = column, replace(derived, name=self._unique(derived.name))
        return self._derived[key][0]

    def _unique(self, name: str) -> str:
        unique, number = name, 1
        while unique in self._taken_names:
            number += 1
            unique = f"{name} #{number}"
        self._taken_names.add(unique)
        return unique

    def _linear_columns(self) -> dict[int, int]:
        read = {k for t in self._inner.trees if t.linear for k in t.linear.feature.tolist()}
        index_of = {column: index for index, column in enumerate(self._columns)}
        for k in sorted(read):
            if path := self._signals[k].path:
                raise RefusedStepError(
                    path[-1][0].label,
                    "the last step has linear leaves, which compute with its output",
                    "Train with linear_tree=False",
                )
        return {k: index_of[self._signals[k].raw] for k in read}


def _with_one_missing(column: RawColumn, lookup: Lookup) -> Lookup:
    """Merge None and NaN, as an export does, keeping whichever training saw."""
    if not column.missing_is_none:
        return lookup
    if "nan" in column.seen_missing and lookup.cell_of(None) != lookup.missing:
        raise UnsupportedError(
            f'Column "{column.name}" held both None and NaN in training, and the pipeline tells '
            "them apart, which no export can. Replace one with the other, and train again."
        )
    return replace(lookup, missing=lookup.cell_of(None))


def _rounded(lookup: Lookup, column: RawColumn) -> Lookup:
    """For any float64, as if it were first rounded to the column's type."""
    line, plain = NumberLine.of(column.dtype), lookup.without_points()
    ends = np.union1d(line.at_or_below(plain.cuts), [line.ends[1]])
    cells = plain.cells_of(line.values(ends))
    rounded = Lookup(line.thresholds(ends[:-1]), cells, plain.missing).merged()
    if column.dtype != np.float32:
        return rounded
    # A booster that saw -inf in training can split between that and the lowest float32.
    return rounded.with_first_interval(float(floats.widen(-np.inf)), int(plain.cells[0]))


def _name_of(signal: Signal) -> str:
    after = f" after {signal.path[-1][0].label.name}" if signal.path else ""
    return signal.raw.name + after
