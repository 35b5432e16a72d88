//! `table_diff`: finds the tables to compare.

use std::collections::HashSet;
use std::sync::Mutex;

use super::{DiffSide, Pair, TableDiffOptions, TableDiffs, across};
use crate::base::graph;
use crate::base::sync::lock;
use crate::commands::audit::built_table;
use crate::commands::{Commands, table_diff};
use crate::model::{Kind, Model};
use crate::snapshot::{Layout, Node};
use crate::state::State;
use crate::{Error, Result};

impl Commands {
    pub(crate) fn table_diff(&self, source: &str, target: &str, options: &TableDiffOptions) -> Result<TableDiffs> {
        let mut result = TableDiffs { source: source.into(), target: target.into(), ..TableDiffs::default() };
        let names_models = options.model.is_some() || !options.select.is_empty();
        let pairs = match names_models || !(source.contains(['.', '|']) || target.contains(['.', '|'])) {
            true => self.model_pairs(options, &mut result)?,
            false => vec![self.table_pair([source, target], options)?],
        };
        let slots: Vec<_> = pairs.iter().map(|pair| (pair, Mutex::new(None))).collect();
        graph::each(&slots, self.engine.workers, |(pair, slot)| {
            let diff = match &pair.gateways {
                [source, target] if source != target => across::compare_copies(&self.engine, pair, options),
                [gateway, _] => {
                    let engine = self.engine.through(gateway.as_deref())?;
                    engine.warehouse.with(|connection| table_diff::compare(connection, pair, options))
                }
            };
            *lock(slot) = Some(diff.map_err(|error| pair.model.iter().fold(error, Error::context))?);
            Ok(())
        })?;
        let (diffs, skipped): (_, Vec<_>) = slots.iter().filter_map(|(_, slot)| lock(slot).take()).unzip();
        let skipped: HashSet<_> = skipped.into_iter().flatten().collect();
        let unknown = options.skip_columns.iter().filter(|name| !pairs.is_empty() && !skipped.contains(name));
        let warning = |name| Error::usage(format!("no compared table has a column `{name}` to skip"));
        Ok(TableDiffs { diffs, warnings: unknown.map(warning).collect(), ..result })
    }

    fn table_pair(&self, names: [&str; 2], options: &TableDiffOptions) -> Result<Pair> {
        let [source, target] = names.map(|text| {
            let (gateway, text) = self.split_gateway(text)?;
            let table = self.engine.through(gateway.as_deref())?.names().parse(text).ok_or_else(|| {
                Error::usage(format!("`{text}` is not the name of a table")).with_hint(
                    "compare two tables, like `shop.orders:old.orders`, or two environments, like `prod:dev`",
                )
            })?;
            Ok::<_, Error>((DiffSide { table, is_preview: false, row_count: 0 }, gateway))
        });
        let [(source, source_gateway), (target, target_gateway)] = [source?, target?];
        if options.on.is_empty() && !options.allow_missing_grain {
            return Err(Error::usage("tables have no grain, so nothing says which rows to pair")
                .with_hint("name the columns that identify a row, like `--on id --on day`, or only count rows with `--warn-grain-check`"));
        }
        Ok(Pair {
            model: None,
            sides: [source, target],
            gateways: [source_gateway, target_gateway],
            key: options.on.clone(),
        })
    }

    /// Reads `gateway|table`. The selected gateway is `None`.
    fn split_gateway<'t>(&self, text: &'t str) -> Result<(Option<String>, &'t str)> {
        let split = text.split_once('|').filter(|(gateway, _)| !gateway.contains(['"', '`']));
        let Some((gateway, table)) = split else { return Ok((None, text)) };
        let gateway = gateway.trim().to_lowercase();
        if !self.engine.configs().any(|config| config.gateways().contains(&gateway)) {
            self.engine.config.for_gateway(&gateway)?;
        }
        Ok((Some(gateway).filter(|name| *name != self.engine.config.gateway), table))
    }

    /// The models that have two tables. The others are listed in `result`.
    fn model_pairs(&self, options: &TableDiffOptions, result: &mut TableDiffs) -> Result<Vec<Pair>> {
        let source = self.built_layout(Some(&result.source))?;
        let target = self.built_layout(Some(&result.target))?;
        result.source = source.0.environment.clone();
        result.target = target.0.environment.clone();
        let removed = source.0.nodes.iter().filter(|node| target.0.node(node.name()).is_none());
        let models: Vec<_> = target.0.nodes.iter().chain(removed).map(|node| node.model.clone()).collect();

        let (patterns, named): (Vec<_>, Vec<_>) = options.model.iter().partition(|text| text.contains(['*', '+', ':']));
        let named = named.first().map(|name| self.find(name, &models)).transpose()?.map(|model| &model.name);
        let selectors: Vec<_> = options.select.iter().chain(patterns).cloned().collect();
        let mut selected = self.select(&selectors, &models)?;
        selected.extend(named.cloned());

        let needs_grain = !options.allow_missing_grain && !selected.is_empty();
        let mut pairs = Vec::new();
        let mut errors = Vec::new();
        for model in models.iter().filter(|model| selected.is_empty() || selected.contains(&model.name)) {
            let name = &model.name;
            let is_named = Some(&model.name) == named;
            let nodes =
                [&source, &target].map(|(layout, _)| layout.node(name).filter(|node| node.model.kind.is_stored()));
            match nodes {
                [Some(before), Some(after)] => match [side(before, &source), side(after, &target)] {
                    [Ok(before), Ok(after)] if before.table == after.table => result.same_table.push(name.clone()),
                    [Ok(left), Ok(right)] => {
                        let keys = [options.on.clone(), key(&after.model), key(&before.model)];
                        let key = keys.into_iter().find(|key| !key.is_empty()).unwrap_or_default();
                        errors.extend((key.is_empty() && needs_grain).then(|| no_grain(model)));
                        let gateways = [before, after].map(|node| node.model.macros.gateway.clone());
                        pairs.push(Pair { model: Some(name.clone()), sides: [left, right], gateways, key });
                    }
                    sides => errors.extend(sides.into_iter().filter_map(Result::err)),
                },
                [None, None] if is_named => {
                    errors.push(Error::usage(format!("{name} is of kind {}, which has no table", model.kind.name())));
                }
                [before, _] if is_named => {
                    let environment = if before.is_none() { &result.source } else { &result.target };
                    errors.push(Error::usage(format!("{name} has no table in {environment}")));
                }
                [Some(_), None] => result.source_only.push(name.clone()),
                [None, Some(_)] => result.target_only.push(name.clone()),
                [None, None] => {}
            }
        }
        Error::check(errors).map(|()| pairs)
    }
}

fn side(node: &Node, (layout, state): &(Layout, State)) -> Result<DiffSide> {
    let table = built_table(node, &state.tables).ok_or_else(|| {
        Error::usage(format!("{} has not been built in {}", node.name(), layout.environment))
            .with_hint(format!("`sqlweir plan {}` builds it", layout.environment))
    })?;
    Ok(DiffSide { table: table.name.clone(), is_preview: table.preview.is_some(), row_count: 0 })
}

fn key(model: &Model) -> Vec<String> {
    match (model.about.grains.first(), &model.kind) {
        (Some(grain), _) => grain.clone(),
        (None, Kind::UniqueKey(unique)) => unique.key.clone(),
        (None, _) => Vec::new(),
    }
}

fn no_grain(model: &Model) -> Error {
    Error::usage(format!("{} has no grain, so nothing says which rows to pair", model.name))
        .at(model.header.start())
        .with_hint("give it a `grain`, name the columns with `--on`, or only count its rows with `--warn-grain-check`")
}
