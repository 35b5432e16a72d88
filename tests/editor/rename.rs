//! Renames, after which the project must still pass its tests and give the same rows.

use super::client::Client;
use super::{assert_has, city};
use crate::support::Project;

const TESTS: &str = "
test_fares:
  model: city.fares
  inputs:
    city.trips:
      format: csv
      rows: |
        zone,fare,day
        1,3,2024-03-01
    src.clock: [{n: 1}]
  outputs:
    partial: true
    query:
      - {zone: 1, total: 3}
test_board:
  model: \"city.board\"
  inputs:
    city.fares: {path: tests/fares.csv, format: csv, columns: {total: INT}}
  outputs:
    query:
      rows:
        - zone: 1
          total: 3
";

fn tested_city() -> Project {
    let project = city();
    project.edit("trips", "kind", "grain (id, day), audits (not_null(columns := (day))), kind");
    project.edit("fares", "kind FULL", "kind FULL, audits (paid), column_descriptions (total = 'the total')");
    project.edit("board", "city.fares", "city.fares ORDER BY fares.zone, total");
    project.write("audits/paid.sql", "AUDIT (name paid);\nSELECT * FROM @this_model WHERE total < 0");
    project.write("tests/test_city.yaml", TESTS);
    project.write("tests/fares.csv", "zone,total\n1,3\n");
    project
}

#[test]
fn a_column_is_renamed_in_its_readers_audits_and_tests() {
    let mut project = tested_city();
    project.model("all", "kind VIEW", "SELECT * FROM city.board");
    project.model(
        "top",
        "kind VIEW",
        "WITH c AS (SELECT a.total FROM city.all a)\r\nSELECT MAX(total) AS total FROM c",
    );
    let mut client = Client::start(&project);
    let changed = client.rename(client.at("board", "to‸tal"), "takings").unwrap();
    let models = ["models/board.sql", "models/fares.sql", "models/top.sql"];
    assert_eq!(changed, [&["audits/paid.sql"], &models[..], &["tests/fares.csv", "tests/test_city.yaml"]].concat());
    assert_has(&client.text("top"), &["SELECT a.takings FROM", "\r\nSELECT MAX(takings) AS total"]);
    assert_has(&client.text("fares"), &["(takings = 'the total')"]);
    project.plan(&[]);
    assert_eq!(project.rows("SELECT takings FROM city.all ORDER BY zone"), ["20", "40"]);
}

#[test]
fn a_sources_column_gets_an_alias_and_a_unit_of_time_stays() {
    let mut project = tested_city();
    let query = "SELECT EXTRACT(day FROM day) AS n, day + INTERVAL 1 day AS next FROM city.trips";
    project.model("next", "kind VIEW", query);
    let mut client = Client::start(&project);
    client.rename(client.at("trips", "fare, ‸day"), "ridden_on").unwrap();
    let expected =
        ["grain (id, ridden_on)", ":= (ridden_on)", "time_column ridden_on", "day AS ridden_on,", "WHERE day "];
    assert_has(&client.text("trips"), &expected);
    assert_has(&client.text("next"), &["EXTRACT(day FROM ridden_on) AS n, ridden_on + INTERVAL 1 day"]);
    assert_has(&client.text("tests/test_city.yaml"), &["zone,fare,ridden_on\n"]);
    project.plan(&[]);
    assert_eq!(project.rows("SELECT MAX(n) FROM city.next"), ["3"]);
}

#[test]
fn a_renamed_model_keeps_its_table() {
    let mut project = tested_city();
    project.write("audits/some.sql", "AUDIT (name some, standalone true);\nSELECT * FROM city.fares WHERE zone < 0");
    project.model("after", "depends_on (city.fares)", "SELECT 1 AS n");
    let built = project.plan(&[]).tick;
    let mut client = Client::start(&project);
    let changed = client.rename(client.at("board", "city.fa‸res"), "takings").unwrap();
    assert_eq!(changed.len(), 5, "{changed:?}");
    assert_has(&client.text("board"), &["city.takings ORDER BY takings.zone"]);
    assert_has(&client.text("tests/test_city.yaml"), &["model: city.takings", "city.takings: {path"]);
    project.plan(&[]).says(&["renamed from city.fares"]);
    assert_eq!(project.ticks("city.takings"), [built]);
}

#[test]
fn a_cte_and_its_column_are_renamed_in_their_file() {
    let project = city();
    project.model("top", "kind VIEW", "WITH c AS (SELECT total AS t FROM city.board) SELECT c.t + t AS n FROM c");
    let mut client = Client::start(&project);
    client.rename(client.at("top", "WITH ‸c"), "totals").unwrap();
    client.rename(client.at("top", "+ ‸t"), "paid").unwrap();
    let expected = "WITH totals AS (SELECT total AS paid FROM city.board) SELECT totals.paid + paid AS n FROM totals";
    assert_has(&client.text("top"), &[expected]);
}

#[test]
fn a_rename_that_could_change_a_meaning_is_refused() {
    let project = tested_city();
    let mut client = Client::start(&project);
    for (query, name, reason) in [
        ("SELECT 1 AS n", "zone", "already has a column `zone`"),
        ("SELECT 1 AS n", "select", "keyword"),
        ("SELECT 1 AS n", "a b", "is not a name"),
        ("SELECT total AS n FROM city.fares, city.trips", "fare", "already a column `fare`"),
        ("SELECT f.total + fare AS n FROM city.fares f, city.trips", "fare", "ambiguous"),
        ("SELECT 1 AS n FROM city.fares JOIN src.other USING (total)", "takings", "another table's column"),
        ("SELECT 1 AS n FROM city.fares NATURAL JOIN src.other", "takings", "NATURAL"),
        ("SELECT @EACH(['tal'], x -> to@{x} AS n) FROM city.fares", "takings", "from a macro"),
        ("SELECT @EACH([total], x -> MAX(x) AS most_@x) FROM city.fares", "takings", "rename `most_total` too"),
        ("SELECT (total FROM city.fares", "takings", "has errors"),
    ] {
        client.draft(query);
        let outcome = client.rename(client.at("fares", "AS to‸tal"), name);
        assert!(outcome.as_ref().is_err_and(|refusal| refusal.contains(reason)), "{query}: {outcome:?}");
    }
    client.set("draft", "MODEL (name city.draft, audits (paid)); SELECT 1 AS total");
    assert_has(
        &client.rename(client.at("fares", "AS to‸tal"), "takings").unwrap_err(),
        &["city.draft applies the audit"],
    );
    assert_has(&client.rename(client.at("fares", "city.fa‸res"), "city.board").unwrap_err(), &["already has"]);
    assert_has(
        &client.rename(client.at("trips", "src.tr‸ips"), "rides").unwrap_err(),
        &["not a table that the project"],
    );
    project.write("models/sum.py", "table = 'city.fares'\n");
    assert_has(&client.rename(client.at("fares", "city.fa‸res"), "takings").unwrap_err(), &["models/sum.py"]);
}
