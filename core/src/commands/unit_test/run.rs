//! Runs tests on one connection.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::case::{Case, Input, Output, Subject, TestFields};
use super::compare::{self, Rule};
use super::data::{self, Data, Dataset, TestValue};
use super::query::{self, Outline, Probe, Splicer};
use super::shape::{self, Shape, Shapes};
use super::translating::Route;
use super::{Mismatch, TestResult, TestStatus, advice, fixture, position, unknown_column};
use crate::adapter::sessions::Sessions;
use crate::adapter::{Column, Dialect, Row, Rows};
use crate::base::graph;
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::Model;
use crate::project::config::Config;
use crate::sql::{Names, lexer};
use crate::{Error, ErrorKind, ObjectName, Result, Timestamp};

/// Where tests run, and the project that they test.
pub(crate) struct Bench<'a> {
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) site: Site,
    pub(crate) workers: usize,
    /// The project's, which a `test_connection` need not share.
    pub(crate) names: Names<'a>,
    pub(crate) language: Language<'a>,
    pub(crate) models: HashMap<&'a ObjectName, &'a Model>,
    pub(crate) config: &'a Config,
    pub(crate) now: Timestamp,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Site {
    TestConnection,
    Memory,
    Warehouse,
}

impl Bench<'_> {
    pub(super) fn dialect(&self) -> &Dialect {
        self.sessions.adapter().dialect()
    }

    pub(super) fn is_embedded(&self) -> bool {
        self.sessions.adapter().capabilities().opens_in_memory
    }

    pub(super) fn model(&self, name: &ObjectName) -> Option<&Model> {
        self.models.get(name).copied()
    }

    pub(super) fn describe(&self, query: &str) -> Result<Vec<Column>> {
        self.sessions.with(|connection| connection.describe(query))
    }

    pub(super) fn query(&self, query: &str) -> Result<Rows> {
        self.sessions.with(|connection| connection.query(query))
    }

    /// The shapes of the tables that tests stand in for.
    pub(super) fn shapes<'b>(&self, tests: impl Iterator<Item = (&'b Model, &'b TestFields)>) -> Result<Shapes> {
        let tables = tests.flat_map(|(model, body)| {
            let own = model.reads_itself.then(|| model.name.clone());
            body.inputs.iter().filter_map(|input| model.names(self.names).parse(&input.name)).chain(own)
        });
        shape::find(tables, self)
    }
}

/// The results, in the order of the tests. It fails only if the connection does, or the command is interrupted.
pub(crate) fn run_all(cases: &[Case], bench: &Bench<'_>, warnings: &mut Vec<Error>) -> Result<Vec<TestResult>> {
    let mut read = |case: &Case| match &case.subject {
        Subject::Model(model) => Ok((model.clone(), case.body(bench.config, bench.now, warnings)?)),
        Subject::Absent(error) | Subject::Invalid(error) => Err(error.clone()),
    };
    let tests: Vec<_> = cases.iter().map(|case| (case, read(case), OnceLock::new())).collect();
    let shapes = bench.shapes(tests.iter().flat_map(|(_, test, _)| test).map(|(model, body)| (&**model, body)))?;
    graph::each(&tests, bench.workers, |(case, test, result)| {
        let mut queries = Vec::new();
        let outcome = test.as_ref().map_err(Error::clone).and_then(|(model, body)| {
            bench
                .by_routes(model, |route| run(model, body, &shapes, bench, route, &mut queries))
                .map_err(|error| error.at(case.location.clone()))
        });
        let status = match &outcome {
            Ok(mismatches) if mismatches.is_empty() => TestStatus::Passed,
            Ok(_) => TestStatus::Failed,
            Err(error) if error.is_fatal() => return outcome.map(drop),
            Err(_) if matches!(case.subject, Subject::Absent(_)) => TestStatus::Skipped,
            Err(_) => TestStatus::Error,
        };
        result.get_or_init(|| TestResult {
            name: case.name.clone(),
            location: case.location.clone(),
            model: case.model().map(|model| model.name.clone()),
            description: case.description(),
            status,
            error: outcome.as_ref().err().cloned(),
            mismatches: outcome.unwrap_or_default(),
            queries,
        });
        Ok(())
    })?;
    Ok(tests.into_iter().filter_map(|(.., result)| result.into_inner()).collect())
}

/// A model's query with a test's inputs.
pub(super) struct Prepared {
    pub(super) sql: String,
    /// CTEs for the tables that have no schema.
    pub(super) tables: Vec<String>,
    /// Each input's query.
    inputs: Vec<String>,
}

pub(super) fn prepare(
    model: &Model,
    body: &TestFields,
    shapes: &Shapes,
    bench: &Bench<'_>,
    route: Route,
) -> Result<Prepared> {
    let dialect = bench.dialect();
    let names = model.names(bench.names);
    let unknown = Shape::default();
    let mut named = HashMap::new();
    let mut tables = Vec::new();
    let mut inputs = Vec::new();
    let mut errors = Vec::new();
    let mut add = |input: &Input| {
        let name = names.parse_among(&input.name, |bare| model.macros.bare_models.contains(bare.name()));
        let query = fixture::input(
            input,
            name.as_ref().and_then(|name| shapes.get(name)).unwrap_or(&unknown),
            model,
            bench,
            route,
        )?;
        match (name, lexer::tokenize(&input.name, names.dialect).as_slice()) {
            (Some(name), _) => drop(named.insert(name, query.clone())),
            (None, [word]) if word.is_identifier() => tables.push(format!("{} AS ({query})", word.text)),
            (None, _) => return Err(Error::project(format!("`{}` is not the name of a table", input.name))),
        }
        inputs.push(query);
        Ok(())
    };
    let is_given = |input: &Input| names.parse_among(&input.name, |_| true).as_ref() == Some(&model.name);
    let own = (model.reads_itself && !body.inputs.iter().any(is_given)).then(|| Input {
        name: names.sql(&model.name),
        location: model.header.start(),
        columns: Vec::new(),
        data: Data::Rows(Dataset::default()),
    });
    for input in body.inputs.iter().chain(&own) {
        errors.extend(add(input).err().map(|error| error.at(input.location.clone())));
    }
    Error::check(errors)?;

    let ask =
        |name: &ObjectName| shapes.get(name).and_then(Shape::typed).or_else(|| bench.describe(named.get(name)?).ok());
    let mut splicer =
        Splicer { bench, route, vars: &body.vars, columns: &ask, inputs: named.clone(), missing: Vec::new() };
    let sql = splicer.query(model, 0)?;
    // A test without inputs may read what someone has put in the test connection.
    let may_read_tables = bench.site == Site::TestConnection && body.inputs.is_empty();
    if !splicer.missing.is_empty() && !may_read_tables {
        let missing: Vec<_> = splicer.missing.iter().map(ToString::to_string).collect();
        let spare = body
            .inputs
            .iter()
            .filter(|input| names.parse_among(&input.name, |_| true).is_none_or(|name| !model.reads.contains(&name)));
        let hint = match crate::base::error::closest(&missing[0], spare.map(|input| &input.name)) {
            Some(name) => format!("the input `{name}` may be misspelt"),
            None => "give its rows under `inputs`, or to `create_test` with `--query`".to_owned(),
        };
        return Err(Error::project(format!(
            "{} reads {}, for which there is no input",
            model.name,
            missing.join(" and ")
        ))
        .with_hint(hint));
    }
    let sql = body.vars.execution_time.map_or_else(|| sql.clone(), |time| query::freeze(&sql, time, dialect));
    Ok(Prepared { sql, tables, inputs })
}

fn run(
    model: &Model,
    body: &TestFields,
    shapes: &Shapes,
    bench: &Bench<'_>,
    route: Route,
    queries: &mut Vec<String>,
) -> Result<Vec<Mismatch>> {
    let prepared = prepare(model, body, shapes, bench, route)?;
    let dialect = bench.sent_names(model, route).dialect;
    let outline = Outline::new(&prepared.sql, dialect);
    let ctes = outline.cte_names(dialect);
    let fit = |query: &Fragment| bench.fit_own(model, route, query);
    let mut mismatches = Vec::new();
    for output in &body.outputs {
        let find = |name: &String| {
            let error = || Error::project(format!("{} has no top-level CTE `{name}`", model.name)).suggest(name, &ctes);
            position(&ctes, name).ok_or_else(|| error().at(output.location.clone()))
        };
        let probe = outline.probe(output.cte.as_ref().map(find).transpose()?, &prepared.tables);
        queries.push(probe.sql.clone());
        let shape = |input: &Input| shapes.get(&model.names(bench.names).parse(&input.name)?);
        let refused = |error| advice::on_dates_as_text(blame(error, model, body, &prepared, bench), body, &shape);
        let actual = fetch(&probe, bench).map_err(refused)?;
        let is_empty = actual.1.is_empty();
        let mismatch = judge(output, actual, &probe, &fit, bench).map_err(|error| error.at(output.location.clone()))?;
        mismatches.extend(mismatch.map(|mismatch| match is_empty && advice::lacks_times(model, &body.vars) {
            true => Mismatch { error: mismatch.error.with_hint(advice::TIMES), ..mismatch },
            false => mismatch,
        }));
    }
    Ok(mismatches)
}

pub(super) fn fetch(probe: &Probe, bench: &Bench<'_>) -> Result<(Vec<Column>, Vec<Row>)> {
    Ok((bench.describe(&probe.sql)?, bench.query(&probe.sql)?.rows))
}

/// Finds out whether it is an input that the warehouse rejects, or else the model.
fn blame(error: Error, model: &Model, body: &TestFields, prepared: &Prepared, bench: &Bench<'_>) -> Error {
    let mut inputs = body.inputs.iter().zip(&prepared.inputs).filter(|_| error.kind() == ErrorKind::Warehouse);
    let rejected = |(input, query): (&Input, &String)| {
        let own =
            bench.query(query).err().filter(|own| own.message().lines().next() == error.message().lines().next())?;
        Some(own.context(&input.name).at(input.location.clone()))
    };
    inputs.find_map(rejected).unwrap_or_else(|| error.clone().context(&model.name))
}

fn judge(
    output: &Output,
    (columns, actual): (Vec<Column>, Vec<Row>),
    probe: &Probe,
    fit: &dyn Fn(&Fragment) -> Result<String>,
    bench: &Bench<'_>,
) -> Result<Option<Mismatch>> {
    let fetched;
    let table = match &output.data {
        Data::Rows(table) => table,
        Data::Query(query) => {
            let result = bench.query(&fit(query)?).map_err(|error| error.at(query.start()))?;
            fetched = Dataset {
                columns: result.columns.into_iter().map(|name| (name, query.start())).collect(),
                rows: result.rows.into_iter().map(|row| row.into_iter().map(TestValue::from_cell).collect()).collect(),
            };
            &fetched
        }
    };
    let names: Vec<_> = columns.iter().map(|column| &column.name).collect();
    let owner = output.cte.as_ref().map_or("the query".to_owned(), |name| format!("`{name}`"));
    let unknown = table.columns.iter().filter(|(written, _)| position(&names, written).is_none());
    Error::check(unknown.map(|(written, location)| unknown_column(&owner, written, &names, location)))?;
    let places: Vec<_> = table.columns.iter().filter_map(|(written, _)| position(&names, written)).collect();
    let sources = fixture::sources(&places, names.len());
    let is_compared = |&column: &usize| !output.is_partial || places.is_empty() || !sources[column].is_empty();
    let compared: Vec<_> = (0..names.len()).filter(is_compared).collect();

    let cells = compared.iter().map(|&column| expected_cells(table, &sources[column], &columns[column], bench));
    let cells = cells.collect::<Result<Vec<_>>>()?;
    let expected: Vec<Row> =
        (0..table.rows.len()).map(|row| cells.iter().map(|column| column[row].clone()).collect()).collect();
    let project = |row: &Row| compared.iter().map(|&column| row.get(column).cloned().flatten()).collect();
    let actual: Vec<Row> = actual.iter().map(project).collect();
    let rules: Vec<_> = compared.iter().map(|&column| Rule::of(&columns[column].data_type)).collect();

    let mut differences = compare::in_any_order(&expected, &actual, &rules);
    let mut problem = match (actual.len(), expected.len()) {
        (found, wanted) if found == wanted => "other rows than expected".to_owned(),
        (1, wanted) => format!("1 row, not {wanted}"),
        (found, wanted) => format!("{found} rows, not {wanted}"),
    };
    if differences.is_empty() && probe.is_ordered {
        differences = compare::in_order(&expected, &actual, &rules);
        problem = "the expected rows in another order, which counts because of its ORDER BY".into();
    }
    Ok((!differences.is_empty()).then(|| Mismatch {
        cte: output.cte.clone(),
        error: Error::new(ErrorKind::Audit, format!("{owner} returned {problem}")).at(output.location.clone()),
        columns: compared.iter().map(|&column| names[column].clone()).collect(),
        differences,
    }))
}

/// One column's expected values, as text that its rule can read.
fn expected_cells(
    table: &Dataset,
    sources: &[usize],
    column: &Column,
    bench: &Bench<'_>,
) -> Result<Vec<Option<String>>> {
    let rule = Rule::of(&column.data_type);
    if !rule.needs_warehouse() || table.values(sources).all(|value| *value == TestValue::Null) {
        let cell = |value: &TestValue| match value {
            TestValue::Scalar(scalar) if rule != Rule::Text => data::number(scalar).or_else(|| value.to_cell()),
            _ => value.to_cell(),
        };
        return Ok(table.values(sources).map(cell).collect());
    }
    let spell = || {
        let numbers = (0..table.rows.len()).map(|row| row.to_string()).collect();
        let columns = [numbers, fixture::column(table, sources, Some(&column.data_type), bench)?];
        bench.query(&(fixture::select("*", &["n".into(), "cell".into()], &columns, bench.dialect()) + " ORDER BY 1"))
    };
    let rows = spell().map_err(|error| error.context(format!("the expected `{}`", column.name)))?.rows;
    let mut cells: Vec<_> = rows.into_iter().map(|mut row| row.pop().flatten()).collect();
    cells.resize(table.rows.len(), None);
    Ok(cells)
}
