//! Runs before or after a batch's transaction the statements that it cannot hold: a checkpoint, or a write to another catalog.

use super::commit::WriteProtocol;
use super::phase::Job;
use crate::adapter::Operation;
use crate::base::sync::write;
use crate::sql::lexer::{self, Token};
use crate::sql::{self, Names};
use crate::state::Table;
use crate::{ObjectName, Result, TimeRange};

/// A statement that starts with one of these writes the first object that it names.
const WRITES: [&str; 9] = ["INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "DROP", "ALTER", "COPY"];
/// What can stand between that word and the name.
const BEFORE_NAME: [&str; 11] =
    ["OR", "REPLACE", "IGNORE", "INTO", "FROM", "TABLE", "VIEW", "SCHEMA", "IF", "NOT", "EXISTS"];

/// The statements of one transaction that are not in it.
#[derive(Default)]
pub(super) struct Apart {
    /// How many of the pre-statements that are still to come have run already.
    ahead: usize,
    afterwards: Vec<Operation>,
}

impl Job<'_> {
    /// Commits work that runs the model's statements for one range.
    pub(super) fn commit_with_statements(
        &mut self,
        table: &mut Table,
        range: TimeRange,
        work: impl Fn(&mut Self, &mut Table) -> Result<Vec<Operation>>,
    ) -> Result<()> {
        let is_narrow = self.protocol() == WriteProtocol::OneTransaction
            && !self.execution.engine.capabilities.transactions_span_catalogs;
        if !(is_narrow && self.node.model.has_batch_statements()) {
            return self.commit(table, work);
        }
        let names = self.execution.engine.names();
        let mut first = self.foreseen_pre_statements(table, range);
        let last = first.iter().rposition(|statement| is_apart(statement, &table.name, names));
        first.truncate(last.map_or(0, |last| last + 1));
        if !can_leave(&first, &table.name, names) {
            first.clear();
        }
        self.apply_apart(&first).map_err(|error| error.context("a pre-statement failed"))?;
        let outcome = self.commit(table, |job, table| {
            job.notes.apart = Some(Apart { ahead: first.len(), afterwards: Vec::new() });
            work(job, table)
        });
        let afterwards = self.notes.apart.take().unwrap_or_default().afterwards;
        outcome?;
        self.apply_apart(&afterwards).map_err(|error| {
            let hint = "the batch is stored, so no run repeats the statement; `sqlweir plan --restate-model` does";
            error.context("a post-statement failed after the commit").with_hint(hint)
        })
    }

    /// Leaves out the pre-statements that have run before the transaction.
    pub(super) fn skip_those_ahead(&mut self, pre: &mut Vec<Operation>) {
        if let Some(apart) = &mut self.notes.apart {
            apart.ahead -= pre.drain(..apart.ahead.min(pre.len())).count();
        }
    }

    /// Takes out the post-statements that have to wait for the commit.
    pub(super) fn put_off(&mut self, post: &mut Vec<Operation>, table: &Table) {
        let names = self.execution.engine.names();
        if let Some(apart) = &mut self.notes.apart
            && let Some(first) = post.iter().position(|statement| is_apart(statement, &table.name, names))
            && can_leave(&post[first..], &table.name, names)
        {
            apart.afterwards = post.split_off(first);
        }
    }

    fn apply_apart(&mut self, statements: &[Operation]) -> Result<()> {
        let execution = self.execution;
        for statement in statements {
            // A checkpoint fails while another batch is being written.
            let _alone = is_checkpoint(&tokens(statement, execution.engine.names())).then(|| write(&execution.writing));
            execution.engine.warehouse.retry(|| self.connection.apply(std::slice::from_ref(statement)))?;
        }
        Ok(())
    }
}

/// Whether statements can run outside of the transaction, which they cannot if one of them may change the model's table.
fn can_leave(statements: &[Operation], table: &ObjectName, names: Names<'_>) -> bool {
    let names_table = |sql: &str| sql::references(sql, names).iter().any(|reference| reference.name == *table);
    statements.iter().all(|statement| is_apart(statement, table, names) || !names_table(text(statement)))
}

fn is_apart(statement: &Operation, table: &ObjectName, names: Names<'_>) -> bool {
    let tokens = tokens(statement, names);
    let is_elsewhere = |written: ObjectName| {
        let own = table.schema().catalog();
        // The first part of a name of two may be a catalog.
        let first = written.schema().catalog().unwrap_or(written.schema().name());
        written.schema().catalog() != own && Some(first) != own && first != "temp"
    };
    is_checkpoint(&tokens) || written(text(statement), &tokens, names).is_some_and(is_elsewhere)
}

fn is_checkpoint(tokens: &[Token<'_>]) -> bool {
    tokens.iter().find(|token| !token.is("FORCE")).is_some_and(|token| token.is("CHECKPOINT"))
}

/// The object that a statement writes, or any one in the schema that it creates or drops.
fn written(sql: &str, tokens: &[Token<'_>], names: Names<'_>) -> Option<ObjectName> {
    let (verb, rest) = tokens.split_first().filter(|(verb, _)| verb.is_any(&WRITES))?;
    let (lead, rest) = rest.split_at(rest.iter().position(|token| !token.is_any(&BEFORE_NAME))?);
    let (name, rest) = rest.split_at(lexer::dotted(rest).len());
    if verb.is("COPY") && !rest.first()?.is("FROM") {
        return None;
    }
    let any_table = if lead.iter().any(|token| token.is("SCHEMA")) { ".any_table" } else { "" };
    names.parse(&format!("{}{any_table}", &sql[lexer::span(name)]))
}

fn text(statement: &Operation) -> &str {
    if let Operation::Sql(sql) = statement { sql } else { "" }
}

fn tokens<'s>(statement: &'s Operation, names: Names<'_>) -> Vec<Token<'s>> {
    lexer::tokenize(text(statement), names.dialect)
}
