//! Decides, in one place, which table each model of an environment reads, writes and records.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{Definitions, Environment, ProjectRecord, Snapshot, by_name, definition};
use crate::base::digest::{Digest, Hasher};
use crate::model::{Kind, Model};
use crate::{ObjectName, Result};

/// What placement has to know of the tables that exist.
pub(crate) trait StoredTables {
    fn revisions(&self, table: Digest) -> Option<Revisions<'_>>;
}

/// The definition that a table follows, and those that it has followed.
#[derive(Clone, Copy)]
pub(crate) struct Revisions<'a> {
    pub(crate) current: Digest,
    pub(crate) past: &'a [Digest],
}

/// A table that the environment may write. Only a placement can make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Writable(Digest);

impl Writable {
    pub(crate) fn id(self) -> Digest {
        self.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// It writes its version's table, which prod may reuse.
    Owned(Writable),
    /// It writes a table of its own, which is never promoted.
    Preview(Writable, PreviewReason),
    /// It reads prod's table and writes nothing.
    PassThrough(Digest),
    /// It is embedded, external or an audit, and has no table.
    Unstored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PreviewReason {
    Restated,
    EarlierStart,
    /// It reads, however indirectly, a model that is restated or starts earlier.
    ReadsRewritten,
    ForwardOnly,
    /// Prod has left its version's table on another definition.
    Superseded,
    PartialHistory,
    Assumed,
    DevOnly,
    ReadsPreview,
}

impl PreviewReason {
    /// Whether it has the same definition as its version's table, and only other rows.
    pub(crate) fn rewrites_history(self) -> bool {
        matches!(self, Self::Restated | Self::EarlierStart | Self::ReadsRewritten)
    }
}

impl Placement {
    /// The table that it reads.
    pub(crate) fn table(self) -> Option<Digest> {
        match self {
            Self::PassThrough(table) => Some(table),
            _ => self.writable().map(Writable::id),
        }
    }

    pub(crate) fn is_preview(self) -> bool {
        matches!(self, Self::Preview(..))
    }

    pub(crate) fn writable(self) -> Option<Writable> {
        match self {
            Self::Owned(table) | Self::Preview(table, _) => Some(table),
            Self::PassThrough(_) | Self::Unstored => None,
        }
    }
}

pub(crate) struct Node {
    pub(crate) snapshot: Snapshot,
    pub(crate) model: Arc<Model>,
    /// Indexes of earlier nodes.
    pub(crate) parents: Vec<usize>,
    pub(crate) placement: Placement,
    /// Prod's snapshot of the same model, as prod is now.
    pub(crate) prod: Option<Snapshot>,
}

impl Node {
    pub(crate) fn name(&self) -> &ObjectName {
        &self.snapshot.name
    }

    /// Whether prod, as it is now, reads the same table.
    pub(crate) fn is_live(&self) -> bool {
        self.placement.table().is_some_and(|table| self.prod.as_ref().is_some_and(|prod| prod.version == table))
    }

    /// Whether it is prod's table, seen from another environment, which writes it only as prod's own run would.
    pub(crate) fn is_borrowed(&self, layout: &Layout) -> bool {
        !layout.is_prod() && self.is_live()
    }

    /// Whether it keeps prod's table and gives it another definition.
    pub(crate) fn is_forward_only(&self) -> bool {
        let differs =
            |prod: &Snapshot| prod.version == self.snapshot.version && prod.revision != self.snapshot.revision;
        self.placement.writable().is_some() && self.prod.as_ref().is_some_and(differs)
    }

    /// Whether a query that reads it really reads its parents.
    pub(crate) fn is_transparent(&self) -> bool {
        matches!(self.model.kind, Kind::View(_) | Kind::Embedded)
    }
}

/// An environment's models in dependency order, each with its placement.
pub(crate) struct Layout {
    pub(crate) environment: String,
    pub(crate) dev_only: bool,
    gateway_managed: bool,
    pub(crate) nodes: Vec<Node>,
    pub(crate) projects: Vec<ProjectRecord>,
    index: HashMap<ObjectName, usize>,
}

/// What a model hands on to those that read it.
#[derive(Clone, Copy, Default)]
struct Upstream {
    /// It or an ancestor is not exactly what prod has.
    differs: bool,
    /// Reading it means reading a preview.
    preview: bool,
    /// Reading it means reading rows that were rewritten in this environment alone.
    rewritten: bool,
}

impl Layout {
    pub(crate) fn resolve(
        environment: &Environment,
        definitions: &Definitions,
        prod: Option<&Environment>,
        tables: &impl StoredTables,
    ) -> Result<Self> {
        let by_version: HashMap<_, _> =
            prod.iter().flat_map(|prod| &prod.snapshots).map(|snapshot| (snapshot.version, snapshot)).collect();
        let by_name = by_name(prod);
        let mut layout = Self {
            environment: environment.name.clone(),
            dev_only: environment.dev_only,
            gateway_managed: environment.gateway_managed,
            nodes: Vec::with_capacity(environment.snapshots.len()),
            projects: environment.projects.clone(),
            index: HashMap::with_capacity(environment.snapshots.len()),
        };
        let mut handed_on: Vec<Upstream> = Vec::new();
        for snapshot in &environment.snapshots {
            let model = definition(definitions, snapshot)?.clone();
            let parents: Vec<_> = model.reads.iter().filter_map(|name| layout.position(name)).collect();
            let namesake = by_name.get(&snapshot.name).copied();
            // Prod may have the same table under another name, before or after a rename.
            let same = namesake.filter(|prod| prod.version == snapshot.version);
            let prod = same.or(by_version.get(&snapshot.version).copied()).or(namesake);
            let mut upstream =
                Upstream { differs: !prod.is_some_and(|prod| is_same(prod, snapshot)), ..Upstream::default() };
            for parent in parents.iter().map(|&parent| handed_on[parent]) {
                upstream.differs |= parent.differs;
                upstream.preview |= parent.preview;
                upstream.rewritten |= parent.rewritten;
            }
            let placement = match model.kind.is_stored() {
                false => Placement::Unstored,
                true if environment.is_prod() => Placement::Owned(Writable(snapshot.version)),
                true => place(environment, snapshot, &model, prod, upstream, tables),
            };
            handed_on.push(match placement {
                Placement::Preview(_, reason) => Upstream {
                    differs: true,
                    preview: true,
                    rewritten: upstream.rewritten || reason.rewrites_history(),
                },
                Placement::Unstored => Upstream { rewritten: upstream.rewritten || snapshot.restated, ..upstream },
                _ => Upstream { differs: upstream.differs, ..Upstream::default() },
            });
            layout.index.insert(snapshot.name.clone(), layout.nodes.len());
            layout.nodes.push(Node { snapshot: snapshot.clone(), model, parents, placement, prod: prod.cloned() });
        }
        Ok(layout)
    }

    /// The graph of a project's models with no tables, for rendering without the state.
    pub(crate) fn unplaced(models: &[Arc<Model>]) -> Self {
        let index: HashMap<_, _> =
            models.iter().enumerate().map(|(index, model)| (model.name.clone(), index)).collect();
        let nodes = models.iter().map(|model| Node {
            snapshot: Snapshot::blank(model.name.clone()),
            model: model.clone(),
            parents: model.reads.iter().filter_map(|name| index.get(name).copied()).collect(),
            placement: Placement::Unstored,
            prod: None,
        });
        Self {
            environment: super::PROD.to_owned(),
            dev_only: false,
            gateway_managed: false,
            nodes: nodes.collect(),
            projects: Vec::new(),
            index,
        }
    }

    pub(crate) fn is_prod(&self) -> bool {
        self.environment == super::PROD
    }

    /// Whether its tables carry the models' own names.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_prod() && self.dev_only
    }

    /// The gateway that publishes a model, unless it is the selected one.
    pub(crate) fn view_gateway<'n>(&self, node: &'n Node) -> Option<&'n str> {
        node.model.gateway().filter(|_| self.gateway_managed || self.is_plain())
    }

    pub(crate) fn position(&self, name: &ObjectName) -> Option<usize> {
        self.index.get(name).copied()
    }

    pub(crate) fn node(&self, name: &ObjectName) -> Option<&Node> {
        self.position(name).map(|index| &self.nodes[index])
    }

    pub(crate) fn parents<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        node.parents.iter().map(|&parent| &self.nodes[parent])
    }

    /// The node and each embedded model that its query takes in, however indirectly.
    pub(crate) fn with_embedded<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let mut found = vec![node];
        let mut next = 0;
        while let Some(&reader) = found.get(next) {
            for parent in self.parents(reader).filter(|parent| parent.model.kind == Kind::Embedded) {
                if !found.iter().any(|known| known.name() == parent.name()) {
                    found.push(parent);
                }
            }
            next += 1;
        }
        found
    }

    /// The nearest ancestors that have rows of their own, looking through views and embedded models.
    pub(crate) fn inputs<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let above = self.through_views(node).into_iter().skip(1);
        above.filter(|other| !other.is_transparent() && other.placement.table().is_some()).collect()
    }

    /// The tables of [`Self::inputs`]. A view has none, since it has no rows that came from them.
    pub(crate) fn input_tables(&self, node: &Node) -> BTreeSet<Digest> {
        let inputs = if node.is_transparent() { Vec::new() } else { self.inputs(node) };
        inputs.into_iter().filter_map(|input| input.placement.table()).collect()
    }

    /// The node, and then all that its query reads directly or through views and embedded models.
    pub(crate) fn through_views<'a>(&'a self, node: &'a Node) -> Vec<&'a Node> {
        let mut found = vec![node];
        let mut seen = BTreeSet::new();
        let mut unvisited = node.parents.clone();
        while let Some(index) = unvisited.pop() {
            if seen.insert(index) {
                let parent = &self.nodes[index];
                unvisited.extend(parent.parents.iter().filter(|_| parent.is_transparent()));
                found.push(parent);
            }
        }
        found
    }

    /// The managed models that must be up to date before a node is computed.
    pub(crate) fn managed_inputs(&self, node: &Node) -> BTreeSet<usize> {
        // A preview is never promoted, so it leaves prod's as they are.
        let is_preview = node.placement.is_preview();
        let inputs = self.through_views(node).into_iter();
        let inputs = inputs.filter(|input| input.model.kind.is_managed() && !(is_preview && input.is_live()));
        inputs.filter_map(|input| self.position(input.name())).collect()
    }

    /// Marks the chosen nodes and all of their ancestors.
    pub(crate) fn with_ancestors(&self, chosen: impl Fn(&Node) -> bool) -> Vec<bool> {
        let mut marked: Vec<_> = self.nodes.iter().map(chosen).collect();
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if marked[index] {
                node.parents.iter().for_each(|&parent| marked[parent] = true);
            }
        }
        marked
    }
}

fn is_same(prod: &Snapshot, dev: &Snapshot) -> bool {
    (prod.id, prod.version, prod.revision, prod.start) == (dev.id, dev.version, dev.revision, dev.start)
}

/// The placement of a stored model outside prod. The first rule that matches wins.
fn place(
    environment: &Environment,
    snapshot: &Snapshot,
    model: &Model,
    prod: Option<&Snapshot>,
    upstream: Upstream,
    tables: &impl StoredTables,
) -> Placement {
    let preview = |reason| {
        let id = Hasher::new("preview").text(&environment.name).digest(snapshot.version).digest(snapshot.revision);
        Placement::Preview(Writable(id.finish()), reason)
    };
    let table = tables.revisions(snapshot.version);
    if snapshot.restated {
        return preview(PreviewReason::Restated);
    }
    if upstream.rewritten {
        return preview(PreviewReason::ReadsRewritten);
    }
    if let Some(prod) = prod.filter(|prod| prod.version == snapshot.version) {
        let prod_moved_on = table.is_some_and(|table| table.past.contains(&snapshot.revision));
        return if prod.revision != snapshot.revision && !prod_moved_on {
            preview(PreviewReason::ForwardOnly)
        } else if snapshot.start < prod.start && model.kind.is_incremental() {
            preview(PreviewReason::EarlierStart)
        } else if upstream.differs || environment.dev_only {
            Placement::PassThrough(prod.version)
        } else {
            Placement::Owned(Writable(snapshot.version))
        };
    }
    if environment.dev_only {
        let followed = prod.filter(|prod| snapshot.inherited && tables.revisions(prod.version).is_some());
        followed.map_or_else(|| preview(PreviewReason::DevOnly), |prod| Placement::PassThrough(prod.version))
    } else if table.map_or(snapshot.version, |table| table.current) != snapshot.revision {
        preview(PreviewReason::Superseded)
    } else if snapshot.assumed {
        preview(PreviewReason::Assumed)
    } else if snapshot.partial {
        preview(PreviewReason::PartialHistory)
    } else if upstream.preview {
        preview(PreviewReason::ReadsPreview)
    } else {
        Placement::Owned(Writable(snapshot.version))
    }
}
