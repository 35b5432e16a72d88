//! Notices what other programs have changed, by the times and sizes of files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use super::{DiskChange, Editor, Shown};
use crate::commands::unit_test::suite;
use crate::model::Kind;
use crate::project::config;
use crate::project::live::{self, Buffers, Content};

/// What a change to a file calls for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Model,
    /// Audits, macros, external models and seeds, which any model may depend on.
    Shared,
    Test,
    Note,
    /// The configuration and Python, which a workspace reads only once.
    Setting,
}

type Stamp = Option<(SystemTime, u64)>;
pub(super) type Stamps = BTreeMap<PathBuf, (Role, Stamp)>;

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

impl Editor<'_> {
    pub(super) fn look(&self) -> Stamps {
        let config = self.config();
        let role = |content| match content {
            Content::SqlModel => Role::Model,
            Content::PythonModels | Content::PythonLibrary => Role::Setting,
            _ => Role::Shared,
        };
        let listed = live::list(config, &Buffers::default()).into_iter().map(|(path, content)| (path, role(content)));
        let settings = config::files(&config.root).chain(live::lint_rules(config)).map(|path| (path, Role::Setting));
        let tests = suite::discover(config).unwrap_or_default().into_iter().map(|path| (self.full(&path), Role::Test));
        let others = self.seeds().map(|path| (path, Role::Shared)).chain([(self.commands.note_path(), Role::Note)]);
        let stamped = |(path, role): (PathBuf, Role)| {
            let stamp = stamp(&path);
            (path, (role, stamp))
        };
        listed.chain(settings).chain(tests).chain(others).map(stamped).collect()
    }

    fn seeds(&self) -> impl Iterator<Item = PathBuf> {
        self.models.values().filter_map(|model| match &model.kind {
            Kind::Seed(seed) => Some(self.full(&seed.path)),
            _ => None,
        })
    }

    /// Seeds are known only once their models have been read.
    pub(super) fn stamp_seeds(&mut self) {
        for path in Vec::from_iter(self.seeds()) {
            let stamp = stamp(&path);
            self.stamps.entry(path).or_insert((Role::Shared, stamp));
        }
    }

    /// How many files [`Editor::follow_disk`] looks at.
    pub fn file_count(&self) -> usize {
        self.stamps.len()
    }

    /// Reads what has changed on the disk.
    pub fn follow_disk(&mut self) -> DiskChange {
        self.stamp_seeds();
        let stamps = self.look();
        if stamps == self.stamps {
            return DiskChange::None;
        }
        let old = std::mem::replace(&mut self.stamps, stamps);
        let differs = |(path, found): &(&PathBuf, &(Role, Stamp))| {
            old.get(*path) != Some(*found) || !self.stamps.contains_key(*path)
        };
        let changed: Vec<_> =
            self.stamps.iter().chain(&old).filter(differs).map(|(path, (role, _))| (path.clone(), *role)).collect();
        let has = |wanted| changed.iter().any(|(_, role)| *role == wanted);
        // A command removes the note while it changes prod. The one that was last seen holds until there is another.
        if let Some(deployed) = has(Role::Note).then(|| self.commands.read_note()).flatten() {
            self.deployed = Some(deployed);
            self.settle_columns(self.models.keys().cloned().collect());
        }
        if has(Role::Shared) {
            self.read_again(|_| true);
        } else {
            let models = changed.iter().filter(|(_, role)| *role == Role::Model);
            self.install(models.map(|(path, _)| self.read_model_file(path)).collect());
        }
        if has(Role::Test) || has(Role::Note) {
            self.tested = OnceLock::new();
            self.unchecked.extend(self.documents.keys().cloned());
        }
        self.stamp_seeds();
        self.is_unlinted = true;
        match () {
            () if has(Role::Setting) => DiskChange::Settings,
            () if has(Role::Note) && !self.commands.note_path().exists() => DiskChange::Prod,
            () => DiskChange::Files,
        }
    }

    pub(super) fn configuration_file(&self) -> Shown {
        let found = config::files(&self.config().root).find(|path| path.is_file());
        found.map_or_else(|| "config.yaml".into(), |path| self.shown(&path))
    }
}
