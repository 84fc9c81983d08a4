"""One model's names, numbers and conditions, in one language."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from treeport.errors import InputError
from treeport.exporters.rules.wording import Wording
from treeport.ir import Forest, Target, Value
from treeport.ir.regions import Allowed, Region
from treeport.ir.target import Outcome
from treeport.rules.clauses import Clause, clause
from treeport.rules.thresholds import Interval, Thresholds, number_text

# By whether each end is included. None is an open end.
RANGE_PHRASES: dict[tuple[bool | None, bool | None], str] = {
    (True, True): "from_to",
    (True, False): "from_to_under",
    (False, True): "over_to",
    (False, False): "over_to_under",
    (None, True): "at_most",
    (None, False): "less_than",
    (True, None): "at_least",
    (False, None): "more_than",
}
# A label such as 1 or "yes" is meaningless without the name of the target.
_BARE_LABEL = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?|yes|no|true|false|[ynft是否]", re.IGNORECASE)
_CACHED_CONDITIONS = 4096


class Naming:
    """What the reader calls the columns, the targets and the classes."""

    def __init__(
        self,
        targets: Sequence[Target | Outcome],
        names: Iterable[str],
        wording: Wording,
        display_names: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> None:
        self.targets, self.wording, names = targets, wording, list(dict.fromkeys(names))
        known = list(dict.fromkeys([*names, *(target.name for target in targets if target.name)]))
        self._display_names = _checked(display_names, "display_names", known)
        self._units = _checked(units, "units", known)
        if len({self._display_names.get(name, name) for name in names}) < len(names):
            raise InputError("display_names gives two columns the same name. Give each its own.")

    def text(self, value: Value) -> str:
        return self.wording.text(value)

    def shown(self, name: str) -> str:
        return self.text(self._display_names.get(name, name))

    def target_name(self, position: int) -> str:
        if name := self.targets[position].name:
            return self.shown(name)
        if len(self.targets) == 1:
            return self.wording("prediction")
        return self.wording("nth_prediction", number=position + 1)

    def class_name(self, index: int, target: int = 0) -> str:
        """Such as "Adelie", or "Survived = 1"."""
        label = self.text((self.targets[target].classes or ())[index])
        if _BARE_LABEL.fullmatch(label):
            return self.wording("equals", name=self.target_name(target), value=label)
        return label

    def unit(self, name: str | None) -> str | None:
        return self.text(unit) if (unit := self._units.get(name or "")) else None

    def with_unit(self, name: str | None, number: str) -> str:
        unit = self.unit(name)
        return self.wording("quantity", number=number, unit=unit) if unit else number


class Phrasing(Naming):
    def __init__(
        self,
        model: Forest,
        wording: Wording,
        thresholds: Thresholds,
        *,
        display_names: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        other_names: Iterable[str] = (),
        gaps_in_notes: Collection[int] = (),
        unseen_in_notes: Collection[int] = (),
    ) -> None:
        """The last two list the columns for which a note places missing or unseen values."""
        names = [column.name for column in model.columns]
        super().__init__(model.targets, [*names, *other_names], wording, display_names, units)
        self.model, self.thresholds = model, thresholds
        self.gaps_in_notes, self.unseen_in_notes = gaps_in_notes, unseen_in_notes
        self._names = list(map(self.shown, names))
        self._cached_clause = lru_cache(_CACHED_CONDITIONS)(self._clause)

    def name(self, column: int) -> str:
        return self._names[column]

    def quantity(self, column: int, number: float) -> str:
        return self.with_unit(self.model.columns[column].name, number_text(number))

    def clauses(self, region: Region) -> list[tuple[Clause, str]]:
        """Each condition, with its words."""
        return list(filter(None, map(self._cached_clause, region.items())))

    def conditions(self, region: Region) -> list[str]:
        return [words for _, words in self.clauses(region)]

    def sentence(self, region: Region) -> str:
        return f" {self.wording('and')} ".join(self.conditions(region)) or self.wording("always")

    def _clause(self, entry: tuple[int, Allowed]) -> tuple[Clause, str] | None:
        shortest = entry[0] in self.unseen_in_notes
        found = clause(self.model, self.thresholds, *entry, shortest=shortest)
        return None if found is None else (found, self._words(found))

    def _words(self, found: Clause) -> str:
        say, name = self.wording, self.name(found.column)
        if not found.tests_values:
            return say("present" if found.present else "missing", name=name)
        words = (
            self._categories(found) if found.codes else self._range(found.column, found.interval)
        )
        if found.missing and found.column not in self.gaps_in_notes:
            return say("or_missing", condition=words)
        return words

    def _categories(self, found: Clause) -> str:
        categories = self.model.columns[found.column].categories or ()
        values = self.wording.listed(self.text(categories[code]) for code in found.codes)
        keys = ("one_of", "none_of") if found.codes[1:] else ("equal", "not_equal")
        name = self.name(found.column)
        return self.wording(keys[found.negated], name=name, value=values, values=values)

    def _range(self, column: int, interval: Interval) -> str:
        low, high = interval
        slots = {"name": self.name(column)}
        if high:
            slots["high"] = self.quantity(column, high.value)
        if low:
            slots["low"] = number_text(low.value) if high else self.quantity(column, low.value)
        if low == high:
            return self.wording("equal", value=slots["high"], **slots)
        ends = (low.inclusive if low else None, high.inclusive if high else None)
        return self.wording(RANGE_PHRASES[ends], **slots)


def _checked(texts: Mapping[str, str] | None, option: str, known: list[str]) -> dict[str, str]:
    if texts is None:
        return {}
    if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
        raise InputError(f"{option} must be a mapping from column names to text.")
    if unknown := sorted(set(map(str, texts)) - set(known)):
        raise InputError(
            f'{option} names "{unknown[0]}", which is neither a feature nor the target. '
            f"Choose from: {', '.join(known)}."
        )
    return {str(name): text for name, text in texts.items()}
