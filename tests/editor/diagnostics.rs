//! Problems as they are typed, and their quick fixes.

use serde_json::json;

use super::client::{Client, applied};
use super::{assert_has, assert_like, city, planned_city};

#[test]
fn a_place_is_right_in_utf16_with_crlf_and_through_macros() {
    let project = city();
    project.write("models/broken.sql", "MODEL (name");
    let mut client = Client::start(&project);
    let header = "MODEL (\r\n  name city.draft\r\n);\r\n";
    for query in [
        "SELECT '🚕' AS cab, ‸frae FROM city.trips",
        "SELECT @EACH([1, 2], n -> fare + n AS f_@{n}),\r\n  @start_ds AS frae_day, 'frae' AS é, ‸frae\r\nFROM city.trips",
        "SELECT @SAFE_DIV(fare,\r\n  ‸frae) AS ratio FROM city.trips",
        "JINJA_QUERY_BEGIN;\r\nSELECT {% for n in [1, 2] %}\r\n{{ n }} AS n{{ n }},\r\n{% endfor %}‸frae FROM city.trips\r\nJINJA_END;",
    ] {
        let place = client.set("draft", &format!("{header}{query}"));
        assert_like(&client.problems("draft"), &[&["frae: ", "did you mean `fare`?"]]);
        assert_eq!(client.ranges("draft")[0]["start"], place["position"], "{query}");
    }
    assert_like(&client.problems("broken"), &[&["(: ", "never closed"]]);
}

#[test]
fn each_suggestion_has_a_quick_fix() {
    let project = city();
    let mut client = Client::start(&project);
    let sound = "MODEL (name city.draft, kind FULL, owner me, grain zone, audits (not_null(columns := (zone))));\n\
        WITH paid AS (SELECT zone, fare FROM city.trips WHERE day < @end_date)\n\
        SELECT zone, @SAFE_DIV(fare, 2) AS half FROM paid";
    for (right, wrong) in [
        ("owner", "onwer"),
        ("FULL", "FULLL"),
        ("grain zone", "grain zoen"),
        ("not_null", "not_nul"),
        ("(zone)", "(zoen)"),
        ("city.trips", "city.trisp"),
        ("city.trips", "cty.trips"),
        ("@end_date", "@end_dtae"),
        ("@SAFE_DIV", "@SAFE_DVI"),
        ("(fare", "(frae"),
        ("FROM paid", "FROM piad"),
    ] {
        let text = sound.replace(right, wrong);
        client.set("draft", &text);
        assert_like(&client.problems("draft"), &[&["", "did you mean"]]);
        let mut params = client.document("draft");
        params["range"] = client.ranges("draft").remove(0);
        params["context"] = json!({"diagnostics": []});
        let actions = client.ask("textDocument/codeAction", params);
        assert_eq!(applied(&text, &actions[0]["edit"]["changes"][client.uri("draft")]), sound, "{wrong}");
    }
    client.set("draft", sound);
    assert_like(&client.problems("draft"), &[]);
}

#[test]
fn an_edit_shows_in_the_descendants_that_it_breaks() {
    let mut project = city();
    project.model("all", "kind VIEW", "SELECT * FROM city.trips");
    project.model("days", "kind VIEW", "SELECT day, fare FROM city.all");
    project.plan(&[]);
    let mut client = Client::start(&project);
    client.edit("trips", "fare,", "fare AS fares,");
    assert_like(&client.problems("fares"), &[&["fare: ", "city.trips no longer has it", "did you mean `fares`?"]]);
    assert_like(&client.problems("days"), &[&["fare: "]]);
    assert_has(&client.lens("trips"), &["errors in", "city.days"]);

    // While the file cannot be read, its last model stands.
    client.edit("trips", "SELECT", "SELECT (");
    assert_eq!([client.problems("trips").len(), client.problems("fares").len()], [1, 1]);
    client.close("trips");
    assert_eq!([client.problems("trips").len(), client.problems("fares").len(), client.problems("days").len()], [0; 3]);

    client.edit("all", "*", "fare");
    assert_like(&client.problems("days"), &[&["day: ", "city.all no longer has it"]]);
    client.edit("fares", "city.fares", "city.takings");
    assert_like(&client.problems("board"), &[&["city.fares: ", "there is no model"]]);
}

#[test]
fn cycles_duplicates_and_lint_rules_are_shown() {
    let project = planned_city();
    project.configure("linter: {enabled: true, rules: [noselectstar, ambiguousorinvalidcolumn]}");
    let mut client = Client::start(&project);
    client.draft("SELECT *, zoen FROM city.board");
    assert_like(&client.problems("draft"), &[&["*: noselectstar"], &["zoen: "]]);
    client.set("draft", "MODEL (name city.fares); SELECT 1 AS zone, 2 AS total");
    assert_like(&client.problems("fares"), &[&["MODEL", "already defined"]]);
    client.close("draft");
    client.edit("fares", "city.trips", "city.board");
    assert_has(&client.problems("board").concat(), &["city.fares: ", "cycle"]);
    client.close("fares");
    assert_eq!([client.problems("board").len(), client.problems("fares").len()], [0; 2]);
}

#[test]
fn an_unsaved_audit_or_macro_reaches_the_models_that_use_it() {
    let project = city();
    project.write("audits/paid.sql", "AUDIT (name paid);\nSELECT * FROM @this_model WHERE total < 0");
    project.write("macros/sum.sql", "{% macro takings() %}SUM(fare){% endmacro %}");
    let query = "JINJA_QUERY_BEGIN;\nSELECT {{ takings() }} AS total FROM city.trips\nJINJA_END;";
    project.model("sum", "audits (paid)", query);
    let mut client = Client::start(&project);
    client.edit("audits/paid.sql", "paid", "pain");
    assert_like(&client.problems("sum"), &[&["paid: "]]);
    client.close("audits/paid.sql");
    client.edit("macros/sum.sql", "fare", "frae");
    assert_like(&client.problems("sum"), &[&["{{ takings() }}: ", "`frae`"]]);
}

#[test]
fn the_example_has_no_problems() {
    let project = city();
    project.add_example("shop");
    std::fs::remove_file(project.path("config.yaml")).unwrap();
    // The project is found from the file, below the editor's folder.
    let mut client = Client::start(&project);
    for model in ["marts/orders", "marts/price_history", "marts/last_orders", "raw/products", "staging/priced_lines"] {
        let name = &format!("shop/models/{model}.sql");
        client.set(name, &client.text(name));
        assert_like(&client.problems(name), &[]);
        assert_has(&client.lens(name), &["Prod has not been seen"]);
    }
}
