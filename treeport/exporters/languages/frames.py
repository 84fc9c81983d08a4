"""A large model as stages that each work on a block of rows.

Each row has a frame: an array with a slot for each input and for each value computed from them.
Arithmetic is cut into short functions, since Java allows 64 KB in one, and forests are tables.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from treeport.exporters.expressions import Binding, Printed
from treeport.exporters.languages.arithmetic import Printer, used_inputs
from treeport.exporters.languages.packing import pack_doubles, pack_integers
from treeport.exporters.languages.record import Language
from treeport.exporters.languages.shap import shap_table
from treeport.exporters.languages.tables import ForestTables, forest_tables
from treeport.ir import Call, Const, Contribute, Expr, Input, Let, Program, Ref, Run
from treeport.ir.expressions import call, where
from treeport.ir.program import Statement, is_boolean

# In characters. A longer part of an expression gets a slot of its own.
_MAX_EXPRESSION_LENGTH = 400
# In characters, each of which takes under a byte. HotSpot optimises a method of up to 8,000 bytes.
_MAX_FUNCTION_LENGTH = 7_000


@dataclass
class Stage:
    """A forest, or else a function of arithmetic."""

    number: int
    """Counted from 0, separately for forests and for functions."""
    is_forest: bool
    is_extra: bool
    """Whether only the extra outputs need it."""
    lines: list[str] = field(default_factory=list)
    length: int = 0


class Frames(Printer):
    def __init__(
        self, program: Program, results: Sequence[Expr], basic_count: int, language: Language
    ) -> None:
        super().__init__(language, self._read, lambda k: language.table_names[1].format(k - 1))
        self._program = program
        self._inputs = used_inputs(program, results)
        self._slots: dict[Expr, int] = {Input(index): k for k, index in enumerate(self._inputs)}
        self._slot_count = len(self._inputs)
        self._is_extra = False
        self.stages: list[Stage] = []
        self.forests: list[ForestTables] = []

        for slot, index in enumerate(self._inputs):
            if (feature := program.features[index]).is_named:
                self._store(slot, self.code(self._place(slot), feature))
        basic = program.steps_for(results[:basic_count])
        self._result_slots = self._add(basic, results[:basic_count])
        self.frame_size, self._is_extra, done = self._slot_count, True, set(basic)
        extra = [step for step in program.steps_for(results) if step not in done]
        self._result_slots += self._add(extra, results[basic_count:])
        self.full_frame_size = self._slot_count

    @property
    def functions(self) -> list[Stage]:
        return [stage for stage in self.stages if not stage.is_forest]

    @property
    def plane_count(self) -> int:
        """The number of bits in a leaf's number, when masks are used."""
        return max(self.largest("leaf_count") - 1, 1).bit_length()

    def largest(self, size: str) -> int:
        """One of the sizes of `ForestTables`, for working memory that all forests share."""
        return max((int(getattr(forest, size)) for forest in self.forests), default=0)

    @property
    def data(self) -> bytes:
        """The inputs that start a frame, the results' slots, the ops' tables, then the forests."""
        parts = [pack_integers(self._inputs), pack_integers(self._result_slots)]
        parts += map(pack_doubles, self.tables.values())
        return b"".join([*parts, *(forest.data for forest in self.forests)])

    def print(self, node: Expr, operands: Sequence[Printed]) -> Printed:
        if isinstance(node, Call) and node.op == "weighted_median":
            # The helper sorts its operands in place, with their weights in the slots after them.
            first = self._new_slots(2 * len(operands))
            for slot, operand in enumerate(operands, first):
                self._store(slot, self._language.respace(operand.text))
            operands = [Printed(self._language.position.format(first))]
        printed = super().print(node, operands)
        is_test = is_boolean(node, self._program.boolean_names.__contains__)
        if is_test and isinstance(node, Ref):
            return super().print(call("ne", node, 0), [printed, Printed("0.0")])
        if is_test or len(printed.text) <= _MAX_EXPRESSION_LENGTH:
            return printed
        self._store(slot := self._new_slots(1), self._language.respace(printed.text))
        return Printed(self._place(slot), Binding.ATOM)

    def _add(self, steps: Sequence[Statement], results: Sequence[Expr]) -> list[int]:
        for step in steps:
            if isinstance(step, Let):
                is_test = step.name in self._program.boolean_names
                text = self(where(step.value, 1, 0) if is_test else step.value)
                self._slots[Ref(step.name)] = slot = self._new_slots(1)
                self._store(slot, text, step.name)
            elif isinstance(step, Contribute):
                self._add_contributions(step)
            else:
                self._add_forest(step)
        return list(map(self._slot_of, results))

    def _add_forest(self, run: Run) -> None:
        inputs = [self._slot_of(run.reads[column]) for column in run.forest.used_columns]
        tables = forest_tables(run.forest, inputs, self._slot_count, self._language.mask_bits)
        first = self._new_slots(tables.slot_count)
        self._slots.update((Ref(name), slot) for slot, name in enumerate(run.names, first))
        self.stages.append(Stage(len(self.forests), True, self._is_extra))
        self.forests.append(tables)

    def _add_contributions(self, step: Contribute) -> None:
        table, work = shap_table(step)
        first = self._new_slots(len(step.reads) + len(step.names) + work)
        for slot, value in enumerate(step.reads, first):
            self._store(slot, self(value))
        start = first + len(step.reads)
        self._slots.update((Ref(name), slot) for slot, name in enumerate(step.names, start))
        spelling, language = self._language.spellings["contribute"], self._language
        self.helpers.update(spelling.helpers)
        name = self._named(tuple(table.tolist()))
        comment = f"The contributions go into slots {start} to {start + len(step.names) - 1}."
        self._write(spelling.text.format(language.position.format(first), table=name), comment)

    def _slot_of(self, value: Expr) -> int:
        if isinstance(value, Call | Const) and value not in self._slots:
            text = self(value)
            self._slots[value] = self._new_slots(1)
            self._store(self._slots[value], text)
        return self._slots[value]

    def _new_slots(self, count: int) -> int:
        self._slot_count += count
        return self._slot_count - count

    def _place(self, slot: int) -> str:
        return f"v[{self._language.position.format(slot)}]"

    def _read(self, node: Expr) -> str:
        return self._place(self._slots[node])

    def _store(self, slot: int, text: str, name: str | None = None) -> None:
        self._write(f"{self._place(slot)} = {text}", name)

    def _write(self, text: str, comment: str | None = None) -> None:
        stage = self.stages[-1] if self.stages else None
        if (
            stage is None
            or stage.is_forest
            or stage.is_extra != self._is_extra
            or stage.length + len(text) > _MAX_FUNCTION_LENGTH
        ):
            stage = Stage(len(self.stages) - len(self.forests), False, self._is_extra)
            self.stages.append(stage)
        if comment is not None:
            stage.lines.append(f"// {self._language.comment(comment)}".rstrip())
        stage.lines.append(text + self._language.end)
        stage.length += len(stage.lines[-1])
