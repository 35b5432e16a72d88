use proptest::prelude::*;

use super::*;

#[test]
fn runaway_macros_are_refused() {
    let fixture = Fixture::new().defining(&["@DEF(again, x -> @again(x))", "@DEF(twice, x -> f(x, x))"]);
    let nest = |open: &str, inner: &str, times: usize| format!("{}{inner}{}", open.repeat(times), ")".repeat(times));
    for (sql, message) in [
        ("@again(1)".to_owned(), "nested more than 64 deep"),
        (nest("@IF(TRUE, 1 + ", "1", 2000), "nested more than 64 deep"),
        (format!("@EVAL({})", nest("(", "1", 50_000)), "nested more than 64 deep"),
        (nest("@twice(", &format!("'{}'", "x".repeat(9999)), 40), "more than 8 MiB"),
        (nest("@EACH([0, 1, 2, 3, 4, 5, 6, 7, 8, 9], x -> ", "@IF(0, 1)", 12), "too many steps"),
        ("@IF(".repeat(50_000), "never closed"),
    ] {
        let error = fixture.error(&sql);
        assert!(error.message().contains(message), "{}", error.message());
    }
}

#[test]
fn two_thousand_columns_fit() {
    let columns = (0..2000).map(|n| format!("c{n}")).collect::<Vec<_>>().join(", ");
    let sql = Fixture::new().expand(&format!("@EACH([{columns}], c -> SUM(c) AS sum_@c)")).unwrap().sql;
    assert!(sql.ends_with(", SUM(c1999) AS sum_c1999"));
}

const PIECES: &str = "@IF( @EACH( @EVAL( @REDUCE( @FILTER( @SQL( @DEF( @VAR( @STAR( @UNION( @PIVOT( @AND( @SAFE_DIV( \
    @DATE_SPINE( @DEDUPLICATE( @RESOLVE_TEMPLATE( @WHERE( @JOIN( @WITH( @f( @n @ids @pet @{x} é_@x @ @'@x' \"@x\" ' \
    ( ) ) ) ) [ ] , , , ; . x x-> (x,y)-> := :: 0 1 'a' TRUE NULL + / = IN AS NOT CASE CAST( LEFT SELECT -- \n \
    JINJA_QUERY_BEGIN; JINJA_END {{ }} {% %} var(";

proptest! {
    #![proptest_config(crate::testing::seeded(4000))]

    #[test]
    fn any_text_expands_or_is_refused_with_a_place(
        pieces in prop::collection::vec((prop::sample::select(PIECES.split(' ').collect::<Vec<_>>()), " ?"), 0..14),
        closing in 0..3_usize,
    ) {
        let sql = pieces.iter().flat_map(|(piece, space)| [*piece, space]).collect::<String>() + &")".repeat(closing);
        drop(jinja_macros(&Fragment::new("macros/a.sql", &*sql)));
        if let Err(error) = Fixture::new().defining(&["@DEF(f, x -> x + @n)"]).expand(&sql) {
            prop_assert!(error.location().is_some());
        }
    }
}
