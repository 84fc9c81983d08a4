"""One language's phrases, and the quoting that keeps a user's text apart from them."""

import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from string import Formatter

from treeport.errors import InputError
from treeport.exporters.rendering import Renderer
from treeport.exporters.rules.choices import LANGUAGES
from treeport.files import PathLike
from treeport.ir import Value
from treeport.rules.thresholds import number_text

QUOTED = r"“(?:[^”\\]|\\.)*”"

_RENDERER = Renderer({})
# Two spaces end a cell of the text table, so the second of a pair is escaped too.
_ESCAPED = re.compile(r"[”\\]|(?<= ) |[^ -~]")


class Wording:
    def __init__(self, language: str, changes: Mapping[str, str] | None = None) -> None:
        self.language = language
        self.changes = dict(changes or {})
        """The phrases that differ from the built-in ones."""
        builtin = _builtin_phrases(language)
        for key, phrase in self.changes.items():
            _check_change(key, phrase, builtin)
        self.phrases = builtin | self.changes
        try:
            self._reserved = re.compile(self.phrases["reserved"])
        except re.error as error:
            raise InputError(f'The phrase "reserved" is no regular expression: {error}.') from error

    def __call__(self, key: str, /, **slots: object) -> str:
        return self.phrases[key].format(**slots)

    def listed(self, items: Iterable[str]) -> str:
        return self.phrases["comma"].join(items)

    def text(self, value: Value) -> str:
        """A name, label or category: as it is, or in quotation marks if it could be misread."""
        if not isinstance(value, str):
            return number_text(value) if isinstance(value, float) else str(value)
        is_plain = value.isprintable() and value.split() == value.split(" ")
        if is_plain and not ("“" in value or "”" in value or self._reserved.search(value)):
            return value
        return self.quoted(value)

    def quoted(self, text: str) -> str:
        return "“" + _ESCAPED.sub(_escape, text) + "”"

    def sentences(self, sentences: Iterable[str]) -> str:
        """Join sentences into a paragraph. Chinese leaves no space after a full stop."""
        return ("" if self.language == "zh" else " ").join(sentences)


def one_line(text: str | None, option: str) -> str | None:
    if not isinstance(text, str | None):
        raise InputError(f"{option} must be text, not {text!r}.")
    return text and " ".join("".join(c if c.isprintable() else " " for c in text).split())


def unquote(text: str) -> str:
    """The reverse of `Wording.text`."""
    if not re.fullmatch(QUOTED, text):
        return text
    return re.sub(r"(\\u[0-9a-f]{4})+|\\[\\bfnrt]", lambda m: json.loads(f'"{m[0]}"'), text[1:-1])


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    if character in " ”\x7f":
        return f"\\u{ord(character):04x}"
    return json.dumps(character, ensure_ascii=not character.isprintable())[1:-1]


def load_wording(language: str, templates: PathLike | None = None) -> Wording:
    if language not in LANGUAGES:
        raise InputError(f"language cannot be {language!r}. Choose from: {', '.join(LANGUAGES)}.")
    if templates is None:
        return Wording(language)
    builtin, phrases = _builtin_phrases(language), _phrases(language, templates)
    return Wording(language, {k: text for k, text in phrases.items() if text != builtin.get(k)})


@cache
def translations(language: str) -> dict[str, str]:
    """The translations of notes that are kept as English text, by their English wording."""
    if language == "en":
        return {}
    return tomllib.loads(_RENDERER.render(f"rules/notes.{language}.toml.j2", None))


def slots_of(phrase: str) -> set[str]:
    return {slot for _, slot, _, _ in Formatter().parse(phrase) if slot is not None}


@cache
def _builtin_phrases(language: str) -> dict[str, str]:
    return _phrases(language, None)


def _phrases(language: str, templates: PathLike | None) -> dict[str, str]:
    name = f"rules/{language}.toml.j2"
    try:
        tables = tomllib.loads(_RENDERER.render(name, templates))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'The wording in {name} is not valid TOML: {error}. Write each as key = "phrase".'
        ) from error
    return {**tables.get("phrases", {}), **tables.get("changes", {})}


def _check_change(key: str, phrase: object, builtin: Mapping[str, str]) -> None:
    if key not in builtin:
        raise InputError(f'The wording has no phrase "{key}". See the built-in one for the keys.')
    try:
        if isinstance(phrase, str) and key != "reserved":
            phrase.format(**dict.fromkeys(slots_of(builtin[key]), ""))
        fits = isinstance(phrase, str) and phrase.isprintable() and bool(phrase)
    except (ValueError, LookupError, AttributeError):
        fits = False
    if not fits:
        raise InputError(
            f'The phrase "{key}" cannot be {phrase!r}. Write one line of text, with the slots '
            f"of the built-in one: {builtin[key]!r}."
        )
