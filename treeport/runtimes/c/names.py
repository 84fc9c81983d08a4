"""Check a C export's macros and name functions against its settings line.

Rows are encoded and labels decoded by that line too, so a wrong line shows in the answers.
"""

import math
from collections.abc import Sequence

from treeport.exporters.c.names import Names
from treeport.ir import Rows, Value
from treeport.ir.input_types import FLOAT_TYPES
from treeport.runtimes.c.interface import Interface

_MAX_UNSEEN_TEXTS = 64


class NameChecks:
    """The tables of `templates/c/check_names.j2`, and the meaning of its results."""

    def __init__(self, interface: Interface, rows: Rows, *, is_on_host: bool = False) -> None:
        """The names of features and outputs are checked only on the host, to save flash."""
        self._name, self.input_type = interface.name, interface.input_type
        named = interface.named_outputs
        names = Names(interface.features, interface.classes, interface.input_type, named)
        constants = [c for entry in names.inputs for c in (entry.position, *entry.codes)]
        constants += names.classes + names.outputs
        values = {c.name: c.value for c in constants} | {"UNSEEN": names.unseen}
        self.macros = [(f"{self._name.upper()}_{name}", value) for name, value in values.items()]

        lists: dict[str, Sequence[Value]] = {"class_name(%s)": [c.meaning for c in names.classes]}
        if is_on_host:
            lists["feature_name(%s)"] = [feature.name for feature in interface.features]
            lists["output_name(%s)"] = list(named)
            lists |= {f"output_label({k}, %s)": own for k, own in enumerate(named.values()) if own}
        self.texts = {
            f"{self._name}_{call}": [*enumerate(map(str, texts)), (-1, None), (len(texts), None)]
            for call, texts in lists.items()
            if interface.defines(call.partition("(")[0])
        }
        """For each call, with %s for an index: the indices to try, and the texts to expect."""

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
                    self.codes += [(index, t, names.unseen) for t in unseen[:_MAX_UNSEEN_TEXTS]]
                    self.codes += [(index, None, missing)] * takes_null

    @property
    def has_functions(self) -> bool:
        return bool(self.texts or self.codes)

    def faults(self, failed_macro: int, failed_function: int) -> tuple[str, ...]:
        faults = []
        if failed_macro:
            macro, value = self.macros[failed_macro - 1]
            faults.append(f"{macro} should be {value}.")
        if failed_function:
            tests = [
                f"{call % index} should give {_quoted(text)}."
                for call, entries in self.texts.items()
                for index, text in entries
            ] + [
                f"{self._name}_category_code({feature}, {_quoted(text)}) should give {code}."
                for feature, text, code in self.codes
            ]
            faults.append(tests[failed_function - 1])
        return tuple(faults)


def _quoted(text: str | None) -> str:
    return "NULL" if text is None else f'"{text}"'
