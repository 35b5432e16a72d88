use std::collections::BTreeMap;
use std::sync::LazyLock;

use proptest::prelude::*;

use super::*;
use crate::adapter::Dialect;
use crate::sql::Names;
use crate::sql::lexer;
use crate::sql::outputs::SelectList;
use crate::testing::{language, seeded};

const HEADER: &str = "MODEL (\n  name s.m\n);\n\n";

/// A project with no files.
static PROJECT: LazyLock<Config> = LazyLock::new(|| {
    let root = tempfile::tempdir().unwrap();
    std::fs::write(root.path().join("config.yaml"), "gateways: {local: {connection: {type: generic}}}").unwrap();
    let home = BTreeMap::from([("HOME".to_owned(), root.path().display().to_string())]);
    Config::load(root.path(), None, None, &home, Default::default()).unwrap()
});

fn once(text: &str, style: &Style, dialect: &Dialect) -> Result<String> {
    let language = language(Names::new(dialect, Some("db")));
    Ok(match files(&[Fragment::new("models/m.sql", text)], style, &PROJECT, language).remove(0)? {
        Formatted::Changed(new) => new.text,
        _ => text.to_owned(),
    })
}

#[track_caller]
fn settled(text: &str, style: &Style, dialect: &Dialect) -> String {
    let new = once(text, style, dialect).unwrap();
    assert_eq!(once(&new, style, dialect).unwrap(), new, "a second pass changed it");
    new
}

#[track_caller]
fn query_in(sql: &str, style: &Style, dialect: &Dialect) -> String {
    settled(&format!("{HEADER}{sql}"), style, dialect).replacen(HEADER, "", 1)
}

#[track_caller]
fn query(sql: &str) -> String {
    query_in(sql, &Style::default(), &Dialect::default())
}

#[track_caller]
fn condition_in(sql: &str, dialect: &Dialect) -> String {
    let wide = Style { width: 500, ..Style::default() };
    query_in(&format!("SELECT a FROM s.t WHERE {sql}"), &wide, dialect).replacen("SELECT a\nFROM s.t\nWHERE ", "", 1)
}

#[track_caller]
fn condition(sql: &str) -> String {
    condition_in(sql, &Dialect::default())
}

#[test]
fn a_whole_file_gets_its_layout() {
    let tidy = include_str!("tidy.sql");
    assert_eq!(settled(include_str!("untidy.sql"), &Style::default(), &Dialect::default()), tidy);
}

#[test]
fn the_settings_are_followed() {
    let style = Style { pad: 4, indent: 1, width: 24, leading_comma: true, ..Style::default() };
    let style = Style { lower_case_functions: true, append_newline: true, ..style };
    assert_eq!(
        settled(
            "model (name s.m); select a, -- first\nCOALESCE(bbbbbbbb, cccccccc) b from s.t",
            &style,
            &Dialect::default()
        ),
        "MODEL (\n name s.m\n);\n\nSELECT\n    a -- first\n    , coalesce(\n     bbbbbbbb\n     , cccccccc\n    ) b\nFROM s.t\n"
    );
}

#[test]
fn symbols_neither_fuse_nor_come_apart() {
    assert_eq!(condition("f(a=-1,b- -1,- c,d :: int,e->>'k')"), "f(a = -1, b - -1, -c, d::INT, e ->> 'k')");
    for kept in ["f(a<=>b, a@>b, a**2, a//2, a<<2, a!~b, a#>>b)", "f(U&'x', _utf8'x', v:a.b[0], $1, x[1:-1])", "- -a"] {
        assert_eq!(condition(kept), kept);
    }
    assert_eq!(condition("cast(a as array<struct<b int,c int>>)>0"), "CAST(a AS array<struct<b int, c int>>) > 0");
}

#[test]
fn names_with_dashes_slashes_and_macros_stay_whole() {
    let dialect = Dialect { path_names: true, stage_references: true, ..Dialect::default() };
    for table in ["my-order-1.d.t", "@stage/order/2024-01/a.csv", "@{x}-prod.d_@{y}.t"] {
        let sql = format!("SELECT a\nFROM {table}");
        assert_eq!(query_in(&sql, &Style { width: 20, ..Style::default() }, &dialect), sql);
    }
    assert_eq!(condition("f(@a (1),@b(1),@'x',- @c)"), "f(@a (1), @b(1), @'x', - @c)");
}

#[test]
fn strings_keep_their_text_and_the_line_between_them() {
    assert_eq!(query("select 'a'\n'b' as c"), "SELECT\n  'a'\n    'b' AS c");
    assert_eq!(condition("f($$ a,b $$,'c'  'd')"), "f($$ a,b $$, 'c' 'd')");
}

#[test]
fn a_word_that_may_be_a_name_keeps_its_case() {
    assert_eq!(
        query(
            "select rows, t.end, 1 as left, count(*) offset, struct(1 as date) x from following order by 1 nulls last"
        ),
        "SELECT\n  rows,\n  t.end,\n  1 AS left,\n  COUNT(*) offset,\n  struct(1 AS date) x\nFROM following\nORDER BY 1 nulls last"
    );
    assert_eq!(query("select @EACH([true,null],x->1 as c_@{x})"), "SELECT @EACH([true, null], x -> 1 AS c_@{x})");
}

#[test]
fn a_column_without_a_name_keeps_its_text() {
    assert_eq!(
        query("select * from (select sum( a )+1, b :: int from s.t where c>(select max( c ) from s.t)) x"),
        "SELECT *\nFROM (\n  SELECT\n    sum( a )+1,\n    b::INT\n  FROM s.t\n  WHERE c > (SELECT MAX(c) FROM s.t)\n) x"
    );
}

#[test]
fn comments_go_on_describing_their_columns() {
    assert_eq!(
        query("select /*+ hint */ a -- of a\n, b, /* of b */ c\n, -- of d\nd\n  -- , e\nfrom s.t -- last"),
        "SELECT /*+ hint */\n  a, -- of a\n  b, /* of b */\n  c,\n  -- of d\n  d\n  -- , e\nFROM s.t -- last"
    );
    let narrow = Style { width: 20, ..Style::default() };
    assert_eq!(
        query_in("select @IF(true,1 as aaaaaaaa,2 as b), -- of a\nc", &narrow, &Dialect::default()),
        "SELECT\n  @IF(true, 1 AS aaaaaaaa, 2 AS b), -- of a\n  c"
    );
}

#[test]
fn jinja_and_other_statements_are_left_alone() {
    let kept = "create  index i on t(a);\n@IF(1,alter table t  add b int);\n\n\
        JINJA_QUERY_BEGIN;\nselect  {{ 1 }} as a\nJINJA_END;\n";
    assert_eq!(query(kept), kept);
}

#[test]
fn formatting_false_holds_for_a_model_and_for_one_audit() {
    let settled = |text| settled(text, &Style::default(), &Dialect::default());
    let model = "model (name s.m, formatting false); select  1";
    assert_eq!(settled(model), model);
    assert_eq!(
        settled("audit (name a); select  1; audit (name b, formatting false); select  2"),
        "AUDIT (\n  name a\n);\n\nSELECT 1;\n\naudit (name b, formatting false);\nselect  2"
    );
}

#[test]
fn a_file_whose_meaning_would_change_is_refused() {
    let text_of_argument = "select @EACH([1+2], x -> @'@x') as a";
    let moved_description = "select a, @IF(false, b), -- of a\n c";
    for sql in [text_of_argument, moved_description] {
        let error = once(&format!("{HEADER}{sql}"), &Style::default(), &Dialect::default()).unwrap_err();
        assert!(error.message().contains("left as it is"), "{error}");
    }
}

#[test]
fn a_buffer_keeps_its_line_endings() {
    let dialect = Dialect::default();
    let language = language(Names::new(&dialect, None));
    let new = text(Path::new("models/m.sql"), "\u{feff}model (name s.m);\r\nselect 1\r\n", &PROJECT, language);
    assert_eq!(new.unwrap(), "\u{feff}MODEL (\r\n  name s.m\r\n);\r\n\r\nSELECT 1\r\n");
}

#[test]
fn deep_and_long_input_gives_output_in_proportion() {
    let count = 10_000;
    for (open, close) in [("(", ")"), ("(select ", ")"), ("case when a then ", " end"), ("a + ", ""), ("a, -- b\n", "")]
    {
        let file = Fragment::new(
            "models/m.sql",
            format!("{HEADER}select {}1{} as a", open.repeat(count), close.repeat(count)),
        );
        let dialect = Dialect::default();
        let outline = outline::for_formatting(&file, &PROJECT, &dialect).unwrap().unwrap();
        let new = statements::lay_out(&file.text, &outline, &Style::default());
        assert!(check::has_same_tokens(&file.text, &new, &outline) && new.len() < 3 * file.text.len(), "{open}");
    }
}

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "select", "from", "where", "with", "as", "left", "join", "on", "and", "or", "not", "between", "group by", "order by",
    "union all", "case", "when", "then", "else", "end", "over", "partition by", "rows", "null", "in", "sum", "cast", "int",
    "array", "distinct", "limit", "a", "b", "a_rather_long_name", "t.c", "\"Q q\"", "'s'", "'two\nlines'", "$$ d $$", "1",
    "2.5", ",", ",", ",", ",", "+", "-", "*", "/", "=", "<", ">", "||", "::", ":", ".", "->", "@", "@start_ds", "x_@{y}",
];
const GAPS: &[&str] = &[
    " ",
    " ",
    " ",
    " ",
    " ",
    " ",
    "",
    "",
    "\n",
    "\n\n  ",
    " -- c\n",
    " /* d */ ",
    "\n  -- e \n",
    "\n/* f\n g */",
    "{# h #}",
];

/// Tokens in any order, in brackets that close.
fn soup() -> impl Strategy<Value = String> {
    let gap = || prop::sample::select(GAPS);
    let word = (prop::sample::select(WORDS), gap()).prop_map(|(word, gap)| format!("{word}{gap}"));
    word.prop_recursive(4, 48, 8, move |inner| {
        let pairs =
            [("", ""), ("", ""), ("(", ")"), ("f(", ")"), ("[", "]"), ("(select ", ")"), ("case when ", " end ")];
        (prop::sample::select(pairs.to_vec()), gap(), prop::collection::vec(inner, 0..8))
            .prop_map(|((open, close), gap, inside)| format!("{open}{gap}{}{close}", inside.concat()))
    })
}

fn style() -> impl Strategy<Value = Style> {
    (0..5_usize, 0..5_usize, 10..90_usize, any::<bool>()).prop_map(|(pad, indent, width, leading_comma)| Style {
        pad,
        indent,
        width,
        leading_comma,
        ..Style::default()
    })
}

fn descriptions(text: &str, dialect: &Dialect) -> Option<Vec<(String, String)>> {
    SelectList::find(&lexer::tokenize(text, dialect), dialect).map(|list| list.descriptions(text))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_query_settles_and_keeps_its_hash_and_descriptions(
        items in prop::collection::vec(soup(), 1..4), rest in soup(), style in style(),
    ) {
        let dialect = Dialect::default();
        let old = format!("{HEADER}select {} as z from {rest}", items.join(" as y,"));
        // Symbols that touch can start a comment or a string, which leaves brackets open.
        prop_assume!(outline::for_formatting(&Fragment::new("m.sql", &old), &PROJECT, &dialect).is_ok());
        let new = once(&old, &style, &dialect).map_err(|error| TestCaseError::fail(format!("{error}\n{old}")))?;
        let hash = |text| crate::snapshot::fingerprint::of_sql(text, &dialect);
        prop_assert_eq!(hash(&old), hash(&new));
        prop_assert_eq!(descriptions(&old, &dialect), descriptions(&new, &dialect));
        prop_assert_eq!(once(&new, &style, &dialect), Ok(new));
    }
}
