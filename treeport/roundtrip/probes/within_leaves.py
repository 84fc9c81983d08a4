"""Rows that vary within each leaf, to expose a split that an export has and the model lacks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treeport.arrays import Bools, Floats, Ints
from treeport.ir.regions import Allowed, CodeSet, Region, Span
from treeport.roundtrip.probes.domains import Domain, NumberDomain, nearest_sides

_MAX_VALUES_PER_COLUMN = 256


class Leaves(NamedTuple):
    nodes: Ints
    """Node numbers in `JoinedTrees`."""
    rows: Floats
    """A row that reaches each leaf."""
    regions: list[Region]


def corner_rows(leaves: Leaves, domains: Sequence[Domain]) -> Floats:
    """Each leaf's lowest and highest corner. Any added threshold separates the two."""
    lowest, highest = leaves.rows.copy(), leaves.rows.copy()
    for column, bounded in enumerate(_by_column(leaves, len(domains))):
        domain = domains[column]
        if not isinstance(domain, NumberDomain):
            continue
        low, high = np.full((2, len(lowest)), [[-np.inf], [np.inf]])
        for leaf, span in bounded:
            assert isinstance(span, Span)
            low[leaf], high[leaf] = span.low, span.high
        first = np.maximum(nearest_sides(low, domain.input_type)[:, 1], domain.far[0])
        last = np.minimum(nearest_sides(high, domain.input_type)[:, 0], domain.far[1])
        for corner, values in (lowest, first), (highest, last):
            fits = (values > low) & (values <= high) & ~domain.feature.is_missing(values)
            corner[fits, column] = values[fits]
    has_numbers = any(isinstance(domain, NumberDomain) for domain in domains)
    return np.vstack([lowest, highest]) if has_numbers else lowest[:0]


def untried_rows(
    leaves: Leaves,
    domains: Sequence[Domain],
    suspects: Sequence[Sequence[float]],
    tried: tuple[Floats, Ints],
    max_rows: int,
) -> Floats:
    """Rows for each category, missing value and suspect constant not yet tried in each leaf.

    `tried` has rows, and the position in `leaves` of those that each reaches, or -1.
    """
    rows, reached = tried
    wanted: list[tuple[int, Floats, Bools]] = []
    for column, bounded in enumerate(_by_column(leaves, len(domains))):
        domain = domains[column]
        values = np.unique([*domain.special_values()[:_MAX_VALUES_PER_COLUMN], *suspects[column]])
        if not len(values):
            continue
        is_wanted = np.ones((len(leaves.nodes) + 1, len(values)), dtype=bool)
        held, positions = rows[:, column], values.searchsorted(rows[:, column]) % len(values)
        same = np.flatnonzero((values[positions] == held) | np.isnan(held) & np.isnan(values[-1]))
        is_wanted[reached[same], positions[same, None]] = False
        encoded, known = domain.encode(values), {}
        for leaf, allowed in bounded:
            if allowed not in known:
                known[allowed] = _allows(allowed, encoded, domain)
            is_wanted[leaf] &= known[allowed]
        wanted.append((column, values, is_wanted[:-1]))
    if not wanted:
        return rows[:0]

    # A row tries a value in every column at once. The leaves that most rows reach go first.
    counts = np.max([is_wanted.sum(axis=1) for _, _, is_wanted in wanted], axis=0)
    order = np.argsort(-np.bincount(reached[reached >= 0], minlength=len(counts)), kind="stable")
    counts[order[np.cumsum(counts[order]) > max_rows]] = 0
    found, starts = np.repeat(leaves.rows, counts, axis=0), np.cumsum(counts) - counts
    for column, values, is_wanted in wanted:
        owners, positions = np.nonzero(is_wanted & (counts > 0)[:, None])
        ranks = np.arange(len(owners)) - owners.searchsorted(owners)
        found[starts[owners] + ranks, column] = values[positions]
    return found


def _by_column(leaves: Leaves, count: int) -> list[list[tuple[int, Allowed]]]:
    """For each column, the leaves that bound it."""
    bounded: list[list[tuple[int, Allowed]]] = [[] for _ in range(count)]
    for leaf, region in enumerate(leaves.regions):
        for column, allowed in region.items():
            bounded[column].append((leaf, allowed))
    return bounded


def _allows(allowed: Allowed, encoded: Floats, domain: Domain) -> Bools:
    if isinstance(allowed, CodeSet):
        codes = np.nan_to_num(encoded).astype(int).tolist()
        present = [allowed.unseen if code < 0 else allowed.bits >> code & 1 for code in codes]
        return np.where(np.isnan(encoded), allowed.missing, np.array(present, dtype=bool))
    is_inside = (encoded > allowed.low) & (encoded <= allowed.high)
    return np.where(domain.feature.is_missing(encoded), allowed.missing, is_inside)
