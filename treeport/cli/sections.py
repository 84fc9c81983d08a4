"""The class of the commands that have many flags."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from treeport.cli.model_file import model_flags

_READING = {flag.name for flag in click.command()(model_flags(lambda: None)).params} - {"data"}
_FILE_FLAGS = {"--data": "a table of rows after --data", "-o": "the file to write after -o"}


class SectionedCommand(click.Command):
    """Prints `--help` in titled sections, and says where a stray file name belongs."""

    allow_extra_args = True  # So that `parse_args` words the error.

    def __init__(
        self, *arguments: Any, sections: Mapping[str, Sequence[click.Option]] = {}, **keywords: Any
    ) -> None:
        """The flags of `sections` are added to the command's own."""
        super().__init__(*arguments, **keywords)
        self._title_of: dict[str | None, str] = {}
        for title, flags in sections.items():
            new = [flag for flag in flags if flag.name not in {own.name for own in self.params}]
            self.params += new
            self._title_of |= {flag.name: title for flag in new}
        # These flags are the same in every command and seldom needed, so they come last.
        self._title_of |= dict.fromkeys(_READING, "Reading the inputs")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if (extra := super().parse_args(ctx, args)) and not ctx.resilient_parsing:
            own = {spelling for flag in self.params for spelling in flag.opts}
            places = ", and ".join(place for flag, place in _FILE_FLAGS.items() if flag in own)
            ctx.fail(f"Got an unexpected extra argument ({extra[0]}). Put {places}.")
        return extra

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
