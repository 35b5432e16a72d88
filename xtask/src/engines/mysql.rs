//! A private MySQL server in a temporary folder.
//!
//! Its defaults are those under which a careless session would store wrong data. It offers TLS, with a certificate for
//! 127.0.0.1 from an authority of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use super::Running;
use super::certificates::Authority;
use super::server::{self, Server};
use crate::shell;

const PACKAGE: &str = "mysql-server=9.6";

const SETTINGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--mysqlx=OFF",
    "--skip-log-bin",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=OFF",
    "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES",
    "--character-set-server=latin1",
    "--collation-server=latin1_swedish_ci",
    "--default-storage-engine=MyISAM",
    "--default-time-zone=+12:00",
    "--autocommit=OFF",
];

pub(super) fn start() -> Result<Running> {
    let program = program()?;
    // In memory, where there is such a folder, DDL waits for no disk.
    let home = tempfile::tempdir_in("/dev/shm").ok().filter(|home| has_room(home.path()));
    let home = home.map_or_else(tempfile::tempdir, Ok)?;
    let path = |option: &str, name: &str| format!("--{option}={}", home.path().join(name).display());
    let command = || {
        let mut command = Command::new(&program);
        // `--user` lets it run as root, and is ignored for anyone else.
        command.args(["--no-defaults", "--user=root", "--log-error-verbosity=1", &path("datadir", "data")]);
        command.args(["--loose-innodb-redo-log-capacity=16M"]);
        command
    };
    shell::read(command().arg("--initialize-insecure"))?;
    write_certificates(home.path())?;
    // Since 9.6, MD5 is in a component.
    let has_component = program.with_file_name("../lib/plugin/component_classic_hashing.so").exists();
    let statements = if has_component { "INSTALL COMPONENT 'file://component_classic_hashing';" } else { "" };
    fs::write(home.path().join("init.sql"), statements)?;
    let files =
        [("socket", "socket"), ("init-file", "init.sql"), ("ssl-cert", "server.crt"), ("ssl-key", "server.key")];
    let port = server::free_port()?;
    let mut command = command();
    command.args(SETTINGS).args(files.map(|(option, name)| path(option, name))).arg(format!("--port={port}"));
    let server = Server::start(&mut command, port)?;
    let keys = json!({
        "host": "127.0.0.1", "port": port, "user": "root", "password": "", "ssl_ca": home.path().join("root.crt"),
    });
    Ok(Running::new(keys, (server, home)))
}

/// A container's `/dev/shm` is often too small.
fn has_room(folder: &Path) -> bool {
    const KILOBYTES_NEEDED: u64 = 1_000_000;
    let listing = shell::read(Command::new("df").arg("-Pk").arg(folder)).unwrap_or_default();
    let available = listing.lines().nth(1).and_then(|line| line.split_whitespace().nth(3)?.parse::<u64>().ok());
    available.is_some_and(|kilobytes| kilobytes >= KILOBYTES_NEEDED)
}

fn write_certificates(home: &Path) -> Result<()> {
    let authority = Authority::new()?;
    let server = authority.issue("127.0.0.1")?;
    fs::write(home.join("root.crt"), authority.certificate())?;
    fs::write(home.join("server.crt"), server.certificate)?;
    Ok(fs::write(home.join("server.key"), server.key)?)
}

/// The first `mysqld` on the `PATH` that is not MariaDB's, or else one that is installed into the cache.
fn program() -> Result<PathBuf> {
    let prefix = shell::cache("mysql")?.join("environment");
    let find = || {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path).chain([prefix.join("bin")]);
        let programs = folders.map(|folder| folder.join("mysqld").with_extension(std::env::consts::EXE_EXTENSION));
        programs.filter_map(|program| program.canonicalize().ok()).find(|program| {
            shell::read(Command::new(program).arg("--version")).is_ok_and(|version| !version.contains("MariaDB"))
        })
    };
    let install = || {
        let mut conda = Command::new("micromamba");
        conda.args(["create", "--yes", "--quiet", "--channel", "conda-forge", PACKAGE, "--prefix"]).arg(&prefix);
        shell::run(&mut conda).ok().and_then(|()| find())
    };
    find().or_else(install).context("install micromamba, or MySQL 8.0.21 or later with its `mysqld` on the PATH")
}
