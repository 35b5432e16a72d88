//! A throw-away project with a warehouse of its own.

#[cfg(unix)]
pub(crate) mod browser;
pub(crate) mod mysql;
pub(crate) mod tap;
mod warehouse;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use sqlweir_core::Timestamp;

pub(crate) use warehouse::{Engine, Warehouse};

/// Defines tests that take a new [`Project`], and runs each on every engine. An attribute goes on DuckDB's test.
macro_rules! on_each_engine {
    ($($(#[$needs:meta])? fn $name:ident($project:ident) $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            fn check($project: &mut $crate::support::Project) $body

            #[test]
            $(#[$needs])?
            fn duckdb() {
                check(&mut $crate::support::Project::duckdb());
            }

            #[test]
            #[ignore = "needs PostgreSQL: run `cargo xtask test`"]
            fn postgres() {
                check(&mut $crate::support::Project::postgres());
            }
        }
    )*};
}

/// A column that tells which command computed a row: each command has the next tick.
pub(crate) const TICK: &str = "(SELECT MAX(n) FROM src.clock) AS tick";
pub(crate) const IN_RANGE: &str = "day BETWEEN @start_date AND @end_date";
pub(crate) const BY_DAY: &str = "kind INCREMENTAL_BY_TIME_RANGE (time_column day)";

const HOUR: i64 = 3_600_000_000;

/// What `cargo xtask test` says of an engine that it has started.
pub(crate) fn engine_keys(name: &str) -> Value {
    let variable = format!("SQLWEIR_TEST_{name}");
    serde_json::from_str(&std::env::var(&variable).unwrap_or_else(|_| panic!("{variable} is not set"))).unwrap()
}

/// It is 06:00 on 4 March 2024, and models start on 1 March.
pub(crate) struct Project {
    pub(crate) warehouse: Warehouse,
    pub(crate) now: Timestamp,
    /// Environment variables for its commands.
    pub(crate) variables: Vec<(&'static str, String)>,
    tick: u32,
    folder: tempfile::TempDir,
}

/// How a command ended.
pub(crate) struct Outcome {
    pub(crate) tick: u32,
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Asserts that the output, on either stream, has each of the texts.
    #[track_caller]
    pub(crate) fn says(&self, texts: &[&str]) -> &Self {
        for text in texts {
            let is_said = self.stdout.contains(text) || self.stderr.contains(text);
            assert!(is_said, "expected `{text}` in:\n{}{}", self.stdout, self.stderr);
        }
        self
    }
}

impl Project {
    pub(crate) fn duckdb() -> Self {
        Self::on(|folder| Warehouse::create(Engine::DuckDb, folder))
    }

    pub(crate) fn postgres() -> Self {
        Self::on(|folder| Warehouse::create(Engine::Postgres, folder))
    }

    pub(crate) fn on(create: impl FnOnce(&Path) -> Warehouse) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let warehouse = create(folder.path());
        let project =
            Self { warehouse, now: "2024-03-04T06:00:00".parse().unwrap(), variables: Vec::new(), tick: 0, folder };
        project.configure("");
        project.execute(&["CREATE SCHEMA src", "CREATE TABLE src.clock AS SELECT 0 AS n"]);
        project
    }

    /// Adds `src.trips`, with trip N on N March for a fare of 10 N, and three models over it: `city.trips` by day,
    /// `city.fares` in full, and the view `city.board`.
    pub(crate) fn with_trips(&mut self) -> &mut Self {
        let rows = (1..=20).map(|n| format!("({n}, {}, {}, DATE '2024-03-{n:02}')", n % 2, 10 * n));
        let insert = format!("INSERT INTO src.trips VALUES {}", rows.collect::<Vec<_>>().join(", "));
        self.execute(&["CREATE TABLE src.trips (id INT, zone INT, fare INT, day DATE)", &insert]);
        self.model("trips", BY_DAY, &format!("SELECT id, zone, fare, day, {TICK}\nFROM src.trips\nWHERE {IN_RANGE}"));
        self.model(
            "fares",
            "kind FULL",
            &format!("SELECT zone, SUM(fare) AS total, {TICK}\nFROM city.trips\nGROUP BY zone"),
        );
        self.model("board", "kind VIEW", "SELECT zone, total\nFROM city.fares");
        self
    }

    /// Copies a project of `examples` into a folder of its name.
    pub(crate) fn add_example(&self, name: &str) {
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name);
        // Trying the example leaves a warehouse there.
        copy_folder(&example, &self.path(name), &|file| !file.contains(".duckdb"));
    }

    pub(crate) fn root(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    /// Writes `config.yaml` with some more top-level keys.
    pub(crate) fn configure(&self, extra: &str) {
        let (connection, dialect) = (self.warehouse.connection(), self.warehouse.engine.name());
        let defaults = format!("model_defaults:\n  dialect: {dialect}\n  start: 2024-03-01");
        self.write("config.yaml", format!("gateways:\n  test:\n    connection: {connection}\n{defaults}\n{extra}\n"));
    }

    /// Writes `config.yaml` with this gateway, and the dialect of its connection.
    pub(crate) fn configure_gateway(&self, gateway: &Value) {
        let defaults = json!({"dialect": gateway["connection"]["type"], "start": "2024-03-01"});
        self.write("config.yaml", json!({"gateways": {"test": gateway}, "model_defaults": defaults}).to_string());
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Writes the model `city.<name>`. Its properties are on line 3, and its query starts on line 6.
    pub(crate) fn model(&self, name: &str, properties: &str, query: &str) {
        self.write(
            &format!("models/{name}.sql"),
            format!("MODEL (\n  name city.{name},\n  {properties}\n);\n\n{query}\n"),
        );
    }

    #[track_caller]
    pub(crate) fn edit(&self, model: &str, old: &str, new: &str) {
        self.replace(&format!("models/{model}.sql"), old, new);
    }

    #[track_caller]
    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(path)).unwrap();
        assert!(text.contains(old), "{path} does not have `{old}`");
        self.write(path, text.replacen(old, new, 1));
    }

    pub(crate) fn remove(&self, model: &str) {
        fs::remove_file(self.path(&format!("models/{model}.sql"))).unwrap();
    }

    pub(crate) fn wait_hours(&mut self, hours: i64) {
        self.now = Timestamp::from_micros(self.now.micros() + hours * HOUR);
    }

    pub(crate) fn wait_days(&mut self, days: i64) {
        self.wait_hours(24 * days);
    }

    /// The binary, in the project's folder and at its time, with none of the caller's settings.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sqlweir"));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(self.root()).env("HOME", self.root()).env_remove("CLICOLOR_FORCE");
        // The translator is unpacked and compiled once for all tests.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env("SQLWEIR_EXECUTION_TIME", self.now.to_string()).env("SQLWEIR_USER", "tester");
        command.envs(self.variables.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Waits for a command that was spawned. Whatever its exit code, it must not have panicked.
    pub(crate) fn finish(&self, child: Child) -> Outcome {
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked at"), "{stderr}");
        Outcome { tick: self.tick, code: output.status.code().expect("it was killed"), stdout, stderr }
    }

    /// Runs a command with the next tick, and with `input` on stdin.
    pub(crate) fn answer(&mut self, arguments: &[&str], input: &str) -> Outcome {
        self.tick += 1;
        self.execute(&[&format!("UPDATE src.clock SET n = {}", self.tick)]);
        let mut child = self.command(arguments).spawn().unwrap();
        // It may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        self.finish(child)
    }

    #[track_caller]
    fn expect(&mut self, arguments: &[&str], code: i32) -> Outcome {
        let outcome = self.answer(arguments, "");
        assert_eq!(outcome.code, code, "sqlweir {arguments:?}\n{}{}", outcome.stdout, outcome.stderr);
        outcome
    }

    #[track_caller]
    pub(crate) fn succeeds(&mut self, arguments: &[&str]) -> Outcome {
        self.expect(arguments, 0)
    }

    #[track_caller]
    pub(crate) fn fails(&mut self, arguments: &[&str]) -> Outcome {
        self.expect(arguments, 1)
    }

    /// The `result` of the JSON document of a command that succeeds.
    #[track_caller]
    pub(crate) fn result(&mut self, arguments: &[&str]) -> Value {
        let outcome = self.succeeds(&[arguments, &["--output", "json"]].concat());
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()["result"].take()
    }

    /// Plans and applies.
    #[track_caller]
    pub(crate) fn plan(&mut self, arguments: &[&str]) -> Outcome {
        self.succeeds(&[&["plan", "--auto-apply"], arguments].concat())
    }

    #[track_caller]
    pub(crate) fn plan_fails(&mut self, arguments: &[&str]) -> Outcome {
        self.fails(&[&["plan", "--auto-apply"], arguments].concat())
    }

    #[track_caller]
    pub(crate) fn run(&mut self, arguments: &[&str]) -> Outcome {
        self.succeeds(&[&["run"], arguments].concat())
    }

    #[track_caller]
    pub(crate) fn execute(&self, statements: &[&str]) {
        let mut connection = self.warehouse.connect();
        statements.iter().for_each(|statement| connection.execute(statement).unwrap());
    }

    /// Each row of a query, with `|` between its cells and NULL as nothing.
    #[track_caller]
    pub(crate) fn rows(&self, query: &str) -> Vec<String> {
        let rows = self.warehouse.connect().query(query).unwrap().rows;
        rows.into_iter()
            .map(|row| row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|"))
            .collect()
    }

    /// The ticks of the commands that computed a relation's rows.
    #[track_caller]
    pub(crate) fn ticks(&self, relation: &str) -> Vec<u32> {
        self.rows(&format!("SELECT DISTINCT tick FROM {relation} ORDER BY 1"))
            .iter()
            .map(|tick| tick.parse().unwrap())
            .collect()
    }

    /// The totals of `board` in a schema, by zone.
    #[track_caller]
    pub(crate) fn board(&self, schema: &str) -> Vec<String> {
        self.rows(&format!("SELECT total FROM {schema}.board ORDER BY zone"))
    }

    /// The tables and views in a schema.
    pub(crate) fn relations(&self, schema: &str) -> Vec<String> {
        self.rows(&format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = '{schema}' ORDER BY 1"
        ))
    }
}

fn is_setting(variable: &str) -> bool {
    variable.starts_with("SQLMESH") || variable.starts_with("OPENLINEAGE")
}

/// Copies the files whose names are wanted, over any that are there.
pub(crate) fn copy_folder(from: &Path, to: &Path, is_wanted: &dyn Fn(&str) -> bool) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &target, is_wanted);
        } else if is_wanted(&entry.file_name().to_string_lossy()) {
            fs::copy(entry.path(), target).unwrap();
        }
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected `{part}` in:\n{text}");
    }
}
