"""The dialects that follow their engines' manuals, and have not run on the engines."""

from treeport.exporters.sql.dialects.record import Dialect

SQLSERVER = Dialect(
    name="sqlserver",
    title="SQL Server",
    is_tested=False,
    quotes="[]",
    string="N'{}'",
    character="CHAR({})",
    concatenation=("CONCAT({})", ", "),
    # Every collation ignores trailing spaces, so each value gets a last character that is not one.
    text_input=(
        "(CASE WHEN {0} IS NOT NULL THEN CONCAT(CAST({0} AS NVARCHAR(MAX)), N'|') END)"
        " COLLATE Latin1_General_100_BIN2"
    ),
    text_suffix="|",
    holds_nan=False,
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    number_input="CAST({} AS DOUBLE PRECISION)",
    truncate="FLOOR(ABS({}))",
    log="LOG",
    # CASE nests 10 deep (error 125). A label, a linear leaf and a coded input add their own.
    nesting=5,
    # GREATEST and LEAST, from SQL Server 2022, take 254.
    arguments=254,
    most_columns=4096,
    most_view_columns=1024,
    # 65,536 network packets of the default 4 KB.
    most_bytes=2**28,
    most_name_length=128,
    most_case_nesting=10,
    # Error 8632.
    most_expression_items=65_535,
)

BIGQUERY = Dialect(
    name="bigquery",
    title="BigQuery",
    is_tested=False,
    quotes="``",
    not_in_column_names='!"$()*,./;?@[\\]^`{}~',
    # A doubled quote is not an escape here.
    escape="\\x{:02x}",
    escapes_names=True,
    escaped="\\'",
    infinity="CAST('inf' AS FLOAT64)",
    number_input="IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))",
    # A BOOL has no cast to FLOAT64, and a FLOAT64 prints in full.
    flag_input=(
        "CASE LOWER(CAST({0} AS STRING)) WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0"
        " WHEN 'nan' THEN NULL ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END"
    ),
    text_input="COLLATE(CAST({} AS STRING), '')",
    truncate="CAST(TRUNC({}) AS INT64)",
    lookup="[{values}][ORDINAL({index})]",
    most_columns=10_000,
    most_bytes=2**20,
    most_name_length=300,
)

SNOWFLAKE = Dialect(
    name="snowflake",
    title="Snowflake",
    is_tested=False,
    names_ignore_case=False,
    escape="\\x{:02x}",
    escaped="\\'",
    # A number with an exponent is still fixed point, if it fits one.
    double="'{}'::DOUBLE",
    needs_exponent=False,
    infinity="'inf'::DOUBLE",
    # NaN is greater than every number here.
    number_input="NULLIF(CAST({} AS DOUBLE), 'NaN'::DOUBLE)",
    # A BOOLEAN has no cast to DOUBLE, but a VARIANT that holds one has.
    flag_input="NULLIF(CAST(CAST({} AS VARIANT) AS DOUBLE), 'NaN'::DOUBLE)",
    text_input="COLLATE(CAST({} AS VARCHAR), '')",
    truncate="CAST(TRUNC({}) AS INTEGER)",
    list_length=16_384,
    most_name_length=255,
)

ORACLE = Dialect(
    name="oracle",
    title="Oracle",
    is_tested=False,
    names_ignore_case=False,
    # SQL*Plus reads it as the start of a variable.
    escaped="&",
    # '' is NULL.
    holds_empty_text=False,
    # A bare 0.1 is a decimal NUMBER.
    double="CAST('{}' AS BINARY_DOUBLE)",
    needs_exponent=False,
    # In text, the decimal point is a comma in some sessions (NLS_NUMERIC_CHARACTERS).
    avoids_decimal_point=True,
    infinity="CAST('INF' AS BINARY_DOUBLE)",
    # There is no BOOLEAN in SQL before 23ai.
    booleans=("0", "1"),
    # NaN is greater than every number here.
    number_input="NULLIF(CAST({} AS BINARY_DOUBLE), CAST('NaN' AS BINARY_DOUBLE))",
    # A CHAR column would be compared with blank padding.
    text_input="CAST({} AS VARCHAR2(4000))",
    truncate="TRUNC({})",
    # ORA-01795.
    list_length=1000,
    most_columns=1000,
    most_name_length=128,
    most_case_arguments=65_535,
)
