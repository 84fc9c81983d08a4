"""The options of `to_c`."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from treeport.errors import InputError
from treeport.files import PathLike
from treeport.ir.input_types import check_input_type

LAYOUTS = ("auto", "branches", "vector", "compact")
FORMS = ("pair", "header", "arduino", "cmake")
MAX_LEAF_BITS = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class COptions:
    name: str = "model"
    layout: str = "auto"
    input_type: str = "float64"
    templates: PathLike | None = None
    form: str = "pair"
    self_test: bool = False
    device: str | None = None
    flash_budget: int | None = None
    leaf_bits: int | None = None
    max_trees: int | None = None
    data: Any = None
    target: Any = None
    kernel: str | None = None
    """For tests and tuning: the `vector` kernel to use wherever it can score the model."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", self.name)):
            raise InputError(
                f"name cannot be {self.name!r}: it starts every C name in the export. "
                "Use ASCII letters, digits and underscores, with a letter first."
            )
        check_input_type(self.input_type)
        for option, value, choices in ("layout", self.layout, LAYOUTS), ("form", self.form, FORMS):
            if value not in choices:
                raise InputError(
                    f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}."
                )
        self._check_limits()

    def _check_limits(self) -> None:
        for name in ("flash_budget", "leaf_bits", "max_trees"):
            count = getattr(self, name)
            is_whole = isinstance(count, Integral) and not isinstance(count, bool)
            if count is not None and not (is_whole and count >= 1):
                raise InputError(f"{name} cannot be {count!r}. Give a whole number, 1 or more.")
        if self.leaf_bits is not None and self.leaf_bits > MAX_LEAF_BITS:
            raise InputError(
                f"leaf_bits cannot be above {MAX_LEAF_BITS}. Leave it out to lose nothing."
            )
        if self.layout == "compact":
            return
        if self.leaf_bits is not None:
            raise InputError(
                'leaf_bits only makes the compact layout smaller. Add layout="compact".'
            )
        if self.flash_budget is not None and self.device is None:
            raise InputError(
                "Only the compact layout knows its size without a compiler. "
                'For flash_budget, add layout="compact", or name a device to compile for.'
            )

    @property
    def has_device_options(self) -> bool:
        limits = (self.device, self.flash_budget, self.leaf_bits, self.max_trees)
        is_folder = self.form in ("arduino", "cmake")
        return is_folder or self.self_test or any(n is not None for n in limits)
