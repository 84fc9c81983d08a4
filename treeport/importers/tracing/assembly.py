"""Join a trace and the model after it into one model that reads the raw columns."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from treeport.importers.tracing.folding import Folder
from treeport.importers.tracing.symbolic.nodes import Computed, Predicted, is_inexact
from treeport.importers.tracing.symbolic.trace import current, node
from treeport.ir import (
    Call,
    Const,
    Expr,
    Feature,
    Forest,
    Input,
    Program,
    ProgramBuilder,
    Ref,
    Result,
    Scorer,
)
from treeport.ir.expressions import Operand, as_expr, equal, post_order, where
from treeport.ir.program_builder import UNKNOWN_VALUE, substitute
from treeport.names import UniqueNames

_WORDS = {"div": "per", "mul": "times", "add": "plus", "sub": "minus"}
_NAMES_SHOWN = 12


class Assembler(ProgramBuilder):
    """Builds a program from a trace's expressions, folding each into the splits where it can."""

    def __init__(self, inputs: dict[Expr, Feature], *, is_sparse: bool) -> None:
        super().__init__(list(inputs.values()))
        self._trace, self._inputs, self._is_sparse = current(), inputs, is_sparse
        self._lowered: dict[Expr, Expr] = {own: Input(k) for k, own in enumerate(inputs)}
        self._traced: dict[Expr, Expr] = {}
        """The traced expression behind each placeholder, while a model is being included."""
        self._included: dict[tuple[object, ...], Result] = {}
        self._labels: dict[Expr, str] = {}
        self._taken = UniqueNames(feature.name for feature in self.features)
        self._beyond: dict[Expr, None] = {}
        self._inexact: dict[str, None] = {}

    def model(self, inner: Scorer, reads: Sequence[Expr], doubts: Iterable[Expr]) -> Scorer:
        """Build the whole model. `doubts` are tests for the rows that get no answer."""
        unknown = list(doubts)
        if isinstance(inner, Forest):
            folder = self._folder(inner, reads)
            is_plain = all(base in self._inputs for base, _ in folder.folds.values())
            if is_plain and not unknown and not any(f.needs_program for f in self.features):
                return self._with_origin(self._plain(folder), inner, [])
            count = inner.score_count
            names = ["score" + f"_{k}" * (count > 1) for k in range(count)]
            result = self.linked(inner, self._run_folded(folder, names))
        else:
            result = self.include(inner, self._placeholders(reads))
        if tests := [*map(self._lower, unknown), *self._beyond]:
            self.let(UNKNOWN_VALUE, where(reduce(operator.or_, tests), 1, 0))
        options = inner.output_options if isinstance(inner, Program) else None
        whole = self.build(self.without_answer_if_unknown(result), output_options=options)
        return self._with_origin(whole, inner, unknown)

    def _plain(self, folder: Folder) -> Forest:
        forest, _ = folder.forest(self._name_of, list(self._inputs))
        pairs = zip(forest.features, self.features, strict=True)
        features = (replace(own, input_dtype=given.input_dtype) for own, given in pairs)
        return replace(forest, features=tuple(features))

    def _placeholders(self, reads: Sequence[Expr]) -> list[Expr]:
        own: list[Expr] = [Ref(f"\0{len(self._traced) + k}") for k in range(len(reads))]
        self._traced.update(zip(own, reads, strict=True))
        return own

    def let(self, name: str, value: Operand) -> Expr:
        held = [own for own in post_order([as_expr(value)]) if own in self._traced]
        if held:
            [value] = substitute(
                [as_expr(value)], {own: self._lower(self._traced[own]) for own in held}
            )
        return super().let(name, value)

    def run(
        self, forest: Forest, reads: Sequence[Expr], names: Sequence[str] | None = None
    ) -> list[Expr]:
        if not any(read in self._traced for read in reads):
            return super().run(forest, reads, names)
        traced = []
        for feature, read in zip(forest.features, reads, strict=True):
            if read not in self._traced:  # To the trace, the model's own value is one more input.
                own = Ref(f"\0value {len(self._lowered)}")
                self._lowered[own] = self.let(feature.name, read)
            traced.append(self._traced.get(read) or own)
        return self._run_folded(self._folder(forest, traced), names)

    def _folder(self, forest: Forest, reads: Sequence[Expr]) -> Folder:
        # XGBoost reads a sparse matrix's zeros as missing.
        if self._is_sparse and forest.origin.library == "XGBoost":
            reads = [node(where(equal(x, 0), math.nan, x)) for x in reads]
        folder = Folder(forest, reads, self._inputs)
        for k, (base, _) in folder.folds.items():
            self._labels.setdefault(base, self._label(reads[k], base, forest.features[k]))
        return folder

    def _run_folded(self, folder: Folder, names: Sequence[str] | None) -> list[Expr]:
        for base, _ in folder.folds.values():
            self._trace.names.setdefault(base, self._labels[base])
        forest, bases = folder.forest(self._name_of, [] if folder.folds else list(self._inputs)[:1])
        for feature, base in zip(forest.features, bases, strict=True):
            if any(map(is_inexact, post_order([base]))):
                self._inexact[feature.name] = None
        return super().run(forest, list(map(self._lower, bases)), names)

    def _label(self, read: Expr, base: Expr, feature: Feature) -> str:
        """A name for the value that a forest reads, in case the user gave it none."""
        names, hints = self._trace.names, self._trace.hints
        above = self._trace.graph.dominators(read)
        above = above[: above.index(base) + 1]
        if feature.is_named and base is read:
            return feature.name
        if named := [names[own] for own in above if own in names]:
            steps = [own for own in post_order([read], skip={base}) if isinstance(own, Computed)]
            return named[-1] + (f"_before_{steps[0].op.split()[0]}" if steps else "_base")
        return self._described(base) or next(
            (hints[n] for n in above[::-1] if n in hints), feature.name
        )

    def _described(self, value: Expr) -> str | None:
        """A name made from the operation, such as "debt_per_income"."""
        if type(value) is not Call or value.op not in _WORDS:
            return None
        ends = [self._trace.graph.dominators(operand)[-1] for operand in value.operands]
        words = [
            self._inputs[e].name if e in self._inputs else self._trace.names.get(e) for e in ends
        ]
        return f"_{_WORDS[value.op]}_".join(filter(None, words)) if all(words) else None

    def _name_of(self, base: Expr, feature: Feature) -> str:
        if base in self._inputs:
            return self._inputs[base].name
        lowered = self._lower(base)
        return lowered.name if isinstance(lowered, Ref) else self._taken.take(feature.name)

    def _lower(self, root: Expr) -> Expr:
        """Translate a traced expression into the program's ops, with a `Let` for each name."""
        for own in post_order([root], skip=self._lowered):
            if own not in self._lowered:
                value = own if isinstance(own, Const) else self._lower_node(own)
                if (name := self._trace.names.get(own)) is not None and isinstance(value, Call):
                    is_taken = any(feature.name == name for feature in self.features)
                    value = super().let(self._taken.take(name + "_prepared" * is_taken), value)
                self._lowered[own] = value
        return self._lowered[root]

    def _lower_node(self, own: Expr) -> Expr:
        assert isinstance(own, Call)
        if isinstance(own, Predicted):
            if (key := (own.model, own.operands)) not in self._included:
                prefix = f"inner_{len(self._included) + 1}_"
                self._included[key] = self.include(
                    own.model, self._placeholders(own.operands), prefix
                )
            return own.formula(self._included[key])
        operands = tuple(self._lowered[operand] for operand in own.operands)
        if not isinstance(own, Computed):
            return own.with_operands(operands)
        if own.beyond_formula is not None:
            self._beyond[own.beyond_formula(*operands)] = None
        return own.formula(*operands)

    def _with_origin(self, model: Scorer, inner: Scorer, unknown: list[Expr]) -> Scorer:
        trace, features = self._trace, self.features
        doubted = [trace.input_names[k] for k in sorted(trace.inputs_of(unknown))]
        narrow = [
            f"{f.name} as {f.input_dtype}"
            for f in features
            if f.input_dtype not in ("float64", "bool")
        ]
        sentences = [
            _sentence(
                "Give {} as dates, or as seconds since 1970 where there is no such type. A time "
                "without a zone counts as UTC.",
                [f.name for f in features if f.is_date],
            ),
            _sentence(
                "The source parses {} from text. This export takes the parsed value.",
                [f.name for f in features if f.text_format is not None],
            ),
            _sentence("It matches the source fed {}.", narrow),
            _sentence(
                "It gives no answer for a value of {} that was not in the data that it was "
                "converted with.",
                doubted,
            ),
            "It gives no answer where a number in // or % passes 2^50." * bool(self._beyond),
            _sentence(
                "The last bits of {} depend on the machine, so a row that is within rounding of "
                "a threshold may take the other branch.",
                list(self._inexact),
            ),
        ]
        note = " ".join(filter(None, (inner.origin.note, *sentences)))
        return replace(model, origin=replace(inner.origin, note=note))  # type: ignore[type-var]


def _sentence(template: str, names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)
    return template.format(", ".join(names[:_NAMES_SHOWN]) + more) if names else ""
