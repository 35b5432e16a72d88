//! `init`.

use std::fs;
use std::path::{Component, Path};

use clap::{Args, ValueEnum};
use sqlweir_core::{Error, ErrorKind, Result, Timestamp};

use super::Context;

macro_rules! templates {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../templates/", $path)))),*] };
}

const EXAMPLE: [(&str, &str); 5] = templates![
    "audits/positive_visits.sql",
    "models/daily_visits.sql",
    "models/page_totals.sql",
    "models/visits.sql",
    "seeds/visits.csv"
];
const FOLDERS: [&str; 5] = ["audits", "macros", "models", "seeds", "tests"];
/// Secrets, and what commands write.
const IGNORED: &str = ".env\n.cache/\nlogs/\n*.duckdb\n*.duckdb.wal\n*.plan\n";
const DAY: i64 = 86_400_000_000;

#[derive(Args)]
pub(crate) struct Init {
    /// The warehouse, by its connection type
    #[arg(default_value = "duckdb")]
    engine: String,
    /// What to put in the project
    #[arg(short, long, value_enum, default_value_t = Template::Default)]
    template: Template,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Template {
    /// A seed, an incremental model, a full model and an audit
    Default,
    /// Only the configuration and the folders
    Empty,
}

impl Init {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let root = context.root();
        let engine = self.engine.to_lowercase();
        let now = context.now()?.micros();
        let day = |ago: i64| format!("{:.10}", Timestamp::from_micros(now - ago * DAY).to_string());
        let dated = |text: &str| {
            (1..=3).fold(text.to_owned(), |text, ago| text.replace(&format!("{{today-{ago}}}"), &day(ago)))
        };
        let mut files = vec![("config.yaml", config(&engine, &day(3))?)];
        files.extend(
            EXAMPLE.iter().filter(|_| self.template == Template::Default).map(|(path, text)| (*path, dated(text))),
        );

        let taken = files
            .iter()
            .map(|(path, _)| *path)
            .chain(["config.yml", "config.py"])
            .find(|path| root.join(path).exists());
        if let Some(path) = taken {
            return Err(Error::new(ErrorKind::Refused, format!("{} already exists", root.join(path).display()))
                .with_hint("start in another folder with `-p`"));
        }
        files.extend((!root.join(".gitignore").exists()).then(|| (".gitignore", IGNORED.to_owned())));
        let failed =
            |path: &Path, error| Error::new(ErrorKind::Other, format!("cannot create {}: {error}", path.display()));
        for folder in FOLDERS.map(|folder| root.join(folder)) {
            fs::create_dir_all(&folder).map_err(|error| failed(&folder, error))?;
        }
        for (path, text) in files {
            fs::write(root.join(path), text).map_err(|error| failed(&root.join(path), error))?;
        }
        let first = if engine == "duckdb" { "Run" } else { "Fill in the connection in config.yaml, then run" };
        let (place, there) = match root.components().next_back() {
            None | Some(Component::CurDir) => ("the current folder".to_owned(), ""),
            Some(Component::ParentDir) => (fs::canonicalize(&root).unwrap_or(root).display().to_string(), " there"),
            Some(_) => (root.display().to_string(), " there"),
        };
        context.say(format!("Created a {engine} project in {place}.\n{first} `sqlweir plan`{there}."))
    }
}

fn config(engine: &str, start: &str) -> Result<String> {
    const PASSWORD: &str = "password: \"{{ env_var('WAREHOUSE_PASSWORD') }}\"";
    let keys: &[&str] = match engine {
        "duckdb" => &["database: db.duckdb"],
        "postgres" => &["host: localhost", "port: 5432", "user: your_user", PASSWORD, "database: your_database"],
        "mysql" => &["host: localhost", "port: 3306", "user: your_user", PASSWORD],
        "redshift" => &["host: your_host", "port: 5439", "user: your_user", PASSWORD, "database: your_database"],
        "snowflake" => &[
            "account: your_account",
            "user: your_user",
            PASSWORD,
            "warehouse: your_warehouse",
            "database: your_database",
        ],
        "bigquery" => &["project: your-project", "location: US"],
        "trino" => &["host: your_host", "method: basic", "user: your_user", PASSWORD, "catalog: your_iceberg_catalog"],
        _ => {
            return Err(Error::new(ErrorKind::Unsupported, format!("there is no template for `{engine}`")).with_hint(
                "choose duckdb, postgres, mysql, redshift, snowflake, bigquery or trino; edit config.yaml for a plugin",
            ));
        }
    };
    let keys: String = keys.iter().map(|line| format!("      {line}\n")).collect();
    let state = if engine == "trino" {
        "    state_connection:\n      type: duckdb\n      database: state.duckdb\n"
    } else {
        ""
    };
    Ok(format!(
        "gateways:\n  {engine}:\n    connection:\n      type: {engine}\n{keys}{state}\ndefault_gateway: {engine}\n\n\
         model_defaults:\n  dialect: {engine}\n  start: {start}\n"
    ))
}
