//! One session with the warehouse.

use sqlweir_core::adapter::{Access, Adapter, Column, Connection, Rows, Schema};
use sqlweir_core::{Error, ErrorKind, Result, SchemaName};

use crate::Warehouse;

pub(crate) struct Session {
    warehouse: Warehouse,
}

impl Session {
    pub(crate) fn open(warehouse: Warehouse, _access: Access) -> Result<Self> {
        // Connect here, and keep the client in the session.
        Ok(Self { warehouse })
    }
}

impl Connection for Session {
    fn adapter(&self) -> &dyn Adapter {
        &self.warehouse
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.query(statement).map(drop)
    }

    fn query(&mut self, _query: &str) -> Result<Rows> {
        Err(unwritten("query"))
    }

    fn describe(&mut self, _query: &str) -> Result<Vec<Column>> {
        Err(unwritten("describe"))
    }

    fn schemas(&mut self, _names: &[SchemaName]) -> Result<Vec<Schema>> {
        Err(unwritten("schemas"))
    }
}

fn unwritten(method: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the skeleton adapter has no `Connection::{method}` yet"))
}
