"""JSON: the rules as data for a program, with their sentences beside them."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from treeport.exporters.rules import trust
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.entries import Entry
from treeport.exporters.rules.notes import notes
from treeport.exporters.rules.program_data import json_number, program_data
from treeport.exporters.rules.program_sheet import ProgramSheet
from treeport.exporters.rules.sheet import Sheet
from treeport.files import PathLike
from treeport.rules.clauses import Clause
from treeport.rules.rule import is_ordered
from treeport.rules.thresholds import DIGITS

FORMAT, VERSION = "treeport-rules", 1


def json_document(sheet: Document, _templates: PathLike | None) -> str:
    summarised, classes = sheet.summarised, sheet.naming.targets[0].classes
    agreement = summarised and summarised.agreement
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "title": sheet.title,
        "source": str(sheet.scorer.origin),
        "fingerprint": sheet.fingerprint,
        "note": sheet.caveat,
        # A summary that was saved as a model keeps its fidelity only in the note.
        "fidelity": None if sheet.caveat and not summarised else json_number(sheet.fidelity),
        "held_out_rows": summarised and summarised.held_out_rows,
        "agreement": agreement and trust.as_data(agreement, classes),
        "performance": {m.basis: trust.as_data(m.scores, classes) for m in sheet.measured},
        "positive_class": None if sheet.positive is None else (classes or ())[sheet.positive],
    }
    rules: Iterable[dict[str, Any]]
    if isinstance(sheet, ProgramSheet):
        document |= {
            "decided_by": "arithmetic",
            "members": list(map(_forest, sheet.sheets)),
            "arithmetic": sheet.arithmetic,
            "rule_count": sheet.rule_count,
        }
        rules = (
            rule_data(member, entry) | {"member": number}
            for number, member in enumerate(sheet.sheets, start=1)
            for entry in member.entries
        )
    else:
        assert isinstance(sheet, Sheet)
        document |= _forest(sheet)
        rules = (rule_data(sheet, entry) for entry in sheet.listed)
    if sheet.outline:
        document |= program_data(sheet.outline, has_outputs=isinstance(sheet, ProgramSheet))
        document["definitions"] = sheet.definitions
    document["notes"] = notes(sheet, with_steps=False)
    # A line for each rule is easier to scan and to diff, and far quicker to write.
    lines = ",\n    ".join(map(dumped, rules))
    head = dumped(document, indent=2).removesuffix("\n}")
    return f'{head},\n  "rules": [\n    {lines}\n  ]\n}}\n'


def _forest(sheet: Sheet) -> dict[str, Any]:
    model, thresholds = sheet.model, sheet.phrasing.thresholds
    is_one_rule = sheet.outcomes.are_answers and not is_ordered(model)
    document: dict[str, Any] = {
        "decided_by": "one_rule" if is_one_rule else model.aggregation.value,
        "features": [_feature(sheet, index) for index in range(len(model.features))],
        "targets": [_target(sheet, position) for position in range(len(model.targets))],
        "precision": {
            "digits": DIGITS if thresholds.upper else None,
            "counts_as_zero": thresholds.zero_band,
            "rounds_predictions": sheet.outcomes.are_rounded,
        },
    }
    if not sheet.outcomes.are_answers:
        document["scoring"] = {
            "start": model.base_scores,
            "divisor": model.divisor,
            "tree_weights": model.tree_weights,
            "sorts_predictions": model.sorts_outputs,
        }
    return document | {
        "lookups": {
            derived.name: [
                _conditions(sheet, entry) | {"prediction": entry.outcome.values[0]}
                for entry in section.entries
            ]
            for derived, section in zip(model.derived, sheet.lookups, strict=True)
        },
        "rule_count": len(sheet.entries),
    }


def dumped(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)


def _feature(sheet: Sheet, index: int) -> dict[str, Any]:
    feature = sheet.model.features[index]
    fields = {
        "name": feature.name,
        "categories": feature.categories if feature.is_named else None,
        "coding": feature.coding.value if feature.is_coded else None,
        "missing": feature.missing_range and list(map(json_number, feature.missing_range)),
        "decimals": sheet.phrasing.thresholds.decimals.get(index),
    }
    return _given(fields)


def _target(sheet: Sheet, position: int) -> dict[str, Any]:
    target = sheet.model.targets[position]
    fields: dict[str, Any] = {"name": target.name, "classes": target.classes}
    if not sheet.outcomes.are_answers:
        cut = target.cut and asdict(target.cut)
        fields |= {"score_count": target.score_count, "link": asdict(target.link), "cut": cut}
    return _given(fields)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def rule_data(sheet: Sheet, entry: Entry) -> dict[str, Any]:
    model, outcome = sheet.model, entry.outcome
    fields = _conditions(sheet, entry) | {"then": outcome.words}
    if not sheet.outcomes.are_answers:
        tree, leaf = model.trees[entry.rule.tree], entry.rule.leaf
        fields |= {"tree": entry.rule.tree + 1, "first_score": tree.first_score}
        fields["scores"] = outcome.values
        if tree.linear and (terms := tree.linear.terms(leaf)):
            named = [(model.columns[index].name, factor) for index, factor in terms]
            fields["linear"] = {"intercept": tree.linear.intercept[leaf], "terms": named}
    else:
        values = list(map(json_number, outcome.values))
        pairs = zip(model.targets, outcome.classes, strict=False)
        predictions: list[Any] = [(target.classes or ())[k] for target, k in pairs] or values
        fields["prediction"] = predictions if predictions[1:] else predictions[0]
        if outcome.classes:
            fields["probabilities"] = values
    return fields | _given(entry.evidence._asdict())


def _conditions(sheet: Sheet, entry: Entry) -> dict[str, Any]:
    conditions = [_condition(sheet, clause) for clause in entry.clauses]
    return {"id": entry.rule.id, "if": sheet.sentence(entry), "conditions": conditions}


def _condition(sheet: Sheet, clause: Clause) -> dict[str, Any]:
    column, (low, high) = sheet.model.columns[clause.column], clause.interval
    fields: dict[str, Any] = {"feature": column.name}
    if low:
        fields[">=" if low.inclusive else ">"] = low.value
    if high:
        fields["<=" if high.inclusive else "<"] = high.value
    if clause.codes:
        values = [(column.categories or ())[code] for code in clause.codes]
        fields["not_in" if clause.negated else "in"] = values
    if not clause.present:
        fields["only_missing"] = True
    return fields | {"if_missing": clause.missing}
