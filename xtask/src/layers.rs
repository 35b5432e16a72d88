//! `cargo xtask layers`: each module of core imports only from the layers below its own.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::shell;

/// From the bottom up. Modules that share a layer do not know each other.
const LAYERS: &[&[&str]] = &[
    &["base"],
    &["sql"],
    &["adapter"],
    &["model"],
    &["python"],
    &["translation"],
    &["macros"],
    &["project"],
    &["snapshot"],
    &["format"],
    &["state"],
    &["render"],
    &["stages"],
    &["engine"],
    &["plan", "execute"],
    &["commands"],
    &["workspace"],
];

/// What only tests are compiled with, and any may use.
const TEST_HELPERS: &str = "testing";

pub(crate) fn run() -> Result<()> {
    let root = shell::root().join("core/src");
    let exports = exports(&tokens(&root.join("lib.rs"))?);
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&root).sort_by_file_name() {
        let path = entry?.into_path();
        let file = path.strip_prefix(&root)?;
        if file.extension().is_some_and(|extension| extension == "rs") && file != Path::new("lib.rs") {
            let found = check(file, tokens(&path)?, &exports);
            faults.extend(found.into_iter().map(|fault| format!("core/src/{}: {fault}", file.display())));
        }
    }
    ensure!(
        faults.is_empty(),
        "{}\nmove what both need into the lower layer: see docs/architecture.md",
        faults.join("\n")
    );
    Ok(())
}

fn tokens(path: &Path) -> Result<TokenStream> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    text.parse().map_err(|error| anyhow!("{}: {error}", path.display()))
}

fn height(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn check(file: &Path, tokens: TokenStream, exports: &HashMap<String, String>) -> Vec<String> {
    let path = file.with_extension("");
    let modules: Vec<_> = path.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod").collect();
    let Some(&own) = modules.first().filter(|own| **own != TEST_HELPERS) else { return Vec::new() };
    let Some(own_height) = height(own) else { return vec![format!("`{own}` is in no layer")] };
    let mut names = BTreeSet::new();
    names_at_root(tokens, modules.len(), &mut names);
    let fault = |name: String| {
        let module = exports.get(&name).unwrap_or(&name);
        let is_allowed = module == own || module == TEST_HELPERS || height(module).is_some_and(|it| it < own_height);
        (!is_allowed).then(|| format!("`{own}` imports `{name}`, which is not below it"))
    };
    names.into_iter().filter_map(fault).collect()
}

/// Gathers what the code names directly under the crate's root. `depth` is how many `super`s lead there.
fn names_at_root(tokens: TokenStream, depth: usize, names: &mut BTreeSet<String>) {
    let tokens = Vec::from_iter(tokens);
    let is = |index: usize, text: &str| match tokens.get(index) {
        Some(TokenTree::Ident(word)) => word == text,
        Some(TokenTree::Punct(mark)) => text.starts_with(mark.as_char()),
        _ => false,
    };
    let leads_on = |index: usize, word: &str| is(index, word) && is(index + 1, ":") && is(index + 2, ":");
    for (index, token) in tokens.iter().enumerate() {
        let steps = match () {
            () if leads_on(index, "crate") => Some(1),
            () => (0..depth).all(|step| leads_on(index + 3 * step, "super")).then_some(depth),
        };
        names.extend(steps.and_then(|steps| tokens.get(index + 3 * steps)).into_iter().flat_map(first_words));
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && is(index.wrapping_sub(2), "mod");
            names_at_root(group.stream(), depth + usize::from(is_module), names);
        }
    }
}

/// A word, or the first word of each path in `{a::b, c}`.
fn first_words(token: &TokenTree) -> Vec<String> {
    let TokenTree::Group(group) = token else { return vec![token.to_string()] };
    let tokens = Vec::from_iter(group.stream());
    let paths = tokens.split(|token| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ','));
    paths.filter_map(<[_]>::first).flat_map(first_words).collect()
}

/// The module behind each name that `lib.rs` exports with `pub use`.
fn exports(lib: &TokenStream) -> HashMap<String, String> {
    let tokens = Vec::from_iter(lib.clone());
    let statements = tokens.split(|token| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ';'));
    let mut exports = HashMap::new();
    for statement in statements {
        let mut words = statement.iter().skip_while(|token| !matches!(token, TokenTree::Ident(word) if word == "use"));
        if let (Some(module), Some(last)) = (words.nth(1), words.last()) {
            exports.extend(first_words(last).into_iter().map(|name| (name, module.to_string())));
        }
    }
    exports
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(file: &str, code: &str) -> usize {
        let exports = exports(&"mod plan; pub use plan::{Plan, Step}; pub use base::error::Error;".parse().unwrap());
        check(Path::new(file), code.parse().unwrap(), &exports).len()
    }

    #[test]
    fn an_upward_import_is_found_however_it_is_spelt() {
        for code in [
            "use crate::plan::Plan;",
            "use crate::{Error, plan::{self, Step}};",
            "use crate::Plan;",
            "use super::super::plan;",
            "fn f() { vec![crate::execute::run()]; }",
            "mod tests { use super::super::super::commands; }",
        ] {
            assert_eq!(faults("state/store.rs", code), 1, "{code}");
        }
        assert_eq!(faults("plan/mod.rs", "use super::execute;"), 1);
        assert_eq!(faults("stray.rs", ""), 1);
    }

    #[test]
    fn imports_from_below_and_from_its_own_module_pass() {
        let code = r#"use crate::{Error, sql, state::Table}; use super::plan; pub(crate) fn f() { "crate::plan"; }
            mod tests { use super::super::Table; use crate::testing; }"#;
        assert_eq!(faults("state/store.rs", code), 0);
    }
}
