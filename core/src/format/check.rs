//! Proves that a file which has been laid out means what it meant.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rayon::prelude::*;

use crate::adapter::Dialect;
use crate::base::digest::Digest;
use crate::base::source::Fragment;
use crate::macros::{self, Context, Language};
use crate::model::Model;
use crate::project::config::Config;
use crate::project::excerpt;
use crate::project::models::outline::{Outline, Part};
use crate::snapshot::fingerprint::{self, Fingerprint};
use crate::snapshot::tokens;
use crate::sql::lexer::{self, Kind, Token};

/// Whether two texts have the same comments, and the same tokens as a fingerprint sees them.
pub(super) fn has_same_tokens(old: &str, new: &str, outline: &Outline<'_>) -> bool {
    let (old_comments, old) = split(old, outline.dialect);
    let (new_comments, new) = split(new, outline.dialect);
    // The case of a block's first word and of its kind never reaches a hash.
    let is_word_of_block = |index: usize| {
        let statement = outline.statements.partition_point(|(_, bytes)| bytes.end <= old[index].start);
        outline.statements.get(statement).is_some_and(|(part, bytes)| {
            *part == Part::Header && (bytes.start == old[index].start || old[index - 1].is("kind"))
        })
    };
    let is_same = |index: usize| {
        let is_folded = || tokens::reserved(&old[index], old.get(index.wrapping_sub(1)), old.get(index + 1)).is_some();
        old[index].text == new[index].text
            || (old[index].is(new[index].text) && (is_folded() || is_word_of_block(index)))
    };
    let old_comments = old_comments.iter().map(|comment| comment.text.trim_end());
    old_comments.eq(new_comments.iter().map(|comment| comment.text.trim_end()))
        && old.len() == new.len()
        && (0..old.len()).all(is_same)
}

fn split<'a>(text: &'a str, dialect: &Dialect) -> (Vec<Token<'a>>, Vec<Token<'a>>) {
    lexer::scan(text, dialect).partition(|token| token.kind == Kind::Comment)
}

/// What the loader makes of one file.
#[derive(Default, PartialEq)]
pub(super) struct Meaning {
    /// A fingerprint covers the descriptions of a model and of its columns.
    models: Vec<(Fingerprint, Option<Digest>)>,
    faults: usize,
}

/// The meaning of each file, by its path. A file of audits that are not standalone has none of its own.
pub(super) fn meanings<'f>(
    files: impl Iterator<Item = &'f Fragment>,
    config: &Config,
    language: Language<'_>,
) -> BTreeMap<String, Meaning> {
    let texts: BTreeMap<PathBuf, &str> = files.map(|file| (config.root.join(&*file.path), &*file.text)).collect();
    let (models, errors) = excerpt::read(&texts, config, language);
    let hash = |model: Model| {
        let hashes =
            (fingerprint::of(&model, model.names(language.names).dialect.warehouse()), expansion(&model, language));
        (model.header.path.to_string(), hashes)
    };
    let mut meanings: BTreeMap<String, Meaning> = BTreeMap::new();
    for (path, hashes) in models.into_par_iter().map(hash).collect::<Vec<_>>() {
        meanings.entry(path).or_default().models.push(hashes);
    }
    for place in errors.iter().filter_map(crate::Error::location) {
        meanings.entry(place.path.clone()).or_default().faults += 1;
    }
    meanings
}

/// A macro can put the text of its argument into a string or a name, which no fingerprint would show.
fn expansion(model: &Model, language: Language<'_>) -> Option<Digest> {
    let query = model.query.as_ref()?;
    let dialect = model.names(language.names).dialect;
    let has_arguments = || {
        let tokens = lexer::tokenize(&query.text, dialect);
        tokens.array_windows().any(|[name, open]| name.kind == Kind::Macro && open.is("("))
    };
    let has_variables = !model.macros.definitions.is_empty() || !model.macros.blueprint.is_empty();
    if !(has_variables || (query.text.contains('@') && has_arguments())) {
        return None;
    }
    let context = Context { this_model: Some(&model.name), ..Context::loading(language, &model.macros) };
    let expansion = macros::expand(query, &context).ok().filter(|expansion| !expansion.varies)?;
    Some(fingerprint::of_sql(&expansion.sql, dialect))
}
