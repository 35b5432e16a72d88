//! The conformance suite, on the server in `SQLWEIR_TEST_POSTGRES`.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::Suite;
use sqlweir_postgres::Postgres;

fn main() -> ExitCode {
    Suite::new(Arc::new(Postgres))
        .comments(|name| format!("SELECT description FROM pg_description WHERE objoid = '{name}'::regclass"))
        .grant("select", "public", |name| format!("SELECT 1 WHERE has_table_privilege('public', '{name}', 'select')"))
        .run()
}
