"""The flags for rules. Each is named as its keyword of `to_rules`."""

import click

from treeport.exporters.rules.choices import FORMATS, LANGUAGES, SORT_KEYS


def _pairs(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, str] | None:
    if lone := [pair for pair in given if "=" not in pair]:
        raise click.BadParameter(f"{lone[0]!r} has no '='. Write COLUMN=TEXT.")
    return {name: text for name, _, text in (pair.partition("=") for pair in given)} or None


def _support(_context: object, _option: object, given: str | None) -> float | None:
    if given is None or given.isdecimal():
        return None if given is None else int(given)
    try:
        return float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
    except ValueError:
        raise click.BadParameter("Give rows, such as 20, or a share, such as 5%.") from None


FLAGS = [
    click.Option(
        ["--format"],
        type=click.Choice(list(FORMATS)),
        help="The format of the rules, if the suffix of -o does not show it. [default: text]",
    ),
    click.Option(
        ["--target"],
        metavar="COLUMN",
        help="The column of --data with the true outcomes, to show how often each rule is right. "
        "For `export` to C, it measures the loss from --leaf-bits or --max-trees.",
    ),
    click.Option(
        ["--positive-class"],
        metavar="LABEL",
        help="The outcome to look for: show each rule's rate of it, and sort by that. "
        "[default: the rarer of two unbalanced classes]",
    ),
    click.Option(["--title"], metavar="TEXT", help="The heading of the page."),
    click.Option(
        ["--data-name"],
        metavar="TEXT",
        help="The table's name on the page. [default: in a report, the file's name]",
    ),
    click.Option(
        ["--language"], type=click.Choice(LANGUAGES), help="English or Chinese. [default: en]"
    ),
    click.Option(
        ["--exact"],
        is_flag=True,
        help="Print numbers in full. Otherwise thresholds are exact for --data, or for inputs "
        "of up to 6 significant digits.",
    ),
    click.Option(
        ["--display-name", "display_names"],
        metavar="COLUMN=TEXT",
        multiple=True,
        callback=_pairs,
        help="A column's name on the page. Repeatable.",
    ),
    click.Option(
        ["--unit", "units"],
        metavar="COLUMN=TEXT",
        multiple=True,
        callback=_pairs,
        help="A column's unit. Repeatable.",
    ),
    click.Option(
        ["--sort-by"],
        type=click.Choice(SORT_KEYS),
        help="The order of the rules. [default: risk if there is a positive class, or else id]",
    ),
    click.Option(
        ["--class", "classes"],
        metavar="LABEL",
        multiple=True,
        callback=lambda _context, _option, given: given or None,
        help="List only the rules that predict this class. Repeatable.",
    ),
    click.Option(
        ["--min-support"],
        metavar="ROWS",
        callback=_support,
        help="List only the rules that cover this many rows, or this share: 20, or 5%.",
    ),
]


def flags_named(*names: str) -> list[click.Option]:
    return [flag for flag in FLAGS if flag.name in names]
