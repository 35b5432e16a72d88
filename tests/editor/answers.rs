//! Completion, hover, navigation, lenses, commands and formatting.

use serde_json::json;

use super::client::{Client, applied};
use super::{assert_has, assert_like, city, planned_city};

#[test]
fn columns_and_models_are_completed_in_a_query_that_does_not_parse() {
    let project = city();
    let mut client = Client::start(&project);
    for (query, expected) in [
        ("SELECT f.‸ FROM city.fares AS f JOIN city.trips t", "zone total tick"),
        ("SELECT b.‸FROM city.board b", "zone total"),
        ("SELECT SUM(b.to‸ FROM city.board b", "zone total"),
        ("WITH c AS (SELECT zone AS area, b.* FROM city.board b) SELECT c.‸ FROM c", "area zone total"),
        ("WITH c AS (SELECT MAX(b.‸ FROM city.board b) SELECT 1 FROM c", "zone total"),
        ("WITH c(x) AS (SELECT 1) SELECT ‸ FROM c WHERE", "x c"),
        ("SELECT 1 FROM (SELECT * EXCLUDE (zone) FROM city.board) s WHERE s.‸", "total"),
        ("SELECT (SELECT 1 FROM city.trips t WHERE t.id = b.‸) FROM city.board b", "zone total"),
        ("WITH c AS (SELECT 1) SELECT * FROM ‸", "c city.board city.fares city.trips"),
        ("SELECT * FROM city.trips JOIN city.f‸", "city.fares"),
        ("SELECT @STAR(city.b‸) FROM city.board", "city.board"),
        ("SELECT 'zo‸' FROM city.board", ""),
    ] {
        let place = client.draft(query);
        assert_eq!(client.labels(place).join(" "), expected, "{query}");
    }
}

#[test]
fn macros_variables_audits_and_properties_are_completed() {
    let project = city();
    project.configure("variables: {rate: 2}");
    project.write("audits/paid.sql", "AUDIT (name paid);\nSELECT * FROM @this_model WHERE @field < 0");
    project.write("macros/sum.sql", "{% macro takings() %}SUM(fare){% endmacro %}");
    let mut client = Client::start(&project);
    for (text, expected) in [
        ("MODEL (name city.draft); @DEF(twice, x -> 2 * x); SELECT @‸", &["twice", "rate", "start_ds", "EACH"][..]),
        ("MODEL (name city.draft); SELECT @VAR('‸", &["rate"]),
        ("MODEL (name city.draft); SELECT a_@{ra‸", &["rate"]),
        ("MODEL (name city.draft); JINJA_QUERY_BEGIN; SELECT {{ ta‸ }} JINJA_END;", &["takings"]),
        ("MODEL (name city.draft, ‸", &["kind", "grain"]),
        ("MODEL (name city.draft, kind ‸);", &["FULL", "INCREMENTAL_BY_TIME_RANGE"]),
        ("MODEL (name city.draft, kind INCREMENTAL_BY_TIME_RANGE (‸));", &["time_column", "lookback"]),
        ("MODEL (name city.draft, audits (‸));", &["paid", "not_null"]),
        ("MODEL (name city.draft, audits (not_null(‸)));", &["columns"]),
        ("MODEL (name city.draft, audits (paid(‸)));", &["field"]),
        ("MODEL (name city.draft, grain (‸)); SELECT zone FROM city.board", &["zone"]),
    ] {
        let place = client.set("draft", text);
        let labels = client.labels(place);
        assert!(expected.iter().all(|label| labels.iter().any(|own| own == label)), "{text}: {labels:?}");
    }
}

#[test]
fn hover_gives_the_type_the_description_and_the_origin() {
    let mut project = city();
    project.edit("fares", "AS total,", "AS total, -- [all](x) <b>fares</b>\n");
    project.plan(&[]);
    let capabilities = json!({"textDocument": {"hover": {"contentFormat": ["markdown"]}}});
    let mut client = Client::start_with(&project, json!({"capabilities": capabilities}));
    let place = client.draft("WITH c AS (SELECT * FROM city.board) SELECT to‸tal FROM c");
    let expected = ["city.board.total HUGEINT", r"\[all\](x) \<b\>fares", "is computed from city.trips.fare"];
    assert_has(&client.hover(place), &expected);
    assert_has(&client.hover(client.at("board", "city.fa‸res")), &["total HUGEINT", "Kind FULL", "models/fares.sql"]);
    let place = client.draft("SELECT fare::DECIMAL(8, 2) AS pr‸ice FROM city.trips");
    assert_has(&client.hover(place), &["DECIMAL(8, 2)"]);
}

#[test]
fn definitions_references_and_symbols_are_found() {
    let project = city();
    project.configure("variables:\n  rate: 2");
    project.write("audits/paid.sql", "AUDIT (name paid);\nSELECT * FROM @this_model WHERE total < 0");
    project.write("macros/sum.sql", "{% macro takings() %}SUM(fare){% endmacro %}");
    project.edit("fares", "kind FULL", "kind FULL, audits (paid)");
    project.model(
        "sum",
        "kind VIEW",
        "JINJA_QUERY_BEGIN;\nSELECT {{ takings() }} AS total FROM city.trips\nJINJA_END;",
    );
    let mut client = Client::start(&project);
    client.draft("@DEF(twice, x -> 2 * x);\nWITH c AS (SELECT total FROM city.board)\nSELECT @twice(c.total) * @rate AS n FROM c");
    for (file, place, expected) in [
        ("draft", "city.bo‸ard", "models/board.sql:2 city.board"),
        ("draft", "SELECT to‸tal", "models/board.sql:6 total"),
        ("draft", "c.to‸tal", "models/draft.sql:3 total"),
        ("draft", "FROM c‸\n", "models/draft.sql:3 c"),
        ("draft", "@tw‸ice", "models/draft.sql:2 twice"),
        ("draft", "@ra‸te", "config.yaml:8 rate"),
        ("fares", "pa‸id", "audits/paid.sql:1 paid"),
        ("sum", "tak‸ings", "macros/sum.sql:1 takings"),
        ("audits/paid.sql", "to‸tal", "models/fares.sql:6 total"),
    ] {
        assert_eq!(client.places("definition", client.at(file, place)), [expected], "{place}");
    }
    for (file, place, expected) in [
        (
            "fares",
            "AS to‸tal",
            "audits/paid.sql:2 models/board.sql:6 models/draft.sql:3 models/draft.sql:4 models/fares.sql:6",
        ),
        ("trips", "city.tr‸ips", "models/fares.sql:7 models/sum.sql:7 models/trips.sql:2"),
        ("draft", "WITH ‸c", "models/draft.sql:3 models/draft.sql:4 models/draft.sql:4"),
        ("macros/sum.sql", "tak‸ings", "macros/sum.sql:1 models/sum.sql:7"),
    ] {
        let places = client.places("references", client.at(file, place));
        assert_eq!(Vec::from_iter(places.iter().map(|own| own.split(' ').next().unwrap())).join(" "), expected);
    }
    let names =
        |symbols: serde_json::Value| Vec::from_iter(symbols.as_array().unwrap().iter().map(|own| own["name"].clone()));
    assert_eq!(
        names(client.ask("textDocument/documentSymbol", client.document("draft"))),
        ["city.draft", "twice", "c", "n"]
    );
    assert_eq!(names(client.ask("workspace/symbol", json!({"query": "ai"}))), ["paid", "takings"]);
    assert_eq!(names(client.ask("workspace/symbol", json!({"query": "fares"}))), ["city.fares"]);
}

#[test]
fn a_lens_says_what_a_plan_would_rebuild() {
    let mut project = planned_city();
    let mut client = Client::start(&project);
    assert_eq!(client.lens("fares"), "As in prod: nothing to rebuild");
    client.edit("fares", "zone,", "zone, COUNT(*) AS trips,");
    assert_eq!(client.lens("fares"), "A non-breaking change: rebuilt; no descendant is rebuilt");
    client.edit("fares", "SUM(fare)", "MAX(fare)");
    assert_eq!(client.lens("fares"), "A breaking change: rebuilt; also rebuilds city.board (reads city.fares.total)");
    assert_eq!(client.lens("board"), "Changed upstream: rebuilt, reads city.fares.total");
    client.draft("SELECT 1 AS n");
    assert_has(&client.lens("draft"), &["New in prod"]);

    project.write("models/fares.sql", client.text("fares"));
    project.plan(&[]).says(&["rebuilt, reads city.fares.total"]);
    assert_eq!(client.lens("fares"), "As in prod: nothing to rebuild");
    assert_has(&client.hover(client.at("board", "to‸tal")), &["total INTEGER"]);
}

#[test]
fn commands_give_the_rendered_query_and_the_lineage() {
    let project = city();
    let mut client = Client::start(&project);
    client.edit("trips", "id,", "id + 1 AS id,");
    let mut execute = |command: &str, name: &str, place: Option<&str>| {
        let position = place.map(|place| client.at(name, place)["position"].take());
        let params = json!({"command": command, "arguments": [client.uri(name), position]});
        client.ask("workspace/executeCommand", params).as_str().unwrap().to_owned()
    };
    assert_has(&execute("sqlweir.render", "trips", None), &["id + 1", "'2024-03-03'"]);
    assert_has(&execute("sqlweir.lineage", "fares", None), &["├── city.trips", "src.trips", "└── city.board VIEW"]);
    assert_has(&execute("sqlweir.lineage", "fares", Some("to‸tal")), &["└── city.trips.fare", "└── city.board.total"]);
}

#[test]
fn a_buffer_is_formatted_as_the_command_would() {
    let mut project = city();
    let untidy = "MODEL (name city.draft);\r\nselect '🚕' as cab,zone from city.board";
    let mut client = Client::start(&project);
    client.set("draft", untidy);
    let formatted = applied(untidy, &client.ask("textDocument/formatting", client.document("draft")));
    project.write("models/draft.sql", untidy);
    project.succeeds(&["format", "models/draft.sql"]);
    assert_ne!(formatted, untidy);
    assert_eq!(formatted, std::fs::read_to_string(project.path("models/draft.sql")).unwrap());
    assert_like(&client.problems("draft"), &[]);
}
