//! Fingerprints name physical tables. If a hash here changes, an upgrade would rebuild someone's warehouse: fix the
//! code and not the hash. A new property gets a new case.

use super::fingerprint;
use crate::adapter::Dialect;

const QUERY: &str = "SELECT id, name, day, updated_at FROM raw.orders";

/// The data and definition hashes, the model's properties, and what follows its header.
const CASES: &[(&str, &str, &str)] = &[
    ("4503640bb35c8887 d2ff547376ce45dc", "kind VIEW", QUERY),
    ("cfee4c72a0ed52ad 86312b585b408c75", "kind VIEW (materialized true)", QUERY),
    ("c8508d1a6f52a825 eb6f2e2ebf932cb1", "kind FULL", QUERY),
    ("2f8fa8ca6f26e679 0fea1669d6da23ac", "kind EMBEDDED", QUERY),
    ("1a07640861e105a2 9816fe262f4fbd9a", "kind EXTERNAL, columns (id INT, name TEXT)", ""),
    ("85aff07bc34d75ef ead0e90bb855fa5a", "kind SEED (path 'rows.csv')", ""),
    ("9f0a3bd07a1f0854 ec3bb21691f1c8db", "kind INCREMENTAL_BY_TIME_RANGE (time_column day)", QUERY),
    (
        "ac915fac0ba98af4 926ee08d9930d4f7",
        "kind INCREMENTAL_BY_TIME_RANGE (time_column (day, '%Y%m%d'), lookback 2, batch_size 7), cron '@hourly'",
        QUERY,
    ),
    ("cab88a654f2b4e77 b8b4c57a4bdde042", "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key (id, day))", QUERY),
    (
        "bc404d4b0a15a5c1 d987063a1343b6a6",
        "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id, when_matched (WHEN MATCHED THEN UPDATE SET target.name = source.name), merge_filter source.id > 0)",
        QUERY,
    ),
    ("93c21bed42419012 327f7cf50ef08896", "kind INCREMENTAL_BY_PARTITION, partitioned_by day", QUERY),
    ("984d527c1f366fc3 e8926987ff580f21", "kind INCREMENTAL_UNMANAGED", QUERY),
    (
        "41842432480f3a8e 9a623354275fb9c9",
        "kind INCREMENTAL_UNMANAGED (insert_overwrite true), partitioned_by day",
        QUERY,
    ),
    ("943e476175d3149c a78830820db43d7f", "kind SCD_TYPE_2_BY_TIME (unique_key id)", QUERY),
    (
        "f95219ad46f19e08 65d34f00812d374e",
        "kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns [name], invalidate_hard_deletes true)",
        QUERY,
    ),
    (
        "a7349288a6263be3 42321c6ce26ba78a",
        "kind FULL, stamp 'two', clustered_by id, physical_properties (retention = 7), columns (id BIGINT)",
        "SELECT 1 AS id",
    ),
    (
        "c8508d1a6f52a825 e0a76f5fe98ff837",
        "kind FULL, owner ana, description 'Orders', tags (a, b), grain id, start '2024-01-01', audits (not_null(columns := (id)))",
        QUERY,
    ),
    (
        "7ece95d5f12fb3ca e9d0e8df4f6eeadc",
        "kind FULL",
        "@DEF(least, 3); SET x = 1; SELECT @least AS n, @region AS r, 'It''s' AS \"Text\", 1.50 AS d; ANALYZE",
    ),
    (
        "c29583cf3142cf50 04b73d70c3c63e80",
        "kind FULL",
        "JINJA_QUERY_BEGIN; SELECT {{ var('region') | length }} AS n; JINJA_END;",
    ),
];

fn hashes(properties: &str, body: &str) -> String {
    let files = [
        ("config.yaml", "gateways: {local: {connection: {type: generic}}}\nvariables: {region: north}"),
        ("models/rows.csv", "id,name\n1,Quay\n2,\n"),
        ("models/m.sql", &format!("MODEL (name shop.orders, {properties});\n{body}")),
    ];
    let found = fingerprint::of(&crate::project::tests::load(&files)[0], &Dialect::default());
    format!("{} {}", found.data, found.definition)
}

#[test]
fn the_hashes_of_every_kind_are_frozen() {
    let found: Vec<_> = CASES.iter().map(|(_, properties, body)| hashes(properties, body)).collect();
    assert_eq!(found, CASES.iter().map(|(frozen, ..)| *frozen).collect::<Vec<_>>());
}

#[test]
fn layout_comments_and_the_case_of_keywords_are_not_in_the_data_hash() {
    let reworded = "select id ,name, /* the date */ day,\n\tupdated_at\nfrom raw.orders;";
    assert_eq!(hashes("KIND full", reworded)[..16], hashes("kind FULL", QUERY)[..16]);
}
