"""A model as one Python module that needs only the standard library."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from treeport.errors import InputError
from treeport.exporters.export import Export, model_settings, settings_line
from treeport.exporters.python.arithmetic import SPELLINGS, Printer
from treeport.exporters.python.language import FILTERS, Variable, Variables
from treeport.exporters.python.packed import PackedForest, bytes_lines, pack_forest
from treeport.exporters.rendering import Renderer
from treeport.exporters.shap_pieces import pieces_of
from treeport.files import PathLike
from treeport.ir import (
    Const,
    Contribute,
    Expr,
    Forest,
    Let,
    Program,
    Role,
    Scorer,
    Tree,
)
from treeport.ir.walk import WalkStep, walk
from treeport.passes import lowering
from treeport.progress import track

# CPython needs about 3.7 KB per node to compile branches, so larger models become a table.
_MAX_BRANCH_NODES = 200_000
# CPython nests each elif inside the one before, so long chains use early returns instead.
_MAX_INLINE_ARMS = 150
# A lone tree of this size is written into predict itself, where people can read it.
_MAX_READABLE_NODES = 300

_LAYOUTS = ("auto", "compact")
_RENDERER = Renderer(FILTERS | {"bytes_lines": bytes_lines})


class PythonExport(Export):
    target = "python"


@dataclass(frozen=True)
class TreeCode:
    """A tree, as the templates see it."""

    tree: Tree
    function: str
    arguments: list[str]
    preamble: Sequence[str] = ()
    """For a tree that is written into `predict`: the lines that come before its first test."""

    @property
    def is_inline(self) -> bool:
        return _is_short(self.tree)

    @property
    def steps(self) -> Iterator[WalkStep]:
        return walk(self.tree)

    @property
    def values(self) -> list[list[float]]:
        values: list[list[float]] = self.tree.value.tolist()
        return values


@dataclass(frozen=True)
class ForestCode:
    """The function that adds up one forest's trees."""

    forest: Forest
    function: str
    variables: list[Variable]
    """One for each of the forest's features."""

    @property
    def arguments(self) -> list[str]:
        return self._names(self.forest.used_columns)

    @cached_property
    def trees(self) -> list[TreeCode]:
        codes = []
        for number, tree in enumerate(self.forest.trees, start=1):
            read = {*tree.feature.tolist(), *(tree.linear.feature.tolist() if tree.linear else ())}
            function = f"{self.function}_tree_{number}"
            codes.append(TreeCode(tree, function, self._names(sorted(read - {-1}))))
        return codes

    @property
    def tables(self) -> Iterator[str]:
        return (_table(self.forest, tree) for tree in self.forest.trees)

    @property
    def packed(self) -> PackedForest:
        return pack_forest(self.forest)

    @property
    def inputs(self) -> list[str]:
        """A variable for each column that the trees read."""
        return [self.variables[column].name for column in self.forest.used_columns]

    def _names(self, columns: Sequence[int]) -> list[str]:
        return list(dict.fromkeys(self.variables[column].name for column in columns))


class Module:
    """The parts of the module that follow from a lowered program."""

    def __init__(self, program: Program, *, is_packed: bool = False) -> None:
        self.program, self.variables, self._is_packed = program, Variables(program), is_packed
        self.printer = Printer(program, self.variables)
        self.forests = {
            run: ForestCode(
                run.forest,
                "_forest" if len(program.runs) == 1 else f"_forest_{number}",
                self.variables.of_run(run),
            )
            for number, run in enumerate(program.runs, start=1)
        }
        steps = (step for step in program.steps if isinstance(step, Contribute))
        self.explained = {step: f"_PIECES_{k}" for k, step in enumerate(steps, start=1)}

    @property
    def shap_tables(self) -> Iterator[tuple[str, Iterator[str]]]:
        return ((name, _shap_table(step)) for step, name in self.explained.items())

    def statements(self, values: Sequence[Expr]) -> list[str]:
        """The lines that compute these values from `row`."""
        inputs = self.variables.inputs
        lines = [f"{', '.join(inputs)}{',' * (len(inputs) == 1)} = _unpack(row)"]
        for step in self.program.steps_for(values):
            names = ", ".join(map(self.variables.of_name, step.names))
            if isinstance(step, Let):
                lines.append(f"{names} = {self.printer(step.value)}")
                continue
            if isinstance(step, Contribute):
                reads = ", ".join(map(self.printer, step.reads))
                arguments = f"{self.explained[step]}, {len(step.names)}, [{reads}]"
                lines.append(f"[{names}] = _contributions({arguments})")
                continue
            code = self.forests[step]
            for column in step.forest.used_columns:
                if isinstance(constant := step.reads[column], Const):
                    lines.append(f"{code.variables[column].name} = {self.printer(constant)}")
            # MicroPython takes at most 255 arguments.
            given = [f"[{', '.join(code.inputs)}]"] if self._is_packed else code.arguments
            lines.append(f"[{names}] = {code.function}({', '.join(given)})")
        return lines


def export_python(
    model: Scorer,
    *,
    layout: str = "auto",
    original: object | None = None,
    templates: PathLike | None = None,
) -> PythonExport:
    if layout not in _LAYOUTS:
        raise InputError(f"For Python, layout cannot be {layout!r}. Choose auto or compact.")
    is_packed = layout == "compact"
    passes = [*lowering.TO_SUM_OR_MEAN, *([lowering.lower_linear_leaves] if is_packed else [])]
    program = lowering.lower(model, passes, SPELLINGS, has_shap_loop=True)
    module = Module(program, is_packed=is_packed)
    settings = {"target": "python", "features": model.feature_names, **model_settings(model)}
    if not is_packed and isinstance(model, Forest) and _is_one_readable_tree(model):
        context = _lone_tree_context(model, module)
    else:
        # Lowering can multiply the nodes, as it does for contributions by path.
        is_large = program.node_count > _MAX_BRANCH_NODES
        context = {"form": "packed" if is_packed else "table" if is_large else "ensemble"}
        # The imports come first in the file, so print everything once to learn what it needs.
        module.statements([output.value for output in program.named_outputs.values()])
    text = _RENDERER.render(
        "python/module.py.j2",
        templates,
        model=model,
        module=module,
        program=program,
        predicted=program.outputs_in(Role.PREDICTION),
        extras=program.outputs_in(Role.EXTRA),
        settings=settings_line(settings),
        track=track,
        **context,
    )
    return PythonExport(text=text, settings=settings, model=model, original=original)


def _lone_tree_context(model: Forest, module: Module) -> dict[str, Any]:
    """The template's variables for a tree that has each answer written in its branch."""
    [(run, code)] = module.forests.items()
    preamble = module.statements([run.reads[column] for column in run.forest.used_columns])
    scores = (model.base_scores + model.trees[0].value) / model.divisor
    outputs = model.linked(scores)
    labels = model.labels(scores)[0] if model.is_classifier else outputs[:, 0]
    return {
        "form": "tree",
        "trees": [replace(code.trees[0], preamble=preamble)],
        "variables": code.variables,
        "predictions": labels.tolist(),
        "outputs": outputs.tolist(),
    }


def _is_one_readable_tree(model: Forest) -> bool:
    tree = model.trees[0]
    return (
        len(model.all_trees) == len(model.targets) == 1
        and model.is_additive
        and tree.node_count <= _MAX_READABLE_NODES
        and tree.width == model.score_count
        and tree.linear is None
        and _is_short(tree)
    )


def _is_short(tree: Tree) -> bool:
    return tree.depth * (int(tree.child_count.max()) - 1) <= _MAX_INLINE_ARMS


def _table(forest: Forest, tree: Tree) -> str:
    """One tree as JSON, which loads in a fraction of the time and memory that code would take."""
    place = {column: k for k, column in enumerate(forest.used_columns)}
    nodes: list[list[Any]] = []
    arrays = (tree.feature, tree.first_child, tree.missing_child, tree.threshold, tree.other_child)
    entries = zip(*(array.tolist() for array in arrays), tree.value.tolist(), strict=True)
    for node, (column, first, missing, threshold, other, value) in enumerate(entries):
        if column < 0 and tree.linear and (terms := tree.linear.terms(node)):
            placed = [[place[read], weight] for read, weight in terms]
            nodes.append([-1, value, float(tree.linear.intercept[node]), placed])
        elif column < 0:
            nodes.append([-1, value])
        elif other < 0:
            nodes.append([place[column], first, missing, threshold])
        else:
            categories = forest.features[column].categories or ()
            routes = [[categories[code], child] for code, child in tree.routes(node).items()]
            nodes.append([place[column], first, missing, routes, other])
    return json.dumps([tree.first_score, nodes], separators=(",", ":"))


def _shap_table(step: Contribute) -> Iterator[str]:
    """Each piece as JSON, laid out as `python/shap.py.j2` says."""
    pieces = pieces_of(step)
    points = list(zip(pieces.points.tolist(), pieces.weights.tolist(), strict=True))
    names = ("column", "threshold", "missing", "earlier", "share", "passed", "player")
    for first, count, first_point, point_count in pieces.spans.tolist():
        own = pieces.splits[first : first + count]
        fields = [own[name].tolist() for name in names]
        fields += own["child"].T.tolist() + own["value"].T.tolist()
        tests = zip(fields[1], own["set"].tolist(), strict=True)
        fields[1] = [threshold if k < 0 else pieces.sets[k] for threshold, k in tests]
        piece = [points[first_point:][:point_count], list(zip(*fields, strict=True))]
        yield json.dumps(piece, separators=(",", ":"))
