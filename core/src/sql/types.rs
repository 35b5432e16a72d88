//! The little that core needs to know of a type, from its name as any warehouse spells it.

/// Upper bounds that were not given count as this.
const UNBOUNDED: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    /// `digits` is how many the largest value has.
    Integer {
        digits: u32,
        signed: bool,
    },
    Decimal {
        whole: u32,
        fraction: u32,
    },
    Float {
        exact_digits: u32,
    },
    Text {
        length: u32,
    },
    Date,
    Timestamp {
        zoned: bool,
        precision: u32,
    },
    Other,
}

/// A type in upper case, without its collation.
pub(crate) fn bare(data_type: &str) -> String {
    let mut upper = data_type.to_ascii_uppercase();
    // One inside a nested type or a list is left.
    let collation = upper.split_once(" COLLATE ").filter(|(_, name)| !name.contains([')', '>', '[']));
    upper.truncate(collation.map_or(upper.len(), |(plain, _)| plain.len()));
    upper
}

/// A type's words in upper case, and the numbers between its brackets.
pub(crate) fn name_and_arguments(data_type: &str) -> (String, Vec<Option<u32>>) {
    let upper = bare(data_type);
    let (start, rest) = upper.split_once('(').unwrap_or((&upper, ""));
    let (arguments, end) = rest.split_once(')').unwrap_or((rest, ""));
    let words = Vec::from_iter(start.split_whitespace().chain(end.split_whitespace()));
    (words.join(" "), arguments.split(',').map(|text| text.trim().parse().ok()).collect())
}

pub(crate) fn family(data_type: &str) -> Family {
    let (name, arguments) = name_and_arguments(data_type);
    let argument = |index: usize| arguments.get(index).copied().flatten();
    let integer = |digits, signed| Family::Integer { digits, signed };
    let timestamp = |zoned, usual| Family::Timestamp { zoned, precision: argument(0).unwrap_or(usual) };
    match name.as_str() {
        "TINYINT" => integer(3, true),
        "SMALLINT" | "INT2" => integer(5, true),
        "MEDIUMINT" => integer(7, true),
        "INT" | "INTEGER" | "INT4" => integer(10, true),
        "BIGINT" | "INT8" | "INT64" => integer(19, true),
        "HUGEINT" => integer(39, true),
        "UTINYINT" | "TINYINT UNSIGNED" => integer(3, false),
        "USMALLINT" | "SMALLINT UNSIGNED" => integer(5, false),
        "MEDIUMINT UNSIGNED" => integer(8, false),
        "UINTEGER" | "INT UNSIGNED" => integer(10, false),
        "UBIGINT" | "BIGINT UNSIGNED" => integer(20, false),
        "DECIMAL" | "NUMERIC" | "NUMBER" | "BIGNUMERIC" => match (argument(0), argument(1).unwrap_or(0)) {
            (Some(precision), fraction) => Family::Decimal { whole: precision.saturating_sub(fraction), fraction },
            (None, _) if name == "BIGNUMERIC" => Family::Decimal { whole: UNBOUNDED, fraction: UNBOUNDED },
            (None, _) => Family::Decimal { whole: UNBOUNDED - 1, fraction: UNBOUNDED - 1 },
        },
        "REAL" | "FLOAT4" | "FLOAT" => Family::Float { exact_digits: 7 },
        "DOUBLE" | "DOUBLE PRECISION" | "FLOAT8" | "FLOAT64" => Family::Float { exact_digits: 15 },
        "TEXT" | "LONGTEXT" | "STRING" | "VARCHAR" | "CHARACTER VARYING" => {
            Family::Text { length: argument(0).unwrap_or(UNBOUNDED) }
        }
        "DATE" => Family::Date,
        "TIMESTAMP" | "DATETIME" | "TIMESTAMP WITHOUT TIME ZONE" => timestamp(false, 6),
        "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" => timestamp(true, 6),
        "TIMESTAMP_NTZ" => timestamp(false, 9),
        "TIMESTAMP_TZ" | "TIMESTAMP_LTZ" => timestamp(true, 9),
        "TIMESTAMP_S" => Family::Timestamp { zoned: false, precision: 0 },
        "TIMESTAMP_MS" => Family::Timestamp { zoned: false, precision: 3 },
        "TIMESTAMP_NS" => Family::Timestamp { zoned: false, precision: 9 },
        _ => Family::Other,
    }
}

/// Whether two names differ only in case and spacing.
pub(crate) fn are_equal(left: &str, right: &str) -> bool {
    let plain = |text: &str| text.split_whitespace().collect::<String>().to_ascii_uppercase();
    left == right || plain(left) == plain(right)
}

/// Whether every value of the old type is the same value in the new one.
pub(crate) fn widens(old: &str, new: &str) -> bool {
    if let (Some(old), Some(new)) = (old.strip_suffix("[]"), new.strip_suffix("[]")) {
        return widens(old, new);
    }
    family(old).widens_to(family(new))
}

impl Family {
    /// Whether every value of this family is the same value in another.
    pub(crate) fn widens_to(self, new: Self) -> bool {
        use Family::{Date, Decimal, Float, Integer, Text, Timestamp};
        match (self, new) {
            (Integer { digits: a, signed: from }, Integer { digits: b, signed: to }) => {
                if from == to {
                    a <= b
                } else {
                    to && a < b
                }
            }
            (Integer { digits, .. }, Decimal { whole, .. }) => digits <= whole,
            (Integer { digits, .. }, Float { exact_digits }) => digits <= exact_digits,
            (Decimal { whole: a, fraction: x }, Decimal { whole: b, fraction: y }) => a <= b && x <= y,
            (Decimal { whole, fraction }, Float { exact_digits }) => whole.saturating_add(fraction) <= exact_digits,
            (Float { exact_digits: a }, Float { exact_digits: b }) | (Text { length: a }, Text { length: b }) => a <= b,
            (Date, Timestamp { .. }) => true,
            (Timestamp { zoned: from, precision: a }, Timestamp { zoned: to, precision: b }) => a <= b && (to || !from),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_goes_one_way() {
        for (narrow, wide) in [
            ("INTEGER", "bigint"),
            ("INTEGER", "DECIMAL(12, 2)"),
            ("INTEGER", "double precision"),
            ("UINTEGER", "BIGINT"),
            ("DECIMAL(10,2)", "DECIMAL(12,3)"),
            ("numeric(10,2)", "numeric"),
            ("character varying(10)", "text"),
            ("VARCHAR(10) COLLATE latin1_bin", "LONGTEXT"),
            ("INT UNSIGNED", "BIGINT"),
            ("DATE", "timestamp(3) without time zone"),
            ("INTEGER[]", "BIGINT[]"),
        ] {
            assert!(widens(narrow, wide) && !widens(wide, narrow), "{narrow} to {wide}");
        }
        assert!(!widens("DECIMAL(10,2)", "DECIMAL(10,3)") && !widens("BIGINT", "DOUBLE") && !widens("INT", "TEXT"));
    }
}
