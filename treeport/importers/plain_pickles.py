"""Unpickle built-in values only, so that no code can run and no trust is needed."""

import io
import pickle
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from treeport.errors import InvalidModelError


class NotPlainError(Exception):
    """The pickle names a class, or is not one that this module reads."""


def _refuse(*_arguments: object) -> NoReturn:
    raise NotPlainError


def _as_list(load: Callable[[Any], None]) -> Callable[[Any], None]:
    def load_as_list(unpickler: Any) -> None:
        load(unpickler)
        unpickler.stack[-1] = list(unpickler.stack[-1])

    return load_as_list


class _Unpickler(pickle._Unpickler):
    """The pure-Python unpickler.

    The C one allocates whatever a damaged index or length asks for.
    """

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = dict(pickle._Unpickler.dispatch)
    dispatch[pickle.BYTEARRAY8[0]] = _refuse
    # Hashing a tuple that is nested deeply enough crashes the interpreter. Lists have no hash.
    for opcode in pickle.TUPLE + pickle.TUPLE1 + pickle.TUPLE2 + pickle.TUPLE3 + pickle.FROZENSET:
        dispatch[opcode] = _as_list(dispatch[opcode])

    def find_class(self, module: str, name: str) -> NoReturn:
        raise NotPlainError

    def get_extension(self, code: int) -> NoReturn:
        raise NotPlainError


def load_plain(content: bytes) -> object:
    if not content.startswith((b"(", b"}", pickle.PROTO)):
        raise NotPlainError
    # Python 2 on Windows wrote pickles in text mode.
    if not content.startswith(pickle.PROTO) and content.count(b"\r\n") == content.count(b"\n"):
        content = content.replace(b"\r\n", b"\n")
    try:
        return _Unpickler(io.BytesIO(content), encoding="utf-8").load()
    except NotPlainError:
        raise
    except UnicodeDecodeError as error:
        raise InvalidModelError(
            "The pickle's text is not UTF-8. Open it with pickle.load(file, encoding=...), and "
            "pass the dict to treeport.convert."
        ) from error
    except Exception as error:  # Damage shows as nearly any kind of error.
        raise InvalidModelError(
            f"The pickle is damaged or cut short ({type(error).__name__}). Copy or save it again."
        ) from error
