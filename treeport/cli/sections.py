"""A command whose long `--help` comes in titled sections."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from treeport.cli.model_file import model_flags

_READING = {flag.name for flag in click.command()(model_flags(lambda: None)).params} - {"data"}


class SectionedCommand(click.Command):
    def __init__(
        self, *arguments: Any, sections: Mapping[str, Sequence[click.Option]] = {}, **keywords: Any
    ) -> None:
        """The flags of `sections` are added to the command's own."""
        super().__init__(*arguments, **keywords)
        self._title_of: dict[str | None, str] = dict.fromkeys(_READING, "Reading the inputs")
        for title, flags in sections.items():
            new = [flag for flag in flags if flag.name not in {own.name for own in self.params}]
            self.params += new
            self._title_of |= {flag.name: title for flag in new}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        titles = ["Options", *self._title_of.values()]
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in titles}
        for flag in self.get_params(ctx):
            if isinstance(flag, click.Option) and (record := flag.get_help_record(ctx)):
                sections[self._title_of.get(flag.name, "Options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
