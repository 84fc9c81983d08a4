"""Import the members of an ensemble, and give them common inputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeport import extras
from treeport.errors import UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.registry import import_source
from treeport.ir import (
    Expr,
    Feature,
    Forest,
    Input,
    Link,
    Origin,
    Program,
    ProgramBuilder,
    Result,
    Scorer,
    as_program,
)
from treeport.ir.expressions import total
from treeport.ir.program_builder import as_input
from treeport.names import as_lightgbm_stores


def import_member(member: Any, options: ImportOptions) -> Scorer:
    """Import a member that gets its owner's input, folding in any earlier Pipeline steps."""
    if not options.steps_before:
        return import_source(member, options)
    pipeline = extras.require("sklearn.pipeline", "A Pipeline").Pipeline
    steps = [*options.steps_before, (options.step_name, member)]
    return import_source(pipeline(steps), replace(options, steps_before=()))


class Ensemble:
    """A program that starts by running each member.

    Their trees are never merged, because another order of addition changes labels at ties.
    """

    def __init__(self, members: Sequence[Scorer], names: Sequence[str] | None = None) -> None:
        """`names` gives the order of the inputs, if the owner knows it."""
        self.members = members
        self._has_names = all(member.has_feature_names for member in members)
        features, positions = shared_inputs(members, names or ())
        self.builder = ProgramBuilder(features)
        self.results = [
            self.builder.include(
                member, [Input(k) for k in own], f"member_{number}_" if members[1:] else "base_"
            )
            for number, (member, own) in enumerate(zip(members, positions, strict=True), start=1)
        ]

    def mean_raw_scores(self, weights: Sequence[float] | None = None) -> list[Expr] | None:
        """The mean of the members' raw scores, or None if theirs are not on one scale."""
        scales = set(map(_scale_of, self.members, self.results))
        return mean([result.raw for result in self.results], weights) if len(scales) == 1 else None

    def finish(self, result: Result, origin: Origin, *others: Scorer) -> Program:
        """`origin` is the owner's. `others` are any further models that it has included."""
        origins = [model.origin for model in (*self.members, *others)]
        counts = Counter(member.origin.estimator for member in self.members)
        listed = ", ".join(
            f"{count} x {name}" if count > 1 else name for name, count in counts.items()
        )
        return self.builder.build(
            self.builder.without_answer_if_unknown(self.builder.without_label_for_missing(result)),
            has_feature_names=self._has_names,
            origin=replace(
                origin,
                estimator=f"{origin.estimator} ({listed})",
                adds_in_float32=any(own.adds_in_float32 for own in origins),
                note=" ".join(dict.fromkeys(own.note for own in origins if own.note)),
            ),
        )


def _scale_of(member: Scorer, result: Result) -> tuple[object, ...]:
    """Equal for two members whose raw scores can be averaged."""
    trained = [forest for forest in member.forests if forest.origin.estimator]
    links = frozenset(target.link.kind for forest in trained for target in forest.targets)
    has_no_link = list(result.raw) == list(result.probabilities or result.values)
    # A float32 library's outputs are wrapped in an op that records its rounding.
    has_no_link |= isinstance(member, Forest) and all(t.link == Link() for t in member.targets)
    return len(result.raw), has_no_link, links


def mean(rows: Sequence[Sequence[Expr]], weights: Sequence[float] | None = None) -> list[Expr]:
    """Each column's mean, in the order of operations of `np.average`."""
    columns = list(zip(*rows, strict=True))
    if weights is None:
        return [total(column) / len(rows) if rows[1:] else column[0] for column in columns]
    divisor = float(np.sum(weights))
    return [
        total(v * w for v, w in zip(column, weights, strict=True)) / divisor for column in columns
    ]


def shared_inputs(
    members: Sequence[Scorer], names: Sequence[str] = ()
) -> tuple[list[Feature], list[list[int]]]:
    """The union of the members' features, and each member's positions in it."""
    names, *listed = _spelt_alike([names, *(member.feature_names for member in members)])
    if not all(member.has_feature_names for member in members):
        names, listed = [], [_names_by_position(members, listed)] * len(members)
    uses: dict[str, list[tuple[Feature, bool]]] = {name: [] for name in names}
    for member, own in zip(members, listed, strict=True):
        read = as_program(member).used_features
        for index, (name, feature) in enumerate(zip(own, member.features, strict=True)):
            uses.setdefault(name, []).append((feature, index in read))
    features = [_shared_feature(name, own) for name, own in uses.items() if own]
    position = {feature.name: index for index, feature in enumerate(features)}
    return features, [[position[name] for name in own] for own in listed]


def _spelt_alike(lists: Sequence[Sequence[str]]) -> list[list[str]]:
    """The lists of names, with "a_b" spelt "a b" if another list spells it so.

    A meta-estimator copies its names from a member, which may be LightGBM.
    """
    spelling = {as_lightgbm_stores(name): name for own in lists for name in own if " " in name}
    for own in map(set, lists):
        # In a list that has both spellings, they are two columns.
        spelling = {key: name for key, name in spelling.items() if not {key, name} <= own}
    return [[spelling.get(name, name) for name in own] for own in lists]


def _names_by_position(members: Sequence[Scorer], listed: Sequence[list[str]]) -> list[str]:
    """The names of the inputs, where a member without names makes position the only guide."""
    named = [own for member, own in zip(members, listed, strict=True) if member.has_feature_names]
    if len(set(map(len, listed))) > 1:
        cause = "take different numbers of columns"
    elif any(own != named[0] for own in named):
        cause = "take different columns, or take them in different orders"
    else:
        return (named or listed)[0]
    raise UnsupportedError(
        f"The members {cause}, and not all have names for them. "
        "Convert each with feature_names=, and combine the results with treeport.blend."
    )


def _shared_feature(name: str, uses: list[tuple[Feature, bool]]) -> Feature:
    """One input for a column, given each member's feature for it and whether that one is read."""
    features = [as_input(feature) for feature, _ in uses]
    named = [feature for feature in features if feature.is_named]
    is_number = any(is_read and not feature.is_named for feature, is_read in uses)
    is_text = {feature.is_text for feature in named if feature.categories}
    if True in is_text and (is_number or False in is_text):
        raise UnsupportedError(
            f'One member reads "{name}" as text, and another as a number. Train them all on the '
            "same columns, with any encoder inside each member's own Pipeline."
        )
    first = replace(features[0], name=name)
    if is_number or not named or len({feature.is_boolean for feature in named}) > 1:
        return replace(first, categories=None)
    categories = dict.fromkeys(value for feature in named for value in feature.categories or ())
    return replace(named[0], name=name, categories=tuple(categories))
