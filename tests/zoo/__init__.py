"""The list of models that every target's tests run.

A module here adds one with `@case`. A test takes the `zoo_case` fixture to get each in turn.
Those that import as a Program are added with `program=True`, and come from `program_case`.
"""

import importlib
import pkgutil
from dataclasses import dataclass, field
from functools import cache, cached_property

from tests.support import assert_verifies, converted, from_source

_BUILDERS = {}
_CORE = set()
_PROGRAMS = set()


@dataclass
class Case:
    source: object
    data: object = None
    """Ordinary rows, which `verify` adds to its probes."""
    options: dict = field(default_factory=dict)
    """Keywords for `convert`."""

    @cached_property
    def model(self):
        return converted(self.source, **self.options)

    def check(self, export, **options):
        """Verify an export of `self.model` against the source library."""
        return assert_verifies(
            from_source(export, self.source), self.source, data=self.data, **options
        )


def add(name, builder, *, core=False, program=False):
    """`core` marks one model per kind of split, leaf and link, for engines that are slow."""
    assert name not in _BUILDERS, name
    _BUILDERS[name] = builder
    if core:
        _CORE.add(name)
    if program:
        _PROGRAMS.add(name)


def case(builder=None, *, core=False, program=False):
    def register(function):
        add(function.__name__, function, core=core, program=program)
        return function

    return register if builder is None else register(builder)


def names(*, core=False, programs=False):
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(
        name for name in (_CORE if core else _BUILDERS) if (name in _PROGRAMS) == programs
    )


@cache
def get(name):
    names()
    return _BUILDERS[name]()
