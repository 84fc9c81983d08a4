"""Paths and contributions in words."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treeport.arrays import Floats
from treeport.exporters.rendering import Renderer
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.wording import load_wording
from treeport.files import PathLike
from treeport.ir import Forest, Rows, Value
from treeport.rules.explain.contributions import Contributions
from treeport.rules.explain.paths import Path
from treeport.rules.thresholds import Thresholds

_MOST_FOR, _MOST_AGAINST, _MOST_LISTED = 3, 1, 10
# A reason this small beside the largest is not worth a place in the sentence.
_NEGLIGIBLE = 0.05


def _number(value: float, sign: str = "") -> str:
    """Four significant digits, but a whole number before an exponent."""
    return f"{value:{sign}.0f}" if 1e4 <= abs(value) < 1e15 else f"{value + 0.0:{sign}.4g}"


_RENDERER = Renderer({"number": _number, "signed": lambda value: _number(value, "+")})


class Reason(NamedTuple):
    fact: str
    amount: float


@dataclass(frozen=True)
class Outcome:
    """What the templates know about one target of one row."""

    name: str | None
    label: str | None
    """None for regression."""
    output: float
    """The value, or the probability of the label."""
    usual: float | None = None
    """The output that the baseline gives. None, with all that follows, without contributions."""
    scored_class: str | None = None
    """The class that the raw score speaks for."""
    baseline: float = 0.0
    score: float = 0.0
    reasons: tuple[Reason, ...] = ()
    """The largest contributions, largest first."""
    others: float | None = None
    """The sum of the rest, if there are more."""
    supporting: tuple[Reason, ...] = ()
    opposing: tuple[Reason, ...] = ()


class Account(NamedTuple):
    """What the templates know about one row."""

    outcomes: list[Outcome]
    path: list[str] | None
    tree: int
    """The number, from 1, of the tree or rule whose path that is."""


class Narrator:
    def __init__(
        self, model: Forest, rows: Rows, language: str, templates: PathLike | None = None
    ) -> None:
        self._model, self._rows = model, rows
        self._language, self._templates = language, templates
        self._wording = load_wording(language, templates)
        self._phrasing = Phrasing(model, self._wording, Thresholds())

    def accounts(self, paths: list[Path] | None, shares: Contributions | None) -> list[Account]:
        model, scores = self._model, self._model.raw_scores(self._rows)
        values = list(zip(*self._rows.values(model.features), strict=True))
        by_target = [self._outcomes(k, scores, values, shares) for k in range(len(model.targets))]
        by_row = [list(outcomes) for outcomes in zip(*by_target, strict=True)]
        if paths is None:
            return [Account(outcomes, None, 0) for outcomes in by_row]
        thresholds = Thresholds.short(model, self._rows, to_decimals=False)
        phrasing = Phrasing(model, self._wording, thresholds)
        return [
            Account(outcomes, phrasing.conditions(path.region), path.tree + 1)
            for outcomes, path in zip(by_row, paths, strict=True)
        ]

    def sentences(self, accounts: list[Account]) -> list[str]:
        """One line for each row."""
        return self._render(accounts, in_full=False, background=None).split("\n")[:-1]

    def in_full(self, account: Account, shares: Contributions | None) -> str:
        background = shares.background if shares else None
        return self._render([account], in_full=True, background=background).rstrip("\n")

    def _render(self, accounts: list[Account], **context: object) -> str:
        name = f"explain/{self._language}.txt.j2"
        note = reworded(self._wording, self._model.origin.note)
        return _RENDERER.render(
            name, self._templates, model=self._model, note=note, accounts=accounts, **context
        )

    def _outcomes(
        self,
        position: int,
        scores: Floats,
        values: list[tuple[Value | None, ...]],
        shares: Contributions | None,
    ) -> list[Outcome]:
        model, target = self._model, self._model.targets[position]
        is_named = target.name or len(model.targets) > 1
        name = self._phrasing.target_name(position) if is_named else None
        labels = [self._wording.text(label) for label in target.classes or ()]
        first_score, first_output = (
            spans[position].start for spans in (model.score_slices, model.output_slices)
        )
        picked = np.zeros(len(scores), int)
        if labels:
            picked += target.class_indices(scores[:, model.score_slices[position]])
        unsorted = replace(model, sorts_outputs=False) if model.sorts_outputs else model
        outputs = unsorted.linked(scores)
        usual = None if shares is None else unsorted.linked(shares.baseline[None])[0]
        outcomes = []
        for row, index in enumerate(picked.tolist()):
            output = first_output + index
            score = first_score + min(index, target.score_count - 1)
            if model.sorts_outputs:
                score = output = int(np.argsort(outputs[row], kind="stable")[position])
            outcome = Outcome(name, labels[index] if labels else None, outputs[row, output])
            if shares is not None and usual is not None:
                is_single = target.is_single_score_binary
                outcome = replace(
                    outcome,
                    usual=usual[output],
                    scored_class=labels[1] if is_single else outcome.label,
                    baseline=shares.baseline[score],
                    score=scores[row, score],
                )
                # Which way the score had to move for this answer.
                rises = index == 1 or not is_single if labels else outcome.score >= outcome.baseline
                amounts = shares.values[row, :, score]
                outcome = self._with_reasons(outcome, amounts, values[row], rises=rises)
            outcomes.append(outcome)
        return outcomes

    def _with_reasons(
        self, outcome: Outcome, amounts: Floats, values: tuple[Value | None, ...], *, rises: bool
    ) -> Outcome:
        order = np.argsort(-np.abs(amounts), kind="stable")[: np.count_nonzero(amounts)]
        listed, rest = order[:_MOST_LISTED].tolist(), order[_MOST_LISTED:]
        reasons = tuple(Reason(self._fact(k, values[k]), amounts[k]) for k in listed)
        notable = [r for r in reasons if abs(r.amount) > _NEGLIGIBLE * abs(reasons[0].amount)]
        return replace(
            outcome,
            reasons=reasons,
            others=amounts[rest].sum() if len(rest) else None,
            supporting=tuple(r for r in notable if (r.amount > 0) == rises)[:_MOST_FOR],
            opposing=tuple(r for r in notable if (r.amount > 0) != rises)[:_MOST_AGAINST],
        )

    def _fact(self, column: int, value: Value | None) -> str:
        name = self._phrasing.name(column)
        if value is None:
            return self._wording("missing", name=name)
        if isinstance(value, float) and not value.is_integer():
            value = float(f"{value:.6g}")
        return self._wording("equal", name=name, value=self._wording.text(value))
