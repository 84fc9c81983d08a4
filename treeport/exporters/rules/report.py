"""The HTML report: one file that needs no network."""

from dataclasses import asdict
from itertools import islice
from typing import Any

from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import form, overview, palette
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.model_script import model_script
from treeport.exporters.rules.notes import about_empty_rules, notes
from treeport.exporters.rules.picture import Picture
from treeport.exporters.rules.risk_chart import risk_chart
from treeport.files import PathLike

# Browsers grow slow on longer tables. The picture and the form still have every rule.
_MAX_TABLE_ROWS = 5_000
# A larger picture would only repeat the table, over several pages.
_MAX_CARDS_PRINTED = 80
_SCRIPT_PHRASES = """
    ambiguous_number and because by_default comma equals every_row from_trees here leaf left_empty
    matches models_shares no_model_answer no_value not_a_number otherwise outside_range
    outside_ranges quantity read_as segments_shares sent_here some_rules summarys_shares value_for
"""
_RENDERER = Renderer({})


def report_page(sheet: Document, templates: PathLike | None) -> str:
    picture, say, can_sort = Picture(sheet), sheet.say, not sheet.is_ordered
    drawings, entries = picture.drawings(), list(islice(sheet.listed_entries(), _MAX_TABLE_ROWS))
    groups_empty, script = can_sort and sheet.are_answers, model_script(sheet)
    data: dict[str, Any] = {
        "model": script.layout,
        "form": form.form_payload(sheet),
        **form.search_payload(sheet, _MAX_TABLE_ROWS),
        "drawings": [
            {
                "isLadder": drawing.is_ladder,
                "cards": [asdict(c) | {"tint": palette.tint(c.colour)} for c in drawing.cards],
            }
            for drawing in drawings
        ],
        "phrases": {key: say.phrases[key] for key in _SCRIPT_PHRASES.split()},
    }
    is_small = len(drawings) == 1 and len(drawings[0].cards) <= _MAX_CARDS_PRINTED
    listing, tiles = sheet.listing(len(entries)), overview.headline_figures(sheet)
    return _RENDERER.render(
        "rules/report.html.j2",
        templates,
        sheet=sheet,
        say=say,
        introduction=[
            *sheet.source,
            sheet.shape,
            *listing[-1:] * (len(entries) < sheet.rule_count),
        ],
        warnings=overview.warnings(sheet),
        headline_tiles=tiles,
        # Users' copies of the header block read these pairs.
        headline=[(tile.caption, tile.figure) for tile in tiles],
        trust=list(overview.trust_parts(sheet)),
        chart=risk_chart(sheet),
        classes=overview.class_bars(sheet, picture),
        prediction=overview.prediction_sentence(sheet, picture),
        importance=overview.importance_bars(
            [(own.phrasing, own.findings.tallies) for own in sheet.sheets]
        ),
        fields=form.fields(sheet),
        drawings=drawings,
        picture=picture,
        is_picture_printed=is_small and can_sort,
        listing=listing,
        entries=[entry for entry in entries if not (groups_empty and entry.is_empty)],
        empty_entries=[entry for entry in entries if groups_empty and entry.is_empty],
        about_empty=about_empty_rules(sheet.sheets[0]) if groups_empty else "",
        can_sort=can_sort,
        notes=notes(sheet, with_steps=False),
        data=data,
        model_code=script.code,
    )
