//! The adapter as a shared library: `cargo xtask plugin snowflake`.

sqlweir_plugin::export!(sqlweir_snowflake::Snowflake);
