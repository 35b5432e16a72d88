//! Lets the binary find the DuckDB library at run time. Cargo does not pass a dependency's link arguments on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(argument) = std::env::var("DEP_SQLWEIR_DUCKDB_LINK_ARG") {
        println!("cargo::rustc-link-arg={argument}");
    }
}
