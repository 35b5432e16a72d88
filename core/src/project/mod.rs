//! Reads a project's files into models.

pub(crate) mod config;
pub(crate) mod model;
pub(crate) mod seed;
pub(crate) mod text;
pub(crate) mod yaml;
