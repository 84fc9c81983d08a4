"""Run a Python export in a fresh interpreter that sees only the standard library."""

import json
import platform
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treeport.arrays import Array
from treeport.errors import EngineError
from treeport.exporters.export import Export, read_settings
from treeport.exporters.python import PythonExport
from treeport.files import read_bytes
from treeport.ir import Answers, Rows, Scorer
from treeport.runtimes.base import RunOptions, Runtime, rows_to_explain

_DRIVER = Path(__file__).with_name("python_driver.py")
# About ten seconds of the export's TreeSHAP loop.
_MAX_SPLIT_VISITS = 3_000_000


def read(path: Path) -> Export:
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    return PythonExport(text=text, settings=read_settings(text) or {})


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    return PythonRuntime(export, model)


class PythonRuntime(Runtime):
    def __init__(self, export: Export, model: Scorer) -> None:
        self._export, self._model = export, model
        self.engine = f"Python {platform.python_version()}"

    def run(self, rows: Rows) -> Answers:
        model = self._model
        columns = dict(zip(model.feature_names, rows.values(model.features), strict=True))
        self.extra_rows = rows_to_explain(model, len(rows), _MAX_SPLIT_VISITS)
        with tempfile.TemporaryDirectory(prefix="treeport-") as name:
            folder = Path(name)
            (folder / "exported.py").write_text(self._export.text, encoding="utf-8")
            dates = [feature.name for feature in model.features if feature.is_date]
            (folder / "columns.json").write_text(json.dumps([columns, dates]), encoding="ascii")
            command = [sys.executable, "-I", "-S", "-B", str(_DRIVER), str(self.extra_rows.step)]
            done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            if done.returncode:
                lines = done.stderr.decode(errors="replace").strip().splitlines()
                raise EngineError(
                    f"The Python export failed: {lines[-1] if lines else 'it was stopped'}. "
                    "Check that it is whole, and was made from this model."
                )
            found = json.loads((folder / "answers.json").read_bytes())
        predictions, probabilities = found["predict"], found.get("predict_proba")
        self.faults = tuple(
            f"{function} gives another answer for a row by name than for the same row in order."
            for function in found["differs_by_name"]
        )
        if found["classes"] != model.classes:
            self.faults += (f"CLASSES is {found['classes']}, and should be {model.classes}.",)
        try:
            if probabilities is None:
                answers = Answers(np.array(predictions, dtype=np.float64).reshape(len(rows), -1))
            else:
                labels = np.array(predictions, dtype=object).reshape(len(rows), -1)
                answers = Answers(np.array(probabilities, dtype=np.float64), tuple(labels.T))
            return replace(answers, extras=self._extras(found.get("outputs", [{}]), answers))
        except (TypeError, ValueError) as error:
            raise EngineError(
                f"The Python export's answers are not rows of numbers ({error}). "
                "Check what predict and predict_proba return."
            ) from error

    def _extras(self, named: list[dict[str, Any]], answers: Answers) -> dict[str, Array]:
        """The columns of `outputs`, whose first ones must repeat the other functions' answers."""
        columns = {name: np.array([row[name] for row in named], object) for name in named[0]}
        for name, column in self._model.named_answers(answers.take(self.extra_rows)).items():
            if columns and repr(column.tolist()) != repr(np.ravel(columns.get(name, ())).tolist()):
                self.faults += (f'outputs(row) has a wrong "{name}", or none.',)
        return columns
