//! `table_diff`, and how its result is worded.

use clap::Args;
use sqlweir_core::adapter::Row;
use sqlweir_core::{
    DiffSample, Error, ErrorKind, ObjectName, Result, RowDiff, SchemaDiff, TableDiffOptions, TableDiffs,
};

use super::Context;
use crate::console::{BOLD, DIM, GREEN, RED, YELLOW, aligned, count};
use crate::{output, printable};

#[derive(Args)]
pub(crate) struct TableDiff {
    /// Two environments, such as prod:dev, or two tables, such as shop.orders:old.orders. A table's gateway and a bar may stand before it
    #[arg(value_name = "SOURCE:TARGET")]
    sides: String,
    /// The model to compare [default: all]
    model: Option<String>,
    /// Compare these models
    #[arg(short = 'm', long, value_name = "SELECTOR")]
    select_model: Vec<String>,
    /// A column or expression that identifies a row [default: the model's grain]
    #[arg(short, long, value_name = "COLUMN")]
    on: Vec<String>,
    /// A column to leave out
    #[arg(short, long, value_name = "COLUMN")]
    skip_columns: Vec<String>,
    /// Compare only the rows that meet this condition
    #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Show some of the rows that differ
    #[arg(long)]
    show_sample: bool,
    /// The most rows in each sample
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// The decimal places to which floating-point numbers are compared
    #[arg(short, long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(..=30))]
    decimals: u8,
    /// Do not warn of duplicate or NULL keys
    #[arg(long)]
    skip_grain_check: bool,
    /// Compare only the schema and the number of rows of a model without a grain, rather than fail
    #[arg(long)]
    warn_grain_check: bool,
    /// Take columns whose names differ only in case for the same column
    #[arg(long)]
    schema_diff_ignore_case: bool,
    #[arg(long, hide = true)]
    temp_schema: Option<String>,
}

impl TableDiff {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let (source, target) = split(&self.sides)?;
        if self.temp_schema.is_some() {
            let message = "`--temp-schema` has no effect: comparing tables writes nothing";
            context.console.warn(&Error::new(ErrorKind::Unsupported, message));
        }
        let mut options = TableDiffOptions::default();
        options.model = self.model;
        options.select = self.select_model;
        options.on = self.on;
        options.skip_columns = self.skip_columns;
        options.filter = self.filter;
        options.decimals = self.decimals;
        options.allow_missing_grain = self.warn_grain_check;
        options.ignore_case = self.schema_diff_ignore_case;
        options.engine = Some("duckdb".into());
        options.sample = self.show_sample.then_some(self.limit.into());
        let result = context.workspace()?.table_diff(source, target, &options)?;
        let doubts = if self.skip_grain_check { Vec::new() } else { grain_warnings(&result) };
        result.warnings.iter().chain(&doubts).for_each(|warning| context.console.warn(warning));
        context.emit_markdown(|| markdown(&result, "Data"));
        context.emit(&result, text(&result))
    }
}

/// A colon inside a quoted name divides nothing.
fn split(text: &str) -> Result<(&str, &str)> {
    let is_outside_quotes = |at: &usize| text[..*at].matches(['"', '`']).count().is_multiple_of(2);
    match text.match_indices(':').map(|(at, _)| at).filter(is_outside_quotes).collect::<Vec<_>>()[..] {
        [at] if at > 0 && at + 1 < text.len() => Ok((&text[..at], &text[at + 1..])),
        _ => Err(Error::new(ErrorKind::Usage, format!("`{text}` does not name a source and a target"))
            .with_hint("put a colon between two environments or two tables, like `prod:dev`")),
    }
}

pub(super) fn grain_warnings(result: &TableDiffs) -> Vec<Error> {
    let mut warnings = Vec::new();
    for diff in &result.diffs {
        let mut warn = |message: String, hint: &str| {
            let warning = Error::new(ErrorKind::Usage, message).with_hint(hint);
            warnings.push(diff.model.iter().fold(warning, Error::context));
        };
        let Some(rows) = &diff.rows else {
            warn(
                "there is no grain, so rows were counted and not compared".into(),
                "give a `grain`, or name columns with `--on`",
            );
            continue;
        };
        for (name, side) in [(&result.source, rows.source), (&result.target, rows.target)] {
            let key = rows.key.join(", ");
            let rows = |number| count(number, "row", "rows");
            if side.duplicate_keys > 0 {
                let message =
                    format!("the grain ({key}) is not unique in {name}: {} share a key", rows(side.duplicate_keys));
                warn(message, "rows with the same key are paired in the order of their values");
            }
            if side.null_keys > 0 {
                let message = format!("the grain ({key}) has a NULL in {} of {name}", rows(side.null_keys));
                warn(message, "a NULL is paired with a NULL");
            }
        }
    }
    warnings
}

/// A summary, with the text of each comparison folded away under it.
pub(super) fn markdown(result: &TableDiffs, heading: &str) -> String {
    let sides = [result.source.as_str(), result.target.as_str()];
    output::markdown::table_diffs(result, heading, |diff| printable::unstyled(&comparison(diff, sides)))
}

fn comparison(diff: &sqlweir_core::TableDiff, sides @ [source, target]: [&str; 2]) -> String {
    let mut lines = vec![match &diff.model {
        Some(model) => format!("{BOLD}{model}{BOLD:#}, from {source} to {target}"),
        None => format!("From {BOLD}{source}{BOLD:#} to {BOLD}{target}{BOLD:#}"),
    }];
    for (name, _) in sides.iter().zip([&diff.source, &diff.target]).filter(|(_, side)| side.is_preview) {
        lines.push(format!("  {YELLOW}{name} reads a preview, which may hold only part of the history{YELLOW:#}"));
    }
    lines.extend(schema(&diff.schema));
    match &diff.rows {
        Some(found) => lines.extend(rows(found, sides)),
        None => {
            lines.push(format!("  Rows: {} in {source}, {} in {target}", diff.source.row_count, diff.target.row_count))
        }
    }
    lines.join("\n")
}

fn text(result: &TableDiffs) -> String {
    let sides @ [source, target] = [result.source.as_str(), result.target.as_str()];
    let mut parts: Vec<_> = result.diffs.iter().map(|diff| comparison(diff, sides)).collect();
    let list = |title: String, models: &[ObjectName]| {
        let names: Vec<_> = models.iter().map(ToString::to_string).collect();
        (!names.is_empty()).then(|| format!("{title}: {}", names.join(", ")))
    };
    let same = match result.same_table.len() {
        0..=10 => list("No differences, since both read the same table".into(), &result.same_table),
        many => Some(format!("No differences, since both read the same table: {many} models")),
    };
    let others = [
        list(format!("Only in {source}"), &result.source_only),
        list(format!("Only in {target}"), &result.target_only),
        same,
    ];
    parts.push(others.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() { "None of the models has a table to compare.".into() } else { parts.join("\n\n") }
}

fn schema(SchemaDiff { added, removed, retyped, .. }: &SchemaDiff) -> Vec<String> {
    let added = added.iter().map(|column| format!("    {GREEN}+ {} {}{GREEN:#}", column.name, column.data_type));
    let removed = removed.iter().map(|column| format!("    {RED}- {} {}{RED:#}", column.name, column.data_type));
    let retyped = retyped
        .iter()
        .map(|column| format!("    {YELLOW}~ {} {} to {}{YELLOW:#}", column.name, column.source, column.target));
    let changes: Vec<_> = added.chain(removed).chain(retyped).collect();
    let title = if changes.is_empty() { "  The schemas match." } else { "  Schema:" };
    [title.into()].into_iter().chain(changes).collect()
}

fn rows(diff: &RowDiff, [source, target]: [&str; 2]) -> Vec<String> {
    let counts = [
        ("the same".to_owned(), diff.same),
        ("changed".to_owned(), diff.changed),
        (format!("only in {source}"), diff.source.only),
        (format!("only in {target}"), diff.target.only),
    ];
    let mut lines = vec![format!("  Rows, by {}:", diff.key.join(", "))];
    let width = diff.source.total.max(diff.target.total).to_string().len();
    for (what, number) in counts {
        let style = if number == 0 { DIM } else { BOLD };
        lines.push(format!("    {style}{number:>width$}{style:#} {what}"));
    }
    let paired = diff.same + diff.changed;
    let columns = diff.columns.iter().filter(|column| column.changed > 0).map(|column| {
        // Rounded down, so that no difference hides behind 100%.
        let tenths = u128::from(paired.saturating_sub(column.changed)) * 1000 / u128::from(paired.max(1));
        vec![column.name.clone(), column.changed.to_string(), format!("{}.{}%", tenths / 10, tenths % 10)]
    });
    lines.extend(section("Changed columns", &["column", "rows", "match"], columns.collect()));
    if !diff.not_compared.is_empty() {
        lines.push(format!(
            "  {YELLOW}Not compared, because of their types: {}{YELLOW:#}",
            diff.not_compared.join(", ")
        ));
    }
    lines.extend(diff.sample.iter().flat_map(|found| sample(found, &diff.key, [source, target])));
    lines
}

fn sample(sample: &DiffSample, key: &[String], sides: [&str; 2]) -> Vec<String> {
    let header: Vec<_> = key.iter().map(String::as_str).chain(["column"]).chain(sides).collect();
    let changed = sample.changed.iter().map(|value| {
        let rest = [Some(value.column.clone()), value.source.clone(), value.target.clone()];
        cells(&[&value.key[..], &rest].concat())
    });
    let mut lines = section("Sample of changed values", &header, changed.collect());
    for (name, only) in sides.iter().zip([&sample.source_only, &sample.target_only]) {
        let header: Vec<_> = only.columns.iter().map(String::as_str).collect();
        lines.extend(section(
            &format!("Sample of rows only in {name}"),
            &header,
            only.rows.iter().map(cells).collect(),
        ));
    }
    lines
}

/// Text is quoted where it could not otherwise be told from other text, or from NULL.
fn cells(row: &Row) -> Vec<String> {
    let is_plain = |text: &str| !matches!(text, "" | "NULL") && text.trim() == text && !text.contains(char::is_control);
    let cell = |cell: &Option<String>| match cell {
        None => "NULL".into(),
        Some(text) if is_plain(text) => text.clone(),
        Some(text) => format!("{text:?}"),
    };
    row.iter().map(cell).collect()
}

fn section(title: &str, header: &[&str], rows: Vec<Vec<String>>) -> Vec<String> {
    if rows.is_empty() {
        return Vec::new();
    }
    let table = aligned(header, rows);
    [format!("  {title}:")].into_iter().chain(table.lines().map(|line| format!("    {line}"))).collect()
}
