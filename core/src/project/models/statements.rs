//! Splits a model or audit file into statements, and checks that its quotes and brackets close.

use std::ops::Range;

use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result};

const MOST_STATEMENTS: usize = 10_000;
const MOST_ERRORS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Model,
    Audit,
    Query,
    /// `@DEF(...)`.
    Definition,
    /// Another macro call, which could give a query or a statement.
    Call,
    /// `@INSERT_SEED()`, which stands where a seed's query would.
    InsertSeed,
    VirtualUpdateBegin,
    VirtualUpdateEnd,
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub(super) role: Role,
    /// From its first token to its last.
    pub(super) sql: Fragment,
    /// The bytes of the file between the previous statement's semicolon and this statement.
    pub(super) before: Range<usize>,
    /// The bytes of the file between this statement and the next.
    pub(super) after: Range<usize>,
}

impl Statement {
    pub(super) fn error(&self, message: impl Into<String>, hint: &str) -> Error {
        Error::project(message).with_hint(hint).at(self.sql.start())
    }
}

pub(super) fn split(file: &Fragment, dialect: &Dialect) -> Result<Vec<Statement>> {
    let tokens = lexer::tokenize(&file.text, dialect);
    if let Some(token) = tokens.last().filter(|token| token.kind == Kind::Unterminated) {
        return Err(unterminated(file, &tokens, token, dialect));
    }
    let mut statements = Vec::new();
    let mut errors = Vec::new();
    let mut index = 0;
    while index < tokens.len() && errors.len() < MOST_ERRORS {
        let rest = &tokens[index..];
        if rest[0].is(";") {
            index += 1;
            continue;
        }
        let role = role(rest);
        let length = length(rest, role);
        let span = lexer::span(&rest[..length]);
        errors.extend(check_brackets(file, &rest[..length]).err());
        let ends_it = |next: &Token<'_>| next.is_any(&[";", "ON_VIRTUAL_UPDATE_END"]) || rest[0].kind == Kind::Jinja;
        if let Some(next) = rest.get(length).filter(|next| !ends_it(next)) {
            errors.push(missing_semicolon(file, &rest[length - 1], next));
        }
        if statements.len() == MOST_STATEMENTS {
            let error = Error::project(format!("the file has more than {MOST_STATEMENTS} statements"));
            return Err(error.with_hint("split it into several files").at(file.location(span)));
        }
        let next = rest[length..].iter().find(|token| !token.is(";"));
        statements.push(Statement {
            role,
            before: tokens[..index].last().map_or(0, Token::end)..span.start,
            after: span.end..next.map_or(file.text.len(), |next| next.start),
            sql: file.slice(span),
        });
        index += length;
    }
    Error::check(errors).map(|()| statements)
}

/// How many tokens the first statement has. One that lacks its semicolon ends where another clearly starts.
fn length(tokens: &[Token<'_>], role: Role) -> usize {
    let end = tokens.iter().position(|token| token.is(";") || token.kind == Kind::Jinja).unwrap_or(tokens.len());
    let tokens = &tokens[..end];
    match role {
        _ if end == 0 => 1,
        Role::VirtualUpdateBegin | Role::VirtualUpdateEnd => 1,
        Role::Model | Role::Audit | Role::Definition if end > 1 && tokens[1].is("(") => {
            // A stray closing bracket is a better explanation than a missing semicolon.
            let is_balanced = tokens.iter().map(Token::nesting).sum::<isize>() == 0;
            lexer::closing(tokens, 1).filter(|_| is_balanced).map_or(end, |closing| closing + 1)
        }
        _ => (1..end).find(|&index| starts_section(&tokens[index..])).unwrap_or(end),
    }
}

fn starts_section(tokens: &[Token<'_>]) -> bool {
    match tokens {
        [word, open, name, next, ..] if word.is("AUDIT") && open.is("(") && name.is("name") => next.is_identifier(),
        _ => tokens[0].is_any(&["ON_VIRTUAL_UPDATE_BEGIN", "ON_VIRTUAL_UPDATE_END"]),
    }
}

fn role(tokens: &[Token<'_>]) -> Role {
    let first = tokens[0];
    let is_macro = |names: &[&str]| names.iter().any(|name| first.text.eq_ignore_ascii_case(name));
    match first.kind {
        Kind::Jinja if first.text.get(..11).is_some_and(|text| text.eq_ignore_ascii_case("JINJA_QUERY")) => Role::Query,
        Kind::Macro if is_macro(&["@DEF"]) => Role::Definition,
        Kind::Macro if is_macro(&["@INSERT_SEED"]) => Role::InsertSeed,
        Kind::Macro if is_macro(&["@WITH", "@SELECT", "@UNION", "@DATE_SPINE", "@DEDUPLICATE"]) => Role::Query,
        Kind::Macro | Kind::Template => Role::Call,
        _ if first.is("MODEL") => Role::Model,
        _ if first.is("AUDIT") => Role::Audit,
        _ if first.is("ON_VIRTUAL_UPDATE_BEGIN") => Role::VirtualUpdateBegin,
        _ if first.is("ON_VIRTUAL_UPDATE_END") => Role::VirtualUpdateEnd,
        _ if first.is("WITH") && changes_rows(tokens) => Role::Other,
        _ if first.is_any(&["SELECT", "WITH", "FROM", "VALUES", "PIVOT", "UNPIVOT", "("]) => Role::Query,
        _ => Role::Other,
    }
}

/// Whether what follows the common table expressions writes to a table.
fn changes_rows(tokens: &[Token<'_>]) -> bool {
    let mut depth = 0;
    let mut pairs = tokens.windows(2).take_while(|pair| !pair[0].is(";") && !pair[0].is("JINJA_END"));
    let verb = pairs.find(|pair| {
        depth += pair[0].nesting();
        depth == 0 && pair[0].is(")") && !pair[1].is_any(&[",", "AS", "USING"])
    });
    verb.is_some_and(|pair| pair[1].is_any(&["INSERT", "UPDATE", "DELETE", "MERGE"]))
}

fn check_brackets(file: &Fragment, tokens: &[Token<'_>]) -> Result<()> {
    let mut open = Vec::new();
    let error = |token: &Token<'_>, message: &str, hint: &str| {
        Err(Error::project(format!("this `{}` {message}", token.text)).with_hint(hint).at(file.location(token.span())))
    };
    for token in tokens.iter().filter(|token| token.nesting() != 0) {
        if token.nesting() > 0 {
            open.push(token);
            continue;
        }
        match open.pop() {
            Some(opener) if matches!((opener.text, token.text), ("(", ")") | ("[", "]") | ("{", "}")) => {}
            Some(opener) => return error(opener, &format!("is closed by `{}`", token.text), "make the two match"),
            None => return error(token, "closes nothing", "remove it, or add the bracket that it should close"),
        }
    }
    open.last().map_or(Ok(()), |opener| error(opener, "is never closed", "add its closing bracket"))
}

fn missing_semicolon(file: &Fragment, last: &Token<'_>, next: &Token<'_>) -> Error {
    let next = next.text.split([';', '\n']).next().unwrap_or_default();
    Error::project(format!("a semicolon is missing before `{next}`"))
        .with_hint("end each statement with `;`")
        .at(file.location(last.span()))
}

fn unterminated(file: &Fragment, tokens: &[Token<'_>], token: &Token<'_>, dialect: &Dialect) -> Error {
    let (what, hint) = match token.text {
        text if text.starts_with("/*") => ("comment", "end it with `*/`"),
        text if text.starts_with(['J', 'j']) => ("Jinja block", "end it with `JINJA_END;`"),
        text if text.starts_with(dialect.identifier_quote) => ("quoted name", "add its closing quote"),
        _ => ("string", "add its closing quote"),
    };
    // A quote that is left open pairs up with the next one, so the first string to cross a line is the likely fault.
    let quote = token.text.chars().next().filter(|quote| "'\"`".contains(*quote));
    let crosses =
        |other: &&Token<'_>| quote.is_some_and(|quote| other.text.starts_with(quote)) && other.text.contains('\n');
    let is_glued = |other: &&Token<'_>| {
        file.text[other.end()..].starts_with(|next: char| !next.is_whitespace() && !",;):".contains(next))
    };
    let culprit = tokens.iter().filter(crosses).find(is_glued).unwrap_or(token);
    Error::project(format!("this {what} never ends")).with_hint(hint).at(file.location(culprit.span()))
}

/// The comments in front of a statement, one to a line.
pub(super) fn leading_comments(file: &Fragment, statement: &Statement, dialect: &Dialect) -> Option<String> {
    let comments = lexer::scan(&file.text[statement.before.clone()], dialect);
    let text = comments.map(|comment| lexer::comment_text(&comment)).collect::<Vec<_>>().join("\n");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
