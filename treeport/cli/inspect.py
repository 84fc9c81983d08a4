"""`treeport inspect`."""

import json
from collections.abc import Collection
from typing import Any

import click
import numpy as np
from rich.cells import cell_len, set_cell_size

from treeport.cli.model_file import ModelFile, model_flags
from treeport.cli.output import print_result
from treeport.cli.sections import SectionedCommand
from treeport.exporters.formulas import Formulas
from treeport.ir import Contribute, Feature, Input, Let, Program, Scorer, as_program

_VALUES_SHOWN = 8
_STEPS_SHOWN = 80


@click.command(cls=SectionedCommand, short_help="List a model's trees, features and classes.")
@model_flags
@click.option("--json", "as_json", is_flag=True, help="Print the facts as JSON.")
def command(model_file: ModelFile, as_json: bool) -> None:
    """Show what is in MODEL: its library, trees, features, classes and steps."""
    model = model_file.open().model
    print_result(
        json.dumps(_facts(model), indent=2, ensure_ascii=False) if as_json else _as_text(model)
    )


def _facts(model: Scorer) -> dict[str, Any]:
    program = as_program(model)
    trees = [tree for forest in model.forests for tree in forest.trees]
    splits = np.zeros(len(model.features), int)
    for run in program.runs:
        tested = np.concatenate([tree.feature for tree in run.forest.all_trees])
        counts = np.bincount(tested[tested >= 0], minlength=len(run.reads))
        for value, count in zip(run.reads, counts, strict=False):
            if isinstance(value, Input):
                splits[value.index] += count
    links = (target.link.kind for forest in model.forests for target in forest.targets)
    used = program.used_features
    return {
        "library": model.origin.library,
        "version": model.origin.version,
        "estimator": model.origin.estimator,
        "note": model.origin.note,
        "task": "classification" if model.is_classifier else "regression",
        "targets": len(model.targets),
        "classes": model.classes,
        "trees": len(trees),
        "nodes": model.node_count,
        "leaves": sum(len(tree.leaves) for tree in trees),
        "depth": max((tree.depth for tree in trees), default=0),
        "aggregation": ", ".join(dict.fromkeys(forest.aggregation for forest in model.forests)),
        "link": ", ".join(dict.fromkeys(links)),
        "features": [
            {
                "name": feature.name,
                "kind": _kind(feature),
                "splits": count,
                "categories": list(feature.categories or ()) if feature.is_named else None,
            }
            for feature, count in zip(model.features, splits.tolist(), strict=True)
        ],
        "unused_features": [f.name for k, f in enumerate(model.features) if k not in used],
        "steps": _steps(model) if isinstance(model, Program) else [],
    }


def _steps(program: Program, left_out: Collection[str] = ()) -> list[str]:
    """A line for each step, then one for each output that is not simply a step's name.

    The outputs named in `left_out` get no line, and nor do the formulas that only they need.
    """
    formulas, lines = Formulas(program), []
    outputs = {name: own for name, own in program.named_outputs.items() if name not in left_out}
    needed = {step.names for step in program.steps_for(own.value for own in outputs.values())}
    for step in program.steps_for(output.value for output in program.named_outputs.values()):
        if isinstance(step, Let):
            if step.names in needed:
                lines.append(f"{step.name} = {formulas(step.value)}")
        else:
            forest, kind = step.forest, step.forest.aggregation.replace("_", " ")
            kind = f"{step.method} contributions" if isinstance(step, Contribute) else kind
            count = len(forest.trees)
            lines.append(
                f"{', '.join(step.names)} = the {kind} of "
                f"{count:,} {'tree' if count == 1 else 'trees'} from {forest.origin}"
            )
    for name, output in outputs.items():
        if (value := formulas(output.value)) != name:
            lines.append(
                f"{name} = {value}" if output.labels is None else f"{name} = labels[{value}]"
            )
    return lines + [f"{name} has {len(table):,} numbers" for name, table in formulas.tables.items()]


def _kind(feature: Feature) -> str:
    kind = "date" if feature.is_date else "numeric"
    if feature.is_categorical:
        kind = "categorical codes" if feature.is_coded else "categorical"
    return kind if feature.input_dtype == "float64" else f"{kind}, fed as {feature.input_dtype}"


def _as_text(model: Scorer) -> str:
    facts = _facts(model)
    summary = [
        ("Source", " ".join(filter(None, (facts[k] for k in ("library", "version", "estimator"))))),
        ("Note", facts["note"]),
        ("Task", facts["task"] + (f", {facts['targets']} targets" if facts["targets"] > 1 else "")),
        ("Classes", _some(facts["classes"])),
        *((key.capitalize(), f"{facts[key]:,}") for key in ("trees", "nodes", "leaves", "depth")),
        ("Aggregation", facts["aggregation"].replace("_", " ")),
        ("Link", facts["link"]),
        ("Extra outputs", ", ".join(model.extra_names)),
        ("Features", f"{len(facts['features']):,}"),
        ("Unused", ", ".join(facts["unused_features"]) or "none"),
    ]
    features = [
        (feature["name"], feature["kind"], f"{feature['splits']:,}", _some(feature["categories"]))
        for feature in facts["features"]
    ]
    header = ("Feature", "Kind", "Splits", "Categories" if any(f[3] for f in features) else "")
    parts = [_aligned([row for row in summary if row[1]]), _aligned([header, *features])]
    # Ranking reasons takes dozens of long formulas, which would bury the model's own.
    if isinstance(model, Program) and (steps := _steps(model, model.extra_names)):
        more = [f"... ({len(steps):,} in all; --json has them)"] if steps[_STEPS_SHOWN:] else []
        parts.append("\n  ".join(["Steps", *steps[:_STEPS_SHOWN], *more]))
    return "\n\n".join(parts)


def _some(values: list[Any] | None) -> str:
    shown = ", ".join(map(str, (values or [])[:_VALUES_SHOWN]))
    return f"{shown}, ... ({len(values):,} in all)" if values and values[_VALUES_SHOWN:] else shown


def _aligned(rows: list[Any]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
