//! The state's format, and the cost of reading it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::python;
use crate::support::tap::{Library, pretend};
use crate::support::{Project, copy_folder};

on_each_engine! {
    fn a_newer_format_is_refused_whatever_its_tables_are(project) {
        project.with_trips().plan(&[]);
        project.wait_days(1);
        for change in ["UPDATE sqlweir.sqlweir_format SET sequence = 999", "DROP TABLE sqlweir.sqlweir_switches"] {
            project.execute(&[change]);
            for command in [&["plan", "--auto-apply"][..], &["run"], &["janitor"], &["environments"]] {
                project.fails(command).says(&["the state has format 999", "upgrade"]);
            }
        }
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn an_older_format_is_read_as_it_is_and_upgraded_by_the_first_write(project) {
        project.with_trips().plan(&[]);
        let format = "SELECT sequence FROM sqlweir.sqlweir_format";
        let current = project.rows(format);
        project.execute(&["UPDATE sqlweir.sqlweir_format SET sequence = sequence - 1"]);
        project.succeeds(&["plan"]).says(&["No changes"]);
        assert_ne!(project.rows(format), current);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!((project.rows(format), project.ticks("city.trips")), (current, vec![1, 3]));
    }
}

/// How many statements a plan without changes sends, and how many a run with nothing due.
fn round_trips(project: &Project) -> [usize; 2] {
    let commands: [fn(&Library); 2] = [|library| library.plan(|_| {}).unwrap(), |library| library.run().unwrap()];
    commands.map(|command| {
        let sent = Arc::new(AtomicUsize::new(0));
        let counter = sent.clone();
        command(&Library::tapping(project, pretend::nothing, move |statement| {
            assert!(!statement.is_durable, "{}", statement.sql);
            counter.fetch_add(1, Ordering::SeqCst);
            Ok(())
        }));
        sent.load(Ordering::SeqCst)
    })
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn idle_commands_send_the_same_few_statements_whatever_the_size() {
    let mut project = Project::postgres();
    let grow = |project: &mut Project, count: usize| {
        let kinds = ["kind FULL", "kind VIEW"];
        (0..count).for_each(|n| project.model(&format!("m{n}"), kinds[n % 2], &format!("SELECT {n} AS n")));
        project.plan(&[]);
        round_trips(project)
    };
    let small = grow(&mut project, 10);
    assert!(small.iter().all(|count| (1..=10).contains(count)), "{small:?}");
    eprintln!("statements of a plan and of a run: {small:?}");
    for n in 0..20 {
        project.model("m0", "kind FULL", &format!("SELECT {n} AS draft"));
        Library::tapping(&project, pretend::nothing, |_| Ok(()))
            .plan(|options| options.environment = Some(format!("dev{n}")))
            .unwrap();
    }
    assert_eq!(grow(&mut project, 500), small);
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/state")
}

/// Makes the history that a fixture records: prod, and `dev` with a breaking change and a forward-only one.
fn make_history(project: &mut Project, fixture: &Path) {
    project.with_trips();
    project.variables.push(("SQLWEIR_PYTHON", python::interpreter()));
    fs::remove_dir_all(project.path("models")).unwrap();
    copy_folder(&fixture.join("prod"), project.root(), &|_| true);
    project.plan(&[]);
    copy_folder(&fixture.join("dev"), project.root(), &|_| true);
    project.plan(&["dev", "--enable-preview"]);
}

/// Goes on from that history, and gives the rows of every model in prod.
fn carry_on(project: &mut Project, fixture: &Path) -> Vec<(String, Vec<String>)> {
    project.variables.push(("SQLWEIR_PYTHON", python::interpreter()));
    for environment in ["prod", "dev"] {
        copy_folder(&fixture.join(environment), project.root(), &|_| true);
        project.succeeds(&["plan", environment]).says(&["No changes"]);
        project.run(&[environment]).says(&["Nothing is due"]);
    }
    project.wait_days(1);
    project.run(&[]);
    project.run(&["dev"]);
    project.plan(&[]).says(&["Nothing has to be computed"]);
    project.wait_days(1);
    project.run(&[]);
    let rows = |name: String| (name.clone(), project.rows(&format!("SELECT * FROM city.{name} ORDER BY ALL")));
    project.relations("city").into_iter().map(rows).collect()
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn the_state_of_every_format_plans_no_changes_and_runs_on() {
    let mut formats = Vec::new();
    for fixture in fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().path()) {
        let mut stored = Project::duckdb();
        let mut fresh = Project::duckdb();
        stored.execute(&["DROP SCHEMA src CASCADE", &fs::read_to_string(fixture.join("warehouse.sql")).unwrap()]);
        formats.extend(stored.rows("SELECT sequence FROM sqlweir.sqlweir_format"));
        make_history(&mut fresh, &fixture);
        assert_eq!(carry_on(&mut stored, &fixture), carry_on(&mut fresh, &fixture), "{}", fixture.display());
    }
    assert!(
        formats.contains(&current_format()),
        "this format has no fixture; docs/contributing/state.md says how to add one"
    );
}

fn current_format() -> String {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    project.rows("SELECT sequence FROM sqlweir.sqlweir_format").remove(0)
}

#[test]
#[ignore = "it writes into the repository"]
fn store_a_fixture_of_this_format() {
    let fixture = fixtures().join(current_format());
    assert!(!fixture.join("warehouse.sql").exists(), "a fixture is never changed once it is stored");
    let mut project = Project::duckdb();
    make_history(&mut project, &fixture);
    let mut dump = project
        .rows("SELECT DISTINCT 'CREATE SCHEMA ' || table_schema || ';' FROM information_schema.tables ORDER BY 1");
    for name in project.rows("SELECT schema_name || '.' || table_name FROM duckdb_tables() ORDER BY 1") {
        dump.extend(
            project.rows(&format!("SELECT sql FROM duckdb_tables() WHERE schema_name || '.' || table_name = '{name}'")),
        );
        for row in project.warehouse.connect().query(&format!("SELECT * FROM {name} ORDER BY ALL")).unwrap().rows {
            let cells = row
                .iter()
                .map(|cell| cell.as_ref().map_or("NULL".into(), |text| format!("'{}'", text.replace('\'', "''"))));
            dump.push(format!("INSERT INTO {name} VALUES ({});", cells.collect::<Vec<_>>().join(", ")));
        }
    }
    dump.extend(project.rows("SELECT sql FROM duckdb_views() WHERE NOT internal ORDER BY schema_name DESC, view_name"));
    fs::write(fixture.join("warehouse.sql"), dump.join("\n") + "\n").unwrap();
}
