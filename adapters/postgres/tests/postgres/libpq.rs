//! What stands in for absent keys: services, `PG*` variables and the password file.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

use serde_json::{Value, json};
use sqlweir_core::adapter::{Access, Connection, Driver, Settings};
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_postgres::Postgres;
use tempfile::TempDir;

use crate::scratch::{Scratch, fails, show};

/// A user's home, and a server that asks for a password and then turns every login away.
struct Machine {
    home: TempDir,
    port: u16,
    logins: mpsc::Receiver<BTreeMap<String, String>>,
}

impl Machine {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let (sender, logins) = mpsc::channel();
        std::thread::spawn(move || listener.incoming().try_for_each(|stream| sender.send(turn_away(stream.unwrap()))));
        Self { home: tempfile::tempdir().unwrap(), port, logins }
    }

    /// `PORT` in the text stands for the server's.
    fn write(&self, name: &str, text: &str, mode: u32) {
        let path = self.home.path().join(name);
        std::fs::write(&path, text.replace("PORT", &self.port.to_string())).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    }

    fn connect(&self, keys: Value, variables: Value) -> Result<Box<dyn Connection>> {
        let usual = json!({
            "HOME": self.home.path(), "PGHOST": "127.0.0.1", "PGPORT": self.port.to_string(), "PGSSLMODE": "disable",
            "PGUSER": "ann", "PGDATABASE": "shop",
        });
        let variables = [usual, variables].map(|set| serde_json::from_value::<BTreeMap<String, String>>(set).unwrap());
        let settings = Settings::new("postgres", serde_json::from_value(keys).unwrap(), self.home.path());
        Postgres.open(&settings.with_variables(variables.into_iter().flatten().collect()))?.connect(Access::Read)
    }

    /// What the server was told, and the error that came of it.
    fn log_in(&self, keys: Value, variables: Value) -> (BTreeMap<String, String>, Error) {
        let error = fails(self.connect(keys, variables), ErrorKind::Connection, "password");
        (self.logins.recv().unwrap(), error)
    }
}

fn turn_away(mut stream: TcpStream) -> BTreeMap<String, String> {
    let read = |stream: &mut TcpStream| {
        let mut length = [0; 4];
        stream.read_exact(&mut length).unwrap();
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        stream.read_exact(&mut body).unwrap();
        body
    };
    let start = String::from_utf8(read(&mut stream).split_off(4)).unwrap();
    let words: Vec<_> = start.split('\0').collect();
    let mut told: BTreeMap<_, _> = words.chunks_exact(2).map(|pair| (pair[0].to_owned(), pair[1].to_owned())).collect();
    stream.write_all(b"R\0\0\0\x08\0\0\0\x03").unwrap();
    if stream.read_exact(&mut [0]).is_ok() {
        told.insert("password".into(), String::from_utf8(read(&mut stream)).unwrap().trim_end_matches('\0').into());
        let refusal = b"SFATAL\0C28P01\0Mpassword authentication failed\0\0";
        stream.write_all(&[b"E".as_slice(), &(refusal.len() as u32 + 4).to_be_bytes(), refusal].concat()).unwrap();
    }
    told
}

#[test]
fn a_key_comes_before_the_service_and_that_before_a_variable() {
    let machine = Machine::new();
    let services = "[other]\nuser=wrong\n\n[mine]\n# ours\n user=bob \ndbname=crm\nport=PORT\n[last]\npassword=wrong";
    machine.write(".pg_service.conf", services, 0o644);
    machine.write(".pgpass", "*:*:*:*:wrong", 0o600);
    let variables = json!({ "PGSERVICE": "mine", "PGPASSWORD": "007", "PGAPPNAME": "nightly", "PGOPTIONS": "-c a=b" });
    let (told, _) = machine.log_in(json!({ "database": "given" }), variables);
    let found = ["database", "user", "password", "application_name"].map(|name| told[name].as_str());
    assert_eq!(found, ["given", "bob", "007", "nightly"]);
    assert!(told["options"].starts_with("-c a=b -c TimeZone=UTC"), "{told:?}");
}

#[test]
fn a_demand_that_the_client_cannot_meet_sends_no_password() {
    let machine = Machine::new();
    let bound = json!({ "password": "p", "channel_binding": "require" });
    for (keys, name, value) in [
        (json!({ "password": "p" }), "PGREQUIREAUTH", "scram-sha-256"),
        (bound.clone(), "PGREQUIREAUTH", "!md5,!scram-sha-256"),
        (bound.clone(), "PGREQUIREAUTH", "gss"),
        (json!({}), "PGGSSENCMODE", "require"),
    ] {
        fails(machine.connect(keys, json!({ name: value })), ErrorKind::Unsupported, name);
    }
    for methods in ["md5,scram-sha-256", "!password"] {
        fails(machine.connect(bound.clone(), json!({ "PGREQUIREAUTH": methods })), ErrorKind::Connection, "binding");
        assert!(!machine.logins.recv().unwrap().contains_key("password"));
    }
}

#[test]
fn the_first_line_that_matches_gives_the_password() {
    let machine = Machine::new();
    for (lines, expected) in [
        ("127.0.0.1:PORT:shop:ann:one\n*:*:*:*:two", Some("one")),
        ("#*:*:*:*:no\n\n*:1:*:*:no\n*:*:crm:*:no\n*:*:*:bob:no\n*:*:*:ann\n*:*:*:ann:yes \r\n", Some("yes ")),
        (r"*:*:*:a\nn:a\:b\\c:ignored", Some(r"a:b\c")),
        (r"*:*:*:*:end\", Some(r"end\")),
        ("localhost:*:*:*:no\n\\*:*:*:*:no\n*:*:sh*:*:no", None),
    ] {
        machine.write(".pgpass", lines, 0o600);
        let (told, error) = machine.log_in(json!({}), json!({}));
        assert_eq!(told.get("password").map(String::as_str), expected, "{lines}");
        assert!(error.hint().unwrap().contains(".pgpass"), "{error}");
    }
}

#[test]
fn a_password_file_is_named_in_errors_and_used_only_if_it_is_private() {
    let machine = Machine::new();
    machine.write("passwords", "# ours\n*:*:*:*:hunter2", 0o600);
    let (told, error) = machine.log_in(json!({ "password": "" }), json!({ "PGPASSFILE": "passwords" }));
    assert_eq!(told["password"], "hunter2");
    assert!(error.hint().unwrap().contains("line 2 of") && !format!("{error:?}").contains("hunter2"), "{error}");
    machine.write("passwords", "*:*:*:*:hunter2", 0o640);
    let (told, error) = machine.log_in(json!({ "passfile": "passwords" }), json!({}));
    assert!(!told.contains_key("password") && error.hint().unwrap().contains("chmod 600"), "{error}");
}

#[test]
fn bad_variables_and_services_are_named() {
    let machine = Machine::new();
    machine.write("services", "[odd]\nhost=127.0.0.1\nhunter2\n[far]\nport=x", 0o600);
    let service = |name| json!({ "PGSERVICEFILE": "services", "PGSERVICE": name });
    for (variables, words) in [
        (json!({ "PGPORT": "hunter2" }), "PGPORT does not give one port number"),
        (json!({ "PGUSER": "" }), "or set PGUSER"),
        (json!({ "PGCHANNELBINDING": "on" }), "disable, prefer or require"),
        (json!({ "PGSERVICE": "absent" }), "no PostgreSQL service `absent`"),
        (service("odd"), "line 3 of"),
        (service("far"), "line 5 of"),
    ] {
        let shown = machine.connect(json!({}), variables).err().unwrap().to_string();
        assert!(shown.contains(words) && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn no_password_is_sent_without_the_channel_binding_that_is_required() {
    let machine = Machine::new();
    let outcome = machine.connect(json!({ "password": "hunter2" }), json!({ "PGCHANNELBINDING": "require" }));
    fails(outcome, ErrorKind::Connection, "channel binding");
    assert!(!machine.logins.recv().unwrap().contains_key("password"));
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn options_reach_the_session_but_do_not_move_its_time_zone() {
    let db = Scratch::new("");
    let variables = BTreeMap::from([("PGOPTIONS".into(), "-c work_mem=7MB -c TimeZone=Asia/Tokyo".into())]);
    let settings = Settings::new("postgres", db.keys.clone(), ".").with_variables(variables);
    let mut session = Postgres.open(&settings).unwrap().connect(Access::Read).unwrap();
    let found = show(session.as_mut(), "SELECT current_setting('work_mem'), current_setting('TimeZone')");
    assert_eq!(found.unwrap(), "7MB,UTC");
}
