"""Add the rows of the user's own database table to a report."""

from dataclasses import replace

from treeport.exporters.export import Export
from treeport.ir import Scorer
from treeport.passes.outputs import without_outputs
from treeport.roundtrip.comparison import compare
from treeport.roundtrip.expected import Expected, expected_answers
from treeport.roundtrip.extra_outputs import compare_extras
from treeport.roundtrip.oracles.base import Oracle
from treeport.roundtrip.report import Report, example_rows, mismatch_at
from treeport.runtimes.base import RunOptions
from treeport.runtimes.sql.live import LiveSample, read_live_sample

_STALE_VIEW = (
    "This export reads every column as the driver does, so the deployed view is another model or "
    "an older export. Deploy this one with replace=True (--replace)."
)


def with_live_rows(
    report: Report,
    export: Export,
    model: Scorer,
    oracle: Oracle | None,
    options: RunOptions,
) -> Report:
    if options.live_rows is None:
        return report
    sample = read_live_sample(export, model, options)
    rows = sample.rows
    extras, model = compare_extras(model, rows, sample.answers), without_outputs(model)
    if oracle is None:
        expected = Expected(model.answer(rows))
    else:
        expected = expected_answers(oracle, model, rows)
    comparison = extras.added_to(compare(model, rows, expected.answers, sample.answers))
    wrong = int(comparison.wrong.sum())
    notes = [_summary(sample, wrong), *map(str, sample.misreadings), *sample.notes]
    if wrong and report.ok and sample.view and not sample.misreadings:
        notes.append(_STALE_VIEW)
    examples = [
        extras.described(mismatch_at(model, rows, expected.answers, sample.answers, row), row)
        for row in example_rows(rows, comparison.wrong)
    ]
    return replace(
        report,
        rows=report.rows + len(rows),
        mismatches=report.mismatches + wrong,
        near_ties=report.near_ties + int(comparison.near_tie.sum()),
        near_thresholds=report.near_thresholds + int(comparison.near_threshold.sum()),
        max_error=max(report.max_error, comparison.max_error),
        examples=tuple(examples) or report.examples,
        notes=(*report.notes, *notes, *expected.notes),
    )


def _summary(sample: LiveSample, wrong_count: int) -> str:
    share = f"{wrong_count:,} of {len(sample.rows):,} rows of {sample.table}"
    if sample.view:
        return f"Live rows: the deployed view {sample.view} differs on {share}."
    return f"Live rows: the export's query differs on {share}."
