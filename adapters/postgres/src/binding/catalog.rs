//! What the system catalogs say about relations and the views bound to them.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use sqlweir_core::adapter::{Dependent, ObjectKind, Operation};
use sqlweir_core::{ObjectName, Result};

use crate::wire::{Session, text_array};

/// The views that read the relation `c.oid`, with the columns they use. `OFFSET 0` holds the planner to index lookups:
/// the statistics of the catalogs are often stale, as after a first plan.
const READERS: &str = "
    SELECT v.oid, v.relnamespace, v.relname, array_remove(array_agg(DISTINCT d.attname), NULL) AS columns
    FROM (
        SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid) AS reader,
            (SELECT attname FROM pg_attribute WHERE attrelid = refobjid AND attnum = refobjsubid) AS attname
        FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid AND classid = 'pg_rewrite'::regclass OFFSET 0
    ) d, LATERAL (SELECT * FROM pg_class WHERE oid = d.reader OFFSET 0) v
    WHERE v.oid <> c.oid AND v.relkind IN ('v', 'm') AND v.relpersistence <> 't'
    GROUP BY 1, 2, 3";

/// The statements that give a new relation what belonged to the relation `c`, in the order to run them.
const BELONGINGS: &str = include_str!("belongings.sql");

/// A table or view.
#[derive(Deserialize)]
pub(super) struct Relation {
    oid: u32,
    schema: String,
    name: String,
    pub(super) kind: ObjectKind,
    pub(super) owner: String,
    /// The session has its owner's rights.
    pub(super) is_ours: bool,
    /// The inside of `WITH (...)`.
    pub(super) options: Option<String>,
    /// A materialized view that holds rows.
    pub(super) is_populated: bool,
    /// A view's query, unless the operations replace or drop the view.
    pub(super) query: Option<String>,
    pub(super) belongings: Vec<Belonging>,
    pub(super) readers: Vec<Reader>,
}

impl Relation {
    pub(super) fn name(&self) -> ObjectName {
        ObjectName::new(&self.schema, &self.name)
    }
}

/// A statement that restores a grant, a comment, a trigger or the like.
#[derive(Deserialize)]
pub(super) struct Belonging {
    pub(super) statement: String,
    /// It concerns ownership or privileges, which pass to a successor of any kind.
    pub(super) is_access: bool,
    /// It concerns a column, which a successor may lack.
    pub(super) is_per_column: bool,
}

/// A view that reads a relation.
#[derive(Deserialize)]
pub(super) struct Reader {
    oid: u32,
    /// Its place in [`Graph::relations`].
    #[serde(skip)]
    pub(super) index: usize,
    pub(super) columns: Vec<String>,
}

/// How much to read of each relation.
#[derive(Clone, Copy)]
pub(super) enum Detail<'a> {
    /// Enough to lock it.
    Outline,
    /// Enough to create it again, in the course of these operations.
    Full(&'a [Operation]),
}

/// Some relations, with every view that is bound to them directly or through others.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) relations: Vec<Relation>,
    /// Every index of `relations`, each after those that it reads.
    pub(super) order: Vec<usize>,
}

impl Graph {
    pub(super) fn read(session: &mut Session, roots: &[&ObjectName], detail: Detail) -> Result<Self> {
        if roots.is_empty() {
            return Ok(Self::default());
        }
        let (superseded, query, belongings) = match detail {
            Detail::Outline => (Vec::new(), "NULL", "'[]'::json"),
            Detail::Full(operations) => (
                operations.iter().filter_map(superseded).collect(),
                "CASE WHEN c.oid NOT IN (SELECT oid FROM superseded) THEN pg_get_viewdef(c.oid) END",
                BELONGINGS,
            ),
        };
        let query = format!(
            "WITH RECURSIVE superseded AS ({superseded}), closure AS (
                SELECT oid FROM ({roots}) roots UNION SELECT r.oid FROM closure c, LATERAL ({READERS}) r
            )
            SELECT c.oid::bigint, (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace) AS schema,
                c.relname AS name,
                CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized_view' ELSE 'table' END AS kind,
                pg_get_userbyid(c.relowner) AS owner, pg_has_role(c.relowner, 'USAGE') AS is_ours,
                (SELECT string_agg(format('%I = %L', option_name, option_value), ', ')
                    FROM pg_options_to_table(c.reloptions)) AS options,
                c.relkind = 'm' AND c.relispopulated AS is_populated, {query} AS query, ({belongings}) AS belongings,
                ARRAY(SELECT json_build_object('oid', r.oid::bigint, 'columns', r.columns) FROM ({READERS}) r) AS readers
            FROM closure, LATERAL (SELECT * FROM pg_class WHERE oid = closure.oid OFFSET 0) c
            ORDER BY 2, 3",
            superseded = existing(&superseded),
            roots = existing(roots),
        );
        read(session, &query).map(Self::new)
    }

    fn new(mut relations: Vec<Relation>) -> Self {
        let indices: HashMap<_, _> = relations.iter().enumerate().map(|(index, found)| (found.oid, index)).collect();
        let mut unplaced_parents = vec![0_usize; relations.len()];
        for relation in &mut relations {
            relation.readers.retain_mut(|reader| indices.get(&reader.oid).map(|&index| reader.index = index).is_some());
            relation.readers.iter().for_each(|reader| unplaced_parents[reader.index] += 1);
        }
        let mut order: Vec<_> = (0..relations.len()).filter(|&index| unplaced_parents[index] == 0).collect();
        let mut next = 0;
        while let Some(&index) = order.get(next) {
            next += 1;
            for reader in &relations[index].readers {
                unplaced_parents[reader.index] -= 1;
                if unplaced_parents[reader.index] == 0 {
                    order.push(reader.index);
                }
            }
        }
        // Rules can tie views in a circle. The server refuses to drop those, so their order does not matter.
        order.extend((0..relations.len()).filter(|&index| unplaced_parents[index] > 0));
        Self { relations, order }
    }
}

/// The views that read the objects directly.
pub(crate) fn dependents(session: &mut Session, objects: &[&ObjectName]) -> Result<Vec<Dependent>> {
    #[derive(Deserialize)]
    struct Found {
        place: usize,
        schema: String,
        name: String,
        columns: Vec<String>,
    }
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    let query = format!(
        "SELECT c.place - 1 AS place, (SELECT nspname FROM pg_namespace WHERE oid = r.relnamespace) AS schema,
            r.relname AS name, r.columns
        FROM ({}) c, LATERAL ({READERS}) r ORDER BY 1, 2, 3",
        existing(objects)
    );
    let dependent = |found: Found| {
        let on = (*objects.get(found.place)?).clone();
        Some(Dependent::new(ObjectName::new(&found.schema, &found.name), on, found.columns))
    };
    Ok(read(session, &query)?.into_iter().filter_map(dependent).collect())
}

fn superseded(operation: &Operation) -> Option<&ObjectName> {
    match operation {
        Operation::CreateView(view) => Some(&view.name),
        Operation::Drop { name, .. } => Some(name),
        _ => None,
    }
}

/// A query for the `oid` of each name that exists, and its `place` in the list from 1.
fn existing(names: &[&ObjectName]) -> String {
    format!(
        "SELECT c.oid, w.place FROM unnest({}, {}) WITH ORDINALITY w (schema, name, place), LATERAL (
            SELECT oid FROM pg_class
            WHERE relname = w.name::name AND relkind IN ('r', 'p', 'f', 'v', 'm')
                AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = w.schema::name) OFFSET 0
        ) c",
        text_array(names.iter().map(|name| name.schema().name())),
        text_array(names.iter().map(|name| name.name())),
    )
}

/// Runs a catalog query in one round trip. With nothing else on the search path, the server writes every name in full.
fn read<T: DeserializeOwned>(session: &mut Session, query: &str) -> Result<Vec<T>> {
    let statements = format!(
        "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off; SET LOCAL enable_seqscan = off;
        SELECT coalesce(json_agg(found), '[]') FROM ({query}) found"
    );
    if !session.in_transaction() {
        return session.json(&statements);
    }
    // Going back undoes the settings, and frees the locks that reading a view's definition takes.
    session.json(&format!("SAVEPOINT sqlweir; {statements}; ROLLBACK TO sqlweir; RELEASE sqlweir"))
}
