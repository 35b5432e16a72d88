//! The edge of Jinja: text and named values go in, and text or an error with its place comes out.
//!
//! What those values are is for a sort of project to say.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::{AutoEscape, Environment, ErrorKind, Value as Jinja};

use super::python::{self, meter, rewrite};
use super::scan::{tags, words};
use super::size;
use super::source::Source;
use super::stack::{check_tags, on_large_stack};
use crate::base::source::Fragment;
use crate::macros::expander::Bindings;
use crate::{Error, Result};

const FUEL: u64 = 4_000_000;
const RECURSION_LIMIT: usize = 150;

/// The `{% macro %}` blocks of a file in the project's `macros` folder, and the imports that they need, by name.
pub(crate) fn jinja_macros(file: &Fragment) -> Result<Vec<(String, Fragment)>> {
    check_tags(file)?;
    let mut blocks = Vec::new();
    let mut open = Vec::new();
    let mut import_spans = Vec::new();
    for span in tags(&file.text).filter(|span| file.text[span.clone()].starts_with("{%")) {
        let mut words = words(&file.text[span.clone()]).map(|(_, word)| word);
        match words.next() {
            Some("macro") => open.push((words.next().unwrap_or_default(), span)),
            Some("endmacro") => {
                if let Some((name, start)) = open.pop().filter(|_| open.is_empty()) {
                    blocks.push((name.to_owned(), file.slice(start.start..span.end)));
                }
            }
            Some("import" | "from") if open.is_empty() => import_spans.push(span),
            _ => {}
        }
    }
    let environment = Environment::new();
    let (broken, imported) = on_large_stack(|| {
        let error = |block: &Fragment| {
            let mut source = Source::default();
            source.add(block, Vec::new());
            Some(locate(&environment.template_from_str(&block.text).err()?, &source))
        };
        (blocks.iter().filter_map(|(_, block)| error(block)).collect::<Vec<_>>(), imports(file, import_spans, &blocks))
    })?;
    let unclosed = open.first().map(|(name, span)| {
        Error::project(format!("the Jinja macro `{name}` has no `{{% endmacro %}}`")).at(file.location(span.clone()))
    });
    Error::check(broken.into_iter().chain(unclosed))?;
    Ok([blocks, imported].concat())
}

/// The imports outside a file's macros, by each new name that they give and that the macros use.
fn imports(
    file: &Fragment,
    spans: Vec<std::ops::Range<usize>>,
    macros: &[(String, Fragment)],
) -> Vec<(String, Fragment)> {
    let used: BTreeSet<_> = macros.iter().filter(|_| !spans.is_empty()).flat_map(|(_, block)| names(block)).collect();
    let aliases = |tag: Fragment| rewrite::aliases(&tag.text).into_iter().map(move |alias| (alias, tag.clone()));
    spans
        .into_iter()
        .map(|span| file.slice(span))
        .flat_map(aliases)
        .filter(|(alias, _)| used.contains(alias.as_str()))
        .collect()
}

/// Whether two definitions of one name mean the same. Any import of a whole file brings every macro.
pub(crate) fn are_same_import(first: &Fragment, second: &Fragment) -> bool {
    let is_whole = |tag: &Fragment| names(tag).next() == Some("import");
    !is_macro(first) && (first.text == second.text || (is_whole(first) && is_whole(second)))
}

fn is_macro(definition: &Fragment) -> bool {
    names(definition).next() == Some("macro")
}

/// Every word in a template's tags.
pub(super) fn names(template: &Fragment) -> impl Iterator<Item = &str> {
    tags(&template.text).flat_map(|span| words(&template.text[span])).map(|(_, word)| word)
}

/// `definitions` are from [`jinja_macros`]. `globals` gives the values that the template and those can name.
pub(super) fn render<'g>(
    template: &Fragment,
    definitions: &BTreeMap<String, Fragment>,
    globals: impl FnOnce() -> Result<BTreeMap<&'g str, Jinja>, minijinja::Error> + Send,
) -> Result<String> {
    check_tags(template)?;
    on_large_stack(|| {
        let (macros, imports): (Vec<_>, Vec<_>) = definitions.iter().partition(|(_, block)| is_macro(block));
        let macro_names: Vec<_> = macros.iter().map(|(name, _)| name.as_str()).collect();
        let mut source = Source::default();
        for part in macros.iter().chain(&imports).map(|(_, block)| *block).chain([template]) {
            source.add(part, size::checks_around(&part.text, rewrite::insertions(&part.text, &macro_names)));
        }
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        environment.set_recursion_limit(RECURSION_LIMIT);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        size::enforce(&mut environment);
        python::install(&mut environment);
        meter::metered(|| environment.render_str(source.text(), Jinja::from_pairs(globals()?)))
            .map_err(|error| locate(&error, &source))
    })?
}

fn locate(error: &minijinja::Error, source: &Source) -> Error {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    let located = match error.kind() {
        ErrorKind::OutOfFuel => Error::project("the Jinja block takes too many steps, or makes too much text")
            .with_hint("look for loops within loops, or put long lists in a seed"),
        ErrorKind::UnknownFunction => Error::project(format!("Jinja: {}{detail}", error.kind()))
            .with_hint("define it in `macros/*.sql` or `macros/*.py`: dbt's functions are not supported"),
        _ if size::is_passed(error) => Error::project(format!("Jinja{detail}"))
            .with_hint("look for a loop or a macro that puts a list into itself, or adds it to itself"),
        kind => Error::project(format!("Jinja: {kind}{detail}")),
    };
    match error.range().and_then(|span| source.origin(span)) {
        Some((template, span)) => Bindings::of(template).locate(located, span),
        None => located,
    }
}
