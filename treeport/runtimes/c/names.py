"""What a C export's macros and name functions must give, going by its settings line.

Rows are encoded and labels decoded by that line too, so a wrong line shows in the answers.
"""

import math

from treeport.exporters.c.names import Names
from treeport.ir import Rows
from treeport.ir.input_types import FLOAT_TYPES
from treeport.runtimes.c.interface import Interface

_MOST_UNSEEN_TEXTS = 64


class NameChecks:
    """The tables of `templates/c/check_names.j2`, and the meaning of its results."""

    def __init__(self, interface: Interface, rows: Rows) -> None:
        self._name, self.input_type = interface.name, interface.input_type
        names = Names(interface.features, interface.classes, interface.input_type)
        constants = [c for entry in names.inputs for c in (entry.position, *entry.codes)]
        values = {c.name: c.value for c in constants + names.classes} | {"UNSEEN": names.unseen}
        self.macros = [(f"{self._name.upper()}_{name}", value) for name, value in values.items()]

        self.class_names: list[tuple[int, str | None]] = []
        if interface.defines("class_name"):
            labels = [str(constant.meaning) for constant in names.classes]
            self.class_names = [*enumerate(labels), (-1, None), (len(labels), None)]

        self.codes: list[tuple[int, str | None, float]] = []
        if interface.defines("category_code"):
            self.codes = [(feature, text, code) for feature, _, text, code in names.texts]
            # Earlier releases' exports do not take NULL.
            takes_null = "text == NULL" in interface.source
            missing = math.nan if self.input_type in FLOAT_TYPES else names.unseen
            for index, feature in enumerate(interface.features):
                if feature.is_text:
                    texts = set(interface.column(rows, index)) - {None, *(feature.categories or ())}
                    unseen = sorted(text for text in texts if "\0" not in text)
                    self.codes += [(index, t, names.unseen) for t in unseen[:_MOST_UNSEEN_TEXTS]]
                    self.codes += [(index, None, missing)] * takes_null

    @property
    def has_functions(self) -> bool:
        return bool(self.class_names or self.codes)

    def faults(self, failed_macro: int, failed_function: int) -> tuple[str, ...]:
        faults = []
        if failed_macro:
            macro, value = self.macros[failed_macro - 1]
            faults.append(f"{macro} should be {value}.")
        if failed_function > len(self.class_names):
            feature, text, code = self.codes[failed_function - len(self.class_names) - 1]
            faults.append(
                f"{self._name}_category_code({feature}, {_quoted(text)}) should give {code}."
            )
        elif failed_function:
            index, text = self.class_names[failed_function - 1]
            faults.append(f"{self._name}_class_name({index}) should give {_quoted(text)}.")
        return tuple(faults)


def _quoted(text: str | None) -> str:
    return "NULL" if text is None else f'"{text}"'
