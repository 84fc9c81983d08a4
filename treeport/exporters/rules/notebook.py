"""What a notebook shows: HTML with no script, and of bounded size."""

from treeport.exporters.rendering import Renderer
from treeport.exporters.rules import figures, overview
from treeport.exporters.rules.choices import FORMATS
from treeport.exporters.rules.notes import notes
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.picture import Picture
from treeport.exporters.rules.sheet import Sheet
from treeport.exporters.rules.svg import svg_picture
from treeport.exporters.rules.wording import Wording
from treeport.ir import Forest
from treeport.rules.evidence import training_tallies
from treeport.rules.findings import Findings
from treeport.rules.rule import answers_directly, is_ordered
from treeport.rules.thresholds import Thresholds

_MOST_NODES_WORDED, _MOST_RULES_SHOWN, _MOST_LEAVES_DRAWN, _MOST_BARS = 10_000, 30, 16, 10
_RENDERER = Renderer({})


def model_html(model: Forest) -> str:
    if answers_directly(model) and model.node_count <= _MOST_NODES_WORDED:
        return rules_html(Findings.of(model, None, None))
    return _outline_html(model)


def rules_html(findings: Findings) -> str:
    model = findings.model
    if model.node_count > _MOST_NODES_WORDED:
        return _outline_html(model)
    sheet = Sheet(findings, Wording("en"), FORMATS["html"])
    count = len(sheet.entries)
    is_drawn = len(model.trees) == 1 and count <= _MOST_LEAVES_DRAWN and not is_ordered(model)
    return _RENDERER.render(
        "rules/notebook.html.j2",
        None,
        sheet=sheet,
        say=sheet.say,
        svg=svg_picture(sheet, None, is_captioned=False) if is_drawn else "",
        picture=Picture(sheet),
        entries=sheet.entries[:_MOST_RULES_SHOWN],
        notes=notes(sheet) if count <= _MOST_RULES_SHOWN else [],
    )


def _outline_html(model: Forest) -> str:
    say = Wording("en")
    phrasing = Phrasing(model, say, Thresholds())
    measure, bars = overview.importance_bars(phrasing, training_tallies(model))
    leaves = sum(len(tree.leaves) for tree in model.trees)
    counts = {"tree_count": len(model.trees), "leaf_count": leaves, "column_count": len(bars)}
    return _RENDERER.render(
        "rules/outline.html.j2",
        None,
        model=model,
        say=say,
        counts={say(key): figures.count(count) for key, count in counts.items()},
        measure=measure,
        bars=bars[:_MOST_BARS],
    )
