//! What is known of a name, and a model's rendered query and lineage.

use std::collections::BTreeSet;
use std::path::Path;

use super::sketch::{ColumnMention, Meaning, Mention};
use super::{Description, Editor, Position, View};
use crate::commands::inspect::query_of;
use crate::commands::lineage::Follow;
use crate::model::{Kind, Model};
use crate::render::{Renderer, StandIn};
use crate::snapshot::{Layout, Node};
use crate::sql::{self, analysis, columns};
use crate::state::Tables;
use crate::{Direction, Error, Lineage, ObjectName, Result, TimeRange, Timestamp, macros};

const MOST_COLUMNS: usize = 50;
const MOST_CODE: usize = 2000;

/// Some SQL, and paragraphs about it.
type Facts = (String, Vec<String>);

impl Editor<'_> {
    /// What is known of the name at a place.
    pub fn describe(&self, path: &Path, position: Position) -> Option<Description> {
        let view = self.view(&self.shown(path))?;
        let mention = view.at(position)?;
        let (code, paragraphs) = match &mention.meaning {
            Meaning::Table(table) | Meaning::Qualifier(table) => self.about_model(self.models.get(table)?),
            Meaning::Column(column) => self.about_column(&view, column)?,
            Meaning::Cte(name) => {
                let (_, relation) = view.sketch.ctes.iter().find(|(own, _)| own == name)?;
                let columns = relation.columns.iter().map(|output| output.name.clone());
                (listed(view.text(name), columns.collect()), vec!["A CTE of this query.".to_owned()])
            }
            Meaning::Macro(name) => self.about_macro(&view, mention, name)?,
            Meaning::Audit(name) => match self.reader.audits().find(|(own, _)| own == name) {
                Some((_, query)) => (query.text.clone(), vec![format!("An audit in {}.", query.path)]),
                None => {
                    let parameters = macros::built_in_audit(name)?.parameters.join(", ");
                    (format!("{name}({parameters})"), vec!["A built-in audit.".to_owned()])
                }
            },
            _ => return None,
        };
        let code = self.masked(&code);
        Some(Description {
            range: view.lines.range(&mention.span),
            code: code[..code.floor_char_boundary(MOST_CODE)].to_owned(),
            paragraphs: paragraphs.iter().map(|paragraph| self.masked(paragraph)).collect(),
        })
    }

    fn about_model(&self, model: &Model) -> Facts {
        let typed = |name: String| match self.known_type(&model.name, &name) {
            Some(data_type) => format!("{name} {data_type}"),
            None => name,
        };
        let columns = self.columns(&model.name).unwrap_or_default().into_iter().map(typed);
        let mut facts = vec![format!("Kind {}", model.kind.name())];
        facts.extend(model.kind.is_stored().then(|| format!("cron {}", model.schedule.cron)));
        facts.extend(model.about.owner.iter().map(|owner| format!("owner {owner}")));
        facts.extend(model.about.grains.first().map(|grain| format!("grain {}", grain.join(", "))));
        let facts = format!("{}. Defined in {}.", facts.join(", "), model.header.path);
        (
            listed(&model.name.to_string(), columns.collect()),
            model.about.description.iter().cloned().chain([facts]).collect(),
        )
    }

    /// The type that a model declares for a column, or else the one that it has in prod.
    pub(super) fn known_type(&self, table: &ObjectName, column: &str) -> Option<&str> {
        let dialect = self.language.names.dialect;
        let declared = self.models.get(table).and_then(|model| columns::find(&model.columns, column, dialect));
        let in_prod = || columns::find(self.deployed.as_ref()?.columns(table)?, column, dialect);
        declared.or_else(in_prod).map(|column| column.data_type.as_str()).filter(|data_type| !data_type.is_empty())
    }

    fn about_column(&self, view: &View<'_>, column: &ColumnMention) -> Option<Facts> {
        let origin = column.origins.first()?;
        let name = &column.name;
        if let Some(table) = &origin.table {
            return self.about_table_column(&self.real_table(table, name), name);
        }
        let item = origin.items.last()?;
        let returned = view.sketch.outputs.find(name, self.names(Some(view.document)).dialect);
        let own = view.document.models().find(|model| model.kind != Kind::Audit);
        match own.filter(|_| returned.iter().any(|origin| origin.items.contains(item))) {
            Some(model) => self.about_table_column(&model.name, name),
            None => {
                Some((view.text(&view.sketch.item(item)?.whole).to_owned(), vec!["A column of this query.".into()]))
            }
        }
    }

    /// A column that is only handed on has the type and the description of the nearest above it that has one.
    fn about_table_column(&self, table: &ObjectName, column: &str) -> Option<Facts> {
        let mut steps = vec![self.step(table, column)?];
        let mut seen = BTreeSet::new();
        while let Some((table, column)) = steps.last().and_then(|step| step.copied.clone())
            && seen.insert(table.clone())
        {
            steps.extend(self.step(&table, &column));
        }
        let data_type = steps.iter().find_map(|step| step.data_type.as_deref());
        let code = format!("{table}.{column} {}", data_type.unwrap_or_default());
        let mut paragraphs = Vec::from_iter(steps.iter().find_map(|step| step.description.clone()));
        paragraphs.extend(steps.iter().take(8).filter_map(|step| step.origin.clone()));
        Some((code.trim_end().to_owned(), paragraphs))
    }

    fn step(&self, table: &ObjectName, column: &str) -> Option<Step> {
        let mut step = Step { data_type: self.known_type(table, column).map(str::to_owned), ..Step::default() };
        let Some(model) = self.models.get(table) else { return step.data_type.is_some().then_some(step) };
        let names = model.names(self.language.names);
        let is_it = |name: &str| names.dialect.same_column(name, column);
        step.description =
            model.about.column_descriptions.iter().find(|(name, _)| is_it(name)).map(|own| own.1.clone());
        let Some(expansion) = self.catalog.expand(model, self.language) else { return Some(step) };
        let text = |model: &Model| model.query.as_ref().map(|query| query.text.clone());
        let in_prod = self.deployed.as_ref().and_then(|deployed| deployed.model(table));
        let is_edited = model.columns.is_empty() && in_prod.is_none_or(|old| text(old) != text(model));
        let (listed, _) = sql::listed_columns(&expansion.sql, names.dialect);
        let cast = listed.into_iter().find(|(name, _)| is_it(name)).and_then(|(_, cast)| cast);
        step.data_type = match is_edited {
            true => cast.or(step.data_type.map(|old| format!("{old} -- in prod, before this edit"))),
            false => step.data_type.or(cast),
        };
        let traced = analysis::traced(&expansion.sql, names, &|table| self.columns(table));
        if let Some(found) = traced.and_then(|traced| traced.columns.into_iter().find(|found| is_it(&found.name))) {
            let sources: Vec<_> = found.sources.iter().map(|(table, column)| format!("{table}.{column}")).collect();
            let verb = if found.passes_through { "comes from" } else { "is computed from" };
            step.origin = (!sources.is_empty()).then(|| format!("{table}.{column} {verb} {}.", sources.join(", ")));
            step.copied = found.sources.into_iter().next().filter(|_| found.passes_through);
        }
        Some(step)
    }

    fn about_macro(&self, view: &View<'_>, mention: &Mention, name: &str) -> Option<Facts> {
        let all = self.reader.macros();
        let said = |code: String, what: &str| Some((code, vec![what.to_owned()]));
        if let Some((_, block)) = all.jinja.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            said(block.text.clone(), &format!("A Jinja macro in {}.", block.path))
        } else if let Some(own) = view.defining(&mention.meaning) {
            let start = view.document.text[..own.span.start].rfind('@').unwrap_or(own.span.start);
            said(view.document.text[start..].split(';').next()?.to_owned(), "Defined in this file.")
        } else if let Some(code) = all.python.get(name) {
            said(format!("@{name}"), &format!("A Python macro, {}.", code.entry))
        } else if let Some(value) = all.variables.get(name) {
            said(format!("@{name} = {value}"), "A variable of the configuration.")
        } else if macros::predefined_names().any(|own| own == name) {
            said(format!("@{name}"), "A built-in variable.")
        } else {
            said(format!("@{}", macros::operator_names().find(|own| *own == name)?.to_uppercase()), "A built-in macro.")
        }
    }

    /// The query of a file's model with its macros expanded, for the last whole interval before `now`.
    pub fn render(&self, path: &Path, now: Timestamp) -> Result<String> {
        let model = self.model_in(path)?;
        let layout = Layout::unplaced(&self.project().0.models);
        let node = layout.node(&model.name).ok_or_else(|| Error::project("models read each other in a cycle"))?;
        let stand_in = |_: usize, node: &Node| {
            let is_inlined = node.model.kind == Kind::Embedded && node.model.query.is_some();
            Some(if is_inlined { StandIn::Inline } else { StandIn::Unchanged })
        };
        let unit = model.schedule.unit;
        let end = unit.floor(now);
        let tables = Tables::new();
        let renderer = Renderer::new(self.language, &layout, &tables, now)
            .at(TimeRange::new(unit.floor(end.plus(-1)), end), now)
            .with_stand_ins(&stand_in);
        let secrets = self.commands.secrets();
        query_of(node, &renderer).map(|query| secrets.mask(&query)).map_err(|error| secrets.mask_error(&error))
    }

    /// What lies upstream and downstream of the column or the model at a place, or else of the file's model.
    pub fn lineage(&self, path: &Path, position: Option<Position>) -> Result<[Lineage; 2]> {
        let names = self.language.names;
        let view = self.view(&self.shown(path));
        let named = view.as_ref().zip(position).and_then(|(view, position)| match &view.at(position)?.meaning {
            Meaning::Table(table) | Meaning::Qualifier(table) => Some(names.written(table)),
            Meaning::Column(column) => {
                let read = column.origins.first()?.table.as_ref().map(|table| self.real_table(table, &column.name));
                let table = read.or_else(|| self.spread(view, column)?.first)?;
                Some(format!("{}.{}", names.written(&table), names.dialect.quote(&column.name)))
            }
            _ => None,
        });
        let own =
            |model: &Model| if model.kind == Kind::Audit { model.name.to_string() } else { names.written(&model.name) };
        let subject = named.map_or_else(|| self.model_in(path).map(|model| own(model)), Ok)?;
        let project = self.project().0;
        let follow = |direction| self.commands.lineage_in(&project, &subject, direction, Follow::Values);
        Ok([follow(Direction::Upstream)?, follow(Direction::Downstream)?])
    }
}

/// What one model tells of one of its columns.
#[derive(Default)]
struct Step {
    data_type: Option<String>,
    description: Option<String>,
    origin: Option<String>,
    /// The column that it only hands on.
    copied: Option<(ObjectName, String)>,
}

fn listed(name: &str, mut columns: Vec<String>) -> String {
    if columns.len() > MOST_COLUMNS {
        let more = columns.split_off(MOST_COLUMNS).len();
        columns.push(format!("-- and {more} more"));
    }
    if columns.is_empty() { name.to_owned() } else { format!("{name} (\n  {}\n)", columns.join(",\n  ")) }
}
