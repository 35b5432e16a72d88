//! Lets PostgreSQL stand in for Redshift: a relay that respells what PostgreSQL lacks, and records what it was sent.
//!
//! `cargo xtask release-check` compiles this module too, so it uses none of sqlweir's crates.

#[path = "rules.rs"]
mod rules;

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use regex::Regex;
use serde_json::Value;

use self::rules::Rules;

const RESPELLINGS: &[(&str, &str)] = &[
    // Redshift reads backslashes in strings as PostgreSQL once did.
    ("^SET timezone", "SET standard_conforming_strings TO off; SET escape_string_warning TO off; $0"),
    // A late-binding view outlives the replacement of one that it reads. Here it is dropped too, and created again.
    (
        r"^DROP VIEW IF EXISTS (.+)",
        "WITH RECURSIVE readers(id, depth) AS (SELECT to_regclass('$1')::oid, 0 UNION SELECT ev_class, depth + 1
            FROM readers JOIN pg_depend ON refobjid = id JOIN pg_rewrite r ON r.oid = objid AND ev_class <> id)
        SELECT set_config('bridge.readers', COALESCE(string_agg(definition, '' ORDER BY depth), ''), true) FROM (
            SELECT format('CREATE VIEW %s AS %s', id::regclass, pg_get_viewdef(id)) AS definition, MAX(depth) AS depth
            FROM readers WHERE depth > 0 GROUP BY id) v;
        $0 CASCADE",
    ),
    (r"\nWITH NO SCHEMA BINDING$", "\n; DO 'BEGIN EXECUTE current_setting(''bridge.readers''); END'"),
    (r"DATEADD\((\w+), ([^,]+), ", "($2 * INTERVAL '1 $1' + "),
    (r"SHA2\((.+), (\d+)\)", "encode(sha$2(convert_to($1, 'UTF8')), 'hex')"),
    (r"FNV_HASH\((.+?)\), 0\)", "hashtext(CAST($1 AS TEXT)), 0)"),
    (r"MEDIAN\(", "AVG("),
    (r"LISTAGG\(", "STRING_AGG("),
    // To the client, SUPER is a type that it has to look up, and Redshift lacks the catalog that it tries first.
    (r" AS SUPER\)", " AS pg_catalog.pg_am)"),
    (r"pg_catalog\.pg_range", "pg_catalog.absent"),
    // A column is a key if its name says so.
    (r"a\.attisdistkey", "(a.attname = 'dist_key')"),
    (r"a\.attsortkeyord", "CAST(a.attname = 'sort_key' AS INT)"),
    (r"c\.reldiststyle", "1"),
    (r"VARCHAR\(MAX\)", "VARCHAR(65535)"),
    (r" DISTSTYLE \w+| (DIST|SORT)KEY \([^)]*\)", ""),
    (
        "svv_relation_privileges",
        "(SELECT nspname AS namespace_name, relname AS relation_name, privilege_type, is_grantable AS admin_option,
            CASE grantee WHEN 0 THEN 'public' ELSE 'user' END AS identity_type, pg_get_userbyid(grantee) AS identity_name
        FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace, aclexplode(relacl) WHERE grantee <> relowner) p",
    ),
];

/// The statements that the adapter has sent, as it spelt them.
pub(crate) type Sent = Arc<Mutex<Vec<String>>>;

/// Starts a relay to the PostgreSQL of some connection keys, and makes them lead to the relay.
pub(crate) fn interpose(keys: &mut Value) -> Sent {
    let address = format!("{}:{}", keys["host"].as_str().unwrap(), keys["port"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let sent = Sent::default();
    keys["host"] = "127.0.0.1".into();
    keys["port"] = listener.local_addr().unwrap().port().into();
    keys["ssl"] = false.into();
    let log = Arc::clone(&sent);
    thread::spawn(move || {
        let rules = Rules::default();
        for client in listener.incoming() {
            relay(client.unwrap(), TcpStream::connect(&address).unwrap(), Arc::clone(&log), rules.clone());
        }
    });
    sent
}

fn relay(mut client: TcpStream, mut server: TcpStream, sent: Sent, rules: Rules) {
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    let mut answers = server.try_clone().unwrap();
    let mut to_client = client.try_clone().unwrap();
    thread::spawn(move || io::copy(&mut answers, &mut to_client).map(drop).and(to_client.shutdown(Shutdown::Both)));
    thread::spawn(move || pass_requests(&mut client, &mut server, &sent, rules).and(server.shutdown(Shutdown::Write)));
}

fn pass_requests(client: &mut TcpStream, server: &mut TcpStream, sent: &Sent, mut rules: Rules) -> io::Result<()> {
    // Only the first message has no tag.
    let mut tag = Vec::new();
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize - 4];
        client.read_exact(&mut body)?;
        // A query is the first string of a Query message, and the second of a Parse message.
        if let Some(place) = [b"Q", b"P"].iter().position(|known| tag == *known) {
            let mut fields: Vec<_> = body.split(|&byte| byte == 0).map(<[u8]>::to_vec).collect();
            let statement = without_comment(std::str::from_utf8(&fields[place]).unwrap()).to_owned();
            fields[place] = rules.refusal(&statement).unwrap_or_else(|| respell(&statement)).into_bytes();
            sent.lock().unwrap().push(statement);
            body = fields.join(&0);
        }
        server.write_all(&[&tag, (body.len() as u32 + 4).to_be_bytes().as_slice(), &body].concat())?;
        tag = vec![0];
        client.read_exact(&mut tag)?;
    }
}

fn without_comment(statement: &str) -> &str {
    statement.strip_prefix("/* sqlweir ").and_then(|rest| rest.split_once(" */ ")).map_or(statement, |(_, rest)| rest)
}

fn respell(statement: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> =
        LazyLock::new(|| RESPELLINGS.iter().map(|&(pattern, text)| (Regex::new(pattern).unwrap(), text)).collect());
    // The state's JSON holds SQL too, and must be stored as it is.
    if statement.contains(r#"'{""#) {
        return statement.into();
    }
    RULES.iter().fold(statement.into(), |sql, (pattern, text)| pattern.replace_all(&sql, *text).into_owned())
}
