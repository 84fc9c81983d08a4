"""JavaScript, as an ES module."""

from treeport.exporters.expressions import Binding, Spelling, infix
from treeport.exporters.languages.record import OPERATORS, Language, functions, helpers

JAVASCRIPT = Language(
    name="javascript",
    title="JavaScript",
    suffix=".mjs",
    keywords="""arguments await break case catch class const continue debugger default delete do
        else enum eval export extends false finally for function if implements import in instanceof
        interface let new null package private protected public return static super switch this
        throw true try typeof undefined var void while with yield""",
    spellings={
        **OPERATORS,
        **helpers(),
        **functions("Math.{}", "abs floor ceil trunc sqrt exp log log1p expm1 sin cos atan tanh"),
        **functions("Math.{}", "max min"),
        "eq": infix("===", Binding.COMPARISON),
        "ne": infix("!==", Binding.COMPARISON),
        "is_missing": Spelling("Number.isNaN({0})"),
        "round32": Spelling("Math.fround({0})"),
    },
    nan="NaN",
    infinity="Infinity",
    # A page may hold the module in a script element, which "</script" would end.
    is_plain=lambda character: character.isprintable() and character != "<",
    label_types={
        "text": "string",
        "boolean": "boolean",
        "int": "number",
        "long": "number",
        "float": "number",
    },
    indent="  ",
    declare_number="const {} = {};",
    declare_boolean="const {} = {};",
    declare_total="let {} = {};",
    read_input="row[{}] ?? NaN",
    mask_bits=32,
)
