"""What a user can tell an importer that the source does not know."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from treeport.errors import InputError
from treeport.ir import Model
from treeport.tables.table import Column, Table


@dataclass(frozen=True)
class ImportOptions:
    feature_names: Sequence[str] | None = None
    class_names: Sequence[Any] | None = None
    categories: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    """By feature name or position: the values in code order."""
    data: Table | None = None
    missing: float | None = None
    """XGBoost's `missing=`, which its files and Boosters do not keep."""

    def names(self, count: int, stored: Sequence[object] | None, placeholder: str) -> list[str]:
        """The user's names, else the source's, else the sample's, else `placeholder.format(k)`."""
        if self.feature_names is not None:
            if len(self.feature_names) != count:
                raise InputError(
                    f"The model has {count} features, but feature_names has "
                    f"{len(self.feature_names)}. Give one name for each, in training order."
                )
            return list(self.feature_names)
        if stored is not None:
            return [str(name) for name in stored]
        if self.data is not None and self.data.has_names and len(self.data.names) == count:
            return list(self.data.names)
        return [placeholder.format(position) for position in range(count)]

    def has_names(self, count: int, stored: Sequence[object] | None) -> bool:
        """Whether `names` gives real names, as opposed to placeholders."""
        return self.names(count, stored, "") != [""] * count

    def given_categories(self, position: int, name: str) -> Sequence[Any] | None:
        return self.categories.get(name, self.categories.get(position))

    def sample(self, names: Sequence[str]) -> list[Column] | None:
        """The columns of `data` for these features."""
        if self.data is None:
            return None
        return self.data.select(names, by_position_too=self.feature_names is not None)

    def finish(self, model: Model) -> Model:
        """Apply the names, which mean the same for every source, and check the categories' keys."""
        if self.missing is not None and model.origin.library != "XGBoost":
            raise InputError("missing= is for XGBoost models alone. Leave it out.")
        names = self.names(len(model.features), model.feature_names, "")
        if self.feature_names is not None:
            features = [replace(f, name=n) for f, n in zip(model.features, names, strict=True)]
            model = replace(model, features=tuple(features), has_feature_names=True)
        known = {*names, *range(len(names))}
        if unknown := [key for key in self.categories if key not in known]:
            raise InputError(
                f"categories names {unknown[0]!r}, which is not a feature of the model. "
                f"Its features are: {', '.join(names)}."
            )
        return model if self.class_names is None else _with_class_names(model, self.class_names)


def _with_class_names(model: Model, class_names: Sequence[Any]) -> Model:
    if not model.is_classifier:
        raise InputError("A regression model has no classes. Leave class_names out.")
    per_target = [class_names] if len(model.targets) == 1 else class_names
    counts = [target.output_count for target in model.targets]
    given = [0 if isinstance(n, str | int | float) else len(set(n)) for n in per_target]
    if given != counts:
        wanted = " and ".join(map(str, counts))
        raise InputError(
            f"The model has {wanted} classes. Give class_names one distinct name for each, "
            "in class order, and a list for each target if there are several."
        )
    targets = [replace(t, classes=tuple(n)) for t, n in zip(model.targets, per_target, strict=True)]
    return replace(model, targets=tuple(targets))
