mod blame;
mod impact;
mod lineage;
mod soundness;

use super::*;
use crate::ObjectName;
use crate::sql::Names;
use crate::sql::columns::Column;
use crate::sql::dialect::{Dialect, IdentifierCase};

fn dialect(name: &str) -> Dialect {
    Dialect { name: name.into(), identifier_case: IdentifierCase::Insensitive, ..Dialect::default() }
}

/// `s.p` and `s.q` have known columns. `s.u` is a model whose columns are not known, and `raw.*` are not models.
fn columns_of(table: &ObjectName) -> Option<Vec<String>> {
    let names = match table.to_string().as_str() {
        "s.p" => ["id", "a", "b"],
        "s.q" => ["id", "x", "y"],
        _ => return None,
    };
    Some(names.map(String::from).into())
}

/// The impact when both `s.p` and `s.u` have this effect.
fn impact_in(dialect: &Dialect, before: &str, after: &str, effect: &Effect) -> Impact {
    let columns = |table| -> Vec<_> {
        let names = columns_of(&ObjectName::new("s", table)).unwrap();
        names.into_iter().map(|name| Column { name, data_type: "INT".into() }).collect()
    };
    let p = columns("p");
    let q = columns("q");
    let upstream = |table: &ObjectName| match table.to_string().as_str() {
        "s.p" => Some(Upstream { effect, columns: Some(&p) }),
        "s.q" => Some(Upstream { effect: &Effect::None, columns: Some(&q) }),
        "s.u" => Some(Upstream { effect, columns: None }),
        _ => None,
    };
    super::impact(before, after, Names::new(dialect, Some("db")), &upstream)
}

/// Reads `none`, `rows`, `order`, or a list such as `~changed +added -removed`.
fn effect(text: &str) -> Effect {
    let marked = |mark| text.split(' ').filter_map(|word| word.strip_prefix(mark)).map(String::from).collect();
    match text {
        "none" => Effect::None,
        "rows" => Effect::Rows,
        _ => Effect::Columns { changed: marked('~'), added: marked('+'), removed: marked('-') },
    }
}
