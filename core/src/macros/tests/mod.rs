//! Expansion as its callers see it.

mod audits;
mod jinja;
mod limits;
mod operators;
mod variables;

use serde_json::json;

use super::*;
use crate::Error;
use crate::adapter::Dialect;
use crate::testing::at;

/// A project with a few variables, evaluating 2 and 3 January 2024 for the model `shop.net`.
struct Fixture {
    dialect: Dialect,
    macros: Macros,
    stage: RuntimeStage,
}

impl Fixture {
    fn new() -> Self {
        let variables = json!({
            "n": 1, "ratio": 2.0, "on": true, "pet": "cat", "label": "it's", "minus": -3, "ids": [1, 2, 3],
            "letters": ["a", "b"], "sizes": {"s": 1, "m": 2}, "path": "a b.csv", "gateway": "local",
        });
        let macros = Macros { variables: serde_json::from_value(variables).unwrap(), ..Macros::default() };
        Self { dialect: Dialect::default(), macros, stage: RuntimeStage::Evaluating }
    }

    fn defining(mut self, statements: &[&str]) -> Self {
        self.macros.definitions.extend(statements.iter().map(|statement| Fragment::new("m.sql", *statement)));
        self
    }

    fn with_jinja(mut self, file: &str) -> Self {
        self.macros.jinja.extend(jinja_macros(&Fragment::new("macros/all.sql", file)).unwrap());
        self
    }

    fn loading(self) -> Self {
        Self { stage: RuntimeStage::Loading, ..self }
    }

    fn in_context<T>(&self, macros: &Macros, run: impl FnOnce(&Context) -> T) -> T {
        let names = Names::new(&self.dialect, Some("db"));
        let loading = Context::loading(crate::testing::language(names), macros);
        if self.stage == RuntimeStage::Loading {
            return run(&loading);
        }
        let columns = |table: &ObjectName| match table.name() {
            "foo" => Some(vec![Column::new("a", "INT"), Column::new("b", "TEXT"), Column::new("c", "TEXT")]),
            "bar" => Some(vec![Column::new("c", "TEXT"), Column::new("b", "INT"), Column::new("a", "INT")]),
            _ => None,
        };
        run(&Context {
            stage: self.stage,
            range: TimeRange::new(at("2024-01-02"), at("2024-01-04")),
            execution_time: at("2024-01-05 06:07:08"),
            this_model: Some(&ObjectName::new("shop", "net")),
            kind_name: Some("FULL"),
            schemas: &["shop".into(), "mart".into()],
            columns: &columns,
            ..loading
        })
    }

    fn used(&self, sql: &str) -> Macros {
        used([&Fragment::new("m.sql", sql)], &self.macros, &self.dialect)
    }

    /// Also checks that what `used` picks is enough to give the same SQL.
    fn expand(&self, sql: &str) -> Result<Expansion> {
        let run = |macros| self.in_context(macros, |context| expand(&Fragment::new("m.sql", sql), context));
        let expansion = run(&self.macros)?;
        assert_eq!(run(&self.used(sql)).as_ref(), Ok(&expansion), "with only what {sql} uses");
        Ok(expansion)
    }

    fn error(&self, sql: &str) -> Error {
        self.expand(sql).expect_err(sql)
    }

    /// Each line is `input ==> output`, or `input =!> part of the error`. Layout is not compared.
    fn check(&self, cases: &str) {
        let squeeze = |sql: &str| sql.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut wrong = Vec::new();
        for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
            let (input, expected) = case.split_once("==>").or(case.split_once("=!>")).unwrap();
            match self.expand(input) {
                Ok(expansion) if case.contains("==>") && squeeze(&expansion.sql) == squeeze(expected) => {}
                Err(error) if case.contains("=!>") && error.to_string().contains(expected.trim()) => {}
                Ok(expansion) => wrong.push(format!("{case}\n  gave {}", expansion.sql)),
                Err(error) => wrong.push(format!("{case}\n  failed with {error}")),
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
