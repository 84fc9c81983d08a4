"""The templates in templates/sql, and their filters."""

from dataclasses import dataclass
from typing import Any

from treeport.exporters.rendering import Renderer
from treeport.exporters.sql import spelling
from treeport.files import PathLike


def indented(text: str, width: int) -> str:
    """Indent every line but the first. Jinja's own filter also breaks lines inside literals."""
    return text.replace("\n", "\n" + " " * width)


_RENDERER = Renderer({"comment": spelling.comment, "indented": indented})


@dataclass(frozen=True)
class Templates:
    folder: PathLike | None

    def render(self, name: str, /, **context: Any) -> str:
        return _RENDERER.render(f"sql/{name}.sql.j2", self.folder, **context)
