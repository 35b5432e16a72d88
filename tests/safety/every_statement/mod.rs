//! Fails each statement of a command in turn, and separately crashes at it. Each time prod must be whole, and the same
//! command run again must end where an undisturbed one does.
//!
//! After a crash no statement runs. So a statement that takes effect and loses its answer leaves what a crash at the
//! next one leaves, and only crashes that follow a lasting change differ from each other.

mod duckdb;
mod kinds;
mod mysql;
mod trino;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sqlweir_core::adapter::{Adapter, Connection, Settings};
use sqlweir_core::{Error, ErrorKind, Event, JanitorOptions, Result};

use crate::support::tap::{Hook, Library, Statement};
use crate::support::{BY_DAY, IN_RANGE, Project};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Together,
    /// In another database, which has locks.
    Apart,
}

/// Which faults are tried.
#[derive(Clone, Copy, PartialEq)]
enum Faults {
    All,
    /// Only the crashes just after a statement that has this text.
    After(&'static str),
    /// A failure at the first statement of each [kind](kinds), and a crash just after it.
    OfEachKind,
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Fail(usize),
    Crash(usize),
}

/// What readers of prod may see when a command has stopped.
#[derive(Clone, Copy, PartialEq)]
enum Whole {
    /// All of it as it was, or all of it as it will be.
    Environment,
    /// The same, though the switch also alters tables.
    Migrated,
    /// Each model as it was or as it will be.
    EachModel,
}

/// The columns and rows of each table and view.
type Contents = BTreeMap<String, Vec<String>>;

/// The statements that a command has tried.
#[derive(Default)]
struct Journal {
    statements: Vec<(String, bool)>,
    kinds: kinds::Kinds,
    /// The start of each one that changed the warehouse for good, which tells apart what faults leave behind.
    effects: Vec<String>,
}

/// A warehouse that has `src.trips`, and that can be put back as it was.
trait Site {
    /// One of the project's connections, with the hook on it.
    fn open(&self, settings: &Settings, hook: Hook) -> Arc<dyn Adapter>;
    /// Changes `src.trips`, by what follows `SET`.
    fn update_source(&mut self, change: &str);
    fn save(&mut self);
    fn restore(&mut self);
    /// Whether readers never see such a switch half done.
    fn switches_at_once(&self, whole: Whole) -> bool;
    fn prod(&mut self) -> Contents;
    /// Every table and view, the comments, and what the state says of them.
    fn everything(&mut self) -> Contents;
}

fn lines(connection: &mut dyn Connection, query: &str) -> Vec<String> {
    let rows = connection.query(query).unwrap_or_else(|error| panic!("{query}: {error}")).rows;
    let line = |row: Vec<Option<String>>| without_edition(row.into_iter().flatten().collect());
    let mut lines: Vec<_> = rows.into_iter().map(line).collect();
    lines.sort();
    lines
}

/// Each batch draws its table's edition at random, so two commands that did the same have other ones.
fn without_edition(line: String) -> String {
    let Some((before, after)) = line.split_once("\"edition\":") else { return line };
    before.to_owned() + after.trim_start().trim_start_matches(|character: char| character.is_ascii_digit())
}

struct Bench {
    project: Project,
    site: Box<dyn Site>,
    faults: Faults,
}

impl Bench {
    fn new(site: impl Site + 'static, mut gateway: Value, faults: Faults) -> Self {
        let project = Project::duckdb();
        gateway["connection"]["concurrent_tasks"] = json!(1);
        project.configure_gateway(&gateway);
        project.model("trips", BY_DAY, &format!("SELECT id, zone, fare, day FROM src.trips WHERE {IN_RANGE}"));
        let append = "kind INCREMENTAL_UNMANAGED (disable_restatement false), audits (unique_values(columns := id))";
        project.model("log", append, &format!("SELECT id FROM city.trips WHERE {IN_RANGE}"));
        let merge = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key zone)";
        project.model(
            "totals",
            merge,
            &format!("SELECT zone, SUM(fare) AS total FROM city.trips WHERE {IN_RANGE} GROUP BY zone"),
        );
        let scd = "kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns [last], disable_restatement false)";
        project.model("latest", scd, "SELECT 1 AS id, MAX(id) AS last FROM src.trips WHERE day <= @end_date");
        project.model("board", "kind VIEW, description 'Every trip'", "SELECT * FROM city.trips");
        Self { project, site: Box::new(site), faults }
    }

    /// Runs a command as a new process would.
    fn attempt(&self, fault: Option<Fault>, command: impl Fn(&Library) -> Result<()>) -> (Result<()>, Journal) {
        let journal = Arc::new(Mutex::new(Journal::default()));
        let shared = journal.clone();
        let hook: Hook = Arc::new(move |statement: &Statement<'_>| {
            // A lock's heartbeat comes by the clock, and would shift the statements after it.
            if statement.sql.starts_with("UPDATE") && statement.sql.contains("sqlweir_locks") {
                return Ok(());
            }
            let mut journal = shared.lock().unwrap();
            let index = journal.statements.len();
            let start = statement.sql.chars().take(90).collect::<String>();
            let previous = journal.statements.last().map(|(sql, _)| sql.clone()).unwrap_or_default();
            journal.statements.push((start.clone(), statement.is_durable));
            journal.kinds.note(index, statement.sql);
            match fault {
                Some(Fault::Fail(at)) if index == at => {
                    return Err(Error::new(ErrorKind::Warehouse, "injected failure"));
                }
                Some(Fault::Crash(at)) if index >= at => {
                    return Err(Error::new(ErrorKind::Connection, "injected crash"));
                }
                _ => {}
            }
            // Crashes come first and leave their locks, so it adds nothing that a failure releases its own.
            if statement.is_durable && !start.contains("sqlweir_locks") {
                let effect = if start == "COMMIT" { previous } else { start };
                journal.effects.push(effect.replace(|c: char| c.is_ascii_hexdigit(), ""));
            }
            Ok(())
        });
        let open = |settings: &Settings| Ok(self.site.open(settings, hook.clone()));
        let outcome = command(&Library::open(self.project.root(), self.project.now, &open));
        (outcome, std::mem::take(&mut journal.lock().unwrap()))
    }

    #[track_caller]
    fn succeed(&self, command: impl Fn(&Library) -> Result<()>) {
        self.attempt(None, command).0.unwrap();
    }

    fn disturb(&mut self, whole: Whole, command: impl Fn(&Library) -> Result<()> + Copy) {
        self.site.save();
        let before = self.site.prod();
        let (outcome, Journal { statements, kinds, .. }) = self.attempt(None, command);
        outcome.unwrap();
        let after = self.site.prod();
        let undisturbed = self.site.everything();
        assert!(statements.iter().any(|(_, is_durable)| *is_durable), "the command did nothing");

        let crashes = (0..statements.len()).filter(|&at| at == 0 || statements[at - 1].1).map(Fault::Crash);
        let is_chosen = |fault: &Fault| match (self.faults, *fault) {
            (Faults::All, _) => true,
            (Faults::After(text), Fault::Crash(at)) => at > 0 && statements[at - 1].0.contains(text),
            (Faults::After(_), Fault::Fail(_)) => false,
            (Faults::OfEachKind, Fault::Fail(at)) => kinds.is_first(at),
            (Faults::OfEachKind, Fault::Crash(at)) => at > 0 && kinds.is_first(at - 1),
        };
        let faults: Vec<_> = crashes.chain((0..statements.len()).map(Fault::Fail)).filter(is_chosen).collect();
        let points = faults.len();
        assert!(points > 0, "no fault was chosen");
        if self.faults == Faults::OfEachKind {
            eprintln!("{kinds}");
        }
        let mut left_behind = HashSet::new();
        for fault in faults {
            let (Fault::Fail(at) | Fault::Crash(at)) = fault;
            self.site.restore();
            let (outcome, journal) = self.attempt(Some(fault), command);
            let context = format!("{fault:?} at `{}` gave {outcome:?}", statements[at].0);
            assert!(journal.statements.len() > at, "{context}: the fault was not reached");
            if !left_behind.insert(journal.effects) {
                continue;
            }
            if whole != Whole::EachModel && !self.site.switches_at_once(whole) {
                // Any command finishes a recorded switch. This one fails if there is no prod to run.
                let _ = self.attempt(None, Library::run);
            }
            let prod = self.site.prod();
            let is_whole = match whole {
                Whole::Environment | Whole::Migrated => prod == before || prod == after,
                Whole::EachModel => {
                    before.iter().all(|(name, old)| [Some(old), after.get(name)].contains(&prod.get(name)))
                }
            };
            assert!(is_whole, "{context}, and left prod as {prod:#?}");
            self.attempt(None, command).0.unwrap_or_else(|error| panic!("{context}, and then: {error}"));
            let end = self.site.everything();
            assert_eq!(Vec::from_iter(end.keys()), Vec::from_iter(undisturbed.keys()), "{context}");
            end.iter().for_each(|(name, rows)| assert_eq!(rows, &undisturbed[name], "{context}: {name}"));
        }
        eprintln!("{} statements, {points} faults, {} outcomes", statements.len(), left_behind.len());
    }
}

fn plan(library: &Library) -> Result<()> {
    library.plan(|_| {})
}

fn plan_dev(library: &Library) -> Result<()> {
    library.plan(|options| (options.environment, options.include_unmodified) = (Some("dev".into()), true))
}

fn first_plan(bench: &mut Bench) {
    bench.disturb(Whole::Environment, plan);
}

fn change_plan(bench: &mut Bench) {
    bench.succeed(plan);
    bench.project.edit("totals", "SUM(fare)", "SUM(fare + 1)");
    bench.project.edit("board", "city.trips", "city.trips WHERE id > 1");
    bench.project.remove("latest");
    bench.disturb(Whole::Environment, plan);
}

fn migration(bench: &mut Bench) {
    ["log", "latest"].into_iter().for_each(|model| bench.project.remove(model));
    bench.succeed(plan);
    bench.succeed(plan_dev);
    bench.project.edit("trips", "id, zone, fare, day", "id::TEXT AS id, zone, fare::BIGINT AS fare, day, 1 AS seats");
    bench.disturb(Whole::Migrated, |library| {
        library.plan(|options| (options.forward_only, options.allow_destructive) = (true, vec!["city.trips".into()]))
    });
}

fn restatement(bench: &mut Bench) {
    bench.succeed(plan);
    bench.site.update_source("id = id + 100, fare = fare + 1 WHERE id = 2");
    bench.disturb(Whole::EachModel, |library| library.plan(|options| options.restate = vec!["src.trips".into()]));
}

fn run(bench: &mut Bench) {
    bench.succeed(plan);
    bench.project.wait_days(1);
    bench.disturb(Whole::EachModel, Library::run);
}

fn clean_up(bench: &mut Bench) {
    ["log", "latest"].into_iter().for_each(|model| bench.project.remove(model));
    bench.succeed(plan);
    bench.project.edit("trips", "WHERE", "WHERE id > 1 AND");
    bench.succeed(plan_dev);
    bench.succeed(|library| library.workspace.invalidate("dev", &|_: &Event| {}));
    bench.disturb(Whole::Environment, |library| {
        let mut options = JanitorOptions::default();
        options.ignore_ttl = true;
        library.workspace.janitor(&options, &|_: &Event| {})
    });
}

macro_rules! layouts {
    ($($layout:ident: $state:ident, $ddl:ident, [$($scenario:ident),*];)*) => {$(
        mod $layout {$(
            #[test]
            fn $scenario() {
                super::$scenario(&mut super::duckdb::bench(super::State::$state, super::duckdb::Ddl::$ddl));
            }
        )*}
    )*};
}

layouts! {
    together: Together, Transactional, [first_plan, change_plan, migration, restatement, run, clean_up];
    apart: Apart, Transactional, [first_plan, change_plan, migration, restatement, run, clean_up];
    immediate_together: Together, Immediate, [first_plan, change_plan, migration, restatement, run, clean_up];
    immediate_apart: Apart, Immediate, [first_plan, change_plan, migration, restatement, run, clean_up];
    across_catalogs: Together, AcrossCatalogs, [change_plan, run];
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn on_mysql() {
    // All of the faults take many minutes on a server, so they are left to `cargo xtask release-check`.
    if std::env::var_os("SQLWEIR_ALL_FAULTS").is_none() {
        change_plan(&mut mysql::bench(State::Together, Faults::After("`city`.")));
        return run(&mut mysql::bench(State::Apart, Faults::After("COMMIT")));
    }
    for state in [State::Together, State::Apart] {
        for scenario in [first_plan, change_plan, migration, restatement, run, clean_up] {
            scenario(&mut mysql::bench(state, Faults::All));
        }
    }
}

/// Each takes minutes, so `cargo xtask test` leaves them out.
mod on_trino {
    macro_rules! scenarios {
        ($($scenario:ident),*) => {$(
            #[test]
            #[ignore = "needs Trino: run `cargo xtask faults`"]
            fn $scenario() {
                super::$scenario(&mut super::trino::bench());
            }
        )*};
    }

    scenarios![first_plan, change_plan, migration, restatement, run, clean_up];
}
