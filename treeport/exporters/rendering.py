"""Render the built-in templates, or a user's overrides of them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2

from treeport.errors import InputError, TreeportError
from treeport.files import PathLike
from treeport.ir.file import fingerprint

_BUILTIN = jinja2.PackageLoader("treeport_templates", "")


class Renderer:
    """The templates of one language, with the filters that keep names and literals safe in it."""

    def __init__(
        self,
        filters: Mapping[str, Callable[..., Any]],
        join: Callable[[Iterable[str]], str] = "".join,
    ) -> None:
        self._filters, self._join = filters, join

    def render(self, name: str, folder: PathLike | None, /, **context: Any) -> str:
        """Render a template, such as "python/module.py.j2", preferring the one in `folder`."""
        if folder is None:
            return self._join(self._builtin.get_template(name).generate(context))
        environment = self._environment(_user_loader(Path(folder)))
        try:
            return self._join(environment.get_template(name).generate(context))
        except TreeportError:
            raise
        except jinja2.TemplateSyntaxError as error:
            raise InputError(
                f"Cannot read the template {error.filename}, line {error.lineno}: {error.message}"
            ) from error
        except RecursionError as error:
            raise InputError(
                f'A template in {folder} extends itself. Write {{% extends "builtin/{name}" %}}.'
            ) from error
        except Exception as error:  # A template is the user's code, and can raise anything.
            raise InputError(
                f"Cannot render {name} with the templates in {folder}: "
                f"{type(error).__name__}: {error}. Compare yours with the built-in one."
            ) from error

    @cached_property
    def _builtin(self) -> jinja2.Environment:
        return self._environment()

    def _environment(self, *first: jinja2.BaseLoader) -> jinja2.Environment:
        environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(
                [*first, _BUILTIN, jinja2.PrefixLoader({"builtin": _BUILTIN})]
            ),
            undefined=jinja2.StrictUndefined,
            autoescape=jinja2.select_autoescape(("html.j2", "svg.j2"), default_for_string=False),
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters.update(self._filters, fingerprint=fingerprint)
        return environment


def _user_loader(folder: Path) -> jinja2.BaseLoader:
    if not folder.is_dir():
        raise InputError(f"The templates folder {folder} does not exist. Check the path.")
    if not any((folder / name).is_file() for name in _BUILTIN.list_templates()):
        raise InputError(
            f"No file in {folder} overrides a built-in template. Give yours the built-in one's "
            f"path, such as {folder / 'python' / 'module.py.j2'}."
        )
    return jinja2.FileSystemLoader(folder, encoding="utf-8-sig")
