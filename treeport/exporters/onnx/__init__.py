"""A model as an ONNX graph: trees and arithmetic in double, written in ONNX's text syntax."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import onnx

from treeport import __version__
from treeport.errors import EngineError, InputError, UnsupportedError
from treeport.exporters.export import Export, model_settings, settings_line
from treeport.exporters.onnx import syntax
from treeport.exporters.onnx.arithmetic import SPELLED, Arithmetic
from treeport.exporters.onnx.ensemble import MAX_LEVELS
from treeport.exporters.onnx.graph import Graph
from treeport.exporters.onnx.inputs import Inputs, input_ports, missing_texts, output_names
from treeport.exporters.onnx.old_ensemble import add_leaf_numbers, add_sums
from treeport.exporters.onnx.opsets import ml_opset_of
from treeport.exporters.onnx.outputs import add_outputs
from treeport.exporters.onnx.scores import add_scores
from treeport.exporters.onnx.tested import tested_matrix
from treeport.exporters.rendering import Renderer
from treeport.files import PathLike
from treeport.ir import Forest, Let, Run, Scorer
from treeport.passes import lowering, make_binary

SETTINGS_KEY = "treeport-settings"
"""The entry of the model's `metadata_props` that holds the settings, as JSON."""
TEXT_SUFFIXES = (".onnxtxt", ".onnxtext", ".txt")

_PASSES = (
    lowering.on_forests(make_binary),
    lowering.split_derived,
    lowering.lower_codings,
    lowering.lower_median,
    lowering.lower_first_match,
)
_OLD_PASSES = (lowering.lower_missing_ranges, lowering.lower_linear_leaves, lowering.lower_mean)
_RENDERER = Renderer(syntax.FILTERS | {"json": lambda value: json.dumps(value, ensure_ascii=False)})

_NEEDS_NEW_RUNTIME = (
    "This model needs onnxruntime {} or newer. For an older one, or for tract, export it with "
    "ml_opset=1 (--ml-opset 1)."
)
_PARSER_IS_OLD = tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 24)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OnnxExport(Export):
    """`save` writes the binary model, or its text if the name ends in `.onnxtxt`."""

    target: ClassVar[str] = "onnx"
    binary: bytes | None = None
    """The content of the file that the export was read from, if that was not text."""

    def __bytes__(self) -> bytes:
        """The binary model, as `onnxruntime.InferenceSession` takes it."""
        return self._parsed if self.binary is None else self.binary

    def files(self, path: Path) -> dict[Path, bytes]:
        return super().files(path) if path.suffix.lower() in TEXT_SUFFIXES else {path: bytes(self)}

    @cached_property
    def _parsed(self) -> bytes:
        try:
            content: bytes = onnx.parser.parse_model(self.text).SerializeToString()
            onnx.checker.check_model(content)
        except (
            onnx.parser.ParseError,
            onnx.checker.ValidationError,
            ValueError,
            IndexError,
        ) as error:
            # Older parsers stop at a NUL, and some C libraries fail them on a subnormal number.
            if isinstance(error, IndexError) or ("\0" in self.text and _PARSER_IS_OLD):
                raise EngineError(
                    "This model holds a number below 2e-308 or a NUL character, which onnx "
                    f'{onnx.__version__} cannot parse. Upgrade it: pip install "onnx>=1.24"'
                ) from error
            raise InputError(
                f"The export's text is not a valid ONNX model: {str(error)[:400]}\n"
                "If it was edited, or made with your own templates, compare it with a new export."
            ) from error
        return content


def export_onnx(
    model: Scorer,
    *,
    input_type: str = "float64",
    ml_opset: int = 5,
    templates: PathLike | None = None,
    original: object | None = None,
) -> OnnxExport:
    opset = ml_opset_of(ml_opset)
    is_old = opset.version < 5
    program = lowering.lower(model, _PASSES + _OLD_PASSES * is_old, SPELLED)
    graph = Graph(input_ports(program, input_type), output_names(program), opset.version)
    arithmetic = Arithmetic(graph, Inputs(graph, program.features))
    for step in program.steps_for(output.value for output in program.named_outputs.values()):
        if isinstance(step, Let):
            arithmetic.bind(step.name, step.value)
        elif isinstance(step, Run):  # Lowering leaves no other kind.
            _check_depth(step.forest)
            if is_old:
                leaves = add_leaf_numbers(graph, arithmetic, step, input_type)
                scores = add_sums(graph, step.forest, leaves)
            else:
                scores = add_scores(graph, step.forest, tested_matrix(graph, arithmetic, step))
            arithmetic.bind_columns(step.names, scores)
    add_outputs(graph, arithmetic, program)
    settings = _settings(model, input_type)
    text = _RENDERER.render(
        "onnx/model.onnxtxt.j2",
        templates,
        model=model,
        graph=graph,
        opset=opset,
        version=__version__,
        settings=settings,
        settings_key=SETTINGS_KEY,
        settings_line=settings_line({"target": "onnx"}),
    )
    notes = () if is_old else (_NEEDS_NEW_RUNTIME.format(opset.runtime),)
    export = OnnxExport(text=text, settings=settings, model=model, original=original, notes=notes)
    if templates is not None:
        bytes(export)  # Parse it now, so that a template's fault does not wait until saving.
    return export


def _check_depth(forest: Forest) -> None:
    if (depth := max(tree.depth for tree in forest.trees)) > MAX_LEVELS:
        raise UnsupportedError(
            f"A tree is {depth:,} levels deep, and onnxruntime can overflow its stack on more "
            f"than {MAX_LEVELS:,}. Train with a max_depth, or export to C or Python."
        )


def _settings(model: Scorer, input_type: str) -> dict[str, Any]:
    return {
        "target": "onnx",
        "input_type": input_type,
        "features": model.feature_names,
        "missing_texts": {f.name: missing_texts(f) for f in model.features if f.is_text},
        "classes": [list(t.classes or ()) for t in model.targets] if model.is_classifier else None,
        **model_settings(model),
    }
