//! A private Trino, with Iceberg tables in a temporary folder.
//!
//! Over TLS it takes a certificate, a password or a JWT of the user `sqlweir_test`, and over plain HTTP no login. Its
//! catalog `memory` is one that cannot hold models.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Running;
use super::certificates::Authority;
use super::server::{Server, free_port};
use crate::shell;

const RELEASE: &str = "434";
const JAVA: u32 = 17;
const READY_LIMIT: Duration = Duration::from_secs(300);

/// The password is `unused`.
const PASSWORDS: &str = "sqlweir_test:1000:73616c74:baf0f77763a407222faa6a189613cf9b429f72e0\n";
/// The adapter's tests have a token that is signed with this.
const JWT_KEY: &str = "c3Fsd2VpciB0ZXN0czogdGhpcyBrZXkgcHJvdGVjdHMgbm90aGluZw==";

const LOGINS: &str = "
http-server.https.enabled=true
http-server.https.keystore.path=../server.pem
http-server.https.truststore.path=../root.crt
http-server.authentication.type=CERTIFICATE,JWT,PASSWORD
http-server.authentication.certificate.user-mapping.pattern=CN=(.*)
http-server.authentication.jwt.key-file=../jwt.key
http-server.authentication.allow-insecure-over-http=true
internal-communication.shared-secret=unused
password-authenticator.config-files=../passwords.properties
";

pub(super) fn start() -> Result<Running> {
    let home = tempfile::tempdir()?;
    let file = |name: &str| home.path().join(name);
    write_certificates(home.path())?;
    // By this the tests that empty and restore the catalog's folder know that they may.
    fs::write(file("sqlweir-test-server"), "")?;
    fs::write(file("jwt.key"), JWT_KEY)?;
    fs::write(file("passwords"), PASSWORDS)?;
    fs::write(file("passwords.properties"), "password-authenticator.name=file\nfile.password-file=../passwords\n")?;
    let tls_port = free_port()?;
    let port = free_port()?;
    let server = start_node(home.path(), port, port, &format!("{LOGINS}http-server.https.port={tls_port}\n"))?;
    let keys = json!({
        "host": "127.0.0.1", "port": tls_port, "user": "sqlweir_test", "catalog": "iceberg", "method": "certificate",
        "cert": file("root.crt"), "client_certificate": file("client.crt"), "client_private_key": file("client.key"),
    });
    Ok(Running::new(keys, (server, home)))
}

/// Starts the coordinator, if the two ports are the same, or else a worker. All nodes of a cluster share a `home`.
pub(crate) fn start_node(home: &Path, port: u16, coordinator: u16, settings: &str) -> Result<Server> {
    let installed = installed()?;
    let folder = home.join(port.to_string());
    let tables = home.join("iceberg");
    fs::create_dir_all(&tables)?;
    fs::create_dir_all(folder.join("etc/catalog"))?;
    // Loading every plugin takes most of a minute.
    for plugin in ["iceberg", "memory", "password-authenticators"] {
        link_all(&installed.join("plugin").join(plugin), &folder.join("plugin").join(plugin))?;
    }
    let config = format!(
        "node.environment=test\nnode.id=node{port}\nnode.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\n\
         coordinator={}\nhttp-server.http.port={port}\nhttp-server.log.enabled=false\n\
         discovery.uri=http://127.0.0.1:{coordinator}\nplugin.dir=plugin\n{settings}",
        port == coordinator
    );
    let iceberg = format!(
        "connector.name=iceberg\niceberg.catalog.type=TESTING_FILE_METASTORE\nhive.metastore.catalog.dir=file://{}\n",
        tables.display()
    );
    fs::write(folder.join("etc/config.properties"), config)?;
    fs::write(folder.join("etc/catalog/iceberg.properties"), iceberg)?;
    fs::write(folder.join("etc/catalog/memory.properties"), "connector.name=memory\n")?;

    let mut java = Command::new(java()?);
    // Without the variable, its client of S3 would ask a cloud's metadata service for a region.
    java.current_dir(&folder).env("AWS_EC2_METADATA_DISABLED", "true");
    java.args(["-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]);
    // With only the quick compiler, the default has too little room for the code that Trino generates.
    java.arg("-XX:ReservedCodeCacheSize=256M");
    java.args(["-Dconfig=etc/config.properties", "-cp"])
        .arg(installed.join("lib/*"))
        .arg("io.trino.server.TrinoServer");
    let mut server = Server::start(&mut java, port)?;
    let began = Instant::now();
    while !get(port, "/v1/info").is_ok_and(|info| info.contains(r#""starting":false"#)) {
        ensure!(server.is_running() && began.elapsed() < READY_LIMIT, "Trino did not get ready:\n{}", server.output());
        std::thread::sleep(Duration::from_millis(250));
    }
    Ok(server)
}

/// What a node answers, with its headers.
fn get(port: u16, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\nX-Trino-User: xtask\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply)
}

fn link_all(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in walkdir::WalkDir::new(from).follow_links(true).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type().is_dir() {
            true => fs::create_dir(target)?,
            false => fs::hard_link(entry.path().canonicalize()?, &target)
                .or_else(|_| fs::copy(entry.path(), &target).map(drop))?,
        }
    }
    Ok(())
}

fn write_certificates(home: &Path) -> Result<()> {
    let authority = Authority::new()?;
    let server = authority.issue("127.0.0.1")?;
    let client = authority.issue("sqlweir_test")?;
    fs::write(home.join("root.crt"), authority.certificate())?;
    fs::write(home.join("server.pem"), server.certificate + &server.key)?;
    fs::write(home.join("client.crt"), client.certificate)?;
    Ok(fs::write(home.join("client.key"), client.key)?)
}

/// The folder that has Trino's `lib` and `plugin`.
fn installed() -> Result<PathBuf> {
    if let Some(home) = std::env::var_os("TRINO_HOME") {
        return Ok(Path::new(&home).canonicalize()?);
    }
    let advice = || format!("install micromamba, or unpack trino-server {RELEASE} and name its folder in TRINO_HOME");
    let packages = ["--no-deps", &format!("trino-server={RELEASE}")];
    shell::from_conda(&packages, &shell::cache("trino")?.join(RELEASE), "opt/trino-server").with_context(advice)
}

fn java() -> Result<PathBuf> {
    let shown = Command::new("java").arg("--version").output().map(|output| output.stdout).unwrap_or_default();
    let major = String::from_utf8_lossy(&shown).split([' ', '.']).nth(1).and_then(|major| major.parse::<u32>().ok());
    if major == Some(JAVA) {
        return Ok("java".into());
    }
    shell::from_conda(&[&format!("openjdk={JAVA}")], &shell::cache("trino")?.join("java"), "bin/java")
        .with_context(|| format!("install micromamba, or Java {JAVA} with its `java` on the PATH"))
}
