//! The adapter as a shared library: `cargo xtask plugin duckdb`.

sqlweir_plugin::export!(sqlweir_duckdb::DuckDb);
