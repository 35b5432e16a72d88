//! The cargo features that this binary was built with.

use sqlweir_core::{Error, ErrorKind};

pub(crate) struct Feature {
    pub(crate) name: &'static str,
    is_on: bool,
}

macro_rules! features {
    ($($name:literal),*) => { &[$(Feature { name: $name, is_on: cfg!(feature = $name) }),*] };
}

/// Each links the connection type of the same name.
pub(crate) const ADAPTERS: &[Feature] =
    features!["duckdb", "postgres", "mysql", "redshift", "snowflake", "bigquery", "trino"];

const OTHERS: &[Feature] =
    features!["redshift-iam", "plugins", "python", "translation", "listeners", "check-warehouse", "lsp", "bundled"];

/// Says how to build this binary again with one more feature.
pub(crate) fn left_out(what: &str, feature: &str) -> Error {
    let present = ADAPTERS.iter().chain(OTHERS).filter(|own| own.is_on).map(|own| own.name);
    let features = present.chain([feature]).collect::<Vec<_>>().join(",");
    let command = format!("cargo install --path cli --no-default-features --features {features}");
    Error::new(ErrorKind::Unsupported, format!("this build of sqlweir does not include {what}"))
        .with_hint(format!("in sqlweir's source, run `{command}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_feature_is_listed() {
        let manifest = include_str!("../Cargo.toml").lines();
        let section = manifest.skip_while(|line| *line != "[features]").take_while(|line| !line.is_empty());
        let mut unlisted: Vec<_> = section.filter_map(|line| Some(line.split_once(" = [")?.0)).collect();
        unlisted.retain(|name| ADAPTERS.iter().chain(OTHERS).all(|feature| feature.name != *name));
        assert_eq!(unlisted, ["default", "all-adapters"], "add a new feature to cli/src/features.rs");
    }

    #[test]
    #[cfg(all(feature = "python", feature = "translation", feature = "listeners"))]
    fn adding_a_feature_loses_none() {
        let error = left_out("the acme adapter", "acme");
        assert!(error.hint().unwrap().contains("python,translation,listeners,"), "{error}");
    }
}
