//! Arithmetic, and the same signs between texts, lists and times.

use minijinja::Value;
use minijinja::value::ValueKind;

use super::collections::{list, sequence};
use super::printing::text;
use super::{Result, formatting, invalid, meter, time, tuple};
use crate::macros::jinja::size;

/// Works through operands with a sign between each two, from the left.
pub(super) fn chain(terms: Vec<Value>) -> Result {
    let Some((first, rest)) = terms.split_first() else { return Ok(Value::UNDEFINED) };
    let (steps, _) = rest.as_chunks::<2>();
    steps.iter().try_fold(first.clone(), |left, [sign, right]| apply(&left, sign.as_str().unwrap_or_default(), right))
}

/// The engine puts all text after all numbers and before all times, so `end_date < '2024-01-01'` would never hold.
pub(super) fn order(left: Value, sign: &str, right: Value) -> Result<bool> {
    let is_mismatch = |text: &Value, other: &Value| {
        text.as_str().is_some() && matches!(other.kind(), ValueKind::Number | ValueKind::Plain)
    };
    if is_mismatch(&left, &right) || is_mismatch(&right, &left) {
        return Err(invalid(format!(
            "`{sign}` cannot compare text with a number or a time; use `| int` or `| string`"
        )));
    }
    Ok(match sign {
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    })
}

/// A float without its fraction.
pub(super) fn truncated(number: f64) -> Result<i128> {
    (number.abs() < i128::MAX as f64).then_some(number as i128).ok_or_else(|| invalid("the integer is too large"))
}

pub(super) fn integer(value: &Value) -> Option<i128> {
    match value.kind() {
        ValueKind::Bool => Some(value.is_true().into()),
        _ => value.is_integer().then(|| i128::try_from(value.clone()).ok())?,
    }
}

pub(super) fn float(value: &Value) -> Option<f64> {
    integer(value).map(|whole| whole as f64).or_else(|| value.is_number().then(|| f64::try_from(value.clone()).ok())?)
}

/// The engine's smallest type for it, as only those serve as an index.
pub(super) fn from_integer(whole: i128) -> Value {
    i64::try_from(whole).map_or_else(|_| whole.into(), Value::from)
}

pub(super) fn apply(left: &Value, sign: &str, right: &Value) -> Result {
    if sign == "~" || (sign == "+" && left.as_str().is_some() && right.as_str().is_some()) {
        return Ok((text(left)? + &text(right)?).into());
    }
    if let Some(pattern) = left.as_str().filter(|_| sign == "%") {
        return formatting::percent(pattern, right).map(Value::from);
    }
    if let Some((first, second)) = float(left).zip(float(right)) {
        if second == 0.0 && ["/", "//", "%"].contains(&sign) || (sign == "**" && first == 0.0 && second < 0.0) {
            return Err(invalid("division by zero"));
        }
        return match integer(left).zip(integer(right)).filter(|_| sign != "/" && (sign != "**" || second >= 0.0)) {
            Some((first, second)) => {
                on_integers(first, sign, second).map(from_integer).ok_or_else(|| invalid("the integer is too large"))
            }
            None => Ok(on_floats(first, sign, second).into()),
        };
    }
    let outcome = match sign {
        "+" if left.is_tuple() == right.is_tuple() => joined(left, right),
        "*" => repeated(left, right).or_else(|| repeated(right, left)),
        _ => None,
    };
    outcome
        .or_else(|| time::apply(left, sign, right))
        .unwrap_or_else(|| Err(invalid(format!("`{sign}` does not work between {} and {}", left.kind(), right.kind()))))
}

pub(super) fn on_integers(left: i128, sign: &str, right: i128) -> Option<i128> {
    let rounds_up = || Some(left.checked_rem(right)? != 0 && (left < 0) != (right < 0));
    match sign {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" => Some(left.checked_div(right)? - i128::from(rounds_up()?)),
        "%" => Some(left.checked_rem(right)? + if rounds_up()? { right } else { 0 }),
        _ => left.checked_pow(right.try_into().ok()?),
    }
}

fn on_floats(left: f64, sign: &str, right: f64) -> f64 {
    let remainder = || match left % right {
        0.0 => 0.0_f64.copysign(right),
        rest if (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest,
    };
    match sign {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "//" => ((left - remainder()) / right).round(),
        "%" => remainder(),
        _ => left.powf(right),
    }
}

fn like(model: &Value, items: Vec<Value>) -> Result {
    if model.is_tuple() { size::check_length(items.len()).map(|()| tuple(items)) } else { list(items) }
}

fn joined(left: &Value, right: &Value) -> Option<Result> {
    let (first, second) = sequence(left).zip(sequence(right))?;
    Some(first.and_then(|mut items| {
        items.extend(second?);
        like(left, items)
    }))
}

fn repeated(value: &Value, times: &Value) -> Option<Result> {
    let times = usize::try_from(integer(times)?.max(0)).unwrap_or(usize::MAX);
    if let Some(text) = value.as_str() {
        return Some(meter::spend_on_text(text.len().saturating_mul(times)).map(|()| text.repeat(times).into()));
    }
    Some(sequence(value)?.and_then(|items| {
        let length = items.len().saturating_mul(times);
        size::check_length(length).and_then(|()| meter::spend(length))?;
        like(value, items.iter().cycle().take(length).cloned().collect())
    }))
}
