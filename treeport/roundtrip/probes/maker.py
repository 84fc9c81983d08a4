"""Make the probe rows of each tree."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.ir import Forest, Rows, Tree
from treeport.ir.predictor import Router
from treeport.ir.regions import Region, branches
from treeport.roundtrip.probes.domains import CodeDomain, NamedDomain, domains_of, sides
from treeport.roundtrip.probes.search import DerivedSolver, region_where_split_matters


class TreeProbes(NamedTuple):
    rows: Floats
    splits: Ints
    """For each row, the split that it tests, or -1."""
    leaves: dict[int, tuple[Region, Floats]]
    """For each leaf that got a row: the bounds on its features, and that row."""
    is_dead: Bools
    """The nodes that were proved unreachable."""


class ProbeMaker:
    """Makes rows that reach a node, with the node's own column set to a boundary value."""

    def __init__(self, model: Forest, input_type: str, categories_per_split: int) -> None:
        self._model = model
        self._input_type = input_type
        self._categories_per_split = categories_per_split
        self.domains = domains_of(model, input_type)
        self._solver = DerivedSolver(model)
        self._rng = Random(0)
        self.fillers = self._typical_rows(1024)
        # For each column that is tested: a row that arrives at its first split.
        self._arriving: dict[int, Floats] = {}

    def tree_probes(self, tree: Tree, wanted: Bools) -> TreeProbes:
        is_dead = np.zeros(tree.node_count, dtype=bool)
        arrivals: dict[int, tuple[Region, Floats]] = {}
        leaves: dict[int, tuple[Region, Floats]] = {}
        for node, region in self._visit(tree, wanted, is_dead):
            solution = self._solver.solve(region)
            row = None if solution.region is None else self._row_in(solution.region)
            if row is not None:
                arrivals[node] = (region, row)
                if tree.feature[node] < 0 and solution.region is not None:
                    leaves[node] = (solution.region, row)
            elif not solution.gave_up:
                is_dead[node] = True
        self._make_splits_matter(tree, arrivals)
        beside = sides(tree.threshold, self._input_type)
        blocks = [self.fillers[:0]]
        splits: list[int] = []
        for node, (_, row) in arrivals.items():
            column = int(tree.feature[node])
            if column < 0:
                blocks.append(np.vstack(self._leaf_probes(tree, node, row)))
                splits += [-1] * len(blocks[-1])
            elif column < len(self.domains):
                self._arriving.setdefault(column, row)
                boundary, others = self._boundary_values(column, beside[node].tolist())
                blocks.append(_varied(row, column, boundary + others))
                splits += [node] * len(boundary) + [-1] * len(others)
        parents = tree.parent
        for level in tree.levels[1:]:
            is_dead[level] |= is_dead[parents[level]]
        return TreeProbes(np.vstack(blocks), np.array(splits, int), leaves, is_dead)

    def column_probes(self) -> Floats:
        """Each column's unusual values, then a row with everything missing."""
        blocks = [
            _varied(row, column, self.domains[column].unusual_values())
            for column, row in self._arriving.items()
        ]
        nothing = [(domain.missing or domain.typical)[0] for domain in self.domains]
        return np.vstack([self.fillers[:8], *blocks, [nothing]])

    def decode(self, probes: Floats) -> Rows:
        columns = np.ascontiguousarray(probes.T)
        return Rows(tuple(d.decode(c) for d, c in zip(self.domains, columns, strict=True)))

    def encode(self, probes: Floats) -> Floats:
        """As `Forest.encode(self.decode(probes))`, without the cost of going through texts."""
        matrix = np.empty((len(probes), len(self._model.columns)), order="F")
        matrix[:, : len(self.domains)] = probes
        for column, domain in enumerate(self.domains):
            if domain.feature.is_categorical:
                matrix[:, column] = domain.encode(matrix[:, column])
        self._model.derive(matrix)
        return matrix

    def _visit(self, tree: Tree, wanted: Bools, is_dead: Bools) -> Iterator[tuple[int, Region]]:
        """The wanted nodes with their regions. It marks the dead children that it passes."""
        on_the_way, parents = wanted.copy(), tree.parent
        for level in reversed(tree.levels[1:]):
            on_the_way[parents[level][on_the_way[level]]] = True
        pending: list[tuple[int, Region]] = [(0, {})]
        while pending:
            node, region = pending.pop()
            if wanted[node]:
                yield node, region
            if tree.feature[node] >= 0 and not is_dead[node]:
                live = dict(branches(tree, node, region, self._model.columns))
                for child in tree.children(node):
                    if child not in live:
                        is_dead[child] = True
                    elif on_the_way[child]:
                        pending.append((child, live[child]))

    def _typical_rows(self, count: int) -> Floats:
        generator = np.random.default_rng(0)
        return np.column_stack([generator.choice(d.typical, count) for d in self.domains])

    def _row_in(self, region: Region) -> Floats | None:
        row: Floats = self.fillers[self._rng.randrange(len(self.fillers))].copy()
        for column, allowed in region.items():
            value = self.domains[column].pick(allowed, self._rng)
            if value is None:
                return None
            row[column] = value
        return row

    def _make_splits_matter(self, tree: Tree, arrivals: dict[int, tuple[Region, Floats]]) -> None:
        """Replace each row whose answer is the same on both sides of its split's threshold."""
        is_numeric = ~tree.is_leaf & ~tree.is_categorical & (tree.feature < len(self.domains))
        nodes = np.array([node for node in arrivals if is_numeric[node]], dtype=int)
        if not len(nodes):
            return
        rows = np.array([arrivals[node][1] for node in nodes.tolist()])
        matrix = np.zeros((len(rows), len(self._model.columns)))
        for column in np.unique(tree.feature[(tree.feature >= 0) & (tree.feature < rows.shape[1])]):
            matrix[:, column] = self.domains[column].encode(rows[:, column])
        matrix[np.arange(len(nodes)), tree.feature[nodes]] = tree.threshold[nodes]
        self._model.derive(matrix)
        router = Router(self._model.columns, matrix)
        left, right = (router.leaves(tree, tree.first_child[nodes] + side) for side in (0, 1))
        for node in nodes[(tree.value[left] == tree.value[right]).all(axis=1)].tolist():
            useful = region_where_split_matters(self._model, tree, node, arrivals[node][0])
            region = None if useful is None else self._solver.solve(useful).region
            if region is not None and (row := self._row_in(region)) is not None:
                arrivals[node] = (region, row)

    def _boundary_values(self, column: int, beside: list[float]) -> tuple[list[float], list[float]]:
        """Test values for a split: one per way to go wrong, then equivalent alternatives."""
        domain = self.domains[column]
        if not isinstance(domain, NamedDomain | CodeDomain):
            others = sorted(set(beside[:-2]) - set(beside[-2:]))
            return beside[-2:] + domain.missing[:1], others + domain.missing[1:2]
        codes = domain.codes
        if len(codes) > self._categories_per_split:
            codes = self._rng.sample(codes, self._categories_per_split)
        return [*codes, *domain.unseen[:1], *domain.missing[:1]], domain.missing[1:2]

    def _leaf_probes(self, tree: Tree, leaf: int, row: Floats) -> list[Floats]:
        terms = tree.linear.terms(leaf) if tree.linear else []
        read = [column for column, _ in terms if column < len(self.domains)]
        return [row[None], *(_varied(row, c, self.domains[c].missing[:2]) for c in read)]


def _varied(row: Floats, column: int, values: list[float]) -> Floats:
    rows = np.repeat(row[None], len(values), axis=0)
    rows[:, column] = values
    return rows
