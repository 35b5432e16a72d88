use sqlweir_core::adapter::{Column, ObjectKind, Operation, Storage, View};
use sqlweir_core::{ErrorKind, ObjectName, SchemaName};

use super::*;

const NAME: &str = r#""DB"."S"."T""#;

fn name() -> ObjectName {
    ObjectName::new("S", "T")
}

fn storage(properties: &[(&str, &str)]) -> Storage {
    let mut storage = Storage::default();
    storage.clustered_by = vec!["A".into(), "TO_DATE(B)".into()];
    storage.properties = properties.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    storage
}

/// What is sent for some operations, with `$` for the name of their object.
#[expect(clippy::unwrap_used, reason = "a test cannot go on without it")]
fn sent_for(operations: &[Operation]) -> Vec<String> {
    let server = account(|_| done());
    connect(&server, json!({})).apply(operations).unwrap();
    sent(&server).iter().map(|sql| sql.replace(NAME, "$")).collect()
}

#[test]
fn views_are_replaced_in_place_on_every_interval_and_keep_their_grants() {
    let capabilities = Snowflake.capabilities();
    assert!(capabilities.recreate_view_on_evaluation && capabilities.recreate_materialized_view_on_evaluation);
    assert!(capabilities.supports_materialized_views && !capabilities.has_view_binding);
    let plain = View::new(name(), "SELECT 1");
    let mut materialized = plain.clone();
    materialized.kind = ObjectKind::MaterializedView;
    let mut secure = materialized.clone();
    secure.storage = storage(&[("creatable_type", "secure"), ("data_retention_time_in_days", "2")]);
    let expected = [
        "CREATE OR REPLACE VIEW $ COPY GRANTS AS SELECT 1",
        "CREATE OR REPLACE MATERIALIZED VIEW $ COPY GRANTS AS SELECT 1",
        "CREATE OR REPLACE SECURE MATERIALIZED VIEW $ COPY GRANTS CLUSTER BY (A, TO_DATE(B)) AS SELECT 1",
    ];
    assert_eq!(sent_for(&[plain, materialized, secure].map(Operation::CreateView)), expected);
}

#[test]
fn a_managed_table_is_a_dynamic_table_on_its_own_warehouse_or_the_sessions() {
    let kind = ObjectKind::ManagedTable;
    let create = |properties: &[(&str, &str)]| {
        let mut table = View::new(name(), "SELECT 1");
        table.kind = kind;
        table.storage.properties = storage(properties).properties;
        Operation::CreateView(table)
    };
    let lag = ("target_lag", "'2 minutes'");
    let operations = [
        create(&[("creatable_type", "transient"), ("data_retention_time_in_days", "2"), lag]),
        create(&[("table_format", "'iceberg'"), lag, ("warehouse", "'big'")]),
        Operation::Refresh(name()),
        Operation::Grant { name: name(), kind, privilege: "select".into(), grantee: "reader".into() },
        Operation::Comment { name: name(), kind, description: Some("kept".into()), columns: Vec::new() },
        Operation::Drop { name: name(), kind },
    ];
    let expected = [
        "CREATE OR REPLACE TRANSIENT DYNAMIC TABLE $ DATA_RETENTION_TIME_IN_DAYS = 2 TARGET_LAG = '2 minutes' \
         WAREHOUSE = \"SMALL\" COPY GRANTS AS SELECT 1",
        "CREATE OR REPLACE DYNAMIC ICEBERG TABLE $ CATALOG = 'SNOWFLAKE' TARGET_LAG = '2 minutes' \
         WAREHOUSE = \"BIG\" COPY GRANTS AS SELECT 1",
        "ALTER DYNAMIC TABLE $ REFRESH",
        "GRANT SELECT ON DYNAMIC TABLE $ TO ROLE \"READER\"",
        "ALTER DYNAMIC TABLE $ SET COMMENT = 'kept'",
        "DROP DYNAMIC TABLE IF EXISTS $",
    ];
    assert_eq!(sent_for(&operations), expected);
    let refusal = open(&account(|_| done()), json!({})).unwrap().statements(&create(&[])).unwrap_err();
    assert!(refusal.message().contains("needs `target_lag`"), "{refusal}");
}

#[test]
fn tables_take_their_options_comments_and_grants() {
    let kind = ObjectKind::Table;
    let storage = storage(&[("creatable_type", "TRANSIENT"), ("change_tracking", "TRUE")]);
    let columns = vec![("A".into(), "one".into()), ("B".into(), "two".into())];
    let operations = [
        Operation::CreateTableAs { name: name(), query: "SELECT 1".into(), storage },
        Operation::Comment { name: name(), kind, description: Some("it's".into()), columns },
        Operation::Grant { name: name(), kind, privilege: "select".into(), grantee: "reader".into() },
        Operation::Revoke { name: name(), kind, privilege: "select".into(), grantee: "\"reader\"".into() },
        Operation::GrantUsage { schema: name().schema().clone(), grantee: "reader".into() },
        Operation::RenameTable { name: name(), to: "U".into() },
    ];
    let expected = [
        "CREATE TRANSIENT TABLE $ CLUSTER BY (A, TO_DATE(B)) CHANGE_TRACKING = TRUE AS SELECT 1",
        r"ALTER TABLE $ SET COMMENT = 'it\'s'",
        r#"ALTER TABLE $ ALTER COLUMN "A" COMMENT 'one', COLUMN "B" COMMENT 'two'"#,
        r#"GRANT SELECT ON TABLE $ TO ROLE "READER""#,
        r#"REVOKE SELECT ON TABLE $ FROM ROLE "reader""#,
        r#"GRANT USAGE ON SCHEMA "DB"."S" TO ROLE "READER""#,
        r#"ALTER TABLE $ RENAME TO "DB"."S"."U""#,
    ];
    assert_eq!(sent_for(&operations), expected);
}

#[test]
fn storage_that_cannot_be_honoured_is_reported_at_plan_time() {
    let adapter = open(&account(|_| done()), json!({})).unwrap();
    let mut partitioned = storage(&[]);
    partitioned.partitioned_by = vec!["A".into()];
    assert!(adapter.check_storage(&partitioned).unwrap()[0].contains("`partitioned_by` is ignored"));
    for property in [("table_format", "delta"), ("catalog", "glue"), ("creatable_type", "TEMPORARY")] {
        assert_eq!(adapter.check_storage(&storage(&[property])).unwrap_err().kind(), ErrorKind::Unsupported);
    }
    assert!(adapter.check_storage(&storage(&[("a = 1; b", "2")])).is_err());
}

#[test]
fn an_iceberg_table_is_created_with_icebergs_types() {
    let storage = storage(&[("external_volume", "'lake'"), ("table_format", "'iceberg'")]);
    let columns =
        [("A", "VARCHAR(9)"), ("B", "FLOAT"), ("C", "TIMESTAMP_NTZ(9)")].map(|(name, of)| Column::new(name, of));
    assert_eq!(
        sent_for(&[Operation::CreateTable { name: name(), columns: columns.into(), storage }]),
        [
            r#"CREATE ICEBERG TABLE $ ("A" STRING, "B" DOUBLE, "C" TIMESTAMP_NTZ(6)) CLUSTER BY (A, TO_DATE(B)) CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = 'lake'"#
        ]
    );
}

#[test]
fn what_an_iceberg_table_refuses_is_sent_in_its_own_words() {
    let server = account(|request| match sql(request) {
        sql if sql.starts_with("SHOW TABLES") => {
            let columns = json!([{ "name": "name", "type": "text" }, { "name": "is_iceberg", "type": "text" }]);
            success(json!({ "rowtype": columns, "rowset": [[name().name(), "Y"]] }))
        }
        sql if sql.starts_with("ALTER TABLE") || sql.starts_with("CREATE TABLE") => failure("091367", "refused"),
        _ => done(),
    });
    let add = Operation::AddColumn { table: name(), column: Column::new("A", "FLOAT") };
    connect(&server, json!({})).apply(&[add, Operation::CloneTable { name: name(), source: name() }]).unwrap();
    assert_eq!(sent(&server)[2], format!(r#"ALTER ICEBERG TABLE {NAME} ADD COLUMN "A" DOUBLE"#));
    assert_eq!(sent(&server)[5], format!("CREATE ICEBERG TABLE {NAME} CLONE {NAME}"));
}

#[test]
fn the_clone_of_a_transient_table_is_transient() {
    let server = account(|request| match sql(request).starts_with("CREATE TABLE") {
        true => failure("002120", "SQL compilation error: Transient object cannot be cloned to a permanent object."),
        false => done(),
    });
    connect(&server, json!({})).apply(&[Operation::CloneTable { name: name(), source: name() }]).unwrap();
    assert_eq!(sent(&server)[1], format!("CREATE TRANSIENT TABLE {NAME} CLONE {NAME}"));
}

#[test]
fn a_schema_that_holds_only_a_stage_is_not_dropped() {
    let server = account(|request| match sql(request).starts_with("SHOW STAGES") {
        true => success(json!({ "rowtype": [{ "name": "name", "type": "text" }], "rowset": [["FILES"]] })),
        false => done(),
    });
    let error = connect(&server, json!({})).apply(&[Operation::DropSchema(name().schema().clone())]).unwrap_err();
    assert_eq!(error.message(), "the schema S still holds stages");
    assert!(sent(&server).iter().all(|sql| sql.starts_with("SHOW")));
}

#[test]
fn a_seed_is_split_at_the_limit_on_values() {
    let server = account(|_| done());
    let columns = [Column::new("A", "INT"), Column::new("B", "VARIANT")];
    connect(&server, json!({})).load(&name(), &columns, &vec![vec![Some("1".into()), None]; 16_385]).unwrap();
    let values = "CAST(COLUMN1 AS INT), CAST(PARSE_JSON(COLUMN2) AS VARIANT)";
    assert_eq!(
        sent(&server)[1..],
        [format!(r#"INSERT INTO {NAME} ("A", "B") SELECT {values} FROM VALUES ('1', NULL)"#)]
    );
}

#[test]
fn a_session_returns_to_its_schema_after_making_another() {
    let server = account(|request| {
        let [database, schema] = if sql(request).starts_with("CREATE") { ["OTHER", "S"] } else { ["DB", "MINE"] };
        success(json!({ "finalDatabaseName": database, "finalSchemaName": schema }))
    });
    let operations =
        [Operation::Sql("USE SCHEMA mine".into()), Operation::CreateSchema(SchemaName::new(Some("OTHER"), "S"))];
    connect(&server, json!({})).apply(&operations).unwrap();
    assert_eq!(sent(&server)[2..], [r#"USE SCHEMA "DB"."MINE""#]);
}

#[test]
fn a_view_in_another_database_names_that_of_its_tables() {
    let view = View::new(SchemaName::new(Some("OTHER"), "S").object("V"), "SELECT 1 FROM raw.a, other.raw.b");
    assert!(sent_for(&[Operation::CreateView(view)])[0].ends_with(r#"FROM "DB"."RAW"."A", other.raw.b"#));
}

#[test]
fn a_new_scale_replaces_the_table_with_its_options_unless_it_has_a_policy() {
    let widen = |data_type: &str, policies: Value| {
        let server = account(move |request| {
            let headings = ["name", "kind", "cluster_by", "retention_time", "comment"];
            let headings = headings.map(|name| json!({ "name": name, "type": "text" }));
            let columns = ["A", "B"].map(|name| json!({ "name": name, "type": "fixed", "precision": 5, "scale": 1 }));
            match sql(request) {
                sql if sql.starts_with("SHOW") => {
                    success(json!({ "rowtype": headings, "rowset": [["T", "TRANSIENT", "LINEAR(B)", "1", ""]] }))
                }
                sql if sql.contains("POLICY_REFERENCES") => success(json!({ "rowset": policies })),
                _ => success(json!({ "rowtype": columns })),
            }
        });
        let operation = Operation::WidenColumn { table: name(), column: Column::new("A", data_type) };
        connect(&server, json!({})).apply(&[operation]).map(|()| sent(&server).pop().unwrap().replace(NAME, "$"))
    };
    assert_eq!(widen("NUMBER(9,1)", json!([])).unwrap(), r#"ALTER TABLE $ ALTER COLUMN "A" SET DATA TYPE NUMBER(9,1)"#);
    assert_eq!(
        widen("NUMBER(9,2)", json!([])).unwrap(),
        "CREATE OR REPLACE TRANSIENT TABLE $ CLUSTER BY (B) DATA_RETENTION_TIME_IN_DAYS = 1 COPY GRANTS \
         AS SELECT CAST(\"A\" AS NUMBER(9,2)) AS \"A\", \"B\" FROM $"
    );
    assert!(widen("NUMBER(9,2)", json!([["MASK"]])).unwrap_err().message().contains("would lose its policies"));
}
