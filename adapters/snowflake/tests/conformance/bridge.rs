//! A server in front of fakesnow that makes up for what it lacks or gets wrong, and holds it to Snowflake's rules.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StructArray};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sqlweir_remote::mock::{Emulator, Reply, Request, Server};

pub(crate) const SECOND_DATABASE: &str = "SQLWEIR_SECOND";
/// What the bridge says that each query read.
pub(crate) const BYTES: u64 = 1000;

pub(crate) fn start(port: u16) -> Server {
    let emulator = Emulator::new(port);
    let dynamic_tables = crate::dynamic::DynamicTables::default();
    Server::start(move |request| {
        let mut request = request.clone();
        if request.url.path().starts_with("/monitoring/queries/") {
            return Reply::Json(200, json!({ "data": { "queries": [{ "stats": { "scanBytes": BYTES } }] } }));
        }
        let mut moves_to = None;
        if let Some(sql) = request.body["sqlText"].as_str() {
            let sql = respell(sql.split("\n/* sqlweir ").next().unwrap_or_default());
            let sql = dynamic_tables.respell(&sql);
            if changes_type(&emulator, &request, &sql) {
                let message = "SQL compilation error: cannot change column to another type or scale";
                return Reply::Json(200, json!({ "success": false, "code": "002108", "message": message }));
            }
            moves_to = sql.strip_prefix("CREATE SCHEMA IF NOT EXISTS ").map(str::to_owned);
            for first in preparation(&sql) {
                request.body["sqlText"] = first.into();
                emulator.send(&request);
            }
            request.body["sqlText"] = sql.into();
        }
        let (status, mut reply) = emulator.send(&request);
        // Snowflake makes a new schema the current one.
        if let Some(schema) = moves_to.filter(|_| reply["success"] == true) {
            request.body["sqlText"] = format!("USE SCHEMA {schema}").into();
            reply = emulator.send(&request).1;
        }
        if let Some(stream) = reply["data"]["rowsetBase64"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok())
            && let Ok(mended) = mend_null_timestamps(&stream)
        {
            reply["data"]["rowsetBase64"] = BASE64_STANDARD.encode(mended).into();
        }
        // It answers 500 to any statement that it cannot translate, which would be sent again and again.
        if status == 500 {
            Reply::Json(200, json!({ "success": false, "code": "001003", "message": reply["message"] }))
        } else {
            Reply::Json(status, reply)
        }
    })
}

/// Whether it is an `ALTER COLUMN` that gives a column another kind of type or another scale, as Snowflake cannot.
fn changes_type(emulator: &Emulator, request: &Request, sql: &str) -> bool {
    let parts = sql.strip_prefix("ALTER TABLE ").and_then(|rest| rest.split_once(" ALTER COLUMN "));
    let Some((table, Some((column, new)))) = parts.map(|(table, rest)| (table, rest.split_once(" SET DATA TYPE ")))
    else {
        return false;
    };
    let mut request = request.clone();
    request.body["sqlText"] = format!("SELECT {column}, CAST(NULL AS {new}) AS wanted FROM {table} LIMIT 0").into();
    let types = emulator.send(&request).1["data"]["rowtype"].take();
    ["type", "scale"].iter().any(|key| types[0][key] != types[1][key])
}

/// What it needs to be told before a statement.
fn preparation(sql: &str) -> Vec<String> {
    if sql.starts_with("CREATE SCHEMA") && sql.contains(SECOND_DATABASE) {
        return vec![format!("CREATE DATABASE IF NOT EXISTS {SECOND_DATABASE}")];
    }
    // It merges through a table in the current schema, which it cannot create in a transaction.
    let schema = sql.strip_prefix("MERGE INTO ").and_then(|rest| rest.split_once(" AS target")?.0.rsplit_once('.'));
    schema.map_or_else(Vec::new, |(schema, _)| vec!["COMMIT".into(), format!("USE SCHEMA {schema}")])
}

fn respell(sql: &str) -> String {
    if let Some((name, _)) = sql.strip_prefix("SHOW TABLES LIKE ").and_then(|rest| rest.split_once(" IN SCHEMA ")) {
        return format!(r#"SELECT {name} AS "name""#);
    }
    if (sql.starts_with("SHOW ") && !sql.starts_with("SHOW OBJECTS")) || sql.contains(".POLICY_REFERENCES(") {
        return "SELECT 1 WHERE FALSE".into();
    }
    // Its INFORMATION_SCHEMA.TABLES leaves views out.
    if let Some(rest) = sql.strip_prefix("SELECT TABLE_SCHEMA, TABLE_NAME, IFF(")
        && let Some((_, rest)) = rest.split_once(" FROM ")
        && let Some((tables, _)) = rest.split_once(" UNION ALL ")
    {
        let views = tables.replacen("INFORMATION_SCHEMA.TABLES", "INFORMATION_SCHEMA.VIEWS", 1);
        return format!("{sql} UNION SELECT TABLE_SCHEMA, TABLE_NAME, 'VIEW' FROM {views}");
    }
    // Its HASH is unsigned, so half of the values do not fit the 64 bits that it gives NUMBER(38,0).
    let sql = sql.replacen(r#"SUM(CAST("value_0" AS"#, r#"SUM(CAST("value_0" % 4294967296 AS"#, 1);
    // It makes a plain view of a materialized one, and cannot drop that by the name it was given.
    sql.replacen("DROP MATERIALIZED VIEW", "DROP VIEW", 1)
}

/// It sends a NULL timestamp as a struct of NULLs whose fields may not be NULL, which is not valid Arrow.
fn mend_null_timestamps(stream: &[u8]) -> Result<Vec<u8>, ArrowError> {
    let relax = |field: &Arc<Field>| match field.data_type() {
        DataType::Struct(parts) => {
            let parts = parts.iter().map(|part| Field::clone(part).with_nullable(true));
            Field::clone(field).with_data_type(DataType::Struct(parts.collect()))
        }
        _ => Field::clone(field),
    };
    let schema =
        Schema::new(StreamReader::try_new(stream, None)?.schema().fields().iter().map(relax).collect::<Vec<_>>());
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    // A stream starts with a marker, the length of its schema, and the schema.
    let batches = 8 + u32::from_le_bytes([stream[4], stream[5], stream[6], stream[7]]) as usize;
    let relaxed = [writer.get_ref(), &stream[batches..]].concat();
    for batch in StreamReader::try_new(relaxed.as_slice(), None)? {
        let batch = batch?;
        let columns = batch.columns().iter().map(|column| match column.as_struct_opt() {
            Some(time) => {
                let nulls = time.column(0).nulls().cloned();
                Arc::new(StructArray::new(time.fields().clone(), time.columns().to_vec(), nulls)) as ArrayRef
            }
            None => column.clone(),
        });
        writer.write(&RecordBatch::try_new(batch.schema(), columns.collect())?)?;
    }
    writer.into_inner()
}
