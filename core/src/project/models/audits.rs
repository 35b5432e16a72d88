//! Reads audits: their definitions, and the `audits` property that applies them to a model.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::context::ReadContext;
use super::definition::{about, block, depends_on};
use super::properties::{Owner, Properties};
use super::statements::{Role, Statement};
use super::value::PropertyValue;
use super::{dialects, schedule};
use crate::base::error::closest;
use crate::base::source::Fragment;
use crate::macros::{self, Context};
use crate::model::{Audit, Kind, Macros, Model};
use crate::project::Loaded;
use crate::sql::lexer;
use crate::{Error, Location, ObjectName};

pub(super) const PROPERTIES: &[&str] = &["name", "dialect", "blocking", "skip", "defaults", "standalone", "formatting"];
pub(super) const STANDALONE: &[&str] = &[
    "cron",
    "cron_tz",
    "interval_unit",
    "start",
    "end",
    "depends_on",
    "description",
    "owner",
    "tags",
    "stamp",
    "project",
];

/// An `AUDIT (...)` block with its query.
#[derive(Clone, Debug)]
pub(super) struct Definition {
    /// In lower case.
    pub(super) name: String,
    pub(super) header: Fragment,
    properties: Properties<'static>,
    dialect: Option<String>,
    pub(super) query: Fragment,
    definitions: Vec<Fragment>,
    defaults: BTreeMap<String, String>,
    blocking: bool,
    skip: bool,
    standalone: bool,
}

/// Reads statements that are `AUDIT` blocks, each followed by any `@DEF` statements and one query.
pub(super) fn definitions(statements: &[Statement], scope: &ReadContext<'_>) -> Vec<Definition> {
    statements.chunk_by(|_, next| next.role != Role::Audit).filter_map(|group| definition(group, scope)).collect()
}

fn definition(statements: &[Statement], scope: &ReadContext<'_>) -> Option<Definition> {
    let (header, body) = statements.split_first()?;
    if header.role != Role::Audit {
        scope.fail(header.error("expected an AUDIT block", "start each audit with `AUDIT (name my_audit);`"));
        return None;
    }
    let owner = Owner { noun: "an audit", accepts: &[PROPERTIES, STANDALONE], misplaced: (&[], "") };
    let properties = block(header, owner, scope)?;
    let missing = || header.error("the audit has no name", "write it like `AUDIT (name my_audit);`");
    let name = properties.require("name", scope, missing, |value| value.text());
    let chosen = dialects::of_block(&properties, scope);
    let scope = &scope.with_any(chosen.as_ref());
    properties.flag("formatting", scope);
    let standalone = properties.flag("standalone", scope).unwrap_or(false);
    if !standalone && !properties.is_misspelt("standalone") {
        for property in STANDALONE.iter().filter_map(|name| properties.own(name)) {
            let warning =
                Error::project(format!("`{}` has no effect on an audit that is not standalone", property.name));
            scope.warn(warning.with_hint("remove it, or add `standalone true`").at(property.key.location()));
        }
    }
    let blocking = properties.read("blocking", scope, |value| match value.flag()? {
        true if standalone => Err(value.error("a standalone audit cannot block").with_hint("remove this property")),
        blocking => Ok(blocking),
    });
    let defaults = properties.own("defaults").and_then(|defaults| {
        defaults.value.read(scope.dialect(), |value| scope.check(value.arguments()).map(|pairs| as_sql(&pairs)))
    });
    let skip = properties.flag("skip", scope).unwrap_or(false);

    let (definitions, rest): (Vec<_>, Vec<_>) = body.iter().partition(|statement| statement.role == Role::Definition);
    let query = rest.iter().position(|statement| matches!(statement.role, Role::Query | Role::Call));
    if query.is_none() {
        scope.fail(header.error("the audit has no query", "follow the block with a SELECT of the rows that are wrong"));
    }
    let query = query?;
    for (_, extra) in rest.iter().enumerate().filter(|(index, _)| *index != query).take(1) {
        scope.fail(
            extra.error("an audit has one query and no other statement", "put `AUDIT (name ...);` before each query"),
        );
    }
    Some(Definition {
        name: name?.to_lowercase(),
        header: header.sql.clone(),
        properties,
        dialect: scope.macros.dialect.clone(),
        query: rest[query].sql.clone(),
        definitions: definitions.into_iter().map(|statement| statement.sql.clone()).collect(),
        defaults: defaults.unwrap_or_default(),
        blocking: blocking.unwrap_or(!standalone),
        skip,
        standalone,
    })
}

fn as_sql(arguments: &BTreeMap<String, PropertyValue<'_>>) -> BTreeMap<String, String> {
    arguments.iter().map(|(name, value)| (name.clone(), value.sql().to_owned())).collect()
}

/// The error for two audits of one name.
pub(super) fn duplicate(first: &Definition, second: &Definition) -> Error {
    let message = format!("the audit `{}` is already defined at {}", first.name, first.header.start());
    Error::project(message).with_hint("rename or remove one of them").at(second.header.start())
}

impl Definition {
    fn apply(&self, mut arguments: BTreeMap<String, String>) -> Audit {
        for (name, value) in &self.defaults {
            arguments.entry(name.clone()).or_insert_with(|| value.clone());
        }
        Audit { query: Some(self.query.clone()), ..unchecked(&self.name, self.blocking, arguments) }
    }

    /// The node of the graph for a standalone audit.
    pub(super) fn to_node(&self, scope: &ReadContext<'_>) -> Option<Loaded> {
        if !self.standalone || self.skip {
            return None;
        }
        let properties = &self.properties;
        let chosen = dialects::with_dialect(self.dialect.clone(), scope);
        let scope = &scope.with_any(chosen.as_ref());
        let audit = complete(self.apply(BTreeMap::new()), &self.definitions, &|| self.header.start(), scope);
        let schedule = schedule::read(properties, &Properties::default(), scope);
        let model = Model {
            reads: audit.reads.iter().cloned().chain(depends_on(properties, scope)).collect(),
            audits: vec![audit],
            stamp: properties.text("stamp", scope),
            about: about(properties, scope),
            ..Model::new(ObjectName::new("", &self.name), self.header.clone(), Kind::Audit, schedule)
        };
        Some(Loaded { model, statement_reads: BTreeSet::new() })
    }
}

fn unchecked(name: &str, blocking: bool, arguments: BTreeMap<String, String>) -> Audit {
    Audit { name: name.to_owned(), blocking, query: None, arguments, macros: Macros::default(), reads: BTreeSet::new() }
}

/// Adds the macros that an audit uses and the tables that it reads, and so checks that it expands.
fn complete(
    mut audit: Audit,
    definitions: &[Fragment],
    place: &dyn Fn() -> Location,
    scope: &ReadContext<'_>,
) -> Audit {
    let mut available = Cow::Borrowed(scope.macros);
    if !definitions.is_empty() {
        available.to_mut().definitions.extend_from_slice(definitions);
    }
    let arguments: Vec<_> =
        audit.arguments.values().filter(|sql| sql.contains('@')).map(|sql| Fragment::new("", sql.as_str())).collect();
    audit.macros = macros::used(audit.query.iter().chain(&arguments), &available, scope.dialect());
    match macros::audit_query(&audit, &Context { macros: &audit.macros, ..scope.context() }) {
        Ok(sql) => audit.reads = scope.tables(&sql).filter(|table| Some(table) != scope.this_model).collect(),
        Err(error) => {
            let texts: Vec<_> = audit.query.iter().chain(&arguments).map(|sql| sql.text.as_str()).collect();
            let place = place();
            let error = match error.location() {
                Some(inner) if audit.query.as_ref().is_some_and(|query| *query.path == inner.path) => {
                    error.context(format_args!("in the audit `{}`, as used at {place}", audit.name))
                }
                _ => super::context::relocated(&error).at(place),
            };
            scope.fail_to_expand(&texts.join(" "), error);
        }
    }
    audit
}

/// A model's audits: those that it lists, then those of `model_defaults`.
pub(super) fn applied(properties: &Properties<'_>, inline: &[Definition], scope: &ReadContext<'_>) -> Vec<Audit> {
    let mut applier = Applier { inline, scope, listed: BTreeSet::new(), audits: Vec::new() };
    for property in [properties.own("audits"), properties.default_of("audits")].into_iter().flatten() {
        property.value.read(scope.dialect(), |list| {
            for item in list.items() {
                if item.starts_with_macro() {
                    scope.expanded(item, |list| list.items().into_iter().for_each(|item| applier.add(item)));
                } else {
                    applier.add(item);
                }
            }
        });
    }
    let Applier { listed, audits, .. } = applier;
    for audit in inline.iter().filter(|audit| !(audit.skip || audit.standalone || listed.contains(&audit.name))) {
        let warning = Error::project(format!("the audit `{}` never runs", audit.name)).at(audit.header.start());
        scope.warn(warning.with_hint("list it in the model's `audits`"));
    }
    audits
}

struct Applier<'a> {
    inline: &'a [Definition],
    scope: &'a ReadContext<'a>,
    listed: BTreeSet<String>,
    audits: Vec<Audit>,
}

impl Applier<'_> {
    fn add(&mut self, item: PropertyValue<'_>) {
        if !item.is_null() {
            let audit = self.read(item.bare());
            self.audits.extend(audit);
        }
    }

    fn read(&mut self, item: PropertyValue<'_>) -> Option<Audit> {
        let scope = self.scope;
        let call =
            item.call().ok_or_else(|| item.expected("an audit", "`not_null(columns := (id))`, with commas between"));
        let (word, list) = scope.check(call)?;
        let name = scope.check(word.text())?.to_lowercase();
        self.listed.insert(name.clone());
        let mut arguments = scope.check(list.arguments())?;
        let blocking =
            arguments.remove("blocking").and_then(|value| scope.expanded(value, |value| scope.check(value.flag()))?);
        let given = &arguments;
        let defined = self.inline.iter().find(|audit| audit.name == name).or_else(|| scope.shared.audits.get(&name));
        let mut arguments = as_sql(given);
        let dialect = defined.map_or_else(|| dialects::of_built_in(&arguments, scope), |known| known.dialect.clone());
        for sql in arguments.values_mut() {
            *sql = dialects::argument(sql, dialect.as_deref(), &|| item.location(), scope);
        }
        let (mut audit, definitions) = match (defined, macros::built_in_audit(&name)) {
            (Some(definition), _) if definition.standalone => {
                let error = word.error(format!("the audit `{name}` is standalone, so no model can list it"));
                return scope.check(Err(error.with_hint("remove it here, or remove its `standalone true`")));
            }
            (Some(definition), _) if definition.skip => return None,
            (Some(definition), _) => {
                self.warn_of_misspelt_defaults(definition, given);
                (definition.apply(arguments), definition.definitions.as_slice())
            }
            (None, Some(built_in)) => {
                self.warn_of_slips(&name, built_in.parameters, given);
                (unchecked(&name, built_in.blocking, arguments), [].as_slice())
            }
            (None, None) => {
                scope.fail_to_expand(&name, self.unknown(&name, word));
                return None;
            }
        };
        audit.blocking = blocking.unwrap_or(audit.blocking);
        let chosen = dialects::with_dialect(dialect, scope);
        let scope = &scope.with_any(chosen.as_ref());
        Some(complete(audit, definitions, &|| item.location(), scope))
    }

    /// A misspelt argument that has a default is no error, and leaves the default in force.
    fn warn_of_misspelt_defaults(&self, audit: &Definition, given: &BTreeMap<String, PropertyValue<'_>>) {
        for (name, value) in given.iter().filter(|(name, _)| !audit.defaults.contains_key(*name)) {
            let left_out = audit.defaults.keys().filter(|known| !given.contains_key(*known));
            let Some(meant) = closest(name, left_out) else { continue };
            let texts = audit.definitions.iter().chain([&audit.query]).map(|sql| sql.text.as_str());
            let mut words =
                texts.flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
            if !words.any(|word| word.eq_ignore_ascii_case(name)) {
                let message =
                    format!("the audit `{}` does not use `{name}`, and `{meant}` has its default", audit.name);
                self.scope.warn(value.error(message).with_hint(format!("did you mean `{meant}`?")));
            }
        }
    }

    /// Arguments with which a built-in audit checks less than its author meant.
    fn warn_of_slips(&self, audit: &str, parameters: &[&str], given: &BTreeMap<String, PropertyValue<'_>>) {
        for (name, value) in given {
            let is_variable = || given.values().any(|other| other.sql().to_lowercase().contains(&format!("@{name}")));
            if !parameters.contains(&name.as_str()) && !is_variable() {
                let warning = value.error(format!("the audit `{audit}` has no argument `{name}`, so it is ignored"));
                let known = [parameters, &["blocking"]].concat();
                self.scope.warn(warning.with_hint(format!("it takes {}", known.join(", "))).suggest(name, known));
            } else if name.contains("column") {
                for text in value
                    .items()
                    .iter()
                    .filter(|item| matches!(item.tokens, [only] if only.kind == lexer::Kind::String))
                {
                    let warning =
                        text.error(format!("the audit `{audit}` checks the text {}, and no column", text.sql()));
                    self.scope.warn(warning.with_hint("write the column's name without the quotes"));
                }
            }
        }
    }

    fn unknown(&self, name: &str, word: PropertyValue<'_>) -> Error {
        let defined = self.inline.iter().map(|audit| &audit.name).chain(self.scope.shared.audits.keys()).cloned();
        let known: BTreeSet<_> = defined.chain(macros::built_in_audit_names()).collect();
        let is_longer = |known: &&String| known.starts_with(&format!("{name}_")) && !known.ends_with("_non_blocking");
        let longer: Vec<_> = known.iter().filter(is_longer).map(|known| format!("`{known}`")).collect();
        let hint = match longer.is_empty() {
            true => "define it in the `audits` folder, or after the model's query".to_owned(),
            false => format!("did you mean {}?", longer.join(" or ")),
        };
        word.error(format!("unknown audit `{name}`")).with_hint(hint).suggest(name, known)
    }
}
