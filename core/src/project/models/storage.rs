//! Reads the properties that a model hands on to the warehouse.

use std::collections::BTreeMap;

use super::context::ReadContext;
use super::properties::Properties;
use super::value::{PropertyValue, Source};
use crate::adapter::{Dialect, Storage};
use crate::base::source::Fragment;
use crate::model::{Kind, LateProperties, Model};
use crate::{Error, Location, Result, macros};

/// Properties of a model that reach the warehouse among its `physical_properties`.
pub(crate) const FORMATS: [&str; 2] = ["table_format", "storage_format"];

pub(super) fn read(model: &mut Model, properties: &Properties<'_>, options: &Properties<'_>, scope: &ReadContext<'_>) {
    let has_table = match &model.kind {
        Kind::View(view) => view.materialized || view.managed,
        kind => kind.is_stored(),
    };
    let layout = |name| {
        let read = |value: PropertyValue<'_>| {
            if has_table {
                return value.list(PropertyValue::expression);
            }
            let error = value.error(format!("a model of the kind {} has no table", model.kind.name()));
            Err(error.with_hint("remove this property, or use a kind such as FULL"))
        };
        properties.read(name, scope, read).unwrap_or_default()
    };
    let faults = scope.faults();
    let partitioned_by = layout("partitioned_by");
    let clustered_by = layout("clustered_by");
    if model.kind == Kind::Partition
        && partitioned_by.is_empty()
        && scope.faults() == faults
        && !properties.is_misspelt("partitioned_by")
    {
        let error = Error::project("the kind INCREMENTAL_BY_PARTITION needs `partitioned_by`");
        let place = properties.location("kind").unwrap_or_else(|| model.header.start());
        scope.fail(error.with_hint("add a property like `partitioned_by region` after the kind").at(place));
    }
    if !model.kind.is_stored() {
        return;
    }
    let mut late = LateProperties::default();
    let mut physical = merged(properties, &["physical_properties", "table_properties"], &mut late.physical, scope);
    for name in FORMATS.into_iter().filter(|_| has_table) {
        physical.extend(properties.text(name, scope).map(|format| (name.to_owned(), scope.dialect().string(&format))));
    }
    let time_column = match &model.kind {
        Kind::TimeRange(time) if options.flag("partition_by_time_column", scope) != Some(false) => {
            Some(time.name.clone())
        }
        _ => None,
    };
    model.storage = Storage {
        partitioned_by,
        clustered_by,
        time_column,
        properties: physical,
        updated_by_row: false,
        exact_text: false,
    };
    model.virtual_properties = merged(properties, &["virtual_properties"], &mut late.published, scope);
    model.session_properties = merged(properties, &["session_properties"], &mut late.session, scope);
    if late != LateProperties::default() {
        let lists = late.physical.iter().chain(&late.published).chain(&late.session);
        late.macros = macros::used(lists, scope.macros, scope.dialect());
        model.late_properties = late;
    }
    model.physical_schema = properties.read("physical_schema_override", scope, |value| match value.text()? {
        name if name.trim().is_empty() => Err(value.expected("a schema's name", "`lake`")),
        name => Ok(scope.dialect().warehouse().fold_unquoted(&name)),
    });
}

/// The pairs of `model_defaults` with the model's own over them. The lists go in `late` if a run could expand them otherwise.
fn merged(
    properties: &Properties<'_>,
    spellings: &[&str],
    late: &mut Vec<Fragment>,
    scope: &ReadContext<'_>,
) -> Vec<(String, String)> {
    let layers = spellings.iter().flat_map(|name| [properties.default_of(name), properties.own(name)]).flatten();
    let is_late = layers.clone().any(|list| macros::reads_the_run(&list.value.sql, scope.macros, scope.dialect()));
    if !is_late {
        return merge(layers.filter_map(|list| list.read(scope, pairs)));
    }
    late.extend(layers.clone().map(|list| list.value.sql.clone()));
    merge(layers.filter_map(|list| {
        let sql = scope.expand_value(&list.value)?;
        let loaded = expanded_pairs(sql, list.value.location(), scope.dialect());
        scope.check(loaded.map_err(|error| error.context(format_args!("`{}`", list.name))))
    }))
}

/// Lower-case names, and values as SQL. `None` or NULL gives none.
type Pairs = Vec<(String, Option<String>)>;

fn pairs(list: PropertyValue<'_>) -> Result<Pairs> {
    let pair = |(key, value): (PropertyValue<'_>, PropertyValue<'_>)| {
        Ok((key.text()?.to_lowercase(), (!value.is_null()).then(|| value.sql().to_owned())))
    };
    list.pairs()?.into_iter().map(pair).collect()
}

/// Reads a list whose macros have been expanded.
pub(crate) fn expanded_pairs(sql: String, origin: Location, dialect: &Dialect) -> Result<Pairs> {
    Source::derived(sql, origin).read(dialect, |list| if list.is_null() { Ok(Vec::new()) } else { pairs(list) })
}

/// In order of name. A later list's value wins, and one that has no value unsets the name.
pub(crate) fn merge(lists: impl IntoIterator<Item = Pairs>) -> Vec<(String, String)> {
    let merged: BTreeMap<_, _> = lists.into_iter().flatten().collect();
    merged.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
