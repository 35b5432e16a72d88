//! Reads the properties that a model hands on to the warehouse.

use super::context::ReadContext;
use super::properties::{Properties, Property};
use super::value::PropertyValue;
use crate::Error;
use crate::adapter::Storage;
use crate::model::{Kind, Model};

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
    let mut physical = merged(properties, &["physical_properties", "table_properties"], scope);
    for name in ["table_format", "storage_format"].into_iter().filter(|_| has_table) {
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
    model.virtual_properties = merged(properties, &["virtual_properties"], scope);
    model.session_properties = merged(properties, &["session_properties"], scope);
}

/// The pairs of `model_defaults` with the model's own over them, in order of name. `None` or NULL unsets one.
fn merged(properties: &Properties<'_>, spellings: &[&str], scope: &ReadContext<'_>) -> Vec<(String, String)> {
    let layers = spellings.iter().flat_map(|name| [properties.default_of(name), properties.own(name)]).flatten();
    let pairs = |property: &Property| {
        property.read(scope, |pairs| {
            let pair = |(key, value): (PropertyValue<'_>, PropertyValue<'_>)| {
                Ok((key.text()?.to_lowercase(), (!value.is_null()).then(|| value.sql().to_owned())))
            };
            pairs.pairs()?.into_iter().map(pair).collect::<crate::Result<Vec<_>>>()
        })
    };
    let merged: std::collections::BTreeMap<_, _> = layers.filter_map(pairs).flatten().collect();
    merged.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
