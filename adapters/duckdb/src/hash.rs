//! How a row is hashed.
//!
//! DuckDB's `HASH` is made for joins, where a collision costs only time, and gives some everyday values the same number.
//! MD5 of a value's text does not, and takes five to ten times as long. So each common type has what makes `HASH` safe.

use sqlweir_core::adapter::Templates;

/// `HASH` only XORs the last column in, so the result is hashed once more.
const ROW: &str = "HASH(HASH({columns}))";

const ANY_VALUE: &str = "MD5_NUMBER(CAST({value} AS VARCHAR))";

/// `HASH` multiplies in eight bytes at a time, so texts that differ only in every eighth byte share 256 hashes. A text
/// within one such block has a hash of its own. As bytes, it has no collation.
const TEXT: &str = "CASE WHEN STRLEN({value}) < 8 THEN HASH(ENCODE({value})) ELSE HASH(MD5_NUMBER({value})) END";

/// `HASH` takes -0 for 0.
const FLOAT: &str = "{value}, SIGNBIT({value})";

/// `HASH` XORs the halves of 128 bits, and so takes -1 for 0, and 2^64 for 1. Their magnitudes tell such numbers apart.
const WIDE_NUMBER: &str = "{value}, CAST({value} AS DOUBLE)";

/// It is one number of 64 bits.
const INSTANT: &str = "{value}";

pub(crate) fn set_templates(templates: &mut Templates) {
    let by_type = [
        ("VARCHAR", TEXT),
        ("FLOAT", FLOAT),
        ("DOUBLE", FLOAT),
        ("HUGEINT", WIDE_NUMBER),
        ("DECIMAL", WIDE_NUMBER),
        ("TIMESTAMP WITH TIME ZONE", INSTANT),
    ];
    templates.row_hash = Some(ROW.into());
    templates.hashed_value = Some(ANY_VALUE.into());
    templates.hashed_types = by_type.into_iter().map(|(name, template)| (name.into(), template.into())).collect();
}
