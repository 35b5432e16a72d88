//! Plays random commands over random projects, and checks after each one that:
//!
//! 1. repeating it computes nothing;
//! 2. a dev command has written prod's tables only as prod's own run would;
//! 3. every published view can be read;
//! 4. prod, once it has caught up, has the rows of a build from scratch. So has a dev environment that was just planned;
//! 5. a restatement is seen in every FULL model downstream, in dev too.
//!
//! `SQLWEIR_SEEDS=100..400` plays other seeds. A failure prints its seed and the steps that led to it.

mod graph;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use sqlweir_core::{Category, Event, JanitorOptions, PlanOptions, RunOptions, Timestamp};

use graph::{Graph, Kind};
use world::{DAY, Row, World};

const STEPS: usize = 30;
const PROD: &str = "prod";

#[test]
fn virtual_environments_keep_their_promises() {
    play("full", 0..6);
}

#[test]
fn dev_only_environments_keep_their_promises() {
    play("dev_only", 0..4);
}

fn play(mode: &str, usual: std::ops::Range<u64>) {
    let seeds = std::env::var("SQLWEIR_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("SQLWEIR_SEEDS is a range, like 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |seed: &u64| {
        let mut game = Game::new(mode, *seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| game.play()));
        outcome
            .inspect_err(|_| eprintln!("seed {seed} of {mode} failed after:\n  {}\n", game.log.join("\n  ")))
            .is_err()
    };
    assert_eq!(seeds.filter(fails).collect::<Vec<_>>(), [0; 0], "these seeds failed");
}

fn ignore(_: &Event) {}

struct Game {
    random: Rng,
    world: World,
    /// What the files hold.
    files: Graph,
    /// What each environment that has not been removed was last planned with.
    planned: BTreeMap<String, Graph>,
    /// Every graph that has been planned.
    history: Vec<Graph>,
    earliest_starts: BTreeMap<u32, u32>,
    /// Prod holds rows from an earlier definition, as forward-only changes mean it to, or from before the source was
    /// corrected. A restatement of everything ends that.
    has_old_rows: bool,
    /// Dev environments that have had a window or a forward-only change, and so may hold only part of the truth.
    sketches: BTreeSet<String>,
    log: Vec<String>,
}

/// What readers of prod see, and the days that its next run would compute.
struct Prod {
    rows: BTreeMap<u32, BTreeSet<Row>>,
    missing: BTreeMap<String, BTreeSet<String>>,
}

impl Game {
    fn new(mode: &str, seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let files = Graph::random(&mut random);
        let log = files.files().map(|(_, text)| text).collect();
        let (planned, history, earliest_starts, has_old_rows, sketches) = Default::default();
        Self { random, world: World::new(mode), files, planned, history, earliest_starts, has_old_rows, sketches, log }
    }

    fn play(&mut self) {
        self.save();
        self.plan(PROD, PlanOptions::default());
        for _ in 0..STEPS {
            self.step();
        }
        self.restate_everything();
        self.plan(PROD, PlanOptions::default());
        self.run(PROD);
    }

    fn step(&mut self) {
        let dev = self.random.choice(["dev", "dev", "qa"]).unwrap();
        let existing = self.random.choice(self.planned.keys().cloned()).unwrap();
        match self.random.u8(..32) {
            0..2 => self.edit(),
            2..11 => self.plan_somehow(dev),
            11..16 => self.plan_somehow(PROD),
            16..19 => {
                let earlier = self.random.usize(..self.history.len());
                self.log.push(format!("revert to graph {earlier}"));
                self.files = self.history[earlier].clone();
                self.save();
            }
            19..22 => {
                self.world.now = Timestamp::from_micros(self.world.now.micros() + self.random.i64(1..3) * DAY);
                self.log.push(format!("wait until {}", self.world.now));
            }
            22..25 => self.run(&existing),
            25 | 26 => self.run(PROD),
            27 | 30 => self.restate_somehow(&existing),
            28 if self.has_old_rows => self.restate_everything(),
            28 => self.correct_the_source(),
            29 if existing != PROD => self.command(&existing, format!("invalidate {existing}"), |game| {
                game.world.open().invalidate(&existing, &ignore).unwrap();
            }),
            _ => self.janitor(),
        }
    }

    fn edit(&mut self) {
        self.log.push(self.files.edit(&mut self.random));
        self.save();
    }

    fn save(&mut self) {
        self.files.keep_starts(&mut self.earliest_starts);
        self.world.write(&self.files);
    }

    fn plan_somehow(&mut self, environment: &str) {
        // Prod is mostly given what some dev environment has had.
        let edits = if environment == PROD { self.random.u8(..4) / 3 } else { self.random.u8(..3) };
        (0..edits).for_each(|_| self.edit());
        let mut options = PlanOptions::default();
        options.forward_only = self.random.u8(..6) == 0;
        options.effective_from = (options.forward_only && self.random.bool()).then(|| self.world.days_ago(2));
        options.run = self.random.u8(..3) == 0;
        if environment != PROD {
            options.start = (self.random.u8(..4) == 0).then(|| self.world.days_ago(self.random.i64(2..4)));
            options.end = (self.random.u8(..6) == 0).then(|| self.world.days_ago(2));
            options.include_unmodified = self.random.bool();
            options.create_from = self.random.choice(self.planned.keys().cloned()).filter(|_| self.random.u8(..4) == 0);
        }
        self.plan(environment, options);
    }

    fn plan(&mut self, environment: &str, mut options: PlanOptions) {
        options.environment = Some(environment.to_owned());
        options.allow_destructive = vec!["*".to_owned()];
        let PlanOptions { start, end, forward_only, effective_from, run, create_from, include_unmodified, .. } =
            &options;
        let title = format!(
            "plan {environment} (graph {}): {start:?} to {end:?}, forward-only {forward_only} from {effective_from:?}, \
             run {run}, create from {create_from:?}, unmodified {include_unmodified}",
            self.history.len()
        );
        self.command(environment, title, |game| {
            let workspace = game.world.open();
            let plan = match workspace.plan(&options) {
                Err(error) if error.message().contains("would be empty") => return,
                plan => plan.unwrap_or_else(|error| panic!("{error}")),
            };
            let is_forward_only = plan.changes.iter().any(|change| change.category == Some(Category::ForwardOnly));
            let copies_a_sketch = options.create_from.as_ref().is_some_and(|source| game.sketches.contains(source));
            if environment == PROD {
                game.has_old_rows |= is_forward_only;
            } else if is_forward_only || copies_a_sketch || options.start.is_some() || options.end.is_some() {
                game.sketches.insert(environment.to_owned());
            }
            game.apply(&workspace, &plan);
            game.planned.insert(environment.to_owned(), game.files.clone());
            game.history.push(game.files.clone());
            let again = game.world.open().plan(&options).unwrap();
            assert!(again.is_empty(), "planning again is not idle: {:?} {:?}", again.changes, again.work);
            let is_whole = environment != PROD && !game.sketches.contains(environment) && !game.has_old_rows;
            if is_whole && game.world.missing(PROD).is_empty() && game.world.missing(environment).is_empty() {
                game.check_rows(environment);
            }
        });
    }

    fn apply(&mut self, workspace: &sqlweir_core::Workspace, plan: &sqlweir_core::Plan) {
        let changes = plan.changes.iter().map(|change| {
            format!(
                "    {} {:?}: {}; {}",
                change.model,
                change.kind,
                change.outcome,
                change.placement.as_deref().unwrap_or("")
            )
        });
        self.log.extend(changes);
        self.log.extend(plan.work.iter().map(|work| format!("    > {} {} {}", work.model, work.action, work.ranges)));
        workspace.apply(plan, &ignore).unwrap_or_else(|error| panic!("{error}"));
    }

    fn restate_somehow(&mut self, environment: &str) {
        let model = self.random.choice(self.planned[environment].models.keys()).unwrap();
        let day = self.world.days_ago(self.random.i64(1..5));
        self.restate(environment, Some(*model), Some(day));
    }

    fn restate_everything(&mut self) {
        self.has_old_rows = false;
        self.restate(PROD, None, None);
    }

    fn correct_the_source(&mut self) {
        let day = self.world.days_ago(self.random.i64(1..5));
        self.world.execute(&format!("UPDATE src.events SET a = a + 1000 WHERE day = '{day}'"));
        self.log.push(format!("correct {day}"));
        self.restate(PROD, None, Some(day));
    }

    /// Restates a model, or else the source.
    fn restate(&mut self, environment: &str, model: Option<u32>, day: Option<String>) {
        let table = model.map_or("src.events".to_owned(), |model| format!("city.m{model}"));
        let is_alive = |found: &sqlweir_core::EnvironmentSummary| found.name == environment && !found.has_expired;
        if !self.world.open().environments().unwrap().iter().any(is_alive) {
            return;
        }
        self.command(environment, format!("restate {table} in {environment}, {day:?}"), |game| {
            let mut options = PlanOptions::default();
            (options.environment, options.restate) = (Some(environment.to_owned()), vec![table.to_owned()]);
            (options.start, options.end) = (day.clone(), day);
            let workspace = game.world.open();
            let plan = workspace.plan(&options).unwrap_or_else(|error| panic!("{error}"));
            game.apply(&workspace, &plan);
            for number in game.planned[environment].stamped_after(model).filter(|_| plan.waits.is_empty()) {
                let name = format!("{}.m{number}", schema(environment));
                let old = game.world.rows(&format!("SELECT * FROM {name} WHERE tick < (SELECT n FROM src.clock)"));
                assert!(old.is_empty(), "restating {table} did not reach {name}");
            }
        });
    }

    fn run(&mut self, environment: &str) {
        self.command(environment, format!("run {environment}"), |game| {
            let mut options = RunOptions::default();
            options.environment = Some(environment.to_owned());
            let run = || game.world.open().run(&options, &ignore).unwrap_or_else(|error| panic!("{error}"));
            let summary = run();
            assert_eq!(run().batches, 0, "running again computes");
            assert!(summary.waits.is_empty() || environment != PROD, "prod waits: {:?}", summary.waits);
            assert!(!summary.waits.is_empty() || game.world.missing(environment).is_empty(), "the run left a gap");
        });
    }

    fn janitor(&mut self) {
        let mut options = JanitorOptions::default();
        options.ignore_ttl = self.random.bool();
        // To prod it is a dev command with no models.
        self.command("", format!("janitor, ignoring the TTL {}", options.ignore_ttl), |game| {
            game.world.open().janitor(&options, &ignore).unwrap();
        });
    }

    /// Does something to an environment with the next tick, and checks what must hold after any command.
    fn command(&mut self, environment: &str, title: String, command: impl FnOnce(&mut Self)) {
        self.log.push(title);
        self.world.execute("UPDATE src.clock SET n = n + 1");
        let before = (environment != PROD).then(|| self.prod());
        command(self);

        let existing = self.world.open().environments().unwrap();
        self.planned.retain(|name, _| existing.iter().any(|found| found.name == *name));
        self.sketches.retain(|name| self.planned.contains_key(name));
        for view in self.world.published().iter().filter(|name| name.starts_with("city__")) {
            self.world.rows(&format!("SELECT * FROM {view}"));
        }
        let after = self.prod();
        if let Some(before) = before {
            self.check_prod_is_unharmed(environment, &before, &after);
        }
        if after.missing.is_empty() && !self.has_old_rows {
            self.check_rows(PROD);
        }
    }

    fn prod(&self) -> Prod {
        let rows = |(number, _)| (number, self.world.rows(&format!("SELECT * FROM city.m{number}")));
        Prod { rows: self.planned[PROD].stored().map(rows).collect(), missing: self.world.missing(PROD) }
    }

    fn check_prod_is_unharmed(&self, environment: &str, before: &Prod, after: &Prod) {
        let (prod, nothing) = (&self.planned[PROD], BTreeSet::new());
        let mut is_any_written = false;
        for (number, model) in prod.stored() {
            let name = format!("city.m{number}");
            let [due, left] = [before, after].map(|prod| prod.missing.get(&name).unwrap_or(&nothing));
            assert!(left.is_subset(due), "{environment} took {left:?} out of prod's ledger of {name}");
            // A view's tick is that of whoever reads it, and a star's is its parent's.
            let [old, new] = [before, after].map(|prod| match model.kind {
                Kind::View => without_ticks(&prod.rows[&number]),
                _ => prod.rows[&number].clone(),
            });
            let days: BTreeSet<_> = old.symmetric_difference(&new).filter_map(|row| row["day"].clone()).collect();
            if left == due && (days.is_empty() || (model.kind == Kind::View && is_any_written)) {
                continue;
            }
            let is_prods = self.planned.get(environment).is_some_and(|dev| dev.agrees_on(number, prod));
            assert!(is_prods, "{environment} wrote prod's {name}, which it defines differently");
            let is_due = if model.kind.is_incremental() { days.is_subset(due) } else { left != due };
            assert!(is_due, "{environment} wrote {days:?} of prod's {name}, where {due:?} were due");
            is_any_written = true;
        }
    }

    fn check_rows(&self, environment: &str) {
        let (graph, published) = (&self.planned[environment], self.world.published());
        let schema = schema(environment);
        let mut own: BTreeSet<_> = published.iter().filter(|name| name.starts_with(&format!("{schema}."))).collect();
        for (number, _) in graph.stored() {
            // Where dev has no view, it has prod's rows.
            let name = Some(format!("{schema}.m{number}")).filter(|name| own.remove(name));
            let name = name.unwrap_or(format!("city.m{number}"));
            let [found, expected] = [format!("SELECT * FROM {name}"), graph.expected(number, &self.world.days_ago(0))]
                .map(|query| without_ticks(&self.world.rows(&query)));
            let (extra, lacking) = (found.difference(&expected).next(), expected.difference(&found).next());
            assert!(found == expected, "{name} in {environment} has {extra:?} and lacks {lacking:?}");
        }
        assert!(own.is_empty(), "{environment} still has {own:?}");
    }
}

fn schema(environment: &str) -> String {
    if environment == PROD { "city".to_owned() } else { format!("city__{environment}") }
}

fn without_ticks(rows: &BTreeSet<Row>) -> BTreeSet<Row> {
    rows.iter().map(|row| row.clone().into_iter().filter(|(column, _)| column != "tick").collect()).collect()
}
