//! The columns of tables for which the state has no record, as the warehouse reports them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::adapter::Column;
use crate::adapter::sessions::Sessions;
use crate::base::sync::lock;
use crate::python::warehouse::Link;

pub(crate) struct Sources {
    warehouse: Arc<Sessions>,
    /// By the query that was described.
    known: Mutex<HashMap<String, Vec<Column>>>,
}

impl Sources {
    pub(crate) fn new(warehouse: Arc<Sessions>) -> Self {
        Self { warehouse, known: Mutex::default() }
    }

    pub(crate) fn link(&self) -> Link<'_> {
        Link::pooled(&self.warehouse)
    }

    /// An earlier answer does where the table `is_settled`. A batch asks through its link, to see its own changes.
    pub(crate) fn columns(&self, query: &str, link: Option<Link<'_>>, is_settled: bool) -> Result<Vec<Column>> {
        if let Some(known) = lock(&self.known).get(query).filter(|_| is_settled) {
            return Ok(known.clone());
        }
        let columns = link.unwrap_or(self.link()).describe(query)?;
        lock(&self.known).extend(is_settled.then(|| (query.to_owned(), columns.clone())));
        Ok(columns)
    }

    /// A statement may have changed any table.
    pub(crate) fn forget(&self) {
        lock(&self.known).clear();
    }
}
