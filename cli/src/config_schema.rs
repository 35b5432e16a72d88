//! Holds the JSON Schema of `config.yaml` to the code that reads the file.
//!
//! Nothing is listed twice. Each setting is given values that it must refuse, and the errors tell its keys, its choices
//! or its type. The descriptions are the manual's.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Map, Value, json};
use sqlweir_core::{Error, FormatOptions, Options, Timestamp, Workspace};

use crate::drivers;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../editor/vscode/config.schema.json");
const MANUAL: &str = include_str!("../../docs/reference/configuration.md");

/// Puts a value in its place in a configuration.
type Place<'a> = &'a dyn Fn(Value) -> Value;

struct Prober {
    folder: tempfile::TempDir,
}

impl Prober {
    fn problems(&self, mut config: Value) -> Vec<Error> {
        if config["default_connection"].is_null() {
            config["default_connection"] = json!({"type": "duckdb"});
        }
        fs::write(self.folder.path().join("config.yaml"), config.to_string()).unwrap();
        let mut options = Options::new(self.folder.path(), Timestamp::from_micros(0));
        options.variables.insert("SQLMESH_HOME".into(), self.folder.path().join("home").display().to_string());
        let workspace = Workspace::open(&options, &|settings| drivers::open(settings, &BTreeMap::new()));
        let error = workspace.and_then(|workspace| workspace.format(&FormatOptions::default())).err();
        error.iter().flat_map(Error::problems).cloned().collect()
    }

    /// The words that an error lists after a phrase.
    fn listed(&self, config: Value, phrase: &str) -> Option<Vec<String>> {
        self.problems(config).iter().find_map(|problem| {
            let (_, list) = [problem.message(), problem.hint()?].iter().find_map(|text| text.split_once(phrase))?;
            Some(list.split(", ").map(str::to_owned).collect())
        })
    }

    fn keys(&self, config: Value) -> Option<Vec<String>> {
        self.listed(config, "its keys are ")
    }

    /// `path` is the setting's name in the manual.
    fn setting(&self, path: &str, place: Place<'_>) -> Value {
        let mut schema = match path.rsplit('.').next().unwrap() {
            key if key.ends_with("connection") => reference("connection"),
            "gateways" => {
                json!({"anyOf": [reference("gateway"), {"type": "object", "additionalProperties": reference("gateway")}]})
            }
            key @ "model_defaults" => reference(key),
            "users" => list_of("user"),
            "notification_targets" => list_of("target"),
            _ => self
                .keys(place(json!({"?": 1})))
                .map_or_else(|| self.scalar(place), |keys| self.section(path, keys, place)),
        };
        if let Some(text) = description(path) {
            schema["description"] = text.into();
        }
        schema
    }

    fn section(&self, path: &str, keys: Vec<String>, place: Place<'_>) -> Value {
        closed(keys, |key| {
            self.setting(format!("{path}.{key}").trim_start_matches('.'), &|value| place(json!({ key: value })))
        })
    }

    fn scalar(&self, place: Place<'_>) -> Value {
        let problems = self.problems(place("?".into()));
        let message = problems.first().map_or("", Error::message);
        let own = if let Some((_, choices)) = message.split_once("expected one of ") {
            let choice = |text: &str| text.parse().map_or_else(|_| Value::from(text), Value::Bool);
            json!({"enum": choices.split(", ").map(choice).collect::<Vec<_>>()})
        } else if message.contains("`true` or `false`") {
            json!({"type": "boolean"})
        } else if message.contains("whole number") || message.contains("expected a number") {
            json!({"type": "integer"})
        } else {
            return json!({});
        };
        json!({"anyOf": [own, {"$ref": "#/definitions/template"}]})
    }

    fn target(&self) -> Value {
        let place = |target: Value| json!({"notification_targets": [target]});
        let types = self.listed(place(json!({"type": "?"})), "the types are ").unwrap();
        let of_type = |kind: &String| {
            let keys = self.keys(place(json!({"type": kind, "?": 1}))).unwrap();
            let events = self.listed(place(json!({"type": kind, "notify_on": "?"})), "the events are ").unwrap();
            let own = |key: &str| {
                if key == "notify_on" {
                    json!({"items": {"examples": events}, "type": ["array", "string"]})
                } else {
                    json!({})
                }
            };
            when_type(kind, closed(keys, own))
        };
        json!({"type": "object", "properties": {"type": {"enum": types}}, "allOf": types.iter().map(of_type).collect::<Vec<_>>()})
    }

    /// An adapter that is not linked keeps the keys that the file has.
    fn connection(&self, current: &Value) -> Value {
        let mut by_type = BTreeMap::new();
        for rule in current["allOf"].as_array().into_iter().flatten() {
            by_type.insert(rule["if"]["properties"]["type"]["const"].as_str().unwrap().to_owned(), rule.clone());
        }
        let shared = [sqlweir_core::config_keys::CONNECTION, &["plugin"]].concat();
        for kind in drivers::list(&BTreeMap::new()).unwrap().into_iter().map(|adapter| adapter.name) {
            // Some ask for a database or a user before they look at the other keys.
            let keys =
                self.keys(json!({"default_connection": {"type": kind, "database": "a", "user": "a", "?": 1}})).unwrap();
            let keys = shared.iter().map(ToString::to_string).chain(keys).collect();
            by_type.insert(kind.clone(), when_type(&kind, closed(keys, |_| json!({}))));
        }
        let setting = |key: &&str| {
            let place = |value: Value| json!({"default_connection": {"type": "duckdb", *key: value}});
            (key.to_string(), self.setting(key, &place))
        };
        let mut properties: Map<_, _> = shared.iter().map(setting).collect();
        properties["type"]["examples"] = by_type.keys().cloned().collect();
        json!({"type": "object", "properties": properties, "allOf": by_type.into_values().collect::<Vec<_>>()})
    }

    fn schema(&self, current: &Value) -> Value {
        let whole = |path, place: Place<'_>| self.section(path, self.keys(place(json!({"?": 1}))).unwrap(), place);
        let top = self.section("", sqlweir_core::config_keys::top().map(str::to_owned).collect(), &|config| config);
        let defaults = self.keys(json!({"model_defaults": {"?": 1}})).unwrap();
        json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "sqlweir configuration",
            "type": "object",
            "properties": top["properties"],
            "additionalProperties": false,
            "definitions": {
                "template": {
                    "$comment": "To YAML, a Jinja expression without quotes is a mapping.",
                    "type": ["string", "object", "null"],
                    "pattern": "\\{\\{",
                },
                "gateway": whole("", &|gateway| json!({"gateways": {"a": gateway}})),
                "model_defaults": closed(defaults, |_| json!({})),
                "user": whole("users", &|user| json!({"users": [user]})),
                "target": self.target(),
                "connection": self.connection(&current["definitions"]["connection"]),
            },
        })
    }
}

/// Beside a bare `$ref`, a description would be ignored.
fn reference(name: &str) -> Value {
    json!({"allOf": [{"$ref": format!("#/definitions/{name}")}]})
}

fn list_of(name: &str) -> Value {
    json!({"type": ["array", "null"], "items": reference(name)})
}

fn closed(mut keys: Vec<String>, schema: impl Fn(&str) -> Value) -> Value {
    keys.sort();
    let properties: Map<_, _> = keys.iter().map(|key| (key.clone(), schema(key))).collect();
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn when_type(kind: &str, mut then: Value) -> Value {
    then["type"] = "object".into();
    json!({"if": {"properties": {"type": {"const": kind}}, "required": ["type"]}, "then": then})
}

/// The last row for a key in the manual's tables of keys, meanings and defaults, as plain text.
fn description(path: &str) -> Option<String> {
    let rows = MANUAL.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let row = rows.rev().find(|row| row.len() == 5 && row[1].contains(&format!("`{path}`")))?;
    let default = if ["", "required"].contains(&row[3]) { String::new() } else { format!(". Default: {}", row[3]) };
    let markdown = format!("{}{default}", row[2]);
    let text = pulldown_cmark::Parser::new(&markdown).filter_map(|event| match event {
        pulldown_cmark::Event::Text(text) | pulldown_cmark::Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    Some(text.collect())
}

#[test]
fn the_schema_is_current() {
    let current = serde_json::from_str(&fs::read_to_string(FILE).unwrap()).unwrap();
    let schema = Prober { folder: tempfile::tempdir().unwrap() }.schema(&current);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(FILE, format!("{schema:#}\n")).unwrap();
    } else {
        assert!(
            current == schema,
            "config.schema.json is out of date; run: UPDATE_DOCS=1 cargo test -p sqlweir --bins"
        );
    }
}
