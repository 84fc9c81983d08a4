"""The protocol between `verify` and an export's driver, the same in every language.

The driver reads two files. `numbers` is doubles: the counts of rows, features, named outputs and
words; each word's length; whether each feature is text; the rows as `score` takes them; and the
rows as a caller has them, with a text as its word's number. `words` is UTF-8, end to end: the
features' names, the outputs' names, then the texts.

It writes two. `values` is pairs of doubles, a `Kind` and a number, and `texts` is the texts' UTF-8.
The sections are: the features, the classes, the batch's scores, and then what `score`, `predict`,
`predictProba` and `outputs` give for each row.
"""

from enum import IntEnum
from itertools import pairwise

import numpy as np

from treeport.arrays import Array, Floats
from treeport.errors import InputError
from treeport.exporters.languages import LANGUAGES, SourceExport
from treeport.exporters.languages.interface import class_labels, field_names
from treeport.ir import Answers, Feature, Program, Role, Rows, Scorer, Value
from treeport.runtimes.base import category_tests, feature_positions


class Kind(IntEnum):
    NUMBER = 0
    TEXT = 1
    """Its number is its length."""
    NOTHING = 2
    END_OF_SECTION = 3


class Job:
    """One export to run. It follows the export's settings, which may predate `model`."""

    def __init__(self, export: SourceExport, model: Scorer) -> None:
        self.export, self._model, settings = export, model, export.settings
        try:
            categories = settings["categories"]
            self.features = [Feature(name, categories.get(name)) for name in settings["features"]]
            self.is_classifier = bool(settings["is_classifier"])
            self.output_names = list(map(str, settings.get("outputs", ())))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The export's treeport-settings line is damaged ({error!r}). "
                "Export the model again."
            ) from error
        self.fields = field_names(LANGUAGES[export.target], self.features)
        self.tree_count = sum(len(forest.trees) for forest in model.forests)
        self.faults: list[str] = []
        self._positions = feature_positions(self.features, model)

    def listing(self) -> str:
        """The code without its packed tables."""
        code = [line for line in self.export.text.splitlines() if len(line) < 1000]
        return "\n".join([*code, *category_tests(self.features, self._positions)])

    def admit(self, rows: Rows) -> Rows:
        """Rust's `Row` holds a boolean as an `Option<bool>`, so other numbers become missing."""
        columns = list(rows.columns)
        for feature, k in zip(self.features, self._positions, strict=True):
            if feature.is_boolean and self.export.target == "rust":
                columns[k] = np.where(np.isin(columns[k], (0, 1)), columns[k], np.nan)
        return Rows(tuple(columns))

    def inputs(self, rows: Rows) -> tuple[bytes, bytes]:
        """The files `numbers` and `words`."""
        words = [*(feature.name for feature in self.features), *self.output_names]
        matrices = np.empty((2, len(rows), len(self.features)))
        for k, (feature, position) in enumerate(zip(self.features, self._positions, strict=True)):
            column = rows.columns[position]
            matrices[0, :, k] = feature.encode(column)
            if feature.is_text:
                texts = [text for text in dict.fromkeys(column) if text is not None]
                number_of = {None: np.nan} | {t: n for n, t in enumerate(texts, len(words))}
                column = np.array([number_of[text] for text in column])
                words += texts
            matrices[1, :, k] = column
        encoded = [word.encode(errors="replace") for word in words]
        head = [len(rows), len(self.features), len(self.output_names), len(words)]
        head += [*map(len, encoded), *(feature.is_text for feature in self.features)]
        return np.append(head, matrices).astype("<f8").tobytes(), b"".join(encoded)

    def answers(self, row_count: int, values: bytes, texts: bytes) -> Answers:
        """Parse the driver's two output files. Faults in the interface go into `faults`."""
        features, classes, *sections = _sections(values, texts)
        batch, scores, predicted, by_name, named = (s.reshape(row_count, -1) for s in sections)
        scores = _numbers(scores)
        self._check_names(features.tolist(), classes.tolist())
        self._check_same("The batch call", _numbers(batch), "the call for one row", scores)
        by_name = _numbers(by_name if self.is_classifier else predicted)
        self._check_same("A row by name", by_name, "the same row by position", scores)
        outputs = dict(zip(self.output_names, named.T, strict=True))
        model = self._model
        for names, columns in (
            (model.prediction_names, predicted),
            (model.probability_names, scores),
        ):
            for name, column in zip(names, columns.T, strict=False):
                self._check_same(
                    f'The output "{name}"', outputs.get(name, column), "predict", column
                )
        labels = tuple(map(self._labels, range(predicted.shape[1]), predicted.T))
        return Answers(scores, labels if self.is_classifier else None, self._extras(outputs))

    def _check_names(self, features: list[Value], classes: list[Value]) -> None:
        if features != (names := [feature.name for feature in self.features]):
            self.faults.append(f"Its list of features is {features}, and should be {names}.")
        if classes != (labels := class_labels(self._model).values):
            self.faults.append(f"Its list of classes is {classes}, and should be {labels}.")

    def _check_same(self, what: str, values: Array, other: str, expected: Array) -> None:
        if values.shape != expected.shape or np.any(
            (values != expected) & ((values == values) | (expected == expected))
        ):
            self.faults.append(f"{what} gives another answer than {other}.")

    def _labels(self, target: int, column: Array) -> Array:
        """As the model's own values, where the language holds them as text or as doubles."""
        classes = self._model.targets[min(target, len(self._model.targets) - 1)].classes or ()
        return _as_values(column, classes, class_labels(self._model).kind == "text")

    def _extras(self, outputs: dict[str, Array]) -> dict[str, Array]:
        model = self._model
        extras = model.outputs_in(Role.EXTRA) if isinstance(model, Program) else []
        return {
            name: _as_values(outputs[name], output.labels, True)
            if output.labels
            else _numbers(outputs[name])
            for output in extras
            if (name := str(output.name)) in outputs
        }


def _as_values(column: Array, labels: tuple[Value, ...], are_text: bool) -> Array:
    label_of: dict[object, Value] = {str(label) if are_text else label: label for label in labels}
    return np.array([label_of.get(value, value) for value in column.tolist()], object)


def _numbers(values: Array) -> Floats:
    if values.dtype == object:
        numbers = [value if isinstance(value, float) else np.nan for value in values.flat]
        return np.reshape(numbers, values.shape)
    return values


def _sections(values: bytes, texts: bytes) -> list[Array]:
    """Each holds doubles, or objects if some of its values are not numbers."""
    kinds, numbers = np.frombuffer(values, "<f8").reshape(-1, 2).T
    ends = pairwise([0, *numbers[kinds == Kind.TEXT].astype(int).cumsum().tolist()])
    words = (texts[start:end].decode(errors="replace") for start, end in ends)
    sections = []
    for before, end in pairwise([-1, *np.flatnonzero(kinds == Kind.END_OF_SECTION)]):
        own, section = kinds[before + 1 : end], numbers[before + 1 : end]
        if own.any():
            section = section.astype(object)
            section[own == Kind.NOTHING] = None
            section[own == Kind.TEXT] = np.fromiter(words, object, int((own == Kind.TEXT).sum()))
        sections.append(section)
    return sections
