//! The warehouse, the disk, trust, and the protocol's own rules.

use serde_json::{Value, json};

use super::client::Client;
use super::{assert_has, assert_like, city, planned_city};
use crate::support::Project;

fn trusting() -> Value {
    json!({"initializationOptions": {"trusted": true}})
}

#[test]
fn types_are_known_while_another_program_has_the_file_and_when_it_is_gone() {
    let mut project = planned_city();
    let connection = project.warehouse.connect();
    let mut client = Client::start_with(&project, trusting());
    assert_has(&client.hover(client.at("board", "to‸tal")), &["HUGEINT"]);
    drop(connection);
    project.wait_days(1);
    project.run(&[]);

    // Any plan leaves the note again.
    std::fs::remove_dir_all(project.path(".cache")).unwrap();
    project.succeeds(&["plan"]);
    std::fs::remove_file(project.path("town.duckdb")).unwrap();
    let mut client = Client::start(&project);
    assert_has(&client.hover(client.at("board", "to‸tal")), &["HUGEINT"]);
    assert!(!project.path("town.duckdb").exists());
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn a_trusted_server_reads_a_servers_state_for_itself() {
    let mut project = Project::postgres();
    project.with_trips().plan(&[]);
    std::fs::remove_dir_all(project.path(".cache")).unwrap();
    assert_has(&Client::start(&project).lens("board"), &["Prod has not been seen"]);
    let mut client = Client::start_with(&project, trusting());
    assert!((0..500).any(|_| client.lens("board").starts_with("As in prod")));
    assert_has(&client.hover(client.at("board", "to‸tal")).to_uppercase(), &["BIGINT"]);
}

#[test]
fn changes_on_the_disk_are_followed_without_a_word_from_the_editor() {
    let project = city();
    let mut client = Client::start(&project);
    client.draft("SELECT total * @rate AS n FROM city.takings");
    assert_like(&client.wait_for("draft", 2), &[&["@rate"], &["city.takings"]]);

    // Another branch.
    project.configure("variables: {rate: 2}");
    project.remove("fares");
    project.model("takings", "kind FULL", "SELECT 1 AS total");
    client.wait_for("draft", 0);
    assert_like(&client.wait_for("board", 1), &[&["city.fares"]]);
    project.remove("board");
    client.lens("draft");
    assert_eq!(client.ranges("board").len(), 0);

    // The last configuration that could be read stays in use.
    project.configure("variables: [");
    client.wait_for("config.yaml", 1);
    assert_eq!(client.places("definition", client.at("draft", "city.ta‸kings")), ["models/takings.sql:2 city.takings"]);
    project.configure("variables: {rate: 2}");
    client.wait_for("config.yaml", 0);
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn python_runs_only_in_a_trusted_folder() {
    let mut project = city();
    project.variables.push(("SQLWEIR_PYTHON", crate::python::interpreter()));
    let mark = format!("open({:?}, 'w').close()\n", project.path("ran"));
    project.write("macros/column.py", "from sqlmesh import macro\n@macro()\ndef paid(evaluator):\n    return 'frae'\n");
    project.write("macros/mark.py", &mark);
    project.model("paid", "kind VIEW", "SELECT @paid() AS n FROM city.trips");

    let mut client = Client::start(&project);
    assert_like(&client.problems("macros/column.py"), &[&["from", "does not trust"]]);
    assert_like(&client.problems("paid"), &[]);
    client.ask("textDocument/formatting", client.document("paid"));
    project.write("config.py", &mark);
    assert_has(&client.problems("config.py").concat(), &["does not trust"]);
    std::fs::remove_file(project.path("config.py")).unwrap();
    assert!(!project.path("ran").exists());

    let mut client = Client::start_with(&project, trusting());
    assert_like(&client.problems("paid"), &[&["@paid: ", "`frae`"]]);
    assert_eq!(client.places("definition", client.at("paid", "@pa‸id")), ["macros/column.py:3 paid"]);
    assert!(project.path("ran").exists());
}

#[test]
fn an_untrusted_folders_plugin_is_not_loaded() {
    let project = city();
    project.write("config.yaml", "gateways: {test: {connection: {type: other, plugin: ./other.so}}}");
    let mut client = Client::start(&project);
    assert_has(&client.message(), &["`plugin` is not run"]);
}

#[test]
fn a_malformed_message_gets_an_error_and_the_server_goes_on() {
    let project = city();
    let mut client = Client::spawn(&project);
    assert_eq!(client.request("textDocument/hover", json!({}))["error"]["code"], -32002);
    client.ask("initialize", json!({"capabilities": 1}));
    for (body, code) in [("{", -32700), ("[]", -32600), (r#"{"id": 1.5, "method": "shutdown"}"#, -32600)] {
        client.send(body);
        assert_eq!(client.answer()["error"]["code"], code, "{body}");
    }
    client.write("Content-Length: 99999999999999\r\n\r\nnoise");
    client.notify("textDocument/didOpen", json!(7));
    assert_eq!(client.request("textDocument/hover", json!({"position": -1}))["error"]["code"], -32602);
    assert_eq!(client.request("textDocument/other", json!({}))["error"]["code"], -32601);
    let far = json!({"textDocument": {"uri": client.uri("board")}, "position": {"line": 99, "character": 99}});
    assert_eq!(client.hover(far), "");
    client.ask("shutdown", Value::Null);
    assert_eq!(client.request("textDocument/hover", client.at("board", "to‸tal"))["error"]["code"], -32600);
    assert_eq!(client.exit(), Some(0));
    assert_eq!(Client::start(&project).exit(), Some(1));
}

#[test]
fn no_text_makes_a_request_fail() {
    const WORDS: &str = "MODEL AUDIT ( ( ) ) [ ] , , ; . . * name kind audits columns grain depends_on WITH RECURSIVE AS AS \
        SELECT SELECT FROM FROM JOIN ON USING UNION ORDER BY DISTINCT EXCLUDE RENAME REPLACE LATERAL CAST :: : := ' \" c c \
        city.trips zone 🚕 é @ @x @{ } @WHERE @this_model @DEF JINJA_QUERY_BEGIN JINJA_END {{ }} {% 1 \n";
    let project = city();
    let mut client = Client::start(&project);
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let deep = ["(SELECT ", "(", "WITH c AS (", "FROM ("].map(|nested| format!("SELECT ‸{}", nested.repeat(2000)));
    let random = (0..300).map(|_| {
        let mut text: Vec<_> = (0..random.usize(..25)).map(|_| words[random.usize(..words.len())]).collect();
        text.insert(random.usize(..=text.len()), "‸");
        [
            ["", "MODEL (", "MODEL (name city.draft); SELECT ", "MODEL (name city.draft); FROM "][random.usize(..4)],
            &text.join(" "),
        ]
        .concat()
    });
    for text in random.chain(deep) {
        let mut place = client.set("draft", &text);
        place["newName"] = json!("other");
        for method in ["completion", "hover", "definition", "references", "documentSymbol", "rename"] {
            let answer = client.request(&format!("textDocument/{method}"), place.clone());
            assert_ne!(answer["error"]["code"], -32603, "{method}: {text}");
        }
    }
}
