//! A private PostgreSQL cluster in a temporary folder.
//!
//! It offers TLS, with a certificate for 127.0.0.1 from an authority of its own, and does not insist on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::json;
use tempfile::TempDir;

use super::Running;
use super::certificates::Authority;
use super::server::{self, Server};
use crate::shell;

/// The adapter's tests of logging in create the roles that have rules of their own.
const ACCESS_RULES: &str = "
hostssl   all sqlweir_test_certificate 127.0.0.1/32 cert
hostnossl all sqlweir_test_certificate 127.0.0.1/32 reject
hostnossl all sqlweir_test_encrypted   127.0.0.1/32 reject
hostssl   all sqlweir_test_plain       127.0.0.1/32 reject
host      all sqlweir_test_password    127.0.0.1/32 scram-sha-256
host      all all                      127.0.0.1/32 trust
";

const SETTINGS: &str = "
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
autovacuum_naptime = 1
fsync = off
ssl = on
ssl_ca_file = 'root.crt'
timezone = 'Pacific/Auckland' # so that a session which fails to choose UTC is noticed
";

pub(crate) fn start() -> Result<Running> {
    let (cluster, port) = Cluster::start()?;
    let keys = json!({
        "host": "127.0.0.1", "port": port, "user": "postgres", "password": "unused", "database": "postgres",
        "sslmode": "verify-full", "sslrootcert": cluster.data().join("root.crt"),
    });
    Ok(Running::new(keys, cluster))
}

/// Redshift has no emulator. Its adapter's tests respell what they can for PostgreSQL, whose keys it also takes.
pub(super) fn start_as_redshift() -> Result<Running> {
    start()
}

struct Cluster {
    programs: PathBuf,
    server: Option<Server>,
    home: TempDir,
}

impl Cluster {
    fn start() -> Result<(Self, u16)> {
        let mut cluster = Self { programs: programs()?, server: None, home: tempfile::tempdir()? };
        account::hand_over(cluster.home.path())?;
        let options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        shell::read(cluster.command("initdb").args(options))?;
        cluster.write("pg_hba.conf", ACCESS_RULES)?;
        cluster.write("postgresql.auto.conf", SETTINGS)?;
        cluster.write_certificates()?;
        let port = server::free_port()?;
        cluster.server = Some(Server::start(cluster.command("postgres").args(["-p", &port.to_string()]), port)?);
        // It listens a moment before it lets anyone in.
        for _ in 0..300 {
            let address = ["--quiet", "--host=127.0.0.1", "--username=postgres", &format!("--port={port}")];
            if cluster.command("pg_isready").args(address).status()?.success() {
                return Ok((cluster, port));
            }
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        bail!("PostgreSQL listens on port {port}, but accepts no connections")
    }

    fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.home.path()).env("PGDATA", self.data());
        account::run_as_owner(&mut command, self.home.path());
        command
    }

    fn write(&self, name: &str, contents: &str) -> Result<()> {
        let path = self.data().join(name);
        fs::write(&path, contents)?;
        account::hand_over(&path)
    }

    fn write_certificates(&self) -> Result<()> {
        let authority = Authority::new()?;
        self.write("root.crt", &authority.certificate())?;
        for (file, name) in [("server", "127.0.0.1"), ("client", "sqlweir_test_certificate")] {
            let identity = authority.issue(name)?;
            self.write(&format!("{file}.crt"), &identity.certificate)?;
            self.write(&format!("{file}.key"), &identity.key)?;
        }
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Killing it, which is the fallback, would leave its shared memory behind.
        if self.server.is_some() {
            let _ = self.command("pg_ctl").args(["stop", "--silent", "--mode=immediate"]).status();
        }
    }
}

/// The folder of PostgreSQL's programs, which are installed if they are missing.
fn programs() -> Result<PathBuf> {
    let prefix = shell::cache("postgres")?.join("environment");
    if let Some(found) = find_programs(&prefix) {
        return Ok(found);
    }
    let mut conda = Command::new("micromamba");
    conda.args(["create", "--yes", "--channel", "conda-forge", "postgresql", "--prefix"]).arg(&prefix);
    shell::run(&mut conda)
        .or_else(|_| shell::run(Command::new("apt-get").args(["install", "--yes", "postgresql"])))
        .ok()
        .and_then(|()| find_programs(&prefix))
        .context("install PostgreSQL 15 or later, and put its `initdb` on the PATH")
}

fn find_programs(prefix: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Debian keeps each version's programs off the PATH.
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut debian: Vec<_> = debian.map(|version| version.path().join("bin")).collect();
    debian.sort();
    let folders = std::env::split_paths(&path).chain(debian.into_iter().rev()).chain([prefix.join("bin")]);
    let program = |folder: &Path, name| folder.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    // The PATH may hold links to only some of the programs.
    let mut folders =
        folders.filter_map(|folder| Some(program(&folder, "initdb").canonicalize().ok()?.with_file_name("")));
    folders.find(|folder| ["postgres", "pg_ctl", "pg_isready"].iter().all(|name| program(folder, name).is_file()))
}

/// PostgreSQL refuses to run as root, so root lends it the account `nobody`.
#[cfg(unix)]
pub(super) mod account {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::os::unix::process::CommandExt;

    use super::{Command, Path, Result, fs};

    const NOBODY: u32 = 65534;

    /// Makes a new file or folder private to the server's account.
    pub(crate) fn hand_over(path: &Path) -> Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 }))?;
        if path.metadata()?.uid() == 0 {
            chown(path, Some(NOBODY), Some(NOBODY))?;
        }
        Ok(())
    }

    pub(crate) fn run_as_owner(command: &mut Command, home: &Path) {
        if home.metadata().is_ok_and(|home| home.uid() == NOBODY) {
            command.uid(NOBODY).gid(NOBODY);
        }
    }
}

#[cfg(not(unix))]
pub(super) mod account {
    use super::{Command, Path, Result};

    pub(crate) fn hand_over(_path: &Path) -> Result<()> {
        Ok(())
    }

    pub(crate) fn run_as_owner(_command: &mut Command, _home: &Path) {}
}
