//! The adapter as a shared library: `cargo xtask plugin sqlite`.

sqlweir_plugin::export!(sqlweir_sqlite::Sqlite);
