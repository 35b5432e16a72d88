//! A random project: its files, the edits that are made to it, and the rows that it should have.

use std::collections::BTreeMap;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    View,
    Full,
    TimeRange,
    UniqueKey,
    Embedded,
}

impl Kind {
    fn random(random: &mut Rng) -> Self {
        use Kind::{Embedded, Full, TimeRange, UniqueKey, View};
        random.choice([View, View, Full, Full, TimeRange, TimeRange, TimeRange, UniqueKey, Embedded]).unwrap()
    }

    pub(super) fn is_incremental(self) -> bool {
        matches!(self, Self::TimeRange | Self::UniqueKey)
    }
}

/// Every model has `id`, `day`, `a`, `b` and `tick`. Each row comes from one row of each parent, so the right rows do
/// not depend on when they were computed.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Model {
    pub(super) kind: Kind,
    /// Without one it reads `src.events`.
    parent: Option<u32>,
    /// The model that it takes `b` from, if not its parent.
    joined: Option<u32>,
    is_star: bool,
    /// It leaves out the ids that this divides.
    divisor: u32,
    /// What it adds to `a` and to `b`.
    offsets: [u32; 2],
    extra_columns: u32,
    owner: u32,
    /// A day of March.
    start: u32,
}

impl Model {
    fn parents(&self) -> impl Iterator<Item = u32> {
        self.parent.into_iter().chain(self.joined)
    }

    fn query(&self, number: u32, schema: &str, days: &str) -> String {
        let Self { divisor, offsets: [a, b], .. } = self;
        let parent = self.parent.map_or("src.events".to_owned(), |parent| format!("{schema}m{parent}"));
        let join = self.joined.map(|joined| format!(" LEFT JOIN {schema}m{joined} AS q ON q.id = p.id"));
        let lender = if join.is_some() { "q" } else { "p" };
        let columns = match self.is_star {
            true => "p.*".to_owned(),
            false => format!("p.id, p.day, p.a + {a} AS a, {lender}.b + {b} AS b, (SELECT n FROM src.clock) AS tick"),
        };
        let extras: String =
            (0..self.extra_columns).map(|extra| format!(", p.id + {extra} AS x{number}_{extra}")).collect();
        let days = if self.kind.is_incremental() { format!(" AND p.day {days}") } else { String::new() };
        format!(
            "SELECT {columns}{extras} FROM {parent} AS p{} WHERE p.id % {divisor} <> 0{days}",
            join.unwrap_or_default()
        )
    }

    fn file(&self, number: u32) -> String {
        let kind = match self.kind {
            Kind::View => "VIEW",
            Kind::Full => "FULL",
            Kind::TimeRange => "INCREMENTAL_BY_TIME_RANGE (time_column day)",
            Kind::UniqueKey => "INCREMENTAL_BY_UNIQUE_KEY (unique_key id)",
            Kind::Embedded => "EMBEDDED",
        };
        let query = self.query(number, "city.", "BETWEEN @start_date AND @end_date");
        format!(
            "MODEL (name city.m{number}, kind {kind}, owner o{}, start '2024-03-0{}'); {query}",
            self.owner, self.start
        )
    }
}

/// A model reads only those with lower numbers.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Graph {
    pub(super) models: BTreeMap<u32, Model>,
}

impl Graph {
    pub(super) fn random(random: &mut Rng) -> Self {
        let mut graph = Self::default();
        while graph.models.len() < 5 || graph.stored().next().is_none() {
            graph.add(random);
        }
        graph
    }

    fn add(&mut self, random: &mut Rng) -> u32 {
        let mut earlier = |odds| random.choice(self.models.keys().copied()).filter(|_| random.u8(..8) < odds);
        let (parent, joined) = (earlier(7), earlier(2));
        let model = Model {
            kind: Kind::random(random),
            parent,
            joined,
            is_star: parent.is_some() && random.u8(..4) == 0,
            divisor: 97,
            offsets: [0, 0],
            extra_columns: 0,
            owner: 0,
            start: random.u32(2..=4),
        };
        let number = self.models.keys().last().map_or(0, |last| last + 1);
        self.models.insert(number, model);
        number
    }

    /// Makes one edit, and says which.
    pub(super) fn edit(&mut self, random: &mut Rng) -> String {
        let number = random.choice(self.models.keys().copied()).unwrap();
        let is_read = self.models.values().any(|model| model.parents().any(|parent| parent == number));
        let can_change_kind = self.stored().count() > 2;
        let model = self.models.get_mut(&number).unwrap();
        match random.u8(..14) {
            0 | 1 => model.divisor = random.u32(3..8),
            2 | 3 => model.offsets[random.usize(..2)] += 100,
            4 => model.owner += 1,
            5 | 6 => model.start = model.start.max(2) - 1,
            7 if can_change_kind => model.kind = Kind::random(random),
            8 => {
                let number = self.add(random);
                return format!("add {}", self.models[&number].file(number));
            }
            9 if can_change_kind && !is_read => {
                self.models.remove(&number);
                return format!("remove m{number}");
            }
            _ => model.extra_columns += 1,
        }
        format!("edit {}", model.file(number))
    }

    /// Gives each model the earliest start that it has had, since a later start removes no rows.
    pub(super) fn keep_starts(&mut self, earliest: &mut BTreeMap<u32, u32>) {
        for (number, model) in &mut self.models {
            let start = earliest.entry(*number).or_insert(model.start);
            *start = model.start.min(*start);
            model.start = *start;
        }
    }

    pub(super) fn stored(&self) -> impl Iterator<Item = (u32, &Model)> {
        self.models.iter().filter(|(_, model)| model.kind != Kind::Embedded).map(|(number, model)| (*number, model))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (String, String)> {
        self.models.iter().map(|(number, model)| (format!("m{number}.sql"), model.file(*number)))
    }

    /// The FULL models that give their rows their own tick, from a model or else the source downwards.
    pub(super) fn stamped_after(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        let mut reached = Vec::from_iter(first);
        self.models.iter().filter_map(move |(number, model)| {
            let is_reached =
                first.is_none_or(|first| first == *number) || model.parents().any(|parent| reached.contains(&parent));
            reached.extend(is_reached.then_some(*number));
            (is_reached && model.kind == Kind::Full && !model.is_star).then_some(*number)
        })
    }

    /// Whether a model and all of its ancestors have the same files in both graphs.
    pub(super) fn agrees_on(&self, number: u32, other: &Self) -> bool {
        let (Some(own), Some(theirs)) = (self.models.get(&number), other.models.get(&number)) else { return false };
        own.file(number) == theirs.file(number) && own.parents().all(|parent| self.agrees_on(parent, other))
    }

    /// One query, in which sqlweir has no part, for the rows that a build from scratch gives a model.
    pub(super) fn expected(&self, number: u32, today: &str) -> String {
        let models = self.models.range(..=number).map(|(number, model)| {
            let days = format!(">= DATE '2024-03-0{}' AND p.day < DATE '{today}'", model.start);
            format!("m{number} AS ({})", model.query(*number, "", &days))
        });
        format!("WITH {} SELECT * FROM m{number}", models.collect::<Vec<_>>().join(", "))
    }
}
