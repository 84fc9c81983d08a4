"""A Forest as one Python module that needs only the standard library."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from treeport.exporters.export import Export, settings_line
from treeport.exporters.python.language import FILTERS, Variable, variables_of
from treeport.exporters.rendering import Renderer
from treeport.files import PathLike
from treeport.ir import Forest, Tree
from treeport.ir.walk import Step, walk
from treeport.progress import track

# CPython needs about 3.7 KB per node to compile branches, so larger models become a table.
_MOST_BRANCH_NODES = 200_000
# CPython nests each elif inside the one before, so long chains use early returns instead.
_MOST_INLINE_ARMS = 150
# A lone tree of this size is written into predict itself, where people can read it.
_MOST_READABLE_NODES = 300

_RENDERER = Renderer(FILTERS)


class PythonExport(Export):
    target = "python"


@dataclass(frozen=True)
class TreeCode:
    """A tree, as the templates see it."""

    tree: Tree
    function: str
    arguments: list[str]
    is_inline: bool

    @property
    def steps(self) -> Iterator[Step]:
        return walk(self.tree)

    @property
    def values(self) -> list[list[float]]:
        values: list[list[float]] = self.tree.value.tolist()
        return values


def export_python(
    model: Forest, *, original: object | None = None, templates: PathLike | None = None
) -> PythonExport:
    variables = variables_of(model)
    settings = {"target": "python", "features": model.feature_names}
    context: dict[str, Any] = {}
    if model.node_count > _MOST_BRANCH_NODES:
        context = {"form": "table", "tables": [_table(model, tree) for tree in model.all_trees]}
    elif _is_one_readable_tree(model):
        scores = (model.base_scores + model.trees[0].value) / model.divisor
        outputs = model.outputs(scores)
        labels = model.labels(scores)[0] if model.is_classifier else outputs[:, 0]
        context = {"form": "tree", "predictions": labels.tolist(), "outputs": outputs.tolist()}
    codes = [_code(model, position, variables) for position in range(len(model.all_trees))]
    text = _RENDERER.render(
        "python/module.py.j2",
        templates,
        model=model,
        variables=variables,
        lookups=codes[: len(model.derived)],
        trees=codes[len(model.derived) :],
        settings=settings_line(settings),
        track=track,
        **{"form": "ensemble"} | context,
    )
    return PythonExport(text=text, settings=settings, model=model, original=original)


def _is_one_readable_tree(model: Forest) -> bool:
    tree = model.trees[0]
    return (
        len(model.all_trees) == len(model.targets) == 1
        and tree.node_count <= _MOST_READABLE_NODES
        and tree.width == model.score_count
        and tree.linear is None
        and _is_short(tree)
    )


def _is_short(tree: Tree) -> bool:
    return tree.depth * (int(tree.child_count.max()) - 1) <= _MOST_INLINE_ARMS


def _code(model: Forest, position: int, variables: list[Variable]) -> TreeCode:
    tree, number = model.all_trees[position], position - len(model.derived) + 1
    tested = {variables[column].tested for column in set(tree.feature.tolist()) - {-1}}
    read = {variables[column].name for column in tree.linear.feature} if tree.linear else set()
    return TreeCode(
        tree,
        function=f"_tree_{number}" if number > 0 else f"_lookup_{position + 1}",
        arguments=sorted(tested | read),
        is_inline=number > 0 and model.is_additive and _is_short(tree),
    )


def _table(model: Forest, tree: Tree) -> str:
    """One tree as JSON, which loads in a fraction of the time and memory that code would take."""
    nodes: list[list[Any]] = []
    arrays = (tree.feature, tree.first_child, tree.missing_child, tree.threshold, tree.other_child)
    entries = zip(*(array.tolist() for array in arrays), tree.value.tolist(), strict=True)
    for node, (column, first, missing, threshold, other, value) in enumerate(entries):
        if column < 0 and tree.linear and (terms := tree.linear.terms(node)):
            nodes.append([-1, value, float(tree.linear.intercept[node]), terms])
        elif column < 0:
            nodes.append([-1, value])
        elif other < 0:
            nodes.append([column, first, missing, threshold])
        else:
            categories = model.columns[column].categories or ()
            routes = [[categories[code], child] for code, child in tree.routes(node).items()]
            nodes.append([column, first, missing, routes, other])
    return json.dumps([tree.first_score, nodes], separators=(",", ":"))
