"""`treeport inspect`."""

import json
from typing import Any

import click
import numpy as np
from rich.cells import cell_len, set_cell_size

from treeport.cli.common import ModelFile, model_flags, print_result
from treeport.cli.sections import SectionedCommand
from treeport.ir import Feature, Forest

_VALUES_SHOWN = 8


@click.command(cls=SectionedCommand)
@model_flags
@click.option("--json", "as_json", is_flag=True, help="Print the facts as JSON.")
def command(model_file: ModelFile, as_json: bool) -> None:
    """Tell what is in MODEL: its library, trees, features and classes."""
    facts = describe(model_file.open().model)
    print_result(json.dumps(facts, indent=2, ensure_ascii=False) if as_json else _as_text(facts))


def describe(model: Forest) -> dict[str, Any]:
    tested = np.concatenate([tree.feature for tree in model.all_trees])
    splits = np.bincount(tested[tested >= 0], minlength=len(model.columns)).tolist()
    used = set(model.used_columns)
    return {
        "library": model.origin.library,
        "version": model.origin.version,
        "estimator": model.origin.estimator,
        "note": model.origin.note,
        "task": "classification" if model.is_classifier else "regression",
        "targets": len(model.targets),
        "classes": model.classes,
        "trees": len(model.trees),
        "nodes": model.node_count,
        "leaves": sum(len(tree.leaves) for tree in model.trees),
        "depth": max(tree.depth for tree in model.trees),
        "aggregation": str(model.aggregation),
        "link": ", ".join(dict.fromkeys(target.link.kind for target in model.targets)),
        "features": [
            {
                "name": feature.name,
                "kind": _kind(feature),
                "splits": count,
                "categories": list(feature.categories or ()) if feature.is_named else None,
            }
            for feature, count in zip(model.features, splits, strict=False)
        ],
        "unused_features": [f.name for k, f in enumerate(model.features) if k not in used],
    }


def _kind(feature: Feature) -> str:
    kind = "numeric"
    if feature.is_categorical:
        kind = "categorical codes" if feature.is_coded else "categorical"
    return kind if feature.input_dtype == "float64" else f"{kind}, fed as {feature.input_dtype}"


def _as_text(facts: dict[str, Any]) -> str:
    summary = [
        ("Source", " ".join(filter(None, (facts[k] for k in ("library", "version", "estimator"))))),
        ("Note", facts["note"]),
        ("Task", facts["task"] + (f", {facts['targets']} targets" if facts["targets"] > 1 else "")),
        ("Classes", _some(facts["classes"])),
        *((key.capitalize(), f"{facts[key]:,}") for key in ("trees", "nodes", "leaves", "depth")),
        ("Aggregation", facts["aggregation"].replace("_", " ")),
        ("Link", facts["link"]),
        ("Features", f"{len(facts['features']):,}"),
        ("Unused", ", ".join(facts["unused_features"]) or "none"),
    ]
    features = [
        (feature["name"], feature["kind"], f"{feature['splits']:,}", _some(feature["categories"]))
        for feature in facts["features"]
    ]
    header = ("Feature", "Kind", "Splits", "Categories" if any(f[3] for f in features) else "")
    return f"{_aligned([row for row in summary if row[1]])}\n\n{_aligned([header, *features])}"


def _some(values: list[Any] | None) -> str:
    shown = ", ".join(map(str, (values or [])[:_VALUES_SHOWN]))
    return f"{shown}, ... ({len(values):,} in all)" if values and values[_VALUES_SHOWN:] else shown


def _aligned(rows: list[Any]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
