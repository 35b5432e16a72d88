//! Reads the settings that do not depend on the gateway.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use super::{Linter, PlanDefaults, Report, SuffixTarget, TableNaming, VirtualMode};
use crate::base::source::Fragment;
use crate::project::text;
use crate::project::yaml::{Entry, Node};
use crate::{Result, Timestamp};

/// A setting is named by its keys with dots between them. One that is wrong is reported and then counts as absent.
pub(super) struct Reader<'a> {
    pub(super) tree: &'a Node,
    pub(super) report: &'a mut Report,
}

impl<'a> Reader<'a> {
    fn read<T>(&mut self, path: &str, read: impl FnOnce(&'a Node) -> Result<T>) -> Option<T> {
        let node = path.split('.').try_fold(self.tree, Node::get)?;
        self.report.keep(read(node).map_err(|error| error.context(format!("`{path}`"))))
    }

    fn each<T>(&mut self, path: &str, read: impl Fn(&'a Node) -> Result<T>) -> Vec<T> {
        let items = self.read(path, |node| Ok(node.one_or_many())).unwrap_or_default();
        items.iter().filter_map(|item| self.read(path, |_| read(item))).collect()
    }

    pub(super) fn choice<T: Copy>(&mut self, path: &str, choices: &[(&str, T)]) -> Option<T> {
        self.read(path, |node| {
            let text = node.text()?;
            let names = || choices.iter().map(|(name, _)| *name);
            let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            let invalid = || node.error(format!("expected one of {}", names().collect::<Vec<_>>().join(", ")));
            chosen.map(|(_, choice)| *choice).ok_or_else(|| invalid().suggest(text, names()))
        })
    }

    pub(super) fn flag(&mut self, path: &str) -> Option<bool> {
        self.read(path, Node::boolean)
    }

    pub(super) fn number(&mut self, path: &str, range: RangeInclusive<usize>) -> Option<usize> {
        self.read(path, |node| match node.integer() {
            Ok(number) if range.contains(&number) => Ok(number),
            _ => Err(node.error(format!("expected a number from {} to {}", range.start(), range.end()))),
        })
    }

    pub(super) fn text(&mut self, path: &str) -> Option<String> {
        self.read(path, Node::text).map(str::to_owned)
    }

    /// Text that must not be empty.
    pub(super) fn name(&mut self, path: &str) -> Option<String> {
        self.read(path, name)
    }

    pub(super) fn names(&mut self, path: &str) -> Vec<String> {
        self.each(path, |item| item.text().map(str::to_lowercase))
    }

    pub(super) fn statements(&mut self, path: &str) -> Vec<Fragment> {
        self.each(path, |item| item.fragment().map_err(|error| error.with_hint("put the statement in quotes")))
    }

    /// A lifetime that is set to null has no end.
    pub(super) fn lifetime(&mut self, key: &str, default: &str) -> String {
        if self.tree.entries().unwrap_or_default().iter().any(|entry| entry.key == key && entry.value.is_null()) {
            return "in 1000 years".to_owned();
        }
        let text = self.read(key, |node| match Timestamp::parse_expiry(node.text()?, Timestamp::EPOCH) {
            Ok(_) => node.text(),
            Err(_) => Err(node.error("expected a lifetime").with_hint("write it like `in 1 week` or `in 36 hours`")),
        });
        text.unwrap_or(default).to_owned()
    }

    pub(super) fn lock_wait(&mut self) -> Duration {
        self.read("run.environment_check_interval", Node::integer::<u32>);
        let seconds = self.read("run.environment_check_max_wait", Node::integer::<u32>);
        Duration::from_secs(seconds.map_or(6 * 60 * 60, u64::from))
    }

    /// The rows pass through memory, so there is a limit.
    pub(super) fn keep_failing_rows(&mut self) -> usize {
        const MOST: usize = 100_000;
        let count = self.read("keep_failing_rows", |node| match node.integer() {
            Ok(count) if count <= MOST => Ok(count),
            _ => Err(node.error(format!("expected a number of rows up to {MOST}")).with_hint("0 keeps and shows none")),
        });
        count.unwrap_or(1000)
    }

    /// As in SQLMesh, a limit that is not positive keeps every file.
    pub(super) fn log_limit(&mut self) -> Option<usize> {
        let limit = self.read("log_limit", Node::integer::<i64>).unwrap_or(20);
        usize::try_from(limit).ok().filter(|limit| *limit > 0)
    }

    /// A pattern matches the end of a path.
    pub(super) fn ignore_patterns(&mut self, root: &Path) -> GlobSet {
        let glob = |pattern: &str| GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build();
        let globs = self.each("ignore_patterns", |item| {
            let pattern = text::shown_path(root, Path::new(item.text()?));
            let pattern = pattern.trim_start_matches("./").trim_start_matches("**/");
            glob(pattern).map_err(|error| item.error(error.kind().to_string()))
        });
        let set = GlobSet::new(globs.into_iter().chain(glob(".ipynb_checkpoints/*").ok()));
        set.unwrap_or_else(|error| {
            self.read("ignore_patterns", |node| Err::<(), _>(node.error(error.kind().to_string())));
            GlobSet::empty()
        })
    }

    /// `end` is added to each pattern.
    pub(super) fn mapping(&mut self, key: &str, end: &str) -> Vec<(Regex, String)> {
        let pair = |entry: &Entry| {
            let pattern = Regex::new(&format!("^(?:{}){end}", entry.key)).map_err(|error| {
                let reason = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                let error = entry.error(format!("the regular expression is not valid: {reason}"));
                match reason.contains("look-around") {
                    true => {
                        error.with_hint("the first pattern that matches wins, so give the exceptions an entry above it")
                    }
                    false => error,
                }
            });
            Ok((pattern?, name(&entry.value)?))
        };
        let entries = self.read(key, Node::entries).unwrap_or_default();
        entries.iter().filter_map(|entry| self.read(key, |_| pair(entry))).collect()
    }

    pub(super) fn physical_schema_mapping(&mut self) -> Vec<(Regex, String)> {
        let mut mapping = self.mapping("physical_schema_mapping", "");
        mapping.extend(self.mapping("physical_schema_override", "$"));
        mapping
    }

    pub(super) fn table_naming(&mut self) -> TableNaming {
        use TableNaming::{HashMd5, SchemaAndTable, TableOnly};
        let choices = [("table_only", TableOnly), ("schema_and_table", SchemaAndTable), ("hash_md5", HashMd5)];
        self.choice("physical_table_naming_convention", &choices).unwrap_or_default()
    }

    pub(super) fn suffix_target(&mut self) -> SuffixTarget {
        use SuffixTarget::{Catalog, Schema, Table};
        let target =
            self.choice("environment_suffix_target", &[("schema", Schema), ("table", Table), ("catalog", Catalog)]);
        if target == Some(Catalog)
            && let Some(node) = self.tree.get("environment_catalog_mapping")
            && node.entries().is_ok_and(|entries| !entries.is_empty())
        {
            let message = "`environment_catalog_mapping` and `environment_suffix_target: catalog` both name a catalog";
            self.report.errors.push(node.error(message).with_hint("remove one of them"));
        }
        target.unwrap_or_default()
    }

    pub(super) fn mode(&mut self) -> VirtualMode {
        let modes = [("full", VirtualMode::Full), ("dev_only", VirtualMode::DevOnly)];
        self.choice("virtual_environment_mode", &modes).unwrap_or_default()
    }

    pub(super) fn plan(&mut self) -> PlanDefaults {
        let modes = [("full", true), ("semi", true), ("off", false)];
        let [sql, seed, external, _] = ["sql", "seed", "external", "python"]
            .map(|source| self.choice(&format!("plan.auto_categorize_changes.{source}"), &modes).unwrap_or(true));
        PlanDefaults {
            auto_apply: self.flag("plan.auto_apply").unwrap_or(false),
            include_unmodified: self.flag("plan.include_unmodified").unwrap_or(false),
            forward_only: self.flag("plan.forward_only").unwrap_or(false),
            rebuild_descendants: self.flag("plan.rebuild_descendants").unwrap_or(false),
            no_diff: self.flag("plan.no_diff").unwrap_or(false),
            no_prompts: self.flag("plan.no_prompts").unwrap_or(true),
            enable_preview: self.flag("plan.enable_preview").unwrap_or(true),
            auto_categorize: sql && seed && external,
            always_recreate_environment: self.flag("plan.always_recreate_environment").unwrap_or(false),
        }
    }

    pub(super) fn linter(&mut self) -> Linter {
        Linter {
            enabled: self.flag("linter.enabled").unwrap_or(false),
            rules: self.names("linter.rules"),
            warn_rules: self.names("linter.warn_rules"),
            ignored_rules: self.names("linter.ignored_rules"),
            place: self
                .tree
                .get("linter")
                .and_then(|linter| linter.entries().ok())
                .into_iter()
                .flatten()
                .find(|entry| entry.key.ends_with("rules"))
                .map(Entry::location),
        }
    }
}

fn name(node: &Node) -> Result<String> {
    match node.text()? {
        text if text.trim().is_empty() => Err(node.error("the name is empty").with_hint("give one, or remove the key")),
        text => Ok(text.to_owned()),
    }
}
