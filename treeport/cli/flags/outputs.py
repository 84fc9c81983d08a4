"""The flags for extra outputs. Each is named as its keyword of `with_outputs`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from treeport.api.sources import import_model
from treeport.cli.flags import FILE
from treeport.cli.model_file import ModelFile, read_json
from treeport.errors import InputError
from treeport.ir import Scorer
from treeport.passes.attribution import has_counts
from treeport.tables.files import read_table

_EXAMPLES = {
    "points": "base=600,odds=50,pdo=20",
    "bands": "A=0.02,B=0.1,C=1",
    "reason_codes": "'income=Income too low'",
}


def _mapping(_: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> Any:
    """Parse a mapping from NAME=VALUE pairs, a JSON object, or a JSON file."""
    entries: dict[str, Any] = {}
    holds_numbers = flag.name != "reason_codes"
    for text in given:
        try:
            if text.lstrip().startswith("{"):
                entries |= json.loads(text)
            elif "=" not in text and text.lower().endswith(".json"):
                entries |= read_json(Path(text))
            elif holds_numbers:
                pairs = (pair.rsplit("=", 1) for pair in text.split(","))
                entries |= {name.strip(): float(number) for name, number in pairs}
            else:  # A reason's text may hold commas.
                name, words = text.split("=", 1)
                entries[name] = words
        except (TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            example = f"{flag.opts[0]} {_EXAMPLES[str(flag.name)]}"
            raise click.BadParameter(f"write it as in {example}, or name a .json file") from None
    return entries if given else None


POSITIVE_CLASS = click.Option(
    ["--positive-class"],
    metavar="LABEL",
    help="The outcome of interest, such as churn. Extra outputs are about it, and rules show its "
    "rate. [default: the second of two classes; for rules, the rarer if they are unbalanced]",
)
FLAGS = [
    POSITIVE_CLASS,
    click.Option(["--raw"], is_flag=True, help="Add raw_score, the score before the link."),
    click.Option(
        ["--contributions"],
        is_flag=True,
        help="Add contrib_<feature> and baseline, which add up to the raw score.",
    ),
    click.Option(
        ["--reasons"],
        type=int,
        metavar="COUNT",
        help="Add reason_1 and so on: the features that push hardest towards the class.",
    ),
    click.Option(
        ["--method"],
        type=click.Choice(["shap", "path"]),
        help="How contributions are found: exact TreeSHAP, or the changes along the row's own "
        "path. [default: shap]",
    ),
    click.Option(
        ["--reason-codes"],
        multiple=True,
        callback=_mapping,
        metavar="FEATURE=TEXT",
        help="The text of a feature's reason. Repeatable, or a .json file of them all.",
    ),
    click.Option(
        ["--points"],
        multiple=True,
        callback=_mapping,
        metavar="base=N,odds=N,pdo=N",
        help="Add score: base points where the odds against the class are odds to 1, and pdo "
        "more points each time that those odds double.",
    ),
    click.Option(
        ["--bands"],
        multiple=True,
        callback=_mapping,
        metavar="NAME=BOUND,...",
        help="Add band: the name of the first band whose upper bound is at least the class's "
        "probability, or a regression's value.",
    ),
    click.Option(
        ["--background"],
        type=FILE,
        metavar="ROWS",
        help="Measure contributions from these rows, in place of the training counts.",
    ),
]
_OUTPUT_FLAGS = ("raw", "contributions", "reasons", "points", "bands")


def pop_given(flags: dict[str, Any]) -> dict[str, Any]:
    """Remove and return the given output flags. --positive-class alone does not count."""
    names = [str(flag.name) for flag in FLAGS if flag is not POSITIVE_CLASS]
    values = {name: flags.pop(name, None) for name in names}
    given = {name: v for name, v in values.items() if v is not None and v is not False}
    if given and not given.keys() & _OUTPUT_FLAGS:
        raise InputError(
            f"--{next(iter(given)).replace('_', '-')} says how to find contributions or reasons. "
            "Add --contributions, or --reasons 4."
        )
    return given | {"positive_class": flags.pop("positive_class", None)} if given else {}


def with_flagged_outputs(model_file: ModelFile, model: Scorer, given: Mapping[str, Any]) -> Scorer:
    if not given:
        return model
    from treeport.api.outputs import with_outputs  # Late: it loads the rules.

    keywords = dict(given)
    if "background" in given:
        keywords["background"] = read_table(given["background"], **model_file.table_keywords(model))
    elif not has_counts(model):
        keywords["data"] = model_file.rows(model)
    return import_model(with_outputs(model, **keywords))
