//! Keeps the values that environment variables put into SQL out of what is shown.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::sync::lock;
use crate::Error;
use crate::base::words::stands_alone;

const MASK: &str = "***";
const TELLING_NAMES: [&str; 8] = ["KEY", "SECRET", "PASS", "PWD", "TOKEN", "CREDENTIAL", "AUTH", "SALT"];
/// Anything shorter is never masked.
const SHORTEST: usize = 4;
/// From this length a value is masked inside a longer word too, and whatever its variable is called.
const DISTINCT: usize = 8;
/// From this length even plain words are masked, and so is any part of a value.
const LONG: usize = 16;
/// How a warehouse's excerpt, or one of sqlweir's, shows a cut.
const CUTS: [&str; 2] = ["...", "…"];

/// The values that a project's statements and variables take from the environment, and that could be secret.
#[derive(Clone, Default)]
pub struct Secrets {
    /// In lower case.
    values: Vec<String>,
    /// The starts of the lines in which a diff would show an earlier value of one.
    leads: Vec<String>,
    /// More values, which Python has read since. Every clone shares them.
    learnt: Arc<Mutex<Vec<String>>>,
}

/// An environment variable whose value stands in the configuration's SQL or variables.
#[derive(Clone)]
pub(crate) struct Expanded {
    name: String,
    value: String,
    /// What stands before it in each line that has it.
    leads: Vec<String>,
}

impl Expanded {
    /// Those whose values are in `used` and are not written in the project's own file.
    pub(crate) fn find(environment: &BTreeMap<String, String>, used: &str, written: &str) -> Vec<Self> {
        let lower = used.to_ascii_lowercase();
        let is_expanded = |(name, value): &(&String, &String)| {
            let is_used = || pieces_of(name, value).iter().any(|piece| lower.contains(piece));
            value.len() >= SHORTEST && !written.contains(*value) && is_used()
        };
        let expanded = environment.iter().filter(is_expanded);
        let found = |(name, value): (&String, &String)| {
            let leads = used.lines().filter_map(|line| Some(line.split_once(value)?.0.to_owned()));
            Self { name: name.to_ascii_uppercase(), value: value.clone(), leads: leads.collect() }
        };
        expanded.map(found).collect()
    }

    /// The names and values of those that could be secret, the longest first.
    pub(crate) fn secret(all: &[Self]) -> Vec<(&str, &str)> {
        let secret = all.iter().filter(|found| found.is_secret());
        let mut pairs: Vec<_> = secret.map(|found| (found.name.as_str(), found.value.as_str())).collect();
        pairs.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        pairs
    }

    /// Of the environment variable, in upper case.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether both its name and its value look like a secret's.
    pub(crate) fn is_credential(&self) -> bool {
        is_telling(&self.name) && looks_secret("", &self.value)
    }

    pub(crate) fn is_in(&self, json: &serde_json::Value) -> bool {
        use serde_json::Value;
        match json {
            Value::String(text) => text.contains(&self.value),
            Value::Array(items) => items.iter().any(|item| self.is_in(item)),
            Value::Object(entries) => entries.values().any(|item| self.is_in(item)),
            Value::Number(number) => number.to_string() == self.value,
            Value::Bool(_) | Value::Null => false,
        }
    }

    fn is_secret(&self) -> bool {
        match secret_leaves(&self.name, &self.value) {
            Some(leaves) => is_telling(&self.name) || !leaves.is_empty(),
            None => looks_secret(&self.name, &self.value),
        }
    }

    fn pieces(&self) -> Vec<String> {
        pieces_of(&self.name, &self.value)
    }
}

fn is_telling(name: &str) -> bool {
    TELLING_NAMES.iter().any(|word| name.to_ascii_uppercase().contains(word))
}

fn looks_secret(name: &str, value: &str) -> bool {
    let is_all = |allowed: fn(char) -> bool| value.chars().all(allowed);
    let is_time = is_all(|c| c.is_ascii_digit() || "-:. TZ+".contains(c)) && value.matches('-').count() == 2;
    let is_plain = value.len() < LONG && is_all(|c| c.is_ascii_alphabetic() || "_ /.".contains(c));
    is_telling(name) || (value.len() >= DISTINCT && !is_time && !is_plain)
}

/// If a variable holds a JSON object or list, the values in it that would be secrets as variables named by their keys.
fn secret_leaves(name: &str, value: &str) -> Option<Vec<String>> {
    use serde_json::Value;
    let json: Value = serde_json::from_str(value).ok().filter(|json: &Value| json.is_object() || json.is_array())?;
    let mut leaves = Vec::new();
    let mut left = vec![(String::new(), &json)];
    while let Some((keys, json)) = left.pop() {
        let text = match json {
            Value::Array(items) => {
                left.extend(items.iter().map(|item| (keys.clone(), item)));
                continue;
            }
            Value::Object(entries) => {
                left.extend(entries.iter().map(|(key, item)| (format!("{keys}.{key}"), item)));
                continue;
            }
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Bool(_) | Value::Null => continue,
        };
        let is_secret = looks_secret(&keys, &text) || (is_telling(name) && text.len() >= DISTINCT);
        leaves.extend((is_secret && text.len() >= SHORTEST).then_some(text));
    }
    Some(leaves)
}

/// As [`pieces`], except that the keys and ordinary values of JSON are no secrets when they stand alone.
fn pieces_of(name: &str, value: &str) -> Vec<String> {
    let Some(leaves) = secret_leaves(name, value) else { return pieces(value).collect() };
    pieces(value).take(WHOLE_PIECES).chain(leaves.iter().flat_map(|leaf| pieces(leaf))).collect()
}

/// How many of [`pieces`] are the whole value.
const WHOLE_PIECES: usize = 2;

/// A value in lower case, and the parts of it that stay together however it is quoted.
fn pieces(value: &str) -> impl Iterator<Item = String> {
    let parts = value.split(['\'', '"', '\\', '\n']).map(str::trim).filter(|part| part.len() >= DISTINCT);
    [value, &value.replace('\'', "''")]
        .into_iter()
        .chain(parts)
        .map(str::to_ascii_lowercase)
        .collect::<Vec<_>>()
        .into_iter()
}

impl Secrets {
    /// `is_public` tells the values that are shown anyway.
    pub(crate) fn new(
        expanded: &[Expanded],
        variables: &BTreeMap<String, serde_json::Value>,
        is_public: impl Fn(&str) -> bool,
    ) -> Self {
        let secret = expanded.iter().filter(|found| found.is_secret() && !is_public(&found.value));
        let mut secrets = Self::default();
        for found in secret {
            secrets.values.extend(found.pieces());
            let leads = found.leads.iter().filter(|lead| lead.len() >= DISTINCT);
            secrets.leads.extend(leads.map(|lead| format!("-{lead}")));
        }
        let holders = variables.iter().filter(|(_, value)| secrets.mask(&value.to_string()) != value.to_string());
        let leads: Vec<_> = holders.map(|(name, _)| format!("-- @{name} is ")).collect();
        secrets.leads.extend(leads);
        secrets
    }

    /// For values that are known to be credentials.
    pub(crate) fn of(values: &[String]) -> Self {
        let values = values.iter().filter(|value| value.len() >= SHORTEST).flat_map(|value| pieces(value));
        Self { values: values.collect(), ..Self::default() }
    }

    /// The same secrets, and the other's.
    #[must_use]
    pub(crate) fn and(mut self, other: &Self) -> Self {
        self.values.extend(other.values.iter().cloned());
        self.leads.extend(other.leads.iter().cloned());
        self
    }

    /// For the failure of one statement: every value in it, and every word of those, which a parser may quote alone.
    pub(crate) fn in_statement(expanded: &[Expanded], statement: &str) -> Self {
        let statement = statement.to_ascii_lowercase();
        let mut values = Vec::new();
        for found in expanded.iter().filter(|found| found.pieces().iter().any(|piece| statement.contains(piece))) {
            // Of JSON, a statement may hold only some of the values.
            let is_whole = pieces(&found.value).take(WHOLE_PIECES).any(|whole| statement.contains(&whole));
            let leaves = secret_leaves(&found.name, &found.value).filter(|_| !is_whole);
            let texts = leaves.unwrap_or_else(|| vec![found.value.clone()]);
            let words = texts.iter().flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_'));
            values.extend(
                found
                    .pieces()
                    .into_iter()
                    .chain(words.filter(|word| word.len() >= SHORTEST).map(str::to_ascii_lowercase)),
            );
        }
        Self { values, ..Self::default() }
    }

    /// Every text and long number in some values, and the parts of those that are addresses or lists of pairs.
    pub(crate) fn among<'a>(values: impl Iterator<Item = &'a serde_json::Value>) -> Self {
        use serde_json::Value;
        let mut secrets = Self::default();
        let mut left: Vec<_> = values.collect();
        while let Some(value) = left.pop() {
            match value {
                Value::Array(items) => left.extend(items),
                Value::Object(entries) => {
                    left.extend(entries.iter().filter(|(key, _)| *key != "type").map(|(_, value)| value))
                }
                Value::String(text) if !text.trim().is_empty() => {
                    let parts = text.split([' ', '&', '?', ';']).filter_map(|pair| Some(pair.split_once('=')?.1));
                    let login =
                        text.split_once("://").into_iter().flat_map(|(_, rest)| rest.split([':', '@', '/', '?']));
                    let parts = parts.chain(login).map(|part| part.trim_matches('\'')).filter(|part| !part.is_empty());
                    secrets.values.extend(parts.chain([text.as_str()]).flat_map(pieces));
                }
                Value::Number(number) => {
                    secrets.values.extend(Some(number.to_string()).filter(|text| text.len() >= SHORTEST))
                }
                _ => {}
            }
        }
        secrets
    }

    /// Notes an environment variable that code has read, if it looks like a credential.
    pub(crate) fn learn(&self, name: &str, value: &str) {
        let has_login = value.split_once("://").is_some_and(|(_, address)| address.contains('@'));
        if value.len() >= SHORTEST && (is_telling(name) || has_login) && !["PWD", "OLDPWD"].contains(&name) {
            let mut learnt = lock(&self.learnt);
            let new: Vec<_> = pieces_of(name, value).into_iter().filter(|piece| !learnt.contains(piece)).collect();
            learnt.extend(new);
        }
    }

    /// The same secrets, and all that the other has learnt or will learn.
    #[must_use]
    pub(crate) fn learning_with(self, other: &Self) -> Self {
        Self { learnt: other.learnt.clone(), ..self }
    }

    /// The text with `***` for each secret, in any case, and for what is left of one where the text was cut.
    pub fn mask(&self, text: &str) -> String {
        let learnt = lock(&self.learnt).clone();
        if self.values.is_empty() && learnt.is_empty() {
            return text.to_owned();
        }
        let lower = text.to_ascii_lowercase();
        let mut spans: Vec<_> =
            self.values.iter().chain(&learnt).flat_map(|value| occurrences(&lower, value)).collect();
        for (start, lead) in self.leads.iter().flat_map(|lead| text.match_indices(lead)) {
            let value = start + lead.len();
            spans.push(value..value + text[value..].lines().next().map_or(0, str::len));
        }
        spans.sort_by_key(|span| span.start);
        let mut masked = String::new();
        let mut done = 0;
        for span in spans {
            if span.start > done || masked.is_empty() {
                masked.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        masked + &text[done..]
    }

    /// The same for every text of an error or a warning.
    pub fn mask_error(&self, error: &Error) -> Error {
        error.reworded(&|text| self.mask(text))
    }
}

fn occurrences(text: &str, value: &str) -> Vec<Range<usize>> {
    let matches = text.match_indices(value).map(|(start, _)| start..start + value.len());
    let mut spans: Vec<_> = matches.filter(|span| value.len() >= DISTINCT || stands_alone(text, span)).collect();
    // A name is cut to the warehouse's limit without a sign.
    let head = &value[..value.floor_char_boundary(LONG)];
    for (start, _) in text.match_indices(head).filter(|_| value.len() > LONG) {
        let same = text[start..].chars().zip(value.chars()).take_while(|(left, right)| left == right);
        spans.push(start..start + same.map(|(character, _)| character.len_utf8()).sum::<usize>());
    }
    let inner = || value.char_indices().map(|(offset, _)| offset).skip(1);
    for (start, cut) in CUTS.iter().flat_map(|cut| text.match_indices(cut)) {
        let end = start + cut.len();
        let before = inner().filter(|&offset| offset > 1 && text[..start].ends_with(&value[..offset])).last();
        let after = inner().map(|offset| &value[offset..]).find(|tail| tail.len() > 1 && text[end..].starts_with(tail));
        let between = CUTS.iter().filter_map(|cut| Some(text[end..].lines().next()?.split_once(cut)?.0));
        let inside = between.filter(|part| part.len() >= SHORTEST && value.contains(part));
        spans.extend(before.map(|length| start - length..start));
        spans.extend(after.into_iter().chain(inside).map(|part| end..end + part.len()));
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(pairs: &[(&str, &str)]) -> Secrets {
        let environment: BTreeMap<_, _> = pairs.iter().map(|&(name, value)| (name.into(), value.to_owned())).collect();
        let used = environment.values().cloned().collect::<Vec<_>>().join(" ");
        Secrets::new(&Expanded::find(&environment, &used, ""), &BTreeMap::new(), |_| false)
    }

    #[test]
    fn ordinary_values_stay() {
        let secrets = secrets(&[("SCHEMA", "analytics"), ("START", "2024-01-01"), ("N", "1000"), ("A_KEY", "open")]);
        assert_eq!(secrets.mask("analytics 2024-01-01 1000 opened open"), "analytics 2024-01-01 1000 opened ***");
    }

    #[test]
    fn of_json_only_the_secret_values_are_masked() {
        let json = r#"{"database": "analytics", "login": {"password": "open", "host": "db-17.internal"}}"#;
        let secrets =
            secrets(&[("TARGET", json), ("REGIONS", r#"["northeast", "south"]"#), ("KEYS", r#"["plainword"]"#)]);
        let text = r#"database analytics password ["northeast", "south"]"#;
        assert_eq!(secrets.mask(text), text);
        assert_eq!(secrets.mask(&format!("open db-17.internal plainword {json}")), "*** *** *** ***");
    }

    #[test]
    fn a_failed_statement_with_one_secret_of_json_hides_none_of_its_other_words() {
        let environment = [("TARGET".to_owned(), r#"{"table": "orders", "token": "made-up-17"}"#.to_owned())].into();
        let statement = "CALL fetch('orders', 'made-up-17')";
        let secrets = Secrets::in_statement(&Expanded::find(&environment, statement, ""), statement);
        assert_eq!(secrets.mask("no table orders near made, in made-up-17"), "no table orders near ***, in ***");
    }

    #[test]
    fn a_connections_values_are_found_inside_addresses() {
        let keys = serde_json::json!([{"path": "host=db1 password='pw'"}, "s3://ann:pw2@pail/", 123_456, 2, true, ""]);
        let masked = Secrets::among([&keys].into_iter()).mask("DB1 refused ann: pw pw2 123456, 2 true pails");
        assert_eq!(masked, "*** refused ***: *** *** ***, 2 true pails");
    }

    #[test]
    fn a_secret_is_found_cut_folded_and_quoted() {
        let secrets = secrets(&[("VALUE", "Made_up_välue_17_of_some_length"), ("PASSWORD", "it's-42")]);
        for (text, masked) in [
            ("near 'MADE_UP_Välue_17_of_some_length'", "near '***'"),
            ("LINE 1: ...some_length' AS n, 'Made_u...", "LINE 1: ...***' AS n, '***..."),
            ("LINE 1: ...up_välue_17...", "LINE 1: ...***..."),
            ("no column \"made_up_välue_17_of\"", "no column \"***\""),
            ("'it''s-42'", "'***'"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }
}
