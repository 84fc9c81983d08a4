"""Describe a prediction's path and contributions in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.errors import UnsupportedError
from treeport.exporters.rendering import Renderer
from treeport.exporters.rules.phrasing import Naming, Phrasing
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.wording import load_wording
from treeport.files import PathLike
from treeport.ir import Answers, Forest, Program, Rows, Scorer, Value, as_program
from treeport.ir.scorer import slices
from treeport.rules.explain import Contributions, forest_with_path, outputs_at, paths
from treeport.rules.programs import Outline
from treeport.rules.thresholds import Thresholds

_MAX_SUPPORTING, _MAX_OPPOSING, _MAX_LISTED = 3, 1, 10
# A reason smaller than this share of the largest is left out of the sentence.
_NEGLIGIBLE = 0.05
_ROUNDING = 1e-12


def _number(value: float, sign: str = "") -> str:
    """Four significant digits, but a whole number before an exponent."""
    return f"{value:{sign}.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:{sign}.4g}"


_RENDERER = Renderer({"number": _number, "signed": lambda value: _number(value, "+")})


class Reason(NamedTuple):
    fact: str
    amount: float


@dataclass(frozen=True)
class ExplainedTarget:
    """What the templates know about one target of one row."""

    name: str | None
    label: str | None
    """None for regression."""
    output: float
    """The value, or the probability of the label."""
    usual: float | None = None
    """The output at the baseline, or NaN if the raw scores alone do not determine it.

    Without contributions this is None, and the fields from here to `sought` are unused.
    """
    scored_class: str | None = None
    """The class that the raw score belongs to."""
    baseline: float = 0.0
    score: float = 0.0
    reasons: tuple[Reason, ...] = ()
    """The largest contributions, largest first."""
    others: float | None = None
    """The sum of the rest, if there are more."""
    supporting: tuple[Reason, ...] = ()
    opposing: tuple[Reason, ...] = ()
    sought: str | None = None
    """The class that the reasons are for, if that is not the predicted one."""
    sought_output: float = 0.0

    @property
    def has_answer(self) -> bool:
        return not math.isnan(self.output)

    @property
    def has_usual(self) -> bool:
        return self.usual is not None and not math.isnan(self.usual)


class Account(NamedTuple):
    """What the templates know about one row."""

    outcomes: list[ExplainedTarget]
    path: list[str] | None
    tree: int
    """The number, from 1, of the tree or rule whose path that is."""


class Narrator:
    def __init__(
        self,
        model: Scorer,
        language: str,
        templates: PathLike | None = None,
        positive: int | None = None,
    ) -> None:
        """`positive` is the class to give reasons for, whichever is predicted."""
        self._model, self._positive = model, positive
        self._language, self._templates = language, templates
        self._wording = load_wording(language, templates)
        self._naming = Naming(model.targets, model.feature_names, self._wording)
        self._routed = forest_with_path(model)

    def accounts(self, rows: Rows, shares: Contributions | None) -> list[Account]:
        model = self._model
        if isinstance(model, Forest):  # Each output is explained where it was before any sorting.
            model = replace(model, sorts_outputs=False) if model.sorts_outputs else model
        answers, scores = model.answer(rows), model.raw_scores(rows)
        usual = None
        if shares is not None:
            usual = outputs_at(as_program(model), shares.attribution.baseline)
        by_target = [
            self._outcomes(k, answers, scores, usual, shares) for k in range(len(model.targets))
        ]
        by_row = [list(outcomes) for outcomes in zip(*by_target, strict=True)]
        if (forest := self._routed) is None:
            return [Account(outcomes, None, 0) for outcomes in by_row]
        read = Outline(model).rows_of(0, rows) if isinstance(model, Program) else rows
        thresholds = Thresholds.short(forest, read, to_decimals=False)
        phrasing = Phrasing(forest, self._wording, thresholds)
        return [
            Account(outcomes, phrasing.conditions(path.region), path.tree + 1)
            for outcomes, path in zip(by_row, paths(forest, read), strict=True)
        ]

    def sentences(self, accounts: list[Account]) -> list[str]:
        """One line for each row."""
        return self._render(accounts, in_full=False, background=None).split("\n")[:-1]

    def in_full(self, account: Account, shares: Contributions | None) -> str:
        background = shares.attribution.background if shares else None
        return self._render([account], in_full=True, background=background).rstrip("\n")

    def _render(self, accounts: list[Account], **context: object) -> str:
        model = self._model
        return _RENDERER.render(
            f"explain/{self._language}.txt.j2",
            self._templates,
            # Templates ask how the trees are combined, which only a forest can say.
            model=self._routed or max(model.forests, key=lambda f: f.is_additive, default=model),
            note=reworded(self._wording, model.origin.note),
            has_combinations=any(d.credited[1:] for f in model.forests for d in f.derived),
            accounts=accounts,
            **context,
        )

    def _outcomes(
        self,
        position: int,
        answers: Answers,
        scores: Floats,
        usual: Floats | None,
        shares: Contributions | None,
    ) -> list[ExplainedTarget]:
        model, target = self._model, self._model.targets[position]
        is_named = target.name or len(model.targets) > 1
        name = self._naming.target_name(position) if is_named else None
        labels = [self._wording.text(label) for label in target.classes or ()]
        own_scores, first_output = _scores_of(model, position), model.output_slices[position].start
        outputs, picked = np.asarray(answers.outputs), [0] * len(scores)
        if answers.labels:
            index_of = {label: k for k, label in enumerate(target.classes or ())}
            picked = [index_of.get(label, 0) for label in answers.labels[position].tolist()]
        outcomes = []
        for row, predicted in enumerate(picked):
            index = predicted if self._positive is None else self._positive
            score, output = own_scores[min(index, len(own_scores) - 1)], first_output + index
            if isinstance(model, Forest) and model.sorts_outputs:
                score = output = int(np.argsort(outputs[row], kind="stable")[position])
            outcome = ExplainedTarget(name, labels[index] if labels else None, outputs[row, output])
            if index != predicted:
                outcome = ExplainedTarget(
                    name, labels[predicted], outputs[row, first_output + predicted]
                )
                outcome = replace(outcome, sought=labels[index], sought_output=outputs[row, output])
            if np.isnan(outputs[row, output]):
                outcome = ExplainedTarget(name, None, math.nan)
            elif shares is not None and usual is not None:
                is_single = len(labels) == 2 and len(own_scores) == 1
                is_negated = is_single and self._positive == 0
                sign = -1 if is_negated else 1
                is_second = is_single and not is_negated
                outcome = replace(
                    outcome,
                    usual=usual[output],
                    scored_class=labels[1 if is_second else index] if labels else None,
                    baseline=sign * shares.attribution.baseline[score],
                    score=sign * scores[row, score],
                )
                # Which way the score had to move for this answer.
                rises = index == 1 or not is_second if labels else outcome.score >= outcome.baseline
                amounts = sign * shares.values[row, score]
                facts = shares.attribution.names, shares.facts[row]
                outcome = self._with_reasons(outcome, amounts, *facts, rises=rises)
            outcomes.append(outcome)
        return outcomes

    def _with_reasons(
        self,
        outcome: ExplainedTarget,
        amounts: Floats,
        names: Sequence[str],
        values: tuple[Value | None, ...],
        *,
        rises: bool,
    ) -> ExplainedTarget:
        order = np.argsort(-np.abs(amounts), kind="stable")[: np.count_nonzero(amounts)]
        listed, rest = order[:_MAX_LISTED].tolist(), order[_MAX_LISTED:]
        reasons = tuple(Reason(self._fact(names[k], values[k]), amounts[k]) for k in listed)
        notable = [r for r in reasons if abs(r.amount) > _NEGLIGIBLE * abs(reasons[0].amount)]
        # The reasons for that class may all be small compared with the rest.
        if outcome.sought is not None:
            raising = [k for k in order.tolist() if amounts[k] > _ROUNDING * abs(amounts[order[0]])]
            notable = [
                Reason(self._fact(names[k], values[k]), amounts[k])
                for k in raising[:_MAX_SUPPORTING]
            ]
            notable += (reason for reason in reasons if reason.amount < 0)
        return replace(
            outcome,
            reasons=reasons,
            others=amounts[rest].sum() if len(rest) else None,
            supporting=tuple(r for r in notable if (r.amount > 0) == rises)[:_MAX_SUPPORTING],
            opposing=tuple(r for r in notable if (r.amount > 0) != rises)[:_MAX_OPPOSING],
        )

    def _fact(self, column: str, value: Value | None) -> str:
        name = self._naming.shown(column)
        if value is None:
            return self._wording("missing", name=name)
        if isinstance(value, float) and not value.is_integer():
            value = float(f"{value:.6g}")
        return self._wording("equal", name=name, value=self._wording.text(value))


def _scores_of(model: Scorer, position: int) -> range:
    """The raw scores of one target: one for each output, or one alone."""
    if isinstance(model, Forest):
        return range(model.score_count)[model.score_slices[position]]
    count = as_program(model).score_count
    if count == model.output_count:
        return range(count)[model.output_slices[position]]
    sizes = [target.output_count if target.output_count > 2 else 1 for target in model.targets]
    if sum(sizes) != count:
        raise UnsupportedError(
            f"Cannot explain this model ({model.origin}): its targets' raw scores are of "
            "different kinds. Explain the model of each target, or take Model.contributions(X)."
        )
    return range(count)[slices(sizes)[position]]
