"""Run an ONNX model on onnxruntime: treeport's own export, or another converter's."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from treeport.arrays import Array, Floats
from treeport.errors import EngineError, InputError
from treeport.exporters.export import Export
from treeport.exporters.onnx import SETTINGS_KEY, OnnxExport
from treeport.exporters.onnx.inputs import MATRIX_NAME, OUTPUT_NAMES, input_names
from treeport.exporters.onnx.outputs import label_tensors, no_label
from treeport.extras import require
from treeport.files import read_bytes
from treeport.importers.onnx.tensors import MISSING_TEXTS
from treeport.ir import Answers, Feature, Role, Rows, Scorer, Value, as_program
from treeport.ir.scorer import slices
from treeport.progress import track
from treeport.runtimes.base import RunOptions, Runtime

_BATCH_ROWS = 8192
_FLOAT32_TOLERANCE = 2e-6
_FATAL_ONLY = 4
_DTYPES = {"double": "float64", "float": "float32", "string": "object"}


def read(path: Path) -> OnnxExport:
    content = read_bytes(path)
    if content.lstrip().startswith((b"#", b"<")):
        export = OnnxExport(text=content.decode(errors="replace"))
    else:
        export = OnnxExport(text="", binary=content)
    with suppress(DecodeError):  # Opening it will say that it is damaged.
        entries = onnx.load_model_from_string(bytes(export)).metadata_props
        return replace(export, settings=_settings({entry.key: entry.value for entry in entries}))
    return export


def open_runtime(export: Export, model: Scorer, options: RunOptions) -> Runtime:
    assert isinstance(export, OnnxExport)
    return OnnxRuntime(bytes(export), model)


class OnnxRuntime(Runtime):
    def __init__(self, content: bytes, model: Scorer) -> None:
        library = require("onnxruntime", "Running an ONNX model")
        self.engine = f"onnxruntime {library.__version__}"
        self._session = _open_session(library, content)
        self._content = content
        self._settings = _settings(self._session.get_modelmeta().custom_metadata_map)
        self._ports = self._session.get_inputs()
        self._features = model.features
        self._is_classifier = model.is_classifier
        self._classes = model.targets[0].classes or ()
        self._labels_of_extra = self._find_extras(model)
        self._dtypes = [_dtype(port) for port in self._ports]
        self.input_type = next((d for d in self._dtypes if d != "object"), "float64")
        widths = (port.shape[-1] if len(port.shape) > 1 else 1 for port in self._ports)
        self._widths = [w if isinstance(w, int) else len(model.features) for w in widths]
        self._read = self._match_columns()
        self.faults = tuple(self._wrong_names())
        if any("float)" in port.type for port in self._session.get_outputs()):
            self.tolerance = _FLOAT32_TOLERANCE

    def _find_extras(self, model: Scorer) -> dict[str, Sequence[Value] | None]:
        """The graph's outputs after the usual ones, with the labels that the model has for each."""
        if "with_outputs" not in self._settings and not model.extra_names:
            return {}
        labels = {output.name: output.labels for output in as_program(model).outputs_in(Role.EXTRA)}
        ports = self._session.get_outputs()[1 + self._is_classifier :]
        return {port.name: labels.get(port.name) for port in ports}

    def _match_columns(self) -> list[int]:
        """The model's feature for each column that the graph takes."""
        position = {feature.name: k for k, feature in enumerate(self._features)}
        names = self._settings.get("features") or [port.name for port in self._ports]
        count = sum(self._widths)
        if len(names) == count and all(name in position for name in names):
            read = [position[name] for name in names]
        elif count == len(position):
            read = list(range(count))
        else:
            raise InputError(
                f"The ONNX model takes {count} columns, which are not the {len(position)} of the "
                "model it is compared with. Check that both files are the ones you meant."
            )
        for k, dtype in zip(read, np.repeat(self._dtypes, self._widths), strict=True):
            if self._features[k].is_text != (dtype == "object"):
                raise InputError(
                    f'The two models disagree on whether "{self._features[k].name}" is text. '
                    "Export the model again."
                )
        return read

    def _wrong_names(self) -> Iterator[str]:
        """Check the inputs' and outputs' names. `run` goes by position, but callers use names."""
        if not (features := self._settings.get("features")):
            return  # Another converter's model, whose names are its own choice.
        inputs = [port.name for port in self._ports]
        outputs = [*OUTPUT_NAMES, *self._labels_of_extra]
        wanted = input_names(features, outputs) if "object" in self._dtypes else [MATRIX_NAME]
        if inputs != wanted:
            yield f"The graph's inputs are named {inputs}, and should be {wanted}."
        outputs = [port.name for port in self._session.get_outputs()]
        wanted = list(OUTPUT_NAMES[:2] if self._is_classifier else OUTPUT_NAMES[2:])
        if outputs != [*wanted, *self._labels_of_extra]:
            yield f"The graph's outputs are named {outputs}, and should be {wanted}."

    def listing(self, export: Export) -> str:
        """The graph's floats and strings, except for the leaf values."""
        graph = onnx.load_model_from_string(self._content).graph
        tensors, values = list(graph.initializer), []
        for attribute in (a for node in graph.node for a in node.attribute):
            if attribute.name not in ("leaf_weights", "class_weights"):
                tensors += [attribute.t] * attribute.HasField("t")
                values += [
                    *attribute.floats,
                    *(s.decode(errors="replace") for s in attribute.strings),
                ]
        for array in map(onnx.numpy_helper.to_array, tensors):
            values += array.ravel().tolist() if array.dtype.kind in "fO" else []
        return "\n".join(json.dumps(value, ensure_ascii=False) for value in dict.fromkeys(values))

    def _missing_texts(self, feature: Feature) -> Sequence[str]:
        known = [text for text in MISSING_TEXTS if text in (feature.categories or ())] or [""]
        texts: Sequence[str] = self._settings.get("missing_texts", {}).get(feature.name, known)
        return texts

    def admit(self, rows: Rows) -> Rows:
        columns = list(rows.columns)
        for k, feature in enumerate(self._features):
            if feature.is_text:
                texts = set(self._missing_texts(feature)).difference(feature.categories or ())
                columns[k] = columns[k].copy()
                columns[k][np.fromiter((text in texts for text in columns[k]), bool)] = None
        return Rows(tuple(columns))

    def run(self, rows: Rows) -> Answers:
        # Old converters fixed the number of rows, nearly always at 1.
        size = fixed if isinstance(fixed := self._ports[0].shape[0], int) else _BATCH_ROWS
        batches = []
        for start in track(range(0, len(rows), size), "Running onnxruntime"):
            count = min(size, len(rows) - start)
            which = start + np.arange(size if size == fixed else count) % count
            batches.append([part[:count] for part in self._run_batch(rows.take(which))])
        parts = list(map(np.concatenate, zip(*batches, strict=True)))
        *labels, outputs = parts[: 1 + self._is_classifier]
        pairs = zip(self._labels_of_extra.items(), parts[1 + self._is_classifier :], strict=True)
        extras = {
            name: _with_missing_labels(column, own) if own else column
            for (name, own), column in pairs
        }
        return Answers(outputs, self._as_values(labels[0]) if labels else None, extras)

    def _run_batch(self, rows: Rows) -> list[Array]:
        try:
            results = self._session.run(None, self._feeds(rows))
        except Exception as error:  # onnxruntime's errors share no base class of their own.
            raise EngineError(f"{self.engine} cannot run the model: {error}") from error
        if len(results) != 1 + self._is_classifier + len(self._labels_of_extra):
            wanted = "a label and probabilities" if self._is_classifier else "one prediction"
            raise InputError(
                f"The ONNX model has {len(results)} outputs, and not {wanted}. "
                "Check that both files are the ones you meant."
            )
        labels = [np.reshape(results[0], (len(rows), -1))] if self._is_classifier else []
        outputs, *extras = results[len(labels) :]
        return [*labels, _as_matrix(outputs, len(rows), self._classes), *extras]

    def _feeds(self, rows: Rows) -> dict[str, Array]:
        columns = []
        for k in self._read:
            feature, column = self._features[k], rows.columns[k]
            if feature.is_text:
                missing = self._missing_texts(feature)[0]
                column = np.array([missing if text is None else text for text in column], object)
            columns.append(column)
        matrices = [np.column_stack(columns[span]) for span in slices(self._widths)]
        with np.errstate(over="ignore"):
            return {
                port.name: matrix.astype(dtype).reshape(len(rows), *[-1][: len(port.shape) - 1])
                for port, matrix, dtype in zip(self._ports, matrices, self._dtypes, strict=True)
            }

    def _as_values(self, labels: Array) -> tuple[Array, ...]:
        """Labels in the classes' own types, where the graph spells them in another."""
        columns = labels.T.tolist()
        if classes := self._settings.get("classes"):
            for k, tensor in enumerate(label_tensors(classes)[: len(columns)]):
                value_of = {
                    no_label(tensor): None,
                    **dict(zip(tensor.tolist(), classes[k], strict=True)),
                }
                columns[k] = [value_of.get(v, v) if v == v else None for v in columns[k]]
        return tuple(np.array(column) for column in columns)


def _with_missing_labels(column: Array, labels: Sequence[Value]) -> Array:
    """Replace the placeholder for "no label" with None."""
    none = no_label(label_tensors([labels])[0])
    return np.array([None if v == none or v != v else v for v in column.tolist()], object)


def _open_session(library: Any, content: bytes) -> Any:
    options = library.SessionOptions()
    # More threads would divide the trees among them, and add them in another order.
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        onnx.load_model_from_string(content)
        return library.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except DecodeError as error:
        raise InputError("The ONNX file is damaged. Export the model again.") from error
    except Exception as error:  # onnxruntime's errors share no base class of their own.
        raise EngineError(
            f"onnxruntime {library.__version__} cannot load the model: {str(error)[:400]}\n"
            "treeport's exports need onnxruntime 1.23 or newer, unless made with ml_opset=1 or 3."
        ) from error


def _settings(metadata: dict[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(metadata.get(SETTINGS_KEY, "{}")))
    except (ValueError, TypeError) as error:
        raise InputError(
            f"The model's {SETTINGS_KEY} entry is damaged ({error}). Export the model again."
        ) from error


def _dtype(port: Any) -> str:
    name: str = port.type.removeprefix("tensor(").removesuffix(")")
    return _DTYPES.get(name, name)


def _as_matrix(output: Any, row_count: int, classes: Sequence[Value]) -> Floats:
    if isinstance(output, list) and isinstance(output[0], dict):
        # ZipMap's rows come sorted by label, which the classes may not be.
        labels = classes if set(classes) == set(output[0]) else list(output[0])
        output = [[row[label] for label in labels] for row in output]
    matrix = np.asarray(output, np.float64)
    # skl2onnx stacks the probabilities of several targets along the first axis.
    return np.hstack(list(matrix)) if matrix.ndim == 3 else matrix.reshape(row_count, -1)
