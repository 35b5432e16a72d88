//! `test` and `create_test`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::generate::TestDraft;
use super::suite::{self, Selector};
use super::{Bench, Case, Site, advice};
use crate::adapter::Settings;
use crate::adapter::sessions::Sessions;
use crate::commands::{Commands, unit_test};
use crate::engine::Engine;
use crate::model::Model;
use crate::project::config::Config;
use crate::project::text;
use crate::project::yaml::Node;
use crate::{Error, ListedTest, ObjectName, OpenAdapter, Result, TestResult};

/// The options of `sqlweir test`. A test runs if it passes every filter that is given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TestOptions {
    /// Files or folders of tests or of models, and single tests as `file::name`.
    pub paths: Vec<String>,
    /// Parts of a test's `file::name`, or patterns for it with `*`.
    pub patterns: Vec<String>,
    /// Selectors for the models whose tests run.
    pub select: Vec<String>,
    /// The only models whose tests run, such as those that a plan changes.
    pub models: Option<Vec<ObjectName>>,
    /// The `type` of a connection that needs no other key, on which the tests run if there is no `test_connection`.
    pub engine: Option<String>,
}

/// How the unit tests ended.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TestReport {
    /// The tests, by file and line.
    pub tests: Vec<TestResult>,
    /// What was amiss in their files.
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

/// The options of `sqlweir create_test`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CreateTestOptions {
    /// Each table that the model reads, with a query of the warehouse that gives its rows.
    pub queries: Vec<(String, String)>,
    /// The test's `vars`.
    pub variables: Vec<(String, String)>,
    /// The test's name, or else `test_` and the model's own name.
    pub name: Option<String>,
    /// The file within `tests`, or else the test's name.
    pub path: Option<String>,
    /// Expect the rows of each CTE too.
    pub include_ctes: bool,
    /// Replace the file if there is one.
    pub overwrite: bool,
}

/// A test that has been written.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CreatedTest {
    /// Its name.
    pub name: String,
    /// Its file, relative to the project.
    pub path: String,
    /// Why it may not do what was meant.
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

impl Commands {
    pub(crate) fn test(&self, options: &TestOptions, open: OpenAdapter<'_>) -> Result<TestReport> {
        self.files()?;
        let mut suites = Vec::new();
        let mut unknown: Vec<Vec<Error>> = vec![Vec::new(); options.paths.len()];
        for config in self.engine.configs() {
            let placed = |error| self.engine.in_project(config, error);
            let files = suite::discover(config).map_err(placed)?;
            let selectors: Vec<_> = options.paths.iter().map(|path| Selector::new(path, &config.root)).collect();
            let is_needed = |file: &&String| selectors.is_empty() || selectors.iter().any(|one| one.needs(file));
            let cases = self.cases(config, &Vec::from_iter(files.iter().filter(is_needed))).map_err(placed)?;
            for (selector, errors) in selectors.iter().zip(&mut unknown) {
                errors.extend(selector.check(&cases, &files, &config.root).err());
            }
            suites.push((config, selectors, cases));
        }
        // A path need only be in one of the projects.
        Error::check(unknown.into_iter().filter_map(|errors| errors.into_iter().nth(suites.len() - 1)))?;
        let mut report = TestReport::default();
        for (config, selectors, cases) in suites {
            report.warnings.extend(suite::misnamed(config).map(|warning| self.engine.in_project(config, warning)));
            let mut own = self.run_suite(config, (&selectors, cases), options, open)?;
            if !self.options.other_roots.is_empty() {
                own.tests.iter_mut().for_each(|test| test.move_into(&config.root));
            }
            report.tests.extend(own.tests);
            report.warnings.extend(own.warnings.into_iter().map(|warning| self.engine.in_project(config, warning)));
        }
        Ok(report)
    }

    /// Runs those of one project's tests that are asked for.
    fn run_suite(
        &self,
        config: &Config,
        (selectors, mut cases): (&[Selector<'_>], Vec<Case>),
        options: &TestOptions,
        open: OpenAdapter<'_>,
    ) -> Result<TestReport> {
        let selected = self.select(&options.select, &self.project()?.models)?;
        cases.retain(|case| {
            let model = case.model().map(|model| &model.name);
            (selectors.is_empty() || selectors.iter().any(|selector| selector.selects(case)))
                && (options.patterns.is_empty()
                    || options.patterns.iter().any(|text| suite::matches_pattern(text, case)))
                && (options.select.is_empty() || model.is_some_and(|model| selected.contains(model)))
                && options.models.as_ref().is_none_or(|only| model.is_some_and(|model| only.contains(model)))
        });

        let mut by_gateway: BTreeMap<_, Vec<Case>> = BTreeMap::new();
        for case in cases {
            let gateway = case.gateway().map(Node::text).transpose()?.map(str::to_lowercase);
            let own = case.model().and_then(|model| model.macros.gateway.clone());
            let tested_on = gateway.or(own.clone()).filter(|name| *name != config.gateway);
            by_gateway.entry((tested_on, own)).or_default().push(case);
        }
        let mut report = TestReport::default();
        for ((tested_on, own), cases) in &by_gateway {
            let other = match cases.iter().find_map(Case::gateway) {
                Some(named) => other_gateway(config, Some(named))?,
                None => tested_on.as_ref().map(|name| config.for_gateway(name)).transpose()?,
            };
            let engine = self.engine.through(own.as_deref())?;
            let bench = self.bench(&engine, other.as_ref().unwrap_or(config), options.engine.as_deref(), open)?;
            report.tests.extend(unit_test::run_all(cases, &bench, &mut report.warnings)?);
        }
        report.tests.sort_by_cached_key(|test| (test.location.path.clone(), test.location.line));
        Ok(report)
    }

    pub(crate) fn listed_tests(&self) -> Result<HashMap<ObjectName, Vec<ListedTest>>> {
        let mut cases = Vec::new();
        for config in self.engine.configs() {
            cases.extend(self.cases(config, &Vec::from_iter(&suite::discover(config)?))?);
        }
        let mut by_model: HashMap<_, Vec<_>> = HashMap::new();
        for case in cases {
            let Some(model) = case.model() else { continue };
            let test = ListedTest {
                name: case.name.clone(),
                path: case.location.path.clone(),
                description: case.description(),
            };
            by_model.entry(model.name.clone()).or_default().push(test);
        }
        Ok(by_model)
    }

    fn cases(&self, config: &Config, files: &[&String]) -> Result<Vec<Case>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let models = &self.project()?.models;
        let names = self.engine.names();
        let by_name: HashMap<_, _> = models.iter().map(|model| (&model.name, model)).collect();
        let find = |name: &str| {
            let known = names.parse_among(name, |_| true).and_then(|name| by_name.get(&name).copied());
            known.map_or_else(|| self.find(name, models), Ok).cloned()
        };
        let read = |path: &&String| -> Result<Vec<Case>> {
            let file = text::read(&config.root, &config.root.join(path))?;
            let mut tree = config.parse_yaml(&file)?;
            // The file's Jinja takes the variables of the gateway that its tests name.
            if let Some(other) =
                other_gateway(config, tree.entries()?.iter().find_map(|test| test.value.get("gateway")))?
            {
                tree = other.parse_yaml(&file)?;
            }
            Ok(tree.entries()?.iter().map(|entry| Case::new(entry, &find)).collect())
        };
        let read: Vec<_> = files.par_iter().map(read).collect();
        Error::check(read.iter().filter_map(|cases| cases.as_ref().err().cloned()))?;
        Ok(read.into_iter().flatten().flatten().collect())
    }

    fn bench<'a>(
        &'a self,
        engine: &'a Engine,
        config: &'a Config,
        in_memory: Option<&str>,
        open: OpenAdapter<'_>,
    ) -> Result<Bench<'a>> {
        let connect =
            |settings: &Settings| Ok::<_, Error>(Arc::new(Sessions::new(open(settings)?, self.interrupt(), |_| true)));
        let connection = config.test_connection.as_ref().unwrap_or(&config.connection);
        let sessions = match connection.settings == *engine.settings() {
            true => engine.warehouse.clone(),
            false => connect(&connection.settings).map_err(|error| error.context("the connection for unit tests"))?,
        };
        let (site, sessions) = match (&config.test_connection, in_memory) {
            (Some(_), _) => (Site::TestConnection, sessions),
            (None, Some(kind)) if kind != connection.settings.kind() => {
                (Site::Memory, connect(&Settings::new(kind, Default::default(), &config.root))?)
            }
            _ if sessions.adapter().capabilities().opens_in_memory => {
                (Site::Memory, connect(&connection.settings.in_memory())?)
            }
            _ => (Site::Warehouse, sessions),
        };
        Ok(Bench {
            workers: connection.concurrent_tasks.unwrap_or(sessions.adapter().capabilities().default_concurrency),
            sessions,
            site,
            names: engine.names(),
            language: engine.language(),
            models: self.project()?.models.iter().map(|model| (&model.name, &**model)).collect(),
            config,
            now: engine.now,
        })
    }

    pub(crate) fn create_test(
        &self,
        model: &str,
        options: &CreateTestOptions,
        open: OpenAdapter<'_>,
    ) -> Result<CreatedTest> {
        let model = self.find(model, &self.project()?.models)?;
        let engine = &*self.engine.of(model)?;
        let position = self.project()?.origins.project(&model.name);
        let config = position.and_then(|position| engine.configs().nth(position)).unwrap_or(&engine.config);
        let own = model.gateway().map(|name| config.for_gateway(name)).transpose()?;
        let config = own.as_ref().unwrap_or(config);
        let name = options.name.clone().unwrap_or_else(|| format!("test_{}", model.name.name()));
        let path = test_path(options.path.as_deref().unwrap_or(&name))?;
        let file = config.root.join(&path);
        if !options.overwrite && file.exists() {
            return Err(Error::usage(format!("{path} already exists"))
                .with_hint("`--overwrite` replaces it, and `--name` or `--path` gives another file"));
        }
        let inputs = options.queries.iter().map(|(table, query)| {
            let name = self.input_name(table, model)?;
            let query = crate::sql::rewrite(query, engine.names().dialect);
            let fetched =
                engine.warehouse.with(|connection| Ok((connection.describe(&query)?, connection.query(&query)?)));
            fetched
                .map(|(columns, result)| (name, columns, result.rows))
                .map_err(|error| error.context(format!("the query for {table}")))
        });
        let inputs = inputs.collect::<Result<_>>()?;
        let include_ctes = options.include_ctes;
        let draft = TestDraft { path: &path, name: &name, model, inputs, vars: &options.variables, include_ctes };
        let (text, results) = draft.complete(&self.bench(engine, config, None, open)?)?;
        text::write(&config.root, &path, &text)?;

        let unread = (!suite::is_suite(&file)).then(|| {
            Error::usage(format!("{path} will not be run")).with_hint("the name of a file of tests starts with `test`")
        });
        let unstable = results.iter().any(TestResult::is_failure).then(|| {
            Error::usage("the new test does not pass").with_hint(
                "if the model reads the clock, add `--var execution_time TIME`; `sqlweir test` shows the rows",
            )
        });
        let empty = text.ends_with("query: []\n").then(|| {
            let has_times = options.variables.iter().any(|(name, _)| name == "start" || name == "end");
            let hint = match !has_times && advice::reads_times(model) {
                true => "its interval is 1970-01-01: add `--var start DATE --var end DATE`",
                false => "give its inputs rows that the model keeps",
            };
            Error::usage("the new test expects no rows").with_hint(hint)
        });
        Ok(CreatedTest { name, path, warnings: unread.into_iter().chain(unstable).chain(empty).collect() })
    }

    fn input_name(&self, table: &str, model: &Model) -> Result<ObjectName> {
        model.names(self.engine.names()).parse(table).ok_or_else(|| {
            Error::usage(format!("`{table}` is not the name of a table"))
                .with_hint("write `--query schema.table 'SELECT ...'`")
                .suggest(table, model.reads.iter().map(ToString::to_string))
        })
    }
}

/// The configuration for a test's `gateway`, unless that is the one in use.
fn other_gateway(config: &Config, node: Option<&Node>) -> Result<Option<Config>> {
    let Some(node) = node else { return Ok(None) };
    let name = node.text()?;
    if name.eq_ignore_ascii_case(&config.gateway) {
        return Ok(None);
    }
    config.for_gateway(name).map(Some).map_err(|error| error.at(node.location()))
}

fn test_path(given: &str) -> Result<String> {
    if given.is_empty()
        || !Path::new(given).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    {
        return Err(Error::usage(format!("`{given}` is not a path within the folder `{}`", suite::FOLDER)));
    }
    let extension = if given.ends_with(".yaml") || given.ends_with(".yml") { "" } else { ".yaml" };
    Ok(format!("{}/{given}{extension}", suite::FOLDER))
}
