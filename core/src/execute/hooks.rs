//! `before_all` and `after_all`.

use std::collections::BTreeSet;

use super::Execution;
use super::isolation::SetupReader;
use crate::base::source::Fragment;
use crate::base::sync::read;
use crate::engine::ProjectHooks;
use crate::macros::python::Deployment;
use crate::macros::{self, RuntimeStage};
use crate::python::warehouse::Link;
use crate::translation::{Form, Request};
use crate::{Error, Event, ObjectName, Result, Secrets, TimeRange, render, sql};

impl Execution<'_> {
    /// Runs `before_all` or `after_all`, in which a model's name means its table in this environment.
    pub(super) fn environment_statements(&self, stage: RuntimeStage) -> Result<()> {
        let all = self.engine.hooks(&self.stages.layout)?;
        if stage == RuntimeStage::BeforeAll {
            self.engine.warehouse.forget_setup();
        }
        let mut setup = SetupReader::default();
        for hooks in &all {
            let name = hooks.project.as_ref().filter(|_| self.stages.layout.projects.len() > 1);
            let in_project = |error: Error, name| error.context(format!("the project `{name}`"));
            self.project_statements(hooks, stage, &mut setup)
                .map_err(|error| name.into_iter().fold(error, in_project))?;
        }
        Ok(())
    }

    fn project_statements(&self, project: &ProjectHooks, stage: RuntimeStage, setup: &mut SetupReader) -> Result<()> {
        let ProjectHooks { hooks, expanded, .. } = project;
        let fragments = if stage == RuntimeStage::BeforeAll { &hooks.before_all } else { &hooks.after_all };
        if fragments.is_empty() {
            return Ok(());
        }
        let layout = &self.stages.layout;
        let names = self.engine.names();
        let now = self.engine.now;
        let published = layout.nodes.iter().filter_map(|node| node.snapshot.view.as_ref());
        let schemas: BTreeSet<_> = published.clone().map(|view| view.schema().to_string()).collect();
        let limits = &self.intent.limits;
        let context = macros::Context {
            stage,
            range: TimeRange::new(limits.start.unwrap_or_default(), limits.end.unwrap_or(now)),
            execution_time: now,
            environment: Some(&layout.environment),
            schemas: &Vec::from_iter(schemas),
            views: &published.map(ToString::to_string).collect::<Vec<_>>(),
            deployment: Some(self),
            ..macros::Context::loading(self.engine.language(), &hooks.macros)
        };
        let warehouse = &self.engine.warehouse;
        for fragment in fragments {
            let sql = macros::expand(fragment, &context)?.sql;
            let text = self.splice(&self.for_warehouse(&sql, fragment, context.names)?)?;
            let statements = render::split_statements(&text, names.dialect);
            // The line itself is left out of the error: it may hold a secret from the environment.
            let location = crate::Location { text: None, ..fragment.start() };
            let secrets = Secrets::in_statement(expanded, &text);
            for statement in statements {
                let for_others = setup.read(&statement, names.dialect).filter(|_| stage == RuntimeStage::BeforeAll);
                warehouse
                    .set_up(statement, for_others)
                    .map_err(|error| secrets.mask_error(&error).at(location.clone()))?;
            }
        }
        self.engine.sources.forget();
        Ok(())
    }

    fn for_warehouse(&self, sql: &str, origin: &Fragment, source: sql::Names<'_>) -> Result<String> {
        if !source.dialect.is_foreign() {
            return Ok(sql::rewrite(sql, source.dialect));
        }
        let sql = &sql::for_translation(sql, source.dialect);
        let request = Request::term(sql, Form::Statement, source, source.dialect.warehouse(), origin);
        let translated = self.engine.translation.translate(request).map_err(Error::concealed)?;
        translated.warnings.into_iter().for_each(|doubt| self.observer.notify(&Event::Warning(doubt.concealed())));
        Ok(translated.sql)
    }
}

impl Execution<'_> {
    fn table_of(&self, model: &ObjectName) -> Option<ObjectName> {
        Some(read(&self.tables).get(&self.stages.layout.node(model)?.placement.table()?)?.name.clone())
    }
}

impl Deployment for Execution<'_> {
    fn table(&self, name: &ObjectName) -> Result<ObjectName> {
        Ok(self.table_of(name).unwrap_or_else(|| name.clone()))
    }

    fn splice(&self, sql: &str) -> Result<String> {
        sql::splice(sql, self.engine.names(), &mut |name| Ok(self.table_of(name).map(sql::Relation::Object)))
    }

    fn link(&self) -> Option<Link<'_>> {
        self.engine.link()
    }

    fn parents(&self) -> Vec<ObjectName> {
        Vec::new()
    }

    fn models(&self) -> Vec<ObjectName> {
        render::deployment::model_names(&self.stages.layout)
    }

    fn snapshot(&self, name: &ObjectName) -> serde_json::Value {
        let layout = &self.stages.layout;
        let Some(node) = layout.node(name) else { return serde_json::Value::Null };
        let tables = read(&self.tables);
        let table = node.placement.table().and_then(|id| tables.get(&id));
        render::deployment::snapshot_facts(node, layout, table, self.engine.names())
    }
}
