//! Picks the macros and variables that some SQL can reach, without expanding it.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::jinja;
use super::variables::{Definition, mentions};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::model::{Code, Macros};
use crate::sql::lexer::{self, Kind};

/// The part of `available` that the fragments can reach, whichever way their conditions go.
pub(crate) fn used<'f>(
    fragments: impl IntoIterator<Item = &'f Fragment>,
    available: &Macros,
    dialect: &Dialect,
) -> Macros {
    used_with(None, fragments, available, dialect)
}

/// Whether some SQL, or a macro that it can reach, names what only a run knows: a time, the table, the stage or the
/// environment. A name in a string counts too.
pub(crate) fn reads_the_run(fragment: &Fragment, available: &Macros, dialect: &Dialect) -> bool {
    if !super::may_have_macros(&fragment.text) {
        return false;
    }
    let reached = used([fragment], available, dialect);
    let written = reached.definitions.iter().chain(reached.jinja.values()).chain([fragment]);
    let texts = written.map(|found| found.text.as_str()).chain(reached.blueprint.values().map(String::as_str));
    let texts = texts.chain(reached.python.values().flat_map(|code| code.sources()));
    let mut of_run: BTreeSet<_> = super::predefined::names().collect();
    of_run.remove("model_kind_name");
    of_run.extend(["resolve_template", "current_date"].map(str::to_owned));
    let mut words = texts.flat_map(|text| text.split(|character| !is_word_character(character)));
    words.any(|word| of_run.contains(&word.to_lowercase()))
}

/// Like [`used`], with what some Python can reach.
pub(crate) fn used_with<'f>(
    code: Option<&Code>,
    fragments: impl IntoIterator<Item = &'f Fragment>,
    available: &Macros,
    dialect: &Dialect,
) -> Macros {
    let dialect = dialect.source(available.dialect.as_deref());
    let mut found = Macros { dialect: available.dialect.clone(), ..Macros::default() };
    found.bare_models.clone_from(&available.bare_models);
    found.gateway.clone_from(&available.gateway);
    let mut search = Search::default();
    code.inspect(|code| search.python(code));
    for fragment in fragments.into_iter().filter(|fragment| super::may_have_macros(&fragment.text)) {
        search.sql(&fragment.text, dialect);
    }
    if search.pending.is_empty() && !search.is_dynamic {
        return found;
    }
    // One that cannot be read has no name, and is kept so that expanding reports it.
    let names = available
        .definitions
        .iter()
        .map(|statement| Definition::parse(statement, dialect).ok().map(|known| known.name));
    let definitions: Vec<_> = names.zip(&available.definitions).collect();
    let mut seen = BTreeSet::new();
    loop {
        if std::mem::take(&mut search.is_dynamic) && seen.insert(Name::Any) {
            let defined = definitions.iter().filter_map(|(name, _)| name.as_ref());
            let all = available.variables.keys().chain(available.blueprint.keys()).chain(defined);
            search.pending.extend(all.cloned().map(Name::Variable));
        }
        if search.runs_strings {
            search.pending.append(&mut search.in_strings);
        }
        let Some(next) = search.pending.pop() else { break };
        match &next {
            _ if !seen.insert(next.clone()) => {}
            Name::Variable(name) => {
                if let Some(json) = available.variables.get(name) {
                    found.variables.insert(name.clone(), json.clone());
                    search.json(json);
                }
                if let Some(sql) = available.blueprint.get(name) {
                    found.blueprint.insert(name.clone(), sql.clone());
                    found
                        .blueprint_values
                        .extend(available.blueprint_values.get(name).map(|own| (name.clone(), own.clone())));
                    search.sql(sql, dialect);
                }
                if let Some(code) = available.python.get(name) {
                    found.python.insert(name.clone(), code.clone());
                    search.python(code);
                }
                for (_, statement) in definitions.iter().filter(|(known, _)| known.as_ref() == Some(name)) {
                    search.sql(&statement.text, dialect);
                }
            }
            Name::Jinja(name) => {
                if let Some(block) = available.jinja.get(name) {
                    found.jinja.insert(name.clone(), block.clone());
                    search.jinja(&block.text);
                }
            }
            Name::CalledInJinja(name) => {
                let key = name.to_lowercase();
                if let Some(code) = available.python.get(&key).filter(|_| !available.jinja.contains_key(name)) {
                    found.python.insert(key, code.clone());
                    search.python(code);
                }
            }
            Name::Any => {}
        }
    }
    let is_used = |name: Option<String>| name.is_none_or(|name| seen.contains(&Name::Variable(name)));
    found.definitions =
        definitions.into_iter().filter_map(|(name, statement)| is_used(name).then(|| statement.clone())).collect();
    found
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Name {
    /// In lower case.
    Variable(String),
    Jinja(String),
    /// It is a Python macro, unless a Jinja macro has the name.
    CalledInJinja(String),
    Any,
}

#[derive(Default)]
struct Search {
    pending: Vec<Name>,
    /// What strings mention, which counts only if strings become SQL.
    in_strings: Vec<Name>,
    runs_strings: bool,
    /// A variable's name is computed, so it could be any.
    is_dynamic: bool,
}

fn variable(name: &str) -> Name {
    Name::Variable(name.to_lowercase())
}

fn mentioned(text: &str) -> impl Iterator<Item = Name> {
    mentions(text).map(|mention| variable(mention.name))
}

impl Search {
    fn sql(&mut self, sql: &str, dialect: &Dialect) {
        let tokens = lexer::tokenize(sql, dialect);
        for (index, token) in tokens.iter().enumerate() {
            let is = |name: &str| token.text.eq_ignore_ascii_case(name);
            match token.kind {
                Kind::Macro if is("@var") || is("@blueprint_var") => match &tokens[index + 1..] {
                    [_, name, next, ..] if name.kind == Kind::String && next.is_any(&[",", ")"]) => {
                        self.pending.extend(name.unquoted(dialect).as_deref().map(variable));
                    }
                    _ => self.is_dynamic = true,
                },
                Kind::Macro | Kind::Template | Kind::QuotedIdentifier => {
                    self.runs_strings |= is("@sql");
                    self.pending.extend(mentioned(token.text));
                }
                Kind::String if index > 0 && tokens[index - 1].is("@") => self.pending.extend(mentioned(token.text)),
                Kind::String => self.string(token.text),
                Kind::Jinja => self.jinja(token.text),
                _ => {}
            }
        }
    }

    /// A macro may return a string that it was given, as SQL.
    fn python(&mut self, code: &Code) {
        self.runs_strings = true;
        self.is_dynamic |= code.reads_any_variable;
        self.pending.extend(code.names.iter().cloned().map(Name::Variable));
    }

    fn string(&mut self, text: &str) {
        self.in_strings.extend(mentioned(text));
        if mentions(text).any(|mention| is_lookup(mention.name)) {
            self.in_strings.extend(jinja::words(text).map(|(_, word)| variable(word)));
        }
    }

    fn json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.string(text),
            Json::Array(items) => items.iter().for_each(|item| self.json(item)),
            Json::Object(entries) => entries.values().for_each(|item| self.json(item)),
            _ => {}
        }
    }

    fn jinja(&mut self, text: &str) {
        self.runs_strings = true;
        self.pending.extend(mentioned(text));
        self.pending.extend(jinja::called(text).into_iter().map(|name| Name::CalledInJinja(name.to_owned())));
        for (at, _) in text.match_indices('@') {
            let rest = text[at + 1..].trim_start_matches('{').trim_start_matches(is_word_character);
            self.is_dynamic |=
                [&text[at + 1..], rest].iter().any(|rest| rest.starts_with("{{") || rest.starts_with("{%"))
                    || text[at + 1..].starts_with(['\'', '"']) && text[..at].ends_with(['\'', '"']);
        }
        for (start, word) in jinja::words(text).filter(|(start, word)| is_lookup(word) && text[..*start].ends_with('@'))
        {
            self.lookup(&text[start + word.len()..]);
        }
        for tag in jinja::tags(text).map(|span| &text[span]) {
            for (start, word) in jinja::words(tag) {
                match word {
                    "var" | "blueprint_var" if tag[start + word.len()..].trim_start().starts_with('(') => {
                        self.lookup(&tag[start + word.len()..]);
                    }
                    "var" | "blueprint_var" => self.is_dynamic = true,
                    "gateway" => self.pending.push(variable(word)),
                    _ => self.pending.push(Name::Jinja(word.to_owned())),
                }
            }
        }
    }

    /// Reads the `('name'` that follows `var`.
    fn lookup(&mut self, call: &str) {
        let name = call.trim_start().strip_prefix('(').and_then(|arguments| {
            let (name, rest) = arguments.trim_start().strip_prefix(['\'', '"'])?.split_once(['\'', '"'])?;
            (rest.trim_start().starts_with([',', ')']) && !name.contains(['{', '\\'])).then_some(name)
        });
        match name {
            Some(name) => self.pending.push(variable(name)),
            None => self.is_dynamic = true,
        }
    }
}

fn is_lookup(name: &str) -> bool {
    name.eq_ignore_ascii_case("var") || name.eq_ignore_ascii_case("blueprint_var")
}
