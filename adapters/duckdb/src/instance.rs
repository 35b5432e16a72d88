//! The running database, which all sessions share.
//!
//! It starts in memory and attaches each catalog. So moving from reading to writing costs no second start and keeps
//! what is in memory, and settings, extensions and secrets are in place before any file is touched.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use duckdb::Connection;
use serde_json::Value;
use sqlweir_core::adapter::Access;
use sqlweir_core::{Error, ErrorKind, Result};

use crate::catalog::{Catalog, MEMORY, Place};
use crate::error::{self, invalid, rejected};
use crate::motherduck::{self, Login};
use crate::options::{Extension, Options, Statement, leaves, literal};
use crate::{DIALECT, lake};

/// How long a locked file is tried for, which outlasts another command that is just closing it.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// DuckDB's own default is an older format, whose statistics are converted column by column each time a file opens.
const NEW_FILE_FORMAT: &str = "v1.2.0";

/// Settings that a running database refuses.
const SET_AT_START: &[&str] =
    &["allow_unsigned_extensions", "allow_community_extensions", "allow_unredacted_secrets", "custom_user_agent"];

/// A file lock does not keep out its own process, and two instances on one file would corrupt it.
static RUNNING: Mutex<Vec<Weak<Instance>>> = Mutex::new(Vec::new());

struct Instance {
    catalogs: Vec<Catalog>,
    state: Mutex<State>,
}

struct State {
    /// Stays in an in-memory catalog, so that it can detach any file.
    keeper: Connection,
    /// How each catalog is attached.
    attached: Vec<Option<Access>>,
}

/// One adapter's hold on an instance.
pub(crate) struct Lease {
    instance: Arc<Instance>,
    /// The settings that each session must make for itself.
    session_settings: Vec<Statement>,
}

impl Lease {
    pub(crate) fn take(options: &Options) -> Result<Self> {
        let instance = Instance::shared(options)?;
        let state = instance.state();
        // MotherDuck takes its settings only before it connects, as it may have for another adapter.
        let mut catalogs = instance.catalogs.iter().zip(&state.attached);
        let is_connected = catalogs.any(|(catalog, attached)| attached.is_some() && motherduck::keeps(catalog));
        let login = options.motherduck.as_ref().filter(|_| !is_connected);
        let session_settings = configure(&state.keeper, options, login)?;
        drop(state);
        Ok(Self { instance, session_settings })
    }

    pub(crate) fn connect(&self, options: &Options, access: Access) -> Result<Connection> {
        for (catalog, lake) in options.written_lakes().filter(|_| access == Access::Write) {
            let checked = lake.check_data_path(&options.project_dir);
            checked.map_err(|error| error.context(format!("cannot write to catalog `{catalog}`")))?;
        }
        let connection = self.instance.connect(access).map_err(|error| options.conceal(error))?;
        enter(&connection, options.default_catalog())?;
        self.session_settings.iter().try_for_each(|setting| setting.run(&connection))?;
        Ok(connection)
    }

    /// Closes every catalog that is not in memory or in MotherDuck, until the next session.
    pub(crate) fn suspend(&self) -> Result<()> {
        let State { keeper, attached } = &mut *self.instance.state();
        for (catalog, attached) in self.instance.catalogs.iter().zip(attached) {
            if attached.is_some() && !catalog.stays_attached() {
                detach(keeper, catalog)?;
                *attached = None;
            }
        }
        Ok(())
    }
}

impl Instance {
    /// The instance that has these files open already, or a new one.
    fn shared(options: &Options) -> Result<Arc<Self>> {
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        running.retain(|instance| instance.strong_count() > 0);
        for instance in running.iter().filter_map(Weak::upgrade) {
            let is_open = |file: &_| instance.catalogs.iter().any(|other| other.file() == Some(*file));
            let Some(file) = options.catalogs.iter().filter_map(Catalog::file).find(is_open) else { continue };
            if options.catalogs.iter().all(|catalog| instance.catalogs.contains(catalog)) {
                return Ok(instance);
            }
            let problem = invalid(format!("two connections use {} among different catalogs", file.display()));
            return Err(problem.with_hint("give them the same catalogs, or each its own file"));
        }
        let instance = Arc::new(Self::start(options)?);
        running.push(Arc::downgrade(&instance));
        Ok(instance)
    }

    fn start(options: &Options) -> Result<Self> {
        let keeper = open(options).map_err(|error| error::redacted(&error, &[]).context("cannot start DuckDB"))?;
        set_defaults(&keeper, options)?;
        let is_builtin = |catalog: &Catalog| catalog.name == MEMORY && catalog.place == Place::Memory;
        if options.catalogs.iter().any(|catalog| catalog.name == MEMORY && !is_builtin(catalog)) {
            let make_way = format!("ATTACH ':memory:' AS sqlweir_memory; USE sqlweir_memory; DETACH {MEMORY}");
            keeper.execute_batch(&make_way).map_err(rejected)?;
        }
        let attached = options.catalogs.iter().map(|catalog| is_builtin(catalog).then_some(Access::Write)).collect();
        Ok(Self { catalogs: options.catalogs.clone(), state: Mutex::new(State { keeper, attached }) })
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn connect(&self, access: Access) -> Result<Connection> {
        let State { keeper, attached } = &mut *self.state();
        for (catalog, attached) in self.catalogs.iter().zip(attached) {
            if *attached == Some(Access::Read) && access == Access::Write && !catalog.stays_attached() {
                detach(keeper, catalog)?;
                *attached = None;
            }
            if attached.is_none() {
                attach(keeper, catalog, access)?;
                *attached = Some(access);
            }
        }
        keeper.try_clone().map_err(rejected)
    }
}

fn open(options: &Options) -> duckdb::Result<Connection> {
    // Where DuckDB would spill if it had opened the first file itself.
    let mut spill = options
        .catalogs
        .iter()
        .find_map(Catalog::file)
        .map_or_else(|| options.project_dir.join("").into_os_string(), |file| file.as_os_str().to_owned());
    spill.push(".tmp");
    let mut config = duckdb::Config::default().with("temp_directory", spill.to_string_lossy())?;
    for (name, value) in options.settings.iter().filter(|(name, _)| SET_AT_START.contains(&name.as_str())) {
        config = config.with(name, leaves(value).concat())?;
    }
    Connection::open_in_memory_with_flags(config)
}

fn set(scope: &str, name: &str, value: &Value) -> Statement {
    Statement { sql: format!("SET {scope} {} = {}", DIALECT.quote(name), literal(value)), hidden: leaves(value) }
}

/// What holds unless `connector_config` says otherwise.
fn set_defaults(keeper: &Connection, options: &Options) -> Result<()> {
    set("GLOBAL", "file_search_path", &options.project_dir.to_string_lossy().into()).run(keeper)?;
    set("GLOBAL", "storage_compatibility_version", &NEW_FILE_FORMAT.into()).run(keeper)?;
    // This fails only in a build without ICU, which knows no other time zone.
    let _ = set("GLOBAL", "TimeZone", &"UTC".into()).run(keeper);
    if options.settings.iter().any(|(name, _)| name == "enable_external_access") {
        // The catalogs are attached after access to files has been shut off.
        let files = options.catalogs.iter().filter_map(Catalog::file);
        let suffixes = ["", ".wal", ".wal.checkpoint", ".wal.recovery"];
        let paths = files.flat_map(|file| suffixes.map(|suffix| format!("{}{suffix}", file.display())));
        set("GLOBAL", "allowed_paths", &paths.collect()).run(keeper)?;
    }
    Ok(())
}

/// Applies settings, extensions and secrets, and returns the settings that hold for one session only.
fn configure(keeper: &Connection, options: &Options, login: Option<&Login>) -> Result<Vec<Statement>> {
    // Some settings steer how extensions are installed. Others fail until one is loaded, or belong to a session.
    let settings = options.settings.iter().filter(|(name, _)| !SET_AT_START.contains(&name.as_str()));
    let postponed: Vec<_> = settings.filter(|(name, value)| set("GLOBAL", name, value).run(keeper).is_err()).collect();
    for extension in &options.extensions {
        load(keeper, extension)
            .map_err(|error| error.context(format!("cannot load extension `{}`", extension.name)))?;
    }
    for setting in login.into_iter().flat_map(Login::statements) {
        setting.run(keeper).map_err(|error| error.context("cannot log in to MotherDuck"))?;
    }
    for secret in &options.secrets {
        secret.run(keeper).map_err(|error| error.context("cannot create one of `secrets`"))?;
    }
    Ok(postponed.into_iter().map(|(name, value)| set("", name, value)).collect())
}

/// Goes to the network only for an extension that is neither built in nor installed.
fn load(keeper: &Connection, extension: &Extension) -> Result<()> {
    let load = Statement::plain(format!("LOAD {}", DIALECT.string(&extension.name)));
    if !extension.reinstall && load.run(keeper).is_ok() {
        return Ok(());
    }
    extension.install.run(keeper)?;
    load.run(keeper)
}

fn attach(keeper: &Connection, catalog: &Catalog, access: Access) -> Result<()> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    let statement = catalog.attach(access);
    loop {
        let problem = match on_one_thread(keeper, || keeper.execute_batch(&statement.sql))? {
            Ok(()) => return Ok(()),
            Err(error) if lake::is_missing(&error) && !catalog.read_only => {
                return catalog.attach_stand_in().run(keeper);
            }
            Err(error) => error::redacted(&error, &statement.hidden),
        };
        let Some(file) = catalog.file().filter(|_| error::is_locked(&problem)) else {
            return Err(problem.context(format!("cannot open catalog `{}`", catalog.name)));
        };
        if Instant::now() >= deadline {
            let holder = error::lock_holder(&problem).map(|holder| format!(", {holder}")).unwrap_or_default();
            let message = format!("the DuckDB file {} is locked by another process{holder}", file.display());
            let hint = "close that program, or wait for it to finish: a file that is being written has one user";
            return Err(Error::new(ErrorKind::Connection, message).with_hint(hint));
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Attaching is one task. While another thread does it the caller spins, on a core that could be reading the project.
fn on_one_thread<T>(keeper: &Connection, work: impl FnOnce() -> T) -> Result<T> {
    let set = |threads: i64| keeper.execute_batch(&format!("SET GLOBAL threads = {threads}"));
    let usual = keeper.query_row("SELECT current_setting('threads')", [], |row| row.get(0)).ok();
    // The settings may be locked.
    let usual = usual.filter(|_| set(1).is_ok());
    let outcome = work();
    usual.map_or(Ok(()), set).map(|()| outcome).map_err(rejected)
}

fn detach(keeper: &Connection, catalog: &Catalog) -> Result<()> {
    keeper.execute_batch(&format!("DETACH {}", DIALECT.quote(&catalog.name))).map_err(rejected)
}

/// Makes a catalog the session's default. Its name alone could be taken for a schema's.
fn enter(connection: &Connection, catalog: &str) -> Result<()> {
    let name = DIALECT.quote(catalog);
    let entered = connection.execute_batch(&format!("USE {name}.main"));
    // The catalogs of other engines have no schema `main`.
    entered.or_else(|_| connection.execute_batch(&format!("USE {name}"))).map_err(rejected)
}
