"""Probe rows for a program: each forest's own, then rows for the arithmetic around them."""

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import Call, Const, Input, Program, Role, Rows, Run
from treeport.ir.calendar import DAY
from treeport.ir.expressions import post_order
from treeport.ir.input_types import FLOAT_TYPES
from treeport.roundtrip.probes.computed import ComputedProbes, snapped
from treeport.roundtrip.probes.constants import foreign_constants
from treeport.roundtrip.probes.domains import Domain, NamedDomain, NumberDomain, in_type
from treeport.roundtrip.probes.targeted import ExportUnderTest

_COMPARING_OPS = {"lt", "le", "gt", "ge", "eq", "ne", "min", "max", "find", "bucket", "interpolate"}
_ORDINARY_ROWS = 200
# For an input that nothing compares with a constant, these stand in for thresholds.
_ANY_SCALE = (-3.0, -0.4, 0.3, 1.5, 7.0, 40.0, 900.0, 30_000.0)
_USUAL_OFFSETS = (-4.1, -1.3, -0.2, 0.6, 2.3)
# Days since 1970, around a leap day and the turn of a year, and then at all times of day.
_USUAL_DAYS = (19_781, 19_783, 18_627, 18_629, *np.arange(-400.3, 22_000, 371.37))
_POOL_ROWS = 1000
_MAX_LABEL_PAIRS = 4000
# A budget of rows times trees, for each step of the search for decision boundaries.
_LABEL_SEARCH_VISITS = 2_000_000


class ProgramProbes:
    """Makes a program's probes.

    Until they are decoded, values are floats encoded as in `Domain`.
    """

    def __init__(self, program: Program, input_type: str) -> None:
        self._program, self._generator = program, np.random.default_rng(0)
        self._compared, self._input_type = _compared(program), input_type
        self.domains: list[Domain] = [
            NamedDomain(feature, input_type)
            if feature.is_named
            else NumberDomain(feature, input_type, cuts, is_bounded=False)
            for feature, cuts in zip(program.features, _cuts(program, self._compared), strict=True)
        ]

    def ordinary(self, count: int) -> Floats:
        return np.column_stack([self._generator.choice(d.typical, count) for d in self.domains])

    def decode(self, probes: Floats) -> Rows:
        pairs = zip(self.domains, probes.T.copy(), strict=True)
        return Rows(
            tuple(d.decode(c if d.feature.is_named else snapped(d.feature, c)) for d, c in pairs)
        )

    def of_computed(self, data: Rows | None, max_rows: int) -> Rows:
        """Rows beside the thresholds of computed columns.

        The user's rows are the starting points.
        """
        computed = ComputedProbes(self._program, self.decode, self._input_type)
        if not computed.are_needed:
            return self.decode(self.ordinary(0))
        pool = self.ordinary(min(_POOL_ROWS, max_rows))
        if data is not None:
            some = data.take(self._generator.permutation(len(data))[:_POOL_ROWS])
            pairs = zip(self._program.features, some.columns, strict=True)
            own = np.column_stack(
                [
                    np.where(c < 0, 0, c) if f.is_named else in_type(c, self._input_type)
                    for f, c in ((f, f.encode(c)) for f, c in pairs)
                ]
            )
            pool = np.vstack([pool, own if self._input_type in FLOAT_TYPES else np.nan_to_num(own)])
        return self.decode(computed.rows(pool, max_rows))

    def of_forest(self, run: Run, rows: Rows) -> Rows:
        """A forest's own probes as the program's rows. Its other inputs get ordinary values."""
        columns = list(self.decode(self.ordinary(len(rows))).columns)
        for value, column in zip(run.reads, rows.columns, strict=True):
            if isinstance(value, Input):
                columns[value.index] = column
        return Rows(tuple(columns))

    def of_arithmetic(self, subject: ExportUnderTest | None, max_rows: int) -> Rows:
        """Ordinary rows, each input's unusual values, and rows aimed at the export under test."""
        parts = [self.ordinary(min(_ORDINARY_ROWS, max_rows // 2 + 1)), self._unusual(max_rows)]
        if subject is not None:
            constants = foreign_constants(self._program, self.domains, subject.literals)
            parts.append(constants.rows(parts[0], self._generator))
            if self._program.is_classifier:
                trees = sum(len(forest.all_trees) for forest in self._program.forests)
                count = min(_MAX_LABEL_PAIRS, _LABEL_SEARCH_VISITS // (trees + 1), max_rows // 4)
                parts.append(
                    self._decision_boundaries(count // 16 if subject.gives_outputs else count)
                )
        rows = np.vstack(parts)
        return self.decode(rows[np.sort(self._generator.permutation(len(rows))[:max_rows])])

    def _unusual(self, max_rows: int) -> Floats:
        """Rows with one unusual value each. The values are chosen first, as rows may be wide."""
        cells = [
            (column, value)
            for column in sorted(self._program.used_features)
            for domain in [self.domains[column]]
            for value in (*domain.unusual_values(), *domain.around(self._compared.get(column, [])))
        ]
        kept = np.sort(self._generator.permutation(len(cells))[:max_rows]).tolist()
        rows = self.ordinary(len(kept))
        for row, (column, value) in zip(rows, map(cells.__getitem__, kept), strict=True):
            row[column] = value
        return rows

    def _decision_boundaries(self, count: int) -> Floats:
        """Pairs of rows with different labels, which differ by one step in one column."""
        pool = self.ordinary(2 * count + 2)
        labels = self._labels(pool)
        first = self._generator.integers(len(pool), size=count)
        second = first.copy()
        for label in np.unique(labels):
            if len(others := np.flatnonzero(labels != label)):
                has_label = labels[first] == label
                second[has_label] = self._generator.choice(others, has_label.sum())
        first, second = first[first != second], second[first != second]
        near, far, label = pool[first], pool[second], labels[first]
        while (differs := near != far).sum(axis=1).max(initial=0) > 1:
            # Half of the columns that still differ, chosen at random, come from the far row.
            order = np.where(differs, self._generator.random(near.shape), np.inf).argsort(axis=1)
            is_taken = order.argsort(axis=1) < differs.sum(axis=1, keepdims=True) // 2
            near, far = self._halved(near, far, np.where(is_taken, far, near), label)
        return self._bisect_column(near, far, label)

    def _bisect_column(self, near: Floats, far: Floats, label: Floats) -> Floats:
        """Bisect the one column in which each pair differs, over the values beside its splits."""
        columns = (near != far).argmax(axis=1)
        choices = {k: np.unique(self.domains[k].choices()) for k in np.unique(columns).tolist()}
        for _ in range(max(map(len, choices.values()), default=0).bit_length()):
            middle = near.copy()
            for column, values in choices.items():
                own = columns == column
                ends = [values.searchsorted(rows[own, column]) for rows in (near, far)]
                middle[own, column] = values[(ends[0] + ends[1]) // 2]
            near, far = self._halved(near, far, middle, label)
        return np.vstack([near, far])

    def _halved(
        self, near: Floats, far: Floats, middle: Floats, label: Floats
    ) -> tuple[Floats, Floats]:
        is_near = (self._labels(middle) == label)[:, None]
        return np.where(is_near, middle, near), np.where(is_near, far, middle)

    def _labels(self, probes: Floats) -> Floats:
        """One number per row that identifies its combination of labels."""
        values = [output.value for output in self._program.outputs_in(Role.PREDICTION)]
        positions = np.nan_to_num(self._program.evaluate(self.decode(probes), values), nan=-1)
        return np.asarray(positions @ np.sqrt(np.arange(len(values)) + 1.5))


def _cuts(program: Program, compared: dict[int, list[float]]) -> list[Floats]:
    """For each input: the thresholds of the splits and ops that read it directly."""
    found: list[list[Array]] = [[] for _ in program.features]
    for run in program.runs:
        trees = run.forest.all_trees
        tested = np.concatenate([tree.feature for tree in trees])
        thresholds = np.concatenate([tree.threshold for tree in trees])
        for column in run.forest.used_columns:
            if column < len(run.reads) and isinstance(value := run.reads[column], Input):
                feature = run.forest.features[column]
                codes = np.arange(min(feature.category_count, 256) + 1) - 0.5
                found[value.index].append(
                    codes if feature.is_coded else thresholds[tested == column]
                )
    for column, constants in compared.items():
        found[column].append(np.array(constants))
    for own, feature in zip(found, program.features, strict=True):
        own.extend([np.array(_USUAL_DAYS) * DAY] * feature.is_date)
    if program.has_offset:
        found[-1].append(np.array(_USUAL_OFFSETS))
    return [np.concatenate(parts) if parts else np.array(_ANY_SCALE) for parts in found]


def _compared(program: Program) -> dict[int, list[float]]:
    """By numeric input: the constants that ops compare it with, such as the edges of bins."""
    found: dict[int, list[float]] = {}
    for node in post_order(value for step in program.steps for value in step.reads):
        if isinstance(node, Call) and node.op in _COMPARING_OPS:
            constants = [c.value for c in node.operands if isinstance(c, Const)]
            constants += node.tables[0] if node.tables else ()
            for operand in node.operands:
                if isinstance(operand, Input) and not program.features[operand.index].is_named:
                    found.setdefault(operand.index, []).extend(c for c in constants if c == c)
    return found
