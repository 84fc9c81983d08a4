"""A program's rules as a document: each member's trees, and then the arithmetic in words."""

from dataclasses import replace
from functools import cached_property

from treeport.errors import InputError
from treeport.exporters.rules import figures
from treeport.exporters.rules.choices import Format
from treeport.exporters.rules.document import Document, Options
from treeport.exporters.rules.entries import Section
from treeport.exporters.rules.phrasing import Naming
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
        self.rule_count, sheets = findings.rule_count, []
        place = Member(0, 0, names)
        # A member knows every name but that of the program's target.
        own_options = replace(
            options,
            display_names={k: v for k, v in (options.display_names or {}).items() if k in names},
            units={k: v for k, v in (options.units or {}).items() if k in names},
        )
        for member in findings.members:
            sheets.append(Sheet(member, wording, layout, own_options, place))
            place = Member(
                place.trees_before + len(member.model.trees),
                place.lookups_before + len(member.model.derived),
                names,
            )
        self.sheets, self._tree_count = sheets, place.trees_before

    @property
    def shape(self) -> str:
        counts = (len(self.sheets), self._tree_count, self.rule_count)
        slots = dict(zip(("members", "trees", "count"), map(figures.count, counts), strict=True))
        return self.say({0: "no_trees", 1: "ensemble"}.get(len(self.sheets), "program"), **slots)

    @property
    def figures(self) -> list[str]:
        return max((sheet.figures for sheet in self.sheets), key=len, default=[])

    def in_part(self, position: int, text: str) -> str:
        if len(self.sheets) == 1:
            return text
        return self.say("in_member", number=position + 1, heading=text)

    @cached_property
    def sections(self) -> list[Section]:
        return [
            section._replace(heading=self.in_part(position, section.heading))
            for position, sheet in enumerate(self.sheets)
            for section in sheet.sections
        ]

    @cached_property
    def arithmetic(self) -> list[str]:
        assert self.steps is not None
        sums = (sheet.outcomes.aggregation() for sheet in self.sheets)
        return self.steps.arithmetic([self.in_part(*pair) for pair in enumerate(sums)])
