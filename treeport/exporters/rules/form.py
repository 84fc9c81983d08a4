"""What the report's form and search need to know, apart from the model itself."""

from collections.abc import Iterable, Iterator
from string import Formatter
from typing import Any, NamedTuple

from treeport.exporters.rules.entries import Entry
from treeport.exporters.rules.phrasing import RANGE_PHRASES
from treeport.exporters.rules.sheet import Sheet
from treeport.rules.clauses import Clause

_MOST_CATEGORIES_SEARCHED = 60


class Field(NamedTuple):
    column: int
    name: str
    unit: str | None
    options: list[str] | None
    """For a choice among categories, in code order."""
    takes_others: bool
    range: tuple[float, float] | None
    """That of the data."""

    @property
    def is_unsigned(self) -> bool:
        """A phone's keypad for decimals may have no minus sign."""
        return self.range is not None and self.range[0] >= 0


def fields(sheet: Sheet) -> list[Field]:
    found, used, ranges = [], set(sheet.model.used_columns), sheet.findings.ranges or {}
    for index, feature in enumerate(sheet.model.features):
        if index in used:
            names = (feature.categories or ()) if feature.is_named else None
            options = None if names is None else list(map(sheet.say.text, names))
            takes_others = not (feature.is_boolean and feature.category_count == 2)
            name, unit = sheet.phrasing.name(index), sheet.phrasing.unit(feature.name)
            found.append(Field(index, name, unit, options, takes_others, ranges.get(index)))
    return found


def form_payload(sheet: Sheet) -> dict[str, Any]:
    say, naming = sheet.say, sheet.naming
    whose = "segments" if sheet.are_segments else "summarys" if sheet.is_summary else "models"
    payload: dict[str, Any] = {
        "featureCount": len(sheet.model.features),
        "treeCount": len(sheet.model.trees),
        "fields": {f.column: {"name": f.name, "range": f.range} for f in fields(sheet)},
        "targets": [
            {
                "name": naming.target_name(position),
                "unit": naming.unit(target.name),
                "labels": labels,
                "classNames": [naming.class_name(k, position) for k in range(len(labels))],
            }
            for position, target in enumerate(sheet.model.targets)
            for labels in [sheet.outcomes.labels[position]]
        ],
        "opening": say("summary_says" if sheet.is_summary else "rules_say"),
        "aboutShares": f"{whose}_shares",
        "aboutValue": say("summarys_value") if sheet.is_summary else "",
    }
    if sheet.outcomes.are_answers or len(sheet.model.trees) == 1:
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


def search_payload(sheet: Sheet, entries: Iterable[Entry]) -> dict[str, Any]:
    lists = {
        words: clause
        for entry in entries
        for clause, words in zip(entry.clauses, entry.conditions, strict=False)
        if clause.codes[1:] or clause.negated
    }
    keys = (*RANGE_PHRASES.values(), "equal", "not_equal", "one_of", "none_of")
    return {
        "implied": [(words, list(_implied(sheet, clause))) for words, clause in lists.items()],
        "linkingPhrases": [
            literal for key in keys for literal, *_ in Formatter().parse(sheet.say.phrases[key])
        ],
    }


def _implied(sheet: Sheet, clause: Clause) -> Iterator[str]:
    """What a condition on several categories says about each."""
    say, name, listed = sheet.say, sheet.phrasing.name(clause.column), set(clause.codes)
    categories = sheet.model.columns[clause.column].categories or ()
    is_short = len(categories) <= _MOST_CATEGORIES_SEARCHED
    for code in range(len(categories)) if is_short else clause.codes[:_MOST_CATEGORIES_SEARCHED]:
        if (code in listed) != clause.negated:
            yield say("equal", name=name, value=say.text(categories[code]))
        elif clause.negated:
            yield say("not_equal", name=name, value=say.text(categories[code]))
