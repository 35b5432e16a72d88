//! What a declared type asks of a cell.

use crate::adapter::Dialect;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Text {
        length: Option<usize>,
    },
    Integer {
        least: i128,
        greatest: i128,
    },
    /// The precision and the scale, where they are given.
    Decimal(Option<(usize, usize)>),
    Float,
    Boolean,
    Date,
    Time,
    Timestamp,
    Instant,
    Uuid,
    Json,
    /// Left to the warehouse.
    Other,
}

impl Type {
    pub(super) fn parse(declared: &str, dialect: &Dialect) -> Self {
        let upper = declared.to_uppercase();
        let (before, rest) = upper.split_once('(').unwrap_or((&upper, ")"));
        let (arguments, after) = rest.split_once(')').unwrap_or((rest, ""));
        let name = before.split_whitespace().chain(after.split_whitespace()).collect::<Vec<_>>().join(" ");
        let mut arguments = arguments.split(',').map(|argument| argument.trim().parse::<usize>().ok());
        let (first, second) = (arguments.next().flatten(), arguments.next().unwrap_or(Some(0)));
        let signed = |bits: u32| {
            // Where 64 bits are not called BIGINT, all of these names stand for one wide type.
            let spare = if dialect.types.integer.eq_ignore_ascii_case("BIGINT") { 128 - bits } else { 0 };
            Self::Integer { least: i128::MIN >> spare, greatest: i128::MAX >> spare }
        };
        let unsigned = |bits: u32| Self::Integer { least: 0, greatest: (1 << bits) - 1 };
        match name.as_str() {
            "TEXT" | "STRING" | "VARCHAR" | "CHAR" | "CHARACTER" | "CHARACTER VARYING" | "CHAR VARYING" | "NCHAR"
            | "NVARCHAR" | "NVARCHAR2" | "VARCHAR2" | "BPCHAR" | "CITEXT" => Self::Text { length: first },
            "TINYINT" | "INT1" | "BYTEINT" => signed(8),
            "SMALLINT" | "INT2" | "INT16" | "SHORT" => signed(16),
            "INT" | "INTEGER" | "INT4" | "INT32" | "SIGNED" => signed(32),
            "BIGINT" | "INT8" | "LONG" => signed(64),
            "INT64" => Self::Integer { least: i64::MIN.into(), greatest: i64::MAX.into() },
            "HUGEINT" | "INT128" => signed(128),
            "UTINYINT" => unsigned(8),
            "USMALLINT" => unsigned(16),
            "UINTEGER" | "UINT" => unsigned(32),
            "UBIGINT" => unsigned(64),
            "DECIMAL" | "DEC" | "NUMERIC" | "NUMBER" => Self::Decimal(first.zip(second).or(dialect.types.bare_decimal)),
            "BIGNUMERIC" | "BIGDECIMAL" => Self::Decimal(first.zip(second)),
            "DOUBLE" | "DOUBLE PRECISION" | "FLOAT" | "FLOAT4" | "FLOAT8" | "FLOAT64" | "REAL" => Self::Float,
            "BOOLEAN" | "BOOL" | "LOGICAL" => Self::Boolean,
            "DATE" => Self::Date,
            "TIME" | "TIME WITHOUT TIME ZONE" => Self::Time,
            "TIMESTAMPTZ" | "TIMESTAMP_TZ" | "TIMESTAMPLTZ" | "TIMESTAMP_LTZ" => Self::Instant,
            "TIMESTAMP WITH TIME ZONE" | "TIMESTAMP WITH LOCAL TIME ZONE" => Self::Instant,
            _ if name.eq_ignore_ascii_case(&dialect.types.timestamp_tz) => Self::Instant,
            "TIMESTAMP"
            | "DATETIME"
            | "TIMESTAMP WITHOUT TIME ZONE"
            | "TIMESTAMPNTZ"
            | "TIMESTAMP_NTZ"
            | "TIMESTAMP_S"
            | "TIMESTAMP_MS"
            | "TIMESTAMP_US"
            | "TIMESTAMP_NS" => Self::Timestamp,
            "UUID" => Self::Uuid,
            "JSON" | "JSONB" => Self::Json,
            _ => Self::Other,
        }
    }
}
