"""A blend: numpy's weighted average of what each member's own library answers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from treeport.arrays import Bools
from treeport.importers.members import shared_inputs
from treeport.importers.options import ImportOptions
from treeport.importers.registry import import_source, library_of
from treeport.importers.wrappers import Blend
from treeport.ir import Answers, Program, Role, Rows, Scorer
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.registry import oracle_of


def oracle(blend: Blend, model: Program) -> Oracle:
    """For a program with an offset, the rows lack that last column."""
    members = [_member(source, model) for source in blend.sources]
    positions = shared_inputs(members)[1]
    oracles = list(map(_oracle_of, blend.sources, members))

    def rows_of_each(rows: Rows) -> list[Rows]:
        # A member that never reads a column of text may list it as a number.
        return [
            Rows(
                tuple(
                    np.zeros(len(rows))
                    if model.features[k].is_text and not f.is_text
                    else rows.columns[k]
                    for f, k in zip(member.features, own, strict=True)
                )
            )
            for member, own in zip(members, positions, strict=True)
        ]

    def averaged(parts: list[Answers]) -> Answers:
        outputs = np.average([np.asarray(p.outputs, float) for p in parts], 0, blend.weights)
        if not model.is_classifier:
            return Answers(outputs)
        # A row on which some member gives no answer has no label.
        has_answer = ~np.isnan(outputs).any(axis=1)
        labels = tuple(
            prediction.decode(np.where(has_answer, outputs[:, span].argmax(axis=1), np.nan))
            for prediction, span in zip(
                model.outputs_in(Role.PREDICTION), model.output_slices, strict=True
            )
        )
        return Answers(outputs, labels)

    def answer(rows: Rows) -> Answers:
        return averaged([o.answer(own) for o, own in zip(oracles, rows_of_each(rows), strict=True)])

    def accepts(rows: Rows) -> Bools:
        pairs = zip(oracles, rows_of_each(rows), strict=True)
        accepted = [o.accepts(own) for o, own in pairs if o.accepts is not None]
        return np.asarray(np.all([np.ones(len(rows), dtype=bool), *accepted], axis=0))

    askers: list[Callable[[Any], Answers]] = [
        o.answer_as_given for o in oracles if o.answer_as_given
    ]

    def answer_as_given(table: Any) -> Answers:
        return averaged([ask(table) for ask in askers])

    libraries = ", ".join(dict.fromkeys(o.name for o in oracles))
    classes = tuple(tuple(target.classes or ()) for target in model.targets)
    return Oracle(
        f"the mean of {len(members)} models from {libraries}",
        answer,
        accepts,
        classes if model.is_classifier else None,
        answer_as_given if len(askers) == len(members) else None,
    )


def _oracle_of(source: Any, member: Scorer) -> Oracle:
    """A member that is already converted, or has no probabilities, is its own oracle."""
    is_estimator = hasattr(source, "fit")
    has_outputs = hasattr(source, "predict_proba") or not (is_estimator and member.is_classifier)
    if has_outputs and (is_estimator or library_of(source) is not None):
        return oracle_of(source, member)
    return Oracle("treeport's own predictor", member.answer)


def _member(source: Any, model: Program) -> Scorer:
    """Import a member, with the user's category names if it stores only their codes."""
    member = import_source(source, ImportOptions())
    if len(member.features) != len(model.features) - model.has_offset:
        return member
    named = {
        position: feature.categories or ()
        for position, (own, feature) in enumerate(
            zip(member.features, model.features, strict=False)
        )
        if feature.is_text and own.is_coded
    }
    return import_source(source, ImportOptions(categories=named)) if named else member
