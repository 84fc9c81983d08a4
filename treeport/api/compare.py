"""`compare`, and the `Change` that it returns."""

import math
from numbers import Real
from pathlib import Path
from typing import Any

from treeport.api.rules import check_rule_count, former_classes
from treeport.api.ruleset import RuleSet
from treeport.api.sources import import_model
from treeport.errors import InputError
from treeport.exporters.rules.briefs import brief_format, render_brief
from treeport.exporters.rules.change_brief import ChangeBrief
from treeport.exporters.rules.document import Options
from treeport.exporters.rules.wording import load_wording, one_line
from treeport.files import PathLike, write_files
from treeport.ir import Scorer, Value
from treeport.ir.renaming import with_classes, with_feature_names
from treeport.rules.change import ModelComparison, joint_classes
from treeport.rules.labelled import labelled, positive_index, with_class_names


class Change:
    """What changed between two models on the same rows. Get one from `compare`, and print it."""

    def __init__(self, comparison: ModelComparison) -> None:
        self._comparison = comparison

    @property
    def changed(self) -> float:
        """The share of rows whose label changes, or whose value moves beyond the tolerance."""
        return float(self._comparison.is_changed.mean())

    @property
    def rules(self) -> RuleSet:
        """A few ordered rules that predict True for those rows."""
        return RuleSet(self._comparison.findings)

    def save(
        self,
        path: PathLike,
        *,
        language: str = "en",
        title: str | None = None,
        data_name: str | None = None,
    ) -> None:
        """Write the comparison as .txt, .md, .html or .json. `data_name` names the table."""
        text = self._text(brief_format(Path(path)), language, title, data_name)
        write_files({Path(path): text.encode()})

    def _text(
        self,
        format: str,
        language: str = "en",
        title: str | None = None,
        data_name: str | None = None,
    ) -> str:
        options = Options(
            title=one_line(title, "title"), data_name=one_line(data_name, "data_name")
        )
        return render_brief(ChangeBrief(self._comparison, load_wording(language), options), format)

    def __str__(self) -> str:
        return self._text("text")

    def __repr__(self) -> str:
        return (
            f"<treeport Change: changed={self.changed:.3g} of {self._comparison.row_count:,} rows>"
        )

    def _repr_markdown_(self) -> str:
        return self._text("markdown")


def compare(
    old: Any,
    new: Any,
    *,
    data: Any,
    target: Any = None,
    positive_class: Any = None,
    tolerance: float | None = None,
    max_rules: int = 8,
) -> Change:
    """Give two models the rows of `data`, and find where and how their answers differ.

    `target` (a column's name, or its values) holds the true outcomes, and shows which model is
    right. The bands follow the probability of `positive_class`: of two classes, the rarer or the
    second. A regression's value changes when it moves by more than `tolerance`, which is about a
    quarter of the standard deviation of the old model's values unless given.
    """
    check_rule_count(max_rules)
    if data is None:
        raise InputError("Two models are compared on rows. Pass some as data (--data).")
    inputs, columns = labelled(data, target)
    models = [import_model(source, data=inputs) for source in (old, new)]
    _check_alike(*models)
    _check_tolerance(tolerance, models[0])
    formers = [former_classes(source) for source in (old, new)]
    models = [_named_like(models[k], models[1 - k], formers[1 - k]) for k in range(2)]
    if columns and (columns[1:] or models[0].targets[1:]):
        raise InputError("target judges only models that predict one thing. Leave it out.")
    outcomes, classes = columns[0] if columns else None, None
    if models[0].is_classifier and not models[0].targets[1:]:
        before, after = (model.targets[0].classes or () for model in models)
        classes = joint_classes(before, after)[0]
        outcomes = outcomes and with_class_names(outcomes, classes, *formers)
    comparison = ModelComparison(
        models,
        [model.read(inputs) for model in models],
        outcomes,
        positive=None
        if positive_class is None
        else positive_index(positive_class, classes, *formers),
        tolerance=None if tolerance is None else float(tolerance),
        max_rules=int(max_rules),
    )
    return Change(comparison)


def _check_alike(old: Scorer, new: Scorer) -> None:
    def kind(model: Scorer) -> str:
        count, thing = len(model.targets), "label" if model.is_classifier else "number"
        return f"a {thing}" if count == 1 else f"{count} {thing}s"

    if kind(old) != kind(new):
        raise InputError(
            f"The old model predicts {kind(old)} and the new one {kind(new)}, so their answers "
            "cannot be compared. Check that these are the models that you meant."
        )


def _check_tolerance(tolerance: object, model: Scorer) -> None:
    if tolerance is None:
        return
    if model.is_classifier:
        raise InputError("tolerance is for a regression's values, not for labels. Leave it out.")
    if (
        isinstance(tolerance, bool)
        or not isinstance(tolerance, Real)
        or not 0 <= float(tolerance) < math.inf
    ):
        raise InputError(f"tolerance cannot be {tolerance!r}. Give a number from 0 up.")


def _named_like(model: Scorer, other: Scorer, others_former: tuple[Value, ...]) -> Scorer:
    """Copy feature or class names from `other`, if only that model was given them."""
    is_as_wide = len(model.features) == len(other.features)
    if other.has_feature_names and not model.has_feature_names and is_as_wide:
        model = with_feature_names(model, other.feature_names)
    own, theirs = model.targets[0].classes, other.targets[0].classes
    if own and theirs and own == others_former and not model.targets[1:]:
        return with_classes(model, [theirs])
    return model
