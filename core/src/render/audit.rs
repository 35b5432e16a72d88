//! The queries of a model's audits.

use super::Renderer;
use crate::model::Audit;
use crate::snapshot::Node;
use crate::sql::{self, Relation};
use crate::{Result, TimeRange};

#[derive(Clone)]
pub(crate) struct AuditQuery<'a> {
    pub(crate) audit: &'a Audit,
    /// Its place among its model's audits.
    pub(crate) position: usize,
    pub(crate) sql: String,
    /// The rows and the range that it is over, if reprinting could mend it.
    pub(crate) over: Option<(Relation, TimeRange)>,
}

/// The queries of a model's audits, chosen by index, over the given rows.
pub(crate) fn queries<'a>(
    renderer: &Renderer<'_>,
    node: &'a Node,
    chosen: &[usize],
    rows: &Relation,
) -> Result<Vec<AuditQuery<'a>>> {
    let audits = chosen.iter().filter_map(|&position| Some((position, node.model.audits.get(position)?)));
    let query = |(position, audit)| {
        let over = renderer.may_reprint(audit).then(|| (rows.clone(), renderer.range));
        Ok(AuditQuery { audit, position, sql: renderer.audit(node, audit, rows)?, over })
    };
    audits.map(query).collect()
}

impl Renderer<'_> {
    /// Whether an audit has SQL of the project's that reaches the warehouse as it is written.
    pub(crate) fn may_reprint(&self, audit: &Audit) -> bool {
        let is_plain = || audit.arguments.values().all(|argument| sql::is_plain(argument, self.names.dialect));
        audit.macros.dialect.is_none() && (audit.query.is_some() || !is_plain())
    }

    /// An audit's query as the translator prints it, for when the warehouse has rejected it.
    pub(crate) fn reprinted_audit(&self, node: &Node, audit: &Audit, rows: &Relation) -> Result<String> {
        let was_reprinting = self.reprints.replace(true);
        let sql = self.audit(node, audit, rows);
        self.reprints.set(was_reprinting);
        sql
    }
}
