//! What Python can ask for in the middle of a request.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapter::Row;
use crate::{Error, Result, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(crate) enum Call {
    /// It is about to read a file or a folder.
    File {
        name: String,
    },
    /// It is about to read an environment variable.
    Environment {
        name: String,
    },
    /// The time that some text means.
    Time {
        text: String,
        now: Timestamp,
    },
    Variable {
        layer: Layer,
        name: String,
    },
    /// The names of a layer's variables.
    Variables {
        layer: Layer,
    },
    /// Sets a variable for the rest of the SQL.
    Define {
        name: String,
        sql: String,
    },
    /// The table that holds a model's rows.
    Table {
        name: String,
    },
    ModelName,
    Columns {
        name: String,
    },
    Snapshot {
        name: String,
    },
    /// The names of the environment's models, or only of the model and its parents.
    Snapshots {
        is_whole_environment: bool,
    },
    /// Some SQL with its macros expanded.
    Expand {
        sql: String,
    },
    /// Creates the model's table as it would be without a materialization.
    CreateOwnTable,
    /// The tables that the model reads, each with a query for its rows.
    Parents,
    /// The rows that follow are the model's own. The answer is their columns.
    OwnDestination,
    #[serde(untagged)]
    Warehouse(WarehouseCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub(crate) enum WarehouseCall {
    Execute {
        sql: String,
    },
    Query {
        sql: String,
    },
    /// The name and type of each column of a query.
    Describe {
        sql: String,
    },
    /// The same in more detail, or nothing for a statement that is no query.
    Shape {
        sql: String,
    },
    Exists {
        name: String,
    },
    /// The rows that follow are for these columns of a table.
    Destination {
        name: String,
        columns: Vec<String>,
    },
    /// Runs statements outside the batch's transaction.
    Aside {
        statements: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layer {
    Configuration,
    Blueprint,
    /// Whatever `@name` would give.
    Local,
}

/// Answers the calls that depend on what a request is for.
pub(crate) trait Answers {
    fn answer(&mut self, _call: &Call) -> Result<Value> {
        Err(Error::project("that is not available while the project is being read"))
    }

    fn rows(&mut self, _rows: &[Row]) -> Result<()> {
        Err(Error::project("no rows can be written here"))
    }
}

impl Answers for () {}
