use super::*;

fn traced(sql: &str) -> Option<String> {
    let columns = lineage(sql, Names::new(&dialect("duckdb"), None), &columns_of)?;
    let columns = columns.iter().map(|(name, sources)| {
        let sources: Vec<_> = sources.iter().map(|(table, column)| format!("{}.{column}", table.name())).collect();
        format!("{name}={}", sources.join("+"))
    });
    Some(columns.collect::<Vec<_>>().join(" "))
}

#[test]
fn lineage_follows_values_and_not_filters() {
    for (sql, expected) in [
        ("SELECT a + b AS z, z + id AS w, 1 AS k, a + 1 FROM s.p WHERE id > 0", "z=p.a+p.b w=p.a+p.b+p.id k= =p.a"),
        ("WITH c(m) AS (SELECT a::INT, b FROM s.p) SELECT * FROM c", "m=p.a b=p.b"),
        ("SELECT * FROM s.p JOIN s.q USING (id)", "id=p.id a=p.a b=p.b x=q.x y=q.y"),
        ("SELECT a FROM s.p UNION SELECT x FROM s.q", "a=p.a+q.x"),
        ("SELECT (SELECT max(x) FROM s.q WHERE y = b) AS z, count(*) AS n FROM s.p", "z=q.x n="),
        ("SELECT a, k, t.m FROM s.p, (SELECT * FROM raw.t) t", "a=p.a k=t.k m=t.m"),
        ("SELECT r.a FROM s.p, (SELECT a FROM raw.t) r", "a=t.a"),
        ("SELECT i FROM s.p, unnest(b) t(i)", "i=p.b"),
    ] {
        assert_eq!(traced(sql).as_deref(), Some(expected), "{sql}");
    }
    assert_eq!(traced("SELECT * FROM raw.t"), None);
    assert_eq!(traced("PIVOT s.p ON a"), None);
}

fn unknown(sql: &str) -> Vec<UnknownColumn> {
    unknown_columns(sql, Names::new(&dialect("duckdb"), None), &columns_of)
}

#[test]
fn only_names_that_resolve_to_nothing_are_unknown() {
    for marked in [
        "SELECT 'é' AS e, /* ü\n */ «z»,\n\tp.«\"x\"», FROM s.p, s.q WHERE «w» > 0 ORDER BY «v»",
        "WITH c AS (SELECT a::INT FROM s.p) SELECT a, «b», «t».a FROM c",
        "SELECT * EXCLUDE («z») FROM s.p JOIN s.q USING («a»)",
        "SELECT (SELECT «z» FROM s.q WHERE x = a) FROM s.p",
        "SELECT p.«z», z, t.z FROM s.p, raw.t",
        "SELECT a AS z, z + 1 AS w, alias.z, z.f FROM s.p WHERE w GROUP BY z HAVING w ORDER BY z",
        "SELECT a.f.g, p.b[1].f, p, s.p.a, rowid, current_date, a.abs(), (a).f FROM s.p",
        "SELECT list_transform(a, e -> e.f + b), list_reduce(a, (m, n) -> m + n), struct_pack(k := a) FROM s.p",
        "SELECT list_transform(a, lambda e: e + 1), datediff(day, a, b), {k: a} FROM s.p",
        "SELECT id_1 FROM (SELECT * FROM s.p, s.q)",
        "SELECT col0, \"count_star()\" FROM (VALUES (1)), (SELECT count(*) FROM s.p)",
        "SELECT f FROM (SELECT unnest(a) AS u FROM s.p)",
        "SELECT z FROM read_csv(\"f.csv\", header = true)",
        "SELECT a FROM s.p UNION SELECT x FROM s.q ORDER BY x",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r) SELECT n FROM r",
        "SELECT z FROM s.p ASOF JOIN s.q USING (id)",
    ] {
        let mut sql = marked.replace(['«', '»'], "");
        for column in unknown(&sql).iter().rev() {
            sql.insert(column.span.end, '»');
            sql.insert(column.span.start, '«');
        }
        assert_eq!(sql, marked);
    }
}

#[test]
fn an_unknown_column_comes_with_those_in_scope() {
    let found = unknown("SELECT q.z FROM s.p, s.q");
    let candidates = ["id", "x", "y"].map(String::from).into();
    assert_eq!(found, [UnknownColumn { name: "z".into(), span: 9..10, candidates }]);
}

#[test]
fn filters_are_found_at_any_depth_and_only_plain_columns_pass_through() {
    for (sql, filters, passing) in [
        ("SELECT a, b::TEXT AS c, CAST(a + 1 AS INT) AS d, a.f AS e FROM s.p WHERE id > 0", "p.id", "a c"),
        ("SELECT a, y FROM s.p JOIN s.q USING (id) WHERE x > 0", "p.id q.id q.x", "a y"),
        ("WITH c AS (SELECT a AS k, a + b AS n FROM s.p WHERE id > 0) SELECT k, n::INT AS n FROM c", "p.id", "k"),
        ("SELECT SUM(a) AS n FROM s.p GROUP BY b HAVING MAX(id) > 0", "p.b p.id", ""),
        ("SELECT (SELECT y FROM s.q WHERE x = a) AS y FROM s.p", "p.a q.x", ""),
        ("SELECT a FROM s.p JOIN s.u ON u.k = b WHERE EXISTS (SELECT y FROM s.q WHERE x = 1)", "p.b q.x u.k", "a"),
        ("SELECT a FROM s.p UNION ALL SELECT x FROM s.q", "", ""),
        ("SELECT k FROM s.u", "", "k"),
    ] {
        let dialect = dialect("duckdb");
        let names = Names::new(&dialect, None);
        let found = super::super::traced(sql, names, &columns_of).unwrap();
        let named: Vec<_> = found.filters.iter().map(|(table, column)| format!("{}.{column}", table.name())).collect();
        let passed: Vec<_> = found.columns.into_iter().filter(|one| one.passes_through).map(|one| one.name).collect();
        assert_eq!([named.join(" "), passed.join(" ")], [filters, passing], "{sql}");
    }
}
