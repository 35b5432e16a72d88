//! How Trino spells SQL.

use sqlweir_core::adapter::{Dialect, IdentifierCase, Templates};

pub(crate) fn dialect() -> Dialect {
    let mut dialect = Dialect::default();
    dialect.name = "trino".into();
    dialect.identifier_case = IdentifierCase::Insensitive;
    dialect.dollar_quotes = false;
    dialect.nested_comments = false;
    dialect.double_colon_casts = false;
    dialect.integer_division = true;
    dialect.values_lists = true;
    dialect.mends.quoted_date_parts = true;
    dialect.templates = templates();
    dialect.types.text = "VARCHAR".into();
    dialect.types.double = "DOUBLE".into();
    dialect.types.timestamp = "TIMESTAMP(6)".into();
    dialect.types.timestamp_tz = "TIMESTAMP(6) WITH TIME ZONE".into();
    dialect.types.bare_decimal = Some((38, 0));
    let aliases: [(&str, &[&str]); 9] = [
        ("VARCHAR", &["NVARCHAR", "STRING", "TEXT"]),
        ("DOUBLE", &["FLOAT8"]),
        ("REAL", &["FLOAT", "FLOAT4"]),
        ("BIGINT", &["INT8", "INT64", "LONG"]),
        ("INTEGER", &["INT4"]),
        ("DECIMAL", &["NUMERIC"]),
        ("BOOLEAN", &["BOOL"]),
        ("TIMESTAMP", &["DATETIME"]),
        ("TIMESTAMP WITH TIME ZONE", &["TIMESTAMPTZ"]),
    ];
    for (name, aliases) in aliases {
        dialect.type_aliases.extend(aliases.iter().map(|&alias| (alias.into(), name.into())));
    }
    dialect
}

fn templates() -> Templates {
    let mut templates = Templates::default();
    for name in ["MD5", "SHA1", "SHA256", "SHA512"] {
        templates.hashes.insert(name.into(), format!("LOWER(TO_HEX({name}(TO_UTF8({{text}}))))"));
    }
    // In a query, `day(seen)` is the day of the month.
    for unit in ["YEAR", "MONTH", "DAY", "HOUR"] {
        templates.partition_transforms.insert(unit.into(), Some(format!("DATE_TRUNC('{unit}', {{arguments}})")));
    }
    templates.partition_transforms.extend(["BUCKET", "TRUNCATE", "VOID"].map(|name| (name.into(), None)));
    templates.regexp_search = "REGEXP_LIKE({text}, {pattern})".into();
    templates.date_series =
        "SELECT {column} FROM UNNEST(SEQUENCE({start}, {end}, INTERVAL '{count}' {unit})) AS spine ({column})".into();
    templates.first_rows = "SELECT * FROM (SELECT * FROM {relation} \
        ORDER BY ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY {order}) FETCH FIRST 1 ROW WITH TIES)"
        .into();
    templates.row_hash =
        Some("FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(JSON_FORMAT(CAST(ROW({columns}) AS JSON)))))".into());
    templates.hashed_value = Some("CAST({value} AS VARCHAR)".into());
    templates.array = "ARRAY[{items}]".into();
    templates.parse_json = "JSON_PARSE({text})".into();
    templates.map = "MAP(ARRAY[{keys}], ARRAY[{values}])".into();
    templates.record = "ROW({fields})".into();
    // Only an equality is hashed. The arrays are empty for a value that does not equal itself, as NULL does not.
    templates.same_value = "(FILTER(ARRAY[{left}], v -> v = v) = FILTER(ARRAY[{right}], v -> v = v) \
        AND ({left}) IS NOT DISTINCT FROM ({right}))"
        .into();
    templates
}
