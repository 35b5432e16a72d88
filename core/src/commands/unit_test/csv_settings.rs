//! A test's `csv_settings`. They are arguments of pandas' `read_csv`, with which SQLMesh reads the rows.

use crate::Result;
use crate::project::seed::{Delimiter, Syntax};
use crate::project::yaml::{Node, ScalarKind, YamlValue};

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "sep", "delimiter", "delim_whitespace", "quotechar", "quoting", "escapechar", "doublequote", "comment",
    "skipinitialspace", "skip_blank_lines", "skiprows", "skipfooter", "nrows", "header", "names", "usecols", "index_col",
    "na_values", "keep_default_na", "na_filter", "true_values", "false_values", "decimal", "thousands", "parse_dates",
    "dtype", "encoding", "engine", "low_memory", "memory_map", "float_precision", "cache_dates",
];

#[rustfmt::skip]
const NULLS: &[&str] = &[
    "", "NULL", "null", "None", "NA", "N/A", "n/a", "<NA>", "#N/A", "#N/A N/A", "#NA", "NaN", "nan", "-NaN", "-nan",
    "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
];

const WHITESPACE: &str = r"\s+";
/// Python's `csv.QUOTE_NONE`.
const QUOTE_NONE: usize = 3;

pub(super) struct Settings<'a>(Option<&'a Node>);

/// A column by both of the ways in which a setting can mean it.
#[derive(Clone, Copy)]
pub(super) struct CsvColumn<'a> {
    pub(super) index: usize,
    pub(super) name: &'a str,
}

impl CsvColumn<'_> {
    pub(super) fn is_meant_by(self, node: &Node) -> bool {
        node.scalar().is_some_and(|scalar| match scalar.kind {
            ScalarKind::Integer => node.integer().is_ok_and(|index: usize| index == self.index),
            _ => scalar.text == self.name,
        })
    }
}

impl<'a> Settings<'a> {
    pub(super) fn new(node: Option<&'a Node>) -> Result<Self> {
        node.map_or(Ok(()), |node| node.allow_only("`csv_settings`", KEYS))?;
        let settings = Self(node);
        match settings
            .get("index_col")
            .filter(|node| node.scalar().is_none_or(|value| !value.text.eq_ignore_ascii_case("false")))
        {
            Some(node) => {
                Err(node.error("`index_col` can only be `false`").with_hint("leave columns out with `usecols`"))
            }
            None => Ok(settings),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a Node> {
        self.0?.get(key)
    }

    pub(super) fn character(&self, key: &str) -> Result<Option<char>> {
        let parse =
            |node: &Node| node.text()?.parse().map_err(|_| node.error(format!("`{key}` must be one character")));
        self.get(key).map(parse).transpose()
    }

    pub(super) fn flag(&self, key: &str, default: bool) -> Result<bool> {
        self.get(key).map_or(Ok(default), Node::boolean)
    }

    pub(super) fn count(&self, key: &str) -> Result<Option<usize>> {
        self.get(key).map(Node::integer).transpose()
    }

    pub(super) fn texts(&self, key: &str) -> Result<Vec<&'a str>> {
        texts(self.get(key))
    }

    /// The delimiter, if one is set.
    pub(super) fn separator(&self) -> Result<Option<&'a str>> {
        if self.flag("delim_whitespace", false)? {
            return Ok(Some(WHITESPACE));
        }
        let Some(node) = self.get("sep").or(self.get("delimiter")) else { return Ok(None) };
        match node.text()? {
            "" => Err(node.error("the delimiter is empty")),
            "\\t" => Ok(Some("\t")),
            text => Ok(Some(text)),
        }
    }

    pub(super) fn syntax(&self) -> Result<(Delimiter, Syntax)> {
        let separator = self.separator()?.unwrap_or(",");
        let has_quotes = self.count("quoting")? != Some(QUOTE_NONE);
        let syntax = Syntax {
            // No text has a NUL.
            quote: if has_quotes { self.character("quotechar")?.unwrap_or('"') } else { '\0' },
            double_quote: self.flag("doublequote", true)?,
            escape: self.character("escapechar")?,
            skip_initial_space: self.flag("skipinitialspace", false)? || separator == WHITESPACE,
            comment: self.character("comment")?,
            ..Syntax::default()
        };
        Ok((Delimiter::new(separator), syntax))
    }

    /// Whether `skiprows` leaves out the row at a position in the text, from 0.
    pub(super) fn skips(&self, position: usize) -> Result<bool> {
        let Some(node) = self.get("skiprows") else { return Ok(false) };
        match node.list() {
            Ok(listed) => Ok(listed.iter().map(Node::integer).collect::<Result<Vec<usize>>>()?.contains(&position)),
            Err(_) => Ok(position < node.integer()?),
        }
    }

    /// Which of the rows that are not blank is the header, if any is.
    pub(super) fn header(&self) -> Result<Option<usize>> {
        let has_names = self.get("names").is_some();
        let entry = self.0.and_then(|node| node.entries().ok()?.iter().find(|entry| entry.key == "header"));
        match entry.filter(|entry| !entry.value.text().is_ok_and(|text| text == "infer")) {
            None => Ok((!has_names).then_some(0)),
            Some(entry) if !entry.value.is_null() => entry.value.integer().map(Some),
            Some(_) if has_names => Ok(None),
            Some(entry) => Err(entry.error("the columns have no names").with_hint("list them under `names`")),
        }
    }

    pub(super) fn nulls(&self, column: CsvColumn<'_>) -> Result<Vec<&'a str>> {
        let defaults = if self.flag("keep_default_na", true)? { NULLS } else { &[] };
        let own = texts(self.for_column("na_values", column))?;
        Ok(if self.flag("na_filter", true)? { [defaults, &own].concat() } else { Vec::new() })
    }

    /// Whether `dtype` keeps a column's cells as text.
    pub(super) fn is_text(&self, column: CsvColumn<'_>) -> bool {
        matches!(self.for_column("dtype", column).map(Node::text), Some(Ok("str" | "string" | "object")))
    }

    pub(super) fn lists(&self, key: &str, column: CsvColumn<'_>) -> bool {
        self.get(key).is_some_and(|node| node.one_or_many().iter().any(|item| column.is_meant_by(item)))
    }

    /// The value of a key that takes one for all columns, or a mapping with one for each.
    fn for_column(&self, key: &str, column: CsvColumn<'_>) -> Option<&'a Node> {
        let node = self.get(key)?;
        match node.value {
            YamlValue::Map(_) => node.get(column.name).or_else(|| node.get(&column.index.to_string())),
            _ => Some(node),
        }
    }
}

fn texts(node: Option<&Node>) -> Result<Vec<&str>> {
    node.map(Node::one_or_many).unwrap_or_default().iter().map(Node::text).collect()
}
