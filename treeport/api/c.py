"""`to_c` and `compile`."""

from dataclasses import replace
from numbers import Integral
from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.errors import InputError
from treeport.exporters.c.export import CExport, export_c
from treeport.exporters.c.options import COptions
from treeport.files import PathLike
from treeport.ir.input_types import check_holds_dates
from treeport.runtimes.c.compiled import CompiledModel
from treeport.runtimes.c.toolchain import find_compiler


def to_c(
    source: Any,
    *,
    name: str = "model",
    layout: str = "auto",
    input_type: str = "float64",
    form: str = "pair",
    self_test: bool = False,
    device: str | None = None,
    flash_budget: int | None = None,
    leaf_bits: int | None = None,
    max_trees: int | None = None,
    data: Any = None,
    target: Any = None,
    templates: PathLike | None = None,
) -> CExport:
    """Export a model as C99 that allocates nothing. `save("churn.c")` also writes `churn.h`.

    `name` starts every C name. `layout` is "branches" (if and else), "vector" (the fastest),
    "compact" (the smallest) or "auto". `input_type` is "float64", "float32" or an integer type.

    For devices: `form` is "pair", "header", "arduino" or "cmake"; `self_test` adds a function that
    checks a few rows on the board; `flash_budget` is the most bytes that the model may take on
    `device`, and "compact" spends them on speed. `leaf_bits` and `max_trees` give up exactness.
    Their loss is measured on `data`, and against the true outcomes if `target` gives them.
    """
    options = COptions(
        name=name,
        layout=layout,
        input_type=input_type,
        form=form,
        self_test=self_test,
        device=device,
        flash_budget=flash_budget,
        leaf_bits=leaf_bits,
        max_trees=max_trees,
        data=data,
        target=target,
        templates=templates,
    )
    model = import_model(source)
    check_holds_dates(options.input_type, model.features)
    if options.has_device_options:
        from treeport.api.firmware import export_for_device  # Late: it needs verify's probes.

        export = export_for_device(model, options)
    else:
        export = export_c(model, options)
    return replace(export, original=original_of(source))


def compile(
    source: Any, *, input_type: str = "float64", threads: int | None = None
) -> CompiledModel:
    """Build a model's C export for this machine and load it. It needs GCC or Clang.

    Inputs are converted to `input_type`; a C-ordered array of that type is read in place.
    A large batch is shared among `threads` threads, by default one for each processor.
    """
    if threads is not None and (
        isinstance(threads, bool) or not isinstance(threads, Integral) or threads < 1
    ):
        raise InputError(
            f"threads cannot be {threads!r}. Give a count from 1, or None for all processors."
        )
    options = COptions(layout="vector", input_type=input_type)
    find_compiler()  # Report a missing compiler before the slow part.
    model = import_model(source)
    if input_type == "float32":  # An integer type checks each value instead.
        check_holds_dates(input_type, model.features)
    return CompiledModel(model, export_c(model, options), threads)
