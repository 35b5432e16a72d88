//! One spelling for all the ways to write the same SQL: in any case that the warehouse folds, and over renamed tables.

use std::collections::HashMap;

use super::Names;
use super::dialect::IdentifierCase;
use super::lexer::Kind;
use super::outline::{Outline, TableMention};
use crate::ObjectName;

/// Where a warehouse keeps the case of the names that it is given, these can turn a name into data.
#[rustfmt::skip]
const NAMES_AS_DATA: [&str; 14] = [
    "ALIAS", "ARRAY_TO_JSON", "COLUMNS", "JSON_GROUP_ARRAY", "PIVOT", "PIVOT_LONGER", "PIVOT_WIDER",
    "ROW_TO_JSON", "STRUCT", "STRUCT_INSERT", "STRUCT_PACK", "TO_JSON", "TO_JSON_STRING", "UNPIVOT",
];

/// Text that is equal for two queries or statements only if they mean the same. It is for comparing, and does not run.
/// `rename` gives the name to write for each table.
pub(crate) fn spelling(sql: &str, names: Names<'_>, rename: &dyn Fn(&ObjectName) -> ObjectName) -> String {
    let outline = Outline::new(sql, names);
    let speller = Speller::new(&outline, names);
    let tokens = &outline.tokens;
    let tables: HashMap<_, _> = outline.tables.iter().map(|table| (table.tokens.start, table)).collect();
    let mut words = Vec::with_capacity(tokens.len());
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        let named = tables.get(&index).and_then(|table| Some((table.name.as_ref()?, table.tokens.end)));
        if let Some((name, end)) = named.or_else(|| speller.qualifying_table(index)) {
            words.push(names.sql(&rename(name)));
            index = end;
        } else if token.kind == Kind::Macro && tokens.at(index + 1, &["("]) {
            // A macro can make anything of its arguments.
            let end = tokens.skip(index + 1);
            words.extend(tokens[index..end].iter().map(|token| token.text.to_owned()));
            index = end;
        } else {
            words.push(if speller.folds(index) { token.text.to_ascii_lowercase() } else { token.text.to_owned() });
            index += 1;
        }
    }
    words.join(" ")
}

struct Speller<'a> {
    outline: &'a Outline<'a>,
    names: Names<'a>,
    /// The tables, CTEs and subqueries, by what their columns are qualified with.
    qualified: HashMap<&'a str, Vec<&'a TableMention>>,
    case_is_data: bool,
}

impl<'a> Speller<'a> {
    fn new(outline: &'a Outline<'a>, names: Names<'a>) -> Self {
        let mut qualified: HashMap<_, Vec<_>> = HashMap::new();
        for table in &outline.tables {
            let namesakes = qualified.entry(table.qualifier.as_str()).or_default();
            if namesakes
                .last()
                .is_none_or(|last: &&TableMention| (&last.name, last.has_alias) != (&table.name, table.has_alias))
            {
                namesakes.push(table);
            }
        }
        let keeps_case = !matches!(names.dialect.identifier_case, IdentifierCase::Lower | IdentifierCase::Upper);
        let mut speller = Self { outline, names, qualified, case_is_data: false };
        speller.case_is_data = keeps_case && (0..outline.tokens.len()).any(|index| speller.makes_names_data(index));
        speller
    }

    fn makes_names_data(&self, index: usize) -> bool {
        let tokens = &self.outline.tokens;
        let is_cast = tokens[index].is("JSON") && tokens.follows(index, &["AS", "::"]);
        let operand = index.wrapping_sub(2);
        let is_row = || tokens.at(operand, &[")", "}"]) || self.qualified_by(operand).is_some();
        tokens[index].is_any(&NAMES_AS_DATA) || (is_cast && is_row())
    }

    fn qualified_by(&self, index: usize) -> Option<&[&'a TableMention]> {
        let name = self.outline.tokens.get(index)?.identifier(self.names.dialect)?;
        self.qualified.get(self.names.dialect.column_key(&name).as_str()).map(Vec::as_slice)
    }

    /// The table whose own name starts here in front of a column, and the index after that name.
    fn qualifying_table(&self, start: usize) -> Option<(&'a ObjectName, usize)> {
        let tokens = &self.outline.tokens;
        if tokens.follows(start, &[".", ":"]) {
            return None;
        }
        let mut parts = Vec::new();
        for last in (start..).step_by(2).take(3).take_while(|last| tokens.at(last + 1, &["."])) {
            parts.push(tokens[last].identifier(self.names.dialect)?);
            match self.qualified_by(last) {
                Some([table]) if !table.has_alias && (last == start || self.names.object(&parts) == table.name) => {
                    return Some((table.name.as_ref()?, last + 1));
                }
                Some(_) => return None,
                None => {}
            }
        }
        None
    }

    /// Whether the case of a token cannot matter.
    fn folds(&self, index: usize) -> bool {
        let tokens = &self.outline.tokens;
        let dialect = self.names.dialect;
        if tokens[index].kind != Kind::Word || self.case_is_data {
            return false;
        }
        if dialect.identifier_case == IdentifierCase::Lower {
            return true;
        }
        // Fields, the keys of JSON and the paths of files are exact.
        let mut first = index;
        while first >= 2 && tokens.follows(first, &["."]) && index - first < 8 {
            first -= 2;
        }
        let is_key = tokens.follows(first, &[":"]) || tokens.at(index + 1, &[":=", "=>"]);
        let is_path = dialect.stage_references && tokens.follows(first, &["/"]);
        let is_label = dialect.identifier_case != IdentifierCase::Upper && tokens.at(index + 1, &[":"]);
        let is_dotted = first < index || tokens.at(index + 1, &["."]);
        let is_column = index - first <= 2 && !tokens.follows(first, &["."]) && self.qualified_by(first).is_some();
        !(is_key || is_path || is_label) && (!is_dotted || is_column)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::Dialect;

    fn same(identifier_case: IdentifierCase, left: &str, right: &str) -> bool {
        let dialect = Dialect { identifier_case, ..Dialect::default() };
        let names = Names::new(&dialect, None);
        let rename = |name: &ObjectName| match name.name().eq_ignore_ascii_case("new") {
            true => names.parse("s.old").unwrap(),
            false => name.clone(),
        };
        spelling(left, names, &rename) == spelling(right, names, &rename)
    }

    #[test]
    fn unquoted_names_and_keywords_fold() {
        for case in [IdentifierCase::Lower, IdentifierCase::Upper, IdentifierCase::Insensitive] {
            let lower =
                "select t.id, nvl(x, 0) as y, cast(z as json) from s.orders as t tablesample system (1) where f";
            assert!(same(case, lower, &lower.to_uppercase()), "{case:?}");
            assert!(!same(case, "SELECT 'a'", "SELECT 'A'"), "{case:?}");
            assert!(!same(case, "SELECT @f(a)", "SELECT @f(A)"), "{case:?}");
        }
        assert!(!same(IdentifierCase::Lower, r#"SELECT "a""#, r#"SELECT "A""#));
    }

    #[test]
    fn names_that_reach_the_data_do_not() {
        for (case, sql) in [
            (IdentifierCase::Upper, "SELECT v:key FROM s.t"),
            (IdentifierCase::Upper, "SELECT t.v:a.key FROM s.t"),
            (IdentifierCase::Upper, "SELECT t.v:a[0].key FROM s.t"),
            (IdentifierCase::Insensitive, "SELECT j.key FROM s.t"),
            (IdentifierCase::Insensitive, "SELECT t.j.key FROM s.t"),
            (IdentifierCase::Insensitive, "SELECT {key: 1}"),
            (IdentifierCase::Insensitive, "SELECT to_json(r) FROM (SELECT 1 AS key) AS r"),
            (IdentifierCase::Insensitive, "SELECT r::JSON FROM (SELECT 1 AS key) AS r"),
            (IdentifierCase::ExactTables, "SELECT a FROM s.key"),
            (IdentifierCase::ExactTables, "SELECT s.key(a) FROM s.t"),
        ] {
            assert!(!same(case, sql, &sql.replace("key", "KEY")), "{sql}");
        }
    }

    #[test]
    fn a_renamed_table_is_the_same_however_its_columns_are_qualified() {
        let case = IdentifierCase::Lower;
        for sql in ["SELECT old.a, s.old.b FROM s.old", "SELECT o.a FROM s.old AS o JOIN s.old USING (a)"] {
            assert!(same(case, sql, &sql.replace("old", "new")), "{sql}");
        }
        assert!(same(case, "SELECT old.a FROM s.old AS old", "SELECT old.a FROM s.new AS old"));
        assert!(!same(case, "SELECT a FROM s.old", "SELECT a FROM s.other"));
    }
}
