//! The language server of sqlweir. It speaks the protocol, and leaves all knowledge of projects to core's `editor`.
//!
//! One thread answers messages in order. While none is waiting it checks other files, and then looks at the disk.

mod buffers;
mod client;
mod convert;
mod project;
mod requests;
mod server;
mod transport;

use std::io::{self, Read, Write};
use std::sync::Arc;

use sqlweir_core::adapter::{Adapter, Settings};
use sqlweir_core::{Lineage, Options, Result, Timestamp};

use server::{End, Server};

/// Makes the adapter for a connection.
pub type OpenAdapter = Arc<dyn Fn(&Settings) -> Result<Arc<dyn Adapter>> + Send + Sync>;

/// What the server needs from the program that it is part of.
pub struct Host<'a> {
    /// How to open the project.
    pub options: Options,
    /// The folder in `options` holds even if the editor names another.
    pub is_root_given: bool,
    /// It must not contact the warehouse.
    pub open_adapter: OpenAdapter,
    /// Gives the execution time.
    pub clock: &'a dyn Fn() -> Result<Timestamp>,
    /// Draws a lineage as plain text.
    pub draw: fn(&Lineage) -> String,
}

/// Serves an editor until it says to exit or goes away. Gives whether it asked for a shutdown first.
pub fn serve(host: Host<'_>, input: impl Read + Send + 'static, output: &mut dyn Write) -> io::Result<bool> {
    let Some(mut server) = Server::start(host, transport::listen(input)?, output)? else { return Ok(false) };
    let mut workspace = server.open()?;
    loop {
        match server.serve(workspace.as_ref())? {
            End::Reopened(new) => workspace = Some(*new),
            End::Exit { was_shut_down } => return Ok(was_shut_down),
        }
    }
}
