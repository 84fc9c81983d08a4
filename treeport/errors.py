"""The errors and warnings that treeport raises on purpose."""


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
