"""The HTML report: one file that needs no network."""

from dataclasses import asdict
from typing import Any, NamedTuple

from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import figures, overview, palette
from treeport.exporters.rules.notes import notes
from treeport.exporters.rules.payload import model_payload
from treeport.exporters.rules.picture import Picture
from treeport.exporters.rules.sheet import Sheet
from treeport.files import PathLike
from treeport.rules.rule import is_ordered

# Browsers grow slow on longer tables. The picture and the form still have every rule.
_MOST_TABLE_ROWS = 5_000
_SCRIPT_PHRASES = (
    "leaf",
    "matches",
    "some_rules",
    "not_a_number",
    "otherwise",
    "named",
    "quantity",
)
_RENDERER = Renderer({})


class Field(NamedTuple):
    column: int
    name: str
    unit: str | None
    options: list[str] | None
    """For a choice among categories, in code order."""
    takes_others: bool


def report_page(sheet: Sheet, templates: PathLike | None) -> str:
    picture, say = Picture(sheet), sheet.say
    drawings, entries = picture.drawings(), sheet.listed[:_MOST_TABLE_ROWS]
    introduction = sheet.introduction
    if len(entries) < len(sheet.listed):
        counts = {"shown": figures.count(len(entries)), "count": figures.count(len(sheet.entries))}
        introduction = [*introduction[:3], say("selection", **counts)]
    data: dict[str, Any] = {
        "model": model_payload(sheet),
        "drawings": [
            {
                "isLadder": drawing.is_ladder,
                "cards": [asdict(c) | {"tint": palette.tint(c.colour)} for c in drawing.cards],
            }
            for drawing in drawings
        ],
        "phrases": {key: say.phrases[key] for key in _SCRIPT_PHRASES},
    }
    return _RENDERER.render(
        "rules/report.html.j2",
        templates,
        sheet=sheet,
        say=say,
        introduction=introduction,
        headline=overview.headline_figures(sheet),
        classes=overview.class_bars(sheet, picture),
        prediction=overview.prediction_sentence(sheet, picture),
        importance=overview.importance_bars(sheet.phrasing, sheet.findings.tallies),
        fields=_fields(sheet),
        drawings=drawings,
        picture=picture,
        entries=entries,
        can_sort=not is_ordered(sheet.model),
        notes=notes(sheet),
        data=data,
    )


def _fields(sheet: Sheet) -> list[Field]:
    fields, used = [], set(sheet.model.used_columns)
    for index, feature in enumerate(sheet.model.features):
        if index in used:
            names = (feature.categories or ()) if feature.is_named else None
            options = None if names is None else list(map(sheet.say.text, names))
            takes_others = not (feature.is_boolean and feature.category_count == 2)
            unit = sheet.phrasing.unit(feature.name)
            fields.append(Field(index, sheet.phrasing.name(index), unit, options, takes_others))
    return fields
