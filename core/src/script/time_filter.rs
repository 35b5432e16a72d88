//! The condition that selects a range of time by a model's time column.

use crate::adapter::{Column, Dialect};
use crate::columns;
use crate::project::model::TimeColumn;
use crate::sql::types::{self, Family};
use crate::{Error, Result, TimeRange, Timestamp};

pub(super) fn time_filter(time: &TimeColumn, table: &[Column], range: TimeRange, dialect: &Dialect) -> Result<String> {
    let column = columns::find(table, &time.name, dialect).ok_or_else(|| {
        Error::project(format!("the table has no time column `{}`", time.name))
            .with_hint("a forward-only change must let the table gain it")
    })?;
    let name = dialect.quote(&column.name);
    let cast = |text: String| format!("CAST({} AS {})", dialect.string(&text), column.data_type);
    let formatted = |moment: Timestamp| {
        moment.format(&time.format).ok_or_else(|| {
            Error::project(format!("`{}` is not a format for the time column", time.format))
                .with_hint("write it like '%Y-%m-%d'")
        })
    };
    // Only a timestamp can say where a range ends. A coarser value is compared with the range's last moment.
    let (first, last) = match types::family(&column.data_type) {
        Family::Timestamp { zoned, .. } => {
            let literal = |moment: Timestamp| cast(moment.date_time() + if zoned { "+00:00" } else { "" });
            return Ok(format!("{name} >= {} AND {name} < {}", literal(range.start), literal(range.end)));
        }
        Family::Date => (cast(range.start.date()), cast(range.last().date())),
        Family::Integer { .. } | Family::Decimal { .. } | Family::Float { .. } => {
            let number = |moment| match formatted(moment)? {
                text if text.parse::<f64>().is_ok_and(f64::is_finite) => Ok(text),
                text => Err(Error::project(format!(
                    "the time column `{}` is a number, but its format gives {text}",
                    time.name
                ))
                .with_hint(format!("give it one that has only digits: time_column ({}, '%Y%m%d')", time.name))),
            };
            (number(range.start)?, number(range.last())?)
        }
        Family::Text { .. } | Family::Other => {
            (dialect.string(&formatted(range.start)?), dialect.string(&formatted(range.last())?))
        }
    };
    Ok(format!("{name} BETWEEN {first} AND {last}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn filter(data_type: &str, format: &str) -> Result<String> {
        let column = TimeColumn { name: "t".into(), format: format.into() };
        let range = TimeRange::new(at("2024-01-01"), at("2024-01-03"));
        time_filter(&column, &[Column::new("t", data_type)], range, &Dialect::default())
    }

    #[test]
    fn the_literals_follow_the_column() {
        assert_eq!(filter("INTEGER", "%Y%m%d").unwrap(), r#""t" BETWEEN 20240101 AND 20240102"#);
        assert_eq!(filter("TEXT", "%Y-%m-%d %H").unwrap(), r#""t" BETWEEN '2024-01-01 00' AND '2024-01-02 23'"#);
        assert_eq!(
            filter("TIMESTAMP", "").unwrap(),
            r#""t" >= CAST('2024-01-01 00:00:00' AS TIMESTAMP) AND "t" < CAST('2024-01-03 00:00:00' AS TIMESTAMP)"#
        );
        assert!(filter("INTEGER", "%Y-%m-%d").is_err());
    }
}
