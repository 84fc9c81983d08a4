"""The rules as a document, which every format then lays out in its own way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.exporters.rules import figures
from treeport.exporters.rules.choices import Format
from treeport.exporters.rules.outcomes import Outcome, Outcomes
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.selection import Selection
from treeport.exporters.rules.wording import Wording
from treeport.ir.file import fingerprint
from treeport.rules.clauses import Clause, columns_with_learned_gaps, turned_columns
from treeport.rules.evidence import Evidence
from treeport.rules.findings import SUMMARY, Findings
from treeport.rules.rule import Rule, answers_directly, is_ordered, leaf_regions
from treeport.rules.thresholds import Thresholds, number_text


@dataclass(frozen=True, slots=True)
class Entry:
    """One rule, in words."""

    rule: Rule
    clauses: list[Clause]
    conditions: list[str]
    """One per clause. Without any clause, the one word "always" or "otherwise"."""
    outcome: Outcome
    evidence: Evidence


class Section(NamedTuple):
    heading: str
    """Empty if there is only one."""
    entries: list[Entry]
    figures: list[str]
    """The keys of the columns after "Then"."""


class Sheet:
    def __init__(
        self,
        findings: Findings,
        wording: Wording,
        layout: Format,
        *,
        exact: bool = False,
        display_names: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        selection: Selection = Selection(),  # noqa: B008  (frozen)
    ) -> None:
        self.findings, self.model = findings, findings.model
        self.fidelity, self.summarised = findings.fidelity, findings.summarised
        self.say, self.exact, self.selection = wording, exact, selection
        gaps: frozenset[int] = frozenset()
        unseen: frozenset[int] = frozenset()
        # Cases that hardly arise would clutter the conditions, so notes take them if they can.
        if layout.has_notes and not exact and answers_directly(self.model):
            met = self.findings.columns_with_gaps
            met = columns_with_learned_gaps(self.model) if met is None else met
            gaps = frozenset(range(len(self.model.features))) - met
            unseen = turned_columns(self.model, self.findings.rules)
        self.phrasing = Phrasing(
            self.model,
            wording,
            Thresholds() if exact else self.findings.thresholds,
            display_names=display_names,
            units=units,
            gaps_in_notes=gaps,
            unseen_in_notes=unseen,
        )
        self.outcomes = Outcomes(self.phrasing, exact=exact, short_scores=layout.short_scores)
        self.entries = list(self._entries())
        """Every rule, in order."""
        self.listed = selection.apply(self.entries, self.model)
        """Those that the user asked for, in the order asked for."""

    def _entries(self) -> Iterator[Entry]:
        by_tree = defaultdict(list)
        for rule in self.findings.rules:
            by_tree[rule.tree].append(rule)
        for position, rules in progress.track(list(by_tree.items()), "Wording rules"):
            leaves = np.array([rule.leaf for rule in rules])
            outcomes = self.outcomes.of(self.model.trees[position], leaves)
            for rule, outcome in zip(rules, outcomes, strict=True):
                yield self._entry(rule, outcome, self._evidence(rule, outcome))

    def _entry(self, rule: Rule, outcome: Outcome, evidence: Evidence) -> Entry:
        said = self.phrasing.clauses(rule.region)
        bare = self.say("otherwise" if is_ordered(self.model) and rule.tree else "always")
        conditions = [words for _, words in said] or [bare]
        return Entry(rule, [clause for clause, _ in said], conditions, outcome, evidence)

    def _evidence(self, rule: Rule, outcome: Outcome) -> Evidence:
        if (tallies := self.findings.tallies) is None:
            return Evidence()
        predicted = outcome.classes[0] if outcome.classes else 0
        return tallies.evidence(rule.tree, rule.leaf, predicted, of_all_rows=is_ordered(self.model))

    @property
    def is_summary(self) -> bool:
        """True also if it was saved as a model, and so has lost `summarised`."""
        return self.model.origin.estimator == SUMMARY

    @property
    def fingerprint(self) -> str:
        return self.findings.fingerprint or fingerprint(self.model)

    @property
    def title(self) -> str:
        prefix, targets = "summary_" * self.is_summary, self.model.targets
        if not all(target.name for target in targets):
            return self.say(prefix + "untitled")
        names = self.say.listed(map(self.phrasing.target_name, range(len(targets))))
        return self.say(prefix + "title", targets=names)

    @property
    def caveat(self) -> str:
        """A summary's fidelity, which no format omits. A saved summary has it in its note."""
        if self.summarised is None:
            return reworded(self.say, self.model.origin.note) if is_ordered(self.model) else ""
        key = "label_fidelity" if self.model.is_classifier else "value_fidelity"
        rows = figures.count(self.summarised.held_out_rows)
        return self.say(key, fidelity=figures.percent(self.fidelity), rows=rows)

    @property
    def introduction(self) -> list[str]:
        say, count = self.say, figures.count(len(self.entries))
        if is_ordered(self.model):
            shape = say("ordered")
        elif not self.outcomes.are_answers:
            shape = say("ensemble", trees=figures.count(len(self.model.trees)), count=count)
        else:
            shape = say("partition", count=count) if self.entries[1:] else say("only_rule")
        origin = (self.summarised or self.model).origin
        sentences = [say("source", source=reworded(say, origin)), shape]
        sentences.append(say("fingerprint", digits=self.fingerprint))
        if len(self.listed) < len(self.entries):
            sentences.append(say("selection", shown=figures.count(len(self.listed)), count=count))
        return sentences

    @cached_property
    def figures(self) -> list[str]:
        """The columns of evidence that some rule fills."""
        keys = ["rows", "coverage", "confidence", "lift", "mean", "spread"]
        keys = [k for k in keys if any(getattr(e.evidence, k) is not None for e in self.entries)]
        if "confidence" in keys:
            keys.insert(keys.index("confidence") + 1, "interval")
        if self.outcomes.are_answers and self.model.is_classifier:
            if self.exact:
                keys.insert(0, "probabilities")
            elif self.is_summary and len(self.model.targets) == 1:
                keys.insert(0, "agreement")
            elif "confidence" not in keys and len(self.model.targets) == 1:
                keys.insert(0, "probability")
        return keys

    def value(self, entry: Entry, key: str) -> float | None:
        """The number behind a column of evidence."""
        if key in ("probability", "agreement", "probabilities"):
            return entry.outcome.values[entry.outcome.classes[0]]
        value: float | None = getattr(entry.evidence, key.replace("interval", "confidence_low"))
        return value

    def figure(self, entry: Entry, key: str) -> str:
        if (value := self.value(entry, key)) is None:
            return "-"
        if key == "probabilities":
            return self.say.listed(map(number_text, entry.outcome.values))
        if key == "interval":
            return figures.interval(value, entry.evidence.confidence_high or 0.0)
        if key == "lift":
            return f"{value:.2f}"
        if key in ("mean", "spread"):
            return figures.measure(value)
        return figures.count(value) if key == "rows" else figures.percent(value)

    def sentence(self, entry: Entry) -> str:
        return f" {self.say('and')} ".join(entry.conditions)

    def tree_heading(self, position: int) -> str:
        if weights := self.model.tree_weights:
            weight = number_text(weights[position])
            return self.say("weighted_tree", number=position + 1, weight=weight)
        return self.say("tree", number=position + 1)

    @cached_property
    def lookups(self) -> list[Section]:
        """The rules of each derived number."""
        sections = []
        for position, derived in enumerate(self.model.derived):
            leaves = leaf_regions(derived.tree, self.model)
            entries = []
            for number, (leaf, region) in enumerate(leaves, start=1):
                rule = Rule(f"L{position + 1}.{number}", position, leaf, region)
                value = float(derived.tree.value[leaf, 0])
                entries.append(self._entry(rule, Outcome(number_text(value), (value,)), Evidence()))
            name = self.phrasing.name(len(self.model.features) + position)
            sections.append(Section(self.say("lookup", name=name), entries, []))
        return sections

    @cached_property
    def entries_by_tree(self) -> list[list[Entry]]:
        by_tree: list[list[Entry]] = [[] for _ in self.model.trees]
        for entry in self.entries:
            by_tree[entry.rule.tree].append(entry)
        return by_tree

    @cached_property
    def sections(self) -> list[Section]:
        if self.outcomes.are_answers:
            heading = self.say("untitled") if self.lookups else ""
            return [*self.lookups, Section(heading, self.listed, self.figures)]
        by_tree = defaultdict(list)
        for entry in self.listed:
            by_tree[entry.rule.tree].append(entry)
        trees = (Section(self.tree_heading(k), by_tree[k], self.figures) for k in sorted(by_tree))
        return [*self.lookups, *trees]
