"""Follow each raw column through a pipeline's steps, however they are nested."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.errors import TreeportWarning, warn
from treeport.importers.overrides import overridden_method
from treeport.importers.pipelines.functions import Operation, operations_of
from treeport.importers.pipelines.numeric_step import FunctionStep, NumericStep
from treeport.importers.pipelines.signals import Block, RawColumn, Signal, working_dtype
from treeport.importers.pipelines.steps import (
    FoldableStep,
    ImputerStep,
    Label,
    RefusedStepError,
    dense,
)
from treeport.importers.pipelines.transformers import step_of, transform_of, unfoldable
from treeport.importers.sklearn.estimators import is_a, require_fitted, sklearn

CONTAINERS = ("ColumnTransformer", "FeatureUnion")

# On these, a function's traced operations must agree with the function itself.
_TRIAL_VALUES = (-70.5, -1, 0, 0.25, 1, 3, 100, np.nan)


@contextmanager
def probing() -> Iterator[None]:
    """Let steps compute on infinities and NaN, without their prints and warnings."""
    with (
        redirect_stdout(io.StringIO()),
        sklearn().config_context(assume_finite=True),
        np.errstate(all="ignore"),
        warnings.catch_warnings(record=True) as ours,
    ):
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", TreeportWarning)
        yield
    for warning in ours:
        warn(warning.message)


def chain_of(pipeline: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """The named steps that act at prediction, with nested Pipelines flattened."""
    chain = []
    for name, step in pipeline.steps:
        if is_a(step, "Pipeline") and not overridden_method(step):
            chain += chain_of(step, f"{prefix}{name}__")
        # imbalanced-learn's samplers act only in training.
        elif not (step is None or isinstance(step, str) or hasattr(step, "fit_resample")):
            chain.append((prefix + name, step))
    return chain


@dataclass
class Flow:
    raw: list[RawColumn]
    is_frame: bool
    output: Block = field(init=False)
    """What the last step is given."""
    steps: list[tuple[FoldableStep, Block]] = field(default_factory=list)
    """The steps in the order that they run, each with its input."""

    def follow(self, transformers: list[tuple[str, Any]]) -> "Flow":
        block = Block(tuple(Signal(c, working_dtype(c.dtype)) for c in self.raw), self.is_frame)
        self.output = self._chain(transformers, block)
        return self

    def _chain(self, transformers: list[tuple[str, Any]], block: Block) -> Block:
        for name, transformer in transformers:
            block = self._through(name, transformer, block)
        return block

    def _through(self, name: str, transformer: Any, block: Block) -> Block:
        if isinstance(transformer, str):  # "passthrough"
            return block
        label = Label.of(name, transformer)
        if overridden_method(transformer):
            raise unfoldable(label)
        if is_a(transformer, "FrozenEstimator"):
            return self._through(name, transformer.estimator, block)
        if is_a(transformer, "Pipeline"):
            return self._chain(chain_of(transformer, f"{name}__"), block)
        if is_a(transformer, *CONTAINERS):
            return self._side_by_side(name, transformer, block)
        if is_a(transformer, "FunctionTransformer"):
            return self._function(label, transformer, block)
        if is_a(transformer, "SelectorMixin"):
            for signal in block.signals:
                signal.raw.is_read = True
            is_frame = _gives_frames(transformer)
            stored = block.stored(is_frame=is_frame and block.is_frame, is_sparse=block.is_sparse)
            return replace(stored, is_frame=is_frame).take(transformer.get_support(indices=True))
        return self._apply(step_of(label, transformer, block), block)

    def _apply(self, step: FoldableStep, block: Block, *, stays_sparse: bool = False) -> Block:
        self.steps.append((step, block))
        for signal in block.signals:
            signal.raw.is_read = True
            signal.raw.is_number |= signal.is_raw and isinstance(step, NumericStep)
        sample = step.transform(step.valid_row[None, :].copy())
        if sample.shape[1] != len(step.sources):
            raise RefusedStepError(
                step.label, "treeport cannot tell which column each output comes from"
            )
        dtype = working_dtype(dense(sample).dtype)
        if isinstance(step, ImputerStep) and step.copy_count and block.common_dtype.kind != "f":
            dtype = _dtype_of(step, block.common_dtype)
        signals = [
            block.signals[k].after(step, output, dtype)
            for output, k in enumerate(step.sources.tolist())
        ]
        is_frame, is_sparse = hasattr(sample, "columns"), stays_sparse or hasattr(sample, "toarray")
        return Block(tuple(signals)).stored(is_frame=is_frame, is_sparse=is_sparse)

    def _side_by_side(self, name: str, union: Any, block: Block) -> Block:
        if is_a(union, "ColumnTransformer"):
            require_fitted(union)
            columns = union._transformer_to_input_indices
            branches = [(n, t, block.take(columns[n])) for n, t, _ in union.transformers_]
        else:
            _refuse_work_in_place(name, union)
            branches = [(n, t, block) for n, t in union.transformer_list]
        parts = []
        for branch, transformer, taken in branches:
            if transformer == "drop" or not taken.signals:
                continue
            part = self._through(f"{name}__{branch}", transformer, taken)
            if (weight := (union.transformer_weights or {}).get(branch)) is not None:
                if part.is_frame and isinstance(weight, np.generic):
                    weight = weight.item()  # As in pandas, this keeps float32 from widening.
                times = Operation("weighted", lambda x, weight=weight: x * weight)  # type: ignore[misc]
                part = self._operate(Label.of(name, union), times, part)
            parts.append(part)
        is_sparse = getattr(union, "sparse_output_", any(part.is_sparse for part in parts))
        joined = Block(tuple(signal for part in parts for signal in part.signals))
        is_frame = _gives_frames(union)
        if not (is_frame or is_sparse) and any(part.stacks_as_objects for part in parts):
            return Block(tuple(replace(signal, dtype=np.dtype(float)) for signal in joined.signals))
        return joined.stored(is_frame=is_frame, is_sparse=bool(is_sparse))

    def _function(self, label: Label, transformer: Any, block: Block) -> Block:
        if transformer.validate:
            block = block.stored(is_frame=False, is_sparse=block.is_sparse)
        if transformer.func is None:
            return replace(block, is_frame=block.is_frame or _gives_frames(transformer))
        operations = operations_of(transformer)
        if block.is_frame:
            _refuse_ambiguous_power(label, operations or ())
        sample = None if operations is None else _checked_output(transformer, operations, block)
        if operations is None or sample is None:
            name = getattr(transformer.func, "__name__", "function")
            raise RefusedStepError(
                label,
                f"its {name} is not made only of operations that treeport can follow, such as "
                "np.log1p, np.sqrt, np.clip and arithmetic with constants",
            )
        block = block.stored(is_frame=block.is_frame, is_sparse=hasattr(sample, "toarray"))
        for operation in operations:
            if not operation.keeps_frame:
                block = block.stored(is_frame=False, is_sparse=block.is_sparse)
            block = self._operate(label, operation, block)
        is_frame = hasattr(sample, "columns")
        return block.stored(is_frame=is_frame, is_sparse=block.is_sparse)

    def _operate(self, label: Label, operation: Operation, block: Block) -> Block:
        """Each column of a frame is computed in its own type."""
        signals = list(block.signals)
        for dtype in dict.fromkeys(signal.dtype for signal in block.signals):
            positions = [k for k, signal in enumerate(block.signals) if signal.dtype == dtype]
            valid_row = np.ones(len(positions), dtype)
            if dtype.kind in "iu" and operation.apply(valid_row).dtype.kind in "iu":
                raise RefusedStepError(
                    label,
                    f"it computes in {dtype}, which can overflow",
                    "Give the column as floats",
                )
            step = FunctionStep(
                label,
                operation.apply,
                valid_row,
                np.arange(len(positions)),
                lambda _: operation.edges,
                is_comparison=operation.is_comparison,
            )
            computed = self._apply(step, block.take(positions), stays_sparse=block.is_sparse)
            for position, signal in zip(positions, computed.signals, strict=True):
                signals[position] = signal
        return replace(block, signals=tuple(signals))


def _refuse_work_in_place(name: str, union: Any) -> None:
    for key, value in union.get_params().items():
        if key.endswith("__copy") and value is False:
            raise RefusedStepError(
                Label.of(name, union),
                f"with {key}=False, one branch may overwrite the input of the next",
                "Train with copy=True",
            )


def _refuse_ambiguous_power(label: Label, operations: tuple[Operation, ...]) -> None:
    on_frame = takewhile(lambda operation: operation.keeps_frame, operations)
    if any(operation.is_ambiguous_on_frames for operation in on_frame):
        raise RefusedStepError(
            label,
            "before numpy 2.3, its np.power can round differently for pandas and for Polars",
            "Write it with ** or upgrade numpy",
        )


def _dtype_of(step: FoldableStep, given: np.dtype[Any]) -> np.dtype[Any]:
    return working_dtype(dense(step.transform(step.valid_row[None, :].astype(given))).dtype)


def _gives_frames(transformer: Any) -> bool:
    config = sklearn("utils._set_output")._get_output_config("transform", transformer)
    return bool(config["dense"] != "default")


def _checked_output(transformer: Any, operations: tuple[Operation, ...], block: Block) -> Any:
    """The real function's output for a few rows, or None if the operations give another."""
    rows: Array = np.repeat([_TRIAL_VALUES], len(block.signals), axis=0).T
    rows = rows.astype(np.result_type(block.common_dtype, np.float32))
    sample = transform_of(transformer, block)(rows.copy())
    for operation in operations:
        rows = operation.apply(rows)
    return sample if np.array_equal(dense(sample), rows, equal_nan=True) else None
