//! The hashes of a model's definition.
//!
//! They name physical tables, so they must never change for a model that a release could load: a new property is
//! hashed only where it is set, and nothing hashes a library's rendering of a value.

use std::sync::Arc;

use serde_json::Value;

use super::tokens;
use crate::adapter::{Column, Dialect, Storage};
use crate::base::digest::{Digest, Hasher};
use crate::base::source::Fragment;
use crate::model::{Audit, Code, GrantLayer, Kind, LateProperties, Macros, Model, OnChange, Scd2, Scd2Change};
use crate::sql::lexer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    /// What decides the model's data.
    pub(crate) data: Digest,
    /// That and its metadata.
    pub(crate) definition: Digest,
}

pub(crate) fn of(model: &Model, dialect: &Dialect) -> Fingerprint {
    let model = &*model.as_written();
    let hashes = Hashes::of(&model.macros, dialect);
    let hasher = Hasher::new("data").text(&model.name.to_string()).digest(frame(model, dialect));
    let hasher = hashes.macros(hashes.fragments(hasher, "query", &model.query), &model.macros);
    let hasher = hasher.texts("python", model.python.iter().map(|code| &code.digest));
    let hasher = hasher.each("column", &model.columns, |hasher, column| hashes.column(hasher, column));
    let data = hashes.storage(hasher, &model.storage).finish();
    Fingerprint { data, definition: hashes.metadata(Hasher::new("definition").digest(data), model).finish() }
}

/// What decides a model's data apart from its query, its macros, its declared columns and how it is stored.
pub(crate) fn frame(model: &Model, dialect: &Dialect) -> Digest {
    let model = &*model.as_written();
    let hashes = Hashes::of(&model.macros, dialect);
    let hasher = hashes.kind(Hasher::new("frame"), model).texts("stamp", &model.stamp);
    let hasher = hasher.texts("dialect", &model.macros.dialect).texts("gateway", &model.macros.gateway);
    let decides_data = |statement: &&Fragment| !is_metadata_only(statement, &model.macros, dialect);
    let hasher = hashes.fragments(hasher, "pre", model.statements.pre.iter().filter(decides_data));
    let hasher = hashes.fragments(hasher, "post", model.statements.post.iter().filter(decides_data));
    // A macro can read the name of a table from a file, so the same code may come to read another one.
    let has_macros = model.macros.python.values().any(|code| !code.metadata_only);
    let hasher = hasher.texts("macro reads", model.reads.iter().filter(|_| has_macros).map(ToString::to_string));
    hasher.texts("unit", model.kind.is_incremental().then(|| model.schedule.unit.name())).finish()
}

/// Whether a statement is nothing but a call of a macro that is declared `metadata_only`.
fn is_metadata_only(statement: &Fragment, macros: &Macros, dialect: &Dialect) -> bool {
    if macros.python.is_empty() {
        return false;
    }
    let tokens = lexer::tokenize(&statement.text, dialect);
    let name = tokens.first().and_then(|first| first.text.strip_prefix('@')).unwrap_or_default().to_lowercase();
    macros.python.get(&name).is_some_and(|code| code.metadata_only)
        && lexer::closing(&tokens, 1) == Some(tokens.len() - 1)
}

/// What decides which rows an audit rejects, and whether that matters.
pub(crate) fn of_audit(audit: &Audit, dialect: &Dialect) -> Digest {
    let hashes = Hashes::of(&audit.macros, dialect);
    let hasher = Hasher::new("audit").text(&audit.name).flag("blocking", audit.blocking);
    let hasher = hasher.texts("dialect", &audit.macros.dialect);
    let hasher = hashes.named_sql(hashes.fragments(hasher, "query", &audit.query), "argument", &audit.arguments);
    python(hashes.macros(hasher, &audit.macros), &audit.macros, |code| code.metadata_only).finish()
}

pub(crate) fn of_macros(macros: &Macros, dialect: &Dialect) -> Digest {
    Hashes::of(macros, dialect).macros(Hasher::new("macros").texts("dialect", &macros.dialect), macros).finish()
}

pub(crate) fn of_sql(sql: &str, dialect: &Dialect) -> Digest {
    tokens::hash(Hasher::new("sql"), sql, dialect).finish()
}

struct Hashes<'a> {
    dialect: &'a Dialect,
}

impl<'a> Hashes<'a> {
    fn of(macros: &Macros, warehouse: &'a Dialect) -> Self {
        Self { dialect: warehouse.source(macros.dialect.as_deref()) }
    }

    fn sql<'s>(&self, hasher: Hasher, label: &str, texts: impl IntoIterator<Item = &'s String>) -> Hasher {
        hasher.each(label, texts, |hasher, sql| tokens::hash(hasher, sql, self.dialect))
    }

    fn fragments<'f>(&self, hasher: Hasher, label: &str, fragments: impl IntoIterator<Item = &'f Fragment>) -> Hasher {
        self.sql(hasher, label, fragments.into_iter().map(|fragment| &fragment.text))
    }

    fn named_sql<'s>(
        &self,
        hasher: Hasher,
        label: &str,
        pairs: impl IntoIterator<Item = (&'s String, &'s String)>,
    ) -> Hasher {
        hasher.each(label, pairs, |hasher, (name, sql)| tokens::hash(hasher.text(name), sql, self.dialect))
    }

    fn properties(&self, hasher: Hasher, label: &str, properties: &[(String, String)]) -> Hasher {
        let mut sorted: Vec<_> = properties.iter().map(|(name, value)| (name, value)).collect();
        sorted.sort();
        self.named_sql(hasher, label, sorted)
    }

    fn column(&self, hasher: Hasher, column: &Column) -> Hasher {
        tokens::hash(hasher.text(&column.name), &column.data_type.to_ascii_uppercase(), self.dialect)
    }

    fn storage(&self, hasher: Hasher, storage: &Storage) -> Hasher {
        let hasher = self.sql(hasher, "partitioned_by", &storage.partitioned_by);
        self.properties(self.sql(hasher, "clustered_by", &storage.clustered_by), "physical", &storage.properties)
    }

    fn macros(&self, hasher: Hasher, macros: &Macros) -> Hasher {
        let hasher = hasher.each("variable", &macros.variables, |hasher, (name, value)| json(hasher.text(name), value));
        let hasher = self.fragments(self.named_sql(hasher, "blueprint", &macros.blueprint), "def", &macros.definitions);
        let hasher = hasher.texts("jinja", macros.jinja.values().map(|fragment| &fragment.text));
        python(hasher, macros, |code| !code.metadata_only)
    }

    fn kind(&self, hasher: Hasher, model: &Model) -> Hasher {
        let hasher = hasher.text(model.kind.name());
        match &model.kind {
            Kind::Full | Kind::Embedded | Kind::External | Kind::Audit => hasher,
            Kind::View(options) => hasher.flag("materialized", options.materialized),
            Kind::Seed(seed) => hasher.text(&seed.content),
            Kind::TimeRange(column) => hasher.text(&column.name).text(&column.format),
            Kind::UniqueKey(unique) => {
                let hasher = self.fragments(self.sql(hasher, "key", &unique.key), "matched", &unique.when_matched);
                self.fragments(hasher, "filter", &unique.merge_filter)
            }
            Kind::Partition => self.sql(hasher, "key", &model.storage.partitioned_by),
            Kind::Unmanaged { insert_overwrite: false } => hasher,
            Kind::Unmanaged { .. } => self.sql(hasher.text("overwrite"), "key", &model.storage.partitioned_by),
            Kind::Scd2(scd) => self.scd2(hasher, scd),
            Kind::Custom(custom) => self.named_sql(hasher.text(&custom.code.digest), "property", &custom.properties),
        }
    }

    fn scd2(&self, hasher: Hasher, scd: &Scd2) -> Hasher {
        let hasher = self.sql(hasher, "key", &scd.key).text(&scd.valid_from).text(&scd.valid_to);
        let hasher = hasher.text(&scd.time_type.to_ascii_uppercase()).flag("hard_deletes", scd.invalidate_hard_deletes);
        match &scd.change {
            Scd2Change::ByTime { updated_at, updated_at_as_valid_from } => {
                hasher.text(updated_at).flag("as_valid_from", *updated_at_as_valid_from)
            }
            Scd2Change::ByColumn { columns, execution_time_as_valid_from, updated_at } => self
                .sql(hasher, "compared", columns)
                .texts("updated_at", updated_at)
                .flag("as_valid_from", *execution_time_as_valid_from),
        }
    }

    fn metadata(&self, hasher: Hasher, model: &Model) -> Hasher {
        let schedule = &model.schedule;
        let policy = &model.policy;
        let about = &model.about;
        let count = |hasher: Hasher, count: u32| hasher.number(count.into());
        let setting = |hasher: Hasher, set: bool| hasher.number(set.into());
        let view = match &model.kind {
            Kind::View(options) => options.clone(),
            _ => Default::default(),
        };
        let hasher = hasher
            .texts("reads", model.reads.iter().map(ToString::to_string))
            .text(&schedule.cron)
            .text(schedule.unit.name())
            .texts("cron_tz", &schedule.cron_tz)
            .texts("start", &schedule.start)
            .texts("end", &schedule.end)
            .flag("allow_partials", schedule.allow_partials)
            .number(schedule.lookback.into())
            .each("batch_size", schedule.batch_size, count)
            .texts("auto_restatement_cron", &schedule.auto_restatement_cron)
            .each("auto_restatement_intervals", schedule.auto_restatement_intervals, count)
            .flag("forward_only", policy.forward_only)
            .flag("disable_restatement", policy.disable_restatement)
            .text(on_change(policy.on_destructive_change))
            .text(on_change(policy.on_additive_change))
            .each("recreate", view.recreate_view_on_evaluation, setting)
            .each("recreate_materialized", view.recreate_materialized_view_on_evaluation, setting)
            .each("audit", &model.audits, |hasher, audit| hasher.digest(of_audit(audit, self.dialect)))
            .each("grant", &model.grants.privileges, |hasher, (privilege, to)| hasher.text(privilege).texts("to", to))
            .flag("physical_grants", model.grants.layer != GrantLayer::Virtual)
            .flag("no_virtual_grants", model.grants.layer == GrantLayer::Physical)
            .texts("owner", &about.owner)
            .texts("description", &about.description)
            .each("described", &about.column_descriptions, |hasher, (column, text)| hasher.text(column).text(text))
            .texts("tag", &about.tags)
            .texts("project", &about.project)
            .each("freshness", &about.freshness, |hasher, rule| hasher.text(&rule.column).text(&rule.max_age))
            .texts("change_marker", &about.change_marker)
            .each("skip_unchanged", model.savings.skip_unchanged, setting)
            .each("follow_late_data", model.savings.follow_late_data, setting)
            .each("grain", &about.grains, |hasher, grain| self.sql(hasher, "part", grain));
        let hasher = self.sql(hasher, "reference", &about.references);
        let hasher = self.fragments(hasher, "on_virtual_update", &model.statements.on_virtual_update);
        let hasher = self.properties(hasher, "virtual", &model.virtual_properties);
        let hasher = self.properties(hasher, "session", &model.session_properties);
        let hasher = hasher.texts("physical schema", &model.physical_schema);
        self.python_metadata(self.late_properties(hasher, &model.late_properties), model)
    }

    fn late_properties(&self, hasher: Hasher, late: &LateProperties) -> Hasher {
        let hasher = self.fragments(hasher, "late physical", &late.physical);
        let hasher = self.fragments(hasher, "late virtual", &late.published);
        self.macros(self.fragments(hasher, "late session", &late.session), &late.macros)
    }

    fn python_metadata(&self, hasher: Hasher, model: &Model) -> Hasher {
        let hasher = hasher.each("signal", &model.signals, |hasher, signal| {
            let hasher =
                self.named_sql(hasher.text(&signal.name).text(&signal.code.digest), "argument", &signal.arguments);
            self.macros(hasher, &signal.macros)
        });
        let is_left_out = |statement: &&Fragment| is_metadata_only(statement, &model.macros, self.dialect);
        let hasher = self.fragments(hasher, "metadata pre", model.statements.pre.iter().filter(is_left_out));
        let hasher = self.fragments(hasher, "metadata post", model.statements.post.iter().filter(is_left_out));
        python(hasher, &model.macros, |code| code.metadata_only)
    }
}

fn python(hasher: Hasher, macros: &Macros, is_hashed: impl Fn(&Arc<Code>) -> bool) -> Hasher {
    let hashed = macros.python.iter().filter(|(_, code)| is_hashed(code));
    hasher.each("macro", hashed, |hasher, (name, code)| hasher.text(name).text(&code.digest))
}

fn on_change(setting: OnChange) -> &'static str {
    match setting {
        OnChange::Allow => "allow",
        OnChange::Warn => "warn",
        OnChange::Error => "error",
        OnChange::Ignore => "ignore",
    }
}

fn json(hasher: Hasher, value: &Value) -> Hasher {
    match value {
        Value::Null => hasher.text("null"),
        Value::Bool(value) => hasher.text("bool").number((*value).into()),
        Value::String(text) => hasher.text("string").text(text),
        Value::Number(number) => match number.as_i128() {
            Some(whole) => hasher.text("integer").text(&whole.to_string()),
            None => hasher.text("float").number(number.as_f64().unwrap_or_default().to_bits()),
        },
        Value::Array(items) => hasher.text("list").each("item", items, json).text("end"),
        Value::Object(entries) => {
            hasher.text("map").each("entry", entries, |hasher, (key, value)| json(hasher.text(key), value)).text("end")
        }
    }
}
