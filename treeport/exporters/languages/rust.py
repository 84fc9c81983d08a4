"""Rust 1.70 and later."""

import re
from collections.abc import Iterable, Sequence

from treeport.exporters.expressions import Spelling
from treeport.exporters.languages.record import OPERATORS, Language, functions, helper, helpers
from treeport.ir import Value

# rustfmt wraps a line of over 100 characters, and a call whose arguments take over 60.
_MAY_BE_WRAPPED = re.compile(r".{93}|\(.{59,}\)|[^\x00-\x7f]")


def _needs_wrapping(lines: Iterable[str]) -> bool:
    code = (line for line in lines if not line.lstrip().startswith("//"))
    return any(map(_MAY_BE_WRAPPED.search, code))


def _with_codes(categories: Sequence[Value]) -> list[tuple[Value, int]]:
    """Sorted for a binary search. Python orders texts as Rust orders their UTF-8."""
    return sorted((category, code) for code, category in enumerate(categories))


RUST = Language(
    name="rust",
    title="Rust",
    suffix=".rs",
    keywords="""abstract as async await become box break const continue crate do dyn else enum
        extern false final fn for gen if impl in let loop macro match mod move mut override priv
        pub ref return self static struct super trait true try type typeof unsafe unsized use
        virtual where while yield baz foo quux""",
    spellings={
        **OPERATORS,
        **helpers(),
        **functions("f64::{}", "abs floor ceil trunc sqrt exp sin cos atan tanh"),
        "log": Spelling("f64::ln({0})"),
        "log1p": Spelling("f64::ln_1p({0})"),
        "expm1": Spelling("f64::exp_m1({0})"),
        "is_missing": Spelling("f64::is_nan({0})"),
        "round32": helper("round32"),
        "where": helper("choose", "{all}"),
        # Rust's own max and min ignore NaN.
        "max": helper("maximum", "{all}"),
        "min": helper("minimum", "{all}"),
    },
    nan="f64::NAN",
    infinity="f64::INFINITY",
    escape=lambda character: f"\\u{{{ord(character):x}}}",
    label_types={
        "text": "&'static str",
        "boolean": "bool",
        "int": "i32",
        "long": "i64",
        "float": "f64",
    },
    is_snake_case=True,
    declare_number="let {} = {};",
    declare_boolean="let {} = {};",
    declare_total="let mut {} = {};",
    discard="let _ = {};",
    arms=("if {} {{", "}} else if {} {{", "}} else {{"),
    position="{}",
    table_names=("TABLE_{}", "&data().tables[{}]"),
    filters={"needs_wrapping": _needs_wrapping, "with_codes": _with_codes},
)
