"""`eval` and `query`, whose text is Python but for its logic and its quoted names."""

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from treeport.importers.tracing.calls import Result, handles
from treeport.importers.tracing.columns import Columns
from treeport.importers.tracing.standins import StandIn, invoke, unwrap, wrap
from treeport.importers.tracing.symbolic.refusals import CannotTraceError, traced_frame

_FUNCTIONS = {name: getattr(np, name) for name in ("log", "log1p", "log10", "exp", "sqrt", "abs")}
_TOKENS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|@\w+|[&|]""")
_LOGIC: dict[type, Callable[[Any, Any], Any]] = {ast.And: operator.and_, ast.Or: operator.or_}


def _variables(text: str) -> dict[str, Any]:
    """The caller's variables that the text names, as in `@limit`."""
    frame, names = traced_frame(), [own[1:] for own in _TOKENS.findall(text) if own[0] == "@"]
    scope = ChainMap(frame.f_locals, frame.f_globals) if frame else {}
    return {name: scope[name] for name in names}


@handles("eval", direct=True)
def _eval(own: Columns, expr: str, **options: Any) -> Any:
    # pandas would look for the variables in treeport's own frame.
    options = {"local_dict": _variables(expr), **options}
    return invoke("eval with variables", pd.DataFrame.eval, (own, expr), options)


@handles("eval with variables")
def _eval_lines(result: Result, own: Columns, expr: str, local_dict: Any) -> Any:
    frame, value = StandIn(own.copy()), None
    for line in filter(None, map(str.strip, expr.splitlines())):
        label, value = _statement(line, frame, wrap(local_dict))
        if label is not None:
            frame[label], value = value, frame
    return unwrap(value)


@handles("query", direct=True)
def _query(own: Columns, expr: str, **_: Any) -> Any:
    return StandIn(own)[_statement(expr.strip(), StandIn(own), _variables(expr))[1]]


def _statement(text: str, frame: StandIn, variables: Any) -> tuple[str | None, Any]:
    """The column that a line assigns to, if any, and its value."""
    quoted: dict[str, str] = {}

    def as_python(match: re.Match[str]) -> str:
        if match[0].startswith("`"):
            quoted[name := f"_quoted_{len(quoted)}"] = match[0][1:-1]
            return name
        if match[0].startswith("@"):
            return f"_variable_{match[0][1:]}"
        # pandas gives these the precedence of the words.
        return {"&": " and ", "|": " or "}.get(match[0], match[0])

    try:
        [statement] = ast.parse(_TOKENS.sub(as_python, text)).body
    except (SyntaxError, ValueError):
        statement = ast.Pass()
    if not isinstance(statement, ast.Assign | ast.Expr):
        raise CannotTraceError("its text is more than arithmetic and tests on columns")
    columns = dict(frame.items()) | {
        name: frame[label] for name, label in quoted.items() if label in frame
    }
    columns |= {f"_variable_{name}": value for name, value in variables.items()}
    value = _value(statement.value, columns)
    if isinstance(statement, ast.Expr):
        return None, value
    target = ast.unparse(statement.targets[0])
    return quoted.get(target, target), value


def _value(node: ast.expr, columns: dict[str, Any]) -> Any:
    """Evaluate as pandas does, where `and`, `or`, `not`, `in` and `a < b < c` act on each row."""
    if isinstance(node, ast.BoolOp):
        return reduce(_LOGIC[type(node.op)], (_value(part, columns) for part in node.values))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        return ~_value(node.operand, columns)
    if isinstance(node, ast.Compare) and len(node.ops) > 1:
        pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
        return _value(
            ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for (a, b), op in pairs]), columns
        )
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        is_in = _value(node.left, columns).isin(_value(node.comparators[0], columns))
        return is_in if isinstance(node.ops[0], ast.In) else ~is_in
    code = compile(ast.fix_missing_locations(ast.Expression(node)), "eval", "eval")
    return eval(code, {"__builtins__": {}, **_FUNCTIONS}, columns)
