"""The report's chart of where the cases of one class are: each rule's rate, and their total."""

from typing import NamedTuple

import numpy as np

from treeport.exporters.rules import figures, palette
from treeport.exporters.rules.document import Document
from treeport.exporters.rules.layout import Bar

_MAX_BARS, _MAX_POINTS = 12, 200


class Chart(NamedTuple):
    heading: str
    colour: str
    bars: list[Bar]
    about_bars: list[str]
    mark: float | None = None
    """Where the rate among all rows is, on the bars' scale."""
    curve: str = ""
    """The points of an SVG line in a square of 100."""
    point: tuple[float, float] | None = None
    """Where the curve is furthest above chance, in percent from the bottom left."""
    finding: str = ""
    """A sentence about that point."""


def risk_chart(document: Document) -> Chart | None:
    if (risk := document.risk) is None:
        return None
    [sheet] = document.sheets
    say, order, colour = sheet.say, risk.order, palette.class_colour(risk.positive)
    order = order if risk.rows is None else order[risk.rows[order] > 0]
    # Among many rules, the highest rates are those of tiny ones, so the bars show the most cases.
    shown = order[np.sort((-risk.cases[order]).argsort(kind="stable")[:_MAX_BARS])]
    longest = float(risk.rates[shown].max()) or 1.0
    bars = [
        Bar(
            say("leaf", id=entry.rule.id),
            round(100 * rate / longest, 1),
            figures.percent(rate),
            colour,
            "" if entry.evidence.rows is None else figures.rows(say, entry.evidence.rows),
        )
        for entry, rate in zip(sheet.entries[shown], risk.rates[shown].tolist(), strict=True)
    ]
    key = "where_predicted" if risk.true_rates is None else "where"
    counts = {"shown": len(shown), "count": figures.count(len(sheet.entries))}
    about = [say("largest_rules_only", **counts)] * (len(shown) < len(order))
    chart = Chart(say(key, outcome=sheet.naming.class_name(risk.positive)), colour, bars, about)
    if risk.rows is None or not (overall := risk.overall):
        return chart
    across, up = (
        np.append(0, amounts[order].cumsum() / amounts.sum()) for amounts in (risk.rows, risk.cases)
    )
    across[-1] = up[-1] = 1
    best = max(int((up - across).argmax()), 1)
    drawn = np.unique([best, *np.linspace(0, len(order), _MAX_POINTS).round().astype(int)])
    shares = {
        "coverage": figures.percent(across[best], 0),
        "captured": figures.percent(up[best], 0),
    }
    key = "capture" if risk.is_in_order else "capture_by_risk"
    return chart._replace(
        about_bars=[*about, say("all_rows_rate", overall=figures.percent(overall))],
        mark=round(min(100 * overall / longest, 100), 1),
        curve=" ".join(f"{100 * across[k]:.1f},{100 - 100 * up[k]:.1f}" for k in drawn),
        point=(round(100 * float(across[best]), 1), round(100 * float(up[best]), 1)),
        finding=say(key, id=sheet.rule_id(int(order[best - 1])), **shares),
    )
