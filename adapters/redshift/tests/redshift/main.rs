//! What is particular to Redshift: the statements that the adapter writes, and those that it sends to PostgreSQL
//! standing in for Redshift.
#![cfg(test)]

mod bridge;
#[cfg(all(feature = "iam", unix))]
mod iam;
mod sent;
mod written;
