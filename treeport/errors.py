"""The errors and warnings that treeport raises on purpose."""

import sys
import warnings


class TreeportError(Exception):
    """The base of every error raised on purpose. The message names the cause and the fix."""


class InputError(TreeportError, ValueError):
    """An argument or a table cannot be used as given."""


class InvalidModelError(TreeportError, ValueError):
    """A model is damaged, or contradicts itself."""


class UnsupportedError(TreeportError):
    """A valid model or option that cannot be handled exactly."""


class EngineError(TreeportError):
    """A package, compiler or database is missing, or it failed."""


class TreeportWarning(UserWarning):
    """Something that the user should know, though the work went on."""


def warn(message: str | Warning, category: type[Warning] = TreeportWarning) -> None:
    """Issue a warning that points at the first caller outside treeport."""
    frame, level = sys._getframe(), 1
    # treeport's own context managers and cached properties run through these two modules.
    inner = ("treeport", "contextlib", "functools")
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in inner:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
