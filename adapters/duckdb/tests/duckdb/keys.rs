//! The connection's keys. Nothing here may make DuckDB download an extension.

use serde_json::json;
use sqlweir_core::adapter::{Access, Driver, Settings};
use sqlweir_duckdb::MotherDuck;
use tempfile::tempdir;

use crate::{cells, connect, in_memory, open};

#[test]
fn mistakes_are_found_without_opening() {
    let project = tempdir().unwrap();
    for (keys, expected) in [
        (json!({ "databse": "a.db" }), "did you mean `database`"),
        (json!({ "database": "a.db", "catalogs": { "a": "a.db" } }), "both"),
        (json!({ "catalogs": { "a": 1 } }), "must be a path"),
        (json!({ "catalogs": { "a": { "type": "sqlite" } } }), "needs a `path`"),
        (json!({ "catalogs": { "a": { "path": "a.db", "readonly": true } } }), "no key `readonly`"),
        (json!({ "catalogs": { "a": "a.db", "A": "b.db" } }), "two catalogs"),
        (json!({ "extensions": [{ "nme": "json" }] }), "an extension must"),
        (json!({ "secrets": [{ "key_id": "x" }] }), "`type`"),
        (json!({ "token": "t" }), "`token` is for MotherDuck"),
        (json!({ "filesystems": [{ "fs": "sftp" }] }), "`sftp` is not supported"),
        (json!({ "filesystems": [{ "fs": "s3", "requester_pays": true }] }), "`requester_pays` of the filesystem"),
    ] {
        let error = open(project.path(), keys).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_first_catalog_is_the_default_and_others_can_be_read_only() {
    let project = tempdir().unwrap();
    connect(project.path(), json!({ "database": "b.db" })).unwrap().execute("CREATE TABLE t AS SELECT 1").unwrap();
    let keys = json!({ "catalogs": { "zed": "z.db", "raw": { "type": "duckdb", "path": "b.db", "read_only": true } } });
    let mut session = connect(project.path(), keys).unwrap();
    assert_eq!(cells(&mut *session, "SELECT current_catalog(), * FROM raw.main.t"), ["zed", "1"]);
    assert!(session.execute("DROP TABLE raw.main.t").is_err());
}

#[test]
fn settings_reach_every_session() {
    assert_eq!(cells(&mut *in_memory(), "SELECT current_setting('TimeZone')"), ["UTC"]);
    let project = tempdir().unwrap();
    let config = json!({
        "threads": 1, "TimeZone": "Asia/Tokyo", "max_expression_depth": 900, "allow_community_extensions": false,
    });
    let adapter = open(project.path(), json!({ "connector_config": config })).unwrap();
    let names = ["threads", "TimeZone", "max_expression_depth", "allow_community_extensions"];
    let query = format!("SELECT {}", names.map(|name| format!("current_setting('{name}')")).join(", "));
    for access in [Access::Read, Access::Write] {
        assert_eq!(cells(&mut *adapter.connect(access).unwrap(), &query), ["1", "Asia/Tokyo", "900", "false"]);
    }
    let error = connect(project.path(), json!({ "connector_config": { "thredz": 1 } })).err().unwrap();
    assert!(error.message().contains("thredz"), "{error}");
}

#[test]
fn built_in_extensions_load_and_missing_ones_are_named() {
    let project = tempdir().unwrap();
    let config = json!({ "extension_directory": project.path(), "custom_extension_repository": project.path() });
    let keys = json!({ "connector_config": config, "extensions": ["json", { "name": "parquet" }] });
    assert_eq!(cells(&mut *connect(project.path(), keys).unwrap(), r#"SELECT '{"a": 1}'::JSON ->> 'a'"#), ["1"]);
    let keys =
        json!({ "connector_config": config, "extensions": [{ "name": "absent", "repository": project.path() }] });
    let error = connect(project.path(), keys).err().unwrap();
    assert!(error.message().contains("cannot load extension `absent`"), "{error}");
}

#[test]
fn secrets_are_created_and_never_shown() {
    let project = tempdir().unwrap();
    let config = json!({ "autoinstall_known_extensions": false, "secret_directory": project.path() });
    let with = |secrets| connect(project.path(), json!({ "connector_config": config, "secrets": secrets }));
    let good = json!({ "type": "http", "bearer_token": "Hunter2", "extra_http_headers": { "a": "b" } });
    assert_eq!(cells(&mut *with(json!({ "mine": good })).unwrap(), "SELECT name FROM duckdb_secrets()"), ["mine"]);
    assert_eq!(cells(&mut *with(json!([good])).unwrap(), "SELECT type FROM duckdb_secrets()"), ["http"]);
    for bad in [
        json!({ "type": "http", "verify_ssl": "Hunter2" }),
        json!({ "type": "http", "": "Hunter2" }),
        json!({ "type": "http", "unknown": "Hunter2's" }),
    ] {
        let error = with(json!([bad])).err().unwrap().to_string();
        assert!(error.contains("`secrets`") && !error.to_lowercase().contains("hunter"), "{error}");
    }
}

#[test]
fn motherduck_needs_a_database_takes_locks_and_names_its_missing_extension() {
    let project = tempdir().unwrap();
    let open =
        |keys| MotherDuck.open(&Settings::new("motherduck", serde_json::from_value(keys).unwrap(), project.path()));
    for (keys, expected) in [(json!({}), "needs `database`"), (json!({ "database": "md:" }), "must name a database")] {
        assert!(open(keys).err().unwrap().message().contains(expected));
    }
    // The extension is looked for only in an empty folder, so nothing is downloaded or contacted.
    let config = json!({
        "extension_directory": project.path(), "custom_extension_repository": project.path(),
        "autoinstall_known_extensions": false,
    });
    let adapter = open(json!({ "database": "Shop", "token": "hunter2", "connector_config": config })).unwrap();
    assert_eq!(adapter.default_catalog(), Some("shop"));
    assert!(!adapter.capabilities().single_process && !adapter.capabilities().opens_in_memory);
    let error = adapter.connect(Access::Read).err().unwrap().to_string();
    assert!(error.contains("cannot load extension `motherduck`") && !error.contains("hunter2"), "{error}");
}
