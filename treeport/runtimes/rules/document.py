"""Read rules as JSON, from the fields that a program would use."""

import json
from typing import Any

from treeport.errors import InputError, UnsupportedError
from treeport.exporters.rules.json_format import FORMAT, VERSION
from treeport.ir import Aggregation, Coding, Const, Cut, Expr, Link, Output, Ref, Target
from treeport.ir.expressions import call
from treeport.rules.thresholds import Bound
from treeport.runtimes.rules.formulas import checked
from treeport.runtimes.rules.printed import (
    ONLY_SOME_RULES,
    Code,
    PrintedForest,
    PrintedModel,
    PrintedRule,
    Scoring,
    Test,
)


def read_document(text: str) -> PrintedModel:
    try:
        document = json.loads(text)
        if (document.get("format"), document.get("version")) != (FORMAT, VERSION):
            raise ValueError(f'it is not version {VERSION} of "{FORMAT}"')
        if len(document["rules"]) < document["rule_count"]:
            raise UnsupportedError(ONLY_SOME_RULES)
        printed = _model(document)
        printed.check()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"Cannot read this JSON as rules ({type(error).__name__}: {error}). "
            "Export the rules again."
        ) from error
    return printed


def _model(document: dict[str, Any]) -> PrintedModel:
    members = document.get("members", [document])
    rules: list[list[dict[str, Any]]] = [[] for _ in members]
    for rule in document["rules"]:
        rules[rule.get("member", 1) - 1].append(rule)
    printed = PrintedModel(list(map(_forest, members, rules)))
    if "steps" not in document:
        return printed
    inputs = {column["name"]: column["categories"] for column in document["inputs"]}

    def formula(value: Any) -> Expr:
        if not isinstance(value, dict):
            return Const(float(value))
        if "name" in value:
            categories = inputs.get(value["name"])
            return Ref(value["name"]) if categories is None else Code(value["name"], (*categories,))
        tables = [list(map(float, table)) for table in value.get("tables", ())]
        return checked(call(value["op"], *map(formula, value["of"]), tables=tables))

    printed.definitions = {name: formula(value) for name, value in document["aliases"].items()}
    for step in document["steps"]:
        if "member" not in step:
            printed.definitions[step["name"]] = formula(step["value"])
        elif scoring := printed.forests[step["member"] - 1].scoring:
            scoring.names = step["gives"]
    printed.categories = {
        feature["name"]: tuple(feature["categories"])
        for member in members
        for feature in member["features"]
        if "categories" in feature and feature["name"] not in inputs
    }
    printed.outputs = [
        Output(output["role"], formula(output["value"]), output["labels"], output["name"])
        for output in document.get("outputs", ())
    ]
    return printed


def _forest(document: dict[str, Any], rules: list[dict[str, Any]]) -> PrintedForest:
    precision, features = document["precision"], document["features"]
    scoring = _scoring(document) if "scoring" in document else None
    trees: dict[int, list[PrintedRule]] = {}
    for rule in rules:
        trees.setdefault(rule["tree"] if scoring else 0, []).append(_rule(rule))
    band = precision.get("counts_as_zero")
    return PrintedForest(
        trees=[trees[number] for number in sorted(trees)],
        is_ordered=document["decided_by"] == "first_match",
        scoring=scoring,
        lookups={name: list(map(_rule, rules)) for name, rules in document["lookups"].items()},
        codings={f["name"]: Coding(f["coding"]) for f in features if "coding" in f},
        missing_ranges={f["name"]: _ends(f["missing"]) for f in features if "missing" in f},
        zero_band=_ends(band) if band else None,
        digits=int(precision.get("digits") or 0) or None,
        decimals={f["name"]: int(f["decimals"]) for f in features if "decimals" in f},
        rounds_values=precision["rounds_predictions"],
    )


def _ends(pair: list[float | str]) -> tuple[float, float]:
    low, high = map(float, pair)
    return low, high


def _scoring(document: dict[str, Any]) -> Scoring:
    scoring = document["scoring"]
    targets = [
        Target(
            target.get("classes"),
            target["score_count"],
            Link(**target["link"]),
            Cut(**target["cut"]) if "cut" in target else None,
        )
        for target in document["targets"]
    ]
    return Scoring(
        Aggregation(document["decided_by"]),
        list(map(float, scoring["start"])),
        float(scoring["divisor"]),
        list(map(float, scoring["tree_weights"])),
        targets,
        scoring["sorts_predictions"],
    )


def _rule(rule: dict[str, Any]) -> PrintedRule:
    tests = list(map(_test, rule["conditions"]))
    if "scores" in rule:
        numbers = dict(enumerate(map(float, rule["scores"]), start=rule["first_score"]))
        linear = rule.get("linear", {"intercept": 0, "terms": ()})
        terms = tuple((name, float(factor)) for name, factor in linear["terms"])
        return PrintedRule(tests, numbers, (), float(linear["intercept"]), terms)
    predictions = (
        rule["prediction"] if isinstance(rule["prediction"], list) else [rule["prediction"]]
    )
    numbers = dict(enumerate(map(float, rule.get("probabilities", predictions))))
    return PrintedRule(tests, numbers, tuple(predictions) if "probabilities" in rule else ())


def _test(condition: dict[str, Any]) -> Test:
    def bound(inclusive: str, exclusive: str) -> Bound | None:
        keys = (key for key in (inclusive, exclusive) if key in condition)
        return next((Bound(float(condition[key]), key == inclusive) for key in keys), None)

    values = condition.get("in", condition.get("not_in"))
    return Test(
        condition["feature"],
        bool(condition["if_missing"]),
        not condition.get("only_missing", False),
        bound(">=", ">"),
        bound("<=", "<"),
        None if values is None else frozenset(values),
        "not_in" in condition,
    )
