"""The whole query for a model, as a `Program` and the columns that it gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeport import passes
from treeport.arrays import Ints
from treeport.exporters.sql import links, spelling
from treeport.exporters.sql.cases import CaseWriter, at_leaves
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.inputs import Input, read_inputs
from treeport.exporters.sql.median import weighted_median
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.program import Program
from treeport.exporters.sql.rendering import Templates
from treeport.exporters.sql.scores import add_trees, leaf_values
from treeport.ir import Aggregation, Forest, Tree
from treeport.rules.ids import rule_ids


@dataclass(frozen=True)
class OutputNames:
    predictions: list[str]
    probabilities: list[str]
    rule_ids: list[str]

    @property
    def all(self) -> list[str]:
        return self.predictions + self.probabilities + self.rule_ids


@dataclass(frozen=True)
class Plan:
    model: Forest
    """As simplified: it may read fewer features than the model that was given."""
    program: Program
    names: OutputNames
    results: list[str]
    """An expression for each of `names.all`."""
    most_arms: int

    @property
    def read_features(self) -> list[int]:
        return [index for index in self.model.used_columns if index < len(self.model.features)]


def plan_query(model: Forest, options: SqlOptions) -> Plan:
    model, ids = rule_ids(model) if options.rule_ids else (passes.simplify(model), ())
    dialect, names = options.dialect, _output_names(model, options)
    reserved = [*options.columns.values(), *options.keep, *options.table, *options.view, *names.all]
    program = Program(dialect, reserved, model.node_count)
    inputs = read_inputs(program, model, options)
    writer = CaseWriter(program, Templates(options.templates), inputs)
    lookups = [at_leaves(d.tree, next(leaf_values(dialect, d.tree))) for d in model.derived]
    cases = writer.write(lookups)
    stage = program.stage("lookups", "Numbers that the model looks up from several columns.")
    for index, case in enumerate(cases, start=len(model.features)):
        number = program.bind(stage, "lookup", case)
        inputs[index] = Input(dialect, model.columns[index], number, number)
    if _is_one_leaf_per_row(model):
        results = _leaf_answers(program, model, writer, options.probabilities)
    else:
        can_stage = bool(options.table or dialect.binder)
        if model.aggregation is Aggregation.WEIGHTED_MEDIAN:
            scores = [weighted_median(program, model, writer, can_stage=can_stage)]
        else:
            stages_sums = can_stage and bool(options.table or not dialect.ordered_sum)
            walks = dialect.walks_trees and bool(options.table)
            scores = add_trees(program, model, writer, inputs, can_stage=stages_sums, walks=walks)
        results = _score_answers(program, model, scores, options.probabilities)
    if options.rule_ids:
        results += _rule_ids(model, writer, ids)
    return Plan(model, program, names, results, writer.most_arms)


def _output_names(model: Forest, options: SqlOptions) -> OutputNames:
    several = len(model.targets) > 1
    infixes = [f"_{k}" if several else "" for k in range(len(model.targets))]
    probabilities = [
        f"proba{infix}_{value}"
        for infix, target in zip(infixes, model.targets, strict=True)
        for value in target.classes or ()
    ]
    is_list = len(model.trees) == 1 or model.aggregation is Aggregation.FIRST_MATCH
    ids = ["rule_id"] if is_list else [f"rule_id_{k + 1}" for k in range(len(model.trees))]
    return OutputNames(
        predictions=[options.output_name + infix for infix in infixes],
        probabilities=probabilities if options.probabilities else [],
        rule_ids=ids if options.rule_ids else [],
    )


def _is_one_leaf_per_row(model: Forest) -> bool:
    """Then the leaves can hold the final answers, and the SQL does no arithmetic."""
    if model.aggregation is Aggregation.FIRST_MATCH:
        return True
    return len(model.trees) == 1 and model.trees[0].linear is None


def _leaf_answers(
    program: Program, model: Forest, writer: CaseWriter, probabilities: bool
) -> list[str]:
    dialect, by_tree = program.dialect, []
    can_look_up = dialect.lookup is not None and not program.is_for_reading
    for tree in model.trees:
        scores = np.tile(model.base_scores, (len(tree.leaves), 1))
        scores[:, tree.scores] += tree.value[tree.leaves]
        scores /= model.divisor
        columns = []
        if model.is_classifier:
            for target, span in zip(model.targets, model.score_slices, strict=True):
                labels = [spelling.label(dialect, value) for value in target.classes or ()]
                columns.append([labels[k] for k in target.class_indices(scores[:, span]).tolist()])
        if probabilities or not model.is_classifier:
            outputs = model.linked(scores).T.tolist()
            columns += [[_output(dialect, value) for value in column] for column in outputs]
        if len(model.trees) == 1 and len(columns) > 1 and can_look_up:
            return _looked_up_answers(program, tree, columns, writer)
        no_match = np.isnan(scores[:, 0]).tolist()
        by_tree.append(
            [
                at_leaves(tree, ("NULL" if no else v for no, v in zip(no_match, c, strict=True)))
                for c in columns
            ]
        )
    if len(by_tree) == 1:
        return writer.write(by_tree[0])
    return [writer.first_match(output) for output in zip(*by_tree, strict=True)]


def _looked_up_answers(
    program: Program, tree: Tree, columns: Sequence[Sequence[str]], writer: CaseWriter
) -> list[str]:
    """Go down a large tree once for all outputs. Each of `columns` has a result for each leaf."""
    lookup, answers = program.dialect.lookup or "", list(zip(*columns, strict=True))
    numbers = {answer: str(k) for k, answer in enumerate(dict.fromkeys(answers), start=1)}
    [case] = writer.write([at_leaves(tree, map(numbers.__getitem__, answers))])
    index = program.bind(program.stage("tree", "Which answer the tree gives."), "answer", case)
    return [
        lookup.format(values=", ".join(values), index=index)
        for values in zip(*numbers, strict=True)
    ]


def _output(dialect: Dialect, value: float) -> str:
    if math.isfinite(value):
        return spelling.double(dialect, value)
    return f"{'-' * (value < 0)}{dialect.infinity}" if dialect.infinity else "NULL"


def _score_answers(
    program: Program, model: Forest, scores: Sequence[str], probabilities: bool
) -> list[str]:
    linker, labels, outputs = links.Linker(program), [], []
    for target, span in zip(model.targets, model.score_slices, strict=True):
        if model.is_classifier:
            labels.append(links.label(program.dialect, target, scores[span]))
        if probabilities or not model.is_classifier:
            outputs += linker.outputs(target, scores[span])
    return labels + (links.ascending(program, outputs) if model.sorts_outputs else outputs)


def _rule_ids(model: Forest, writer: CaseWriter, ids: Sequence[Ints]) -> list[str]:
    trees = [
        at_leaves(tree, (str(number or "NULL") for number in numbers[tree.leaves].tolist()))
        for tree, numbers in zip(model.trees, ids, strict=True)
    ]
    is_list = model.aggregation is Aggregation.FIRST_MATCH
    return [writer.first_match(trees)] if is_list else writer.write(trees)
