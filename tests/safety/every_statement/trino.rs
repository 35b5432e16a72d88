//! A real Trino, which has no transactions, with the state in DuckDB. All that either holds is in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};
use sqlweir_core::SchemaName;
use sqlweir_core::adapter::{Access, Adapter, Connection, Driver, Settings};

use super::{Bench, Contents, Faults, Site, Whole, lines};
use crate::support::tap::{Hook, Tap, pretend};
use crate::support::{Engine, copy_folder};

struct Folders {
    adapter: Arc<dyn Adapter>,
    own: Box<dyn Connection>,
    /// The catalog's tables and metastore.
    catalog: PathBuf,
    /// It has the state, and the copies.
    files: tempfile::TempDir,
    _turn: MutexGuard<'static, ()>,
}

pub(super) fn bench() -> Bench {
    let faults = match std::env::var("SQLWEIR_CRASH_AFTER") {
        Ok(text) => Faults::After(text.leak()),
        Err(_) if std::env::var_os("SQLWEIR_EVERY_TRINO_FAULT").is_some() => Faults::All,
        Err(_) => Faults::OfEachKind,
    };
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let json = std::env::var("SQLWEIR_TEST_TRINO").expect("SQLWEIR_TEST_TRINO names no server");
    let mut keys: Map<String, Value> = serde_json::from_str(&json).unwrap();
    let catalog = Path::new(keys["cert"].as_str().unwrap()).with_file_name("iceberg");
    assert!(catalog.with_file_name("sqlweir-test-server").exists(), "the server is not one that `cargo xtask` started");
    let files = tempfile::tempdir().unwrap();
    fs::create_dir(files.path().join("state")).unwrap();
    copy(&files.path().join("state"), &catalog);

    let adapter = sqlweir_trino::Trino.open(&Settings::new("trino", keys.clone(), ".")).unwrap();
    let mut own = adapter.connect(Access::Write).unwrap();
    own.execute("CREATE SCHEMA src").unwrap();
    let rows = Vec::from_iter((1..=8).map(|n| format!("({n}, {}, {}, DATE '2024-03-0{n}')", n % 2, 10 * n)));
    own.execute(&format!("CREATE TABLE src.trips (id, zone, fare, day) AS VALUES {}", rows.join(", "))).unwrap();
    keys.insert("type".into(), "trino".into());
    let gateway = json!({"connection": keys, "state_connection": {"type": "duckdb"}});
    let bench = Bench::new(Folders { adapter, own, catalog, files, _turn: turn }, gateway, faults);
    // Adding to the total shows a merge that was applied twice.
    let adding = "unique_key zone, when_matched (WHEN MATCHED THEN UPDATE SET total = target.total + source.total)";
    bench.project.edit("totals", "unique_key zone", adding);
    // Trino writes a FULL model with a statement of its own.
    bench.project.model("count", "kind FULL", "SELECT COUNT(*) AS trips FROM city.trips");
    bench
}

/// Makes one folder the same as another.
fn copy(from: &Path, to: &Path) {
    let _ = fs::remove_dir_all(to);
    copy_folder(from, to, &|_| true);
}

impl Folders {
    fn state(&self) -> Arc<dyn Adapter> {
        let keys = Map::from_iter([("database".into(), "state/books.db".into())]);
        Engine::DuckDb.driver().open(&Settings::new("duckdb", keys, self.files.path())).unwrap()
    }

    /// Each folder, with the place of its copy.
    fn copies(&self) -> [[PathBuf; 2]; 2] {
        let file = |name: &str| self.files.path().join(name);
        [[self.catalog.clone(), file("saved catalog")], [file("state"), file("saved state")]]
    }

    fn contents(&mut self, schemas: &[&str]) -> Contents {
        let schemas =
            self.own.schemas(&Vec::from_iter(schemas.iter().map(|name| SchemaName::new(None, name)))).unwrap();
        let names = schemas.iter().flat_map(|schema| schema.objects.iter().map(|(name, _)| schema.name.object(name)));
        let read = |name| {
            let found = self.own.query(&format!("SELECT * FROM {name}")).unwrap();
            let mut rows = Vec::from_iter(found.rows.iter().map(|row| format!("{row:?}")));
            rows.sort();
            (format!("{name}"), [found.columns, rows].concat())
        };
        names.map(read).collect()
    }
}

impl Site for Folders {
    fn open(&self, settings: &Settings, hook: Hook) -> Arc<dyn Adapter> {
        match settings.kind() {
            "trino" => Tap::around(self.adapter.clone(), pretend::nothing, hook),
            _ => Tap::around(self.state(), pretend::server, hook),
        }
    }

    fn update_source(&mut self, change: &str) {
        self.own.execute(&format!("UPDATE src.trips SET {change}")).unwrap();
    }

    fn save(&mut self) {
        self.copies().iter().for_each(|[folder, saved]| copy(folder, saved));
    }

    fn restore(&mut self) {
        self.copies().iter().for_each(|[folder, saved]| copy(saved, folder));
        // The metastore remembers its listings for some seconds, unless something is created.
        self.own.execute("CREATE OR REPLACE VIEW src.restored AS SELECT 1 AS n").unwrap();
        self.own.execute("DROP VIEW src.restored").unwrap();
    }

    fn switches_at_once(&self, _: Whole) -> bool {
        false
    }

    fn prod(&mut self) -> Contents {
        self.contents(&["city"])
    }

    fn everything(&mut self) -> Contents {
        let records = "SELECT body ->> 'built', body ->> 'name', body ->> 'revision' FROM sqlweir.sqlweir_tables \
             UNION ALL SELECT body ->> 'announced', '', '' FROM sqlweir.sqlweir_tables \
             UNION ALL SELECT body, '', '' FROM sqlweir.sqlweir_publications \
             UNION ALL SELECT body, '', '' FROM sqlweir.sqlweir_switches \
             UNION ALL SELECT name, body ->> 'removed', '' FROM sqlweir.sqlweir_environments";
        let mut all = self.contents(&["city", "city__dev", "sqlweir__city"]);
        all.insert("records".into(), lines(self.state().connect(Access::Write).unwrap().as_mut(), records));
        all
    }
}
