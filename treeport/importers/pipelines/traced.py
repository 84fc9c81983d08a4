"""Cut a pipeline after the last step that does not fold, and trace the steps up to there."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treeport import extras
from treeport.errors import InputError
from treeport.importers.options import ImportOptions, NeedsDataError
from treeport.importers.overrides import overridden_method
from treeport.importers.pipelines.flow import CONTAINERS, Flow, chain_of, probing
from treeport.importers.pipelines.functions import may_treat_frames_apart, operations_of
from treeport.importers.pipelines.input_types import warn_of_assumed_types
from treeport.importers.pipelines.inputs import frame_of
from treeport.importers.pipelines.signals import Block, RawColumn, Signal
from treeport.importers.pipelines.steps import Label, RefusedStepError
from treeport.importers.pipelines.transformers import READERS
from treeport.importers.registry import import_source
from treeport.importers.sklearn.estimators import input_names, is_a, stored_names
from treeport.importers.wrappers import Prepare
from treeport.ir import Scorer
from treeport.ir.renaming import with_fields
from treeport.tables.frames import as_table

Chain = Sequence[tuple[str, Any]]
_SYNTHETIC_ROWS = 100


def _leaves(name: str, step: Any) -> list[tuple[str, Any]]:
    """The step, or all that it holds if it is a container, by name."""
    if overridden_method(step) or not is_a(step, "FrozenEstimator", "Pipeline", *CONTAINERS):
        return [] if isinstance(step, str) else [(name, step)]
    if is_a(step, "FrozenEstimator"):
        return _leaves(name, step.estimator)
    if is_a(step, "Pipeline", "FeatureUnion"):
        held = chain_of(step) if is_a(step, "Pipeline") else step.transformer_list
    else:
        held = getattr(step, "transformers_", step.transformers)
    return [leaf for part, own, *_ in held for leaf in _leaves(f"{name}__{part}", own)]


def _folds(leaf: Any) -> bool:
    if overridden_method(leaf):
        return False
    if is_a(leaf, "FunctionTransformer"):
        return leaf.func is None or operations_of(leaf) is not None
    return is_a(leaf, *READERS, "SelectorMixin")


def _surely_folds(leaf: Any) -> bool:
    return _folds(leaf) and not may_treat_frames_apart(leaf)


def traced_count(chain: Chain, *, is_cautious: bool = False) -> int:
    """How many steps must be traced, so that the rest fold.

    With `is_cautious`, a function is traced too if it may act differently on a real frame.
    """
    test = _surely_folds if is_cautious else _folds
    folding = [all(test(leaf) for _, leaf in _leaves(*step)) for step in chain[:-1]]
    return max((k for k, folds in enumerate(folding, start=1) if not folds), default=0)


def convert_traced(chain: Chain, count: int, options: ImportOptions) -> Scorer:
    """The first `count` steps are traced."""
    pipeline = extras.require("sklearn.pipeline", "A Pipeline").Pipeline
    if options.data is None:
        options, computed_on = _with_synthetic_rows(chain[:count], options)
        model = convert_traced(chain, count, options)
        warn_of_assumed_types(computed_on)
        return model

    def import_rest(inner: ImportOptions) -> Scorer:
        if inner.is_sparse and len(chain) > count + 1:
            raise _SparseError
        rest = chain[count:]
        return import_source(pipeline(list(rest)) if rest[1:] else rest[0][1], inner)

    try:
        model = trace(chain[:count], import_rest, options)
    except _SparseError:  # Folding takes its input to be dense.
        return convert_traced(chain, len(chain) - 1, options)
    kind = model.origin.estimator.replace(" in a Pipeline", "") + " in a Pipeline"
    return with_fields(model, origin=replace(model.origin, estimator=kind))


class _SparseError(Exception):
    pass


def convert_prepared(source: Any, options: ImportOptions) -> Scorer:
    """For `prepare=`. A Pipeline's own steps are traced with it."""
    if is_a(source, "Pipeline") and not overridden_method(source):
        chain = [*prepare_step(options), *chain_of(source)]
        return convert_traced(chain, traced_count(chain, is_cautious=True), options)
    return trace(prepare_step(options), lambda inner: import_source(source, inner), options)


def prepare_step(options: ImportOptions) -> Chain:
    if options.data is None:
        raise NeedsDataError(
            "prepare= is traced by running it, so it needs some raw rows. Give them as data=."
        )
    assert options.prepare is not None
    return [("prepare", Prepare(options.prepare))]


def trace(
    steps: Chain, import_rest: Callable[[ImportOptions], Scorer], options: ImportOptions
) -> Scorer:
    """`import_rest` imports the model that follows the steps, given rows that they have made."""
    extras.require("pandas", "Tracing a step")
    from treeport.importers.tracing.tracer import Tracer  # Late: it needs pandas.

    return Tracer(steps, import_rest, options).model()


@dataclass
class _PartialFlow(Flow):
    """Skips each step that does not fold, to learn the columns' kinds from the other steps."""

    computed_on: set[RawColumn] = field(default_factory=set)
    """The columns that reach such a step."""

    def _through(self, name: str, transformer: Any, block: Block) -> Block:
        try:
            return super()._through(name, transformer, block)
        except (IndexError, RefusedStepError, ValueError):
            self.computed_on |= {signal.raw for signal in block.signals}
            return Block((Signal(RawColumn(-1, name, np.dtype(float)), np.dtype(float)),))


def _with_synthetic_rows(
    steps: Chain, options: ImportOptions
) -> tuple[ImportOptions, list[RawColumn]]:
    """The options with made-up data, and the columns on which the steps compute.

    scikit-learn's own steps show which columns they take, and which of them hold categories.
    """
    extras.require("pandas", "Tracing a step")
    from treeport.importers.tracing.steps import formula_of  # Late: it needs pandas.
    from treeport.importers.tracing.symbolic.refusals import without_formula

    for name, leaf in (own for step in steps for own in _leaves(*step) if not _folds(own[1])):
        if not type(leaf).__module__.startswith("sklearn.") or hasattr(leaf, "func"):
            raise NeedsDataError.of(name, leaf)
        if formula_of(leaf) is None:
            raise without_formula(Label.of(name, leaf))
    first = steps[0][1]
    if not hasattr(first, "n_features_in_"):
        raise InputError("This Pipeline is not fitted. Call its fit method first.")
    stored = stored_names(first)
    raw = [RawColumn(k, own, np.dtype(float)) for k, own in enumerate(input_names(first, options))]
    survey = _PartialFlow(raw, is_frame=stored is not None)
    with probing():
        survey.follow(list(steps))
    generator, columns = np.random.default_rng(0), []
    declared = options.declared_types([column.name for column in raw])
    for column in raw:
        if column.position in declared:
            column.was_float32 = declared[column.position] == np.float32
            column.has_known_type = True
        if column.is_named:
            # The tracer learns from the rows whether the column has gaps, and how they are spelt.
            gap = None if column.missing_is_none else np.nan
            gaps = [gap] * (column.missing_is_none or bool(column.seen_missing))
            values = np.array([*gaps, *column.known_values], dtype=object)
            columns.append(np.resize(values, _SYNTHETIC_ROWS))
        else:
            dtype = np.float32 if column.was_float32 else np.float64
            columns.append(generator.uniform(0.5, 2, _SYNTHETIC_ROWS).astype(dtype))
    rows = np.column_stack(columns) if stored is None else frame_of(stored, columns)
    options = replace(options, data=as_table(rows), data_as_given=rows, has_made_up_rows=True)
    return options, [column for column in raw if column.is_number or column in survey.computed_on]
