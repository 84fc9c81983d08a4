"""What a rule says: an answer, or a score to add to those of other trees."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport.arrays import Ints
from treeport.exporters.rules.phrasing import Phrasing
from treeport.ir import Link, LinkKind, Target, Tree
from treeport.rules.rule import answers_directly, is_ordered, node_scores
from treeport.rules.thresholds import number_text, round_to_digits


class RuleOutcome(NamedTuple):
    words: str
    values: tuple[float, ...]
    """The probabilities or predicted values of an answer; else the scores that the tree feeds."""
    classes: tuple[int, ...] = ()
    """For an answer of a classifier: the class index for each target."""


class Outcomes:
    def __init__(
        self, phrasing: Phrasing, *, exact: bool, short_scores: bool, is_member: bool
    ) -> None:
        """A member of a program gives scores, even if it is one tree. Its targets name them."""
        self._phrasing, self._model, self._say = phrasing, phrasing.model, phrasing.wording
        self.are_answers = answers_directly(self._model) and not is_member
        self._is_member = is_member
        rounds = not self._model.is_classifier if self.are_answers else short_scores
        self.are_rounded = rounds and not exact

    def of(self, tree: Tree, leaves: Ints) -> list[RuleOutcome]:
        if not self.are_answers:
            return [self._score(tree, leaf) for leaf in leaves.tolist()]
        model = self._model
        scores = node_scores(model, tree, leaves)
        outputs = model.linked(scores).tolist()
        if not model.is_classifier:
            return [self._value(row) for row in outputs]
        pairs = zip(model.targets, model.score_slices, strict=True)
        chosen = np.column_stack([target.class_indices(scores[:, span]) for target, span in pairs])
        return [self._label(*pair) for pair in zip(outputs, chosen.tolist(), strict=True)]

    def _value(self, outputs: list[float]) -> RuleOutcome:
        shown = tuple(map(round_to_digits, outputs) if self.are_rounded else outputs)
        pairs = zip(self._model.targets, shown, strict=True)
        words = [self._phrasing.with_unit(t.name, number_text(value)) for t, value in pairs]
        return RuleOutcome(self._by_target(words), shown)

    def _label(self, outputs: list[float], chosen: list[int]) -> RuleOutcome:
        words = [labels[k] for labels, k in zip(self.labels, chosen, strict=True)]
        return RuleOutcome(self._by_target(words), tuple(outputs), tuple(chosen))

    def _by_target(self, words: list[str]) -> str:
        if len(words) == 1:
            return words[0]
        name = self._phrasing.target_name
        named = (self._say("named", name=name(k), value=value) for k, value in enumerate(words))
        return self._say.listed(named)

    def _score(self, tree: Tree, leaf: int) -> RuleOutcome:
        values, names = tuple(tree.value[leaf].tolist()), self.score_names[tree.scores]
        if tree.linear and (terms := tree.linear.terms(leaf)):
            parts = [self._signed(tree.linear.intercept[leaf])]
            parts += [f"{self._signed(factor)} × {self._phrasing.name(k)}" for k, factor in terms]
            slots = {"name": names[0], "terms": " ".join(parts), "signed": self._signed(values[0])}
            return RuleOutcome(self._say("linear", **slots), values)
        amounts = [pair for pair in zip(names, values, strict=True) if pair[1]] or [(names[0], 0.0)]
        return RuleOutcome(self._amounts(amounts), values)

    def _amounts(self, pairs: list[tuple[str, float]]) -> str:
        say = self._say
        return say.listed(say("amount", name=n, signed=self._signed(v)) for n, v in pairs)

    def _signed(self, score: float) -> str:
        return _signed(round_to_digits(score) if self.are_rounded else score)

    @cached_property
    def labels(self) -> list[list[str]]:
        return [list(map(self._phrasing.text, t.classes or ())) for t in self._model.targets]

    @cached_property
    def score_names(self) -> list[str]:
        """A name per score: its class's label, if the labels are distinctive enough."""
        count, (first, *others) = self._model.score_count, self._model.targets
        if self._is_member:
            return list(map(self._phrasing.target_name, range(count)))
        if count == 1:
            return [self._say("score")]
        if not others and isinstance((first.classes or (0,))[0], str):
            return self.labels[0]
        if not others:
            return [self._say("nth_score", number=label) for label in self.labels[0]]
        return [self._say("nth_score", number=number) for number in range(1, count + 1)]

    def aggregation(self) -> str:
        """A sentence on how the trees' scores are put together."""
        model, say = self._model, self._say
        start = self._amounts(list(zip(self.score_names, model.base_scores, strict=True)))
        if is_ordered(model):
            return say("first_match", names=say.listed(self.score_names))
        if model.tree_weights:
            return say("median", name=self.score_names[0])
        if model.divisor != 1:
            return say("average", amounts=start, divisor=number_text(model.divisor))
        return say("sum", amounts=start)

    def arithmetic(self) -> Iterator[str]:
        """Sentences on how scores become an answer."""
        model, say = self._model, self._say
        yield self.aggregation()
        for position, target in enumerate(model.targets):
            yield from self._decision(position, target)
        if model.sorts_outputs:
            yield say("sorted")
        for kind in dict.fromkeys(target.link.kind for target in model.targets):
            if f"about_{kind}" in say.phrases:
                yield say(f"about_{kind}")

    def _decision(self, position: int, target: Target) -> Iterator[str]:
        say, labels = self._say, self.labels[position]
        names = self.score_names[self._model.score_slices[position]]
        slots = {
            "target": self._phrasing.target_name(position),
            "formula": _formula(target.link),
            "scores": say.listed(names),
        }
        if not labels:
            yield say("value_link", **slots)
            return
        if target.is_single_score_binary:
            yield say("binary_link", first=labels[0], second=labels[1], **slots)
        else:
            yield say("class_link", classes=say.listed(labels), **slots)
        if cut := target.cut:
            yield say(
                "cut_from" if cut.inclusive else "cut_above",
                winner=labels[cut.winner],
                loser=labels[1 - cut.winner],
                name=names[target.cut_score],
                number=number_text(cut.value),
            )
        else:
            yield say("highest")


def _signed(number: float) -> str:
    return ("" if number < 0 else "+") + number_text(number)


def _formula(link: Link) -> str:
    formula = "z" if link.scale == 1 else f"{number_text(link.scale)} × z"
    if link.kind is not LinkKind.IDENTITY or link.factor != 1:
        formula = f"{'' if link.kind is LinkKind.IDENTITY else link.kind}({formula})"
    if link.factor != 1:
        formula = f"{number_text(link.factor)} × {formula}"
    return f"{formula} {_signed(link.offset)}" if link.offset else formula
