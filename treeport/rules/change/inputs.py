"""The columns and categories that one model has and the other lacks."""

from collections.abc import Sequence
from typing import NamedTuple

from treeport.ir import Scorer, Value
from treeport.rules.programs import used_features


class InputChanges(NamedTuple):
    columns_added: list[str]
    columns_dropped: list[str]
    columns_now_used: list[str]
    columns_now_unused: list[str]
    columns_retyped: list[str]
    categories_added: dict[str, list[Value]]
    categories_dropped: dict[str, list[Value]]

    @staticmethod
    def between(old: Scorer, new: Scorer) -> "InputChanges":
        before, after = ({f.name: f for f in model.features} for model in (old, new))
        shared = [name for name in after if name in before]
        used_before, used_after = used_names(old), used_names(new)
        named = [name for name in shared if before[name].is_named and after[name].is_named]
        lists = {n: (before[n].categories or (), after[n].categories or ()) for n in named}
        return InputChanges(
            [name for name in after if name not in before],
            [name for name in before if name not in after],
            [name for name in shared if name in used_after and name not in used_before],
            [name for name in shared if name in used_before and name not in used_after],
            [name for name in shared if before[name].is_categorical != after[name].is_categorical],
            {name: only for name, (a, b) in lists.items() if (only := only_in(b, a))},
            {name: only for name, (a, b) in lists.items() if (only := only_in(a, b))},
        )


def only_in(values: Sequence[Value], others: Sequence[Value]) -> list[Value]:
    excluded = set(others)
    return [value for value in values if value not in excluded]


def used_names(model: Scorer) -> set[str]:
    return {model.features[index].name for index in used_features(model)}
