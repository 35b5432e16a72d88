//! Lines up the columns of two tables, and settles how each pair can be compared.

use std::collections::{HashMap, HashSet};

use super::{Pair, Retyped, SchemaDiff, TableDiffOptions};
use crate::adapter::{Column, Connection, Dialect};
use crate::sql::lexer;
use crate::sql::types::{self, Family};
use crate::{Error, ErrorKind, Result};

pub(super) struct Tables<'o> {
    pub(super) dialect: Dialect,
    /// The source and the target.
    pub(super) sides: [Side; 2],
    /// The positions, on each side, of the columns that both have.
    pub(super) shared: Vec<[usize; 2]>,
    /// Those of the columns to skip that either side has.
    pub(super) skipped: Vec<&'o String>,
    ignore_case: bool,
}

pub(super) struct Side {
    /// The table's name in SQL.
    pub(super) table: String,
    pub(super) columns: Vec<Column>,
    pub(super) is_skipped: Vec<bool>,
}

/// One part of what identifies a row.
pub(super) struct Key {
    pub(super) name: String,
    /// Its SQL on each side, in a type that both share.
    pub(super) sql: [String; 2],
    /// Its position in the source, if it is a column.
    pub(super) column: Option<usize>,
}

/// What is done to the values of a column before they are compared.
#[derive(Clone)]
pub(super) enum Form {
    AsTheyAre,
    Cast(String),
    Rounded,
    /// They are exact numbers of two types, which `=` reconciles.
    Numbers,
}

impl<'o> Tables<'o> {
    pub(super) fn describe(
        connection: &mut dyn Connection,
        pair: &Pair,
        options: &'o TableDiffOptions,
    ) -> Result<Self> {
        let [source, target] = pair.sides.each_ref().map(|side| {
            let table = connection.adapter().object_sql(&side.table);
            let columns = connection.describe(&format!("SELECT * FROM {table}"));
            let columns = columns.map_err(|error| error.context(&side.table))?;
            Ok::<_, Error>((table, columns))
        });
        Ok(Self::new(connection.adapter().dialect().clone(), [source?, target?], options))
    }

    /// Each side is a name in SQL, and its columns.
    pub(super) fn new(dialect: Dialect, sides: [(String, Vec<Column>); 2], options: &'o TableDiffOptions) -> Self {
        let sides = sides.map(|(table, columns)| Side { table, is_skipped: vec![false; columns.len()], columns });
        let ignore_case = options.ignore_case;
        let mut tables = Self { dialect, sides, shared: vec![], skipped: vec![], ignore_case };
        tables.shared = tables.line_up();
        for text in &options.skip_columns {
            for side in 0..2 {
                if let Some(column) = tables.find(side, text) {
                    tables.sides[side].is_skipped[column] = true;
                    tables.skipped.push(text);
                }
            }
        }
        tables
    }

    /// An exact name wins over one that differs in case.
    fn line_up(&self) -> Vec<[usize; 2]> {
        let [source, target] = self.sides.each_ref().map(|side| &side.columns);
        let mut shared = Vec::new();
        let mut taken = HashSet::new();
        let exact = |name: &str| self.dialect.column_key(name);
        let spellings: [&dyn Fn(&str) -> String; 2] = [&exact, &str::to_lowercase];
        for spelling in &spellings[..1 + usize::from(self.ignore_case)] {
            let free = target.iter().enumerate().filter(|(position, _)| !taken.contains(&(1, *position)));
            let mut free: HashMap<_, _> = free.map(|(position, column)| (spelling(&column.name), position)).collect();
            for (left, column) in source.iter().enumerate() {
                if !taken.contains(&(0, left))
                    && let Some(right) = free.remove(&spelling(&column.name))
                {
                    taken.extend([(0, left), (1, right)]);
                    shared.push([left, right]);
                }
            }
        }
        shared.sort_unstable();
        shared
    }

    /// The column that a name means, whether it is written as SQL or as the warehouse stores it.
    fn find(&self, side: usize, text: &str) -> Option<usize> {
        let columns = &self.sides[side].columns;
        let name = self.identifier(text).unwrap_or_else(|| text.to_owned());
        let named = |name: &str| columns.iter().position(|column| self.dialect.same_column(&column.name, name));
        let in_any_case = || columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
        named(&name).or_else(|| named(text)).or_else(|| in_any_case().filter(|_| self.ignore_case))
    }

    fn identifier(&self, text: &str) -> Option<String> {
        match lexer::tokenize(text, &self.dialect).as_slice() {
            [token] => token.identifier(&self.dialect),
            _ => None,
        }
    }

    pub(super) fn columns(&self, positions: [usize; 2]) -> [&Column; 2] {
        [0, 1].map(|side| &self.sides[side].columns[positions[side]])
    }

    pub(super) fn schema(&self) -> SchemaDiff {
        let [removed, added] = [0, 1].map(|side| {
            let shared: HashSet<_> = self.shared.iter().map(|positions| positions[side]).collect();
            let own = self.sides[side].columns.iter().enumerate().filter(|(position, _)| !shared.contains(position));
            own.map(|(_, column)| column.clone()).collect()
        });
        let retyped = self.shared.iter().filter_map(|positions| {
            let [source, target] = self.columns(*positions).map(Clone::clone);
            let differs = !types::are_equal(&source.data_type, &target.data_type);
            differs.then_some(Retyped { name: source.name, source: source.data_type, target: target.data_type })
        });
        SchemaDiff { added, removed, retyped: retyped.collect() }
    }

    /// Keys whose types have nothing in common are compared as text.
    pub(super) fn key(&self, connection: &mut dyn Connection, text: &str) -> Result<Key> {
        let [source, target] = [0, 1].map(|side| {
            let Side { table, columns, .. } = &self.sides[side];
            if let Some(column) = self.find(side, text).map(|position| &columns[position]) {
                return Ok((self.dialect.quote(&column.name), column.data_type.clone()));
            }
            if let Some(name) = self.identifier(text) {
                let side = ["source", "target"][side];
                return Err(Error::usage(format!("the {side} has no column `{name}` to pair rows by"))
                    .with_hint("give `--on` a column that both sides have")
                    .suggest(&name, columns.iter().map(|column| &column.name)));
            }
            let described = connection.describe(&format!("SELECT ({text}\n) FROM {table}"));
            let column = described.map_err(|error| error.context(format!("the key `{text}`")))?.pop();
            Ok((format!("({text}\n)"), column.map(|column| column.data_type).unwrap_or_default()))
        });
        let (source, source_type) = source?;
        let (target, target_type) = target?;
        let common = match types::are_equal(&source_type, &target_type) {
            true => None,
            false => Some(wider(&source_type, &target_type).unwrap_or(&self.dialect.types.text)),
        };
        let sql = [source, target].map(|sql| common.map_or_else(|| sql.clone(), |to| format!("CAST({sql} AS {to})")));
        let column = self.find(0, text);
        let name = column.map_or(text, |position| &self.sides[0].columns[position].name);
        Ok(Key { name: name.to_owned(), sql, column })
    }

    /// How a shared column can be compared, if it can. `known` remembers what the warehouse has said of each type.
    pub(super) fn form(
        &self,
        connection: &mut dyn Connection,
        positions: [usize; 2],
        known: &mut HashMap<String, Option<Form>>,
    ) -> Result<Option<Form>> {
        use Family::{Decimal, Float, Integer, Other};
        let [source, target] = self.columns(positions).map(|column| &column.data_type);
        Ok(match (types::family(source), types::family(target)) {
            (Float { .. }, Float { .. } | Integer { .. } | Decimal { .. })
            | (Integer { .. } | Decimal { .. }, Float { .. }) => Some(Form::Rounded),
            (Other, _) if types::are_equal(source, target) => {
                if !known.contains_key(source) {
                    known.insert(source.clone(), self.probe(connection, self.columns(positions)[0])?);
                }
                known.get(source).cloned().flatten()
            }
            _ if types::are_equal(source, target) => Some(Form::AsTheyAre),
            (Integer { .. } | Decimal { .. }, Integer { .. } | Decimal { .. }) => Some(Form::Numbers),
            _ => wider(source, target).map(|to| Form::Cast(to.to_owned())),
        })
    }

    /// Asks whether the warehouse can compare and sort a column of the source as it is, or else as text.
    fn probe(&self, connection: &mut dyn Connection, column: &Column) -> Result<Option<Form>> {
        let name = self.dialect.quote(&column.name);
        let text = &self.dialect.types.text;
        let table = &self.sides[0].table;
        for (form, value) in
            [(Form::AsTheyAre, name.clone()), (Form::Cast(text.clone()), format!("CAST({name} AS {text})"))]
        {
            let query = format!("SELECT ROW_NUMBER() OVER (ORDER BY {value}) FROM {table} WHERE {value} = {value}");
            match connection.describe(&query) {
                Ok(_) => return Ok(Some(form)),
                Err(error) if error.kind() == ErrorKind::Warehouse => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

/// The one of two types that holds every value of the other.
fn wider<'t>(left: &'t str, right: &'t str) -> Option<&'t str> {
    [(left, right), (right, left)].into_iter().find(|(narrow, wide)| types::widens(narrow, wide)).map(|found| found.1)
}
