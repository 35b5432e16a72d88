//! Finds the names that a template prints, and that nothing gives a value.

use std::collections::BTreeSet;

use super::{tags, words};
use crate::Error;
use crate::base::source::Fragment;
use crate::macros::predefined_names;
use crate::model::Macros;

/// The values that Jinja itself has.
const BUILT_IN: [&str; 9] = ["true", "True", "false", "False", "none", "None", "loop", "varargs", "kwargs"];

/// A warning for each name that stands only as `{{ name }}`. Any other use may set it, or test whether it is set.
pub(crate) fn unknown_names(block: &Fragment, macros: &Macros) -> Vec<Error> {
    let all_tags = macros.jinja.values().chain([block]).flat_map(|part| tags(&part.text).map(|span| &part.text[span]));
    let other_tags = all_tags.filter(|tag| printed_name(tag).is_none());
    let mut known: BTreeSet<_> = other_tags.flat_map(words).map(|(_, word)| word).chain(BUILT_IN).collect();
    if known.contains("endraw") {
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for span in tags(&block.text) {
        let Some(name) = printed_name(&block.text[span.clone()]) else { continue };
        if !known.insert(name) || predefined_names().any(|predefined| predefined.eq_ignore_ascii_case(name)) {
            continue;
        }
        let warning = Error::project(format!("Jinja does not know `{name}`, so it gives empty text"))
            .with_hint(format!("check its spelling. A variable is read with `var('{name}')`"))
            .suggest(name, predefined_names());
        warnings.push(warning.at(block.location(span)));
    }
    warnings
}

/// A warning for each `set` outside the macros of a macro file. Only the macros are taken from such a file.
pub(crate) fn unread_variables(file: &Fragment) -> Vec<Error> {
    let mut depth = 0_usize;
    let mut warnings = Vec::new();
    for span in tags(&file.text).filter(|span| file.text[span.clone()].starts_with("{%")) {
        let mut words = words(&file.text[span.clone()]).map(|(_, word)| word);
        match (words.next(), words.next()) {
            (Some("macro"), _) => depth += 1,
            (Some("endmacro"), _) => depth = depth.saturating_sub(1),
            (Some("set"), Some(name)) if depth == 0 => warnings.push(
                Error::unsupported(format!(
                    "`{name}` is set outside any macro, so it gives empty text wherever it is read"
                ))
                .with_hint(format!("move the `set` into the macro that reads it, or write a macro `{name}()`"))
                .at(file.location(span)),
            ),
            _ => {}
        }
    }
    warnings
}

fn printed_name(tag: &str) -> Option<&str> {
    let name = tag.strip_prefix("{{")?.strip_suffix("}}")?.trim_matches(['-', '+']).trim();
    let is_one_word = words(name).next() == Some((0, name));
    Some(name).filter(|_| is_one_word && !name.starts_with(|first: char| first.is_ascii_digit()))
}
