"""The model as JSON, for the report's form to run in the browser."""

import math
from dataclasses import asdict
from typing import Any

from treeport.exporters.rules.entries import Entries
from treeport.exporters.rules.sheet import Sheet
from treeport.ir import Feature, Tree


def model_payload(sheet: Sheet) -> dict[str, Any]:
    model = sheet.model
    return {
        "features": list(map(_feature, model.features)),
        "lookups": [
            _tree(derived.tree, section.entries)
            for derived, section in zip(model.derived, sheet.lookups, strict=True)
        ],
        "trees": [_tree(tree, sheet.entries_by_tree[k]) for k, tree in enumerate(model.trees)],
        "aggregation": model.aggregation.value,
        "start": model.base_scores,
        "divisor": model.divisor,
        "weights": model.tree_weights,
        "sorts": model.sorts_outputs,
        "targets": [
            {
                "classCount": len(target.classes or ()),
                "scoreCount": target.score_count,
                "link": asdict(target.link),
                "cut": target.cut and asdict(target.cut) | {"score": target.cut_score},
            }
            for target in model.targets
        ],
    }


def _finite(number: float) -> float | None:
    """JSON has no infinity. The script knows which one a null stands for."""
    return number if math.isfinite(number) else None


def _feature(feature: Feature) -> dict[str, Any]:
    missing = feature.missing_range and list(map(_finite, feature.missing_range))
    return {"coding": feature.coding.value, "missing": missing}


def _tree(tree: Tree, entries: Entries) -> dict[str, Any]:
    """A split is [column, first child, missing child, threshold or routes, other child]."""
    nodes: list[Any] = [None] * tree.node_count
    splits = zip(
        tree.feature.tolist(),
        tree.first_child.tolist(),
        tree.missing_child.tolist(),
        tree.threshold.tolist(),
        tree.other_child.tolist(),
        strict=True,
    )
    for node, (column, first, missing, threshold, other) in enumerate(splits):
        if column >= 0:
            test = _finite(threshold) if other < 0 else tree.routes(node)
            nodes[node] = [column, first, missing, test, other]
    for entry in entries:
        leaf = entry.rule.leaf
        nodes[leaf] = {"rule": entry.rule.id, "values": tree.value[leaf].tolist()}
        if tree.linear and (terms := tree.linear.terms(leaf)):
            nodes[leaf] |= {"intercept": tree.linear.intercept[leaf], "terms": terms}
    return {"firstScore": tree.first_score, "nodes": nodes}
