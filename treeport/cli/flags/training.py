"""The learners' options, each named as the estimators name it."""

import click

from treeport.cli.flags import FILE

FLAGS = [
    click.Option(["--max-depth"], type=int, metavar="N", help="The maximum depth of the tree."),
    click.Option(
        ["--min-samples-split"],
        type=int,
        metavar="N",
        help="Do not split a node with fewer rows than this. [default: 2]",
    ),
    click.Option(
        ["--min-samples-leaf"],
        type=int,
        metavar="N",
        help="At least two branches of a split must get this many rows. "
        "[default: 2 for c45, else 1]",
    ),
    click.Option(
        ["--min-impurity"], type=float, help="Do not split a node with at most this impurity."
    ),
    click.Option(["--min-gain"], type=float, help="Do not split for less gain than this."),
    click.Option(
        ["--pruning"],
        type=click.Choice(["none", "pre", "post", "error"]),
        help="pre and post judge splits on validation rows, and error by C4.5's estimate. "
        "[default: error for c45, else none]",
    ),
    click.Option(
        ["--validation"],
        type=FILE,
        metavar="ROWS",
        help="The rows for --pruning pre or post. [default: some are held out]",
    ),
    click.Option(
        ["--validation-fraction"],
        type=float,
        help="The share of rows to hold out for validation. [default: 0.25]",
    ),
    click.Option(["--confidence"], type=float, help="For c45: lower prunes more. [default: 0.25]"),
    click.Option(
        ["--subtree-raising/--no-subtree-raising"],
        default=None,
        help="For c45: whether pruning may put a branch in its parent's place. [default: it may]",
    ),
    click.Option(
        ["--ccp-alpha"],
        type=float,
        help="For cart: the cost-complexity penalty for each leaf. [default: 0]",
    ),
    click.Option(
        ["--category-splits"],
        type=click.Choice(["subset", "one_vs_rest"]),
        help="For cart: how categories are divided. [default: subset]",
    ),
]
