//! The adapter as a shared library: `cargo xtask plugin redshift`.

sqlweir_plugin::export!(sqlweir_redshift::Redshift);
