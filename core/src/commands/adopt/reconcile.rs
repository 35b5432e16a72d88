//! Compares a model's file with what was deployed, part by part, and makes the definition that is recorded.
//!
//! That has the file's spelling of each part that agrees, and the deployed one of each that does not. So the next plan
//! finds exactly the real differences.

use super::Standing;
use super::spelling::{is_alike, is_same};
use crate::adapter::{Column, Dialect, Storage};
use crate::base::source::Fragment;
use crate::engine::Engine;
use crate::model::{About, Audit, Kind, Macros, Model, Scd2, Scd2Change, Schedule};
use crate::snapshot::fingerprint;
use crate::sql::types;
use crate::{ErrorKind, Result, Timestamp, macros, render};

/// For a seed, `deployed` has the file's content and columns if its table agrees with them.
pub(super) fn reconcile(engine: &Engine, file: &Model, deployed: &Model) -> Result<(Model, Standing)> {
    let dialect = file.names(engine.names()).dialect;
    let compare = Comparer { engine, dialect };
    let mut model = file.clone();
    let mut parts = Vec::new();
    let mut part = |name: &str, agrees: bool, restore: &dyn Fn(&mut Model)| {
        if !agrees {
            restore(&mut model);
            parts.push(name.to_owned());
        }
        agrees
    };
    let ours = &file.statements;
    let theirs = &deployed.statements;
    let query = all(&file.query, &deployed.query, |left, right| is_same(&left.text, &right.text, dialect));
    let sql = [
        part("query", query, &|model| {
            model.query.clone_from(&deployed.query);
            model.python.clone_from(&deployed.python);
        }),
        part("pre-statements", compare.fragments(&ours.pre, &theirs.pre), &|model| {
            model.statements.pre.clone_from(&theirs.pre);
        }),
        part("post-statements", compare.fragments(&ours.post, &theirs.post), &|model| {
            model.statements.post.clone_from(&theirs.post);
        }),
        part("on_virtual_update", compare.fragments(&ours.on_virtual_update, &theirs.on_virtual_update), &|model| {
            model.statements.on_virtual_update.clone_from(&theirs.on_virtual_update);
        }),
    ];
    let is_seed = matches!((&file.kind, &deployed.kind), (Kind::Seed(_), Kind::Seed(_)));
    let kind = part(if is_seed { "rows" } else { "kind" }, compare.kind(&file.kind, &deployed.kind), &|model| {
        model.kind = deployed.kind.clone();
    });
    let restore_macros = |model: &mut Model| model.macros = deployed.macros.clone();
    let gateway = part("gateway", file.gateway() == deployed.gateway(), &restore_macros);
    let has_same_sql = kind && gateway && file.macros.dialect == deployed.macros.dialect && !sql.contains(&false);
    let expands_alike = || has_same_sql && file.python.is_none() && compare.expansions(file, deployed);
    let macros = compare.macros(&file.macros, &deployed.macros) || expands_alike();
    part("variables or macros", macros, &restore_macros);
    let header = [
        kind || is_seed,
        part("columns", compare.columns(&file.columns, &deployed.columns)?, &|model| {
            model.columns.clone_from(&deployed.columns);
        }),
        part("stamp", file.stamp == deployed.stamp, &|model| model.stamp.clone_from(&deployed.stamp)),
        part("storage", compare.storage(&file.storage, &deployed.storage), &|model| {
            model.storage = deployed.storage.clone();
            model.late_properties = deployed.late_properties.clone();
        }),
        part("schedule", compare.schedule(&file.schedule, &deployed.schedule), &|model| {
            model.schedule = deployed.schedule.clone();
        }),
        part("kind's options", file.policy == deployed.policy, &|model| model.policy = deployed.policy.clone()),
        part("audits", compare.audits(&file.audits, &deployed.audits), &|model| {
            model.audits.clone_from(&deployed.audits);
        }),
        part("grants", file.grants == deployed.grants, &|model| model.grants = deployed.grants.clone()),
        part("virtual_properties", compare.pairs(&file.virtual_properties, &deployed.virtual_properties), &|model| {
            model.virtual_properties.clone_from(&deployed.virtual_properties);
        }),
        part("descriptions", descriptions(&file.about) == descriptions(&deployed.about), &|model| {
            model.about.description.clone_from(&deployed.about.description);
            model.about.column_descriptions.clone_from(&deployed.about.column_descriptions);
        }),
    ];
    if header.contains(&false) {
        model.header = deployed.header.clone();
    }
    if !(has_same_sql && macros) {
        model.reads = deployed.reads.clone();
        model.reads_itself = deployed.reads_itself;
    }
    model.follow_terms(file, deployed);
    let standing = match fingerprint::of(&model, dialect).data == fingerprint::of(file, dialect).data {
        _ if parts.is_empty() => Standing::Same,
        true => Standing::Metadata(parts),
        false => Standing::Edited(parts),
    };
    Ok((model, standing))
}

/// Whether both have as many items, and each agrees with the one in its place.
fn all<'a, T: 'a>(
    left: impl IntoIterator<Item = &'a T>,
    right: impl IntoIterator<Item = &'a T>,
    agree: impl Fn(&T, &T) -> bool,
) -> bool {
    let left = Vec::from_iter(left);
    let right = Vec::from_iter(right);
    left.len() == right.len() && left.into_iter().zip(right).all(|(left, right)| agree(left, right))
}

/// The words of a model's and its columns' descriptions.
fn descriptions(about: &About) -> Vec<Vec<&str>> {
    let texts = about.description.iter().chain(about.column_descriptions.iter().map(|(_, text)| text));
    let mut words: Vec<Vec<_>> = texts.map(|text| text.split_whitespace().collect()).collect();
    words.sort();
    words
}

pub(super) struct Comparer<'a> {
    pub(super) engine: &'a Engine,
    pub(super) dialect: &'a Dialect,
}

impl Comparer<'_> {
    fn expressions(&self, left: &[String], right: &[String]) -> bool {
        all(left, right, |left, right| is_alike(left, right, self.dialect))
    }

    fn fragments<'f, I: IntoIterator<Item = &'f Fragment>>(&self, left: I, right: I) -> bool {
        all(left, right, |left, right| is_alike(&left.text, &right.text, self.dialect))
    }

    fn pairs(&self, left: &[(String, String)], right: &[(String, String)]) -> bool {
        all(left, right, |left, right| left.0 == right.0 && is_alike(&left.1, &right.1, self.dialect))
    }

    fn kind(&self, left: &Kind, right: &Kind) -> bool {
        match (left, right) {
            (Kind::View(left), Kind::View(right)) => {
                left.materialized == right.materialized && left.managed == right.managed
            }
            (Kind::Seed(left), Kind::Seed(right)) => left.content == right.content,
            (Kind::UniqueKey(left), Kind::UniqueKey(right)) => {
                self.expressions(&left.key, &right.key)
                    && self.fragments(&left.when_matched, &right.when_matched)
                    && self.fragments(&left.merge_filter, &right.merge_filter)
            }
            (Kind::Custom(left), Kind::Custom(right)) => {
                let [ours, theirs] = [left, right].map(|custom| Vec::from_iter(custom.properties.clone()));
                left.name == right.name && self.pairs(&ours, &theirs)
            }
            (Kind::Scd2(left), Kind::Scd2(right)) => {
                let split = |scd: &Scd2| {
                    let mut rest = Scd2 { key: Vec::new(), time_type: String::new(), ..scd.clone() };
                    let compared = match &mut rest.change {
                        Scd2Change::ByColumn { columns, .. } => std::mem::take(columns),
                        Scd2Change::ByTime { .. } => Vec::new(),
                    };
                    (rest, compared, [Column::new("time", &scd.time_type)])
                };
                let ours = split(left);
                let theirs = split(right);
                ours.0 == theirs.0
                    && self.expressions(&left.key, &right.key)
                    && self.expressions(&ours.1, &theirs.1)
                    && self.columns(&ours.2, &theirs.2).unwrap_or(false)
            }
            _ => left == right,
        }
    }

    /// A type has several spellings, so the warehouse is asked about those that differ.
    pub(super) fn columns(&self, left: &[Column], right: &[Column]) -> Result<bool> {
        if !all(left, right, |left, right| self.dialect.same_column(&left.name, &right.name)) {
            return Ok(false);
        }
        let have_same_types = |left: &[Column], right| {
            all(left, right, |left, right| types::are_equal(&left.data_type, &right.data_type))
        };
        if have_same_types(left, right) {
            return Ok(true);
        }
        let describe = |columns| {
            self.engine
                .warehouse
                .with(|connection| connection.describe(&render::without_rows(columns, self.dialect.warehouse())))
        };
        match describe(left).and_then(|left| Ok((left, describe(right)?))) {
            Ok((left, right)) => {
                Ok(left.iter().map(|found| &found.data_type).eq(right.iter().map(|found| &found.data_type)))
            }
            Err(error) if error.kind() == ErrorKind::Warehouse => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn storage(&self, left: &Storage, right: &Storage) -> bool {
        self.expressions(&left.partitioned_by, &right.partitioned_by)
            && self.expressions(&left.clustered_by, &right.clustered_by)
            && self.pairs(&left.properties, &right.properties)
            && left.time_column == right.time_column
    }

    fn schedule(&self, left: &Schedule, right: &Schedule) -> bool {
        let resolved = |schedule: &Schedule| {
            let start = schedule.start.as_deref().map(|text| Timestamp::parse(text, self.engine.now).ok());
            let end = schedule.end.as_deref().map(|text| Timestamp::parse_end(text, self.engine.now).ok());
            (start, end, Schedule { start: None, end: None, ..schedule.clone() })
        };
        resolved(left) == resolved(right)
    }

    fn audits(&self, left: &[Audit], right: &[Audit]) -> bool {
        let arguments = |audit: &Audit| Vec::from_iter(audit.arguments.clone());
        all(left, right, |left, right| {
            (&left.name, left.blocking) == (&right.name, right.blocking)
                && self.fragments(&left.query, &right.query)
                && self.pairs(&arguments(left), &arguments(right))
                && self.macros(&left.macros, &right.macros)
        })
    }

    fn macros(&self, left: &Macros, right: &Macros) -> bool {
        fingerprint::of_macros(left, self.dialect) == fingerprint::of_macros(right, self.dialect)
    }

    /// Whether macros that are stored differently give the same SQL, whenever and wherever it runs.
    fn expansions(&self, left: &Model, right: &Model) -> bool {
        let expand = |model: &Model| -> Option<Vec<String>> {
            let context = macros::Context {
                this_model: Some(&model.name),
                ..macros::Context::loading(self.engine.language(), &model.macros)
            };
            let clauses = match &left.kind {
                Kind::UniqueKey(merge) => vec![&merge.when_matched, &merge.merge_filter],
                _ => Vec::new(),
            };
            let statements = [&left.statements.pre, &left.statements.post, &left.statements.on_virtual_update];
            let fragments =
                left.query.iter().chain(statements.into_iter().flatten()).chain(clauses.into_iter().flatten());
            let expansions = fragments.map(|fragment| macros::expand(fragment, &context).ok());
            expansions.map(|found| found.filter(|found| !found.varies).map(|found| found.sql)).collect()
        };
        expand(left).zip(expand(right)).is_some_and(|(left, right)| self.expressions(&left, &right))
    }
}
