"""A table from combinations of values to numbers, as a small tree over the raw columns."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from treeport.importers.catboost.document import Above, Category, Element
from treeport.ir import CategorySplit, Tree, TreeDraft, floats

Codes: TypeAlias = Mapping[int, Mapping[int, Sequence[int]]]
"""By column and hash, the codes of the categories that have it: nearly always one."""
CombinationTable: TypeAlias = Mapping[tuple[int, ...], int]
_Branches: TypeAlias = tuple[tuple[int, int], ...]
"""Pairs of a value and the number of the subtree that it leads to."""


def lookup_tree(
    elements: Sequence[Element], table: CombinationTable, default: int, codes: Codes
) -> Tree:
    """`table` has a hash or a bit for each element. Every other combination gives `default`.

    Values that lead to the same answers share a child, and a test that decides nothing is left out.
    """
    # The last test only groups values into a few sets, so the column with most values goes last.
    order = sorted(range(len(elements)), key=lambda k: len({key[k] for key in table}))
    parts = _Subtrees(default)
    below = {tuple(key[k] for k in order): parts.leaf(answer) for key, answer in table.items()}
    for k in reversed(order):
        grouped: dict[tuple[int, ...], dict[int, int]] = {}
        for key, part in below.items():
            grouped.setdefault(key[:-1], {})[key[-1]] = part
        below = {prefix: parts.split(elements[k], branches) for prefix, branches in grouped.items()}
    return parts.expand(below.get((), parts.default), codes)


class _Subtrees:
    """Subtrees, numbered so that equal ones have one number."""

    def __init__(self, default: int) -> None:
        self._numbers: dict[int | tuple[Element, _Branches], int] = {}
        self.default = self.leaf(default)

    def leaf(self, answer: int) -> int:
        return self._numbers.setdefault(answer, len(self._numbers))

    def split(self, element: Element, branches: Mapping[int, int]) -> int:
        if not isinstance(element, Category):
            branches = {bit: branches.get(bit, self.default) for bit in (0, 1)}
            if branches[0] == branches[1]:
                return branches[0]
        return self._numbers.setdefault(
            (element, tuple(sorted(branches.items()))), len(self._numbers)
        )

    def expand(self, root: int, codes: Codes) -> Tree:
        parts = list(self._numbers)
        draft, pending = TreeDraft(), [(0, root)]
        while pending:
            node, number = pending.pop()
            if isinstance(part := parts[number], int):
                draft.values[node] = part
                continue
            element, branches = part
            below = [child for _, child in branches]
            if isinstance(element, Above):
                threshold = float(floats.widen(element.border))
                children = draft.split_numeric(node, element.column, threshold, element.if_missing)
            else:
                if isinstance(element, Category):
                    below = list(dict.fromkeys([self.default, *below]))
                    child_of = {number: k for k, number in enumerate(below)}
                    chosen = {hashed: child_of[number] for hashed, number in branches}
                else:
                    chosen = {element.hashed: 1}
                split = category_split(chosen, codes[element.column])
                children = draft.split_categorical(node, element.column, split, 0, len(below))
            pending += zip(children, below, strict=True)
        return draft.finish()


def category_split(
    child_of_hash: Mapping[int, int], codes: Mapping[int, Sequence[int]], other_child: int = 0
) -> CategorySplit:
    routes = {code: child for hashed, child in child_of_hash.items() for code in codes[hashed]}
    return CategorySplit(routes, other_child)
