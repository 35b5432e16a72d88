//! The DuckDB adapter.
