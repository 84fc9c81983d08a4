"""A forest's rules as a document, which every format then lays out in its own way."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treeport import progress
from treeport.arrays import Ints
from treeport.exporters.rules import figures
from treeport.exporters.rules.choices import Format
from treeport.exporters.rules.document import Document, Options
from treeport.exporters.rules.entries import BATCH, Entries, Entry, Section
from treeport.exporters.rules.outcomes import Outcomes, RuleOutcome
from treeport.exporters.rules.phrasing import Phrasing
from treeport.exporters.rules.provenance import reworded
from treeport.exporters.rules.wording import Wording
from treeport.learn.performance import ClassScores
from treeport.rules.additive import is_additive, points_finder, term_columns
from treeport.rules.clauses import columns_misplacing_unseen, columns_with_learned_missing
from treeport.rules.evidence import Evidence
from treeport.rules.findings import Findings
from treeport.rules.risk import rarer_class, risk_of
from treeport.rules.rule import Rule, answers_directly, is_ordered, leaf_regions, regions_at
from treeport.rules.thresholds import Thresholds, number_text


class Member(NamedTuple):
    """A forest's place in a program."""

    trees_before: int
    lookups_before: int
    names: Collection[str]
    """All the names in the program."""


class Sheet(Document):
    def __init__(
        self,
        findings: Findings,
        wording: Wording,
        layout: Format,
        options: Options = Options(),  # noqa: B008  (frozen)
        member: Member | None = None,
    ) -> None:
        super().__init__(findings, wording, options)
        self.findings, self.model, self._layout = findings, findings.model, layout
        self.exact, self._member = options.exact, member or Member(0, 0, ())
        are_answers = answers_directly(self.model) and member is None
        self.are_answers, self.is_ordered = are_answers, is_ordered(self.model)
        self.sheets, self.rule_count = [self], findings.rule_count
        gaps: frozenset[int] = frozenset()
        unseen: frozenset[int] = frozenset()
        # Rare cases would clutter the conditions, so they go in the notes where possible.
        if layout.has_notes and not self.exact and are_answers:
            met = findings.columns_with_gaps
            met = columns_with_learned_missing(self.model) if met is None else met
            gaps = frozenset(range(len(self.model.features))) - met
            unseen = columns_misplacing_unseen(self.model)
        self.naming = self.phrasing = Phrasing(
            self.model,
            wording,
            Thresholds() if self.exact else findings.thresholds,
            display_names=options.display_names,
            units=options.units,
            other_names=self.outline.names.values() if self.outline else self._member.names,
            gaps_in_notes=gaps,
            unseen_in_notes=unseen,
        )
        self.outcomes = Outcomes(
            self.phrasing,
            exact=self.exact,
            short_scores=layout.short_scores,
            is_member=member is not None,
        )
        self.risk = risk_of(findings)
        self.positive = self.risk.positive if self.risk else self._class_of_interest()
        self._risk_columns = self.risk.columns() if self.risk else {}
        self.entries = Entries(np.arange(findings.rule_count), self._worded)
        """Every rule, in order."""
        if len(self.entries) <= BATCH or not layout.is_streamed:
            batches = progress.track(range(0, len(self.entries), BATCH), "Wording rules")
            self.entries = Entries.of([e for k in batches for e in self.entries[k : k + BATCH]])
        # A format that programs read keeps the order of the ids, unless the user names a class.
        can_sort = not (layout.is_picture or self.is_ordered)
        expects_risk = can_sort and (layout.is_for_people or findings.positive is not None)
        self.selection = options.selection.or_by_risk(self.risk if expects_risk else None)
        self.listed = self.selection.apply(self.entries, self.model, self.risk)
        """Those that the user asked for, in the order asked for."""

    def _class_of_interest(self) -> int | None:
        scores = self.measured[0].scores if self.measured else None
        if self.findings.positive is None and isinstance(scores, ClassScores):
            return rarer_class(scores.actual)
        return self.findings.positive

    def _worded(self, positions: Ints) -> list[Entry]:
        index, entries = self.findings.index, []
        changes = np.flatnonzero(np.diff(index.trees[positions])) + 1
        for own in np.split(positions, changes):
            position, leaves = int(index.trees[own[0]]), index.leaves[own]
            tree = self.model.trees[position]
            regions, outcomes = regions_at(tree, self.model, leaves), self.outcomes.of(tree, leaves)
            points = self.findings.points and points_finder(self.findings.points, position)
            for place, leaf, region, outcome in zip(
                own.tolist(), leaves.tolist(), regions, outcomes, strict=True
            ):
                rule = Rule(self.rule_id(place), position, leaf, region)
                evidence = self._evidence(place, rule, outcome)
                evidence = evidence._replace(scaled_points=points(region)) if points else evidence
                entries.append(self._entry(rule, outcome, evidence))
        return entries

    def rule_id(self, place: int) -> str:
        """The id of the rule at this position among all the rules."""
        index = self.findings.index
        position = int(index.trees[place])
        start, stop = index.starts[position : position + 2].tolist()
        tree, number = self._member.trees_before + position + 1, place - start + 1
        if not self.outcomes.are_answers and (self.model.trees[1:2] or self._member.names):
            return f"{tree}.{number}"
        if is_ordered(self.model):
            return str(tree) if stop - start == 1 else f"{tree}.{number}"
        return str(number)

    def _entry(self, rule: Rule, outcome: RuleOutcome, evidence: Evidence) -> Entry:
        said = self.phrasing.clauses(rule.region)
        bare = "otherwise" if is_ordered(self.model) and rule.tree else "always"
        conditions = [words for _, words in said] or [self.say(bare)]
        return Entry(rule, [clause for clause, _ in said], conditions, outcome, evidence)

    def _evidence(self, place: int, rule: Rule, outcome: RuleOutcome) -> Evidence:
        evidence = Evidence()
        if (tallies := self.findings.tallies) is not None:
            predicted, of_all = outcome.classes[0] if outcome.classes else 0, is_ordered(self.model)
            evidence = tallies.evidence(rule.tree, rule.leaf, predicted, of_all_rows=of_all)
        if not self._risk_columns:
            return evidence
        risks = ((key, float(column[place])) for key, column in self._risk_columns.items())
        return evidence._replace(**{key: value for key, value in risks if not math.isnan(value)})

    @property
    def caveat(self) -> str:
        if self.summarised is None and is_ordered(self.model):
            return reworded(self.say, self.model.origin.note)
        return super().caveat

    @property
    def shape(self) -> str:
        say, count = self.say, figures.count(len(self.entries))
        if is_ordered(self.model):
            return say("ordered")
        if not self.outcomes.are_answers:
            key = "additive" if is_additive(self.model) else "ensemble"
            return say(key, trees=figures.count(len(self.model.trees)), count=count)
        return say("partition", count=count) if self.entries[1:] else say("only_rule")

    def listing(self, shown: int) -> list[str]:
        if not (self.risk and self.selection.sort_by == "risk"):
            return super().listing(shown)
        outcome = self.naming.class_name(self.risk.positive)
        return [self.say("by_risk", outcome=outcome), *super().listing(shown)]

    @cached_property
    def figures(self) -> list[str]:
        keys = ["scaled_points"] if self.findings.points else []
        if tallies := self.findings.tallies:
            keys += ["rows", "coverage"]
            is_judged = tallies.class_shares is not None and not self.are_segments
            keys += ["confidence", "interval", "lift"] * is_judged
            keys += ["mean", "spread"] * (tallies.by_tree[0].mean is not None)
        if self.outcomes.are_answers and self.model.is_classifier:
            is_plain = len(self.model.targets) == 1 and not self.are_segments
            if self.exact:
                keys.insert(0, "probabilities")
            elif self.is_summary and is_plain:
                keys.insert(0, "agreement")
            elif "confidence" not in keys and is_plain:
                keys.insert(0, "probability")
        risks = list(self._risk_columns)
        return risks + keys if self._layout.is_for_people else keys + risks

    @cached_property
    def empty_rules(self) -> Ints:
        """The positions of the rules that no row meets, where each rule gives a whole answer."""
        if (tallies := self.findings.tallies) is None or not self.outcomes.are_answers:
            return np.zeros(0, np.int64)
        rows = self.findings.index.gather([tally.rows for tally in tallies.by_tree])
        return np.flatnonzero(rows == 0)

    def tree_heading(self, position: int) -> str:
        number = self._member.trees_before + position + 1
        if weights := self.model.tree_weights:
            return self.say("weighted_tree", number=number, weight=number_text(weights[position]))
        if is_additive(self.model) and (columns := term_columns(self.model.trees[position])):
            names = f" {self.say('and')} ".join(map(self.phrasing.name, columns))
            return self.say("term", number=number, names=names)
        return self.say("tree", number=number)

    @cached_property
    def lookups(self) -> list[Section]:
        sections = []
        for position, derived in enumerate(self.model.derived):
            stem, entries = f"L{self._member.lookups_before + position + 1}", []
            for number, (leaf, region) in enumerate(leaf_regions(derived.tree, self.model), 1):
                rule = Rule(f"{stem}.{number}", position, leaf, region)
                value = float(derived.tree.value[leaf, 0])
                entries.append(
                    self._entry(rule, RuleOutcome(number_text(value), (value,)), Evidence())
                )
            name = self.phrasing.name(len(self.model.features) + position)
            sections.append(Section(self.say("lookup", name=name), Entries.of(entries), []))
        return sections

    @cached_property
    def entries_by_tree(self) -> list[Entries]:
        return [self.entries[a:b] for a, b in pairwise(self.findings.index.starts.tolist())]

    @cached_property
    def sections(self) -> list[Section]:
        if self.outcomes.are_answers:
            heading = self.say("untitled") if self.lookups else ""
            return [*self.lookups, Section(heading, self.listed, self.figures)]
        return [*self.lookups, *self._by_tree()]

    def _by_tree(self) -> Iterator[Section]:
        trees = self.findings.index.trees[self.listed.positions]
        order = trees.argsort(kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(trees[order])) + 1) if len(order) else ():
            yield Section(self.tree_heading(int(trees[own[0]])), self.listed[own], self.figures)
