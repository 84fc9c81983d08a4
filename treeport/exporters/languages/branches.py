"""A small model as one function of named variables, with each tree as if and else."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

from treeport.exporters.languages.arithmetic import Printer, used_inputs
from treeport.exporters.languages.record import Language
from treeport.ir import Call, Const, Contribute, Expr, Feature, Input, Let, Program, Ref, Run, Tree
from treeport.ir.expressions import call, equal, is_missing, post_order
from treeport.ir.regions import CodeSet, Region, regions
from treeport.ir.walk import Condition, walk
from treeport.names import UniqueNames
from treeport.passes.simplification import live_tree

# In nodes and operands. Up to this size Java still optimises the function, and it is readable.
_LARGEST_SIZE = 700


def is_small(program: Program) -> bool:
    size = program.node_count + len(program.outputs) + len(program.used_features)
    if size > _LARGEST_SIZE or any(isinstance(step, Contribute) for step in program.steps):
        return False
    for tree in (tree for forest in program.forests for tree in forest.trees):
        size += len(tree.category_code) + (tree.width > 1) * (tree.value[tree.leaves] != 0).sum()
    for node in post_order(step.value for step in program.steps if isinstance(step, Let)):
        if isinstance(node, Call):
            if node.op == "weighted_median":  # It sorts its operands, so it needs them in an array.
                return False
            size += len(node.operands) + sum(map(len, node.tables))
    return bool(size <= _LARGEST_SIZE)


class Branches:
    """`lines` are the body of a function from `row` to `results`."""

    def __init__(self, program: Program, results: Sequence[Expr], language: Language) -> None:
        self._program, self._language = program, language
        tables = map(language.table_names[0].format, range(_LARGEST_SIZE))
        reserved = [*language.keywords.split(), *language.helper_names, *tables, "row", "results"]
        self._unique = UniqueNames(reserved)
        self._names: dict[Expr, str] = {}
        self._read: set[Expr] = set()
        self.printer = Printer(language, self._variable, language.table_names[0].format)
        self._tree_count = 0

        inputs = used_inputs(program, results)
        self.lines = list(map(self._input, inputs))
        self.reads_row = bool(inputs)
        for step in program.steps_for(results):
            assert isinstance(step, Let | Run)
            self.lines += [self._let(step)] if isinstance(step, Let) else self._run(step)
        ending = [f"results[{k}] = {self.printer(v)}{language.end}" for k, v in enumerate(results)]
        if language.discard:
            unread = (name for node, name in self._names.items() if node not in self._read)
            self.lines += map(language.discard.format, unread)
        self.lines += ending

    def _variable(self, node: Expr) -> str:
        self._read.add(node)
        return self._names[node]

    def _declare(self, pattern: str, node: Expr, name: str, value: str) -> str:
        self._names[node] = self._unique.take(self._language.identifier(name))
        return pattern.format(self._names[node], value)

    def _input(self, index: int) -> str:
        feature, language = self._program.features[index], self._language
        value = language.read_input.format(index)
        if feature.is_named:
            value = self.printer.code(value, feature)
        return self._declare(language.declare_number, Input(index), feature.name, value)

    def _let(self, step: Let) -> str:
        is_boolean = step.name in self._program.boolean_names
        pattern = self._language.declare_boolean if is_boolean else self._language.declare_number
        return self._declare(pattern, Ref(step.name), step.name, self.printer(step.value))

    def _run(self, run: Run) -> Iterator[str]:
        forest, language, reads = run.forest, self._language, list(run.reads)
        for column in forest.used_columns:
            # A test of two constants would make compilers warn of code that is never reached.
            if isinstance(constant := reads[column], Const):
                reads[column] = named = Ref(f"\0{len(self._names)}")  # No step has such a name.
                name = forest.features[column].name
                yield self._declare(language.declare_number, named, name, self.printer(constant))
        # A caller may pass any number as a code, so even a boolean feature can be unseen.
        columns = [replace(f, categories=(0, 1)) if f.is_boolean else f for f in forest.features]
        trees = [live_tree(tree, columns) for tree in forest.trees]
        additions = list(map(self._additions, trees))
        fed = {score for leaves in additions for added in leaves.values() for score, _ in added}
        for score, (name, base) in enumerate(zip(run.names, forest.base_scores, strict=True)):
            pattern = language.declare_total if score in fed else language.declare_number
            yield self._declare(pattern, Ref(name), name, language.literal(base))
        totals = [self._names[Ref(name)] for name in run.names]
        arms = dict(zip(("if", "elif", "else"), language.arms, strict=True))
        for tree, leaves in zip(trees, additions, strict=True):
            self._tree_count += 1
            yield f"// Tree {self._tree_count}"
            region_of = dict(regions(tree, columns))
            for kind, depth, node, condition in walk(tree):
                if kind == "leaf":
                    added = ((totals[k], language.literal(value)) for k, value in leaves[node])
                    lines = [f"{total} += {value}{language.end}" for total, value in added]
                elif condition is None:
                    lines = arms.get(kind, "}}").format().split("\n")
                else:
                    live = _within(condition, region_of[tree.parent[node]])
                    test = self.printer(_test(live, reads[live.feature]))
                    lines = arms[kind].format(test).split("\n")
                    lines += self._category_comment(live, forest.features[live.feature])
                yield from (language.indent * depth + line for line in lines)

    @staticmethod
    def _additions(tree: Tree) -> dict[int, list[tuple[int, float]]]:
        """For each leaf, the scores that it changes and by how much. No list is empty."""
        additions = {}
        for leaf in tree.leaves.tolist():
            pairs = list(enumerate(tree.value[leaf].tolist(), tree.first_score))
            additions[leaf] = [pair for pair in pairs if pair[1]] or pairs[:1]
        return additions

    def _category_comment(self, condition: Condition, feature: Feature) -> list[str]:
        """A comment that names the categories, since the test has only their codes."""
        if not (feature.is_named and condition.codes):
            return []
        values = [(feature.categories or ())[code] for code in condition.codes]
        listed = " or ".join(f'"{v}"' if isinstance(v, str) else str(v) for v in values)
        verb = "is" if condition.operator == "in" else "is not"
        comment = self._language.comment(f"{feature.name} {verb} {listed}")
        return [f"{self._language.indent}// Here {comment}."]


def _within(condition: Condition, region: Region) -> Condition:
    """The condition without the codes that the tests above it have ruled out."""
    if not isinstance(allowed := region.get(condition.feature), CodeSet):
        return condition
    return condition._replace(codes=tuple(k for k in condition.codes if allowed.bits >> k & 1))


def _test(condition: Condition, x: Expr) -> Expr:
    """A condition as an expression. It is never constant, since dead branches are removed."""
    if condition.operator == "not in":
        tests: list[Expr] = [call("ne", x, code) for code in condition.codes]
        tests += [] if condition.missing else [~is_missing(x)]
        return reduce(operator.and_, tests)
    if condition.operator == "in":
        tests = [equal(x, code) for code in condition.codes]
    elif condition.operator == "<=":
        tests = [x <= condition.threshold]
    else:
        is_possible = condition.threshold < math.inf or not condition.missing
        tests = [x > condition.threshold] if is_possible else []
    tests += [is_missing(x)] if condition.missing else []
    return reduce(operator.or_, tests)
