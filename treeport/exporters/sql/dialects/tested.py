"""The dialects that the tests run on the real engine."""

from treeport.exporters.sql.dialects.record import Dialect, Setting

NUMBER_TEXT = "^[[:space:]]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?[[:space:]]*$"
_HAS_UTC_OFFSET = ":[0-9.]+ *[-+][0-9]"

SQLITE = Dialect(
    name="sqlite",
    title="SQLite",
    # A misspelt name in double quotes would silently become a string.
    quotes="``",
    character="char({})",
    needs_exponent=False,
    # Before 3.47 about one shortest spelling in 7,000 is read as a neighbouring double.
    misreads_short_doubles=True,
    infinity="1e999",
    # NaN is stored as NULL.
    holds_nan=False,
    # -x is 0 - x.
    negates_zero=False,
    # Any column can hold text, which casts to 0. Text equals its cast only if it is a number.
    number_input="CASE WHEN CAST({0} AS NUMERIC) = {0} THEN CAST({0} AS REAL) END",
    is_boolean="typeof({}) = 'integer'",
    text_input="CAST({} AS TEXT) COLLATE BINARY",
    # A date is seconds already, or ISO text. strftime would round its fraction to milliseconds,
    # and takes an offset only as +HH:MM. It would also read 'now', and '2024' as a Julian day.
    date_input=(
        "CASE WHEN typeof({0}) <> 'text' THEN CAST({0} AS REAL) WHEN {0} GLOB '????-*'"
        " THEN (strftime('%s', substr({0}, 1, 19) || CASE"
        " WHEN {0} GLOB '*:*[-+]??' THEN substr({0}, -3) || ':00'"
        " WHEN {0} GLOB '*:*[-+]????' THEN substr({0}, -5, 3) || ':' || substr({0}, -2)"
        " ELSE ltrim(substr({0}, 20), '.0123456789 UTC') END) * 1e6"
        " + round(CAST('0' || substr({0}, 20) AS REAL) * 1e6)) / 1e6 END"
    ),
    timestamp="{}",
    truncate="CAST({} AS INTEGER)",
    greatest="MAX",
    least="MIN",
    # Before 3.46 the parser's stack holds 18 CASEs, and what surrounds a tree needs some of it.
    nesting=9,
    # Functions take 127 arguments before 3.48.
    arguments=127,
    fence="LIMIT -1 OFFSET 0",
    binder="subquery",
    replace_view="DROP VIEW IF EXISTS {0};\nCREATE VIEW {0} AS",
    max_columns=2000,
    max_nesting=15,
    max_bytes=1_000_000_000,
)

DUCKDB = Dialect(
    name="duckdb",
    title="DuckDB",
    infinity="CAST('Infinity' AS DOUBLE)",
    divides_by_zero=True,
    # NaN is greater than every number here.
    without_nan="NULLIF({}, CAST('NaN' AS DOUBLE))",
    number_input="NULLIF(CAST({} AS DOUBLE), CAST('NaN' AS DOUBLE))",
    parsed_input="NULLIF(TRY_CAST({} AS DOUBLE), CAST('NaN' AS DOUBLE))",
    is_boolean="typeof({}) = 'BOOLEAN'",
    text_input='(CAST({} AS VARCHAR) COLLATE "binary")',
    date_input="epoch_us({}) / 1e6",
    # TIMESTAMP drops an offset, and TIMESTAMPTZ reads a time without one in the session's zone.
    parsed_date_input=(
        f"CASE WHEN regexp_matches({{0}}, '{_HAS_UTC_OFFSET}')"
        " THEN epoch_us(CAST({0} AS TIMESTAMPTZ))"
        " WHEN regexp_matches({0}, '[0-9]') THEN epoch_us(CAST({0} AS TIMESTAMP)) END / 1e6"
    ),
    truncate="CAST(TRUNC({}) AS INTEGER)",
    lookup="[{values}][{index}]",
    # Planning a sum of CASEs takes time in proportion to the square of their number.
    trees_in_columns=True,
    # The optimiser turns list_contains back into IN.
    list_position="list_position([{values}], {value})",
    binder="subquery",
)

POSTGRES = Dialect(
    name="postgres",
    title="PostgreSQL",
    names_ignore_case=False,
    # The rest of a longer name is silently dropped.
    significant_name_bytes=63,
    # A backslash is plain only while standard_conforming_strings is on.
    escaped="\\",
    holds_nul=False,
    # A bare 0.1 is NUMERIC, which adds exactly, and so not as the model does.
    double="'{}'::float8",
    needs_exponent=False,
    infinity="'Infinity'::float8",
    raises_on_overflow=True,
    raises_on_underflow=True,
    # NaN is greater than every number here.
    without_nan="NULLIF({}, 'NaN')",
    number_input="NULLIF({}::float8, 'NaN')",
    # A boolean has no cast to float8. Text is the one type that every column casts to.
    flag_input=(
        "NULLIF(CASE pg_typeof({0})::text WHEN 'boolean' THEN {0}::text::boolean::int"
        " WHEN 'real' THEN {0}::text::real::float8 ELSE {0}::text::float8 END, 'NaN')"
    ),
    # Unlike pg_typeof, this is immutable, so a generated column can hold it.
    printed_flag_input=(
        "NULLIF(CASE {0}::text WHEN 'true' THEN 1 WHEN 'false' THEN 0"
        " ELSE {0}::text::float8 END, 'NaN')"
    ),
    real_input="NULLIF({}::text::float8, 'NaN')",
    parsed_input=(
        f"CASE WHEN {{0}}::text COLLATE \"C\" ~* '{NUMBER_TEXT}|^[-+]?inf(inity)?$'"
        " THEN {0}::text::float8 END"
    ),
    # A boolean's text is true or false, and its name is t or f. This is immutable too.
    is_boolean="{}::name IN ('t', 'f')",
    padded_input='textin(bpcharout({}::bpchar)) COLLATE "C"',
    compares_enums_directly=True,
    text_input='{}::text COLLATE "C"',
    date_input="EXTRACT(EPOCH FROM {})::float8",
    # The two casts differ as they do on DuckDB.
    parsed_date_input=(
        f"CASE WHEN {{0}}::text COLLATE \"C\" ~ '{_HAS_UTC_OFFSET}'"
        " THEN EXTRACT(EPOCH FROM {0}::text::timestamptz) WHEN {0}::text COLLATE \"C\" ~ '[0-9]'"
        " THEN EXTRACT(EPOCH FROM {0}::text::timestamp) END::float8"
    ),
    truncate="TRUNC({})::int",
    lookup="(ARRAY[{values}])[{index}]",
    tabulates_trees=True,
    fence="OFFSET 0",
    # A fence in a WITH list would keep a view's WHERE from reaching the table and its indexes.
    joins_laterally=True,
    binder="subquery",
    max_columns=1664,
    max_view_columns=1600,
    max_bytes=2**30 - 1,
    settings=(
        Setting("SET jit = off", "compiling the trees takes longer than it saves", from_nodes=500),
    ),
)

# MariaDB drops the UTC offset of a date in text, and MySQL converts it to the session's zone. So
# this cuts the offset off, pads it to a number of the form HHMMSS, and subtracts it.
_MYSQL_TEXT_DATE = (
    "WHEN CONCAT({0}) REGEXP '[1-9]' THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01',"
    " CONCAT(LEFT({0}, 10), REGEXP_REPLACE(SUBSTRING({0}, 11), ' *([-+].*|Z|UTC)$', '')))"
    " - 1000000 * TIME_TO_SEC(CAST(RPAD(REGEXP_REPLACE(SUBSTRING({0}, 11), '^[^-+]+|:', ''),"
    " 7, '0') AS SIGNED))"
)

MYSQL = Dialect(
    name="mysql",
    title="MySQL and MariaDB",
    quotes="``",
    trims_names=True,
    # A backslash escapes unless sql_mode has NO_BACKSLASH_ESCAPES, so no spelling suits both.
    escaped="\\",
    character="CHAR({} USING utf8mb4)",
    concatenation=("CONCAT({})", ", "),
    holds_nan=False,
    holds_negative_zero=False,
    raises_on_overflow=True,
    # Any text casts to a number, and an ENUM to its position. A number's character set is binary.
    number_input=(
        "CASE WHEN CHARSET({0}) = 'binary' THEN CAST({0} AS DOUBLE)"
        f" WHEN CONVERT({{0}} USING utf8mb4) REGEXP '{NUMBER_TEXT}'"
        " THEN CAST(CONCAT({0}) AS DOUBLE) END"
    ),
    double_input="CAST({} AS DOUBLE)",
    real_input="CAST(CONCAT({}) AS DOUBLE)",
    is_boolean="CHARSET({}) = 'binary'",
    # The usual collations ignore case, accents and trailing spaces.
    text_input="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
    # Text is accepted as a date without any error, so the query has to tell the two apart.
    date_input=(
        "CASE WHEN CHARSET({0}) = 'binary' THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0})"
        f" {_MYSQL_TEXT_DATE} END / 1e6"
    ),
    parsed_date_input=f"CASE {_MYSQL_TEXT_DATE} END / 1e6",
    timestamp="CAST({} AS DATETIME(6))",
    truncate="TRUNCATE({}, 0)",
    # MariaDB makes an integer of it where it expects a small number.
    floor="CAST(FLOOR({0}) AS DOUBLE)",
    # MariaDB has no lateral subquery, but JSON_TABLE can read the outer row.
    sum_table="JSON_TABLE(JSON_ARRAY({}), '$[0]' COLUMNS (treeport_sum DOUBLE PATH '$'))",
    # The default thread stack holds about 590 terms.
    terms=300,
    fence="LIMIT 18446744073709551615",
    max_columns=4096,
    max_stages=63,
    max_bytes=2**30,
    max_name_length=64,
    settings=(
        Setting(
            "SET GLOBAL max_allowed_packet = {size}",
            "the default is 16 MiB on MariaDB. Then connect again",
            from_bytes=2**24,
        ),
        Setting(
            "SET NAMES utf8mb4",
            "or connect with that character set, since categories are compared as UTF-8 bytes",
            unless_ascii=True,
        ),
    ),
)

CLICKHOUSE = Dialect(
    name="clickhouse",
    title="ClickHouse",
    quotes="``",
    names_ignore_case=False,
    escape="\\x{:02x}",
    escapes_names=True,
    escaped="\\'",
    needs_exponent=False,
    infinity="inf",
    divides_by_zero=True,
    # A DECIMAL's own cast is often one step off, and an Enum's gives its id. The type's test is
    # folded before the query runs.
    number_input=(
        "ifNull(if(match(toTypeName({0}), 'Decimal|Enum|String'),"
        " toFloat64OrNull(extract(toString({0}), '^[[:space:]]*(.*?)[[:space:]]*$')),"
        " toFloat64({0})), nan)"
    ),
    is_boolean="toTypeName({}) LIKE '%Bool%'",
    text_input="toString({})",
    # NaN fails every comparison here, and a Nullable column is slower.
    missing_number="nan",
    is_missing="isNaN({})",
    is_present="NOT isNaN({})",
    date_input="ifNull(toUnixTimestamp64Micro(toDateTime64({}, 6, 'UTC')) / 1e6, nan)",
    parsed_date_input=(
        "ifNull(toUnixTimestamp64Micro(parseDateTime64BestEffortOrNull(toString({}), 6, 'UTC'))"
        " / 1e6, nan)"
    ),
    timestamp="toDateTime64({}, 6, 'UTC')",
    truncate="accurateCastOrNull(trunc({}), 'Int32')",
    lookup="[{values}][{index}]",
    # A query's syntax tree may be 1,000 deep, and each term takes two levels.
    terms=200,
    # Each arm fills a whole column, and a leaf's number is an eighth the size of its value.
    looks_up_leaves=True,
    # Planning an operator costs as much as running it on 100,000 rows, and an array is one literal.
    walks_trees=True,
    tabulates_trees=True,
    binder="lambda",
    settings=(
        Setting("SET max_query_size = {size}", "the default is 256 KiB", from_bytes=2**18),
        Setting(
            "SET max_ast_elements = {size}, max_expanded_ast_elements = {size}",
            "the default of 50,000 may be too few",
            from_bytes=2**17,
        ),
    ),
)

SPARK = Dialect(
    name="spark",
    title="Spark SQL",
    quotes="``",
    escape="\\u{:04x}",
    escaped="\\'$",
    expands_variables=True,
    infinity="CAST('Infinity' AS DOUBLE)",
    # NaN is greater than every number here.
    without_nan="NANVL({}, NULL)",
    number_input="NANVL(CAST({} AS DOUBLE), NULL)",
    parsed_input="NANVL(TRY_CAST({} AS DOUBLE), NULL)",
    is_boolean="typeof({}) = 'boolean'",
    # The cast drops the column's collation.
    text_input="CAST({} AS STRING)",
    # Its functions that count seconds would go through the session's time zone.
    date_input=(
        "CAST(unix_date(CAST({0} AS DATE)) * 86400L + hour({0}) * 3600 + minute({0}) * 60"
        " + extract(SECOND FROM {0}) AS DOUBLE)"
    ),
    timestamp="CAST({} AS TIMESTAMP_NTZ)",
    truncate="CAST({} AS INT)",
    lookup="element_at(array({values}), {index})",
    # ATAN2 takes -0.0 for 0.
    sign_bit="SIGN(POW({}, -1))",
    # FLOOR gives a BIGINT.
    floor="IF(rint({0}) > {0}, rint({0}) - 1, rint({0}))",
    position="CAST(array_position(array({values}), {value}) AS DOUBLE)",
    # The analyser recurses over a sum, on the JVM's default stack.
    terms=200,
    # Partial sums fail inside a scalar subquery here.
    ordered_sum="aggregate(array({}), 0e0, (treeport_a, treeport_b) -> treeport_a + treeport_b)",
    # The optimiser merges two stages unless the second reads the first twice.
    read_twice="NANVL({0}, {0})",
    # Compiling 100 trees to Java takes about a minute. Spark interprets zip_with's lambda, though
    # it compiles those of transform and aggregate.
    long_expression="zip_with(array(0), array(0), (treeport_i, treeport_j) -> {})[0]",
    binder="subquery",
)

TRINO = Dialect(
    name="trino",
    title="Trino",
    infinity="CAST('Infinity' AS DOUBLE)",
    divides_by_zero=True,
    without_nan="IF(is_nan({0}), NULL, {0})",
    number_input="IF(is_nan(CAST({0} AS DOUBLE)), NULL, CAST({0} AS DOUBLE))",
    # The driver gets a REAL as JSON. Its cast to VARCHAR has other digits.
    real_input=(
        "IF(is_nan(CAST({0} AS DOUBLE)), NULL,"
        " CAST(json_extract_scalar(CAST({0} AS JSON), '$') AS DOUBLE))"
    ),
    parsed_input="IF(is_nan(TRY_CAST({0} AS DOUBLE)), NULL, TRY_CAST({0} AS DOUBLE))",
    is_boolean="typeof({}) = 'boolean'",
    text_input="CAST({} AS VARCHAR)",
    date_input="round(to_unixtime(with_timezone(CAST({} AS TIMESTAMP(6)), 'UTC')) * 1e6) / 1e6",
    timestamp="CAST({} AS TIMESTAMP(6))",
    truncate="CAST(truncate({}) AS INTEGER)",
    lookup="element_at(ARRAY[{values}], {index})",
    # Functions take 127 arguments.
    arguments=127,
    # The analyser recurses over a sum, on the JVM's default stack.
    terms=100,
    max_expression_terms=150,
    # Each column is compiled to a JVM method of its own, which can hold 64 KB.
    trees_in_columns=True,
    max_case_tests=150,
    # The planner inlines any column that is read only once.
    read_twice="greatest({0}, {0})",
    # A lambda gets a method of its own too.
    long_value="transform(ARRAY[0], treeport_i -> {})[1]",
    max_bytes=1_000_000_000,
    settings=(
        Setting(
            "query.max-length={size}",
            "a line for config.properties, whose default is 1,000,000",
            from_bytes=1_000_000,
        ),
    ),
)
