use serde_json::json;

use super::*;

const BASE: &str = "\
gateways:
  Local:
    connection: {type: Lake, database: a.db, port: 1, concurrent_tasks: 3, pre_ping: true}
    variables: {Size: 2}
    model_defaults: {owner: bo}
  other:
    connection: {type: pond, password: \"{{ env_var('UNSET') }}\"}
model_defaults: {dialect: Lake, owner: al, start: 2024-01-01}
variables: {size: 1, label: x}
";

fn load_files(files: &[(&str, &str)], gateway: Option<&str>, variables: &[(&str, &str)]) -> Result<Config> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let mut environment: Environment = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    environment.insert("HOME".into(), root.path().join("home").to_str().unwrap().into());
    Config::load(root.path(), gateway, None, &environment, Default::default())
}

fn load(text: &str, variables: &[(&str, &str)]) -> Result<Config> {
    load_files(&[("config.yaml", text)], None, variables)
}

fn setting(config: &Config, key: &str) -> String {
    config.connection.settings.require(key).unwrap()
}

fn lines(problems: &Error) -> Vec<usize> {
    problems.problems().map(|problem| problem.location().unwrap().line).collect()
}

#[test]
fn the_first_gateway_is_laid_over_the_project() {
    let config = load(BASE, &[]).unwrap();
    assert_eq!((config.gateway.as_str(), config.dialect.as_deref()), ("local", Some("lake")));
    assert_eq!((config.connection.settings.kind(), config.connection.concurrent_tasks), ("lake", Some(3)));
    config.connection.settings.allow_only(&["database", "port"]).unwrap();
    assert_eq!(json!(config.variables), json!({"gateway": "local", "label": "x", "size": 2}));
    let defaults: Vec<_> = config.model_defaults.iter().map(|(key, node)| (&**key, node.text().unwrap())).collect();
    assert_eq!(defaults, [("start", "2024-01-01"), ("owner", "bo")]);
    assert_eq!((config.state_schema.as_str(), config.warnings), ("sqlweir", vec![]));
}

#[test]
fn a_gateway_is_chosen_in_any_case() {
    let config = load_files(&[("sqlmesh.yml", BASE)], Some("OTHER"), &[]).unwrap();
    assert_eq!(config.connection.settings.kind(), "pond");
    assert!(config.warnings[0].to_string().starts_with("sqlmesh.yml:7:40: the environment variable `UNSET` is not"));
    assert_eq!(load(BASE, &[("SQLMESH_GATEWAY", "Other")]).unwrap().gateway, "other");
    assert_eq!(load(&format!("{BASE}default_gateway: locl"), &[]).unwrap_err().hint(), Some("did you mean `local`?"));
}

#[test]
fn a_connection_needs_no_named_gateway() {
    for text in ["gateway: {connection: {type: a}}", "default_connection: {type: a}", "model_defaults: {dialect: a}"] {
        assert_eq!(load(text, &[]).unwrap().connection.settings.kind(), "a");
    }
    assert!(load("", &[]).unwrap_err().message().contains("no connection"));
}

#[test]
fn the_environment_wins_over_the_user_who_wins_over_the_project() {
    let user = "gateways: {LOCAL: {connection: {database: \"{{ env_var('DB') }}\", port: 2}}}\nenv_vars: {DB: b.db}";
    let dotenv = "SQLMESH__GATEWAYS__LOCAL__CONNECTION__PORT=3\nSQLMESH__PLAN__AUTO_APPLY=true";
    let files = [("config.yaml", BASE), ("home/.sqlmesh/config.yaml", user), (".env", dotenv)];
    let config = load_files(&files, None, &[("SQLMESH__PLAN__AUTO_APPLY", "false")]).unwrap();
    assert_eq!((setting(&config, "database"), setting(&config, "port")), ("b.db".into(), "3".into()));
    assert!(config.plan.auto_apply);
    assert_eq!(config.environment["DB"], "b.db");
}

#[test]
fn templates_give_values_as_they_are_spelt() {
    let text = "default_connection:\n  type: a\n  password: {{ env_var('P') }}\n  token: {{ env_var('T') | tojson }}\n  \
                host: {{ env_var('H', default='h') }}\ndefault_target_environment: dev_{{ user() }}\n";
    let config = load(text, &[("P", "007"), ("T", "*a: \"b\" #\n"), ("USER", "Al")]).unwrap();
    assert_eq!(["password", "token", "host"].map(|key| setting(&config, key)), ["007", "*a: \"b\" #\n", "h"]);
    assert_eq!(config.default_target_environment, "dev_al");
}

#[test]
fn lines_stay_true_after_templating() {
    let text = "{# a\nb #}\n{% if false %}\nproject: a\n{% endif -%}\n\nvariables: {{ env_var('V') }}\n\
                snapshot_ttl: soon\nmodel_defaults: {dialect: a}\n";
    let error = load(text, &[("V", "{a: 1,\n  b: 2}")]).unwrap_err();
    assert_eq!(lines(&error), [8]);
    assert_eq!(error.location().unwrap().text.as_deref(), Some("snapshot_ttl: soon"));
}

#[test]
fn no_error_shows_a_secret() {
    for text in [
        "default_connection: {type: a, password: hunter2, concurrent_tasks: x}",
        "default_connection: {type: a, password: hunter2",
        "default_connection: {type: a, password: hunter2, password: hunter2}",
        "default_connection: {type: a, password: {{ env_var('COMMA') }}}",
        "default_connection: {type: a, password: hunter2, user: {{ oops( }}}",
        "default_connection: hunter2",
        "default_connection:\n  password: *hunter2",
        "{default_connection: {type: a, password: hunter2}, snapshot_ttl: x}",
        "gateways: {a: {conection: {password: hunter2}}}",
        "model_defaults:\n  password: hunter2",
        "password: hunter2",
        "hunter2",
        "snapshot_ttl: {{ env_var('SECRET') }}",
        "default_gateway: {{ env_var('SECRET') }}",
        "project: {{ env_var('SECRET') | int }}{{ env_var('SECRET') + 1 }}",
    ] {
        let error = load(text, &[("SECRET", "hunter2"), ("COMMA", "a,hunter2")]).unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
    let config = load(&format!("{BASE}before_all: [\"SET k = {{{{ env_var('S') }}}}\"]"), &[("S", "hunter2")]).unwrap();
    assert_eq!(config.before_all[0].text, "SET k = hunter2");
    assert!(!format!("{config:?} {:?}", config.before_all[0].start()).contains("hunter2"));
}

#[test]
fn every_problem_is_reported_at_once() {
    let text = "model_defaults: {dialect: a, strat: 1}\nvariabls: {}\nplan: {auto_apply: maybe}\n\
                default_scheduler: {type: airflow}\nphysical_schema_mapping: {'(': a}\nvirtual_environment_mode: dev\n";
    let error = load(text, &[]).unwrap_err();
    assert_eq!(lines(&error).into_iter().collect::<BTreeSet<_>>(), (1..=6).collect());
    assert!(["`start`?", "`variables`?"].iter().all(|hint| error.to_string().contains(hint)));
}

#[test]
fn known_keys_pass_without_a_warning() {
    let text = "format: {normalize: true}\nlog_limit: 3\ngateway_managed_virtual_layer: true\n";
    let config = load(&format!("{BASE}{text}"), &[]).unwrap();
    assert!(config.warnings.is_empty() && config.gateway_managed);
}

#[test]
fn patterns_match_as_in_python() {
    let text = "ignore_patterns: ['*.old.sql', 'models/tmp/**', 'x/*']\nphysical_schema_mapping: {'raw|src': lake}\n\
                environment_ttl: null\nplan: {auto_categorize_changes: {sql: off}}";
    let config = load(&format!("{BASE}{text}"), &[]).unwrap();
    let paths = ["models/a/b.old.sql", "models/tmp/a/b.sql", "models/x/a.sql", "models/x/y/a.sql", "models/a.sql"];
    assert_eq!(paths.map(|path| config.ignore_patterns.is_match(path)), [true, true, true, false, false]);
    assert_eq!(["src_a", "a_src"].map(|name| config.physical_schema_mapping[0].0.is_match(name)), [true, false]);
    assert!(crate::Timestamp::parse_expiry(&config.environment_ttl, crate::testing::at("2024-01-01")).is_ok());
    assert!(!config.plan.auto_categorize);
}

#[test]
fn other_kinds_of_project_are_named() {
    let message = |files: &[(&str, &str)]| load_files(files, None, &[]).unwrap_err().message().to_owned();
    assert_eq!(message(&[("config.py", "")]), "this build of sqlweir cannot run Python");
    assert!(message(&[("dbt_project.yml", ""), ("sqlmesh.yaml", BASE)]).starts_with("dbt_project.yml: dbt"));
    assert!(message(&[("config.yml", BASE), ("config.yaml", BASE)]).contains("more than one"));
    assert!(message(&[]).contains("no config.yaml"));
}

#[test]
fn other_files_see_the_variables() {
    let file = Fragment::new("test.yaml", "a: {{ var('SIZE') + 1 }}\nb: {{ var('none', 'x') }}");
    assert_eq!(load(BASE, &[]).unwrap().parse_yaml(&file).unwrap().to_json(), json!({"a": 3, "b": "x"}));
}

#[test]
fn a_template_cannot_run_or_grow_without_end() {
    let nested = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    for text in [nested, "{% for a in range(9999) %}{{ 'x' * 99999 }}{% endfor %}"] {
        assert!(load(text, &[]).unwrap_err().message().starts_with("invalid Jinja"));
    }
}
