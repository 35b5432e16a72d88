//! How a warehouse spells SQL: quoting, case, comments and type names.

mod foreign;
mod rewrites;
mod type_changes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use rewrites::Rewrites;
pub(crate) use type_changes::TypeChange;
pub use type_changes::TypeChanges;

/// The spelling rules of a warehouse's SQL. Start from the default and set what differs.
///
/// The rules for quotes and comments decide how a model splits into tokens, and so are part of its fingerprint: a
/// released adapter must not change them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Dialect {
    /// The name that a project's `dialect` gives it. Analysis uses the sqlparser dialect of this name, if there is one.
    pub name: String,
    /// The character around a quoted identifier.
    pub identifier_quote: char,
    /// What happens to the case of identifiers.
    pub identifier_case: IdentifierCase,
    /// A backslash escapes the next character in a quoted identifier.
    pub backslash_identifiers: bool,
    /// A backslash escapes the next character in a string.
    pub backslash_escapes: bool,
    /// Strings may be in double quotes.
    pub double_quoted_strings: bool,
    /// Where strings may be in double quotes, they may also be in triple quotes of either sort.
    pub triple_quotes: bool,
    /// `$$text$$` and `$tag$text$tag$` are strings.
    pub dollar_quotes: bool,
    /// `#` starts a comment.
    pub hash_comments: bool,
    /// `//` starts a comment.
    pub slash_comments: bool,
    /// `/* */` comments nest.
    pub nested_comments: bool,
    /// An unquoted table name may hold dashes, and one pair of quotes may hold a whole dotted name.
    pub path_names: bool,
    /// The warehouse has no schemas, so an object's whole dotted name is one identifier.
    pub flat_names: bool,
    /// Which names in the default catalog are written with it.
    pub full_names: FullNames,
    /// `value::type` is a cast. Where it is not, core rewrites it to `CAST`.
    pub double_colon_casts: bool,
    /// `a || b` joins texts. Where it does not, core writes `CONCAT`.
    pub pipes_join_text: bool,
    /// Dividing one integer by another drops the fraction.
    pub integer_division: bool,
    /// `UNION` needs `ALL` or `DISTINCT` after it.
    pub union_needs_quantifier: bool,
    /// Where a table could stand, an `@name` that is no macro variable names a stage of files.
    pub stage_references: bool,
    /// `(VALUES (1, 2)) AS t (a, b)` can stand for a table.
    pub values_lists: bool,
    /// The SQL that macros and built-in audits write where warehouses share none.
    pub templates: Templates,
    /// The habits that core rewrites in a project's SQL.
    pub mends: Rewrites,
    /// The types that core itself needs.
    pub types: TypeNames,
    /// Upper-case type names that SQLMesh projects use and this warehouse lacks, each with the name to use for it.
    pub type_aliases: BTreeMap<String, String>,
    /// The changes of type that keep a column's data.
    pub type_changes: TypeChanges,
    /// The codes in which a time column's format is written.
    pub time_format: TimeFormat,
    /// Set in a dialect that is translated. An adapter's has none.
    #[serde(skip)]
    pub(crate) foreign: Option<&'static foreign::Foreign>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            name: "generic".into(),
            identifier_quote: '"',
            identifier_case: IdentifierCase::Lower,
            backslash_identifiers: false,
            backslash_escapes: false,
            double_quoted_strings: false,
            triple_quotes: true,
            dollar_quotes: true,
            hash_comments: false,
            slash_comments: false,
            nested_comments: true,
            path_names: false,
            flat_names: false,
            full_names: FullNames::All,
            double_colon_casts: true,
            pipes_join_text: true,
            integer_division: false,
            union_needs_quantifier: false,
            stage_references: false,
            values_lists: false,
            templates: Templates::default(),
            mends: Rewrites::default(),
            types: TypeNames::default(),
            type_aliases: BTreeMap::new(),
            type_changes: TypeChanges::default(),
            time_format: TimeFormat::Strftime,
            foreign: None,
        }
    }
}

/// What a warehouse does to the case of identifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IdentifierCase {
    /// Unquoted identifiers become lower case; quoted ones are exact.
    Lower,
    /// Unquoted identifiers become upper case; quoted ones are exact.
    Upper,
    /// Case never matters, in quotes or not. sqlweir writes names in lower case.
    Insensitive,
    /// The names of schemas and tables are exact, in quotes or not. The case of other identifiers never matters.
    ExactTables,
}

/// Which names are written with the default catalog in front. Any other catalog is always written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FullNames {
    /// Those of schemas, tables and views.
    All,
    /// Those of tables and views.
    Objects,
    /// None.
    Never,
}

/// The codes in which a dialect writes date formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimeFormat {
    /// Like `%Y-%m-%d`.
    Strftime,
    /// Like `YYYY-MM-DD`.
    ToChar,
}

/// The warehouse's names for the types that state, seeds and time macros use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TypeNames {
    /// Text of the greatest length.
    pub text: String,
    /// A 64-bit integer.
    pub integer: String,
    /// An integer of 38 digits.
    pub wide_integer: String,
    /// A 64-bit floating-point number.
    pub double: String,
    /// True or false.
    pub boolean: String,
    /// A calendar day.
    pub date: String,
    /// A date and time without a time zone.
    pub timestamp: String,
    /// An instant.
    pub timestamp_tz: String,
    /// The precision and scale of a `DECIMAL` that gives none, or `None` if it keeps every digit.
    pub bare_decimal: Option<(usize, usize)>,
}

impl Default for TypeNames {
    fn default() -> Self {
        Self {
            text: "TEXT".into(),
            integer: "BIGINT".into(),
            wide_integer: "DECIMAL(38,0)".into(),
            double: "DOUBLE PRECISION".into(),
            boolean: "BOOLEAN".into(),
            date: "DATE".into(),
            timestamp: "TIMESTAMP".into(),
            timestamp_tz: "TIMESTAMP WITH TIME ZONE".into(),
            bare_decimal: None,
        }
    }
}

/// Pieces of SQL in which core fills in each `{name}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Templates {
    /// Hashes of `{text}`, by upper-case name. One that is not here is called as a function of that name.
    pub hashes: BTreeMap<String, String>,
    /// Whether the regular expression `{pattern}` matches any part of `{text}`.
    pub regexp_search: String,
    /// The number of characters in `{text}`.
    pub text_length: String,
    /// A query of one date column, `{column}`, from `{start}` to `{end}` inclusive, in steps of `{count}` `{unit}`s.
    /// The unit is `DAY` or `MONTH`.
    pub date_series: String,
    /// A query of the first row of `{relation}`, by `{order}`, for each value of `{keys}`.
    pub first_rows: String,
    /// An array of `{items}`.
    pub array: String,
    /// A map from `{keys}` to `{values}`. In `{pairs}` they alternate.
    pub map: String,
    /// The value that the JSON in `{text}` stands for, ready to be cast to a type such as `JSON` or `VARIANT`.
    pub parse_json: String,
    /// A struct of `{fields}`.
    pub record: String,
    /// One field of a struct, with its `{name}` and `{value}`.
    pub field: String,
    /// Whether `{left}` and `{right}`, of one type, are equal or both NULL. It is used to join, so it should be in a
    /// form that the warehouse can hash.
    pub same_value: String,
    /// A 64-bit integer hash of one row's `{columns}` together, which tells NULL from empty text and one column from the
    /// next. Without one, core compares two tables by grouping their rows, which is slower.
    pub row_hash: Option<String>,
    /// What stands for a column's `{value}` in `row_hash`, where that is good only for values of a fixed size up to 64
    /// bits. Integers, short decimals, booleans, dates and timestamps without a zone then go in as they are.
    pub hashed_value: Option<String>,
    /// What stands in for `hashed_value` where a type allows something quicker, by the type's upper-case name without
    /// its arguments. It may be a list of expressions, and must tell values apart as well as their text does.
    pub hashed_types: BTreeMap<String, String>,
    /// A query of the names of the functions that users have defined, where one can have a name that this or another
    /// warehouse builds in. What calls one of them is never skipped.
    pub user_functions: Option<String>,
    /// A query of the select list `{columns}` that has no rows. It stands in for a table that is not built yet.
    pub no_rows: String,
    /// Functions that mean another thing in `partitioned_by` than in a query, by upper-case name. Each has the SQL that
    /// tells a row's partition from its `{arguments}`, or none if no query can.
    pub partition_transforms: BTreeMap<String, Option<String>>,
}

impl Default for Templates {
    fn default() -> Self {
        Self {
            hashes: BTreeMap::new(),
            regexp_search: "{text} ~ {pattern}".into(),
            text_length: "LENGTH({text})".into(),
            date_series: "SELECT CAST(step AS DATE) AS {column} \
                FROM GENERATE_SERIES({start}, {end}, INTERVAL '{count} {unit}') AS spine(step)"
                .into(),
            first_rows: "SELECT * FROM {relation} WHERE TRUE \
                QUALIFY ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY {order}) = 1"
                .into(),
            array: "[{items}]".into(),
            map: "MAP([{keys}], [{values}])".into(),
            parse_json: "{text}".into(),
            record: "STRUCT({fields})".into(),
            field: "{value} AS {name}".into(),
            same_value: "(({left}) IS NOT DISTINCT FROM ({right}))".into(),
            row_hash: None,
            hashed_value: None,
            hashed_types: BTreeMap::new(),
            user_functions: None,
            no_rows: "SELECT {columns} LIMIT 0".into(),
            partition_transforms: BTreeMap::new(),
        }
    }
}

impl Dialect {
    /// An identifier in quotes.
    pub fn quote(&self, identifier: &str) -> String {
        enclose(identifier, self.identifier_quote, self.backslash_identifiers)
    }

    /// A string literal.
    pub fn string(&self, value: &str) -> String {
        enclose(value, '\'', self.backslash_escapes)
    }

    /// The name that the warehouse stores for an identifier written without quotes.
    pub fn fold_unquoted(&self, identifier: &str) -> String {
        self.folding().unquoted(identifier)
    }

    /// The name under which an identifier written in quotes is compared.
    pub fn fold_quoted(&self, identifier: &str) -> String {
        self.folding().quoted(identifier)
    }

    /// Whether two stored names mean the same column, alias or CTE.
    pub(crate) fn same_column(&self, left: &str, right: &str) -> bool {
        match self.identifier_case {
            IdentifierCase::Insensitive | IdentifierCase::ExactTables => left.eq_ignore_ascii_case(right),
            _ if self.is_foreign() => self.fold_quoted(left) == self.fold_quoted(right),
            IdentifierCase::Lower | IdentifierCase::Upper => left == right,
        }
    }

    /// A form of a stored name that is equal wherever `same_column` holds.
    pub(crate) fn column_key(&self, name: &str) -> String {
        match self.identifier_case {
            IdentifierCase::Insensitive | IdentifierCase::ExactTables => name.to_ascii_lowercase(),
            IdentifierCase::Lower | IdentifierCase::Upper => self.fold_quoted(name),
        }
    }

    /// A stored name as a person would write it in a project's YAML: in quotes only where it needs them.
    pub(crate) fn written(&self, name: &str) -> String {
        let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        if is_word && self.fold_unquoted(name) == self.fold_quoted(name) { name.to_owned() } else { self.quote(name) }
    }

    /// Quoted identifiers with commas between them.
    pub(crate) fn quote_list<S: AsRef<str>>(&self, identifiers: impl IntoIterator<Item = S>) -> String {
        identifiers.into_iter().map(|identifier| self.quote(identifier.as_ref())).collect::<Vec<_>>().join(", ")
    }
}

fn enclose(text: &str, quote: char, backslashes: bool) -> String {
    let mut sql = String::with_capacity(text.len() + 2);
    sql.push(quote);
    for character in text.chars() {
        match character {
            '\n' if backslashes => sql.push_str("\\n"),
            '\r' if backslashes => sql.push_str("\\r"),
            '\\' if backslashes => sql.push_str("\\\\"),
            _ if character == quote => sql.extend([if backslashes { '\\' } else { quote }, quote]),
            _ => sql.push(character),
        }
    }
    sql.push(quote);
    sql
}
