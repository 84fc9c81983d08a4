"""Turn a program's forests into members that read only integers: inputs, or ratios' ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.errors import UnsupportedError
from treeport.exporters.c.compact.combinations import Affine
from treeport.exporters.c.compact.ratios import Fraction, NotIntegerError, Ratio, Ratios
from treeport.exporters.c.stages import moved_tree
from treeport.ir import Derived, Expr, Feature, Forest, Input, Program, Run, Target, Tree

_WIDER = {"int8": "int16", "uint8": "uint16", "int16": "int32", "uint16": "uint32"}


class Ranked(NamedTuple):
    """A computed column, which the trees read as the number of its thresholds that it exceeds."""

    name: str
    ratio: Ratio
    limits: list[Fraction]


@dataclass(frozen=True, eq=False)
class Member:
    forest: Forest
    input_type: str
    columns: list[int | Ranked] | None
    """Each column of its row: an input's position, or a computed one. None for the caller's row."""


def as_member(run: Run, program: Program, input_type: str) -> Member:
    forest, used = run.forest, run.forest.used_columns
    if all(run.reads[column] == Input(column) for column in used):
        return Member(forest, input_type, None)
    ratios, features, trees = Ratios(program, input_type), [], list(forest.all_trees)
    columns: list[int | Ranked] = []
    for column in used:
        feature, value = forest.features[column], run.reads[column]
        if isinstance(value, Input):
            columns.append(value.index)
        else:
            ratio = _ratio(feature, value, ratios)
            tested = np.concatenate([tree.threshold[tree.feature == column] for tree in trees])
            ordered = np.unique(tested[np.isfinite(tested)])
            columns.append(Ranked(feature.name, ratio, list(map(ratio.limit, ordered.tolist()))))
            trees = [_on_ranks(tree, column, ordered.tolist()) for tree in trees]
            # The rank after the last stands for 0 / 0.
            feature = Feature(feature.name, missing_range=(len(ordered) + 1,) * 2)
            while len(ordered) + 1 > np.iinfo(input_type).max:
                input_type = _WIDER[input_type]
        features.append(feature)
    moves = np.full(len(forest.columns) + 1, -1)
    moves[[*used, *range(len(forest.features), len(forest.columns))]] = range(
        len(used) + len(forest.derived)
    )
    moved = [moved_tree(tree, moves) for tree in trees]
    derived = tuple(Derived(d.name, t) for d, t in zip(forest.derived, moved, strict=False))
    own = tuple(moved[len(derived) :])
    narrowed = replace(forest, features=tuple(features), trees=own, derived=derived)
    return Member(narrowed, input_type, columns)


def _ratio(feature: Feature, value: Expr, ratios: Ratios) -> Ratio:
    try:
        if feature.is_categorical or feature.missing_range:
            raise NotIntegerError("is read as a category, or has a range that counts as missing")
        return ratios.of(value)
    except NotIntegerError as error:
        raise UnsupportedError(
            f'The compact layout computes only with integers, and the column "{feature.name}" '
            f'{error}. Otherwise use layout="branches".'
        ) from None


def _on_ranks(tree: Tree, column: int, ordered: list[float]) -> Tree:
    is_own = (tree.feature == column) & np.isfinite(tree.threshold)
    ranks = np.searchsorted(ordered, tree.threshold)
    return replace(tree, threshold=np.where(is_own, ranks, tree.threshold))


def merged_run(program: Program, values: Sequence[Affine]) -> Run:
    """Merge a program's forests into one. In fixed point, the order of a sum does not matter."""
    runs = program.runs
    places: dict[tuple[Expr, Feature], int] = {}
    for run in runs:
        for value, feature in zip(run.reads, run.forest.features, strict=True):
            places.setdefault((value, replace(feature, name="column")), len(places))
    names = {v: f.name for run in runs for v, f in zip(run.reads, run.forest.features, strict=True)}
    features = [replace(f, name=f"{names[v]} ({k + 1})") for (v, f), k in places.items()]
    bases = np.array([form.get(None, 0.0) for form in values])
    trees: list[Tree] = []
    derived: list[Derived] = []
    for position, run in enumerate(runs):
        forest, first_derived = run.forest, len(places) + len(derived)
        pairs = zip(run.reads, forest.features, strict=True)
        own = [places[value, replace(feature, name="column")] for value, feature in pairs]
        moves = np.array([*own, *range(first_derived, first_derived + len(forest.derived)), -1])
        for lookup in forest.derived:
            derived.append(Derived(f"lookup {len(derived) + 1}", moved_tree(lookup.tree, moves)))
        scores = range(forest.score_count)
        weights = np.array([[form.get((position, k), 0.0) for form in values] for k in scores])
        weights /= forest.divisor
        bases += np.array(forest.base_scores) @ weights
        trees += (
            replace(moved_tree(tree, moves), value=tree.value @ weights[tree.scores], first_score=0)
            for tree in forest.trees
        )
    targets = (Target(),) * len(values)
    merged = Forest(tuple(features), tuple(trees), targets, tuple(bases), derived=tuple(derived))
    return Run(merged, tuple(value for value, _ in places), ())
