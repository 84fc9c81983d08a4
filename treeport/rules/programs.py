"""A program prepared for printing as rules: forests over named columns, and their steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from treeport.arrays import Array, Floats
from treeport.ir import (
    Call,
    Const,
    Expr,
    Feature,
    Forest,
    Input,
    Let,
    Program,
    ProgramBuilder,
    Ref,
    Rows,
    Run,
    Scorer,
    Target,
    as_program,
)
from treeport.ir.expressions import fold, post_order
from treeport.ir.program_builder import substitute
from treeport.names import UniqueNames
from treeport.rules.rule import answers_directly

# A computed column with a longer definition would make a summary harder to read.
_MAX_NODES_IN_A_SUMMARY = 16


class Outline:
    """Gives each of a program's values one unique name, which its forests then use too."""

    def __init__(self, program: Program) -> None:
        self.program = program
        taken = UniqueNames()
        self.names: dict[Expr, str] = {
            Input(index): taken.take(name) for index, name in enumerate(program.feature_names)
        }
        """What a reader calls each input, and each value that a step gives."""
        self.names |= {Ref(n): taken.take(n) for step in program.steps for n in step.names}
        self.aliases: dict[str, Expr] = {}
        """Extra names, for a constant that a forest reads or a value that is read in two ways."""
        self._read_as: dict[str, object] = {f.name: f.categories for f in program.features}
        self.forests = [self._renamed(run, taken) for run in program.runs]
        """Each run's forest, with its features under those names."""

    def _renamed(self, run: Run, taken: UniqueNames) -> Forest:
        features: dict[str, Feature] = {}
        for feature, value in zip(run.forest.features, run.reads, strict=True):
            name, named = self.names.get(value), feature.categories if feature.is_named else None
            if name is None or name in features or self._read_as.setdefault(name, named) != named:
                self.aliases[name := taken.take(feature.name)] = value
            features[name] = replace(feature, name=name)
        derived = tuple(replace(d, name=taken.take(d.name)) for d in run.forest.derived)
        return replace(run.forest, features=tuple(features.values()), derived=derived)

    def member(self, position: int) -> Forest:
        """A run's forest as one that predicts its raw scores, each under its name."""
        scores = (self.names[Ref(name)] for name in self.program.runs[position].names)
        targets = tuple(Target(name=name) for name in scores)
        return replace(self.forests[position], targets=targets, sorts_outputs=False)

    def rows_of(self, position: int, rows: Rows) -> Rows:
        """What a run's forest reads, given the program's own rows."""
        run = self.program.runs[position]
        values = self.program.evaluate(rows, run.reads).T
        return Rows(tuple(map(decoded, run.forest.features, values)))

    @cached_property
    def only_forest(self) -> Forest | None:
        """The program's one forest, if its other steps only compute input columns."""
        program = self.program
        if len(self.forests) != 1:
            return None
        [forest], known = self.forests, dict[object, int]()
        if _answer_shapes(program, known) != _answer_shapes(as_program(forest), known):
            return None
        pairs = zip(forest.targets, program.targets, strict=True)
        targets = tuple(replace(old, classes=new.classes, name=new.name) for old, new in pairs)
        return replace(forest, targets=targets, origin=program.origin)

    def columns_in_use(self) -> list[Expr]:
        """The values that some forest's splits or linear leaves read."""
        return [
            run.reads[index]
            for run in self.program.runs
            for index in run.forest.used_columns
            if index < len(run.reads)
        ]

    @cached_property
    def computed(self) -> dict[Expr, Feature]:
        """The computed columns that forests split on, if they have short formulas."""
        in_use, columns = set(self.columns_in_use()), dict[Expr, Feature]()
        for run in self.program.runs:
            for feature, value in zip(run.forest.features, run.reads, strict=True):
                if value in in_use and isinstance(value, Ref) and not feature.is_categorical:
                    steps = self.program.steps_for([value])
                    size = len(post_order(node for step in steps for node in step.reads))
                    if size <= _MAX_NODES_IN_A_SUMMARY and all(isinstance(s, Let) for s in steps):
                        columns[value] = Feature(self.names[value])
        return columns

    def with_forest(self, forest: Forest, reads: Sequence[Expr]) -> Program:
        """A program that gives this forest some of our inputs and computed columns."""
        builder = ProgramBuilder(self.program.features)
        new: dict[Expr, Expr] = {}
        for step in self.program.steps_for(reads):
            name = Ref(step.names[0])
            new[name] = builder.let(self.names[name], substitute(step.reads, new)[0])
        result = builder.include(forest, substitute(reads, new))
        return builder.build(
            result, has_feature_names=self.program.has_feature_names, origin=forest.origin
        )


def decoded(feature: Feature, values: Floats) -> Array:
    """A column of `Rows`, from numbers or from the codes of named categories."""
    if not feature.is_named:
        return values
    known = list(feature.categories or ())
    # The last two entries stand for a missing value and for an unseen one, whose code is -1.
    if feature.is_text:
        table = np.array([*known, None, "".join(map(str, known)) + "?"], dtype=object)
    else:
        table = np.array([*known, np.nan, np.inf], dtype=np.float64)
    column: Array = table[np.nan_to_num(values, nan=-2).astype(np.intp)]
    return column


def _answer_shapes(program: Program, known: dict[object, int]) -> list[int]:
    """A number for each answer. Equal numbers mean the same arithmetic on the scores."""
    shapes: dict[Expr, int] = {}

    def number(key: object) -> int:
        return known.setdefault(key, len(known))

    def visit(node: Expr, operands: list[int]) -> int:
        if isinstance(node, Call):
            return number((node.op, *operands, node.tables))
        return number(repr(node.value)) if isinstance(node, Const) else shapes.get(node, -1)

    for step in program.steps:
        if not isinstance(step, Let):
            shapes.update((Ref(name), number(k)) for k, name in enumerate(step.names))
        else:
            shapes[Ref(step.name)] = fold(step.reads, visit)[0]
    return fold([output.value for output in program.named_outputs.values()], visit)


def used_features(model: Scorer) -> list[int]:
    """The positions of the inputs that the answers depend on."""
    if isinstance(model, Program):
        return sorted(model.used_features)
    return [index for index in model.forests[0].used_columns if index < len(model.features)]


def is_one_tree(model: Scorer) -> bool:
    """Whether it is one tree or one ordered list, over inputs or computed columns."""
    forest = Outline(model).only_forest if isinstance(model, Program) else model
    return isinstance(forest, Forest) and answers_directly(forest)
