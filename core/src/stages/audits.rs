//! Fits audits that read other models into the order of a phase.

use std::collections::HashSet;

use crate::snapshot::Layout;

pub(super) struct Order {
    /// What each node comes after: its parents, and the models that its audits read.
    pub(super) after: Vec<Vec<usize>>,
    /// For each node, the audits that cannot run before its write commits.
    pub(super) late_audits: Vec<Vec<usize>>,
}

/// Puts each model after the others that its audits read. An audit for which that would make a cycle runs late.
pub(super) fn order(layout: &Layout) -> Order {
    let mut after: Vec<_> = layout.nodes.iter().map(|node| node.parents.clone()).collect();
    let mut late_audits = vec![Vec::new(); layout.nodes.len()];
    for (index, node) in layout.nodes.iter().enumerate() {
        for (position, audit) in node.model.audits.iter().enumerate() {
            let others = audit.reads.iter().filter_map(|name| layout.position(name));
            let others: Vec<_> = others.filter(|other| *other != index && !after[index].contains(other)).collect();
            if comes_after(&after, &others, index) {
                late_audits[index].push(position)
            } else {
                after[index].extend(others)
            }
        }
    }
    Order { after, late_audits }
}

fn comes_after(order: &[Vec<usize>], nodes: &[usize], earlier: usize) -> bool {
    let (mut stack, mut seen) = (nodes.to_vec(), HashSet::new());
    while let Some(node) = stack.pop() {
        if node == earlier {
            return true;
        }
        stack.extend(order[node].iter().filter(|parent| seen.insert(**parent)));
    }
    false
}
