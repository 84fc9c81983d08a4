"""A tree as a CASE expression.

One child of each split goes on as further arms of its parent's CASE, and the others nest. That is
the child for missing values where it can be: NULL fails every test, so it gets there for free.
Where that would nest too deeply, it is the deepest child; and where even that would, an arm
repeats its parents' conditions with AND. So any tree fits any limit on nesting.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from treeport import progress
from treeport.exporters.sql import spelling
from treeport.exporters.sql.inputs import Input
from treeport.exporters.sql.program import Program, Stage
from treeport.exporters.sql.rendering import Templates
from treeport.exporters.sql.steps import Step, cut_to_size
from treeport.ir import Tree
from treeport.ir.walk import conditions
from treeport.rules.rule import conditions_to

_SEPARATOR = "\f"
# A chain of ANDs counts towards the engines' limits on the depth of an expression.
_MOST_JOINED = 32


class _Place(NamedTuple):
    node: int
    depth: int
    """That of the open CASE which gets this node's arms."""
    repeated: tuple[str, ...] = ()
    """The conditions between that CASE and the node."""


Leaves = tuple[Tree, Sequence[str | None]]
"""A tree, and for each of its nodes the result as SQL: None at a split."""


class CaseWriter:
    """Writing may open stages, so open the stage that reads a CASE after it is written."""

    def __init__(self, program: Program, templates: Templates, inputs: Mapping[int, Input]) -> None:
        self._program, self._dialect = program, program.dialect
        self._is_indented = program.is_for_reading
        self._templates = templates
        self._inputs = inputs
        self.most_arms = 0

    def write(self, trees: Sequence[Leaves]) -> list[str]:
        """An expression for each tree: a CASE, or a constant if all its leaves agree."""
        results = [_merge_equal(tree, leaves) for tree, leaves in trees]
        streams = (
            self._steps(tree, merged)
            for (tree, _), merged in zip(progress.track(trees, "Writing SQL"), results, strict=True)
            if merged[0] is None
        )
        cases = self._rendered(streams)
        return [merged[0] or next(cases) for merged in results]

    def first_match(self, trees: Sequence[Leaves]) -> str:
        """The result of the first tree that gives one other than NULL."""
        arms = [self._only_arm(*leaves) for leaves in trees]
        if None in arms:
            *cases, last = self.write(trees)
            matching = [case for case in cases if case != "NULL"]
            return spelling.call(self._dialect, "COALESCE", [*matching, last], ",\n")
        steps = []
        for arm in filter(None, arms):
            steps.append(arm)
            if arm.kind == "else":
                break
        if steps[0].kind == "else":
            return steps[0].result
        self.most_arms = max(self.most_arms, len(steps))
        return next(self._rendered([[Step("case", 0), *steps, Step("end", 0)]]))

    def _only_arm(self, tree: Tree, results: Sequence[str | None]) -> Step | None:
        """A tree that is one short rule, as one arm."""
        leaves = [leaf for leaf in tree.leaves.tolist() if results[leaf] != "NULL"]
        if len(leaves) != 1 or tree.depth > _MOST_JOINED:
            return None
        tests = [self._inputs[step.feature].test(step) for step in conditions_to(tree, leaves[0])]
        joiner = "\n    AND " if self._is_indented else " AND "
        return Step("when" if tests else "else", 0, joiner.join(tests), results[leaves[0]] or "")

    def _rendered(self, streams: Iterable[Iterable[Step]]) -> Iterator[str]:
        if (max_size := self._dialect.most_case_tests) is None:
            return self._texts(streams)
        stages: list[Stage] = []

        def bind(piece: list[Step], level: int) -> str:
            if level == len(stages):
                comment = "Pieces of trees that are too large for one expression."
                stages.append(self._program.stage("subtrees", comment))
            return self._program.bind(stages[level], "subtree", next(self._texts([piece])))

        return self._texts([cut_to_size(steps, max_size, bind) for steps in streams])

    def _texts(self, streams: Iterable[Iterable[Step]]) -> Iterator[str]:
        text = self._templates.render(
            "cases", trees=streams, is_indented=self._is_indented, separator=_SEPARATOR
        )
        return map(str.strip, text.split(_SEPARATOR))

    def _steps(self, tree: Tree, results: Sequence[str | None]) -> Iterator[Step]:
        needs = _nesting_needs(tree, results)
        arm_counts = [0]
        pending: list[Step | _Place] = [Step("end", 0), _Place(0, 0), Step("case", 0)]
        while pending:
            entry = pending.pop()
            if isinstance(entry, _Place):
                pending += reversed(list(self._arms(tree, entry, results, needs)))
                continue
            if entry.kind == "case":
                arm_counts.append(0)
            elif entry.kind == "end":
                self.most_arms = max(self.most_arms, arm_counts.pop())
            else:
                arm_counts[-1] += 1
            yield entry

    def _arms(
        self, tree: Tree, place: _Place, results: Sequence[str | None], needs: Sequence[int]
    ) -> Iterable[Step | _Place]:
        node, depth, repeated = place
        if (result := results[node]) is not None:
            yield Step("when" if repeated else "else", depth, " AND ".join(repeated), result)
            return
        children, room = tree.children(node), self._dialect.nesting - depth - 1
        last = children[tree.missing_child[node]]
        if any(needs[child] > room for child in children if child != last):
            last = max(children, key=needs.__getitem__)
        for child, condition in zip(children, conditions(tree, node), strict=True):
            if child == last:
                continue
            path = (*repeated, self._inputs[condition.feature].test(condition))
            if results[child] is not None or needs[child] > room:
                yield _Place(child, depth, path)
            else:
                yield Step("when", depth, " AND ".join(path))
                yield from (Step("case", depth + 1), _Place(child, depth + 1))
                yield Step("end", depth + 1)
        yield _Place(last, depth, repeated)


def _merge_equal(tree: Tree, leaves: Sequence[str | None]) -> list[str | None]:
    """The results, with one also at each split whose leaves all give the same."""
    results = list(leaves)
    first_child, child_count = tree.first_child.tolist(), tree.child_count.tolist()
    for node in reversed(range(tree.node_count)):
        below = results[first_child[node] : first_child[node] + child_count[node]]
        if below and below.count(below[0]) == len(below):
            results[node] = below[0]
    return results


def _nesting_needs(tree: Tree, results: Sequence[str | None]) -> list[int]:
    """For each node, the fewest levels of CASE that can express it."""
    needs = [0] * tree.node_count
    first_child, child_count = tree.first_child.tolist(), tree.child_count.tolist()
    for node in reversed(range(tree.node_count)):
        if results[node] is None:
            *_, second, deepest = sorted(
                needs[first_child[node] : first_child[node] + child_count[node]]
            )
            needs[node] = max(deepest, second + 1)
    return needs


def at_leaves(tree: Tree, results: Iterable[str]) -> Leaves:
    """Pair a tree with a result for each of `tree.leaves`."""
    by_node: list[str | None] = [None] * tree.node_count
    for node, result in zip(tree.leaves.tolist(), results, strict=True):
        by_node[node] = result
    return tree, by_node
