//! Mends the habits that SQLMesh forgives by printing a query anew, and that a warehouse may refuse.

use std::collections::HashMap;
use std::ops::Range;

use super::cursor::{LATER_CLAUSES, SET_OPERATORS, Tokens};
use super::dialect::Dialect;
use super::edits::Edits;
use super::lexer::{self, Kind};
use super::{casts, habits};

/// Words that look like columns and are values.
#[rustfmt::skip]
const CONSTANTS: &[&str] = &[
    "NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_DATETIME", "CURRENT_USER",
    "LOCALTIME", "LOCALTIMESTAMP",
];

/// Common aliases that some warehouses take only after `AS`.
#[rustfmt::skip]
const KEYWORD_ALIASES: &[&str] = &[
    "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "YEARS", "MONTHS", "WEEKS", "DAYS", "HOURS",
    "MINUTES", "SECONDS", "TIME", "TIMESTAMP", "NAME", "VALUE", "KEY", "TYPE", "TEXT", "ROWS", "LABEL", "LEVEL", "VERSION",
    "POSITION", "LOCATION", "LANGUAGE", "COMMENT", "ACTION", "ROLE", "OWNER", "PERCENT", "SHARE", "FIRST", "LAST", "COST",
];

/// A query or statement as the warehouse will take it. Every line keeps its number.
pub(crate) fn rewrite(sql: &str, dialect: &Dialect) -> String {
    let tokens = Tokens::new(sql, dialect);
    let mut edits = Edits::default();
    habits::quote_reserved(&tokens, dialect, &mut edits);
    if sql.contains("{#") {
        let comments = lexer::scan(sql, dialect).filter(|token| token.kind == Kind::Comment);
        comments.filter(|token| token.text.starts_with('{')).for_each(|token| edits.replace(token.span(), " "));
    }
    if edits.is_empty() {
        return mend_tokens(sql, &tokens, dialect);
    }
    let sql = edits.apply(sql);
    mend_tokens(&sql, &Tokens::new(&sql, dialect), dialect)
}

/// SQL as a translator will take it. It mends the habits of another warehouse's dialect itself.
pub(crate) fn for_translation(sql: &str, dialect: &Dialect) -> String {
    if dialect.name == dialect.warehouse().name { rewrite(sql, dialect) } else { blank_jinja_comments(sql, dialect) }
}

fn blank_jinja_comments(sql: &str, dialect: &Dialect) -> String {
    let mut edits = Edits::default();
    let comments = lexer::scan(sql, dialect).filter(|token| token.kind == Kind::Comment && token.text.starts_with('{'));
    comments.for_each(|token| edits.replace(token.span(), " "));
    edits.apply(sql)
}

fn mend_tokens(sql: &str, tokens: &Tokens<'_>, dialect: &Dialect) -> String {
    let casts = casts::find(tokens);
    let mut edits = Edits::default();
    for cast in &casts {
        rename_types(tokens, cast.data_type.clone(), dialect, &mut edits);
        if dialect.mends.casts_without_parameters {
            habits::drop_parameters(tokens, cast.data_type.clone(), &mut edits);
        }
        if !dialect.double_colon_casts && tokens.at(cast.operand.end, &["::"]) {
            edits.insert(tokens[cast.whole.start].start, "CAST(");
            edits.replace(tokens[cast.operand.end].span(), " AS ");
            edits.insert(tokens[cast.whole.end - 1].end(), ")");
        }
    }
    let operands: HashMap<_, _> = casts.into_iter().map(|cast| (cast.whole, cast.operand)).collect();
    for index in (0..tokens.len()).filter(|&index| tokens[index].kind == Kind::Word || tokens[index].is("*")) {
        if tokens.at(index, &["SELECT"]) {
            let items = select_items(tokens, index);
            qualify_groups(tokens, &items, dialect, &mut edits);
            for item in items.into_iter().filter(|item| !item.is_empty()) {
                fold_alias(tokens, item.end - 1, dialect, &mut edits);
                name_item(tokens, item, &operands, &mut edits);
            }
        } else {
            habits::rewrite(tokens, index, dialect, &mut edits);
        }
    }
    extras(tokens).for_each(|span| edits.replace(span, ""));
    edits.apply(sql)
}

/// Names the columns of a mended query that have no name: a literal or a JSON key after its value, and any other `_col_N`.
pub(crate) fn name_outputs(sql: &str, dialect: &Dialect) -> String {
    let tokens = Tokens::new(sql, dialect);
    let mut edits = Edits::default();
    let select = tokens.outermost(0..tokens.len()).find(|&index| tokens.at(index, &["SELECT"]));
    let items = select.map(|select| select_items(&tokens, select)).unwrap_or_default();
    // After an item that can give several columns, no position is known.
    let is_one_column = |item: &Range<usize>| {
        let is_star = |index| tokens.at(index, &["*"]) && (index == item.start || tokens.follows(index, &["."]));
        !item.is_empty()
            && !tokens.outermost(item.clone()).any(is_star)
            && !item.clone().any(|index| tokens.at(index, &["COLUMNS", "UNNEST", "TOP"]))
    };
    for (position, item) in items.into_iter().take_while(is_one_column).enumerate() {
        let last = item.end - 1;
        let token = tokens[item.end - 1];
        let is_operand = tokens.is_kind(last - 1, Kind::Symbol) && !tokens.follows(last, &[")", "]", "}", ".", ">"]);
        let is_json_key = token.kind == Kind::String
            && tokens.follows(last, &["->", "->>"])
            && tokens.dotted_end(item.start) == last - 1;
        let is_unnamed = match token.kind {
            Kind::Number | Kind::String if item.len() == 1 || is_json_key => {
                let value = token.unquoted(dialect).unwrap_or_else(|| token.text.to_owned());
                let value = if is_json_key { value.rsplit('.').next().unwrap_or_default() } else { &value };
                let is_usable = !value.is_empty() && !value.contains('\n');
                edits.insert(
                    token.end(),
                    if is_usable { format!(" AS {}", dialect.quote(value)) } else { String::new() },
                );
                false
            }
            Kind::Number => true,
            _ if tokens.partner(last).is_some() => tokens.partner(last) != Some(item.start) || token.is("END"),
            _ => item.len() > 1 && is_operand,
        };
        if is_unnamed && !tokens.at(item.start + 1, &[":"]) {
            edits.insert(token.end(), format!(" AS _col_{position}"));
        }
    }
    edits.apply(sql)
}

/// In `SELECT a.id FROM a JOIN b ... GROUP BY id`, the key is the selected column, though both tables may have one.
fn qualify_groups(tokens: &Tokens<'_>, items: &[Range<usize>], dialect: &Dialect, edits: &mut Edits) {
    let is_inside = |&index: &usize| {
        tokens[index].nesting() >= 0 && !tokens.at(index, SET_OPERATORS) && !tokens.at(index, &["SELECT", ";"])
    };
    let clauses = || tokens.outermost(items.last().map_or(0, |item| item.end)..tokens.len()).take_while(is_inside);
    let Some(group) = clauses().find(|&index| tokens.spells(index, &["GROUP", "BY"])) else { return };
    let mut sources = clauses().take_while(|&index| index < group);
    // After `USING` or `NATURAL`, a bare name is the column that the join merged.
    let merges = clauses().any(|index| tokens.at(index, &["USING", "NATURAL"]));
    if merges || !sources.any(|index| tokens.at(index, &["JOIN", ","])) {
        return;
    }
    let key = |index: usize| Some(dialect.column_key(&tokens.get(index)?.identifier(dialect)?));
    let mut qualifiers = HashMap::new();
    for item in items.iter().filter(|item| item.len() == 3 && tokens.dotted_end(item.start) == item.end) {
        qualifiers.entry(key(item.end - 1)).and_modify(|twice| *twice = None).or_insert(Some(tokens[item.start].text));
    }
    for index in clauses().skip_while(|&index| index <= group).take_while(|&index| !tokens.at(index, LATER_CLAUSES)) {
        let is_whole =
            tokens.follows(index, &["BY", ","]) && (tokens.at(index + 1, &[","]) || ends_list(tokens, index + 1));
        if let Some(Some(qualifier)) = qualifiers.get(&key(index)).filter(|_| is_whole && tokens.is_identifier(index)) {
            edits.insert(tokens[index].start, format!("{qualifier}."));
        }
    }
}

/// Where case never matters, names are written in lower case.
fn fold_alias(tokens: &Tokens<'_>, alias: usize, dialect: &Dialect, edits: &mut Edits) {
    if tokens.follows(alias, &["AS"]) && tokens.is_identifier(alias) {
        let folded = dialect.fold_quoted(tokens[alias].text);
        if folded != tokens[alias].text && !folded.contains('\n') {
            edits.replace(tokens[alias].span(), folded);
        }
    }
}

/// The text with spaces for its comments, trailing commas and final semicolon. Every other byte keeps its offset.
pub(crate) fn blank_extras(sql: &str, dialect: &Dialect) -> String {
    let comments = lexer::scan(sql, dialect).filter(|token| token.kind == Kind::Comment).map(|token| token.span());
    let mut text = sql.to_owned();
    for span in extras(&Tokens::new(sql, dialect)).chain(comments) {
        text.replace_range(span.clone(), &" ".repeat(span.len()));
    }
    text
}

fn extras<'t>(tokens: &'t Tokens<'_>) -> impl Iterator<Item = Range<usize>> + 't {
    let end = tokens.iter().rposition(|token| !token.is(";")).map_or(0, |last| last + 1);
    let is_extra = move |&index: &usize| index >= end || (tokens.at(index, &[","]) && is_trailing(tokens, index));
    (0..tokens.len()).filter(is_extra).map(|index| tokens[index].span())
}

/// A type as a cast can name it.
pub(crate) fn cast_type(data_type: &str, dialect: &Dialect) -> String {
    if !dialect.mends.casts_without_parameters {
        return data_type.to_owned();
    }
    let tokens = Tokens::new(data_type, dialect);
    let mut edits = Edits::default();
    habits::drop_parameters(&tokens, 0..tokens.len(), &mut edits);
    edits.apply(data_type)
}

/// A declared type, in the warehouse's own names.
pub(crate) fn rewrite_type(data_type: &str, dialect: &Dialect) -> String {
    let tokens = Tokens::new(data_type, dialect);
    let mut edits = Edits::default();
    rename_types(&tokens, 0..tokens.len(), dialect, &mut edits);
    edits.apply(data_type)
}

fn is_trailing(tokens: &Tokens<'_>, comma: usize) -> bool {
    let next = comma + 1;
    let follows_cte =
        tokens.partner(comma.wrapping_sub(1)).is_some_and(|open| tokens.follows(open, &["AS", "MATERIALIZED"]));
    let ends_clause = tokens.at(next, &["WHEN"]) && tokens.at(next + 1, &["MATCHED"]);
    tokens.at(next, &[","]) || ends_clause || (follows_cte && tokens.at(next, &["SELECT"])) || ends_list(tokens, next)
}

/// Whether a list of expressions cannot go on at `index`.
fn ends_list(tokens: &Tokens<'_>, index: usize) -> bool {
    let Some(token) = tokens.get(index) else { return true };
    if token.kind != Kind::Word {
        return token.nesting() < 0 || token.is(";");
    }
    let is_name = tokens.follows(index, &[".", "AS"])
        || tokens.at(index + 1, &[",", ".", ")", ":", "::", ":=", "=>", "=", "AS", "FROM"])
            && !tokens.at(index, SET_OPERATORS);
    let is_clause = tokens.is_from(index)
        || (tokens.at(index, LATER_CLAUSES) && !tokens.follows(index, &["WITHIN"]))
        || (tokens.at(index, SET_OPERATORS) && !tokens.follows(index, &["*"]));
    is_clause && !is_name
}

fn rename_types(tokens: &Tokens<'_>, range: Range<usize>, dialect: &Dialect, edits: &mut Edits) {
    if dialect.type_aliases.is_empty() {
        return;
    }
    let mut index = range.start;
    while index < range.end {
        if !tokens.is_kind(index, Kind::Word) {
            index += 1;
            continue;
        }
        let end = casts::zone_end(tokens, casts::type_name_end(tokens, index));
        let is_field = index > range.start
            && tokens.follows(index, &["<", "(", ","])
            && (tokens.at(end, &[":"]) || tokens.is_identifier(end) && !tokens.at(end, &["NOT"]));
        let words: Vec<_> = tokens[index..end].iter().map(|token| token.text.to_ascii_uppercase()).collect();
        let has_later_zone = tokens.at(end, &["("]) && casts::zone_end(tokens, tokens.skip(end)) > tokens.skip(end);
        if let Some(alias) = dialect.type_aliases.get(&words.join(" ")).filter(|_| !is_field && !has_later_zone) {
            edits.replace(lexer::span(&tokens[index..end]), alias);
        }
        index = end;
    }
}

/// The operand of each cast, by the tokens of the whole cast.
type Operands = HashMap<Range<usize>, Range<usize>>;

/// Gives a cast of a column that column's name, and puts `AS` before an alias that is a keyword.
fn name_item(tokens: &Tokens<'_>, item: Range<usize>, operands: &Operands, edits: &mut Edits) {
    let is_column =
        |range: &Range<usize>| tokens.is_identifier(range.start) && tokens.dotted_end(range.start) == range.end;
    let mut inner = item.clone();
    let mut is_cast = false;
    loop {
        if let Some(operand) = operands.get(&inner) {
            inner = operand.clone();
            is_cast = true;
        } else if tokens.at(inner.start, &["("]) && tokens.partner(inner.start) == Some(inner.end - 1) {
            inner = inner.start + 1..inner.end - 1;
        } else {
            break;
        }
    }
    let last = item.end - 1;
    if is_cast && is_column(&inner) && !tokens.at(inner.start, CONSTANTS) {
        edits.insert(tokens[last].end(), format!(" AS {}", tokens[inner.end - 1].text));
    } else if last > item.start && tokens.at(last, KEYWORD_ALIASES) {
        let value = item.start..last;
        let is_complete = tokens.follows(last, &[")", "]", "END"])
            || operands.contains_key(&value)
            || (is_column(&value) && !tokens.at(value.start, &["NOT"]));
        let mut outermost = tokens.outermost(value);
        if is_complete && !outermost.any(|index| tokens.at(index, &["INTERVAL", "TOP", "OPERATOR"])) {
            edits.insert(tokens[last].start, "AS ");
        }
    }
}

fn select_items(tokens: &Tokens<'_>, select: usize) -> Vec<Range<usize>> {
    let mut start = select + 1 + usize::from(tokens.at(select + 1, &["DISTINCT", "ALL"]));
    if tokens.spells(start, &["ON", "("]) {
        start = tokens.skip(start + 1);
    } else if tokens.spells(start, &["AS", "STRUCT"]) {
        start += 2;
    }
    let mut items = Vec::new();
    let mut index = start;
    loop {
        let is_last = ends_list(tokens, index) || tokens.at(index, &["SELECT"]);
        if is_last || tokens.at(index, &[","]) {
            items.push(start..index);
            start = index + 1;
        }
        if is_last {
            return items;
        }
        index = tokens.skip(index);
    }
}
