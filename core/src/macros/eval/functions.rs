//! The functions of constant expressions.

use std::cmp::Ordering;

use super::scalar::Scalar::{self, Float, Integer, Interval, List, Name, Null, Text};
use super::scalar::{finite, too_large, whole};
use crate::base::time::DAY;
use crate::{Error, Result};

/// Applies the function of that upper-case name.
pub(super) fn call(name: &str, arguments: Vec<Scalar>) -> Result<Scalar> {
    let count = |length: usize| Integer(i64::try_from(length).unwrap_or(i64::MAX));
    let position = |text: &Scalar, sought: &Scalar| {
        let text = text.text();
        count(text.find(&sought.text()).map_or(0, |at| text[..at].chars().count() + 1))
    };
    let size = |value: &Scalar| Ok::<_, Error>(value.require_float()?.max(0.0) as usize);
    let slice = |value: &Scalar, skip, take| Text(value.text().chars().skip(skip).take(take).collect());
    Ok(match (name, arguments.as_slice()) {
        ("COALESCE" | "IFNULL" | "NVL", _) => arguments.into_iter().find(|value| *value != Null).unwrap_or(Null),
        ("NULLIF", [left, right]) => {
            if left.is_same(right) {
                Null
            } else {
                left.clone()
            }
        }
        ("IF" | "IFF", [test, then, otherwise]) => if test.is_true() { then } else { otherwise }.clone(),
        ("ARRAY", _) => List(arguments),
        _ if arguments.contains(&Null) => Null,
        ("CONCAT", _) => Text(arguments.iter().map(Scalar::text).collect()),
        ("CONCAT_WS", [separator, parts @ ..]) => {
            Text(parts.iter().map(Scalar::text).collect::<Vec<_>>().join(&separator.text()))
        }
        ("STRPOS" | "INSTR", [text, sought]) | ("POSITION" | "LOCATE" | "CHARINDEX", [sought, text]) => {
            position(text, sought)
        }
        ("TRIM", [value, characters]) => {
            let characters = characters.text();
            Text(value.text().trim_matches(|character| characters.contains(character)).to_owned())
        }
        ("UPPER", [value]) => Text(value.text().to_uppercase()),
        ("LOWER", [value]) => Text(value.text().to_lowercase()),
        ("TRIM", [value]) => Text(value.text().trim().to_owned()),
        ("LENGTH" | "LEN" | "ARRAY_LENGTH" | "ARRAY_SIZE", [List(items)]) => count(items.len()),
        ("LENGTH" | "LEN", [value]) => count(value.text().chars().count()),
        ("LEFT", [value, length]) => slice(value, 0, size(length)?),
        ("RIGHT", [value, length]) => {
            slice(value, value.text().chars().count().saturating_sub(size(length)?), usize::MAX)
        }
        ("SUBSTRING" | "SUBSTR", [value, start, length @ ..]) if length.len() < 2 && size(start)? > 0 => {
            slice(value, size(start)? - 1, length.first().map_or(Ok(usize::MAX), size)?)
        }
        ("SUBSTRING" | "SUBSTR", [value, Integer(start @ ..0), length @ ..]) if length.len() < 2 => {
            let skipped = value.text().chars().count().saturating_sub(start.unsigned_abs() as usize);
            slice(value, skipped, length.first().map_or(Ok(usize::MAX), size)?)
        }
        ("MIN", [List(items)]) => extreme(items, Ordering::Less)?,
        ("MAX", [List(items)]) => extreme(items, Ordering::Greater)?,
        ("SUM", [List(items)]) => {
            let mut numbers = items.iter().filter(|item| **item != Null);
            numbers.try_fold(Integer(0), |sum, item| sum.combine("+", item.clone()))?
        }
        ("MOD", [left, right]) => left.clone().combine("%", right.clone())?,
        ("ABS", [Integer(number)]) => Integer(number.checked_abs().ok_or_else(too_large)?),
        ("ABS", [value]) => Float(value.require_float()?.abs()),
        ("FLOOR", [value]) => whole(value.require_float()?.floor())?,
        ("CEIL" | "CEILING", [value]) => whole(value.require_float()?.ceil())?,
        ("ROUND", [value]) => whole(value.require_float()?.round_ties_even())?,
        ("ROUND", [value, Integer(digits @ 0..=17)]) => {
            Scalar::number(&format!("{:.*}", *digits as usize, value.require_float()?))?
        }
        ("POW" | "POWER", [Integer(base), Integer(exponent @ 0..=64)]) => {
            Integer(base.checked_pow(*exponent as u32).ok_or_else(too_large)?)
        }
        ("POW" | "POWER", [base, exponent]) => finite(base.require_float()?.powf(exponent.require_float()?))?,
        ("YEAR", [value]) => Integer(part(value, "%Y")?),
        ("MONTH", [value]) => Integer(part(value, "%m")?),
        ("DAY", [value]) => Integer(part(value, "%d")?),
        ("HOUR", [value]) => Integer(part(value, "%H")?),
        ("MINUTE", [value]) => Integer(part(value, "%M")?),
        ("SECOND", [value]) => Integer(part(value, "%S")?),
        ("DATE" | "TO_DATE", [value]) => value.clone().cast("DATE")?,
        ("DATEDIFF" | "DATE_DIFF", [end, start, unit @ Name(_)] | [unit, start, end]) => difference(unit, start, end)?,
        ("DATEDIFF", [end, start]) => difference(&Text("DAY".to_owned()), start, end)?,
        _ => return Err(Error::project(format!("`{name}` is not supported here with these arguments"))),
    })
}

/// How many boundaries of a unit lie between two times.
fn difference(unit: &Scalar, start: &Scalar, end: &Scalar) -> Result<Scalar> {
    let number = |value: &Scalar| match Scalar::interval(1, &unit.text())? {
        Interval(0, micros) if DAY % micros == 0 => Ok(value.time()?.micros().div_euclid(micros)),
        Interval(months @ 1.., _) => Ok((part(value, "%Y")? * 12 + part(value, "%m")? - 1) / months),
        _ => Err(Error::project("warehouses do not agree on when a week starts, so count days")),
    };
    Ok(Integer(number(end)? - number(start)?))
}

/// The number that a `strftime` code gives.
fn part(value: &Scalar, code: &str) -> Result<i64> {
    value.time()?.format(code).and_then(|digits| digits.parse().ok()).ok_or_else(too_large)
}

/// The least or the greatest of a list, without its NULLs.
fn extreme(items: &[Scalar], wanted: Ordering) -> Result<Scalar> {
    items.iter().try_fold(Null, |best, item| {
        Ok(if best == Null || item.order(&best)? == Some(wanted) { item.clone() } else { best })
    })
}
