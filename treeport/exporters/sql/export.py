"""Put the query and its header together."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from treeport import __version__
from treeport.exporters.export import Export, model_settings, settings_line
from treeport.exporters.sql import layout, limits, spelling
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.plan import Plan, plan_query
from treeport.exporters.sql.rendering import Templates
from treeport.ir import Feature, Output, Program, Role, Scorer
from treeport.ir.file import fingerprint
from treeport.ir.output_options import BAND, BASELINE, CONTRIBUTION, RAW_SCORE, SCORE

# A placeholder for the table while the rest of the text is escaped for dbt.
_SOURCE = "\x02"
_MAX_LISTED_VALUES = 12
_MAX_LISTED_VALUE_LENGTH = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SqlExport(Export):
    target: ClassVar[str] = "sql"


def export_sql(model: Scorer, options: SqlOptions, original: object | None) -> SqlExport:
    dialect, plan = options.dialect, plan_query(model, options)
    limits.check_plan(plan, options)
    if options.table:
        query = layout.select_statement(plan, options, _SOURCE)
        query = spelling.for_dbt(query) if options.dbt else query
        query = query.replace(_SOURCE, _source_text(options))
        notes = [*limits.check_view_size(options, query), *limits.unstorable_names(plan, options)]
    else:
        query = layout.bare_expression(plan, options)
        notes = layout.repetition_notes(plan, query)
    settings = _settings(plan, options)
    view = spelling.qualified(dialect, options.view)
    create_view = (dialect.replace_view if options.replace else "CREATE VIEW {0} AS").format(view)
    is_script = options.replace and ";" in dialect.replace_view
    model_fingerprint = fingerprint(model)

    def render(run_first: list[tuple[str, str]]) -> str:
        text = Templates(options.templates).render(
            "export",
            query=query.rstrip("\n"),
            view=view,
            create_view=create_view,
            is_script=is_script,
            fingerprint=model_fingerprint,
            form=settings["form"],
            dialect=dialect,
            origin=model.origin,
            version=__version__,
            inputs=[_described(model.features[k], options) for k in plan.read_features],
            outputs=_described_outputs(plan, options),
            has_guards=plan.has_guards,
            fence=dialect.fence if f"{dialect.fence}\n" in query else "",
            run_first=run_first,
            settings_line=settings_line(settings),
        )
        return spelling.with_line_breaks(text)

    # The header counts towards the size, and names settings that depend on it.
    text = render([])
    if needed := limits.settings_needed(dialect, len(text.encode()), plan, query):
        text = render(needed)
    limits.check_size(dialect, len(text.encode()))
    all_notes = (*(f"Set first: {statement} ({reason})." for statement, reason in needed), *notes)
    return SqlExport(text=text, settings=settings, model=model, original=original, notes=all_notes)


def _source_text(options: SqlOptions) -> str:
    if not options.dbt:
        return spelling.qualified(options.dialect, options.table)
    arguments = ", ".join(json.dumps(part, ensure_ascii=False) for part in options.table)
    return f"{{{{ {'ref' if len(options.table) == 1 else 'source'}({arguments}) }}}}"


def _settings(plan: Plan, options: SqlOptions) -> dict[str, Any]:
    form = "dbt" if options.dbt else "view" if options.view else "select"
    return {
        "target": "sql",
        "dialect": options.dialect.name,
        "form": form if options.table else "expression",
        "features": plan.model.feature_names,
        "reads": plan.read_features,
        "columns": {name: column for name, column in options.columns.items() if column != name},
        "column_types": {name: str(kind) for name, kind in options.column_types.items()},
        "keep": list(options.keep),
        "output_name": options.output_name,
        "predictions": len(plan.names.predictions),
        "probabilities": len(plan.names.probabilities),
        "labels": plan.model.is_classifier,
        **({"extras": plan.names.extras} if plan.names.extras else {}),
        **model_settings(plan.model),
    }


def _described(feature: Feature, options: SqlOptions) -> tuple[str, str]:
    if feature.is_coded:
        kind = "the code of a category"
    elif feature.is_boolean:
        kind = "boolean"
    elif feature.is_named:
        kind = (
            f"{'text' if feature.is_text else 'number'}, one of {_listed(feature.categories or ())}"
        )
    else:
        kind = "date or timestamp" if feature.is_date else "number"
    if declared := options.column_types.get(feature.name):
        kind += f", from a column of type {declared}"
    column = options.columns[feature.name]
    return column, kind if column == feature.name else f"{kind} (the feature {feature.name})"


def _described_outputs(plan: Plan, options: SqlOptions) -> list[tuple[str, str]]:
    names = plan.names
    given = [*plan.model.outputs_in(Role.PREDICTION), *plan.model.outputs_in(Role.EXTRA)]
    outputs = [
        (name, _described_output(output, plan.model))
        for name, output in zip([*names.predictions, *names.extras], given, strict=True)
    ]
    if names.probabilities:
        outputs.insert(len(names.predictions), (_listed(names.probabilities), "probabilities"))
    if names.rule_ids:
        outputs.append((_listed(names.rule_ids), "the rule that applies, as the rules number it"))
    if options.keep:
        outputs.insert(0, (_listed(options.keep), "as in the table"))
    return outputs


def _described_output(output: Output, model: Program) -> str:
    values = "number" if output.labels is None else f"one of {_listed(output.labels)}"
    if output.role is not Role.EXTRA or (asked := model.output_options) is None:
        return values
    subject = measure = "the prediction"
    if asked.positive is not None:
        subject = f"class {(model.targets[0].classes or ())[asked.positive]}"
        measure = f"the probability of {subject}"
    meanings = {
        RAW_SCORE: f"the raw score towards {subject}",
        BASELINE: "the raw score before any contribution",
        BAND: f"by {measure}, " + _listed([f"{label} up to {top:g}" for label, top in asked.bands]),
    }
    if asked.points:
        base, odds, to_double = asked.points
        meanings[SCORE] = (
            f"points, {base:g} at odds of {odds:g} to 1 against {subject}, "
            f"and {to_double:g} more when those double"
        )
    for rank, name in enumerate(asked.reason_names):
        meanings[name] = (
            "the next strongest, or NULL"
            if rank
            else f"the strongest contribution towards {subject}, {values}, or NULL"
        )
    if str(output.name).startswith(CONTRIBUTION.format("")):
        return f"its contribution towards {subject}"
    return meanings.get(str(output.name), values)


def _shortened(text: str) -> str:
    return (
        text if len(text) <= _MAX_LISTED_VALUE_LENGTH else f"{text[:_MAX_LISTED_VALUE_LENGTH]}..."
    )


def _listed(values: Sequence[object]) -> str:
    shown = ", ".join(_shortened(str(value)) for value in values[:_MAX_LISTED_VALUES])
    hidden = len(values) - _MAX_LISTED_VALUES
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown
