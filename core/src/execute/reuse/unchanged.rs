//! Skips a model whose query, and the rows that it reads, are what they were when it was last computed.

use std::collections::{BTreeMap, BTreeSet};

use super::sources::Markers;
use crate::adapter::ObjectKind;
use crate::base::digest::{Digest, Hasher};
use crate::base::sync::read;
use crate::base::wording::first_of;
use crate::execute::phase::Job;
use crate::macros::RuntimeStage;
use crate::model::{Body, Kind};
use crate::render::{Renderer, audit};
use crate::snapshot::{Layout, Node, fingerprint};
use crate::sql::Relation;
use crate::sql::analysis::steady_reads;
use crate::state::{Status, Table};
use crate::{ObjectName, Result, TimeRange};

/// How many of a skipped model's inputs its reason names.
const NAMED_INPUTS: usize = 3;

/// All that decides the rows of a model's next batch.
pub(super) struct Origin {
    pub(super) key: Digest,
    /// The models and sources that have those rows.
    inputs: BTreeSet<ObjectName>,
    /// The sources with a marker of the user's own. Such a marker can return to an earlier value, as when a load is
    /// taken back, so the key stands for a batch only if they are the same after it.
    pub(super) declared: Markers,
}

impl Origin {
    pub(super) fn is_that_of(&self, table: &Table) -> bool {
        let built = &table.built;
        built.status == Status::Filled && !built.start_over && built.reuse.computed_from == Some(self.key)
    }

    fn reason(&self) -> String {
        if self.inputs.is_empty() {
            return "it reads no table".to_owned();
        }
        format!("what it reads of {} is unchanged", first_of(&self.inputs, NAMED_INPUTS))
    }
}

/// Whether writing the same rows once more would leave the table as it is, and do nothing else.
pub(super) fn may_be_skipped(layout: &Layout, node: &Node) -> Result<(), &'static str> {
    let model = &node.model;
    let is_repeatable = match &model.kind {
        Kind::Full | Kind::Partition | Kind::Unmanaged { insert_overwrite: true } => true,
        Kind::UniqueKey(unique) => unique.when_matched.is_none() && unique.merge_filter.is_none(),
        _ => false,
    };
    match () {
        () if matches!(model.kind, Kind::TimeRange(_)) => Err("each of its intervals has another query"),
        () if !is_repeatable || model.reads_itself => Err("each of its batches can add to the one before"),
        () if model.has_batch_statements() => Err("it has statements"),
        () if !matches!(model.body(), Body::Query(_)) => Err("it runs Python"),
        () if layout.with_embedded(node).iter().any(|part| part.model.code().next().is_some()) => Err("it runs Python"),
        () => Ok(()),
    }
}

/// What a query reads in the end, through views.
#[derive(Default)]
struct Reached {
    /// The queries of the views, and the editions of the tables.
    own: BTreeMap<ObjectName, Digest>,
    models: BTreeSet<ObjectName>,
    sources: BTreeSet<ObjectName>,
}

impl Job<'_> {
    /// There is none where the model is not to be skipped, or its result can change by itself. The log says why.
    pub(super) fn origin(&mut self, table: &Table) -> Result<Option<Origin>> {
        if !self.execution.engine.config.skips_unchanged(&self.node.model) {
            return Ok(None);
        }
        Ok(self.find_origin(table)?.inspect_err(|cause| tracing::info!("it cannot be skipped: {cause}")).ok())
    }

    fn find_origin(&mut self, table: &Table) -> Result<Result<Origin, String>> {
        let node = self.node;
        if let Err(cause) = may_be_skipped(&self.execution.stages.layout, node) {
            return Ok(Err(cause.to_owned()));
        }
        let execution = self.execution;
        // Two times cannot show that a macro which chooses by the time gives the same for each of several batches.
        let may_choose = self.task.batch_count(node) > 1
            && execution.stages.layout.with_embedded(node).iter().any(|part| execution.varies(&part.model));
        let query = self.timeless(|renderer| renderer.query(node, RuntimeStage::Evaluating));
        let Some(query) = query.filter(|_| !may_choose) else {
            return Ok(Err("its query changes with the time".to_owned()));
        };
        if !node.model.late_properties.session.is_empty() {
            return Ok(Err("its `session_properties` can change with the time".to_owned()));
        }
        let Reached { own, models, sources } = match self.reach(&query) {
            Ok(reached) => reached,
            Err(cause) => return Ok(Err(cause)),
        };
        let hasher = Hasher::new("origin").digest(table.revision).digest(node.snapshot.data).text(&query);
        let hasher = hasher.each("own", &own, |hasher, (name, key)| hasher.text(&name.to_string()).digest(*key));
        let mut hasher =
            hasher.each("session", &node.model.session_properties, |hasher, (name, sql)| hasher.text(name).text(sql));
        let mut declared = Markers::new();
        for source in &sources {
            let Some(marker) = self.marker(source)? else {
                return Ok(Err(format!("changes to {source} cannot be seen")));
            };
            hasher = hasher.text(&source.to_string()).text(&marker);
            declared.extend(self.declaration(source).map(|_| (source.clone(), marker)));
        }
        Ok(Ok(Origin { key: hasher.finish(), inputs: &models | &sources, declared }))
    }

    fn hull(&self) -> TimeRange {
        self.task.whole.or(self.task.ranges.hull()).unwrap_or(TimeRange::ALL)
    }

    /// Some SQL as it is for the task, if it is the same at quite another time. A fault in it is left
    /// for the batch to report.
    fn timeless(&mut self, sql: impl Fn(&Renderer<'_>) -> Result<String>) -> Option<String> {
        let own = self.render(self.hull(), None, &sql).ok()?;
        (own == self.render_at_other_times(&sql).ok()?).then_some(own)
    }

    /// Whether the model's query gives the same rows for as long as the tables that it reads have the same.
    pub(super) fn is_steady(&mut self) -> bool {
        let node = self.node;
        let query = self.render(self.hull(), None, |renderer| renderer.query(node, RuntimeStage::Evaluating));
        query.is_ok_and(|query| self.reach(&query).is_ok())
    }

    fn reach(&mut self, query: &str) -> Result<Reached, String> {
        let functions = self.user_functions().map_err(|error| format!("the functions cannot be listed: {error}"))?;
        let names = self.execution.engine.names();
        let reads = self.reads_of(self.index);
        let tables = read(&self.execution.tables);
        let mut reached = Reached::default();
        let mut queries = vec![query];
        while let Some(query) = queries.pop() {
            for name in
                steady_reads(query, names, &functions).map_err(|cause| format!("`{cause}` can change by itself"))?
            {
                if reached.own.contains_key(&name) {
                    continue;
                }
                let Some(input) = self.readers.table_named(&name, &tables) else {
                    reached.sources.insert(name);
                    continue;
                };
                if input.gateway() != self.node.model.gateway() {
                    return Err(format!("another gateway writes {}", input.model));
                }
                let hasher = Hasher::new("input").digest(input.id).digest(input.shape());
                let hasher = match (input.kind, &input.built.view) {
                    (ObjectKind::Table, _) => {
                        reached.models.insert(input.model.clone());
                        hasher.number(input.built.reuse.edition_for(&reads.sets(input)))
                    }
                    (ObjectKind::View, Some(view)) => {
                        queries.push(&view.query);
                        hasher.text(&view.query)
                    }
                    _ => return Err(format!("the warehouse refreshes {}", input.model)),
                };
                reached.own.insert(name, hasher.finish());
            }
        }
        Ok(reached)
    }

    /// Records the task's ranges, once the rows have passed those audits whose verdict can have changed.
    pub(super) fn skip(&mut self, mut table: Table, origin: &Origin) -> Result<()> {
        let node = self.node;
        let task = self.task;
        let rows = Relation::Object(table.name.clone());
        let open = Vec::from_iter(task.audits.iter().copied().filter(|&audit| !self.has_passed(&table, audit, &rows)));
        let queries = self.render(self.hull(), None, |renderer| audit::queries(renderer, node, &open, &rows))?;
        self.audit(&queries, None)?;
        self.note_ranges(&mut table, &task.ranges);
        self.notes.outset.following.record_unchanged(&mut table);
        self.save_later(table);
        self.report_unchanged(task, origin.reason());
        Ok(())
    }

    fn has_passed(&mut self, table: &Table, position: usize, rows: &Relation) -> bool {
        let node = self.node;
        let names = self.execution.engine.names();
        let audit = &node.model.audits[position];
        let Ok(functions) = self.user_functions() else { return false };
        let reads_only_the_table = |query: String| {
            steady_reads(&query, names, &functions).is_ok_and(|read| read.iter().all(|name| *name == table.name))
        };
        // One that does not block may have failed, and is to say so again.
        audit.blocking
            && audit.macros.python.is_empty()
            && table.built.audited.contains(&fingerprint::of_audit(audit, names.dialect))
            && self.timeless(|renderer| renderer.audit(node, audit, rows)).is_some_and(reads_only_the_table)
    }
}
