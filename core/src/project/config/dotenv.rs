//! Reads `.env` files by the rules of python-dotenv, which SQLMesh projects are written for. Unlike a shell's, they
//! leave a `$` without braces and a quote inside a value alone.

use super::Environment;
use crate::source::Fragment;
use crate::{Error, Location, Result};

const MAX_VALUE_BYTES: usize = 1 << 20;

/// Sets the file's variables over those in `environment`, and returns a warning for each line that it cannot read.
pub(super) fn apply(file: &Fragment, environment: &mut Environment) -> Result<Vec<Error>> {
    let mut warnings = Vec::new();
    let mut rest = file.text.trim_start();
    while !rest.is_empty() {
        let offset = file.text.len() - rest.len();
        let problem = |message| Error::project(message).at(Location { text: None, ..file.location(offset..offset) });
        match assignment(rest).filter(|_| !rest.starts_with('#')) {
            Some((name, value, after)) => {
                let value = interpolate(&value, environment);
                environment.insert(name.to_owned(), value.ok_or_else(|| problem("the value is larger than 1 MiB"))?);
                rest = after;
            }
            None if rest.starts_with('#') || warnings.len() >= 10 => {}
            None => warnings.push(problem("the line is not like `NAME=value`, and is ignored")),
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(warnings)
}

/// The name, the value, and the text after it.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let line = text.lines().next()?;
    let (name, value) = line.split_once('=')?;
    let after_equals = &text[name.len() + 1..];
    let name = name.strip_prefix("export ").unwrap_or(name).trim().trim_matches('\'');
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    match value.trim_start().chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let (value, after) = unquote(&after_equals.trim_start()[1..], quote)?;
            let trailing = after.lines().next().unwrap_or_default().trim();
            (trailing.is_empty() || trailing.starts_with('#')).then_some((name, value, after))
        }
        _ => {
            let comment = value.find(" #").into_iter().chain(value.find("\t#")).min();
            Some((name, value[..comment.unwrap_or(value.len())].trim().to_owned(), after_equals))
        }
    }
}

fn unquote(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            character if character == quote => return Some((value, characters.as_str())),
            '\\' => match (quote, characters.next()?) {
                (_, escaped @ ('\\' | '\'')) | ('"', escaped @ '"') => value.push(escaped),
                ('"', 'n') => value.push('\n'),
                ('"', 'r') => value.push('\r'),
                ('"', 't') => value.push('\t'),
                (_, other) => value.extend(['\\', other]),
            },
            character => value.push(character),
        }
    }
}

/// Expands `${NAME}` and `${NAME:-default}`, unless the result is too large.
fn interpolate(mut text: &str, environment: &Environment) -> Option<String> {
    let mut value = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inside, after)) = rest.split_once('}')
        && value.len() <= MAX_VALUE_BYTES
    {
        let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
        value.extend([before, environment.get(name).map_or(default, String::as_str)]);
        text = after;
    }
    Some(value + text).filter(|value| value.len() <= MAX_VALUE_BYTES)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn values_are_read_as_python_reads_them() {
        let text = "# a=b\nexport A = one two # c\nB=pa$s#w'd\nC=\"x\\n\ny\" # c\nD='${A}\\n'\nE=${NONE:-z}${OLD}\n\
                    OLD=\nsecret\n";
        let mut environment = Environment::from([("OLD".into(), "1".into())]);
        let warnings = apply(&Fragment::new(".env", text), &mut environment).unwrap();
        let values: Vec<_> = environment.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(values, ["A=one two", "B=pa$s#w'd", "C=x\n\ny", "D=one two\\n", "E=z1", "OLD="]);
        let places: Vec<_> = warnings.iter().filter_map(Error::location).map(|at| (at.line, &at.text)).collect();
        assert_eq!(places, [(9, &None)]);
    }

    #[test]
    fn a_value_cannot_grow_without_end() {
        let file = Fragment::new(".env", format!("A=x\n{}", "A=${A}${A}\n".repeat(60)));
        assert!(apply(&file, &mut Environment::new()).unwrap_err().message().contains("1 MiB"));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn any_text_is_read(text in "(A|é|=| |\u{a0}|\n|'|\"|\\\\|#|\\$\\{|\\}){0,30}") {
            prop_assert!(apply(&Fragment::new(".env", text), &mut Environment::new()).is_ok());
        }
    }
}
