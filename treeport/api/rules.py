"""`to_rules` and `extract_rules`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from treeport.api.model import Model
from treeport.api.ruleset import RuleSet
from treeport.api.sources import convert, import_model, import_with_original
from treeport.errors import InputError
from treeport.exporters.export import Export
from treeport.exporters.rules.choices import FORMATS, format_of_suffix
from treeport.exporters.rules.document import Options
from treeport.exporters.rules.export import RulesExport, render
from treeport.exporters.rules.selection import Selection
from treeport.exporters.rules.wording import one_line
from treeport.files import PathLike
from treeport.ir import Forest, Rows, Scorer, Value
from treeport.ir.file import fingerprint
from treeport.ir.renaming import with_classes
from treeport.passes.outputs import without_outputs
from treeport.rules.additive import is_additive, scaled_points
from treeport.rules.findings import AnyFindings, Findings, findings_of, renamed
from treeport.rules.labelled import (
    class_indices,
    label_column,
    labelled,
    positive_index,
    with_class_names,
)
from treeport.rules.programs import is_one_tree
from treeport.rules.rule import answers_directly
from treeport.tables.table import Column


class _DefaultText(str):
    """A default value that can be distinguished from the same text passed explicitly."""


_DEFAULT_ORDER = _DefaultText("id")


def to_rules(
    source: Any,
    *,
    format: str = "text",
    data: Any = None,
    target: Any = None,
    positive_class: Any = None,
    language: str = "en",
    exact: bool = False,
    title: str | None = None,
    data_name: str | None = None,
    class_names: Sequence[Any] | Mapping[Any, Any] | None = None,
    display_names: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    sort_by: str = _DEFAULT_ORDER,
    classes: Sequence[Any] | None = None,
    min_support: float | None = None,
    templates: PathLike | None = None,
) -> Export:
    """A model or a RuleSet as rules for people to read, one per leaf.

    `format` is text, markdown, html, csv, xlsx, json, dot, svg or mermaid; `language` is en or zh.
    The evidence on each rule comes from training, or is counted on `data` and `target` (a column's
    name, or its values). `positive_class` adds each rule's rate of that outcome, and sorts by it;
    the rarer of two unbalanced classes is the default. Thresholds are exact for `data`, or else
    for inputs of up to 6 significant digits; `exact=True` prints them in full.
    `title`, `data_name` (the table's) and `class_names` (in class order, or by label) are words
    for the reader, as are `display_names` and `units`, which go by column name.
    `sort_by` (id, prediction, coverage, confidence, lift, risk), `classes` and `min_support` (a
    number of rows, or a share as a float) choose what is listed.
    """
    if not isinstance(format, str) or format not in FORMATS:
        raise InputError(f"format cannot be {format!r}. Choose from: {', '.join(FORMATS)}.")
    selection = Selection(None if sort_by is _DEFAULT_ORDER else sort_by, classes, min_support)
    if FORMATS[format].is_picture and not selection.is_everything:
        raise InputError(
            f"A picture shows the whole tree, so {format} cannot be sorted or filtered. "
            "Choose a format with a table, such as html."
        )
    headings = one_line(title, "title"), one_line(data_name, "data_name")
    options = Options(exact, display_names, units, selection, *headings)
    given = _read(source, data, target, positive_class, class_names)
    findings, model = _every_rule(source, given), given.model
    if given.class_names:
        findings = renamed(findings, given.class_names)
        model = with_classes(model, [given.class_names])
    text, content = render(
        findings, format, language=language, templates=templates, options=options
    )
    return RulesExport(
        text=text,
        content=content,
        settings={"target": "rules", "format": format},
        model=model,
        original=given.original,
        notes=tuple(_advice(findings, given)),
    )


def extract_rules(
    source: Any,
    *,
    data: Any = None,
    target: Any = None,
    max_rules: int | None = None,
    positive_class: Any = None,
    segments: bool = False,
) -> RuleSet:
    """A model's rules, one per leaf, with evidence from training or from `data` and `target`.

    If that would take more than `max_rules`, or the model is an ensemble, a limit gives a summary
    in their place: an ordered list that is fitted to the model's answers on `data`. It is not the
    model, and its `fidelity` says how close it comes. `positive_class` is the outcome to look for.
    With `segments=True`, the summary follows the model's probability of it, from the highest down.
    """
    if max_rules is not None:
        check_rule_count(max_rules)
    elif segments:
        raise InputError("Risk segments are a summary. Say how many, with max_rules (--max-rules).")
    given = _read(source, data, target, positive_class)
    former = former_classes(source)
    if max_rules is None or (is_one_tree(given.model) and not segments):
        rules = RuleSet(_every_rule(source, given), former)
        if max_rules is None or len(rules) <= max_rules:
            return rules
    if isinstance(source, RuleSet) and source._findings.summarised:
        raise InputError(
            "These rules are a summary already, and a summary of them could not be measured "
            "against the model. Pass the model itself."
        )
    return RuleSet(_summary(given, int(max_rules), segments), former)


def check_rule_count(count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(f"max_rules cannot be {count!r}. Give a whole number from 1 up.")


def former_classes(source: Any) -> tuple[Value, ...]:
    """The labels that `class_names` replaced when the source was converted."""
    return source._former_classes if isinstance(source, Model | RuleSet) else ()


class _Given(NamedTuple):
    model: Scorer
    rows: Rows | None
    outcomes: Column | None
    positive: int | None
    class_names: tuple[Value, ...]
    original: object | None
    points: Forest | None


def _read(
    source: Any, data: Any, target: Any, positive_class: Any, class_names: Any = None
) -> _Given:
    if data is None and target is not None:
        raise InputError(
            "target is compared with the rules' answers on data. Pass data too (--data)."
        )
    inputs, columns = (None, []) if data is None else labelled(data, target)
    imported, original = import_with_original(source, inputs)
    model = without_outputs(imported)
    if len(columns) > len(model.targets):
        raise InputError(
            f"target has {len(columns)} columns, but the model predicts {len(model.targets)}."
        )
    outcomes, positive = columns[0] if columns else None, None
    classes = None if model.targets[1:] else model.targets[0].classes
    names = () if class_names is None else _class_words(model, classes, class_names)
    others = (names, former_classes(source))
    if outcomes and classes:
        outcomes = with_class_names(outcomes, classes, *others)
    if positive_class is not None:
        positive = positive_index(positive_class, classes, *others)
    elif isinstance(source, RuleSet):
        positive = source._findings.positive
    rows, points = None if inputs is None else model.read(inputs), scaled_points(imported)
    return _Given(model, rows, outcomes, positive, names, original, points)


def _class_words(model: Scorer, classes: tuple[Value, ...] | None, given: Any) -> tuple[Value, ...]:
    if classes is None:
        raise InputError("class_names is for a classifier with one target. Leave it out.")
    if isinstance(given, Mapping):
        places = class_indices(classes, label_column(given))
        if None in places:
            raise InputError(
                f"class_names has words for {list(given)[places.index(None)]!r}, which is not a "
                f"class of the model: {', '.join(map(str, classes))}."
            )
        words = dict(zip(places, given.values(), strict=True))
        given = [str(words.get(index, label)) for index, label in enumerate(classes)]
    return import_model(convert(model, class_names=given)).targets[0].classes or ()


def _every_rule(source: Any, given: _Given) -> AnyFindings:
    kept = source._findings if isinstance(source, RuleSet) else None
    if kept and given.rows is None:
        return replace(kept, positive=given.positive)
    findings = replace(
        findings_of(given.model, given.rows, given.outcomes), positive=given.positive
    )
    if isinstance(kept, Findings) and isinstance(findings, Findings):
        # Their model is simplified already, so it would give another fingerprint.
        return replace(
            findings, summarised=kept.summarised, fingerprint=kept.fingerprint, points=kept.points
        )
    return replace(findings, points=given.points) if isinstance(findings, Findings) else findings


def _summary(given: _Given, max_rules: int, segments: bool) -> Findings:
    from treeport.rules.summary import Teacher, risk_class, summarise

    if given.rows is None:
        raise InputError(
            f"A summary in {max_rules} rules is fitted to the model's answers on real rows. "
            "Pass some as data (--data on the command line)."
        )
    teacher, positive = Teacher.of(given.model), given.positive
    segments_of = None
    if segments or positive is not None:
        segments_of = risk_class(teacher, given.rows, positive, is_asked=segments)
    summary = summarise(teacher, given.rows, max_rules, segments_of=segments_of)
    findings = findings_of(summary.model, given.rows, given.outcomes)
    assert isinstance(findings, Findings)
    return replace(
        findings,
        summarised=summary.summarised._replace(fingerprint=fingerprint(given.model)),
        fingerprint=fingerprint(findings.scorer),
        positive=positive if segments_of is None else segments_of,
    )


def _advice(findings: AnyFindings, given: _Given) -> Iterator[str]:
    trees = sum(len(forest.trees) for forest in given.model.forests)
    is_readable = isinstance(findings, Findings) and (
        answers_directly(findings.model) or is_additive(findings.model)
    )
    if trees > 1 and not is_readable:
        risk = "" if given.positive is None else " --segments"
        yield (
            f"These are all the rules of {trees:,} trees. For a short summary that people can "
            f"read, use: treeport rules MODEL --data ROWS --max-rules 12{risk}"
        )
    scores = findings.summarised and findings.summarised.agreement
    if scores and scores.baseline == 1 and findings.rule_count == 1:
        yield (
            "The model gives nearly every row the same label. To see where its probability is "
            "high, ask for risk segments: segments=True (--segments)."
        )
    if given.outcomes and given.model.targets[1:]:
        yield "The target was not used: it judges only a model that predicts one thing."


def format_of_path(path: PathLike) -> str:
    """The format that a file's suffix asks for."""
    if name := format_of_suffix(Path(path)):
        return name
    suffixes = ", ".join(layout.suffixes[0] for layout in FORMATS.values())
    raise InputError(
        f"Cannot tell a format for rules from the name {path}. End it in one of {suffixes}, "
        "or pass --format."
    )
