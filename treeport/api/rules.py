"""`to_rules` and `extract_rules`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from treeport.api.ruleset import RuleSet
from treeport.api.sources import import_model, original_of
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.exporters.rules.choices import FORMATS, format_of_suffix
from treeport.exporters.rules.export import RulesExport, render
from treeport.exporters.rules.selection import Selection
from treeport.files import PathLike
from treeport.ir import Forest, Rows, require_forest
from treeport.rules.evidence import judges_outcomes
from treeport.rules.findings import Findings, Summarised
from treeport.rules.labelled import labelled
from treeport.rules.rule import answers_directly
from treeport.tables.table import Column


def to_rules(
    source: Any,
    *,
    format: str = "text",
    data: Any = None,
    target: Any = None,
    language: str = "en",
    exact: bool = False,
    display_names: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    sort_by: str = "id",
    classes: Sequence[Any] | None = None,
    min_support: float | None = None,
    templates: PathLike | None = None,
) -> Export:
    """A model or a RuleSet as rules for people to read, one per leaf.

    `format` is text, markdown, html, csv, xlsx, json, dot, svg or mermaid; `language` is en or zh.
    The evidence on each rule comes from training, or is counted on `data` and `target` (a column's
    name, or its values). Thresholds are exact for `data`, or else for inputs of up to 6 significant
    digits; `exact=True` prints them in full. `display_names` and `units` go by column name.
    `sort_by` (id, prediction, coverage, confidence, lift), `classes` and `min_support` (a number
    of rows, or a share as a float) choose what is listed.
    """
    if not isinstance(format, str) or format not in FORMATS:
        raise InputError(f"format cannot be {format!r}. Choose from: {', '.join(FORMATS)}.")
    selection = Selection(sort_by, classes, min_support)
    if FORMATS[format].is_picture and not selection.is_everything:
        raise InputError(
            f"A picture shows the whole tree, so {format} cannot be sorted or filtered. "
            "Choose a format with a table, such as html."
        )
    model, rows, outcomes = _read(source, data, target)
    text, content = render(
        _every_rule(source, model, rows, outcomes),
        format,
        language=language,
        templates=templates,
        exact=exact,
        display_names=display_names,
        units=units,
        selection=selection,
    )
    return RulesExport(
        text=text,
        content=content,
        settings={"target": "rules", "format": format},
        model=model,
        original=original_of(source),
        notes=tuple(_advice(model, outcomes)),
    )


def extract_rules(
    source: Any, *, data: Any = None, target: Any = None, max_rules: int | None = None
) -> RuleSet:
    """A model's rules, one per leaf, with evidence from training or from `data` and `target`.

    If that would take more than `max_rules`, or the model is an ensemble, a limit gives a summary
    in their place: an ordered list that is fitted to the model's answers on `data`. It is not the
    model, and its `fidelity` says how close it comes.
    """
    if max_rules is not None and (
        isinstance(max_rules, bool) or not isinstance(max_rules, Integral) or max_rules < 1
    ):
        raise InputError(f"max_rules cannot be {max_rules!r}. Give a whole number from 1 up.")
    model, rows, outcomes = _read(source, data, target)
    if max_rules is None or answers_directly(model):
        rules = RuleSet(_every_rule(source, model, rows, outcomes))
        if max_rules is None or len(rules) <= max_rules:
            return rules
    if isinstance(source, RuleSet) and source._findings.summarised:
        raise InputError(
            "These rules are a summary already, and a summary of them could not be measured "
            "against the model. Pass the model itself."
        )
    if rows is None:
        raise InputError(
            f"A summary in {max_rules} rules is fitted to the model's answers on real rows. "
            "Pass some as data (--data on the command line)."
        )
    from treeport.rules.summary import summarise

    summary = summarise(model, rows, int(max_rules))
    summarised = Summarised(model.origin, summary.fidelity, summary.held_out_rows)
    return RuleSet(replace(Findings.of(summary.model, rows, outcomes), summarised=summarised))


def _read(source: Any, data: Any, target: Any) -> tuple[Forest, Rows | None, Column | None]:
    if data is None:
        if target is not None:
            raise InputError("target is compared with the rules' answers on data. Pass data too.")
        return (
            require_forest(import_model(source), "Listing rules", "Export it to Python or ONNX."),
            None,
            None,
        )
    inputs, outcomes = labelled(data, target)
    model = require_forest(
        import_model(source, data=inputs), "Listing rules", "Export it to Python or ONNX."
    )
    if len(outcomes) > len(model.targets):
        raise InputError(
            f"target has {len(outcomes)} columns, but the model predicts {len(model.targets)}."
        )
    return model, model.read(inputs), outcomes[0] if outcomes else None


def _every_rule(source: Any, model: Forest, rows: Rows | None, outcomes: Column | None) -> Findings:
    if not isinstance(source, RuleSet):
        return Findings.of(model, rows, outcomes)
    if rows is None:
        return source._findings
    return replace(Findings.of(model, rows, outcomes), summarised=source._findings.summarised)


def _advice(model: Forest, outcomes: Column | None) -> Iterator[str]:
    if len(model.trees) > 1 and not answers_directly(model):
        yield (
            f"These are all the rules of {len(model.trees):,} trees. For a short summary that "
            "people can read, use: treeport rules MODEL --data ROWS --max-rules 12"
        )
    if outcomes and not judges_outcomes(model):
        yield "The target was not used: it judges only rules that each give one whole answer."


def format_of_path(path: PathLike) -> str:
    """The format that a file's suffix asks for."""
    if name := format_of_suffix(Path(path)):
        return name
    suffixes = ", ".join(layout.suffixes[0] for layout in FORMATS.values())
    raise InputError(
        f"Cannot tell a format for rules from the name {path}. End it in one of {suffixes}, "
        "or pass --format."
    )
