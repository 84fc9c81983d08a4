"""Evaluate a page's formulas, and apply its rules to the inputs and computed columns."""

import numpy as np

from treeport.arrays import Array, Bools, Floats
from treeport.ir import Answers, Expr, Ref, Role, Rows, Scorer, ops
from treeport.runtimes.rules.applying import Reader, down_and_up
from treeport.runtimes.rules.printed import Code, PrintedForest, PrintedModel


class Worksheet:
    def __init__(self, printed: PrintedModel, model: Scorer, rows: Rows) -> None:
        """The model is used only for the names of the columns of `rows`."""
        self._printed, self._count = printed, len(rows)
        self._values = dict(zip(model.feature_names, rows.columns, strict=True))
        self.undecided = np.zeros(len(rows), dtype=bool)
        """The rows for which the rules fail to give one answer."""
        scorings = ((forest, forest.scoring) for forest in printed.forests if forest.scoring)
        giver_of = {name: pair for pair in scorings for name in pair[1].names}
        for name in printed.computed():
            if name in printed.definitions:
                self._values[name] = self._evaluate(printed.definitions[name])
            elif name not in self._values:
                forest, scoring = giver_of[name]
                reader = self._reader(forest)
                self._values.update(zip(scoring.names, reader.scores(scoring).T, strict=True))
                self.undecided |= reader.undecided

    def _evaluate(self, formula: Expr) -> Array:
        return np.broadcast_to(ops.evaluate([formula], self._read)[0], self._count)

    def _read(self, node: Expr) -> Array:
        assert isinstance(node, Ref | Code)
        column = self._values[node.name]
        if isinstance(node, Ref):
            return column
        code_of = {value: code for code, value in enumerate(node.values)}
        codes = (np.nan if x is None or x != x else code_of.get(x, -1) for x in column.tolist())
        return np.fromiter(codes, np.float64, self._count)

    def _reader(self, forest: PrintedForest) -> Reader:
        columns = {name: self._values[name] for name in forest.inputs()}
        for name in columns.keys() & self._printed.categories.keys():
            value_of = dict(enumerate(self._printed.categories[name]))
            # A number that stands for no category stays as it is, and so equals none of them.
            values = (None if x != x else value_of.get(x, (x,)) for x in columns[name].tolist())
            columns[name] = np.fromiter(values, object, self._count)
        return Reader(forest, columns, self._count)

    def answers(self) -> Answers:
        if self._printed.outputs:
            answers = self._by_formulas()
        else:
            reader = self._reader(self._printed.forests[0])
            answers = reader.answers()
            self.undecided |= reader.undecided
        for column in answers.labels or ():
            column[self.undecided] = None
        if answers.outputs is not None:
            answers.outputs[self.undecided] = np.nan
        return answers

    def _by_formulas(self) -> Answers:
        predictions, probabilities = (
            [o.decode(self._evaluate(o.value)) for o in self._printed.outputs if o.role is role]
            for role in (Role.PREDICTION, Role.PROBABILITY)
        )
        labels = tuple(column.astype(object) for column in predictions) if probabilities else None
        return Answers(np.column_stack(probabilities or predictions), labels)

    def tested_definitions(self) -> dict[str, Floats]:
        """The values of each computed column that some rule compares with a threshold."""
        tested = {name for forest in self._printed.forests for name in _bounds(forest)}
        return {name: self._values[name] for name in self._printed.definitions if name in tested}

    def round_to_a_threshold(self, inputs: set[str]) -> Bools:
        """The rows with a computed value too near a short threshold for it to decide."""
        is_near = np.zeros(self._count, dtype=bool)
        for forest in self._printed.forests:
            for name, bounds in _bounds(forest).items():
                decimals = forest.decimals.get(name)
                is_short = forest.digits or decimals is not None
                if is_short and name not in inputs and name not in forest.lookups:
                    low, high = np.sort(down_and_up(self._values[name], forest.digits, decimals), 0)
                    between = bounds.searchsorted(high, "right") - bounds.searchsorted(low)
                    is_near |= (low < high) & (between > 0)
        return is_near


def _bounds(forest: PrintedForest) -> dict[str, Floats]:
    """The thresholds on each column, ascending."""
    found: dict[str, set[float]] = {}
    for rules in (*forest.trees, *forest.lookups.values()):
        for test in {test for rule in rules for test in rule.tests if test.low or test.high}:
            ends = (end.value for end in (test.low, test.high) if end)
            found.setdefault(test.column, set()).update(ends)
    return {name: np.array(sorted(values)) for name, values in found.items()}
