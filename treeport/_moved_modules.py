"""Lets old pickles find the classes that have moved to other modules since they were saved."""

import importlib
import sys
from types import ModuleType
from typing import Any

# By old module: its new name, and the classes that went somewhere else.
_MOVES: dict[str, tuple[str, dict[str, str]]] = {
    "treeport.ir.model": ("treeport.ir", {"Model": "treeport.api.model.UnpickledForest"}),
    "treeport.learn.estimators": ("treeport.api.estimators", {}),
    "treeport.rules.ruleset": (
        "treeport.rules.findings",
        {"RuleSet": "treeport.api.ruleset.RuleSet"},
    ),
}


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        # Tools that search every loaded module must not set off an import.
        if not name[0].isupper():
            raise AttributeError(name)
        new_module, elsewhere = _MOVES[self.__name__]
        module, _, attribute = elsewhere.get(name, f"{new_module}.{name}").rpartition(".")
        return getattr(importlib.import_module(module), attribute)


def register() -> None:
    sys.modules.update({name: _MovedModule(name) for name in _MOVES})
