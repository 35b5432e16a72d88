//! The `sqlweir` command.

fn main() {}
