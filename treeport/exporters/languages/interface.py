"""What callers of an export see: its features, its classes and its outputs.

An export computes a row's results in one order: the probabilities or values, each target's class,
the extra numbers, then the extra texts. A class is a position in `classes`, and a text in `texts`.
"""

from collections.abc import Sequence
from typing import NamedTuple

from treeport.exporters.languages.record import Language
from treeport.ir import Call, Const, Expr, Feature, Let, Output, Program, Ref, Role, Scorer, Value
from treeport.names import UniqueNames


class Labels(NamedTuple):
    kind: str
    """A key of `Language.label_types`."""
    values: list[Value]


def class_labels(model: Scorer) -> Labels:
    """Every target's classes end to end. They become text if no other one type holds them all."""
    labels = [label for target in model.targets for label in target.classes or ()]
    kinds = set(map(type, labels))
    if kinds == {bool}:
        return Labels("boolean", labels)
    if labels and kinds <= {int, float}:
        largest = max((abs(label) for label in labels if isinstance(label, int)), default=0)
        if largest <= 2**53 and float in kinds:
            return Labels("float", list(map(float, labels)))
        if largest <= 2**53:
            return Labels("int" if largest < 2**31 else "long", labels)
    return Labels("text", list(map(str, labels)))


def field_names(language: Language, features: Sequence[Feature]) -> list[str]:
    """The field names, for a language in which a row is a struct."""
    names = UniqueNames(language.keywords.split())
    return [names.take(language.identifier(feature.name)) for feature in features]


class Interface:
    def __init__(self, program: Program, language: Language) -> None:
        self.categories = {
            f.name: [c if isinstance(c, str) else c + 0.0 for c in f.categories or ()]
            for f in program.features
            if f.is_named
        }
        """Booleans and integers are looked up as doubles, among which there is no -0."""
        self.fields = field_names(language, program.features)
        self.label_kind, self.classes = class_labels(program)
        self.label_type = language.label_types[self.label_kind]
        self.texts: list[str] = []
        self._starts: dict[tuple[Value, ...], int] = {}

        predictions = program.outputs_in(Role.PREDICTION) if program.is_classifier else []
        self.extras = program.outputs_in(Role.EXTRA)
        numbers = [output for output in self.extras if output.labels is None]
        texts = [output for output in self.extras if output.labels is not None]
        self.may_lack_label = not all(_always_has_label(program, o) for o in predictions)
        self.basic_count = program.output_count + len(predictions)
        """How many results there are before the extra ones."""
        self.first_text = self.basic_count + len(numbers)
        spans = program.output_slices
        self.results: list[Expr] = [
            *(output.value for output in program.numeric_outputs),
            *(_shifted(o.value, span.start) for o, span in zip(predictions, spans, strict=False)),
            *(output.value for output in numbers),
            *map(self._text_position, texts),
        ]
        name_of = {output: name for name, output in program.named_outputs.items()}
        ordered = [*program.numeric_outputs, *predictions, *numbers, *texts]
        self.result_names = [name_of[output] for output in ordered]
        lists: list[Sequence[Value]] = [program.feature_names, self.classes, self.texts]
        lists += [self.result_names, *self.categories.values()]
        self.listed = [value for values in lists for value in values]
        """Every name, label and category that the file holds."""

    def _text_position(self, output: Output) -> Expr:
        labels = output.labels or ()
        if labels not in self._starts:
            self._starts[labels] = len(self.texts)
            self.texts += map(str, labels)
        return _shifted(output.value, self._starts[labels])


def _shifted(position: Expr, start: int) -> Expr:
    return position + start if start else position


def _always_has_label(program: Program, output: Output) -> bool:
    """Whether the output only chooses among constants that are valid positions of labels."""
    bound = {step.name: step.value for step in program.steps if isinstance(step, Let)}
    pending = [output.value]
    while pending:
        node = pending.pop()
        if isinstance(node, Ref) and node.name in bound:
            pending.append(bound[node.name])
            bound[node.name] = Const(0.0)
        elif isinstance(node, Call) and node.op == "where":
            pending += node.operands[1:]
        elif not (isinstance(node, Const) and node.value in range(len(output.labels or ()))):
            return False
    return True
