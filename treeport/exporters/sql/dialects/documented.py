"""The dialects that follow their engines' manuals, and have not run on the engines."""

from dataclasses import replace

from treeport.exporters.sql.dialects.record import Dialect
from treeport.exporters.sql.dialects.tested import NUMBER_TEXT, SPARK, TRINO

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
    holds_subnormals=False,
    raises_on_overflow=True,
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    # Blank text would cast to 0.
    number_input="CASE WHEN LEN({0}) > 0 THEN CAST({0} AS DOUBLE PRECISION) END",
    double_input="CAST({} AS DOUBLE PRECISION)",
    parsed_input="CASE WHEN LEN({0}) > 0 THEN TRY_CAST({0} AS DOUBLE PRECISION) END",
    date_input="DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), {}) / 1e6",
    timestamp="CAST({} AS DATETIME2)",
    truncate="FLOOR(ABS({}))",
    log="LOG",
    sign_bit="SIGN(ATN2({}, -1))",
    # CASE nests 10 deep (error 125). A label, a linear leaf and a coded input add their own.
    nesting=5,
    # GREATEST and LEAST, from SQL Server 2022, take 254.
    arguments=254,
    replace_view="CREATE OR ALTER VIEW {0} AS",
    first_rows="{select} ORDER BY (SELECT 1) OFFSET 0 ROWS FETCH NEXT {count} ROWS ONLY",
    max_columns=4096,
    max_view_columns=1024,
    # 65,536 network packets of the default 4 KB.
    max_bytes=2**28,
    max_name_length=128,
    max_case_nesting=10,
    # Error 8632.
    max_select_items=65_535,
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
    raises_on_overflow=True,
    without_nan="IF(IS_NAN({0}), NULL, {0})",
    number_input="IF(IS_NAN(CAST({0} AS FLOAT64)), NULL, CAST({0} AS FLOAT64))",
    # A BOOL has no cast to FLOAT64, and a FLOAT64 prints in full.
    flag_input=(
        "CASE LOWER(CAST({0} AS STRING)) WHEN 'true' THEN 1.0 WHEN 'false' THEN 0.0"
        " WHEN 'nan' THEN NULL ELSE CAST(CAST({0} AS STRING) AS FLOAT64) END"
    ),
    parsed_input="IF(IS_NAN(SAFE_CAST({0} AS FLOAT64)), NULL, SAFE_CAST({0} AS FLOAT64))",
    text_input="COLLATE(CAST({} AS STRING), '')",
    date_input="UNIX_MICROS(CAST({} AS TIMESTAMP)) / 1e6",
    timestamp="CAST({} AS DATETIME)",
    truncate="CAST(TRUNC({}) AS INT64)",
    lookup="[{values}][ORDINAL({index})]",
    max_columns=10_000,
    max_bytes=2**20,
    max_view_characters=256_000,
    max_name_length=300,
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
    raises_on_overflow=True,
    # NaN is greater than every number here.
    without_nan="NULLIF({}, 'NaN'::DOUBLE)",
    number_input="NULLIF(CAST({} AS DOUBLE), 'NaN'::DOUBLE)",
    # A BOOLEAN has no cast to DOUBLE, but a VARIANT that holds one has.
    flag_input="NULLIF(CAST(CAST({} AS VARIANT) AS DOUBLE), 'NaN'::DOUBLE)",
    parsed_input="NULLIF(TRY_CAST({} AS DOUBLE), 'NaN'::DOUBLE)",
    text_input="COLLATE(CAST({} AS VARCHAR), '')",
    date_input="DATE_PART(EPOCH_MICROSECOND, CAST({} AS TIMESTAMP_NTZ))::DOUBLE / 1000000",
    timestamp="CAST({} AS TIMESTAMP_NTZ)",
    truncate="CAST(TRUNC({}) AS INTEGER)",
    list_length=16_384,
    max_name_length=255,
)

ORACLE = Dialect(
    name="oracle",
    title="Oracle",
    is_tested=False,
    names_ignore_case=False,
    not_in_names='"',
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
    without_nan="NULLIF({}, CAST('NaN' AS BINARY_DOUBLE))",
    number_input="NULLIF(CAST({} AS BINARY_DOUBLE), CAST('NaN' AS BINARY_DOUBLE))",
    parsed_input=(
        "NULLIF(CAST({} AS BINARY_DOUBLE DEFAULT NULL ON CONVERSION ERROR),"
        " CAST('NaN' AS BINARY_DOUBLE))"
    ),
    # A CHAR column would be compared with blank padding.
    text_input="CAST({} AS VARCHAR2(4000))",
    date_input=(
        "CAST((CAST(TRUNC(CAST({0} AS DATE), 'DD') AS DATE) - DATE '1970-01-01') * 86400"
        " + EXTRACT(HOUR FROM CAST({0} AS TIMESTAMP)) * 3600"
        " + EXTRACT(MINUTE FROM CAST({0} AS TIMESTAMP)) * 60"
        " + EXTRACT(SECOND FROM CAST({0} AS TIMESTAMP)) AS BINARY_DOUBLE)"
    ),
    timestamp="TO_TIMESTAMP({}, 'YYYY-MM-DD HH24:MI:SS.FF6')",
    truncate="TRUNC({})",
    # ORA-01795.
    list_length=1000,
    first_rows="{select} FETCH FIRST {count} ROWS ONLY",
    max_columns=1000,
    max_name_length=128,
    name_length_unit="bytes",
    max_case_arguments=65_535,
)

REDSHIFT = Dialect(
    name="redshift",
    title="Redshift",
    is_tested=False,
    # A backslash escapes in a string here.
    escaped="\\",
    holds_nul=False,
    # A bare 0.1 is a DECIMAL.
    double="'{}'::float8",
    needs_exponent=False,
    infinity="'Infinity'::float8",
    raises_on_overflow=True,
    raises_on_underflow=True,
    # NaN is greater than every number here.
    without_nan="NULLIF({}, 'NaN'::float8)",
    number_input="NULLIF({}::float8, 'NaN'::float8)",
    real_input="NULLIF({}::varchar::float8, 'NaN'::float8)",
    parsed_input=f"CASE WHEN {{0}} ~ '{NUMBER_TEXT}' THEN {{0}}::float8 END",
    # Comparisons ignore trailing spaces, so each value gets a last character that is not one.
    text_input="COLLATE({}::varchar(4096) || '|', 'case_sensitive')",
    text_suffix="|",
    date_input="DATE_PART('epoch', {}::timestamp)::float8",
    truncate="TRUNC({})::int",
    max_columns=1664,
    max_view_columns=1600,
    max_bytes=16_000_000,
    max_name_length=127,
    name_length_unit="bytes",
)

ATHENA = replace(
    TRINO,
    name="athena",
    title="Athena",
    is_tested=False,
    based_on="trino",
    max_bytes=262_144,
    max_name_length=255,
    name_length_unit="bytes",
    settings=(),
)

DATABRICKS = replace(
    SPARK,
    name="databricks",
    title="Databricks",
    is_tested=False,
    based_on="spark",
    max_name_length=255,
)
