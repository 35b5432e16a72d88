//! How a row is hashed.
//!
//! DuckDB's `HASH` is made for joins, where a collision costs only time, and gives some everyday values the same number.
//! MD5 of a value's text does not, and takes several times as long. So each common type has what makes `HASH` safe.

use sqlweir_core::adapter::Templates;

/// `HASH` only XORs the last column in, so the result is hashed once more.
const ROW: &str = "HASH(HASH({columns}))";

const ANY_VALUE: &str = "MD5_NUMBER(CAST({value} AS VARCHAR))";

/// `HASH` multiplies in a block of eight bytes at a time, so a byte reaches only the bits from its place in the block
/// upwards, and texts that differ only in the last byte of each share 256 hashes. A text within one block has a hash of
/// its own. A longer one is also hashed moved by three bytes and by five, which lets every byte reach 80 bits or more in
/// all. As bytes, it has no collation.
const TEXT: &str = "CASE WHEN STRLEN({value}) < 8 THEN HASH(ENCODE({value})) \
    ELSE HASH(ENCODE({value}), ENCODE(CONCAT('...', {value})), ENCODE(CONCAT('.....', {value}))) END";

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

#[cfg(test)]
mod tests {
    use super::*;

    /// `HASH` alone has eight hashes for these million texts.
    #[test]
    fn texts_that_differ_only_in_the_case_of_every_eighth_letter_have_their_own_hashes() {
        let blocks = Vec::from_iter((0..20).map(|bit| format!("IF(range >> {bit} & 1 = 1, 'abcdefgh', 'abcdefgH')")));
        let texts = format!("SELECT CONCAT({}) AS text FROM range(1 << 20)", blocks.join(", "));
        let query = format!("SELECT COUNT(DISTINCT {}) FROM ({texts})", TEXT.replace("{value}", "text"));
        let client = duckdb::Connection::open_in_memory().unwrap();
        assert_eq!(client.query_row(&query, [], |row| row.get::<_, i64>(0)).unwrap(), 1 << 20);
    }
}
