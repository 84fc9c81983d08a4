"""Plan the query for a model: its stages, as a `Draft`, and its result columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeport import passes
from treeport.arrays import Ints
from treeport.exporters.sql import spelling
from treeport.exporters.sql.cases import CaseWriter, Columns, at_leaves
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import Draft, StageKind
from treeport.exporters.sql.evaluation import Evaluation
from treeport.exporters.sql.options import SqlOptions
from treeport.ir import Aggregation, Forest, Output, Program, Role, Scorer, Tree
from treeport.passes import lowering
from treeport.rules.rule import rule_ids

_ANSWER = StageKind("tree", "The number of the leaf that the row reaches.")


@dataclass(frozen=True)
class OutputNames:
    predictions: list[str]
    probabilities: list[str]
    extras: list[str]
    rule_ids: list[str]

    @property
    def all(self) -> list[str]:
        return self.predictions + self.probabilities + self.extras + self.rule_ids


@dataclass(frozen=True)
class Plan:
    model: Program
    """The model after simplification and lowering."""
    draft: Draft
    names: OutputNames
    results: list[str]
    """An expression for each of `names.all`."""
    read_features: list[int]
    max_arms: int
    has_guards: bool
    """Whether some arithmetic has a CASE around it, for the values at which an engine differs."""


def plan_query(model: Scorer, options: SqlOptions) -> Plan:
    ids: Sequence[Ints] = ()
    run_passes: list[lowering.RunPass] = [lowering.split_derived, lowering.drop_unread]
    if not isinstance(model, Forest):
        run_passes = [lowering.on_forests(passes.simplify), lowering.lower_first_match, *run_passes]
    else:
        model, ids = rule_ids(model) if options.rule_ids else (passes.simplify(model), ())
    names = _output_names(model, options)
    reserved = [*options.columns.values(), *options.keep, *options.table, *options.view, *names.all]
    draft = Draft(options.dialect, reserved, model.node_count)
    evaluation = Evaluation(draft, options)
    program, writer = lowering.lower(model, run_passes, evaluation.spelled), evaluation.writer
    if isinstance(model, Forest) and _is_one_leaf_per_row(model):
        evaluation.run(program, program.runs[-1].reads)
        columns = evaluation.split_columns(program.runs[-1])
        results = _leaf_answers(draft, model, writer, columns, options.probabilities)
    else:
        outputs = _outputs(program, options)
        evaluation.run(program, [output.value for output in outputs])
        results = list(map(evaluation.result, outputs))
    if isinstance(model, Forest) and options.rule_ids:
        results += _rule_ids(model, writer, evaluation.split_columns(program.runs[-1]), ids)
    read = list(evaluation.inputs)
    return Plan(program, draft, names, results, read, writer.max_arms, evaluation.has_guards)


def _outputs(program: Program, options: SqlOptions) -> list[Output]:
    roles = [Role.PREDICTION, *[Role.PROBABILITY] * options.probabilities, Role.EXTRA]
    return [output for role in roles for output in program.outputs_in(role)]


def _output_names(model: Scorer, options: SqlOptions) -> OutputNames:
    ids = []
    if isinstance(model, Forest) and options.rule_ids:
        is_list = len(model.trees) == 1 or model.aggregation is Aggregation.FIRST_MATCH
        ids = ["rule_id"] if is_list else [f"rule_id_{k + 1}" for k in range(len(model.trees))]
    tags = [name.removeprefix("prediction") for name in model.prediction_names]
    return OutputNames(
        predictions=[options.output_name + tag for tag in tags],
        probabilities=model.probability_names if options.probabilities else [],
        extras=model.extra_names,
        rule_ids=ids,
    )


def _is_one_leaf_per_row(model: Forest) -> bool:
    """Whether one leaf decides each row. It can then hold the final answers."""
    if model.aggregation is Aggregation.FIRST_MATCH:
        return True
    return len(model.trees) == 1 and model.trees[0].linear is None


def _leaf_answers(
    draft: Draft, model: Forest, writer: CaseWriter, tested: Columns, probabilities: bool
) -> list[str]:
    dialect, by_tree = draft.dialect, []
    can_look_up = dialect.lookup is not None and not draft.is_readable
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
            return _looked_up_answers(draft, tree, columns, writer, tested)
        no_match = np.isnan(scores[:, 0]).tolist()
        by_tree.append(
            [
                at_leaves(tree, ("NULL" if no else v for no, v in zip(no_match, c, strict=True)))
                for c in columns
            ]
        )
    if len(by_tree) == 1:
        return writer.write(by_tree[0], tested)
    return [writer.first_match(output, tested) for output in zip(*by_tree, strict=True)]


def _looked_up_answers(
    draft: Draft, tree: Tree, columns: Sequence[Sequence[str]], writer: CaseWriter, tested: Columns
) -> list[str]:
    """Walk a large tree once for all outputs. Each of `columns` has a result per leaf."""
    lookup, answers = draft.dialect.lookup or "", list(zip(*columns, strict=True))
    numbers = {answer: str(k) for k, answer in enumerate(dict.fromkeys(answers), start=1)}
    [case] = writer.write([at_leaves(tree, map(numbers.__getitem__, answers))], tested)
    index = draft.bind(_ANSWER, "answer", case)
    return [
        lookup.format(values=", ".join(values), index=index)
        for values in zip(*numbers, strict=True)
    ]


def _output(dialect: Dialect, value: float) -> str:
    if math.isfinite(value):
        return spelling.double(dialect, value)
    return f"{'-' * (value < 0)}{dialect.infinity}" if dialect.infinity else "NULL"


def _rule_ids(model: Forest, writer: CaseWriter, tested: Columns, ids: Sequence[Ints]) -> list[str]:
    trees = [
        at_leaves(tree, (str(number or "NULL") for number in numbers[tree.leaves].tolist()))
        for tree, numbers in zip(model.trees, ids, strict=True)
    ]
    is_list = model.aggregation is Aggregation.FIRST_MATCH
    return [writer.first_match(trees, tested)] if is_list else writer.write(trees, tested)
