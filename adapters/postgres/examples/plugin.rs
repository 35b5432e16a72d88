//! The adapter as a shared library: `cargo xtask plugin postgres`.

sqlweir_plugin::export!(sqlweir_postgres::Postgres);
