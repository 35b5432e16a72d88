//! Compares the rows that a query returned with those that a test expects. The query's types decide what is equal.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};

use super::RowDifference;
use super::fixture::holds_json;
use crate::Timestamp;
use crate::adapter::Row;
use crate::sql::types::{self, Family};

/// How far apart two numbers with fractions may be: SQLMesh's tolerances.
const RELATIVE: f64 = 1e-5;
const ABSOLUTE: f64 = 1e-8;
/// How many rows are tried when looking for one's match or likeness. This keeps a large failure quick.
const SEARCHED: usize = 200;

/// How the cells of a column are compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    Text,
    Boolean,
    Integer,
    Decimal,
    Float,
    Time,
    Json,
    /// As text, once the warehouse has spelt the expected value.
    Spelt,
    /// The same, but the numbers in the text need only be close.
    SpeltWithFloats,
}

impl Rule {
    pub(super) fn of(data_type: &str) -> Self {
        let upper = data_type.to_ascii_uppercase();
        let words: Vec<_> = upper.split(|character: char| !character.is_ascii_alphanumeric()).collect();
        match types::family(data_type) {
            Family::Integer { .. } | Family::Decimal { fraction: 0, .. } => Self::Integer,
            Family::Decimal { .. } => Self::Decimal,
            Family::Float { .. } => Self::Float,
            Family::Text { .. } => Self::Text,
            Family::Date | Family::Timestamp { .. } => Self::Time,
            Family::Other if matches!(upper.as_str(), "BOOL" | "BOOLEAN") => Self::Boolean,
            Family::Other if upper.starts_with("ENUM") && upper.ends_with(')') => Self::Text,
            Family::Other if holds_json(&upper) => Self::Json,
            Family::Other if words.iter().any(|word| matches!(types::family(word), Family::Float { .. })) => {
                Self::SpeltWithFloats
            }
            Family::Other => Self::Spelt,
        }
    }

    pub(super) fn needs_warehouse(self) -> bool {
        matches!(self, Self::Spelt | Self::SpeltWithFloats)
    }

    fn read(self, cell: Option<&str>) -> Cell {
        let Some(text) = cell else { return Cell { exact: None, numbers: Vec::new() } };
        let exact = |text: String| Cell { exact: Some(text), numbers: Vec::new() };
        let number = || Number::read(text.trim(), self);
        let read = match self {
            Self::Text | Self::Spelt => None,
            Self::Boolean => match text.to_ascii_lowercase().as_str() {
                "true" | "1" => Some(exact("true".into())),
                "false" | "0" => Some(exact("false".into())),
                _ => None,
            },
            // Where there is no boolean type, a condition gives an integer.
            Self::Integer if text.eq_ignore_ascii_case("true") => Some(exact("1".into())),
            Self::Integer if text.eq_ignore_ascii_case("false") => Some(exact("0".into())),
            Self::Integer => {
                let whole = text.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
                let whole = whole.map_or(text, |(whole, _)| whole).parse::<i128>().map(|whole| whole.to_string());
                whole.ok().or_else(|| text.parse::<f64>().ok().map(|number| number.to_string())).map(exact)
            }
            // SQLMesh cannot tell NaN from NULL, so its tests write either.
            Self::Decimal | Self::Float if text.eq_ignore_ascii_case("nan") => return self.read(None),
            Self::Decimal | Self::Float => {
                number().map(|number| Cell { exact: Some("#".into()), numbers: vec![number] })
            }
            Self::Time => text.parse::<Timestamp>().ok().map(|time| exact(time.date_time())),
            Self::Json => {
                let mut json = serde_json::from_str(text).unwrap_or_else(|_| serde_json::Value::from(text));
                json.sort_all_objects();
                Some(exact(json.to_string()))
            }
            Self::SpeltWithFloats => {
                let mut rest = String::new();
                let mut numbers = Vec::new();
                for piece in text.split_inclusive([',', ' ', '=', '[', ']', '{', '}']) {
                    let word = piece.trim_end_matches([',', ' ', '=', '[', ']', '{', '}']);
                    let number = Number::read(word, self).filter(|_| word.contains('.'));
                    rest.extend([if number.is_some() { "#" } else { word }, &piece[word.len()..]]);
                    numbers.extend(number);
                }
                Some(Cell { exact: Some(rest), numbers })
            }
        };
        read.unwrap_or_else(|| exact(text.to_owned()))
    }
}

struct Number {
    value: f64,
    /// How far from this an actual number may be.
    slack: f64,
}

impl Number {
    fn read(text: &str, rule: Rule) -> Option<Self> {
        let value: f64 = text.parse().ok()?;
        let mut slack = ABSOLUTE + RELATIVE * value.abs();
        if rule == Rule::Decimal {
            // A decimal may be written with fewer digits than it has, but those that are written must be right.
            let digits = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let last_digit = 0.1_f64.powi(i32::try_from(digits).unwrap_or(i32::MAX));
            slack = slack.min((0.9 * last_digit).max(1e-15 * value.abs()));
        }
        Some(Self { value, slack: if value.is_finite() { slack } else { 0.0 } })
    }
}

/// What must be the same in an equal cell, and what need only be close.
struct Cell {
    exact: Option<String>,
    numbers: Vec<Number>,
}

impl Cell {
    fn accepts(&self, actual: &Self) -> bool {
        let is_close =
            |(own, other): (&Number, &Number)| own.value == other.value || (own.value - other.value).abs() <= own.slack;
        self.exact == actual.exact
            && self.numbers.len() == actual.numbers.len()
            && self.numbers.iter().zip(&actual.numbers).all(is_close)
    }
}

struct Line<'a> {
    index: usize,
    row: &'a Row,
    cells: Vec<Cell>,
}

impl<'a> Line<'a> {
    fn all(rows: &'a [Row], rules: &[Rule]) -> Vec<Self> {
        let cells = |row: &Row| row.iter().zip(rules).map(|(cell, rule)| rule.read(cell.as_deref())).collect();
        rows.iter().enumerate().map(|(index, row)| Self { index, row, cells: cells(row) }).collect()
    }

    fn differing(&self, actual: &Self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cells[column].accepts(&actual.cells[column]))
    }

    fn by_numbers(&self, other: &Self) -> Ordering {
        let numbers =
            |line: &Self| -> Vec<f64> { line.cells.iter().flat_map(|cell| &cell.numbers).map(|n| n.value).collect() };
        let pairs = numbers(self).into_iter().zip(numbers(other));
        pairs.fold(Ordering::Equal, |order, (left, right)| order.then(left.total_cmp(&right)))
    }
}

fn difference(expected: Option<&Line<'_>>, actual: Option<&Line<'_>>) -> RowDifference {
    RowDifference {
        expected: expected.map(|line| line.row.clone()),
        actual: actual.map(|line| line.row.clone()),
        differing: expected.zip(actual).map(|(left, right)| left.differing(right).collect()).unwrap_or_default(),
    }
}

/// The rows that differ from the one at the same place.
pub(super) fn in_order(expected: &[Row], actual: &[Row], rules: &[Rule]) -> Vec<RowDifference> {
    let expected = Line::all(expected, rules);
    let actual = Line::all(actual, rules);
    let pairs = expected.iter().zip(&actual).map(|(left, right)| difference(Some(left), Some(right)));
    pairs.filter(|pair| !pair.differing.is_empty()).collect()
}

/// The rows that have no equal on the other side. A row that comes twice has to be there twice.
pub(super) fn in_any_order(expected: &[Row], actual: &[Row], rules: &[Rule]) -> Vec<RowDifference> {
    let sides = [Line::all(expected, rules), Line::all(actual, rules)];
    let mut groups: BTreeMap<Vec<_>, [Vec<&Line<'_>>; 2]> = BTreeMap::new();
    for (side, lines) in sides.iter().enumerate() {
        for line in lines {
            groups.entry(line.cells.iter().map(|cell| &cell.exact).collect()).or_default()[side].push(line);
        }
    }
    let mut missing = Vec::new();
    let mut unexpected = Vec::new();
    for mut group in groups.into_values() {
        group.iter_mut().for_each(|lines| lines.sort_by(|left, right| left.by_numbers(right)));
        let [wanted, found] = group;
        let mut found = VecDeque::from(found);
        for line in wanted {
            let place = found.partition_point(|other| other.by_numbers(line).is_lt());
            let mut near = place.saturating_sub(SEARCHED)..found.len().min(place + SEARCHED);
            match near.find(|&at| line.differing(found[at]).next().is_none()) {
                Some(at) => drop(found.remove(at)),
                None => missing.push(line),
            }
        }
        unexpected.extend(found);
    }
    missing.sort_by_key(|line| line.index);
    unexpected.sort_by_key(|line| line.index);
    pair(&missing, unexpected.into())
}

/// Puts each missing row with the unexpected one that is most like it, if at least half of their cells are equal.
fn pair(missing: &[&Line<'_>], mut unexpected: VecDeque<&Line<'_>>) -> Vec<RowDifference> {
    let mut differences = Vec::new();
    for line in missing {
        let distances = unexpected.iter().take(SEARCHED).map(|other| line.differing(other).count());
        let nearest = distances.zip(0..).min().filter(|(distance, _)| *distance <= line.cells.len().div_ceil(2));
        differences.push(difference(Some(line), nearest.and_then(|(_, at)| unexpected.remove(at))));
    }
    differences.extend(unexpected.into_iter().map(|line| difference(None, Some(line))));
    differences
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_type_decides_what_is_equal() {
        for (data_type, expected, actual, is_equal) in [
            ("BIGINT", "7.0", "7", true),
            ("INTEGER", "7.4", "7", false),
            ("HUGEINT", "9007199254740993", "9007199254740992", false),
            ("DOUBLE", "0.3", "0.30000000000000004", true),
            ("DOUBLE", "0.333333", "0.3333333333", true),
            ("DOUBLE", "0.33", "0.3333333333", false),
            ("DOUBLE", "infinity", "inf", true),
            ("DOUBLE", "infinity", "1e300", false),
            ("DECIMAL(12,2)", "26.1", "26.10", true),
            ("DECIMAL(12,2)", "1000000.01", "1000000.02", false),
            ("numeric", "33.33333", "33.3333333333333333", true),
            ("DATE", "2024-03-01 00:00:00", "2024-03-01", true),
            ("DATE", "2024-03-01 06:00:00", "2024-03-01", false),
            ("TIMESTAMP WITH TIME ZONE", "2024-03-01T08:00:00+02:00", "2024-03-01 06:00:00+00", true),
            ("TIMESTAMP", "2024-03-01 06:00:00", "2024-03-01 06:00:00.5", false),
            ("BOOLEAN", "True", "true", true),
            ("BIGINT", "True", "1", true),
            ("BIGINT", "false", "1", false),
            ("VARCHAR", "1.0", "1", false),
            ("jsonb", r#"{"b":1,"a":[2]}"#, r#"{"a": [2], "b": 1}"#, true),
            ("DOUBLE[]", "[0.3, 1.0]", "[0.30000000000000004, 1.0]", true),
            ("DOUBLE[]", "[0.3, 1.0]", "[0.3, 1.1]", false),
        ] {
            let read = |text| Rule::of(data_type).read(Some(text));
            assert_eq!(read(expected).accepts(&read(actual)), is_equal, "{data_type}: {expected} and {actual}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn rows_are_equal_exactly_when_they_are_the_same_bag(
            expected in prop::collection::vec(prop::collection::vec(prop::option::of("[12]"), 2), 0..4),
            actual in prop::collection::vec(prop::collection::vec(prop::option::of("[12]"), 2), 0..4),
        ) {
            let rules = [Rule::Text, Rule::Float];
            let sorted = |mut rows: Vec<Row>| { rows.sort(); rows };
            prop_assert!(in_any_order(&expected, &sorted(expected.clone()), &rules).is_empty());
            prop_assert_eq!(in_any_order(&expected, &actual, &rules).is_empty(), sorted(expected) == sorted(actual));
        }
    }
}
