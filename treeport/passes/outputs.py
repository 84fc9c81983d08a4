"""Steps that add the raw score, contributions, reasons, points and a band to any model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from treeport.errors import InputError, warn
from treeport.ir import Const, Expr, Output, Program, ProgramBuilder, Result, Role, Rows, Scorer
from treeport.ir.expressions import call, total, where
from treeport.ir.file import fingerprint
from treeport.ir.output_options import BAND, BASELINE, CONTRIBUTION, RAW_SCORE, SCORE, OutputOptions
from treeport.ir.program_builder import as_program
from treeport.passes.attribution import Attribution

# Contributions are rounded to this many bits before ranking, so that no rounding error is a reason.
_RANKED_BITS = 46
_DOUBLE_BITS = 53


def add_outputs(model: Scorer, options: OutputOptions, background: Rows | None = None) -> Program:
    """The model with these extra outputs, in place of any that it had."""
    program = as_program(model)
    # A scorecard comes with a score of its own, which stays unless points take its place.
    has_points = options.points or (program.output_options and program.output_options.points)
    own = [o for o in program.outputs_in(Role.EXTRA) if o.name == SCORE and not has_points]
    program = _with_extras(program, own)
    options = replace(options, has_background=background is not None)
    builder, result = ProgramBuilder.continuing(program), Result.of_outputs(program.outputs)
    score, sign = score_towards(program, options.positive)
    extras = list(result.extras)
    if options.raw:
        extras.append(_extra(RAW_SCORE, result.raw[score] if sign > 0 else 0 - result.raw[score]))
    if options.contributions or options.reasons:
        attribution = Attribution(
            program, scores=[score], method=options.method, background=background, sign=sign
        )
        warn_without_counts(attribution)
        builder = attribution.builder
        extras += _explanations(attribution, options)
    if options.positive is None:
        measure = result.values[0]
    else:
        # Rounding can take a mean of probabilities past 1, where there is no score and no band.
        measure = call("max", call("min", result.probabilities[options.positive], 1), 0)
        measure = builder.let("clipped_probability", measure)
    if options.points:
        base, odds, to_double = options.points
        doublings = call("log", (1 - measure) / measure / odds) / math.log(2)
        extras.append(_extra(SCORE, call("rint", base + to_double * doublings)))
    if options.bands:
        labels, bounds = zip(*options.bands, strict=True)
        position = builder.let("band_position", call("bucket", measure, tables=[bounds]))
        extras.append(_extra(BAND, where(position < len(labels), position, math.nan), labels))
    return builder.build_like(program, replace(result, extras=extras), output_options=options)


def without_outputs(model: Scorer) -> Scorer:
    """The model without its extra outputs. It is a `Forest` if nothing else needs a program."""
    if not isinstance(model, Program) or not (model.output_options or model.extra_names):
        return model
    program = _with_extras(model, ())
    if len(program.runs) == 1 and program.forests[0].origin == program.origin:
        [forest] = program.forests
        if fingerprint(as_program(forest)) == fingerprint(program):
            return forest
    return program


def _with_extras(program: Program, extras: Sequence[Output]) -> Program:
    result = replace(Result.of_outputs(program.outputs), extras=extras)
    return ProgramBuilder.continuing(program).build_like(program, result, output_options=None)


def score_towards(model: Program, positive: int | None) -> tuple[int, float]:
    """The position of a class's raw score, and 1 if it rises with that class, or else -1."""
    if positive is None or model.score_count > 1:
        return positive or 0, 1.0
    return 0, 1.0 if positive or model.output_count == 1 else -1.0


def warn_without_counts(attribution: Attribution) -> None:
    if attribution.background == "none":
        warn(
            "The model does not say how many rows took each branch, so its contributions count "
            "both sides of a split equally. To count your own rows, give data= (--data) to "
            "with_outputs or explain."
        )


def reason_groups(
    names: Sequence[str], offset: int | None, options: OutputOptions
) -> dict[str, list[int]]:
    """For each text that can be a reason, the positions of the features that are added for it."""
    codes = dict(options.reason_codes)
    if unknown := [name for name in codes if name not in names]:
        raise InputError(
            f'reason_codes names "{unknown[0]}", which is not a feature of the model. Its '
            f"features are: {', '.join(names[:50])}{'...' * (len(names) > 50)}."
        )
    groups: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        if position != offset:
            groups.setdefault(codes.get(name, name), []).append(position)
    return groups


def _extra(name: str, value: Expr, labels: Sequence[str] | None = None) -> Output:
    return Output(Role.EXTRA, value, None if labels is None else tuple(labels), name)


def _explanations(attribution: Attribution, options: OutputOptions) -> Iterator[Output]:
    builder, names = attribution.builder, list(map(CONTRIBUTION.format, attribution.names))
    values = list(map(builder.let, names, attribution.expressions()))
    if options.contributions:
        yield from map(_extra, names, values)
        yield _extra(BASELINE, Const(float(attribution.baseline[0])))
    if options.reasons:
        groups = reason_groups(attribution.names, attribution.offset, options)
        totals = {text: total(values[k] for k in group) for text, group in groups.items()}
        ranked = _top_reasons(builder, totals, options.reasons, attribution.bound())
        for name, position in zip(options.reason_names, ranked, strict=True):
            yield _extra(name, position, list(groups))


def _top_reasons(
    builder: ProgramBuilder, contributions: Mapping[str, Expr], count: int, bound: float
) -> Iterator[Expr]:
    """The positions of the largest positive contributions, and missing after the last.

    Each contribution becomes one integer key, with its size in the high bits and its position in
    the low ones. Keys are distinct, so each rank is the highest key below that of the rank before.
    """
    low_bits = len(contributions).bit_length()
    bits, places = min(_RANKED_BITS, _DOUBLE_BITS - 1 - low_bits), 2.0**low_bits
    scale = 2.0 ** min(bits - math.frexp(bound)[1], 1000)
    keys = [
        builder.let(
            f"sort_key_{text}", call("floor", value * scale + 0.5) * places + (places - 1 - k)
        )
        for k, (text, value) in enumerate(contributions.items())
        if not isinstance(value, Const)
    ]
    remaining = keys
    for rank in range(count):
        if rank >= len(keys):
            yield Const(math.nan)
            continue
        best = builder.let(f"sort_key_of_reason_{rank + 1}", call("max", *remaining))
        position = places - 1 - (best - call("floor", best / places) * places)
        yield where(best >= places, position, math.nan)
        remaining = [where(key < best, key, 0) for key in keys]
