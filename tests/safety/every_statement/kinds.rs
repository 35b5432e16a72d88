//! Sorts a command's statements into kinds, for a warehouse that is too slow to be disturbed at every one.
//!
//! A kind is a statement's verbs and what it works on. The state is in another database, whose statements are all
//! disturbed elsewhere, so only its commits count here: each by the warehouse's statement that it follows.

use std::collections::BTreeMap;
use std::fmt;

/// What a statement can work on. The first of these that its head names counts.
const OBJECTS: [&str; 5] = ["sqlweir_rows", "sqlweir_changes", "sqlweir_candidate", "sqlweir__city", "city"];
const OF_STATE: [&str; 4] = ["BEGIN", "ROLLBACK", "LOCK", "UNLOCK"];

#[derive(Default)]
pub(super) struct Kinds {
    /// The position of the first statement of each kind.
    first: BTreeMap<String, usize>,
    /// The kind of the warehouse's latest statement, unless a commit has followed it.
    latest: Option<String>,
}

impl Kinds {
    pub(super) fn note(&mut self, position: usize, sql: &str) {
        let kind = match sql {
            "COMMIT" => self.latest.take().map(|latest| format!("COMMIT after {latest}")),
            _ if OF_STATE.contains(&sql) || sql.contains("\"sqlweir\"") => None,
            _ => Some(self.latest.insert(kind(sql)).clone()),
        };
        if let Some(kind) = kind {
            self.first.entry(kind).or_insert(position);
        }
    }

    pub(super) fn is_first(&self, position: usize) -> bool {
        self.first.values().any(|first| *first == position)
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} kinds: {}", self.first.len(), Vec::from_iter(self.first.keys().cloned()).join("; "))
    }
}

fn kind(sql: &str) -> String {
    let is_head = |word: &&str| !word.starts_with(['(', '/']) && !["AS", "WITH", "USING", "FROM", "IS"].contains(word);
    let head = Vec::from_iter(sql.split_whitespace().take_while(is_head));
    let verbs = head.iter().copied().filter(|word| word.chars().all(|letter| letter.is_ascii_uppercase()));
    let object = OBJECTS.into_iter().find(|object| head.iter().any(|word| word.contains(object)));
    Vec::from_iter(verbs.chain(object)).join(" ")
}
