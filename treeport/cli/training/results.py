"""Write or print a trained tree, with its cross-validated score."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import treeport
from treeport.api.rules import format_of_path, to_rules
from treeport.api.ruleset import RuleSet
from treeport.cli.flags.sql import NEEDS_DIALECT
from treeport.cli.output import deliver, keywords_of_path, print_message, print_result
from treeport.errors import InputError
from treeport.exporters.rules import trust
from treeport.exporters.rules.phrasing import Naming
from treeport.exporters.rules.wording import Wording
from treeport.exporters.sql.dialects import dialect_named
from treeport.ir import Forest, Value
from treeport.ir.file import save_model
from treeport.rules.findings import Findings, Measured
from treeport.runtimes.registry import target_of_suffix
from treeport.tables.table import Table

_MAX_READABLE_LEAVES = 30
_MIN_ROWS_PER_LEAF = 5


@dataclass(frozen=True)
class Destination:
    """Where the result goes. The flags are validated up front, so no training is wasted."""

    output: Path | None
    sql: dict[str, Any]
    """The keywords of `to_sql` that were given."""
    rules: dict[str, Any]
    """The same for `to_rules`."""

    def __post_init__(self) -> None:
        output, target = self.output, self._target
        if target == "sql" and "dialect" not in self.sql:
            raise InputError(NEEDS_DIALECT)
        if target == "sql":
            dialect_named(self.sql["dialect"])
        elif self.sql:
            raise InputError(f"--{min(self.sql)} is for SQL. Add -o FILE.sql, or leave it out.")
        if self.rules and target != "rules":
            flag = min(self.rules).replace("_", "-")
            raise InputError(f"--{flag} is for rules, but {output} holds none. Leave it out.")
        if target is None:
            raise InputError(
                f"The name {output} does not show what to write. End it in .treeport.json for the "
                "model, in .txt, .md or .html for rules, or as for code: .sql, .py, .c and so on."
            )

    @property
    def _target(self) -> str | None:
        if self.output is None:
            return "rules"
        is_model = self.output.name.lower().removesuffix(".gz").endswith(".json")
        return "model" if is_model else target_of_suffix(self.output)

    def write(
        self,
        model: Forest,
        former_classes: tuple[Value, ...],
        inputs: Table,
        files: list[Path | None],
        cross_validate: Callable[[], Measured | None],
    ) -> None:
        """`files` are those that were read, starting with the table."""
        if self._target == "rules":
            # Rules open with the score. Other outputs are written first, since scoring is slow.
            measured = cross_validate()
            findings = Findings.of_training(model, model.read(inputs))
            if measured is not None:
                findings = replace(findings, measured=(measured, *findings.measured))
            keywords = self._rules_keywords(files[0])
            deliver(to_rules(RuleSet(findings, former_classes), **keywords), self.output, files)
        else:
            self._write(model, files)
            measured = cross_validate()
        _advise_on_size(model, len(inputs))
        if measured is not None and self.output is not None:
            naming = Naming(model.targets, (), Wording("en"))
            lines = (f"- {line}" for line in trust.by_class(naming, measured.scores))
            print_result("\n".join([trust.headline(naming, measured), *lines]))

    def _rules_keywords(self, table: Path | None) -> dict[str, Any]:
        layout = "text" if self.output is None else format_of_path(self.output)
        name = table.name if table and layout == "html" else None
        return {"format": layout, "data_name": name} | self.rules

    def _write(self, model: Forest, files: list[Path | None]) -> None:
        if self._target == "model" and self.output is not None:
            save_model(model, self.output)
            print_message(f"Wrote {self.output}")
        else:
            exporter = getattr(treeport, f"to_{self._target}")
            export = exporter(model, **self.sql, **keywords_of_path(self.output))
            deliver(export, self.output, files)


def _advise_on_size(model: Forest, row_count: int) -> None:
    leaf_count = len(model.trees[0].leaves)
    if leaf_count > max(_MAX_READABLE_LEAVES, row_count / _MIN_ROWS_PER_LEAF):
        print_message(
            f"The tree has {leaf_count:,} leaves for {row_count:,} rows, so it may have memorised "
            "them. For a smaller one, try --max-depth 4 or --min-samples-leaf 10."
        )
