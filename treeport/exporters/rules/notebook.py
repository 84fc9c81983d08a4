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
from treeport.ir import Program, Scorer
from treeport.rules.evidence import training_tallies
from treeport.rules.findings import AnyFindings, Findings, findings_of
from treeport.rules.programs import Outline, is_one_tree, used_features
from treeport.rules.rule import is_ordered
from treeport.rules.thresholds import Thresholds

_MAX_NODES_WORDED, _MAX_RULES_SHOWN, _MAX_LEAVES_DRAWN, _MAX_BARS = 10_000, 30, 16, 10
_RENDERER = Renderer({})


def model_html(model: Scorer) -> str:
    if model.node_count <= _MAX_NODES_WORDED and is_one_tree(model):
        return rules_html(findings_of(model, None, None))
    return _outline_html(model)


def rules_html(findings: AnyFindings) -> str:
    if not isinstance(findings, Findings):
        return _outline_html(findings.scorer)
    model = findings.model
    if model.node_count > _MAX_NODES_WORDED:
        return _outline_html(model)
    sheet = Sheet(findings, Wording("en"), FORMATS["html"])
    count = len(sheet.entries)
    is_drawn = len(model.trees) == 1 and count <= _MAX_LEAVES_DRAWN and not is_ordered(model)
    return _RENDERER.render(
        "rules/notebook.html.j2",
        None,
        sheet=sheet,
        say=sheet.say,
        svg=svg_picture(sheet, None, is_captioned=False) if is_drawn else "",
        picture=Picture(sheet),
        entries=sheet.entries[:_MAX_RULES_SHOWN],
        notes=notes(sheet, with_steps=False) if count <= _MAX_RULES_SHOWN else [],
    )


def _outline_html(model: Scorer) -> str:
    say = Wording("en")
    trees = [tree for forest in model.forests for tree in forest.trees]
    counts = {"tree_count": len(trees), "leaf_count": sum(len(tree.leaves) for tree in trees)}
    forests = Outline(model).forests if isinstance(model, Program) else model.forests
    measure, bars = overview.importance_bars(
        [(Phrasing(forest, say, Thresholds()), training_tallies(forest)) for forest in forests]
    )
    counts["column_count"] = len(used_features(model))
    return _RENDERER.render(
        "rules/outline.html.j2",
        None,
        model=model,
        say=say,
        counts={say(key): figures.count(count) for key, count in counts.items()},
        measure=measure,
        bars=bars[:_MAX_BARS],
    )
