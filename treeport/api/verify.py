"""`verify`."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.api.model import Model
from treeport.api.sources import import_model, import_options, import_prepared, original_of
from treeport.errors import InputError, TreeportError
from treeport.exporters.export import Export, model_settings
from treeport.files import PathLike
from treeport.importers.options import ImportOptions, NeedsDataError
from treeport.importers.registry import import_source, library_of
from treeport.importers.wrappers import Traced
from treeport.ir import Forest, Program, Scorer
from treeport.passes.outputs import without_outputs
from treeport.roundtrip.check import check_export
from treeport.roundtrip.report import Report
from treeport.runtimes.base import RunOptions
from treeport.runtimes.registry import read_export


def verify(
    export: Export | PathLike,
    original: Any = None,
    *,
    data: Any = None,
    prepare: Callable[[Any], Any] | None = None,
    connection: Any = None,
    live_rows: int | None = None,
    device: str | None = None,
    probes: PathLike | None = None,
) -> Report:
    """Run an export, or a saved one, on its real engine, and compare it with the source.

    The source is `original`, or else the estimator that the export was made from. The rows are
    probes made from the model's own splits, and those of `data`. SQL runs on `connection` (a URL
    or an open connection) if one is given, and C on the emulated `device` if one is named.
    With `live_rows`, that many rows of the real table are checked too, through the deployed view
    if there is one, and nothing is written there. `prepare` is as for `convert`. `probes` names a
    .csv or .json file for all the rows and the source's answers, on which to test a binding.
    """
    if isinstance(export, str) and "\n" in export:
        raise InputError("That is an export's text. Pass the export itself, or its file's path.")
    if isinstance(export, str | os.PathLike):
        export = read_export(Path(export))
    if not isinstance(export, Export):
        raise InputError(
            f"Cannot verify a {type(export).__name__}. Pass what to_python, to_sql, to_c "
            "or the like returned, or the path that it was saved to."
        )
    options = import_options(None, None, None, data, None, None, prepare).for_export(
        export.settings
    )
    if (
        isinstance(own := export.original, Traced)
        and original is own.source
        and prepare in (None, own.prepare)
    ):
        original = None
    elif prepare is not None and original is None:
        raise InputError("prepare= goes before a model. Pass that too, as original.")
    model, also_probing = _models(export, original, options)
    return check_export(
        export,
        model,
        export.original if original is None else options.as_traced(original_of(original)),
        read_data=lambda _: data,
        options=RunOptions(connection=connection, live_rows=live_rows, device=device),
        also_probing=also_probing,
        probe_path=None if probes is None else Path(probes),
    )


def _models(export: Export, original: Any, options: ImportOptions) -> tuple[Scorer, list[Scorer]]:
    """The model that names the inputs and outputs, and any other whose splits deserve probes."""
    exported = export.model
    if original is None or original is export.original:
        if exported is None:
            raise InputError("A saved export does not hold its model. Pass it as original.")
        return exported, []
    if isinstance(original, Model | Scorer) and options.prepare is None:
        return import_model(original), []
    if exported is not None and (plain := without_outputs(exported)) is not exported:
        model, others = _models(replace(export, model=plain), original, options)
        return exported if model is plain else model, others
    if exported is None or original_of(original) is None:
        return options.finish(import_prepared(original, options)), []
    # Prefer the export's model, which has the options that it was converted with.
    theirs = _convert_plainly(original, exported, options)
    if theirs is None:
        return exported, []
    names, their_names = exported.feature_names, theirs.feature_names
    if len(names) == getattr(original, "n_features_in_", None) != len(their_names):
        return exported, []  # Given feature_names, a Pipeline keeps the columns that it drops.
    if len(names) != len(their_names) or (names != their_names and set(names) == set(their_names)):
        return theirs, []
    # An export made straight from an estimator was given no names, so none may be assumed.
    are_named = exported.has_feature_names and theirs.has_feature_names
    is_renamed = exported.classes != theirs.classes or (are_named and names != their_names)
    if _shape(exported) != _shape(theirs) or (is_renamed and export.original is not None):
        return theirs, []
    kinds = [[(f.is_text, f.is_named) for f in model.features] for model in (exported, theirs)]
    return exported, [theirs] if kinds[0] == kinds[1] and _differ(exported, theirs) else []


def _convert_plainly(original: Any, exported: Scorer, given: ImportOptions) -> Scorer | None:
    """None if `original` needs options, such as categories, that only the export was given."""
    options = ImportOptions(offset=model_settings(exported).get("offset"))
    # A blend may be compared with the user's own averaging class.
    may_be_any_estimator = isinstance(exported, Program) and hasattr(original, "predict")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with suppress(NeedsDataError):
                if given.prepare is None:
                    return options.finish(import_source(original, options))
            return given.finish(import_prepared(original, given))
    except NeedsDataError:
        raise
    except TreeportError:
        if library_of(original) is None and not may_be_any_estimator:
            raise
        return None


def _shape(model: Scorer) -> list[int]:
    """The targets' sizes. A forest counts scores, since a Booster does not know its classes."""
    if isinstance(model, Forest):
        return [target.score_count for target in model.targets]
    return [-target.output_count for target in model.targets]


def _differ(first: Scorer, second: Scorer) -> bool:
    """Whether the two models would get different probes."""
    categories = [[feature.categories for feature in model.features] for model in (first, second)]
    trees = [[t for forest in model.forests for t in forest.trees] for model in (first, second)]
    return (
        categories[0] != categories[1]
        or len(trees[0]) != len(trees[1])
        or not all(
            np.array_equal(getattr(ours, name), getattr(theirs, name))
            for ours, theirs in zip(*trees, strict=True)
            for name in ("feature", "threshold", "category_code")
        )
    )
