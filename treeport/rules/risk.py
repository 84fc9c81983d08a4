"""Each rule's rate of the positive class."""

from dataclasses import dataclass

import numpy as np

from treeport.arrays import Floats, Ints
from treeport.rules.evidence import judges_outcomes
from treeport.rules.findings import SEGMENTS, Findings
from treeport.rules.rule import node_scores

# If the rarer of two classes is below this share, it is taken as the positive class.
UNBALANCED_BELOW = 1 / 3


@dataclass(frozen=True, eq=False)
class Risk:
    """Each array has an entry for each rule, in the order of their ids. NaN is "not known"."""

    positive: int
    true_rates: Floats | None
    predicted_rates: Floats | None
    """The model's own probabilities. Used when the true outcomes are unknown, and for segments."""
    counts: Floats | None
    rows: Floats | None
    """The rows behind each rate, or their weight."""
    is_in_order: bool
    """Whether the rules are segments, already ordered by the model's probability."""

    @property
    def rates(self) -> Floats:
        rates = self.predicted_rates if self.true_rates is None else self.true_rates
        assert rates is not None
        return rates

    @property
    def overall(self) -> float | None:
        """The rate among all rows."""
        return None if self.rows is None else float(self.cases.sum() / self.rows.sum())

    @property
    def cases(self) -> Floats:
        return np.nan_to_num(self.rates) * (1 if self.rows is None else self.rows)

    @property
    def order(self) -> Ints:
        """The rules by descending rate, and at a tie by descending size."""
        if self.is_in_order:
            return np.arange(len(self.rates))
        rows = np.ones(len(self.rates)) if self.rows is None else self.rows
        return np.lexsort((-rows, -np.nan_to_num(self.rates), rows == 0))

    def columns(self) -> dict[str, Floats]:
        """Each rule's figures, keyed by the field names of `Evidence`."""
        lifts = captured = None
        if overall := self.overall:
            order, lifts = self.order, self.rates / overall
            running, captured = self.cases[order].cumsum(), np.empty(len(order))
            captured[order] = running / running[-1]
        columns = {
            "positive_rate": self.true_rates,
            "predicted_rate": self.predicted_rates,
            "positive_count": self.counts,
            "positive_lift": lifts,
            "captured": captured,
        }
        return {key: column for key, column in columns.items() if column is not None}


def risk_of(findings: Findings) -> Risk | None:
    """The risk of the user's positive class, or of the rarer of two unbalanced ones."""
    model, tallies = findings.model, findings.tallies
    if not (model.is_classifier and judges_outcomes(model)):
        return None
    index, are_segments = findings.index, model.origin.estimator == SEGMENTS
    by_class = rows = None
    if tallies is not None:
        rows = index.gather([tally.rows for tally in tallies.by_tree])
        if tallies.class_shares is not None:
            by_class = index.gather([np.asarray(tally.classes) for tally in tallies.by_tree])
    scores = [node_scores(model, tree, np.arange(tree.node_count)) for tree in model.trees]
    predicted = model.linked(index.gather(scores))
    positive = findings.positive
    # Saved segments lose their class, but it is the one whose probability falls.
    if positive is None and are_segments:
        positive = int((predicted[0] - predicted[-1]).argmax())
    if positive is None and by_class is not None:
        positive = rarer_class(by_class.sum(axis=0))
    if positive is None:
        return None
    if by_class is None or tallies is None:
        return Risk(positive, None, predicted[:, positive], None, rows, are_segments)
    known = by_class.sum(axis=1)
    return Risk(
        positive,
        by_class[:, positive] / np.where(known > 0, known, np.nan),
        predicted[:, positive] if are_segments else None,
        None if tallies.is_weighted else by_class[:, positive],
        known,
        are_segments,
    )


def rarer_class(totals: Floats) -> int | None:
    """The rarer of two classes with these row counts, or None if they are balanced."""
    is_unbalanced = len(totals) == 2 and 0 < totals.min() < UNBALANCED_BELOW * totals.sum()
    return int(totals.argmin()) if is_unbalanced else None
