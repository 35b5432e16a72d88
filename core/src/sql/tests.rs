use proptest::prelude::*;

use super::dialect::{Dialect, IdentifierCase};
use super::*;
use crate::ObjectName;

fn paths() -> Dialect {
    let aliases = [("TEXT", "STRING"), ("INT", "INT64"), ("DOUBLE", "FLOAT64"), ("DOUBLE PRECISION", "FLOAT64")];
    Dialect {
        identifier_quote: '`',
        identifier_case: IdentifierCase::ExactTables,
        double_quoted_strings: true,
        path_names: true,
        double_colon_casts: false,
        type_aliases: aliases.map(|(from, to)| (from.into(), to.into())).into(),
        ..Dialect::default()
    }
}

/// Checks that the references are the names between `«` and `»`.
fn check_references(dialect: &Dialect, cases: &[&str]) {
    for marked in cases {
        let mut sql = marked.replace(['«', '»'], "");
        for reference in references(&sql.clone(), Names::new(dialect, Some("db"))).iter().rev() {
            sql.insert(reference.span.end, '»');
            sql.insert(reference.span.start, '«');
        }
        assert_eq!(&sql, marked);
    }
}

#[test]
fn references_are_the_tables_of_a_query() {
    check_references(
        &Dialect::default(),
        &[
            "SELECT o.id, o.s.f FROM «a.b» o, «c.d» JOIN «e.f.g» ON o.id = d.id, «h.i» WHERE o.x GROUP BY o.a, o.b",
            "WITH c AS (FROM «a.b»), d AS (TABLE «a.c») FROM c, «a.d» SELECT c.x, c.y ORDER BY c.x, c.y",
            "SELECT 1 FROM «a.b» ASOF JOIN «a.c» USING (x, y) POSITIONAL JOIN «a.d», LATERAL (SELECT b.x FROM «a.e»)",
            "SELECT 1 FROM ((«a.b» JOIN «a.c» ON b.x) LEFT JOIN («a.d» CROSS JOIN «a.e») ON f(b.x, c.y)), «a.f»",
            "SELECT EXTRACT(day FROM o.at), TRIM(FROM o.a), SUBSTRING(o.a FROM o.b FOR o.c) FROM «a.o»",
            "SELECT o.a IS DISTINCT FROM o.b, o.a IS NOT DISTINCT FROM o.b, o.c FROM «a.o»",
            "SELECT EXTRACT(day FROM (SELECT x FROM «a.b»)), NTH_VALUE(x, 2) FROM FIRST OVER w, t.y",
            "SELECT * FROM a.f(t.x, t.y) AS t(a, b), UNNEST([t.a, t.b]), «a.b», (VALUES (t.a), (t.b)), 'a.csv', «a.c»",
            "SELECT [x.a FOR x IN t.l IF x.b], {'k': t.a, 'l': t.b}, t.from, t.join, t.x FROM «a.t»",
            "PIVOT «a.b» ON b.x, b.y USING sum(b.z), max(b.z) GROUP BY b.k",
            "SELECT * FROM (UNPIVOT «a.b» ON b.x, b.y INTO NAME n VALUE v), «a.c» PIVOT (sum(c.x) FOR y IN (1)), «a.d»",
            "WITH c AS (SELECT 1) PIVOT (SELECT * FROM «a.b») ON b.x, b.y",
            "SELECT * FROM (DESCRIBE «a.b») UNION ALL TABLE «a.c» UNION BY NAME FROM (SUMMARIZE «a.d»)",
            "SELECT 1 FROM o: «a.b», ONLY «a.c» WHERE o.x IN (SELECT t.y FROM «\"A b\".\"c.d\"» t)",
            "WITH shop AS (SELECT 1) SELECT 'FROM a.b' FROM shop JOIN «shop.items» ON true -- FROM a.c",
            "SELECT 1 FROM «a.b» JOIN «a.c» ON CASE WHEN b.x THEN c.y END, «a.d» WINDOW v AS (), w AS (ORDER BY b.x, b.y)",
        ],
    );
}

#[test]
fn references_are_the_tables_of_a_statement() {
    check_references(
        &Dialect::default(),
        &[
            "INSERT INTO «a.b» (x, y) SELECT c.x, c.y FROM «a.c» ON CONFLICT (x) DO UPDATE SET x = excluded.x, y = b.y",
            "INSERT OR REPLACE INTO «a.b» VALUES (1); INSERT «a.c» TABLE «a.d»",
            "UPDATE «a.b» SET x = c.x, y = c.y FROM «a.c», «a.d» WHERE b.x RETURNING b.x, b.y",
            "WITH c AS (SELECT 1) DELETE FROM «a.b» USING «a.c», «a.d» WHERE b.x",
            "MERGE INTO «a.b» t USING «a.c» s ON t.x = s.x WHEN MATCHED THEN UPDATE SET t.x = s.x, t.y = s.y",
            "CREATE UNIQUE INDEX IF NOT EXISTS i ON «a.b» USING btree (x, y)",
            "ALTER TABLE IF EXISTS «a.b» ADD FOREIGN KEY (x) REFERENCES «a.c» (y)",
            "TRUNCATE TABLE «a.b», «a.c»; ANALYZE «a.d»; VACUUM ANALYZE «a.e»; DROP VIEW IF EXISTS «a.f»",
            "COMMENT ON TABLE «a.b» IS 'x'; COMMENT ON COLUMN «a.b».c IS 'x'",
            "GRANT SELECT, UPDATE (x) ON «a.b», «a.c» TO r; REVOKE SELECT ON TABLE «a.d» FROM r",
            "CREATE TABLE «a.b» AS FROM «a.c»; CREATE TABLE t (LIKE «a.d»); COPY «a.e» FROM 'e.csv'",
            "CREATE SCHEMA a.b; CREATE MACRO a.f(x) AS x.y; CALL a.p(); SET a.b = 1",
        ],
    );
}

#[test]
fn paths_are_tables_unless_they_start_at_an_alias() {
    check_references(
        &paths(),
        &[
            "SELECT 1 FROM «my-project-1.d.t», «`p.d.t`», «`p`.d.`t`», «p-2x.d.u» WHERE a-b.c",
            "SELECT (SELECT 1 FROM O.tags) FROM «d.orders» o, o.items i LEFT JOIN i.parts.list, UNNEST(x) u, u.y",
            "WITH c AS (SELECT * FROM «c.raw») SELECT * FROM c, c.items",
            "SELECT 1 FROM «d.shop» JOIN (SELECT 1 FROM «shop.orders») ON true UNION ALL SELECT 1 FROM «shop.shop»",
            "SELECT * FROM ML.PREDICT(MODEL d.m, TABLE «d.t»), UNNEST(x) WITH OFFSET AS n, «d.u»",
        ],
    );
}

#[test]
fn references_follow_case_rules_and_catalogs() {
    let dialect = Dialect::default();
    let names = Names::new(&dialect, Some("db"));
    let found = references("FROM Shop.Orders, DB.shop.\"Items\", other.shop.x", names);
    let found: Vec<_> = found.iter().map(|reference| reference.name.to_string()).collect();
    assert_eq!(found, ["shop.orders", "shop.Items", "other.shop.x"]);
}

/// Moves `a.t` to `p.a_t`, puts a query in for schema `q`, and leaves schema `raw`. Quotes are left out of the result.
fn spliced(sql: &str, dialect: &Dialect) -> String {
    let mut resolve = |name: &ObjectName| {
        Ok(match name.schema().name() {
            "raw" => None,
            "q" => Some(Relation::Query("SELECT 1 -- one\nAS x; -- end".into())),
            schema => Some(Relation::Object(ObjectName::new("p", &format!("{schema}_{}", name.name())))),
        })
    };
    let names = Names::new(dialect, Some("db"));
    splice(sql, names, &mut resolve).unwrap().replace(dialect.identifier_quote, "").replace("db.p.", "")
}

#[test]
fn splicing_keeps_columns_pointing_at_their_tables() {
    for (sql, expected) in [
        ("SELECT t.x /* a.t */ FROM a.t WHERE y", "SELECT t.x /* a.t */ FROM a_t AS t WHERE y"),
        ("FROM a.t u, a.t AS v, w: a.t, raw.t", "FROM a_t u, a_t AS v, w: a_t, raw.t"),
        (
            "SELECT a.t.x, A.t.*, db.a.t.s.f, raw.u.x FROM a.t, raw.u",
            "SELECT t.x, t.*, t.s.f, raw.u.x FROM a_t AS t, raw.u",
        ),
        ("SELECT a.t.x, b.t.x FROM a.t, b.t", "SELECT _1_t.x, _2_t.x FROM a_t AS _1_t, b_t AS _2_t"),
        ("SELECT a.t.x, raw.t.x FROM a.t, raw.t", "SELECT _1_t.x, raw.t.x FROM a_t AS _1_t, raw.t"),
        ("SELECT t.x FROM a.t UNION SELECT t.x FROM b.t", "SELECT t.x FROM a_t AS t UNION SELECT t.x FROM b_t AS t"),
        (
            "SELECT t.y FROM a.t WHERE EXISTS (FROM b.t WHERE t.x = a.t.x)",
            "SELECT _1_t.y FROM a_t AS _1_t WHERE EXISTS (FROM b_t AS t WHERE t.x = _1_t.x)",
        ),
        ("SELECT a.t.x FROM a.t AS a", "SELECT a.t.x FROM a_t AS a"),
        ("FROM q.t\nWHERE q.t.x", "FROM (SELECT 1 AS x) AS t\nWHERE t.x"),
        ("TABLE q.t UNION TABLE a.t", "(SELECT 1 AS x) UNION TABLE a_t"),
        ("FROM a\n.t ASOF JOIN a.u USING (x)", "FROM a_t AS t\n ASOF JOIN a_u AS u USING (x)"),
        ("INSERT INTO a.t (x) FROM a.u", "INSERT INTO a_t (x) FROM a_u AS u"),
        ("UPDATE a.t SET x = a.t.y", "UPDATE a_t AS t SET x = t.y"),
        ("DELETE FROM a.t WHERE t.y", "DELETE FROM a_t AS t WHERE t.y"),
        ("CREATE INDEX i ON a.t (x)", "CREATE INDEX i ON a_t (x)"),
        ("COMMENT ON COLUMN a.t.x IS 'y'", "COMMENT ON COLUMN a_t.x IS 'y'"),
    ] {
        assert_eq!(spliced(sql, &Dialect::default()), expected);
    }
    assert_eq!(spliced("SELECT `db.a.t`.x FROM `db.a.t`, t.list", &paths()), "SELECT t.x FROM a_t AS t, t.list");
}

#[test]
fn stars_are_told_from_counts_and_products() {
    let dialect = Dialect::default();
    for sql in [
        "SELECT * FROM t",
        "SELECT a FROM (SELECT b, t.* FROM t)",
        "SELECT DISTINCT ON (a) * REPLACE (1 AS b) FROM t",
        "SELECT max(COLUMNS('a.*')) FROM t",
        "WITH c AS (FROM t) SELECT a FROM c",
        "SELECT a FROM t UNION TABLE u",
        "PIVOT t ON a",
    ] {
        assert!(has_star(sql, &dialect), "{sql}");
    }
    for sql in
        ["SELECT count(*), a * b, (a) * replace(b, '*', ''), 2.*3, EXTRACT(day FROM x) FROM t", "FROM t SELECT a"]
    {
        assert!(!has_star(sql, &dialect), "{sql}");
    }
}

#[test]
fn commas_semicolons_names_and_calls_are_mended() {
    for (sql, expected) in [
        ("SELECT a,\nFROM t GROUP BY a, ORDER BY f(a,),; -- c", "SELECT a\nFROM t GROUP BY a ORDER BY f(a) -- c"),
        (
            "SELECT sum(a) value, t.b name, d::DATE day, (a::INT)",
            "SELECT sum(a) AS value, t.b AS name, d::DATE AS day, (a::INT) AS a",
        ),
        ("SELECT nvl(a, CURRENT_TIMESTAMP()), s.nvl(a)", "SELECT COALESCE(a, CURRENT_TIMESTAMP), s.nvl(a)"),
        (
            "(SELECT t.a, u.b, t.c, u.c FROM t, u GROUP BY A, b + 1, c, b) ORDER BY x, a",
            "(SELECT t.a, u.b, t.c, u.c FROM t, u GROUP BY t.A, b + 1, c, u.b) ORDER BY x, a",
        ),
        ("WITH c AS (SELECT 1,), SELECT a,FROM c", "WITH c AS (SELECT 1) SELECT a FROM c"),
        ("SELECT id::INT, CAST(o.\"Id\" AS INT)FROM o", "SELECT id::INT AS id, CAST(o.\"Id\" AS INT) AS \"Id\" FROM o"),
        ("SELECT TRY_CAST(a::TEXT AS INT)::DECIMAL(9, 2)[],", "SELECT TRY_CAST(a::TEXT AS INT)::DECIMAL(9, 2)[] AS a"),
        (
            "FROM (SELECT DISTINCT ON (k) a::DOUBLE PRECISION) SELECT b::TIMESTAMP WITH TIME ZONE UNION SELECT c::INT",
            "FROM (SELECT DISTINCT ON (k) a::DOUBLE PRECISION AS a) SELECT b::TIMESTAMP WITH TIME ZONE AS b \
             UNION SELECT c::INT AS c",
        ),
    ] {
        assert_eq!(rewrite(sql, &Dialect::default()), expected);
    }
    for sql in [
        "SELECT a::INT b, a::INT AS c, -a::INT, a::INT + 1, f(a)::INT, NULL::INT, '1'::INT, f(a, b::INT), x: a::INT",
        "SELECT a, qualify, {b: 1, limit: 2}, ',' FROM t ORDER BY a, b::INT",
        "SELECT d + INTERVAL (n) DAY, INTERVAL n DAY, NOT value, a AND value, t.name, f(a)::TEXT, f(a) AS day",
        "GRANT UPDATE (a), SELECT ON t TO r",
        "SELECT t.a FROM t FULL JOIN u USING (a) GROUP BY a, t.a",
        "SELECT t.a FROM t, u UNION SELECT a FROM u, v GROUP BY a",
    ] {
        assert_eq!(rewrite(sql, &Dialect::default()), sql);
    }
}

#[test]
fn reserved_words_are_quoted_only_where_they_are_names() {
    let mended = |sql| rewrite(sql, &Dialect::default());
    assert_eq!(
        mended("WITH Order AS (SELECT a, end + 1, {# it's #}group::INT FROM t) SELECT order.desc FROM order"),
        r#"WITH "order" AS (SELECT a, "end" + 1,  "group"::INT AS "group" FROM t) SELECT "order".desc FROM "order""#
    );
    for sql in [
        "SELECT CASE WHEN a THEN LEFT(b, 1) END, f(a ORDER BY b DESC, c) FROM t LEFT JOIN u ON a LIMIT -1",
        "WITH c AS (TABLE t) INSERT INTO u VALUES (DEFAULT, 1)",
        "VACUUM (FULL, ANALYZE) t",
    ] {
        assert_eq!(mended(sql), sql);
    }
}

#[test]
fn a_dialect_chooses_its_mends() {
    let mut dialect = paths();
    dialect.mends.single_string_intervals = true;
    dialect.mends.star_exclude = true;
    dialect.mends.casts_without_parameters = true;
    dialect.mends.replace_functions(&[("IF", "CASE WHEN {} THEN {} ELSE {} END"), ("RAND", "RANDOM()")]);
    for (sql, expected) in [
        ("INTERVAL -2 days + INTERVAL '1' QUARTER", "INTERVAL '-2 DAY' + INTERVAL '3 MONTH'"),
        ("INTERVAL '1' DAY TO HOUR, INTERVAL '1 day' days", "INTERVAL '1' DAY TO HOUR, INTERVAL '1 day' days"),
        ("t.* EXCEPT (a), * EXCEPT (SELECT 1)", "t.* EXCLUDE (a), * EXCEPT (SELECT 1)"),
        ("a::NUMERIC(10, 2) + CAST(b AS ARRAY<TEXT(5)>)", "CAST(a AS NUMERIC) + CAST(b AS ARRAY<STRING>)"),
        ("if(rand(),f(a, b),c)::INT, IF(a, b)", "CAST(CASE WHEN RANDOM() THEN f(a, b) ELSE c END AS INT64), IF(a, b)"),
    ] {
        assert_eq!(rewrite(sql, &dialect), expected);
    }
}

#[test]
fn columns_without_a_name_are_numbered_up_to_a_star() {
    assert_eq!(
        name_outputs("WITH c AS (SELECT f(a)) SELECT (a), f(a) b, a + b, 2, f(a)::INT, t.*, f(b)", &Dialect::default()),
        r#"WITH c AS (SELECT f(a)) SELECT (a), f(a) b, a + b AS _col_2, 2 AS "2", f(a)::INT AS _col_4, t.*, f(b)"#
    );
}

#[test]
fn a_json_key_names_its_column() {
    assert_eq!(name_outputs("SELECT t.j->>'$.k'", &Dialect::default()), r#"SELECT t.j->>'$.k' AS "k""#);
}

#[test]
fn double_colons_become_casts_with_the_warehouses_types() {
    for (sql, expected) in [
        ("SELECT t.a::text", "SELECT CAST(t.a AS STRING) AS a"),
        ("a + -b::INT::DOUBLE PRECISION < 1", "a + -CAST(CAST(b AS INT64) AS FLOAT64) < 1"),
        ("a AND (b + 1)::INT", "a AND CAST((b + 1) AS INT64)"),
        ("s.f(a::INT)[0].b::DATE", "CAST(s.f(CAST(a AS INT64))[0].b AS DATE)"),
        ("1 + CASE WHEN a THEN b END::INT", "1 + CAST(CASE WHEN a THEN b END AS INT64)"),
        ("sum(a) FILTER (WHERE b) OVER (ORDER BY c)::INT", "CAST(sum(a) FILTER (WHERE b) OVER (ORDER BY c) AS INT64)"),
        ("THEN DATE '2024-01-01'::TEXT", "THEN CAST(DATE '2024-01-01' AS STRING)"),
        ("a::ARRAY<STRUCT<text TEXT, n INT>> IS NULL", "CAST(a AS ARRAY<STRUCT<text STRING, n INT64>>) IS NULL"),
        ("SAFE_CAST(text AS TEXT) AS text", "SAFE_CAST(text AS STRING) AS text"),
    ] {
        assert_eq!(rewrite(sql, &paths()), expected);
    }
    assert_eq!(rewrite_type("array<double  precision>", &paths()), "array<FLOAT64>");
    assert_eq!(rewrite_type("NUMERIC(10, 2)", &paths()), "NUMERIC(10, 2)");
}

#[test]
fn deep_and_long_queries_are_read() {
    let sql = format!("{}a.t{}", "SELECT a.t.x::INT FROM (".repeat(5000), ")".repeat(5000));
    assert_eq!(spliced(&rewrite(&sql, &paths()), &paths()).matches("a_t AS t").count(), 1);
    let sql = vec!["SELECT a.t.x FROM a.t"; 5000].join(" UNION ALL ");
    assert_eq!(spliced(&sql, &paths()).matches("SELECT t.x FROM a_t AS t").count(), 5000);
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "SELECT", "FROM", "JOIN", "TABLE", "AS", "ON", "COLUMN", "UNION", "CAST", "CASE", "END", "OVER", "NULLS", "ONLY",
    "DISTINCT", "DAY", "ARRAY", "INT", "a.t", "q.t", "t", "(", ")", "(", ")", "[", "]", "<", ",", ".", "::", ":", ";", "*", "-",
    "'s'", "'", "\n", "GROUP BY", "->>", "INTERVAL", "1", "ORDER", "{#", "#}",
];

proptest! {
    #![proptest_config(crate::testing::seeded(4000))]

    #[test]
    fn any_text_keeps_its_lines(pieces in proptest::collection::vec(proptest::sample::select(PIECES), 0..14)) {
        let sql = pieces.join(" ");
        for dialect in [Dialect::default(), paths()] {
            let names = Names::new(&dialect, None);
            has_star(&sql, &dialect);
            rewrite_type(&sql, &dialect);
            name_outputs(&sql, &dialect);
            prop_assert_eq!(&splice(&sql, names, &mut |_| Ok(None)).unwrap(), &sql);
            prop_assert_eq!(spliced(&rewrite(&sql, &dialect), &dialect).matches('\n').count(), sql.matches('\n').count());
        }
    }
}
