"""The flags of `treeport export` for C and the other programming languages."""

import click

from treeport.exporters.c.options import FORMS, LAYOUTS

NAME_FLAGS = [
    click.Option(
        ["--name"],
        help="For C: the prefix of its names. For Java and C#: the class. "
        "[default: model for C, or else Model]",
    ),
    click.Option(["--package"], help="For Java and Go: the package. [default for Go: model]"),
    click.Option(["--namespace"], help="For C#: the namespace."),
]
C_FLAGS = [
    click.Option(
        ["--layout"],
        type=click.Choice(LAYOUTS),
        help="branches is the most readable, vector the fastest and compact the smallest. "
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
        help="For compact: use the fastest encoding that fits. If none does, the error says "
        "what would.",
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
