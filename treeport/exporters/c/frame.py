"""Code shared by all C layouts, and the interface that each implements.

A layout only sends rows down trees and adds their leaves. The arithmetic around the trees and the
entry points belong to the frame, which `templates/c/source.c.j2` lays out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treeport.exporters.c import syntax
from treeport.exporters.c.arithmetic import Element, Writer, spellings
from treeport.exporters.c.names import Names
from treeport.exporters.c.options import COptions
from treeport.exporters.c.shap import ShapStage
from treeport.exporters.c.stages import Stage, Values
from treeport.ir import Call, Contribute, Expr, Forest, Input, Let, Output, Ref, Role, Run, Scorer
from treeport.ir.expressions import post_order
from treeport.passes import lowering

_PASSES = (lowering.split_derived, lowering.lower_median)
# With these ops, the rounding of a 32-bit double could change a result by a whole step.
_STEPWISE_OPS = {"bucket", "item", "floor", "ceil", "trunc", "rint"}


class Routine(NamedTuple):
    """A C function that runs its stages and then `finish`, giving `width` numbers per row."""

    name: str
    stages: Sequence[Stage]
    width: int
    finish: list[str] | None
    """None if the numbers are the scores of its only stage."""


class Frame:
    def __init__(self, model: Scorer, options: COptions) -> None:
        self.model, self.options = model, options
        self.name, self.macro = options.name, options.name.upper()
        self.input_t = syntax.c_type(options.input_type)
        self.has_float_inputs = options.input_type.startswith("float")
        self.program = program = lowering.lower(
            model, _PASSES, spellings(self.name), has_shap_loop=True
        )
        self.named_outputs = program.named_outputs if program.outputs_in(Role.EXTRA) else {}
        """The outputs of `<name>_outputs`, which exists only if there are extra outputs."""
        self.names = Names(
            model.features,
            [target.classes or () for target in model.targets],
            options.input_type,
            self.named_outputs,
        )
        self.sizes = {
            "features": len(model.features),
            "outputs": model.output_count,
            "targets": len(model.targets),
            "scores": program.score_count,
            **({"named_outputs": len(self.named_outputs)} if self.named_outputs else {}),
        }
        self.writer = writer = Writer(program, self.names, self.name, options.input_type)
        if any(tree.linear for forest in model.forests for tree in forest.trees):
            writer.helpers.add("product")

        # A forest's outputs follow from its raw scores. A program's may need any earlier step.
        scores = [output.value for output in program.outputs_in(Role.RAW)]
        usual = [output.value for output in program.outputs if output.role is not Role.EXTRA]
        if not isinstance(model, Forest):
            raw = set(scores)
            scores += (value for value in dict.fromkeys(usual) if value not in raw)
        known = {value: Element("scores", k) for k, value in enumerate(scores)}
        self.outputs = self._body(known, program.numeric_outputs, "out")
        self.stages: list[Stage] = []
        self.shap_stages: list[ShapStage] = []
        self.routines: list[Routine] = []
        if options.layout != "compact":  # That layout has its own fixed-point routines.
            self._plan_routines(scores)
            if model.is_classifier:
                self.labels = self._body(known, program.outputs_in(Role.PREDICTION), "labels")
        elif isinstance(model, Forest) and model.tree_weights:
            writer.helpers.add("median")
            writer.longest_median = len(model.tree_weights)

    def _body(
        self, known: Mapping[Expr, Element], outputs: Sequence[Output], array: str
    ) -> list[str]:
        counts = {k: len(output.labels) for k, output in enumerate(outputs) if output.labels}
        return self.writer.body(known, [o.value for o in outputs], Element(array, 0), counts)

    def _plan_routines(self, scores: list[Expr]) -> None:
        # Forests that only the extra outputs need come last, so that the others can run alone.
        usual = [step for step in self.program.steps_for(scores) if isinstance(step, Run)]
        runs = list(dict.fromkeys([*usual, *self.program.runs]))
        self.values = values = Values(runs, self.writer, len(self.model.features))
        explained = (step for step in self.program.steps if isinstance(step, Contribute))
        for number, step in enumerate(explained, start=1):
            stage = values.stage_for_loop(step, f"{self.name}_shap{number}")
            self.shap_stages.append(ShapStage(step, stage))
        for number, run in enumerate(runs, start=1):
            prefix = f"{self.name}_forest{number}" if runs[1:] else f"{self.name}_trees"
            self.stages.append(values.stage(run, prefix, self.options.input_type))
        stages, finish = self.stages[: len(usual)], None
        if len(usual) != 1 or stages[0].columns is not None or scores != [*map(Ref, runs[0].names)]:
            end = max((stage.first_score + stage.score_count for stage in stages), default=0)
            filled = {value: place for value, place in values.known.items() if place.offset < end}
            finish = self.writer.body(filled, scores, Element("out", 0))
        self.routines.append(Routine("raw", stages, len(scores), finish))
        if outputs := list(self.named_outputs.values()):
            finish = self._body(values.known, outputs, "out")
            stages = [*self.stages, *(shap.stage for shap in self.shap_stages)]
            self.routines.append(Routine("named", stages, len(outputs), finish))

    @property
    def stack_per_row(self) -> int:
        """The bytes of stack that the frame takes for each row of a block."""
        width, counts = self.values.width, [stage.score_count for stage in self.routines[-1].stages]
        staged = width + max((count for count in counts if count != width), default=0)
        return 8 * (self.routines[0].width + (staged if self.routines[-1].finish else 0))

    @property
    def stack_once(self) -> int:
        """The bytes of stack that do not depend on the number of rows."""
        loop = max((shap.stack for shap in self.shap_stages), default=0)
        return 8 * self.writer.max_locals + 4 * self.writer.longest_median + loop

    @property
    def needs_wide_double(self) -> bool:
        """Whether a 32-bit double could change a branch, rather than only round the outputs."""
        nodes = post_order(step.value for step in self.program.steps if isinstance(step, Let))
        stages = (stage for routine in self.routines for stage in routine.stages)
        return any(stage.columns is not None for stage in stages) or any(
            isinstance(node, Input) or (isinstance(node, Call) and node.op in _STEPWISE_OPS)
            for node in nodes
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """A layout's decisions for one model."""

    template: str
    context: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """Notes for the user, which are also printed at the top of the file."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Extra entries for the settings line. Runtimes read "tolerance"."""
    block_rows: int = 0
    """If not 0, each stage also defines `<prefix>_block(rows, n, scores)` for n up to this."""
    header: str = "c/header.h.j2"
    extras: bool = True
    """Whether to offer raw scores, batches of labels, and functions for sizes and names."""
