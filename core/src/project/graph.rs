//! Puts models in order, parents first, and finds duplicate names and cycles. Nothing here recurses.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;

use super::Loaded;
use crate::model::{Kind, Model};
use crate::{Error, Location, ObjectName};

/// Among the models whose parents have had their turn, the first by name comes next.
pub(super) fn order(mut loaded: Vec<Loaded>, errors: &mut Vec<Error>) -> Vec<Arc<Model>> {
    loaded.sort_by(|left, right| left.model.name.cmp(&right.model.name));
    loaded.dedup_by(|second, first| {
        let is_duplicate = second.model.name == first.model.name;
        errors.extend(
            is_duplicate.then(|| duplicate(&first.model, [&*first, &*second].map(|one| one.model.header.start()))),
        );
        is_duplicate
    });
    let indices = indices(loaded.iter().map(|node| &node.model));
    let mut parents = parents(loaded.iter().map(|node| &node.model));

    let mut readers: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (index, node) in loaded.iter_mut().enumerate() {
        for table in std::mem::take(&mut node.statement_reads) {
            match indices.get(&table) {
                Some(target) => readers.entry(*target).or_default().push(index),
                None => drop(node.model.reads.insert(table)),
            }
        }
    }
    for (reader, target) in add_where_acyclic(&mut parents, &readers) {
        let table = loaded[target].model.name.clone();
        loaded[reader].model.reads.insert(table);
    }

    let order = sorted(&parents);
    errors.extend(cycles(&parents, &order).iter().map(|cycle| cycle_error(cycle, &loaded)));
    let mut models: Vec<_> = loaded.into_iter().map(|node| Some(node.model)).collect();
    order.into_iter().filter_map(|index| models[index].take().map(Arc::new)).collect()
}

fn indices<'m>(models: impl Iterator<Item = &'m Model>) -> HashMap<ObjectName, usize> {
    models.enumerate().map(|(index, model)| (model.name.clone(), index)).collect()
}

/// For each model, the positions of the models that it reads.
pub(super) fn parents<'m>(models: impl Iterator<Item = &'m Model> + Clone) -> Vec<Vec<usize>> {
    let indices = indices(models.clone());
    models.map(|model| model.reads.iter().filter_map(|table| indices.get(table).copied()).collect()).collect()
}

/// Adds the edges from each target's readers to it, except those that would close a cycle, and gives those added.
fn add_where_acyclic(parents: &mut [Vec<usize>], readers: &BTreeMap<usize, Vec<usize>>) -> Vec<(usize, usize)> {
    let edges = readers.iter().flat_map(|(target, readers)| readers.iter().map(move |reader| (*reader, *target)));
    let mut with_all = parents.to_vec();
    edges.for_each(|(reader, target)| with_all[reader].push(target));
    // A model that can be sorted even with every edge is in no cycle, so only the others need a search.
    let is_safe = marked(parents.len(), &sorted(&with_all));
    let mut added = Vec::new();
    for (&target, readers) in readers {
        let upstream = if is_safe[target] { Vec::new() } else { reachable(parents, [target]) };
        for &reader in readers.iter().filter(|reader| upstream.get(**reader) != Some(&true)) {
            parents[reader].push(target);
            added.push((reader, target));
        }
    }
    added
}

fn marked(count: usize, nodes: &[usize]) -> Vec<bool> {
    let mut marks = vec![false; count];
    nodes.iter().for_each(|node| marks[*node] = true);
    marks
}

/// For each node, whether it is a start or the edges lead to it from one.
pub(super) fn reachable(edges: &[Vec<usize>], starts: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let mut seen = vec![false; edges.len()];
    let mut pending = Vec::from_iter(starts);
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            pending.extend(&edges[node]);
        }
    }
    seen
}

pub(super) fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|to| reversed[*to].push(from));
    }
    reversed
}

/// The nodes that are neither in a cycle nor below one, parents first.
fn sorted(parents: &[Vec<usize>]) -> Vec<usize> {
    let children = reversed(parents);
    let mut waiting: Vec<_> = parents.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..parents.len()).filter(|node| waiting[*node] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(parents.len());
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for &child in &children[node] {
            waiting[child] -= 1;
            ready.extend((waiting[child] == 0).then_some(Reverse(child)));
        }
    }
    order
}

/// Cycles that share no node. Every node that was not sorted has a parent that was not, so following those ends in one.
fn cycles(parents: &[Vec<usize>], order: &[usize]) -> Vec<Vec<usize>> {
    let is_sorted = marked(parents.len(), order);
    let mut seen = is_sorted.clone();
    let mut cycles = Vec::new();
    for start in 0..parents.len() {
        let mut path = Vec::new();
        let mut next = Some(start);
        while let Some(node) = next.filter(|node| !seen[*node]) {
            seen[node] = true;
            path.push(node);
            next = parents[node].iter().copied().find(|parent| !is_sorted[*parent]);
        }
        cycles.extend(path.iter().position(|node| Some(*node) == next).map(|first| path.split_off(first)));
    }
    cycles
}

fn cycle_error(cycle: &[usize], loaded: &[Loaded]) -> Error {
    const MOST_SHOWN: usize = 30;
    let model = |position: usize| &loaded[cycle[position % cycle.len()]].model;
    let mut chain: Vec<_> = (0..cycle.len().min(MOST_SHOWN)).map(|position| model(position).name.to_string()).collect();
    chain.extend((cycle.len() > MOST_SHOWN).then(|| format!("{} more", cycle.len() - MOST_SHOWN)));
    chain.push(model(0).name.to_string());
    let parent = model(1).name.to_string().to_ascii_lowercase();
    let mention = model(0).query.iter().chain([&model(0).header]).find_map(|sql| {
        sql.text.to_ascii_lowercase().find(&parent).map(|start| sql.location(start..start + parent.len()))
    });
    Error::project(format!("models read each other in a cycle: {}", chain.join(" -> ")))
        .with_hint("each reads the next; remove one of these references")
        .at(mention.unwrap_or_else(|| model(0).header.start()))
}

pub(super) fn duplicate(first: &Model, [earlier, place]: [Location; 2]) -> Error {
    let error = match first.kind {
        _ if earlier.to_string() == place.to_string() => {
            Error::project(format!("two blueprints give the name `{}`", first.name))
                .with_hint("use a blueprint variable in the name, like `name @{customer}.orders`")
        }
        Kind::Audit => Error::project(format!("the audit `{}` is already defined at {earlier}", first.name.name()))
            .with_hint("rename or remove one of them"),
        _ => Error::project(format!("the model `{}` is already defined at {earlier}", first.name))
            .with_hint("rename or remove one of them"),
    };
    error.at(place)
}
