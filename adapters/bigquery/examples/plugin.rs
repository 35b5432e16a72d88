//! The adapter as a shared library: `cargo xtask plugin bigquery`.

sqlweir_plugin::export!(sqlweir_bigquery::BigQuery);
