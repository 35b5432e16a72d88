//! Plays the same commands in two worlds. One skips unchanged work and follows late data, and has commands fail or be
//! killed. The other has neither setting, and restates every model that does not read the source. Prod must be the same.

use std::sync::Mutex;

use fastrand::Rng;
use sqlweir_core::{Event, Observer, PlanOptions, Result, RunOptions, Workspace};

use super::calendar::{Time, date};
use super::fault::{Fault, Trap};
use super::source::{self, Source};
use super::world::World;
use super::{PROD, seeds};
use crate::support::Engine;

const MODELS: usize = 7;
const STEPS: usize = 7;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    View,
    Full,
    TimeRange { lookback: u8, batch_size: u8 },
}

struct Model {
    kind: Kind,
    /// Without one it reads the source.
    parent: Option<usize>,
    /// Each of its days comes from the same day of a time-range model, so late data can be followed into it.
    is_by_day: bool,
    reads_b: bool,
    offset: u32,
    /// It goes into a condition that holds for every row.
    spelling: u32,
    /// How many columns it has gained, which nobody reads.
    additions: u32,
}

impl Model {
    fn random(random: &mut Rng, earlier: &[Self]) -> Self {
        let parent = (earlier.len() > 1).then(|| random.usize(..earlier.len()));
        let is_by_day = parent.map_or(earlier.is_empty(), |parent| earlier[parent].is_by_day);
        let lookback = if parent.is_none() { 3 } else { random.u8(..4) / 3 };
        let time_range = Kind::TimeRange { lookback, batch_size: random.choice([2, 30]).unwrap() };
        let kind = match (parent, random.u8(..6)) {
            (None, _) | (_, 0..3) if is_by_day => time_range,
            (Some(_), 3) => Kind::View,
            _ => Kind::Full,
        };
        Self {
            kind,
            parent,
            is_by_day,
            reads_b: parent.is_none() || random.bool(),
            offset: 0,
            spelling: 0,
            additions: 0,
        }
    }

    fn file(&self, number: usize) -> String {
        let (kind, days) = match self.kind {
            Kind::View => ("VIEW".to_owned(), ""),
            Kind::Full => ("FULL".to_owned(), ""),
            Kind::TimeRange { lookback, batch_size } => (
                format!("INCREMENTAL_BY_TIME_RANGE (time_column day, lookback {lookback}, batch_size {batch_size})"),
                " AND day BETWEEN @start_date AND @end_date",
            ),
        };
        let parent = self.parent.map_or(source::NAME.to_owned(), |parent| format!("city.m{parent}"));
        let b = if self.reads_b { "b" } else { "0" };
        let Self { offset, spelling, .. } = self;
        let added = Vec::from_iter((0..self.additions).map(|number| format!(", 0 AS added_{number}"))).concat();
        format!(
            "MODEL (name city.m{number}, kind {kind}, start '2024-03-01');\n\
             SELECT id, day, a + {offset} AS a, {b} AS b{added} FROM {parent} WHERE id > -{spelling}{days}"
        )
    }
}

/// How often each saving was made, so that the test cannot pass without any.
#[derive(Debug, Default)]
struct Savings {
    unchanged: u32,
    late: u32,
    identical: u32,
}

struct Twins<'a> {
    frugal: World,
    thorough: World,
    models: Vec<Model>,
    random: Rng,
    savings: &'a Mutex<Savings>,
    log: Vec<String>,
}

type Work<'a> = &'a dyn Fn(&Workspace, &dyn Observer) -> Result<()>;

impl Twins<'_> {
    fn worlds(&self) -> [&World; 2] {
        [&self.frugal, &self.thorough]
    }

    fn save(&self) {
        for (number, model) in self.models.iter().enumerate() {
            self.worlds()
                .iter()
                .for_each(|world| world.write_file(&format!("models/m{number}.sql"), &model.file(number)));
        }
    }

    /// Issues a command in both worlds, and again where it was interrupted.
    fn issue(&mut self, title: String, work: Work<'_>) {
        let fault = (self.random.u8(..3) == 0).then(|| Fault::random(&mut self.random));
        self.log.push(format!("{title} {fault:?}"));
        let count = |event: &Event| {
            let mut savings = self.savings.lock().unwrap();
            savings.unchanged += u32::from(matches!(event, Event::Unchanged { .. }));
            savings.late += u32::from(matches!(event, Event::Stale { .. }));
            savings.identical += u32::from(matches!(event, Event::Identical { .. }));
        };
        if fault.map(Trap::new).is_none_or(|trap| work(&self.frugal.open(Some(&trap)), &count).is_err()) {
            work(&self.frugal.open(None), &count).unwrap_or_else(|error| panic!("{error}: {:#?}", self.log));
        }
        work(&self.thorough.open(None), &|_: &Event| {}).unwrap();
    }

    fn plan(&mut self, environment: &str, restate: &[String]) {
        let options = plan_options(environment, restate);
        let work = |workspace: &Workspace, observer: &dyn Observer| {
            workspace.apply(&workspace.plan(&options)?, observer).map(drop)
        };
        self.issue(format!("plan {environment} {restate:?}"), &work);
    }

    fn run(&mut self, select: &[String]) {
        let mut options = RunOptions::default();
        options.select = select.to_vec();
        self.issue(format!("run {select:?}"), &|workspace, observer| workspace.run(&options, observer).map(drop));
    }

    fn change_source(&mut self) {
        let day = date(self.frugal.now.day() - self.random.i64(0..5));
        let name = source::NAME;
        let statement = match self.random.u8(..5) {
            0 => format!("INSERT INTO {name} VALUES ({}, DATE '{day}', 1, 1)", 1000 + self.log.len()),
            1 => format!("DELETE FROM {name} WHERE day = '{day}'"),
            2 => format!("UPDATE {name} SET a = a + 1 WHERE day = '{day}'"),
            3 => format!("UPDATE {name} SET b = -b WHERE day = '{day}'"),
            _ => return,
        };
        for world in [&mut self.frugal, &mut self.thorough] {
            world.execute(&statement).unwrap();
            world.next_tick();
        }
        self.log.push(statement);
    }

    fn next_day(&mut self) {
        self.frugal.now = Time(self.frugal.now.0 + 24);
        self.thorough.now = self.frugal.now;
    }

    fn step(&mut self) {
        self.change_source();
        let number = self.random.usize(..MODELS);
        let name = [format!("city.m{number}")];
        match self.random.u8(..10) {
            0 => self.plan(PROD, &[source::NAME.to_owned()]),
            1 => self.plan(PROD, &name),
            2 => {
                self.next_day();
                self.run(&name);
            }
            edit @ 3..8 => {
                let model = &mut self.models[number];
                if edit < 6 {
                    model.spelling += 1;
                    model.offset += self.random.u32(..3) / 2;
                } else {
                    model.additions += 1;
                }
                self.log.push(model.file(number));
                self.save();
                if self.random.bool() {
                    self.plan("dev", &[]);
                    self.change_source();
                    self.next_day();
                    self.run(&[]);
                }
                self.plan(PROD, &[]);
            }
            _ => {}
        }
        self.next_day();
        self.run(&[]);
    }

    fn compare(&self) {
        let derived = self.models.iter().enumerate().filter(|(_, model)| model.parent.is_some());
        let derived = Vec::from_iter(derived.map(|(number, _)| format!("city.m{number}")));
        let workspace = self.thorough.open(None);
        workspace.apply(&workspace.plan(&plan_options(PROD, &derived)).unwrap(), &|_: &Event| {}).unwrap();
        for name in (0..MODELS).map(|number| format!("city.m{number}")) {
            let [frugal, thorough] = self.worlds().map(|world| world.read(&name));
            if let Some(&day) = frugal.differences(&thorough).first() {
                panic!("on day {day} {name} has {}, and not {}: {:#?}", frugal.show(day), thorough.show(day), self.log);
            }
        }
    }
}

fn plan_options(environment: &str, restate: &[String]) -> PlanOptions {
    let mut options = PlanOptions::default();
    options.environment = Some(environment.to_owned());
    options.restate = restate.to_vec();
    options.allow_destructive = vec!["*".to_owned()];
    options
}

fn play(engine: Engine, seed: u64, savings: &Mutex<Savings>) {
    let mut random = Rng::with_seed(seed);
    let mut models = Vec::new();
    (0..MODELS).for_each(|_| models.push(Model::random(&mut random, &models)));
    let [frugal, thorough] = [(); 2].map(|()| World::new(engine, "full"));
    frugal.configure("run: {skip_unchanged: true, follow_late_data: true}");
    for world in [&frugal, &thorough] {
        Source::create(world);
        let marker = format!("- {{name: {}, change_marker: SELECT n FROM src.clock}}", source::NAME);
        world.write_file("external_models.yaml", &marker);
    }
    let files = models.iter().enumerate().map(|(number, model)| model.file(number));
    let log = files.chain([format!("seed {seed}")]).collect();
    let mut twins = Twins { frugal, thorough, models, random, savings, log };
    twins.save();
    twins.plan(PROD, &[]);
    for _ in 0..STEPS {
        twins.step();
        twins.compare();
    }
}

fn play_all(engine: Engine, usual: std::ops::Range<u64>) {
    let savings = Mutex::default();
    seeds(usual).for_each(|seed| play(engine, seed, &savings));
    let savings = savings.into_inner().unwrap();
    assert!(savings.unchanged > 0 && savings.late > 0 && savings.identical > 0, "{savings:?}");
}

#[test]
fn prod_is_the_same_as_with_everything_recomputed_on_duckdb() {
    play_all(Engine::DuckDb, 0..6);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn prod_is_the_same_as_with_everything_recomputed_on_postgres() {
    play_all(Engine::Postgres, 6..8);
}
