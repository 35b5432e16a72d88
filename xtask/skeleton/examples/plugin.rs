//! The adapter as a shared library: `cargo xtask plugin skeleton`.

sqlweir_plugin::export!(sqlweir_skeleton::Skeleton);
