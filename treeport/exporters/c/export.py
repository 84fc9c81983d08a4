"""A model as a `.c` and `.h` pair, or as one header."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from treeport.errors import InputError
from treeport.exporters.c import syntax
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.layouts import choose_layout, plan_layout
from treeport.exporters.c.names import Names
from treeport.exporters.c.options import COptions
from treeport.exporters.export import Export, settings_line
from treeport.exporters.rendering import Renderer
from treeport.ir import Forest

RENDERER = Renderer(syntax.FILTERS)
HEADER_INCLUDE = re.compile(r'^#include "([^"\n]+\.h)"', re.MULTILINE)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CExport(Export):
    """C source. `str(export)` is the `.c` file, and `export.header` the `.h` file."""

    target: ClassVar[str] = "c"
    header: str = ""
    """Empty if `text` is a single header."""

    @property
    def layout(self) -> str:
        """The layout that was asked for, or that `auto` picked."""
        return str(self.settings["layout"])

    def files(self, path: Path) -> dict[Path, bytes]:
        if not self.header and path.suffix.lower() == ".c":
            raise InputError(
                f"A single header cannot be saved as {path.name}: its functions are static, so "
                "nothing could link to them. End the name in .h."
            )
        if not self.header or (path.exists() and not path.is_file()):
            return {path: self.text.encode()}
        header = path.with_suffix(".h")
        if re.search(r"""["'\\\n]|\?\?|/\*""", header.name):
            raise InputError(f"C cannot #include a file named {header.name}. Choose another name.")
        text = HEADER_INCLUDE.sub(lambda _: f'#include "{header.name}"', self.text, count=1)
        source = path.with_suffix(".c") if path.suffix.lower() == ".h" else path
        return {source: text.encode(), header: self.header.encode()}


def export_c(model: Forest, options: COptions) -> CExport:
    frame = Frame(model, options)
    layout = choose_layout(frame)
    return render_c(frame, layout, plan_layout(layout, frame))


def render_c(frame: Frame, layout: str, plan: Plan) -> CExport:
    model, options = frame.model, frame.options
    settings = {**_settings(frame, layout), **plan.settings}
    is_single = options.form == "header"
    context = {
        "frame": frame,
        "plan": plan,
        "model": model,
        "name": frame.name,
        "macro": frame.macro,
        "layout": layout,
        "names": Names.of(model, options.input_type),
        "api": "static inline " if is_single else "",
        "settings_line": settings_line(settings),
        "fingerprint": _fingerprint(model, settings),
        **plan.context,
    }
    header = RENDERER.render(plan.header, options.templates, **context)
    context["inline_header"] = header if is_single else ""
    return CExport(
        text=RENDERER.render(plan.template, options.templates, **context),
        header="" if is_single else header,
        settings=settings,
        model=model,
        notes=plan.notes,
    )


def _fingerprint(model: Forest, settings: Mapping[str, Any]) -> str:
    """Tells two exports of one name apart, where an include guard would drop the second."""
    digest = zlib.crc32(f"{settings_line(settings)}{model.base_scores}".encode())
    for tree in model.all_trees:
        splits = tree.feature, tree.threshold, tree.missing_child, tree.category_code
        for array in (*splits, tree.category_child, np.nan_to_num(tree.value[tree.is_leaf])):
            digest = zlib.crc32(array.tobytes(), digest)
    return f"{digest:#010x}"


def _settings(frame: Frame, layout: str) -> dict[str, Any]:
    """Enough to feed the file and read its answers, after the model itself has changed."""
    model = frame.model
    return {
        "target": "c",
        "name": frame.name,
        "layout": layout,
        "input_type": frame.options.input_type,
        "features": model.feature_names,
        "categories": {f.name: list(f.categories or ()) for f in model.features if f.is_named},
        "classes": [list(t.classes) for t in model.targets if t.classes is not None],
        "outputs": model.output_count,
    }
