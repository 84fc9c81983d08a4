"""Choose a layout, and write a model in it as a `.c` and `.h` pair, or as one header."""

import importlib
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from treeport.errors import InputError
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.options import COptions
from treeport.exporters.c.syntax import RENDERER
from treeport.exporters.export import Export, model_settings, settings_line
from treeport.ir import Scorer
from treeport.ir.file import fingerprint

HEADER_INCLUDE = re.compile(r'^#include "([^"\n]+\.h)"', re.MULTILINE)

# Each module has `plan(frame) -> Plan`.
_MODULE_OF_LAYOUT = {
    "branches": "treeport.exporters.c.branches",
    "compact": "treeport.exporters.c.compact",
    "vector": "treeport.exporters.c.vector",
}
# Up to this size, nested ifs are readable, and a processor predicts most of the branches.
_MAX_READABLE_NODES = 1_000
# Past this size, nested ifs fit no microcontroller's flash, and take minutes to compile.
_MAX_DEVICE_NODES = 50_000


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


def export_c(model: Scorer, options: COptions) -> CExport:
    frame = Frame(model, options)
    layout = choose_layout(frame)
    return render_c(frame, layout, plan_layout(layout, frame))


def choose_layout(frame: Frame) -> str:
    options, nodes = frame.options, frame.model.node_count
    if options.layout != "auto":
        return options.layout
    # Integer inputs come from sensors, and a microcontroller has no room for blocks of rows.
    is_for_device = options.has_device_options or not frame.has_float_inputs
    max_nodes = _MAX_DEVICE_NODES if is_for_device else _MAX_READABLE_NODES
    return "branches" if nodes <= max_nodes else "vector"


def plan_layout(layout: str, frame: Frame) -> Plan:
    plan: Plan = importlib.import_module(_MODULE_OF_LAYOUT[layout]).plan(frame)
    return plan


def render_c(frame: Frame, layout: str, plan: Plan) -> CExport:
    model, options = frame.model, frame.options
    settings = {**_settings(frame, layout), **plan.settings}
    is_single, line = options.form == "header", settings_line(settings)
    context = {
        "frame": frame,
        "plan": plan,
        "model": model,
        "name": frame.name,
        "macro": frame.macro,
        "layout": layout,
        "names": frame.names,
        "api": "static inline " if is_single else "",
        "declared": "static inline " if is_single else f"{frame.macro}_API ",
        "settings_line": line,
        # It tells two exports of one name apart, where an include guard would drop the second.
        "fingerprint": f"{zlib.crc32((line + fingerprint(model)).encode()):#010x}",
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


def _settings(frame: Frame, layout: str) -> dict[str, Any]:
    """The settings needed to run the file and read its answers, even after the model changes."""
    model = frame.model
    named = {
        name: output.labels and [*output.labels] for name, output in frame.named_outputs.items()
    }
    return {
        "target": "c",
        "name": frame.name,
        "layout": layout,
        "input_type": frame.options.input_type,
        "features": model.feature_names,
        "categories": {f.name: list(f.categories or ()) for f in model.features if f.is_named},
        "classes": [list(t.classes) for t in model.targets if t.classes is not None],
        "outputs": model.output_count,
        **({"named_outputs": named} if named else {}),
        **model_settings(model),
    }
