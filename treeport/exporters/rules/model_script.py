"""The model as JavaScript, for the report's form to run in the browser."""

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from treeport import limits
from treeport.exporters.languages import export_source
from treeport.exporters.languages.javascript import JAVASCRIPT
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.entries import Entries
from treeport.exporters.rules.sheet import Sheet
from treeport.ir import Aggregation, Expr, Forest, ProgramBuilder, Result, Target, Tree, as_program
from treeport.ir.tree import Statistics
from treeport.rules.rule import is_ordered


class Script(NamedTuple):
    code: str
    """It defines `score(row)`, whose numbers `layout` describes. Users' text has no "<" in it."""
    layout: dict[str, Any]


def model_script(document: Document) -> Script:
    """The JavaScript export of a model that also gives its labels' positions and its rules."""
    program, sheets = as_program(document.scorer), document.sheets
    builder, result = ProgramBuilder.continuing(program), Result.of_outputs(program.outputs)
    outputs = [output.value for output in program.numeric_outputs]
    labels = result.values if program.is_classifier else []
    columns = list(program.runs[0].reads) if len(sheets) == 1 else []
    ids: list[str] = []
    rules: list[Expr] = []
    for run, sheet in zip(program.runs, sheets, strict=True):
        for forest in _numbering(sheet, ids):
            rules += builder.run(replace(forest, features=run.forest.features), run.reads)
    values = [*outputs, *labels, *columns, *rules][: limits.OUTPUTS.maximum]
    text = export_source(builder.build(Result.of_values(values)), JAVASCRIPT, {}).text
    # The header describes another model, and its settings would make `verify` run the page.
    code = re.sub(r"^export |^//( .*)?\n", "", text, flags=re.MULTILINE)
    layout = {
        "outputCounts": [target.output_count for target in program.targets],
        "labelCount": len(labels),
        "columnCount": len(columns),
        "ruleIds": ids,
    }
    return Script(code, layout)


def _numbering(sheet: Sheet, ids: list[str]) -> list[Forest]:
    """Forests whose scores are the positions in `ids` of the rules that a row meets."""
    model = sheet.model

    def numbered(tree: Tree, entries: Entries, score: int, unmet: float = 0) -> Tree:
        value = np.full((tree.node_count, 1), unmet)
        for entry in entries:
            value[entry.rule.leaf] = len(ids)
            ids.append(entry.rule.id)
        return replace(tree, value=value, linear=None, first_score=score, statistics=Statistics())

    def side_by_side(pairs: list[tuple[Tree, Entries]]) -> Forest:
        trees = tuple(numbered(*pair, k) for k, pair in enumerate(pairs[: limits.OUTPUTS.maximum]))
        return Forest(model.features, trees, (Target(),) * len(trees), derived=model.derived)

    lookups = [(d.tree, s.entries) for d, s in zip(model.derived, sheet.lookups, strict=True)]
    trees = list(zip(model.trees, sheet.entries_by_tree, strict=True))
    if not is_ordered(model):
        return [side_by_side(lookups + trees)]
    last = len(trees) - 1
    listed = tuple(numbered(*pair, 0, math.nan if k < last else 0) for k, pair in enumerate(trees))
    first_match = Forest(
        model.features, listed, aggregation=Aggregation.FIRST_MATCH, derived=model.derived
    )
    return [side_by_side(lookups), first_match] if lookups else [first_match]
