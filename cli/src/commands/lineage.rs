//! `lineage`, and the tree that it prints.

use std::collections::VecDeque;

use clap::Args;
use sqlweir_core::{Direction, LineageNode, Result};

use super::Context;
use crate::console::{BOLD, DIM, YELLOW};

/// A branch that goes deeper is continued in a tree of its own, so that lines stay short.
const DEEPEST: usize = 16;

#[derive(Args)]
pub(crate) struct Lineage {
    /// A model, as schema.name, or one of its columns, as schema.name.column
    #[arg(value_name = "MODEL[.COLUMN]")]
    subject: String,
    /// Show what it is computed from, which is the default
    #[arg(short, long, conflicts_with = "downstream")]
    upstream: bool,
    /// Show what is computed from it
    #[arg(short, long)]
    downstream: bool,
    /// Follow only a column's values, and not the filters, joins and groups that decide a model's rows
    #[arg(long)]
    values_only: bool,
}

impl Lineage {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let direction = if self.downstream { Direction::Downstream } else { Direction::Upstream };
        let lineage = match self.values_only {
            true => context.workspace()?.lineage(&self.subject, direction)?,
            false => context.workspace()?.lineage_with_rows(&self.subject, direction)?,
        };
        context.emit(&lineage, trees(&lineage.nodes, direction).join("\n"))
    }
}

/// The links of each node are listed once, so there is a line for each link.
pub(super) fn trees(nodes: &[LineageNode], direction: Direction) -> Vec<String> {
    let mut lines = Vec::new();
    let mut roots = VecDeque::from([0]);
    // For each node that has been met, where its links are listed.
    let mut listed = vec![None::<&str>; nodes.len()];
    while let Some(root) = roots.pop_front() {
        lines.extend((root != 0).then(String::new));
        let mut pending = vec![(root, 0, String::new(), String::new())];
        while let Some((position, depth, branch, indent)) = pending.pop() {
            let node = &nodes[position];
            // Every column of a model has the same rows, and to say so once is enough.
            let is_news = |link: &&usize| direction == Direction::Downstream || listed[**link].is_none();
            let links: Vec<_> = node.links.iter().chain(node.row_links.iter().filter(is_news)).copied().collect();
            if depth == DEEPEST && listed[position].is_none() && !links.is_empty() {
                listed[position] = Some("continued below");
                roots.push_back(position);
            }
            let elsewhere = listed[position].filter(|_| depth > 0 && !links.is_empty());
            let note = elsewhere.map(|place| format!("  {DIM}({place}){DIM:#}")).unwrap_or_default();
            lines.push(format!("{branch}{}{}{note}", label(node), doubt(node, direction)));
            if elsewhere.is_none() {
                listed[position] = Some("see above");
                for (from_end, &link) in links.iter().rev().enumerate() {
                    let (branch, below) = if from_end == 0 { ("└── ", "    ") } else { ("├── ", "│   ") };
                    pending.push((link, depth + 1, format!("{indent}{branch}"), format!("{indent}{below}")));
                }
            }
        }
    }
    lines
}

fn label(LineageNode { model, column, kind, rows, .. }: &LineageNode) -> String {
    match column {
        Some(column) => format!("{model}.{BOLD}{column}{BOLD:#}"),
        None if *rows => format!("{DIM}the rows of{DIM:#} {model}"),
        None => format!("{BOLD}{model}{BOLD:#} {DIM}{kind}{DIM:#}"),
    }
}

fn doubt(node: &LineageNode, direction: Direction) -> String {
    let guess = match direction {
        Direction::Upstream => "may come from anything that the model reads",
        Direction::Downstream => "may use it",
    };
    node.untraced.as_ref().map(|reason| format!("  {YELLOW}{guess}: {reason}{YELLOW:#}")).unwrap_or_default()
}
