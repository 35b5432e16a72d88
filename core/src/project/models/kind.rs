//! Reads `kind` and its options.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::context::ReadContext;
use super::properties::{Owner, Properties};
use super::value::PropertyValue;
use crate::adapter::TimeFormat;
use crate::base::source::Fragment;
use crate::model::{
    Kind, Materialization, OnChange, Policy, Scd2, Scd2Change, Seed, TimeColumn, UniqueKey, ViewOptions,
};
use crate::project::python;
use crate::sql::{self, lexer};
use crate::{Error, Location, Result, Timestamp};

const VIEW: &[&str] = &["materialized", "recreate_view_on_evaluation", "recreate_materialized_view_on_evaluation"];
const SEED: &[&str] = &["path", "csv_settings", "batch_size"];
const INCREMENTAL: &[&str] =
    &["forward_only", "disable_restatement", "on_destructive_change", "on_additive_change", "auto_restatement_cron"];
const BATCHED: &[&str] = &["batch_size", "batch_concurrency", "lookback"];
const TIME_RANGE: &[&str] = &["time_column", "auto_restatement_intervals", "partition_by_time_column"];
const UNIQUE_KEY: &[&str] = &["unique_key", "when_matched", "merge_filter"];
const SCD: &[&str] = &[
    "unique_key",
    "valid_from_name",
    "valid_to_name",
    "updated_at_name",
    "invalidate_hard_deletes",
    "time_data_type",
    "batch_size",
];
const CUSTOM: &[&str] = &["materialization", "materialization_properties"];

/// Every option of any kind.
pub(crate) const OPTIONS: &[&[&str]] = &[VIEW, SEED, INCREMENTAL, BATCHED, TIME_RANGE, UNIQUE_KEY, SCD, CUSTOM];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Name {
    View,
    Managed,
    Full,
    Seed,
    TimeRange,
    UniqueKey,
    Partition,
    Unmanaged,
    ScdByTime,
    ScdByColumn,
    Custom,
    Embedded,
    External,
}

pub(super) const NAMES: [(&str, Name); 14] = [
    ("VIEW", Name::View),
    ("MANAGED", Name::Managed),
    ("FULL", Name::Full),
    ("SEED", Name::Seed),
    ("INCREMENTAL_BY_TIME_RANGE", Name::TimeRange),
    ("INCREMENTAL_BY_UNIQUE_KEY", Name::UniqueKey),
    ("INCREMENTAL_BY_PARTITION", Name::Partition),
    ("INCREMENTAL_UNMANAGED", Name::Unmanaged),
    ("SCD_TYPE_2", Name::ScdByTime),
    ("SCD_TYPE_2_BY_TIME", Name::ScdByTime),
    ("SCD_TYPE_2_BY_COLUMN", Name::ScdByColumn),
    ("CUSTOM", Name::Custom),
    ("EMBEDDED", Name::Embedded),
    ("EXTERNAL", Name::External),
];

impl Name {
    pub(super) fn options(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::View => &[VIEW],
            Self::Managed => &[&["disable_restatement"]],
            Self::Seed => &[SEED],
            Self::TimeRange => &[TIME_RANGE, BATCHED, INCREMENTAL],
            Self::UniqueKey => &[UNIQUE_KEY, BATCHED, INCREMENTAL],
            Self::Partition => &[INCREMENTAL],
            Self::Unmanaged => &[&["insert_overwrite"], INCREMENTAL],
            Self::ScdByTime => &[SCD, &["updated_at_as_valid_from"], INCREMENTAL],
            Self::ScdByColumn => &[SCD, &["columns", "execution_time_as_valid_from"], INCREMENTAL],
            Self::Custom => &[CUSTOM, BATCHED, INCREMENTAL],
            Self::Full | Self::Embedded | Self::External => &[],
        }
    }
}

/// A kind, with the options that other parts of a model take their values from.
pub(super) struct Declared<'a> {
    pub(super) kind: Kind,
    pub(super) options: Properties<'a>,
}

impl Declared<'_> {
    pub(super) fn plain(kind: Kind) -> Self {
        Self { kind, options: Properties::default() }
    }

    pub(super) fn policy(&self, scope: &ReadContext<'_>) -> Policy {
        const ACTIONS: [(&str, OnChange); 4] = [
            ("allow", OnChange::Allow),
            ("warn", OnChange::Warn),
            ("error", OnChange::Error),
            ("ignore", OnChange::Ignore),
        ];
        if !self.kind.is_incremental() {
            return Policy::default();
        }
        let options = &self.options;
        let action = |name| options.read(name, scope, |value| value.choice("action", &ACTIONS));
        let keeps_history = matches!(self.kind, Kind::Unmanaged { .. } | Kind::Scd2(_));
        let by_partition = self.kind == Kind::Partition;
        let forward_only = options.read("forward_only", scope, |value| match value.flag()? {
            false if by_partition => {
                Err(value.error("INCREMENTAL_BY_PARTITION is always forward-only").with_hint("remove this option"))
            }
            flag => Ok(flag),
        });
        Policy {
            forward_only: forward_only.unwrap_or(keeps_history || by_partition),
            disable_restatement: options.flag("disable_restatement", scope).unwrap_or(keeps_history),
            on_destructive_change: action("on_destructive_change").unwrap_or(OnChange::Error),
            on_additive_change: action("on_additive_change").unwrap_or(OnChange::Allow),
        }
    }
}

/// The kind that a model's properties declare. It is `None` if the kind's name is at fault.
pub(super) fn read<'a>(model: &Properties<'_>, header: &Fragment, scope: &ReadContext<'a>) -> Option<Declared<'a>> {
    let view = || Declared::plain(Kind::View(ViewOptions::default()));
    let Some(property) = model.get("kind") else { return (!model.is_misspelt("kind")).then(view) };
    let read =
        |value: PropertyValue<'_>| if value.is_null() { Some(view()) } else { declared(value.bare(), header, scope) };
    property.value.read(scope.dialect(), |value| {
        if value.starts_with_macro() { scope.expanded(value, read).flatten() } else { read(value) }
    })
}

fn declared<'a>(value: PropertyValue<'_>, header: &Fragment, scope: &ReadContext<'a>) -> Option<Declared<'a>> {
    let call = value.call().ok_or_else(|| value.expected("a kind", "`FULL` or `SEED (path 'cities.csv')`"));
    let (word, list) = scope.check(call)?;
    let spelling = scope.check(word.text())?.to_uppercase();
    if spelling == "DBT_CUSTOM" {
        let error = Error::unsupported(format!("{spelling} models are not supported")).at(word.location());
        scope.fail(error.with_hint("use another kind, such as FULL or VIEW (materialized true)"));
        return None;
    }
    let name = scope.check(word.choice("kind", &NAMES).map_err(|error| match word.sql().to_lowercase().as_str() {
        "table" => error.with_hint("`FULL` makes a table that each run computes whole"),
        _ => error,
    }))?;
    let owner = Owner {
        noun: &format!("the kind {spelling}"),
        accepts: name.options(),
        misplaced: (super::definition::PROPERTIES, "move it out of the kind's brackets"),
    };
    let options = Properties::parse(list.bare(), owner, scope).with_defaults(&scope.shared.defaults.kind_options);
    let reader = Reader { options: &options, scope, spelling: &spelling, word };
    let flag = |name| options.flag(name, scope);
    let kind = match name {
        Name::View => Kind::View(ViewOptions {
            materialized: flag("materialized").unwrap_or(false),
            managed: false,
            recreate_view_on_evaluation: flag("recreate_view_on_evaluation"),
            recreate_materialized_view_on_evaluation: flag("recreate_materialized_view_on_evaluation"),
        }),
        Name::Managed => Kind::View(ViewOptions { managed: true, ..ViewOptions::default() }),
        Name::Full => Kind::Full,
        Name::Seed => Kind::Seed(reader.seed(header)),
        Name::TimeRange => Kind::TimeRange(reader.time_column()),
        Name::UniqueKey => Kind::UniqueKey(UniqueKey {
            key: reader.key(),
            when_matched: reader.when_matched(),
            merge_filter: options.own("merge_filter").map(|property| property.value.sql.clone()),
        }),
        Name::Partition => Kind::Partition,
        Name::Unmanaged => Kind::Unmanaged { insert_overwrite: flag("insert_overwrite").unwrap_or(false) },
        Name::ScdByTime | Name::ScdByColumn => Kind::Scd2(reader.dimension(name)),
        Name::Custom => Kind::Custom(reader.materialization()?),
        Name::Embedded => Kind::Embedded,
        Name::External => Kind::External,
    };
    Some(Declared { kind, options })
}

/// A required option that is at fault reads as empty, so that the rest of the model can still be checked.
struct Reader<'r> {
    options: &'r Properties<'r>,
    scope: &'r ReadContext<'r>,
    spelling: &'r str,
    word: PropertyValue<'r>,
}

impl Reader<'_> {
    fn require<T>(&self, name: &str, example: &str, read: impl FnOnce(PropertyValue<'_>) -> Result<T>) -> Option<T> {
        let kind = self.spelling;
        let missing = || {
            let error = self.word.error(format!("the kind {kind} needs `{name}`"));
            error.with_hint(format!("write it like `kind {kind} ({name} {example})`"))
        };
        self.options.require(name, self.scope, missing, read)
    }

    fn key(&self) -> Vec<String> {
        self.require("unique_key", "id", |value| value.expressions()).unwrap_or_default()
    }

    fn materialization(&self) -> Option<Materialization> {
        let known = &self.scope.shared.library.materializations;
        let name = self.require("materialization", "'my_strategy'", |value| value.text())?.to_lowercase();
        let found = match known.get(&name) {
            Some(code) => Ok(Some(code.clone())),
            None => python::installed_materialization(&name, self.scope.shared.language),
        };
        let Ok(Some(code)) = found else {
            let cause = found.err().map(|error| format!(": {}", error.message())).unwrap_or_default();
            let error = self.word.error(format!("unknown materialization `{name}`{cause}"));
            let hint = "define it in `materializations/*.py`, or install the package that has it";
            let error = error.with_hint(hint).suggest(&name, known.keys());
            self.scope.fail_to_expand(&name, error);
            return None;
        };
        let properties = self.options.read("materialization_properties", self.scope, |value| {
            value.pairs()?.into_iter().map(|(key, value)| Ok((key.text()?, value.sql().to_owned()))).collect()
        });
        Some(Materialization { name, code, properties: properties.unwrap_or_default() })
    }

    fn when_matched(&self) -> Option<Fragment> {
        self.options.own("when_matched")?.value.read(self.scope.dialect(), |value| {
            let clauses = value.bare();
            if clauses.starts_with_macro() || clauses.tokens.first().is_some_and(|first| first.is("WHEN")) {
                return Some(clauses.to_source().sql);
            }
            let example = "`(WHEN MATCHED THEN UPDATE SET target.total = source.total)`";
            self.scope.check(Err(value.expected("WHEN MATCHED clauses", example)))
        })
    }

    fn time_column(&self) -> TimeColumn {
        let read = |value: PropertyValue<'_>| match value.items().as_slice() {
            [column] => Ok((column.column()?, None)),
            [column, format] => Ok((column.column()?, Some(time_format(*format, self.scope)?))),
            _ => Err(value.expected("a column, or a column and a format", "`(day, '%Y-%m-%d')`")),
        };
        let (name, format) = self.require("time_column", "order_date", read).unwrap_or_default();
        TimeColumn { name, format: format.unwrap_or_else(|| self.scope.shared.config.time_column_format.clone()) }
    }

    fn dimension(&self, name: Name) -> Scd2 {
        let options = self.options;
        let scope = self.scope;
        let dialect = self.scope.dialect();
        let column = |name| options.read(name, scope, |value| value.column());
        let flag = |name| options.flag(name, scope).unwrap_or(false);
        let change = if name == Name::ScdByTime {
            Scd2Change::ByTime {
                updated_at: column("updated_at_name").unwrap_or_else(|| dialect.fold_unquoted("updated_at")),
                updated_at_as_valid_from: flag("updated_at_as_valid_from"),
            }
        } else {
            let read = |value: PropertyValue<'_>| match value.bare().sql() {
                "*" | "'*'" => Ok(Vec::new()),
                _ => value.expressions(),
            };
            Scd2Change::ByColumn {
                columns: self.require("columns", "(name, price)", read).unwrap_or_default(),
                execution_time_as_valid_from: flag("execution_time_as_valid_from"),
                updated_at: column("updated_at_name"),
            }
        };
        let time_type = options.read("time_data_type", scope, |value| {
            Ok(sql::rewrite_type(&value.text().unwrap_or_else(|_| value.sql().to_owned()), dialect))
        });
        Scd2 {
            key: self.key(),
            valid_from: column("valid_from_name").unwrap_or_else(|| dialect.fold_unquoted("valid_from")),
            valid_to: column("valid_to_name").unwrap_or_else(|| dialect.fold_unquoted("valid_to")),
            time_type: time_type.unwrap_or_else(|| dialect.types.timestamp.clone()),
            invalidate_hard_deletes: flag("invalidate_hard_deletes"),
            change,
        }
    }

    /// The seed without its content, which needs the declared columns.
    fn seed(&self, header: &Fragment) -> Seed {
        let root = &self.scope.shared.config.root;
        let path = self.require("path", "'../seeds/cities.csv'", |value| {
            seed_path(&value.text()?, &header.path, root, &value.location())
        });
        let settings = self.options.read("csv_settings", self.scope, |value| {
            value
                .arguments()?
                .into_iter()
                .map(|(name, value)| Ok((name, setting(value, 0)?)))
                .collect::<Result<BTreeMap<_, _>>>()
        });
        Seed { path: path.unwrap_or_default(), settings: settings.unwrap_or_default(), ..Seed::default() }
    }
}

/// A seed's file relative to the project, from a path that is relative to the model's file or starts with `$root`.
fn seed_path(written: &str, model: &str, root: &Path, place: &Location) -> Result<String> {
    let written = written.replace('\\', "/");
    let joined = match written.strip_prefix("$root/") {
        Some(rest) => PathBuf::from(rest),
        None => Path::new(model).with_file_name("").join(&written),
    };
    let mut path = PathBuf::new();
    for part in joined.strip_prefix(root).unwrap_or(&joined).components() {
        match part {
            Component::CurDir => {}
            // The parent of a linked folder is not the folder that holds the link.
            Component::ParentDir if path.file_name().is_some() && !root.join(&path).is_symlink() => drop(path.pop()),
            _ => path.push(part),
        }
    }
    let shown = path.to_string_lossy().replace('\\', "/");
    if root.join(&path).is_file() {
        return Ok(shown);
    }
    if root.join(&path).exists() {
        return Err(Error::project(format!("the seed `{shown}` is not a file")).at(place.clone()));
    }
    let siblings = root.join(&path).with_file_name("").read_dir().into_iter().flatten().flatten();
    Err(Error::project(format!("the seed file `{shown}` does not exist"))
        .with_hint("the path is relative to the model's file, or to the project if it starts with `$root/`")
        .suggest(
            &path.file_name().unwrap_or_default().to_string_lossy(),
            siblings.filter_map(|file| file.file_name().into_string().ok()),
        )
        .at(place.clone()))
}

/// One of `csv_settings`: a constant, a list of them, or such lists by column.
fn setting(value: PropertyValue<'_>, depth: usize) -> Result<serde_json::Value> {
    if value.inside().is_some() && depth < 2 {
        return match value.pairs() {
            Ok(pairs) if !pairs.is_empty() => {
                pairs.into_iter().map(|(key, value)| Ok((key.text()?, setting(value, depth + 1)?))).collect()
            }
            _ => value.list(|item| setting(item, depth + 1)).map(serde_json::Value::Array),
        };
    }
    match value.tokens {
        [token] if token.kind == lexer::Kind::String => value.text().map(Into::into),
        _ if value.is_null() => Ok(serde_json::Value::Null),
        _ => match serde_json::from_str::<serde_json::Value>(&value.sql().to_lowercase()) {
            Ok(constant) if constant.is_number() || constant.is_boolean() => Ok(constant),
            _ => value.text().map(Into::into),
        },
    }
}

/// A time column's format in `strftime` codes.
fn time_format(value: PropertyValue<'_>, scope: &ReadContext<'_>) -> Result<String> {
    let written = value.text()?;
    let meant = from_to_char(&written);
    if value.dialect.time_format == TimeFormat::Strftime && !written.contains('%') && meant.contains('%') {
        let warning = value.error(format!(
            "`{written}` has no codes in this dialect, so a time column of text matches no row and its table stays empty"
        ));
        scope.warn(warning.with_hint(format!("write '{meant}'")));
        return Ok(written);
    }
    let format = if written.contains('%') { written } else { meant };
    let example = if value.dialect.time_format == TimeFormat::ToChar { "`'YYYY-MM-DD'`" } else { "`'%Y-%m-%d'`" };
    let is_valid = format.contains('%') && Timestamp::EPOCH.format(&format).is_some();
    if is_valid { Ok(format) } else { Err(value.expected("a date format", example)) }
}

fn from_to_char(format: &str) -> String {
    // A code comes before those that it starts with.
    #[rustfmt::skip]
    const CODES: [(&str, &str); 25] = [
        ("YYYY", "%Y"), ("YY", "%y"), ("MMMM", "%B"), ("MONTH", "%B"), ("MON", "%b"), ("MM", "%m"), ("DDD", "%j"),
        ("DD", "%d"), ("DY", "%a"), ("HH24", "%H"), ("HH12", "%I"), ("HH", "%I"), ("MI", "%M"), ("SS", "%S"),
        ("US", "%f"), ("MS", "%3f"), ("FF3", "%3f"), ("FF6", "%f"), ("FF9", "%9f"), ("FF", "%f"), ("AM", "%p"),
        ("PM", "%p"), ("FMDD", "%-d"), ("FMMM", "%-m"), ("TZH:TZM", "%:z"),
    ];
    let mut converted = String::new();
    for (index, mut rest) in format.split('"').enumerate() {
        while let Some(character) = rest.chars().next() {
            let starts = |code: &str| rest.get(..code.len()).is_some_and(|start| start.eq_ignore_ascii_case(code));
            let is_quoted = index % 2 == 1;
            let (length, text) = match CODES.iter().find(|(code, _)| !is_quoted && starts(code)) {
                Some((code, text)) => (code.len(), *text),
                None => (character.len_utf8(), &rest[..character.len_utf8()]),
            };
            converted.push_str(text);
            rest = &rest[length..];
        }
    }
    converted
}
