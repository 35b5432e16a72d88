//! What is particular to PostgreSQL, on the server in `SQLWEIR_TEST_POSTGRES`.
#![cfg(test)]

mod binding;
mod libpq;
mod login;
mod pooler;
mod readers;
mod revocation;
mod scratch;
mod session;
