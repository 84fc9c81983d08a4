"""The data for the report's form and search. `model_script.py` supplies the model itself."""

from collections.abc import Iterator
from itertools import islice
from string import Formatter
from typing import Any, NamedTuple

from treeport.exporters.rules.document import Document
from treeport.exporters.rules.phrasing import RANGE_PHRASES
from treeport.exporters.rules.sheet import Sheet
from treeport.rules.clauses import Clause

_MAX_CATEGORIES_SEARCHED = 60


class Field(NamedTuple):
    column: int
    name: str
    unit: str | None
    options: list[str] | None
    """For a categorical feature: its categories, in code order."""
    takes_others: bool
    range: tuple[float, float] | None
    """The range of the data."""
    is_date: bool

    @property
    def is_unsigned(self) -> bool:
        """A phone's keypad for decimals may have no minus sign."""
        return self.range is not None and self.range[0] >= 0


def fields(sheet: Document) -> list[Field]:
    found, naming = [], sheet.naming
    for index in sheet.used_features:
        feature = sheet.scorer.features[index]
        names = (feature.categories or ()) if feature.is_named else None
        options = None if names is None else list(map(sheet.say.text, names))
        takes_others = not (feature.is_boolean and feature.category_count == 2)
        name, unit = naming.shown(feature.name), naming.unit(feature.name)
        seen = None if feature.is_date else (sheet.ranges or {}).get(index)
        found.append(Field(index, name, unit, options, takes_others, seen, feature.is_date))
    return found


def form_payload(sheet: Document) -> dict[str, Any]:
    say, naming = sheet.say, sheet.naming
    whose = "segments" if sheet.are_segments else "summarys" if sheet.is_summary else "models"
    payload: dict[str, Any] = {
        "featureCount": len(sheet.scorer.features),
        "treeCount": sum(len(own.model.trees) for own in sheet.sheets),
        "fields": {f.column: {"name": f.name, "range": f.range} for f in fields(sheet)},
        "targets": [
            {
                "name": naming.target_name(position),
                "unit": naming.unit(target.name),
                "labels": labels,
                "classNames": [naming.class_name(k, position) for k in range(len(labels))],
            }
            for position, target in enumerate(naming.targets)
            for labels in [list(map(say.text, target.classes or ()))]
        ],
        "opening": say("summary_says" if sheet.is_summary else "rules_say"),
        "aboutShares": f"{whose}_shares",
        "aboutValue": say("summarys_value") if sheet.is_summary else "",
    }
    if isinstance(sheet, Sheet) and (sheet.are_answers or len(sheet.model.trees) == 1):
        inputs = set(sheet.scorer.feature_names)
        payload["isComputed"] = [
            not (f.name in inputs or f.is_categorical) for f in sheet.model.features
        ]
        # Neighbouring rules share most of their conditions, so each is stored once.
        conditions: dict[tuple[int, str], int] = {}
        payload["rules"] = {
            entry.rule.id: [
                conditions.setdefault((clause.column, words), len(conditions))
                for clause, words in zip(entry.clauses, entry.conditions, strict=False)
            ]
            for entry in sheet.entries
        }
        payload["conditions"] = list(conditions)
    return payload


def search_payload(document: Document, max_rules: int) -> dict[str, Any]:
    listed = ((sheet, entry) for sheet in document.sheets for entry in sheet.listed)
    lists = {
        words: (sheet, clause)
        for sheet, entry in islice(listed, max_rules)
        for clause, words in zip(entry.clauses, entry.conditions, strict=False)
        if clause.codes[1:] or clause.negated
    }
    keys = (*RANGE_PHRASES.values(), "equal", "not_equal", "one_of", "none_of")
    return {
        "implied": [(words, list(_implied(*pair))) for words, pair in lists.items()],
        "linkingPhrases": [
            literal for key in keys for literal, *_ in Formatter().parse(document.say.phrases[key])
        ],
    }


def _implied(sheet: Sheet, clause: Clause) -> Iterator[str]:
    """The searchable statements that a condition makes about each of its categories."""
    say, name, listed = sheet.say, sheet.phrasing.name(clause.column), set(clause.codes)
    categories = sheet.model.columns[clause.column].categories or ()
    is_short = len(categories) <= _MAX_CATEGORIES_SEARCHED
    for code in range(len(categories)) if is_short else clause.codes[:_MAX_CATEGORIES_SEARCHED]:
        if (code in listed) != clause.negated:
            yield say("equal", name=name, value=say.text(categories[code]))
        elif clause.negated:
            yield say("not_equal", name=name, value=say.text(categories[code]))
