//! A connection's keys and a model's options, of which nothing is sent anywhere.

use serde_json::{Value, json};
use sqlweir_core::adapter::{Operation, Storage};
use sqlweir_core::{ObjectName, SchemaName};

use crate::open;

fn keys() -> Value {
    json!({"host": "trino.test", "user": "ann", "catalog": "lake"})
}

#[test]
fn bad_keys_are_refused_without_their_values() {
    for (more, expected) in [
        (json!({"method": "kerberos", "keytab": "hunter2"}), "`kerberos` is not supported"),
        (json!({"method": "basic"}), "needs `password`"),
        (json!({"method": "basic", "password": "hunter2", "http_scheme": "http"}), "https"),
        (json!({"method": "jwt", "jwt_token": "hunter2\nmore"}), "no header can hold"),
        (json!({"method": "certificate", "client_certificate": "hunter2"}), "cannot read the file"),
        (json!({"host": "https://ann:hunter2@trino.test"}), "not a host name"),
        (json!({"host": "ann:hunter2@trino.test"}), "not a host name"),
        (json!({"http_scheme": "ftp"}), "http or https"),
        (json!({"session_properties": {"a=b,c": "hunter2"}}), "not the name of a session property"),
        (json!({"schema_location_mapping": {".*": "s3://hunter2"}}), "@{schema_name}"),
        (json!({"schema_location_mapping": {"(": "s3://hunter2/@{schema_name}"}}), "not a regular expression"),
        (json!({"timestamp_mapping": {"TIMESTAMP": "TIMESTAMP(3) WITH TIME ZONE"}}), "only a precision"),
    ] {
        let error = open(&keys(), &more).err().unwrap().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{more}: {error}");
    }
}

#[test]
fn a_schema_gets_the_first_location_that_matches() {
    let mapping = json!({"other\\.": "s3://o/@{catalog_name}/@{schema_name}", "shop": "s3://it's/@{schema_name}"});
    let adapter = open(&keys(), &json!({ "schema_location_mapping": mapping })).unwrap();
    let create = |catalog, name| {
        let statement = adapter.statements(&Operation::CreateSchema(SchemaName::new(catalog, name))).unwrap().concat();
        statement.split_once(" WITH ").map(|(_, properties)| properties.to_owned())
    };
    assert_eq!(create(Some("other"), "shop").unwrap(), "(location = 's3://o/other/shop')");
    assert_eq!(create(None, "shop__dev").unwrap(), "(location = 's3://it''s/shop__dev')");
    assert_eq!(create(None, "workshop"), None);
}

#[test]
fn options_that_would_harm_data_are_refused() {
    let adapter = open(&keys(), &Value::Null).unwrap();
    let check = |name: &str, value: &str| {
        let mut storage = Storage::default();
        storage.properties.push((name.into(), value.into()));
        adapter.check_storage(&storage)
    };
    assert!(check("table_format", "'ICEBERG'").unwrap().is_empty());
    assert!(check("table_format", "'hive'").is_err());
    assert!(check("location", "'s3://' || 'one'").is_err());
}

#[test]
fn timestamps_can_be_mapped_between_precisions() {
    let mapping = json!({"TIMESTAMP": "timestamp(6)", "TIMESTAMPTZ": "TIMESTAMP(3)  WITH TIME ZONE"});
    open(&keys(), &json!({ "timestamp_mapping": mapping })).unwrap();
}

#[test]
fn each_version_gets_a_folder_beside_the_given_location() {
    let adapter = open(&keys(), &Value::Null).unwrap();
    for (given, expected) in
        [("'s3://lake/it''s/'", "'s3://lake/it''s-shop-orders__1'"), ("'s3://lake'", "'s3://lake/shop-orders__1'")]
    {
        let mut storage = Storage::default();
        storage.properties.push(("location".into(), given.into()));
        let name = ObjectName::new("shop", "orders__1");
        let sql = adapter.statements(&Operation::CreateTableAs { name, query: "SELECT 1".into(), storage }).unwrap();
        assert!(sql.concat().contains(&format!("WITH (location = {expected})")), "{sql:?}");
    }
}
