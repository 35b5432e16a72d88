use super::*;

#[test]
fn each_filter_and_reduce_work_through_lists() {
    Fixture::new().check(
        r#"@EACH([0, 1], i -> SUM(CASE WHEN item = i THEN 1 END) AS item_@{i}) ==> SUM(CASE WHEN item = 0 THEN 1 END) AS item_0, SUM(CASE WHEN item = 1 THEN 1 END) AS item_1
        @EACH(@letters, x -> x AS is_@x) ==> 'a' AS is_a, 'b' AS is_b
        @EACH([a], x -> x(t.x, x.c) AS x) ==> x(t.a, a.c) AS a
        @EACH([t.a], x -> SUM(x) AS sum_@x) ==> SUM(t.a) AS sum_a
        @EACH([2024], year -> EXTRACT(year FROM d) = year) ==> EXTRACT(year FROM d) = 2024
        @EACH([(a, INT), (b, TEXT)], (c, t) -> CAST(c AS @t)) ==> CAST(a AS INT), CAST(b AS TEXT)
        @EACH([1, 2], x -> @EACH([a, b], y -> y + x)) ==> a + 1, b + 1, a + 2, b + 2
        @EACH(a, b, x -> x) ==> a, b
        a IN @FILTER(@ids, x -> x > 1) ==> a IN (2, 3)
        @REDUCE(@EACH([a, b, c], x -> x = 1), (x, y) -> x AND y) ==> a = 1 AND b = 1 AND c = 1
        @REDUCE([a], x -> x) =!> two parameters
        @EACH([a]) =!> needs a list and then a function"#,
    );
}

#[test]
fn a_result_binds_as_one_value() {
    Fixture::new().check(
        "@REDUCE([a, b], (x, y) -> x + y) * 2 ==> (a + b) * 2
        @EACH([1 + 2], x -> 9 - x - x::TEXT) ==> 9 - (1 + 2) - (1 + 2)::TEXT
        NOT @OR(a, NULL, b) AND c ==> NOT (a OR b) AND c
        @AND(a OR b, @IF(FALSE, c), d), @AND() ==> (a OR b) AND d, TRUE
        1 / @SAFE_DIV(a + 1, b) ==> 1 / ((a + 1) / NULLIF(b, 0))
        @IF(TRUE, a = b) IS NULL ==> (a = b) IS NULL
        @IF(TRUE, a + b) || c ==> (a + b) || c
        f(@IF(TRUE, a + b)), @IF(TRUE, a + b AS c), @IF(TRUE, t.*) ==> f(a + b), a + b AS c, t.*",
    );
}

#[test]
fn nothing_takes_its_comma_with_it() {
    Fixture::new().check(
        "SELECT a, @IF(FALSE, b), c ==> SELECT a , c
        SELECT @IF(FALSE, a), @EACH([], x -> x), b, @IF(FALSE, c) FROM t ==> SELECT b FROM t
        /* later */ @IF(FALSE, DROP TABLE t); ==>
        a + @IF(FALSE, 1) - b =!> gives nothing here
        SELECT @IF(FALSE, a) AS b =!> gives nothing here",
    );
}

#[test]
fn a_branch_may_be_a_statement_with_commas() {
    Fixture::new().check(
        "@IF(TRUE, INSERT INTO t SELECT a, comment FROM u) ==> INSERT INTO t SELECT a, comment FROM u
        @IF(TRUE, GRANT SELECT, INSERT ON t TO a, b) ==> GRANT SELECT, INSERT ON t TO a, b
        @IF(FALSE, SELECT a, b FROM t, SELECT c, d) ==> SELECT c, d
        @IF(FALSE, comment IS NULL, b) ==> b",
    );
}

#[test]
fn constant_expressions_are_computed() {
    Fixture::new().check(
        "@EVAL(5 + @n * 2), @EVAL(1 / 2), @EVAL(-7 % 3), @EVAL(1.5 * 2), @EVAL(POWER(2, 10)) ==> 7, 0.5, 2, 3.0, 1024
        @EVAL(2 BETWEEN 1 AND 3 AND 'a' NOT IN ('b', 'c') AND NOT 1 <> 1) ==> TRUE
        @EVAL(@pet LIKE 'c_%' AND UPPER(LEFT(@pet, 2)) = 'CA' AND 2 IN @ids) ==> TRUE
        @EVAL(@VAR('none') IS NULL), @EVAL(NULL = 1), @EVAL(1 = '1'), @EVAL(a = 'a'), @EVAL(a = A) ==> TRUE, NULL, FALSE, FALSE, TRUE
        @EVAL(@start_date > '2024-01-01'), @EVAL(EXTRACT(DAY FROM @end_dt)) ==> TRUE, 3
        @EVAL(CASE @n WHEN 0 THEN 'a' WHEN 1 THEN 'b' || '_c' END) ==> b_c
        @IF(0, 1, 2), @IF('', 1, 2), @IF(NULL, 1, 2), @IF('false', 1, 2) ==> 2, 2, 2, 1
        @SQL('@pet + @{n}') * 2 ==> (cat + 1) * 2
        @EVAL(1 / 0) =!> division by zero
        @EVAL(9223372036854775807 + 1) =!> too large
        @IF(price > 1, a) =!> `price` is not a number
        @IF(NOW() > 1, a) =!> `NOW` is not supported",
    );
}

#[test]
fn conditions_compute_with_times_text_and_lists() {
    Fixture::new().check(
        "@EVAL(@start_date - INTERVAL 1 WEEK), @EVAL(DAY(DATE '2024-03-31' - INTERVAL '1 month')) ==> CAST('2023-12-26' AS DATE), 29
        @EVAL(@end_date - @start_date >= INTERVAL '1' DAY), @EVAL(HOUR(INTERVAL (1 + 1) HOUR + @start_date)) ==> TRUE, 2
        @EVAL(DATEDIFF('day', @start_date, @end_dt)), @EVAL(DATE_DIFF(@end_date, '2023-12-31', MONTH)) ==> 1, 1
        @EVAL(DATEDIFF(@end_ds, @start_ds)), @EVAL(EXTRACT(MINUTE FROM @end_dt)), @EVAL(CURRENT_DATE = @execution_date) ==> 1, 59, TRUE
        @EVAL(CONCAT_WS('_', @pet, 'a' + 'b')), @EVAL(TRIM('xax', 'x')), @EVAL(SUBSTRING('abc', -2)) ==> cat_ab, a, bc
        @EVAL(POSITION('t' IN @pet)), @EVAL(STRPOS('éa', 'a')), @EVAL(INSTR('a', 'b')), @EVAL(SUBSTRING('abc' FROM 2 FOR 1)) ==> 3, 2, 0, b
        @EVAL(MAX(@ids)), @EVAL(MIN([2, NULL, 1])), @EVAL(SUM(@ids)), @EVAL(MOD(5, 2)), @EVAL(5 & 3 | 8) ==> 3, 1, 6, 1, 9
        @EVAL(@start_date + INTERVAL 999999999 YEAR) =!> too large
        @EVAL(INTERVAL 1 AEON) =!> not a unit of time",
    );
}

#[test]
fn clauses_are_kept_or_dropped_whole() {
    Fixture::new().check(
        "@WITH(TRUE) a AS (SELECT 1) SELECT 2 @ORDER_BY(@on) 1 @LIMIT(1 < 2) 9 ==> WITH a AS (SELECT 1) SELECT 2 ORDER BY 1 LIMIT 9
        @WITH(FALSE) a (x) AS (SELECT 1), b AS (SELECT 2) SELECT 3 ==> SELECT 3
        FROM t LEFT OUTER @JOIN(FALSE) u ON LEFT(a, 1) = b LEFT @JOIN(TRUE) v USING (c) ==> FROM t LEFT JOIN v USING (c)
        FROM t @WHERE(FALSE) a IN (SELECT 1 LIMIT 1) AND t.limit > 0 GROUP BY a ==> FROM t GROUP BY a
        (FROM t @GROUP_BY(FALSE) a, b @HAVING(FALSE) c > 1) UNION SELECT 1 ==> (FROM t ) UNION SELECT 1",
    );
}

#[test]
fn expressions_are_written_out() {
    Fixture::new().check(
        r#"@SAFE_SUB(a + 1, b) ==> CASE WHEN (a + 1) IS NULL AND b IS NULL THEN NULL ELSE COALESCE(a + 1, 0) - COALESCE(b, 0) END
        @GENERATE_SURROGATE_KEY(a, b) ==> MD5(COALESCE(CAST(a AS TEXT), '_sqlmesh_surrogate_key_null_') || '|' || COALESCE(CAST(b AS TEXT), '_sqlmesh_surrogate_key_null_'))
        @GENERATE_SURROGATE_KEY(a, hash_function := 'SHA256') ==> SHA256(COALESCE(CAST(a AS TEXT), '_sqlmesh_surrogate_key_null_'))
        @PIVOT(s, ['a b', 1]) ==> SUM(CASE WHEN s = 'a b' THEN 1 ELSE 0 END) AS "a b", SUM(CASE WHEN s = 1 THEN 1 ELSE 0 END) AS "1"
        @PIVOT(s, ['a'], agg := MAX, cmp := '<', prefix := 'p_', quote := FALSE, then_value := v) ==> MAX(CASE WHEN s < 'a' THEN v ELSE 0 END) AS p_a
        @PIVOT(s, ['a'], prefx := 'p') =!> did you mean `prefix`
        @HAVERSINE_DISTANCE(a, b, c) =!> needs the argument `lon2`
        @HAVERSINE_DISTANCE(a, b, c, d, 'm') =!> use 'mi' or 'km'
        @SAFE_DIV(a, b, c) =!> too many arguments"#,
    );
}

#[test]
fn division_keeps_its_fraction_where_integers_would_lose_it() {
    let mut fixture = Fixture::new();
    fixture.dialect.integer_division = true;
    fixture.check(
        "@SAFE_DIV(a, b) ==> CAST(a AS DOUBLE PRECISION) / NULLIF(b, 0)
        @SAFE_DIV(CAST(a AS NUMERIC(9, 2)), b) ==> CAST(a AS NUMERIC(9, 2)) / NULLIF(b, 0)",
    );
}

#[test]
fn star_and_union_read_columns() {
    Fixture::new().check(
        r#"@STAR(s.foo, f, exclude := [B, 'c'], 'x_') ==> CAST(f."a" AS INT) AS "x_a"
        @STAR(s.foo, exclude := (a, b)) ==> CAST("foo"."c" AS TEXT) AS "c"
        @STAR(s.other) ==> "other".*
        @STAR(s.other, exclude := [a]) =!> needs the columns of `s.other`
        @UNION('distinct', s.foo, s.bar) ==> SELECT CAST("a" AS INT) AS "a", CAST("c" AS TEXT) AS "c" FROM s.foo UNION SELECT CAST("a" AS INT) AS "a", CAST("c" AS TEXT) AS "c" FROM s.bar
        FROM @UNION(1 > 2, 'all', s.foo, s.bar) ==> FROM (SELECT CAST("a" AS INT) AS "a", CAST("c" AS TEXT) AS "c" FROM s.foo)
        @UNION('some', s.foo) =!> use 'ALL' or 'DISTINCT'"#,
    );
    Fixture::new().loading().check(
        "@STAR(s.foo, f, [a]) ==> f.*
        @UNION(s.foo, s.bar) ==> SELECT * FROM s.foo UNION ALL SELECT * FROM s.bar
        @UNION(s.foo, cte) =!> needs the columns of `cte`",
    );
}

#[test]
fn queries_come_from_the_dialect() {
    Fixture::new().check(
        r#"@DEDUPLICATE(t, [id, d::DATE], ['at DESC', 'n']) ==> SELECT * FROM t WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY id, d::DATE ORDER BY at DESC, n) = 1
        @DATE_SPINE('quarter', '2024-01-01', @end_ds) ==> SELECT CAST(step AS DATE) AS date_quarter FROM GENERATE_SERIES(CAST('2024-01-01' AS DATE), CAST('2024-01-03' AS DATE), INTERVAL '3 MONTH') AS spine(step)
        @DATE_SPINE('day', '2024-02-01', '2024-01-01') =!> starts after it ends
        @DATE_SPINE('hour', '2024-01-01', '2024-01-02') =!> has no date part `hour`
        @RESOLVE_TEMPLATE('s3://b/@{catalog_name}/@{table_name}') ==> 's3://b/db/net'
        @RESOLVE_TEMPLATE('@{schema_name}.@{table_name}$log', mode := 'table') ==> "shop"."net$log""#,
    );
}
