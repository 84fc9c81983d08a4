"""The tables on how one target's answers moved between two models."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from treeport.arrays import Bools
from treeport.exporters.rules import figures, palette, trust
from treeport.exporters.rules.layout import Grid, Part, Tile
from treeport.exporters.rules.phrasing import Naming
from treeport.learn.performance import ClassScores, ValueScores
from treeport.rules.change import ModelComparison
from treeport.rules.change.moves import Bands, Shift, Swap
from treeport.rules.thresholds import number_text

# With more classes, the true outcomes of changed rows are shown only as right or wrong.
_MAX_CLASSES_IN_COLUMNS = 4
_MAX_SWAPS = 30
# The 95% point of chi-squared with one degree of freedom, for McNemar's test.
_BEYOND_CHANCE = 3.841


class TargetChange:
    def __init__(self, comparison: ModelComparison, naming: Naming, position: int) -> None:
        self._comparison, self._naming, self._position = comparison, naming, position
        self._moves, self._say = comparison.moves[position], naming.wording
        self._positive = comparison.positive_column(position)

    def _class(self, index: int | None) -> str:
        return (
            self._say("no_answer")
            if index is None
            else self._naming.class_name(index, self._position)
        )

    def _heading(self, text: str) -> str:
        if not self._comparison.moves[1:]:
            return text
        return self._say("named", name=self._naming.target_name(self._position), value=text)

    def judgement(self) -> list[str]:
        """Which model is right more often, and how far that can be trusted."""
        say, (old, new) = self._say, self._moves.performances or (None, None)
        if isinstance(old, ClassScores) and isinstance(new, ClassScores):
            shares = {"old": old.accuracy, "new": new.accuracy, "baseline": old.baseline}
            slots = {key: figures.percent(share) for key, share in shares.items()}
            sentences = [say("both_accuracies", commonest=self._class(old.commonest), **slots)]
            lost, won = self._moves.wins
            if lost or won:
                sentences.append(
                    say("who_is_right", old=figures.count(lost), new=figures.count(won))
                )
                is_slight = max(abs(won - lost) - 1, 0) ** 2 < _BEYOND_CHANCE * (won + lost)
                sentences += [say("by_chance")] * is_slight
        elif isinstance(old, ValueScores) and isinstance(new, ValueScores):
            before, after = (figures.measure(scores.error or 0) for scores in (old, new))
            sentences = [
                say("both_fits", old=f"{old.r_squared:.3f}", new=f"{new.r_squared:.3f}"),
                say("both_errors", old=before, new=after),
            ]
        else:
            return [say("no_truth")]
        return [*sentences, say("if_trained")]

    def tiles(self) -> Iterator[Tile]:
        say = self._say
        for age, scores in zip(("old", "new"), self._moves.performances or (), strict=False):
            if isinstance(scores, ClassScores):
                aside = trust.baseline(self._naming, scores)
                yield Tile(say(f"{age}_right"), figures.percent(scores.accuracy), aside)
            else:
                yield Tile(say(f"{age}_fit"), f"{scores.r_squared:.3f}", say("fit_aside"))

    def typical_move(self, rows: Bools) -> str:
        """The most common change among these rows, in words."""
        moves = self._moves
        if not (rows := rows & moves.is_changed).any():
            return "-"
        if moves.classes is None:
            shift = Shift.of(moves.old[rows], moves.new[rows])
            return "-" if shift is None else _signed(shift.new_mean - shift.old_mean)
        old, new, *_ = moves.swaps(rows)[0]
        return self._say("becomes", old=self._label(old), new=self._label(new))

    def _label(self, index: int | None) -> str:
        classes = self._moves.classes or ()
        return self._say("no_answer") if index is None else self._say.text(classes[index])

    def parts(self) -> Iterator[Part]:
        if self._moves.classes is not None:
            yield self._swaps()
            yield from self._by_outcome()
        yield from self._shifts()
        if (bands := self._comparison.bands(self._position)) and bands.counts.any():
            yield self._bands(bands)

    def _swaps(self) -> Part:
        say, swaps, count = self._say, self._moves.swaps(), len(self._moves.classes or ())
        headings = [say("becomes", old=say("old_answer"), new=say("new_answer"))]
        headings += [say("rows"), say("share_of_rows")]
        has_columns = count <= _MAX_CLASSES_IN_COLUMNS
        if self._moves.truth is not None and has_columns:
            headings += [say("truly", outcome=self._class(k)) for k in range(count)]
        elif self._moves.truth is not None:
            headings += [say("old_is_right"), say("new_is_right")]

        def truths(swap: Swap) -> Iterator[str]:
            if swap.truth is not None:
                known = int(swap.truth.sum())
                for index in range(count) if has_columns else (swap.old, swap.new):
                    rows = 0 if index is None else int(swap.truth[index])
                    share = figures.percent(rows / known, 0) if known else "-"
                    yield say("count_and_share", count=figures.count(rows), share=share)

        rows = [
            [
                say("becomes", old=self._class(swap.old), new=self._class(swap.new)),
                figures.count(swap.rows),
                figures.percent(swap.rows / self._comparison.row_count),
                *truths(swap),
            ]
            for swap in swaps[:_MAX_SWAPS]
        ]
        marked = [k for k, swap in enumerate(swaps) if swap.old != swap.new]
        more = [say("more_swaps", count=len(swaps) - len(rows))] if swaps[len(rows) :] else []
        return Part(
            self._heading(say("swaps")),
            [],
            Grid(headings, rows, is_wordy=True, marked=marked),
            more,
        )

    def _by_outcome(self) -> Iterator[Part]:
        say, (old, new) = self._say, self._moves.performances or (None, None)
        if not (isinstance(old, ClassScores) and isinstance(new, ClassScores)):
            return

        def both(measure: Callable[[ClassScores, int], float | None], index: int) -> str:
            before, after = (figures.percent_if_known(measure(s, index)) for s in (old, new))
            return say("becomes", old=before, new=after)

        measures = (ClassScores.predicted_share, ClassScores.recall, ClassScores.precision)
        rows = [
            [self._class(k), figures.percent(old.true_share(k)), *(both(m, k) for m in measures)]
            for k in range(len(old.actual))
        ]
        keys = ("class", "true_share", "predicted_share", "recall", "precision")
        yield Part(say("by_outcome"), [], Grid([say(key) for key in keys], rows, is_wordy=True))

    def _score_shifts(self) -> dict[int, Shift]:
        """By column of the scores: that of the positive class, or else all of them."""
        moves, count = self._moves, self._moves.old_scores.shape[1]
        columns = range(count) if self._positive is None or count > 2 else [self._positive]
        shifts = {k: Shift.of(moves.old_scores[:, k], moves.new_scores[:, k]) for k in columns}
        return {k: shift for k, shift in shifts.items() if shift}

    def _score_name(self, column: int) -> str:
        if self._moves.classes is None:
            return self._naming.target_name(self._position)
        return self._say("probability_of", outcome=self._class(column))

    def _shifts(self) -> Iterator[Part]:
        say, are_shares = self._say, self._moves.classes is not None
        rows = [
            [self._score_name(column), *_shift_cells(shift, is_share=are_shares)]
            for column, shift in self._score_shifts().items()
        ]
        if points := self._comparison.points:
            rows.append([say("points"), *_shift_cells(points, is_share=False)])
        keys = ("old_mean", "new_mean", "typical_move", "largest_fall", "largest_rise")
        if rows:
            table = Grid(["", *map(say, keys)], rows, is_wordy=True)
            notes = [say("about_probability_moves")] if are_shares else []
            yield Part(self._heading(say("score_shift")), [], table, notes)

    def _bands(self, bands: Bands) -> Part:
        say, counts = self._say, bands.counts
        names = list(map(say.text, bands.labels)) or self._band_names(bands)
        same, up, down = (
            figures.percent(part / counts.sum())
            for part in (counts.trace(), np.triu(counts, 1).sum(), np.tril(counts, -1).sum())
        )
        table = Grid(
            [say("band_corner"), *names],
            [
                [name, *map(figures.count, row)]
                for name, row in zip(names, counts.tolist(), strict=True)
            ],
            shades=[
                [palette.shade(n / counts.max(), is_neutral=j == k) for j, n in enumerate(row)]
                for k, row in enumerate(counts.tolist())
            ],
        )
        name = say("own_bands") if bands.labels else self._score_name(self._positive or 0)
        sentence = say("band_moves", same=same, up=up, down=down)
        return Part(self._heading(say("bands", name=name)), [sentence], table)

    def _band_names(self, bands: Bands) -> list[str]:
        say, are_shares = self._say, self._moves.classes is not None
        ends = [f"{100 * end:.6g}%" if are_shares else number_text(end) for end in bands.bounds]
        middle = (say("band_between", low=low, high=high) for low, high in pairwise(ends))
        return [say("band_up_to", high=ends[0]), *middle, say("band_over", low=ends[-1])]

    def as_data(self) -> dict[str, Any]:
        moves, points = self._moves, self._comparison.points
        bands, labels = self._comparison.bands(self._position), dict(enumerate(moves.classes or ()))
        data: dict[str, Any] = {"name": self._comparison.target_names[self._position]}
        if moves.classes is None:
            data["tolerance"] = moves.tolerance
        else:
            data["classes"] = moves.classes
            data["swaps"] = [
                {
                    "old": None if swap.old is None else labels[swap.old],
                    "new": None if swap.new is None else labels[swap.new],
                    "rows": swap.rows,
                    "true_classes": None if swap.truth is None else swap.truth.tolist(),
                }
                for swap in moves.swaps()
            ]
        for age, scores in zip(("old", "new"), moves.performances or (), strict=False):
            data[f"{age}_performance"] = trust.as_data(scores, moves.classes)
        return data | {
            "positive_class": None if self._positive is None else labels.get(self._positive),
            "shifts": [
                {"class": labels.get(k), **shift._asdict()}
                for k, shift in self._score_shifts().items()
            ],
            "points": points and points._asdict(),
            "bands": bands and bands._replace(counts=bands.counts.tolist())._asdict(),
        }


def _signed(move: float) -> str:
    return "+" * (move > 0) + figures.measure(move)


def _shift_cells(shift: Shift, *, is_share: bool) -> list[str]:
    if is_share:
        size, fall, rise = (100 * move for move in shift[2:])
        means = map(figures.percent, shift[:2])
        return [*means, f"{size:.2f}", *(f"{move:+.1f}" if move else "0" for move in (fall, rise))]
    return [*map(figures.measure, shift[:3]), *map(_signed, shift[3:])]
