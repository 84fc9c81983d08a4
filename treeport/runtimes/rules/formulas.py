"""Parse the sentences that define computed columns and work out the answer."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial, reduce

from treeport.exporters.rules.formulas import TEST_PHRASES
from treeport.exporters.rules.wording import QUOTED, unquote
from treeport.ir import Call, Const, Expr, Feature, Ref, Value
from treeport.ir.expressions import call, equal, is_missing, item, where
from treeport.ir.ops import OPS
from treeport.runtimes.rules.grammar import NUMBER, Grammar, category, unquoted
from treeport.runtimes.rules.printed import Code

_SIGNS = ({"+": "add", "-": "sub"}, {"×": "mul", "/": "div"})
"""From the loosest to the tightest."""
_NAME = re.compile(rf"{QUOTED}|\w+")
_CALL = re.compile(r"(\w*)\(\0*\)")


class FormulaParser:
    """Each method splits at the lowest-precedence operator, then parses the operands."""

    def __init__(
        self,
        grammar: Grammar,
        inputs: Mapping[str, Feature],
        column: Callable[[str], str],
        codes: Mapping[str, str],
    ) -> None:
        """`column` undoes a display name. `codes` has the printed codes of each `code(column)`."""
        self._grammar, self._say = grammar, grammar.wording
        self._inputs, self._column, self._codes = inputs, column, codes

    def label(self, text: str, labels: list[str]) -> Expr:
        """A position in `labels`, to which each label is added as it is met."""

        def position(label: str) -> float:
            if label == self._say("gap"):
                return math.nan
            labels.extend([label] * (label not in labels))
            return labels.index(label)

        if _is_bracketed(text):
            return self.label(text[1:-1], labels)
        if slots := self._match("choice", text):
            yes, no = (self.label(slots[key], labels) for key in ("yes", "no"))
            return where(self.parse(slots["condition"]), yes, no)
        if slots := self._match("highest_of", text):
            scores = list(self._items("value_for", slots["scores"]))
            highest = call("argmax", *(self.parse(score["value"]) for score in scores))
            return item(highest, [position(score["name"]) for score in scores])
        if slots := self._match("by_number", text):
            table = list(map(position, self.numbered(slots["values"])))
            return item(self.parse(slots["formula"]), table)
        return Const(position(text))

    def numbered(self, text: str) -> list[str]:
        """The values that 0, 1, 2... stand for."""
        value_of = {int(pair["number"]): pair["value"] for pair in self._items("numbered", text)}
        return [value_of[number] for number in range(len(value_of))]

    def parse(self, text: str) -> Expr:
        if slots := self._match("choice", text):
            return where(*(self.parse(slots[key]) for key in ("condition", "yes", "no")))
        if slots := self._match("unless", text):
            return where(self.parse(slots["condition"]), math.nan, self.parse(slots["formula"]))
        if slots := self._match("by_category", text):
            pairs = list(self._items("value_for", slots["values"]))
            code = self._code(slots["name"], [pair["name"] for pair in pairs])
            return item(
                code + 1, [self._number(x) for x in (slots["other"], *(p["value"] for p in pairs))]
            )
        for op in ("or", "and"):
            if (parts := _split(text, re.escape(f" {self._say(op)} ")))[1:]:
                return reduce(partial(call, op), map(self.parse, parts[::2]))
        if slots := self._match("negation", text):
            return ~self.parse(slots["condition"])
        return self._test(text) or self._arithmetic(text)

    def _test(self, text: str) -> Expr | None:
        for op, key in {"is_missing": "missing", **TEST_PHRASES}.items():
            if (slots := self._match(key, text)) is None:
                continue
            left = slots.pop("name")
            feature = self._inputs.get(self._column(left)) if _NAME.fullmatch(left) else None
            if feature and feature.is_named:
                code = self._code(left, list(slots.values()))
                return equal(code, 0) if op == "eq" else is_missing(code)
            return call(op, *map(self._arithmetic, (left, *slots.values())))
        return None

    def _arithmetic(self, text: str) -> Expr:
        for signs in _SIGNS:
            first, *rest = _split(text, f" [{re.escape(''.join(signs))}] ")
            if rest:
                result = self._arithmetic(first)
                for sign, operand in zip(rest[::2], rest[1::2], strict=True):
                    result = call(signs[sign.strip()], result, self._arithmetic(operand))
                return result
        if re.fullmatch(NUMBER, text) or text == self._say("gap"):
            return Const(self._number(text))
        if text.startswith("-"):
            return -self._arithmetic(text[1:])
        if _NAME.fullmatch(text):
            return Ref(self._column(text))
        if found := _CALL.fullmatch(_masked(text)):
            return self._call(found[1], text[found.end(1) + 1 : -1])
        raise ValueError(f'"{text}" is not a formula')

    def _call(self, op: str, inside: str) -> Expr:
        if not op:
            return self.parse(inside)
        if op == "code":
            return self._code(inside, self.numbered(self._codes.get(self._column(inside), "")))
        arguments = _split(inside, ", ")[::2]
        count = len(arguments) - (OPS[op].table_count if op in OPS else 0)
        lists = (text.strip("[]").split(", ") for text in arguments[count:])
        tables = [list(map(self._number, entries)) for entries in lists]
        return checked(call(op, *map(self.parse, arguments[:count]), tables=tables))

    def _number(self, text: str) -> float:
        return math.nan if text == self._say("gap") else float(text)

    def _code(self, name: str, texts: list[str]) -> Code:
        feature = self._inputs[self._column(name)]
        values: tuple[Value, ...] = tuple(category(unquote(t), feature.is_text) for t in texts)
        return Code(feature.name, values)

    def _match(self, key: str, text: str) -> dict[str, str] | None:
        return self._grammar.match_outside(key, text, _masked(text))

    def _items(self, key: str, text: str) -> Iterator[dict[str, str]]:
        for part in _split(text, re.escape(self._say("comma")))[::2] if text else ():
            if (slots := self._match(key, part)) is None:
                raise ValueError(f'"{part}" is not worded as expected')
            yield slots


def checked(node: Call) -> Call:
    op, count = OPS.get(node.op), len(node.operands)
    if op is None:
        raise ValueError(f'"{node.op}" is not a function that treeport knows')
    has_operands = count > 0 if op.operands == "*" else count == len(op.operands)
    if not (
        has_operands and len(node.tables) == op.table_count and op.accepts(count, *node.tables)
    ):
        raise ValueError(f'"{node.op}" is given the wrong values')
    return node


@lru_cache(maxsize=1)  # Each way to parse a text asks for this in turn.
def _masked(text: str) -> str:
    """The text with NUL for each character inside quotation marks or brackets."""
    pieces, depth = [], 0
    for piece in re.split(r"([][()])", unquoted(text)):
        depth -= piece in (")", "]")
        pieces.append("\0" * len(piece) if depth else piece)
        depth += piece in ("(", "[")
    return "".join(pieces)


def _is_bracketed(text: str) -> bool:
    return bool((found := _CALL.fullmatch(_masked(text))) and not found[1])


def _split(text: str, separator: str) -> list[str]:
    """The parts outside brackets, with each separator between them."""
    ends = [0, *(end for found in re.finditer(separator, _masked(text)) for end in found.span())]
    return [text[start:stop] for start, stop in zip(ends, [*ends[1:], len(text)], strict=True)]
