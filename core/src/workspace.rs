//! The public face of the commands. It only hands each call on.

use std::collections::HashMap;
use std::path::Path;

use crate::adapter::{Rows, Settings};
use crate::commands::export::{Export, ExportOptions};
use crate::commands::format::{FormatOptions, FormatReport};
use crate::commands::lineage::Follow;
use crate::commands::state::{StateExportOptions, StateFile, StateImportOptions};
use crate::commands::{Commands, Due, ListOptions, ListedModel};
use crate::{
    AdoptOptions, Adoption, AuditOptions, AuditResult, Change, CreateTestOptions, CreatedTest, Direction,
    EnvironmentHistory, EnvironmentSummary, Error, ExternalOptions, ExternalReport, Graph, Info, Interrupt,
    JanitorOptions, Lineage, Missing, Observer, OpenAdapter, Options, Plan, PlanOptions, RenderOptions, Result, Run,
    RunOptions, Secrets, Status, StatusOptions, Summary, TableDiffOptions, TableDiffs, TestOptions, TestReport,
    UndoOptions,
};

/// A project and the warehouse of one of its gateways. Files are read and connections made when they are first needed.
pub struct Workspace(Commands);

impl Workspace {
    /// Reads the configuration and makes the adapters. It contacts no warehouse.
    pub fn open(options: &Options, open_adapter: OpenAdapter<'_>) -> Result<Self> {
        Commands::open(options, open_adapter).map(Self)
    }

    /// What was amiss in the files that have been read so far.
    pub fn warnings(&self) -> impl Iterator<Item = &Error> {
        self.0.warnings()
    }

    /// What to mask in errors, warnings, diffs and SQL before they are shown. Once the project's files have been read,
    /// it leaves out the values that are part of a model's name.
    pub fn secrets(&self) -> Secrets {
        self.0.secrets()
    }

    /// The keys of the warehouse's connection.
    pub fn connection(&self) -> &Settings {
        self.0.connection()
    }

    /// The handle that stops this workspace's commands.
    pub fn interrupt(&self) -> Interrupt {
        self.0.interrupt()
    }

    /// Says that a plan will be applied without asking. An embedded warehouse is then opened once rather than twice, and
    /// what an earlier command left unfinished is finished before planning.
    pub fn expect_writes(&self, observer: &dyn Observer) -> Result<()> {
        self.0.expect_writes(observer)
    }

    /// Does what [`Workspace::expect_writes`] does, and meanwhile reads the project's files for a plan.
    #[doc(hidden)]
    pub fn expect_plan(&self, observer: &dyn Observer) -> Result<()> {
        self.0.expect_plan(observer)
    }

    /// Closes the connections, so that other programs can open an embedded warehouse while this one waits. The next
    /// call connects again. No other call may be under way.
    pub fn suspend(&self) -> Result<()> {
        self.0.suspend()
    }

    /// Whether the configuration's `plan` section asks to apply without asking.
    pub fn applies_automatically(&self) -> bool {
        self.0.applies_automatically()
    }

    /// How many log files the configuration says to keep, if not all.
    #[doc(hidden)]
    pub fn log_limit(&self) -> Option<usize> {
        self.0.log_limit()
    }

    /// Whether the configuration's `plan` section hides diffs.
    pub fn hides_diffs(&self) -> bool {
        self.0.hides_diffs()
    }

    /// Works out what it takes to make an environment match the project's files. It writes nothing.
    pub fn plan(&self, options: &PlanOptions) -> Result<Plan> {
        self.0.plan(options)
    }

    /// How the project's files differ from an environment. It asks the warehouse for nothing but the state.
    pub fn diff(&self, environment: &str) -> Result<Vec<Change>> {
        self.0.diff(environment)
    }

    /// Reads what SQLMesh has deployed to prod, and compares it with the project's files. It writes nothing.
    pub fn adoption(&self, options: &AdoptOptions) -> Result<Adoption> {
        self.0.adoption(options)
    }

    /// Records SQLMesh's prod as sqlweir's, all or nothing, unless either state has changed since it was read.
    /// Then it creates again the views that may still read their parents' old tables, where a failure is only a warning.
    pub fn adopt(&self, adoption: &Adoption, observer: &dyn Observer) -> Result<()> {
        self.0.adopt(adoption, observer)
    }

    /// Carries out a plan, unless its environment or prod has changed since it was made.
    pub fn apply(&self, plan: &Plan, observer: &dyn Observer) -> Result<Summary> {
        self.0.apply(plan, observer)
    }

    /// Runs audits, parents first. A model that has no table yet is skipped with a warning.
    pub fn audit(&self, options: &AuditOptions, observer: &dyn Observer) -> Result<Vec<AuditResult>> {
        self.0.audit(options, observer)
    }

    /// Marks an environment as expired, so that the next clean-up removes it.
    pub fn invalidate(&self, environment: &str, observer: &dyn Observer) -> Result<()> {
        self.0.invalidate(environment, observer)
    }

    /// Removes expired environments, and the tables that no environment has used for the snapshot TTL.
    pub fn janitor(&self, options: &JanitorOptions, observer: &dyn Observer) -> Result<()> {
        self.0.janitor(options, observer)
    }

    /// Removes the cached results of the project's Python, translations and seeds.
    pub fn clear_cache(&self) -> Result<()> {
        self.0.clear_cache()
    }

    /// Removes every environment, prod included, with all of their tables and the state.
    pub fn destroy(&self, observer: &dyn Observer) -> Result<()> {
        self.0.destroy(observer)
    }

    /// Writes the state to a file. It waits for the commands that are writing, and they for it.
    pub fn export_state(
        &self,
        file: &Path,
        options: &StateExportOptions,
        observer: &dyn Observer,
    ) -> Result<StateFile> {
        self.0.export_state(file, options, observer)
    }

    /// Checks that an exported file is whole and is for this kind of warehouse, and says what it holds.
    pub fn inspect_state_file(&self, file: &Path) -> Result<StateFile> {
        self.0.inspect_state_file(file)
    }

    /// Reads an exported file into the state, all or nothing.
    pub fn import_state(
        &self,
        file: &Path,
        options: &StateImportOptions,
        observer: &dyn Observer,
    ) -> Result<StateFile> {
        self.0.changing_prod(|| self.0.import_state(file, options, observer))
    }

    /// Lists the columns of the tables that models read and nothing in the project makes. Of what the file already
    /// has, it changes only the columns that are no longer right.
    pub fn create_external_models(&self, options: &ExternalOptions) -> Result<ExternalReport> {
        self.0.create_external_models(options)
    }

    /// At most `limit` entries. An environment that has been removed still has its history.
    pub fn history(&self, environment: Option<&str>, limit: u64) -> Result<EnvironmentHistory> {
        self.0.history(environment, limit)
    }

    /// The latest `limit` commands that wrote, newest first, or else the one whose id starts with `id`.
    pub fn runs(&self, id: Option<&str>, limit: u64) -> Result<Vec<Run>> {
        self.0.runs(id, limit)
    }

    /// Whether each model of an environment has the data that it should. It writes nothing, and takes no lock.
    pub fn status(&self, options: &StatusOptions) -> Result<Status> {
        self.0.status(options)
    }

    /// A model's query with its macros expanded. It needs no warehouse, so other models keep their own names.
    pub fn render(&self, model: &str, options: &RenderOptions) -> Result<String> {
        self.0.render(model, options)
    }

    /// Runs a model's query as the files have it, over its parents' tables, and returns some rows. It writes nothing.
    pub fn evaluate(&self, model: &str, options: &RenderOptions, limit: u64) -> Result<Rows> {
        self.evaluate_observed(model, options, limit, &|_: &crate::Event| {})
    }

    /// The same, with a warning for each parent that has not been computed for the range.
    pub fn evaluate_observed(
        &self,
        model: &str,
        options: &RenderOptions,
        limit: u64,
        observer: &dyn Observer,
    ) -> Result<Rows> {
        self.0.evaluate(model, options, limit, observer)
    }

    /// Runs one statement on the warehouse, as it is.
    pub fn query(&self, sql: &str) -> Result<Rows> {
        self.0.query(sql)
    }

    /// Checks the selected models, or else all, against the lint rules. It needs no warehouse. The violations of
    /// `rules` are its error, and those of `warn_rules` its result.
    pub fn lint(&self, selectors: &[String]) -> Result<Vec<Error>> {
        self.0.lint(selectors)
    }

    /// Lays out the SQL files of models and audits, and leaves their fingerprints as they are. It needs no warehouse.
    pub fn format(&self, options: &FormatOptions) -> Result<FormatReport> {
        self.0.format(options)
    }

    /// Counts what the project has. It contacts no warehouse.
    pub fn info(&self) -> Result<Info> {
        self.0.info()
    }

    /// Fails unless the warehouse answers and the state can be read.
    pub fn check_connections(&self) -> Result<()> {
        self.0.check_connections()
    }

    /// The environments, by name.
    pub fn environments(&self) -> Result<Vec<EnvironmentSummary>> {
        self.0.environments()
    }

    /// The SQL name of the table that a model reads in an environment.
    pub fn table_name(&self, model: &str, environment: Option<&str>) -> Result<String> {
        self.0.table_name(model, environment)
    }

    /// The SQL name of the table that prod would read if the environment's version of the model were promoted.
    pub fn promoted_table_name(&self, model: &str, environment: Option<&str>) -> Result<String> {
        self.0.promoted_table_name(model, environment)
    }

    /// The graph of the selected models, or else of all, with their columns.
    pub fn graph(&self, selectors: &[String]) -> Result<Graph> {
        self.0.graph(selectors)
    }

    /// The audits and unit tests of the project's models. It runs none of them.
    #[doc(hidden)]
    pub fn checks(&self) -> Result<crate::Checks> {
        self.0.checks()
    }

    /// For each model, the latest `limit` runs that computed or audited it in an environment, newest first.
    #[doc(hidden)]
    pub fn recent_runs(
        &self,
        environment: &str,
        limit: u32,
    ) -> Result<HashMap<crate::ObjectName, Vec<crate::ModelRun>>> {
        self.0.recent_runs(environment, limit)
    }

    /// The models that the project's files do not define as a plan does. It contacts no warehouse.
    #[doc(hidden)]
    pub fn differing_from(&self, plan: &Plan) -> Result<Vec<crate::ObjectName>> {
        self.0.differing_from(plan)
    }

    /// Writes `manifest.json`, `catalog.json` and `run_results.json` into a folder, as dbt would for an environment.
    pub fn export_dbt(&self, folder: &Path, options: &ExportOptions) -> Result<Export> {
        self.0.export_dbt(folder, options)
    }

    /// Reads the project's files for an editor, which has some of them open. It contacts no warehouse.
    #[doc(hidden)]
    pub fn editor(&self, open: &[(&Path, &str)]) -> crate::editor::Editor<'_> {
        crate::editor::Editor::new(&self.0, open)
    }

    /// Whether reading the state would keep other programs from a file.
    #[doc(hidden)]
    pub fn has_embedded_state(&self) -> bool {
        self.0.has_embedded_state()
    }

    /// Reads what prod has, and notes it in the cache for an editor.
    #[doc(hidden)]
    pub fn note_prod(&self) -> Result<()> {
        self.0.note_prod()
    }

    /// Does the same at the end of a command, if it is called for.
    #[doc(hidden)]
    pub fn leave_note(&self, has_succeeded: bool) -> Result<()> {
        self.0.leave_note(has_succeeded)
    }

    /// Who is to be told of plans and runs.
    #[doc(hidden)]
    pub fn listeners(&self) -> crate::listeners::Listeners {
        self.0.listeners()
    }

    /// The environment that a command means by a name, or by none.
    #[doc(hidden)]
    pub fn environment_name(&self, given: Option<&str>) -> Result<String> {
        self.0.environment_name(given)
    }

    /// What an environment holds, or will hold once a plan is applied to it.
    #[doc(hidden)]
    pub fn inventory(&self, environment: &str, plan: Option<&Plan>) -> Result<crate::Inventory> {
        self.0.inventory(environment, plan)
    }

    /// What lies upstream or downstream of `schema.model` or `schema.model.column`.
    pub fn lineage(&self, subject: &str, direction: Direction) -> Result<Lineage> {
        self.0.lineage(subject, direction, Follow::Values)
    }

    /// The same, and for a column also the way through filters, joins and groups, which decide a model's rows.
    pub fn lineage_with_rows(&self, subject: &str, direction: Direction) -> Result<Lineage> {
        self.0.lineage(subject, direction, Follow::ValuesAndRows)
    }

    /// Computes the intervals that are due. After a run of prod it also cleans up, where a failure is only a warning.
    pub fn run(&self, options: &RunOptions, observer: &dyn Observer) -> Result<Summary> {
        self.0.run(options, observer)
    }

    /// What [`Workspace::run`] would compute. It writes nothing and takes no lock.
    pub fn due(&self, options: &RunOptions) -> Result<Due> {
        self.0.due(options)
    }

    /// The selected models, or else all, parents first. Unless an environment is named, it contacts no warehouse.
    pub fn list(&self, options: &ListOptions) -> Result<Vec<ListedModel>> {
        self.0.list(options)
    }

    /// What each stored model lacks, parents first. It writes nothing.
    pub fn check_intervals(&self, options: &RunOptions) -> Result<Vec<Missing>> {
        self.0.check_intervals(options)
    }

    /// Writes a file with all that applying the plan needs, the rows of the seeds that it loads included.
    /// [`Plan::read`] reads it.
    pub fn save_plan(&self, plan: &Plan, path: &Path) -> Result<()> {
        self.0.save_plan(plan, path)
    }

    /// Fails if [`Workspace::apply`] would refuse a plan that was made earlier, and otherwise gives warnings about
    /// what prod has computed in the meantime. It writes nothing.
    pub fn check_plan(&self, plan: &Plan) -> Result<Vec<Error>> {
        self.0.check_plan(plan)
    }

    /// Does what [`Workspace::check_plan`] does, and gives the plan those warnings and the work that it has now.
    pub fn update_plan(&self, plan: &mut Plan) -> Result<()> {
        self.0.update_plan(plan)
    }

    /// Compares models in two environments, or two tables. A name with a dot is a table's, unless models are named.
    pub fn table_diff(&self, source: &str, target: &str, options: &TableDiffOptions) -> Result<TableDiffs> {
        self.0.table_diff(source, target, options)
    }

    /// Works out what it takes to return an environment to an earlier entry of its history. It writes nothing.
    pub fn undo(&self, options: &UndoOptions) -> Result<Plan> {
        self.0.undo(options)
    }

    /// Runs unit tests. It writes nothing, and reads no table of the warehouse. A test that fails is no error.
    pub fn test(&self, options: &TestOptions, open: OpenAdapter<'_>) -> Result<TestReport> {
        self.0.test(options, open)
    }

    /// Writes a unit test whose inputs are rows of the warehouse, and whose outputs are what the model makes of them.
    pub fn create_test(&self, model: &str, options: &CreateTestOptions, open: OpenAdapter<'_>) -> Result<CreatedTest> {
        self.0.create_test(model, options, open)
    }
}
