//! Writes the state to a file.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::file::{Item, Writer};
use super::{StateFile, check_settled, evidence};
use crate::commands::Commands;
use crate::snapshot::{self, PROD};
use crate::state::transfer::RUNS;
use crate::state::{Collection, Document, Found, State};
use crate::{Error, ErrorKind, Event, Observer, Result};

/// The options of `sqlweir state export`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StateExportOptions {
    /// Leave out every environment but these and prod. If there are none, all are exported.
    pub environments: Vec<String>,
}

impl Commands {
    pub(crate) fn export_state(
        &self,
        path: &Path,
        options: &StateExportOptions,
        observer: &dyn Observer,
    ) -> Result<StateFile> {
        let engine = &self.engine;
        let store = &engine.store;
        if engine.locks("state export").are_needed() {
            store.sessions.allow_writes();
        }
        if store.find()? == Found::Nothing {
            return Err(Error::usage("there is no state to export")
                .with_hint("export before you change `state_connection` or `state_schema`, and import afterwards"));
        }
        let mut writer = Writer::create(path, &engine.names().dialect.name, engine.now)?;
        let lease = self.lock_everything("state export", observer)?;
        let (mut state, damage) = store.load_readable()?;
        Error::check(damage)?;
        check_settled(&state)?;
        narrow(&mut state, &options.environments)?;

        let tables: HashSet<_> = state.tables.keys().map(ToString::to_string).collect();
        let is_wanted = |document: &Document| match document.collection {
            Collection::Tables => tables.contains(&document.name),
            of => {
                options.environments.is_empty() || !of.is_by_environment() || state.headers.contains_key(&document.name)
            }
        };
        for of in Collection::portable() {
            store.each_document(
                of,
                |found| if is_wanted(&found) { writer.add(Item::Document(found)) } else { Ok(()) },
            )?;
        }
        for of in RUNS {
            store.each_row(of, |cells| writer.add(Item::Row(of, cells)))?;
        }
        match evidence::gather(engine, state.tables.values(), state.publications.values().flatten()) {
            Ok(evidence) => evidence.into_iter().try_for_each(|(name, seen)| writer.add(Item::Evidence(name, seen)))?,
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => observer.notify(&Event::Warning(
                error
                    .context("the export has no evidence of what the warehouse holds")
                    .with_hint("the state in it is whole, but an import may need `--changed-tables`"),
            )),
        }
        lease.verify()?;
        writer.finish().map(|()| StateFile::of(&state, engine.now))
    }
}

/// Leaves out the other environments, and the tables that only they use. Every environment reads prod's.
fn narrow(state: &mut State, wanted: &[String]) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    state.environments.retain(|name, _| state.headers.get(name).is_some_and(|header| !header.removed));
    let mut names = BTreeSet::from([PROD.to_owned()]);
    for name in wanted {
        names.insert(state.environment(&snapshot::environment_name(name)?)?.name.clone());
    }
    let versions = |are_kept: bool| -> HashSet<_> {
        let environments = state.environments.values().filter(|found| names.contains(&found.name) == are_kept);
        environments.flat_map(|found| &found.snapshots).map(|snapshot| snapshot.version).collect()
    };
    let left_out = &versions(false) - &versions(true);
    state.tables.retain(|id, table| {
        !left_out.contains(id) && table.preview.as_ref().is_none_or(|preview| names.contains(&preview.environment))
    });
    state.headers.retain(|name, _| names.contains(name));
    state.publications.retain(|name, _| names.contains(name));
    Ok(())
}
