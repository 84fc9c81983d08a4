"""Compare a fresh import with its library, and refuse it if their predictions differ."""

import io
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from treeport.arrays import Bools
from treeport.errors import EngineError, InputError, UnsupportedError, warn
from treeport.importers.options import ImportOptions
from treeport.importers.registry import library_of
from treeport.ir import UNSEEN, Answers, Forest, Rows, Scorer, as_program
from treeport.passes.lowering import on_forests, rewrite
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.expected import expected_answers, with_table_as_given
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.oracles.registry import oracle_of
from treeport.roundtrip.oracles.user_tables import in_container, take_rows
from treeport.roundtrip.probes import probe_rows

_PROBE_ROWS = 200
_DATA_ROWS = 64
_TREES_PROBED = 8
_VALUES_SHOWN = 8
_LARGEST_EXACT_IN_FLOAT32 = 2**24
_SKIP = "convert(..., check=False), or --no-check, skips this comparison"


@dataclass(frozen=True)
class _Difference:
    """Rows on which the library and the imported model disagree."""

    description: str
    documented_cause: str | None = None
    is_in_given_table: bool = False


def check_import(model: Scorer, source: Any, options: ImportOptions) -> None:
    """Predict a few hundred probes and user rows with `source`, and raise on a mismatch."""
    try:
        # Libraries print as they predict, and standard output may be the export's.
        with (
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            warnings.simplefilter("ignore")
            difference = _find_difference(model, source, options)
    except EngineError as error:
        _report_failure(source, error)
        return
    if difference is None:
        return
    if difference.documented_cause is not None:
        warn(f"{difference.description} {difference.documented_cause}")
    elif difference.is_in_given_table:
        raise InputError(
            f"{difference.description} They differ only when the library gets your table as it "
            f"is. Give data= with the column types of training. {_SKIP}."
        )
    else:
        raise UnsupportedError(
            f"{difference.description} So the model uses something that treeport does not read, "
            "and an export would be wrong. Update treeport, or train without the setting that is "
            f"new or unusual. {_SKIP}."
        )


def _find_difference(model: Scorer, source: Any, options: ImportOptions) -> _Difference | None:
    oracle = oracle_of(options.as_traced(source), model)
    if isinstance(model, Forest):
        outline: Scorer = _with_few_trees(model)
    else:
        outline = rewrite(as_program(model), run_pass=on_forests(_with_few_trees))
    rows = _accepted(oracle, probe_rows(outline, max_rows=_PROBE_ROWS).rows)
    table, data = _some_data(model, oracle, options)
    if data is not None:
        rows = Rows.concatenate([rows, data])
    if not len(rows):
        return None
    # Finding the accepted rows again would run feature code many more times.
    expected = expected_answers(replace(oracle, accepts=None), model, rows)
    actual = model.answer(rows)

    def described(theirs: Answers, wrong: Bools) -> str:
        return _describe(model, oracle, rows, wrong, theirs, actual)

    if (wrong := compare(model, rows, expected.answers, actual).wrong).any():
        is_overridden = options.missing is not None and hasattr(source, "fit")
        cause = "The estimator was not fitted with that missing=." if is_overridden else None
        return _Difference(described(expected.answers, wrong), cause)
    if table is None or data is None:
        return None
    given = with_table_as_given(expected, oracle, model, table, data)
    if given is None or not (wrong := compare(model, rows, given.answers, actual).wrong).any():
        return None
    cause = _documented_cause(model, table, rows.take(wrong))
    return _Difference(described(given.answers, wrong), cause, is_in_given_table=True)


def _with_few_trees(model: Forest) -> Forest:
    """A few of the trees, to make probes from cheaply. The probes then test the whole model."""
    count = len(model.trees)
    if count <= 2 * _TREES_PROBED:
        return model
    chosen = set(np.linspace(0, count - 1, _TREES_PROBED).astype(int).tolist())
    is_read = np.zeros(len(model.columns) + 1, dtype=bool)  # The last is a leaf's feature, -1.
    for position in [*chosen, *range(count)]:
        columns = model.trees[position].feature
        adds_a_feature = not is_read[columns[columns < len(model.features)]].all()
        if position in chosen or (adds_a_feature and len(chosen) < 2 * _TREES_PROBED):
            chosen.add(position)
            is_read[columns] = True
    is_read[: len(model.features)] = True
    renumbered = np.append(is_read[:-1].cumsum() - 1, -1)
    trees = [model.trees[position] for position in sorted(chosen)]
    return replace(
        model,
        trees=tuple(replace(tree, feature=renumbered[tree.feature]) for tree in trees),
        tree_weights=(1.0,) * len(trees) if model.tree_weights else (),
        derived=tuple(compress(model.derived, is_read[len(model.features) :])),
    )


def _accepted(oracle: Oracle, rows: Rows) -> Rows:
    return rows if oracle.accepts is None else rows.take(oracle.accepts(rows))


def _some_data(model: Scorer, oracle: Oracle, options: ImportOptions) -> tuple[Any, Rows | None]:
    """Evenly spaced rows of `data`: in their original container, if any, and as `Rows`."""
    if options.data is None or not (count := len(options.data)):
        return None, None
    chosen = np.linspace(0, count - 1, min(count, _DATA_ROWS)).astype(np.int64)
    try:
        if (whole := in_container(options.data_as_given)) is None:
            return None, _accepted(oracle, model.read(options.data).take(chosen))
        rows = model.read(take_rows(whole, chosen))
    except (InputError, EngineError):
        return None, None  # The sample may give only names, or only some of the columns.
    if oracle.accepts is not None:
        is_accepted = oracle.accepts(rows)
        chosen, rows = chosen[is_accepted], rows.take(is_accepted)
    return (take_rows(whole, chosen), rows) if len(rows) else (None, None)


def _documented_cause(model: Scorer, table: Any, rows: Rows) -> str | None:
    """A known, documented reason for the library to read these rows differently."""
    if hasattr(table, "tocsr"):
        return (
            "An export reads dense rows. On a sparse matrix, scalers round differently, and "
            "XGBoost takes an absent zero as missing, which convert(..., missing=0) follows."
        )
    is_large, is_odd_category = np.zeros((2, len(rows)), dtype=bool)
    for feature, column in zip(model.features, rows.columns, strict=True):
        if feature.is_named:
            codes = feature.encode(column)
            is_odd_category |= np.isnan(codes) | (codes == UNSEEN)
        else:
            is_large |= (np.abs(column) > _LARGEST_EXACT_IN_FLOAT32) & (column == np.trunc(column))
    if is_large.all():
        return (
            "They hold integers above 2^24, which the library may round and an export reads in "
            "full. To get the same answers, give the library floats."
        )
    if (is_large | is_odd_category).all():
        return (
            "They hold an unseen or missing category. An export has one kind of each, and the "
            "library can tell None from NaN. Give it the missing values of its training."
        )
    return None


def _describe(
    model: Scorer, oracle: Oracle, rows: Rows, wrong: Bools, theirs: Answers, ours: Answers
) -> str:
    row = int(wrong.argmax())
    values = rows.take(slice(row, row + 1)).values(model.features)
    pairs = [f"{name}={value!r}" for name, [value] in zip(model.feature_names, values, strict=True)]
    shown = ", ".join(pairs[:_VALUES_SHOWN] + ["..."] * (len(pairs) > _VALUES_SHOWN))
    return (
        f"{oracle.name} and treeport answer differently on {wrong.sum():,} of {len(rows):,} rows. "
        f"For {shown}, it gives {_answer_at(theirs, row)} and treeport {_answer_at(ours, row)}."
    )


def _answer_at(answers: Answers, row: int) -> str:
    prediction = repr(np.asarray(answers.predictions()[row]).tolist())
    if answers.labels is None or answers.outputs is None:
        return prediction
    return f"{prediction} {answers.outputs[row, :_VALUES_SHOWN].tolist()}"


def _report_failure(source: Any, error: EngineError) -> None:
    """Handle a library that rejects ordinary rows: the importer may have misread its inputs."""
    cause, name = error.__cause__, type(source).__name__
    reason = str(error) if cause is None else f"{type(cause).__name__}: {cause}"
    reason = reason.strip().partition("\n")[0][:200].rstrip(".")
    # A booster accepts any numeric matrix, so its failure is not about the inputs. Nor is that of a
    # pickle from another release, which can lack attributes. Both can still be imported.
    if library_of(source) != "sklearn" or isinstance(cause, AttributeError | ImportError):
        warn(f"The import was not compared with this {name}, which cannot predict ({reason}).")
        return
    raise UnsupportedError(
        f"This {name} does not predict on the inputs that treeport takes it to have ({reason}), "
        "so an export could be wrong. If its own predict works on your rows, update treeport, or "
        f"train without the setting that is new or unusual. {_SKIP}."
    ) from error
