"""Lay a `Draft` out as a SELECT, or as one expression."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from treeport.exporters.sql import limits, spelling
from treeport.exporters.sql.dialects import Dialect
from treeport.exporters.sql.draft import Draft, Stage, references, resolve
from treeport.exporters.sql.options import SqlOptions
from treeport.exporters.sql.plan import Plan
from treeport.exporters.sql.rendering import Templates

# A plain expression is allowed in more places than a subquery, so it is worth some repetition.
_MAX_REPEATED_BYTES = 50_000
_MAX_REPETITIONS = 3
_NOTED_REPETITIONS = 10
_MAX_REPEATED_READS = 200
_LONG_EXPRESSION = 3000
# A bare expression of this size still compiles as one method.
_MAX_PLAIN_BYTES = 30_000
_LONG_VALUE = 500


class SelectItem(NamedTuple):
    expression: str
    name: str | None = None
    """None for a column that is passed on as it is."""


@dataclass(frozen=True)
class Select:
    """One SELECT of the query, as the templates get it."""

    columns: list[SelectItem]
    name: str = ""
    comment: str = ""
    fence: str = ""


def select_statement(plan: Plan, options: SqlOptions, source: str) -> str:
    draft, dialect = plan.draft, options.dialect
    results = draft.keep_stages_apart(plan.results)
    uses = draft.prune(results)
    kept = [SelectItem(spelling.identifier(dialect, name)) for name in options.keep]
    names = [spelling.identifier(dialect, name) for name in plan.names.all]
    stages = _chained(draft, results, [] if dialect.joins_laterally else kept, uses)
    # The table is in scope beside a LATERAL subquery, and may have a column of the same name.
    lateral = draft.names.take("model") if dialect.joins_laterally else None
    spell = f"{lateral}.{{}}".format if lateral else str
    expressions = [_finished(dialect, result, spell) for result in results]
    final = Select([*kept, *map(SelectItem, expressions, names)])
    limits.check_selects(options, [[c.expression for c in s.columns] for s in (*stages, final)])
    render = Templates(options.templates).render
    if lateral is None:
        return render("select", stages=stages, final=final, source=source)
    # With a LATERAL for each stage, PostgreSQL would cache each one, keyed on every mention of an
    # input. That is slow, and fails from 1,665 mentions.
    subquery = render("select", stages=stages[:-1], final=stages[-1], source=None) if stages else ""
    return render("lateral", subquery=subquery.rstrip(), name=lateral, final=final, source=source)


def bare_expression(plan: Plan, options: SqlOptions) -> str:
    draft, dialect, [result] = plan.draft, options.dialect, plan.results
    uses = draft.prune([result])
    size = draft.expanded_size([result], len)
    if dialect.binder is None or _is_worth_inlining(draft, result, size):
        limits.check_inlined_size(dialect, size)
        expression = _finished(dialect, _inlined(draft, result, size))
        if not limits.nests_too_deeply(dialect, expression):
            limits.check_selects(options, [[expression]])
            return f"({expression})"
    [result] = draft.keep_stages_apart([result])
    is_lambda = dialect.binder == "lambda"
    if is_lambda:
        stages = [_select(draft, stage, [], uses) for stage in draft.stages]
    else:
        stages = _chained(draft, [result], [], uses)
    limits.check_selects(options, [[c.expression for c in stage.columns] for stage in stages])
    templates = Templates(options.templates)
    final = Select([SelectItem(_finished(dialect, result))])
    template = "lambda" if is_lambda else "select"
    return f"({templates.render(template, stages=stages, final=final, source=None).rstrip()})"


def repetition_notes(plan: Plan, expression: str) -> list[str]:
    """Warn of a bare expression that is mostly copies, since the engine computes each one."""
    times = len(expression) // _size_once(plan.draft, plan.results[0])
    if len(expression) <= _MAX_REPEATED_BYTES or times < _NOTED_REPETITIONS:
        return []
    return [
        f"A bare expression for {plan.draft.dialect.title} cannot name a value, so this one is "
        f"{times:,} times as long as a SELECT, and slower. Name the table with table= (--table)."
    ]


def _chained(
    draft: Draft, results: Sequence[str], kept: list[SelectItem], uses: Counter[str]
) -> list[Select]:
    """Chain the stages: each reads the one before, and passes on what later ones need."""
    needed = dict.fromkeys(name for result in results for name in references(result))
    selects = []
    for stage in reversed(draft.stages):
        needed = {name: None for name in needed if name not in stage.values}
        selects.append(_select(draft, stage, kept + [SelectItem(name) for name in needed], uses))
        for text in stage.values.values():
            needed.update(dict.fromkeys(references(text)))
    return selects[::-1]


def _select(draft: Draft, stage: Stage, passed_on: list[SelectItem], uses: Counter[str]) -> Select:
    dialect = draft.dialect
    repeats = sum(uses[name] - 1 for name in stage.values)
    # A fence in a WITH list also blocks a view's WHERE from reaching the table, so use it
    # sparingly.
    allowed = _MAX_REPEATED_READS if stage.kind.is_cheap and not dialect.joins_laterally else 0
    is_fenced = stage.kind.is_partial_sum or repeats > allowed
    computed = [SelectItem(_finished(dialect, text), name) for name, text in stage.values.items()]
    return Select(passed_on + computed, stage.name, stage.kind.comment, dialect.fence * is_fenced)


def _finished(dialect: Dialect, expression: str, spell: Callable[[str], str] = str) -> str:
    text = resolve(expression, spell)
    return dialect.long_expression.format(text) if len(text) > _LONG_EXPRESSION else text


def _is_worth_inlining(draft: Draft, result: str, size: int) -> bool:
    has_long_sum = any(stage.kind.is_partial_sum for stage in draft.stages)
    allowed = max(_MAX_REPEATED_BYTES, _MAX_REPETITIONS * _size_once(draft, result))
    return size <= allowed and not has_long_sum


def _size_once(draft: Draft, result: str) -> int:
    """The size of the result and its values, with each written once."""
    return len(result) + sum(len(text) for stage in draft.stages for text in stage.values.values())


def _inlined(draft: Draft, result: str, size: int) -> str:
    long_value = draft.dialect.long_value if size > _MAX_PLAIN_BYTES else "({})"
    texts: dict[str, str] = {}
    for stage in draft.stages:
        for name, text in stage.values.items():
            inlined = resolve(text, texts.__getitem__)
            pattern = long_value if len(inlined) > _LONG_VALUE else "({})"
            texts[name] = inlined if stage.kind.is_cheap else pattern.format(inlined)
    return resolve(result, texts.__getitem__)
