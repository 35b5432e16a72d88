//! Shows how two definitions of a model differ.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Replace, myers};

use crate::base::source::Fragment;
use crate::macros::{self, Context, RuntimeStage};
use crate::model::{Kind, Macros, Model, Seed, Statements};
use crate::snapshot::Target;
use crate::{Result, Secrets, TimeRange, Timestamp};

/// How many lines are shown of the rows that a seed gains and loses.
const MOST_ROWS: usize = 40;

/// A unified diff without file headers.
pub(super) fn between(old: &Model, new: &Model) -> Option<String> {
    // What the model takes from `model_defaults` is listed only where its own text cannot explain a change.
    let with_settings = old.header.text == new.header.text;
    let definition = unified(&listing(old, with_settings), &listing(new, with_settings), 2);
    let parts: Vec<_> = definition.into_iter().chain(seed_rows(old, new)).collect();
    (!parts.is_empty()).then(|| parts.join("\n ...\n"))
}

/// The same with the macros of both expanded, for the latest interval. Where that fails it is of the text as written.
pub(super) fn rendered(old: &Model, new: &Model, target: Target<'_>, now: Timestamp) -> Option<String> {
    let config = target.naming.config;
    let secrets = Secrets::new(&config.expanded, &config.variables, |_| false);
    let is_secret = |name: &String| {
        config.variables.get(name).map(ToString::to_string).is_some_and(|value| secrets.mask(&value) != value)
    };
    let end = new.schedule.unit.floor(now);
    let range = TimeRange::new(new.schedule.unit.floor(end.plus(-1)), end);
    let expanded = |model: &Model| -> Result<Model> {
        // Within SQL, nothing could tell that some text is an earlier value of a secret.
        let mut masked = model.macros.clone();
        masked.variables.iter_mut().filter(|(name, _)| is_secret(name)).for_each(|(_, value)| *value = "***".into());
        let this_model = Some(&model.name);
        let context = Context { range, execution_time: now, this_model, ..Context::loading(target.language, &masked) };
        let expand = |stage, sql: &Fragment| -> Result<Fragment> {
            Ok(Fragment::new(sql.path.clone(), macros::expand_for(stage, sql, &context)?.sql))
        };
        let all = |stage, list: &[Fragment]| list.iter().map(|sql| expand(stage, sql)).collect::<Result<Vec<_>>>();
        let mut variables = model.macros.variables.clone();
        // Python may read any of them.
        variables.retain(|name, _| is_secret(name) || model.python.is_some());
        Ok(Model {
            query: model.query.as_ref().map(|query| expand(RuntimeStage::Evaluating, query)).transpose()?,
            statements: Statements {
                pre: all(RuntimeStage::Evaluating, &model.statements.pre)?,
                post: all(RuntimeStage::Evaluating, &model.statements.post)?,
                on_virtual_update: all(RuntimeStage::Promoting, &model.statements.on_virtual_update)?,
            },
            macros: Macros { variables, ..Macros::default() },
            ..model.clone()
        })
    };
    // A change that shows only at another time or stage must still show.
    let both = expanded(old).ok().zip(expanded(new).ok());
    both.and_then(|(old, new)| between(&old, &new)).or_else(|| between(old, new))
}

/// What has become of a seed's rows, and the rows themselves where both definitions have them.
fn seed_rows(old: &Model, new: &Model) -> Option<String> {
    let (Kind::Seed(before), Kind::Seed(after)) = (&old.kind, &new.kind) else { return None };
    if before.content == after.content {
        return None;
    }
    let count = |seed: &Seed| seed.listing.as_ref().map(|listing| listing.rows);
    let rows = |count: u64| if count == 1 { "1 row".to_owned() } else { format!("{count} rows") };
    let summary = match (count(before), count(after)) {
        (Some(was), Some(is)) if was != is => format!("has {}, and had {was}", rows(is)),
        (_, Some(is)) => format!("has {}{}", rows(is), changed_columns((old, before), (new, after))),
        (_, None) => "has other rows".to_owned(),
    };
    let mut lines = vec![format!(" -- {} {summary}", after.path)];
    let text = |model: &Model, seed: &Seed| {
        let names: Vec<_> = model.columns.iter().map(|column| column.name.as_str()).collect();
        Some((names.join(","), seed.listing.as_ref()?.text.clone()?))
    };
    if let Some(((old_header, old_rows), (new_header, new_rows))) = text(old, before).zip(text(new, after)) {
        lines.push(unified(&old_header, &new_header, 0).unwrap_or(format!(" {new_header}")));
        let edits = unified(&old_rows, &new_rows, 0).unwrap_or_default();
        let mut edits = edits.lines().filter(|line| !line.starts_with(' '));
        lines.extend(edits.by_ref().take(MOST_ROWS).map(str::to_owned));
        lines.extend(Some(edits.count()).filter(|rest| *rest > 0).map(|rest| format!(" -- and {rest} more lines")));
    }
    Some(lines.join("\n"))
}

/// The end of a sentence that names the columns whose cells differ, if that is known of any.
fn changed_columns((old, before): (&Model, &Seed), (new, after): (&Model, &Seed)) -> String {
    let earlier: HashMap<_, _> = old.columns.iter().map(|column| &column.name).zip(&before.by_column).collect();
    let columns = new.columns.iter().zip(&after.by_column);
    let changed = columns.filter(|(column, cells)| earlier.get(&column.name).is_some_and(|was| was != cells));
    let names: Vec<_> = changed.map(|(column, _)| column.name.as_str()).collect();
    if names.is_empty() { String::new() } else { format!(", with other values in {}", names.join(", ")) }
}

/// The lines that differ, each run of them with so many of the others around it.
fn unified(before: &str, after: &str, context: usize) -> Option<String> {
    let before = Vec::from_iter(before.lines());
    let after = Vec::from_iter(after.lines());
    // `TextDiff` would link every one of the crate's algorithms.
    let mut edits = Replace::new(Capture::new());
    let deadline = Instant::now() + Duration::from_millis(200);
    let Ok(()) = myers::diff_deadline_raw(&mut edits, &before, 0..before.len(), &after, 0..after.len(), Some(deadline));
    let hunks = similar::group_diff_ops(edits.into_inner().into_ops(), context).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|edit| edit.iter_changes(&before, &after));
        changes.map(|change| format!("{}{}", change.tag(), change.value())).collect::<Vec<_>>().join("\n")
    });
    Some(hunks.collect::<Vec<_>>().join("\n ...\n")).filter(|text| !text.is_empty())
}

fn listing(model: &Model, with_settings: bool) -> String {
    let statements = &model.statements;
    let macros = &model.macros;
    let fragments = std::iter::once(&model.header)
        .chain(&macros.definitions)
        .chain(&statements.pre)
        .chain(&model.query)
        .chain(&statements.post)
        .chain(&statements.on_virtual_update)
        .chain(macros.jinja.values())
        .chain(model.audits.iter().filter_map(|audit| audit.query.as_ref()));
    let mut lines: Vec<_> = fragments.map(|fragment| fragment.text.trim().to_owned()).collect();
    let signals = model.signals.iter().map(|signal| &signal.code);
    let of_audits = model.audits.iter().flat_map(|audit| audit.macros.python.values());
    let python = model.code().chain(signals).chain(of_audits).flat_map(|code| code.sources());
    lines.extend(python.flat_map(str::lines).filter(|line| !line.trim().is_empty()).map(str::to_owned));
    lines.extend(macros.variables.iter().map(|(name, value)| format!("-- @{name} is {value}")));
    if with_settings {
        lines.extend(settings(model));
    }
    lines.join("\n") + "\n"
}

fn settings(model: &Model) -> impl Iterator<Item = String> {
    let schedule = &model.schedule;
    let audits = model.audits.iter().map(|audit| audit.name.as_str());
    let columns = model.columns.iter().map(|column| format!("{} {}", column.name, column.data_type));
    let settings = [
        ("kind", Some(model.kind.name().to_owned())),
        ("cron", Some(schedule.cron.clone())),
        ("start", schedule.start.clone()),
        ("owner", model.about.owner.clone()),
        ("description", model.about.description.clone()),
        ("audits", Some(audits.collect::<Vec<_>>().join(", "))),
        ("columns", Some(columns.collect::<Vec<_>>().join(", "))),
    ];
    settings
        .into_iter()
        .filter_map(|(name, value)| Some(format!("-- {name}: {}", value.filter(|text| !text.is_empty())?)))
}
