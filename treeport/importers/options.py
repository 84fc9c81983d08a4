"""What a user can tell an importer that the source does not know."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from treeport.errors import InputError, UnsupportedError, warn
from treeport.importers.offsets import with_offset
from treeport.importers.wrappers import Traced
from treeport.ir import Scorer
from treeport.ir.renaming import with_classes, with_feature_names
from treeport.tables.table import Column, Table, loosely


class DeclaredColumn(NamedTuple):
    name: str | None
    dtype: np.dtype[Any] | None
    """`object` for text."""


class NeedsDataError(InputError, UnsupportedError):
    """Raised when a step must be traced, which requires sample rows."""

    @staticmethod
    def of(name: str, step: Any) -> "NeedsDataError":
        return NeedsDataError(
            f'Cannot export step "{name}" ({type(step).__name__}) without data, because it is '
            "traced by running it. Give some rows as the Pipeline takes them, with --data or "
            "treeport.convert(pipeline, data=rows), and export the result."
        )


@dataclass(frozen=True)
class ImportOptions:
    feature_names: Sequence[str] | None = None
    class_names: Sequence[Any] | None = None
    categories: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    """By feature name or position: the values in code order."""
    data: Table | None = None
    data_as_given: Any = None
    """The frame or array that `data` was read from."""
    may_be_integer_array: bool = True
    """False if it is known that the model does not get its rows as one array of integers."""
    missing: float | None = None
    """XGBoost's `missing=`, which its files and Boosters do not keep."""
    offset: str | None = None
    """The name of one more input, for a booster's `base_margin`, `init_score` or `baseline`."""
    steps_before: tuple[tuple[str, Any], ...] = ()
    """For a meta-estimator at the end of a Pipeline: the steps before it."""
    step_name: str = "model"
    """That meta-estimator's own step name in the Pipeline."""
    declared_columns: Sequence[DeclaredColumn] = ()
    """The inputs that a model store records beside the model, in order."""
    saved_class: str = ""
    """The class with which that store would load the model's file."""
    prepare: Callable[[Any], Any] | None = None
    """The user's function from a raw frame to the frame that the source takes."""
    traces: list[Traced] = field(default_factory=list)
    """The importers add one for each time that they trace steps on `data`."""
    is_sparse: bool = False
    """Traced steps give the source a sparse matrix, of which `data` is a dense copy."""
    has_made_up_rows: bool = False
    """Whether `data` was synthesised from the fitted steps, because the user gave none."""
    export_names: Sequence[str] = ()
    """The features of a saved export that the source is to be compared with."""

    def for_export(self, settings: Mapping[str, Any]) -> "ImportOptions":
        """For comparing with a saved export, whose header has these settings."""
        names = settings.get("features")
        offset = offset if isinstance(offset := settings.get("offset"), str) else self.offset
        listed = [str(name) for name in names if name != offset] if isinstance(names, list) else ()
        return replace(self, export_names=listed, offset=offset)

    def as_traced(self, source: Any) -> Any:
        """The object that `verify` should use as the source, after an import with these options."""
        if not self.traces or source is None:
            return source
        needs_all = any(own.needs_every_category for own in self.traces)
        return replace(
            self.traces[0], source=source, prepare=self.prepare, needs_every_category=needs_all
        )

    def names(self, count: int, stored: Sequence[object] | None, placeholder: str) -> list[str]:
        """The user's names, else the source's, its store's or the sample's, else placeholders."""
        if self.feature_names is not None:
            if len(self.feature_names) != count:
                raise InputError(
                    f"The model has {count} features, but feature_names has "
                    f"{len(self.feature_names)}. Give one name for each, in training order."
                )
            names, own = list(self.feature_names), [str(name) for name in stored or ()]
            new, old = ([*map(loosely, spelt)] for spelt in (names, own))
            if new != old and set(new) == set(old):
                raise InputError(
                    "feature_names renames the features in order, but these are the model's own "
                    "names in another order, so each would read the wrong column. Leave it out. "
                    f"The order is: {', '.join(own)}."
                )
            return names
        declared = [column.name for column in self.declared_columns if column.name]
        if stored is not None:
            own = [str(name) for name in stored]
            return declared if [*map(loosely, declared)] == [*map(loosely, own)] else own
        if len(declared) == count:
            return declared
        if self.data is not None and self.data.has_names:
            # The export knows the training order, which the sample's columns may not keep.
            for order in (self.export_names, [n for n in self.data.names if n != self.offset]):
                if len(order) == count and set(order) <= set(self.data.names):
                    return list(order)
        return [placeholder.format(position) for position in range(count)]

    def has_names(self, count: int, stored: Sequence[object] | None) -> bool:
        """Whether `names` gives real names, as opposed to placeholders."""
        return self.names(count, stored, "") != [""] * count

    def declared_types(self, names: Sequence[str]) -> dict[int, np.dtype[Any]]:
        """By position among these inputs, which are found by name, or else in order."""
        columns: Sequence[DeclaredColumn | None] = self.declared_columns
        by_name = {column.name: column for column in self.declared_columns}
        if len(columns) != len(names) or set(names) <= set(by_name):
            columns = [by_name.get(name) for name in names]
        return {k: c.dtype for k, c in enumerate(columns) if c and c.dtype is not None}

    def is_text(self, position: int, name: str) -> bool:
        """Whether anything that was given shows that the column holds text."""
        if any(isinstance(value, str) for value in self.given_categories(position, name) or ()):
            return True
        if DeclaredColumn(name, np.dtype(object)) in self.declared_columns:
            return True
        data = self.data
        return data is not None and name in data.names and data.column(name).holds_text

    def given_categories(self, position: int, name: str) -> Sequence[Any] | None:
        return self.categories.get(name, self.categories.get(position))

    def adopt(self, model: Scorer) -> Scorer:
        """Apply these options to a source that is already a `Scorer`."""
        count, stored = (
            len(model.features),
            model.feature_names if model.has_feature_names else None,
        )
        if self.missing is not None:
            raise _too_late("missing=")
        if self.has_names(count, stored):
            model = _with_feature_names(model, self.names(count, stored, ""))
        for position, feature in enumerate(model.features):
            given = self.given_categories(position, feature.name)
            held = list(feature.categories or ()) if feature.is_named else []
            if given is not None and not set(given) <= set(held):
                raise _too_late(f'categories= for "{feature.name}"')
        return model

    def finish(self, model: Scorer) -> Scorer:
        """Apply the options common to all sources, and check the keys of `categories`."""
        libraries = {forest.origin.library for forest in model.forests}
        if self.missing is not None and "XGBoost" not in libraries:
            raise InputError("missing= is for XGBoost models alone. Leave it out.")
        names = self.names(len(model.features), model.feature_names, "")
        if self.feature_names is not None:
            model = _with_feature_names(model, names)
        known = {*names, *range(len(names))}
        if unknown := [key for key in self.categories if key not in known]:
            raise InputError(
                f"categories names {unknown[0]!r}, which is not a feature of the model. "
                f"Its features are: {', '.join(names)}."
            )
        self._warn_of_unused_categories(model)
        if self.class_names is not None:
            model = _with_class_names(model, self.class_names)
        return model if self.offset is None else with_offset(model, self.offset)

    def _warn_of_unused_categories(self, model: Scorer) -> None:
        parts = (model, *model.forests)
        used = {f.name for part in parts for f in part.features if f.is_categorical}
        for position, name in enumerate(model.feature_names):
            if name not in used and self.given_categories(position, name) is not None:
                warn(
                    f'categories names "{name}", but the model computes with that column, so the '
                    "export takes the same numbers as the model does. To have it take the values, "
                    "train a Pipeline that starts with an OrdinalEncoder."
                )


def _too_late(option: str) -> InputError:
    return InputError(
        f"{option} cannot change a model that treeport has already converted or trained. "
        "Leave it out, or give it with the estimator or file that the model came from."
    )


def _with_feature_names(model: Scorer, names: Sequence[str]) -> Scorer:
    if model.has_feature_names and model.feature_names == names:
        return model
    return with_feature_names(model, names)


def _with_class_names(model: Scorer, class_names: Sequence[Any]) -> Scorer:
    if not model.is_classifier:
        raise InputError("A regression model has no classes. Leave class_names out.")
    per_target = [class_names] if len(model.targets) == 1 else class_names
    counts = [target.output_count for target in model.targets]
    if list(map(_count_of_labels, per_target)) != counts:
        wanted = " and ".join(map(str, counts))
        raise InputError(
            f"The model has {wanted} classes. Give class_names one distinct name for each, "
            "in class order, and a list for each target if there are several."
        )
    return with_classes(model, per_target)


def _count_of_labels(names: object) -> int:
    """How many distinct labels, or 0 for anything but a list of them."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return 0
    return len(set(names)) if all(isinstance(name, Hashable) for name in names) else 0


def sample_columns(names: Sequence[str], options: ImportOptions) -> list[Column] | None:
    """The columns of `data=` for these features. Boosters themselves read a frame by position."""
    return None if options.data is None else options.data.select(names, by_position_too=True)


def check_covers_codes(name: str, categories: Sequence[Any], code_count: int) -> None:
    if len(categories) < code_count:
        raise InputError(
            f'The model tests code {code_count - 1} of "{name}", but only {len(categories)} '
            "categories were given for it. List all that it had in training, in code order."
        )
