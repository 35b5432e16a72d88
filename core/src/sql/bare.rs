//! Gives a schema to the models that SQL names without one.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Names;
use super::cursor::Tokens;
use super::edits::Edits;
use super::outline::Outline;

/// A common table expression of the same name hides a model.
pub(crate) fn qualify(sql: String, names: Names<'_>, models: &BTreeSet<String>) -> String {
    if models.is_empty() {
        return sql;
    }
    let Outline { tokens, tables, .. } = Outline::new(&sql, names);
    let model = |index: usize| {
        let name = tokens.is_identifier(index).then(|| tokens[index].identifier(names.dialect))??;
        models.contains(&name).then_some(name)
    };
    let hidden: Vec<_> = (0..tokens.len()).filter_map(|index| Some((model(index)?, reach(&tokens, index)?))).collect();
    let schema = names.dialect.quote(&names.default_schema());
    let mut edits = Edits::default();
    for index in tables.iter().filter(|table| table.tokens.len() == 1).map(|table| table.tokens.start) {
        if model(index)
            .is_some_and(|name| !hidden.iter().any(|(other, reach)| *other == name && reach.contains(&index)))
        {
            edits.replace(tokens[index].start..tokens[index].end(), format!("{schema}.{}", tokens[index].text));
        }
    }
    edits.apply(&sql)
}

/// If a common table expression is defined at this name, the tokens that can read it.
fn reach(tokens: &Tokens<'_>, name: usize) -> Option<Range<usize>> {
    let after_columns = if tokens.at(name + 1, &["("]) { tokens.partner(name + 1)? + 1 } else { name + 1 };
    if !tokens.follows(name, &["WITH", "RECURSIVE", ","]) || !tokens.at(after_columns, &["AS"]) {
        return None;
    }
    let open = (after_columns + 1..tokens.len()).find(|&index| !tokens.at(index, &["NOT", "MATERIALIZED"]))?;
    let close = tokens.partner(open).filter(|_| tokens.at(open, &["("]))?;
    let mut first = name;
    while !tokens.at(first, &["WITH"]) {
        first = tokens.partner(first).filter(|open| *open < first).unwrap_or(first).checked_sub(1)?;
    }
    let mut end = close + 1;
    while end < tokens.len() && !tokens.at(end, &[")", ";"]) {
        end = tokens.partner(end).unwrap_or(end).max(end) + 1;
    }
    Some(if tokens.at(first + 1, &["RECURSIVE"]) { name..end } else { close..end })
}
