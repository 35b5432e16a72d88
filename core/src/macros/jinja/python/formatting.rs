//! `text % values` and `text.format(values)`. The engine lays out each field, once it has what Python would print.

use minijinja::Value;
use minijinja::formatting::{FormatStyle, format};
use minijinja::value::ValueKind;

use super::printing::{repr, text};
use super::{Result, Time, invalid, meter, operators};

/// The widest field, and the most digits.
const WIDEST: usize = 10_000;

fn lay_out(style: FormatStyle, field: &str, value: Value) -> Result<String> {
    let mut numbers = field.split(|character: char| !character.is_ascii_digit()).filter(|digits| !digits.is_empty());
    if numbers.any(|digits| !digits.parse::<usize>().is_ok_and(|number| number <= WIDEST)) {
        return Err(invalid(format!("a field is wider than {WIDEST}")));
    }
    let text = match value.as_str().filter(|text| !text.is_ascii()) {
        // The engine measures text in bytes, so it is given one for each character.
        Some(text) => {
            let mut characters = text.chars();
            let laid_out = format(style, field, &["\0".repeat(text.chars().count()).into()])?;
            laid_out.chars().filter_map(|found| if found == '\0' { characters.next() } else { Some(found) }).collect()
        }
        None => format(style, field, &[value])?,
    };
    meter::spend_on_text(text.len()).map(|()| text)
}

pub(super) fn percent(pattern: &str, values: &Value) -> Result<String> {
    let positional = if values.is_tuple() { super::items(values)? } else { vec![values.clone()] };
    let mut positional = positional.into_iter();
    let mut next = || positional.next().ok_or_else(|| invalid("the format has more fields than there are values"));
    let unfinished = || invalid("the format ends within a field; write `%%` for a percent sign");
    let mut output = String::new();
    let mut rest = pattern;
    while let Some((before, mut field)) = rest.split_once('%') {
        output.push_str(before);
        let mut named = None;
        if let Some(inside) = field.strip_prefix('(') {
            let (key, after) = inside.split_once(')').ok_or_else(unfinished)?;
            named = Some(part(values, &key.into())?);
            field = after;
        }
        let (options, after) =
            field.split_at(field.find(|next| !"#0- +.*123456789".contains(next)).ok_or_else(unfinished)?);
        let mut after = after.trim_start_matches(['h', 'l', 'L']).chars();
        let conversion = after.next().ok_or_else(unfinished)?;
        rest = after.as_str();
        if conversion == '%' {
            output.push('%');
            continue;
        }
        let mut options = options.to_owned();
        while options.contains('*') {
            let width = operators::integer(&next()?).ok_or_else(|| invalid("`*` needs an integer"))?;
            options = options.replacen('*', &width.to_string(), 1);
        }
        let (conversion, value) = converted(conversion, &named.map_or_else(&mut next, Ok)?)?;
        output.push_str(&match options.split_once('.').filter(|_| conversion == 'd') {
            Some((layout, digits)) => with_least_digits(layout, digits.parse().unwrap_or(0), value)?,
            None => lay_out(FormatStyle::Printf, &format!("%{options}{conversion}"), value)?,
        });
    }
    let may_be_unused = !values.is_tuple() && matches!(values.kind(), ValueKind::Map | ValueKind::Seq);
    if !may_be_unused && next().is_ok() {
        return Err(invalid("the format has fewer fields than there are values"));
    }
    Ok(output + rest)
}

/// The engine ignores the precision of an integer.
fn with_least_digits(layout: &str, digits: usize, whole: Value) -> Result<String> {
    let (flags, width) = layout.split_at(layout.find(|next| ('1'..='9').contains(&next)).unwrap_or(layout.len()));
    let sign = flags.replace(['-', '0'], "");
    let has_sign = !sign.is_empty() || whole < Value::from(0);
    let least_width = if flags.contains('0') && !flags.contains('-') { width.parse().unwrap_or(0) } else { 0 };
    let filled = digits.saturating_add(has_sign.into()).max(least_width).max(1);
    let number = lay_out(FormatStyle::Printf, &format!("%{sign}0{filled}d"), whole)?;
    let side = if flags.contains('-') { "-" } else { "" };
    lay_out(FormatStyle::Printf, &format!("%{side}{width}s"), number.into())
}

fn converted(conversion: char, value: &Value) -> Result<(char, Value)> {
    let number = || operators::float(value).ok_or_else(|| invalid(format!("`%{conversion}` needs a number")));
    let whole = || operators::integer(value).map_or_else(|| number().and_then(operators::truncated), Ok);
    Ok(match conversion {
        's' => ('s', text(value)?.into()),
        'r' | 'a' => ('s', repr(value)?.into()),
        'd' | 'i' | 'u' => ('d', operators::from_integer(whole()?)),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => (conversion, number()?.into()),
        _ => (conversion, value.clone()),
    })
}

fn part(value: &Value, key: &Value) -> Result {
    let found = value.get_item(key).ok().filter(|found| !found.is_undefined());
    found.ok_or_else(|| invalid(format!("the format names `{key}`, which has no value")))
}

/// The values of one call of `format`.
pub(super) struct Fields<'a> {
    pub(super) positional: &'a [Value],
    pub(super) named: Value,
    /// How many fields without a name there have been.
    pub(super) taken: usize,
}

impl Fields<'_> {
    pub(super) fn fill(&mut self, pattern: &str) -> Result<String> {
        self.fill_at(pattern, 0)
    }

    fn fill_at(&mut self, pattern: &str, depth: usize) -> Result<String> {
        let unmatched = || invalid("the format has a brace without its partner; write it twice");
        let mut output = String::new();
        let mut rest = pattern;
        while let Some(at) = rest.find(['{', '}']) {
            let (before, from) = rest.split_at(at);
            output.push_str(before);
            if from.starts_with("{{") || from.starts_with("}}") {
                output.push_str(&from[..1]);
                rest = &from[2..];
                continue;
            }
            let mut open = 0;
            let end = from.find(|next| {
                open += i32::from(next == '{') - i32::from(next == '}');
                open <= 0
            });
            let end = end.filter(|end| *end > 0 && depth < 2).ok_or_else(unmatched)?;
            output.push_str(&self.field(&from[1..end], depth)?);
            rest = &from[end + 1..];
        }
        Ok(output + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        let (head, options) = field.split_once(':').unwrap_or((field, ""));
        let (path, conversion) = head.split_once('!').unwrap_or((head, ""));
        let value = self.find(path)?;
        let value = match conversion {
            "" => value,
            "s" => text(&value)?.into(),
            "r" | "a" => repr(&value)?.into(),
            _ => return Err(invalid(format!("`!{conversion}` is no conversion"))),
        };
        let options = self.fill_at(options, depth + 1)?;
        match (value.downcast_object_ref::<Time>(), operators::integer(&value)) {
            _ if options.is_empty() => text(&value),
            (Some(time), _) => time.strftime(&options),
            // The engine has no percentages.
            _ if options.ends_with('%') => percentage(&options[..options.len() - 1], &value),
            (_, whole) => lay_out(
                FormatStyle::StrFormat,
                &format!("{{:{options}}}"),
                whole.map_or(value.clone(), operators::from_integer),
            ),
        }
    }

    fn find(&mut self, path: &str) -> Result {
        let key = |name: &str| name.parse::<usize>().map_or_else(|_| name.into(), Value::from);
        let mut names = path.split(['.', '[']).map(|name| name.trim_end_matches(']'));
        let first = match names.next().filter(|name| !name.is_empty()) {
            Some(name) => key(name),
            None => {
                self.taken += 1;
                (self.taken - 1).into()
            }
        };
        let root = match first.as_usize() {
            Some(index) => self.positional.get(index).cloned(),
            None => Some(part(&self.named, &first)?),
        };
        let root = root.ok_or_else(|| invalid("the format has more fields than there are values"))?;
        names.try_fold(root, |value, name| part(&value, &key(name)))
    }
}

/// The sign takes one place of the width, after the last digit.
fn percentage(options: &str, value: &Value) -> Result<String> {
    let number = operators::float(value).ok_or_else(|| invalid("`%` needs a number"))?;
    let (layout, precision) = options
        .split_at(options.rfind('.').filter(|at| options[at + 1..].parse::<usize>().is_ok()).unwrap_or(options.len()));
    let (flags, width) = layout.split_at(layout.trim_end_matches(|last: char| last.is_ascii_digit()).len());
    let zero = if width.starts_with('0') { "0" } else { "" };
    let width = width.parse::<usize>().ok().filter(|width| *width > 1).map(|width| format!("{zero}{}", width - 1));
    let field = format!("{{:{flags}{}{precision}f}}", width.unwrap_or_default());
    let mut text = lay_out(FormatStyle::StrFormat, &field, (number * 100.0).into())?;
    text.insert(text.rfind(|last: char| last.is_ascii_digit()).map_or(text.len(), |at| at + 1), '%');
    Ok(text)
}
