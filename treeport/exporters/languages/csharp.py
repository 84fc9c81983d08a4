"""C# 6 and later."""

import textwrap

import numpy as np

from treeport.exporters.expressions import Spelling
from treeport.exporters.languages.record import OPERATORS, Language, functions, helper, helpers

_WORDS_IN_LINE = 100
# As base64 in UTF-16, this is a third of the 16 MB of strings that one assembly holds.
_MAX_BYTES_IN_STRINGS = 2_000_000

CLASS_NAMES = """ArgumentException Array BinaryReader BitConverter Block Bucket Buffer Categories
    Category Classes Classify Codes CodesOfFeatures Contribute Convert Data Dictionary Encode
    EncodeValue Evaluate FeatureCount Features Forest IReadOnlyDictionary IReadOnlyList Item Label
    Masks Math Median MemoryStream Node OutputCount OutputNames Outputs Predict PredictProba Reader
    Results Round32 Run Score ScoreBatch Sigmoid System Texts TypeCode"""
"""The names that the model's own class cannot have."""


def _words(data: bytes) -> list[str]:
    """Lines of 64-bit constants. They hold data that is too large for strings."""
    words = np.frombuffer(data + bytes(-len(data) % 8), "<u8").tolist()
    starts = range(0, len(words), _WORDS_IN_LINE)
    return [", ".join(map(hex, words[start : start + _WORDS_IN_LINE])) for start in starts]


CSHARP = Language(
    name="csharp",
    title="C#",
    suffix=".cs",
    keywords="""abstract as await base bool break byte case catch char checked class const
        continue decimal default delegate do double else enum event explicit extern false finally
        fixed float for foreach goto if implicit in int interface internal is lock long namespace
        new null object operator out override params private protected public readonly ref return
        sbyte sealed short sizeof stackalloc static string struct switch this throw true try
        typeof uint ulong unchecked unsafe ushort using virtual void volatile while""",
    spellings={
        **OPERATORS,
        **helpers(str.title),
        **functions("Math.{}", "abs floor sqrt exp log sin cos atan tanh max min", str.title),
        "ceil": Spelling("Math.Ceiling({0})"),
        "trunc": Spelling("Math.Truncate({0})"),
        "is_missing": Spelling("double.IsNaN({0})"),
        "round32": helper("Round32"),
    },
    nan="double.NaN",
    infinity="double.PositiveInfinity",
    label_types={
        "text": "string",
        "boolean": "bool",
        "int": "int",
        "long": "long",
        "float": "double",
    },
    declare_number="double {} = {};",
    declare_boolean="bool {} = {};",
    declare_total="double {} = {};",
    arms=("if ({})\n{{", "}}\nelse if ({})\n{{", "}}\nelse\n{{"),
    table_names=("Table{}", "Data.Tables[{}]"),
    filters={
        "words": _words,
        "fits_in_strings": lambda data: len(data) <= _MAX_BYTES_IN_STRINGS,
        "indented": lambda text, depth: textwrap.indent(text, "    " * depth),
    },
)
