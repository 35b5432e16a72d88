//! The properties that a model hands on to the warehouse.

use std::sync::{Arc, Mutex};

use crate::support::tap::Library;
use crate::support::{IN_RANGE, Project};

/// The properties that the adapter is given during a command.
fn given(project: &Project, command: impl FnOnce(&Library) -> sqlweir_core::Result<()>) -> Vec<String> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let library = Library::tapping(
        project,
        |capabilities| capabilities.session_properties = true,
        move |statement| {
            noted.lock().unwrap().extend(statement.sql.strip_prefix("PROPERTY ").map(str::to_owned));
            Ok(())
        },
    );
    command(&library).unwrap();
    let mut seen = seen.lock().unwrap().clone();
    seen.dedup();
    seen
}

#[test]
fn properties_are_expanded_for_the_table_and_the_time_of_their_use() {
    let project = &mut Project::duckdb();
    let properties = "kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 2),
        physical_properties (place = @RESOLVE_TEMPLATE('lake/@{table_name}'), gone = @IF(@runtime_stage = 'loading', 1, NULL)),
        virtual_properties (made = @execution_ds), session_properties (first = @start_ds)";
    project.with_trips().model("trips", properties, &format!("SELECT * FROM src.trips WHERE {IN_RANGE}"));
    let planned = given(project, |library| library.plan(|_| {}));
    let table = project.relations("sqlweir__city").pop().unwrap();
    let expected = [
        "first = '2024-03-01' OF session".to_owned(),
        format!("place = 'lake/{table}' OF sqlweir__city.{table}"),
        "first = '2024-03-03' OF session".to_owned(),
        "made = '2024-03-04' OF city.trips".to_owned(),
    ];
    assert_eq!(planned, expected);

    project.wait_days(1);
    assert_eq!(given(project, Library::run), ["first = '2024-03-04' OF session"]);
    project.succeeds(&["plan", "--detailed-exitcode"]);
}

#[test]
fn a_model_names_the_schema_of_its_new_tables() {
    let project = &mut Project::duckdb();
    project.configure("physical_schema_mapping: {city: mapped}");
    project.with_trips().plan(&[]);
    project.edit("fares", "kind FULL", "kind FULL, physical_schema_override Store");
    project.plan(&[]).says(&["0 batches"]);
    project.edit("fares", "SUM(fare", "SUM(fare + 1");
    project.plan(&[]);
    let [table] = project.relations("store").try_into().unwrap();
    assert!(table.starts_with("fares__"), "{table}");
    assert_eq!(project.board("city"), ["21", "42"]);
    project.succeeds(&["destroy", "--yes"]);
    assert!(project.relations("store").is_empty());
}
