"""Choose the fastest encoding that fits a flash budget, or say which options would fit it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from treeport.api.losses import Losses
from treeport.errors import InputError, UnsupportedError
from treeport.exporters.c import compact
from treeport.exporters.c.compact.footprint import Footprint
from treeport.exporters.c.compact.tables import Encoding
from treeport.exporters.c.export import choose_layout, plan_layout, render_c
from treeport.exporters.c.frame import Frame, Plan
from treeport.exporters.c.lossy import reduce_model, tree_counts
from treeport.exporters.c.options import MAX_LEAF_BITS, COptions
from treeport.ir import Forest, Scorer
from treeport.runtimes.c.devices import find_device
from treeport.runtimes.c.devices.atmega328p import ATmega328P
from treeport.runtimes.c.devices.runtime import DeviceRuntime


class BudgetedPlan(NamedTuple):
    layout: str
    plan: Plan
    notes: tuple[str, ...] = ()


class _Size(NamedTuple):
    flash: int
    statement: str
    table_bytes: int
    """Known only for the compact layout, and otherwise 0."""
    compiles: bool = True

    def fits(self, budget: int) -> bool:
        return self.compiles and self.flash <= budget

    def against(self, budget: int) -> str:
        if self.flash <= budget:
            return f"{self.statement}, which leaves {budget - self.flash:,} of {budget:,}."
        return f"{self.statement}, which is {self.flash - budget:,} over {budget:,}."


def plan_within_budget(frame: Frame, losses: Losses) -> BudgetedPlan:
    options, layout = frame.options, choose_layout(frame)
    if options.flash_budget is None:
        return _without_budget(frame, layout)
    budget, first = options.flash_budget, plan_layout(layout, frame)
    sizes = [_size(frame, layout, first)]
    faster = set(Encoding) - {Encoding.BITS} if layout == "compact" else set()
    for encoding in sorted(faster, reverse=True):
        plan = compact.plan(frame, encoding)
        # Compile it only if it could fit, or come closer to fitting than the first.
        if plan.context["footprint"].table_bytes <= max(budget, sizes[0].flash):
            sizes.append(size := _size(frame, layout, plan))
            if size.fits(budget):
                return BudgetedPlan(layout, plan, (size.against(budget),))
    if sizes[0].fits(budget):
        return BudgetedPlan(layout, first, (sizes[0].against(budget),))
    smallest = min(sizes)
    if not smallest.compiles:
        budget = min(budget, ATmega328P.flash_bytes)
    advice = _advice(frame, layout, losses)
    raise InputError(f"The export misses its flash budget. {smallest.against(budget)} {advice}")


def _without_budget(frame: Frame, layout: str) -> BudgetedPlan:
    device = None if frame.options.device is None else find_device(frame.options.device)
    plan = plan_layout(layout, frame)
    if device is None:
        return BudgetedPlan(layout, plan)
    size = _size(frame, layout, plan)
    note = size.against(device.flash_bytes)
    if not size.fits(device.flash_bytes):
        hint = f"Give flash_budget={device.flash_bytes} to be told which options would fit."
        note = f"{note} {hint}"
    if not size.compiles:
        raise InputError(note)
    # Being too large is only a note, because the core also comes in chips with more flash.
    return BudgetedPlan(layout, plan, (note,))


def _size(frame: Frame, layout: str, plan: Plan) -> _Size:
    """The size measured for the device, or else the compact layout's own upper bound."""
    footprint: Footprint | None = plan.context.get("footprint")
    tables = footprint.table_bytes if footprint else 0
    if frame.options.device is None:
        assert footprint is not None
        flash = footprint.max_flash_bytes
        statement = f"The model takes up to {flash:,} bytes of flash (name a device to measure it)"
        return _Size(flash, statement, tables)
    device = find_device(frame.options.device)
    on_device = f"bytes of flash on the {device.title}"
    if isinstance(device, ATmega328P) and footprint and footprint.avr_excess_bytes:
        flash = tables + footprint.code_bytes.avr
        return _Size(flash, f"The export takes up to {flash:,} {on_device}", tables, compiles=False)
    runtime = DeviceRuntime(render_c(frame, layout, plan), frame.model, device)
    flash = runtime.size().flash
    return _Size(flash, f"{runtime.entry.function} takes {flash:,} {on_device}", tables)


def _advice(frame: Frame, layout: str, losses: Losses) -> str:
    """Suggest options that fit the budget. Each suggestion is tried before it is made."""
    model, options = losses.whole, replace(frame.options, layout="compact")
    assert options.flash_budget is not None
    budget = options.flash_budget

    def fits(tried: COptions) -> bool:
        smaller = Frame(reduce_model(model, tried)[0], tried)
        # For a small model, an encoding with larger tables can be smaller, as it needs less code.
        plans = (compact.plan(smaller, encoding) for encoding in Encoding)
        possible = takewhile(lambda plan: plan.context["footprint"].table_bytes <= budget, plans)
        return any(_size(smaller, "compact", plan).fits(budget) for plan in possible)

    try:
        if layout != "compact" and fits(options):
            return 'It fits with layout="compact".'
    except UnsupportedError:
        return "The compact layout cannot hold this model, so train a smaller one."
    if not isinstance(model, Forest):
        return _last_resort(model, frame.options, budget)
    suggestions = []
    choices = {"max_trees": tree_counts(model), "leaf_bits": range(1, MAX_LEAF_BITS + 1)}
    for option, values in choices.items():

        def with_value(value: int, option: str = option) -> COptions:
            return replace(options, **{option: value})  # type: ignore[arg-type]

        if (value := _largest(values, lambda value: fits(with_value(value)))) is not None:
            suggestions.append(
                f"\n{option}={value}: {losses.of(reduce_model(model, with_value(value))[0])}"
            )
    if not suggestions:
        advice = _last_resort(model, frame.options, budget)
        return f"No value of max_trees or leaf_bits is enough alone. {advice}"
    both = "" if layout == "compact" else ', together with layout="compact"'
    which = "either" if suggestions[1:] else "this"
    return f"It would fit with {which} lossy option{both}:{''.join(suggestions)}"


def _last_resort(model: Scorer, options: COptions, budget: int) -> str:
    """Advice for when no one option is enough. Smaller trees shrink only the tables."""
    needed = [] if options.layout == "compact" else ['layout="compact"']
    options = replace(options, layout="compact")
    if isinstance(model, Forest):
        options = replace(options, max_trees=tree_counts(model).start, leaf_bits=1)
        needed += [f"max_trees={options.max_trees}", "leaf_bits=1"]
    frame, together = Frame(reduce_model(model, options)[0], options), " and ".join(needed)
    size = min(_size(frame, "compact", compact.plan(frame, encoding)) for encoding in Encoding)
    if size.fits(budget):
        return f"It fits with {together} together."
    code = size.flash - size.table_bytes
    state = f"Even with {together}, it takes {size.flash:,} bytes, and" if needed else "Of those,"
    if code < budget:
        return f"{state} {code:,} are code. Train shallower trees{' as well' if needed else ''}."
    return f"{state} {code:,} are code, which smaller trees hardly shrink. Raise flash_budget."


def _largest(values: Sequence[int], fits: Callable[[int], bool]) -> int | None:
    """Bisect for the largest value that fits. Sizes are not monotone, so the result is tested."""
    if not values or not fits(values[0]):
        return None
    low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(values[middle]) else (low, middle)
    return values[low]
