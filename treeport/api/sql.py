"""`to_sql`."""

from collections.abc import Mapping, Sequence
from typing import Any

from treeport.api.sources import import_model, original_of
from treeport.exporters.export import Export
from treeport.exporters.sql.export import export_sql
from treeport.exporters.sql.options import checked_options
from treeport.files import PathLike
from treeport.ir import Program
from treeport.passes.outputs import without_outputs


def to_sql(
    source: Any,
    *,
    dialect: str,
    table: str | Sequence[str] | None = None,
    keep: Sequence[str] = (),
    probabilities: bool = False,
    columns: Mapping[str, str] | None = None,
    column_types: Mapping[str, str] | None = None,
    output_name: str = "prediction",
    rule_ids: bool = False,
    view: str | Sequence[str] | None = None,
    replace: bool = False,
    dbt: bool = False,
    templates: PathLike | None = None,
) -> Export:
    """Export a model as one SELECT on `table`, or without a table as a bare expression.

    `dialect` is sqlite, duckdb, postgres, mysql, clickhouse, spark, trino, sqlserver, bigquery,
    snowflake, oracle, redshift, athena or databricks. `table` and `view` may have a schema:
    "sales.customers".

    The SELECT gives the `keep` columns, then the prediction as `output_name`, then with
    `probabilities` one `proba_<label>` per class, then the model's extra outputs, then with
    `rule_ids` the rule that applied.
    `columns` maps features to columns of another name. `column_types` gives columns' SQL types,
    as in {"price": "real"}, so that the query reads the values that the driver gave in training.
    `view` wraps the SELECT in CREATE VIEW, and with `replace` it replaces a view of that name.
    `dbt` makes it a dbt model, which reads `ref(table)`, or `source(schema, table)`.
    """
    model = import_model(source)
    if table is None and isinstance(model, Program) and model.output_options is None:
        model = without_outputs(model)  # A Scorecard's own points were not requested.
    options = checked_options(
        model,
        dialect=dialect,
        table=table,
        keep=keep,
        probabilities=probabilities,
        columns=columns,
        column_types=column_types,
        output_name=output_name,
        rule_ids=rule_ids,
        view=view,
        replace=replace,
        dbt=dbt,
        templates=templates,
    )
    return export_sql(model, options, original_of(source))
