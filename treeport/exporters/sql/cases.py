"""A tree as a CASE expression.

One child of each split continues its parent's CASE with further arms, and the others nest. Where
possible that is the child for missing values: NULL fails every test, so it needs no test of its
own. If that would nest too deeply, it is the deepest child. If even that would, an arm repeats its
parents' conditions with AND. So any tree fits any limit on nesting.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from treeport import progress
from treeport.exporters.sql import spelling
from treeport.exporters.sql.draft import Draft, StageKind
from treeport.exporters.sql.inputs import SplitColumn
from treeport.exporters.sql.rendering import Templates
from treeport.exporters.sql.steps import CaseStep, cut_to_size
from treeport.ir import Tree
from treeport.ir.walk import conditions
from treeport.rules.rule import conditions_to

_SEPARATOR = "\f"
# A chain of ANDs counts towards the engines' limits on the depth of an expression.
_MAX_JOINED = 32
_SUBTREES = StageKind("subtrees", "Pieces of trees that are too large for one expression.")


class _PendingNode(NamedTuple):
    """A node that is still to be written, and where its arms go."""

    node: int
    depth: int
    """The depth of the open CASE that gets this node's arms."""
    repeated: tuple[str, ...] = ()
    """The conditions between that CASE and the node."""


Leaves = tuple[Tree, Sequence[str | None]]
"""A tree, and for each of its nodes the result as SQL: None at a split."""
Columns = Mapping[int, SplitColumn]


class CaseWriter:
    def __init__(self, draft: Draft, templates: Templates) -> None:
        self._draft, self._dialect = draft, draft.dialect
        self._is_indented = draft.is_readable
        self._templates = templates
        self.max_arms = 0

    def write(self, trees: Sequence[Leaves], columns: Columns) -> list[str]:
        """An expression for each tree: a CASE, or a constant if all its leaves agree."""
        results = [_merge_equal(tree, leaves) for tree, leaves in trees]
        streams = (
            self._steps(tree, merged, columns)
            for (tree, _), merged in zip(progress.track(trees, "Writing SQL"), results, strict=True)
            if merged[0] is None
        )
        cases = self._rendered(streams)
        return [merged[0] or next(cases) for merged in results]

    def first_match(self, trees: Sequence[Leaves], columns: Columns) -> str:
        """The result of the first tree that gives one other than NULL."""
        tests, results = [], []
        for tree, by_node in trees:
            leaves = [leaf for leaf in tree.leaves.tolist() if by_node[leaf] != "NULL"]
            if len(leaves) != 1 or tree.depth > _MAX_JOINED:
                *cases, last = self.write(trees, columns)
                matching = [case for case in cases if case != "NULL"]
                return spelling.call(self._dialect, "COALESCE", [*matching, last], ",\n")
            results.append(by_node[leaves[0]] or "")
            if not (path := conditions_to(tree, leaves[0])):
                break
            joiner = "\n    AND " if self._is_indented else " AND "
            tests.append(joiner.join(columns[step.feature].test(step) for step in path))
        return self.flat(tests, results)

    def flat(self, tests: Sequence[str], results: Sequence[str]) -> str:
        """One CASE with an arm for each test. A result after those is the one for ELSE."""
        if not tests:
            return results[0]
        self.max_arms = max(self.max_arms, len(results))
        arms = [
            CaseStep("when" if test else "else", 0, test, result)
            for test, result in zip([*tests, ""], results, strict=False)
        ]
        return self.text_of([CaseStep("case", 0), *arms, CaseStep("end", 0)])

    def text_of(self, steps: Iterable[CaseStep]) -> str:
        return next(self._rendered([steps]))

    def _rendered(self, streams: Iterable[Iterable[CaseStep]]) -> Iterator[str]:
        if (max_size := self._dialect.max_case_tests) is None:
            return self._texts(streams)

        def bind(piece: list[CaseStep]) -> str:
            return self._draft.bind(_SUBTREES, "subtree", next(self._texts([piece])))

        return self._texts([cut_to_size(steps, max_size, bind) for steps in streams])

    def _texts(self, streams: Iterable[Iterable[CaseStep]]) -> Iterator[str]:
        text = self._templates.render(
            "cases", trees=streams, is_indented=self._is_indented, separator=_SEPARATOR
        )
        return map(str.strip, text.split(_SEPARATOR))

    def _steps(
        self, tree: Tree, results: Sequence[str | None], columns: Columns
    ) -> Iterator[CaseStep]:
        needs = _nesting_needs(tree, results)
        arm_counts = [0]
        pending: list[CaseStep | _PendingNode] = [
            CaseStep("end", 0),
            _PendingNode(0, 0),
            CaseStep("case", 0),
        ]
        while pending:
            entry = pending.pop()
            if isinstance(entry, _PendingNode):
                pending += reversed(list(self._arms(tree, entry, results, needs, columns)))
                continue
            if entry.kind == "case":
                arm_counts.append(0)
            elif entry.kind == "end":
                self.max_arms = max(self.max_arms, arm_counts.pop())
            else:
                arm_counts[-1] += 1
            yield entry

    def _arms(
        self,
        tree: Tree,
        place: _PendingNode,
        results: Sequence[str | None],
        needs: Sequence[int],
        columns: Columns,
    ) -> Iterable[CaseStep | _PendingNode]:
        node, depth, repeated = place
        if (result := results[node]) is not None:
            yield CaseStep("when" if repeated else "else", depth, " AND ".join(repeated), result)
            return
        children, room = tree.children(node), self._dialect.nesting - depth - 1
        last = children[tree.missing_child[node]]
        if any(needs[child] > room for child in children if child != last):
            last = max(children, key=needs.__getitem__)
        for child, condition in zip(children, conditions(tree, node), strict=True):
            if child == last:
                continue
            path = (*repeated, columns[condition.feature].test(condition))
            if results[child] is not None or needs[child] > room:
                yield _PendingNode(child, depth, path)
            else:
                yield CaseStep("when", depth, " AND ".join(path))
                yield from (CaseStep("case", depth + 1), _PendingNode(child, depth + 1))
                yield CaseStep("end", depth + 1)
        yield _PendingNode(last, depth, repeated)


def _merge_equal(tree: Tree, leaves: Sequence[str | None]) -> list[str | None]:
    """Give a result to each split whose leaves all have the same one."""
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
