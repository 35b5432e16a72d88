//! The commands that only look.

use clap::Args;
use sqlweir_core::{Error, ErrorKind, RenderOptions, Result};

use super::Context;
use crate::arguments::{Verbosity, Window};
use crate::console::when;
use crate::drivers;
use crate::output::json;

#[derive(Args)]
pub(crate) struct Render {
    /// The model, as schema.name
    model: String,
    #[command(flatten)]
    window: Window,
    /// Put the queries of these models in place of their names, or of all with `true`
    #[arg(long, value_name = "SELECTOR")]
    expand: Vec<String>,
    /// The dialect to print [default: the warehouse's]
    #[arg(long, value_name = "NAME")]
    dialect: Option<String>,
    #[command(flatten)]
    formatting: Formatting,
}

/// SQLMesh's options for reprinting a query. sqlweir prints the model's own text.
#[derive(Args, Default, PartialEq)]
struct Formatting {
    #[arg(long, hide = true)]
    no_format: bool,
    #[arg(long, hide = true)]
    leading_comma: bool,
    #[arg(long, hide = true)]
    normalize: bool,
    #[arg(long, hide = true)]
    normalize_functions: Option<String>,
    #[arg(long, hide = true)]
    max_text_width: Option<u32>,
    #[arg(long, hide = true)]
    indent: Option<u32>,
    #[arg(long, hide = true)]
    pad: Option<u32>,
}

fn render_options(window: Window) -> RenderOptions {
    let mut options = RenderOptions::default();
    options.start = window.start;
    options.end = window.end;
    options
}

impl Render {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        if (Formatting { no_format: false, ..self.formatting }) != Formatting::default() {
            let message = "the formatting options have no effect: a query is printed as it was written";
            context.console.warn(&Error::new(ErrorKind::Unsupported, message));
        }
        let mut options = render_options(self.window);
        let expanded = self.expand.into_iter().filter(|selector| !selector.eq_ignore_ascii_case("false"));
        options.expand = expanded
            .map(|selector| if selector.eq_ignore_ascii_case("true") { "*".into() } else { selector })
            .collect();
        options.dialect = self.dialect;
        context.console.print_raw(context.workspace()?.render(&self.model, &options)?);
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Evaluate {
    /// The model, as schema.name
    model: String,
    #[command(flatten)]
    window: Window,
    /// The most rows to print
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: u64,
}

impl Evaluate {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let options = render_options(self.window);
        context.console.rows(context.workspace()?.evaluate_observed(
            &self.model,
            &options,
            self.limit,
            context.console,
        )?);
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Fetchdf {
    /// The statement
    #[arg(allow_hyphen_values = true)]
    sql: String,
}

impl Fetchdf {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        context.console.rows(context.workspace()?.query(&self.sql)?);
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct TableName {
    /// The model, as schema.name
    model: String,
    /// The environment to look in [default: prod]
    #[arg(long, visible_alias = "env", value_name = "NAME")]
    environment: Option<String>,
    /// Print the table that prod would read if that environment were promoted
    #[arg(long)]
    prod: bool,
}

impl TableName {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let workspace = context.workspace()?;
        let environment = self.environment.as_deref();
        context.console.print_raw(match self.prod {
            true => workspace.promoted_table_name(&self.model, environment)?,
            false => workspace.table_name(&self.model, environment)?,
        });
        Ok(())
    }
}

#[derive(Args)]
pub(crate) struct Info {
    /// Do not test the connections
    #[arg(long)]
    skip_connection: bool,
    #[command(flatten)]
    verbosity: Verbosity,
}

impl Info {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let workspace = context.workspace()?;
        let console = context.console;
        let info = workspace.info()?;
        console.print(format!("Models: {}\nAudits: {}\nMacros: {}", info.models, info.audits, info.macros));
        if !info.gateway.is_empty() {
            console.print(format!("Gateway: {}", info.gateway));
        }
        console.print(format!(
            "Warehouse: {}\nState: {}",
            info.warehouse,
            info.state.as_deref().unwrap_or("in the warehouse")
        ));
        if self.skip_connection {
            return Ok(());
        }
        workspace.check_connections()?;
        context.say("The connection succeeded.")
    }
}

pub(crate) fn environments(context: &Context<'_>) -> Result<()> {
    let environments = context.workspace()?.environments()?;
    let listed = environments.iter().map(|one| serde_json::json!({"name": one.name, "expires_at": one.expires_at.map(json::time), "expired": one.has_expired}));
    context.emit(&serde_json::json!({"environments": Vec::from_iter(listed)}), "")?;
    if environments.is_empty() {
        return context.say("There are no environments yet. `sqlweir plan` creates prod.");
    }
    let rows = environments.into_iter().map(|environment| match environment.expires_at {
        None => vec![environment.name, "never".into()],
        Some(_) if environment.has_expired => vec![environment.name, "has expired".into()],
        Some(time) => vec![environment.name, format!("{} UTC", when(time))],
    });
    context.console.table(&["environment", "expires"], rows);
    Ok(())
}

pub(crate) fn adapters(context: &Context<'_>) -> Result<()> {
    let adapters = drivers::list(&context.variables)?;
    if adapters.is_empty() {
        return context.say("This binary links no adapter, and SQLWEIR_PLUGIN_PATH has none.");
    }
    let capabilities: Vec<_> = adapters.iter().map(|adapter| serde_json::json!(adapter.capabilities)).collect();
    let shown = |value: &serde_json::Value| match value.as_bool() {
        Some(true) => "yes".to_owned(),
        Some(false) => "no".to_owned(),
        None if value.is_null() => "none".to_owned(),
        None => value.to_string(),
    };
    let row = |name: &str, cells: Vec<String>| std::iter::once(name.to_owned()).chain(cells).collect();
    let names = capabilities.iter().take(1).filter_map(serde_json::Value::as_object).flat_map(|all| all.keys());
    let rows = names.map(|name| row(name, capabilities.iter().map(|all| shown(&all[name])).collect()));
    let origins = row("origin", adapters.iter().map(|adapter| adapter.origin.clone()).collect());
    let header: Vec<_> =
        std::iter::once("adapter").chain(adapters.iter().map(|adapter| adapter.name.as_str())).collect();
    context.console.table(&header, std::iter::once(origins).chain(rows));
    Ok(())
}
