"""The names that the header gives to features, categories and classes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treeport.errors import UnsupportedError
from treeport.exporters.c.syntax import identifier
from treeport.ir import Feature, Value


class Constant(NamedTuple):
    name: str
    """Without the export's prefix."""
    value: int
    meaning: Value


class InputNames(NamedTuple):
    feature: Feature
    position: Constant
    codes: list[Constant]


class Names:
    """Unique macro names, even for texts that are alike or not ASCII."""

    def __init__(
        self,
        features: Sequence[Feature],
        classes: Sequence[Sequence[Value]],
        input_type: str,
        outputs: Iterable[str],
    ) -> None:
        """`classes` has the labels of each target, and `outputs` the names in `<name>_outputs`."""
        self._taken: set[str] = set()
        self.unseen = unseen_code(input_type)
        positions = self._constants("FEATURE", (feature.name for feature in features))
        self.inputs = [
            InputNames(feature, position, self._codes(feature, position, input_type))
            for feature, position in zip(features, positions, strict=True)
        ]
        several = len(classes) > 1
        self.classes = [
            constant
            for k, labels in enumerate(classes)
            for constant in self._constants(f"CLASS_{k}" if several else "CLASS", labels)
        ]
        self.outputs = self._constants("OUTPUT", outputs)
        self.texts = sorted(_texts(features), key=lambda entry: entry[:2])
        """Feature, UTF-8 bytes, text and code of each text category, in `strcmp` order."""

    def _codes(self, feature: Feature, position: Constant, input_type: str) -> list[Constant]:
        if not feature.is_named:
            return []
        if np.dtype(input_type).kind != "f" and feature.category_count > np.iinfo(input_type).max:
            raise UnsupportedError(
                f'Feature "{feature.name}" has {feature.category_count:,} categories, whose codes '
                f"do not fit {input_type}. Choose a wider input_type."
            )
        stem = position.name.replace("FEATURE", "CODE", 1)
        return self._constants(stem, feature.categories or ())

    def _constants(self, stem: str, meanings: Iterable[Value]) -> list[Constant]:
        constants = []
        for value, meaning in enumerate(meanings):
            is_negative = not isinstance(meaning, str) and meaning < 0
            word = ("MINUS_" if is_negative else "") + identifier(meaning).upper()
            name = f"{stem}_{word or value}"
            while name in self._taken:
                name += f"_{value}"
            self._taken.add(name)
            constants.append(Constant(name, value, meaning))
        return constants


def unseen_code(input_type: str) -> int:
    """A code that no category has."""
    return int(np.iinfo(input_type).max) if np.dtype(input_type).kind == "u" else -1


def _texts(features: Iterable[Feature]) -> Iterator[tuple[int, bytes, str, int]]:
    for index, feature in enumerate(features):
        for code, text in enumerate(feature.categories or () if feature.is_text else ()):
            if isinstance(text, str) and "\0" not in text:  # A C string cannot hold NUL.
                yield index, text.encode(errors="surrogatepass"), text, code
