"""Pipelines, folded into the splits of their last step, so that the model reads raw columns.

1. `flow` follows each raw column through the steps, to the inputs of the last one. A column at any
   point on that way is a `Signal`.
2. `cells` divides each such input into cells: the bins between the trees' thresholds, or the
   categories. A `Lookup` maps each value to its cell.
3. `steps` and `numeric_step` pull each lookup back through the real `transform`, last step first.
   To pull back is to turn a lookup on a step's output into the equivalent one on its input.
4. `rewrite` turns each split into a test on the raw column.

Steps that mix columns, and users' own code, are traced instead: see `traced`.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from treeport.errors import TreeportError, UnsupportedError
from treeport.importers.options import ImportOptions
from treeport.importers.pipelines import inputs
from treeport.importers.pipelines.flow import Flow, chain_of, probing
from treeport.importers.pipelines.input_types import (
    computed_and_tested,
    warn_of_assumed_types,
    with_observed_types,
)
from treeport.importers.pipelines.last_step import (
    import_last_step,
    last_estimator,
    reads_absent_as_missing,
    with_integers_rounded,
)
from treeport.importers.pipelines.numeric_step import NumericStep
from treeport.importers.pipelines.refusals import refused_by_flow
from treeport.importers.pipelines.rewrite import Rewriter
from treeport.importers.pipelines.steps import RefusedStepError
from treeport.importers.pipelines.traced import convert_traced, traced_count
from treeport.importers.registry import import_source
from treeport.importers.sklearn.estimators import stored_names
from treeport.importers.sklearn.wrappers import has_members, wrapped
from treeport.ir import Forest, Origin, Scorer
from treeport.ir.forest import NotAForestError
from treeport.tables.table import Column


def convert(pipeline: Any, options: ImportOptions) -> Scorer:
    chain = chain_of(pipeline)
    if len(chain) == 1:
        return import_source(chain[0][1], options)
    try:
        count = traced_count(chain)
        if options.data is not None and (more := traced_count(chain, is_cautious=True)) > count:
            with suppress(TreeportError):  # The data may be of a kind that only folding takes.
                return convert_traced(chain, more, options)
        if count:
            return convert_traced(chain, count, options)
        return _folded_or_traced(pipeline, chain, options)
    except RefusedStepError as error:
        raise error.for_pipeline(pipeline) from None


def _folded_or_traced(
    pipeline: Any, chain: list[tuple[str, Any]], options: ImportOptions
) -> Scorer:
    try:
        return _folded_into_each(pipeline, chain, options)
    except NotAForestError:  # The steps' outputs must be computed.
        return convert_traced(chain, len(chain) - 1, options)
    except RefusedStepError:
        if options.data is not None:  # Its formula may be exact where folding is not.
            with suppress(UnsupportedError):
                return convert_traced(chain, len(chain) - 1, options)
        raise


def _folded_into_each(
    pipeline: Any, chain: list[tuple[str, Any]], options: ImportOptions
) -> Scorer:
    try:
        if not (chain and has_members(chain[-1][1])):
            return _folded(pipeline, options)
    except NotAForestError:
        if wrapped(chain[-1][1]) is None:
            raise
    # The last step passes its input to its members, so the earlier steps are folded into each.
    *before, (name, last) = chain
    return import_source(last, replace(options, steps_before=tuple(before), step_name=name))


def _folded(pipeline: Any, options: ImportOptions) -> Forest:
    with probing():
        flow, sample = inputs.follow_sample(pipeline, options)
        flow = with_integers_rounded(pipeline, flow, sample)
        flow = with_observed_types(pipeline, flow, sample, options.data_as_given)
        inner = import_last_step(pipeline, flow, sample, options)
        stored = stored_names(inputs.first_step(pipeline))
        # Rows that are given by position have a place for every column, dropped or not.
        by_name = stored is not None and options.feature_names is None
        columns = inputs.needed_columns(flow) if by_name else flow.raw
        _mark_unread_text(flow, sample)
        absent_is_missing = reads_absent_as_missing(pipeline, flow)
        rewriter = Rewriter(inner, flow, columns, absent_is_missing=absent_is_missing)
        if apart := rewriter.columns_split_at_minus_infinity():
            refused = refused_by_flow(flow, last_estimator(pipeline))
            if apart - {raw for raw, lookup in refused if lookup.cell_of(-math.inf)}:
                raise NotAForestError("No threshold tells -inf from the lowest finite number.")
        model = rewriter.model()
    if options.data is None:
        warn_of_assumed_types(computed_and_tested(flow, inner))
    return replace(
        model,
        has_feature_names=options.has_names(len(flow.raw), stored),
        origin=_origin(inner.origin, flow),
    )


def _mark_unread_text(flow: Flow, sample: dict[int, Column]) -> None:
    """Give a category to each text column that no step looks into, so that it accepts text."""
    passed = {signal.raw for signal in flow.output.signals if signal.is_raw}
    for position, column in sample.items():
        raw = flow.raw[position]
        if not (raw in passed or raw.is_named) and column.holds_text:
            raw.add_categories([""])


def _origin(inner: Origin, flow: Flow) -> Origin:
    computed = [
        s.raw for step, block in flow.steps if isinstance(step, NumericStep) for s in block.signals
    ]
    types = " and ".join(sorted({column.dtype.name for column in computed}))
    note = f"Preprocessing is folded in, as it computes on {types} columns." * bool(types)
    return replace(
        inner, estimator=f"{inner.estimator} in a Pipeline", note=f"{inner.note} {note}".strip()
    )
