"""Probe rows for constants that occur in an export but not in its model.

The model's splits would never lead a probe to a branch that was added to a deployed file.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from treeport.arrays import Floats
from treeport.ir import Call, Const, Program, Scorer
from treeport.ir.expressions import post_order
from treeport.ir.input_types import FLOAT_TYPES
from treeport.roundtrip.literals import Literals
from treeport.roundtrip.probes.domains import Domain, NumberDomain

_MAX_COMPARED = 200
_MAX_UNATTRIBUTED = 32
# More than this many in one column suggests another model or number format, not an edit.
_MAX_SUSPECTS = 6
_ROWS_FOR_CONJUNCTIONS = 1000
_IN_ANY_FORMULA = (0.0, 0.5, 1.0, -1.0, 2.0)


@dataclass(frozen=True)
class Constants:
    """For each column, values at and beside the constants, encoded as in `Domain`."""

    compared: list[list[float]]
    """For the constants that the code compares with this column, if there are few."""
    suspects: list[list[float]]
    """The same, plus the few floats that could be thresholds of any column."""
    every: list[list[float]]

    def rows(self, fillers: Floats, generator: np.random.Generator) -> Floats:
        """Rows with each value in its column, mixed with other constants and ordinary values."""
        longest = max(map(len, self.every))
        count = 3 * longest + _ROWS_FOR_CONJUNCTIONS * any(self.suspects)
        rows = fillers[generator.integers(len(fillers), size=count)]
        for column, (suspects, every) in enumerate(zip(self.suspects, self.every, strict=True)):
            if every:
                rows[:longest, column] = np.resize(generator.permutation(every), longest)
                some = longest + np.flatnonzero(generator.random(count - longest) < 0.6)
                rows[some, column] = generator.choice(every, len(some))
                if suspects:
                    some = some[some >= 3 * longest]
                    rows[some, column] = generator.choice(suspects, len(some))
        return rows


def foreign_constants(model: Scorer, domains: Sequence[Domain], literals: Literals) -> Constants:
    unplaced = literals.compared.get(None, set())
    known = _known_numbers(model, domains)
    fractions = _unknown(literals.fractions, known)
    numbers = _unknown(unplaced, known) + fractions
    if domains[0].input_type not in FLOAT_TYPES:
        numbers += _unknown(literals.integers, known)
    any_column = [number for number in fractions if number not in _IN_ANY_FORMULA]
    names = {*model.feature_names, *(c for t in model.targets for c in t.classes or ())}
    names.update(
        c for feature in model.features if feature.is_text for c in feature.categories or ()
    )
    texts = [t for t in (*_texts(unplaced), *_texts(literals.texts)) if t and t not in names]

    constants = Constants([], [], [])
    for column, domain in enumerate(domains):
        compared = domain.foreign(literals.compared.get(column, set()))
        is_number = not domain.feature.is_named
        loose = texts if domain.feature.is_text else numbers if is_number else []
        few = domain.around(compared if len(compared) <= _MAX_SUSPECTS else [])
        constants.compared.append(few)
        constants.suspects.append(few + domain.around(_possible_thresholds(domain, any_column)))
        constants.every.append(
            domain.around([*compared[:_MAX_COMPARED], *loose[:_MAX_UNATTRIBUTED]])
        )
    return constants


def _possible_thresholds(domain: Domain, numbers: list[float]) -> list[float]:
    """The numbers if they are few, or else those in the column's range if those are few."""
    if domain.feature.is_named:
        return []
    if len(numbers) > _MAX_SUSPECTS and isinstance(domain, NumberDomain):
        known = domain.thresholds[np.isfinite(domain.thresholds)]
        numbers = [n for n in numbers if known.min(initial=np.inf) < n < known.max(initial=-np.inf)]
    return numbers if len(numbers) <= _MAX_SUSPECTS else []


def _known_numbers(model: Scorer, domains: Sequence[Domain]) -> Floats:
    arrays: list[ArrayLike] = [d.thresholds for d in domains if isinstance(d, NumberDomain)]
    for forest in model.forests:
        arrays += [tree.value.ravel() for tree in forest.all_trees]
        linear = [tree.linear for tree in forest.trees if tree.linear]
        arrays += [array for leaves in linear for array in (leaves.coefficient, leaves.intercept)]
        arrays += [tree.threshold for tree in forest.trees if forest.derived or forest is not model]
        arrays += [forest.base_scores, forest.tree_weights, [forest.divisor]]
    if isinstance(model, Program):
        nodes = post_order(value for step in model.steps for value in step.reads)
        arrays += [[node.value] for node in nodes if isinstance(node, Const)]
        arrays += [table for node in nodes if isinstance(node, Call) for table in node.tables]
    return np.concatenate(arrays)


def _unknown(values: Iterable[float | str], known: Floats) -> list[float]:
    numbers = np.unique([value for value in values if not isinstance(value, str)])
    unknown: list[float] = numbers[~np.isin(numbers, known) & (np.abs(numbers) < 1e30)].tolist()
    # Whoever edits a file types short numbers, so those come first.
    return sorted(unknown, key=lambda number: len(repr(number)))


def _texts(values: Iterable[float | str]) -> list[str]:
    return sorted(value for value in values if isinstance(value, str))
