//! How MySQL spells SQL.

use sqlweir_core::adapter::{Dialect, FullNames, IdentifierCase, Templates};

const TYPE_ALIASES: &[(&str, &str)] = &[
    ("BYTEA", "LONGBLOB"),
    ("BYTES", "LONGBLOB"),
    ("FLOAT64", "DOUBLE"),
    ("INT64", "BIGINT"),
    ("JSONB", "JSON"),
    ("NUMBER", "DECIMAL"),
    ("STRING", "LONGTEXT"),
];

pub(crate) fn dialect() -> Dialect {
    let mut dialect = Dialect::default();
    dialect.name = "mysql".into();
    dialect.identifier_quote = '`';
    dialect.identifier_case = IdentifierCase::ExactTables;
    dialect.backslash_escapes = true;
    dialect.double_quoted_strings = true;
    dialect.triple_quotes = false;
    dialect.dollar_quotes = false;
    dialect.hash_comments = true;
    dialect.nested_comments = false;
    dialect.full_names = FullNames::Never;
    dialect.double_colon_casts = false;
    dialect.pipes_join_text = false;
    dialect.templates = templates();
    dialect.types.text = "LONGTEXT".into();
    dialect.types.double = "DOUBLE".into();
    dialect.types.timestamp = "DATETIME(6)".into();
    // A TIMESTAMP column holds only the years from 1970 to 2038, so an instant is a DATETIME in UTC.
    dialect.types.timestamp_tz = "DATETIME(6)".into();
    dialect.types.bare_decimal = Some((10, 0));
    dialect.type_changes.keeps_larger_sizes = true;
    dialect.type_aliases = TYPE_ALIASES.iter().map(|&(alias, name)| (alias.into(), name.into())).collect();
    dialect
}

fn templates() -> Templates {
    let mut templates = Templates::default();
    templates.hashes =
        [224, 256, 384, 512].map(|bits| (format!("SHA{bits}"), format!("SHA2({{text}}, {bits})"))).into();
    templates.regexp_search = "REGEXP_LIKE({text}, {pattern})".into();
    templates.text_length = "CHAR_LENGTH({text})".into();
    // A recursive query would stop at `cte_max_recursion_depth`.
    templates.date_series = "SELECT * FROM (SELECT {start} + INTERVAL (step - 1) * {count} {unit} AS {column} \
        FROM JSON_TABLE(CONCAT('[0', REPEAT(',0', TIMESTAMPDIFF({unit}, {start}, {end}) DIV {count} + 1), ']'), \
        '$[*]' COLUMNS (step FOR ORDINALITY)) AS steps) AS spine WHERE {column} <= {end}"
        .into();
    templates.first_rows = "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY {order}) AS _w \
        FROM {relation}) AS ranked WHERE _w = 1"
        .into();
    templates.same_value = "(({left}) <=> ({right}))".into();
    templates.user_functions =
        Some("SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION'".into());
    // Unlike a comparison, this tells apart texts that a collation calls equal.
    templates.row_hash = Some("CAST(CONV(LEFT(SHA2(JSON_ARRAY({columns}), 256), 15), 16, 10) AS SIGNED)".into());
    templates.array = "JSON_ARRAY({items})".into();
    templates.map = "JSON_OBJECT({pairs})".into();
    templates
}
