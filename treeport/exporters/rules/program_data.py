"""A program's steps as JSON, so that the rules of its forests can be applied without it."""

import math
from typing import Any

from treeport.ir import Call, Const, Expr, Let, Ref, Run
from treeport.ir.expressions import fold
from treeport.rules.programs import Outline


def program_data(outline: Outline, *, has_outputs: bool) -> dict[str, Any]:
    """Without outputs, only the steps that compute the columns of its one forest."""
    program, names = outline.program, outline.names

    def value(root: Expr) -> Any:
        """A number, a boolean, {"name": ...}, or {"op": ..., "of": [...]} with any "tables"."""
        return fold([root], visit)[0]

    def visit(node: Expr, operands: list[Any]) -> Any:
        if isinstance(node, Const):
            return json_number(node.value)
        if not isinstance(node, Call):
            return {"name": names[node]}
        tables = [list(map(json_number, table)) for table in node.tables]
        return {"op": node.op, "of": operands} | ({"tables": tables} if tables else {})

    steps: list[dict[str, Any]] = []
    forests = enumerate(outline.forests, start=1)
    for step in program.steps if has_outputs else program.steps_for(program.runs[0].reads):
        if isinstance(step, Let):
            steps.append({"name": names[Ref(step.name)], "value": value(step.value)})
        elif isinstance(step, Run):
            steps.append({"member": next(forests)[0], "gives": [names[Ref(n)] for n in step.names]})
    data: dict[str, Any] = {
        "inputs": [{"name": f.name, "categories": f.categories} for f in program.features],
        "aliases": {name: value(node) for name, node in outline.aliases.items()},
        "steps": steps,
    }
    if has_outputs:
        data["outputs"] = [
            {
                "name": name,
                "role": output.role,
                "value": value(output.value),
                "labels": output.labels,
            }
            for name, output in program.named_outputs.items()
        ]
    return data


def json_number(number: float) -> float | str:
    """JSON has no infinity and no NaN, so they go as the text "inf" or "nan"."""
    return number if math.isfinite(number) else str(number)
