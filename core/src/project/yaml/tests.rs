use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::seeded;

fn parsed(text: &str) -> Result<Node> {
    parse(&Fragment::new("a.yaml", text))
}

#[test]
fn scalars_keep_their_spelling_and_have_a_type() {
    use ScalarKind::*;
    let list = "[01234, 1.50, 2024-01-31, 2024-01-31 06:00:00, '7', no, True, ~, 99999999999999999999, !!str 1, 1.2.3]";
    let list = parsed(list).unwrap();
    let kinds: Vec<_> = list.list().unwrap().iter().map(|item| item.scalar().unwrap().kind).collect();
    assert_eq!(kinds, [Integer, Float, Date, Timestamp, Text, Text, Boolean, Null, Integer, Text, Text]);
    assert_eq!(list.list().unwrap()[0].text().unwrap(), "01234");
    assert_eq!(
        list.to_json(),
        json!([
            1234,
            1.5,
            "2024-01-31",
            "2024-01-31 06:00:00",
            "7",
            "no",
            true,
            null,
            "99999999999999999999",
            "1",
            "1.2.3"
        ])
    );
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_sources_over_later() {
    let tree = parsed("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\nd: [\n  1\n]\n").unwrap();
    assert_eq!(tree.get("c").unwrap().to_json(), json!({"y": 1, "z": 2, "x": 3}));
}

#[test]
fn errors_point_at_the_key_or_the_value() {
    let tree = parsed("# é\nname: x\nrwos: é\n").unwrap();
    let unknown = tree.allow_only("a test", &["name", "rows"]).unwrap_err();
    assert_eq!(unknown.to_string(), "a.yaml:3:1: a test has no key `rwos`\nhint: did you mean `rows`?");
    assert_eq!(tree.get("rwos").unwrap().list().unwrap_err().to_string(), "a.yaml:3:7: expected a list");
    assert!(parsed("a: 1\na: 2").unwrap_err().to_string().starts_with("a.yaml:2:1: the key `a` is repeated"));
    assert!(parsed("a: 1\n---\nb: 2").unwrap_err().message().contains("second"));
    assert!(parsed("# nothing\n").unwrap().is_null());
}

#[test]
fn sql_keeps_its_line() {
    let tree = parsed("a: 1\nquery: |\n  SELECT\n  oops\n").unwrap();
    assert_eq!(tree.get("query").unwrap().fragment().unwrap().location(7..11).line, 4);
}

#[test]
fn depth_and_aliases_are_limited() {
    assert!(parsed(&"- ".repeat(5000)).unwrap_err().message().contains("64 levels"));
    let levels = |copies: usize| -> String {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(copies));
        format!("a0: &a0 {}\n", "x".repeat(100_000)) + &(1..100).map(level).collect::<String>()
    };
    assert!(parsed(&levels(9)).unwrap_err().message().contains("aliases"));
    assert!(parsed(&levels(1)).unwrap_err().message().contains("64 levels"));
    assert!(parsed("&a [*a]").is_err());
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_text_gives_a_tree_or_a_located_error(text in "(a|é|1|: |- |\n| |\\[|\\]|\\{|\\}|,|&a |\\*a|<<|'|\"|\\||#|!|\\? ){0,30}") {
        match parsed(&text) {
            Ok(tree) => prop_assert_eq!(parsed(&tree.to_json().to_string()).unwrap().to_json(), tree.to_json()),
            Err(error) => prop_assert!(error.location().is_some()),
        }
    }
}
