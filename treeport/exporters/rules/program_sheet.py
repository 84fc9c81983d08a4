"""A program's rules as a document: each member's trees, and then the arithmetic in words."""

from dataclasses import replace
from functools import cached_property

from treeport.errors import InputError
from treeport.exporters.rules import figures
from treeport.exporters.rules.choices import Format
from treeport.exporters.rules.entries import Section
from treeport.exporters.rules.phrasing import Naming
from treeport.exporters.rules.preface import Document, Options
from treeport.exporters.rules.sheet import Member, Sheet
from treeport.exporters.rules.wording import Wording
from treeport.rules.findings import ProgramFindings


class ProgramSheet(Document):
    def __init__(
        self, findings: ProgramFindings, wording: Wording, layout: Format, options: Options
    ) -> None:
        super().__init__(findings, wording, options)
        if not options.selection.is_everything:
            raise InputError(
                "This model's answer is arithmetic on all its rules, so they cannot be sorted or "
                "filtered. For a short list, make a summary with max_rules (--max-rules)."
            )
        assert self.outline is not None
        targets, self.positive = self.scorer.targets, findings.positive
        names = list(self.outline.names.values())
        self.naming = Naming(targets, names, wording, options.display_names, options.units)
        self.rule_count, self.members = findings.rule_count, list[Sheet]()
        place = Member(0, 0, names)
        # A member knows every name but that of the program's target.
        own_options = replace(
            options,
            display_names={k: v for k, v in (options.display_names or {}).items() if k in names},
            units={k: v for k, v in (options.units or {}).items() if k in names},
        )
        for member in findings.members:
            self.members.append(Sheet(member, wording, layout, own_options, place))
            place = Member(
                place.trees_before + len(member.model.trees),
                place.lookups_before + len(member.model.derived),
                names,
            )
        self._tree_count = place.trees_before

    @property
    def introduction(self) -> list[str]:
        counts = (len(self.members), self._tree_count, self.rule_count)
        slots = dict(zip(("members", "trees", "count"), map(figures.count, counts), strict=True))
        return [*self.source, self.say("program" if self.members else "no_trees", **slots)]

    @cached_property
    def sections(self) -> list[Section]:
        return [
            section._replace(heading=self.say("in_member", number=number, heading=section.heading))
            for number, member in enumerate(self.members, start=1)
            for section in member.sections
        ]

    @cached_property
    def arithmetic(self) -> list[str]:
        assert self.steps is not None
        sums = [
            self.say("in_member", number=number, heading=member.outcomes.aggregation())
            for number, member in enumerate(self.members, start=1)
        ]
        return self.steps.arithmetic(sums)
