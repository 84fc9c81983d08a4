"""An input for XGBoost's `base_margin`, LightGBM's `init_score` or CatBoost's `baseline`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from treeport.errors import InputError
from treeport.ir import (
    Aggregation,
    Expr,
    Feature,
    Program,
    ProgramBuilder,
    Role,
    Run,
    Scorer,
    as_program,
)
from treeport.ir.expressions import call
from treeport.ir.program_builder import opened
from treeport.passes.lowering import rewrite

_BOOSTERS = ("XGBoost", "LightGBM", "CatBoost")


def with_offset(model: Scorer, name: str) -> Program:
    """The model with one more input, which is added to each booster's score before its link."""
    program = as_program(model)
    if program.has_offset and program.feature_names[-1] == name:
        return program
    _check(program, name)

    def add_offset(builder: ProgramBuilder, run: Run) -> Sequence[Expr]:
        forest, offset = run.forest, builder.inputs[-1]
        if forest.origin.library != "LightGBM":  # The other two store it as a float32.
            offset = call("round32", offset)
        if is_xgboost := forest.origin.library == "XGBoost":
            forest = replace(forest, base_scores=())  # It starts from the margin instead.
        [score] = builder.run(forest, run.reads, [f"{run.names[0]}_without_offset"])
        if not is_xgboost:
            return [score + offset]
        # Each tree is then added to a float32 of the offset's size.
        error = min(2.0**-23 * math.sqrt(len(forest.trees)), 1e-3)
        return [score + call("approximately", offset, tables=[[error, 0]])]

    wider = replace(program, features=(*program.features, Feature(name)), has_offset=True)
    program = rewrite(wider, run_pass=add_offset)
    builder, result = opened(program)
    return builder.build_like(program, builder.without_label_for_missing(result))


def _check(program: Program, name: str) -> None:
    if program.has_offset:
        raise InputError("This model already has an offset. Leave offset= out.")
    if program.outputs_in(Role.EXTRA):
        raise InputError("Give offset= to the model itself, before adding outputs to it.")
    if name in program.feature_names:
        raise InputError(
            f'offset names "{name}", which is one of the model\'s features. Give the offset a '
            "name of its own, and fill that column with the margin."
        )
    forests = program.forests
    if not forests or any(forest.origin.library not in _BOOSTERS for forest in forests):
        raise InputError("offset= is for models from XGBoost, LightGBM and CatBoost. Leave it out.")
    if any(forest.aggregation is Aggregation.MEAN for forest in forests):
        raise InputError(
            'LightGBM cannot train a random forest (boosting="rf") with an init_score, so this '
            "model has no offset. Leave offset= out."
        )
    if (count := max(forest.score_count for forest in forests)) > 1:
        raise InputError(
            f"offset= adds one input, but this model has {count} raw scores, and would need an "
            "offset for each. Export it without one, and add yours to its raw scores."
        )
