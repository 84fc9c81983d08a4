"""Steps that hold other steps."""

import operator
from typing import Any

import numpy as np

from treeport.importers.pipelines.flow import chain_of
from treeport.importers.tracing.columns import Columns
from treeport.importers.tracing.standins import StandIn, unwrap
from treeport.importers.tracing.steps.running import Call, formula, run_step
from treeport.importers.tracing.symbolic.trace import current
from treeport.importers.tracing.symbolic.values import Value


def inner_step(name: str, step: Any, given: Columns) -> Columns:
    return run_step(f"{current().step.name}__{name}", step, given)


@formula("sklearn", "Pipeline")
def _pipeline(call: Call) -> list[Value]:
    columns = call.given
    for name, step in chain_of(call.step):
        columns = inner_step(name, step, columns)
    return columns.values


@formula("sklearn", "FrozenEstimator")
def _frozen(call: Call) -> list[Value]:
    return run_step(current().step.name, call.step.estimator, call.given).values


@formula("sklearn", "FeatureUnion")
def _union(call: Call) -> list[Value]:
    return _side_by_side(
        call, [(name, step, call.given) for name, step in call.step.transformer_list]
    )


@formula("sklearn", "ColumnTransformer")
def _by_columns(call: Call) -> list[Value]:
    union, table, branches = call.step, StandIn(call.given), []
    names = getattr(union, "feature_names_in_", None) if call.given.is_frame else None
    for name, step, key in union.transformers_:
        if step == "drop" or not (positions := list(union._transformer_to_input_indices[name])):
            continue
        own: Any = positions if names is None else list(names[positions])
        own = own[0] if np.isscalar(key) else own
        part = table[own] if names is not None else getattr(table, "iloc", table)[:, own]
        branches.append((name, step, unwrap(part)))
    return _side_by_side(call, branches)


def _side_by_side(call: Call, branches: list[tuple[str, Any, Columns]]) -> list[Value]:
    values, weights = [], call.step.transformer_weights or {}
    for name, step, given in branches:
        if step != "drop":
            part = inner_step(name, step, given)
            if name in weights:
                part = unwrap(operator.mul(StandIn(part), weights[name]))
            values += part.values
    return values
