//! Plays random commands over random projects, and checks after each one that:
//!
//! 1. prod has lost no range that it held, unless a command said so;
//! 2. each model equals its own query over its parents as they stand, within the window that it is meant to follow;
//! 3. repeating the command computes nothing, or only finishes it if it was interrupted;
//! 4. a dev command has written prod's tables only as prod's own run would;
//! 5. every published view can be read;
//! 6. prod, once it has caught up, has the rows of a build from scratch. So has a dev environment that was just planned;
//! 7. a restatement is seen in every FULL model downstream, in dev too.
//!
//! `SQLWEIR_SEEDS=100..400` plays other seeds, and `SQLWEIR_STEPS=20` games of another length. A failure prints its seed,
//! the steps that led to it and its class, which is its message up to the first colon. When a single seed is played, the
//! steps that the failure can do without are left out.

mod calendar;
mod command;
mod fault;
mod game;
mod graph;
mod model;
mod oracle;
mod player;
mod source;
mod table;
mod twins;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use crate::support::Engine;
use game::Game;
use graph::Graph;
use player::Player;
use world::World;

const PROD: &str = "prod";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Weather {
    /// A long game, mostly in dev. Every model runs at midnight, and a change to the source is restated at once.
    Calm,
    /// A short game, mostly in prod. The source changes unannounced, crons differ, models are renamed, plans are undone,
    /// and commands fail or are killed.
    Rough,
}

#[derive(Clone, Copy)]
struct Rules {
    engine: Engine,
    weather: Weather,
    /// The `virtual_environment_mode`.
    mode: &'static str,
}

#[test]
fn virtual_environments_keep_their_promises() {
    play_all(0..6, |_| Rules { engine: Engine::DuckDb, weather: Weather::Calm, mode: "full" });
}

#[test]
fn dev_only_environments_keep_their_promises() {
    play_all(0..4, |_| Rules { engine: Engine::DuckDb, weather: Weather::Calm, mode: "dev_only" });
}

#[test]
fn prod_tells_the_truth_on_duckdb() {
    play_all(0..40, |seed| Rules::rough(Engine::DuckDb, seed));
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn prod_tells_the_truth_on_postgres() {
    play_all(0..8, |seed| Rules::rough(Engine::Postgres, seed));
}

impl Rules {
    fn rough(engine: Engine, seed: u64) -> Self {
        Self { engine, weather: Weather::Rough, mode: if seed % 8 == 7 { "dev_only" } else { "full" } }
    }

    /// The seed of each step.
    fn steps(self, seed: u64) -> Vec<u64> {
        let mut random = Rng::with_seed(!seed);
        let usual = if self.weather == Weather::Calm { 30 } else { 8 };
        let count =
            std::env::var("SQLWEIR_STEPS").map_or(usual, |text| text.parse().expect("SQLWEIR_STEPS is a number"));
        (0..count).map(|_| random.u64(..)).collect()
    }
}

struct Failure {
    message: String,
    log: Vec<String>,
}

impl Failure {
    fn class(&self) -> &str {
        self.message.split(':').next().unwrap()
    }
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("SQLWEIR_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("SQLWEIR_SEEDS is a range, like 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn play_all(usual: Range<u64>, rules_of: impl Fn(u64) -> Rules) {
    let seeds = seeds(usual);
    let mut failed = BTreeMap::<String, Vec<u64>>::new();
    for seed in seeds.clone() {
        let rules = rules_of(seed);
        let Some(mut failure) = play(rules, seed, &rules.steps(seed)) else { continue };
        if seeds.end - seeds.start == 1 {
            failure = shorten(rules, seed, failure);
        }
        eprintln!("seed {seed} in {} mode:\n  {}", rules.mode, failure.log.join("\n  "));
        eprintln!("seed {seed} failed with {}\n", failure.message);
        failed.entry(failure.class().to_owned()).or_default().push(seed);
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn play(rules: Rules, seed: u64, steps: &[u64]) -> Option<Failure> {
    let files = Graph::random(&mut Rng::with_seed(seed), rules.weather);
    let mut game = Game::new(World::new(rules.engine, rules.mode), files, rules.weather);
    let panic = catch_unwind(AssertUnwindSafe(|| Player::play(&mut game, rules, steps))).err()?;
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Some(Failure { message: message.unwrap_or("a panic").to_owned(), log: game.log })
}

/// Leaves out each step, from the last, without which the game fails in the same way.
fn shorten(rules: Rules, seed: u64, mut failure: Failure) -> Failure {
    let mut steps = rules.steps(seed);
    for index in (0..steps.len()).rev() {
        let step = steps.remove(index);
        match play(rules, seed, &steps).filter(|shorter| shorter.class() == failure.class()) {
            Some(shorter) => failure = shorter,
            None => steps.insert(index, step),
        }
    }
    failure
}
