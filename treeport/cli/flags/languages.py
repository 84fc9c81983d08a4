"""The flags of `treeport export` for Java, Go and C#. They share `--name` with C."""

import click

FLAGS = [
    click.Option(["--package"], help="For Java and Go: the package. [default for Go: model]"),
    click.Option(["--namespace"], help="For C#: the namespace."),
]
