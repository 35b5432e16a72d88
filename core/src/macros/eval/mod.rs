//! Computes the constant SQL expressions that conditions and `@EVAL` are written in.

mod functions;
mod scalar;

use std::cmp::Ordering;

pub(super) use scalar::Scalar;

use super::call::Tokens;
use super::predefined::{TimeType, midnight};
use crate::adapter::Dialect;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result, Timestamp};

const MAX_DEPTH: usize = 64;

// How tightly operators bind.
const OR: u8 = 1;
const AND: u8 = 2;
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const BITS: u8 = 5;
const SUM: u8 = 6;
const PRODUCT: u8 = 7;
const SIGN: u8 = 8;
const CAST: u8 = 9;

/// `now` is asked for the time only if the expression reads it.
pub(super) fn evaluate(sql: &str, dialect: &Dialect, now: &dyn Fn() -> Option<Timestamp>) -> Result<Scalar> {
    let tokens = lexer::tokenize(sql, dialect);
    if tokens.is_empty() {
        return Ok(Scalar::Null);
    }
    let mut reader = Reader { rest: &tokens, dialect, now, depth: 0 };
    let result = reader
        .expression(0)
        .and_then(|value| if reader.rest.is_empty() { Ok(value) } else { Err(reader.unexpected()) });
    result.map_err(|error| {
        let shown: String = sql.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(80).collect();
        let hint = "it is computed before the warehouse sees the SQL, from literals, variables and a few functions";
        error.context(format_args!("cannot compute `{shown}`")).with_hint(hint)
    })
}

struct Reader<'t> {
    rest: Tokens<'t>,
    dialect: &'t Dialect,
    now: &'t dyn Fn() -> Option<Timestamp>,
    depth: usize,
}

impl<'t> Reader<'t> {
    fn next(&mut self) -> Result<&'t Token<'t>> {
        let (token, rest) = self.rest.split_first().ok_or_else(|| self.unexpected())?;
        self.rest = rest;
        Ok(token)
    }

    fn take(&mut self, text: &str) -> bool {
        self.rest.first().is_some_and(|token| token.is(text)) && self.next().is_ok()
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.take(text) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn unexpected(&self) -> Error {
        Error::project(
            self.rest.first().map_or("it ends too soon".to_owned(), |token| format!("unexpected `{}`", token.text)),
        )
    }

    /// Reads operators that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Scalar> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::project(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        let mut left = self.operand()?;
        while let Some(rank) = self.rest.first().and_then(rank).filter(|rank| *rank > floor) {
            let operator = self.next()?;
            left = match rank {
                OR => Scalar::Boolean(left.is_true() | self.expression(rank)?.is_true()),
                AND => Scalar::Boolean(left.is_true() & self.expression(rank)?.is_true()),
                COMPARISON => self.comparison(&left, operator)?.map_or(Scalar::Null, Scalar::Boolean),
                CAST => left.cast(&self.data_type()?)?,
                _ => left.combine(operator.text, self.expression(rank)?)?,
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn comparison(&mut self, left: &Scalar, operator: &Token) -> Result<Option<bool>> {
        let is_negated = operator.is("NOT") || (operator.is("IS") && self.take("NOT"));
        let operator = if operator.is("NOT") { self.next()? } else { operator };
        let truth = match operator.text.to_uppercase().as_str() {
            "IS" if self.take("DISTINCT") => {
                self.expect("FROM")?;
                Some(!left.is_same(&self.expression(COMPARISON)?))
            }
            "IS" => Some(left.is_same(&self.expression(COMPARISON)?)),
            "IN" => {
                let items = self.operand()?.into_list();
                (*left != Scalar::Null).then(|| items.iter().any(|item| left.is_same(item)))
            }
            "BETWEEN" => {
                let low = left.order(&self.expression(COMPARISON)?)?;
                self.expect("AND")?;
                let high = left.order(&self.expression(COMPARISON)?)?;
                low.zip(high).map(|(low, high)| low.is_ge() && high.is_le())
            }
            "LIKE" => left.is_like(&self.expression(COMPARISON)?, "")?,
            "ILIKE" => left.is_like(&self.expression(COMPARISON)?, "(?i)")?,
            "=" => {
                self.take("=");
                left.equals(&self.expression(COMPARISON)?)
            }
            "<>" | "!=" => left.equals(&self.expression(COMPARISON)?).map(|equal| !equal),
            "<" => left.order(&self.expression(COMPARISON)?)?.map(Ordering::is_lt),
            "<=" => left.order(&self.expression(COMPARISON)?)?.map(Ordering::is_le),
            ">" => left.order(&self.expression(COMPARISON)?)?.map(Ordering::is_gt),
            ">=" => left.order(&self.expression(COMPARISON)?)?.map(Ordering::is_ge),
            other => return Err(Error::project(format!("unexpected `{other}`"))),
        };
        Ok(truth.map(|truth| truth != is_negated))
    }

    fn operand(&mut self) -> Result<Scalar> {
        let token = self.next()?;
        match token.kind {
            Kind::Number => Scalar::number(token.text),
            Kind::String => Ok(Scalar::Text(token.unquoted(self.dialect).unwrap_or_default())),
            _ if token.is("(") => Ok(<[Scalar; 1]>::try_from(self.list(")")?).map_or_else(Scalar::List, |[only]| only)),
            _ if token.is("[") || (token.is("ARRAY") && self.take("[")) => self.list("]").map(Scalar::List),
            _ if token.is_any(&["-", "+"]) => Scalar::Integer(0).combine(token.text, self.expression(SIGN)?),
            _ if token.is("NOT") => Ok(Scalar::Boolean(!self.expression(NOT)?.is_true())),
            _ if token.is("NULL") => Ok(Scalar::Null),
            _ if token.is_any(&["TRUE", "FALSE"]) => Ok(Scalar::Boolean(token.is("TRUE"))),
            _ if token.is("CASE") => self.case(),
            _ if token.is("INTERVAL") && self.rest.first().is_some_and(starts_count) => self.interval(),
            _ if token.is("CURRENT_DATE") => {
                if self.take("(") {
                    self.expect(")")?;
                }
                let now = (self.now)().ok_or_else(|| Error::project("`CURRENT_DATE` has no value here"))?;
                Ok(Scalar::Time(midnight(now), TimeType::Date))
            }
            Kind::Word if self.take("(") => self.function(token),
            Kind::Word if self.rest.first().is_some_and(|next| next.kind == Kind::String) => {
                Scalar::Text(self.next()?.unquoted(self.dialect).unwrap_or_default()).cast(&token.text.to_uppercase())
            }
            Kind::Word | Kind::QuotedIdentifier => {
                let mut name = token.text.to_owned();
                while self.take(".") {
                    name.extend([".", self.next()?.text]);
                }
                Ok(Scalar::Name(name))
            }
            _ => Err(Error::project(format!("unexpected `{}`", token.text))),
        }
    }

    fn list(&mut self, close: &str) -> Result<Vec<Scalar>> {
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(self.expression(0)?);
            if !self.take(",") {
                self.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    /// What follows `INTERVAL`: `1 DAY`, `'1' DAY` or `'1 day'`.
    fn interval(&mut self) -> Result<Scalar> {
        let text = self.expression(CAST)?.text();
        let (count, unit) = match text.trim().split_once(' ') {
            Some((count, unit)) => (count, unit.trim()),
            None => (text.as_str(), self.next()?.text),
        };
        let count = count.trim().parse().map_err(|_| Error::project(format!("`{count}` is not a whole number")))?;
        Scalar::interval(count, unit)
    }

    fn case(&mut self) -> Result<Scalar> {
        let has_subject = !self.rest.first().is_some_and(|token| token.is("WHEN"));
        let subject = has_subject.then(|| self.expression(0)).transpose()?;
        let mut result = None;
        while self.take("WHEN") {
            let test = self.expression(0)?;
            self.expect("THEN")?;
            let value = self.expression(0)?;
            if subject.as_ref().map_or_else(|| test.is_true(), |subject| subject.equals(&test) == Some(true)) {
                result.get_or_insert(value);
            }
        }
        let otherwise = if self.take("ELSE") { self.expression(0)? } else { Scalar::Null };
        self.expect("END")?;
        Ok(result.unwrap_or(otherwise))
    }

    fn function(&mut self, name: &Token) -> Result<Scalar> {
        let value = if name.is("CAST") {
            let value = self.expression(0)?;
            self.expect("AS")?;
            value.cast(&self.data_type()?)?
        } else if name.is("EXTRACT") {
            let part = self.next()?.text.to_uppercase();
            self.expect("FROM")?;
            functions::call(&part, vec![self.expression(0)?])?
        } else if name.is_any(&["POSITION", "SUBSTRING"]) {
            functions::call(&name.text.to_uppercase(), self.worded_arguments()?)?
        } else {
            return functions::call(&name.text.to_uppercase(), self.list(")")?);
        };
        self.expect(")")?;
        Ok(value)
    }

    /// Arguments that words may divide, as in `POSITION(a IN b)` and `SUBSTRING(a FROM 1 FOR 2)`.
    fn worded_arguments(&mut self) -> Result<Vec<Scalar>> {
        let mut arguments = vec![self.expression(COMPARISON)?];
        while [",", "IN", "FROM", "FOR"].iter().any(|divider| self.take(divider)) {
            arguments.push(self.expression(COMPARISON)?);
        }
        Ok(arguments)
    }

    /// The first word of a type in upper case, with `TZ` added if it has a time zone.
    fn data_type(&mut self) -> Result<String> {
        let mut name = self.next()?.text.to_uppercase();
        if self.take("(") {
            self.list(")")?;
        }
        self.take("PRECISION");
        let has_zone = self.take("WITH");
        if has_zone || self.take("WITHOUT") {
            self.expect("TIME")?;
            self.expect("ZONE")?;
            name.push_str(if has_zone { "TZ" } else { "" });
        }
        Ok(name)
    }
}

fn starts_count(token: &Token) -> bool {
    matches!(token.kind, Kind::Number | Kind::String) || token.is_any(&["(", "-"])
}

fn rank(token: &Token) -> Option<u8> {
    let ranks: [(&[&str], u8); 8] = [
        (&["OR"], OR),
        (&["AND"], AND),
        (&["=", "<>", "!=", "<", "<=", ">", ">="], COMPARISON),
        (&["IS", "IN", "NOT", "BETWEEN", "LIKE", "ILIKE"], COMPARISON),
        (&["&", "|"], BITS),
        (&["+", "-", "||"], SUM),
        (&["*", "/", "%"], PRODUCT),
        (&["::"], CAST),
    ];
    ranks.into_iter().find(|(operators, _)| token.is_any(operators)).map(|(_, rank)| rank)
}
