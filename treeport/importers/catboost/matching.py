"""Match the hashes that a model's tests depend on with the values that the user has given."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treeport.arrays import Array, Bools, Ints
from treeport.errors import UnsupportedError
from treeport.importers.catboost import keys
from treeport.importers.catboost.document import (
    Above,
    Category,
    Document,
    Element,
    Equals,
    StatisticAbove,
    Test,
)
from treeport.importers.catboost.lookups import CombinationTable
from treeport.importers.catboost.statistics import Counts
from treeport.importers.catboost.vocabulary import Vocabulary, absent_values_error
from treeport.progress import track

# Up to this many combinations of values, searching them all is quicker than sorting the sample.
_FEW_COMBINATIONS = 10**6


@dataclass(frozen=True)
class Statistic:
    """A target statistic, reduced to its rank among the borders that the trees test."""

    elements: tuple[Element, ...]
    rank_of_split: dict[int, int]
    table: CombinationTable
    """The combinations whose rank is not the default."""
    default: int


class Matcher:
    """Raises if a hash that changes a prediction is left without a value."""

    def __init__(self, document: Document, vocabularies: Mapping[int, Vocabulary]) -> None:
        self._document, self._vocabularies = document, vocabularies
        self.known: dict[int, set[int]] = {column: set() for column in vocabularies}
        """By column, the hashes that have been matched."""

    def match(self, tests: Mapping[int, Test]) -> list[Statistic]:
        """`tests` are those in use, by ascending `split_index`."""
        self._check_vocabularies([test for test in tests.values() if not isinstance(test, Above)])
        for test in tests.values():
            if isinstance(test, Equals):
                self._require(test)
        return self._statistics({k: t for k, t in tests.items() if isinstance(t, StatisticAbove)})

    def _check_vocabularies(self, tests: Sequence[Equals | StatisticAbove]) -> None:
        """Report all columns that lack values in one error, so that one retry is enough."""
        read = {test.column for test in tests if isinstance(test, Equals)}
        for test in tests:
            if isinstance(test, StatisticAbove):
                read |= {e.column for e in self._document.statistics[test.statistic].elements}
        if empty := [v for k, v in sorted(self._vocabularies.items()) if k in read and v.is_empty]:
            raise absent_values_error(empty, 0)

    def _require(self, test: Equals) -> None:
        vocabulary = self._vocabularies[test.column]
        if test.hashed not in vocabulary.candidates:
            raise absent_values_error([vocabulary], 1)
        self.known[test.column].add(test.hashed)

    def _statistics(self, tests: dict[int, StatisticAbove]) -> list[Statistic]:
        # Statistics that differ only in their prior share a table, which is solved once.
        borders: dict[tuple[str, tuple[Element, ...]], dict[int, dict[int, float]]] = {}
        for number, test in tests.items():
            source = self._document.statistics[test.statistic]
            of_table = borders.setdefault((source.fields.text("identifier"), source.elements), {})
            of_table.setdefault(test.statistic, {})[number] = test.border
        # Single columns go first, since they give the clearest error about absent values.
        tables = sorted(borders.items(), key=lambda item: len(item[0][1]))
        statistics = []
        for (identifier, elements), of_table in track(tables, "Matching categories"):
            counts = Counts.read(self._document, identifier)
            ranks = np.array(
                [
                    counts.ranks(self._document.statistics[k].fields, list(tested.values()))
                    for k, tested in of_table.items()
                ]
            )
            matters = (ranks[:, :-1] != ranks[:, -1:]).any(axis=0)
            combinations = list(map(tuple, self._solve(elements, counts.keys[matters]).tolist()))
            for tested, row in zip(of_table.values(), ranks, strict=True):
                pairs = zip(combinations, row[:-1][matters].tolist(), strict=True)
                default = int(row[-1])
                table = {combination: rank for combination, rank in pairs if rank != default}
                rank_of_split = {number: rank for rank, number in enumerate(tested)}
                statistics.append(Statistic(elements, rank_of_split, table, default))
        return statistics

    def _solve(self, elements: Sequence[Element], wanted: Array) -> Ints:
        """The hash or bit of each element, for each key."""
        whole = {
            k: self._vocabularies[e.column]
            for k, e in enumerate(elements)
            if isinstance(e, Category)
        }
        bits = [
            keys.Choices([k], np.array([[0], [1]])) for k in range(len(elements)) if k not in whole
        ]
        values = np.zeros((len(wanted), len(elements)), dtype=np.int64)
        unsolved: Bools = np.ones(len(wanted), dtype=bool)
        # The sample's own combinations are few, however many values each column has.
        attempts = [[keys.Choices([k], v.candidates[:, None]) for k, v in whole.items()]]
        if math.prod(len(v.candidates) for v in whole.values()) > _FEW_COMBINATIONS:
            rows = np.column_stack([vocabulary.row_hashes for vocabulary in whole.values()])
            attempts.insert(0, [keys.Choices(list(whole), np.unique(rows, axis=0))])
        for groups in attempts:
            if not unsolved.any():
                break
            if (solved := keys.solve(wanted[unsolved], groups + bits)) is None:
                raise _too_many(list(whole.values()))
            values[unsolved] = solved[0]
            unsolved[unsolved] = ~solved[1]
        if unsolved.any():
            raise absent_values_error(list(whole.values()), int(unsolved.sum()))
        for k, element in enumerate(elements):
            if isinstance(element, Category):
                self.known[element.column].update(values[:, k].tolist())
            elif isinstance(element, Equals):
                self._require(element)
        return values


def _too_many(vocabularies: Sequence[Vocabulary]) -> UnsupportedError:
    listed = ", ".join(f'"{vocabulary.name}"' for vocabulary in vocabularies)
    return UnsupportedError(
        f"The values of {listed} have too many combinations to search for those that the CatBoost "
        "model knows. Pass data= with all the training rows, or train with max_ctr_complexity=2."
    )
