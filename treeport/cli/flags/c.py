"""The flags of `treeport export --to c`."""

import click

from treeport.exporters.c.options import FORMS, LAYOUTS

FLAGS = [
    click.Option(
        ["--name"],
        help="The prefix of C's names, or the class in Java and C#. [default: model]",
    ),
    click.Option(
        ["--layout"],
        type=click.Choice(LAYOUTS),
        help="Of the layouts, branches reads well, vector is the fastest, compact is the smallest. "
        "A .py file takes compact too, for MicroPython. [default: auto]",
    ),
    click.Option(
        ["--form"],
        type=click.Choice(FORMS),
        help="A .c and .h pair, a single header, or a library folder for Arduino or CMake. "
        "[default: pair]",
    ),
    click.Option(
        ["--self-test"], is_flag=True, help="Add a function that checks a few rows on the board."
    ),
    click.Option(
        ["--flash-budget"],
        type=int,
        metavar="BYTES",
        help="For compact, take the fastest encoding that fits. If nothing does, say what would.",
    ),
    click.Option(
        ["--leaf-bits"],
        type=int,
        metavar="N",
        help="For compact: round leaves to N bits. The loss is measured and printed.",
    ),
    click.Option(
        ["--max-trees"],
        type=int,
        metavar="N",
        help="Keep the first N trees. The loss is measured and printed.",
    ),
]
