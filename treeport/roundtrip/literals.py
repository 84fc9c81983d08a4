"""Scan an export's code for numbers and strings, and the inputs that it compares them with.

One rough scan serves every language. It only suggests rows to try, so a wrong guess costs a few
rows, and never a wrong verdict.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from treeport.ir import floats

_NUMBER = r"(?<![\w.])-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_COMMENT = re.compile(r"/\*.*?\*/|^[ \t]*(?:--|//|#(?![a-z]))[^\n]*", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(
    rf"""(?P<text>'(?:[^']|'')*'|"(?:[^"\\]|\\.)*"|`[^`]*`)
    |(?P<number>{_NUMBER}[fdul]*)(?!\w)
    |(?P<end>\b(?:then|else|return)\b|[;{{?]|(?<!:):(?!:))
    |(?P<joint>\b(?:and|or)\b|&&|\|\|)
    |(?P<comparison>[<>=]|\b(?:between|in|like)\b)
    |(?:\b(?:row|inputs)\[|\w+_feature_)(?P<position>\d+)\b
    |(?P<word>\w+)""",
    re.VERBOSE | re.IGNORECASE,
)
_MAX_TEXT_LENGTH = 200


@dataclass
class Literals:
    compared: dict[int | None, set[float | str]] = field(default_factory=lambda: defaultdict(set))
    """By the position of the input that they are compared with. None if that is not known."""
    fractions: set[float] = field(default_factory=set)
    """Other numbers that are written as floats, such as those in a table."""
    integers: set[float] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


@dataclass
class _Clause:
    """The tokens between two of `and`, `or`, `then` and the like."""

    inputs: list[int] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    compares: bool = False


def scan(code: str, feature_names: Sequence[str]) -> Literals:
    position_of = {_plain(name): position for position, name in enumerate(feature_names)}
    position_of.pop("", None)
    found = Literals()
    for line in set(_COMMENT.sub("", code).splitlines()):
        for clause in _clauses(line, position_of):
            inputs: Sequence[int | None] = [k for k in clause.inputs if k < len(feature_names)]
            for token in clause.tokens:
                for value, is_float in _values(token):
                    if clause.compares:
                        for position in inputs or [None]:
                            found.compared[position].add(value)
                    elif isinstance(value, str):
                        found.texts.add(value)
                    else:
                        (found.fractions if is_float else found.integers).add(value)
    return found


def _clauses(line: str, position_of: dict[str, int]) -> Iterator[_Clause]:
    """A clause that names no input continues the one before, as in `x BETWEEN 1 AND 2`."""
    clause, previous = _Clause(), _Clause()
    for match in _TOKEN.finditer(line + " ;"):
        kind, token = match.lastgroup, match[0]
        if kind in ("end", "joint"):
            if not clause.inputs:
                clause.inputs = previous.inputs
                clause.compares |= previous.compares
            yield clause
            clause, previous = _Clause(), clause if kind == "joint" else _Clause()
        elif kind == "comparison":
            clause.compares = True
        elif kind == "position":
            clause.inputs.append(int(match[kind]))
        elif kind == "word":
            clause.inputs += _named_by(token, position_of)
        elif kind == "text" and not clause.inputs and _plain(token) in position_of:
            clause.inputs.append(position_of[_plain(token)])
        else:
            clause.tokens.append(token)


def _named_by(word: str, position_of: dict[str, int]) -> list[int]:
    """The input whose name ends an identifier, such as `x_age` or `MODEL_FEATURE_AGE`."""
    parts = word.lower().split("_")
    endings = ("".join(parts[start:]) for start in range(len(parts)))
    return [position_of[ending] for ending in endings if ending in position_of][:1]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _values(token: str) -> Iterator[tuple[float | str, bool]]:
    """What a token may stand for, and whether each is written as a float."""
    if token[0] in "'\"`":
        if len(token) <= _MAX_TEXT_LENGTH:
            yield _unquoted(token), False
        # PostgreSQL's floats are quoted, and a large model in Python is quoted JSON.
        holds_numbers = len(token) > _MAX_TEXT_LENGTH or re.fullmatch(_NUMBER, token[1:-1])
        numbers = re.findall(_NUMBER, token) if holds_numbers else []
    else:
        numbers = [token.lower()]
    for written in numbers:
        number = float(written.rstrip("fdul"))
        is_float = "." in written or "e" in written
        yield float(floats.round32(number)) if written.endswith("f") else number, is_float


def _unquoted(token: str) -> str:
    with suppress(ValueError):
        return str(json.loads(token))
    return token[1:-1].replace("''", "'")
