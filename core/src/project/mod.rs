//! Reads a project's files into models.

pub(crate) mod model;
