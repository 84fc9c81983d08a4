"""Convert rows for a C export's entry points, and their results back to answers."""

import re
from collections.abc import Sequence

import numpy as np

from treeport.arrays import Array, Floats, Ints
from treeport.errors import InputError
from treeport.exporters.c.export import CExport
from treeport.exporters.c.names import unseen_code
from treeport.exporters.c.options import COptions
from treeport.ir import UNSEEN, Answers, Feature, Rows, Scorer, Value
from treeport.runtimes.base import category_tests, feature_positions


class Interface:
    """An export's inputs and outputs, from its settings, since it may be older than `model`."""

    def __init__(self, export: CExport, model: Scorer) -> None:
        settings = export.settings
        try:
            options = COptions(name=settings["name"], input_type=settings["input_type"])
            categories = settings["categories"]
            self.features = [Feature(name, categories.get(name)) for name in settings["features"]]
            self.classes = [list(labels) for labels in settings["classes"]]
            self.output_count = int(settings["outputs"])
            self.named_outputs: dict[str, list[Value] | None] = dict(
                settings.get("named_outputs", {})
            )
            """The labels, if any, of each output of `<name>_outputs`. Most exports have none."""
            self.tolerance = float(settings.get("tolerance", 0.0))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"The export's treeport-settings line is damaged ({error!r}). "
                "Export the model again."
            ) from error
        self.name, self.input_type = options.name, options.input_type
        self.target_count = len(self.classes)
        """How many class indices a row has: none for regression."""
        self.is_classifier = bool(self.classes)
        self._positions = feature_positions(self.features, model)
        self.source = export.text

    def defines(self, function: str) -> bool:
        """Whether the export has the function, which `compact` or a user's template may omit."""
        return bool(re.search(rf"\b{self.name}_{function}\([^()]*\)\s*\{{", self.source))

    def column(self, rows: Rows, index: int) -> Array:
        return rows.columns[self._positions[index]]

    def listing(self) -> str:
        """The source, and the categories, which it may hold only as codes."""
        return "\n".join([self.source, *category_tests(self.features, self._positions)])

    def admit(self, rows: Rows) -> Rows:
        """Round rows to a float input type, or keep only those that an integer type holds."""
        if self.input_type == "float64":
            return rows
        if self.input_type == "float32":
            columns = list(rows.columns)
            for feature, position in zip(self.features, self._positions, strict=True):
                if not feature.is_named:
                    with np.errstate(over="ignore"):
                        columns[position] = columns[position].astype("f4").astype("f8")
            return Rows(tuple(columns))
        fits = fits_integers(self._numbers(rows), self.input_type)
        held = rows.take(np.flatnonzero(fits.all(axis=1)))
        # An integer has no -0.0, whose sign would show in a division.
        return Rows(tuple(c + 0.0 if c.dtype.kind == "f" else c for c in held.columns))

    def encode(self, rows: Rows) -> Array:
        """A row-major matrix of the input type, for rows that were admitted."""
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(self._numbers(rows), dtype=self.input_type)

    def _numbers(self, rows: Rows) -> Floats:
        matrix = np.empty((len(rows), len(self.features)))
        for k, (feature, position) in enumerate(zip(self.features, self._positions, strict=True)):
            matrix[:, k] = feature.encode(rows.columns[position])
            if feature.is_named:
                matrix[matrix[:, k] == UNSEEN, k] = unseen_code(self.input_type)
        return matrix

    def answers(
        self, outputs: Floats | None, class_indices: Ints | None, named: Floats | None = None
    ) -> Answers:
        """`class_indices` has a column per target, and `named` is what `<name>_outputs` wrote."""
        columns = zip(self.named_outputs.items(), () if named is None else named.T, strict=False)
        extras = {
            name: column if labels is None else _checked_labels(labels, column)
            for (name, labels), column in list(columns)[self.target_count + self.output_count :]
        }
        if not self.is_classifier or class_indices is None:
            return Answers(outputs, None, extras)
        pairs = zip(self.classes, class_indices.T, strict=True)
        return Answers(outputs, tuple(_checked_labels(*pair) for pair in pairs), extras)

    def named_faults(self, outputs: Floats, class_indices: Ints, named: Floats) -> tuple[str, ...]:
        """Check that the named outputs start with the labels and scores of the other functions."""
        usual = np.hstack([class_indices[:, : self.target_count], outputs])
        if not self.named_outputs or np.array_equal(named[:, : usual.shape[1]], usual, True):
            return ()
        return (f"{self.name}_outputs disagrees with the calls for scores and labels.",)


def labels_at(labels: Array, indices: Array) -> Array:
    """The label at each index, and None at -1."""
    found: Array = labels[indices.astype(np.intp, copy=False)]
    if np.count_nonzero(is_missing := indices < 0):
        found = found.astype(object)
        found[is_missing] = None
    return found


def _checked_labels(labels: Sequence[Value], indices: Array) -> Array:
    if not np.isin(indices, np.arange(-1, len(labels))).all():
        raise InputError("The export gave the index of no class. Export the model again.")
    return labels_at(np.array(labels), indices)


def fits_integers(numbers: Array, input_type: str) -> Array:
    bounds = np.iinfo(input_type)
    fits: Array = (numbers >= bounds.min) & (numbers <= bounds.max) & (numbers == np.floor(numbers))
    return fits
